"""The features of cycles: the table that a study learns from, and jobs of new cycles that any worker can do."""

import hashlib
import re
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from features.errors import InputError
from features.recordings.cycles import Sheet, find_cycles, read_sheet
from features.recordings.damage import Baseline, Health, examine, find_damage, find_doubt, learn_baseline
from features.recordings.files import find_recordings
from features.recordings.formats.reading import estimated_samples
from features.recordings.recipe import BLANK, CYCLE, FeatureSpec, Needs, Recipe
from features.recordings.samples import Cycle, read_channels
from features.signals.channel import Channel, Signals, Unavailable
from features.signals.shape import Curve, curve_column, learn_band
from features.signals.statistics import SHAPE, measure
from features.tables import ReadOptions, Table, fold
from features.tables.cells import as_text
from features.tables.names import listed
from features.tables.opening import DEFAULTS
from features.tables.table import text_cells

_LONG_CYCLE = 5_000_000  # samples, from which cycles are worked on one at a time, to bound the memory
_JOB_SAMPLES = 200_000
_JOB_CYCLES = 100
_NAMED = 5  # cycles in a remark
_MOST_REMARKS = 20
_FIGURE = re.compile(r"(?<= )[\d.]+(?=%| s\b| Hz| times)")
_Paths = Sequence[Path | str] | None
_one_long_cycle = threading.Lock()


@dataclass
class _Measured:
    """What a cycle gave: a value or a note for each name (both, if in doubt), or an error for the whole."""

    cycle: Cycle
    values: dict[str, float | str]
    notes: dict[str, str]
    error: str | None = None
    health: dict[str, Health] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    """By the name of each feature that tells a shape. `_finish` works out its value."""


def _measure(cycle: Cycle, recipe: Recipe, needs: Needs, options: ReadOptions) -> _Measured:
    """The cycle's signal features, not yet checked for damage."""
    row = _Measured(cycle, dict(cycle.settings), dict(cycle.unset))
    # Even where the models use settings alone, a broken recording is no cycle to pass.
    names = needs.channels or recipe.sampled
    try:
        is_unread = not (cycle.samples or cycle.error)
        size = estimated_samples(cycle.files[0], recipe, names) if is_unread else cycle.size
        with _one_long_cycle if size > _LONG_CYCLE else nullcontext():
            _measure_channels(row, *read_channels(cycle, recipe, names, options), recipe, needs)
    except InputError as error:
        row.error = str(error)
    return row


def _measure_channels(
    row: _Measured, channels: dict[str, Channel], faults: dict[str, str], recipe: Recipe, needs: Needs
) -> None:
    row.health = {name: examine(each, recipe.kind(name) == "signal") for name, each in channels.items()}
    phased = any(feature.phase for feature in needs.features.values())
    phases, absent = recipe.phases.find(channels) if phased else ({}, {})
    for name, feature in needs.features.items():
        if why := _spoilt(feature, recipe, faults) or absent.get(feature.phase or ""):
            row.notes[name] = why
            continue
        try:
            stretch = feature.stretch(channels[feature.channel], phases)
            if feature.statistic == SHAPE and len(stretch.values):
                row.curves[name] = Curve.of(stretch)
            else:
                row.values[name] = measure(feature.statistic, stretch, feature.band)
        except Unavailable as reason:
            row.notes[name] = f"channel {feature.channel}: {reason}"


def _spoilt(feature: FeatureSpec, recipe: Recipe, faults: dict[str, str]) -> str | None:
    """What is wrong with a feature's channel, or with the one that its phase is found in."""
    return faults.get(feature.channel) or (feature.phase and faults.get(recipe.phases.source or ""))


def _finish(row: _Measured, recipe: Recipe, needs: Needs, baseline: Baseline) -> None:
    """Withdraw what rests on a damaged channel, then work out the formulas."""
    whole, damaged = find_damage(row.health, baseline, recipe.min_duration)
    if row.error or whole:
        row.error = row.error or f"{row.cycle.source}: {whole}"
        row.values, row.notes = dict(row.cycle.settings), {}
        return
    for name, feature in needs.features.items():
        if why := _spoilt(feature, recipe, damaged):
            row.values.pop(name, None)
            row.notes[name] = why
        elif name in row.curves and name in baseline.bands:
            row.values.setdefault(name, baseline.bands[name].distance(row.curves[name].values))
    for name, formula in needs.formulas.items():
        numbers = {each: value for each in formula.names if isinstance(value := row.values.get(each), float)}
        if lacking := next((each for each in formula.names if each not in numbers), None):
            row.notes[name] = row.notes.get(lacking, f"the setting {lacking} is not a number")
        elif np.isnan(result := float(formula.evaluate_columns(numbers))):
            row.notes[name] = "the formula divides by zero, or is not defined for these values"
        else:
            row.values[name] = result
    if doubt := find_doubt(row.health, baseline, row.cycle.at_edge):
        row.notes = dict.fromkeys([*needs.features, *needs.formulas], doubt) | row.notes


