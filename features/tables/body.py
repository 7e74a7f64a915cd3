"""The rows of a sheet or text file, and the tables that they make. Each row of data is kept, or named as broken.

A header may come again in the middle, as when a logger restarts or files were joined. The last row may be cut
off, or be a total.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from features.tables.cells import Marks, is_failure, is_missing, is_number, is_word
from features.tables.names import fold, setting, shown, trim
from features.tables.table import Table, cells_of_rows, joined
from features.tables.units import bare_unit, is_bracketed, is_unit, split_unit, unit_key

EXAMINED_COLUMNS = 64
"""The first cells of a wide row are enough to tell its kind."""
END_MARKER = re.compile(r"\W*(end|ende|eof)( of \w+)?\W*", re.IGNORECASE)
_COMPARED_ROWS = 1000
_AMPLE_DECIMALS = 6
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "avg", "summe", "gesamt", "mittelwert"}
_COMMENT_MARK = re.compile(r"(#+|%|//|;)\s*")
_RULER = re.compile(r"[-=_*+]{3,}|\[\w*data\w*\]", re.IGNORECASE)


class TextRow(NamedTuple):
    """The cells of one row, the line on which it starts, and what is wrong with it.

    Positions count the cells from 0. `numeric` are always the positions at which the table has numbers.
    """

    line: int
    cells: list[str]
    error: str = ""
    height: int = 1
    """How many lines it takes: a quoted cell may hold line breaks."""

    def at(self, position: int) -> str:
        """A cell, or "" past the end of the row."""
        return self.cells[position] if position < len(self.cells) else ""

    def name_at(self, position: int) -> str:
        """The name that a header gives a column. An empty cell names it by its position."""
        return trim(self.at(position)).replace("\n", " ") or f"c{position + 1}"

    @property
    def next_line(self) -> int:
        """The line below the row."""
        return self.line + self.height

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def numbers(self) -> int:
        """How many of the examined cells are numbers."""
        return sum(map(is_number, self.cells[:EXAMINED_COLUMNS]))

    @property
    def repeats(self) -> bool:
        """Whether a cell stands twice."""
        return len(set(self.cells) - {""}) < self.filled

    @property
    def is_remark(self) -> bool:
        """Whether it begins with a comment mark and a blank. `#12` is an id."""
        return bool(_COMMENT_MARK.fullmatch(self.cells[0].partition(" ")[0]))

    @property
    def is_ruler(self) -> bool:
        """Whether it only parts the data from what is above, as `-----` and `[Data]` do."""
        return all(map(_RULER.fullmatch, filter(None, self.cells)))

    @property
    def is_labelled_units(self) -> bool:
        """Whether its first cell says that it holds units. `unit7` is an id."""
        return fold(self.cells[0]).startswith(("unit", "einheit")) and not has_digit(self.cells[0])

    def without_comment_mark(self, width: int) -> TextRow:
        """A header that is written as a comment, such as `# t,Fn` or `% t Fn`, without its mark."""
        first, *others = self.cells
        mark = _COMMENT_MARK.match(first)
        if mark is None or any(cell.startswith(mark[1]) for cell in others):  # `% C,% Mn` are names
            return self
        if name := first[mark.end() :]:
            return self._replace(cells=[name, *others])
        return self._replace(cells=others) if len(others) == width else self  # a column may be called `#`

    def is_all_names(self, numeric: Sequence[int]) -> bool:
        """Whether it can't be data: in a table that is mostly numbers, it has different words and no id."""
        if 2 * len(numeric) < min(len(self.cells), EXAMINED_COLUMNS):
            return False  # a few columns such as `2`, `4`, `more` may well hold words
        words = {word for word in map(self.at, numeric) if is_word(word) and not is_failure(word)}
        return len(words) == len(numeric) and not re.search(r"\d\d", self.cells[0]) and not self.numbers

    def is_units(self, numeric: Sequence[int]) -> bool:
        """Whether, below a header, it surely holds units, and so is no cycle."""
        words = self._words()
        if words is None or "max" in map(fold, words.values()):  # `min` beside `max` is no minute
            return False
        if not words:
            return self.filled > 0 and set(self.cells[self.is_labelled_units :]) <= {"", "-", "–"}
        if all(is_bracketed(word) and is_unit(word) for word in words.values()):
            return True
        if list(words) == [0] and re.fullmatch("[A-Z]", words[0]):
            return False  # `A,,,` may be amperes, or a cycle called A
        above_numbers = [word for at, word in words.items() if at in numeric]
        known = sum(map(is_unit, above_numbers))
        if any(at not in numeric and not is_unit(word) for at, word in words.items()):
            return known == len(above_numbers) and len(set(above_numbers)) > 1
        return 2 * known > len(above_numbers) or (known > 1 and 2 * known == len(above_numbers))

    def units(self, numeric: Sequence[int]) -> dict[int, str]:
        """By position, the units that it gives below a header, or may give.

        A cycle taken for units would be lost, and units taken for a cycle would leave the numbers below them
        unchecked. So a row that could be either is used as both.
        """
        words, positions = self._words(), []
        if self.is_units(numeric):
            positions = [at for at, cell in enumerate(self.cells) if at in numeric or is_unit(cell)]
        elif words and not has_digit(self.cells[0]) and 2 * len(words.keys() & numeric) >= len(words):
            positions = [at for at in numeric if not is_failure(self.at(at))]
        units = {at: bare_unit(self.at(at)) for at in positions if at or not self.is_labelled_units}
        return {at: unit for at, unit in units.items() if unit}

    def _words(self) -> dict[int, str] | None:
        """By position, the cells that could be units. None if there is a number, other than the unit `1`."""
        cells = list(enumerate(self.cells[:EXAMINED_COLUMNS]))
        if any(is_number(cell) and (at == 0 or cell != "1") for at, cell in cells):
            return None
        return {at: cell for at, cell in cells if not is_missing(cell) and (at or not self.is_labelled_units)}


