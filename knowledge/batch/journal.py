"""The log of a watch. It is the only memory, so the lines and what is remembered can't disagree after a crash."""

import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Condition
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from features.tables.names import id_key
from knowledge.base.errors import InputError
from knowledge.batch.actions import Action, local_time, matched, sizes_in, with_measurements
from knowledge.batch.alarm import Alarm
from knowledge.batch.identity import Ledger, Mark, Visit, cells_of, fingerprint, identifying_columns
from knowledge.batch.runner import Cycles, Journal, Line, Reader, Task
from knowledge.batch.writers import json_line, records
from knowledge.policy.model import Model
from knowledge.reports.summary import Chunk
from knowledge.study import migrations

_STATE = "remembered"
"""What has changed in the follower: on the last of the lines that were written together, null on the others."""
_OWN_KEYS = {_STATE, "event", "held", "backlog", "replaces", "cursor", "counter", "known_by"}
_OWN_KEYS |= {"instructions", "start_unseen", "dress_soon", "curve"}
"""A study's column with one of these names is found only under `inputs`."""
_OPENING = b'{"cycle":'
_RECENT = 500


class LockLostError(Exception):
    """The log's lock file is gone or is another one, as when its folder has been replaced."""


class Log(Journal):
    """A log whose lock is held. Other threads may use `size`, `grown` and `read`."""

    def __init__(self, path: Path, lock_file: Path, reader: Reader, alarm: Alarm | None) -> None:
        self.path, self.reader, self.ledger, self._alarm = path, reader, Ledger(), alarm
        self.grown, self._lock_file, self._locked = Condition(), lock_file, lock_file.stat()
        self.unseen: list[Line] = []
        """The lines written since the watcher last emptied this list."""
        self.cycles, self.last_cycle = 0, Line()
        self.cursor: Any = None
        """How far a source without files has got: the `cursor` of the latest line that has one."""
        self.is_first_start = not path.exists() or path.stat().st_size > 0
        """The log is new, or holds only a backlog. What a source has already may then be a backlog too."""
        self.recent = deque([0], maxlen=_RECENT + 1)
        """The offsets of the last few hundred lines at the start."""
        self._unplaced: dict[str, list[Action]] = {}
        """By id: the measurements from a file whose cycles have not come yet."""
        self._unsounded: set[tuple[object, object]] = set()
        """The lives whose stop began in the backlog, and so has halted nothing yet."""
        with path.open("a+b") as file:
            super().__init__(reader.model.follow(self._recall(file)))
            self.size = file.seek(0, os.SEEK_END)
        self.follower.gauge.awaits = reader.model.settings.has_feedback

    # What a source asks.

    def marks(self, task: Task, file: str = "") -> list[Mark]:
        """What a task's cycles are known by."""
        return self.ledger.marks(task, file, self.reader.model.settings)

    def described(
        self, cycles: Cycles, marks: Sequence[Mark], rows: Sequence[int], visit: Visit, **facts: object
    ) -> Cycles:
        """The cycles at some rows, with what their lines will say of them. The last one also gets `facts`."""
        features = cells_of(cycles.features, self.reader.model.settings) if cycles.features else None
        lines: list[Line] = []
        for row in rows:
            mark, inputs = marks[row], features[row] if features else marks[row].cells
            lines.append({"file": visit.file, "stamp": None, "logged_at": mark.time, "inputs": inputs})
            lines[-1] |= {"known_as": mark.name, "content": mark.content, "origin": visit.origin}
            if corrected := self.ledger.corrected(mark, visit):
                lines[-1]["replaces"] = corrected
        lines[-1] |= facts
        return replace(cycles.take(rows), facts=lines, visit=visit.number)

    def filled_in(self, cycles: Cycles, marks: Sequence[Mark], rows: Iterable[int]) -> None:
        """Take the measurements that have been typed into some rows which have their lines."""
        measured = cycles.readings.places.measured
        for row in rows if measured else ():
            if (sizes := sizes_in(measured, row)) and self.ledger.is_latest(marks[row]):
                Action(event="measured", cycle=cycles.ids[row], values=sizes).apply(self.follower)

    # What the runner asks.

    def follow(self, task: Task, cycles: Cycles) -> Iterator[Cycles]:
        """As for any journal. A measurement that came before its cycle counts as if it stood in its row."""
        own = [(cycle, facts["logged_at"]) for cycle, facts in zip(cycles.ids, cycles.facts, strict=True)]
        early = matched(self._waiting_for(cycles.ids), own, self.reader.model.settings)
        return super().follow(task, with_measurements(cycles, early))

    def record(self, cycles: Cycles, chunk: Chunk) -> None:
        """Sound the alarm, and write the lines."""
        lines, now, repeats = [], local_time(), Counter[tuple[str, str]]()
        for row, facts in zip(records(chunk.rows), cycles.facts, strict=True):
            mark = facts["content"], facts["logged_at"]
            repeats[mark] = (repeats[mark] or self.ledger.occurrences(*mark)) + 1
            identity = fingerprint(mark, repeats[mark], facts["file"], facts.get("replaces"))
            line = {name: cell for name, cell in row.items() if name not in _OWN_KEYS}
            lines.append(line | {"time": now, "digest": identity} | facts)
        if (columns := identifying_columns(self.reader.model.settings)) not in self.ledger.known_by:
            lines[0]["known_by"] = columns
        if life := cycles.readings.past and cycles.readings.past.life:
            for line, repeats_stop in zip(lines, life.repeats_stop.tolist(), strict=True):
                line["held"] = line["verdict"] == "stop" and self._has_halted(line) and repeats_stop
        for at, facts in _for_the_operator(self.reader.model, chunk, lines):
            lines[at] |= facts
        self.require_lock()
        # The command goes first: after a crash in between, a machine is stopped twice and not never.
        if self._alarm:
            self._alarm.sound([line for line in lines if not line.get("held") and not line.get("backlog")])
        self._append(lines, cycles.visit)
        self._place(self._waiting_for(cycles.ids))

    def _has_halted(self, stop: Line) -> bool:
        """Note a stop. Gives False if the earlier stops of its life lay in the backlog, and so ran no command."""
        life = stop.get(self.reader.model.settings.data.machine or ""), stop.get("life")
        has_halted = life not in self._unsounded
        (self._unsounded.add if stop.get("backlog") else self._unsounded.discard)(life)
        return has_halted

    # What people did, and other events.

    def tell(self, event: str, reason: str, **facts: object) -> str:
        """Write a line that is no cycle's. Gives its reason."""
        opening = {"cycle": None, "verdict": None, "reason": reason, "event": event, "time": local_time()}
        self._append([opening | facts])
        return reason

    def take(self, action: Action) -> str:
        """Do what a person asked and write its line, or one that says why it can't be done. Gives its reason."""
        facts = action.model_dump(exclude={"event"}) | {"cycle": action.cycle or None}
        digests = [digest for _, digest in self.ledger.named(action.cycle)] if action.cycle else [None]
        facts["of"] = action.of or next(reversed(digests), "")
        try:
            if facts["of"] not in digests:
                raise InputError(f"the log has no cycle `{action.cycle}`")
            # The follower knows only the latest cycle of each id.
            if facts["of"] == digests[-1] or action.event != "measured":
                action.apply(self.follower)
        except InputError as error:
            return self.tell("refused", f"{action.event} is refused: {error}", **facts)
        return self.tell(action.event, action.reason, **facts)

    def take_measurements(self, measurements: Iterable[Action]) -> None:
        """Take the rows of a file of measured parts: now where their cycles have lines, and else once they do."""
        new, self._unplaced = [each for each in measurements if not self.ledger.has_action(each.key)], {}
        for each in new:
            self._unplaced.setdefault(id_key(each.cycle), []).append(each)
        self._place(new)

    def _waiting_for(self, ids: Iterable[str]) -> list[Action]:
        keys = dict.fromkeys(map(id_key, ids)) if self._unplaced else ()
        return [each for key in keys for each in self._unplaced.get(key, ())]

    def _place(self, waiting: Sequence[Action]) -> None:
        named = {id_key(each.cycle): each.cycle for each in waiting}.values()
        known = [(cycle, time, digest) for cycle in named for time, digest in self.ledger.named(cycle)]
        for each, place in matched(waiting, known, self.reader.model.settings, latest=True):
            self._unplaced[id_key(each.cycle)].remove(each)
            self.take(each.model_copy(update={"of": known[place][2], "time": local_time()}))

    # The file.

    def require_lock(self) -> None:
        """Raise `LockLostError` if another watch could have taken the log."""
        with suppress(OSError):
            if os.path.samestat(self._lock_file.stat(), self._locked):
                return
        raise LockLostError

    def read(self, offset: int, most: int) -> tuple[list[Line], int]:
        """Up to `most` lines from an offset on, and the offset after them."""
        lines: list[Line] = []
        with self.path.open("rb") as file:
            file.seek(offset)
            while file.tell() < self.size and len(lines) < most and (text := file.readline()):
                lines += _parsed(text)
            return [{k: v for k, v in line.items() if k != _STATE} for line in lines], file.tell()

    def _append(self, lines: list[Line], visit: int = 0) -> None:
        """Write lines with what has changed in the follower, and wait until they are on the disk."""
        stored = lines
        if changes := self.follower.changes():
            stored = [*(line | {_STATE: None} for line in lines[:-1]), lines[-1] | {_STATE: changes}]
        with self.path.open("ab") as file, self.grown:
            file.write("".join(map(json_line, stored)).encode())
            file.flush()
            os.fsync(file.fileno())
            self.size = file.tell()
            self.grown.notify_all()
        self.unseen += lines
        for line in lines:
            self._note(line, visit)

    def _note(self, line: Line, visit: int = 0) -> None:
        self.ledger.add(line, visit)
        self.cursor = line.get("cursor", self.cursor)
        if "event" not in line:
            self.last_cycle, self.cycles = line, self.cycles + 1

    def _recall(self, file: BinaryIO) -> dict[str, Any]:
        """Index the log, and give the follower's state. Lines whose state a crash cut off are dropped."""
        text, whole_size, unclosed, state = b"\n", file.seek(0), list[Line](), dict[str, Any]()
        for number, text in enumerate(file, 1):
            try:
                unclosed += _parsed(text)
                self.recent.append(self.recent[-1] + len(text))
                if unclosed and unclosed[-1].get(_STATE, {}) is None:
                    continue
                for line in unclosed:
                    self._note(line)
                    _remember(state, line)
                    if line["verdict"] == "stop":
                        self._has_halted(line)
                    self.is_first_start &= "event" in line or "backlog" in line
                whole_size, unclosed = file.tell(), []
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                if not (isinstance(error, ValueError) and _is_torn(text)):
                    fault = f"{self.path}, line {number}: this is no line of `watch`."
                    raise InputError(f"{fault} Remove the line, or name another file with -o.") from None
        if whole_size < file.tell():
            file.truncate(whole_size)
        elif not text.endswith(b"\n"):
            file.write(b"\n")
        return state


