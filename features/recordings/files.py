"""The files in a folder, which of them are recordings, and the ids and columns that their paths give."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePath

from features.errors import InputError
from features.recordings.clocks import written
from features.recordings.formats.reading import LABVIEW_SUFFIXES, is_labview
from features.recordings.recipe import CYCLE, Recipe, split_pattern
from features.tables import TABLE_SUFFIXES, ReadOptions, Table, fold, stream_table
from features.tables.names import natural_key
from features.tables.opening import DEFAULTS
from features.tables.times import TIME_OF_DAY

_SUFFIXES = {*TABLE_SUFFIXES, *LABVIEW_SUFFIXES, ".log", ".asc", ".tab"} - {".isf", ".json", ".dfq", ".gz"}
_TEMPORARY = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|crdownload|swp|lock|tdms_index|status\.json))"
    r"|thumbs\.db|desktop\.ini|_success|_(common_)?metadata",
    re.I,
)
_SYSTEM_FOLDER = re.compile(r"\..*|lost\+found|system volume information|\$recycle\.bin", re.I)
_NOT_DATA = re.compile(r"[.~]|(readme|licen[cs]e|copying|notice|changelog|description|documentation)\b", re.I)
_TRUSTED = 3  # recordings in a series, after which the rest are not looked into
ID_NAME = re.compile(
    r"(cycle|part|piece|workpiece|run|file|recording|zyklus)[ _-]?(id|no|nr|num|number|name|index)?\.?|id"
)


def may_hold_data(path: Path) -> bool:
    """By its name alone, whether a file may be a recording or a table."""
    unpacked = PurePath(path.name.lower().removesuffix(".gz"))
    return unpacked.suffix in _SUFFIXES and not _NOT_DATA.match(path.name)


def bare_name(path: Path) -> str:
    """A file's name without its suffix: `log1` for both log1.csv and log1.csv.gz."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem


def number_in(name: str) -> str:
    """The 7 of `experiment_07`, by which a sheet may know it; "" unless the name has exactly one number."""
    numbers = re.findall("[0-9]+", name)
    return str(int(numbers[0])) if len(numbers) == 1 else ""


def is_temporary(name: str) -> bool:
    """Whether a name is that of a hidden, temporary or system file, which plainly holds no cycle."""
    return bool(_TEMPORARY.fullmatch(name))


def is_passed_over(path: Path, top: Path) -> bool:
    """Whether a file is temporary, or a link such as `latest.csv` to one that `top` has under its own name."""
    if os.path.islink(path) and os.path.isfile(path) and (real := path.resolve()).is_relative_to(top):  # noqa: PTH113, PTH114
        folders = [top / each for each in real.relative_to(top).parents[:-1]]
        if not any(_SYSTEM_FOLDER.fullmatch(each.name) or (each / "study.toml").exists() for each in folders):
            return is_temporary(path.name) or may_hold_data(real)
    return is_temporary(path.name)


def files_under(
    folder: Path, is_one_table: Callable[[Path], bool] = lambda _: False
) -> Iterator[tuple[Path, str]]:
    """Each file under a folder, with log2 before log10, and with "" or a fault.

    A folder that can't be listed comes in place of its files, with the fault. So does one that `is_one_table`,
    without a fault. Temporary files, system folders and studies are left out, and a link brings nothing twice.
    """
    top, starts = folder.resolve(), [folder]
    seen = set(top.parents)  # a link that leads up would bring in all that lies beside the folder

    def walk(parent: Path) -> Iterator[tuple[Path, str]]:
        if (real := parent.resolve()) in seen:
            return
        seen.add(real)
        if is_one_table(parent):
            yield parent, ""
            return
        try:
            names = os.listdir(parent)  # noqa: PTH208
            os.stat(f"{parent}/.")  # noqa: PTH116 (a folder may show its names and yet refuse to be entered)
        except OSError as error:
            yield parent, f"{parent} can't be listed: {error.strerror}."
            return
        if "study.toml" in names and parent != folder:
            return
        for name in sorted(names, key=lambda name: (natural_key(name), name)):
            path = parent / name
            if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it lacks permission)
                if not is_passed_over(path, top):
                    yield path, ""
            elif path.is_symlink() and path.resolve().is_relative_to(top):
                starts.append(path)  # it comes last, so that `latest` doesn't take the place of `march`
            elif not _SYSTEM_FOLDER.fullmatch(name):
                yield from walk(path)

    return chain.from_iterable(map(walk, starts))


def data_files(folder: Path) -> list[Path]:
    """The files under a folder that may hold data. A folder that can't be listed is an error."""
    files = dict(files_under(folder))
    if fault := next(filter(None, files.values()), None):
        raise InputError(fault)
    return list(filter(may_hold_data, files))


def is_recording(recipe: Recipe, path: Path, options: ReadOptions = DEFAULTS) -> bool:
    """Whether a file may be a recording, even a damaged one: no sheet, feature table or temporary file."""
    if not may_hold_data(path):
        return False
    if recipe.layout == "file-per-sensor":
        return sensor_of(recipe, path) is not None
    if is_labview(path):
        return True
    try:
        head = next(stream_table(path, options, rows=50))
        like_sheet = PurePath(recipe.sheet or "").name == path.name
        if recipe.tags and head.find(recipe.tags.name) and head.find(recipe.tags.value):
            return True
        if not head.has_header:
            return not (like_sheet and len(head.columns) == len(recipe.sheet_columns))
        return _has_signals(head, recipe, like_sheet)
    except InputError:
        return True


