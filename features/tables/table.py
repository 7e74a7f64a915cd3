"""A table as it was read: cells stay as typed until someone asks for a column as numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.errors import InputError
from features.tables.cells import Marks, as_text, is_missing, is_number, parse_number, parse_numbers
from features.tables.names import check_distinct, did_you_mean, fold, listed, shown, trim
from features.tables.units import is_unit, split_unit, unit_key

Role = Literal["condition", "decision", "ignored", "id"]
Preference = Literal["gain", "cost", "none"]
_AnyTable = TypeVar("_AnyTable", bound="Table")


@dataclass(frozen=True)
class Declaration:
    """A column's role and preference, and its values in declared order (none for numbers and free text)."""

    role: Role = "condition"
    preference: Preference = "none"
    levels: tuple[str, ...] = ()


_BOOKKEEPING_NEGATIVE = re.compile(r"\([0-9]*[.,][0-9]+\)|[0-9]*[.,][0-9]+-")
_QUANTITY = re.compile(r"[-+]?[0-9][0-9.,]*(?:\s+|(?=[%°]))(.+)")


@dataclass(eq=False, repr=False)
class Table:
    """Rows of one file. Methods and fields know a row by its position in this table, from 0."""

    source: str
    cells: pa.Table
    lines: np.ndarray
    """Where each row stands in its file, as an editor or a spreadsheet shows it."""
    units: dict[str, str] = field(default_factory=dict)
    """By column, what the units row says."""
    errors: dict[int, str] = field(default_factory=dict)
    """By row, why it is broken. A broken row keeps only its first cell, which is most often its id."""
    notes: dict[tuple[int, str], str] = field(default_factory=dict)
    """By row and column, why a value is missing or doubtful."""
    declared: dict[str, Declaration] = field(default_factory=dict)
    marks: Marks = field(default_factory=Marks)
    has_header: bool = True
    preamble: tuple[tuple[str, ...], ...] = ()
    """The cells of the titles and notes above the header, or above the data if there is no header."""
    row_numbers: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """Each row's number among its file's rows of data, from 1. By default these are the `lines`."""

    def __post_init__(self) -> None:
        if len(self.row_numbers) != len(self.lines):
            self.row_numbers = self.lines

    @classmethod
    def from_columns(cls, source: str, names: Iterable, columns: list[pa.Array], first: int = 1) -> Table:
        """A table from a format that has no lines. Its rows are counted from `first`."""
        trimmed = [trim(str(name)) for name in names]
        check_distinct(trimmed, source)
        return cls(source, pa.table(columns, trimmed), first + np.arange(max(map(len, columns), default=0)))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, units: dict | None = None, **fields: Any) -> Table:
        """A table of a frame's columns (not its index), with rows counted from 1."""
        table = cls.from_columns(source, list(frame), [_series_cells(series) for _, series in frame.items()])
        return cls(source, table.cells, np.arange(1, len(frame) + 1), dict(units or {}), **fields)

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"<Table {self.source}: {len(self)} rows, {len(self.columns)} columns>"

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns, in their order."""
        return self.cells.column_names

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, str]]]:
        """By name without case, blanks and unit: the columns, each with the unit in its name."""
        stems: dict[str, list[tuple[str, str]]] = {}
        for column in self.columns:
            stem, unit = split_unit(column)
            stems.setdefault(stem, []).append((column, unit))
        return stems

    def find(self, name: str) -> str | None:
        """The column that a name means, whatever its case and spacing, with or without its unit."""
        if self.cells.schema.get_field_index(name) >= 0:
            return name
        stem, unit = split_unit(name)
        # A first name has lost its `#` or `%` if the header looked like a comment.
        alike = self._by_stem.get(stem) or self._by_stem.get(stem.lstrip("#%"), [])
        same = [column for column, own in alike if unit_key(own) == unit_key(unit)]
        found = [column for column in same if fold(column) == fold(name)] or same
        if not found and unit:
            bare = [column for column, own in alike if not own]
            found = [each for each in bare if unit_key(self.units.get(each, unit)) == unit_key(unit)]
        elif not found:
            found = [column for column, _ in alike]
        if len(found) > 1:
            raise InputError(
                f"{self.source}: {shown(name)} could mean any of the columns {listed(found)}. "
                "Write the name exactly, or rename one of them."
            )
        return found[0] if found else None

    def require(self, name: str) -> str:
        """As `find`, but the column must be there."""
        column = self.find(name)
        if column is not None:
            return column
        stem, unit = split_unit(name)
        if stem in self._by_stem:
            other, own = self._by_stem[stem][0]
            raise InputError(
                f"{self.source} has no column {shown(name)}: its {shown(other)} is in "
                f"{shown(own or self.units[other])}, not {shown(unit)}. Convert the values and their unit."
            )
        hint = "" if self.has_header else " No header was found: add one, or set header_row or columns."
        raise InputError(
            f"{self.source} has no column {shown(name)}{did_you_mean(name, self.columns) or '.'} "
            f"Its columns are {listed(self.columns)}.{hint}"
        )

    def stated_unit(self, column: str, name: str) -> str:
        """The unit of the column that was found for `name`: in the units row, or else in a name of its own."""
        return self.units.get(column) or (split_unit(column)[1] if fold(column) != fold(name) else "")

    def require_unit(self, column: str, unit: str, name: str) -> None:
        """Refuse a column that states another unit than the one that `name` has."""
        given = self.stated_unit(column, name)
        if unit and given and unit_key(given) != unit_key(unit):
            raise InputError(
                f"{self.source}, column `{column}`: the unit is {given}, and the study's `{name}` is in {unit}. "
                "Convert the column."
            )

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or cell is, for a message."""
        return f"{self.source}, row {self.lines[row]}" + (f", column {shown(column)}" if column else "")

    def unbroken(self) -> Self:
        """The table itself, unless one of its rows is broken."""
        if self.errors:
            raise InputError(f"{self.place(min(self.errors))}: {self.errors[min(self.errors)]}")
        return self

    def is_written(self, column: str) -> np.ndarray:
        """Which of a column's cells hold anything."""
        return self.column(column).is_valid().to_numpy(zero_copy_only=False)

    def text(self, column: str) -> np.ndarray:
        """The cells as typed, trimmed; "" for an empty one."""
        coded = self.column(column).dictionary_encode(null_encoding="encode")
        cells = coded.dictionary
        if pa.types.is_string(cells.type) and pc.all(pc.string_is_ascii(cells)).as_py():
            # Time stamps and ids differ on every row, and Arrow trims them many times faster.
            distinct = pc.utf8_trim_whitespace(cells).fill_null("").to_numpy(zero_copy_only=False)
        else:
            distinct = np.array([as_text(cell) for cell in cells.to_pylist()], dtype=object)
        return distinct[coded.indices.to_numpy()]

    def numbers_and_faults(self, column: str) -> tuple[np.ndarray, dict[int, str]]:
        """The values, NaN where there is none, and by row the reason for each cell that is no number."""
        return parse_numbers(self.column(column), self.marks)

    def numbers(self, column: str) -> np.ndarray:
        """The values, NaN where one is missing. Any other cell is an error."""
        values, faults = self.numbers_and_faults(column)
        if faults:
            raise self._fault(column, faults)
        return values

    def matrix(self) -> np.ndarray:
        """All columns as `numbers` gives them, in one pass however many there are."""
        if len(set(self.cells.schema.types)) == 1:
            chunks = [chunk for column in self.cells.itercolumns() for chunk in column.chunks]
            values, faults = parse_numbers(pa.concat_arrays(chunks), self.marks)
            if not faults:
                return values.reshape(-1, len(self)).T
        return np.column_stack([self.numbers(column) for column in self.columns])

    def kind(self, column: str) -> Literal["number", "text", "empty"]:
        """What a column holds. One that is at least half numbers is a number column, and must be clean."""
        values, faults = self.numbers_and_faults(column)
        clean = int(np.isfinite(values).sum())
        if not faults:
            return "number" if clean else "empty"
        unread = Counter(self.text(column)[list(faults)])
        words = sum(count for cell, count in unread.items() if not _is_quantity(cell))
        if clean + len(faults) >= 2 * words:
            raise self._fault(column, faults)
        return "text"

    def rows(self, start: int, stop: int) -> Self:
        """The rows from `start` up to `stop`, as a table of their own."""
        return replace(
            self,
            cells=self.cells.slice(start, stop - start),
            lines=self.lines[start:stop],
            row_numbers=self.row_numbers[start:stop],
            errors={row - start: why for row, why in self.errors.items() if start <= row < stop},
            notes={(row - start, at): why for (row, at), why in self.notes.items() if start <= row < stop},
        )

    def head(self, count: int) -> Self:
        """The first rows, or all if there are fewer."""
        return self.rows(0, min(count, len(self)))

    def with_column(self, name: str, cells: pa.Array) -> Self:
        """The table with other cells in a column, or with a further column."""
        if name in self.columns:
            return replace(self, cells=self.cells.set_column(self.columns.index(name), name, cells))
        return replace(self, cells=self.cells.append_column(name, cells))

    def column(self, name: str) -> pa.Array:
        """A column's cells as they are kept: integers, doubles or text, with null for an empty one."""
        column = self.cells.column(self.require(name))
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _fault(self, column: str, faults: dict[int, str]) -> InputError:
        row = min(faults)
        cell = self.text(column)[row]
        hint = ""
        if _BOOKKEEPING_NEGATIVE.fullmatch(cell):
            hint = " Write a negative number with its minus sign in front."
        elif not is_number(cell) and _is_quantity(cell):
            hint = " A unit belongs in the header, as in `Fn [N]`."
        elif row == 0 and not is_number(cell):
            hint = " If this row holds units, put them in brackets; if it is the header, set header_row."
        more = f" ({len(faults):,} cells of this column can't be read.)" if len(faults) > 1 else ""
        return InputError(f"{self.place(row, self.require(column))}: {faults[row]}{hint}{more}")


