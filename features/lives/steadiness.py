"""Keeping what is said of a life from flapping: its verdict, and the count of the cycles that are left."""

import numpy as np

from features.lives.loops import cycle_loop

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
