"""The course of a life: its cycles counted, an input's smoothed value, rise and trend, and verdicts that don't flap."""

import numpy as np

from features.lives import cycle_loop

CLOCK_WIDTH = 3
HISTORY_WIDTH = 4
KINDS = ("smoothed", "rise", "trend")
"""The rows that `history` gives."""


@cycle_loop
def count_cycles(slots: np.ndarray, times: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Two rows: each cycle's number in its slot, from 1; and how far its time lies before that of the last one.

    The order of arrival holds, whatever the clock says.
    """
    result = np.zeros((2, len(slots)))
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        seen, has_time, latest = table[slot, 0], table[slot, 1], table[slot, 2]
        if not np.isnan(times[row]):
            result[1, row] = max(latest - times[row], 0.0) if has_time else 0.0
            table[slot, 1], table[slot, 2] = 1.0, times[row]
        table[slot, 0] = result[0, row] = seen + 1
    return result


@cycle_loop
def spells(
    slots: np.ndarray, numbers: np.ndarray, holds: np.ndarray, table: np.ndarray, gap: int
) -> np.ndarray:
    """In how many cycles of the present spell something has held; 0 once it last held over `gap` cycles ago.

    `numbers` count the cycles of each slot. A row begins with the number at which it last held, and that count.
    """
    counts = np.zeros(len(slots))
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        if numbers[row] - table[slot, 0] > gap:
            table[slot, 1] = 0
        if holds[row]:
            table[slot, 0], table[slot, 1] = numbers[row], table[slot, 1] + 1
        counts[row] = table[slot, 1]
    return counts


@cycle_loop
def long_repeats(slots: np.ndarray, values: np.ndarray, table: np.ndarray, most: np.ndarray) -> np.ndarray:
    """For how many cycles each value has stood still, where that is longer than its `most`; else 0.

    A further last column is for all values together. A row has the latest values, and then their counts.
    """
    width = values.shape[1]
    result = np.zeros((len(slots), width + 1))
    for row in range(len(slots)):
        slot, together = slots[row], np.inf
        if slot < 0:
            continue
        for column in range(width):
            value = values[row, column]
            length = table[slot, width + column] + 1 if value == table[slot, column] else 1.0
            table[slot, column] = 0.0 if value != value else value  # A state can't hold NaN.
            table[slot, width + column] = 0.0 if value != value else length
            together = min(together, length)
            if length > most[column]:
                result[row, column] = length
        if together > most[width]:
            result[row, width] = together
    return result


@cycle_loop
def dressings(slots: np.ndarray, counts: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Whether each cycle is the first after a dressing, by a counter that has started again."""
    result = np.zeros(len(slots), np.bool_)
    for row in range(len(slots)):
        if slots[row] >= 0 and not np.isnan(counts[row]):
            # Two rows that have only swapped places don't make a counter fall by half.
            result[row] = 2 * counts[row] < table[slots[row], 0] - 1
            table[slots[row], 0] = counts[row]
    return result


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


STOP, SURE_STOP = 2, 3
"""What a cycle by itself says about wear is 0 for nothing, 1 for a warning, or one of these.

A sure stop needs no confirmation.
"""
STEADY_WIDTH = 3
LONGEST_WINDOW = 30
COUNTDOWN_WIDTH = 3
_NEW_WEIGHT = 0.4
_SLACK = 0.25
"""The count rises only for an estimate that lies above it by this share of the horizon."""


@cycle_loop
def steady(
    slots: np.ndarray,
    signs: np.ndarray,
    lingers: np.ndarray,
    ages: np.ndarray,
    table: np.ndarray,
    needed: int,
    window: int,
) -> np.ndarray:
    """Two rows: the age at which the stop began that holds (0: none), and whether a warning still lingers.

    A stop holds once `needed` of the last `window` cycles called for it. `lingers` says for how many
    further cycles each one leaves a warning.
    """
    result = np.zeros((2, len(slots)))
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0:
            continue
        held_since, lingers_for = table[slot, 0], table[slot, 1]
        # A bit for each of the last cycles, set if it called for a stop.
        recent = (2 * int(table[slot, 2]) + int(signs[row] >= STOP)) % (1 << window)
        if not held_since and signs[row] >= STOP:
            stops = 0
            for bit in range(window):
                stops += (recent >> bit) & 1
            if stops >= needed or signs[row] == SURE_STOP:
                held_since = ages[row]
        result[0, row] = held_since
        result[1, row] = lingers_for > 0 and not lingers[row]
        table[slot, 0], table[slot, 2] = held_since, recent
        table[slot, 1] = max(lingers_for - 1, lingers[row])
    return result


@cycle_loop
def count_down(slots: np.ndarray, estimates: np.ndarray, table: np.ndarray, horizon: float) -> np.ndarray:
    """Whole cycles left, from each cycle's own noisy estimate; NaN where that is missing."""
    counts = np.full(len(slots), np.nan)
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0 or np.isnan(estimates[row]):
            continue
        estimate = min(max(estimates[row], 0.0), horizon)
        begun, level, count = table[slot, 0], table[slot, 1], table[slot, 2]
        level = level - 1 + _NEW_WEIGHT * (estimate - level + 1) if begun else estimate
        if not begun or level < count or level > count + max(_SLACK * horizon, 2.0):
            count = max(np.floor(level + 0.5), 0.0)
        table[slot, 0], table[slot, 1], table[slot, 2] = 1.0, level, count
        counts[row] = count
    return counts
