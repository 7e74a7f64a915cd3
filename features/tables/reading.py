"""From a path to tables, whatever the format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from features.errors import NoRowsError
from features.tables.body import with_total_marked
from features.tables.opening import (
    DEFAULTS,
    GZIP_START,
    MAX_COLUMNS,
    MAX_SAMPLES_IN_ROW,
    ReadOptions,
    decode,
    first_bytes,
    opening,
)
from features.tables.other_tools import parse_isf, text_tables
from features.tables.parquet import PARQUET_START, PARQUET_SUFFIXES, is_parquet_folder, parquet_tables
from features.tables.qdas import QdasFile
from features.tables.sql import SqlTable, TableName, TablePath, sql_tables, table_path
from features.tables.table import Table, joined

Format = Literal["text", "compressed text", "parquet", "workbook", "isf", "json", "qdas"]

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_FORMAT_BY_SUFFIX: dict[str, Format] = {".isf": "isf", ".json": "json", ".dfq": "qdas"}
TABLE_SUFFIXES = (*_TEXT_SUFFIXES, ".dat", ".gz", *PARQUET_SUFFIXES, *_WORKBOOK_SUFFIXES, *_FORMAT_BY_SUFFIX)


def read_table(path: TableName, options: ReadOptions = DEFAULTS) -> Table:
    """A whole table, from a file or from a database's URL. A broken row is an error."""
    return joined([part.unbroken() for part in table_parts(table_path(path), options)])


def stream_table(path: TableName, options: ReadOptions = DEFAULTS, rows: int = 20_000) -> Iterator[Table]:
    """A table, `rows` rows at a time. A broken row keeps its place, and has an entry in `errors`."""
    if rows < 1:
        raise ValueError("rows must be at least 1")
    held: list[Table] = []
    for part in table_parts(table_path(path), options):
        held.append(part)
        if sum(map(len, held)) >= rows:
            table = joined(held)
            end = len(table) - len(table) % rows
            yield from (table.rows(start, start + rows) for start in range(0, end, rows))
            held = [table.rows(end, len(table))]
    if sum(map(len, held)):
        yield joined(held)


def read_matrix(
    path: TableName, options: ReadOptions = DEFAULTS
) -> tuple[list[str] | None, dict[str, str], np.ndarray]:
    """A table of numbers alone: its names (None if it has none), its units and its values."""
    table = joined(list(table_parts(table_path(path), options, MAX_SAMPLES_IN_ROW))).unbroken()
    is_named = table.has_header or options.columns or table.declared
    return table.columns if is_named else None, table.units, table.matrix()


def read_tolerances(path: TableName, options: ReadOptions = DEFAULTS) -> Table:
    """A table of limits. Of a Q-DAS file, a row for each part number, whether parts were measured or not."""
    path = table_path(path)
    if isinstance(path, Path) and ".dfq" in map(str.lower, path.suffixes):
        return QdasFile(decode(path, options.code_page), str(path)).limits()
    return read_table(path, options)


def table_parts(path: TablePath, options: ReadOptions, max_columns: int = MAX_COLUMNS) -> Iterator[Table]:
    """The file's rows in parts of any size, at least one and none empty."""
    read = sql_tables(path) if isinstance(path, SqlTable) else _read(path, options, max_columns)
    parts = filter(len, read)
    held = next(parts, None)
    if held is None:
        raise NoRowsError(path)
    for part in parts:
        yield held
        held = part
    yield with_total_marked(held)


def format_of(path: Path) -> Format:
    """A file's format. Its first bytes count too: loggers call text .xls, and people rename workbooks."""
    if path.is_dir() and is_parquet_folder(path):
        return "parquet"
    start, suffix = first_bytes(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in PARQUET_SUFFIXES or (start == PARQUET_START and suffix not in _TEXT_SUFFIXES):
        return "parquet"
    if start in _WORKBOOK_STARTS or (suffix in _WORKBOOK_SUFFIXES and suffix != ".xls"):
        return "workbook"
    if suffix in _FORMAT_BY_SUFFIX:
        return _FORMAT_BY_SUFFIX[suffix]
    return "compressed text" if start.startswith(GZIP_START) or path.suffix.lower() == ".gz" else "text"


def _read(path: Path, options: ReadOptions, max_columns: int) -> Iterator[Table]:
    with opening(path):
        match format_of(path):
            case "parquet":
                yield from parquet_tables(path, options, max_columns)
            case "workbook":
                from features.tables.workbook import workbook_tables  # slow to import

                yield from workbook_tables(path, options, max_columns)
            case "isf":
                yield parse_isf(decode(path, options.code_page), str(path))
            case "qdas":
                yield QdasFile(decode(path, options.code_page), str(path)).measurements()
            case _:
                yield from text_tables(path, options, max_columns)
