"""The list of columns with their roles: for a new study, and as the Setup of an open one."""

from operator import itemgetter
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Button, Input

from features.tables import fold
from knowledge.base.errors import InputError
from knowledge.base.wording import count, exact, some
from knowledge.workflows.roles import INPUT_ROLES, ColumnRoles
from knowledge.workflows.setup import SetupChange, StudySetup
from tui.app.handlers import Guarded, flow, on
from tui.app.jobs import WRITING
from tui.app.looks import KEY, QUIET, Part, dotted, labels, lines, marked, so_many, text
from tui.app.parts.dialogs import Blank, Form, ask, confirm
from tui.app.parts.frame import Keys, StatusBar
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Filter, Note, entitle
from tui.app.role_questions import ROLES, ask_use

Roles = TypeVar("Roles", bound=ColumnRoles)
Result = TypeVar("Result")

ROLES_HELP = """
    Say what to **judge** (a *decision*: burn, wear) or to **predict** (a *target*: a diameter). With neither,
    all cycles are taken for good ones, and the study learns what is normal.
    To judge a measurement by limits and to predict it too, choose one role after the other.

    Only **signals** and **settings** are inputs. Anything that is known only after the cycle must be
    **measured later**, or the rules would lean on a value that a new cycle does not have.

    Cycles of one **group** resemble each other, so they are held out together when the rules are tested.
    A **life** is the time between two dressings or tool changes. With a **machine**, a **part number** or a
    **time**, each signal is also set against its *usual* value in the recent cycles of the same kind.

    To give **several columns** a role, mark them with the space bar, or filter the list and mark all with `*`.
"""


class RolesScreen(Guarded, Screen[Result | None], Generic[Roles, Result]):
    """What the screens for a new study and for a study's setup have in common."""

    AUTO_FOCUS = "#roles"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "finish", "Save", show=False, tooltip="Finish, with the roles as they are"),
        Binding("space", "mark", "Tick", tooltip="Mark this column, to give several a role at once"),
        Binding("asterisk", "mark_all", "All", tooltip="Mark all listed columns, or none"),
        Binding("slash", "filter", "Filter", tooltip="List only the columns with a word in their name"),
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Take the last change back"),
        Binding("r,ctrl+y", "undo(True)", "Redo", show=False, tooltip="Make the undone change again"),
        Binding("escape", "back", "Back", tooltip="Clear the marks and the filter, or else go back"),
    ]
    FINISH = ""
    """The label of the main button."""

    def __init__(self, roles: Roles) -> None:
        super().__init__()
        self.roles, self.marked_columns = roles, set[str]()

    def heading(self) -> Part:
        """What stands in the top line."""
        raise NotImplementedError

    def lead(self) -> list[Part]:
        """The lines above the list."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Horizontal(id="top"):
            yield Note(id="study")
            yield Button(f"^s {self.FINISH}", "primary", action="screen.finish", compact=True)
        yield Note(id="lead")
        yield Filter("PS1")
        yield Listing("roles", fixed=2, classes="pane")
        yield Listing("rows", classes="pane")
        yield StatusBar()
        yield Keys()

    def on_mount(self) -> None:
        entitle(self.query_one("#rows"), "The first rows")
        self.show_roles(self.roles)

    def show_roles(self, roles: Roles) -> None:
        """Start afresh with these columns."""
        self.roles, self.marked_columns = roles, set()
        self.query_one("#study", Note).say(self.heading())
        self.query_one("#lead", Note).say(*self.lead())
        columns = [ListColumn(name, itemgetter(place)) for place, name in enumerate(roles.first_rows)]
        self.query_one("#rows", Listing).show(columns, list(zip(*roles.first_rows.values(), strict=True)))
        self.list_columns()

    @property
    def listing(self) -> Listing:
        """The list of columns."""
        return self.query_one("#roles", Listing)

    @property
    def chosen_columns(self) -> list[str]:
        """The marked columns, or else the one under the cursor."""
        marked_ones = [name for name in self.roles.uses if name in self.marked_columns]
        return marked_ones or ([] if self.listing.item is None else [self.listing.item])

    @on(Input.Changed)
    def list_columns(self) -> None:
        """Show the columns that pass the filter, as their uses are now."""
        word = fold(self.query_one(Filter).value)
        names = [name for name in self.roles.uses if word in fold(name)]
        columns = [
            ListColumn("", lambda name: ("●", KEY) if name in self.marked_columns else ""),
            ListColumn("column", str),
            ListColumn("role", self._role),
            ListColumn("", self._details, stretch=True),
        ]
        self.listing.show(columns, names, nothing="No column is called that.")
        marks = f", {len(self.marked_columns):,} marked" if self.marked_columns else ""
        entitle(self.listing, so_many(len(names), len(self.roles.uses), "column") + marks)

    def _role(self, name: str) -> Part:
        use = self.roles.uses[name]
        label = "formula" if use.role == "formula" else ROLES[use.role][0]
        if use.decision or use.target:
            return label, KEY
        return label, QUIET if use.role == "ignored" else ""

    def _details(self, name: str) -> Text:
        use, found = self.roles.uses[name], self.roles.table.find(name) or ""
        guess = self.roles.guesses.get(found)
        parts: list[Part] = [use.formula]
        if plan := use.decision:
            parts.append(use.name if use.name != name else "")
            parts.append(text("  ").join(marked(label, mark) for label, mark in plan.verdicts.items()))
            parts.append(" ".join(map(exact, plan.limits)))
        if use.drawings:
            parts.append(f"tolerances in {use.drawings.name}")
        elif use.target:
            band = f"by {use.target.by}" if use.target.by else use.target.band
            parts.append(f"tolerance {band or 'not given'}")
        if guess and guess.fault and use.role in INPUT_ROLES:
            parts.append((guess.fault, "red"))
        if any(parts) or guess is None:
            return dotted(*parts)
        examples = " · ".join(filter(None, self.roles.examples[found]))
        why_ignored = guess.why if use.role == "ignored" else ""
        return dotted(self.remark(name), (why_ignored or examples, QUIET))

    def remark(self, column: str) -> Part:
        """What to say before a column's example values."""
        return ""

    @on(Listing.Chosen, "#roles")
    @flow
    async def _enter_pressed(self) -> None:
        await self.change_use(self.chosen_columns)
        self.marked_columns.clear()
        self.list_columns()

    async def change_use(self, columns: list[str]) -> None:
        """Ask what some columns are for."""
        self.roles.assign(columns, await ask_use(self.roles, columns))

    def action_mark(self) -> None:
        if self.listing.item is not None:
            self.marked_columns ^= {self.listing.item}
            self.listing.action_move(1)
            self.list_columns()

    def action_mark_all(self) -> None:
        listed = set(self.listing.items)
        self.marked_columns = set() if listed <= self.marked_columns else self.marked_columns | listed
        self.list_columns()

    def action_filter(self) -> None:
        self.query_one(Filter).open()

    def action_undo(self, redo: bool = False) -> None:
        self.roles.undo(redo=redo)
        self.list_columns()

    @flow
    async def action_back(self) -> None:
        """Cancel the work under way; else clear the marks and the filter; else leave."""
        if job := self.jobs.writing:
            job.cancelled = True
        elif self.marked_columns or self.query_one(Filter).value:
            self.marked_columns.clear()
            self.query_one(Filter).action_give_up()
            self.list_columns()
        else:
            await self.ask_before_leaving()
            self.dismiss(None)

    async def ask_before_leaving(self) -> None:
        """If roles would be lost, go on only when the user says so."""
        if self.roles.is_changed:
            await confirm("Leave without saving?", "The roles that you gave are lost.", "Leave")


