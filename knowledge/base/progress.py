"""How long work reports to its caller, who cancels it by raising from the callback."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done and the steps in all (0 where that is not known)."""


def quiet(stage: str, done: int, total: int) -> None:
    """The callback of a caller who does not watch."""


def within(progress: Progress, stage: str, done: int, total: int) -> Progress:
    """For work inside one step of a larger job: it stays cancellable, and the larger job stays on show."""
    return lambda *_: progress(stage, done, total)
