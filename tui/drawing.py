"""A document as lines of text, for the command line and the app. No text is taken as markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.text import Text

from knowledge.base.verdict import GRAVEST_FIRST, VERDICTS
from knowledge.base.wording import brief, count, printable
from knowledge.reports import document as doc

STYLES = {"ok": "green", "check": "yellow", "stop": "red", "error": "magenta"}
STYLES |= {"strong": "bold", "quiet": "dim", "code": "blue", "": ""}
SIGNS = {"ok": "✓", "check": "▲", "stop": "■", "error": "?"}

_CONSOLE = Console()
_GLUED = "\ue000%"  # Rich breaks a line even at a no-break space.
_BARS = "▁▂▃▄▅▆▇"
_METER, _LABEL, _PLOT_HEIGHT, _WIDEST_PLOT = 21, 14, 8, 100
_NARROWEST_COLUMN = 24


def drawn(
    content: doc.Document | Iterable[doc.Block], width: int, *, unfolded: bool = False, fold_hint: str = ""
) -> Iterator[Text]:
    """The lines for a width. A folded section is drawn if `unfolded`, and else named with `fold_hint`, if any."""
    if isinstance(content, doc.Document):
        facts = ", ".join(filter(None, [content.facts, "learned from simulated data" * content.simulated]))
        title = Text.assemble((printable(content.title), "bold"), (printable(facts and f" ({facts})"), "dim"))
        yield from _wrapped(title, width)
    blocks, after_a_title = content.blocks if isinstance(content, doc.Document) else content, False
    for place, block in enumerate(doc.filled(blocks)):
        if isinstance(block, doc.Section) and block.folded and not unfolded:
            if fold_hint:
                yield from _wrapped(Text(printable(f"▸ {block.title} ({fold_hint})"), "dim"), width)
            continue
        heading = block.title if isinstance(block, doc.Section | doc.Table) else ""
        if (heading or after_a_title) and (place or isinstance(content, doc.Document)):
            yield Text()
        if after_a_title := bool(heading):
            yield from _wrapped(Text(printable(heading), "bold"), width)
        if isinstance(block, doc.Section):
            inner = drawn(block.blocks, width - 2, unfolded=unfolded, fold_hint=fold_hint)
            yield from _indented([*_note(block.note, width - 2), *inner])
        elif isinstance(block, doc.Table):
            yield from _indented(_table(block, width - 2)) if heading else _table(block, width)
        elif isinstance(block, doc.Figures):
            for each in block.figures:
                value = (printable(each.value), f"bold {STYLES[each.tone]}")
                note = (printable(each.note and f"  {each.note}"), "dim")
                yield from _wrapped(Text.assemble(printable(f"{each.label}: "), value, note), width)
        elif isinstance(block, doc.Plot):
            yield from _small_plot(block, width) if block.small else _plot(block, width)
        else:
            yield from _wrapped(styled(block), width)


def styled(words: doc.Words) -> Text:
    """A sentence in its tones. A verdict's name gets its sign, so that colour is never alone."""
    line = Text()
    for span in doc.spans(words):
        sign = f"{SIGNS[span.text]} " if span.text == span.tone and span.text in SIGNS else ""
        line.append(sign + printable(span.text), STYLES[span.tone])
    return line


def _wrapped(line: Text, width: int) -> list[Text]:
    """Further lines stand in a little."""
    if "\n" in line.plain:
        return [each for part in line.split() for each in _wrapped(part, width)]
    if line.cell_len <= width:
        return [line]
    first, *others = _broken(line, max(width - 2, 8))
    return [first, *_indented(others)]


def _broken(line: Text, width: int) -> list[Text]:
    """Lines of a width, in which a number keeps its per cent sign."""
    glued = line.copy()
    glued.plain = line.plain.replace(" %", _GLUED)
    parts = list(glued.wrap(_CONSOLE, width))
    for part in parts:
        part.plain = part.plain.replace(_GLUED, " %")
    return parts


def _indented(lines: Iterable[Text]) -> Iterator[Text]:
    return (Text("  ") + line if line else line for line in lines)


def _note(note: str, width: int) -> list[Text]:
    return _wrapped(Text.assemble((printable(note), "dim")), width) if note else []


