"""Putting a decision's classes in order. No order is offered, since a wrong one would pass bad parts."""

from collections.abc import Iterable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Button

from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.workflows.create.outline import usual_marks
from knowledge.workflows.create.plan import DecisionPlan
from tui.app.looks import KEY, text, verdict
from tui.app.parts.dialogs import Dialog
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note

_NEXT: dict[Verdict, Verdict] = {
    Verdict.OK: Verdict.CHECK,
    Verdict.CHECK: Verdict.STOP,
    Verdict.STOP: Verdict.OK,
}


class ClassOrder(Dialog[DecisionPlan]):
    HINT = "backspace starts again"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("backspace", "restart", show=False)]

    def __init__(self, column: str, classes: list[str]) -> None:
        super().__init__(f"The classes of {column}")
        self.found, self.ranked, self.ordered = classes, list[str](), True
        self.marks: dict[str, Verdict] = {}

    def body(self) -> ComposeResult:
        yield Note(classes="lead")
        listing = Listing()
        listing.styles.height = min(len(self.found) + 1, 11)
        yield listing

    def buttons(self) -> Iterable[Button]:
        yield from super().buttons()
        yield Button("They have no order", id="unordered", compact=True)

    def on_mount(self) -> None:
        self._list(0)

    def _list(self, index: int | None = None) -> None:
        ranked, marks = self.ranked, self.marks
        if marks:
            lead = text("Is each verdict right? ", ("Enter", KEY), " on a class changes it.")
        else:
            lead = text(
                "Press ", ("Enter", KEY), " on the ", ("next worst" if ranked else "worst", "bold"), " class."
            )
        self.query_one(".lead", Note).say(lead)
        places = {name: str(place) for place, name in enumerate(ranked, 1)}
        places |= dict(zip([*ranked[:1], *ranked[len(self.found) - 1 :]], ["worst", "best"], strict=False))
        columns = [
            Column("order", lambda name: places.get(name, "")),
            Column("class", str, stretch=True),
            Column("verdict", lambda name: verdict(marks[name]) if marks else ""),
        ]
        self.query_one(Listing).show(columns, list(dict.fromkeys([*ranked, *self.found])), index)

    def on_listing_chosen(self, event: Listing.Chosen) -> None:
        self.object()
        if self.marks:
            self.marks[event.item] = _NEXT[self.marks[event.item]]
            self._list()
        elif event.item not in self.ranked:
            self.ranked.append(event.item)
            if len(self.ranked) >= len(self.found) - 1:
                self.ranked = list(dict.fromkeys([*self.ranked, *self.found]))
                self.marks = usual_marks(tuple(self.ranked))
                self.query_one("#accept").focus()
            self._list(len(self.ranked))

    def action_restart(self) -> None:
        self.ranked, self.marks, self.ordered = [], {}, True
        self._list(0)
        self.query_one(Listing).focus()

    @on(Button.Pressed, "#unordered")
    def _no_order(self) -> None:
        self.ranked, self.marks, self.ordered = [], usual_marks(tuple(self.found), False), False
        self._list(0)
        self.query_one("#accept").focus()

    def answer(self) -> DecisionPlan:
        if not self.marks:
            raise InputError("Put the classes in order first, from the worst to the best.")
        return DecisionPlan(tuple(self.marks), self.ordered, marks=self.marks)
