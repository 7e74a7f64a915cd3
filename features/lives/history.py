"""A cycle's age, and an input's smoothed value, rise and trend."""

import numpy as np

from features.lives.loops import cycle_loop

CLOCK_WIDTH = 3
HISTORY_WIDTH = 4
KINDS = ("smoothed", "rise", "trend")
"""The rows that `history` gives."""


@cycle_loop
def count_cycles(slots: np.ndarray, times: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each cycle's number in its life, from 1. It is 0 for nobody's, and where the time runs backward."""
    numbers = np.zeros(len(slots))
    for row in range(len(slots)):
        if slots[row] < 0:
            continue
        slot = slots[row]
        seen, has_time, latest = table[slot, 0], table[slot, 1], table[slot, 2]
        if has_time and times[row] < latest:
            continue
        if not np.isnan(times[row]):
            table[slot, 1], table[slot, 2] = 1.0, times[row]
        table[slot, 0] = numbers[row] = seen + 1
    return numbers


def first_cycles(span: int) -> int:
    """How many cycles show what a life was like when fresh."""
    return 2 * (span - 1)


@cycle_loop
def history(slots: np.ndarray, values: np.ndarray, table: np.ndarray, span: int, first: int) -> np.ndarray:
    """KINDS × cycles. A missing value leaves all three as they were.

    The smoothed value is an exponential mean over about `span` cycles. The rise is its distance from the mean
    of the life's `first` values. The trend, per cycle, follows from how far a slower mean lags behind it.
    """
    result = np.full((3, len(slots)), np.nan)
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        seen, smoothed, slower, fresh = table[slot, 0], table[slot, 1], table[slot, 2], table[slot, 3]
        if not np.isnan(values[row]):
            seen += 1
            smoothed += (values[row] - smoothed) * max(1 / seen, 2 / (span + 1))
            slower += (smoothed - slower) * max(1 / seen, 1 / (span + 1))
            if seen <= first:
                fresh += (values[row] - fresh) / seen
            table[slot, 0], table[slot, 1], table[slot, 2], table[slot, 3] = seen, smoothed, slower, fresh
        if seen:
            result[0, row], result[1, row] = smoothed, smoothed - fresh
            result[2, row] = (smoothed - slower) / span
    return result
