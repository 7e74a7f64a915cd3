"""The row below a header, which may hold the columns' units.

Two mistakes must be avoided: a cycle taken for units is lost, and units taken for a cycle leave the numbers
below them unchecked. So a row that could be either is used as both.
"""

import re
from collections.abc import Sequence

from features.tables.cells import is_failure, is_missing, is_number
from features.tables.names import fold
from features.tables.row_kinds import EXAMINED_COLUMNS, has_digit
from features.tables.rows import Row
from features.tables.units import bare_unit, is_bracketed, is_unit

_LABELS = ("unit", "einheit")


def is_units_row(row: Row, number_columns: Sequence[int]) -> bool:
    """Whether the row below the header surely holds units, and so is no cycle."""
    words = _words(row)
    if words is None:
        return False
    if not words:
        return row.filled > 0 and all(cell in ("", "-", "–") or _is_label(cell) for cell in row.cells)
    if all(is_bracketed(word) and is_unit(word) for word in words.values()):
        return True
    if list(words) == [0] and re.fullmatch("[A-Z]", words[0]):
        return False  # `A,,,` may be amperes, or a cycle called A
    above_numbers = [word for at, word in words.items() if at in number_columns]
    known = sum(map(is_unit, above_numbers))
    if any(at not in number_columns and not is_unit(word) for at, word in words.items()):
        return known == len(above_numbers) and len(set(above_numbers)) > 1
    return 2 * known > len(above_numbers) or (known > 1 and 2 * known == len(above_numbers))


def units_in(row: Row, number_columns: Sequence[int]) -> dict[int, str]:
    """By position, the units that the row below the header gives, or may give."""
    if is_units_row(row, number_columns):
        positions = [at for at, cell in enumerate(row.cells) if at in number_columns or is_unit(cell)]
    elif _may_be_units(row, number_columns):
        positions = [at for at in number_columns if not is_failure(row.at(at))]
    else:
        positions = []
    units = {at: bare_unit(row.at(at)) for at in positions if at or not _is_label(row.cells[0])}
    return {at: unit for at, unit in units.items() if unit}


def _may_be_units(row: Row, number_columns: Sequence[int]) -> bool:
    """Whether a row has no number and no id, and half or more of its words are in columns of numbers."""
    words = _words(row)
    if not words or has_digit(row.cells[0]):
        return False
    return 2 * sum(at in number_columns for at in words) >= len(words)


def _words(row: Row) -> dict[int, str] | None:
    """By position, the cells that could be units. None if the row has a number, other than the unit `1`."""
    cells = {at: cell for at, cell in enumerate(row.cells[:EXAMINED_COLUMNS]) if not is_missing(cell)}
    if any(is_number(cell) and (at == 0 or cell != "1") for at, cell in cells.items()):
        return None
    return {at: cell for at, cell in cells.items() if at or not _is_label(cell)}


def _is_label(cell: str) -> bool:
    """Whether a first cell says that its row holds units. `unit7` is an id."""
    return fold(cell).startswith(_LABELS) and not has_digit(cell)
