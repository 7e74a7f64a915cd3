"""An attribute's values in each class, as one histogram per class, with a rule's threshold across them."""

from dataclasses import dataclass

import numpy as np
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from knowledge.base.wording import brief, exact
from knowledge.views.plots import Distribution
from knowledge.workflows.types import Condition
from tui.app.failures import Guarded
from tui.app.looks import COLOURS, QUIET, drawn, lines, marked, text

_BLOCKS = " ▁▂▃▄▅▆▇█"
_TALLEST = 4


class SpreadPlot(Guarded, Widget):
    """Cycles that the rule does not cover are grey."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        plot: "SpreadPlot"
        value: float | str

    spread: Distribution | None = None
    condition: Condition | None = None

    def show(self, spread: Distribution, condition: Condition | None = None) -> None:
        self.spread, self.condition = spread, condition
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self.spread and (offset := event.get_content_offset(self)):
            margin, width = self._layout(self.spread)
            self.post_message(self.Clicked(self, self.spread.value_at(offset.x - margin, width)))

    def render(self) -> Text:
        if not (spread := self.spread):
            return Text()
        margin, width = self._layout(spread)
        height = min(max((self.size.height - 2) // len(spread.by_class), 1), _TALLEST)
        line = spread.column(spread.code(self.condition.value), width) if self.condition else None
        rows = []
        classes = zip(spread.by_class, spread.marks, *spread.counts(width, self.condition), strict=True)
        for name, mark, meeting, failing in classes:
            counts = meeting + failing
            eighths = np.ceil(counts / max(counts.max(), 3) * (8 * height - 1)).astype(int)
            styles = np.where((failing > 0) & (meeting == 0), QUIET, COLOURS[mark]).tolist()
            for level in reversed(range(height)):
                row = Text() if level else marked(name, mark)
                row.truncate(margin - 1, overflow="ellipsis")
                row.pad_right(margin - row.cell_len)
                blocks = np.clip(eighths - 8 * level, 0, 8).tolist()
                cells = [(_BLOCKS[filled], style) for filled, style in zip(blocks, styles, strict=True)]
                if line is not None and not blocks[line]:
                    cells[line] = "│", "bold blue"
                rows.append(text(row, drawn(cells)))
        axis = self._axis(spread, width, line)[len(rows) + 2 > self.size.height :]
        return lines(*rows, *(text(" " * margin, row) for row in axis))

    def _layout(self, spread: Distribution) -> tuple[int, int]:
        margin = min(max(text(name).cell_len for name in spread.by_class) + 3, 13)
        return margin, max(self.size.width - margin, 4)

    def _axis(self, spread: Distribution, width: int, line: int | None) -> tuple[Text, Text]:
        labels = [(spread.column(k, width), level, QUIET) for k, level in enumerate(spread.levels)]
        if not labels:
            ticks = spread.low, spread.high, (spread.low + spread.high) / 2
            labels = [(spread.column(tick, width), brief(tick, 3), QUIET) for tick in ticks]
        if self.condition and line is not None:
            value = self.condition.value
            labels.insert(0, (line, value if isinstance(value, str) else exact(value), "bold blue"))
        axis, placed = [("─", QUIET)] * width, list[tuple[int, Text]]()
        for column, words, style in labels:
            label = text((words, style))
            start = max(min(column - label.cell_len // 2, width - label.cell_len), 0)
            if all(start > at + other.cell_len or at > start + label.cell_len for at, other in placed):
                placed.append((start, label))
                axis[column] = ("┬" if style == QUIET else "┼", style)
        numbers = Text()
        for start, label in sorted(placed, key=lambda each: each[0]):
            numbers = text(numbers, " " * (start - numbers.cell_len), label)
        return drawn(axis), numbers
