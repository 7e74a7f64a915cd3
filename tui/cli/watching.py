"""`watch`: verdicts as the logger writes."""

import signal
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from tui.cli import shared
from tui.cli.diagnosing import Sheet
from tui.cli.output import warn


def watch(
    folder: shared.StudyFolder,
    watched: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where the logger writes.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The log; FOLDER/verdicts.jsonl by default."),
    ] = None,
    settings: Sheet = None,
    on_stop: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="Run on each stop, without a shell. {cycle} and {reason} are filled in."
        ),
    ] = None,
    settle: Annotated[float, typer.Option(min=0, help="Seconds for which a file must be still.")] = 0.3,
    patience: Annotated[
        float,
        typer.Option(min=0, help="Seconds to wait for a file that looks unfinished, or for its settings."),
    ] = 10.0,
    version: shared.VersionNumber = None,
    code_page: shared.CodePage = None,
    decimal: shared.Decimal = None,
    worksheet: shared.Worksheet = None,
    header_row: shared.HeaderRow = None,
) -> None:
    """Diagnose each new recording in a folder, until Ctrl+C.

    Each cycle gets one JSON line in the log, also across restarts.

    \b
    Example: drsa-expert watch line-4 incoming --on-stop "halt-line {cycle}"
    """
    from knowledge.workflows.reading import read_options
    from knowledge.workflows.watch import Alarm, Watcher
    from tui.cli import verdicts

    def remark(text: str) -> None:
        warn(f"Note: {text}")

    def ready() -> None:
        warn(
            f"Watching {watched} with {verdicts.version_in_use(watcher.model)}. Verdicts go to {watcher.log}."
        )

    alarm = None if on_stop is None else Alarm(on_stop, remark)
    given = {"code_page": code_page, "decimal": decimal, "worksheet": worksheet, "header_row": header_row}
    study = shared.open_study(folder)
    watcher = Watcher(
        study,
        watched,
        log=output,
        settings=settings,
        version=version,
        options=lambda own: read_options(own, **given),
        alarm=alarm,
        settle=settle,
        patience=patience,
        remark=remark,
    )
    shared.note_changed_settings(study, watcher.model.version)
    stop = Event()
    # A signal only asks for the end, so that it never falls between a command and its line.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    for record in watcher.run(stop, ready):
        verdicts.show_line(record)
    if alarm:
        alarm.close()
