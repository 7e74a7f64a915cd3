"""Failures become messages, and the app lives on."""

import functools
import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar, cast

import textual
from textual.app import App
from textual.events import Event
from textual.message import Message
from textual.message_pump import MessagePump

from knowledge.base.errors import InputError
from knowledge.base.wording import printable

FAULT = "A fault in the program"
Handler = TypeVar("Handler", bound=Callable[..., Any])


class Cancelled(InputError):
    """The user has stopped a job."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")


def is_fault(error: BaseException) -> bool:
    """Whether an error is the program's own, and not due to an input or a file."""
    return not isinstance(error, InputError | OSError)


def explain(error: BaseException) -> str:
    """An error in one line. A fault also names its place in the code."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if not is_fault(error):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(last.filename).name}, line {last.lineno})"


def report(app: App, error: BaseException) -> None:
    """Show an error as a message that pops up."""
    if isinstance(error, Cancelled):
        app.notify(str(error), timeout=2)
    else:
        app.clear_notifications()  # Three of them fill a small terminal.
        title = FAULT if is_fault(error) else "That can't be done"
        app.notify(printable(explain(error)), title=title, severity="error", timeout=12, markup=False)


@dataclass
class Reporting:
    """Reports whatever fails in its block. An interrupt or a cancelled task passes."""

    app: App

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            report(self.app, error)
        return isinstance(error, Exception)


def _reporting(handler: Handler) -> Handler:
    """A widget's handler, made to report its failure."""

    @functools.wraps(handler)
    def plain(self: MessagePump, *arguments: Any) -> None:
        with Reporting(self.app):
            handler(self, *arguments)

    @functools.wraps(handler)
    async def awaited(self: MessagePump, *arguments: Any) -> None:
        with Reporting(self.app):
            await handler(self, *arguments)

    return cast(Handler, awaited if inspect.iscoroutinefunction(handler) else plain)


def on(message: type[Message], selector: str | None = None) -> Callable[[Handler], Handler]:
    """Textual's `on`, for a handler whose failure must not end the app."""
    return lambda handler: textual.on(message, selector)(_reporting(handler))


class Guarded(MessagePump):
    """Textual ends the app when a handler fails. In a subclass, the failure of an `on_…` method is reported."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("on_") and inspect.isfunction(member):
                setattr(cls, name, _reporting(member))

    async def on_event(self, event: Event) -> None:
        """Keys, with the actions that they run, and callbacks come this way."""
        with Reporting(self.app):
            await super().on_event(event)
