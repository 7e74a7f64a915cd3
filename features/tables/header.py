"""Finding the header among a file's first rows. In doubt a row is data, or the file is refused."""

import re
from collections.abc import Sequence
from itertools import combinations, dropwhile, takewhile

from features.errors import InputError
from features.tables.cells import is_number, is_word
from features.tables.names import fold, setting
from features.tables.row_kinds import (
    EXAMINED_COLUMNS,
    has_digit,
    is_all_names,
    is_remark,
    is_ruler,
    is_same_header,
    name_stems,
    share_names,
    starts_like,
    without_comment_mark,
)
from features.tables.rows import Row
from features.tables.sample import Sample
from features.tables.units import split_unit
from features.tables.units_row import is_units_row


def first_section(head: list[Row]) -> list[Row]:
    """The first rows of a file, down to a second header. Rows below that one say nothing about the first."""
    has_numbers = [any(map(is_number, row.cells)) for row in head]
    if not any(has_numbers):
        return head
    stems = {at: name_stems(row.cells) for at, row in enumerate(head) if not has_numbers[at]}
    for first, second in sorted(combinations(stems, 2), key=lambda pair: pair[1]):
        if not share_names(stems[first], stems[second]):
            continue
        between = [head[at] for at in range(first + 1, second) if has_numbers[at]]
        starts_alike = name_stems(head[first].cells[:1]) <= stems[second]
        if between and first == 0 and starts_alike:
            return head[:second]
        # Notes repeat words too, as `Unit,V` does for each channel, and `Source,Fn,Ft` above `Time,Fn,Ft`.
        has_cycles = any(_fits_under(head[first], row) for row in between)
        if has_cycles and (first == 0 or starts_alike or not Sample(head).are_notes(between)):
            return head[:second]
    return head


def _fits_under(header: Row, row: Row) -> bool:
    """Whether a row has a cell for each name, and is more than a key with one number."""
    is_more = has_digit(row.cells[0]) or sum(map(is_number, row.cells)) > 1
    return is_more and row.filled <= len(header.cells) <= len(row.cells)


def find_header(source: str, rows: Sequence[Row], sample: Sample, given: Sequence[str]) -> Row | None:
    """The first row, as full as the data, that has words above the columns of numbers. None if there is none.

    `given` are the user's names for the columns of a file without a header.
    """
    numeric = sample.number_columns
    short: list[Row] = []  # rows of words that have fewer values than the data
    doubtful = None
    for position, row in enumerate(rows):
        if is_ruler(row) or (is_remark(row) and not _is_commented_header(row, sample)):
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
        elif full and (words or numbers) and not sample.is_key_and_value(row):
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
    states_a_value = any(is_number(cell) or re.search("[=:]", cell) for cell in cells)
    return len(cells) == sample.width and not states_a_value


def _has_data_cell(row: Row, data: Row) -> bool:
    """Whether a row has a fraction, or begins with an id or time stamp of the data's own pattern."""
    if any(is_number(cell) and re.search("[.,]", cell) for cell in row.cells[:EXAMINED_COLUMNS]):
        return True
    return starts_like(row, data)


def _is_title(rows: Sequence[Row], position: int, numeric: list[int]) -> bool:
    """Whether a row as full as the data is a title even so: one that is set apart from a header below it."""
    if position + 1 == len(rows):
        return False
    row, below = rows[position : position + 2]
    if not all(is_word(below.at(at)) for at in numeric) or is_units_row(below, numeric):
        return False
    if len(row.cells) != len(below.cells) == len(rows[-1].cells):
        return len(row.cells) < len(below.cells) or bool(numeric)
    if is_all_names(below, numeric) and (
        _cannot_be_names(row) or _count_units(below) > _count_units(row) == 0
    ):
        return True
    set_apart = below.line > row.line + 1 or is_remark(row) or below.filled > row.filled + 1
    names = {cell for cell in below.cells if is_word(cell)}
    below_is_header = len(names) == below.filled >= len(numeric) > 1
    return below_is_header and (set_apart or any(map(is_number, row.cells)))


def _cannot_be_names(row: Row) -> bool:
    """Whether a row repeats a word, as `Units,V,V` does, or is a key and its value, as `Rate,1 kHz` is."""
    words = [cell for cell in row.cells if cell]
    is_key_and_value = len(words) == 2 and (words[0].endswith(":") or bool(re.match(r"[\d.,]+ ", words[1])))
    return is_key_and_value or len(set(words)) < len(words)


def _count_units(row: Row) -> int:
    """How many of a row's names come with a unit, as `Fn [N]` does."""
    return sum(bool(split_unit(cell)[1]) for cell in row.cells[:EXAMINED_COLUMNS])


def _header_below_notes(rows: Sequence[Row], sample: Sample) -> Row | None:
    """The true header, if the first of these rows is one of several notes above it, such as `Units,V,V`."""
    if len(rows) < 3 or not sample.number_columns or is_units_row(rows[1], sample.number_columns):
        return None
    notes = list(takewhile(sample.is_note, rows))
    if not sample.are_notes(notes):
        return None
    for row in reversed(notes[2:]):
        is_names = sample.is_full(row) and is_all_names(row, sample.number_columns)
        if is_names and not is_units_row(row, sample.number_columns):
            return row
    return None


def _short_header(short: Sequence[Row], rows: Sequence[Row], sample: Sample) -> Row | None:
    """A header with fewer names than the rows have values. `Model,X1` beside `Rate,1000` is a note."""
    widest = max(short, key=lambda row: (row.filled, row.line), default=None)
    if widest is None or widest.filled < 2 or is_remark(widest):
        return None
    notes = takewhile(sample.is_note, rows)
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
        is_note = cannot_be_data and sample.is_key_and_value(row)
        is_title = is_phrase or is_note or is_remark(row) or is_ruler(row)
        if row.error or not is_title:
            return position
    return len(rows)


def rows_like_data(above: Sequence[Row], header: Row, sample: Sample) -> list[Row]:
    """Those of the rows above the header that may be cycles."""
    found, is_below_names = [], False
    for row in above:
        # The top of the file may have the same header, perhaps written with another separator.
        split_again = row._replace(cells=re.split(r"[\t;|,]", ",".join(row.cells)))
        starts_alike = fold(split_again.cells[0]) == fold(header.cells[0])
        if starts_alike and is_same_header(header, split_again):
            is_below_names = True
        elif sample.is_like_data(row) or (is_below_names and any(map(is_number, split_again.cells))):
            found.append(row)
    return found
