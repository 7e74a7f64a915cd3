"""Scoring verdicts against the measurements that came back: those of a file, or of two versions side by side."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.tables import ReadOptions, Table, TablePath
from knowledge.analysis.evaluation.checks import possible_leaks
from knowledge.analysis.scoring.comparison import Comparison
from knowledge.analysis.scoring.measurements import typed_outcomes
from knowledge.analysis.scoring.score import NothingMeasuredError, Score
from knowledge.analysis.scoring.scorecard import JudgedCycles, Scorecard
from knowledge.analysis.scoring.verdict_files import (
    cycles_in_log,
    holds_verdicts,
    read_any_table,
    versions_named,
)
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, some
from knowledge.batch.writers import require_format
from knowledge.reports.document import Document
from knowledge.study import Study
from knowledge.workflows.intake import Intake, known_to, read_new_cycles, take_in


def score(
    study: Study,
    verdicts: TablePath,
    measurements: Sequence[TablePath] = (),
    options: ReadOptions | None = None,
) -> Score:
    """Join an output of `diagnose` or `watch` with files of ids and outcomes. Nothing is saved."""
    options = options or study.in_force().settings.data.options_for_new_files
    first, *others = (read_any_table(path, options) for path in (verdicts, *measurements))
    for table in others:
        if holds_verdicts(table):
            raise InputError(
                f"{table.source} holds verdicts, whose classes and dimensions are predicted. "
                "Name one file of verdicts first, and then the measurements."
            )
    if not first.find("verdict"):
        raise InputError(
            f"{verdicts} has no column `verdict`. Name an output of `diagnose` or `watch` first."
        )
    return score_tables(study, first, others)


def score_tables(study: Study, verdicts: Table, measurements: Sequence[Table]) -> Score:
    """As `score`, for files that have been read."""
    verdicts = with_todays_numbers(study, verdicts)
    versions = {number: study.snapshot(number) for number in versions_named(verdicts)}
    standard = study.in_force(max(versions, default=None))
    versions[standard.number], settings = standard, standard.settings
    logged = cycles_in_log(verdicts, settings)
    if logged is not None and any(map(logged.find, settings.outcomes)):
        measurements = [logged, *measurements]
    if not measurements:
        raise NothingMeasuredError(f"{verdicts.source} holds no measurement. Name the lab's file after it.")
    return Score.of(verdicts, measurements, versions)


def with_todays_numbers(study: Study, verdicts: Table) -> Table:
    """The verdicts with each version found by its digest, since numbers shift when two clones are merged."""
    digest_column, number_column = verdicts.find("version_digest"), verdicts.find("version")
    if not digest_column or not number_column:
        return verdicts
    digests = {version.number: version.digest for version in study.history.readable()[0]}
    newest = {digest: number for number, digest in digests.items()}
    named = list(zip(verdicts.numbers(number_column).tolist(), verdicts.text(digest_column), strict=True))
    today = {}
    for number, digest in set(named):
        found = number if not digest or digests.get(number) == digest else newest.get(digest)
        if found is None:
            raise InputError(
                f"{verdicts.source} has verdicts of a version `{digest}`, which {study.folder} doesn't have. "
                "Name the study that gave them."
            )
        today[number, digest] = float(found)
    cells = verdicts.cells.drop_columns(number_column)
    return replace(verdicts, cells=cells.append_column(number_column, [[today[each] for each in named]]))


def require_report(study: Study, output: Path, inputs: Sequence[TablePath]) -> None:
    """Refuse a name that is no report's, or that would replace an input or a part of the study."""
    require_format(output, (".html", ".htm"))
    study.require_free(output, [path for path in inputs if isinstance(path, Path)])


def write_report(study: Study, document: Document, output: Path) -> None:
    """A score or a comparison as one self-contained HTML file."""
    from knowledge.reports.html import html_report  # Slow to load.

    write_whole(output, html_report(document, study.folder.resolve().name))


def compare(
    study: Study,
    first: int,
    second: int,
    paths: Sequence[TablePath],
    sheet: Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
) -> Comparison:
    """Compare two versions on files such as `add` takes. The newer one says which cycles are good."""
    if first == second:
        raise InputError(f"both versions are {first}. Name two; `drsa-expert history` lists them.")
    versions = [study.in_force(first), study.in_force(second)]
    if bool(versions[0].settings.id_column) != bool(versions[1].settings.id_column):
        raise InputError("only one of these versions knows cycles by id, so their cycles can't be matched")
    intakes, arrivals, learned = [], [], set()
    for version in versions:
        settings, baseline = version.settings, version.cases.facts.baseline
        reading = options or settings.data.options_for_new_files
        new = read_new_cycles(study.folder, settings, baseline, paths, sheet, reading, progress)
        intakes.append(take_in(known_to(version), new, settings))
        arrivals.append(_arrivals(intakes[-1]))
        had_outcome = set(np.flatnonzero(version.deserved >= 0).tolist())
        learned |= {key for key, (_, row) in arrivals[-1].items() if row in had_outcome}
    shared = [key for key in arrivals[0] if key in arrivals[1]]
    keys = [key for key in shared if key not in learned]
    if not keys:
        raise InputError(
            f"{some(paths, 3)} has no cycle that is new to both versions, and one that a version learned "
            "from would make it look too good. Give cycles that were not added before the later one was learned."
        )
    newer = int(second > first)
    names = [arrivals[newer][key][0] for key in keys]
    rows = [[own[key][1] for key in keys] for own in arrivals]
    outcomes = typed_outcomes(intakes[newer].table(rows[newer]), versions[newer].settings)
    cards = [
        Scorecard(JudgedCycles.of(intake.diagnosed(version, own, names), outcomes, versions[newer]), version)
        for version, intake, own in zip(versions, intakes, rows, strict=True)
    ]
    remarks = list(dict.fromkeys(remark for intake in intakes for remark in intake.remarks))
    if one_sided := len(arrivals[0].keys() ^ arrivals[1].keys()):
        remarks.append(f"Left out, since only one version can read them: {count(one_sided, 'cycle')}.")
    remarks += possible_leaks(versions[newer])
    return Comparison(cards[0], cards[1], len(shared) - len(keys), remarks)


def _arrivals(intake: Intake) -> dict[object, tuple[str, int]]:
    """Each new cycle's name and row, once, under a key that stands for the same cycle in both versions."""
    by_row: dict[int, tuple[object, str]] = {}
    for position, (name, row) in enumerate(intake.arrivals):
        by_row.setdefault(row, (name if intake.settings.id_column else position, name))
    return {key: (name, row) for row, (key, name) in by_row.items()}
