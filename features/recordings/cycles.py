"""The cycles in some files, whatever their layout, each with its row in the sheet of settings and measurements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.errors import InputError
from features.recordings.files import (
    ID_NAME,
    aliases_of,
    data_files,
    distinct_ids,
    path_columns,
    sensor_of,
    stamp_column,
)
from features.recordings.formats.reading import file_date
from features.recordings.long_log import LongLog
from features.recordings.recipe import CYCLE, Recipe
from features.recordings.samples import Cycle, Samples, phase_places
from features.signals.channel import Values
from features.tables import ReadOptions, Table, fold, is_missing, stream_table
from features.tables.cells import Marks, is_number, parse_number
from features.tables.names import IdIndex
from features.tables.opening import MAX_SAMPLES_IN_ROW
from features.tables.reading import table_parts
from features.tables.table import joined
from features.tables.units import split_unit


def read_sheet(path: Path, columns: Sequence[str], options: ReadOptions) -> Table:
    """`columns` name those of a sheet without a header. A broken row is left for its cycle to report."""
    options = options.model_copy(update={"columns": tuple(columns), "header_row": None})
    return joined(list(stream_table(path, options)))


def names_in_sheet(cycle: Cycle, columns: Sequence[str], recipe: Recipe) -> list[str]:
    """What some columns of a sheet may call a cycle: an end of its path, its id, or its values in them."""
    # Where the log's key has more columns than "cycle", that one alone names no cycle.
    is_part_of_key = list(columns) == [CYCLE] and CYCLE in recipe.cycle_key
    if is_part_of_key or not cycle.own.keys() >= set(columns):
        return [*cycle.aliases, cycle.id]
    return [*cycle.aliases, cycle.id, "/".join(cycle.own[column] for column in columns)]


class Sheet:
    """A table with a row for each cycle. `columns` says in which of its columns each setting stands."""

    def __init__(self, path: Path, recipe: Recipe, options: ReadOptions) -> None:
        self.table = table = read_sheet(path, recipe.sheet_columns, options)
        self._recipe, self.id_columns = recipe, recipe.sheet_ids()
        if not (self.id_columns and all(map(table.find, self.id_columns))) and table.find(CYCLE):
            self.id_columns = [CYCLE]
        ids = map("/".join, zip(*map(table.text, self.id_columns), strict=True))
        self.index = IdIndex(ids) if self.id_columns else None
        self.owners: dict[int, str] = {}
        """By row, the id of the only cycle that may have it."""
        self.columns, self._settings = {}, {}
        for name in filter(table.find, recipe.settings):
            # Asking with the unit refuses a sheet that gives the setting in another.
            unit = "" if split_unit(name)[1] else recipe.units.get(name)
            self.columns[name] = column = table.require(f"{name} [{unit}]" if unit else name)
            self._settings[name] = (table.text(column), *table.numbers_and_faults(column))

    def rows(self, cycle: Cycle, position: int) -> list[int]:
        """The rows that name the cycle; without an id column, the row in the cycle's own place."""
        names = names_in_sheet(cycle, self.id_columns, self._recipe)
        rows = self.index.rows(*names) if self.index else range(len(self.table))[position : position + 1]
        return [row for row in rows if self.owners.get(row, cycle.id) == cycle.id]

    def cell(self, rows: list[int], name: str) -> str:
        """The cell in the first of some rows; "" without a row, or without such a column."""
        return self.table.rows(rows[0], rows[0] + 1).text(name)[0] if rows and self.table.find(name) else ""

    def check_count(self, count: int) -> None:
        """A join by row order is safe only if no row and no cycle is left over."""
        if not self.index and count != len(self.table):
            raise InputError(
                f"{self.table.source} has {len(self.table):,} rows for {count:,} cycles, so it can't be "
                f'joined by row order. Give each cycle one row, or add a column "{CYCLE}" with the ids.'
            )

    def setting(self, name: str, rows: list[int]) -> float | str | None:
        """The value that the rows agree on. `InputError` if they are broken or differ."""
        text, numbers, faults = self._settings[name]
        for row in rows:
            why = self.table.errors.get(row) or (faults.get(row) if is_number(text[row]) else None)
            if why or text[row] != text[rows[0]]:
                raise InputError(f"{self.table.place(row)}: {why or 'an earlier row gives another value'}")
        if not rows or is_missing(text[rows[0]]):
            return None
        return str(text[rows[0]]) if rows[0] in faults else float(numbers[rows[0]])


