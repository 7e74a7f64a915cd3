"""The log of a watch. It is the only memory, so the lines and what is remembered can't disagree after a crash."""

import json
import math
import os
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from threading import Condition
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from features.tables.ids import id_key
from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.batch.actions import (
    Action,
    Measurement,
    local_time,
    measured_cycles,
    take_measurement,
    with_measurements,
)
from knowledge.batch.alarm import Alarm
from knowledge.batch.identity import (
    Ledger,
    Mark,
    Visit,
    cells_of,
    former_marks,
    identifying_columns,
    marks_of,
)
from knowledge.batch.runner import Journal
from knowledge.batch.tasks import Chunk, Cycles, Line, Reader, TableRows, Task
from knowledge.batch.writers import json_line
from knowledge.policy.model import Model
from knowledge.study import migrations

_STATE = "remembered"
"""What has changed in the follower: on the last of the lines that were written together, null on the others."""
_OWN_KEYS = [
    "time",
    "event",
    _STATE,
    "held",
    "backlog",
    "replaces",
    "cursor",
    "counter",
    "known_by",
    "curve",
]
"""A study's column with one of these names is found only under `inputs`."""
_OPENING = b'{"cycle":'
_RECENT = 500


class LockLostError(Exception):
    """The log's lock file is gone or is another one, as when its folder has been replaced."""


