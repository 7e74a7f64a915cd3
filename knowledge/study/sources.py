"""Reading a study's learning data: its table files or recordings, then the cycles added since.

What is slow or impossible to read again, features and additions, the study keeps as a `StoredTable`.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from features.recordings import CYCLE, Baseline, Recipe, learning_table
from features.tables import Table, read_table, table_path
from features.tables.cells import Marks
from knowledge.base.errors import InputError
from knowledge.base.files import OWN_FOLDERS, Record, digest, next_numbered, numbered_files
from knowledge.base.frames import read_frame, write_frame
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, some
from knowledge.data.cases import Cases
from knowledge.data.columns import as_cases, number_columns, typed, typed_addition, with_stated_units
from knowledge.data.merging import all_different, merge, without_repeats
from knowledge.data.tally import VERDICT_WHEN_ADDED, with_weights
from knowledge.data.tolerances import with_drawings
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings

_IDS = ""
"""The heading of the ids in the file. No column of a study has an empty name."""


class Origin(Record):
    """Where a stored table came from, and how its cells are to be read."""

    source: str
    marks: Marks = Marks()
    units: dict[str, str] = Field(default_factory=dict)
    recipe: str = ""
    """For features of recordings: a digest of how they were computed."""
    recordings: tuple[str, ...] = ()
    sheet: str | None = None
    baseline: Baseline | None = None
    remarks: tuple[str, ...] = ()
    measured: tuple[int, ...] = ()
    """The rows that were added as measurements of known cycles. Only these replace what a data file says."""


@dataclass(frozen=True, eq=False)
class StoredTable:
    """A table with its origin, as one Parquet file holds them."""

    frame: pd.DataFrame
    origin: Origin

    @classmethod
    def of(cls, table: Table, settings: Settings, origin: Origin) -> "StoredTable":
        """A table's readable rows with all its columns, since a later study.toml may want more of them."""
        typed_addition(table, settings)  # Checked now, an error still names its place in the file.
        numbers = {table.find(name) for name in number_columns(settings)}
        frame = pd.DataFrame({c: table.numbers(c) if c in numbers else table.text(c) for c in table.columns})
        origin = origin.model_copy(update={"marks": table.marks, "units": table.units})
        return cls(frame.drop(index=list(table.errors)), origin)

    @classmethod
    def read(cls, path: Path) -> "StoredTable":
        """The table in a file of the study."""
        return cls(*read_frame(path, Origin))

    @property
    def layout(self) -> object:
        """Equal for two tables whose rows can be read as one table."""
        return list(self.frame.dtypes.items()), self.origin.marks, self.origin.units

    def write(self, path: Path) -> None:
        """Store the table, whole or not at all."""
        write_frame(path, self.frame, self.origin)

    def table(self, source: str = "") -> Table:
        """The cells as a table that was just read. Messages call it `source`."""
        table = Table.from_frame(self.frame, source or self.origin.source, self.origin.units)
        return replace(table, marks=self.origin.marks)


def additions(folder: Path) -> list[Path]:
    """The files that `add` has written, oldest first."""
    return numbered_files(folder / "added", ".parquet")


def next_addition(folder: Path, kept: StoredTable) -> Path:
    """The file for the next addition. Hold the study's lock until it is written."""
    content = pd.util.hash_pandas_object(kept.frame).to_numpy().tobytes()
    return next_numbered(folder / "added", ".parquet", digest(content + kept.origin.encode())[:8])


def recipe_digest(recipe: Recipe) -> str:
    """Of what decides the values of features, wherever the recordings lie."""
    fields = recipe.model_dump(mode="json", exclude={"paths", "sheet"}, exclude_defaults=True)
    return digest(json.dumps(fields, sort_keys=True).encode())


def extract(
    folder: Path, settings: Settings, origin: Origin, baseline: Baseline | None, progress: Progress
) -> StoredTable:
    """The features of the recordings that `origin` names; by default, of the recipe's own."""
    assert settings.recordings is not None
    extraction = learning_table(
        settings.recordings,
        folder,
        settings.data.options,
        paths=[folder / path for path in origin.recordings] or None,
        sheet=None if origin.sheet is None else folder / origin.sheet,
        baseline=baseline,
        progress=partial(progress, "Reading recordings"),
    )
    facts = {
        "baseline": extraction.baseline,
        "remarks": tuple(extraction.remarks),
        "recipe": recipe_digest(settings.recordings),
    }
    return StoredTable.of(extraction.table, settings, origin.model_copy(update=facts))