def _for_the_operator(model: Model, chunk: Chunk, lines: Sequence[Line]) -> Iterator[tuple[int, Line]]:
    """By row, what the operator's page needs beside the diagnosis: what to do, and a curve that left its band."""
    yield from ((row, {"instructions": texts}) for row, texts in chunk.instructions.items())
    if life := chunk.readings.past and chunk.readings.past.life:
        is_unseen = (life.joined | life.unseen) & model.inputs.needs_the_start
        for key, holds in (("start_unseen", is_unseen), ("dress_soon", life.is_due)):
            yield from ((row, {key: True}) for row in holds.nonzero()[0].tolist())
    flagged = {row for row, line in enumerate(lines) if line["verdict"] != "ok" or line["notice"]}
    for row in flagged & {row for row, _ in chunk.readings.curves}:
        if curve := next((each for each in model.normal.curves(chunk.readings, row) if each.has_left), None):
            arrays = {name: getattr(curve, name) for name in ("seconds", "values", "low", "high")}
            rounded = {name: [float(f"{x:.6g}") for x in each] for name, each in arrays.items()}
            yield row, {"curve": {"channel": curve.channel, "worst": curve.worst} | rounded}


def state_in(path: Path) -> dict[str, Any]:
    """What a log's follower remembers. The log may be open in a watch."""
    state: dict[str, Any] = {}
    with path.open("rb") as file:
        for text in file:
            with suppress(ValueError, KeyError, AttributeError):
                _remember(state, migrations.log_line(json.loads(text)))
    return state


