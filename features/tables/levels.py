"""Holding a table to the values that its declarations list."""

from dataclasses import replace

from features.tables.cells import Marks, is_missing, parse_number
from features.tables.declarations import Declaration
from features.tables.names import fold, listed, shown
from features.tables.table import Table, text_cells


def with_declarations(table: Table, declared: dict[str, Declaration]) -> Table:
    """The table with each listed value spelled as declared. A row with any other value is broken."""
    cells, errors = table.cells, dict(table.errors)
    for name, declaration in declared.items():
        typed = table.text(name)
        spelled = _declared_spellings(set(typed), declaration.levels)
        if declaration.levels:
            for row, cell in enumerate(typed):
                if cell not in spelled and not is_missing(cell):
                    errors.setdefault(row, _undeclared(cell, name, declaration.levels))
        column = text_cells(None if cell == "?" else spelled.get(cell, cell) for cell in typed)
        cells = cells.set_column(table.columns.index(name), name, column)
    return replace(table, cells=cells, errors=errors, declared=declared)


def _declared_spellings(typed: set[str], levels: tuple[str, ...]) -> dict[str, str]:
    """For each typed value that means one of the levels, that level."""
    if not levels:
        return {}
    by_key = {_key(level): level for level in levels}
    spelled = {cell: by_key[key] for cell in typed if (key := _key(cell)) in by_key}
    return spelled | {level: level for level in levels}


def _undeclared(cell: str, name: str, levels: tuple[str, ...]) -> str:
    return (
        f"{shown(cell)} is not among the values declared for {shown(name)}: {listed(levels)}. "
        "Correct it, or add it to the declaration."
    )


def _key(value: str) -> str | float:
    """`4.0` is the level `4`, and `Good` the level `good`."""
    number = parse_number(value, Marks())
    return fold(value) if isinstance(number, str) or is_missing(value) else number
