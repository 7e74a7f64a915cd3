"""`diagnose`: verdicts for logged cycles."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from knowledge.base.errors import InputError
from knowledge.base.wording import count
from tui.cli import shared
from tui.cli.output import progress_bar, warn

VERDICT_STATUS = {"ok": 0, "check": 3, "error": 4, "stop": 5}

Sheet = Annotated[
    Path | None,
    typer.Option("--settings", metavar="FILE", help="A sheet with the settings of the recordings."),
]


def diagnose(
    folder: shared.StudyFolder,
    cycles: Annotated[
        list[str], typer.Argument(metavar="CYCLES…", help="Tables or recordings: files, folders or globs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help=".csv, .parquet, .xlsx, .jsonl, or .html for a report."
        ),
    ] = None,
    settings: Sheet = None,
    explain: Annotated[str | None, typer.Option(metavar="CYCLE", help="Show this one cycle in full.")] = None,
    exit_status: Annotated[
        bool,
        typer.Option("--exit-status", help="Exit with the worst verdict: 3 check, 4 error, 5 stop."),
    ] = False,
    version: shared.VersionNumber = None,
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Cores to use; all by default.")] = None,
    chunk_rows: Annotated[int | None, typer.Option(min=1, help="Table rows in one piece of work.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    code_page: shared.CodePage = None,
    decimal: shared.Decimal = None,
    worksheet: shared.Worksheet = None,
    header_row: shared.HeaderRow = None,
) -> None:
    """Give each logged cycle a verdict: ok, check, stop or error.

    Without -o, a terminal gets a table and a pipe gets CSV.

    \b
    Example: drsa-expert diagnose line-4 night-shift/ -o shift.html
    """
    from knowledge.workflows.diagnose import (
        diagnose_files,
        expand,
        require_replaceable,
        resuming,
        write_results,
    )
    from knowledge.workflows.reading import read_options
    from knowledge.workflows.types import Model
    from tui.cli import verdicts

    if explain is not None and output:
        raise InputError("--explain shows one cycle on the screen. Leave out either it or -o.")
    study, paths = shared.open_study(folder), expand(cycles)
    snapshot = study.in_force(version)
    model = Model(snapshot)
    shared.note_changed_settings(study, model.version)
    given = {"code_page": code_page, "decimal": decimal, "worksheet": worksheet, "header_row": header_row}
    options = read_options(model.settings.data.options_for_new_files, **given)
    if output:
        require_replaceable(study, output, [*paths, *filter(None, [settings])])
    remarks: list[str] = []
    with ExitStack() as stack:
        stack.callback(verdicts.show_remarks, remarks)
        journal = stack.enter_context(resuming(output, model, options)) if output else None
        stream = sys.stdout  # the bar stands in for it while it is on show
        chunks = diagnose_files(
            model,
            paths,
            settings=settings,
            options=options,
            progress=stack.enter_context(progress_bar()),
            remark=remarks.append,
            workers=workers,
            chunk_rows=chunk_rows,
            scheduler=scheduler,
            output=output,
            journal=journal,
        )
        stack.enter_context(closing(chunks))
        if explain is not None:
            diagnosis = verdicts.find_cycle(model, chunks, explain)
        elif output or not stream.isatty():
            summary, shown = write_results(model, chunks, output or stream, folder.resolve().name), None
        else:
            summary, shown = verdicts.for_screen(model, chunks)
    if explain is not None:
        verdicts.show_cycle(model, snapshot, diagnosis)
        raise typer.Exit(VERDICT_STATUS[diagnosis.verdict] if exit_status else 0)
    if shown is not None:
        verdicts.show_rows(shown, summary)
    if journal and journal.recalled:
        warn(f"Resumed: {count(journal.recalled, 'cycle')} had been measured by an interrupted run.")
    verdicts.show_summary(model, summary, output)
    raise typer.Exit(VERDICT_STATUS[summary.worst] if exit_status else 0)
