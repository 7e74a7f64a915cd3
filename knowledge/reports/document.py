"""A result in words, tables and plots, apart from how it is drawn.

The command line, the app and the HTML reports all draw the same document. Its text is never markup.

>>> counts = Table(["verdict", "cycles"], [[Span("stop", "stop"), "3"]], figures=[1])
>>> Document("Monday", ["3 of 120 cycles were stopped.", Section("Verdicts", [counts])]).title
'Monday'
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Span:
    """Some words in one tone: a verdict's name for its colour, "strong", "quiet", "code", or none."""

    text: str
    tone: str = ""


Words: TypeAlias = str | Span | tuple[str | Span, ...]
"""A sentence or a cell."""


def spans(words: Words) -> list[Span]:
    """The parts of a sentence, each with its tone."""
    parts = words if isinstance(words, tuple) else (words,)
    return [part if isinstance(part, Span) else Span(str(part)) for part in parts]


def plain(words: Words) -> str:
    """A sentence without its tones."""
    return "".join(span.text for span in spans(words))


@dataclass(frozen=True)
class Meter:
    """A bar in a table's cell, from `low` to `high`, with a dot and limits. All run from 0 to 1."""

    low: float
    high: float
    dot: float | None = None
    limits: tuple[float, ...] = ()
    tone: str = ""


Cells: TypeAlias = Sequence[Words | Meter]


@dataclass(frozen=True)
class Table:
    """Rows under headings. One without rows is not drawn, and nor is its title."""

    headings: Sequence[str]
    rows: Sequence[Cells]
    figures: Sequence[int] = ()
    """The columns that hold figures, which are aligned to the right."""
    title: str = ""
    note: str = ""
    most: int = 40
    """The rows that are drawn as text. HTML has room for at least 200."""
    shaded: bool = False
    """Whether it is a map, in which a cell's tone fills the cell."""


@dataclass(frozen=True)
class Figure:
    """One of the few figures that a reader must see first."""

    label: str
    value: str
    note: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Figures:
    """Figures side by side."""

    figures: Sequence[Figure]


@dataclass(frozen=True, eq=False)
class Line:
    """Values joined by a line, or as dots. NaN is a gap."""

    x: "ArrayLike"
    y: "ArrayLike"
    tone: str = ""
    dots: bool = False
    label: str = ""
    """In a small plot as text, a further line is drawn only if it has a label."""


@dataclass(frozen=True, eq=False)
class Band:
    """The area between two lines, such as an interval or a histogram."""

    x: "ArrayLike"
    low: "ArrayLike"
    high: "ArrayLike"
    tone: str = ""


@dataclass(frozen=True)
class Limit:
    """A dashed line across the plot at a value of y, or upright at one of x. An infinite one is not drawn."""

    at: float
    label: str = ""
    tone: str = "stop"
    upright: bool = False


@dataclass(frozen=True, eq=False)
class VerdictStrip:
    """How many cycles between each two edges have each verdict: bins × `VERDICTS`. It fills a plot alone."""

    edges: "ArrayLike"
    counts: "ArrayLike"


@dataclass(frozen=True)
class Plot:
    """Layers over one pair of axes, the later on top. The title names the quantity and its unit."""

    title: str
    layers: Sequence[Line | Band | Limit | VerdictStrip]
    note: str = ""
    small: bool = False
    """Whether it is one of several in a stack. As text, it is then a single row."""
    x_range: tuple[float, float] | None = None
    y_labels: Mapping[float, str] = field(default_factory=dict)
    """Names for values of y, in place of numbers."""


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. One with nothing to draw is left out."""

    title: str
    blocks: "Sequence[Block]"
    note: str = ""
    folded: bool = False
    """Whether it holds reasoning, which is drawn only when the reader asks for it."""
    tone: str = ""
    """The verdict that it is about. In HTML, its heading then has that colour."""


Block: TypeAlias = Words | Table | Figures | Plot | Section | None
"""None and an empty sentence stand for nothing, so that a block can be written as `x if y else None`."""


@dataclass(frozen=True)
class Document:
    """A whole result. `facts` says in a line what it is of, such as the version and the cycles."""

    title: str
    blocks: Sequence[Block]
    facts: str = ""
    simulated: bool = False
    """Whether the study learned from simulated data, which every drawing then says."""


def filled(blocks: Iterable[Block]) -> list[Words | Table | Figures | Plot | Section]:
    """The blocks that have something to draw."""
    return [
        block
        for block in blocks
        if block
        and not (isinstance(block, Table) and not block.rows)
        and not (isinstance(block, Section) and not filled(block.blocks))
    ]
