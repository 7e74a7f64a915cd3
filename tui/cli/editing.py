"""`edit`, `bands`, `check`, `export` and `import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from knowledge.base.errors import InputError
from knowledge.base.wording import count
from tui.cli import shared
from tui.cli.output import deliver, progress_bar, say, show, warn
from tui.cli.shared import Many, Text, output_option

if TYPE_CHECKING:
    from knowledge.analysis.editing.bands import Bands
    from knowledge.analysis.evaluation.differences import PreviewCycles
    from knowledge.study.draft import Draft
    from knowledge.study.version import Kind

OnlyPreview = Annotated[bool, Option("--preview", help="Show the effect, and save nothing.")]
OneDecision = Annotated[Text, Option(metavar="NAME", help="Only this decision.")]
HeldCycle = Annotated[Text, Option(metavar="ID", help="Hold other values as in this learning cycle.")]
_MOST_LINES = 30


def edit(
    folder: shared.StudyFolder,
    decision: shared.DecisionName = None,
    move: Annotated[
        Many, Option(metavar="LIMIT", help='Move a limit of the bands, as in "Fn stop from 120".')
    ] = None,
    cycle: HeldCycle = None,
    add: Annotated[Many, Option(metavar="RULE", help="Add your own rule, a hard bound.")] = None,
    change: Annotated[Many, Option(metavar='"ID RULE"', help="Replace a rule's text.")] = None,
    note: Annotated[Many, Option(metavar='"ID TEXT"', help="Put a note on a rule.")] = None,
    instruct: Annotated[
        Many, Option(metavar='"ID TEXT"', help="Say what the operator is to do when a rule fires.")
    ] = None,
    delete: Annotated[Many, Option(metavar="ID", help="Delete a rule, for good.")] = None,
    disable: Annotated[Many, Option(metavar="ID", help="Switch a rule off.")] = None,
    enable: Annotated[Many, Option(metavar="ID", help="Switch a rule on again.")] = None,
    lock: Annotated[Many, Option(metavar="ID", help="Have learning keep a rule as it is.")] = None,
    unlock: Annotated[Many, Option(metavar="ID", help="Leave a rule to the learner again.")] = None,
    preview: OnlyPreview = False,
    on: Annotated[list[Path] | None, Option(metavar="FILE", help="Show the effect on these cycles.")] = None,
    settings: Annotated[
        Path | None, Option(metavar="SHEET", help="The settings of the recordings given with --on.")
    ] = None,
    message: shared.Message = "",
) -> None:
    """Change rules, see the effect, and save a version. Any text editor does too.

    \b
    Example: drsa-expert edit line-4 --decision burn --add "IF Fn >= 200 N THEN burn is severe"
    Example: drsa-expert edit line-4 --decision burn --move "Fn stop from 120" --preview
    """
    from knowledge.analysis.editing.moving import parse_move
    from knowledge.study.draft import Draft
    from knowledge.workflows.edit import cycles_in

    draft = Draft(shared.open_study(folder), decision)
    for text in add or ():
        draft.add(text)
    for text in change or ():
        if not (rule_id := draft.parse(text).id):
            raise InputError('--change needs the id before the rule, as in --change "R3 IF …"')
        draft.change(rule_id, text)
    for texts, put in ((note, draft.annotate), (instruct, draft.instruct)):
        for text in texts or ():
            rule_id, _, words = text.strip().partition(" ")
            put(rule_id.rstrip(":"), words)
    for switch, to_set, to_clear in ((draft.disable, disable, enable), (draft.lock, lock, unlock)):
        for rule_id in to_set or ():
            switch(rule_id, True)
        for rule_id in to_clear or ():
            switch(rule_id, False)
    for rule_id in delete or ():
        draft.delete(rule_id)
    # The limits move last, since any other edit may shift the margin of the escape rate.
    moves = [parse_move(text) for text in move or ()]
    draft.move_limits(moves, cycle)
    for attribute in dict.fromkeys(attribute for attribute, _, _ in moves):
        _show_move(draft, attribute, cycle)
    with progress_bar() as progress:
        cycles = cycles_in(draft, on, settings, progress) if on else None
    finish(draft, preview, message, "edit", cycles)


def _show_move(draft: "Draft", attribute: str, cycle: str | None) -> None:
    from knowledge.analysis.editing.bands import page_bands

    (before,) = page_bands(draft.base, draft.decision, attribute, cycle)
    (after,) = draft.bands(attribute, cycle)
    say(f"before  {before.text}")
    say(f"after   {_in_words(after)}", "bold")
    if draft.decision not in draft.base.rules:
        return
    (together,) = page_bands(draft.snapshot, None, attribute, cycle)
    if together.text != after.text:
        say(f"With the rules of the other decisions, {together.text}")


def finish(
    draft: "Draft", preview: bool, message: str, kind: "Kind", cycles: "PreviewCycles | None" = None
) -> None:
    """Show what a draft changes, and save it unless that is all that was asked."""
    from knowledge.reports.versions import preview_blocks

    show(preview_blocks(draft.preview(cycles=cycles)))
    if preview or not draft.dirty:
        say("Nothing was saved.", "bold")
    else:
        say(f"Saved version {draft.save(message, kind).number}.", "bold")
        shared.note_release(draft.study)


def bands(
    folder: shared.StudyFolder,
    attribute: Annotated[
        Text, Argument(help="An input or a formula. By default, each that a rule tests.")
    ] = None,
    decision: OneDecision = None,
    cycle: HeldCycle = None,
    version: shared.VersionNumber = None,
) -> None:
    """Show where the rules' verdict changes along an attribute, with the others as in a usual cycle.

    \b
    Example: drsa-expert bands line-4 Fn
    """
    from knowledge.analysis.editing.bands import page_bands
    from knowledge.settings.sections import NORMAL_PAGE

    snapshot = shared.open_study(folder).snapshot(version)
    decisions = snapshot.settings.decisions
    deciding = [name for name, spec in decisions.items() if not spec.only_informs]
    names = [snapshot.settings.page(decision)] if decision or not deciding else deciding
    pages = {name: page_bands(snapshot, name, attribute, cycle) for name in names}
    if len(pages) > 1:
        pages = {name: found for name, found in pages.items() if any(each.limits for each in found)}
        pages["All decisions together"] = page_bands(snapshot, None, attribute, cycle) if attribute else []
    if not decision and NORMAL_PAGE not in pages:
        # Beside a decision's rules, the limits of what is normal matter where they are alone, or a person's.
        own = {band.attribute for band in snapshot.policy.bands if band.rule or snapshot.normal.is_alone}
        normal = page_bands(snapshot, NORMAL_PAGE, attribute)
        pages[NORMAL_PAGE] = [each for each in normal if each.attribute.name in own]
    held = f"cycle {cycle}" if cycle else "a usual good cycle"
    say(f"Version {snapshot.number}, with the other values as in {held}")
    for name, found in pages.items():
        if found:
            say(name, "bold")
        for each in found:
            say(f"  {_in_words(each)}")
    if not cycle and not any(each.limits for found in pages.values() for each in found):
        say("No value alone changes that cycle's verdict. --cycle ID starts from one nearer to a fault.")


def _in_words(bands: "Bands") -> str:
    return f"{bands.text} ({bands.unfamiliar_text})" if bands.unfamiliar_text else bands.text


def check(
    folder: shared.StudyFolder,
    strict: Annotated[bool, Option("--strict", help="Count notes as problems too.")] = False,
    source: Annotated[Text, Option(metavar="URL", help="Try this source, as `watch` takes it.")] = None,
    publish: Annotated[Many, Option(metavar="URL", help="Try this sink.")] = None,
    table: shared.TableName = None,
) -> None:
    """Look for contradictions, idle rules and changed settings, and try the line's connections.

    Exit status 1 if there is a problem.

    \b
    Example: drsa-expert check line-4
    """
    from knowledge.workflows import versions as audit
    from knowledge.workflows.watch import try_connections

    study = shared.open_study(folder)
    with progress_bar() as progress:
        working, faults = try_connections(study, source, publish, table)
        issues = faults + audit.check(study, progress)
    for connection in working:
        say(f"{connection} works.")
    problems = sum(issue.serious for issue in issues)
    for issue in issues[: problems + _MOST_LINES]:
        kind, style = ("problem", "red") if issue.serious else ("note", "")
        say(": ".join(filter(None, [kind, issue.decision, issue.message])), style)
    say(f"{count(problems, 'problem')}, {count(len(issues) - problems, 'note')}.", "bold")
    if problems or (strict and issues):
        raise Exit(1)


def export(
    folder: shared.StudyFolder,
    decision: OneDecision = None,
    form: Annotated[
        Literal["text", "card", "markdown", "json", "ruleml", "jmaf"] | None,
        Option("--format", help="By default that of the file's suffix, or text."),
    ] = None,
    output: Annotated[Path | None, output_option(help="Else it is printed.")] = None,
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
    with shared.errors_as_notes():
        if version is None and study.released() not in (None, snapshot.number):
            warn(f"Note: this is version {snapshot.number}, and the line uses version {study.released()}.")


def import_rules(
    folder: shared.StudyFolder,
    file: Annotated[Path, Argument(help="RuleML, or a .rules file of jMAF, ruleLearn or this program.")],
    decision: shared.DecisionName = None,
    preview: OnlyPreview = False,
    message: shared.Message = "",
) -> None:
    """Replace a decision's learned rules with those of a file. Your own rules stay.

    \b
    Example: drsa-expert import line-4 burn.xml
    """
    from knowledge.workflows.exchange import import_draft

    study = shared.open_study(folder)
    with progress_bar() as progress:
        draft = import_draft(study, file, decision, progress)
    finish(draft, preview, message or f"Imported {file.name}", "import")
