"""Noticing files that are new or have changed, and how long each has been still."""

import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from knowledge.line.batch.sources import files_under, is_passing

_TICK_MS = 50
_SCAN_EVERY = 0.25


@dataclass
class Arrival:
    name: str
    """The path within the folder."""
    stamp: str
    since: float
    """When the file was first seen with this stamp. Its own time may come from another machine's clock."""
    held: dict[str, float] = field(default_factory=dict)
    """Since when each cycle that is not yet recorded has been as it is, by its digest."""
    pauses: tuple[float, ...] = (0, 0)
    """The two longest times between its changes."""
    tried: object = None
    """The circumstances in which it was last looked at and found wanting."""


class Arrivals:
    def __init__(self, folder: Path, done: Mapping[str, str | None], besides: set[Path]) -> None:
        self.folder, self._done, self._besides = folder, done, besides
        self.waiting: dict[Path, Arrival] = {}
        self._next_scan, self._folders = 0.0, {folder}

    def look(self, changed: Iterable[Path]) -> None:
        """At the files that the system has told of, and now and then at all: a network share tells nothing."""
        told = [path for path in changed if not is_passing(path.name)]
        # Only the scan knows whether a new subfolder counts.
        for path in (*self.waiting, *(path for path in told if path.parent in self._folders)):
            self._note(path)
        if (start := time.monotonic()) >= self._next_scan:
            self._next_scan = start + _SCAN_EVERY
            paths = files_under(self.folder)
            self._folders = {self.folder, *(path.parent for path in paths)}
            for path in paths:
                self._note(path)
            self._next_scan += 10 * (time.monotonic() - start)

    def _note(self, path: Path) -> None:
        name, stamp = path.relative_to(self.folder).as_posix(), stamp_of(path)
        if path in self._besides or stamp is None or stamp == self._done.get(name):
            self.waiting.pop(path, None)
        elif (known := self.waiting.get(path)) is None:
            self.waiting[path] = Arrival(name, stamp, time.monotonic())
        elif known.stamp != stamp:
            now = time.monotonic()
            pauses = tuple(sorted([*known.pauses, now - known.since])[1:])
            self.waiting[path] = Arrival(name, stamp, now, known.held, pauses)


def stamp_of(path: Path) -> str | None:
    """A file's size and time; None if there is no such file."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return f"{facts.st_size}:{facts.st_mtime_ns}" if stat.S_ISREG(facts.st_mode) else None


def ticks(folder: Path, stop: Event) -> Iterator[list[Path]]:
    """Many times a second, the paths that the system says have changed."""
    from watchfiles import watch
    from watchfiles._rust_notify import WatchfilesRustInternalError

    try:
        for changes in watch(
            folder,
            watch_filter=None,
            debounce=_TICK_MS,
            step=_TICK_MS // 2,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            stop_event=stop,
        ):
            yield [Path(path) for _, path in changes]
    except (OSError, WatchfilesRustInternalError):
        # The system has run out of watches, or met a name that it can't tell. Scanning still finds every file.
        while not stop.wait(_TICK_MS / 1000):
            yield []


def is_open_for_writing(path: Path) -> bool:
    """As far as the system tells: Windows by a logger's lock, Linux for one's own files on a local disk."""
    try:
        with path.open("rb") as file:
            if sys.platform == "linux":
                import fcntl

                # Should a writer come in this instant, the signal for it is one that does nothing.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return not _is_remote(path)
    except OSError as error:
        return sys.platform == "win32" and isinstance(error, PermissionError)
    return False


def _is_remote(path: Path) -> bool:
    """A network share may refuse a lease whether or not anyone writes."""
    with suppress(OSError):
        device = path.stat().st_dev
        mount = rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (nfs|cifs|smb)"
        return bool(re.search(mount.encode(), Path("/proc/self/mountinfo").read_bytes(), re.MULTILINE))
    return True