def has_digit(text: str) -> bool:
    """Whether text has a digit, as ids and times have and the keys of notes have not."""
    return any(map(str.isdigit, text))


def name_stems(names: Iterable[str]) -> set[str]:
    """Names without their case, blanks and units. Numbers and empty cells are left out."""
    return {split_unit(name)[0] for name in names if is_word(name)}


@dataclass
class Body:
    """What the headers so far say about the next rows of a file. Give it those in order, in parts of any size."""

    source: str
    names: dict[int, str]
    """By position in a row, under the latest header. Empty columns without a name are left out."""
    width: int
    """How many cells a usual row has."""
    header_width: int
    first_line: int
    """The line below the first header and its units."""
    numeric: Sequence[int] = ()
    """The positions of some columns that hold numbers."""
    units: dict[str, str] = field(default_factory=dict)
    """For the columns of all headers so far: what the units row says, or ""."""
    has_header: bool = True
    preamble: tuple[tuple[str, ...], ...] = ()
    header_line: int = 0
    misplaced: Sequence[int] = ()
    """The lines above the header that look like data."""
    notes: Sequence[TextRow] = ()
    """The rows around the first header that are neither names nor units. They may come again with it."""
    marks: Marks = field(default_factory=Marks)

    def __post_init__(self) -> None:
        self.units = {name: self.units.get(name, "") for name in self.names.values()}
        self._places: list[int | None] = list(self.names)  # of each column, under the latest header
        self._rows_counted = 0
        self._refusal = ""  # why no row below the latest header can be used
        self._follows_header = False
        self._new_columns: set[str] = set()  # those that the latest header added

    def table(self, rows: Sequence[TextRow]) -> Table:
        """The next rows as a table. Titles, headers, units and empty rows are left out."""
        kept: list[list[str]] = []
        lines, numbers, errors = [], [], {}
        for row in rows:
            if row.line < self.first_line:
                if row.line not in self.misplaced:
                    continue
            elif not any(row.cells) and not row.error:
                self._rows_counted += len(row.cells) > 1  # `,,,` holds a cycle's place; a blank line doesn't
                continue
            elif self._is_note(row) or (self._take_heading(row) and not self._refusal):
                continue
            if fault := row.error or self._refusal or self._misfit(row):
                errors[len(kept)] = fault
            kept.append(["" if at is None else row.at(at) for at in self._places[: 1 if fault else None]])
            self._rows_counted += 1
            lines.append(row.line)
            numbers.append(self._rows_counted)
        return replace(self._table(cells_of_rows(kept, list(self.units)), lines, numbers), errors=errors)

    def regular_table(self, cells: pa.Table, block: str, first_line: int) -> Table | None:
        """As `table`, for a block of lines that each have `width` cells. None if a row needs a closer look."""
        if self._refusal or self._follows_header or first_line < self.first_line:
            return None
        unnamed = (cells.column(at) for at in range(self.width) if at not in self.names)
        if any(column.null_count < len(column) for column in unnamed):
            return None
        for row in self._suspects(cells):
            if self._is_note(row) or self._is_units(row) or self._is_header(row):
                return None
        lacking = pa.nulls(len(cells), pa.string())
        columns = [lacking if at is None else cells.column(at) for at in self._places]
        cells, lines = pa.table(columns, list(self.units)), np.arange(first_line, first_line + len(cells))
        empty = _empty_rows(cells)
        counted = ~empty
        if empty.any() and self.width > 1:
            texts = block.split("\n")
            counted[empty] = [bool(texts[at].strip(" ")) for at in np.flatnonzero(empty)]
        numbers = self._rows_counted + np.cumsum(counted)
        self._rows_counted = int(numbers[-1])
        return self._table(cells.filter(~empty) if empty.any() else cells, lines[~empty], numbers[~empty])

    def _table(self, cells: pa.Table, lines: ArrayLike, numbers: ArrayLike) -> Table:
        return Table(
            self.source,
            cells,
            np.asarray(lines, np.int64),
            {name: unit for name, unit in self.units.items() if unit},
            marks=self.marks,
            has_header=self.has_header,
            preamble=self.preamble,
            row_numbers=np.asarray(numbers, np.int64),
        )

    def _misfit(self, row: TextRow) -> str:
        """Why a row doesn't fit the columns; "" if it does."""
        if row.line in self.misplaced:
            return (
                "the row looks like data, but stands above the header. Move it below the header or, if it is a "
                f"note, give the header's row, as in {setting('header_row', self.header_line)}."
            )
        count, needed = len(row.cells), max(self.names) + 1
        if count == len(self.names) == needed and (count == self.width or row.cells[-1]):
            return ""
        if count < needed or count not in (self.width, self.header_width):
            cells = "1 cell" if count == 1 else f"{count} cells"
            advice = "Is it cut off?" if count < self.width else "Put quotes around cells with the separator."
            return f"the row has {cells} where {self.width} are expected. {advice} Mend or remove the row."
        for position, cell in enumerate(row.cells):
            if cell and position not in self.names:
                return (
                    f"the row has {shown(cell)} in cell {position + 1}, where the table has no column. "
                    "Name that column in the header, or mend the row."
                )
        return ""

    def _suspects(self, cells: pa.Table) -> list[TextRow]:
        """The few among many rows that may be no data: those without numbers, or else those that hold a name."""
        numeric = [cells.column(at) for at in self.numeric if not is_number(self.names[at])]
        if numeric:  # Between "+" and ":" sort the signs, the marks and the digits.
            is_odd = pc.or_(pc.less(numeric[0], "+"), pc.greater_equal(numeric[0], ":"))
            rows = np.flatnonzero(is_odd.fill_null(True))
        else:
            names = pa.array([name.lower() for name in self.units])
            texts = (pc.utf8_lower(pc.utf8_trim_whitespace(column)) for column in cells.itercolumns())
            rows = np.flatnonzero(np.any([pc.is_in(text, names) for text in texts], axis=0))
        for column in numeric:
            if len(rows):
                has_number = pc.match_substring_regex(column.take(rows), r"^\s*[-+]?[.,]?\d[-+\d.,eE\s]*$")
                rows = rows[~has_number.fill_null(False).to_numpy()]
        found = zip(*cells.take(rows).to_pydict().values(), strict=True) if len(rows) else ()
        return [TextRow(0, [(cell or "").strip() for cell in row]) for row in set(found)]

    def _is_note(self, row: TextRow) -> bool:
        """Whether a row among the data is a note of the header over again, or a PLC's end marker."""
        first = row.cells[0]
        if row.filled == 1 < self.width and END_MARKER.fullmatch(first):
            return True
        alike = [note.cells for note in self.notes if note.cells[0] == first]
        # An annotation such as `#datatype` may have other values each time.
        return row.cells in alike or bool(alike and re.fullmatch("#[A-Za-z]+", first))

    def _is_units(self, row: TextRow) -> bool:
        """Whether a row gives the units: below a later header, or in files joined without their first lines."""
        is_repeat = not row.error and any(self.units.values()) and row.units(self.numeric)
        if not self._follows_header and not is_repeat:
            return False
        # Some names are units too, such as `part` and `Ft`.
        return self.units.keys().isdisjoint(row.cells) and row.is_units(self.numeric)

    def _is_header(self, row: TextRow) -> bool:
        if row.error or self._has_measurement(row):
            return False
        known, own = name_stems(self.units), name_stems(row.cells)
        if not self.numeric:
            # Values can equal names, as the grades A and B do under the columns A and B. So all must fit.
            has_fewer = own <= known and len(own) == len(row.cells) > 1
            return len(own) == row.filled and bool(known) and (known <= own or has_fewer)
        shared, of_numbers = known & own, name_stems(self.names[at] for at in self.numeric)
        if shared & of_numbers and len(shared) >= min(2, len(self.units)):
            return True
        is_ample = bool(shared) or (self.has_header and len(self.numeric) > 1)
        return is_ample and len(row.cells) == self.width and row.is_all_names(self.numeric)

    def _has_measurement(self, row: TextRow) -> bool:
        """Whether a row holds a number that isn't a column's name. Most tables have theirs on the right."""
        return any(cell not in self.units for cell in filter(is_number, reversed(row.cells)))

    def _take_heading(self, row: TextRow) -> bool:
        """Whether a row is a later header or a units row. If so, the rows below are read by it."""
        if not self._follows_header and self._has_measurement(row):
            return False
        is_units = self._is_units(row)
        if not is_units and self._is_header(row):
            self._take_header(row.without_comment_mark(self.width))
            return True
        if is_units or self._follows_header:
            self._take_units(row, row.units(self.numeric))
        self._follows_header, self._new_columns = False, set()
        return is_units

    def _take_header(self, header: TextRow) -> None:
        """Columns that the file had before keep their names."""
        own = {at: header.name_at(at) for at in range(len(header.cells))}
        own = {at: name for at, name in own.items() if header.cells[at] or self.names.get(at) == name}
        names = {at: name if name in self.units else self._known_name(name) for at, name in own.items()}
        self._follows_header, self._refusal = True, ""
        if len(self.units.keys() & names.values()) < (2 if len(self.units) > 2 else 1):
            return self._refuse(f"row {header.line} looks like the header of another table")
        if len(set(names.values())) < len(names):
            return self._refuse(f"the header in row {header.line} has a name twice")
        positions = {name: at for at, name in names.items()}
        self.numeric = sorted(positions[self.names[at]] for at in self.numeric if self.names[at] in positions)
        self.width = max(len(header.cells) + self.width - self.header_width, max(names) + 1)
        self.names, self.header_width = names, len(header.cells)
        self._take_units(header, {at: split_unit(name)[1] for at, name in own.items() if names[at] != name})
        self._new_columns = positions.keys() - self.units
        self.units |= {name: self.units.get(name, "") for name in positions}
        self._places = [positions.get(name) for name in self.units]

    def _known_name(self, name: str) -> str:
        alike = [column for column in self.units if split_unit(column)[0] == split_unit(name)[0]]
        return alike[0] if len(alike) == 1 else name

    def _take_units(self, row: TextRow, units: Mapping[int, str]) -> None:
        """A new column gets the unit that this row gives it. Any other must keep its own: nothing is converted."""
        for name, unit in ((self.names[at], unit) for at, unit in units.items() if unit and at in self.names):
            known = self.units[name] or split_unit(name)[1]
            if name in self._new_columns:
                self.units[name] = unit
            elif unit_key(unit) != unit_key(known):
                before = shown(known) if known else "no unit"
                self._refuse(f"row {row.line} gives {shown(name)} in {shown(unit)}; above it has {before}")

    def _refuse(self, cause: str) -> None:
        self._refusal = f"{cause}. Move the rows from there on to a file of their own."


