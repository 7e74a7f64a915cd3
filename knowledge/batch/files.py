"""Files as a source: those that a name stands for, what each is to a study, their order, and their tasks."""

import glob
import heapq
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TypeVar

import numpy as np

from features.recordings import Recipe, plan_jobs
from features.recordings.files import distinct_ids, files_under, is_recording, is_temporary, may_hold_data
from features.tables import ReadOptions, Table, TablePath, is_parquet_folder, stream_table, table_path
from features.tables.names import natural_key
from features.tables.times import DAY, read_times
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.batch.runner import Reader, Task

CHUNK_ROWS = 10_000
NO_USE_FOR_A_SHEET = "--settings is for recordings. A table has its settings in its own columns."

_Place = TypeVar("_Place", bound=TablePath)
_DOCUMENT = re.compile(
    r"(?i).*\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|toml|rules|py)|(readme|licen[cs]e)(\.txt)?"
)
_UNDECODED = re.compile("[\ud800-\udfff]")
_DATE_IN_NAME = re.compile(r"(?<![0-9])(?:\d{4}|\d\d?)([._-])(?:\d\d?|[A-Za-z]{3})\1(?:\d{4}|\d\d)(?![0-9])")
_DIAGNOSIS = re.compile(rb'\{"cycle":.*"verdict":')


@dataclass(frozen=True)
class DataFile:
    """A file with cycles, a folder that is one Parquet table, or a table of a database."""

    path: TablePath
    is_recording: bool = False
    fault: str = ""
    """Why it can't be read."""


def expand(patterns: Iterable[str | TablePath], table: str | None = None) -> list[TablePath]:
    """Files, folders and databases, with globs matched here, as no Windows shell does it."""
    paths: list[TablePath] = []
    for pattern in patterns:
        path = table_path(pattern, table)
        if not isinstance(path, Path) or path.is_file() or path.is_dir():
            paths.append(path)
        elif path.exists():
            raise InputError(f"{path} is a pipe or a device. Save its content to a file, and name that.")
        else:
            paths += _matches(str(pattern))
    return paths


def _matches(pattern: str) -> list[Path]:
    # Brackets are commoner in names (`Ra [µm]`) than as a set of letters, so they count as typed first.
    as_typed = pattern.replace("[", "[[]")
    names = glob.glob(as_typed, recursive=True) or glob.glob(pattern, recursive=True)  # noqa: PTH207
    found = [path for path in map(Path, names) if not is_temporary(path.name)]
    if not found:
        raise InputError(f"{pattern}: there is no such file or folder. Check the name.")
    return sorted(found, key=lambda path: ([natural_key(part) for part in path.parts], path))


def find_data_files(
    given: Sequence[TablePath], besides: Iterable[object], reader: Reader, workers: int, progress: Progress
) -> list[DataFile]:
    """The files with cycles in some files and folders, each once and in order, apart from those in `besides`."""

    def is_one_table(folder: Path) -> bool:
        # Recordings, too, may be Parquet files in folders such as `day=4`.
        recipe = reader.model.settings.recordings
        return is_parquet_folder(folder) and (not recipe or _has_features(folder, recipe, reader.options))

    def identified(path: Path, named: bool, fault: str) -> DataFile | str:
        return DataFile(path, fault=fault) if fault else identify(path, reader, named=named)

    files, started = [DataFile(path) for path in given if not isinstance(path, Path)], {}
    seen = {os.path.realpath(path) for path in besides if isinstance(path, Path)}
    threads = ThreadPoolExecutor(workers)
    try:
        for named in (path for path in given if isinstance(path, Path)):
            for path, fault in files_under(named, is_one_table) if named.is_dir() else [(named, "")]:
                if (real := os.path.realpath(path)) not in seen:  # `resolve` raises for a loop of links
                    seen.add(real)
                    started[path] = threads.submit(identified, path, path == named, fault)
        for done, (path, future) in enumerate(started.items(), 1):
            progress("Looking at files", done, len(started))
            if isinstance(found := future.result(), DataFile):
                files.append(found)
            else:
                reader.remark(f"{path} is left out: {found}.")
    finally:
        threads.shutdown(cancel_futures=True)
    tables = iter(in_time_order([file.path for file in files if file == DataFile(file.path)], reader))
    return [DataFile(next(tables)) if file == DataFile(file.path) else file for file in files]


