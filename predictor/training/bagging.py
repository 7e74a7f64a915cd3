"""Learners side by side, in threads, with progress reported in the caller's own thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
Progress = Callable[[int, int], None]
Tick = Callable[[], None]


def run_all(
    jobs: Sequence[Callable[[Tick], T]], ticks: int, workers: int, progress: Progress | None
) -> list[T]:
    """Each job's result. A job calls its argument `ticks` times, and is stopped there if `progress` raises."""
    events: SimpleQueue[Future[T] | None] = SimpleQueue()  # None for a tick, or a job that has ended
    stopped = Event()

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError
        events.put(None)

    # One BLAS thread each: faster for matrices this small, and sums don't depend on the cores.
    with threadpool_limits(1, user_api="blas"):
        pool = ThreadPoolExecutor(workers)
        try:
            futures = [pool.submit(job, tick) for job in jobs]
            for future in futures:
                future.add_done_callback(events.put)
            done, total = 0, len(jobs) * ticks
            while done < total:
                ended = events.get()
                if ended is not None:
                    ended.result()  # raises the job's error at once, if it had one
                    continue
                done += 1
                if progress:
                    progress(done, total)
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
