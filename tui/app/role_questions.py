"""The dialogs that ask what a column is for, and what that role needs to know."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.base.wording import count, exact
from knowledge.settings.sections import Target
from knowledge.workflows.create.plan import DecisionPlan
from knowledge.workflows.roles import PER_ROLES, ColumnRoles, Role, Use, cut_use, target_use
from tui.app.looks import KEY, text, verdict
from tui.app.parts.dialogs import Blank, Choice, Dialog, Form, ask
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note
from tui.app.parts.paths import PathDialog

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
        yield Listing(height=min(len(self.classes_found) + 2, 11))

    def on_mount(self) -> None:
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
