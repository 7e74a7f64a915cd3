"""An attribute's values in each class, as one histogram per class, with a rule's threshold across them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from drsa_expert.core.rules import Condition
from knowledge.base.wording import brief, exact
from knowledge.reports.distributions import Distribution
from tui.app.handlers import Guarded
from tui.app.looks import COLOURS, QUIET, drawn, lines, marked, shortened, text

_BLOCKS = " ▁▂▃▄▅▆▇█"
_TALLEST = 4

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
        if self.spread and (offset := event.get_content_offset(self)):
            margin, width = self.layout_of(self.spread)
            self.post_message(self.Clicked(self, self.spread.value_at(offset.x - margin, width)))

    def render(self) -> Text:
        if not (spread := self.spread):
            return Text()
        values = [self.condition.value] if self.condition else []
        marks = [(spread.code(value), spelled(value), "bold blue") for value in values]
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
                rows.append(text(label, drawn(cells)))
        line, numbers = _axis(spread, width, marks)
        axis = [line, numbers] if len(rows) + 2 <= room else [numbers]
        return [*rows, *(text(" " * margin, row) for row in axis)]


def spelled(value: float | str) -> str:
    """A threshold as it is typed."""
    return value if isinstance(value, str) else exact(value)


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
    return drawn(line), numbers