def _is_quantity(cell: str) -> bool:
    """A number, even as `12 N` or `(1.5)`: a column of these is not a column of categories."""
    if is_number(cell) or _BOOKKEEPING_NEGATIVE.fullmatch(cell):
        return True
    match = _QUANTITY.fullmatch(cell)
    return bool(match and is_unit(match[1]) and not is_missing(match[1]))


def _series_cells(series: pd.Series) -> pa.Array:
    if series.dtype.kind in "iuf":
        return typed_cells(pa.array(series, from_pandas=True))
    return text_cells(map(as_text, series.astype(object).to_numpy(na_value=None)))


def text_cells(cells: Iterable[str | None]) -> pa.Array:
    """A column of text as a table keeps it, with null for an empty cell."""
    return pa.array([cell or None for cell in cells], pa.string())


def typed_cells(cells: pa.Array) -> pa.Array:
    """A column of any Arrow type as a table keeps it: integers, doubles or text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return typed_cells(cells.dictionary_decode())
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return cells
    if pa.types.is_floating(kind):
        # A single-precision 0.1 is the 0.1 that its CSV would show, not 0.10000000149.
        return cells.cast(pa.string()).cast(pa.float64())
    if kind in (pa.string(), pa.large_string()):
        return cells.cast(pa.string())
    return text_cells(map(as_text, cells.to_pylist()))


def cells_of_rows(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pa.Table:
    """Rows as columns. A row that stops short is empty in the others."""
    return pa.table({name: text_cells(cells) for name, *cells in zip_longest(names, *rows)})


def joined(parts: Sequence[_AnyTable]) -> _AnyTable:
    """Consecutive parts of one file as one table. A column that a part lacks is empty in its rows."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *map(len, parts[:-1])]).tolist()
    placed = list(zip(starts, parts, strict=True))
    return replace(
        parts[0],
        cells=_concatenated([part.cells for part in parts]),
        units={name: unit for part in parts for name, unit in part.units.items()},
        row_numbers=np.concatenate([part.row_numbers for part in parts]),
        lines=np.concatenate([part.lines for part in parts]),
        errors={start + row: why for start, part in placed for row, why in part.errors.items()},
        notes={(start + row, at): why for start, part in placed for (row, at), why in part.notes.items()},
    )


