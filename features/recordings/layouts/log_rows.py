"""The rows of a long log, each with the id of the cycle that it belongs to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.recordings.cycles import path_columns
from features.recordings.formats.reading import locate, stream_recording
from features.recordings.formats.stretch import Stretch
from features.recordings.formats.tags import BAD
from features.recordings.recipe import Recipe
from features.recordings.samples import is_sparse
from features.tables import ReadOptions, Table

FILE = "file"  # in a cycle key, the name of the log's file


@dataclass(frozen=True)
class KeyedRows:
    """A stretch of a log, and which of its rows belong to which cycle. Other rows lie between cycles."""

    stretch: Stretch
    rows: dict[str, np.ndarray]
    """By cycle id."""
    own: dict[str, dict[str, str]]
    """By cycle id, its key's cells and what the file's name and folders give."""


class Holder:
    """Fills the empty cells of columns that are written on change, from stretch to stretch and file to file."""

    def __init__(self) -> None:
        self._last: dict[str, str | None] = {}

    def with_quiet_tags(self, stretch: Stretch) -> Stretch:
        """With an empty column for each held tag that didn't change in all this file, and so isn't in it."""
        table = stretch.table
        quiet = [tag for tag in self._last if stretch.tags and tag not in table.columns]
        cells = table.cells
        for tag in quiet:
            cells = cells.append_column(tag, pa.nulls(len(table), pa.string()))
        return replace(stretch, table=replace(table, cells=cells), tags=(*stretch.tags, *quiet))

    def filled(self, stretch: Stretch, columns: Iterable[str], skip_bad: bool = False) -> Stretch:
        """With the last value in each empty cell of some columns; with `skip_bad`, in each bad one too."""
        table = stretch.table
        cells = table.cells
        for column in columns:
            text = cells.column(column).combine_chunks().cast(pa.string())
            if skip_bad:
                text = pc.if_else(pc.equal(text, BAD), None, text)
            before = pa.array([self._last.get(column)], pa.string())
            text = pc.fill_null_forward(pa.concat_arrays([before, text]))[1:]
            self._last[column] = text[-1].as_py()
            cells = cells.set_column(table.columns.index(column), column, text)
        return replace(stretch, table=replace(table, cells=cells))


class LogReader:
    """Goes through a log's files in order. A key holds from one file into the next."""

    def __init__(self, recipe: Recipe, options: ReadOptions) -> None:
        self._recipe, self._options = recipe, options
        self._holder = Holder()

    def read(self, path: Path, name: str, most_rows: int | None = None) -> Iterator[KeyedRows]:
        """The stretches of the next file, whose id is `name`, up to so many rows."""
        recipe = self._recipe
        known = {FILE: name} | path_columns(recipe, path)
        last_id, count = "", 0
        for stretch in stream_recording(path, recipe, self._options):
            if most_rows is not None and count + len(stretch.table) > most_rows:
                stretch = replace(stretch, table=stretch.table.rows(0, most_rows - count))
            count += len(stretch.table)
            if not len(stretch.table):
                return
            keys = {key: self._key_cells(stretch, key, known) for key in recipe.cycle_key}
            rows, last_id = rows_by_id(stretch.table, list(keys.values()), last_id, name)
            own = {
                cycle: known | {key: cells[places[0]] for key, cells in keys.items()}
                for cycle, places in rows.items()
            }
            yield KeyedRows(stretch, rows, own)

    def _key_cells(self, stretch: Stretch, key: str, known: dict[str, str]) -> np.ndarray:
        table, recipe = stretch.table, self._recipe
        if key in known and not table.find(key):
            return np.full(len(table), known[key], object)
        stretch = self._holder.with_quiet_tags(stretch)
        column = log_column(stretch.table, key, recipe)
        if is_sparse(stretch, column, recipe):
            stretch = self._holder.filled(stretch, [column], skip_bad=True)
        return stretch.table.text(column)


def log_column(table: Table, name: str, recipe: Recipe) -> str:
    """The table's name for a key or cycle column."""
    return locate(table, recipe.column_places.get(name, name), recipe)


def rows_by_id(
    table: Table, keys: list[np.ndarray], last_id: str = "", name: str = ""
) -> tuple[dict[str, np.ndarray], str]:
    """The rows of each cycle, given the cells of the key's columns; and the id of the last row.

    A broken row's key can't be trusted, so it goes to the cycle of the row above, whose id is `last_id`
    for the first. Between cycles it is a cycle of its own, called after the file's `name`.
    """
    changes = np.zeros(len(table), bool)
    changes[[0, *table.errors, *(row + 1 for row in table.errors if row + 1 < len(table))]] = True
    for cells in keys:
        changes[1:] |= cells[1:] != cells[:-1]
    starts = np.flatnonzero(changes)
    codes = {"": 0}
    run_codes = []
    for start, *key in zip(starts.tolist(), *(cells[starts] for cells in keys), strict=True):
        if start in table.errors:
            last_id = last_id or f"{name}, row {table.lines[start]}"
        else:
            last_id = "/".join(key) if all(key) else ""
        run_codes.append(codes.setdefault(last_id, len(codes)))
    row_codes = np.repeat(run_codes, np.diff(starts, append=len(table)))
    ends = np.cumsum(np.bincount(row_codes, minlength=len(codes)))
    groups = np.split(np.argsort(row_codes, kind="stable"), ends[:-1])
    return {cycle: rows for cycle, rows in zip(codes, groups, strict=True) if cycle}, last_id