def _has_signals(head: Table, recipe: Recipe, like_sheet: bool) -> bool:
    """Whether the first rows of a file with a header are samples, and not a row for each cycle."""
    found = [head.find(str(recipe.column(name))) or head.find(name) for name in recipe.sampled]
    if all(found) and not recipe.inputs().keys() & recipe.channels.keys():
        return True
    computed = recipe.inputs().keys() - set(recipe.settings)
    if any(head.find(name) not in (None, *found) for name in computed):
        return False
    # What is left has a row for each cycle if it has an id, and is else a recording that lacks channels.
    names = {fold(name) for name in [CYCLE, *recipe.sheet_ids()]}
    ids = [name for name in head.columns if fold(name) in names or ID_NAME.fullmatch(fold(name))]
    if not any(found):
        if like_sheet or any(map(head.find, recipe.settings)):
            return False
        first = head.text(head.columns[0])[0]
        named = head.numbers_and_faults(head.columns[0])[1] and not re.search(TIME_OF_DAY, first)
        ids += head.columns[:1] if named else []
    return not any(len(set(head.text(name))) == len(head) for name in ids)


def sensor_of(recipe: Recipe, path: Path) -> str | None:
    """The channel that a file holds, where each sensor has its own."""
    stem = fold(bare_name(path))
    return next((name for name in recipe.channels if fold(str(recipe.column(name))) == stem), None)


def find_recordings(
    recipe: Recipe,
    paths: Sequence[Path],
    sheet: Path | None,
    options: ReadOptions,
    by_given_folder: bool = True,
) -> dict[Path, str]:
    """Each recording once, with its id. A file that is named outright is always taken.

    An id is the path below a folder that is named like the recipe's. Outside of those, it is the path below the
    folder in `paths`; or without `by_given_folder`, the same whether the file or a folder around it is named.
    """
    homes, sheet = {PurePath(each).name for each in recipe.paths} - {""}, sheet and sheet.resolve()
    depths: dict[Path, int] = {}
    accepted: Counter[str] = Counter()
    for given in paths:
        if not given.exists():
            raise InputError(f"{given}: there is no such file or folder. Check the name.")
        named = not given.is_dir()
        folder = (given.parent if named else given).resolve()
        for path in [folder / given.name] if named else data_files(folder):
            # Opening every file twice is slow. A stranger in a numbered series becomes an error row instead.
            trusted = accepted[family(path)] >= _TRUSTED and recipe.layout != "file-per-sensor"
            if named or (path != sheet and (trusted or is_recording(recipe, path, options))):
                below_home = (depth for depth, parent in enumerate(path.parents, 1) if parent.name in homes)
                depth = next(below_home, len(path.relative_to(folder).parts) if by_given_folder else 1)
                depths.setdefault(path, max(depth, len(recipe.folder_columns) + 1))
                accepted[family(path)] += 1
    return distinct_ids(depths)


def family(path: Path) -> str:
    """What the names of a numbered series of files have in common."""
    return re.sub("[0-9]+", "#", bare_name(path)) + path.suffix


def distinct_ids(depths: dict[Path, int], suffix: bool = False) -> dict[Path, str]:
    """The last parts of each path, and more of them (or the suffix) where two would be alike."""
    bare = {path: path.parent / bare_name(path) for path in depths}
    twins = Counter(bare.values())
    ends = {path: path.name if suffix or twins[bare[path]] > 1 else bare[path].name for path in depths}
    depths = dict(depths)
    while True:
        ids = {path: "/".join([*path.parts[-depth:-1], ends[path]]) for path, depth in depths.items()}
        uses = Counter(ids.values())
        alike = [path for path in ids if uses[ids[path]] > 1 and depths[path] < len(path.parts)]
        if not alike:
            return ids
        for path in alike:
            depths[path] += 1


def aliases_of(files: Collection[Path]) -> dict[Path, tuple[str, ...]]:
    """What else a sheet may call each file: an end of its path, or the number in its name, that no other has."""
    names = {}
    for path in files:
        folders, own = path.parent.as_posix().split("/"), dict.fromkeys([path.name, bare_name(path)])
        ends = ["/".join([*folders[start:], name]) for start in range(len(folders) + 1) for name in own]
        names[path] = dict.fromkeys([*ends, number_in(bare_name(path))])
    uses = Counter(name for own in names.values() for name in own)
    return {path: tuple(name for name in own if name and uses[name] == 1) for path, own in names.items()}


def path_columns(recipe: Recipe, path: Path) -> dict[str, str]:
    """The columns that a file's folders and name give. A field of the name runs up to the text that follows it."""
    columns = dict(zip(reversed(recipe.folder_columns), reversed(path.parent.parts), strict=False))
    texts, fields = split_pattern((recipe.name_pattern or "").removesuffix(path.suffix))
    # Atomic groups keep a name that doesn't fit from being tried in every possible division.
    middle = "".join(f"(?>(.+?){re.escape(text)})" for text in texts[1:-1])
    found = re.fullmatch(f"{re.escape(texts[0])}{middle}(.+){re.escape(texts[-1])}", bare_name(path), re.I)
    return columns | dict(zip(fields, found.groups() if found else (), strict=False))


def stamp_column(recipe: Recipe, date: float | None) -> dict[str, str]:
    """The column with a cycle's time stamp, if the recipe has one and the start is known."""
    return {recipe.stamp: written(date)} if recipe.stamp and date is not None else {}