def _tabulate(rows: list[_Measured], units: dict[str, str], source: str, others: dict[str, list]) -> Table:
    """The cycles' ids, the inputs that `units` names, and any other columns."""
    columns = {CYCLE: text_cells(row.cycle.id for row in rows)}
    for name in units:
        values = [row.values.get(name) for row in rows]
        has_words = any(isinstance(value, str) for value in values)
        columns[name] = text_cells(map(as_text, values)) if has_words else pa.array(values, pa.float64())
        if any(name in row.curves for row in rows):
            curves = (row.curves[name].as_text() if name in row.curves else "" for row in rows)
            columns[curve_column(name)] = text_cells(curves)
    columns |= {name: text_cells(cells) for name, cells in others.items()}
    errors = {at: row.error for at, row in enumerate(rows) if row.error}
    notes = {(at, name): why for at, row in enumerate(rows) for name, why in row.notes.items()}
    notes = {(at, name): why for (at, name), why in notes.items() if name in units}
    units = {name: unit for name, unit in units.items() if unit}
    return Table(source, pa.table(columns), np.arange(1, len(rows) + 1), units, errors, notes)


def _batches(cycles: Iterable[Cycle]) -> Iterator[list[Cycle]]:
    """Cycles that bring their samples, a bounded number at a time. One that is still to be read goes alone."""
    batch, size = list[Cycle](), 0
    for cycle in cycles:
        batch.append(cycle)
        size += cycle.size
        if cycle.samples is None or size >= _JOB_SAMPLES or len(batch) == _JOB_CYCLES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass(frozen=True)
class Job:
    """One file's cycle, or a bounded run of cycles that share their files. `key` changes when they do."""

    key: str
    files: tuple[Path, ...]
    cycles: tuple[Cycle, ...]


def plan_jobs(
    recipe: Recipe,
    paths: Sequence[Path],
    settings: Path | None = None,
    options: ReadOptions = DEFAULTS,
    carried: Sequence[str] = (),
) -> Iterator[Job]:
    """The work for some files and folders, in the order in which their cycles were made.

    `settings` is a sheet with the settings of the cycles. `carried` names columns that are no inputs, but
    are wanted beside them: of the sheet, or of the recording, such as `recipe.stamp`.
    """
    recipe.require_complete()
    sheet = Sheet(settings, recipe, options) if settings else None
    found = find_recordings(recipe, paths, settings, options, by_given_folder=False)
    if sheet and sheet.columns and not sheet.index:
        sheet.check_count(sum(1 for _ in find_cycles(recipe, found, options)))

    def job(cycles: list[Cycle]) -> Job:
        for cycle, name in product(cycles, carried):
            in_sheet = sheet.cell(cycle.sheet_rows, name) if sheet else ""
            cycle.carried[name] = in_sheet or cycle.own.get(name, "")
        files = tuple(dict.fromkeys(path for cycle in cycles for path in cycle.files))
        facts: list[object] = [(cycle.id, cycle.source, cycle.settings, cycle.carried) for cycle in cycles]
        for path in files:
            with suppress(OSError):  # a file that has gone meanwhile becomes an error row when the job runs
                facts.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
        return Job(hashlib.sha256(ascii(facts).encode()).hexdigest()[:32], files, tuple(cycles))

    return map(job, _batches(find_cycles(recipe, found, options, sheet)))


def run_job(
    job: Job, recipe: Recipe, wanted: Collection[str], baseline: Baseline, options: ReadOptions = DEFAULTS
) -> Table:
    """The id, the wanted inputs and the carried columns of each cycle. A bad recording gives errors and notes."""
    needs = recipe.needs(wanted)
    rows = [_measure(cycle, recipe, needs, options) for cycle in job.cycles]
    for row in rows:
        _finish(row, recipe, needs, baseline)
    units = {name: unit for name, unit in recipe.inputs().items() if name in wanted}
    names = [name for name in job.cycles[0].carried if name not in (CYCLE, *units)]
    carried = {name: [cycle.carried[name] for cycle in job.cycles] for name in names}
    return _tabulate(rows, units, str(job.files[0] if len(job.files) == 1 else job.files[0].parent), carried)


