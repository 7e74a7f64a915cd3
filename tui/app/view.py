"""What the six views have in common, and the messages by which they tell the screen what happened."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.containers import Center, Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button

from knowledge.workflows.workspace import Workspace
from tui.app.handlers import Guarded, T, Work
from tui.app.parts.panes import DocumentPane, Filter, Note, Panels

if TYPE_CHECKING:
    from tui.app.study_screen import StudyScreen

NOT_LEARNED = "Nothing has been learned yet.", "Learn now", "screen.learn"
NO_DECISION = (
    "This study has no column to judge, so there are no attributes to choose. Setup (ctrl+e) names one.",
)


@dataclass
class CyclesPicked(Message):
    """Some cycles are to be looked at in the Cycles view."""

    title: str
    cycles: list[str]
    decision: str = ""
    first: str = ""


class WorkEdited(Message):
    """A draft or a trial on the workspace has changed."""


class InStudy(Guarded, Widget):
    """A widget on the screen of an open study."""

    @property
    def workspace(self) -> Workspace:
        """The study, with the work in hand."""
        return cast("StudyScreen", self.screen).workspace

    async def change(self, stage: str, work: Work[T]) -> T:
        """Let `work` write to the study, and show the study as it is then."""
        return await cast("StudyScreen", self.screen).change(stage, work)


class View(InStudy):
    """A view draws only while it is on show; otherwise it is marked stale."""

    stale = True

    def compose(self) -> ComposeResult:
        with Vertical(classes="content"):
            yield from self.panes()
        with Vertical(classes="empty"):
            yield Note()
            yield Center(Button(variant="primary", compact=True))

    def panes(self) -> ComposeResult:
        """The view's widgets."""
        raise NotImplementedError

    def draw(self) -> None:
        """Show what is on the workspace."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.call_later(self.enter)

    def enter(self) -> None:
        """Come on show."""
        if self.stale and self.display:
            self.stale = False
            self.draw()
        self._keep_focus()

    def show_empty(self, words: str, button: str = "", action: str = "") -> None:
        """Show some words in place of the panes, with a button that runs an action."""
        self.query_one(".empty Note", Note).say(words)
        remedy = self.query_one(".empty Button", Button)
        remedy.label, remedy.display, remedy.action = button, bool(button), action
        self.add_class("-empty")
        self._keep_focus()

    def show_content(self) -> None:
        """Show the panes."""
        self.remove_class("-empty")
        self._keep_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.has_class("-empty")

    def action_unfold(self) -> None:
        for pane in self.query(DocumentPane):
            pane.action_unfold()

    def action_filter(self) -> None:
        self.query_one(Filter).open()

    def action_turn_panel(self) -> None:
        self.query_one(Panels).turn()

    def _keep_focus(self) -> None:
        """The view's keys work only while the focus is within it."""
        if not self.display:
            return
        part = self.query_one(".empty" if self.has_class("-empty") else ".content")
        if self.screen.focused is None or part not in self.screen.focused.ancestors:
            usable = (each for each in part.query("*") if each.focusable and not isinstance(each, Filter))
            self.screen.set_focus(next(usable, None))
        self.refresh_bindings()
