"""What a source of cycles and a sink of verdicts must do, and what those behind an address have in common."""

import json
import os
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, Literal, TypeVar
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa

from features.recordings import CYCLE
from features.tables import Table
from features.tables.cells import as_text
from features.tables.table import text_cells
from features.tables.times import DAY, HOUR
from knowledge.base.errors import InputError
from knowledge.base.files import digest, replacing
from knowledge.batch.files import as_dates
from knowledge.batch.identity import Visit
from knowledge.batch.journal import Log
from knowledge.batch.runner import Cycles, Line, Reader, TableRows

AT_ONCE = 500
"""How many messages, rows or lines are taken in one go."""
RETRY_SECONDS = 0.5
_IDLE_SECONDS = 0.1
_PROTOCOLS = {"mqtt": ("MQTT", 1883), "mqtts": ("MQTT", 8883), "opc.tcp": ("OPCUA", 4840)}

Rounds = Generator[Iterable[Cycles], None, None]
Record = Mapping[str, object] | str
"""A cycle's values by column, or why a message has none."""
_Item = TypeVar("_Item")


class UnreachableError(InputError):
    """A server does not answer. That may pass, so a watch keeps trying."""


class Source(ABC):
    """Where cycles come from. The watch calls it on one thread."""

    name: str
    """For messages. It must hold no password."""
    has_tables = False
    troubles: Sequence[str] = ()
    """What is wrong now. A source keeps trying by itself."""

    @abstractmethod
    def check(self, reader: Reader) -> None:
        """Try it once, and raise an `InputError` that says what is wrong."""

    @abstractmethod
    def rounds(self, log: Log, stop: Event) -> Rounds:
        """Connect, and until `stop` give a round whenever cycles may have come, and ten times a second at least.

        A round reads the cycles that have no line only as it is gone through. Each is on the disk when it goes on.
        """

    def backlog(self) -> tuple[int, float]:
        """How many files or messages wait, and for how many seconds the oldest has."""
        return 0, 0.0


class Sink(ABC):
    """Where verdicts go. Each sink is called on a thread of its own, so it may be slow, or raise."""

    name: str
    """For messages, and for remembering how far it has got. It must hold no password."""
    catches_up: Literal["all", "missed", "recent", "none"] = "missed"
    """Which lines from before the start it gets. `all` and `missed` go on where they ended last time; the first
    time, `all` begins with the log's first line. `recent` is the last few hundred."""

    @abstractmethod
    def send(self, lines: Sequence[Line]) -> None:
        """Take the next lines: cycles and events. If it raises, it gets them again."""

    def check(self) -> None:  # noqa: B027
        """Try it once without sending, and raise an `InputError` that says what is wrong."""

    def beat(self, status: Mapping[str, Any]) -> None:  # noqa: B027
        """Take the fields of the status file: twice a second while cycles are being judged, and once at the end."""

    def close(self) -> None:  # noqa: B027
        """Disconnect. The sink is used again if the log is opened anew."""


class Feeder(Thread):
    """Hands a log's lines and the `status` to one sink, in order and at least once, until it is `ending`."""

    def __init__(self, sink: Sink, log: Log) -> None:
        super().__init__(daemon=True)
        self.sink, self.trouble, self.status, self.ending, self._log = sink, "", Line(), Event(), log
        self._cursor = log.path.with_name(f".{log.path.name}.{digest(sink.name.encode())[:12]}.sent")
        self._move_to(self._first_offset())
        self.start()

    def run(self) -> None:
        log, beaten = self._log, Line()
        while True:
            is_last = self.ending.is_set()
            try:
                if self._offset != log.size:
                    # Where the log is shorter than that, it was moved away and has begun anew.
                    lines, offset = log.read(self._offset if self._offset < log.size else 0, AT_ONCE)
                    self.sink.send(lines)
                    self._move_to(offset)
                if (status := self.status) != beaten:
                    self.sink.beat(status)
                self.trouble, beaten = "", status
            except Exception as error:  # noqa: BLE001 (whatever a library raises, the sink is tried again)
                self.trouble = f"verdicts can't be published: {str(error) or type(error).__name__}"
                self.ending.wait(RETRY_SECONDS)
            if is_last and (self.trouble or self._offset == log.size):
                break
            with log.grown:
                log.grown.wait_for(lambda: log.size != self._offset or self.ending.is_set(), _IDLE_SECONDS)
        self.sink.close()

    def _first_offset(self) -> int:
        if self.sink.catches_up == "recent":
            return min(self._log.recent[0], self._log.size)
        if not self._cursor.exists():
            return 0 if self.sink.catches_up == "all" else self._log.size
        with suppress(ValueError, TypeError):
            offset, checksum = json.loads(self._cursor.read_bytes())
            if offset <= self._log.size and checksum == self._checksum(offset):
                return offset
        return 0

    def _move_to(self, offset: int) -> None:
        self._offset = offset
        if self.sink.catches_up in ("all", "missed"):
            with replacing(self._cursor) as partial:
                partial.write_text(json.dumps([offset, self._checksum(offset)]))

    def _checksum(self, offset: int) -> int:
        """Of the bytes before an offset. It tells whether an offset that was saved belongs to this log."""
        with self._log.path.open("rb") as file:
            file.seek(max(0, offset - 4096))
            return zlib.crc32(file.read(min(offset, 4096)))


