"""`window`: which settings make good parts."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tui.cli import shared
from tui.cli.output import progress_bar, remark, show, warn
from tui.cli.shared import Many, Text, number, output_option, pairs


def window(
    folder: shared.StudyFolder,
    output: Annotated[Path | None, output_option(help="A report (.html), or the grid (.csv, .xlsx).")] = None,
    varies: Annotated[
        Many, Option(metavar="SETTING", help="Nobody chooses this; the window must hold for all its values.")
    ] = None,
    fix: Annotated[Many, Option(metavar="SETTING=VALUE", help="Keep a setting at this value.")] = None,
    maximise: Annotated[
        Many, Option(metavar="FORMULA", help='More is better: "feed", or "feed * depth".')
    ] = None,
    limit: Annotated[
        Text, Option(metavar="SHARE", help="The most scrap to recommend; 0.05 or 5% by default.")
    ] = None,
    version: shared.VersionNumber = None,
) -> None:
    """Show which settings make good parts, and when to dress.

    \b
    Example: drsa-expert window line-4 --varies mandrel --maximise Qw -o window.html
    """
    from knowledge.analysis.window.window import operating_window
    from knowledge.reports.window import window_document
    from knowledge.workflows.window import require_window_file, write_window

    study = shared.open_study(folder)
    if output:
        require_window_file(study, output)
    snapshot = study.snapshot(version)
    if version is None:
        remark(study.remarks_on(snapshot.number))
    with progress_bar() as progress:
        found = operating_window(
            snapshot,
            varies=varies or (),
            fixed=pairs("--fix", fix, "SETTING=VALUE"),
            maximise=maximise or (),
            limit=None if limit is None else _share(limit),
            progress=progress,
        )
    show(window_document(found, evidence=not output))
    if output:
        write_window(study, found, output)
        warn(f"Wrote {output}")


def _share(typed: str) -> float:
    return number("--limit", typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
