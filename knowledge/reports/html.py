"""A document as a report: one HTML file that needs nothing else. Every value is escaped."""

import base64
import io
import re
from datetime import datetime
from importlib.metadata import version

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import figure, rc_context
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from knowledge.base.verdict import GRAVEST_FIRST, VERDICTS
from knowledge.base.wording import count, printable
from knowledge.reports.document import Band, Document, Limit, Line, Plot, VerdictStrip, filled, spans

_INKS = {"ok": "#3f9463", "check": "#e0a010", "stop": "#c0282d", "error": "#6a4c9c", "quiet": "#5b6673"}
_INKS |= {"strong": "#1b2430", "": "#1f4e79"}
_STRIP = _INKS | {"ok": "#8fc7a4", "check": "#f0b429"}
_LONGEST_TEXT = 600
_MOST_VECTOR_DOTS = 1_000
_LEAST_SHARE = 0.04


def html_report(document: Document, study_name: str = "") -> bytes:
    """The report, with the study's name above its title."""
    loader = PackageLoader(__package__, ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters |= {"filled": filled, "spans": spans, "counted": count, "image": _image}
    templates.filters |= {"text": _shortened, "breakable": _breakable, "kind": lambda x: type(x).__name__}
    templates.globals |= {"verdicts": VERDICTS, "program": version("drsa-expert")}
    made = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    report = templates.get_template("report.html.jinja")
    return report.render(document=document, study_name=study_name, made=made).encode()


def _shortened(text: str) -> str:
    """A cell of a user's file may be of any length."""
    return printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def _breakable(text: str) -> Markup:
    """A long name or path breaks between its words, where it doesn't fit its cell."""
    text = _shortened(text)
    return Markup("<wbr>").join(re.split(r"(?<=[_/\\])", text) if len(text) > 24 else [text])


def _image(plot: Plot) -> str:
    """A plot as SVG, in an address for `<img src>`. All have the same margins, so that a stack lines up."""
    is_strip = any(isinstance(layer, VerdictStrip) for layer in plot.layers)
    height = (0.7 if is_strip else 1.15) if plot.small else (1.3 if is_strip else 2.2)
    drawing = figure.Figure(figsize=(10, height))
    axes = drawing.add_axes((0.075, 0.3 / height, 0.9, 1 - 0.4 / height))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color("#c9d0d8")
    axes.tick_params(color="#c9d0d8", labelcolor=_INKS["quiet"], labelsize=9)
    axes.margins(x=0.01, y=0.1)
    for layer in plot.layers:
        _draw(axes, layer)
    if plot.x_range:
        axes.set_xlim(*plot.x_range)
    counts_cycles = all(
        (np.asarray(each.x) % 0.5 == 0).all() for each in plot.layers if isinstance(each, Line | Band)
    )
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=counts_cycles, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(3 if plot.small else 5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.8g}")
    axes.yaxis.set_major_formatter("{x:.7g}")
    if plot.y_labels or is_strip:
        axes.set_yticks(list(plot.y_labels), map(printable, plot.y_labels.values()), parse_math=False)
    svg = io.BytesIO()
    # Without a fixed salt and empty metadata, the same plot would differ from run to run.
    with rc_context({"svg.hashsalt": "drsa-expert"}):
        drawing.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _draw(axes: Axes, layer: Line | Band | Limit | VerdictStrip) -> None:
    if isinstance(layer, VerdictStrip):
        _draw_verdicts(axes, np.asarray(layer.edges), np.asarray(layer.counts))
        return
    colour = _INKS.get(layer.tone, _INKS[""])
    if isinstance(layer, Line) and (layer.dots or np.size(layer.x) == 1):
        many = np.size(layer.x) > _MOST_VECTOR_DOTS  # These become one picture, so that the file stays small.
        axes.plot(layer.x, layer.y, "o", color=colour, markersize=2 if many else 4, rasterized=many)
    elif isinstance(layer, Line):
        axes.plot(layer.x, layer.y, color=colour, linewidth=1.2, marker="." if np.size(layer.x) < 60 else "")
    elif isinstance(layer, Band):
        axes.fill_between(layer.x, layer.low, layer.high, color=colour, alpha=0.22, linewidth=0)
    elif np.isfinite(layer.at):
        draw = axes.axvline if layer.upright else axes.axhline
        line = draw(layer.at, color=colour, linewidth=0.9, dashes=(5, 3))
        x, y = (layer.at, 0.92) if layer.upright else (1.0, layer.at)
        label = axes.text(x, y, printable(f"{layer.label} "), parse_math=False)
        label.set(transform=line.get_transform(), ha="right", va="bottom", color=colour, fontsize=8)


def _draw_verdicts(axes: Axes, edges: np.ndarray, counts: np.ndarray) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares = np.where(shares > 0, np.maximum(shares, _LEAST_SHARE), 0)  # One stop in thousands still shows.
    shares, below = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1), np.zeros(len(shares))
    for verdict in GRAVEST_FIRST if len(shares) else ():
        above = below + shares[:, verdict.level]
        axes.stairs(above, edges, baseline=below, fill=True, color=_STRIP[verdict], linewidth=0)
        below = above
    axes.set_ylim(0, 1)
