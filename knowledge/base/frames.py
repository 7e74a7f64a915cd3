"""A table with a record of facts about it, in one Parquet file."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from knowledge.base.files import R, Record, damaged, parse_record, store

_KEY = b"drsa-expert"


def write_frame(path: Path, frame: pd.DataFrame, record: Record) -> None:
    """Store a table with its record."""
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata({_KEY: record.encode()})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    store(path, sink.getvalue().to_pybytes())


def read_frame(path: Path, kind: type[R]) -> tuple[pd.DataFrame, R]:
    """A stored table, and its record."""
    frame, facts = read_frame_and_facts(path)
    return frame, parse_record(facts, kind, path)


def read_frame_and_facts(path: Path) -> tuple[pd.DataFrame, bytes]:
    """A stored table, and its record as the JSON that was stored."""
    try:
        # Given a path, pyarrow would take `run-08:20/…` for a URL.
        with path.open("rb") as opened, pq.ParquetFile(opened) as file:
            table, facts = file.read(), file.metadata.metadata[_KEY]
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        if isinstance(error, PermissionError):
            raise
        raise damaged(path) from None
    return table.to_pandas(), facts
