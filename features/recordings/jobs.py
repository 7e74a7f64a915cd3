"""Diagnosis in pieces of work that any thread, process or machine can do."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from features.errors import InputError
from features.recordings.compute import finish, measure_cycle, tabulate
from features.recordings.cycles import Cycle
from features.recordings.damage import Baseline
from features.recordings.files import find_recordings
from features.recordings.layouts.finding import find_cycles
from features.recordings.recipe import CYCLE, Recipe
from features.recordings.sheet import Sheet, settle
from features.tables import ReadOptions, Table
from features.tables.options import DEFAULTS

_JOB_SAMPLES = 200_000
_JOB_CYCLES = 100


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
    require_complete(recipe)
    sheet = Sheet(settings, recipe, options) if settings else None
    files = find_recordings(recipe, paths, [settings] if settings else [], options, by_given_folder=False)
    if sheet and sheet.columns and not sheet.index:
        sheet.check_count(sum(1 for _ in find_cycles(recipe, files, options)))

    def settled() -> Iterator[Cycle]:
        for position, cycle in enumerate(
            find_cycles(recipe, files, options, by_date=not sheet or bool(sheet.index))
        ):
            rows = sheet.rows(cycle, position) if sheet else []
            settle(cycle, recipe, sheet, rows)
            from_sheet = sheet.cells(rows[0], carried) if sheet and rows else {}
            cycle.carried = {name: from_sheet.get(name) or cycle.own.get(name, "") for name in carried}
            yield cycle

    return map(_job, batches(settled()))


def run_job(
    job: Job, recipe: Recipe, wanted: Collection[str], baseline: Baseline, options: ReadOptions = DEFAULTS
) -> Table:
    """The id, the wanted inputs and the carried columns of each cycle. A bad recording gives errors and notes."""
    needs = recipe.needs(wanted)
    rows = [measure_cycle(cycle, recipe, needs, options) for cycle in job.cycles]
    for row in rows:
        finish(row, recipe, needs, baseline)
    units = {name: unit for name, unit in recipe.inputs().items() if name in wanted}
    names = [name for name in job.cycles[0].carried if name not in (CYCLE, *units)]
    carried = {name: [cycle.carried[name] for cycle in job.cycles] for name in names}
    return tabulate(rows, units, str(job.files[0] if len(job.files) == 1 else job.files[0].parent), carried)


def require_complete(recipe: Recipe) -> None:
    """Refuse a recipe in which something is still "?"."""
    if blanks := recipe.blanks():
        raise InputError("study.toml has blanks. " + " ".join(blanks))


def batches(cycles: Iterable[Cycle]) -> Iterator[list[Cycle]]:
    """Cycles that bring their samples, a bounded number at a time. One that is still to be read goes alone."""
    batch: list[Cycle] = []
    size = 0
    for cycle in cycles:
        batch.append(cycle)
        size += cycle.size
        if cycle.samples is None or size >= _JOB_SAMPLES or len(batch) == _JOB_CYCLES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _job(cycles: list[Cycle]) -> Job:
    files = tuple(dict.fromkeys(path for cycle in cycles for path in cycle.files))
    facts: list[object] = [(cycle.id, cycle.source, cycle.settings, cycle.carried) for cycle in cycles]
    for path in files:
        # A file that has gone meanwhile becomes an error row when the job runs.
        with suppress(OSError):
            facts.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return Job(hashlib.sha256(ascii(facts).encode()).hexdigest()[:32], files, tuple(cycles))
