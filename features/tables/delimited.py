"""Delimited text of any length, a block at a time: at Arrow's speed where lines are regular, else one by one.

No sniffer finds the separator: those of the csv module, CleverCSV and DuckDB each misjudge files in the tests,
which have titles, broken rows, decimal commas or blanks between cells.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from features.errors import InputError
from features.tables.body import TextRow, with_cut_marked
from features.tables.cells import decide_marks, is_number, looks_grouped, shown_mark
from features.tables.header import HEAD_ROWS, find_body
from features.tables.names import setting
from features.tables.opening import ENCODING_REMEDY, ReadOptions, blocks
from features.tables.table import Table, joined

_BLANKS = " "
_ONE_COLUMN = "\x1f"  # a separator that no line holds
_SEPARATORS = " |;,\t"  # where lines leave it open, a later one wins
_VOTING_LINES = 60
_WIDE_HEAD_LINES = 20
_MAX_CELL_LINES = 100
_FEW_LETTERS = 50_000
_LETTERS_PER_COLUMN = 2_000
_QUOTED = re.compile(r'(?<![^\s;|,])"[^"]*(?:""[^"]*)*"')
_COMMA_NUMBER = re.compile(r"(?<![^\s;|])[-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?(?![^\s;|])")
_NOT_COMMA_SEPARATED = re.compile(r"[\t;|]|^[-+\d,eE]+(?: +[-+\d,eE]+)+$")
_ONE_OR_TWO_NUMBERS = re.compile(r"[-+]?\d+(,\d+)?")
_FORMULA_GUARD = r"'('*\s*[-+=@＝＋－＠])"
_DAMAGED = f"the row holds bytes that are not text. Mend or remove it. {ENCODING_REMEDY}"
_BAD_QUOTE = 'a quote (") in the row is not closed, or a cell is too long. Mend or remove the row.'


def delimited_tables(path: Path, options: ReadOptions, max_columns: int) -> Iterator[Table]:
    """The rows of a text file, a block at a time."""
    text = blocks(path, options.code_page)
    first = next(text, "")
    reader = TextReader(str(path), first, options, max_columns)
    first = without_lines(first, reader.line - 1)
    reader.look_for_mark(chain([first], islice(blocks(path, options.code_page), 1, None)))
    body, previous, left = reader.body, list[Table](), ""
    with ThreadPoolExecutor(2) as pool:  # It splits the next block meanwhile. A short file starts no thread.
        later = ((block, pool.submit(reader.split, block)) for block in text)
        for (block, split), (following, _) in pairwise(chain([(first, None)], later, [("", None)])):
            cells = split.result() if split and not left else None
            table, left = reader.read(left + block, not following, cells)
            last = max(body.names)
            ends_in_separator = body.width > last + 1
            lacks_line_break = len(table) and table.lines[-1] == reader.line
            if lacks_line_break and not block.endswith(('"', reader.separator) if ends_in_separator else '"'):
                both = with_cut_marked(joined([*previous, table]), body.names[last], surely=ends_in_separator)
                table = both.rows(len(both) - len(table), len(both))
            yield table
            previous = [table]


class TextReader:
    """All that must be remembered of a text table in order to read on from `line`."""

    def __init__(
        self, source: str, text: str, options: ReadOptions, max_columns: int, is_whole: bool = True
    ) -> None:
        """`text` are the file's first lines. `is_whole` is false for a file that is still being written."""
        lines_above = max(0, (options.header_row or 0) - 1)
        head = head_of(text.removeprefix("\ufeff"), lines_above)
        self.separator = _find_separator(without_lines(head, lines_above), options.decimal)
        rows, _ = _split_rows(head, self.separator, 1, is_last=is_whole)
        self.body = find_body(source, rows, options, max_columns)
        self.line = min([self.body.first_line, *self.body.misplaced])
        top = without_lines(head, self.body.first_line - 1)
        is_settled = self.body.has_header or options.decimal or len(options.columns) == 2
        if not is_settled and "," in top and all(map(_ONE_OR_TWO_NUMBERS.fullmatch, top.split())):
            raise InputError(
                f"{source}, row {self.body.first_line}: the comma could part two columns or be a decimal comma. "
                f'Name the decimal mark: {setting("decimal", ",")} or ".".'
            )
        self._decimal, self._shown_mark = options.decimal, shown_mark([top], self.separator)
        self._looks_grouped = not self._shown_mark and looks_grouped(row.cells for row in rows)

    def look_for_mark(self, text: Iterable[str]) -> None:
        """Learn the decimal mark from these blocks of data, unless it is known."""
        self._shown_mark = self._shown_mark or shown_mark(text, self.separator)
        self.body.marks = decide_marks(self._shown_mark, self.separator, self._decimal, self._looks_grouped)

    def split(self, block: str) -> pa.Table | None:
        """The `cells` for `read`, if every line is one usual row, or blank. Any thread may call it."""
        return _split_regular(block, self.separator, self.body.width)

    def read(self, block: str, is_last: bool, cells: pa.Table | None = None) -> tuple[Table, str]:
        """The rows of the next lines, and any unfinished quoted row, whose text must be given again."""
        table, left = self._read(block, is_last, cells)
        # CSV writers, ours too, put an apostrophe before text such as `-12/A`, lest a spreadsheet compute it.
        if "'" in block and re.search(_FORMULA_GUARD, block):
            columns = [pc.replace_substring_regex(each, f"^{_FORMULA_GUARD}", r"\1") for each in table.cells]
            table = replace(table, cells=pa.table(columns, table.columns))
        return table, left

    def _read(self, block: str, is_last: bool, cells: pa.Table | None = None) -> tuple[Table, str]:
        if (
            cells is None or cells.num_columns != self.body.width
        ):  # A later header may have changed the width.
            cells = self.split(block)
        if cells is not None and (table := self.body.regular_table(cells, block, self.line)) is not None:
            self.line += len(cells) if block.endswith("\n") else len(cells) - 1  # quicker than counting
            return table, ""
        # One odd row shouldn't send a whole block the slow way, so a long block is tried in halves.
        middle = block.find("\n", len(block) // 2, -1) + 1
        if middle and len(block) > max(_FEW_LETTERS, _LETTERS_PER_COLUMN * self.body.width):
            upper, left = self._read(block[:middle], is_last=False)
            if len(left) < middle:
                lower, left = self._read(left + block[middle:], is_last)
                return joined([upper, lower]), left
        rows, left = _split_rows(block, self.separator, self.line, is_last)
        self.line += block.count("\n") - left.count("\n")
        return self.body.table(rows), left


def head_of(text: str, lines_above: int = 0) -> str:
    """Enough whole lines to find the header in, fewer of a wide table, plus any `lines_above` the header."""
    end = 0
    for count in range(-lines_above, HEAD_ROWS):
        if count < _WIDE_HEAD_LINES or end <= _FEW_LETTERS:
            end = text.find("\n", end) + 1 or len(text)
    return text[:end]


def without_lines(text: str, count: int) -> str:
    """The text below its first so many lines."""
    return "".join(text.split("\n", count)[count:])


def _find_separator(head: str, decimal: str | None) -> str:
    """The separator that most of the last lines of a file's head hold equally often. Notes come first."""
    unquoted = _QUOTED.sub("x", head) if '"' in head else head
    lines = [line.strip(" ") for line in unquoted.split("\n") if line.strip(" ")][-_VOTING_LINES:]
    votes: Counter[tuple[int, str]] = Counter()
    for line in lines:
        if "," in line and (decimal == "," or _NOT_COMMA_SEPARATED.search(line)):
            line = _COMMA_NUMBER.sub("0", line)
        counts = [(line.count(separator), separator) for separator in "|;,\t" if separator in line]
        if not counts and _BLANKS in line:
            counts = [(len(line.split()) - 1, _BLANKS)]
        votes.update(counts)
    ranked = [
        (agreeing, count, _SEPARATORS.index(separator), separator)
        for (count, separator), agreeing in votes.items()
        if separator != _BLANKS or 2 * agreeing > len(lines)  # a blank in a few lines is part of a name
    ]
    return max(ranked)[-1] if ranked else _ONE_COLUMN


def _is_damaged(text: str) -> bool:
    return "\0" in text or "\ufffd" in text


def _split_rows(text: str, separator: str, first_line: int, is_last: bool) -> tuple[list[TextRow], str]:
    """The rows of some whole lines. Unless `is_last`, also the text of a last row whose quoted cell may go on."""
    # Files that were joined end to end each bring their byte order mark.
    lines = text.replace("\ufeff", "").removesuffix("\n").split("\n") if text else []
    rows: list[TextRow] = []
    at = 0
    while at < len(lines):
        cells, error, height = _split(lines[at], separator), "", 1
        if '"' in lines[at]:
            reach = lines[at : at + _MAX_CELL_LINES]
            if quoted := _split_quoted(reach, separator):
                cells, height = quoted
            elif not is_last and len(reach) < _MAX_CELL_LINES and _split_quoted([*reach, '"'], separator):
                return rows, "".join(f"{line}\n" for line in reach)
            else:
                error = _BAD_QUOTE
        rows.append(TextRow(first_line + at, cells, _DAMAGED if _is_damaged(lines[at]) else error, height))
        at += height
    return rows, ""


def _split(line: str, separator: str) -> list[str]:
    return list(map(str.strip, line.split(None if separator == _BLANKS else separator)))


def _split_quoted(lines: list[str], separator: str) -> tuple[list[str], int] | None:
    """The cells of the row that starts on the first line, and how many lines it takes. None if broken."""
    padding = re.compile(f'(?<=") +(?={re.escape(separator)}|$)')
    tidy = (f"{line.strip() if separator == _BLANKS else padding.sub('', line)}\n" for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = [cell.strip() for cell in next(reader)]
    except csv.Error:
        return None
    # Two stray quotes would swallow the lines between them, and each of those is a cycle.
    first, *later = lines[: reader.line_num]
    count = first.count(separator)
    for line in later if count + 1 == len(cells) else later[:-1]:
        if line.count(separator) == count > 0 or sum(map(is_number, _split(line, separator))) > 1:
            return None
    return cells, reader.line_num


def _split_regular(block: str, separator: str, width: int) -> pa.Table | None:
    """The cells of a block in which every line is one row of `width` cells, or blank. None for any other."""
    if not block or _is_damaged(block) or ('"' in block and not _is_plainly_quoted(block, separator)):
        return None
    if separator == _BLANKS:
        block = "".join(" ".join(line.split()) + "\n" for line in block.removesuffix("\n").split("\n"))
    data, kinds = block.encode(), {str(position): pa.string() for position in range(width)}
    reading = arrow_csv.ReadOptions(column_names=list(kinds), use_threads=False, block_size=len(data) + 1)
    parsing = arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    as_text = arrow_csv.ConvertOptions(column_types=kinds, null_values=[""], strings_can_be_null=True)
    as_text.check_utf8 = False
    try:
        return arrow_csv.read_csv(pa.py_buffer(data), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None


def _is_plainly_quoted(block: str, separator: str) -> bool:
    """Whether all quotes enclose whole cells on one line."""
    ends = f"\\n\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"\\n]|"")*"|[^"{ends}]*)'
    return separator != _BLANKS and pc.match_substring_regex(block, f"^{cell}(?:[{ends}]{cell})*$").as_py()