class Log(Journal):
    """A log whose lock is held. Other threads may use `size`, `wait`, `read` and `recent`."""

    def __init__(self, path: Path, lock_file: Path, ledger: Ledger, model: Model) -> None:
        self.path, self.ledger, self._machine = path, ledger, model.settings.data.machine
        self.alarm: Alarm | None = None
        self._unplaced: dict[str, list[Measurement]] = {}
        """By id: the measurements from a file whose cycles have not come yet."""
        self.unseen: list[Line] = []
        """The lines written since the watcher last emptied this list."""
        self.last_cycle: Line | None = None
        self.cycles = 0
        self.cursor: Any = None
        """How far a source without files has got: the `cursor` of the latest line that has one."""
        self.is_first_start = not path.exists() or path.stat().st_size > 0
        """The log is new, or holds only a backlog. What a source has already may then be a backlog too."""
        self._recent = deque[Line](maxlen=_RECENT)
        self._known_by: list[list[str] | None] = []
        """The columns by which cycles are known, and were under earlier settings."""
        self._unsounded: set[str] = set()
        """The lives whose stop began in the backlog, and so has halted nothing yet."""
        self._grown, self._lock_file, self._locked = Condition(), lock_file, lock_file.stat()
        with path.open("a+b") as file:
            file.seek(0)
            super().__init__(model.follow(self._recall(file)))
            self.size = file.seek(0, os.SEEK_END)
        self.follower.gauge.awaits = model.settings.has_feedback

    def marks(self, task: Task, file: str) -> list[Mark]:
        """What a task's cycles are known by. One that was logged under earlier settings has its mark of then."""
        settings = self.follower.model.settings
        marks = marks_of(task, columns := identifying_columns(settings), settings)
        for earlier in (each for each in self._known_by if each != columns):
            then = marks_of(task, earlier, settings) if earlier else former_marks(task, marks, file, settings)
            marks = [
                old if self.ledger.has_content(old.content) else now
                for now, old in zip(marks, then, strict=True)
            ]
        return marks

    def new_cycles(self, task: Task, visit: Visit) -> tuple[list[Mark], list[int]]:
        """The marks of a task's cycles, and the positions of those that have no line."""
        marks = self.marks(task, visit.file)
        return marks, self.ledger.unknown(marks, visit)

    def filled_in(self, cycles: Cycles, marks: Sequence[Mark]) -> None:
        """Take the measurements that have been typed into rows which have their lines."""
        measured = cycles.readings.places.measured if cycles.readings.places else {}
        for row, mark in enumerate(marks if measured else ()):
            values = {name: float(cells[row]) for name, cells in measured.items() if not np.isnan(cells[row])}
            if values and self.ledger.is_latest(mark):
                take_measurement(self.follower, cycles.ids[row], values)

    def described(
        self,
        task: Task,
        cycles: Cycles,
        marks: Sequence[Mark],
        rows: Sequence[int],
        visit: Visit,
        **facts: object,
    ) -> Cycles:
        """Some of a task's cycles, with what their lines will say of them. The last one also gets `facts`."""
        settings = self.follower.model.settings
        table = task.table if isinstance(task, TableRows) else cycles.features
        inputs = cells_of(table, settings) if table else [{}] * len(cycles)
        lines: list[Line] = []
        for row in rows:
            mark = marks[row]
            lines.append({"file": visit.file, "stamp": None, "logged_at": mark.time, "inputs": inputs[row]})
            lines[-1] |= {"known_as": mark.name, "content": mark.content, "origin": visit.origin}
            if corrected := self.ledger.corrected(mark, visit):
                lines[-1]["replaces"] = corrected
        lines[-1] |= facts
        return replace(cycles.take(rows), facts=lines, visit=visit.number)

    def deliver(
        self, task: TableRows, reader: Reader, again: Sequence[bool] = (), **facts: object
    ) -> Iterator[Cycles]:
        """For a source without files: those of some rows that have no line, if there are any.

        `again` says of each row whether the source may have delivered it before.
        """
        visit = replace(self.ledger.visit(task.table.source), origin="stream", is_past_known=True)
        marks = self.marks(task, "")
        for row in compress(range(len(marks)), again):
            marks[row] = marks[row]._replace(is_unique=True)
        # A cycle that comes twice at once counts once too.
        firsts = sorted(
            {(mark.content, mark.time): row for row, mark in reversed([*enumerate(marks)])}.values()
        )
        if rows := [firsts[at] for at in self.ledger.unknown([marks[row] for row in firsts], visit)]:
            yield self.described(task, reader.read(task), marks, rows, visit, **facts)

    def follow(self, task: Task, cycles: Cycles) -> Iterator[Cycles]:
        """As for any journal. A measurement that came before its cycle counts as if it stood in its row."""
        own = [(cycle, facts["logged_at"]) for cycle, facts in zip(cycles.ids, cycles.facts, strict=True)]
        waiting = self._waiting_for(cycles.ids)
        places = measured_cycles(waiting, own, self.follower.model, latest=False)
        early = {place: each.values for each, place in zip(waiting, places, strict=True) if place >= 0}
        return super().follow(task, with_measurements(cycles, early))

    def record(self, cycles: Cycles, chunk: Chunk) -> None:
        """Sound the alarm, and write the lines."""
        lines, now, repeats = _lines(chunk.rows), local_time(), dict[tuple[str, str], int]()
        for line, facts in zip(lines, cycles.facts, strict=True):
            mark = facts["content"], facts["logged_at"]
            repeats[mark] = (repeats.get(mark) or self.ledger.occurrences(*mark)) + 1
            identity = (mark, repeats[mark], facts["file"], facts.get("replaces"))
            line |= {"time": now, "digest": digest(ascii(identity).encode())} | facts
        for row in {row for row, _ in cycles.readings.curves}:
            if lines[row]["verdict"] != "ok" or lines[row]["notice"]:
                lines[row] |= _left_curve(self.follower.model, cycles, row)
        if (columns := identifying_columns(self.follower.model.settings)) not in self._known_by:
            lines[0]["known_by"] = columns
        life = cycles.readings.past.life if cycles.readings.past else None
        for line, repeats_stop in zip(lines, life.repeats_stop.tolist() if life else (), strict=False):
            line["held"] = (
                repeats_stop and line["verdict"] == "stop" and self._life_of(line) not in self._unsounded
            )
            self._note_stop(line)
        self.require_lock()
        # The command goes first: after a crash in between, a machine is stopped twice and not never.
        for line in lines:
            if self.alarm and not line.get("held") and not line.get("backlog"):
                self.alarm.sound(line)
        self.append(lines, cycles.visit)
        self._place(self._waiting_for(cycles.ids))

    def take_measurements(self, measurements: Iterable[Measurement]) -> None:
        """Take the rows of a file of measured parts: now where their cycles have lines, and else once they do."""
        self._unplaced = {}
        for each in measurements:
            if not self.ledger.has_action(each.key):
                self._unplaced.setdefault(id_key(each.cycle), []).append(each)
        self._place([each for alike in self._unplaced.values() for each in alike])

    def _waiting_for(self, ids: Iterable[str]) -> list[Measurement]:
        keys = dict.fromkeys(map(id_key, ids)) if self._unplaced else ()
        return [each for key in keys for each in self._unplaced.get(key, ())]

    def _place(self, waiting: Sequence[Measurement]) -> None:
        named = {id_key(each.cycle): each.cycle for each in waiting}.values()
        known = [(cycle, time, identity) for cycle in named for identity, time in self.ledger.named(cycle)]
        places = measured_cycles(waiting, [each[:2] for each in known], self.follower.model, latest=True)
        for each, place in zip(waiting, places, strict=True):
            if place >= 0:
                self._unplaced[id_key(each.cycle)].remove(each)
                self.take(
                    Action(
                        event="measured",
                        cycle=each.cycle,
                        of=known[place][2],
                        values=dict(each.values),
                        key=each.key,
                    )
                )

    def take(self, action: Action) -> Line | None:
        """Do what a person asked, and write its line; or a line that says why it can't be done."""
        if self.ledger.has_action(action.key):
            return None
        line = {"cycle": None, "verdict": None, "reason": action.reason} | action.model_dump()
        try:
            digests = (
                [found for found, _ in self.ledger.named(action.cycle or "")] if action.cycle else [None]
            )
            line["of"] = action.of or next(reversed(digests), "")
            if line["of"] not in digests:
                raise InputError(f"the log has no cycle `{action.cycle}`")
            # The follower knows only the latest cycle of each id.
            if line["of"] == digests[-1] or action.event != "measured":
                action.apply(self.follower)
        except InputError as error:
            line |= {"event": "refused", "reason": f"{action.event} is refused: {error}"}
        self.append([line])
        return line

    def append(self, lines: Sequence[Line], visit: int = 0) -> None:
        """Write lines with what has changed in the follower, and wait until they are on the disk."""
        stored = list(lines)
        if changes := self.follower.changes():
            stored = [*(line | {_STATE: None} for line in lines[:-1]), lines[-1] | {_STATE: changes}]
        with self.path.open("ab") as file:
            file.write("".join(map(json_line, stored)).encode())
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        with self._grown:
            self.unseen += [self._note(line, visit) for line in lines]
            self.size = size
            self._grown.notify_all()

    def require_lock(self) -> None:
        """Raise `LockLostError` if another watch could have taken the log."""
        with suppress(OSError):
            if os.path.samestat(self._lock_file.stat(), self._locked):
                return
        raise LockLostError

    def recent(self) -> tuple[list[Line], int]:
        """The latest lines, and the offset after them."""
        with self._grown:
            return list(self._recent), self.size

    def wait(self, offset: int, seconds: float) -> None:
        """Wait a while for lines beyond an offset."""
        with self._grown:
            self._grown.wait_for(lambda: self.size != offset, seconds)

    def read(self, offset: int, most: int) -> tuple[list[Line], int]:
        """Up to `most` lines from an offset on, and the offset after them."""
        lines: list[Line] = []
        with self.path.open("rb") as file:
            file.seek(offset)
            while file.tell() < self.size and len(lines) < most and (text := file.readline()):
                lines += [_without_state(migrations.log_line(json.loads(text)))] if text.strip() else []
            return lines, file.tell()

    def checksum(self, offset: int) -> int:
        """Of the bytes before an offset. It tells whether an offset that was saved belongs to this log."""
        with self.path.open("rb") as file:
            file.seek(max(0, offset - 4096))
            return zlib.crc32(file.read(min(offset, 4096)))

    def _note(self, line: Line, visit: int = 0) -> Line:
        self.ledger.add(line, visit)
        if "known_by" in line and line["known_by"] not in self._known_by:
            self._known_by.append(line["known_by"])
        self._recent.append(line := _without_state(line))
        if "event" not in line:
            self.last_cycle, self.cycles = line, self.cycles + 1
        self.cursor = line.get("cursor", self.cursor)
        return line

    def _note_stop(self, line: Line) -> None:
        if line["verdict"] == "stop" and line.get("backlog"):
            self._unsounded.add(self._life_of(line))
        elif line["verdict"] == "stop":
            self._unsounded.discard(self._life_of(line))

    def _life_of(self, line: Line) -> str:
        return ascii([line.get(self._machine or ""), line.get("life")])

    def _recall(self, file: BinaryIO) -> dict[str, Any]:
        """Index the log, and give the follower's state. Lines whose state a crash cut off are dropped."""
        text, whole_size, unclosed, state = b"\n", 0, list[Line](), dict[str, Any]()
        for number, text in enumerate(file, 1):
            try:
                unclosed += [migrations.log_line(json.loads(text))] if text.strip() else []
                if unclosed and unclosed[-1].get(_STATE, {}) is None:
                    continue
                for line in unclosed:
                    self._note_stop(self._note(line))
                    _remember(state, line)
                    self.is_first_start &= "event" in line or "backlog" in line
                whole_size, unclosed = file.tell(), []
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                if not (isinstance(error, ValueError) and _is_torn(text)):
                    raise InputError(
                        f"{self.path}, line {number}: this is no line of `watch`. "
                        "Remove the line, or name another file with -o."
                    ) from None
        if whole_size < file.tell():
            file.truncate(whole_size)
        elif not text.endswith(b"\n"):
            file.write(b"\n")
        return state


