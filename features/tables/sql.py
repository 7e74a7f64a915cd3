"""A table or view of a database, through SQLAlchemy. It is only read, and no password is ever shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import pyarrow as pa

from features.errors import InputError
from features.tables.cells import as_text
from features.tables.names import did_you_mean, fold, listed, shown
from features.tables.opening import first_bytes
from features.tables.table import Table, text_cells, typed_cells

if TYPE_CHECKING:
    import sqlalchemy as sa

PASSWORD = "DRSA_SQL_PASSWORD"
"""The variable of the environment with the password. `DRSA_SQL_PASSWORD_FILE` names a file that holds it."""

_URL = re.compile(r"[A-Za-z][\w+]+://")
_SQLITE_URL = re.compile(r"sqlite(?:\+\w+)?:///([^?]+).*")
_SQLITE_START = b"SQLite format 3\0"
_PASSWORDS = (
    re.compile(r"^(\w[\w+]*://[^:/@]*):(.*)(?=@)"),
    re.compile(r"([?&])(?:password|passwd|pwd)=([^&#]*)&?", re.IGNORECASE),
)
_BATCH = 10_000


@dataclass(frozen=True)
class SqlTable:
    """Where a table is in a database. As text it is `URL#table`, which `table_path` reads back."""

    url: str
    """Without a password."""
    table: str = ""
    """May be left out where the database has only one."""
    password: str = field(default="", repr=False, compare=False)
    """One that was typed into the URL. It serves this run alone."""

    def __str__(self) -> str:
        return f"{self.url}#{self.table}" if self.table else self.url

    @property
    def file(self) -> Path | None:
        """The file of an SQLite database."""
        found = _SQLITE_URL.fullmatch(self.url)
        return Path(unquote(found[1])) if found else None

    def in_file(self, file: Path | str) -> SqlTable:
        """The same table in an SQLite file at another path."""
        return replace(self, url="sqlite:///" + quote(Path(file).as_posix(), safe="/: "))

    # As for a `Path`, so that callers need not tell the two apart.

    @property
    def name(self) -> str:
        """The table's name, or else the database's."""
        return self.table or self.url.partition("?")[0].rpartition("/")[2]

    suffix = ""

    def exists(self) -> bool:
        """False for an SQLite file that is not there. Only connecting shows whether a server is."""
        return self.file is None or self.file.exists()

    def is_dir(self) -> bool:
        """Never."""
        return False


TablePath = Path | SqlTable
TableName = str | os.PathLike[str] | SqlTable
"""What a user may give for a table: a path, or a database's URL."""


def table_path(given: TableName, table: str | None = None, base: Path = Path()) -> TablePath:
    """What a user's words name: a file or folder, or a table of a database. Files are relative to `base`.

    `table` is the table's name, unless the URL ends in `#name`. An SQLite file needs no URL.

    >>> str(table_path("postgresql://anna:secret@plant/line4", "cycles"))
    'postgresql://anna@plant/line4#cycles'
    """
    if isinstance(given, SqlTable):
        return given
    text, password = os.fspath(given), ""
    if not _URL.match(text):
        path = base / text
        is_sqlite = os.access(path, os.R_OK) and path.is_file() and first_bytes(path, 16) == _SQLITE_START
        return SqlTable("", table or "").in_file(path) if is_sqlite else path
    for pattern in _PASSWORDS:
        if found := pattern.search(text):
            text, password = pattern.sub(r"\1", text), unquote(found[2])
    if re.search(r"\b(pwd|password) *=", unquote(text).replace("+", " "), re.IGNORECASE):
        raise InputError(f"Take the password out of the database's URL. Put it in the variable {PASSWORD}.")
    url, _, own_table = text.partition("#")
    source = SqlTable(url.rstrip("?&"), own_table or table or "", password)
    return source.in_file(base / source.file) if source.file else source


