"""Saving a version together with the working files that show it, so that a crash leaves one or the other.

Everything is first written to a staging folder. One rename then makes the version exist, and further
renames bring the working files up to date. After a crash the next command finishes those renames, or
discards the folder if the version never came to exist. Neither step needs free disk space.
"""

import math
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from knowledge.base.errors import ConflictError
from knowledge.base.files import OWN_FOLDERS, Record, digest, read_record, write_through

_WAIT_SECONDS = 60
_STAGING = ".saving"


class _Plan(Record):
    files: dict[str, str]
    """Each working file, with the digest of the content that it is to replace."""


def _state(path: Path) -> str:
    return digest(path.read_bytes()) if path.is_file() else ""


def unfinished(folder: Path) -> bool:
    """Whether a save is under way, or was cut short."""
    return (folder / _STAGING).exists()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the study for writing, after mending what a crashed writer left. Not re-entrant."""
    from filelock import FileLock, Timeout  # Here, since commands that only read never need it.

    try:
        with FileLock(folder / ".lock", timeout=_WAIT_SECONDS):
            _finish(folder)
            _clear_leftovers(folder)
            yield
    except Timeout:
        raise ConflictError(f"another program is still saving {folder}; try again when it is done") from None


def commit(folder: Path, target: Path, content: bytes, files: Mapping[str, bytes]) -> None:
    """Create `target`, and replace `files` (by path inside the study). The caller holds the lock."""
    staging = folder / _STAGING
    try:
        staging.mkdir()
        for path in (target, *(folder / name for name in files)):
            path.parent.mkdir(exist_ok=True)
        write_through(staging / "version", content)
        for index, file in enumerate(files.values()):
            write_through(staging / str(index), file)
        write_through(staging / "plan", _Plan(files={name: _state(folder / name) for name in files}).encode())
        (staging / "version").replace(target)
    finally:
        _finish(folder)


def _clear_leftovers(folder: Path) -> None:
    """Remove the half-written files of a writer that was killed."""
    for name in ("", *OWN_FOLDERS):
        # These are also written without the lock, so a young file there may still be in use.
        grace = _WAIT_SECONDS if name in ("", ".cache", ".drafts") else -math.inf
        for path in (folder / name).glob("**/.*.partial" if name else ".*.partial"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > grace:
                    path.unlink()


def _finish(folder: Path) -> None:
    staging = folder / _STAGING
    if not staging.exists():
        return
    plan = staging / "plan"
    if plan.exists() and not (staging / "version").exists():
        for index, (name, state) in enumerate(read_record(plan, _Plan).files.items()):
            staged, path = staging / str(index), folder / name
            inside = path.resolve().is_relative_to(folder.resolve())
            # A file that someone has edited since the crash is theirs, and stays.
            if inside and staged.exists() and _state(path) == state:
                staged.replace(path)
    # The plan goes first: a plan without its version file would pass for a committed one.
    plan.unlink(missing_ok=True)
    shutil.rmtree(staging)
