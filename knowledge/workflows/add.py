"""Bringing new cycles or measurements into a study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.tables import ReadOptions, Table, TablePath
from knowledge.analysis.evaluation.checks import RuleRecord, rule_records
from knowledge.analysis.scoring.measurements import CycleFinder, typed_outcomes, unused_columns
from knowledge.analysis.scoring.score import NothingMeasuredError, Score
from knowledge.analysis.scoring.scorecard import JudgedCycles
from knowledge.analysis.scoring.verdict_files import verdict_rows, versions_named
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import Verdict
from knowledge.base.wording import count, exact, some
from knowledge.data.tally import VERDICT_WHEN_ADDED, WEIGHT_OF
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings
from knowledge.study import Study, transaction
from knowledge.study.sources import StoredTable, next_addition, read_learning_data
from knowledge.workflows.intake import Intake, NewCycles, diagnosed, read_new_cycles, take_in
from knowledge.workflows.score import score_tables, with_todays_numbers

_MOST_DIFFERING = 0.1
_ENOUGH_TO_PASS_ONE = 500


@dataclass(frozen=True)
class Added:
    """What `add` did. The counts are of cycles, however many files name each."""

    new: int
    measured: int
    """Known cycles that got a first or a new measurement."""
    known: int
    changed_labels: list[tuple[str, str, str, str]]
    """Each measurement that differs from the study's: the cycle, the column, the old value and the new."""
    remarks: list[str]
    rule_records: dict[str, list[RuleRecord]]
    """For each decision, how its rules do on the labelled cycles that they have not learned from."""
    score: Score | None
    """How the verdicts did: those of the file that was given, else those of the version in force."""

    @property
    def counts(self) -> str:
        """The counts in a sentence."""
        new = count(self.new, "new cycle")
        return f"{new}, {self.measured:,} newly measured, {self.known:,} already in the study."


def add(
    study: Study,
    paths: Sequence[TablePath],
    sheet: Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
    *,
    replace_labels: bool = False,
) -> Added:
    """Keep cycles and their measurements in the study. The next `learn` takes them in.

    `paths` are, in any order: tables, recordings, files of ids and outcomes, and one file of verdicts.
    A cycle keeps a label that it has, unless `replace_labels` is given.
    """
    folder, saved = study.folder, study.latest()
    data = read_learning_data(folder, study.settings(), saved, progress)
    settings = data.settings
    options = options or settings.data.options_for_new_files
    new = read_new_cycles(folder, settings, data.baseline, paths, sheet, options, progress)
    if new.verdicts is not None:
        _require_source(study, new, new.verdicts, settings)
    known_before = len(data.frame)
    intake = take_in(data.frame, new, settings, replace_labels=replace_labels)
    names = {row: name for name, row in intake.arrivals}
    fresh = {row for row in names if row >= known_before}
    measured = {merged.places[row] for _, merged in intake.pieces for row in merged.measured} - fresh
    remarks, score = [*intake.remarks, *_lacking_outcomes(new, settings)], None
    given = np.full(len(intake.frame), "", object)
    if saved:
        try:
            given, score = _judge(study, new, intake, {row: names[row] for row in sorted(fresh | measured)})
        except InputError as error:
            remarks.append(f"The verdicts are not scored: {error}")
    given[:known_before] = ""
    earlier = intake.frame.get(VERDICT_WHEN_ADDED, pd.Series("", intake.frame.index)).to_numpy(object)
    data.frame = intake.frame.assign(**{VERDICT_WHEN_ADDED: np.where(given != "", given, earlier)})
    cases = data.cases()
    if (cases.frame.filter(like=WEIGHT_OF).iloc[sorted(fresh | measured)] == 0).any(axis=None):
        remarks.append(
            "Some verdict has no measured part, so these cycles teach the rules but can't show how many bad "
            "parts pass. Measure some parts of each verdict, picked at random, as `drsa-expert measure` does."
        )
    _save(folder, intake, given)
    changed = [
        (names[merged.places[each.row]], each.column, exact(each.old), exact(each.new))
        for _, merged in intake.pieces
        for each in merged.changes
    ]
    pages = saved.rules if saved else {}
    records = {name: rule_records(applied, settings, cases) for name, applied in pages.items()}
    known = len(names) - len(fresh) - len(measured)
    return Added(len(fresh), len(measured), known, changed, remarks, records, score)


def _save(folder: Path, intake: Intake, given: np.ndarray) -> None:
    with transaction.locked(folder):
        for kept, merged in intake.pieces:
            if merged.new or merged.measured:
                frame = kept.frame.drop(columns=VERDICT_WHEN_ADDED, errors="ignore")
                if merged.new and any(given[merged.places]):
                    frame = frame.assign(**{VERDICT_WHEN_ADDED: given[merged.places]})
                # A row that only filled a blank must not replace a label when it is merged again.
                refused = set() if intake.replace_labels else {change.row for change in merged.changes}
                replacing = tuple(row for row in merged.measured if row not in refused)
                addition = StoredTable(frame, kept.origin.model_copy(update={"measured": replacing}))
                addition.write(next_addition(folder, addition))


