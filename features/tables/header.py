"""Telling titles and the header from data. In doubt a row is data, or the file is refused."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations, dropwhile, islice, takewhile
from statistics import median_high

from features.errors import InputError
from features.tables.cells import is_failure, is_number, is_word
from features.tables.names import fold, setting
from features.tables.rows import Row
from features.tables.units import split_unit
from features.tables.units_row import is_units_row

# Enough rows and columns to tell which columns hold numbers.
_SAMPLE_ROWS = 12
_SAMPLE_COLUMNS = 64
_COMMENT_MARK = re.compile(r"(#+|%|//|;)\s*")
_RULER = re.compile(r"[-=_*+]{3,}")
_SECTION_TITLE = re.compile(r"\[\w*data\w*\]", re.IGNORECASE)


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
        positions = range(min(_SAMPLE_COLUMNS, max(len(row.cells) for row in rows)))
        self.number_columns = [at for at in positions if _holds_numbers([row.at(at) for row in rows])]

    def is_full(self, row: Row) -> bool:
        """Whether a row has as many values as the data. The first, above an index, may be left out."""
        return row.filled >= self.filled or (row.filled == self.filled - 1 > 0 and not row.cells[0])

    def is_like_data(self, row: Row) -> bool:
        """Whether a row is more like the data than like a note, such as `Rate,1000` or `Scale,0.5,1`."""
        if _is_remark(row) or not self.number_columns:
            return False
        numbers = sum(map(is_number, row.cells[:_SAMPLE_COLUMNS]))
        fits = self.is_full(row) and 2 * numbers > len(self.number_columns)
        if self.has_label(row):  # an id without digits, or the key of a note
            return fits and numbers >= 3 and 0 not in self.number_columns
        return fits or numbers >= 3 or (numbers > 1 and _starts_like(row, self.last))

    def has_label(self, row: Row) -> bool:
        """Whether a row starts with a word where the data starts with a number, an id or a time."""
        if not is_word(row.cells[0]):
            return False
        return 0 in self.number_columns or (_has_digit(self.last.cells[0]) and not _has_digit(row.cells[0]))


def _is_mostly_numbers(row: Row) -> bool:
    cells = [cell for cell in row.cells[:_SAMPLE_COLUMNS] if cell]
    return 2 * sum(map(is_number, cells)) >= len(cells) > 0


def _holds_numbers(cells: list[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(map(is_word, others)))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_remark(row: Row) -> bool:
    """Whether a row begins with a comment mark and a blank. `#12` is an id."""
    return bool(_COMMENT_MARK.fullmatch(row.cells[0].partition(" ")[0]))


def is_ruler(row: Row) -> bool:
    """Whether a row only parts the data from what is above, as `-----` and `[Data]` do."""
    cells = [cell for cell in row.cells if cell]
    return all(map(_RULER.fullmatch, cells)) or (len(cells) == 1 and bool(_SECTION_TITLE.fullmatch(cells[0])))


def without_comment_mark(header: Row, width: int) -> Row:
    """A header that is written as a comment, such as `# t,Fn` or `% t Fn`, without its mark."""
    first, *others = header.cells
    mark = _COMMENT_MARK.match(first)
    if mark is None or any(cell.startswith(mark[1]) for cell in others):  # `% C,% Mn` are names
        return header
    if name := first[mark.end() :]:
        return header._replace(cells=[name, *others])
    return header._replace(cells=others) if len(others) == width else header  # a column may be called `#`


def name_stems(names: Collection[str]) -> set[str]:
    """Names without their case, blanks and units. Numbers and empty cells are left out."""
    return {split_unit(name)[0] for name in names if is_word(name)}


def is_same_header(header: Row, row: Row) -> bool:
    """Whether a row has no number, and two or more of a header's names: at least half of them."""
    return not any(map(is_number, row.cells)) and _share_names(
        name_stems(header.cells), name_stems(row.cells)
    )


