"""One row of a sheet or text file, and what it looks like: a remark, names, or units.

A cycle taken for units would be lost, and units taken for a cycle would leave the numbers below them unchecked.
So a row that could be either is used as both.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from features.tables.cells import is_failure, is_missing, is_number, is_word
from features.tables.names import fold, trim
from features.tables.units import bare_unit, is_bracketed, is_unit, split_unit

EXAMINED_COLUMNS = 64
"""The first cells of a wide row are enough to tell its kind."""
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
        """By position, the units that it gives below a header, or may give."""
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
