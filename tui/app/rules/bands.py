"""The bands of a page: the panel that shows them, and the dialog that moves a limit by keys."""

from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Input

from knowledge.analysis.editing.bands import Bands, Limit
from knowledge.analysis.editing.preview import Preview
from knowledge.base.progress import Progress
from knowledge.base.verdict import Verdict
from knowledge.reports.distributions import Distribution
from knowledge.reports.document import Span
from knowledge.reports.rules import BandChart, curves
from knowledge.reports.versions import effect_sentences
from knowledge.study.draft import Draft
from tui.app.handlers import FAILURES, Guarded, explain, flow, on
from tui.app.looks import COLOURS, KEY, QUIET, both_names, dotted, drawn, labels, lines, text, verdict
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note
from tui.app.parts.spread import Mark, SpreadPlot, spelled
from tui.app.rules.dialogs import MovingDialog

_STEPS = (Verdict.STOP, Verdict.CHECK, Verdict.OK)


class BandCurve(SpreadPlot):
    """Pressing the mouse takes hold of the nearest limit, and letting go drops it."""

    @dataclass
    class Dropped(Message):
        """A limit is to move to a value."""

        limit: Limit
        value: float | str

    bands: Bands | None = None
    _goal: float | str | None = None
    _held: tuple[Limit, int] | None = None
    """The limit that the mouse holds, and the column where it was pressed."""

    def show_bands(self, bands: Bands, spread: Distribution, goal: float | str | None = None) -> None:
        """Draw some bands. `goal` marks where a limit is to go."""
        self.bands, self._goal = bands, goal
        self.show(spread)

    def render(self) -> Text:
        bands, spread = self.bands, self.spread
        if not bands or not spread:
            return Text()
        # The levels of a text have their labels already.
        marks: list[Mark] = [
            (limit.edge.code, "" if spread.levels else limit.shown, COLOURS[limit.verdict])
            for limit in bands.limits
        ]
        if self._goal is not None:
            marks.insert(0, (spread.code(self._goal), spelled(self._goal), KEY))
        curve = self._curve(bands, spread)
        return lines(*curve, *self.histograms(spread, marks, self.size.height - len(curve)))

    def _curve(self, bands: Bands, spread: Distribution) -> list[Text]:
        """A line for each verdict, drawn where the verdict holds. With little room, one line has them all."""
        margin, width = self.layout_of(spread)
        verdicts = [bands.verdict_at(spread.middle_of(column, width)) for column in range(width)]
        handles = {spread.column(limit.edge.code, width): limit for limit in bands.limits}
        is_tall = self.size.height >= len(_STEPS) + len(spread.by_class) + 1
        rows = []
        for step in _STEPS if is_tall else [None]:
            cells = [("━", COLOURS[each]) if step in (each, None) else (" ", "") for each in verdicts]
            for column, limit in handles.items():
                if step in (limit.verdict, None):
                    cells[column] = "●", f"bold {COLOURS[limit.verdict]}"
                elif min(limit.below.level, limit.above.level) <= step.level < limit.verdict.level:
                    cells[column] = "┃", COLOURS[limit.verdict]
            label = text((step, f"bold {COLOURS[step]}") if step else ("verdict", QUIET))
            label.align("left", margin)
            rows.append(text(label, drawn(cells)))
        return rows

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        bands, spread = self.bands, self.spread
        if bands and spread and bands.limits:
            margin, width = self.layout_of(spread)
            column = event.get_content_offset_capture(self).x - margin
            nearest = min(bands.limits, key=lambda each: abs(spread.column(each.edge.code, width) - column))
            self._held = nearest, event.screen_x
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._held:
            self._goal = self._value_under(event)
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        held, self._held, self._goal = self._held, None, None
        self.release_mouse()
        self.refresh()
        # A click that only gives the focus must not edit the rules.
        if held and event.screen_x != held[1]:
            self.post_message(self.Dropped(held[0], self._value_under(event)))

    def _value_under(self, event: events.MouseEvent) -> float | str:
        assert self.spread
        margin, width = self.layout_of(self.spread)
        column = event.get_content_offset_capture(self).x - margin
        return self.spread.value_at(min(max(column, 0), width - 1), width)


def _in_words(bands: Bands, held: str) -> Text:
    return dotted((bands.text, "bold"), held, (bands.unfamiliar_text, QUIET))


