"""Cycles: the table that everything is learned from, and the signals and conflicts of one cycle."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle as endlessly
from operator import itemgetter
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual import events, getters, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, TabPane
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from features.signals.channel import Signals
from knowledge.base.progress import Progress
from knowledge.base.undo import UndoHistory
from knowledge.base.wording import brief, count, some
from knowledge.learning.problem import Problem
from knowledge.reports.cycle_table import CycleTable, Field
from knowledge.reports.distributions import outline
from knowledge.workflows.labels import Label, cones, conflicts_of
from knowledge.workflows.select.choices import needs_directions
from knowledge.workflows.workspace import cycle_signals
from tui.app.handlers import flow
from tui.app.looks import QUIET, Part, dotted, marked, so_many, text
from tui.app.parts.dialogs import Choice, ask, ask_text
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Filter, Note, Panels, entitle
from tui.app.view import CyclesPicked, InStudy, View


class _Ticks(NumericAxisFormatter):
    def __init__(self, room: Callable[[], int]) -> None:
        self.room = room

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        ticks = super().get_ticks(min_, max_, max_ticks)
        return ticks[:: -(-len(ticks) // max(self.room(), 2)) or 1]

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [brief(round(tick, 12), 6) for tick in ticks]


class SignalPlot(PlotWidget, can_focus=False, inherit_bindings=False):
    """Its own labels and legend are read as markup, so a `Note` beside it names the axes."""

    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self.set_x_formatter(_Ticks(lambda: self.size.width // 12))
        self.set_y_formatter(_Ticks(lambda: self.size.height // 2))

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 8


_PHASE_COLOURS = ("blue", "cyan", "magenta", "yellow", "green")


class SignalPane(InStudy, can_focus=True):
    """A plot of one channel of a cycle's recording."""

    HELP = """
    ## Signals
    The recording of the cycle under the cursor, against time in seconds. Each phase that was found in it has
    a colour and begins at an upright line. `V` or a click shows the next signal, and `z` enlarges the plot.
    """

    cycle = channel = ""
    signals: Signals | None = None

    def compose(self) -> ComposeResult:
        yield Note()
        yield SignalPlot()

    @flow
    async def show(self, table: CycleTable, row: int) -> None:
        """Read a cycle's recording, and plot it."""
        read = partial(cycle_signals, self.workspace.study, table.settings, table.ids[row])
        self.signals = await self.jobs.run(self, "Reading the recording", lambda _: read(), self._say)
        self.cycle = table.ids[row]
        self._draw()

    def _say(self, words: str) -> None:
        self.signals = None
        self.query_one(SignalPlot).clear()
        self.query_one(Note).say((words, QUIET))

    @on(events.Click)
    def turn(self) -> None:
        """Go on to the next channel."""
        if names := list(self.signals.channels if self.signals else ()):
            self.channel = names[(names.index(self.channel) + 1) % len(names)]
            self._draw()

    def _draw(self) -> None:
        if not self.signals or not (channels := self.signals.channels):
            self._say(f"{self.cycle} has no readable signal.")
            return
        plot = self.query_one(SignalPlot)
        plot.clear()
        self.channel = self.channel if self.channel in channels else next(iter(channels))
        channel, phases = channels[self.channel], self.signals.phases
        times, values = outline(channel)
        plot.plot(times, values, QUIET if phases else "blue", HiResMode.BRAILLE)
        legend = []
        for (name, (start, end)), colour in zip(phases.items(), endlessly(_PHASE_COLOURS)):
            if start < channel.duration:
                within = (times >= start) & (times <= end)
                plot.plot(times[within], values[within], colour, HiResMode.BRAILLE)
                plot.add_v_line(start, colour)
                legend.append((f"│{name} ", colour))
        title = f"{self.channel} [{channel.unit}]" if channel.unit else self.channel
        place = f" {list(channels).index(self.channel) + 1}/{len(channels)}"
        self.query_one(Note).say(dotted(self.cycle, text((title, "bold"), (place, QUIET)), text(*legend)))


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

    problem: Problem | None = None
    """What the pairs are found for."""

    def compose(self) -> ComposeResult:
        yield Note()
        with Horizontal():
            yield Listing(fixed=2, classes="pairs")
            yield Listing(fixed=3, classes="values")

    def _say(self, words: str) -> None:
        self.query_one(Note).say((words, QUIET))
        self.query_one(".pairs", Listing).say("")
        self.query_one(".values").display = False

    def _list(self, table: CycleTable, words: Part, columns: list, pairs: list, none: str) -> None:
        assert self.problem
        self.table, self._decision, self._attributes = table, self.problem.name, self.problem.attributes
        advice = _NO_DIRECTIONS if needs_directions(self.problem) else ""
        self.query_one(Note).say(words)
        self.query_one(".pairs", Listing).show(columns, pairs, 0, none + advice)
        self.query_one(".values").display = bool(pairs)

    def _short(self, row: int) -> str:
        """Where four ids must share a narrow line, their ends tell them apart."""
        cycle = self.table.ids[row]
        return cycle if len(cycle) <= 8 or self.app.has_class("-wide") else f"…{cycle[-6:]}"

    def _cycle(self, side: int, pair: tuple[int, ...]) -> Part:
        return text(self._short(pair[side]), " ", label_cell(self.table, self._decision, pair[side]))

    @on(Listing.Moved, ".pairs")
    def _compare(self, event: Listing.Moved) -> None:
        columns = [ListColumn("", lambda field: field.heading, stretch=True)]
        columns += [
            ListColumn(self._short(row), partial(Field.shown, row=row), True) for row in event.item[:2]
        ]
        fields = [self.table.others[name] for name in self._attributes if name in self.table.others]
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

    _remeasure: Sequence[str] = ()

    def action_remeasure(self) -> None:
        if self._remeasure:
            self.post_message(CyclesPicked("To measure again", list(self._remeasure)))

    @flow
    async def show(self, table: CycleTable, row: int) -> None:
        if (problem := self.workspace.problem) is self.problem:
            return
        self.problem, self._remeasure, ids = problem, (), problem.ids
        self._say("Looking for conflicts…")
        found = await self.jobs.run(self, "Looking for conflicts", lambda _: conflicts_of(problem), self._say)
        self._remeasure, about = ids[found.remeasure].tolist(), "" if found.exact else "about "
        again = f". Measure {about}{len(found.remeasure):,} again: {some(self._remeasure, 12)}"
        words = text((f"{count(found.count, 'pair')} in conflict", "bold"), again if found.count else "")
        columns = [
            ListColumn("this one", partial(self._cycle, 0)),
            ListColumn("looks no worse than", partial(self._cycle, 1), stretch=True),
        ]
        pairs = [tuple(table.positions(ids[list(pair)].tolist())) for pair in found.pairs]
        self._list(table, words, columns, pairs, "No label contradicts another.")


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
        self.problem = problem = self.workspace.problem
        cycle = table.ids[row]
        better, worse = await self.jobs.run(self, "Comparing", lambda _: cones(problem, cycle), self._say)
        pairs = [(other, row, "as good or better") for other in table.positions(better)]
        pairs += [(other, row, "as bad or worse") for other in table.positions(worse)]
        words = f": {len(better):,} as good or better on every attribute, {len(worse):,} as bad or worse"
        columns = [ListColumn("cycle", partial(self._cycle, 0)), ListColumn("is", itemgetter(2))]
        none = "No other labelled cycle is as good, or as bad, on every attribute."
        self._list(table, text((cycle, "bold"), words), columns, pairs, none)