def _parsed(text: bytes) -> list[Line]:
    return [migrations.log_line(json.loads(text))] if text.strip() else []


def _remember(state: dict[str, Any], line: Line) -> None:
    """What changed last stands last, and null stands for what is forgotten."""
    for key, value in (line.get(_STATE) or {}).items():
        state.pop(key, None)
        if value is not None:
            state[key] = value


def _is_torn(text: bytes) -> bool:
    """Whether this is the beginning of a line, as a power cut leaves it."""
    return not text.endswith(b"\n") and _OPENING.startswith(text.rstrip(b"\0")[: len(_OPENING)])


@contextmanager
def open_log(path: Path, reader: Reader, alarm: Alarm | None = None) -> Iterator[Log]:
    """Lock a log for one watch, and read what it holds."""
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; make it, or choose another place")
    lock_file = (real := path.resolve()).with_name(f".{real.name}.lock")
    try:
        lock = FileLock(lock_file, timeout=0, thread_local=False).acquire()
    except Timeout:
        advice = "End it, or name another file with -o."
        raise InputError(f"another `watch` is writing {path}. {advice}") from None
    # Reached by the path as given, so that a link that is turned to another folder counts as a loss too.
    seen_at = lock_file if path.is_symlink() else path.with_name(lock_file.name)
    with lock, closing((log := Log(path, seen_at, reader, alarm)).ledger.database):
        yield log