@dataclass
class LearningData:
    """A study's cycles as a typed frame, with what there is to say about reading them."""

    settings: Settings
    """With the file of tolerances, and the units that the tables state and study.toml doesn't."""
    frame: pd.DataFrame
    baseline: Baseline | None = None
    remarks: list[str] = field(default_factory=list)
    known_good: int = 0
    """So many of the first cycles count as good where they have no label."""

    def cases(self, *, once: bool = False) -> Cases:
        """The cycles, checked and ready to learn from. With `once`, copies of a row are left out, with a remark."""
        settings, frame = self.settings, self.frame.copy(deep=False)
        for decision in settings.decisions.values() if self.known_good else ():
            if decision.ordered and not decision.limits:
                labels = frame[decision.column]
                is_first = np.arange(len(frame)) < self.known_good
                frame[decision.column] = labels.mask(is_first & (labels == ""), decision.classes[-1])
        cases = as_cases(with_weights(frame, settings.outcomes), settings, self.baseline, once=once)
        if copies := len(self.frame) - len(cases):
            self.remarks.append(
                f"Left out: {count(copies, 'row')} with exactly the values of an earlier row."
            )
        return cases


def read_learning_data(
    folder: Path, settings: Settings, saved: Snapshot | None = None, progress: Progress = quiet
) -> LearningData:
    """Every cycle of the study. Where the original files are gone, those of the `saved` version stand in."""
    settings = with_drawings(settings, folder, saved.settings if saved else None)
    recipe = settings.recordings
    gone = [path for name in settings.sources if not (path := table_path(name, base=folder)).exists()]
    same_sources = saved and (saved.settings.sources, saved.settings.recordings) == (settings.sources, recipe)
    if gone and saved and same_sources:
        stored = saved.cases.with_ids(settings.id_column or CYCLE)
        units = {name: saved.settings.unit(name) for name in settings.outcomes if not settings.unit(name)}
        table = Table.from_frame(stored, f"the data of version {saved.number}", units)
        remark = f"{gone[0]} is not there, so the cycles stored in version {saved.number} are used."
        data = _of_table(table, settings, saved.cases.facts.baseline, remark)
    elif recipe:
        data = _from_recordings(folder, settings, recipe, progress)
    else:
        data = _from_tables(folder, settings)
    data.known_good = len(data.frame) if settings.data.all_good and not gone else 0
    if settings.data.all_good:  # A size that was named later may stand in the additions alone.
        added = (StoredTable.read(path).table() for path in additions(folder))
        data.settings = with_stated_units(data.settings, added)
    data.frame = _with_additions(folder, data, progress)
    if data.frame.empty:
        raise InputError(f"{folder}: none of the cycles could be read. {' '.join(data.remarks)}")
    return data


def _of_table(table: Table, settings: Settings, baseline: Baseline | None, *remarks: str) -> LearningData:
    """The good cycles that a study began with need no column for an outcome that was named later."""
    optional = set(settings.outcomes) - set(settings.inputs) if settings.data.all_good else ()
    frame = typed(table, settings, optional)
    return LearningData(with_stated_units(settings, [table]), frame, baseline, list(remarks))


class _Merged(Record):
    """What the cache of merged additions was made of."""

    start: str
    """A digest of the cycles before any addition, and of all that decides how an addition is read."""
    additions: tuple[str, ...]
    """The digest of each file that has been merged."""


def _with_additions(folder: Path, data: LearningData, progress: Progress) -> pd.DataFrame:
    """The cycles of `data`, with each addition merged in turn. A cache spares all but the new ones."""
    settings, frame, paths, recalled = data.settings, data.frame, additions(folder), 0
    if not paths:
        return frame
    cache = folder / ".cache" / "additions" / "merged.parquet"
    digests = tuple(digest(path.read_bytes()) for path in paths)
    wanted = _Merged(start=_start_digest(frame, settings), additions=digests)
    with suppress(InputError, OSError):
        cached, known = read_frame(cache, _Merged)
        if known.start == wanted.start and known.additions == digests[: len(known.additions)]:
            frame = cached.set_index(_IDS).rename_axis(None) if settings.id_column else cached
            recalled = len(known.additions)
    worth_keeping = recalled < len(paths)
    pieces = []
    for done, path in enumerate(paths[recalled:], recalled):
        progress("Reading added cycles", done, len(paths))
        kept = StoredTable.read(path)
        source = f"{path} (added from {kept.origin.source})"
        if settings.recordings and kept.origin.recipe not in ("", recipe_digest(settings.recordings)):
            kept = _extracted_again(folder, data, kept, source, progress)
            worth_keeping = False  # The cache would not notice a change to these recordings.
        pieces.append((kept, source))
    for _, alike in groupby(pieces, key=lambda piece: piece[0].layout):
        frame = _merged(frame, list(alike), settings)
    if worth_keeping:
        with suppress(OSError):  # The study may be read-only.
            write_frame(cache, frame.reset_index(names=_IDS) if settings.id_column else frame, wanted)
    return frame