_LEFT_OUT, _AS_IN_THE_DATA = "leave it out", "as in the data"


class CyclesView(View):
    """The learning cycles to filter, sort and correct, above the signals and conflicts of the one in view."""

    HELP = """
    ## Cycles
    The cycles that the rules and the predictor learn from. Beside each class stands what it leads to:
    ✓ ok, ▲ check, ■ stop. A class with `*` has been corrected.

    A **filter** is a list such as `burn = severe, Fn > 140`. Classes compare by their order, so
    `burn <= slight` is slight or worse. A bare word is looked for in ids and text.

    A **correction** is noted in the study, and counts from the next learning. The data file stays as it is.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", tooltip="Filter the cycles"),
        Binding("s", "sort", "Sort", tooltip="Sort the cycles by a column; again for the other way"),
        Binding("e", "correct", "Edit", tooltip="Correct this cycle's class, or leave the cycle out"),
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Take the last correction back"),
        Binding("r,ctrl+y", "undo(True)", show=False, tooltip="Make the undone correction again"),
        Binding("V", "next_signal", "Next signal", tooltip="Show the next signal of the recording"),
        Binding("v", "turn_panel", "Panel", show=False, tooltip="Show the next of the lower panels"),
        Binding("escape", "show_all", "All cycles", tooltip="Show all cycles again"),
    ]

    listing = getters.query_one("#table", Listing)
    table: CycleTable | None = None
    _picked: CyclesPicked | None = None
    _wanted = ""
    """The cycle for the cursor to go to."""

    def on_mount(self) -> None:
        self._history = UndoHistory[Label]()

    def panes(self) -> ComposeResult:
        yield Filter("burn = severe, Fn > 140")
        yield Note(classes="objection")
        yield Listing("table", fixed=2, classes="pane")
        with Panels():
            yield TabPane("Signals", SignalPane(), id="signals")
            yield TabPane("Conflicts", ConflictList(), id="conflicts")
            yield TabPane("Better and worse", Dominance(), id="dominance")

    def pick(self, picked: CyclesPicked) -> None:
        """Show only some cycles, when the view is next drawn."""
        self._picked, self._wanted = picked, picked.first or picked.cycles[0]
        for line in self.query(Filter):
            line.value, line.display = "", False

    def draw(self) -> None:
        panels, settings = self.query_one(Panels), self.workspace.settings
        decides = bool(settings.decisions)
        wanted = {"signals": bool(settings.recordings), "conflicts": decides, "dominance": decides}
        panels.display = any(wanted.values())
        for name, shown in wanted.items():
            panels.get_tab(name).display = shown
        if not wanted.get(panels.active) and panels.display:
            panels.open(next(name for name, shown in wanted.items() if shown))
        if self.table and not self._wanted and self.listing.item is not None:
            self._wanted = self.table.ids[self.listing.item]
        self.table = None
        self._arrange()

    @on(Input.Changed)
    @on(Listing.Sorted)
    @flow
    async def _arrange(self) -> None:
        snapshot, known, among = self.workspace.today, self.table, self._picked and self._picked.cycles
        query, by, falling = self.query_one(Filter).value, self.listing.order, self.listing.is_turned

        def work(_: Progress) -> tuple[CycleTable, np.ndarray]:
            table = known or CycleTable(snapshot)
            return table, table.rows(query, by, falling, among or None)

        objection = self.query_one(".objection", Note)
        table, rows = await self.jobs.run(self, "Sorting the cycles", work, objection.show_if_any)
        objection.show_if_any("")
        self.table = table
        at = np.flatnonzero(np.isin(rows, table.positions([self._wanted])))
        self._wanted = ""
        columns = [self._column(table, field) for field in self._fields(table)]
        self.listing.show(columns, rows, int(at[0]) if len(at) else 0, "No cycle passes this filter.")
        shown = so_many(len(rows), len(table.ids), "cycle")
        entitle(self.listing, f"{self._picked.title}: {shown}" if self._picked else shown)
        self.refresh_bindings()

    def _fields(self, table: CycleTable) -> list[Field]:
        """The decision in view comes first, then the column that the table is sorted by."""
        first = table.id.name, self.workspace.decision, self.listing.order
        return sorted(table.fields, key=lambda field: [field.name != name for name in first])

    def _column(self, table: CycleTable, field: Field) -> ListColumn:
        heading = field.heading
        if field.name == self.listing.order:
            heading += " ▼" if self.listing.is_turned else " ▲"
        if table.classes.get(field.name) is field:
            return ListColumn(heading, partial(label_cell, table, field.name), order=field.name)
        return ListColumn(heading, field.shown, right=field.is_number, order=field.name)

    def on_tabbed_content_tab_activated(self) -> None:
        self._follow()
        self.refresh_bindings()

    @on(Listing.Moved, "#table")
    def _follow(self) -> None:
        panels = self.query_one(Panels)
        if self.table and self.listing.item is not None and panels.display:
            pane = self.query_one(f"#{panels.active} > *")
            assert isinstance(pane, SignalPane | ConflictList | Dominance)
            pane.show(self.table, self.listing.item)

    @on(Listing.Chosen, ".pairs")
    def _go_to_pair(self, event: Listing.Chosen) -> None:
        if self.table:
            self._wanted = self.table.ids[event.item[0]]
            self.action_show_all()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        panels = self.query_one(Panels)
        return {
            "show_all": bool(self._picked or self.query_one(Filter).value),
            "next_signal": panels.display and panels.active == "signals",
            "turn_panel": panels.display,
            "correct": bool(self.workspace.decision),
        }.get(action, True)

    def action_show_all(self) -> None:
        """Drop the filter, and the cycles that another view has picked."""
        self._picked = None
        with self.prevent(Input.Changed):
            self.query_one(Filter).action_give_up()
        self._arrange()

    def action_next_signal(self) -> None:
        self.query_one(SignalPane).turn()

    @flow
    async def action_sort(self) -> None:
        if self.table:
            options = {field.name: field.title for field in self.table.fields}
            self.listing.sort_by(await ask(Choice("Sort by", options, self.listing.order)))

    @on(Listing.Chosen, "#table")
    @flow
    async def action_correct(self) -> None:
        if not self.table or not self.workspace.decision or (row := self.listing.item) is None:
            return
        study, problem, cycle = self.workspace.study, self.workspace.problem, self.table.ids[row]
        before, classes = Label(problem.name, cycle).as_in(problem.settings), problem.decision.classes
        names = dict[int | str, Part](enumerate(map(marked, classes, problem.decision.shown_verdicts)))
        options = dict.fromkeys(names, "") | {_LEFT_OUT: f"{problem.name} does not learn from this cycle"}
        note = before.correction.note if before.correction else ""
        if before.correction:
            options[_AS_IN_THE_DATA] = f"takes back the correction. {note}"
        heading, now = f"{problem.name} of cycle {cycle}", int(problem.all_ranks[row])
        chosen = await ask(Choice(heading, options, now, lambda each: names.get(each, str(each))))
        label = Label(problem.name, cycle)
        if chosen != _AS_IN_THE_DATA:
            note = await ask_text("Why?", "A note for whoever comes later", note, "measured again")
            right = classes[chosen] if isinstance(chosen, int) else None
            label = Label.corrected(problem, cycle, right, note)
        self.announce(await self.change("Correcting the label", lambda _: label.write(study)))
        self._history.record(before)

    @flow
    async def action_undo(self, redo: bool = False) -> None:
        """Take the last correction back, and put the cursor on its cycle."""
        wanted, study = self._history.peek(redo=redo), self.workspace.study
        now, self._wanted = wanted.as_in(self.workspace.settings), wanted.cycle
        self.announce(await self.change("Correcting the label", lambda _: wanted.write(study)))
        self._history.step(now, redo=redo)
