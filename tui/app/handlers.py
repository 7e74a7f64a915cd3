"""Handlers that wait for dialogs and for jobs in threads. Their failures become messages, and the app lives on."""

import asyncio
import functools
import traceback
from collections.abc import Callable, Coroutine, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

from textual.dom import DOMNode
from textual.events import ScreenResume
from textual.message import Message
from textual.message_pump import MessagePump
from textual.notifications import SeverityLevel

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import printable

T = TypeVar("T")
Node = TypeVar("Node", bound="Guarded")
P = ParamSpec("P")
Work = Callable[[Progress], T]

FAULT = "A fault in the program"
WRITING = "writing"
"""The key of every job that changes the study. Such jobs never replace each other."""
OPENING = "opening"
"""The key of a short job that a dialog needs. Keys that are typed meanwhile wait for the dialog."""


class Cancelled(Exception):
    """The user has stopped a job."""


class Abandoned(asyncio.CancelledError):
    """Ends a flow without a word: its dialog was left, or its job is no longer wanted."""


FAILURES = (InputError, OSError, Cancelled)
"""What may happen in ordinary use. Any other error is the program's own fault."""


def explain(error: BaseException) -> str:
    """An error in one line. A fault also names its place in the code."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, FAILURES):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(last.filename).name}, line {last.lineno})"


@contextmanager
def reporting(node: "Guarded") -> Iterator[None]:
    """Show whatever fails in the block as a message that pops up."""
    try:
        yield
    except Cancelled as error:
        node.app.notify(str(error), timeout=2)
    except Exception as error:  # noqa: BLE001 (the app lives on)
        title = "That can't be done" if isinstance(error, FAILURES) else FAULT
        node.announce(explain(error), "error", title)


@dataclass(eq=False)
class BackgroundJob:
    """How far one piece of work has come."""

    stage: str
    steps: tuple[int, int] = (0, 0)
    began: float = field(default_factory=monotonic)
    cancelled: bool = False
    """It is asked to stop. If it ends well all the same it may have written, so its result still counts."""

    def progress(self, stage: str, done: int, total: int) -> None:
        """The work calls this as it goes, and is stopped here when it is cancelled."""
        if self.cancelled:
            raise Cancelled("Cancelled.")
        self.stage, self.steps = stage or self.stage, (done, total)


class Jobs:
    """Each key has one job whose result is wanted, and one thread: a new job waits for the old to give up."""

    def __init__(self) -> None:
        self.wanted: dict[Hashable, BackgroundJob] = {}
        self._turns = WeakValueDictionary[Hashable, asyncio.Lock]()

    @property
    def idle(self) -> bool:
        """Whether no thread is at work."""
        return not self.wanted and not any(turn.locked() for turn in self._turns.values())

    @property
    def writing(self) -> BackgroundJob | None:
        """The job that is changing the study."""
        return self.wanted.get(WRITING)

    @property
    def foremost(self) -> BackgroundJob | None:
        """The job on show, which Escape cancels: the one that writes, else the newest."""
        return self.writing or max(self.wanted.values(), key=lambda job: job.began, default=None)

    def require_not_writing(self) -> None:
        """Refuse to go on while the study is being changed."""
        if job := self.writing:
            raise InputError(f"{job.stage} is still under way. Wait for it, or press Escape to cancel it.")

    async def run(self, key: Hashable, stage: str, work: Work[T], failed: Callable | None = None) -> T:
        """The result of `work`, done in a thread. If a newer job takes the key, the flow is abandoned.

        An ordinary failure ends the flow too. It pops up as a message, unless `failed` shows its words in place.
        """
        if key == WRITING:
            self.require_not_writing()
        self.drop(key)
        job = self.wanted[key] = BackgroundJob(stage)
        try:
            async with self._turns.setdefault(key, asyncio.Lock()):
                job.progress(stage, 0, 0)  # It may have been cancelled while it waited.
                return await asyncio.to_thread(work, job.progress)
        except FAILURES as error:
            if failed is None or self.wanted.get(key) is not job:
                raise
            failed(explain(error))
            raise Abandoned from error
        finally:
            if self.wanted.get(key) is not job:
                raise Abandoned
            self.drop(key)

    def drop(self, key: Hashable) -> None:
        """Stop a job, and hear no more of it."""
        if job := self.wanted.pop(key, None):
            job.cancelled = True

    def drop_all(self) -> None:
        """Stop every job."""
        for key in list(self.wanted):
            self.drop(key)


def flow(method: Callable[Concatenate[Node, P], Coroutine]) -> Callable[Concatenate[Node, P], None]:
    """A method that starts when it is called, and awaits its dialogs and jobs while the app answers keys."""

    @functools.wraps(method)
    def start(self: Node, /, *arguments: P.args, **keywords: P.kwargs) -> None:
        async def run() -> Any:
            with reporting(self):
                await method(self, *arguments, **keywords)

        cast(DOMNode, self).run_worker(run)

    return start


class Guarded(MessagePump):
    """Textual ends the app when a handler fails. In a subclass, the failure is reported instead."""

    async def _dispatch_message(self, message: Message) -> None:
        """Every key, message and callback comes this way. Textual's public `on_event` sees only events."""
        with reporting(self):
            await super()._dispatch_message(message)

    def on_screen_resume(self, event: ScreenResume) -> None:
        """A screen that has just been mounted would be styled a second time."""
        event.refresh_styles = False

    @property
    def jobs(self) -> Jobs:
        """The app's work in threads."""
        return cast(Any, self.app).all_jobs

    def announce(self, words: str, severity: SeverityLevel = "information", title: str = "") -> None:
        """Pop up a message, for as long as it takes to read. An error clears the others, which may hide it."""
        if severity == "error":
            self.app.call_later(self.app.clear_notifications)
        seconds = 6 + len(words) / 20
        self.app.notify(printable(words), title=title, severity=severity, timeout=seconds, markup=False)
