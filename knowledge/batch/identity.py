"""How a cycle is known again, whatever file or message it comes in.

A cycle has a `Mark`: its id, its time, and a digest of its id and its inputs. Results that are typed in later, the
file's name and the way in which numbers are written are no part of it. An equal mark is the same cycle, unless it can
be equal by chance: where there is neither id nor time, or ids repeat. Then it counts only within its *origin*, the
log that it was first read from. A file continues an origin if it begins with the same cycles, or if it has the
origin's name and still holds its latest cycles.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from gzip import GzipFile
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from features.recordings import CYCLE, Job
from features.recordings.cycles import Cycle
from features.tables import Table, is_missing
from features.tables.names import id_key
from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.batch.runner import Cycles, Line, TableRows, Task
from knowledge.settings.schema import Settings
from knowledge.study.migrations import former_contents

_HEAD = 20
"""A file that begins with so many cycles of an origin, or with all of them, continues it."""
_TAIL = 3
"""So does a file of the same name that holds so many of the origin's latest cycles."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE files (file BLOB PRIMARY KEY, stamp TEXT, origin TEXT) WITHOUT ROWID;
CREATE INDEX by_stamp ON files (stamp);
CREATE TABLE actions (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE cycles (name, time, content, digest, file, origin, is_error, visit);
CREATE INDEX by_content ON cycles (content, time);
CREATE INDEX by_name ON cycles (name, time, file);
CREATE INDEX by_origin ON cycles (origin);
"""


class Mark(NamedTuple):
    """What a cycle is known by."""

    name: str
    """Its id in one spelling, or its row's number."""
    time: str
    content: str
    cells: Line
    """Those of its row that are filled, by the study's column."""
    has_id: bool = True
    is_unique: bool = False
    """No other cycle can have this content, as with the samples of a recording."""


def identifying_columns(settings: Settings) -> list[str]:
    """The id column, the time column (each may be ""), and then the columns of a cycle's content."""
    data = settings.data
    content = {*settings.inputs, *data.bookkeeping} - {*settings.outcomes, *data.group, data.time}
    return [settings.id_column or CYCLE, data.time or "", *sorted(content | {data.life or ""})]


def _marks(task: Task, columns: Sequence[str], settings: Settings) -> Iterator[Mark]:
    """The marks of a task's cycles, by some `identifying_columns`."""
    if isinstance(task, Cycles):  # a file that can't be read
        yield Mark(id_key(task.ids[0]), "", fingerprint(task.readings.errors), {}, is_unique=True)
    elif isinstance(task, Job):
        stamp = settings.recordings.stamp if settings.recordings else None
        for cycle in task.cycles:
            # An id may begin with the recording's folder, and the recording may be moved.
            content = fingerprint(id_key(cycle.id).rpartition("/")[2], _samples(cycle))
            yield Mark(id_key(cycle.id), cycle.own.get(stamp or "", ""), content, {}, is_unique=True)
    else:
        (id_column, time_column, *others), keys = columns, task.keys or task.table.row_numbers.tolist()
        for key, cells in zip(keys, cells_of(task.table, settings, columns), strict=True):
            cycle, time = cells.get(id_column) or cells.get(CYCLE, ""), cells.get(time_column, "")
            name = id_key(cycle) if cycle or time else str(key)
            values = [(column, _spelled(cells[column])) for column in others if column in cells]
            content = fingerprint(name, values, key if task.are_keys_unique else "")
            yield Mark(name, time, content, cells, bool(cycle), task.are_keys_unique)


def cells_of(table: Table, settings: Settings, more: Sequence[str] = ()) -> list[Line]:
    """For each row, its filled cells in the study's columns, and in the `identifying_columns` given as `more`."""
    texts = [settings.id_column or CYCLE, CYCLE, *settings.data.bookkeeping, *more[:2]]
    texts += [name for name, column in settings.inputs.items() if column.is_text]
    rows: list[Line] = [{} for _ in range(len(table))]
    for name in dict.fromkeys(filter(None, [*texts, *settings.inputs, *settings.outcomes, *more])):
        with suppress(InputError):  # it has the name twice, which reading the row reports
            if column := table.find(name):
                numbers, faults = (np.empty(0), {}) if name in texts else table.numbers_and_faults(column)
                cells = table.text(column).tolist() if name in texts or faults else [""] * len(table)
                for row in np.flatnonzero(np.isfinite(numbers)).tolist():
                    cells[row] = float(numbers[row])
                for own, cell in zip(rows, cells, strict=True):
                    if cell != "" and not (faults and isinstance(cell, str) and is_missing(cell)):
                        own[name] = cell
    return rows


def _spelled(cell: float | str) -> str:
    return f"{cell:.9g}" if isinstance(cell, float) else id_key(cell)


def _samples(cycle: Cycle) -> str:
    if cycle.samples:
        return digest(b"".join(values.tobytes() for values in cycle.samples.columns.values()))
    if cycle.error is None:
        opened = GzipFile if cycle.files[0].suffix == ".gz" else open
        with suppress(OSError, EOFError, zlib.error), opened(cycle.files[0], "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return cycle.source


def fingerprint(*facts: object) -> str:
    """A digest of some plain values."""
    return digest(ascii(facts).encode())


@dataclass
class Visit:
    """One reading of a file from its start, during which each line accounts for one cycle at most.

    So two identical rows get two lines, and neither gets another when the file is read again.
    """

    file: str
    origin: str = ""
    """Settled by the first cycles that are read."""
    is_copy: bool = False
    """The file begins as its origin does, so times may be written in another way, as after Excel saved it."""
    is_past_known: bool = False
    """New cycles have been appended, so those that follow are new too, unless their mark proves otherwise."""
    number: int = field(default_factory=count(1).__next__)


class Ledger:
    """An index of a log. It lives in a temporary file, so that memory does not grow with the log."""

    def __init__(self) -> None:
        self.known_by: list[list[str] | None] = []
        """The columns by which the log's cycles are known; None for those of an older format."""
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)

    def add(self, line: Line, visit: int = 0) -> None:
        """Take note of a line."""
        if "event" in line:
            self._ask("REPLACE INTO actions VALUES (?)", line.get("key", ""))
            return
        if "known_by" in line and line["known_by"] not in self.known_by:
            self.known_by.append(line["known_by"])
        name, time, file = line["known_as"], line["logged_at"], _stored(line["file"])
        if "replaces" in line:  # A corrected cycle may come back to its earlier content.
            self._ask("DELETE FROM cycles WHERE name = ? AND digest = ?", name, line["replaces"])
        facts = (line["content"], line["digest"], file, line["origin"], line["verdict"] == "error", visit)
        self._ask("INSERT INTO cycles VALUES (?, ?, ?, ?, ?, ?, ?, ?)", name, time, *facts)
        self._ask("REPLACE INTO files VALUES (?, ?, ?)", file, line["stamp"], line["origin"])

    def marks(self, task: Task, file: str, settings: Settings) -> list[Mark]:
        """What a task's cycles are known by. One that was logged under earlier settings has its mark of then."""
        marks = list(_marks(task, columns := identifying_columns(settings), settings))
        for earlier in (each for each in self.known_by if each != columns):
            then = _marks(task, earlier, settings) if earlier else self._former(task, marks, file, settings)
            marks = [old if self.has(old.content) else now for now, old in zip(marks, then, strict=True)]
        return marks

    def unknown(self, marks: Sequence[Mark], visit: Visit) -> list[int]:
        """The positions of the cycles that have no line. The lines of the others count as met in this visit."""
        visit.origin = visit.origin or self._find_origin(marks, visit)
        origin, unknown = "" if visit.is_past_known else visit.origin, []
        names_hold = not any(self._names_another(mark, origin) for mark in marks if not mark.is_unique)
        for row, mark in enumerate(marks):
            is_proof = mark.is_unique or (names_hold and bool(mark.has_id or mark.time))
            times = ("", "\U0010ffff") if visit.is_copy and origin else (mark.time, mark.time)
            met = self.database.execute(
                """UPDATE cycles SET visit = ?1 WHERE rowid = (
                    SELECT rowid FROM cycles INDEXED BY by_content
                    WHERE content = ?2 AND visit != ?1 AND time BETWEEN ?3 AND ?4
                    AND (origin = ?5 OR ?6 AND time = ?7) ORDER BY time != ?7, origin != ?5 LIMIT 1)""",
                (visit.number, mark.content, *times, origin, is_proof, mark.time),
            )
            if not met.rowcount:
                unknown.append(row)
        return unknown

    def corrected(self, mark: Mark, visit: Visit) -> str | None:
        """The digest of the line that a new cycle corrects: one of its file, id and time that is no longer there."""
        latest = """SELECT digest, origin, is_error, visit FROM cycles INDEXED BY by_name
            WHERE name = ? AND time IN (?, '') AND file = ? ORDER BY rowid DESC LIMIT 1"""
        for earlier, origin, is_error, met in self._ask(latest, mark.name, mark.time, _stored(visit.file)):
            is_alone = len(self._of_origin(origin, 2)) == 1 and (mark.has_id or is_error)
            is_gone = met != visit.number and (is_error or not visit.is_past_known)
            if is_gone and (origin == visit.origin or is_alone):
                return earlier
        return None

    def occurrences(self, content: str, time: str) -> int:
        """How many lines have this content and time."""
        return self._one("SELECT count(*) FROM cycles WHERE content = ? AND time = ?", content, time)

    def has(self, content: str) -> bool:
        """Whether any line has this content."""
        return bool(self._one("SELECT 1 FROM cycles WHERE content = ? LIMIT 1", content))

    def has_action(self, key: str) -> bool:
        """Whether an action has its line."""
        return bool(self._one("SELECT 1 FROM actions WHERE key = ?", key))

    def named(self, cycle: str) -> list[tuple[str, str]]:
        """The time and digest of the cycles with this id, the latest last."""
        return self._ask("SELECT time, digest FROM cycles WHERE name = ? ORDER BY rowid", id_key(cycle))

    def is_latest(self, mark: Mark) -> bool:
        """Whether no later cycle has this one's id."""
        latest = "SELECT content FROM cycles WHERE rowid = (SELECT max(rowid) FROM cycles WHERE name = ?)"
        return self._one(latest, mark.name) == mark.content

    def stamp(self, file: str) -> str | None:
        """A file's size and time when all its cycles had their lines."""
        return self._one("SELECT stamp FROM files WHERE file = ?", _stored(file))

    def set_stamp(self, file: str, stamp: str) -> None:
        """Note that a file is done for as long as it has this size and time."""
        statement = "INSERT INTO files VALUES (?1, ?2, '') ON CONFLICT DO UPDATE SET stamp = ?2"
        self._ask(statement, _stored(file), stamp)

    def stamped(self, stamp: str) -> list[str]:
        """The files that were done when they had this size and time."""
        files = self._ask("SELECT file FROM files WHERE stamp = ?", stamp)
        return [file.decode(errors="surrogatepass") for (file,) in files]

    def _former(self, task: Task, marks: list[Mark], file: str, settings: Settings) -> list[Mark]:
        """A task's marks in the lines of an older format. They hold the file's name, which may have changed since."""
        if isinstance(task, Cycles):
            return marks
        ids = task.ids.tolist() if isinstance(task, TableRows) else [cycle.id for cycle in task.cycles]
        rows = task.table if isinstance(task, TableRows) else [_samples(cycle) for cycle in task.cycles]
        contents = former_contents(file.removesuffix(".gz"), ids, rows, settings)
        old_file = "SELECT file FROM cycles WHERE name = ? AND content = digest ORDER BY rowid DESC LIMIT 1"
        if len(ids) >= _TAIL and not self.has(contents[0]) and (name := self._one(old_file, id_key(ids[0]))):
            renamed = former_contents(name.decode(errors="surrogatepass"), ids, rows, settings)
            contents = renamed if all(map(self.has, renamed[:_TAIL])) else contents
        return [Mark(now.name, "", old, {}, is_unique=True) for now, old in zip(marks, contents, strict=True)]

    def _find_origin(self, marks: Sequence[Mark], visit: Visit) -> str:
        """The origin that a file continues, or else a new one."""
        alike = """SELECT origin FROM cycles WHERE content = ?
            GROUP BY origin ORDER BY max(rowid) DESC LIMIT 100"""
        for (origin,) in self._ask(alike, marks[0].content):
            head = [content for content, _ in self._of_origin(origin, _HEAD)]
            if len(head) > 1 and head == [mark.content for mark in marks[: len(head)]]:
                visit.is_copy = True
                return origin
        here = {(mark.content, mark.time) for mark in marks}
        names = _stored(visit.file), _stored(visit.file.removesuffix(".gz"))
        of_origin = "SELECT 1 FROM cycles INDEXED BY by_content WHERE content = ? AND time = ? AND origin = ?"
        for (origin,) in self._ask("SELECT origin FROM files WHERE file IN (?, ?)", *names):
            latest = self._of_origin(origin, len(marks), "DESC")
            kept = sum(bool(self._one(of_origin, *each, origin)) for each in here)
            if kept and (2 * kept >= min(len(here), len(latest)) or here.issuperset(latest[:_TAIL])):
                return origin
        return fingerprint(visit.file, marks[0], self._one("SELECT max(rowid) FROM cycles"))[:12]

    def _names_another(self, mark: Mark, origin: str) -> bool:
        """Whether a cycle's id and time have named other content elsewhere, as when ids restart each day."""
        other = """SELECT 1 FROM cycles INDEXED BY by_name
            WHERE name = ? AND time = ? AND content != ? AND origin != ? AND NOT is_error LIMIT 1"""
        return bool(self._one(other, mark.name, mark.time, mark.content, origin))

    def _of_origin(self, origin: str, most: int, order: str = "ASC") -> list[tuple[str, str]]:
        statement = f"SELECT content, time FROM cycles WHERE origin = ? ORDER BY rowid {order} LIMIT ?"
        return self._ask(statement, origin, most)

    def _ask(self, statement: str, *values: object) -> list[Any]:
        return self.database.execute(statement, values).fetchall()

    def _one(self, statement: str, *values: object) -> Any:
        """The first value found, or None."""
        return (self.database.execute(statement, values).fetchone() or [None])[0]


def _stored(file: str) -> bytes:
    """A file's name need not be valid text, which SQLite would refuse."""
    return file.encode(errors="surrogatepass")
