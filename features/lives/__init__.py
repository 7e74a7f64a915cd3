"""What follows from earlier cycles: arrays in, arrays out.

Each step takes cycles in order, with a *slot* for each that says whose life or machine it is (-1: nobody's), and
a table with a row of numbers for each slot, which it updates. A row of zeros has seen no cycle yet. So no result
depends on a later cycle, nor on how the cycles were cut into pieces.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

_FEW_CYCLES = 256


def cycle_loop(loop: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """A step, compiled only where there are enough cycles to repay loading the compiler.

    Its first argument has an entry for each cycle. Compiled or not, it gives the same bits.
    """

    @cache
    def compiled() -> Callable[..., np.ndarray]:
        from numba import njit

        return njit(cache=True, nogil=True)(loop)

    @wraps(loop)
    def run(*arguments: Any) -> np.ndarray:
        if len(arguments[0]) < _FEW_CYCLES:
            return loop(*arguments)
        # Each layout of an array, a read-only one and each kind of tuple would be compiled by itself.
        return compiled()(*(np.require(x, None, ["C", "W"]) if np.ndim(x) else x for x in arguments))

    return run
