"""Opening a file, compressed or not: the user's options, the limits past which it is refused, and its text."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any, Literal

from charset_normalizer import from_bytes
from pydantic import BaseModel, ConfigDict, Field, field_validator

from features.errors import InputError
from features.tables.names import setting

MAX_COLUMNS = 5_000
MAX_SAMPLES_IN_ROW = 100_000  # a recording may hold a whole cycle in each row
MAX_LINE = 4_000_000
MAX_WHOLE_FILE_MB = 200
MAX_SHEET_CELLS = 20_000_000
BLOCK = 1 << 20
_SAMPLE = 1 << 17
GZIP_START = b"\x1f\x8b"
ENCODING_REMEDY = f"Save the file as UTF-8, or name its code page, as in {setting('code_page', 'cp1250')}."
LINE_TOO_LONG = f"has a line of over {MAX_LINE:,} characters. Write each row on a line of its own."


class ReadOptions(BaseModel):
    """The keys of `[data]` in study.toml that settle what a file leaves open."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    code_page: str = "cp1252"
    decimal: Literal[".", ","] | None = None
    worksheet: str | None = None
    header_row: int | None = Field(default=None, ge=0)
    columns: tuple[str, ...] = ()
    metadata: str | None = None

    @field_validator("code_page")
    @classmethod
    def _known(cls, code_page: str) -> str:
        try:
            "a".encode(code_page)
        except LookupError:
            raise ValueError(f"`{code_page}` is no code page; use one like cp1252, cp1250 or gbk") from None
        return code_page


DEFAULTS = ReadOptions()


def check_size(path: Path, size: int) -> None:
    """Refuse a file that is too large, at `size` bytes, to be read whole."""
    if size > MAX_WHOLE_FILE_MB * 1e6:
        raise InputError(
            f"{path} is larger than {MAX_WHOLE_FILE_MB} MB, the limit for this kind of file. "
            "Split it, or save a table as CSV or Parquet, which may have any length."
        )


def check_width(source: str, width: int, limit: int = MAX_COLUMNS) -> None:
    """Refuse a table with too many columns."""
    if width > limit:
        raise InputError(f"{source} has {width:,} columns; the limit is {limit:,}. Keep those that matter.")


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn a failure to read a file into a message."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the name and the folder.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} can't be unpacked. Wait until it is written, or pack it again.") from None
    except OSError as error:
        reason = "it is a folder" if path.is_dir() else error.strerror or error
        raise InputError(
            f"{path} can't be read: {reason}. Name a file that you may read and no other program has locked."
        ) from None


def first_bytes(path: Path, count: int = 4) -> bytes:
    """The bytes by which a format is known."""
    with path.open("rb") as file:
        return file.read(count)


def encoding_of(lines: bytes, code_page: str) -> str:
    """The encoding of some whole lines. Those that are not Unicode are in the user's code page."""
    # Tables are too unlike prose for the library's score of tidiness, so any clean decoding counts.
    unicode = from_bytes(lines, cp_isolation=["utf_8", "utf_16"], threshold=math.inf).best()
    return unicode.encoding if unicode else code_page


@contextmanager
def _as_text(path: Path, code_page: str, errors: str) -> Iterator[TextIOWrapper]:
    """A file to read as text, with "\\n" for every line break."""
    with opening(path), path.open("rb") as stored:
        file: Any = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(GZIP_START) else stored
        while (sample := file.read(_SAMPLE)) and sample.isascii():  # ASCII reads the same in all encodings.
            pass
        sample += file.readline(MAX_LINE)
        file.seek(0)
        padding = b"\n" * (len(sample) % 2)  # UTF-16 needs an even number of bytes.
        yield TextIOWrapper(file, encoding_of(sample + padding, code_page), errors)


def blocks(path: Path, code_page: str) -> Iterator[str]:
    """A file's text in blocks of whole lines. Bytes that are no letter become U+FFFD."""
    size = BLOCK
    with _as_text(path, code_page, "replace") as file:
        while block := file.read(size):
            block += "" if block.endswith("\n") else file.readline(MAX_LINE)
            width = len(block) - block.rfind("\n", 0, -1)
            if width > MAX_LINE:
                raise InputError(f"{path} {LINE_TOO_LONG}")
            yield block
            # Each column of each block has a price, so a wide table gets long blocks.
            size = min(max(BLOCK, 400 * width), 8 * BLOCK)


def decode(path: str | os.PathLike[str], code_page: str = "cp1252") -> str:
    """A whole file as text."""
    path, text = Path(path), ""
    try:
        with _as_text(path, code_page, "strict") as file:
            while block := file.read(BLOCK):
                text += block
                check_size(path, max(path.stat().st_size, len(text)))  # It may unpack to a huge one.
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or {code_page}. {ENCODING_REMEDY}") from None
    return text.removeprefix("\ufeff")
