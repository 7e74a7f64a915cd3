"""Telling a table's data from the notes above it, by comparing a row with a sample of the data."""

from collections.abc import Sequence
from itertools import islice
from statistics import median_high

from features.tables.cells import is_failure, is_number, is_word
from features.tables.row_kinds import EXAMINED_COLUMNS, has_digit, is_remark, is_ruler, starts_like
from features.tables.rows import Row

_SAMPLE_ROWS = 12


class Sample:
    """What the data of a table is like, by the lowest of its first rows. Those are data, if any are."""

    def __init__(self, head: Sequence[Row]) -> None:
        lower = head[len(head) // 2 :]
        # Rows that are mostly numbers are surely not a later header or its units.
        with_numbers = list(islice(filter(_is_mostly_numbers, reversed(lower)), _SAMPLE_ROWS))
        rows = with_numbers[::-1] or lower[-_SAMPLE_ROWS:]
        self.last = rows[-1]
        self.filled = median_high(row.filled for row in rows)
        self.width = median_high(len(row.cells) for row in rows)
        positions = range(min(EXAMINED_COLUMNS, max(len(row.cells) for row in rows)))
        self.number_columns = [at for at in positions if _holds_numbers([row.at(at) for row in rows])]

    def is_full(self, row: Row) -> bool:
        """Whether a row has as many values as the data. The first, above an index, may be left out."""
        return row.filled >= self.filled or (row.filled == self.filled - 1 > 0 and not row.cells[0])

    def is_like_data(self, row: Row) -> bool:
        """Whether a row is more like the data than like a note, such as `Rate,1000` or `Scale,0.5,1`."""
        if is_remark(row) or not self.number_columns:
            return False
        numbers = sum(map(is_number, row.cells[:EXAMINED_COLUMNS]))
        fits = self.is_full(row) and 2 * numbers > len(self.number_columns)
        if self.has_label(row):  # an id without digits, or the key of a note
            return fits and numbers >= 3 and 0 not in self.number_columns
        return fits or numbers >= 3 or (numbers > 1 and starts_like(row, self.last))

    def has_label(self, row: Row) -> bool:
        """Whether a row starts with a word where the data starts with a number, an id or a time."""
        if not is_word(row.cells[0]):
            return False
        return 0 in self.number_columns or (has_digit(self.last.cells[0]) and not has_digit(row.cells[0]))

    def is_key_and_value(self, row: Row) -> bool:
        """Whether a row is a note such as `Sample rate,1000`, by its first word."""
        key = row.cells[0]
        is_short = row.filled <= 3 or len(row.cells) != self.width
        return self.has_label(row) and is_short and not is_failure(key) and not has_digit(key)

    def is_note(self, row: Row) -> bool:
        """Whether a row may be one of the notes above the header."""
        return self.has_label(row) or is_remark(row) or is_ruler(row)

    def are_notes(self, rows: Sequence[Row]) -> bool:
        """Whether each row is a note, with a key of its own. Rows of data would repeat a first word."""
        keys = [row.cells[0] for row in rows if self.has_label(row) and not is_remark(row)]
        return len(set(keys)) == len(keys) and all(self.is_note(row) for row in rows)


def _is_mostly_numbers(row: Row) -> bool:
    cells = [cell for cell in row.cells[:EXAMINED_COLUMNS] if cell]
    return 2 * sum(map(is_number, cells)) >= len(cells) > 0


def _holds_numbers(cells: list[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(map(is_word, others)))