def find_cycles(
    recipe: Recipe, files: dict[Path, str], options: ReadOptions, sheet: Sheet | None = None
) -> Iterator[Cycle]:
    """The cycles with their settings. `files` are the recordings with their ids, in the order of their names.

    If the recipe has a `stamp`, they are taken in the order of time instead; but not files that a sheet without
    ids is joined to, since that needs an order that the user can see.
    """
    has_stamps = recipe.stamp and recipe.layout != "file-per-sensor"
    dates = {path: file_date(path, recipe, options) if has_stamps else None for path in files}
    if not sheet or sheet.index or recipe.layout == "long-log":
        order, last = {}, 0.0
        for path, date in dates.items():
            order[path] = last = date or last  # a damaged file has none, and stays after the file before it
        files = {path: files[path] for path in sorted(files, key=order.__getitem__)}
    if recipe.layout == "file-per-sensor":
        cycles = _sensor_cycles(recipe, files, options)
    elif recipe.layout == "long-log":
        cycles = LongLog(recipe, files, options).cycles()
    else:
        aliases = aliases_of(files)
        own = {path: path_columns(recipe, path) | stamp_column(recipe, dates[path]) for path in files}
        cycles = (Cycle(name, (path,), str(path), aliases[path], own[path]) for path, name in files.items())
    for position, cycle in enumerate(cycles):
        cycle.sheet_rows = sheet.rows(cycle, position) if sheet else []
        for name in dict.fromkeys([*recipe.settings, *recipe.constants]):
            try:
                cycle.settings[name] = _setting(name, cycle, recipe, sheet)
            except InputError as error:
                cycle.unset[name] = str(error)
        yield cycle


def _setting(name: str, cycle: Cycle, recipe: Recipe, sheet: Sheet | None) -> float | str:
    """From the sheet, else from what came with the recording, else a constant. `InputError` if there is none."""
    if sheet and name in sheet.columns and (value := sheet.setting(name, cycle.sheet_rows)) is not None:
        return value
    if name in recipe.settings and name in cycle.own:
        number = parse_number(cycle.own[name], Marks(comma="decimal"))
        if isinstance(number, str) or not math.isnan(number):
            return cycle.own[name] if isinstance(number, str) else number
    if isinstance(constant := recipe.constants.get(name), int | float):
        return constant
    if sheet and name in sheet.columns:
        lack = "no value" if cycle.sheet_rows else "no row"
        raise InputError(f"{sheet.table.source} has {lack} for this cycle: add its setting {name} there")
    raise InputError(
        f"the setting {name} is not given: supply it with --settings FILE, "
        "or by name_pattern or constants under [recordings]"
    )


class _SensorRow(NamedTuple):
    """One sensor's samples of a cycle or why there are none, and the cycle's id if the file gives one."""

    samples: Values | str
    name: str = ""


def _sensor_cycles(recipe: Recipe, found: dict[Path, str], options: ReadOptions) -> Iterator[Cycle]:
    """The cycles of each folder that holds one of the files: no sensor is of use without the rest."""
    folders = distinct_ids({path.parent: max(1, len(recipe.folder_columns)) for path in found}, suffix=True)
    for folder, name in folders.items():
        siblings = (path for path in data_files(folder) if path.parent == folder)
        files = {channel: path for path in siblings if (channel := sensor_of(recipe, path))}
        if not files:
            raise InputError(f"{folder} has no file of the sensors {', '.join(recipe.channels)}.")
        paths, absent = tuple(files.values()), [each for each in recipe.sampled if each not in files]
        own, readers = path_columns(recipe, paths[0]), [_sensor_rows(path, options) for path in paths]
        for number, rows in enumerate(filter(any, zip_longest(*readers)), 1):
            label = next((row.name for row in rows if row and row.name), str(number))
            samples = Samples(faults={each: f"{folder} has no file for channel {each}" for each in absent})
            for (channel, path), row in zip(files.items(), rows, strict=True):
                if row is None or row.name not in ("", label):
                    samples.faults[channel] = f"{path} has no row for cycle {label} in place {number}"
                elif isinstance(row.samples, str):
                    samples.faults[channel] = row.samples
                elif recipe.kind(channel) == "phase":
                    places = phase_places(row.samples, recipe)
                    samples.columns[channel] = np.where(np.isnan(row.samples), np.nan, places)
                else:
                    samples.columns[channel] = row.samples
            aliases = (label,) if len(folders) == 1 else ()
            yield Cycle(f"{name}/{label}", paths, f"{folder}, row {number}", aliases, own, samples)


def split_ids(table: Table) -> tuple[np.ndarray, Table]:
    """The cycles' ids with which a sensor's file may begin its rows ("" if it doesn't), and the samples."""
    first = table.columns[0]
    is_named = table.has_header and (first == "c1" or ID_NAME.fullmatch(fold(first)))
    if is_named or len(table.numbers_and_faults(first)[1]) > max(1, len(table) / 2):
        return table.text(first), replace(table, cells=table.cells.remove_column(0))
    return np.full(len(table), ""), table


def _sensor_rows(path: Path, options: ReadOptions) -> Iterator[_SensorRow | None]:
    """None stands for an empty row, which must not shift the later cycles of this one sensor."""
    line = None
    try:
        for part in table_parts(path, options, MAX_SAMPLES_IN_ROW):
            names, table = split_ids(part)
            try:
                values, faults = table.matrix(), table.errors
            except InputError:
                columns = [table.numbers_and_faults(column) for column in table.columns]
                values = np.column_stack([numbers for numbers, _ in columns])
                faults = {row: why for _, found in columns for row, why in found.items()} | table.errors
            for row, name in enumerate(names):
                yield from [None] * (table.lines[row] - line - 1 if line else 0)
                line = table.lines[row]
                samples = f"{table.place(row)}: {faults[row]}" if row in faults else values[row].copy()
                yield _SensorRow(samples, str(name))
    except InputError as error:
        yield _SensorRow(str(error))
