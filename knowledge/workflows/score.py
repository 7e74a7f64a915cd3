"""Scoring verdicts against the measurements that came back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from features.tables import ReadOptions, Table, TablePath
from knowledge.analysis.scoring.score import NothingMeasuredError, Score
from knowledge.analysis.scoring.verdict_files import (
    cycles_in_log,
    holds_verdicts,
    read_any_table,
    versions_named,
)
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.batch.writers import require_format
from knowledge.reports.document import Document
from knowledge.study import Study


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