def rows_like_data(above: Sequence[Row], header: Row, sample: Sample) -> list[Row]:
    """Those of the rows above the header that may be cycles."""
    found, has_other_separator = [], False
    for row in above:
        # A part of the file may have been written with another separator, under the same names.
        split_again = row._replace(cells=re.split(r"[\t;|,]", ",".join(row.cells)))
        if len(split_again.cells) > len(row.cells) and is_same_header(header, split_again):
            has_other_separator = True
        elif sample.is_like_data(row) or (has_other_separator and any(map(is_number, split_again.cells))):
            found.append(row)
    return found


def _share_names(names: set[str], others: set[str]) -> bool:
    return len(names & others) >= max(2, len(names) / 2)


def is_all_names(row: Row, number_columns: Sequence[int]) -> bool:
    """Whether a row can hardly be data: in a table that is mostly numbers, it has different words and no id."""
    if 2 * len(number_columns) < min(len(row.cells), _SAMPLE_COLUMNS):
        return False  # a few columns such as `2`, `4`, `more` may well hold words
    words = [row.at(position) for position in number_columns]
    if not all(map(is_word, words)) or any(map(is_failure, words)):
        return False
    starts_with_id = re.search(r"\d\d", row.cells[0])
    return len(set(words)) == len(words) and not starts_with_id and not any(map(is_number, row.cells))


def first_section(head: list[Row]) -> list[Row]:
    """The first rows of a file, down to a second header. Rows below that one say nothing about the first."""
    has_numbers = [any(map(is_number, row.cells)) for row in head]
    if not any(has_numbers):
        return head
    stems = {at: name_stems(row.cells) for at, row in enumerate(head) if not has_numbers[at]}
    for first, second in sorted(combinations(stems, 2), key=lambda pair: pair[1]):
        if not _share_names(stems[first], stems[second]):
            continue
        between = [head[at] for at in range(first + 1, second) if has_numbers[at]]
        # Among other notes, `Source,Fn,Ft` and `Scale,1,2` above the header `Time,Fn,Ft` are no section.
        starts_alike = name_stems(head[first].cells[:1]) <= stems[second]
        if between and (first == 0 or starts_alike or not _are_notes(between, Sample(head))):
            return head[:second]
    return head


def _are_notes(rows: Sequence[Row], sample: Sample) -> bool:
    """Whether each row is a note, with a key of its own. Rows of data may begin with a word too, but repeat it."""
    keys = [row.cells[0] for row in rows if sample.has_label(row) and not _is_remark(row)]
    return len(set(keys)) == len(keys) and all(_is_note(row, sample) for row in rows)


def find_header(source: str, rows: Sequence[Row], sample: Sample, given: Sequence[str]) -> Row | None:
    """The first row, as full as the data, that has words above the columns of numbers. None if there is none.

    `given` are the user's names for the columns of a file without a header.
    """
    numeric = sample.number_columns
    short: list[Row] = []  # rows of words that have fewer values than the data
    doubtful = None
    for position, row in enumerate(rows):
        if is_ruler(row) or (_is_remark(row) and not _is_commented_header(row, sample)):
            continue
        bare = without_comment_mark(row, sample.width)
        words = sum(is_word(bare.at(at)) for at in numeric)
        numbers = sum(is_number(bare.at(at)) for at in numeric)
        full = sample.is_full(bare)
        if not numeric and full and given and not set(map(fold, given)) <= set(map(fold, bare.cells)):
            return None
        if not numeric or (words > numbers and not _has_data_cell(bare, sample.last)):
            if full and not _is_title(rows, position, numeric):
                return _header_below_notes(rows[position:], sample) or row
            short.append(row)
        elif full and (words or numbers) and not _is_key_and_value(row, sample):
            if words and doubtful is None:
                doubtful = row
            if not (0 in numeric and is_word(row.cells[0])):  # it may be a note above the header
                break
    if header := _short_header(short, rows, sample):
        return header
    if not given and (header := _header_below_data(rows, sample)):
        return header
    if doubtful:
        raise InputError(
            f"{source}, row {doubtful.line} could be the header, or data with a word among its numbers. If "
            f"it is the header, say {setting('header_row', doubtful.line)}; if the file has none, say 0."
        )
    return None


def _is_commented_header(remark: Row, sample: Sample) -> bool:
    """Whether a remark has a name for each column, as `# t Fn` has, and `# rate = 1000` has not."""
    cells = without_comment_mark(remark, sample.width).cells
    return len(cells) == sample.width and not any(
        is_number(cell) or re.search("[=:]", cell) for cell in cells
    )