def _concatenated(parts: list[pa.Table]) -> pa.Table:
    """A column that differs in type between parts, such as the files of a Parquet folder, becomes text."""
    if all(part.schema == parts[0].schema for part in parts):
        return pa.concat_tables(parts)
    kinds = Counter(name for name, _ in {(each.name, each.type) for part in parts for each in part.schema})
    alike = []
    for part in parts:
        fields = (each.with_type(pa.string()) if kinds[each.name] > 1 else each for each in part.schema)
        alike.append(part.cast(pa.schema(fields)))
    return pa.concat_tables(alike, promote_options="default")


def with_declarations(table: Table, declared: dict[str, Declaration]) -> Table:
    """The table with each listed value spelled as declared. A row with any other value is broken."""
    errors = dict(table.errors)
    for name, declaration in declared.items():
        typed, levels = table.text(name), declaration.levels
        by_key = {_key(level): level for level in levels}
        spelled = {cell: cell if cell in levels else by_key.get(_key(cell)) for cell in set(typed) if levels}
        for row, cell in enumerate(typed if levels else ()):
            if spelled[cell] is None and not is_missing(cell) and row not in errors:
                errors[row] = (
                    f"{shown(cell)} is not among the values declared for {shown(name)}: {listed(levels)}. "
                    "Correct it, or add it to the declaration."
                )
        cells = text_cells(None if cell == "?" else spelled.get(cell) or cell for cell in typed)
        table = table.with_column(name, cells)
    return replace(table, errors=errors, declared=declared)


def _key(value: str) -> str | float:
    """`4.0` is the level `4`, and `Good` the level `good`."""
    number = parse_number(value, Marks())
    return fold(value) if isinstance(number, str) or is_missing(value) else number
