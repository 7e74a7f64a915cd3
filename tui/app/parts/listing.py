"""The table of every view.

Textual's DataTable holds every row and renders every column. This one formats only the cells that are on
show, so a page of a million cycles comes as fast as the first, and no column is cut off at the edge.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tui.app.handlers import Guarded
from tui.app.looks import QUIET, Part, shortened, text

_WIDEST = 28


@dataclass(frozen=True)
class ListColumn:
    """A heading, and how to get an item's cell."""

    heading: str
    cell: Callable[[Any], Part]
    right: bool = False
    stretch: bool = False
    """It takes the width that the others leave, and at least `least`."""
    least: int = 10
    order: str = ""
    """What a click on the heading sorts by."""


def _fitted(cell: Text, width: int, right: bool) -> Text:
    cell.plain = cell.plain.replace("\n", " ")
    cell = shortened(cell, width)
    cell.align("right" if right else "left", width)
    return cell


def _joined(cells: Sequence[Text], width: int) -> Text:
    """One line of the table. The fixed columns alone may be too wide."""
    line = text(" ", Text("  ").join(cells))
    line.rstrip()
    return shortened(line, width)


@dataclass
class ListingMessage(Message):
    """Something has happened to an item of a listing."""

    listing: "Listing"
    item: Any

    @property
    def control(self) -> "Listing":
        return self.listing