_MOST_LINES = 10


class SetupScreen(RolesScreen[StudySetup, SetupChange]):
    """Gives the change to write, once it has been checked against the data and the rules, and confirmed."""

    HELP = f"""
    ## Setup
    Changes are written to study.toml, and count from the next learning. Your rules and all versions stay.
    Choose a column's role again to change its classes, verdicts, limits or tolerance.
    {ROLES_HELP}
    A **formula** such as `Ft / Fn` is a further input, worked out from the others. Columns of one **sensor**
    are counted and forbidden together in Attributes.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "formula", "New", tooltip="Name a formula, as a further input"),
        Binding("N", "sensor", "Sensor", tooltip="Say which sensor these columns belong to"),
    ]
    FINISH = "Save"

    def heading(self) -> Part:
        return dotted(("Setup", "bold"), self.roles.study.folder.resolve().name)

    def lead(self) -> list[Part]:
        return [text(("Enter", KEY), " changes a column's role, its verdicts or its tolerance.")]

    def list_columns(self) -> None:
        self._sensors = self.roles.sensors()
        super().list_columns()

    def remark(self, column: str) -> Part:
        sensor = self._sensors.get(column, column)
        return dotted(
            labels(self.roles.settings).get(column, ""), "" if sensor == column else f"sensor {sensor}"
        )

    async def change_use(self, columns: list[str]) -> None:
        if len(columns) == 1 and self.roles.uses[columns[0]].formula:
            self.action_formula(columns[0])
        else:
            await super().change_use(columns)

    @flow
    async def action_formula(self, name: str = "") -> None:
        """Ask for a new formula, or with a `name` for a change to that one."""

        def take(*typed: str) -> bool:
            self.roles.name_formula(name or typed[0], typed[-1])
            return True

        if name:
            blanks = [Blank("Formula; empty it to remove the quantity", self.roles.uses[name].formula)]
        else:
            blanks = [Blank("Name", example="grip"), Blank("Formula", example="Ft / Fn")]
        numbers = [input_ for input_, column in self.roles.settings.inputs.items() if not column.is_text]
        words = f"With + - * / ^, abs, sqrt, log, min and max, over: {some(numbers)}."
        await ask(Form(f"The formula {name}".strip(), blanks, take, words))
        self.list_columns()

    @flow
    async def action_sensor(self) -> None:
        if columns := self.chosen_columns:
            now = self._sensors.get(columns[0], "")
            blank = Blank(f"The sensor of {some(columns, 3)}", now, "as the name suggests")
            self.roles.name_sensor(columns, await ask(Form("Sensor", [blank], str)))
            self.marked_columns.clear()
            self.list_columns()

    @flow
    async def action_finish(self) -> None:
        if not self.roles.is_changed:
            raise InputError("nothing has been changed. Escape goes back to the study.")
        change = await self.jobs.run(WRITING, "Checking the change", self.roles.checked)
        shown = [f"• {line}" for line in change.lines[:_MOST_LINES]]
        if len(change.lines) > _MOST_LINES:
            shown.append(f"and {count(len(change.lines) - _MOST_LINES, 'more change')}")
        await confirm("Save the setup?", lines(*shown), "Save")
        self.dismiss(change)
