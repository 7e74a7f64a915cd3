"""`measure`, `score`, `add` and `compare`: from the lab back into the study."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from knowledge.base.wording import count
from knowledge.reports.document import Document, Table
from tui.cli import shared
from tui.cli.diagnosing import Sheet
from tui.cli.output import deliver, progress_bar, say, show, warn
from tui.cli.shared import Many, output_option

AsJson = Annotated[bool, Option("--json", help="Print every figure and list as JSON.")]
ReportFile = Annotated[Path | None, output_option(help="Write a report (.html) too.")]
Cycles = Annotated[
    list[str], Argument(metavar="CYCLES…", help="Tables or recordings: files, folders or globs.")
]


def score(
    folder: shared.StudyFolder,
    verdicts: Annotated[str, Argument(metavar="VERDICTS", help="An output of `diagnose` or `watch`.")],
    measurements: Annotated[
        Many,
        Argument(
            metavar="[MEASUREMENTS…]",
            help="Tables of ids and what was measured. Those entered at the operator's page need none.",
        ),
    ] = None,
    as_json: AsJson = False,
    output: ReportFile = None,
    table: shared.TableName = None,
    *,
    reading: shared.Reading,
) -> None:
    """Were the verdicts right? Set them against the measurements, with control charts and Cpk.

    \b
    Example: drsa-expert score line-4 verdicts.csv lab.csv -o score.html
    """
    from features.tables import table_path
    from knowledge.batch.files import expand
    from knowledge.reports.scoring import score_document
    from knowledge.workflows import score as scoring

    study, paths = shared.open_study(folder), expand(measurements or [], table)
    options = reading(study.in_force().settings.data.options_for_new_files)
    if output:
        scoring.require_report(study, output, [table_path(verdicts), *paths])
    result = scoring.score(study, table_path(verdicts), paths, options)
    if output:
        scoring.write_report(study, score_document(result, in_full=True), output)
    _tell(result.as_dict() if as_json else score_document(result), output)


def measure(
    folder: shared.StudyFolder,
    cycles: Cycles,
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="How many parts can be measured, at most.")
    ] = None,
    output: Annotated[Path | None, output_option(help="A list to fill in: .csv, .xlsx or .parquet.")] = None,
    settings: Sheet = None,
    version: shared.VersionNumber = None,
    *,
    reading: shared.Reading,
) -> None:
    """Name the parts to measure: the flagged ones, and some passed ones at random.

    Without -o, a terminal gets a table and a pipe gets CSV.

    \b
    Example: drsa-expert measure line-4 week-32.csv --budget 30 -o lab.xlsx
    """
    from knowledge.batch.files import expand
    from knowledge.workflows import measure as measuring

    study = shared.open_study(folder)
    snapshot = study.in_force(version)
    options = reading(snapshot.settings.data.options_for_new_files)
    if output:
        measuring.require_new_list(study, output)
    with progress_bar() as progress:
        parts = measuring.parts_to_measure(
            snapshot, expand(cycles), budget, settings, options, progress, warn
        )
    if output or not sys.stdout.isatty():
        measuring.write_list(snapshot, parts, output or sys.stdout)
    else:
        show([Table(list(parts), parts.astype(str).to_numpy().tolist(), most=len(parts))])
    passed = int((parts["verdict"] == "ok").sum())
    warn(f"{count(len(parts), 'part')} to measure: {len(parts) - passed:,} flagged, {passed:,} passed.")
    if output:
        warn(f"Wrote {output}. Fill it in, and give it to `score` and `add`.")


def compare(
    folder: shared.StudyFolder,
    first: Annotated[int, Argument(metavar="A", help="A version, such as the released one.")],
    second: Annotated[int, Argument(metavar="B", help="The version to set against it.")],
    cycles: Annotated[
        list[str],
        Argument(metavar="CYCLES…", help="Tables or recordings, and files of ids and measurements."),
    ],
    as_json: AsJson = False,
    output: ReportFile = None,
    sheet: Annotated[
        Path | None,
        Option("--sheet", "--settings", metavar="FILE", help="The settings and measurements of recordings."),
    ] = None,
    *,
    reading: shared.Reading,
) -> None:
    """Run two versions on cycles that neither learned from, and say which is better.

    \b
    Example: drsa-expert compare line-4 3 4 week-33.csv lab-33.csv -o release-4.html
    """
    from knowledge.batch.files import expand
    from knowledge.reports.scoring import comparison_document
    from knowledge.workflows import score as scoring

    study, paths = shared.open_study(folder), expand(cycles)
    options = reading(study.snapshot(max(first, second)).settings.data.options_for_new_files)
    files = [*paths, sheet] if sheet else paths
    if output:
        scoring.require_report(study, output, files)
    with progress_bar() as progress:
        result = scoring.compare(study, first, second, paths, sheet, options, progress)
    if output:
        scoring.write_report(study, comparison_document(result, study, files), output)
    _tell(result.as_dict() if as_json else comparison_document(result), output)


def add(
    folder: shared.StudyFolder,
    paths: Annotated[
        list[str],
        Argument(
            metavar="FILES…", help="Tables or recordings, and files of ids and measurements, in any order."
        ),
    ],
    sheet: Annotated[Path | None, Option(help="The settings and measurements of the recordings.")] = None,
    replace: Annotated[
        bool, Option("--replace", help="Let a measurement replace another that its cycle has.")
    ] = False,
    table: shared.TableName = None,
    *,
    reading: shared.Reading,
) -> None:
    """Bring in new cycles or measurements, and see how the verdicts and the rules did.

    \b
    Example: drsa-expert add line-4 week-32.csv lab.csv
    """
    from features.tables import table_path
    from knowledge.reports.scoring import changed_label_table, rule_record_table, score_in_brief
    from knowledge.workflows import add as additions

    study = shared.open_study(folder)
    options = reading(study.settings().data.options_for_new_files)
    files = [table_path(path, table) for path in paths]
    with progress_bar() as progress:
        added = additions.add(study, files, sheet, options, progress, replace_labels=replace)
    for remark in added.remarks:
        warn(remark)
    say(added.counts)
    show([changed_label_table(added.changed_labels, replaced=replace)])
    if added.changed_labels and not replace:
        say("If the new values are right, add the files again with --replace.", "yellow")
    records = [rule_record_table(name, records) for name, records in added.rule_records.items()]
    show([score_in_brief(added.score, said=added.remarks) if added.score else None, *records])
    if added.new or added.measured:
        say(f"\nNext: drsa-expert learn {folder}, then drsa-expert diff {folder}")


def _tell(result: Document | dict[str, Any], report: Path | None) -> None:
    """Print a document or its figures, and name the report that was written."""
    if isinstance(result, Document):
        show(result)
    else:
        deliver(json.dumps(result, indent=2, ensure_ascii=False) + "\n", None)
    if report:
        warn(f"Wrote {report}")
