"""Long work in threads, with progress and cancel. A late result never replaces a newer one."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress

T = TypeVar("T")
WRITING = "writing"
"""The key of every job that changes the study. Such jobs never replace each other."""
OPENING = "opening"
"""The key of a short job that a dialog needs. Keys that are typed meanwhile wait for the dialog."""


class Cancelled(Exception):
    """The user has stopped a job."""


class Abandoned(asyncio.CancelledError):
    """Ends a flow without a word: its dialog was left, or its job is no longer wanted."""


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
        self._turns = defaultdict[Hashable, asyncio.Lock](asyncio.Lock)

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

    async def run(self, key: Hashable, stage: str, work: Callable[[Progress], T]) -> T:
        """The result of `work`, done in a thread. If a newer job takes the key, the flow is abandoned."""
        if key == WRITING:
            self.require_not_writing()
        self.drop(key)
        job = self.wanted[key] = BackgroundJob(stage)
        try:
            async with self._turns[key]:
                job.progress(stage, 0, 0)  # It may have been cancelled while it waited.
                return await asyncio.to_thread(work, job.progress)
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
