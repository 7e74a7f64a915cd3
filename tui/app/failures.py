"""Failures become messages, and the app lives on."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

from textual.app import App
from textual.message import Message
from textual.message_pump import MessagePump

from knowledge.base.errors import InputError
from knowledge.base.wording import printable

FAULT = "A fault in the program"


class Cancelled(InputError):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


def is_fault(error: BaseException) -> bool:
    return not isinstance(error, InputError | OSError)


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if not is_fault(error):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(last.filename).name}, line {last.lineno})"


def report(app: App, error: BaseException) -> None:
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


class Guarded(MessagePump):
    """Textual ends the app when a handler fails, and has no public hook for doing otherwise."""

    async def _dispatch_message(self, message: Message) -> None:
        with Reporting(self.app):
            await super()._dispatch_message(message)
