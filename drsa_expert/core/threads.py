"""Spreading kernels, which release the GIL, over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import partial
from os import cpu_count
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

_WORTH_THREADS = 10_000
"""Cells in a table below which starting threads costs more than it saves."""


def spread(work: Callable[[Item], Result], items: Sequence[Item], cells: int) -> list[Result]:
    """`work` on each item, for a table of that many cells."""
    if cells < _WORTH_THREADS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, items))


def spread_watched(
    work: Callable[[Item, Callable[[int], None]], Result],
    items: Sequence[Item],
    sizes: Sequence[int],
    cells: int,
    progress: Progress | None,
) -> list[Result]:
    """Like `spread`, for work that reports how much of its item's size is done.

    `progress` runs in the caller's thread. If it raises, each worker stops at its next report.
    """
    done, total, stop = [0] * len(items), int(sum(sizes)), Event()
    threaded = cells >= _WORTH_THREADS

    def show() -> None:
        if progress:
            progress(int(sum(done)), total)

    def report(item: int, amount: int) -> None:
        done[item] = amount
        if stop.is_set():
            raise CancelledError
        if not threaded:
            show()

    def run(item: int) -> Result:
        report(item, 0)
        result = work(items[item], partial(report, item))
        report(item, sizes[item])
        return result

    if not threaded:
        return [run(item) for item in range(len(items))]
    with ThreadPoolExecutor(cpu_count()) as pool:
        try:
            largest_first = sorted(range(len(items)), key=lambda item: -sizes[item])
            futures = {item: pool.submit(run, item) for item in largest_first}
            show()
            while wait(futures.values(), timeout=0.1).not_done:
                show()
            show()
            return [futures[item].result() for item in range(len(items))]
        finally:
            stop.set()
