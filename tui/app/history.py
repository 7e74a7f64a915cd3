"""History: every saved version, and what changed between any two."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from knowledge.base.progress import Progress
from knowledge.base.wording import count
from knowledge.workflows.diff import version_difference
from knowledge.workflows.types import Version
from tui.app.failures import on
from tui.app.looks import KEY, QUIET, Part
from tui.app.parts.dialogs import confirm
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, entitle
from tui.app.view import NOT_LEARNED, ChangeOrdered, View

_MOST_LINES = 300


def _styled(line: str) -> Part:
    if not line.startswith(" "):
        return line, "bold"
    kind = line.split()[1]
    return line, {"added:": "green", "removed:": "red"}.get(kind, "")


class HistoryView(View):
    HELP = """
    ## History
    A **version** holds all that a verdict depends on, and is never rewritten. Below the list is what changed
    from the version before; mark a version to compare any other with that one.

    **Restore** saves an earlier version again as the newest. **Release** puts a version on the line: from then
    on diagnoses use it, whatever is edited or learned, until another is released.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "space", "mark", "Compare from here", tooltip="Compare other versions with this one, or stop"
        ),
        Binding("r", "restore", "Restore", tooltip="Restore this version, as a new one"),
        Binding("p", "release", "Release", tooltip="Release this version, putting it on the line"),
    ]

    _marked: int | None = None

    def panes(self) -> ComposeResult:
        yield Listing(classes="pane")
        yield VerticalScroll(Note(id="difference"), classes="pane")

    @property
    def number(self) -> int:
        return self.query_one(Listing).item.number

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and self.query_one(Listing).item is not None

    def draw(self) -> None:
        if self.workspace.saved is None:
            self.show_empty(*NOT_LEARNED)
            return
        self.show_content()
        history = self.workspace.study.history

        def read(_: Progress) -> list[Version]:
            return history.readable()[0][::-1]

        self.jobs.start(self, "Reading the history", read, self._list)

    def _list(self, versions: list[Version]) -> None:
        listing = self.query_one(Listing)
        columns = [
            Column(
                "no.", lambda v: (f"▸ {v.number}", KEY) if v.number == self._marked else str(v.number), True
            ),
            Column("", lambda v: ("released" * (v.number == self.workspace.state.released), "bold green")),
            Column("saved", lambda v: (f"{v.time:%Y-%m-%d %H:%M}", QUIET)),
            Column("why", lambda v: v.message, stretch=True, least=24),
            Column("by", lambda v: v.author),
            Column("how", lambda v: (v.kind, QUIET)),
            Column(
                "rules", lambda v: f"{sum(figures.rules for figures in v.figures.values()):,}", right=True
            ),
        ]
        listing.show(columns, versions, None if len(versions) == len(listing.items) else 0)
        entitle(listing, count(len(versions), "version"))
        self.refresh_bindings()

    def on_listing_moved(self, event: Listing.Moved) -> None:
        study, version, note = self.workspace.study, event.item, self.query_one("#difference", Note)
        old = version.parent if self._marked in (None, version.number) else self._marked

        def compare(_: Progress) -> list[str]:
            if old is None:
                return ["This is the first version, so there is none before it to compare with."]
            return version_difference(study, old, version.number).lines()

        def show(lines: list[str]) -> None:
            more = [(f"and {count(len(lines) - _MOST_LINES, 'more line')}", QUIET)] * (
                len(lines) > _MOST_LINES
            )
            note.say((version.message, "italic"), *map(_styled, lines[:_MOST_LINES]), *more)

        title = f"From version {old} to version {version.number}" if old else f"Version {version.number}"
        entitle(self.query_one(VerticalScroll), title)
        note.say()
        self.jobs.start(note, "Comparing the versions", compare, show)

    @on(Listing.Chosen)
    def action_mark(self) -> None:
        self._marked = None if self._marked == self.number else self.number
        self._list(list(self.query_one(Listing).items))

    def action_restore(self) -> None:
        self.workspace.require_saved()
        study, number = self.workspace.study, self.number

        def work(_: Progress) -> str:
            new = study.restore(number).number
            path = study.settings_before(new)
            kept = f" Your unlearned settings are kept in {path.name}." if path.exists() else ""
            return f"Restored version {number} as version {new}.{kept}"

        words = "Its rules, predictor and settings are saved again as the newest version. Nothing is deleted."
        order = ChangeOrdered("Restoring", work)
        confirm(self.app, f"Restore version {number}?", words, "Restore", lambda: self.post_message(order))

    def action_release(self) -> None:
        study, number = self.workspace.study, self.number
        words = "The line diagnoses with it from now on, until another version is released."
        order = ChangeOrdered("Releasing", lambda _: f"Version {study.release(number)} is released.")
        confirm(self.app, f"Release version {number}?", words, "Release", lambda: self.post_message(order))
