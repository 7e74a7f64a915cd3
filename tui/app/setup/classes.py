"""Putting a decision's classes in order, and giving each its verdict."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Button

from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.workflows.create.plan import DecisionPlan
from knowledge.workflows.roles import class_marks
from tui.app.failures import on
from tui.app.looks import KEY, Part, text, verdict
from tui.app.parts.dialogs import Dialog
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note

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

    def body(self) -> ComposeResult:
        yield Note(classes="lead")
        listing = Listing()
        listing.styles.height = min(len(self.classes_found) + 2, 11)
        yield listing

    def buttons(self) -> Iterable[Button]:
        yield from super().buttons()
        if not self.is_cut:
            yield Button("Order again", action="screen.restart", compact=True)
            yield Button("They have no order", id="unordered", compact=True)

    def on_mount(self) -> None:
        self._list(len(self.classes_found) if self.plan else 0)

    def _lead(self) -> Text:
        if self.plan:
            return text("Is each verdict right? ", ("Enter", KEY), " on a class changes it.")
        which = "next worst" if self.ranked else "worst"
        return text("Press ", ("Enter", KEY), " on the ", (which, "bold"), " class.")

    def _list(self, index: int | None = None) -> None:
        marks = class_marks(self.plan) if self.plan else {}
        ranked = list(marks) if self.plan and self.plan.ordered else self.ranked
        places = {name: str(place) for place, name in enumerate(ranked, 1)}
        if ranked:
            places[ranked[0]] = "worst"
        if len(ranked) == len(self.classes_found):
            places[ranked[-1]] = "best"

        def label(name: str) -> Part:
            return ("These verdicts are right", KEY) if name == _DONE else name

        columns = [
            Column("order", lambda name: places.get(name, "")),
            Column("class", label, stretch=True),
            Column("verdict", lambda name: verdict(marks[name]) if name in marks else ""),
        ]
        rows = [*marks, _DONE] if marks else list(dict.fromkeys([*ranked, *self.classes_found]))
        self.query_one(".lead", Note).say(self._lead())
        self.query_one(Listing).show(columns, rows, index)
        self.query_one(Listing).focus()

    def on_listing_chosen(self, event: Listing.Chosen) -> None:
        self.object()
        if event.item == _DONE:
            self.action_accept()
        elif self.plan:
            marks = class_marks(self.plan)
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

    @on(Button.Pressed, "#unordered")
    def _no_order(self) -> None:
        self.ranked, self.plan = [], DecisionPlan(tuple(self.classes_found), ordered=False)
        self._list(len(self.classes_found))

    def answer(self) -> DecisionPlan:
        if self.plan is None:
            raise InputError("Put the classes in order first, from the worst to the best.")
        return replace(self.plan, marks=class_marks(self.plan))
