"""`diagnose`: verdicts for logged cycles."""

import signal
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from knowledge.base.errors import InputError
from knowledge.base.wording import count
from tui.cli import shared
from tui.cli.output import progress_bar, remark, show, warn

VERDICT_STATUS = {"ok": 0, "check": 3, "error": 4, "stop": 5}
_speed = partial(typer.Option, rich_help_panel="For large batches")
_file = partial(typer.Option, metavar="FILE")

Sheet = Annotated[Path | None, _file("--settings", help="A sheet with the settings of the recordings.")]
Measurements = Annotated[str | None, _file(help="Measured parts, by cycle. They correct later predictions.")]
Joined = Annotated[
    list[str] | None,
    typer.Option(metavar="LIFE[=CYCLES]", help="This life had run before its first cycle here."),
]


def joined_lives(texts: list[str] | None) -> dict[str, int | None]:
    """From `LIFE` and `LIFE=CYCLES`: by life, how many cycles it had run before, if that is known."""
    joined: dict[str, int | None] = {}
    for text in texts or ():
        life, sign, cycles = text.rpartition("=")
        if sign and not cycles.strip().isdecimal():
            raise InputError(
                f"--joined {text}: write it as LIFE, or as LIFE=CYCLES with the cycles it had run"
            )
        joined[life if sign else text] = int(cycles) if sign else None
    return joined


def diagnose(
    folder: shared.StudyFolder,
    cycles: Annotated[
        list[str],
        typer.Argument(metavar="CYCLES…", help="Tables or recordings: files, folders, globs or databases."),
    ],
    output: Annotated[
        Path | None, _file("--output", "-o", help=".csv, .parquet, .xlsx, .jsonl, or .html for a report.")
    ] = None,
    sheet: Sheet = None,
    explain: Annotated[str | None, typer.Option(metavar="CYCLE", help="Show this one cycle in full.")] = None,
    exit_status: Annotated[
        bool, typer.Option("--exit-status", help="Exit with the worst verdict: 3 check, 4 error, 5 stop.")
    ] = False,
    state: Annotated[Path | None, _file(help="Keeps the lives under way from one run to the next.")] = None,
    measurements: Measurements = None,
    table: shared.TableName = None,
    joined: Joined = None,
    version: shared.VersionNumber = None,
    workers: Annotated[int | None, _speed(min=1, max=256, help="Cores to use; all by default.")] = None,
    chunk_rows: Annotated[int | None, _speed(min=1, help="Table rows in one piece of work.")] = None,
    scheduler: Annotated[str | None, _speed(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    *,
    reading: shared.Reading,
) -> None:
    """Give each logged cycle a verdict: ok, check, stop or error.

    Without -o, a terminal gets a table and a pipe gets CSV.

    \b
    Example: drsa-expert diagnose line-4 night-shift/ -o shift.html
    """
    from features.tables import table_path
    from knowledge.batch import files, offline
    from knowledge.reports.summary import Summary
    from knowledge.settings.schema import read_options

    if explain is not None and output:
        raise InputError("--explain shows one cycle on the screen. Leave out either it or -o.")
    study, paths = shared.open_study(folder), files.expand(cycles, table)
    model, measured = study.model(version), table_path(measurements) if measurements else None
    options = read_options(model.settings.data.options_for_new_files, **reading)
    if state:
        study.require_free(state)
    journal = offline.BatchJournal(model.follow(), state, joined_lives(joined))
    if output:
        offline.require_replaceable(study, output, [*paths, sheet, state, measured])
        journal.features = offline.KeptFeatures(output, model, options)
    remark(study.remarks_on(model.version))
    stream, remarks, gravest = sys.stdout, list[str](), None  # The bar stands in for sys.stdout meanwhile.
    with ExitStack() as stack:
        stack.callback(remark, remarks)
        # SIGTERM unwinds as Ctrl+C does, so that temporary files are removed.
        earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, earlier)
        chunks = offline.diagnose_files(
            model,
            paths,
            settings=sheet,
            options=options,
            progress=stack.enter_context(progress_bar()),
            remark=remarks.append,
            workers=workers,
            chunk_rows=chunk_rows,
            scheduler=scheduler,
            besides=[output, state],
            measurements=measured,
            journal=journal,
        )
        stack.enter_context(closing(chunks))
        if explain is not None:
            from knowledge.workflows.diagnosed_batch import explained

            verdict, document = explained(study, model, chunks, explain)
        elif output or not stream.isatty():
            summary = offline.write_results(model, chunks, output or stream, study.folder.resolve().name)
        else:
            gravest = (summary := Summary(model)).gravest_table(chunks)
    if explain is not None:
        show(document)
        raise typer.Exit(VERDICT_STATUS[verdict] if exit_status else 0)
    journal.finish()
    if gravest:
        show([gravest, " "])
    if journal.features and journal.features.recalled:
        warn(f"Resumed: {count(journal.features.recalled, 'cycle')} had been measured by an interrupted run.")
    show(summary.blocks(), stderr=True)  # so that a pipe holds the table alone
    if output:
        warn(f"Wrote {output}")
    raise typer.Exit(VERDICT_STATUS[summary.worst] if exit_status else 0)
