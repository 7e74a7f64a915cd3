"""Asking for a file or a folder: to open, to read cycles from, or to export to."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from knowledge.base.errors import InputError
from knowledge.base.files import safe_name, write_whole
from knowledge.base.wording import some
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.file import SETTINGS_FILE
from knowledge.settings.schema import Settings
from knowledge.study import Study
from knowledge.workflows.create.proposal import likely_sheets
from knowledge.workflows.diagnosed_batch import CycleFiles
from knowledge.workflows.exchange import FORMATS, export
from tui.app.handlers import Guarded, T
from tui.app.looks import QUIET, Part
from tui.app.parts.dialogs import Blank, Choice, Dialog, Form, ask, confirm_loss
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note, TextField


def is_study(folder: str | Path) -> bool:
    """Whether a folder holds a study. One that can't be read does not."""
    return os.path.isfile(Path(folder, SETTINGS_FILE))  # noqa: PTH113 (never raises)


def typed_path(text: str) -> Path:
    """A typed or pasted path. A file manager puts quotes around the one that it copies."""
    if not (text := text.strip().strip('"')):
        raise InputError("type a path")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (leaves an unknown ~name alone)


def existing(path: Path) -> Path:
    """Refuse a path that leads nowhere."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path


def places(typed: str) -> list[str]:
    """What a half-typed path could lead to: first folders, which end in a slash. Hidden ones must be asked for."""
    folder, begun = os.path.split(typed_path(typed + "*"))
    begun = begun.removesuffix("*").casefold()
    try:
        with os.scandir(folder or ".") as entries:
            found = [
                str(Path(folder, entry.name)) + (os.sep if entry.is_dir() else "")
                for entry in entries
                if entry.name.casefold().startswith(begun) and (begun or not entry.name.startswith("."))
            ]
    except (OSError, ValueError):
        return []
    return sorted(found, key=lambda place: (not place.endswith(os.sep), place.casefold()))


def _name(place: str) -> Part:
    return (Path(place).name + os.sep, "blue") if place.endswith(os.sep) else Path(place).name


class PathDialog(Dialog[Path]):
    """A typed path, above what it could lead to. `check` may refuse it with an InputError."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "app.focus_next", show=False)]

    hint = "↓ browse · enter accept"

    def __init__(
        self, heading: str, words: str, start: str = "", check: Callable[[Path], object] = existing
    ) -> None:
        super().__init__(heading)
        self.words, self.start, self.check = words, start, check

    def body(self) -> ComposeResult:
        yield Note(self.words, classes="lead")
        yield TextField(self.start, "Type a path, or choose below")
        yield Listing(header=False)

    @on(events.Mount)
    @on(Input.Changed)
    def _list(self) -> None:
        self.object()
        typed = self.query_one(Input).value
        up = str(Path(os.path.dirname(typed), "..")) + os.sep  # noqa: PTH120 (pathlib drops a closing slash)
        remark = ListColumn("", lambda place: ("study" if is_study(place) else "", QUIET))
        self.query_one(Listing).show([ListColumn("", _name, stretch=True), remark], [*places(typed), up], 0)

    def on_listing_chosen(self, event: Listing.Chosen) -> None:
        line, is_folder = self.query_one(Input), event.item.endswith(os.sep)
        line.value = os.path.normpath(event.item) + (os.sep if is_folder else "")
        line.cursor_position = len(line.value)
        if not is_folder or (is_study(event.item) and self.check is Study):
            self.action_accept()

    def answer(self) -> Path:
        path = typed_path(self.query_one(Input).value)
        self.check(path)
        return path


async def ask_for_cycles(
    heading: str, settings: Settings, start: str = "", measured: bool = False
) -> CycleFiles:
    """Ask for the cycles; then for a sheet if recordings need one, and for the lab's file if `measured`."""
    recipe, blanks = settings.recordings, {}
    recordings = ", a recording, or a folder of them" if recipe else ""
    path = await ask(PathDialog(heading, f"A table with a row for each cycle{recordings}.", start))
    if recipe and recipe.settings:
        likeliest = next(map(str, likely_sheets(path)), "") if path.is_dir() else ""
        blanks["sheet"] = Blank("A sheet with each cycle's settings", likeliest, "none, if the file has them")
    if measured:
        blanks["measurements"] = Blank("A file of ids and measurements", "", "none, if the cycles have them")

    def files(*typed: str) -> CycleFiles:
        given = {kind: text for kind, text in zip(blanks, typed, strict=True) if text}
        return CycleFiles(path, **{kind: existing(typed_path(text)) for kind, text in given.items()})

    return await ask(Form(f"With {path.name}", list(blanks.values()), files)) if blanks else files()


async def write_file(asker: Guarded, where: PathDialog, write: Callable[[Path], T], what: str = "") -> T:
    """Ask for a path, and once more if a file is there already. Then `write` to it, and say so."""
    path = await ask(where)
    if path.exists():
        await confirm_loss("Replace the file?", f"{path} is there already.", "Replace")
    result = await asker.jobs.run(path, f"Writing {path.name}", lambda _: write(path))
    asker.announce(f"Wrote {what} to {path}." if what else f"Wrote {path}.")
    return result


_FORMS = {
    "card": "one page for the operator, with all decisions",
    "text": "for an expert to read",
    "markdown": "for a wiki or a report",
    "json": "for other programs",
    "ruleml": "for ruleLearn",
    "jmaf": "for jMAF",
}


async def export_rules(asker: Guarded, study: Study, snapshot: Snapshot, decision: str) -> None:
    """Write a version's card, or one decision's rules in a format of the user's choice."""
    form = await ask(Choice("Export as", _FORMS))
    subject = None if form == "card" else decision

    def write(path: Path) -> str:
        exported = export(study, snapshot, form, subject, path)
        write_whole(path, exported.text.encode())
        return some(exported.losses)

    words = f"The rules of {subject}." if subject else "The card, as an .html file or as text."
    name = safe_name(subject or "card") + FORMATS[form]
    where = PathDialog(f"Export version {snapshot.number}", words, name, study.require_free)
    if losses := await write_file(asker, where, write):
        asker.announce(losses, "warning")
