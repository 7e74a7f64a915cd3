"""The one reader through which every table comes in.

Many commands need only a name or an option from here, so each module is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from features.tables.cells import is_missing
    from features.tables.declarations import Declaration
    from features.tables.decoding import decode
    from features.tables.isf import format_isf, parse_attributes
    from features.tables.names import did_you_mean, fold
    from features.tables.options import ReadOptions
    from features.tables.parquet import is_parquet_folder
    from features.tables.reading import TABLE_SUFFIXES, read_matrix, read_table, stream_table
    from features.tables.table import Table

__all__ = [
    "TABLE_SUFFIXES",
    "Declaration",
    "ReadOptions",
    "Table",
    "decode",
    "did_you_mean",
    "fold",
    "format_isf",
    "is_missing",
    "is_parquet_folder",
    "parse_attributes",
    "read_matrix",
    "read_table",
    "stream_table",
]

_MODULES = {
    "TABLE_SUFFIXES": "reading",
    "Declaration": "declarations",
    "ReadOptions": "options",
    "Table": "table",
    "decode": "decoding",
    "did_you_mean": "names",
    "fold": "names",
    "format_isf": "isf",
    "is_missing": "cells",
    "is_parquet_folder": "parquet",
    "parse_attributes": "isf",
    "read_matrix": "reading",
    "read_table": "reading",
    "stream_table": "reading",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
