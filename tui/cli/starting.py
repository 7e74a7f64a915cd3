"""`demo` and `tui`."""

from pathlib import Path
from typing import Annotated

import typer

from tui.cli import shared
from tui.cli.output import VERDICT_STYLES, progress_bar, say


def demo(
    folder: Annotated[Path | None, typer.Argument(help="A new folder, which becomes the study.")] = None,
) -> None:
    """Do the whole job on simulated recordings of plunge grinding.

    \b
    Example: drsa-expert demo my-demo
    """
    from knowledge.workflows.demo import create_demo, unused_folder
    from knowledge.workflows.evaluate import evaluate
    from knowledge.workflows.exchange import export_rules
    from knowledge.workflows.learn import learn
    from tui.cli.creating import show_created
    from tui.cli.figures import show_evaluation
    from tui.cli.learning import show_learned

    shared.announce_compiling()
    folder = folder or unused_folder()
    say("All data in this demo is simulated. Its figures say nothing about a real machine.\n", "bold")
    with progress_bar() as progress:
        made = create_demo(folder, progress)
    study = made.created.study
    show_created(made.created)
    with progress_bar() as progress:
        snapshot, _ = learn(study, message="Learned from simulated recordings", progress=progress)
    say()
    show_learned(study, snapshot)
    say("\n" + export_rules(snapshot, "text", "burn").text)
    with progress_bar() as progress:
        evaluation = evaluate(snapshot, progress)
    show_evaluation(evaluation)
    say("\nFresh simulated cycles", "bold")
    for diagnosis in study.model().diagnose_recording(made.fresh, made.fresh_settings):
        say(f"  {diagnosis.cycle}  {diagnosis.reason}", VERDICT_STYLES[diagnosis.verdict])
    program = shared.program()
    say(
        f"\nA report of them: {program} diagnose {folder} {made.fresh} --settings {made.fresh_settings} -o shift.html"
    )
    say(f"Open the app:     {program} tui {folder}", "bold")


def tui(
    folder: Annotated[Path | None, typer.Argument(metavar="[STUDY]", help="The study to open.")] = None,
) -> None:
    """Open the app, to work on a study beside the process expert.

    \b
    Example: drsa-expert tui line-4
    """
    from tui.app import run

    run(folder)
