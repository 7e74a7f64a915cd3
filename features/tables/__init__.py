"""The one reader through which every table comes in. See docs/reference/files.md."""

from features.tables.cells import is_missing
from features.tables.names import did_you_mean, fold
from features.tables.opening import ReadOptions, decode
from features.tables.other_tools import format_isf, parse_attributes
from features.tables.parquet import is_parquet_folder
from features.tables.reading import TABLE_SUFFIXES, read_matrix, read_table, read_tolerances, stream_table
from features.tables.sql import SqlTable, TablePath, table_path
from features.tables.table import Declaration, Table

__all__ = [
    "TABLE_SUFFIXES",
    "Declaration",
    "ReadOptions",
    "SqlTable",
    "Table",
    "TablePath",
    "decode",
    "did_you_mean",
    "fold",
    "format_isf",
    "is_missing",
    "is_parquet_folder",
    "parse_attributes",
    "read_matrix",
    "read_table",
    "read_tolerances",
    "stream_table",
    "table_path",
]
