"""A new study: a preview of the file, and the role of each column."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Button

from knowledge.base.wording import count, exact
from knowledge.workflows.create.outline import (
    PREVIEW_ROWS,
    Role,
    StudyOutline,
    Use,
    cut_use,
    target_use,
    usual_marks,
)
from knowledge.workflows.create.plan import Plan
from tui.app.failures import Guarded
from tui.app.jobs import Jobs
from tui.app.looks import KEY, QUIET, Part, dotted, marked, text
from tui.app.parts.dialogs import Blank, Choice, Form, confirm
from tui.app.parts.keys import Keys
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, entitle
from tui.app.parts.paths import PathDialog
from tui.app.parts.status import Status
from tui.app.start.classes import ClassOrder
from tui.app.start.reading import reading_form

_ROLES: dict[Role, tuple[str, str]] = {
    "decision": ("judge", "classes to learn rules for, such as burn"),
    "cut": ("judge by limits", "a measurement to cut into classes, such as Ra"),
    "target": ("predict", "a size to predict, with its tolerance"),
    "feature": ("signal", "known from the sensors during the cycle"),
    "setting": ("setting", "set on the machine before the cycle"),
    "measured": ("measured later", "known only afterwards, so no input"),
    "id": ("cycle id", "names each cycle"),
    "group": ("group", "a wheel or a batch, tested as a whole"),
    "runs": ("group by runs", "each run of equal values is a group"),
    "ignored": ("ignore", "left out"),
}


class ColumnsScreen(Guarded, Screen[None]):
    HELP = """
    ## The role of each column
    Say at least what to **judge** (a *decision*: burn, wear) or to **predict** (a *target*: a diameter).

    Only **signals** and **settings** are inputs. Anything that is known only after the cycle must be
    **measured later**, or the rules would lean on a value that a new cycle does not have.

    Cycles of one **group** resemble each other, so they are held out together when the rules are tested.
    To judge a measurement by limits and to predict it too, choose one role after the other.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "role", "Role", tooltip="Choose the role of this column"),
        Binding("ctrl+s", "create", "Create the study", tooltip="Create the study"),
        Binding("f", "reading", "File format", tooltip="Worksheet, decimal mark, header row and code page"),
        Binding("escape", "back", "Back", tooltip="Go back to Start"),
    ]

    def __init__(
        self,
        outline: StudyOutline,
        jobs: Jobs,
        create: Callable[[Path, Plan], object],
        read_again: Callable[[Plan], object],
    ) -> None:
        super().__init__()
        self.outline, self.jobs, self.create, self.read_again = outline, jobs, create, read_again

    def compose(self) -> ComposeResult:
        outline = self.outline
        with Horizontal(id="top"):
            rows = count(len(outline.table), "cycle")
            yield Note(dotted(("New study", "bold"), outline.base.data.name, rows), id="study")
            yield Button("^s Create the study", "primary", action="screen.create", compact=True)
        yield Note(
            text(("Enter", KEY), " gives a column its role. Choose at least one to judge or to predict.")
        )
        yield Listing("roles", classes="pane")
        yield Listing("rows", classes="pane")
        yield Status(self.jobs)
        yield Keys()

    def on_mount(self) -> None:
        head, rows = self.outline.head, self.query_one("#rows", Listing)
        entitle(self.query_one("#roles"), "Columns")
        entitle(rows, "The file's first rows")
        columns = [Column(name, partial(lambda cells, row: str(cells[row]), head[name])) for name in head]
        rows.show(columns, range(min(len(self.outline.table), PREVIEW_ROWS)))
        self._list()
        self.query_one("#roles").focus()

    def _list(self) -> None:
        columns = [Column("column", str), Column("role", self._role), Column("", self._details, stretch=True)]
        self.query_one("#roles", Listing).show(columns, list(self.outline.uses))

    def _role(self, name: str) -> Part:
        use = self.outline.uses[name]
        style = KEY if use.decision or use.target else QUIET if use.role == "ignored" else ""
        return _ROLES[use.role][0], style

    def _details(self, name: str) -> Text:
        use, guess = self.outline.uses[name], self.outline.guesses[name]
        parts: list[Part] = []
        if plan := use.decision:
            marks = plan.marks or usual_marks(plan.classes, plan.ordered)
            parts += [use.name, text("  ").join(marked(label, marks[label]) for label in plan.classes)]
            parts.append(" ".join(map(exact, plan.limits)))
        if use.target:
            parts.append(f"tolerance {use.target.band or 'not given'}")
        if guess.fault and use.role in ("feature", "setting"):
            parts.append((guess.fault, "red"))
        return dotted(*parts or [(guess.why or " · ".join(filter(None, self.outline.examples[name])), QUIET)])

    @on(Listing.Chosen, "#roles")
    def action_role(self) -> None:
        name = self.query_one("#roles", Listing).item
        options: dict[Role, tuple[Part, Part]] = {
            role: (n, (what, QUIET)) for role, (n, what) in _ROLES.items()
        }
        choice = Choice(f"What is {name}?", options, self.outline.uses[name].role)
        choice.ask(self.app, partial(self._role_chosen, name))

    def _role_chosen(self, name: str, role: Role) -> None:
        def assign(use: Use) -> None:
            self.outline.assign(name, use)
            self._list()

        if role == "decision":
            ClassOrder(name, self.outline.classes(name)).ask(self.app, lambda plan: assign(Use(role, plan)))
        elif role == "target":
            blanks = [Blank("Lowest good value", example="none"), Blank("Highest good value", example="none")]
            Form(f"Tolerance of {name}", blanks, target_use).ask(self.app, assign)
        elif role == "cut":
            blanks = [
                Blank("Name of the decision", example="roughness"),
                Blank("Classes, worst first", example="rough, fair, fine"),
                Blank("Limits between them", example="0.4 0.8"),
                Blank("A part is worse when its value is", options=["above", "below"]),
            ]
            Form(f"Cut {name} into classes", blanks, partial(cut_use, name)).ask(self.app, assign)
        else:
            assign(Use(role))

    def action_reading(self) -> None:
        warning = "The roles that you gave will be lost." if self.outline.is_changed else ""
        reading_form(self.outline.base, warning).ask(self.app, self.read_again)

    def action_back(self) -> None:
        self.ask_before_leaving(self.app.pop_screen)

    def ask_before_leaving(self, leave: Callable[[], object]) -> None:
        if self.outline.is_changed:
            confirm(self.app, "Leave the new study?", "The roles that you gave are lost.", "Leave", leave)
        else:
            leave()

    def action_create(self) -> None:
        plan = self.outline.plan()
        dialog = PathDialog(
            "Create the study", "A new folder for it.", str(self.outline.folder), lambda _: None
        )
        dialog.ask(self.app, lambda folder: self.create(folder, plan))
