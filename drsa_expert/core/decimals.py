"""Short thresholds, which lie between the values that were run and never on one."""

import math
from bisect import bisect_left

import numpy as np

_CLEARANCE = 0.2
"""The share of a gap, at each end, in which no threshold lies."""


def short_between(low: float, high: float, taken: np.ndarray) -> float:
    """The number with the fewest digits that is well inside the gap, and not beside a `taken` value (sorted)."""
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 17):
        nearest = round(low / 2 + high / 2, digits)
        if not _well_inside(nearest, low, high):
            continue  # Then no other number of so few digits is.
        # Five steps aside is halfway to the next shorter number.
        for steps in (0, -5, 5, -1, 1, -2, 2):
            number = round(nearest + steps * 10.0**-digits, digits)
            if _well_inside(number, low, high):
                place = bisect_left(taken, number)
                below = max(low, taken[place - 1]) if place else low
                above = min(high, taken[place]) if place < len(taken) else high
                if _well_inside(number, below, above):
                    return number
    return high  # Two neighbouring floats have nothing between them.


def _well_inside(number: float, low: float, high: float) -> bool:
    clearance = _CLEARANCE * high - _CLEARANCE * low
    return low + clearance < number < high - clearance