def identify(path: Path, reader: Reader, *, named: bool = False) -> DataFile | str:
    """What a file is; for one without cycles, why it is left out. A doubtful one is read, and may fail."""
    settings, recipe = reader.model.settings, reader.model.settings.recordings
    try:
        if path.is_dir():
            return DataFile(path)
        if not named and (_DOCUMENT.fullmatch(path.name) or not (path.is_file() or path.is_symlink())):
            return "it is no data file"
        if _UNDECODED.search(str(path.absolute())):
            return DataFile(path, fault=f"{path}: the name is not valid text. Rename the file.")
        path.stat()  # A broken link is one `error` row, and does not end the batch.
        if recipe and is_recording(recipe, path, reader.options):
            return DataFile(path, is_recording=True)
        if not named and is_diagnosis(path, reader.options):
            return "it is an earlier diagnosis"
        if recipe and recipe.layout != "file-per-sensor" and not may_hold_data(path):
            return DataFile(path, is_recording=True)
        if recipe is None or _has_features(path, recipe, reader.options):
            return DataFile(path)
        head = head_of(path, reader.options)
    except OSError as error:
        return DataFile(path, fault=f"{path} can't be read: {error.strerror}.")
    is_named_as_the_sheet = path.name == PurePath(recipe.sheet or "").name
    if is_named_as_the_sheet or _has_any(head, [*recipe.settings, *settings.outcomes]):
        return "it is a sheet of settings; to use it, give it with --settings"
    if recipe.layout == "file-per-sensor":
        return "it is the file of no sensor"
    return DataFile(path) if named or head is None else "it has neither signals nor features"


def is_diagnosis(path: Path, options: ReadOptions) -> bool:
    """Whether a file is an output of `diagnose` or `watch`."""
    if path.suffix.lower() == ".jsonl" and os.access(path, os.R_OK):
        with path.open("rb") as file:
            start = file.read(4096)
        return not start or bool(_DIAGNOSIS.match(start))
    head = head_of(path, ReadOptions(code_page=options.code_page))
    return head is not None and head.columns[:3] == ["cycle", "verdict", "reason"] and "cause" in head.columns


def head_of(path: TablePath, options: ReadOptions, rows: int = 1) -> Table | None:
    """A table's first rows; None if it can't be read."""
    try:
        return next(stream_table(path, options, rows))
    except InputError:
        return None


def _has_features(path: Path, recipe: Recipe, options: ReadOptions) -> bool:
    """Whether a table has a feature that the study's recipe would compute from a recording."""
    return _has_any(head_of(path, options), recipe.inputs().keys() - set(recipe.settings))


def _has_any(table: Table | None, names: Iterable[str]) -> bool:
    try:
        return table is not None and any(map(table.find, names))
    except InputError:
        return True  # it has a name twice


def as_dates(cells: Sequence[str]) -> np.ndarray:
    """Seconds since 1970; NaN for a cell that is no date. A time of under ten years counts something."""
    times = read_times(np.array(cells, dtype=object))
    return np.where(times > 10 * 365 * DAY, times, np.nan)


def in_time_order(tables: Sequence[_Place], reader: Reader) -> list[_Place]:
    """Tables by the time of their first rows, or else by the dates in their names. The others keep their places."""
    if len(tables) < 2:
        return list(tables)
    time, cells = reader.model.settings.data.time or "", list[str]()
    for path in tables:
        head = head_of(path, reader.options, rows=3) if time else None
        cells += ((head.text(time).tolist() if head and _has_any(head, [time]) else [""]) * 3)[:3]
    # The middle one of three times, so that one wrong date does not move a table.
    times = np.median(as_dates(cells).reshape(-1, 3), axis=1)
    if np.isfinite(times).sum() < 2:
        dates = [list(_DATE_IN_NAME.finditer(str(path)))[-1:] for path in tables]
        times = as_dates([found[0][0].replace("_", "-") if found else "" for found in dates])
    dated, order = np.flatnonzero(np.isfinite(times)), np.arange(len(tables))
    order[dated] = dated[np.argsort(times[dated], kind="stable")]
    return [tables[at] for at in order.tolist()]


def tasks_of(
    files: Sequence[DataFile], sheet: Path | None, reader: Reader, chunk_rows: int = CHUNK_ROWS
) -> Iterator[Task]:
    """The tasks of some files, in their order. Among several, one that can't be read becomes an `error` row."""
    paths = [file.path if isinstance(file.path, Path) else Path(file.path.name) for file in files]
    places = {path.parent.resolve() / path.name: at for at, path in enumerate(paths)}
    names = list(distinct_ids(dict.fromkeys(places, 1), suffix=True).values())

    def table_tasks(file: DataFile, name: str) -> Iterator[Task]:
        try:
            if file.fault:
                raise InputError(file.fault)
            for number, table in enumerate(stream_table(file.path, reader.options, chunk_rows)):
                yield reader.rows_task(table, f"{name}:" if len(files) > 1 else "", is_first=number == 0)
        except InputError as error:
            if len(files) == 1:
                raise
            yield reader.unreadable(name, str(error))

    def recorded() -> Iterator[tuple[int, Iterable[Task]]]:
        recordings = [path for path, file in zip(paths, files, strict=True) if file.is_recording]
        if recordings and (recipe := reader.model.settings.recordings):
            carried = reader.model.inputs.places.columns
            for job in plan_jobs(recipe, recordings, sheet, reader.options, carried):
                yield places.get(job.files[0], 0), [job]

    tables = ((at, table_tasks(file, names[at])) for at, file in enumerate(files) if not file.is_recording)
    for _, tasks in heapq.merge(recorded(), tables, key=lambda each: each[0]):
        yield from tasks