@dataclass
class _LearningSet:
    """The recordings that a study learns from, and their sheet. By default they are the recipe's."""

    recipe: Recipe
    root: Path
    options: ReadOptions
    paths: _Paths = None
    sheet_path: Path | None = None

    def __post_init__(self) -> None:
        own = [self.root / path for path in self.recipe.paths]
        folders = own if self.paths is None else list(map(Path, self.paths))
        self.name = ", ".join(map(str, folders)) or "recordings.paths"
        self.sheet_path = self.sheet_path or (self.root / self.recipe.sheet if self.recipe.sheet else None)
        self.files = find_recordings(self.recipe, folders, self.sheet_path, self.options)
        if not self.files:
            raise InputError(f"{self.name}: no recording is here. Check the folder, and recordings.layout.")

    @cached_property
    def sheet(self) -> Sheet | None:
        return Sheet(self.sheet_path, self.recipe, self.options) if self.sheet_path else None

    def cycles(self) -> Iterator[Cycle]:
        """The cycles, of which none may have two rows in the sheet."""
        sheet, count = self.sheet, 0
        if sheet:
            sheet.table.unbroken()
        for cycle in find_cycles(self.recipe, self.files, self.options, sheet):
            if sheet and len(rows := cycle.sheet_rows) > 1:
                raise InputError(f"{sheet.table.place(rows[1])}: a second row for {cycle.id}. Keep only one.")
            count += 1
            yield cycle
        if sheet:
            sheet.check_count(count)

    def measured(self, needs: Needs, progress: Callable[[int, int], None]) -> list[_Measured]:
        """All cycles, measured in threads. Only a few are read ahead, and none keeps its samples."""
        from joblib import cpu_count  # slow to import

        in_sheet = len(self.sheet.table) if self.sheet else 0
        expected = len(self.files) if self.recipe.layout == "file-per-cycle" else in_sheet
        rows, workers = list[_Measured](), cpu_count()
        running: deque[Future[list[_Measured]]] = deque()

        def work(batch: list[Cycle]) -> list[_Measured]:
            done = [_measure(cycle, self.recipe, needs, self.options) for cycle in batch]
            for cycle in batch:
                cycle.emptied()
            return done

        def collect(leaving: int) -> None:
            while len(running) > leaving:
                rows.extend(running.popleft().result())
                progress(len(rows), max(expected, len(rows)))

        with ThreadPoolExecutor(workers) as pool:
            for batch in _batches(self.cycles()):
                is_long = sum(cycle.size for cycle in batch) > _LONG_CYCLE
                running.append(pool.submit(work, batch))
                collect(leaving=0 if is_long else 2 * workers)
            collect(leaving=0)
        return rows

    def table(self, rows: list[_Measured], units: dict[str, str]) -> Table:
        """The rows with the inputs that `units` names, the columns that came with them, and the sheet's."""
        own = [column for column in self.recipe.own_columns() if column not in units]
        others = {column: [row.cycle.own.get(column, "") for row in rows] for column in own}
        if not (sheet := self.sheet):
            return _tabulate(rows, units, self.name, others)
        # The place -1, for a cycle without a row, finds what is appended to each column.
        places = [next(iter(row.cycle.sheet_rows), -1) for row in rows]
        taken = {fold(each) for each in [CYCLE, *self.recipe.inputs()]}
        skipped = {*sheet.columns.values(), *map(sheet.table.find, {CYCLE} & set(sheet.id_columns))}
        sheet_units = {}
        for column in (column for column in sheet.table.columns if column not in skipped):
            # A measurement must never stand in for the feature of the same name.
            heading = f"{column}_sheet" if fold(column) in taken else column
            cells = np.append(sheet.table.text(column), "")[places]
            others[heading] = np.where(cells != "", cells, others.get(heading, "")).tolist()
            if unit := sheet.table.units.get(column):
                sheet_units[heading] = unit
        table = _tabulate(rows, units, sheet.table.source, others)
        # A cell that can't be used is then reported at its place in the sheet, where it can be mended.
        lines = np.append(sheet.table.lines, 0)[places]
        return replace(table, lines=lines, marks=sheet.table.marks, units=sheet_units | table.units)

    def unpaired(self, rows: list[_Measured]) -> Iterator[str]:
        """Remarks on recordings without a row in the sheet, and on rows without a recording."""
        if self.sheet and self.sheet.index:
            source = self.sheet.table.source
            paired = {place for row in rows for place in row.cycle.sheet_rows}
            if alone := [row.cycle.id for row in rows if not row.cycle.sheet_rows]:
                yield f"Recordings with no row in {source} ({len(alone):,}): {listed(alone, _NAMED)}."
            if spare := [name for place, name in enumerate(self.sheet.index.ids) if place not in paired]:
                yield f"Rows of {source} with no recording ({len(spare):,}): {listed(spare, _NAMED)}."


@dataclass(frozen=True)
class Extraction:
    """The learning table, what its recordings looked like, and remarks for the user."""

    table: Table
    baseline: Baseline
    remarks: list[str]