def _empty_rows(cells: pa.Table) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for column in cells.itercolumns():
        empty &= pc.utf8_is_space(column).fill_null(True).to_numpy()
        if not empty.any():
            break
    return empty


def with_cut_marked(table: Table, last_column: str, surely: bool = False) -> Table:
    """For a file with no final line break: its last row is broken if it ends short of the rows above.

    Editors leave the final line break out too, so its absence alone proves nothing. `surely` says that the
    caller has proof.
    """
    *above, cell = _last_cells(table, last_column)
    why = (
        f"the file stops after {shown(cell) if cell else 'a separator'} with no line break, and looks cut "
        "off. Wait until it is written, or remove the row; if the row is whole, end it with a line break."
    )
    return _with_last_row_broken(table, why) if surely or _is_short(cell, above) else table


def with_total_marked(table: Table) -> Table:
    """A last row that is labelled as a sum or mean is broken."""
    label = str(table.cells.column(0)[-1].as_py())
    if fold(label).rstrip(":") not in _TOTALS or label.strip() in _last_cells(table, table.columns[0])[:-1]:
        return table
    return _with_last_row_broken(table, f"{shown(label)} looks like a summary, not a cycle. Remove the row.")


def _last_cells(table: Table, column: str) -> list[str]:
    """A column's last cell, after those of the unbroken rows above it."""
    recent = table.rows(max(0, len(table) - _COMPARED_ROWS), len(table))
    *above, last = recent.text(column)
    return [cell for row, cell in enumerate(above) if row not in recent.errors] + [last]