def _left_curve(model: Model, cycles: Cycles, row: int) -> Line:
    """The first of a cycle's signals that has left its band, for the operator's page to draw."""
    for curve in model.normal.curves(cycles.readings, row):
        if curve.has_left:
            arrays = {name: getattr(curve, name) for name in ("seconds", "values", "low", "high")}
            rounded = {name: [float(f"{x:.6g}") for x in each] for name, each in arrays.items()}
            return {"curve": {"channel": curve.channel, "worst": curve.worst} | rounded}
    return {}


def state_in(path: Path) -> dict[str, Any]:
    """What a log's follower remembers. The log may be open in a watch."""
    state: dict[str, Any] = {}
    with path.open("rb") as file:
        for text in file:
            with suppress(ValueError, KeyError, AttributeError):
                _remember(state, migrations.log_line(json.loads(text)))
    return state


def _remember(state: dict[str, Any], line: Line) -> None:
    """What changed last stands last, and null stands for what is forgotten."""
    for key, value in (line.get(_STATE) or {}).items():
        state.pop(key, None)
        if value is not None:
            state[key] = value


def _lines(rows: pd.DataFrame) -> list[Line]:
    """Diagnoses in plain types, with None for a number that is missing."""
    names = rows.columns.tolist()
    return [
        {
            name: None if isinstance(cell, float) and not math.isfinite(cell) else cell
            for name, cell in zip(names, cells, strict=True)
            if name not in _OWN_KEYS
        }
        for cells in rows.to_numpy(object).tolist()
    ]


def _without_state(line: Line) -> Line:
    return {key: value for key, value in line.items() if key != _STATE}


def _is_torn(text: bytes) -> bool:
    """Whether this is the beginning of a line, as a power cut leaves it."""
    return not text.endswith(b"\n") and _OPENING.startswith(text.rstrip(b"\0")[: len(_OPENING)])


@contextmanager
def open_log(path: Path, model: Model) -> Iterator[Log]:
    """Lock a log for one watch, and read what it holds."""
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; make it, or choose another place")
    real = path.resolve()
    lock_file = real.with_name(f".{real.name}.lock")
    try:
        lock = FileLock(lock_file, timeout=0, thread_local=False).acquire()
    except Timeout:
        raise InputError(
            f"another `watch` is writing {path}. End it, or name another file with -o."
        ) from None
    # Reached by the path as given, so that a link that is turned to another folder counts as a loss too.
    seen_at = lock_file if path.is_symlink() else path.with_name(lock_file.name)
    with lock, closing(Ledger()) as ledger:
        yield Log(path, seen_at, ledger, model)
