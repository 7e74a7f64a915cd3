"""Two cycles side by side: those in conflict, and those better or worse than the one under the cursor."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from knowledge.base.wording import count, some
from knowledge.learning.problem import Problem
from knowledge.reports.cycle_table import CycleTable, Field
from knowledge.workflows.labels import cones, conflicts_of
from knowledge.workflows.select.choices import needs_directions
from tui.app.handlers import FAILURES, explain, flow, on
from tui.app.jobs import Abandoned
from tui.app.looks import QUIET, Part, marked, text
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note
from tui.app.view import CyclesPicked, InStudy

T = TypeVar("T")


def label_cell(table: CycleTable, decision: str, row: int) -> Text:
    """The class with the sign of its verdict, and a star if it has been corrected."""
    field, spec = table.classes[decision], table.settings.decisions[decision]
    is_corrected, rank = table.correction(decision, row) is not None, field.values[row]
    if math.isnan(rank):
        return text(("left out *" if is_corrected else "–", QUIET))
    label = f"{field.shown(row)} *" if is_corrected else field.shown(row)
    return marked(label, spec.shown_verdicts[int(rank)])


_NO_DIRECTIONS = " Few cycles can be compared until attributes have a direction; give them one in Attributes."


class PairList(InStudy):
    """A list whose items begin with the rows of two cycles, and the values of the pair under its cursor."""

    table: CycleTable
    problem: Problem | None = None
    """What the listed pairs were found for."""

    def compose(self) -> ComposeResult:
        yield Note()
        with Horizontal():
            yield Listing(fixed=2, classes="pairs")
            yield Listing(fixed=3, classes="values")

    def show(self, table: CycleTable, row: int) -> None:
        """Follow the table's cursor, which is on `row`."""
        raise NotImplementedError

    async def _find(self, stage: str, table: CycleTable, find: Callable[[Problem], T]) -> T:
        problem = self.workspace.problem
        try:
            found = await self.jobs.run(self, stage, lambda _: find(problem))
        except FAILURES as error:
            self._list((explain(error), QUIET))
            raise Abandoned from error
        self.table, self.problem = table, problem
        return found

    def _list(
        self, words: Part, columns: Sequence[ListColumn] = (), pairs: Sequence = (), none: str = ""
    ) -> None:
        if none and self.problem and needs_directions(self.problem):
            none += _NO_DIRECTIONS
        self.query_one(Note).say(words)
        self.query_one(".pairs", Listing).show(columns, pairs, 0, none)
        self.query_one(".values").display = bool(pairs)

    def _short(self, cycle: str) -> str:
        """Where four ids must share a narrow line, their ends tell them apart."""
        return cycle if len(cycle) <= 8 or self.app.has_class("-wide") else f"…{cycle[-6:]}"

    def _cycle(self, side: int, pair: tuple[int, ...]) -> Part:
        assert self.problem
        row = pair[side]
        return text(self._short(self.table.ids[row]), " ", label_cell(self.table, self.problem.name, row))

    @on(Listing.Moved, ".pairs")
    def _compare(self, event: Listing.Moved) -> None:
        assert self.problem
        table, columns = self.table, [ListColumn("", lambda field: field.heading, stretch=True)]
        for row in event.item[:2]:
            columns.append(ListColumn(self._short(table.ids[row]), partial(Field.shown, row=row), right=True))
        fields = [table.others[name] for name in self.problem.attributes if name in table.others]
        self.query_one(".values", Listing).show(columns, fields)


class ConflictList(PairList):
    """The pairs of cycles whose labels contradict each other."""

    HELP = """
    ## Conflicts
    Two cycles conflict when one is no worse on any attribute in use, yet has the worse class. Either a label
    is wrong, or the attributes miss what told the two apart. Enter goes to the cycle, to correct it.

    The cycles to **measure again** are the fewest without which no conflict is left. In the theory, a conflict
    breaks the *dominance principle*, and both cycles lie in the *boundary* of their classes.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "remeasure", "To measure", tooltip="Show the cycles worth measuring again in the table")
    ]

    _asked: Problem | None = None
    _remeasure: Sequence[str] = ()

    def action_remeasure(self) -> None:
        if self._remeasure:
            self.post_message(CyclesPicked("To measure again", list(self._remeasure)))

    @flow
    async def show(self, table: CycleTable, row: int) -> None:
        if self.workspace.problem is self._asked:
            return
        self._asked, self._remeasure = self.workspace.problem, ()
        self._list(("Looking for conflicts…", QUIET))
        found = await self._find("Looking for conflicts", table, conflicts_of)
        ids = self._asked.ids
        self._remeasure, about = ids[found.remeasure].tolist(), "" if found.exact else "about "
        again = f". Measure {about}{len(found.remeasure):,} again: {some(self._remeasure, 12)}"
        words = text((f"{count(found.count, 'pair')} in conflict", "bold"), again if found.count else "")
        columns = [
            ListColumn("this one", partial(self._cycle, 0)),
            ListColumn("looks no worse than", partial(self._cycle, 1), stretch=True),
        ]
        pairs = [tuple(table.positions(ids[list(pair)].tolist())) for pair in found.pairs]
        self._list(words, columns, pairs, "No label contradicts another.")


class Dominance(PairList):
    """The cycles that are better, or worse, than one cycle on every attribute."""

    HELP = """
    ## Better and worse
    The cycles that are at least as good as this one on every attribute in use, and those that are at most as
    good. The first should have no worse a class than this cycle, and the second no better.

    In the theory these are the cycle's *dominating* and *dominated sets*, or *dominance cones*.
    """

    @flow
    async def show(self, table: CycleTable, row: int) -> None:
        cycle = table.ids[row]

        def find(problem: Problem) -> list[list[int]]:
            return [table.positions(cone).tolist() for cone in cones(problem, cycle)]

        better, worse = await self._find("Comparing the cycles", table, find)
        pairs = [(other, row, "as good or better") for other in better]
        pairs += [(other, row, "as bad or worse") for other in worse]
        words = f": {len(better):,} as good or better on every attribute, {len(worse):,} as bad or worse"
        columns = [
            ListColumn("cycle", partial(self._cycle, 0)),
            ListColumn("is", itemgetter(2), stretch=True),
        ]
        none = "No other labelled cycle is as good, or as bad, on every attribute."
        self._list(text((cycle, "bold"), words), columns, pairs, none)
