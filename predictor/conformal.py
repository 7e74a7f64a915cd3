"""Intervals and chances from scores: held-out residuals, each divided by the scale of its row.

`scores` is always residuals × outputs, each column sorted.
"""

import math

import numpy as np


def row_scale(noise: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """How hard a row is: the typical error, widened where the learners' answers vary."""
    return np.sqrt(noise**2 + variance)


def half_width(scores: np.ndarray, level: float) -> np.ndarray:
    """The ⌈level · (n + 1)⌉-th smallest absolute score of each output."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90 %; got {level}.")
    count = len(scores)
    rank = math.ceil(level * (count + 1))
    if rank <= count:
        return np.partition(np.abs(scores), rank - 1, axis=0)[rank - 1]
    # Too few scores for this level: continue the largest along an exponential tail.
    return np.abs(scores).max(axis=0) * -math.log1p(-level) / math.log(count + 1)


def chance_outside(scores: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The chance of a score under `below` or over `above` (rows × outputs; ±inf for no limit).

    By the rule of succession, (k + 1) / (n + 2): n residuals never promise more than they can show.
    """
    count = len(scores)
    beyond = np.linspace(
        count, 0, count
    )  # how many scores lie above each; the lower tail is its mirror image
    outside = np.column_stack(
        [
            np.interp(high, column, beyond) + np.interp(-low, -column[::-1], beyond)
            for column, low, high in zip(scores.T, below.T, above.T, strict=True)
        ]
    )
    chance = (np.minimum(outside, count) + 1) / (count + 2)
    chance[np.isnan(below)] = np.nan  # a row without a prediction; with a single score, `interp` hides it
    return np.where(np.isneginf(below) & np.isposinf(above), 0.0, chance)
