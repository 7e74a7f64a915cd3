"""Following a text table that a logger is still writing, at a cost that doesn't grow with the file."""

import codecs
import zlib
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from features.errors import InputError, NoRowsError
from features.tables.body import END_MARKER, with_total_marked
from features.tables.delimited import TextReader, head_of, without_lines
from features.tables.opening import (
    DEFAULTS,
    LINE_TOO_LONG,
    MAX_COLUMNS,
    MAX_LINE,
    ReadOptions,
    encoding_of,
    opening,
)
from features.tables.reading import format_of, table_parts
from features.tables.table import Table, joined
from features.tables.units import is_unit

_EDGE = 4096
_ALWAYS_CHECKED = 1 << 20
_UTF_16_LETTERS = {codecs.BOM_UTF16_LE: "<u2", codecs.BOM_UTF16_BE: ">u2"}


@dataclass(frozen=True)
class Position:
    """How far a file has been read."""

    offset: int = 0
    """The bytes read, which end with a line break."""
    edges: int = 0
    """A checksum of the first and the last of them. It tells when the file has been replaced or truncated."""
    checksum: int = 0
    """Of all of them. It tells when some have been overwritten, as in a circular log."""
    last_line: int = 0
    """The line of the last row that was returned."""
    encoding: str = "ascii"
    reader: TextReader | None = None
    """None as long as the file is so short that more rows may change what its header seems to be."""


@dataclass(frozen=True)
class NewRows:
    """What a file has gained since a position."""

    table: Table | None
    """The complete rows, if there are any. A broken row has an entry in `errors`."""
    position: Position
    restarted: bool = False
    """The file has been replaced or truncated, so it was read from its start."""
    more: bool = False
    """There was too much for one call: call again for the rest."""
    unfinished: bool = False
    """The file ends in a half-written line or quoted cell, which is held back."""


def is_text_table(path: Path) -> bool:
    """Whether the reader takes a file for plain delimited text, the only format that can be followed."""
    with opening(path):
        return format_of(path) == "text"


def read_new_rows(path: Path, position: Position | None = None, options: ReadOptions = DEFAULTS) -> NewRows:
    """The complete rows that a text table has gained since `position`, or since its start."""
    position = position or Position()
    with opening(path), path.open("rb") as file:
        lines = _whole_lines(file, position, options.code_page)
        # Reading all again is slow, and a file that only grows never needs it.
        checks_all = position.offset < _ALWAYS_CHECKED or lines.ends[-1] <= position.offset
        is_overwritten = bool(checks_all) and _checksum(file, 0, position.offset) != position.checksum
        if restarted := is_overwritten or _edges(file, position.offset) != position.edges:
            position = Position()
            lines = _whole_lines(file, position, options.code_page)
        table, reader, left = _read(str(path), lines, position, options)
        offset = int(lines.ends[-1 - left.count("\n")])
        if lines.more and offset == lines.ends[0]:
            raise InputError(f"{path} {LINE_TOO_LONG}")
        since = position if position.offset <= offset else Position()
        checksums = _edges(file, offset), _checksum(file, since.offset, offset, since.checksum)
    table = table and _below(table, position.last_line)
    table = with_total_marked(table) if table else None
    last_line = int(table.lines[-1]) if table else position.last_line
    position = Position(offset, *checksums, last_line, lines.encoding, reader)
    return NewRows(table, position, restarted, lines.more, unfinished=not lines.more and offset < lines.stop)


def read_unfinished_rows(path: Path, position: Position, options: ReadOptions = DEFAULTS) -> Table | None:
    """What `read_new_rows` holds back at `position`, as `stream_table` reads it. The whole file is read.

    This is for a file whose writer is gone for good: a row that is cut off inside a number can look whole.
    """
    held_back = list(filter(len, (_below(part, position.last_line) for part in table_parts(path, options))))
    return joined(held_back) if held_back else None


def _below(table: Table, line: int) -> Table:
    return table.rows(int(np.searchsorted(table.lines, line, side="right")), len(table))


class _Lines(NamedTuple):
    """The whole lines among the bytes up to `stop`."""

    text: str
    ends: np.ndarray
    """The offset at which the first line starts, and then the one after each line break."""
    stop: int
    encoding: str
    more: bool


def _whole_lines(file: BinaryIO, position: Position, code_page: str) -> _Lines:
    """The next lines. Until the header is settled, these are all lines from the file's start."""
    start, encoding = (position.offset, position.encoding) if position.reader else (0, "ascii")
    file.seek(0)
    mark = file.read(2)
    letter = np.dtype(_UTF_16_LETTERS.get(mark, "u1"))
    # The last line may have been taken between the two halves of its "\r\n".
    file.seek(max(start - letter.itemsize, 0))
    if start and file.read(2 * letter.itemsize) == np.array(list(b"\r\n"), letter).tobytes():
        start += letter.itemsize
    file.seek(start)
    data = file.read(MAX_LINE)
    letters = np.frombuffer(data, letter, len(data) // letter.itemsize)
    is_feed = letters == ord("\n")
    is_lone_return = (letters == ord("\r")) & ~np.append(is_feed[1:], False)
    ends = np.append(0, np.flatnonzero(is_feed | is_lone_return) + 1) * letter.itemsize
    whole = (mark if start and mark in _UTF_16_LETTERS else b"") + data[: ends[-1]]
    if encoding == "ascii" and not whole.isascii():
        encoding = encoding_of(whole, code_page)
    text = whole.decode(encoding, errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    more = len(data) == MAX_LINE and any(data[-4:])  # Space that a logger has reserved reads as zeros.
    last = text[:-1].rpartition("\n")[2]
    if END_MARKER.fullmatch(last):  # The next row will take its place.
        return _Lines(text[: -len(last) - 1], start + ends[:-1], start + ends[-2], encoding, more)
    return _Lines(text, start + ends, start + len(data), encoding, more)


def _read(
    source: str, lines: _Lines, position: Position, options: ReadOptions
) -> tuple[Table | None, TextReader | None, str]:
    """The rows, the reader if its header is settled, and the text of an unfinished quoted row."""
    try:
        reader = deepcopy(position.reader)
        reader = reader or TextReader(source, lines.text, options, MAX_COLUMNS, is_whole=False)
    except NoRowsError:
        if lines.more:
            raise
        return None, None, ""
    text = lines.text if position.reader else without_lines(lines.text, reader.line - 1)
    reader.body.source = source  # it may have been renamed
    reader.look_for_mark([text])
    table, left = reader.read(text, is_last=False)
    if position.reader or lines.more or head_of(text) != text:
        return table, reader, left
    # The only row so far may prove to hold units, once there are numbers below it.
    cells = [table.text(name)[0] for name in table.columns if len(table) == 1 and not reader.body.numeric]
    return None if any(map(is_unit, cells)) else table, None, left


def _checksum(file: BinaryIO, start: int, stop: int, checksum: int = 0) -> int:
    file.seek(start)
    for at in range(start, stop, MAX_LINE):
        checksum = zlib.crc32(file.read(min(MAX_LINE, stop - at)), checksum)
    return checksum


def _edges(file: BinaryIO, offset: int) -> int:
    return _checksum(file, max(offset - _EDGE, 0), offset, _checksum(file, 0, min(offset, _EDGE)))
