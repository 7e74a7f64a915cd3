"""`demo` and `tui`."""

from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from knowledge.base.wording import brief, count, listed
from tui.cli import shared
from tui.cli.output import VERDICT_STYLES, progress_bar, say, show

if TYPE_CHECKING:
    from knowledge.learning.snapshot import Snapshot
    from knowledge.policy.result import Diagnosis


def demo(
    folder: Annotated[Path | None, Argument(help="A new folder, which becomes the study.")] = None,
    live: Annotated[
        bool, Option("--live", help="Watch a simulated grinder over OPC UA, until Ctrl+C.")
    ] = False,
) -> None:
    """Do the whole job on simulated recordings of plunge grinding.

    \b
    Example: drsa-expert demo my-demo
    """
    from knowledge.workflows.demo import create_demo, fresh_cycles, unused_folder
    from knowledge.workflows.learn import learn

    shared.announce_compiling()
    folder = folder or unused_folder()
    say("All data in this demo is simulated. Its figures say nothing about a real machine.\n", "bold")
    if live:
        from tui.cli.diagnosing import live_demo

        return live_demo(folder)
    with progress_bar() as progress:
        made = create_demo(folder, progress)
    study, (fresh, sheet) = made.study, fresh_cycles(folder)
    say(f"Made the study {folder} from {count(len(made.snapshot.cases), 'recording')} of {made.lives}.")
    with progress_bar() as progress:
        snapshot, _ = learn(study, message="Learned from simulated recordings", progress=progress)
    _show_rules(snapshot, folder)
    _show_figures(snapshot)
    _show_lives(study.model().diagnose_recording(fresh, sheet))
    program = shared.program()
    say(f"\nA report of them: {program} diagnose {folder} {fresh} --settings {sheet} -o shift.html")
    say(f"All figures:      {program} evaluate {folder}")
    say(f"Open the app:     {program} tui {folder}", "bold")


def _show_rules(snapshot: "Snapshot", folder: Path) -> None:
    from knowledge.exchange.rules import export_rules

    say(f"\nSaved version {snapshot.number}, with its rules in {folder / 'rules'}", "bold")
    for name, book in snapshot.books.items():
        say(f"  {name}: {count(len(book.active), f'{book.kind} rule')}")
    say(f"  Predictors for {listed([*snapshot.settings.targets, 'the cycles left'])}")
    say(f"  {snapshot.promise}")
    say("\nThe page for burn", "bold")
    for line in export_rules(snapshot, "text", "burn").text.splitlines():
        if " THEN " in line or line.startswith("OTHERWISE"):
            say(f"  {line}")


def _show_figures(snapshot: "Snapshot") -> None:
    from knowledge.analysis.evaluation.cross_validation import evaluate
    from knowledge.reports.evaluation import escapes_sentence

    with progress_bar() as progress:
        evaluation = evaluate(snapshot, progress)
    say("\nOn wheels that were held out from learning", "bold")
    show([("  ", *escapes_sentence(evaluation))])
    if lives := evaluation.lives:
        errors = brief(lives.rmse, 2), brief(lives.rmse_by_age, 2)
        say(f"  The cycles left were off by {errors[0]} (RMSE); the age alone gives {errors[1]}.")


def _show_lives(diagnoses: list["Diagnosis"]) -> None:
    """A line for each stretch of cycles with one verdict, and each cycle of the wheel that is still in use."""
    say("\nFresh simulated cycles", "bold")
    for life, own in groupby(diagnoses, attrgetter("life")):
        say(f"  {life}")
        is_running = life == diagnoses[-1].life
        for _, stretch in groupby(own, attrgetter("age" if is_running else "verdict")):
            first, *others = stretch
            ages = f"{first.age}-{others[-1].age}" if others else f"{first.age}"
            words = "; ".join(filter(None, [first.cause, is_running and first.outlook]))
            say(f"    {ages:>5}  {first.verdict:<5}  {words}".rstrip(), VERDICT_STYLES[first.verdict])


def tui(
    folder: Annotated[Path | None, Argument(metavar="[STUDY]", help="The study to open.")] = None,
) -> None:
    """Open the app, to work on a study beside the process expert.

    \b
    Example: drsa-expert tui line-4
    """
    from tui.app.application import run

    run(folder)
