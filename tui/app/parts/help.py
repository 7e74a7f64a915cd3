"""Help for the pane that has the focus, and the keys that work there."""

from collections.abc import Iterable, Iterator
from inspect import cleandoc
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Button, Markdown

from tui.app.looks import KEY, text
from tui.app.parts.dialogs import Dialog
from tui.app.parts.panes import Note


def described_keys(screen: Screen) -> Iterator[tuple[DOMNode, Binding]]:
    """The actions that can be taken now. A binding's tooltip is what help and the palette say of it."""
    actions = set()
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.tooltip and binding.action not in actions:
            actions.add(binding.action)
            yield node, binding


class Help(Dialog[None]):
    """The help of the pane in focus and of those around it, and then the keys."""

    HINT = "↑ ↓ scroll · esc close"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1,q", "leave", show=False)]

    def __init__(self, screen: Screen) -> None:
        super().__init__("Help")
        nodes = (screen.focused or screen).ancestors_with_self
        self.topics = [cleandoc(node.HELP) for node in nodes if node.HELP]
        self.keys = [(screen.app.get_key_display(b), b.tooltip) for _, b in described_keys(screen)]

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield Markdown("\n\n".join([*self.topics, "## Keys"]))
            yield Note(*(text((f"{key:>7}  ", KEY), words) for key, words in self.keys))

    def buttons(self) -> Iterable[Button]:
        yield Button("Close", id="leave", compact=True)
