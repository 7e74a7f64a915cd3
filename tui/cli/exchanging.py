"""`export` and `import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tui.cli import shared
from tui.cli.output import deliver, warn


def export(
    folder: shared.StudyFolder,
    decision: Annotated[str | None, typer.Option(metavar="NAME", help="Only this decision.")] = None,
    form: Annotated[
        Literal["text", "card", "markdown", "json", "ruleml", "jmaf"] | None,
        typer.Option("--format", help="By default that of the file's suffix, or text."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, standard output.")
    ] = None,
    version: shared.VersionNumber = None,
) -> None:
    """Write the rules for people or for other tools, or the operator's card.

    \b
    Example: drsa-expert export line-4 --format card -o card.html
    """
    from knowledge.workflows.exchange import export as exported_as

    study = shared.open_study(folder)
    snapshot = study.snapshot(version)
    if output:
        study.require_free(output)
    exported = exported_as(study, snapshot, form, decision, output)
    deliver(exported.text, output)
    for loss in exported.losses:
        warn(f"Note: {loss}")
    if version is None and study.released() not in (None, snapshot.number):
        warn(f"Note: this is version {snapshot.number}, and the line uses version {study.released()}.")


def import_rules(
    folder: shared.StudyFolder,
    file: Annotated[
        Path, typer.Argument(help="RuleML, or a .rules file of jMAF, ruleLearn or this program.")
    ],
    decision: shared.DecisionName = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show the effect, and save nothing.")] = False,
    message: shared.Message = "",
) -> None:
    """Replace a decision's learned rules with those of a file. Your own rules stay.

    \b
    Example: drsa-expert import line-4 burn.xml
    """
    from knowledge.workflows.exchange import import_draft
    from tui.cli.editing import finish
    from tui.cli.output import progress_bar

    study = shared.open_study(folder)
    with progress_bar() as progress:
        draft = import_draft(study, file, decision, progress)
    finish(draft, preview, message or f"Imported {file.name}", "import")
