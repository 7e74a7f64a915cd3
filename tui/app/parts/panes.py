"""Small building blocks of the screens: text, documents, lines to type in, the status line and the footer."""

from collections.abc import Sequence
from time import monotonic
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Input, TabbedContent, TabPane, Tabs

from knowledge.base.wording import printable
from knowledge.reports.document import Block
from tui.app.handlers import Guarded
from tui.app.looks import KEY, QUIET, Part, lines, shortened, text
from tui.drawing import drawn

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_UNNOTICED = 0.25
"""Seconds. Showing shorter work would only flicker."""


def entitle(pane: Widget, title: str) -> None:
    """Give a pane its title. A plain string would be read as markup."""
    pane.border_title = Content(printable(title))


class Note(Widget):
    """Lines of text. A Static would keep the colours of the theme that it was written in."""

    def __init__(self, *rows: Part, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.content = lines(*rows)

    def say(self, *rows: Part) -> None:
        """Show these rows in place of the present ones."""
        if (content := lines(*rows)) != self.content:
            self.content = content
            self.refresh(layout=self.styles.is_auto_height)

    def show_if_any(self, words: str) -> None:
        """Show some words, and without any take no room."""
        self.say(words)
        self.display = bool(words)

    def show(self, blocks: Sequence[Block]) -> None:
        """Show some sentences of a document."""
        self.say(*drawn(blocks, 10_000))

    def render(self) -> Text:
        if self.styles.text_wrap == "nowrap":
            return lines(*(shortened(row, self.size.width) for row in self.content.split()))
        return self.content


class DocumentPane(Guarded, VerticalScroll):
    """A document, drawn anew when the width changes. `y` unfolds its reasoning."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "unfold", "Why", show=False, tooltip="Show the reasoning, or fold it away")
    ]

    def __init__(self, content: Sequence[Block] = (), **options: Any) -> None:
        super().__init__(**options)
        self._content, self._is_unfolded = content, False

    def compose(self) -> ComposeResult:
        yield Note()

    def show(self, content: Sequence[Block]) -> None:
        """Draw another document, from its top."""
        self._content = content
        self.scroll_home(animate=False)
        self.on_resize()

    def action_unfold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.on_resize()

    def on_resize(self) -> None:
        width = max(self.size.width - 1, 24)  # The scroll bar takes a column.
        rows = drawn(self._content, width, unfolded=self._is_unfolded, fold_hint="press y")
        self.query_one(Note).say(*rows)


class Panels(TabbedContent):
    """Panes that share a place. The view's `v` key goes through them."""

    DEFAULT_CLASSES = "pane"

    def on_mount(self) -> None:
        self.border_subtitle = "v next panel"
        self.query_one(Tabs).can_focus = False

    def turn(self) -> None:
        """Show the next pane."""
        names = [str(pane.id) for pane in self.query(TabPane) if self.get_tab(pane).display]
        self.open(names[(names.index(self.active) + 1) % len(names)], focus=self.has_focus_within)

    def open(self, name: str, *, focus: bool = False) -> None:
        """Show a pane by its id."""
        self.active = name
        if focus:
            within = self.get_pane(name).query("*")
            self.screen.set_focus(next((widget for widget in within if widget.focusable), None))


class TextField(Input):
    """An Input passes control characters on to the terminal, whether pasted or put there."""

    def __init__(self, value: str = "", example: str = "", classes: str = "", select: bool = True) -> None:
        super().__init__(value, example, classes=classes, compact=True, select_on_focus=select)

    def validate_value(self, value: str) -> str:
        return "".join(character if character.isprintable() else " " for character in value)


class Filter(TextField):
    """A line that narrows the table below it. It takes room only while it is in use."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,down", "leave", "Done"),
        Binding("escape", "give_up", "Clear"),
    ]

    def __init__(self, example: str) -> None:
        super().__init__(example=f"Filter, as in: {example}")

    def open(self) -> None:
        """Appear, and take the focus."""
        self.screen.minimize()
        self.display = True
        self.screen.set_focus(self)

    def action_leave(self) -> None:
        self.screen.set_focus(self.query_ancestor("*", Widget).query("Listing").first())
        self.display = bool(self.value)

    def action_give_up(self) -> None:
        self.value = ""
        self.action_leave()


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
