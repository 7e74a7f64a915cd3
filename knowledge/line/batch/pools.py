"""Where tasks run: on this machine's cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from threadpoolctl import threadpool_limits

from features.tables import ReadOptions
from knowledge.diagnosis.model import Model
from knowledge.line.tasks import Chunk, Task, run_task


class Pending(Protocol):
    def result(self, timeout: float) -> Chunk: ...


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Task], Pending]
    ahead: int
    """How many tasks may be under way. It bounds the memory."""

    def run(self, tasks: Iterable[Task], waiting: Callable[[], None]) -> Iterator[tuple[Task, Chunk]]:
        """Each task with its chunk, in order. `waiting` is called now and then, and may raise."""
        started: deque[tuple[Task, Pending]] = deque()

        def oldest() -> tuple[Task, Chunk]:
            task, pending = started.popleft()
            while True:
                waiting()
                with suppress(TimeoutError):
                    return task, pending.result(0.2)

        for task in tasks:
            started.append((task, self.submit(task)))
            while len(started) > self.ahead:
                yield oldest()
        while started:
            yield oldest()


@contextmanager
def local_pool(model: Model, options: ReadOptions, workers: int) -> Iterator[Pool]:
    threads = ThreadPoolExecutor(workers)
    # The chunks already fill the cores, so threads within a matrix product would only wait for each other.
    with threadpool_limits(1, "blas"):
        try:
            yield Pool(lambda task: threads.submit(run_task, model, options, task), workers + 1)
        finally:
            threads.shutdown(cancel_futures=True)
