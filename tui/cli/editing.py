"""`edit` and `check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from knowledge.base.errors import InputError
from knowledge.base.wording import count, some
from tui.cli import shared
from tui.cli.output import say, table

if TYPE_CHECKING:
    from knowledge.workflows.edit import Draft, Preview
    from knowledge.workflows.types import Kind

Many = list[str] | None


def edit(
    folder: shared.StudyFolder,
    decision: shared.DecisionName = None,
    add: Annotated[
        Many, typer.Option(metavar="RULE", help="Add a rule of your own, as a hard bound.")
    ] = None,
    change: Annotated[Many, typer.Option(metavar='"ID RULE"', help="Replace a rule's text.")] = None,
    note: Annotated[Many, typer.Option(metavar='"ID TEXT"', help="Put a note on a rule.")] = None,
    delete: Annotated[Many, typer.Option(metavar="ID", help="Delete a rule, for good.")] = None,
    disable: Annotated[Many, typer.Option(metavar="ID", help="Switch a rule off.")] = None,
    enable: Annotated[Many, typer.Option(metavar="ID", help="Switch a rule on again.")] = None,
    lock: Annotated[
        Many, typer.Option(metavar="ID", help="Keep a rule as it is when learning again.")
    ] = None,
    unlock: Annotated[Many, typer.Option(metavar="ID", help="Leave a rule to the learner again.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show the effect, and save nothing.")] = False,
    message: shared.Message = "",
) -> None:
    """Change rules, see the effect, and save a version. Any text editor does too.

    \b
    Example: drsa-expert edit line-4 --decision burn --add "IF Fn >= 200 N THEN burn is severe"
    """
    from knowledge.workflows.edit import Draft

    draft = Draft(shared.open_study(folder), decision)
    for text in add or ():
        draft.add(text)
    for text in change or ():
        if not (rule_id := draft.parse(text).id):
            raise InputError('--change needs the id before the rule, as in --change "R3 IF …"')
        draft.change(rule_id, text)
    for text in note or ():
        rule_id, _, words = text.partition(" ")
        draft.annotate(rule_id, words)
    for ids, action, on in (
        (disable, draft.disable, True),
        (enable, draft.disable, False),
        (lock, draft.lock, True),
        (unlock, draft.lock, False),
    ):
        for rule_id in ids or ():
            action(rule_id, on)
    for rule_id in delete or ():
        draft.delete(rule_id)
    finish(draft, preview, message, "edit")


def finish(draft: "Draft", preview: bool, message: str, kind: "Kind") -> None:
    """Show what a draft changes, and save it unless that is all that was asked."""
    _show(draft.preview())
    if preview or not draft.dirty:
        say("Nothing was saved.", "bold")
    else:
        say(f"Saved version {draft.save(message, kind).number}.", "bold")
        shared.note_release(draft.study)


def _show(preview: "Preview") -> None:
    for line in preview.rules[:30]:
        say(line)
    if preview.rules[30:]:
        say(f"and {count(len(preview.rules) - 30, 'more change')}")
    rows = (
        [when, f.rules, f"{f.right:,} of {f.cycles:,}", f.missed_alarms, f.false_alarms, f.uncovered]
        for when, f in (("before", preview.before), ("after", preview.after))
    )
    say("On the learning cycles (not cross-validated):")
    table(["", "rules", "right", "missed alarms", "false alarms", "not covered"], rows, range(1, 6))
    moved = some(f"{c.cycle} ({c.before} → {c.after}; is {c.actual})" for c in preview.cycles)
    say(f"Cycles that change class: {len(preview.cycles):,}{f': {moved}' if moved else ''}")


def check(
    folder: shared.StudyFolder,
    strict: Annotated[bool, typer.Option("--strict", help="Count notes as problems too.")] = False,
) -> None:
    """Look for contradictions, idle rules and changed settings. Exit status 1 if there is a problem.

    \b
    Example: drsa-expert check line-4
    """
    from knowledge.workflows import check as audit
    from tui.cli.output import progress_bar

    study = shared.open_study(folder)
    with progress_bar() as progress:
        issues = audit.check(study, progress)
    problems = sum(issue.serious for issue in issues)
    for issue in issues[: problems + 30]:
        place = f"{issue.decision}: " if issue.decision else ""
        say(
            f"{'problem' if issue.serious else 'note'}: {place}{issue.message}",
            "red" if issue.serious else "",
        )
    say(f"{count(problems, 'problem')}, {count(len(issues) - problems, 'note')}.", "bold")
    if problems or (strict and issues):
        raise typer.Exit(1)
