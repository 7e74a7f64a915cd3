"""`history`, `diff`, `restore` and `release`."""

from typing import Annotated

import typer

from knowledge.base.errors import InputError
from tui.cli import shared
from tui.cli.output import say, table, warn


def history(folder: shared.StudyFolder) -> None:
    """List the saved versions.

    \b
    Example: drsa-expert history line-4
    """
    study = shared.open_study(folder)
    try:
        study.latest()
    except InputError as error:  # A half-typed rule is no reason to hide the past.
        warn(f"Note: a hand edit is not recorded yet. {error}")
    released = study.released()
    versions = [study.history.version(number) for number in study.history.numbers()]
    if not versions:
        say(f"No version yet. Next: drsa-expert learn {folder}")
        return
    rows = (
        [
            v.number,
            "released" if v.number == released else "",
            f"{v.time:%Y-%m-%d %H:%M}",
            v.author,
            v.kind,
            sum(figures.rules for figures in v.figures.values()),
            v.data[:8],
            v.message,
        ]
        for v in versions
    )
    table(["version", "", "time", "author", "by", "rules", "data", "message"], rows, (0, 5))


def diff(
    folder: shared.StudyFolder,
    old: Annotated[int | None, typer.Argument(help="By default, the one before NEW.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the latest.")] = None,
) -> None:
    """What changed between two versions, in terms of rules and cycles.

    \b
    Example: drsa-expert diff line-4 3 5
    """
    from knowledge.workflows.versions import difference

    study = shared.open_study(folder)
    after = study.snapshot(new)
    if old is None and after.number == 1:
        say("Version 1 is the first, so there is nothing to compare it with.")
        return
    before = study.snapshot(after.number - 1 if old is None else old)
    say(f"From version {before.number} to version {after.number}", "bold")
    say("\n".join(difference(before, after).lines()))


def restore(
    folder: shared.StudyFolder,
    number: Annotated[int, typer.Argument(metavar="VERSION", help="The version to bring back.")],
    message: shared.Message = "",
) -> None:
    """Bring an earlier version back, as a new one, with its rules and study.toml.

    \b
    Example: drsa-expert restore line-4 3
    """
    study = shared.open_study(folder)
    restored = study.restore(number, message)
    say(f"Saved version {restored.number}, a copy of version {number}.")
    if (kept := study.settings_before(restored.number)).exists():
        say(f"Your unlearned changes to study.toml are kept in {kept}.")
    shared.note_release(study)


def release(
    folder: shared.StudyFolder,
    number: Annotated[int | None, typer.Argument(metavar="[VERSION]", help="By default, the latest.")] = None,
) -> None:
    """Mark the version that `diagnose` and `watch` use, whatever is edited later.

    \b
    Example: drsa-expert release line-4
    """
    study = shared.open_study(folder)
    say(f"Version {study.release(number)} is released.")