def _merged(frame: pd.DataFrame, pieces: list[tuple[StoredTable, str]], settings: Settings) -> pd.DataFrame:
    """Merge additions of one layout, each with its name. Those that bring only new cycles go in at once."""
    if len(pieces) == 1:
        kept, source = pieces[0]
        return merge(frame, _typed(kept, settings, source), settings, source, kept.origin.measured).frame
    together = StoredTable(pd.concat([kept.frame for kept, _ in pieces]), pieces[0][0].origin)
    with suppress(InputError):  # It comes again below, with the name of its own file.
        added = _typed(together, settings)
        if all_different(added, settings):
            merged = merge(frame, added, settings, together.origin.source, replacing=())
            if merged.new == len(added):
                return merged.frame
    half = len(pieces) // 2
    return _merged(_merged(frame, pieces[:half], settings), pieces[half:], settings)


def _typed(kept: StoredTable, settings: Settings, source: str = "") -> pd.DataFrame:
    frame = typed_addition(kept.table(source), settings)
    if VERDICT_WHEN_ADDED in kept.frame:
        frame[VERDICT_WHEN_ADDED] = kept.frame[VERDICT_WHEN_ADDED].to_numpy()
    return frame


def _extracted_again(
    folder: Path, data: LearningData, kept: StoredTable, source: str, progress: Progress
) -> StoredTable:
    """An addition under a changed recipe: the same cycles, from the recordings where they were."""
    wanted = kept.frame[CYCLE]
    if all((folder / path).exists() for path in kept.origin.recordings):
        again = extract(folder, data.settings, kept.origin, data.baseline, progress)
        if wanted.isin(again.frame[CYCLE]).all():
            frame = again.frame.set_index(CYCLE).loc[wanted].reset_index()
            return StoredTable(frame.join(kept.frame.filter([VERDICT_WHEN_ADDED])), again.origin)
    raise InputError(
        f"{source}: the recipe has changed, and these recordings are no longer in {some(kept.origin.recordings)} "
        "to be read again. Put them back, undo the change, or delete that file to learn without them."
    )


def read_source(folder: Path, settings: Settings, name: str) -> Table:
    """One of the tables that study.toml names."""
    options = settings.data.options
    if options.metadata:
        options = options.model_copy(update={"metadata": str(folder / options.metadata)})
    return read_table(table_path(name, base=folder), options)


def _from_tables(folder: Path, settings: Settings) -> LearningData:
    first, *others = [read_source(folder, settings, name) for name in settings.sources]
    data = _of_table(first, settings, None)
    settings, frame, rows = data.settings, without_repeats(data.frame, settings, first.source), len(first)
    for table in others:
        frame = merge(frame, typed_addition(table, settings), settings, table.source).frame
        rows += len(table)
    repeats = f"{count(rows - len(frame), 'row')} of {some(settings.sources)} repeat a known cycle."
    return LearningData(settings, frame, remarks=[repeats] if rows > len(frame) else [])


def _from_recordings(folder: Path, settings: Settings, recipe: Recipe, progress: Progress) -> LearningData:
    """Features are slow to compute, so they are cached until a file, the recipe or the program changes."""
    paths, own = [folder / name for name in settings.sources], [folder / name for name in OWN_FOLDERS]
    files = sorted(file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    files = [file for file in files if file.is_file() and not any(map(file.is_relative_to, own))]
    states = [(f.name, f.parent.name, (state := f.stat()).st_size, state.st_mtime_ns) for f in files]
    reading = [version("drsa-expert"), settings.data.options.model_dump(), sorted(number_columns(settings))]
    key = digest(json.dumps([recipe_digest(recipe), reading, states]).encode())
    path = folder / ".cache" / f"{key}.parquet"
    try:
        kept = StoredTable.read(path)
    except InputError:  # It is not there, or damaged.
        kept = extract(folder, settings, Origin(source=some(settings.sources)), None, progress)
        with suppress(OSError):  # The study may be read-only.
            for stale in path.parent.glob("*.parquet"):
                stale.unlink(missing_ok=True)
            kept.write(path)
    return _of_table(kept.table(), settings, kept.origin.baseline, *kept.origin.remarks)


def _start_digest(start: pd.DataFrame, settings: Settings) -> str:
    reading = [
        version("drsa-expert"),
        settings.model_dump(mode="json", include={"data", "recordings", "columns"}),
        [(decision.column, decision.classes) for decision in settings.decisions.values()],
        settings.outcomes,
        sorted(number_columns(settings)),
        list(start),
    ]
    return digest(json.dumps(reading).encode() + pd.util.hash_pandas_object(start).to_numpy().tobytes())