class BandsPane(Guarded, Horizontal):
    """The attributes that the rules test, and the curve of the one under the cursor."""

    HELP = """
    ## Bands
    The verdict of these rules as one attribute changes, while all others are as in a usual good cycle. If that would
    hide a rule with several conditions, its other inputs are as in a cycle that it covers, and are named. Under the
    curve are the learning cycles of each class.

    Drag a limit `●`, or press `b` to move it by keys. Every rule that draws the limit moves with it. A limit for
    check may be the **margin** that the escape rate keeps; it can't be eased further than that rate allows.
    """

    def compose(self) -> ComposeResult:
        yield Listing(header=False)
        with Vertical():
            yield Note()
            yield BandCurve()

    @property
    def curve(self) -> BandChart | None:
        """The one on show."""
        return self.query_one(Listing).item

    @flow
    async def load(self, draft: Draft) -> None:
        """Work out a draft's bands, and show them."""
        if draft.problem.decision.only_informs:
            self.clear("This decision only informs. It has no part in the verdict, and so no bands.")
            return
        try:
            found = await self.jobs.run(self, "Drawing the bands", lambda _: curves(draft))
        except FAILURES as error:
            self.clear(explain(error))
            return
        if not found:
            self.clear("No rule tests an attribute.")
            return
        plain, names = labels(draft.base.settings), [curve.bands.attribute.name for curve in found]
        shown = self.curve.bands.attribute.name if self.curve else ""

        def title(curve: BandChart) -> tuple[str, str]:
            name = curve.bands.attribute.name
            return plain.get(name, name), "" if curve.bands.limits else QUIET

        listing, index = self.query_one(Listing), names.index(shown) if shown in names else 0
        listing.styles.width = min(max(len(title(curve)[0]) for curve in found) + 3, 22)
        listing.show([ListColumn("", title, stretch=True, least=4)], found, index)

    def clear(self, words: str = "") -> None:
        """Show some words in place of any bands."""
        self.jobs.drop(self)
        self.query_one(Listing).say("")
        self.query_one(Listing).styles.width = 1
        self.query_one(Note).say((words, QUIET))
        self.query_one(BandCurve).display = False

    @on(Listing.Moved)
    def _show_curve(self) -> None:
        if self.curve:
            self.query_one(Note).say(_in_words(self.curve.bands, self.curve.held_text))
            self.query_one(BandCurve).display = True
            self.query_one(BandCurve).show_bands(self.curve.bands, self.curve.spread)


class LimitDialog(MovingDialog):
    """Moves the limits of one attribute, in all rules that draw them."""

    PLOT = BandCurve

    hint = "← → move · shift faster · ↑ ↓ other limit · or drag, or type"

    def __init__(self, draft: Draft, curve: BandChart) -> None:
        super().__init__(f"Limits of {both_names(draft.base.settings, curve.bands.attribute.name)}", draft)
        self.curve, self.limit, self._goal = curve, curve.bands.limits[0], curve.bands.limits[0].value
        self._start, self.bands = draft, curve.bands
        """The rules before the present limit was moved, and their bands."""
        self._moved: tuple[Draft, Bands] | None = None
        """What has come of the typed value; None while it is worked out, or if it is refused."""

    def action_turn(self, by: int) -> None:
        position = self.bands.limits.index(self.limit) + by
        if self._moved and self._moved[1].limits:
            self._start, self.bands = self._moved  # The move that was made so far stays.
        limit = self.bands.limits[position % len(self.bands.limits)]
        self._move(limit, limit.value)

    def action_move(self, steps: int) -> None:
        self._move(self.limit, self.curve.spread.moved(self._goal, steps))

    def on_band_curve_dropped(self, event: BandCurve.Dropped) -> None:
        if self._moved and event.limit in self._moved[1].limits:
            self._start, self.bands = self._moved
        self._move(event.limit if event.limit in self.bands.limits else self.limit, event.value)

    def _move(self, limit: Limit, goal: float | str) -> None:
        self.limit, self._goal, self._moved = limit, goal, None
        drawn_by = "the escape rate's margin" if limit.is_margin else ", ".join(limit.rules)
        self.query_one("#attribute", Note).say(text(verdict(limit.verdict), " limit "))
        was = f"was {limit.shown} · {drawn_by}", QUIET
        self.query_one("#unit", Note).say(text(f" {self.bands.unit}  ", was))
        plot = self.query_one(BandCurve)
        plot.show_bands(plot.bands or self.bands, self.curve.spread, goal)
        self.put(goal)

    def on_input_changed(self) -> None:
        self._try(then_accept=False)

    def action_accept(self) -> None:
        """Enter may come before the move is worked out, and then waits for it."""
        if self._moved:
            self.action_leave(self._moved[0].book)
        else:
            self._try(then_accept=True)

    @flow
    async def _try(self, then_accept: bool) -> None:
        typed, limit, name = self.query_one(Input).value, self.limit, self.bands.attribute.name
        tried, before, self._moved = self._start.fork(), self.draft.fork(), None

        def work(_: Progress) -> tuple[Bands, Preview]:
            if typed != spelled(limit.value):
                tried.move_limit(name, limit, typed, self.curve.held)
            return tried.bands(name, self.curve.held)[0], tried.preview(before)

        try:
            bands, preview = await self.jobs.run(self, "Moving the limit", work)
        except FAILURES as error:
            self.query_one("#tried").display = False
            self.object(explain(error))
            return
        self._moved = tried, bands
        new = [
            each.value
            for each in bands.limits
            if each.verdict == limit.verdict and each not in self.bands.limits
        ]
        if new and self._goal not in new:
            self._goal = new[0]  # It was typed, and the arrow keys go on from there.
        self.object()
        self.query_one("#text", Note).say(_in_words(bands, self.curve.held_text))
        self.query_one(BandCurve).show_bands(bands, self.curve.spread)
        self.query_one("#tried").display = True
        self.query_one("#tried", Note).show([*effect_sentences(preview), Span(preview.promise, "quiet")])
        if then_accept:
            self.action_accept()
