"""The JSON lines of a watched folder. They are also its only memory, so the two can't disagree after a crash."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from knowledge.base.errors import InputError
from knowledge.line.writers import json_line

Record = dict[str, Any]
_OPENING = b'{"cycle":'


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamps: dict[str, str | None] = {}
        """By file: its size and time when all its cycles had been recorded."""
        self.newest: dict[tuple[str, str], str] = {}
        """By file and cycle: the digest of its latest line."""
        self._digests: set[str] = set()
        with path.open("a+b") as file:
            file.seek(0)
            self._recall(file)

    def __contains__(self, digest: object) -> bool:
        return digest in self._digests

    def append(self, records: Sequence[Record]) -> None:
        with self.path.open("ab") as file:
            file.write("".join(map(json_line, records)).encode())
            file.flush()
            os.fsync(file.fileno())
        for record in records:
            self._note(record)

    def _note(self, record: Record) -> None:
        self._digests.add(record["digest"])
        # A file that is rewritten for each part may come back to an earlier content.
        self._digests.discard(record.get("replaces", ""))
        self.newest[record["file"], record["cycle"]] = record["digest"]
        self.stamps[record["file"]] = record["stamp"]

    def _recall(self, file: BinaryIO) -> None:
        line = b"\n"
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    self._note(json.loads(line))
            except (ValueError, KeyError, TypeError) as error:
                begun = line.rstrip(b"\0")
                torn = not line.endswith(b"\n") and _OPENING.startswith(begun[: len(_OPENING)])
                if not (torn and isinstance(error, ValueError)):
                    raise InputError(
                        f"{self.path}, line {number}: this is no line of `watch`. "
                        "Remove the line, or name another file with -o."
                    ) from None
                # A power cut in mid-line: that cycle is diagnosed again.
                file.truncate(file.tell() - len(line))
                return
        if not line.endswith(b"\n"):
            file.write(b"\n")


@contextmanager
def open_log(path: Path) -> Iterator[Log]:
    """For one watcher at a time."""
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; make it, or choose another place")
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another `watch` is writing {path}. End it, or name another file with -o."
        ) from None
    try:
        yield Log(path)
    finally:
        lock.release()
