"""Parquet files of any length, and folders of them that hold one table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from features.errors import InputError
from features.tables.cells import Marks, as_text
from features.tables.names import check_distinct, natural_key, trim
from features.tables.opening import ReadOptions, check_width, first_bytes
from features.tables.sql import TablePath
from features.tables.table import Table, typed_cells

PARQUET_START = b"PAR1"
PARQUET_SUFFIXES = (".parquet", ".pq")

_BATCH = 20_000
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet_folder(path: TablePath) -> bool:
    """Whether a folder is one Parquet table in parts, as pandas, Spark and Dask write it.

    It holds only Parquet files, and is called `*.parquet`, has only subfolders like `line=4`, or has the
    `_SUCCESS` or `_metadata` of such a writer.
    """
    if not isinstance(path, Path):
        return False
    try:
        entries = [entry for entry in path.iterdir() if not _is_bookkeeping(entry.name)]
        is_one_table = (
            path.suffix.lower() in PARQUET_SUFFIXES
            or all(_PARTITION.fullmatch(entry.name) and entry.is_dir() for entry in entries)
            or any((path / name).exists() for name in ("_SUCCESS", "_metadata"))
        )
        parts = _parts(path) if is_one_table else []
        others = (part for part in parts if part.suffix.lower() not in PARQUET_SUFFIXES)
        return bool(parts) and all(first_bytes(part) == PARQUET_START for part in others)
    except OSError:
        return False


def _is_bookkeeping(name: str) -> bool:
    return name.startswith((".", "_")) and not _PARTITION.fullmatch(name)


def _parts(folder: Path) -> list[Path]:
    """The files of a folder and its subfolders, with part 2 before part 10."""
    found = []
    for entry in sorted(folder.iterdir(), key=lambda entry: (natural_key(entry.name), entry)):
        if not _is_bookkeeping(entry.name):
            found += _parts(entry) if entry.is_dir() else [entry]
    return found


def parquet_tables(path: Path, options: ReadOptions, max_columns: int) -> Iterator[Table]:
    """The rows of a file or folder, counted from 1, a batch at a time."""
    marks = Marks(comma="decimal" if options.decimal == "," else "unknown")
    kinds: dict[str, pa.DataType] = {}
    line = 1
    for part in _parts(path) if path.is_dir() else [path]:
        for count, batch in _batches(part, max_columns):
            # The parts of a folder may each have their own columns.
            kinds |= {name: cells.type for name, cells in batch.items()}
            columns = [batch.get(name, pa.nulls(count, kind)) for name, kind in kinds.items()]
            yield replace(Table.from_columns(str(path), kinds, columns, line), marks=marks)
            line += count


def _batches(path: Path, max_columns: int) -> Iterator[tuple[int, dict[str, pa.Array]]]:
    """How many rows each batch has, and its columns, with those that the index and the folders' names stand for."""
    from pyarrow import parquet  # slow to import, and most studies never need it

    with path.open("rb") as file:
        try:
            reader = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
            names = [name for name in reader.schema_arrow.names if not name.startswith("__index_level_")]
            check_width(str(path), len(names), max_columns)
            check_distinct(names, str(path))
            indexes = _range_indexes(reader.schema_arrow, reader.metadata.num_rows)
            for batch in reader.iter_batches(batch_size=_BATCH):
                batch.validate(full=True)
                columns = {name: pa.array(islice(ids, len(batch))) for name, ids in indexes.items()}
                columns |= {name: typed_cells(batch.column(name)) for name in names}
                for name, value in _partition_values(path).items():
                    columns.setdefault(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
                yield len(batch), columns
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(
                f"{path} can't be read as Parquet ({error}). Wait until it is written, or write it again."
            ) from None


def _range_indexes(schema: pa.Schema, rows: int) -> dict[str, Iterator[int]]:
    """The named indexes of evenly spaced numbers, which pandas stores as a note instead of a column."""
    indexes = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("kind") == "range" and index.get("name") is not None:
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == rows:  # each part of a folder has the note of the whole table
                indexes[as_text(index["name"])] = iter(ids)
    return indexes


def _partition_values(path: Path) -> dict[str, str | None]:
    """The columns that folders like `line=4/shift=A` around a file stand for."""
    around = takewhile(_PARTITION.fullmatch, (folder.name for folder in path.absolute().parents))
    pairs = [[trim(unquote(text)) for text in name.split("=", 1)] for name in around]
    return {name: None if value in ("", _NO_VALUE) else value for name, value in reversed(pairs)}
