"""The list of columns and the questions about their roles: for a new study, and as the Setup of an open one."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import ClassVar, Generic, TypeVar, cast

from rich.text import Text
from textual import getters, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Button, Input

from features.tables import fold
from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.base.wording import count, exact, some
from knowledge.settings.sections import Target
from knowledge.workflows.create.plan import DecisionPlan
from knowledge.workflows.roles import INPUT_ROLES, PER_ROLES, ColumnRoles, Role, Use, cut_use, target_use
from knowledge.workflows.setup import SetupChange, StudySetup
from tui.app.handlers import OPENING, Guarded, flow
from tui.app.looks import KEY, QUIET, Part, dotted, labels, marked, so_many, text, verdict
from tui.app.parts.dialogs import Blank, Choice, Dialog, Form, ask, ask_text, confirm, confirm_loss
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import DocumentPane, Filter, Keys, Note, StatusBar, entitle
from tui.app.parts.paths import PathDialog

Roles = TypeVar("Roles", bound=ColumnRoles)
Result = TypeVar("Result")

_NEXT = {Verdict.OK: Verdict.CHECK, Verdict.CHECK: Verdict.STOP, Verdict.STOP: Verdict.OK}
_DONE = ""
"""Stands for the last row, which accepts. No class has an empty name."""


class ClassOrder(Dialog[DecisionPlan]):
    """Enter always acts on the highlighted row. No order is offered, since a wrong one would pass bad parts."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("backspace", "restart", show=False)]

    def __init__(self, column: str, classes: list[str], plan: DecisionPlan | None = None) -> None:
        """With a `plan`, its order stands, and its verdicts are there to be changed."""
        super().__init__(f"The classes of {column}")
        self.classes_found, self.plan = classes, plan
        self.ranked: list[str] = []
        self.is_cut = bool(plan and plan.cut_from)
        if not self.is_cut:
            self.buttons = {**self.buttons, "Order again": "restart", "They have no order": "unordered"}

    def body(self) -> ComposeResult:
        yield Note(classes="lead")
        yield Listing()

    def on_mount(self) -> None:
        self.query_one(Listing).styles.height = min(len(self.classes_found) + 2, 11)
        self._list(len(self.classes_found) if self.plan else 0)

    def _list(self, index: int | None = None) -> None:
        marks = self.plan.verdicts if self.plan else {}
        ranked = list(marks) if self.plan and self.plan.ordered else self.ranked
        places = {name: str(place) for place, name in enumerate(ranked, 1)}
        if ranked:
            places[ranked[0]] = "worst"
        if len(ranked) == len(self.classes_found):
            places[ranked[-1]] = "best"
        columns = [
            ListColumn("order", lambda name: places.get(name, "")),
            ListColumn("class", lambda name: name or ("These verdicts are right", KEY), stretch=True),
            ListColumn("verdict", lambda name: verdict(marks[name]) if name in marks else ""),
        ]
        rows = [*marks, _DONE] if marks else list(dict.fromkeys([*ranked, *self.classes_found]))
        which = "next worst" if self.ranked else "worst"
        to_order = text("Press ", ("Enter", KEY), " on the ", (which, "bold"), " class.")
        to_mark = text("Is each verdict right? ", ("Enter", KEY), " on a class changes it.")
        self.query_one(".lead", Note).say(to_mark if self.plan else to_order)
        self.query_one(Listing).show(columns, rows, index)
        self.query_one(Listing).focus()

    def on_listing_chosen(self, event: Listing.Chosen) -> None:
        self.object()
        if event.item == _DONE:
            self.action_accept()
        elif self.plan:
            marks = self.plan.verdicts
            self.plan = replace(self.plan, marks=marks | {event.item: _NEXT[marks[event.item]]})
            self._list()
        elif event.item not in self.ranked:
            self.ranked.append(event.item)
            if len(self.ranked) >= len(self.classes_found) - 1:
                self.ranked = list(dict.fromkeys([*self.ranked, *self.classes_found]))
                self.plan = DecisionPlan(tuple(self.ranked))
            self._list(len(self.ranked))

    def action_restart(self) -> None:
        """Forget the order and the verdicts. The classes of a cut have theirs from the limits."""
        if not self.is_cut:
            self.ranked, self.plan = [], None
            self._list(0)

    def action_unordered(self) -> None:
        self.ranked, self.plan = [], DecisionPlan(tuple(self.classes_found), ordered=False)
        self._list(len(self.classes_found))

    def answer(self) -> DecisionPlan:
        if self.plan is None:
            raise InputError("Put the classes in order first, from the worst to the best.")
        return replace(self.plan, marks=self.plan.verdicts)


_BY_DRAWING = "target by drawing"
ROLES: dict[str, tuple[str, str]] = {
    "decision": ("judge", "classes to learn rules for, such as burn"),
    "cut": ("judge by limits", "a measurement, such as Ra, cut into classes"),
    "target": ("predict", "a size to predict, with its tolerance"),
    _BY_DRAWING: ("predict, by drawing", "a file has each part number's tolerance"),
    "feature": ("signal", "known from the sensors during the cycle"),
    "setting": ("setting", "set on the machine before the cycle"),
    "measured": ("measured later", "known only afterwards, so no input"),
    "ignored": ("ignore", "left out"),
    "machine": ("machine", "each is judged against its own usual values"),
    "part number": ("part number", "or a mould or recipe: each has its usual values"),
    "id": ("cycle id", "names each cycle"),
    "group": ("group", "a wheel or a batch, tested as a whole"),
    "runs": ("group by runs", "each run of equal values is a group"),
    "time": ("time", "when the cycle ran; tests go forward in it"),
    "life": ("life", "names each wheel life, to forecast its end"),
    "whole life": ("life, to its end", "a life whose last row is its end"),
}
_FOR_SEVERAL: tuple[Role, ...] = ("feature", "setting", "measured", "ignored", "part number", "group", "runs")