def learning_table(
    recipe: Recipe,
    root: Path,
    options: ReadOptions = DEFAULTS,
    *,
    paths: _Paths = None,
    sheet: Path | str | None = None,
    baseline: Baseline | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Extraction:
    """Every input of every cycle, with the sheet's columns. `paths` and `sheet` replace the recipe's."""
    recipe.require_complete()
    found = _LearningSet(recipe, root, options, paths, Path(sheet) if sheet else None)
    if found.sheet and paths and not sheet and recipe.layout != "long-log":
        # New recordings may be named or numbered like the study's own, whose labels must not become theirs.
        with suppress(InputError):
            own = find_cycles(recipe, _LearningSet(recipe, root, options).files, options, found.sheet)
            found.sheet.owners = {row: cycle.id for cycle in own for row in cycle.sheet_rows}
    needs = recipe.needs(recipe.inputs())
    rows = found.measured(needs, progress)
    baseline = baseline or _learned_baseline(rows, recipe)
    for row in rows:
        _finish(row, recipe, needs, baseline)
        row.curves.clear()
    return Extraction(found.table(rows, recipe.inputs()), baseline, [*found.unpaired(rows), *_damage(rows)])


def _learned_baseline(rows: list[_Measured], recipe: Recipe) -> Baseline:
    """With the band of each shape, from the undamaged cycles. Each of those gets its held-out distance."""
    baseline = learn_baseline([row.health for row in rows])
    whole = [row for row in rows if not any(find_damage(row.health, baseline, recipe.min_duration))]
    bands = {}
    for name in dict.fromkeys(name for row in whole for name in row.curves):
        own = [row for row in whole if name in row.curves]
        bands[name], distances = learn_band([row.curves[name] for row in own])
        for row, distance in zip(own, distances, strict=True):
            row.values[name] = distance
    return baseline.model_copy(update={"bands": bands})


def _damage(rows: list[_Measured]) -> Iterator[str]:
    """Remarks on unreadable cycles, and on the commonest reasons for missing or doubtful values."""
    errors = [row.error for row in rows if row.error]
    yield from (f"Unreadable: {error}" for error in errors[:_MOST_REMARKS])
    if len(errors) > _MOST_REMARKS:
        yield f"{len(errors):,} cycles are unreadable in all."
    alike: dict[tuple[str, bool], dict[str, str]] = {}  # by reason without its figures: each cycle's own
    for row in rows:
        for why, kept in dict.fromkeys((why, name in row.values) for name, why in row.notes.items()):
            alike.setdefault((_FIGURE.sub("#", why), kept), {})[row.cycle.id] = why.rstrip(".")
    for (_, kept), reasons in sorted(alike.items(), key=lambda each: -len(each[1]))[:_MOST_REMARKS]:
        first, *others = dict.fromkeys(reasons.values())
        cycles = listed(list(reasons), _NAMED) + (". In the first" if others else "")
        yield f"Values are {'doubtful' if kept else 'missing'} in {cycles}: {first}."


def describe(recipe: Recipe, root: Path, options: ReadOptions = DEFAULTS) -> Table:
    """The learning table without its features. Where a blank prevents the join, the sheet as it stands."""
    if recipe.sheet and BLANK in (recipe.sheet_id, *recipe.cycle_key):
        table = read_sheet(root / recipe.sheet, recipe.sheet_columns, options)
        if CYCLE not in table.columns:
            table = replace(table, cells=table.cells.add_column(0, CYCLE, [table.lines.astype(str)]))
        return table
    if BLANK in recipe.cycle_key:
        return _tabulate([], {}, ", ".join(recipe.paths), {name: [] for name in recipe.own_columns()})
    found = _LearningSet(recipe, root, options)
    rows = [_Measured(each.emptied(), each.settings, each.unset, each.error) for each in found.cycles()]
    if found.sheet and rows and not any(row.cycle.sheet_rows for row in rows):
        raise InputError(
            f"no id in the sheet names a recording. {' '.join(found.unpaired(rows))} "
            "Make the ids alike, or name another column with --sheet-id."
        )
    inputs = recipe.inputs()
    return found.table(rows, {name: inputs[name] for name in recipe.settings})


def load_signals(
    recipe: Recipe, root: Path, cycle_id: str, options: ReadOptions = DEFAULTS, paths: _Paths = None
) -> Signals:
    """One cycle's channels and phases, as far as they can be read."""
    recipe.require_complete()
    found = _LearningSet(recipe, root, options, paths)
    for cycle in find_cycles(recipe, found.files, options):
        if cycle.id == cycle_id:
            channels, _ = read_channels(cycle, recipe, recipe.sampled, options)
            return Signals(channels, recipe.phases.find(channels)[0])
    raise InputError(f"{found.name}: no recording of cycle {cycle_id} is here. Has it been moved?")
