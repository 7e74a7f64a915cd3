"""Noticing files that are new or have changed, and how long each has been still."""

import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from features.recordings.files import files_under, is_passed_over, is_temporary
from knowledge.batch.identity import Ledger

_TICK_MS = 50
_SCAN_EVERY = 0.25
_SCAN_SLICE = 0.1
"""Seconds that one look may spend on scanning, so that a large folder holds up no verdict."""


@dataclass
class Arrival:
    """A file that has cycles without a line, or may have."""

    path: Path
    name: str
    """The path within the folder."""
    stamp: str
    since: float
    """When the file was first seen with this stamp. Its own time may come from another machine's clock."""
    noticed: float
    """When it was first seen to wait."""
    pauses: tuple[float, ...] = (0, 0)
    """The two longest times between its changes."""
    was_renamed: bool = False
    """It was written under a temporary name, so it is finished."""
    waiting_since: dict[str, float] = field(default_factory=dict)
    """By digest, since when each cycle that is held back has been as it is."""
    last_try: object = None
    """The circumstances in which it was last read. As long as they hold, another reading would find the same."""
    is_text_table: bool = False
    identified: float = float("-inf")
    """When it was last opened to find that out."""
    is_ordered: bool = False
    was_there_at_first_start: bool = False

    @property
    def modified(self) -> float:
        """The file's own time, in seconds since 1970."""
        return int(self.stamp.partition(":")[2]) / 1e9

    def is_worth_a_try(self, *circumstances: object) -> bool:
        """Whether the file or these circumstances have changed since it was last read."""
        is_worth, self.last_try = self.last_try != circumstances, circumstances
        return is_worth


class Arrivals:
    """The files of a folder that are not done, in the order in which they were noticed."""

    def __init__(self, folder: Path, ledger: Ledger, besides: set[Path]) -> None:
        self.folder, self._ledger, self._besides = folder, ledger, besides
        self.waiting: dict[Path, Arrival] = {}
        self.faults: list[str] = []
        """Why folders could not be listed in the last whole scan."""
        self.is_complete = False
        """Whether the whole folder has been scanned, since the start or since `scan_now`."""
        self._folders, self._scans = {folder}, self._scanning()

    def look(self, changed: Sequence[Path], likely: Sequence[Path]) -> None:
        """Look at the files that the system has told of, at those likely to change, and now and then at all."""
        # Only the scan knows whether a new subfolder counts.
        told = [each for each in sorted(changed) if each.parent in self._folders]
        told = [each for each in told if not is_passed_over(each, self.folder)]
        next(self._scans)
        for path in (*self.waiting, *told, *likely):
            self._note(path)
        vanished = [path.name for path in changed if is_temporary(path.name) and not stamp_of(path)]
        for path in told:
            if path in self.waiting and any(path.stem in name for name in vanished):
                self.waiting[path].was_renamed = True

    def scan_now(self) -> None:
        """Have the next look begin a new scan."""
        self._scans, self.is_complete = self._scanning(), False

    def _scanning(self) -> Iterator[None]:
        """Scans the whole folder again and again, a slice at each step, for a tenth of the time at most."""
        while True:
            folders, faults, start, slices = {self.folder}, [], time.monotonic(), 0
            for path, fault in files_under(self.folder):
                if fault:
                    faults.append(fault)
                else:
                    folders.add(path.parent)
                    self._note(path)
                if time.monotonic() - start >= _SCAN_SLICE:
                    yield
                    start, slices = time.monotonic(), slices + 1
            self._folders, self.faults, self.is_complete = folders, faults, True
            seconds = slices * _SCAN_SLICE + time.monotonic() - start
            next_scan = time.monotonic() + _SCAN_EVERY + 10 * seconds
            while time.monotonic() < next_scan:
                yield

    def _note(self, path: Path) -> None:
        name, stamp, now = path.relative_to(self.folder).as_posix(), stamp_of(path), time.monotonic()
        if path in self._besides or stamp is None or stamp == self._ledger.stamp(name):
            self.waiting.pop(path, None)
        elif (known := self.waiting.get(path)) is None and self._is_renamed(stamp):
            self._ledger.set_stamp(name, stamp)
        elif known is None:
            self.waiting[path] = Arrival(path, name, stamp, now, now)
        elif known.stamp != stamp:
            known.pauses = tuple(sorted([*known.pauses, now - known.since])[1:])
            known.stamp, known.since, known.was_renamed, known.last_try = stamp, now, False, None

    def _is_renamed(self, stamp: str) -> bool:
        """Whether a finished file had this size and time, and is gone. Whole seconds prove too little."""
        gone = (stamp_of(self.folder / name) != stamp for name in self._ledger.stamped(stamp))
        return not stamp.endswith("000000000") and any(gone)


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
            step=_TICK_MS // 5,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            stop_event=stop,
            ignore_permission_denied=True,
        ):
            yield [Path(path) for _, path in changes]
    except (OSError, WatchfilesRustInternalError):
        # The system has run out of watches, or met a name that it can't tell. Scanning still finds every file.
        while not stop.wait(_TICK_MS / 1000):
            yield []


def is_open_for_writing(path: Path) -> bool:
    """Whether a logger holds a file. Windows tells by its lock, Linux for one's own files on a local disk."""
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