async def ask_use(roles: ColumnRoles, columns: list[str]) -> Use:
    """Ask for the role of some columns, and for what it needs. Each dialog starts from the present use."""
    column, now, is_one = columns[0], roles.uses[columns[0]], len(columns) == 1
    heading = f"What is {column}?" if is_one else f"What are these {count(len(columns), 'column')}?"
    options = {role: ROLES[role][1] for role in (ROLES if is_one else _FOR_SEVERAL)}
    present = _BY_DRAWING if now.role == "target" and now.drawings else now.role
    role = await ask(Choice(heading, options, present, lambda role: ROLES[role][0]))
    if role == "decision":
        plan = now.decision if now.role == "decision" else None
        return Use("decision", await ask(ClassOrder(column, roles.classes(column), plan)))
    if role == "cut":
        return await _ask_cut(column, now if now.role == "cut" else Use("cut"))
    if role == "target":
        target = now.target or Target()
        limits = {"Lowest good value": target.low, "Highest good value": target.high}
        blanks = [Blank(label, "" if x is None else exact(x), "none") for label, x in limits.items()]
        return await ask(Form(f"Tolerance of {column}", blanks, target_use))
    if role == _BY_DRAWING:
        if not roles.having(*PER_ROLES):
            raise InputError("first give the column with the part number its role")
        words = f"A table with a row for each part number, and the columns {column}_low and {column}_high."
        path = await ask(PathDialog("The tolerances", words, str(roles.drawings or "")))
        return Use("target", target=Target(), drawings=path)
    return Use(cast(Role, role))


async def _ask_cut(column: str, now: Use) -> Use:
    before = now.decision or DecisionPlan()
    blanks = [
        Blank("Name of the decision", now.name, "roughness"),
        Blank("Classes, worst first", ", ".join(before.classes), "rough, fair, fine"),
        Blank("Limits between them", " ".join(map(exact, before.limits)), "0.4 0.8"),
        Blank("A part is worse when its value is", before.worse, options=["above", "below"]),
    ]
    use = await ask(Form(f"Cut {column} into classes", blanks, partial(cut_use, column)))
    plan = use.decision or before
    if plan.classes == before.classes:
        plan = replace(plan, marks=before.marks)
    return replace(use, decision=await ask(ClassOrder(use.name, list(plan.classes), plan)))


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
    listing = getters.query_one("#roles", Listing)

    def __init__(self, roles: Roles) -> None:
        super().__init__()
        self.roles, self.marked_columns = roles, set[str]()
        self.remarks: dict[str, Part] = {}
        """What to say before a column's example values."""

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

    def show_roles(self, roles: Roles, heading: Part, *lead: Part) -> None:
        """Start afresh with these columns."""
        self.roles, self.marked_columns = roles, set()
        self.query_one("#study", Note).say(heading)
        self.query_one("#lead", Note).say(*lead)
        entitle(self.query_one("#rows"), "The first rows")
        columns = [ListColumn(name, itemgetter(place)) for place, name in enumerate(roles.first_rows)]
        self.query_one("#rows", Listing).show(columns, list(zip(*roles.first_rows.values(), strict=True)))
        self.list_columns()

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
        return dotted(self.remarks.get(name, ""), (why_ignored or examples, QUIET))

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
        if job := self.jobs.foremost:
            job.cancelled = True
        elif self.marked_columns or self.query_one(Filter).value:
            self.marked_columns.clear()
            self.query_one(Filter).action_give_up()
            self.list_columns()
        else:
            await self.ask_before_leaving()
            self.leave(None)

    def leave(self, result: Result | None) -> None:
        """Go away, with any dialog that was opened while a job ran."""
        while not self.is_active:
            self.app.pop_screen()
        self.dismiss(result)

    async def ask_before_leaving(self) -> None:
        """If roles would be lost, go on only when the user says so."""
        if self.roles.is_changed:
            await confirm_loss("Leave without saving?", "The roles that you gave are lost.", "Leave")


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

    def on_mount(self) -> None:
        lead = text(("Enter", KEY), " changes a column's role, its verdicts or its tolerance.")
        self.show_roles(self.roles, dotted(("Setup", "bold"), self.roles.study.folder.resolve().name), lead)

    def list_columns(self) -> None:
        sensors = {name: f"sensor {each}" for name, each in self.roles.sensors().items() if each != name}
        plain = labels(self.roles.settings)
        self.remarks = {name: dotted(plain.get(name, ""), sensors.get(name, "")) for name in plain | sensors}
        super().list_columns()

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
            label, now = f"The sensor of {some(columns, 3)}", self.roles.sensors().get(columns[0], "")
            self.roles.name_sensor(columns, await ask_text("Sensor", label, now, "as the name suggests"))
            self.marked_columns.clear()
            self.list_columns()

    @flow
    async def action_finish(self) -> None:
        if not self.roles.is_changed:
            raise InputError("nothing has been changed. Escape goes back to the study.")
        change = await self.jobs.run(OPENING, "Checking the change", self.roles.checked)
        await confirm("Save the setup?", DocumentPane([f"• {line}" for line in change.lines]), "Save")
        self.leave(change)