def _table(table: doc.Table, width: int) -> Iterator[Text]:
    """No cell is cut. The widest column of words is wrapped, or else columns that don't fit follow below."""
    cells = [[_cell(cell) for cell in row] for row in table.rows[: table.most]]
    if any(table.headings):
        cells.insert(0, [Text.assemble((printable(heading), "dim")) for heading in table.headings])
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    shown = [column for column, own in enumerate(widths) if own]
    excess = sum(widths[column] + 2 for column in shown) - 2 - width
    widest = max((each for each in shown if each not in table.figures), key=widths.__getitem__, default=None)
    if excess > 0 and widest is not None and widths[widest] > _NARROWEST_COLUMN:
        widths[widest] = max(widths[widest] - excess, _NARROWEST_COLUMN)
    parts = [shown[:1]]
    for column in shown[1:]:
        if len(parts[-1]) == 1 or sum(widths[each] + 2 for each in (*parts[-1], column)) - 2 <= width:
            parts[-1].append(column)
        else:
            parts.append([shown[0], column])
    for part in parts:
        for row in cells:
            yield from _row([(row[each], widths[each], each in table.figures) for each in part])
    if len(table.rows) > table.most:
        yield from _note(f"And {count(len(table.rows) - table.most, 'more row')}.", width)
    yield from _note(table.note, width)


def _row(cells: Sequence[tuple[Text, int, bool]]) -> Iterator[Text]:
    columns = [[cell] if cell.cell_len <= width else _broken(cell, width) for cell, width, _ in cells]
    for depth in range(max(map(len, columns), default=0)):
        parts = [column[depth].copy() if depth < len(column) else Text() for column in columns]
        for part, (_, width, is_figure) in zip(parts, cells, strict=True):
            part.align("right" if is_figure else "left", width)
        line = Text("  ").join(parts)
        line.rstrip()
        yield line


def _cell(cell: doc.Words | doc.Meter) -> Text:
    if not isinstance(cell, doc.Meter):
        return Text(" ").join(styled(cell).split())
    low, high, *limits = (_place(share, 0, 1, _METER) for share in (cell.low, cell.high, *cell.limits))
    marks = dict.fromkeys(range(low, high + 1), ("━", STYLES[cell.tone] or "cyan"))
    marks |= dict.fromkeys(limits, ("┃", "bold"))
    if cell.dot is not None:
        marks[_place(cell.dot, 0, 1, _METER)] = ("●", f"bold {STYLES[cell.tone]}")
    return Text.assemble(*(marks.get(column, " ") for column in range(_METER)))


def _place(value: float, low: float, high: float, cells: int) -> int:
    return round(min(max((value - low) / (high - low or 1), 0), 1) * (cells - 1))


def _ranges(plot: doc.Plot) -> tuple[tuple[float, float], tuple[float, float]]:
    """The least and greatest x, and y."""
    xs, ys = list[ArrayLike](), list[ArrayLike]()
    for layer in plot.layers:
        if isinstance(layer, doc.Limit):
            (xs if layer.upright else ys).append(layer.at)
        elif isinstance(layer, doc.VerdictStrip):
            xs.append(layer.edges)
        else:
            xs.append(layer.x)
            ys += (layer.low, layer.high) if isinstance(layer, doc.Band) else (layer.y,)
    return plot.x_range or _extent(xs), _extent(ys)


def _extent(arrays: Iterable[ArrayLike]) -> tuple[float, float]:
    values = np.hstack([[], *arrays])
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if len(values) else (0, 1)


def _strip(strip: doc.VerdictStrip, x_range: tuple[float, float], columns: int) -> Text:
    """The gravest verdict in each column."""
    edges, found = np.asarray(strip.edges), np.zeros((columns, len(VERDICTS)))
    places = np.clip((edges - x_range[0]) / (x_range[1] - x_range[0] or 1) * columns, 0, columns).astype(int)
    for first, end, counts in zip(places[:-1], places[1:], np.asarray(strip.counts), strict=True):
        found[min(first, columns - 1) : max(end, first + 1)] += counts
    gravest = (next((each for each in GRAVEST_FIRST if column[each.level]), "") for column in found)
    return Text.assemble(*((SIGNS.get(each, " "), STYLES[each]) for each in gravest))


