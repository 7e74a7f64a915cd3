"""An attribute's values in each class, as one histogram per class, with a threshold or the bands across them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from drsa_expert.core.rules import Condition
from knowledge.analysis.editing.bands import Bands, Limit
from knowledge.base.verdict import Verdict
from knowledge.base.wording import brief, exact
from knowledge.reports.distributions import Distribution
from tui.app.handlers import Guarded
from tui.app.looks import COLOURS, KEY, QUIET, dotted, lines, marked, shortened, text

_BLOCKS = " ▁▂▃▄▅▆▇█"
_TALLEST = 4
_STEPS = (Verdict.STOP, Verdict.CHECK, Verdict.OK)

Mark = tuple[float, str, str]
"""A place on the axis, its label, and the style of both."""


class SpreadPlot(Guarded, Widget):
    """Cycles that the rule does not cover are grey."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        """The user has clicked at a value."""

        plot: "SpreadPlot"
        value: float | str

    spread: Distribution | None = None
    condition: Condition | None = None

    def show(self, spread: Distribution, condition: Condition | None = None) -> None:
        """Draw these values, and the condition's threshold if there is one."""
        self.spread, self.condition = spread, condition
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self.spread and event.get_content_offset(self):
            self.post_message(self.Clicked(self, self.value_under(event)))

    def value_under(self, event: events.MouseEvent) -> float | str:
        """The value at the mouse, or at the nearer end of the axis."""
        assert self.spread
        margin, width = self.layout_of(self.spread)
        column = event.get_content_offset_capture(self).x - margin
        return self.spread.value_at(min(max(column, 0), width - 1), width)

    def render(self) -> Text:
        if not (spread := self.spread):
            return Text()
        values = [self.condition.value] if self.condition else []
        marks = [(spread.code(value), exact(value), "bold blue") for value in values]
        return lines(*self.histograms(spread, marks, self.size.height))

    def layout_of(self, spread: Distribution) -> tuple[int, int]:
        """The width of the labels on the left, and that of the plot."""
        margin = min(max(text(name).cell_len for name in (*spread.by_class, "check")) + 3, 13)
        return margin, max(self.size.width - margin, 4)

    def histograms(self, spread: Distribution, marks: Sequence[Mark], room: int) -> list[Text]:
        """A histogram for each class and the axis below, in at most `room` lines where they fit."""
        margin, width = self.layout_of(spread)
        height = min(max((room - 2) // len(spread.by_class), 1), _TALLEST)
        uprights = {spread.column(code, width): style for code, _, style in reversed(marks)}
        rows = []
        classes = zip(spread.by_class, spread.marks, *spread.counts(width, self.condition), strict=True)
        for name, mark, meeting, failing in classes:
            counts = meeting + failing
            eighths = np.ceil(counts / max(counts.max(), 3) * (8 * height - 1)).astype(int)
            styles = np.where((failing > 0) & (meeting == 0), QUIET, COLOURS[mark]).tolist()
            for level in reversed(range(height)):
                label = shortened(Text() if level else marked(name, mark), margin - 1)
                label.align("left", margin)
                blocks = np.clip(eighths - 8 * level, 0, 8).tolist()
                cells = [(_BLOCKS[filled], style) for filled, style in zip(blocks, styles, strict=True)]
                for column, style in uprights.items():
                    if not blocks[column]:
                        cells[column] = "│", style
                rows.append(text(label, _painted(cells)))
        line, numbers = _axis(spread, width, marks)
        axis = [line, numbers] if len(rows) + 2 <= room else [numbers]
        return [*rows, *(text(" " * margin, row) for row in axis)]


def _painted(cells: Iterable[tuple[str, str]]) -> Text:
    """A line of (character, style) pairs. Runs of one style are joined, as every span costs time to paint."""
    runs = groupby(cells, key=lambda cell: cell[1])
    return text(*(("".join(character for character, _ in run), style) for style, run in runs))


def _axis(spread: Distribution, width: int, marks: Sequence[Mark]) -> tuple[Text, Text]:
    """The line and the labels below it. A label that would touch an earlier one, or be cut, is left out."""
    ticks: list[Mark] = [(position, level, QUIET) for position, level in enumerate(spread.levels)]
    if not ticks:
        ticks = [(x, brief(x, 3), QUIET) for x in (spread.low, spread.high, (spread.low + spread.high) / 2)]
    line, placed = [("─", QUIET)] * width, list[tuple[int, Text]]()
    for code, words, style in (*marks, *ticks):
        column, label = spread.column(code, width), text((words, style))
        start = max(min(column - label.cell_len // 2, width - label.cell_len), 0)
        is_clear = all(start > at + other.cell_len or at > start + label.cell_len for at, other in placed)
        if is_clear and label.cell_len <= width:
            placed.append((start, label))
            line[column] = ("┬" if style == QUIET else "┼", style)
    numbers = Text()
    for start, label in sorted(placed, key=lambda each: each[0]):
        numbers = text(numbers, " " * (start - numbers.cell_len), label)
    return _painted(line), numbers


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
            marks.insert(0, (spread.code(self._goal), exact(self._goal), KEY))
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
            rows.append(text(label, _painted(cells)))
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
            self._goal = self.value_under(event)
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        held, self._held, self._goal = self._held, None, None
        self.release_mouse()
        self.refresh()
        # A click that only gives the focus must not edit the rules.
        if held and event.screen_x != held[1]:
            self.post_message(self.Dropped(held[0], self.value_under(event)))


def bands_in_words(bands: Bands, held: str) -> Text:
    """The sentence above a curve."""
    return dotted((bands.text, "bold"), held, (bands.unfamiliar_text, QUIET))
