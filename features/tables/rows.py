"""Splitting text into rows of cells, one row at a time. It is slow, and copes with any row."""

import csv
import re
from typing import NamedTuple

from features.tables.cells import is_number
from features.tables.decoding import ENCODING_REMEDY
from features.tables.dialect import BLANKS

_MAX_CELL_LINES = 100
_NOT_TEXT = f"the row holds bytes that are not text. Mend or remove it. {ENCODING_REMEDY}"
_BAD_QUOTE = 'a quote (") in the row is not closed, or a cell is too long. Mend or remove the row.'


class Row(NamedTuple):
    """The cells of one row, the line on which it starts, and what is wrong with it."""

    line: int
    cells: list[str]
    error: str = ""
    height: int = 1
    """How many lines it takes: a quoted cell may hold line breaks."""

    @property
    def next_line(self) -> int:
        """The line below the row."""
        return self.line + self.height

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    def at(self, position: int) -> str:
        """A cell, or "" past the end of the row."""
        return self.cells[position] if position < len(self.cells) else ""


def is_damaged(text: str) -> bool:
    """Whether text holds zeros, or bytes that could not be decoded."""
    return "\0" in text or "\ufffd" in text


def split_rows(text: str, separator: str, first_line: int, is_last: bool) -> tuple[list[Row], str]:
    """The rows of some whole lines, and the text of a last row whose quoted cell may go on in later lines.

    No text is left over if `is_last` says that no lines follow.
    """
    # Files that were joined end to end each bring their byte order mark.
    lines = text.replace("\ufeff", "").removesuffix("\n").split("\n") if text else []
    rows: list[Row] = []
    at = 0
    while at < len(lines):
        row = Row(first_line + at, _split(lines[at], separator))
        if '"' in lines[at]:
            within_reach = lines[at : at + _MAX_CELL_LINES]
            if quoted := _split_quoted(within_reach, separator):
                cells, height = quoted
                row = Row(row.line, [cell.strip() for cell in cells], height=height)
            elif not is_last and _may_go_on(within_reach, separator):
                return rows, "".join(f"{line}\n" for line in within_reach)
            else:
                row = row._replace(error=_BAD_QUOTE)
        rows.append(row._replace(error=_NOT_TEXT) if is_damaged(lines[at]) else row)
        at += row.height
    return rows, ""


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in line.split(None if separator == BLANKS else separator)]


def _split_quoted(lines: list[str], separator: str) -> tuple[list[str], int] | None:
    """The cells of the row that starts on the first line, and how many lines it takes. None if broken."""
    padding = re.compile(f'(?<=") +(?={re.escape(separator)}|$)')
    tidy = (line.strip() if separator == BLANKS else padding.sub("", line) for line in lines)
    reader = csv.reader(
        (f"{line}\n" for line in tidy), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        cells = next(reader)
    except csv.Error:
        return None
    # Two stray quotes would swallow the lines between them, and each of those is a cycle.
    first, *later = lines[: reader.line_num]
    first_is_whole_row = first.count(separator) + 1 == len(cells)
    swallowed = later if first_is_whole_row else later[:-1]
    if any(_is_like_a_row(line, first, separator) for line in swallowed):
        return None
    return cells, reader.line_num


def _is_like_a_row(line: str, row: str, separator: str) -> bool:
    """Whether a line has as many cells as a row has, or several that are numbers."""
    return (
        line.count(separator) == row.count(separator) > 0 or sum(map(is_number, _split(line, separator))) > 1
    )


def _may_go_on(lines: list[str], separator: str) -> bool:
    """Whether a closing quote on the next line would make one row of these lines."""
    return len(lines) < _MAX_CELL_LINES and _split_quoted([*lines, '"'], separator) is not None
