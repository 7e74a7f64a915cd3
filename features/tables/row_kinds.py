"""What a row looks like: a remark, a ruler, or a row of names."""

import re
from collections.abc import Collection, Sequence

from features.tables.cells import is_failure, is_number, is_word
from features.tables.rows import Row
from features.tables.units import split_unit

EXAMINED_COLUMNS = 64
"""The first cells of a wide row are enough to tell its kind."""

_COMMENT_MARK = re.compile(r"(#+|%|//|;)\s*")
_RULER = re.compile(r"[-=_*+]{3,}")
_SECTION_TITLE = re.compile(r"\[\w*data\w*\]", re.IGNORECASE)


def is_remark(row: Row) -> bool:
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


def share_names(names: set[str], others: set[str]) -> bool:
    """Whether `others` has two or more of the `names`, and at least half of them."""
    return len(names & others) >= max(2, len(names) / 2)


def is_same_header(header: Row, row: Row) -> bool:
    """Whether a row has no number, and enough of a header's names to be another version of it."""
    if any(map(is_number, row.cells)):
        return False
    return share_names(name_stems(header.cells), name_stems(row.cells))


def is_all_names(row: Row, number_columns: Sequence[int]) -> bool:
    """Whether a row can't be data: in a table that is mostly numbers, it has different words and no id."""
    if 2 * len(number_columns) < min(len(row.cells), EXAMINED_COLUMNS):
        return False  # a few columns such as `2`, `4`, `more` may well hold words
    words = [row.at(position) for position in number_columns]
    if not all(map(is_word, words)) or any(map(is_failure, words)):
        return False
    starts_with_id = re.search(r"\d\d", row.cells[0])
    return len(set(words)) == len(words) and not starts_with_id and not any(map(is_number, row.cells))


def starts_like(row: Row, data: Row) -> bool:
    """Whether a row begins with an id or time stamp of the same pattern as a row of data."""
    own, usual = (re.sub(r"\d", "0", each.cells[0]) for each in (row, data))
    return row is not data and "00" in own and own == usual


def has_digit(text: str) -> bool:
    """Whether text has a digit, as ids and times have and the keys of notes have not."""
    return any(map(str.isdigit, text))
