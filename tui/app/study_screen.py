"""An open study: the tab bar, the six views, and the changes that concern them all."""

from typing import ClassVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Button, Tab, Tabs

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import count, said_once, some
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.sections import NORMAL_PAGE
from knowledge.workflows.learn import learn
from knowledge.workflows.setup import StudySetup
from knowledge.workflows.workspace import Workspace, read
from tui.app.attributes import AttributesView
from tui.app.cycles import CyclesView
from tui.app.diagnosis import DiagnosisView
from tui.app.evaluation import EvaluationView
from tui.app.handlers import FAILURES, OPENING, WRITING, Abandoned, Guarded, T, Work, explain, flow, reporting
from tui.app.history import HistoryView
from tui.app.looks import KEY, QUIET, dotted, text
from tui.app.parts.dialogs import Choice, Question, ask
from tui.app.parts.panes import Keys, Note, StatusBar
from tui.app.rules.view import RulesView
from tui.app.setup import SetupScreen
from tui.app.view import CyclesPicked, View
from tui.app.window import show_window

VIEWS: dict[str, type[View]] = {
    "cycles": CyclesView,
    "attributes": AttributesView,
    "rules": RulesView,
    "evaluation": EvaluationView,
    "diagnosis": DiagnosisView,
    "history": HistoryView,
}
_PREPARE = 0.3
"""Seconds between the mounting of two views that are not on show yet. Each takes up to 0.1 s."""
_WATCH = 1.0
"""Seconds between looks for a change from outside."""


def _step(state: str, key: str, does: str) -> Text:
    return text((f"● {state}. ", "yellow"), (key, KEY), f" {does}.")