def _small_plot(plot: doc.Plot, width: int) -> Iterator[Text]:
    """A row for the verdicts or the first line, for each line with a label, and for each upright limit."""
    x_range, _ = _ranges(plot)
    columns = int(min(max(width - _LABEL - 20, 12), _WIDEST_PLOT / 2, 3 * max(x_range[1] - x_range[0], 1)))
    lines = [layer for layer in plot.layers if isinstance(layer, doc.Line)]
    for layer in plot.layers:
        name, row = "", Text()
        if isinstance(layer, doc.VerdictStrip):
            name, row = plot.title, _strip(layer, x_range, columns)
        elif isinstance(layer, doc.Line) and (layer is lines[0] or layer.label):
            y_range = _extent(each.y for each in lines)
            name, row = layer.label or plot.title, _bars(layer, y_range, x_range, columns)
        elif isinstance(layer, doc.Limit) and layer.upright:
            row = Text(" " * _place(layer.at, *x_range, columns) + f"↑ {layer.label}", STYLES[layer.tone])
        label = Text.assemble((printable(name), "dim"))
        label.truncate(_LABEL - 1, overflow="ellipsis", pad=True)
        yield from _wrapped(Text.assemble(label, " ", row), width) if row else ()


def _bars(line: doc.Line, y_range: tuple[float, float], x_range: tuple[float, float], columns: int) -> Text:
    """A line as bars, and its first and last value."""
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if not len(y):
        return Text()
    places = [_place(each, *x_range, columns) for each in x]
    shown = set(places) if line.dots else range(places[0], places[-1] + 1)
    bars = [_BARS[_place(each, *y_range, len(_BARS))] for each in np.interp(np.arange(columns), places, y)]
    row = "".join(bar if at in shown else " " for at, bar in enumerate(bars))
    return Text.assemble((row, "cyan"), (f" {brief(y[0])} → {brief(y[-1])}", "dim"))


def _plot(plot: doc.Plot, width: int) -> Iterator[Text]:
    """A grid of characters, with the ends of both axes."""
    (left, right), (bottom, top) = _ranges(plot)
    named = plot.y_labels or {bottom: brief(bottom, 6), top: brief(top, 6)}
    labels = {_place(y, bottom, top, _PLOT_HEIGHT): printable(name) for y, name in named.items()}
    margin = max(map(len, labels.values()))
    columns = max(min(width, _WIDEST_PLOT) - margin - 2, 10)
    grid: list[list[str | tuple[str, str]]] = [[" "] * columns for _ in range(_PLOT_HEIGHT)]
    yield from _wrapped(Text.assemble(printable(plot.title), (printable(f"  {plot.note}"), "dim")), width)
    for layer in plot.layers:
        if isinstance(layer, doc.VerdictStrip):
            yield _strip(layer, (left, right), columns)
            return
        mark, *strokes = _strokes(layer, np.linspace(left, right, columns), bottom, top)
        for x, low, high in (each for each in np.broadcast(*strokes) if np.isfinite(each).all()):
            first, last = (_place(y, bottom, top, _PLOT_HEIGHT) for y in (low, high))
            for row in grid[first : last + 1]:
                row[_place(x, left, right, columns)] = (mark, STYLES[layer.tone] or "cyan")
    for height in reversed(range(_PLOT_HEIGHT)):
        yield Text.assemble((f"{labels.get(height, ''):>{margin}} │", "dim"), *grid[height])
    ends = brief(left, 6), brief(right, 6)
    yield Text(" " * (margin + 2) + ends[0] + ends[1].rjust(columns - len(ends[0])), "dim")
    limits = (each for each in plot.layers if isinstance(each, doc.Limit) and each.label)
    yield from _note(", ".join(f"{each.label} {brief(each.at, 6)}" for each in limits), width)


def _strokes(
    layer: doc.Line | doc.Band | doc.Limit, grid: np.ndarray, bottom: float, top: float
) -> tuple[Any, ...]:
    """A layer's character, and the upright strokes in which it is drawn: their x, lowest y and highest y."""
    if isinstance(layer, doc.Limit):
        return ("┊", layer.at, bottom, top) if layer.upright else ("╌", grid, layer.at, layer.at)
    mark, low, high = ("░", layer.low, layer.high) if isinstance(layer, doc.Band) else ("•", layer.y, layer.y)
    x, low, high = (np.asarray(each, float) for each in (layer.x, low, high))
    if len(x) < 2 or (isinstance(layer, doc.Line) and layer.dots):
        return "●", x, low, high
    # The columns between the points are filled too.
    low, high = (np.append(y, np.interp(grid, x, y, np.nan, np.nan)) for y in (low, high))
    return mark, np.append(x, grid), low, high