def _password(source: SqlTable) -> str:
    if file := os.environ.get(f"{PASSWORD}_FILE"):
        return source.password or Path(file).read_text(encoding="utf-8").rstrip("\r\n")
    return source.password or os.environ.get(PASSWORD, "")


@contextmanager
def sql_errors(source: SqlTable) -> Iterator[None]:
    """Turn a missing library or a failure of the database into a message, without the password."""
    try:
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError:
        raise InputError(f'{source} needs the extra `line`: pip install "drsa-expert[line]"') from None
    try:
        yield
    except ImportError as error:
        raise InputError(f"{source} needs the driver `{error.name}`. Install it with pip.") from None
    except SQLAlchemyError as error:
        why = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        if password := _password(source):
            why = why.replace(password, "***")
        advice = "" if source.file else f" Check the address, the user, and the password in {PASSWORD}."
        raise InputError(f"{source}: {why.rstrip('.')}.{advice}") from None


def sql_engine(source: SqlTable, *, writing: bool = False) -> sa.Engine:
    """The way to a database; use it within `sql_errors`. SQLite and PostgreSQL enforce that it only reads."""
    import sqlalchemy as sa

    if source.file:
        if not writing and not source.file.is_file():
            raise InputError(f"{source}: there is no such file. Check the name and the folder.")
        query = {"mode": "rwc" if writing else "ro", "uri": "true"}
        return sa.create_engine(sa.URL.create("sqlite", database=source.file.resolve().as_uri(), query=query))
    try:
        url = sa.make_url(source.url)
    except ValueError:
        raise InputError(f"{source}: write the URL as postgresql://USER@HOST:PORT/DATABASE.") from None
    if url.username:
        url = url.set(password=_password(source) or None)
    engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    return engine if writing else engine.execution_options(postgresql_readonly=True)


def find_sql_table(connection: sa.Connection, source: SqlTable) -> tuple[sa.TableClause, list[str]]:
    """The table or view that `source` names, and the columns of its primary key. Values come as they are stored."""
    import sqlalchemy as sa

    inspector = sa.inspect(connection)
    schema: str | None
    schema, _, wanted = source.table.partition(".")
    if not wanted or schema not in inspector.get_schema_names():
        schema, wanted = None, source.table
    names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    found = [name for name in names if not wanted or fold(name) == fold(wanted)]
    name = wanted if wanted in names or len(found) != 1 else found[0]
    if name not in names:
        why = f"has no table {shown(name)}{did_you_mean(name, names) or '.'}" if name else "is a database."
        raise InputError(f"{source.url} {why} Name a table with --table. It has {listed(names) or 'none'}.")
    columns = [sa.ColumnClause[Any](column["name"]) for column in inspector.get_columns(name, schema)]
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    return sa.table(name, *columns, schema=schema), key


def sql_rows(source: SqlTable, names: Sequence[str], rows: Sequence[Sequence[Any]], first: int = 1) -> Table:
    """Some rows that a database gave, as a table whose rows are counted from `first`."""
    columns = [_cells([row[place] for row in rows]) for place in range(len(names))]
    return Table.from_columns(str(source), names, columns, first)


def _cells(values: list[Any]) -> pa.Array:
    """SQLite allows a word in a column of numbers."""
    if set(map(type, values)) - {type(None)} in ({int}, {float}):
        return typed_cells(pa.array(values))
    return text_cells(map(as_text, values))


def sql_tables(source: SqlTable) -> Iterator[Table]:
    """The rows, a batch at a time, in the order of the primary key if there is one."""
    with sql_errors(source):
        engine = sql_engine(source)
        try:
            with engine.connect() as connection:
                table, key = find_sql_table(connection, source)
                query = table.select().order_by(*(table.c[name] for name in key))
                result = connection.execution_options(yield_per=_BATCH).execute(query)
                for number, rows in enumerate(result.partitions(_BATCH)):
                    yield sql_rows(source, list(result.keys()), rows, 1 + number * _BATCH)
        finally:
            engine.dispose()
