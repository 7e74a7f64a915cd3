"""Releasing a version: its promises, its problems, and a message."""

from collections.abc import Iterator, Sequence

from textual.app import ComposeResult
from textual.widgets import Input

from knowledge.base.wording import count, some
from knowledge.workflows.releasing import ReleaseNotes
from tui.app.looks import QUIET, Part, marked
from tui.app.parts.dialogs import Dialog
from tui.app.parts.document import Document
from tui.app.parts.panes import Line, Note


class ReleaseDialog(Dialog[str]):
    """Gives the message to release a version with."""

    ACCEPT = "Release"
    AUTO_FOCUS = "Input"

    def __init__(self, number: int, notes: ReleaseNotes, unsaved: Sequence[str]) -> None:
        super().__init__(f"Release version {number}?")
        self.notes, self.unsaved = notes, unsaved

    def body(self) -> ComposeResult:
        yield Document(self._rows, classes="lead")
        yield Note(("Why? It is kept in the history", QUIET))
        yield Line(placeholder="as in: agreed at the Monday meeting")

    def _rows(self, _: int) -> Iterator[Part]:
        notes = self.notes
        yield "The line diagnoses with it from now on, until another version is released."
        if self.unsaved:
            yield f"Your unsaved edits to {some(self.unsaved)} are not in it.", "yellow"
        if notes.problems:
            yield marked(count(len(notes.problems), "problem"), "stop")
            yield from (f"  {problem}" for problem in notes.problems)
        yield from ((caveat, "yellow") for caveat in notes.caveats)
        if notes.promises:
            yield "Escapes", "bold"
            yield from (f"  {promise}" for promise in notes.promises)

    def answer(self) -> str:
        return self.query_one(Input).value.strip()
