"""The two themes, and text that is safe to show: never markup, never a control character."""

import re

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.color import Color
from textual.theme import Theme

from knowledge.base.wording import count, printable
from knowledge.settings.schema import Settings
from tui.drawing import SIGNS

DARK = Theme(
    "dark",
    primary="#6aa9e9",
    secondary="#8394a7",
    success="#7cc98b",
    warning="#e8c068",
    error="#f2807c",
    foreground="#d9e0e8",
    background="#14181e",
    surface="#1b212a",
    panel="#262e3a",
    variables={"line": "#394454"},
)
LIGHT = Theme(
    "light",
    primary="#1c62ad",
    secondary="#5d6c7d",
    success="#1b7535",
    warning="#8f5f00",
    error="#bd2a28",
    foreground="#1e2630",
    background="#fbfbf9",
    surface="#f0f1f1",
    panel="#dfe4ea",
    dark=False,
    variables={"line": "#bcc5cf"},
)


def palette(theme: Theme, magenta: str, cyan: str) -> TerminalTheme:
    """What the colour names in a `Text` mean under a theme."""
    names = theme.secondary, theme.error, theme.success, theme.warning, theme.primary, magenta, cyan
    background, *colours = (Color.parse(str(c)).rgb for c in (theme.background, *names, theme.foreground))
    return TerminalTheme(background, colours[-1], colours)


QUIET, KEY = "bright_black", "bold blue"
COLOURS = {"ok": "green", "check": "yellow", "stop": "red", "error": "magenta", "": "cyan"}

_NUMBER = re.compile(r"[-+±<]?[\d.,]*(e[-+]?\d*)?$")

Part = str | Text | tuple[str, str]


def text(*parts: Part) -> Text:
    """Text from plain parts and (part, style) pairs."""
    whole = Text()
    for part in parts:
        if isinstance(part, Text):
            whole.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            whole.append(printable(words), style)
    return whole


def shortened(line: Text, width: int) -> Text:
    """A line that fits a width. It ends after a whole word, and no part of a number is ever left."""
    if line.cell_len <= width:
        return line
    short = line.copy()
    short.truncate(max(width - 1, 0), overflow="crop")
    kept = short.plain.rstrip()
    if " " in short.plain.lstrip():
        return text(short[: short.plain.rindex(" ") + 1], "…")
    return text("…") if _NUMBER.match(kept.lstrip()) else text(short, "…")


def lines(*rows: Part) -> Text:
    """Rows, one below the other."""
    return Text("\n").join(map(text, rows))


def dotted(*parts: Part) -> Text:
    """The parts that are not empty, with a dot between them."""
    return text((" · ", QUIET)).join(filter(None, map(text, parts)))


def so_many(shown: int, total: int, noun: str) -> str:
    """As in `120 cycles`, or `7 of 120 cycles` where a filter hides some."""
    return f"{shown:,} of {count(total, noun)}" if shown < total else count(total, noun)


def labels(settings: Settings) -> dict[str, str]:
    """The plain names that the study gives to its columns."""
    return {name: column.label for name, column in settings.columns.items() if column.label}


def both_names(settings: Settings, name: str) -> str:
    """As in `grinding force (Fn)`, since rules and files have a column's own name."""
    label = labels(settings).get(name)
    return f"{label} ({name})" if label else name


def marked(label: str, mark: str) -> Text:
    """A class or a verdict with the sign of what it leads to, so that colour is never alone."""
    return text((f"{SIGNS[mark]} {label}", COLOURS[mark])) if mark else text(label)


def verdict(name: str) -> Text:
    """A verdict in bold, with its sign and colour."""
    return text((f"{SIGNS[name]} {name}", f"bold {COLOURS[name]}"))
