"""Last rows that are no cycle: one that is cut off inside its last cell, and a total."""

import re
from dataclasses import replace

import pyarrow as pa

from features.tables.cells import is_number
from features.tables.names import fold, shown
from features.tables.table import Table, joined

_COMPARED_ROWS = 1000
_AMPLE_DECIMALS = 6
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "avg", "summe", "gesamt", "mittelwert"}


def with_cut_marked(table: Table, last_column: str, surely: bool = False) -> Table:
    """For a file with no final line break: its last row is broken if it ends short of the rows above.

    Editors leave the final line break out too, so its absence alone proves nothing. `surely` says that the
    caller has proof.
    """
    *above, cell = _last_cells(table, last_column)
    if not surely and not _is_short(cell, above):
        return table
    return _with_last_row_broken(
        table,
        f"the file stops after {shown(cell) if cell else 'a separator'} with no line break, and looks cut "
        "off. Wait until it is written, or remove the row; if the row is whole, end it with a line break.",
    )


def with_total_marked(table: Table) -> Table:
    """A last row that is labelled as a sum or mean is broken."""
    first = table.columns[0]
    label = str(table.cells.column(0)[-1].as_py())
    if fold(label).rstrip(":") not in _TOTALS or label.strip() in _last_cells(table, first)[:-1]:
        return table
    return _with_last_row_broken(table, f"{shown(label)} looks like a summary, not a cycle. Remove the row.")


def _last_cells(table: Table, column: str) -> list[str]:
    """A column's last cell, after those of the unbroken rows above it."""
    recent = table.rows(max(0, len(table) - _COMPARED_ROWS), len(table))
    *above, last = recent.text(column)
    return [cell for row, cell in enumerate(above) if row not in recent.errors] + [last]


def _with_last_row_broken(table: Table, why: str) -> Table:
    last = len(table) - 1
    if last in table.errors:
        return table
    row = table.rows(last, last + 1)
    cells = [row.cells.column(0), *(pa.nulls(1, kind) for kind in row.cells.schema.types[1:])]
    return joined([table.rows(0, last), replace(row, cells=pa.table(cells, table.columns), errors={0: why})])


def _is_short(cell: str, above: list[str]) -> bool:
    """Whether a cell looks like the beginning of one such as those above it."""
    if not above or cell in above:
        return False
    if not cell:
        return True
    numbers = [each for each in above if is_number(each)]
    if 2 * len(numbers) < len(above):
        return any(each.startswith(cell) for each in above)
    if not is_number(cell):
        return is_number(cell + "0")  # such as `-` or `1e`
    if cell[-1] in ".,":
        return all(each[-1] not in ".," for each in numbers)
    endings = set(map(_ending, numbers))
    # A few rows prove something only if they are all written alike.
    enough = 2 if len(endings) == 1 else 10
    return len(numbers) >= enough and _ending(cell) < min(endings)


def _ending(number: str) -> tuple[int, int, int]:
    """How far a number is written out: its exponent's digits, its decimals or, without any, its digits."""
    digits, _, exponent = number.lower().partition("e")
    whole, *decimals = re.split("[.,]", digits.lstrip("+-"))
    if decimals:
        return len(exponent), min(len(decimals[-1]), _AMPLE_DECIMALS), 0
    return len(exponent), 0, len(whole)
