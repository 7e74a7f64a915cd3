"""From what the user named to the files to read, each known as a table or a recording."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal

from features.recordings import is_recording
from features.recordings.files import may_hold_data, natural_key
from features.tables import ReadOptions, Table, stream_table
from knowledge.base.errors import InputError
from knowledge.settings.schema import Settings

Remark = Callable[[str], None]
"""Told of each file that is left out though it might have been meant."""

_UNFINISHED = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|crdownload|swp|lock|tdms_index))|thumbs\.db|desktop\.ini", re.I
)
_DOCUMENT = re.compile(
    r".*\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|toml|rules|py)|(readme|licen[cs]e)(\.txt)?", re.I
)
_UNDECODED = re.compile("[\ud800-\udfff]")
_DIAGNOSIS = re.compile(rb'\{"cycle":.*"verdict":')


@dataclass(frozen=True)
class Source:
    path: Path
    kind: Literal["table", "recording", "misnamed"]


def is_passing(name: str) -> bool:
    """A hidden, temporary or system file, which plainly holds no cycle."""
    return bool(_UNFINISHED.fullmatch(name))


def expand(patterns: Iterable[str | Path]) -> list[Path]:
    """Files and folders, with globs matched here, as no Windows shell does it."""
    paths = []
    for pattern in map(str, patterns):
        if (path := Path(pattern)).exists():
            if not (path.is_file() or path.is_dir()):
                raise InputError(f"{path} is a pipe or a device. Save its content to a file, and name that.")
            paths.append(path)
            continue
        # Brackets are commoner in names (`Ra [µm]`) than as a set of letters, so they count as typed first.
        for reading in (pattern.replace("[", "[[]"), pattern):
            if found := [Path(match) for match in glob.glob(reading, recursive=True)]:  # noqa: PTH207
                break
        if not (found := [path for path in found if not is_passing(path.name)]):
            raise InputError(f"{pattern}: there is no such file or folder. Check the name.")
        paths += sorted(found, key=natural_order)
    return paths


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    return [natural_key(part) for part in path.parts], path


def files_under(folder: Path) -> list[Path]:
    """All files but passing ones, with log2 before log10. Studies inside are left out."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} can't be listed: {error.strerror}.")

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if n[0] != "." and not Path(parent, n, "study.toml").exists())
        found += [Path(parent, name) for name in names if not is_passing(name)]
    return sorted(found, key=natural_order)


def candidates(paths: Iterable[Path], besides: Iterable[Path | None]) -> Iterator[tuple[Path, bool]]:
    """Each file once, and whether it was named outright."""
    seen = {path.resolve() for path in besides if path}
    for given in paths:
        for path in files_under(given) if given.is_dir() else [given]:
            if (real := path.resolve()) not in seen:
                seen.add(real)
                yield path, path is given


def identify(path: Path, named: bool, settings: Settings, options: ReadOptions) -> Source | str:
    """What a file is; for one without cycles, why it is left out. A doubtful one is read, and may fail."""
    recipe = settings.recordings
    if not named and (_DOCUMENT.fullmatch(path.name) or not (path.is_file() or path.is_symlink())):
        return "it is no data file"
    if _UNDECODED.search(str(path.absolute())):
        return Source(path, "misnamed")
    if recipe and is_recording(recipe, path, options):
        return Source(path, "recording")
    if not named and is_diagnosis(path, options):
        return "it is an earlier diagnosis"
    if recipe is None:
        return Source(path, "table")
    if recipe.layout != "file-per-sensor" and not may_hold_data(path):
        return Source(path, "recording")
    head = _head(path, options)
    if head and any(_has(head, name) for name in recipe.inputs().keys() - set(recipe.settings)):
        return Source(path, "table")
    has_settings = head and any(_has(head, name) for name in (*recipe.settings, *settings.outcomes))
    if has_settings or path.name == PurePath(recipe.sheet or "").name:
        return "it is a sheet of settings; to use it, give it with --settings"
    if recipe.layout == "file-per-sensor":
        return "it is the file of no sensor"
    return Source(path, "table") if named or head is None else "it has neither signals nor features"


def is_diagnosis(path: Path, options: ReadOptions) -> bool:
    """Whether a file is an output of `diagnose` or `watch`."""
    if path.suffix.lower() == ".jsonl" and os.access(path, os.R_OK):
        with path.open("rb") as file:
            return bool(_DIAGNOSIS.match(start := file.read(4096))) or not start
    head = _head(path, ReadOptions(code_page=options.code_page))
    return head is not None and head.columns[:3] == ["cycle", "verdict", "reason"] and "cause" in head.columns


def _head(path: Path, options: ReadOptions) -> Table | None:
    try:
        return next(stream_table(path, options, rows=1))
    except InputError:
        return None


def _has(table: Table, name: str) -> bool:
    try:
        return table.find(name) is not None
    except InputError:
        return True  # it has the name twice
