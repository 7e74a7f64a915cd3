"""Dialogs that ask or show one thing. Escape leaves each without an answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Button, Input, Select
from textual.widgets.button import ButtonVariant

from knowledge.reports.document import Document, Span
from tui.app.handlers import FAILURES, Abandoned, Guarded, T, explain
from tui.app.looks import QUIET, Part, text
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import DocumentPane, Note, TextField, entitle


async def ask(dialog: Screen[T | None]) -> T:
    """Show a dialog in a flow, and give its answer. If it is left without one, the flow ends."""
    dialog.app.clear_notifications()  # They would lie on top of the buttons.
    answer = await dialog.app.push_screen_wait(dialog)
    if answer is None:
        raise Abandoned
    return answer


class Dialog(Guarded, ModalScreen[T | None]):
    """A frame with a body, room for an objection, and buttons."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", "Cancel")]

    hint = ""
    buttons: Mapping[str, str] = {"OK": "accept", "Cancel": "leave"}
    """The label of each, and its action."""

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as frame:
            entitle(frame, self.heading)
            frame.border_subtitle = self.hint
            yield from self.body()
            yield Note(classes="objection")
            with Horizontal(id="buttons"):
                for label, action in self.buttons.items():
                    variant: ButtonVariant = "primary" if action == "accept" else "default"
                    yield Button(label, variant, action=f"screen.{action}", compact=True)

    def body(self) -> ComposeResult:
        """The widgets above the buttons."""
        raise NotImplementedError

    def answer(self) -> T | None:
        """What the dialog holds now. An InputError is shown in place, and the dialog stays."""
        return None

    def object(self, words: str = "") -> None:
        """Say what is wrong with the input; with no words, that nothing is."""
        self.query_one(".objection", Note).show_if_any(words)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self.action_leave(self.answer())
        except FAILURES as error:
            self.object(explain(error))

    def action_leave(self, answer: T | None = None) -> None:
        self.jobs.drop(self)
        if self.is_active:  # A double click may ask again after the dialog has gone.
            self.dismiss(answer)


class Question(Dialog[str]):
    """Gives the label of the pressed button. The first has the focus, and Cancel is as Escape."""

    AUTO_FOCUS = "Button"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, heading: str, words: Part | Widget, *answers: str) -> None:
        super().__init__(heading)
        self.words = words
        self.buttons = {each: "leave" if each == "Cancel" else f"leave({each!r})" for each in answers}

    def body(self) -> ComposeResult:
        yield self.words if isinstance(self.words, Widget) else Note(self.words)


async def confirm(heading: str, words: Part | Widget, yes: str) -> None:
    """Go on with a flow only if the user says so."""
    await ask(Question(heading, words, yes, "Cancel"))


async def confirm_loss(heading: str, words: Part, yes: str) -> None:
    """As `confirm`, for a step that loses work. Enter alone declines it."""
    await ask(Question(heading, words, "Cancel", yes))


class ListDialog(Dialog[T]):
    """A line to type in, above a list whose cursor the arrow keys move."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def action_move(self, by: int) -> None:
        self.query_one(Listing).action_move(by)


class Choice(ListDialog[T]):
    """One of some options, each with its remark. Typing narrows the list."""

    def __init__(
        self, heading: str, options: Mapping[T, str], now: T | None = None, name: Callable[[T], Part] = str
    ) -> None:
        super().__init__(heading)
        self.options, self.now, self.name_of = options, now, name

    def body(self) -> ComposeResult:
        yield TextField(example="Type to narrow, ↑ ↓ to choose")
        yield Listing(fixed=2, header=False)

    @on(events.Mount)
    @on(Input.Changed)
    def _list(self) -> None:
        options, typed = self.options, self.query_one(Input).value.casefold()
        names = {key: text(self.name_of(key)).plain.casefold() for key in options}
        keys = sorted((k for k in names if typed in names[k]), key=lambda k: not names[k].startswith(typed))
        columns = [ListColumn("", self.name_of), ListColumn("", lambda k: (options[k], QUIET), stretch=True)]
        index = keys.index(self.now) if self.now in keys and not typed else 0
        self.query_one(Listing).show(columns, keys, index, "Nothing is called that.")
        self.query_one(Listing).styles.height = min(len(options), 12)

    def on_listing_chosen(self) -> None:
        self.action_accept()

    def answer(self) -> T | None:
        return self.query_one(Listing).item


@dataclass
class Blank:
    """One field of a form: typed, or one of `options`. It keeps what was entered, for the next form."""

    label: str
    value: str = ""
    example: str = ""
    options: Sequence[str] = ()


class Form(Dialog[T]):
    """`read` takes the text of each blank, and gives the answer or an InputError."""

    AUTO_FOCUS = ".blank"

    def __init__(
        self, heading: str, blanks: Sequence[Blank], read: Callable[..., T], lead: str | Widget = ""
    ) -> None:
        super().__init__(heading)
        self.blanks, self.read, self.lead = blanks, read, lead
        self.set_class(len(blanks) > 3, "-dense", update=False)

    def body(self) -> ComposeResult:
        if self.lead:
            yield self.lead if isinstance(self.lead, Widget) else Note(self.lead, classes="lead")
        with VerticalScroll(can_focus=False, id="blanks"):
            for blank in self.blanks:
                yield Note((blank.label, QUIET))
                if blank.options:
                    options = [(text(option), option) for option in blank.options]
                    yield Select(options, value=blank.value, allow_blank=False, compact=True, classes="blank")
                else:
                    yield TextField(blank.value, blank.example, classes="blank")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Enter goes on to the next blank, and accepts in the last."""
        if event.input is not self.query(".blank").last():
            event.prevent_default()
            self.focus_next()

    def answer(self) -> T:
        fields: Iterable[Any] = self.query(".blank")
        for blank, field in zip(self.blanks, fields, strict=True):
            blank.value = field.value.strip()
        return self.read(*(blank.value for blank in self.blanks))


async def ask_text(heading: str, label: str, value: str = "", example: str = "") -> str:
    """Ask for one line of text."""
    return await ask(Form(heading, [Blank(label, value, example)], str))


class DocumentDialog(Dialog[str]):
    """A document to read. It gives one of the `offers`, such as x="Export", by its key or its button."""

    def __init__(self, document: Document, **offers: str) -> None:
        super().__init__(document.title)
        self.document, self.offers = document, offers
        self.buttons = {offer: f"leave({offer!r})" for offer in offers.values()} | {"Close": "leave"}
        keys = [f"{key} {offer.lower()}" for key, offer in offers.items()]
        self.hint = " · ".join(["↑ ↓ scroll", *keys, "esc close"])

    def body(self) -> ComposeResult:
        document = self.document
        facts = ", ".join(filter(None, [document.facts, "learned from simulated data" * document.simulated]))
        yield DocumentPane([Span(facts, "quiet") if facts else None, *document.blocks])

    def on_key(self, event: events.Key) -> None:
        if event.key in self.offers:
            event.stop()
            self.action_leave(self.offers[event.key])