def _with_last_row_broken(table: Table, why: str) -> Table:
    last = table.rows(len(table) - 1, len(table))
    first_cell = replace(last, cells=last.cells.select([0]), errors=last.errors or {0: why})
    return joined([table.head(len(table) - 1), first_cell])


def _is_short(cell: str, above: list[str]) -> bool:
    """Whether a cell looks like the beginning of one such as those above it."""
    if not above or cell in above:
        return False
    numbers = [each for each in above if is_number(each)]
    if not cell or 2 * len(numbers) < len(above):
        return any(each.startswith(cell) for each in above)
    if not is_number(cell):
        return is_number(cell + "0")  # such as `-` or `1e`
    if cell[-1] in ".,":
        return all(each[-1] not in ".," for each in numbers)
    endings = set(map(_ending, numbers))
    # A few rows prove something only if they are all written alike.
    return len(numbers) >= (2 if len(endings) == 1 else 10) and _ending(cell) < min(endings)


def _ending(number: str) -> tuple[int, int, int]:
    """How far a number is written out: its exponent's digits, its decimals or, without any, its digits."""
    digits, _, exponent = number.lower().partition("e")
    whole, *decimals = re.split("[.,]", digits.lstrip("+-"))
    if decimals:
        return len(exponent), min(len(decimals[-1]), _AMPLE_DECIMALS), 0
    return len(exponent), 0, len(whole)
