"""What stands round every view: the status line, the footer of keys, and help."""

from collections.abc import Iterator
from inspect import cleandoc
from time import monotonic
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode
from textual.reactive import reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Markdown

from tui.app.handlers import Guarded
from tui.app.looks import KEY, QUIET, shortened, text
from tui.app.parts.dialogs import Dialog
from tui.app.parts.panes import Note

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_UNNOTICED = 0.25
"""Seconds. Showing shorter work would only flicker."""


class StatusBar(Guarded, Widget):
    """Shows the foremost job's progress, and a notice while there is none."""

    _notice = Text()
    _line = reactive(Text())

    def on_mount(self) -> None:
        self.set_interval(0.1, self._look)

    def say(self, notice: Text) -> None:
        """Change the notice."""
        self._notice = notice
        self._look()

    def _look(self) -> None:
        self._line = self._progress() or self._notice

    def render(self) -> Text:
        return shortened(self._line, self.size.width)

    def _progress(self) -> Text | None:
        job = self.jobs.foremost
        if job is None or monotonic() - job.began < _UNNOTICED:
            return None
        done, total = job.steps
        filled = 14 * done // max(total, 1)
        bar = ("━" * filled, "blue"), ("─" * (14 - filled), QUIET)
        steps = text(*bar, f" {100 * done // total:>3} %  ") if total else ""
        end = text(("cancelling…", QUIET)) if job.cancelled else text(("esc", KEY), (" cancels", QUIET))
        stage = shortened(text(job.stage), max(self.size.width - 38, 10))
        return text((_SPINNER[int(monotonic() * 10) % len(_SPINNER)], "blue"), " ", stage, "  ", steps, end)


class Keys(Widget):
    """As many keys as fit, and always quit and help. Textual's Footer cuts keys off, and is slow to change."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        gap, labels = "  " if self.app.has_class("-wide") else " ", dict[str, Text]()

        def label(key: str, shown: str, words: str) -> Text:
            return text(" ", (shown, KEY), f" {words}{gap}").on(click=f"app.simulate_key({key!r})")

        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.action not in labels:
                key = self.app.get_key_display(binding)
                labels[binding.action] = label(binding.key, key, binding.description)
        last = text(label("ctrl+q", "q", "Quit"), label("f1", "?", "Help"))
        room, shown = self.size.width - last.cell_len, list(labels.values())
        while sum(each.cell_len for each in shown) > max(room, 0):
            shown.pop()
        return text(*shown, " " * (room - text(*shown).cell_len), last)


def described_keys(screen: Screen) -> Iterator[tuple[DOMNode, Binding]]:
    """The actions that can be taken now. A binding's tooltip is what help and the palette say of it."""
    actions = set()
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.tooltip and binding.action not in actions:
            actions.add(binding.action)
            yield node, binding


class Help(Dialog[None]):
    """The help of the pane in focus and of those around it, and then the keys."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1,q", "leave", show=False)]

    def __init__(self, screen: Screen) -> None:
        super().__init__("Help")
        self.hint, self.buttons = "↑ ↓ scroll · esc close", {"Close": "leave"}
        nodes = (screen.focused or screen).ancestors_with_self
        self.topics = [cleandoc(node.HELP) for node in nodes if node.HELP]
        self.keys = [(screen.app.get_key_display(b), b.tooltip) for _, b in described_keys(screen)]

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield Markdown("\n\n".join([*self.topics, "## Keys"]))
            yield Note(*(text((f"{key:>7}  ", KEY), words) for key, words in self.keys))
