"""`history`, `diff`, `restore`, `release` and `merge`."""

from typing import Annotated

from typer import Argument, Option

from knowledge.reports.document import Span
from tui.cli import shared
from tui.cli.output import say, show


def history(folder: shared.StudyFolder) -> None:
    """List the saved versions.

    \b
    Example: drsa-expert history line-4
    """
    from knowledge.reports.versions import release_table, version_table

    study, released = shared.open_study(folder), None
    with shared.errors_as_notes():  # A half-typed rule or a damaged file is no reason to hide the past.
        released = study.released()
        study.latest()
    if study.history.numbers():
        show([version_table(study.history, released), release_table(study.history)])
    else:
        say(f"No version yet. Next: drsa-expert learn {folder}")


def diff(
    folder: shared.StudyFolder,
    old: Annotated[int | None, Argument(help="By default, the one that NEW was built on.")] = None,
    new: Annotated[int | None, Argument(help="By default, the latest.")] = None,
) -> None:
    """What changed between two versions, in terms of rules and cycles.

    \b
    Example: drsa-expert diff line-4 3 5
    """
    from knowledge.reports.versions import difference_blocks
    from knowledge.workflows.versions import version_difference

    study = shared.open_study(folder)
    new = study.snapshot(new).number
    old = study.history.version(new).parent if old is None else old
    if old is None:
        say(f"Version {new} is the first, so there is nothing to compare it with.")
    else:
        changes = difference_blocks(version_difference(study, old, new))
        show([Span(f"From version {old} to version {new}", "strong"), *changes])


def restore(
    folder: shared.StudyFolder,
    number: Annotated[int, Argument(metavar="VERSION", help="The version to bring back.")],
    message: shared.Message = "",
) -> None:
    """Bring an earlier version back, as a new one, with its rules and study.toml.

    \b
    Example: drsa-expert restore line-4 3
    """
    from knowledge.workflows import versions

    study = shared.open_study(folder)
    say(versions.restore(study, number, message))
    shared.note_release(study)


def release(
    folder: shared.StudyFolder,
    number: Annotated[int | None, Argument(metavar="[VERSION]", help="By default, the latest.")] = None,
    message: shared.Message = "",
    approver: Annotated[str, Option(metavar="NAME", help="Who approved it.", show_default=False)] = "",
    force: Annotated[bool, Option("--force", help="Release it despite its problems.")] = False,
) -> None:
    """Mark the version that `diagnose` and `watch` use, whatever is edited later.

    \b
    Example: drsa-expert release line-4 -m "Agreed at the Monday meeting"
    """
    study = shared.open_study(folder)
    snapshot = study.snapshot(study.release(number, message, force=force, approver=approver))
    say(f"Version {snapshot.number} is released. Its digest is {snapshot.digest}.", "bold")
    say(snapshot.promise)


def merge(folder: shared.StudyFolder, message: shared.Message = "") -> None:
    """After a git merge of two clones that both saved: join their work in a new version.

    \b
    Example: drsa-expert merge line-4
    """
    from knowledge.study.clones import merge_clones

    study = shared.open_study(folder)
    merged, remarks = merge_clones(study, message)
    say(f"Saved version {merged.number}, with the edits of both clones.", "bold")
    for remark in remarks:
        say(f"  {remark}")
    shared.note_release(study)
