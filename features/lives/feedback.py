"""Correcting predictions by the parts that were measured before. There are two ways, each with its own table."""

import numpy as np

from features.lives.loops import cycle_loop

_PARTS = 8
LIKE_PARTS_WIDTH = 2 + 2 * _PARTS
COURSE_WIDTH = 5
_WEIGHT_OF_NO_OFFSET = 0.2
_FRESH_CYCLES = 20


@cycle_loop
def offsets_of_like_parts(
    slots: np.ndarray,
    ages: np.ndarray,
    predicted: np.ndarray,
    measured: np.ndarray,
    table: np.ndarray,
    fading: float,
    reach: float,
) -> np.ndarray:
    """What to add to each prediction: a weighted mean of the errors on the life's last measured parts.

    Each older part weighs `fading` times less. So that one product does not correct another, a part also weighs
    less the more its own prediction differs, on a bell curve of width `reach`.
    """
    offsets = np.zeros(len(slots))
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0 or np.isnan(predicted[row]) or ages[row] <= table[slot, 0]:
            continue
        total, weights, recency = 0.0, _WEIGHT_OF_NO_OFFSET, 1.0
        for part in range(min(int(table[slot, 1]), _PARTS)):
            # Products alone, since exp and powers may round differently once compiled.
            distance = (predicted[row] - table[slot, 2 + 2 * part]) / reach
            flank = 1 + distance * distance / 8
            weight = recency / (flank * flank * flank * flank * flank)
            total, weights = total + weight * table[slot, 3 + 2 * part], weights + weight
            recency *= fading
        offsets[row] = total / weights
        if not np.isnan(measured[row]):
            for column in range(LIKE_PARTS_WIDTH - 1, 3, -1):
                table[slot, column] = table[slot, column - 2]
            table[slot, 0], table[slot, 1] = ages[row], min(table[slot, 1] + 1, _PARTS)
            table[slot, 2], table[slot, 3] = predicted[row], measured[row] - predicted[row]
    return offsets


@cycle_loop
def offsets_to_the_course(
    slots: np.ndarray,
    ages: np.ndarray,
    predicted: np.ndarray,
    measured: np.ndarray,
    table: np.ndarray,
    gain: float,
    trust: float,
    drift: float,
) -> np.ndarray:
    """What to add to each prediction to follow the measurements' own course; NaN while none is recent.

    The level of the measurements, and that of the same parts' predictions, move by `gain` toward each new one.
    A corrected value is the measured level, plus `trust` times what the prediction has moved since, plus a
    slope that learns `drift` of each miss.
    """
    offsets = np.full(len(slots), np.nan)
    for row in range(len(slots)):
        slot = slots[row]
        if slot < 0 or np.isnan(predicted[row]) or ages[row] <= table[slot, 0]:
            continue
        measured_at, interval, slope = table[slot, 0], table[slot, 1], table[slot, 2]
        since = ages[row] - measured_at
        level, predicted_level = table[slot, 3] + slope * since, table[slot, 4]
        is_recent = measured_at > 0 and since <= max(2 * interval, _FRESH_CYCLES)
        if is_recent:
            offsets[row] = level + trust * (predicted[row] - predicted_level) - predicted[row]
        if not np.isnan(measured[row]):
            if is_recent:
                slope += drift * (measured[row] - predicted[row] - offsets[row]) / max(since, interval)
            else:
                level, predicted_level, slope = measured[row], predicted[row], 0.0
            table[slot, 0], table[slot, 1], table[slot, 2] = ages[row], since, slope
            table[slot, 3] = level + gain * (measured[row] - level)
            table[slot, 4] = predicted_level + gain * (predicted[row] - predicted_level)
    return offsets
