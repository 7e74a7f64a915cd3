"""Kernels: functions that Numba compiles on their first call, and threads that spread them over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cached_property, partial
from os import cpu_count
from threading import Event
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
Report = Callable[[float], None]
"""Is told which share of some work is done."""

_WORTH_THREADS = 10_000
"""Cells in a table below which several threads cost more than they save."""


class _LazyKernel:
    """Stands in for a compiled function, to Python and to other kernels."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._options = function, {"nogil": True, **options}

    @cached_property
    def _compiled(self) -> Any:
        from numba import njit

        try:
            return njit(**{"cache": True, **self._options})(self._function)
        except RuntimeError:  # Numba can write no cache here, so each process compiles for itself.
            return njit(**self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of an object that a kernel refers to."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It releases the GIL, and is cached on disk where that is allowed."""
    return cast(Function, _LazyKernel(function))


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. Their last bits depend on the processor."""
    return cast(Function, _LazyKernel(function, fastmath={"reassoc", "contract"}))


def inner_kernel(function: Function) -> Function:
    """A kernel that only others call. It is cached as part of them, and compiles sooner without wrappers."""
    return cast(Function, _LazyKernel(function, cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def spread(work: Callable[[Item], Result], items: Sequence[Item], cells: int) -> list[Result]:
    """`work` on each item, for a table of that many cells."""
    if cells < _WORTH_THREADS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, items))


def spread_watched(
    work: Callable[[Item, Report], Result], items: Sequence[Item], cells: int, show: Report
) -> list[Result]:
    """Like `spread`, for work that reports how far it is.

    `show` gets the share of all the work, in the caller's thread. If it raises, each worker stops at its next report.
    """
    shares, stop = [0.0] * len(items), Event()

    def report(place: int, share: float) -> None:
        shares[place] = share
        if stop.is_set():
            raise CancelledError

    def run(place: int) -> Result:
        report(place, 0.0)
        result = work(items[place], partial(report, place))
        report(place, 1.0)
        return result

    show(0.0)
    with ThreadPoolExecutor(cpu_count() if cells >= _WORTH_THREADS else 1) as pool:
        try:
            futures = [pool.submit(run, place) for place in range(len(items))]
            while wait(futures, timeout=0.1).not_done:
                show(sum(shares) / len(items))
        finally:
            stop.set()
    show(1.0)
    return [future.result() for future in futures]
