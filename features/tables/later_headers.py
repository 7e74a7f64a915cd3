"""Headers in the middle of a file, as a logger writes one when it restarts, or as joined files have them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.tables.cells import is_number
from features.tables.layout import Layout, column_name
from features.tables.names import shown
from features.tables.row_kinds import is_all_names, name_stems, without_comment_mark
from features.tables.rows import Row
from features.tables.units import split_unit, unit_key
from features.tables.units_row import is_units_row, units_in

Columns = Mapping[str, str]
"""The columns that a file has had so far, each with what its units row says, or ""."""


def has_measurement(row: Row, columns: Columns) -> bool:
    """Whether a row holds a number that isn't a column's name. This quickly rules out most rows."""
    # From the right, where most tables have their numbers.
    return any(cell not in columns for cell in filter(is_number, reversed(row.cells)))


def is_later_units_row(row: Row, layout: Layout, columns: Columns) -> bool:
    """Whether a row gives the units again, as in files that were joined without their first lines."""
    if row.error or not any(columns.values()) or not columns.keys().isdisjoint(row.cells):
        return False
    return is_units_row(row, layout.number_columns) and bool(units_in(row, layout.number_columns))


def is_later_header(row: Row, layout: Layout, columns: Columns) -> bool:
    """Whether a row below the first header is a header too."""
    if row.error or has_measurement(row, columns):
        return False
    known, own = name_stems(columns), name_stems(row.cells)
    shared = known & own
    if not layout.number_columns:
        # Values can equal names, as the grades A and B do under the columns A and B. So all must fit.
        is_distinct = len(own) == row.filled
        return (
            is_distinct
            and bool(known)
            and (known <= own or (own <= known and len(own) == len(row.cells) > 1))
        )
    names_numbers = shared & name_stems([layout.names[at] for at in layout.number_columns])
    if names_numbers and len(shared) >= min(2, len(columns)):
        return True
    is_ample = bool(shared) or (layout.has_header and len(layout.number_columns) > 1)
    return is_ample and len(row.cells) == layout.width and is_all_names(row, layout.number_columns)


def holds_later_header(cells: pa.Table, layout: Layout, columns: Columns) -> bool:
    """Whether any of many rows is a later header or units row. Only those without numbers are tried."""
    numeric = [cells.column(at) for at in layout.number_columns if not is_number(layout.names[at])]
    if numeric:
        rows = np.flatnonzero(np.concatenate([_may_be_a_name(chunk) for chunk in numeric[0].chunks]))
    else:
        names = pa.array([name.lower() for name in columns])
        texts = (pc.utf8_lower(pc.utf8_trim_whitespace(column)) for column in cells.itercolumns())
        rows = np.flatnonzero(np.any([pc.is_in(text, names).to_numpy() for text in texts], axis=0))
    for column in numeric:
        if not len(rows):
            break
        has_number = pc.match_substring_regex(column.take(rows), r"^\s*[-+]?[.,]?\d[-+\d.,eE\s]*$")
        rows = rows[~has_number.fill_null(False).to_numpy()]
    if not len(rows):
        return False
    suspects = zip(*(column.take(rows).to_pylist() for column in cells.itercolumns()), strict=True)
    distinct = (Row(0, [(cell or "").strip() for cell in suspect]) for suspect in set(suspects))
    return any(
        is_later_header(row, layout, columns) or is_later_units_row(row, layout, columns) for row in distinct
    )


def _may_be_a_name(cells: pa.StringArray) -> np.ndarray:
    """Which cells are empty or don't begin as a number does. This is quicker than Arrow's own tests."""
    _, offsets, letters = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    if bounds[0] == bounds[-1]:
        return np.ones(len(cells), dtype=bool)
    first_letters = np.frombuffer(letters, np.uint8).take(bounds[:-1], mode="clip")
    begins_number = (first_letters >= ord("+")) & (first_letters <= ord("9"))  # + , - . / and the digits
    return ~begins_number | (bounds[:-1] == bounds[1:])


def layout_under(header: Row, earlier: Layout, columns: Columns) -> Layout:
    """The layout of the rows below a later header. Columns that the file had before keep their names."""
    header = without_comment_mark(header, earlier.width)
    own_names = {
        at: column_name(cell, at)
        for at, cell in enumerate(header.cells)
        if cell or earlier.names.get(at) == column_name("", at)
    }
    names = {at: _known_name(name, columns) for at, name in own_names.items()}
    shared = columns.keys() & names.values()
    if len(shared) < (2 if len(columns) > 2 else 1):
        return _refused(earlier, f"row {header.line} looks like the header of another table")
    if len(set(names.values())) < len(names):
        return _refused(earlier, f"the header in row {header.line} has a name twice")
    number_names = {earlier.names[at] for at in earlier.number_columns}
    layout = replace(
        earlier,
        names=names,
        width=max(len(header.cells) + earlier.width - earlier.header_width, max(names) + 1),
        header_width=len(header.cells),
        number_columns=tuple(at for at, name in names.items() if name in number_names),
        refusal="",
    )
    return held_to_units(layout, header, {at: split_unit(name)[1] for at, name in own_names.items()}, columns)


def held_to_units(layout: Layout, row: Row, units: Mapping[int, str], columns: Columns) -> Layout:
    """The layout, refused if `row` gives a column another unit than it had. Nothing is converted."""
    for position, name in layout.names.items():
        unit = units.get(position)
        if not unit or name not in columns:
            continue
        known = columns[name] or split_unit(name)[1]
        if unit_key(unit) != unit_key(known):
            before = f"in {shown(known)}" if known else "without a unit"
            return _refused(
                layout, f"row {row.line} gives {shown(name)} in {shown(unit)}, and above it is {before}"
            )
    return layout


def _known_name(name: str, columns: Columns) -> str:
    if name in columns:
        return name
    stem = split_unit(name)[0]
    alike = [column for column in columns if split_unit(column)[0] == stem]
    return alike[0] if len(alike) == 1 else name


def _refused(layout: Layout, cause: str) -> Layout:
    return replace(layout, refusal=f"{cause}. Move the rows from there on to a file of their own.")
