"""Files that appear whole or not at all, under safe names, each with a format version."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from knowledge.base.errors import DamagedError, InputError

FORMAT = 3
OWN_FOLDERS = ("rules", "history", "models", "added", "trials", ".cache", ".drafts")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


class Record(BaseModel):
    """A JSON file of a study."""

    model_config = ConfigDict(frozen=True)
    format: int = FORMAT

    def encode(self) -> bytes:
        """The file's content."""
        return self.model_dump_json(indent=1).encode()


R = TypeVar("R", bound=Record)


def require_format(found: Any, newest: int, source: object) -> None:
    """Refuse a file that a newer program wrote."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{source}: `format` should be a whole number such as {newest}")
    if found > newest:
        raise InputError(
            f"{source} has format {found}, and this drsa-expert reads up to format {newest}. "
            "Upgrade drsa-expert to open it."
        )


def damaged(path: Path) -> DamagedError:
    """The error for a file of a study that can't be read."""
    return DamagedError(f"{path} is missing or damaged. Put it back from a copy of the study.")


def parse_record(content: bytes, kind: type[R], path: Path) -> R:
    """A record from its JSON; `path` names it in an error."""
    try:
        fields = json.loads(content)
        require_format(fields["format"], FORMAT, path)
        return kind.model_validate(fields)
    except (json.JSONDecodeError, RecursionError, UnicodeDecodeError, KeyError, TypeError, ValidationError):
        raise damaged(path) from None


def read_record(path: Path, kind: type[R]) -> R:
    """A record from its file."""
    try:
        return parse_record(path.read_bytes(), kind, path)
    except FileNotFoundError:
        raise damaged(path) from None


def numbered_files(folder: Path, suffix: str = ".json") -> list[Path]:
    """A folder's files 000001-TAG.json, 000002-TAG.json, … in order. Those of format 1 have no tag."""
    name = re.compile(r"\d{6}(-[0-9a-f]+)?" + re.escape(suffix))
    paths = (path for path in folder.glob("*" + suffix) if name.fullmatch(path.name))
    return sorted(paths, key=lambda path: path.stem)


def file_number(path: Path) -> int:
    """The number in a numbered file's name."""
    return int(path.name[:6])


def distinct_numbers(paths: Iterable[Path]) -> dict[int, Path]:
    """Numbered files by their numbers. Where two clones have used one number, the later files move up."""
    files, number = {}, 0
    for path in paths:
        number = max(number + 1, file_number(path))
        files[number] = path
    return files


def next_numbered(folder: Path, suffix: str, tag: str) -> Path:
    """The name for a folder's next file. The tag keeps it apart from the next file of another clone."""
    number = max(distinct_numbers(numbered_files(folder, suffix)), default=0) + 1
    return folder / f"{number:06d}-{tag}{suffix}"


def digest(content: bytes) -> str:
    """A short SHA-256 digest."""
    return hashlib.sha256(content).hexdigest()[:24]


def safe_name(name: str) -> str:
    """A file name for a user's name. It is valid on every system and can't lead out of its folder."""
    kept = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:50]
    if kept == name and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    return f"{kept.strip('_-') or 'decision'}-{digest(name.encode())[:8]}"


def write_through(path: Path, content: bytes) -> None:
    """Write a file and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` only if the block ends well."""
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; make it, or choose another place")
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if str(error.filename) != str(temporary):
            raise
        raise InputError(
            f"{path} can't be written: {error.strerror}. Close it if it is open, or choose another name."
        ) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that it appears whole or not at all."""
    with replacing(path) as temporary:
        write_through(temporary, content)


def store(path: Path, content: bytes) -> None:
    """Write a file of a study, making its folder where need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)
