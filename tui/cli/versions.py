"""`history`, `diff`, `restore`, `release` and `merge`."""

from typing import Annotated

import typer

from knowledge.base.errors import InputError
from knowledge.reports.document import Span, Table
from tui.cli import shared
from tui.cli.output import say, show, warn


def history(folder: shared.StudyFolder) -> None:
    """List the saved versions.

    \b
    Example: drsa-expert history line-4
    """
    study = shared.open_study(folder)
    released = None
    try:
        released = study.released()
        study.latest()
    except InputError as error:  # A half-typed rule or a damaged file is no reason to hide the past.
        warn(f"Note: {error}")
    versions, faults = study.history.readable()
    if not versions and not faults:
        say(f"No version yet. Next: drsa-expert learn {folder}")
        return
    rows = {number: ["damaged", "", "", "", "", "", fault] for number, fault in faults.items()}
    for v in versions:
        state, time = "released" if v.number == released else "", f"{v.time:%Y-%m-%d %H:%M}"
        rows[v.number] = [state, v.digest, time, v.author, v.kind, str(v.rules), v.message]
    headings = ["version", "", "digest", "time", "author", "by", "rules", "message"]
    listed = Table(
        headings, [[str(number), *rows[number]] for number in sorted(rows)], (0, 6), most=len(rows)
    )
    releases = [
        [str(r.number), r.digest, f"{r.time:%Y-%m-%d %H:%M}", r.author, r.approver, r.message]
        for r in study.history.releases()
    ]
    headings = ["version", "digest", "time", "released by", "approved by", "message"]
    show([listed, Table(headings, releases, (0,), "Releases", most=len(releases))])


def diff(
    folder: shared.StudyFolder,
    old: Annotated[int | None, typer.Argument(help="By default, the one before NEW.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the latest.")] = None,
) -> None:
    """What changed between two versions, in terms of rules and cycles.

    \b
    Example: drsa-expert diff line-4 3 5
    """
    from knowledge.reports.versions import difference_blocks
    from knowledge.workflows.versions import version_difference

    study = shared.open_study(folder)
    new = study.snapshot(new).number
    if old is None and new == 1:
        say("Version 1 is the first, so there is nothing to compare it with.")
        return
    old = new - 1 if old is None else old
    changes = difference_blocks(version_difference(study, old, new))
    show([Span(f"From version {old} to version {new}", "strong"), *changes])


def restore(
    folder: shared.StudyFolder,
    number: Annotated[int, typer.Argument(metavar="VERSION", help="The version to bring back.")],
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
    number: Annotated[int | None, typer.Argument(metavar="[VERSION]", help="By default, the latest.")] = None,
    message: shared.Message = "",
    approver: Annotated[str, typer.Option(metavar="NAME", help="Who approved it.", show_default=False)] = "",
    force: Annotated[bool, typer.Option("--force", help="Release it despite its problems.")] = False,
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
