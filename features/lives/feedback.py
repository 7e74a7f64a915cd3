"""Correcting predictions by the parts that were measured before."""

import numpy as np

from features.lives import cycle_loop

PARTS = 8
NUMBER, PREDICTED, MEASURED, STANDING = range(4)
PARTS_WIDTH = 4 * PARTS
"""A row has these four numbers for each of the last measured parts, the latest last. Unused places are 0."""

BELIEVED, QUERIED, BEGINS_JUMP, WILD = 1, 2, 3, 4
"""How a reading stands. A queried one begins a jump once the next one agrees with it. A wild one is no size."""

_WILD_GATES = 1000
_WEIGHT_OF_NO_OFFSET = 0.2
_FRESH_CYCLES = 20


@cycle_loop
def corrections(
    slots: np.ndarray,
    numbers: np.ndarray,
    predicted: np.ndarray,
    measured: np.ndarray,
    table: np.ndarray,
    way: tuple[float, ...],
) -> np.ndarray:
    """Three rows: what to add to each prediction, how the cycle's own reading stands (0: there is none), and
    whether the latest reading so far is in doubt.

    The offset is a weighted mean of the errors on the believed parts. Each older part weighs `fading` times less.
    So that one product does not correct another, a part also weighs less the more its own prediction differs, on
    a bell curve of width `reach`.

    With a `gain`, recent measurements are followed by their own course instead. Their level, and that of their
    predictions, move by `gain` toward each new one. A corrected value is that level, plus `trust` times what the
    prediction has moved since, plus a slope that learns `drift` of each miss.

    A reading that misses the corrected prediction by more than `gate` is queried, and corrects nothing. A reading
    takes its place by its cycle's number, so one may come late, or in place of an earlier one.
    """
    gate, fading, reach, gain, trust, drift = way

    def offset(parts: np.ndarray, number: float, own: float) -> float:
        total = weights = at = interval = slope = level = predicted_level = 0.0
        for part in range(len(parts)):
            its_number, its_prediction, size, standing = parts[part]
            if standing not in (BELIEVED, BEGINS_JUMP) or its_number >= number:
                continue
            if standing == BEGINS_JUMP:
                total = weights = at = 0.0
            # Products alone, since exp and powers may round differently once compiled.
            distance = (own - its_prediction) / reach
            flank = 1 + distance * distance / 8
            weight = 1 / (flank * flank * flank * flank * flank)
            total, weights = fading * total + weight * (size - its_prediction), fading * weights + weight
            since = its_number - at
            if at and since <= max(2 * interval, _FRESH_CYCLES):
                level += slope * since
                miss = size - level - trust * (its_prediction - predicted_level)
                slope += drift * miss / max(since, interval)
                level += gain * (size - level)
                predicted_level += gain * (its_prediction - predicted_level)
            else:
                level, predicted_level, slope = size, its_prediction, 0.0
            at, interval = its_number, since
        if gain and at and number - at <= max(2 * interval, _FRESH_CYCLES):
            return level + slope * (number - at) + trust * (own - predicted_level) - own
        return total / (weights + _WEIGHT_OF_NO_OFFSET)

    result = np.zeros((3, len(slots)))
    for row in range(len(slots)):
        if slots[row] < 0 or np.isnan(predicted[row]):
            continue
        parts = table[slots[row]].reshape((PARTS, 4))
        result[0, row] = offset(parts, numbers[row], predicted[row])
        result[2, row] = parts[-1, STANDING] in (QUERIED, WILD)
        if np.isnan(measured[row]):
            continue
        place = PARTS - 1
        while place >= 0 and parts[place, NUMBER] > numbers[row]:
            place -= 1
        if place < 0:
            continue
        if parts[place, NUMBER] < numbers[row]:
            for part in range(place):
                parts[part] = parts[part + 1]
        parts[place, NUMBER], parts[place, PREDICTED] = numbers[row], predicted[row]
        parts[place, MEASURED] = measured[row]
        before = place - 1
        if place and parts[before, STANDING] == BEGINS_JUMP:
            parts[before, STANDING] = QUERIED  # It rested on the reading that came next.
        for part in range(place, PARTS):
            error = parts[part, MEASURED] - parts[part, PREDICTED]
            miss = abs(error - offset(parts, parts[part, NUMBER], parts[part, PREDICTED]))
            parts[part, STANDING] = BELIEVED if miss <= gate else QUERIED
            if miss > _WILD_GATES * gate:
                parts[part, STANDING] = WILD
            elif miss > gate and part and parts[part - 1, STANDING]:
                earlier = parts[part - 1, MEASURED] - parts[part - 1, PREDICTED]
                if abs(error - earlier) <= max(gate, miss / 2):
                    parts[part, STANDING] = BELIEVED
                    if parts[part - 1, STANDING] == QUERIED:
                        parts[part - 1, STANDING] = BEGINS_JUMP
        result[1, row], result[2, row] = parts[place, STANDING], parts[-1, STANDING] in (QUERIED, WILD)
    return result
