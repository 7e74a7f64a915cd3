"""SQL: a table or view that grows as a source, and a table with a row for each verdict as a sink."""

import json
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from threading import Event
from typing import Any

import sqlalchemy as sa

from features.tables import SqlTable, fold
from features.tables.sql import find_sql_table, sql_engine, sql_errors, sql_rows
from knowledge.base.errors import InputError
from knowledge.batch import connections
from knowledge.batch.connections import AT_ONCE, RETRY_SECONDS, Rounds, Sink, Source, UnreachableError
from knowledge.batch.journal import Log
from knowledge.batch.runner import Cycles, Line, Reader
from knowledge.settings.schema import Settings

_PAGE, _RECENT_PAGES = 100, 10
_POLL_SECONDS, _COUNT_SECONDS = 0.01, 0.2
_NOT_STORED = {"stamp", "known_as", "content", "origin", "cursor", "reading", "digest"}
_NOT_STORED |= {"start_unseen", "dress_soon"}


@contextmanager
def _connected(place: SqlTable, *, writing: bool = False) -> Iterator[sa.Connection]:
    with sql_errors(place):
        engine, is_connected = sql_engine(place, writing=writing), False
    try:
        with sql_errors(place), engine.connect() as connection:
            is_connected = True
            yield connection
    except InputError as error:
        raise error if is_connected else UnreachableError(str(error)) from None
    finally:
        engine.dispose()


class SqlSource(Source):
    """Reads the rows beyond the highest key so far, and only reads.

    A row that commits late has a lower key. So the rows up to that key are counted, and if their number is not what
    it should be, they are gone through again from the newest back. The log knows which have their lines.
    """

    has_tables = True

    def __init__(self, place: SqlTable) -> None:
        self.name, self._place = str(place), place

    def check(self, reader: Reader) -> None:
        with _connected(self._place) as connection:
            self._find(connection, reader.model.settings)
        names = self._table.c.keys()
        reader.rows_task(sql_rows(self._place, names, [[None] * len(names)]), is_first=True)

    def rounds(self, log: Log, stop: Event) -> Rounds:
        self._log, self._highest, self._backlog_until = log, log.cursor, None
        self._counted: tuple[int, object] | None = None if self._highest is not None else (0, None)
        """How many rows there are up to the highest key, and the lowest key; None where that is not known."""
        is_first_start = log.is_first_start and not log.ledger.stamp(self.name)
        while not stop.is_set():
            try:
                with _connected(self._place) as connection:
                    self._find(connection, log.reader.model.settings)
                    if is_first_start:
                        self._backlog_until, is_first_start = self._ask(sa.func.max(self._key))[0][0], False
                    self.troubles, self._pause, self._next_count = [], 0.0, 0.0
                    self._sweep, self._is_sweep_owed = iter(list[Sequence[Any]]()), False
                    while not self.troubles and not stop.wait(self._pause):
                        yield self._round()
            except InputError as error:
                self.troubles = [str(error)]
            yield ()
            self._counted = None
            stop.wait(RETRY_SECONDS)

    def _round(self) -> Iterator[Cycles]:
        try:
            with sql_errors(self._place):
                yield from self._new_rows()
                if time.monotonic() >= self._next_count:
                    yield from self._late_rows()
                # Older rows are gone through a page at a time, so that new ones don't wait.
                if (rows := next(self._sweep, None)) is not None:
                    yield from self._deliver(rows, self._highest)
                elif self._is_sweep_owed:
                    self._sweep, self._is_sweep_owed = self._pages(), False
        except InputError as error:
            self.troubles = [str(error)]

    def _find(self, connection: sa.Connection, settings: Settings) -> None:
        """Find the table, and the column that rises as rows are added: the key's number, the time, or the id."""
        (table, key_names), inspector = find_sql_table(connection, self._place), sa.inspect(connection)
        by_name, data = {fold(column.name): column for column in table.c}, settings.data
        named = [by_name[fold(name)] for name in (data.time, data.id, "cycle") if fold(name or "") in by_name]
        types = {each["name"]: each["type"] for each in inspector.get_columns(table.name, table.schema)}
        primary: list[Any] = [table.c[name] for name in key_names]
        numbers = primary if len(primary) == 1 and isinstance(types[key_names[0]], sa.Integer) else []
        is_sqlite_table = self._place.file and table.name in inspector.get_table_names()
        if is_sqlite_table and inspector.get_table_options(table.name).get("sqlite_with_rowid", True):
            numbers = [sa.literal_column("_rowid_")]
            primary = primary or ([] if named else numbers)
        if not (keys := [*numbers, *named, *primary]):
            needs = "a primary key, or the study's id or time column"
            raise InputError(f"{self.name} needs {needs}, to tell new rows by.")
        self._connection, self._table, self._key = connection, table, keys[0]
        self._columns = [*table.c, *(each.label(None) for each in (*primary, self._key))]
        connection.rollback()

    def _ask(
        self, *columns: Any, where: Any = True, order: Any = None, most: int | None = None
    ) -> Sequence[Any]:
        query = sa.select(*columns).select_from(self._table).where(where).order_by(order).limit(most)
        rows = self._connection.execute(query).all()
        self._connection.rollback()  # or a database may go on showing the table as it was
        return rows

    def _new_rows(self) -> Iterator[Cycles]:
        start, key = time.monotonic(), self._key
        beyond = key.is_not(None) if self._highest is None else key > self._highest
        if self._highest == self._backlog_until:
            self._backlog_until = None
        if self._backlog_until is not None:
            beyond &= key <= self._backlog_until
        rows = self._ask(*self._columns, where=beyond, order=key, most=AT_ONCE)
        # A slow query is not asked all the time.
        self._pause = 0.0 if len(rows) == AT_ONCE else min(max(_POLL_SECONDS, time.monotonic() - start), 0.5)
        if rows:
            yield from self._deliver(rows, rows[-1][-1])
            if self._counted:
                count, lowest = self._counted
                self._counted = count + len(rows), lowest if count else rows[0][-1]
            self._highest = rows[-1][-1]
        else:
            self._backlog_until = None

    def _late_rows(self) -> Iterator[Cycles]:
        start, key, before = time.monotonic(), self._key, self._counted
        figures = sa.func.count(), sa.func.min(key), sa.func.max(key)
        ((count, lowest, highest),) = self._ask(*figures, where=self._old())
        self._next_count = time.monotonic() + max(_COUNT_SECONDS, 20 * (time.monotonic() - start))
        if before != (count, lowest):
            # If rows are gone as well, the count can't tell how many are late.
            late = count - before[0] if before and before[1] == lowest and count > before[0] else -1
            for rows in islice(self._pages(), _RECENT_PAGES):
                late -= yield from self._deliver(rows, self._highest)
                if late == 0:
                    break
            self._is_sweep_owed |= late != 0
        self._counted, self._highest = (count, lowest), highest  # lower, if the table has been emptied

    def _old(self) -> Any:
        """The rows that are not beyond the highest key."""
        return self._key.is_(None) | (sa.false() if self._highest is None else self._key <= self._highest)

    def _pages(self) -> Iterator[Sequence[Any]]:
        """Those rows, a few at a time from the newest back. Rows of one key stay together."""
        key, left = self._key, self._old() & self._key.is_not(None)
        while keys := self._ask(key, where=left, order=key.desc(), most=_PAGE):
            yield self._ask(*self._columns, where=left & (key >= keys[-1][0]), order=key)
            left = key < keys[-1][0]
        yield self._ask(*self._columns, where=key.is_(None))

    def _deliver(self, rows: Sequence[Any], highest: object) -> Generator[Cycles, None, int]:
        """The rows that have no line. Returns their number."""
        log, names = self._log, self._table.c.keys()
        task = log.reader.rows_task(sql_rows(self._place, names, rows, log.cycles + 1))
        task = replace(task, keys=[ascii(tuple(row[len(names) : -1])) for row in rows], are_keys_unique=True)
        # A key that JSON can't hold is found again by reading the table from its start.
        cursor = highest if isinstance(highest, int | float | str) else None
        stamp = "backlog read" if highest == self._backlog_until else None
        for cycles in connections.new_rows(log, task, cursor=cursor, stamp=stamp) if rows else ():
            if self._backlog_until is not None:
                connections.mark_backlog(cycles, time.time(), None)
            yield cycles
            return len(cycles)
        return 0


