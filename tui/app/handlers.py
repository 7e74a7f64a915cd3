"""Handlers that may wait for dialogs and jobs, and whose failures become messages while the app lives on."""

import functools
import inspect
import traceback
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import textual
from textual.app import App
from textual.dom import DOMNode
from textual.events import Event, ScreenResume
from textual.message import Message
from textual.message_pump import MessagePump
from textual.notifications import SeverityLevel

from knowledge.base.errors import InputError
from knowledge.base.wording import printable
from tui.app.jobs import Cancelled, Jobs

FAULT = "A fault in the program"
FAILURES = (InputError, OSError, Cancelled)
"""What may happen in ordinary use. Any other error is the program's own fault."""

Handler = TypeVar("Handler", bound=Callable[..., Any])
Node = TypeVar("Node", bound=DOMNode)
P = ParamSpec("P")


def explain(error: BaseException) -> str:
    """An error in one line. A fault also names its place in the code."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, FAILURES):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(last.filename).name}, line {last.lineno})"


@contextmanager
def reporting(app: App) -> Iterator[None]:
    """Show whatever fails in the block as a message that pops up."""
    try:
        yield
    except Cancelled as error:
        app.notify(str(error), timeout=2)
    except Exception as error:  # noqa: BLE001 (the app lives on)
        app.clear_notifications()  # Three of them fill a small terminal.
        title = "That can't be done" if isinstance(error, FAILURES) else FAULT
        app.notify(printable(explain(error)), title=title, severity="error", timeout=12, markup=False)


def flow(method: Callable[Concatenate[Node, P], Coroutine]) -> Callable[Concatenate[Node, P], None]:
    """A method that starts when it is called, and awaits its dialogs and jobs while the app answers keys."""

    @functools.wraps(method)
    def start(self: Node, /, *arguments: P.args, **keywords: P.kwargs) -> None:
        async def run() -> Any:
            with reporting(self.app):
                await method(self, *arguments, **keywords)

        self.run_worker(run)

    return start


def _guarded(handler: Handler) -> Handler:
    @functools.wraps(handler)
    def guarded(self: DOMNode, *arguments: Any) -> Any:
        with reporting(self.app):
            return handler(self, *arguments)

    return cast(Handler, guarded)


def on(message: type[Message], selector: str | None = None) -> Callable[[Handler], Handler]:
    """Textual's `on`, for a handler whose failure must not end the app."""
    return lambda handler: textual.on(message, selector)(_guarded(handler))


class Guarded(MessagePump):
    """Textual ends the app when a handler fails. In a subclass, the failure of an `on_…` method is reported."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("on_") and inspect.isfunction(member):
                setattr(cls, name, _guarded(member))

    async def on_event(self, event: Event) -> None:
        """Keys, with the actions that they run, and callbacks come this way."""
        with reporting(self.app):
            await super().on_event(event)

    def on_screen_resume(self, event: ScreenResume) -> None:
        """A screen that has just been mounted would be styled a second time."""
        event.refresh_styles = False

    @property
    def jobs(self) -> Jobs:
        """The app's work in threads."""
        return cast(Any, self.app).all_jobs

    def announce(self, words: str, severity: SeverityLevel = "information") -> None:
        """Pop up a message, for as long as it takes to read."""
        self.app.notify(printable(words), severity=severity, timeout=5 + len(words) / 20, markup=False)
