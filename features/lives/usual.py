"""An input's usual value: a slow mean of the earlier cycles, which stands still while they show a step."""

from typing import NamedTuple

import numpy as np

from features.lives import cycle_loop

USUAL_KINDS = ("usual", "minus_usual", "to_usual")
RUN_IN = 20
"""So many cycles show what is usual."""

SEEN, USUAL, LEAN, STEP_FOR, LEVEL, ACCEPTED = range(6)
USUAL_WIDTH = 6
"""A row has: the count of values; the usual value; the recent departures from it, in units of noise; how many
cycles agree on a step under way, and its level; and the usual value that was last learned or accepted."""

_SPAN = 100
_CLIP = 3.0
"""No single value counts for more than so many units of noise."""
_LEAN_GAIN = 0.15
_STEP_BEGINS, _STEP_ENDS = 1.1, 0.3
"""Noise alone gives a lean with a standard deviation of 0.28."""
_LEVEL_CYCLES = 8
_AGREES = 0.4
"""A new level may be noisier than the old one. A value within this share of the step bears it out."""
_TINY = 1e-300


class Leeway(NamedTuple):
    """How an input's usual value may move by itself. If `is_relative`, all sizes are shares of the value."""

    noise: float
    is_relative: bool
    fall: float = np.inf
    rise: float = np.inf
    """The largest lasting steps, down and up, that become the usual."""
    move: float = np.inf
    """How far the usual value may go from the accepted one."""
    lasting: int = RUN_IN
    """So many cycles must agree on a step before it becomes the usual."""
    wander: float = np.inf
    """How far the usual value went among the learning cycles."""
    familiar: float = np.inf
    """The largest step that is like those of the good learning cycles."""

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """From one value to another, on the scale of these sizes."""
        size = np.maximum(np.maximum(np.abs(before), np.abs(after)), _TINY) if self.is_relative else 1.0
        return np.asarray((after - before) / size)


class Course(NamedTuple):
    """What is known of one input at each cycle."""

    usual: np.ndarray
    """From the earlier cycles. For the very first, it is its own value."""
    level: np.ndarray
    """Of a step under way; else NaN."""
    accepted: np.ndarray
    step_for: np.ndarray
    """How many cycles agree on that step."""

    def refused(self, leeway: Leeway) -> np.ndarray:
        """The level of a step under way that learning never saw, or that won't become the usual; else NaN."""
        step = leeway.change(self.usual, self.level)
        is_far = np.abs(leeway.change(self.accepted, self.level)) > leeway.move
        is_new = np.abs(step) > leeway.familiar
        return np.where((step < -leeway.fall) | (step > leeway.rise) | is_far | is_new, self.level, np.nan)


def usual_features(values: np.ndarray, usual: np.ndarray) -> dict[str, np.ndarray]:
    """By kind: the usual value, the difference from it, and the ratio to it."""
    with np.errstate(all="ignore"):
        ratio = np.where(values == usual, 1.0, values / np.where(usual, usual, np.nan))
    return dict(zip(USUAL_KINDS, (usual, values - usual, ratio), strict=True))


def follow_usual(slots: np.ndarray, values: np.ndarray, table: np.ndarray, leeway: Leeway) -> Course:
    """The usual value of one input, for cycles in order. A missing value changes nothing."""
    return Course(*_follow(slots, values, table, leeway))


def accept(rows: np.ndarray) -> None:
    """Make the level of a step under way the usual value, and take the usual value as right."""
    rows[..., USUAL] = rows[..., ACCEPTED] = np.where(rows[..., STEP_FOR], rows[..., LEVEL], rows[..., USUAL])
    rows[..., LEAN] = rows[..., STEP_FOR] = 0.0


@cycle_loop
def count_shown(slots: np.ndarray, shows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For each cycle, one more than the earlier ones of its slot that are marked in `shows`."""
    result = np.zeros(len(slots))
    for row in range(len(slots)):
        if slots[row] >= 0:
            result[row] = table[slots[row], 0] + 1
            table[slots[row], 0] += shows[row]
    return result


@cycle_loop
def _follow(slots: np.ndarray, values: np.ndarray, table: np.ndarray, leeway: Leeway) -> np.ndarray:
    noise, is_relative, fall, rise, move, lasting = leeway[:6]
    result = np.full((4, len(slots)), np.nan)
    for row in range(len(slots)):
        slot, value = slots[row], values[row]
        if slot < 0:
            continue
        seen, usual, lean = table[slot, SEEN], table[slot, USUAL], table[slot, LEAN]
        step_for, level, accepted = table[slot, STEP_FOR], table[slot, LEVEL], table[slot, ACCEPTED]
        result[0, row] = usual if seen else value
        if not np.isnan(value):
            unit = noise * (max(abs(usual), 0.1 * abs(value), _TINY) if is_relative else 1.0)
            departure = min(max((value - usual) / unit, -_CLIP), _CLIP)
            lean += _LEAN_GAIN * (departure - lean)
            is_step = abs(lean) > (_STEP_ENDS if step_for else _STEP_BEGINS)
            if not seen or (is_step and seen < RUN_IN):
                # The first values were odd ones, so begin again.
                seen, usual, lean, departure = 0.0, value, 0.0, 0.0
            elif not is_step:
                step_for = 0.0
            elif step_for and abs(value - level) <= max(_CLIP * unit, _AGREES * abs(level - usual)):
                step_for += 1
                level += (value - level) / min(step_for, _LEVEL_CYCLES)
            elif step_for > 1:
                step_for = min(step_for, lasting) - 1
            else:
                step_for, level = 1.0, value
            seen += 1

            goal = level if step_for else usual + departure * unit * max(1 / seen, 2 / (_SPAN + 1))
            step = (goal - usual) / (max(abs(goal), abs(usual), _TINY) if is_relative else 1.0)
            moved = (goal - accepted) / (max(abs(goal), abs(accepted), _TINY) if is_relative else 1.0)
            if seen <= RUN_IN:
                usual = accepted = goal
            elif abs(moved) <= move and not step_for:
                usual = goal
            elif abs(moved) <= move and step_for >= lasting and -fall <= step <= rise:
                usual, lean, step_for = goal, 0.0, 0.0
            table[slot, SEEN], table[slot, USUAL], table[slot, LEAN] = seen, usual, lean
            table[slot, STEP_FOR], table[slot, LEVEL], table[slot, ACCEPTED] = step_for, level, accepted
        if step_for:
            result[1, row], result[3, row] = level, step_for
        if seen:
            result[2, row] = accepted
    return result