class SqlSink(Sink):
    """A row for each cycle, once: its key is the line's `digest`. The table is made if it is not there."""

    catches_up = "all"

    def __init__(self, place: SqlTable) -> None:
        self.name, self._place = str(place), place
        self._engine: sa.Engine | None = None
        self._table: sa.Table | None = None

    def check(self) -> None:
        if self._place.exists() or not (self._place.file and self._place.file.parent.is_dir()):
            with _connected(self._place, writing=True) as connection:
                self._found(connection, {})

    def send(self, lines: Sequence[Line]) -> None:
        if not (cycles := {line["digest"]: line for line in lines if "event" not in line}):
            return
        with sql_errors(self._place):
            self._engine = self._engine or sql_engine(self._place, writing=True)
            table, self._table = self._table, None  # after a failure it is looked at anew
            with self._engine.begin() as connection:
                if table is None:
                    table = self._found(connection, [*cycles.values()][-1])
                    table.create(connection, checkfirst=True)
                there = set(connection.scalars(sa.select(table.c.digest).where(table.c.digest.in_(cycles))))
                if new := [line for key, line in cycles.items() if key not in there]:
                    names = set(table.c.keys()) & {name for line in new for name in line}
                    rows = [{name: _cell(line.get(name)) for name in names} for line in new]
                    connection.execute(table.insert(), rows)
            self._table = table

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    def _found(self, connection: sa.Connection, sample: Line) -> sa.Table:
        """The table as the database has it; or else one to be made, with the columns of a line."""
        schema, _, name = self._place.table.rpartition(".")
        if sa.inspect(connection).has_table(name, schema or None):
            table = sa.Table(name, sa.MetaData(), schema=schema or None, autoload_with=connection)
            if "digest" not in table.c:
                refusal = f"{self.name} is no table of verdicts, as it has no column `digest`"
                raise InputError(f"{refusal}. Name another after #.")
            return table
        kinds = {str: sa.Text, bool: sa.Boolean, int: sa.Integer, float: sa.Double, type(None): sa.Double}
        columns: list[sa.Column[Any]] = [
            sa.Column(key, kinds[type(cell)])
            for key, cell in (sample | {"replaces": "", "backlog": False}).items()
            if key not in _NOT_STORED and type(cell) in kinds
        ]
        columns.append(sa.Column("digest", sa.String(24), primary_key=True))
        return sa.Table(name, sa.MetaData(), *columns, schema=schema or None)


def _cell(value: object) -> object:
    """PostgreSQL refuses a text with a zero byte, and every database one that is not valid."""
    value = json.dumps(value) if isinstance(value, dict | list) else value
    return value.replace("\0", "").encode(errors="replace").decode() if isinstance(value, str) else value