class Listing(Guarded, Widget, can_focus=True):
    """Items as the rows of a table, with a cursor on one of them."""

    class Moved(ListingMessage):
        """The cursor is on another item, or the items are new."""

    class Chosen(ListingMessage):
        """Enter, or a click on the item under the cursor."""

    class Sorted(ListingMessage):
        """The items are wanted in another order."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"listing--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("home", "go_to(0)", show=False),
        Binding("end", "last", show=False),
        Binding("left", "slide(-1)", show=False),
        Binding("right", "slide(1)", show=False),
    ]

    def __init__(self, id: str | None = None, fixed: int = 1, classes: str = "", header: bool = True) -> None:
        """The first `fixed` columns stay when the others slide sideways."""
        super().__init__(id=id, classes=classes)
        self.items: Sequence[Any] = ()
        self.index, self.order, self.is_turned = 0, "", False
        self._columns: Sequence[ListColumn] = ()
        self._fixed, self._header, self._nothing = fixed, int(header), ""
        self._top, self._slid = 0, 0
        self._widest: dict[int, int] = {}
        """By position. Columns only grow while the items stay, so that they don't jump."""
        self._widths: dict[int, int] = {}
        self._lines: list[Strip] = []
        self._painted: list[Strip] = []
        self._laid_out_for = Size()

    @property
    def item(self) -> Any:
        """The item under the cursor; None if there is none."""
        return self.items[self.index] if len(self.items) else None

    @property
    def _page(self) -> int:
        return max(self.size.height - self._header, 1)

    @property
    def _more_to_the_right(self) -> bool:
        return max(self._widths, default=len(self._columns)) < len(self._columns) - 1

    def show(
        self, columns: Sequence[ListColumn], items: Any, index: int | None = None, nothing: str = ""
    ) -> None:
        """By default the cursor stays where it is. `nothing` is said where there are no items."""
        self._columns, self.items, self._nothing, self._widest = columns, items, nothing, {}
        self._slid = min(self._slid, max(len(columns) - self._fixed - 1, 0))
        self.index = max(min(self.index if index is None else index, len(items) - 1), 0)
        self._lay_out()
        if len(items):
            self.post_message(self.Moved(self, self.item))

    def say(self, words: str) -> None:
        """Show some words in place of a table."""
        self.show((), (), nothing=words)

    def sort_by(self, order: str) -> None:
        """Ask for the items in an order. The same order again turns it round."""
        self.order, self.is_turned = order, order == self.order and not self.is_turned
        self.post_message(self.Sorted(self, order))

    def action_go_to(self, index: int, scroll: int = 0) -> None:
        """Put the cursor on an item, and move the page by `scroll` rows."""
        before, self.index = self.index, max(min(index, len(self.items) - 1), 0)
        self._top += scroll
        if scroll or not self._top <= self.index < self._top + self._page:
            self._lay_out()
        self.refresh()
        if self.index != before:
            self.post_message(self.Moved(self, self.item))

    def on_resize(self) -> None:
        if self.size != self._laid_out_for:
            self._lay_out()

    def _lay_out(self) -> None:
        """A listing that is hidden has no size, and is laid out when it gets one."""
        self._laid_out_for = self.size
        if not self.size.width:
            return
        total, console = len(self.items), self.app.console
        self._top = max(min(self._top, self.index, total - self._page), self.index - self._page + 1, 0)
        page = self.items[self._top : self._top + self._page]
        cells = self._fit(page) if total else {}
        said = text((self._nothing, QUIET)).wrap(console, max(self.size.width - 2, 1))
        rows = list(zip(*cells.values(), strict=True))[1 - self._header :] or [(line,) for line in said]
        self._lines = [Strip(_joined(row, self.size.width - 1).render(console)) for row in rows]
        place = []
        if len(page) < total:
            place.append(f"{self._top + 1:,}–{self._top + len(page):,} of {total:,}")
        if cells and len(cells) < len(self._columns):
            left, right = "← " if self._slid else "", " →" if self._more_to_the_right else ""
            place.append(f"{left}more columns{right}")
        self.border_subtitle = " · ".join(place)
        self.refresh()

    def _fit(self, page: Sequence[Any]) -> dict[int, list[Text]]:
        """The heading and the cells of each column that there is room for, all of the column's width."""
        room, cells, self._widths = self.size.width, dict[int, list[Text]](), {}
        for position, column in enumerate(self._columns):
            if self._fixed <= position < self._fixed + self._slid:
                continue
            texts = [text((column.heading, f"bold {QUIET}")), *(text(column.cell(item)) for item in page)]
            self._widest[position] = max(self._widest.get(position, 0), *(cell.cell_len for cell in texts))
            width = min(self._widest[position] or 1, column.least if column.stretch else _WIDEST)
            if width + 2 > room and len(cells) >= self._fixed + bool(self._slid):
                break
            cells[position], self._widths[position], room = texts, width, room - width - 2
        for position, texts in cells.items():
            column = self._columns[position]
            if column.stretch:
                self._widths[position] = max(self._widths[position] + room, 1)
            width = self._widths[position]
            cells[position] = [_fitted(cell, width, column.right) for cell in texts]
        return cells

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual is slow to work out a size or a style, so that is done once for all lines."""
        total, page, width, plain = len(self.items), self._page, self.size.width, self.rich_style
        cursor = self._header + self.index - self._top if total else None
        thumb = self._header + round(self._top / (total - page) * (page - 1)) if total > page else None
        self._painted = []
        for y, line in enumerate([*self._lines, *[Strip([])] * (self._header + page - len(self._lines))]):
            style = plain + self.get_component_rich_style("listing--cursor") if y == cursor else plain
            more = "›" if y < self._header and total and self._more_to_the_right else " "
            edge = Segment("▐" if y == thumb else more, Style.parse(QUIET))
            self._painted.append(Strip([*line.adjust_cell_length(width - 1, style), edge]).apply_style(style))
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._painted[y] if y < len(self._painted) else Strip([])

    def on_click(self, event: events.Click) -> None:
        if not len(self.items) or (at := event.get_content_offset(self)) is None:
            return
        row = at.y - self._header
        if row < 0:
            ends = zip(self._widths, accumulate(width + 2 for width in self._widths.values()), strict=True)
            if order := next((self._columns[position].order for position, end in ends if at.x < end), ""):
                self.sort_by(order)
        elif at.x == self.size.width - 1:
            self.action_go_to(round(row / max(self._page - 1, 1) * len(self.items)))
        elif self._top + row == self.index:
            self.action_choose()
        elif self._top + row < len(self.items):
            self.action_go_to(self._top + row)

    @on(events.MouseScrollDown)
    @on(events.MouseScrollUp)
    def _wheel_turned(self, event: events.MouseEvent) -> None:
        event.stop()
        way = 1 if isinstance(event, events.MouseScrollDown) else -1
        if event.shift:
            self.action_slide(way)
        else:
            self.action_go_to(self.index + way, way)

    def action_choose(self) -> None:
        if len(self.items):
            self.post_message(self.Chosen(self, self.item))

    def action_move(self, rows: int) -> None:
        self.action_go_to(self.index + rows)

    def action_turn(self, pages: int) -> None:
        self.action_go_to(self.index + pages * self._page, pages * self._page)

    def action_last(self) -> None:
        self.action_go_to(len(self.items))

    def action_slide(self, way: int) -> None:
        if way < 0 or self._more_to_the_right:
            self._slid = max(self._slid + way * max(len(self._widths) - self._fixed - 1, 1), 0)
            self._lay_out()
