"""From a file, compressed or not, to its text."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from features.errors import InputError
from features.tables.names import setting
from features.tables.options import MAX_LINE, check_size

BLOCK = 1 << 20
_SAMPLE = 1 << 17
GZIP_START = b"\x1f\x8b"
ENCODING_REMEDY = f"Save the file as UTF-8, or name its code page, as in {setting('code_page', 'cp1250')}."
LINE_TOO_LONG = f"has a line of over {MAX_LINE:,} characters. Write each row on a line of its own."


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