class StudyScreen(Guarded, Screen[None]):
    """The frame around the views. All changes to the study pass through it."""

    AUTO_FOCUS = None
    ALLOW_IN_MAXIMIZED_VIEW = "#head, StatusBar, Keys"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l", "learn", "Learn", tooltip="Learn the rules and the predictor, as a new version"),
        Binding("w", "window", "What to set", show=False, tooltip="The operating window: what to set"),
        Binding("ctrl+e", "setup", show=False, tooltip="Setup: roles, verdicts, tolerances, formulas"),
        Binding("d", "choose_page", show=False, tooltip="Look at another decision, or at what is normal"),
        *(
            Binding(str(key), f"show('{name}')", name, show=False, tooltip=f"Go to {name.title()}")
            for key, name in enumerate(VIEWS, 1)
        ),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Enlarge the pane in focus, or make it small again"),
        Binding("f5", "reload", "Reload", show=False, tooltip="Read the study again, after a change outside"),
        Binding("ctrl+o", "app.close_study", "Start", show=False, tooltip="Close the study, and go to Start"),
    ]

    def __init__(self, workspace: Workspace, view: str, remarks: list[str]) -> None:
        super().__init__()
        self.workspace, self._remarks = workspace, [*remarks, *workspace.state.work.remarks]
        self.views = {name: kind(id=name) for name, kind in VIEWS.items()}
        self.view = self.views["rules" if workspace.unsaved else view]
        self._outdated = False

    def compose(self) -> ComposeResult:
        with Vertical(id="head"):
            with Horizontal(id="top"):
                yield Note(id="study")
                yield Button("^e Setup", action="screen.setup", compact=True)
                yield Button("w What to set", action="screen.window", compact=True)
                yield Button("^p Commands", action="app.command_palette", compact=True, id="commands")
            with Horizontal(id="bar"):
                tabs = (Tab(f"{key} {name.title()}", id=f"to-{name}") for key, name in enumerate(VIEWS, 1))
                yield Tabs(*tabs, active=f"to-{self.view.id}", id="views")
                yield Button(id="decision", action="screen.choose_page", compact=True)
        yield StatusBar()
        yield Keys()

    def on_mount(self) -> None:
        for widget in self.query("#head *"):
            widget.can_focus = False
        if kept := self.workspace.unsaved:
            self.workspace.page = kept[0]
            self._offer_kept_edits(kept)
        self.redraw()
        self._warn(self._remarks)
        self.set_timer(_PREPARE, self._prepare_views)
        self.set_interval(_WATCH, self._watch_the_folder)

    def on_unmount(self) -> None:
        self.workspace.close()

    def _prepare_views(self) -> None:
        if view := next((view for view in self.views.values() if view.parent is None), None):
            view.display = False
            self.mount(view, after="#head")
            self.set_timer(_PREPARE, self._prepare_views)

    def _warn(self, remarks: list[str]) -> None:
        for remark in said_once(remarks)[:3]:
            self.announce(remark, "warning")

    def _watch_the_folder(self) -> None:
        if not self.jobs.writing and self.workspace.is_outdated != self._outdated:
            self._outdated = not self._outdated
            self._describe()

    def redraw(self, view: str | None = None) -> None:
        """Draw the view on show, or another, anew. The rest are drawn when they are next entered."""
        for each in self.views.values():
            each.stale = True
        self._describe()
        self.action_show(view or str(self.view.id))

    def action_show(self, name: str) -> None:
        if self.views[name] is not self.view:
            self.minimize()
        self.view.display = False
        self.view = self.views[name]
        self.view.display = True
        with self.prevent(Tabs.TabActivated):
            self.query_one("#views", Tabs).active = f"to-{name}"
        if self.view.is_mounted:
            self.view.enter()
        elif self.view.parent is None:
            self.mount(self.view, after="#head")

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tabs.id == "views":
            self.action_show(str(event.tabs.active).removeprefix("to-"))

    def _describe(self) -> None:
        workspace, saved, released = self.workspace, self.workspace.saved, self.workspace.state.released
        version = f"version {saved.number}" if saved else "not learned yet"
        if saved and released:
            version += ", on the line" if released == saved.number else f"; the line uses version {released}"
        name = workspace.study.folder.resolve().name, "bold"
        simulated = "simulated" if workspace.settings.simulated else "", "yellow"
        cycles = count(len(workspace.today.cases), "cycle")
        self.query_one("#study", Note).say(dotted(name, simulated, version, cycles))
        button = self.query_one("#decision", Button)
        button.label = text(("d ", KEY), (workspace.page, "bold"), " ▾")
        button.display = bool(workspace.settings.decisions)
        self.query_one(StatusBar).say(self._next_step())

    def _next_step(self) -> Text:
        workspace = self.workspace
        if self._outdated:
            return _step("The study has changed on disk", "F5", "reads it again")
        if workspace.unsaved:
            return _step(f"Unsaved edits to {some(workspace.unsaved)}", "^s", "in Rules saves them")
        if workspace.tried:
            return _step(f"Trying other attributes for {some(workspace.tried)}", "l", "adopts and learns")
        if not workspace.state.is_learned:
            why = "Settings or cycles have changed" if workspace.saved else "Nothing is learned yet"
            return _step(why, "l", "learns")
        return text(("Tab goes to the next pane, and z enlarges it.", QUIET))

    def on_work_edited(self) -> None:
        self.views["cycles"].stale = self.views["diagnosis"].stale = True
        self._describe()

    def on_cycles_picked(self, event: CyclesPicked) -> None:
        if event.decision in self.workspace.settings.decisions:
            self.workspace.page = event.decision
        cast(CyclesView, self.views["cycles"]).pick(event)
        self.redraw("cycles")

    async def change(self, stage: str, work: Work[T]) -> T:
        """Let `work` write to the study, and show the study as it is then."""
        self.jobs.require_not_writing()
        with reporting(self):
            result = await self.jobs.run(WRITING, stage, work)
            await self._read()
            return result
        await self._read()  # Part of the change may be written, or someone else's may have stood in its way.
        raise Abandoned

    async def _read(self) -> None:
        """It can't be cancelled, since what is on show must follow what was written."""
        try:
            state = await self.jobs.run(WRITING, "Reading the study", lambda _: read(self.workspace.study))
        except FAILURES as error:
            self.announce(f"The study can't be read again: {explain(error)}", "error")
            return
        self.workspace.take(state)
        self._outdated = False
        self.redraw()
        self._offer_to_redo()

    @flow
    async def action_reload(self) -> None:
        self.jobs.require_not_writing()
        await self._read()

    @flow
    async def _offer_kept_edits(self, names: list[str]) -> None:
        words = f"Edits to the rules of {some(names)} were not saved when the app last ended."
        question = Question("Bring back your edits?", words, "Bring them back", "Discard them")
        if await self.app.push_screen_wait(question) == "Discard them":
            for name in names:
                self.workspace.discard(name)
            self.redraw()
        self._offer_to_redo()

    @flow
    async def _offer_to_redo(self) -> None:
        """Edits to rules that a newer version has changed can't be saved as they are."""
        saved, names = self.workspace.saved, self.workspace.outdated_drafts
        if not saved or not names or isinstance(self.app.screen, Question):
            return
        words = (
            f"Version {saved.number} was saved while you were editing the rules of {some(names)}, so your "
            "edits are not saved. They can be made again on that version, which keeps its own changes."
        )
        question = Question(f"Redo your edits on version {saved.number}?", words, "Redo my edits", "Not now")
        if await ask(question) == "Redo my edits":
            clashes = self.workspace.redo_drafts()
            self.workspace.page = names[0]
            self.redraw("rules")
            words = f"Your edits now stand on version {saved.number}. Look at them, and save."
            self.announce(" ".join([words, *clashes]))

    @flow
    async def action_learn(self) -> None:
        self.workspace.require_saved()
        study, adopt = self.workspace.study, self.workspace.adopting(self.workspace.tried)

        def work(progress: Progress) -> tuple[Snapshot, list[str]]:
            adopt(progress)
            return learn(study, progress=progress)

        snapshot, remarks = await self.change("Learning", work)
        rules = sum(len(book.active) for book in (snapshot.books or snapshot.all_books).values())
        self.announce(f"Learned version {snapshot.number}, with {count(rules, 'rule')}. {snapshot.promise}")
        self._warn(remarks)

    @flow
    async def action_setup(self) -> None:
        self.jobs.require_not_writing()
        self.workspace.require_saved()
        if self.workspace.is_outdated:
            raise InputError("the study has changed on disk. Press F5 to read it again first.")
        study, today = self.workspace.study, self.workspace.today
        setup = await self.jobs.run(OPENING, "Reading the columns", lambda _: StudySetup(study, today))
        change = await ask(SetupScreen(setup))
        await self.change("Saving the setup", lambda _: change.write(study))
        self.announce("The setup is saved. It counts from the next learning.")

    @flow
    async def action_window(self) -> None:
        if self.workspace.saved is None:
            raise InputError("nothing is learned yet. Press l to learn.")
        await show_window(self, self.workspace.study, self.workspace.saved)

    @flow
    async def action_choose_page(self) -> None:
        decisions = self.workspace.settings.decisions.items()
        options = {name: ", ".join(decision.classes) for name, decision in decisions}
        options[NORMAL_PAGE] = "what is normal, and limits that hold for every cycle"
        self.workspace.page = await ask(Choice("Which page of rules?", options, self.workspace.page))
        self.redraw("rules" if self.workspace.page == NORMAL_PAGE else None)

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            panes = [node for node in self.view.query(".pane") if node in self.focused.ancestors_with_self]
            self.maximized = panes[0] if panes else None

    async def ask_before_leaving(self) -> None:
        """If work would be lost, go on only when the user says so."""
        workspace, losses = self.workspace, []
        if workspace.unsaved:
            losses.append(f"The rules of {some(workspace.unsaved)} have unsaved edits.")
        if workspace.tried:
            losses.append(f"The attributes being tried for {some(workspace.tried)} are not adopted.")
        if job := self.jobs.writing:
            losses.append(f"{job.stage} is under way, and would be cancelled.")
        if not losses:
            return
        later = ["Keep the edits for later"] if workspace.unsaved else []
        question = Question("Leave unsaved work?", " ".join(losses), "Stay", *later, "Discard and leave")
        answer = await ask(question)
        if answer == "Stay":
            raise Abandoned
        if answer == "Discard and leave":
            for name in workspace.unsaved:
                workspace.discard(name)