def _is_key_and_value(row: Row, sample: Sample) -> bool:
    """Whether a row is a note such as `Sample rate,1000`, above data that begins with a number, id or time."""
    key = row.cells[0]
    is_short = row.filled <= 3 or len(row.cells) != sample.width
    return sample.has_label(row) and is_short and not is_failure(key) and not _has_digit(key)


def _header_below_notes(rows: Sequence[Row], sample: Sample) -> Row | None:
    """The true header, if the first of these rows is one of several notes above it, such as `Units,V,V`."""
    if not sample.number_columns or is_units_row(rows[1] if rows[1:] else rows[0], sample.number_columns):
        return None
    notes = list(takewhile(lambda row: _is_note(row, sample), rows))
    if not _are_notes(notes, sample):
        return None
    for row in reversed(notes[2:]):
        is_names = sample.is_full(row) and is_all_names(row, sample.number_columns)
        if is_names and not is_units_row(row, sample.number_columns):
            return row
    return None


def _is_note(row: Row, sample: Sample) -> bool:
    return sample.has_label(row) or _is_remark(row) or is_ruler(row)


def _short_header(short: Sequence[Row], rows: Sequence[Row], sample: Sample) -> Row | None:
    """A header with fewer names than the rows have values. `Model,X1` beside `Rate,1000` is a note."""
    widest = max(short, key=lambda row: (row.filled, row.line), default=None)
    if widest is None or widest.filled < 2 or _is_remark(widest):
        return None
    notes = takewhile(lambda row: _is_note(row, sample), rows)
    is_among_notes = any(len(row.cells) == len(widest.cells) and is_number(row.at(1)) for row in notes)
    return None if is_among_notes and len(widest.cells) != sample.width else widest


def _header_below_data(rows: Sequence[Row], sample: Sample) -> Row | None:
    """The header of a file that begins with rows of data, as one does that lost its top."""
    for row in dropwhile(lambda row: not sample.is_like_data(row), rows[:-1]):
        if row.filled > 1 and sample.is_full(row) and is_all_names(row, sample.number_columns):
            return row
    return None


def count_titles(rows: Sequence[Row], sample: Sample) -> int:
    """How many titles and notes stand above a table without a header. Any other row may be data."""
    for position, row in enumerate(rows):
        is_phrase = len(row.cells) == 1 < sample.width and is_word(row.cells[0])
        cannot_be_data = 0 in sample.number_columns or len(row.cells) != sample.width
        is_note = cannot_be_data and _is_key_and_value(row, sample)
        is_title = is_phrase or is_note or _is_remark(row) or is_ruler(row)
        if row.error or not is_title:
            return position
    return len(rows)


def _has_data_cell(row: Row, data: Row) -> bool:
    """Whether a row has a fraction, or begins with an id or time stamp of the data's own pattern."""
    if any(is_number(cell) and re.search("[.,]", cell) for cell in row.cells[:_SAMPLE_COLUMNS]):
        return True
    return _starts_like(row, data)


def _starts_like(row: Row, data: Row) -> bool:
    """Whether a row begins with an id or time stamp of the same pattern as a row of data."""
    own, usual = (re.sub(r"\d", "0", each.cells[0]) for each in (row, data))
    return row is not data and "00" in own and own == usual


def _is_title(rows: Sequence[Row], position: int, numeric: list[int]) -> bool:
    """Whether a row as full as the data is a title even so: one that is set apart from a header below it."""
    if position + 1 == len(rows):
        return False
    row, below = rows[position : position + 2]
    if not all(is_word(below.at(at)) for at in numeric) or is_units_row(below, numeric):
        return False
    if len(row.cells) != len(below.cells) == len(rows[-1].cells):
        return len(row.cells) < len(below.cells) or bool(numeric)
    set_apart = below.line > row.line + 1 or _is_remark(row) or below.filled > row.filled + 1
    names = {cell for cell in below.cells if is_word(cell)}
    below_is_header = len(names) == below.filled >= len(numeric) > 1
    return below_is_header and (set_apart or any(map(is_number, row.cells)))