@dataclass(frozen=True)
class Address:
    """A broker or a PLC. As text it has no password."""

    scheme: str
    host: str
    port: int
    path: str
    user: str
    variable: str
    """The variable of the environment that has the password. With `_FILE` after it, it names a file that has."""
    password: str = field(repr=False)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}" + (f"/{self.path}" if self.path else "")

    @classmethod
    def parse(cls, url: str) -> "Address | None":
        """The address in a URL; None if it is neither of MQTT nor of OPC UA."""
        scheme, is_url, rest = url.partition("://")
        if not is_url or (scheme := scheme.lower()) not in _PROTOCOLS:
            return None
        (protocol, port), (server, _, path) = _PROTOCOLS[scheme], rest.partition("/")
        try:
            parts = urlsplit(f"//{server}")
            port, user = parts.port or port, unquote(parts.username or "")
            is_password_cut = ":" in server and "@" in path and not user
            if not parts.hostname or parts.netloc != server or is_password_cut:
                raise ValueError
        except ValueError:
            form = f"{scheme}://HOST:PORT/…, with USER@ before the host for a login"
            raise InputError(f"Write the URL as {form}.") from None
        variable, password = f"DRSA_{protocol}_PASSWORD", unquote(parts.password or "")
        if not password and (file := os.environ.get(f"{variable}_FILE")):
            password = Path(file).read_text(encoding="utf-8").rstrip("\r\n")
        return cls(scheme, parts.hostname, port, path, user, variable, password or os.getenv(variable, ""))


def drained(queue: Queue[_Item]) -> list[_Item]:
    """What waits in a queue, or comes within a moment."""
    items: list[_Item] = []
    with suppress(Empty):
        while len(items) < AT_ONCE:
            items.append(queue.get(block=not items, timeout=_IDLE_SECONDS))
    return items


def new_rows(log: Log, task: TableRows, again: Sequence[int] = (), **facts: Any) -> Iterator[Cycles]:
    """Those rows of a source without files that have no line. The rows in `again` may have come before."""
    visit, marks = Visit(task.table.source, "stream", is_past_known=True), log.marks(task)
    for row in again:
        marks[row] = marks[row]._replace(is_unique=True)
    firsts: dict[tuple[str, str], int] = {}
    for row, mark in enumerate(marks):  # A cycle that comes twice at once counts once too.
        firsts.setdefault((mark.content, mark.time), row)
    rows = list(firsts.values())
    if rows := [rows[at] for at in log.ledger.unknown([marks[row] for row in rows], visit)]:
        yield log.described(log.reader.read(task), marks, rows, visit, **facts)


def new_records(
    log: Log, name: str, records: Sequence[Record], keys: Sequence[str], is_unique: bool = False, **facts: Any
) -> Iterator[Cycles]:
    """`new_rows` for records with the same columns. Those that they lack are empty, so that the rest is judged."""
    rows, inputs = [{} if isinstance(each, str) else each for each in records], log.reader.model.inputs
    errors = {row: each for row, each in enumerate(records) if isinstance(each, str)}
    cells = {key: text_cells(as_text(row[key]) for row in rows) for key in rows[0]}
    table = Table(name, pa.table(cells), log.cycles + 1 + np.arange(len(rows)), errors=errors)
    try:
        wanted = (CYCLE, *inputs.read_names, *inputs.places.columns)
        cells |= {key: text_cells([None] * len(rows)) for key in wanted if not table.find(key)}
        task = log.reader.rows_task(replace(table, cells=pa.table(cells)))
        id_column = task.id_column if task.table.text(task.id_column or CYCLE).any() else None
        yield from new_rows(log, TableRows(task.table, id_column, "", keys, is_unique), **facts)
    except InputError as error:  # such as a column that is there twice
        yield from new_records(log, name, [str(error)] * len(rows), keys, is_unique, **facts)


def mark_backlog(cycles: Cycles, written: float, last_time: str | None) -> None:
    """Mark those of the cycles found at a first start that are too old to halt a machine for.

    The logger's clock may be wrong, so a cycle's time is set against `last_time`, that of the row which was
    `written` last. Only a time of over a year ago is believed by itself. Without `last_time`, the cycles are old
    unless their own time is of the last day.
    """
    *times, last = as_dates([*(facts["logged_at"] for facts in cycles.facts), last_time or ""])
    now = time.time()
    for facts, own in zip(cycles.facts, times, strict=True):
        age = now - written + np.nan_to_num(last - own)
        if age > 2 * HOUR or now - own > 365 * DAY or (last_time is None and not now - own < DAY):
            facts["backlog"] = True
