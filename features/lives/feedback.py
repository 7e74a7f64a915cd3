"""Correcting predictions by the parts that were measured before."""

import numpy as np

from features.lives.loops import cycle_loop

FEEDBACK_WIDTH = 5
_FRESH_CYCLES = 20


@cycle_loop
def corrections(
    slots: np.ndarray,
    ages: np.ndarray,
    predicted: np.ndarray,
    measured: np.ndarray,
    table: np.ndarray,
    gain: float,
    trust: float,
    drift: float,
) -> np.ndarray:
    """What to add to each prediction, by the earlier measurements of its life.

    The level of the measurements, and that of the same parts' predictions, move by `gain` toward each new one.
    A corrected value is the measured level, plus `trust` times what the prediction has moved since, plus a
    slope that learns `drift` of each miss. When measurements are overdue, only the levels' difference is used.
    """
    offsets = np.zeros(len(slots))
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0 or np.isnan(predicted[row]) or ages[row] <= table[slot, 0]:
            continue
        measured_at, interval, slope = table[slot, 0], table[slot, 1], table[slot, 2]
        level, predicted_level = table[slot, 3], table[slot, 4]
        since = ages[row] - measured_at
        if not measured_at:
            level = predicted_level = predicted[row]
        elif since <= max(2 * interval, _FRESH_CYCLES):
            level += slope * since
            offsets[row] = level + trust * (predicted[row] - predicted_level) - predicted[row]
        else:
            offsets[row] = level - predicted_level
            level, predicted_level, slope = predicted[row] + offsets[row], predicted[row], 0.0
        if not np.isnan(measured[row]):
            if measured_at:
                slope += drift * (measured[row] - predicted[row] - offsets[row]) / max(since, interval)
            table[slot, 0], table[slot, 1], table[slot, 2] = ages[row], since, slope
            table[slot, 3] = level + gain * (measured[row] - level)
            table[slot, 4] = predicted_level + gain * (predicted[row] - predicted_level)
    return offsets