def _judge(
    study: Study, new: NewCycles, intake: Intake, names: dict[int, str]
) -> tuple[np.ndarray, Score | None]:
    """What each cycle of the intake got, such as `ok by version 3`, and how those verdicts did.

    A lab picks parts by their verdicts, so learning must know them. `names` has the cycles to judge, by row.
    """
    given, rows, score = np.full(len(intake.frame), "", object), np.array(list(names), int), None
    version = study.in_force()
    if names:
        judged = intake.diagnosed(version, list(names), list(names.values()))
        if (judged["verdict"] == Verdict.OK).any() or _passes_any(version):
            given[rows] = _verdicts_by_version(judged)
    if new.verdicts is not None:
        verdicts = with_todays_numbers(study, new.verdicts)
        logged, _ = verdict_rows(verdicts, version.settings, version.number)
        finder = CycleFinder(logged[CYCLE], version.settings, logged)
        places = finder.places(list(names.values()), intake.frame.iloc[rows])
        known = (places >= 0) & (given[rows] != "")
        given[rows[known]] = _verdicts_by_version(logged)[places[known]]
        tables = [*(source.table for source in new.sources), *new.measurements]
        tables = [table for table in tables if any(map(table.find, intake.settings.outcomes))]
        with suppress(NothingMeasuredError):
            score = score_tables(study, verdicts, [t for t in tables if t.source != verdicts.source])
    elif names and version.settings.outcomes:
        cycles = JudgedCycles.of(judged, typed_outcomes(intake.table(list(names)), version.settings), version)
        score = Score(cycles, {version.number: version}, [], []) if cycles.measured.any() else None
    return given, score


def _verdicts_by_version(rows: pd.DataFrame) -> np.ndarray:
    return (rows["verdict"].astype(str) + " by version " + rows["version"].astype(str)).to_numpy(object)


def _passes_any(version: Snapshot) -> bool:
    """Whether a version ever says ok. If it doesn't, a lab can't have picked parts by their verdicts."""
    cycles = version.cases.frame.tail(_ENOUGH_TO_PASS_ONE)
    names = list(version.cases.ids[-len(cycles) :])
    return bool((diagnosed(version, Table.from_frame(cycles, "the study"), names)["verdict"] == "ok").any())


def _require_source(study: Study, new: NewCycles, verdicts: Table, settings: Settings) -> None:
    """Refuse verdicts alone, and a table that isn't theirs: row numbers would fit any table."""
    if not new.sources and not new.measurements:
        raise InputError(
            f"{verdicts.source} holds verdicts, whose classes and dimensions are predicted. "
            "Give the table that was diagnosed, and the measurements."
        )
    sources = [source for source in new.sources if source.by_row and source.table.source != verdicts.source]
    if not sources:
        return
    verdicts = with_todays_numbers(study, verdicts)
    for number in versions_named(verdicts):
        version = study.snapshot(number)
        logged, _ = verdict_rows(verdicts, version.settings, number)
        logged = logged[logged["version"] == number]
        for source in sources:
            places = CycleFinder(source.names, settings).places(logged[CYCLE].tolist())
            again = diagnosed(version, source.table, source.names).iloc[places[places >= 0]]
            if _differing(logged[places >= 0], again, version).sum() > _MOST_DIFFERING * len(again):
                raise InputError(
                    f"{source.table.source} doesn't give the verdicts in {verdicts.source}, so its rows are "
                    "not the ones that the measurements name. Give the table as it was diagnosed."
                )


def _differing(logged: pd.DataFrame, again: pd.DataFrame, version: Snapshot) -> np.ndarray:
    """Row by row: whether two diagnoses differ in a class or a prediction."""
    classes, targets = list(version.settings.decisions), list(version.settings.targets)
    other_class = logged[classes].to_numpy() != again[classes].to_numpy()
    sizes = logged[targets].to_numpy(float), again[targets].to_numpy(float)
    same_value = np.isclose(*sizes, rtol=1e-3, equal_nan=True)
    return other_class.any(axis=1) | ~same_value.all(axis=1)


def _lacking_outcomes(new: NewCycles, settings: Settings) -> list[str]:
    """A remark on the outcomes that no table has, as they may stand under another heading."""
    tables = [*(source.table for source in new.sources if not source.kept.origin.recipe), *new.measurements]
    lacking = [f"`{name}`" for name in settings.outcomes if not any(table.find(name) for table in tables)]
    if not lacking or not tables:
        return []
    unread = [f"`{name}`" for name in unused_columns(tables[-1], settings)]
    ending = f" Not read: {some(unread)}. To use one, rename it and add the file again." if unread else ""
    return [f"{tables[-1].source} has no column {some(lacking)}, so it adds no such values.{ending}"]
