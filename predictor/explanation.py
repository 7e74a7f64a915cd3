"""Why a row got its prediction: how much each input moved it away from that of a usual cycle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ORDERS = 3  # random orders of the inputs; each is also taken backward


@dataclass(frozen=True)
class Effect:
    """One input's part in a prediction. A text input's values are its categories."""

    input: str
    value: float | str | None  # None if missing, or a category that was not learned
    usual: float | str | None
    effect: float  # in the output's unit; positive where it raised the prediction


@dataclass(frozen=True)
class Explanation:
    """One output of one row. The effects of all inputs add up to `prediction` − `usual_prediction`."""

    prediction: float
    usual_prediction: float
    effects: tuple[Effect, ...]  # the largest few, largest first


def shapley_effects(
    predict: Callable[[np.ndarray], np.ndarray], row: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Inputs × outputs: Shapley values, estimated from a few fixed orders of the inputs.

    The usual row is turned into `row` one input at a time, and each input is credited with the step that it
    causes. Taking each order both ways shares an interaction of two inputs exactly evenly.
    """
    rng = np.random.default_rng(0)
    steps = np.arange(len(row) + 1)[:, None]
    effects = []
    for _ in range(ORDERS):
        shuffled = rng.permutation(len(row))
        for turn in (shuffled, len(row) - 1 - shuffled):  # the step at which each input changes
            path = np.where(turn < steps, row, usual)
            effects.append(np.diff(predict(path), axis=0)[turn])
    return np.mean(effects, axis=0)
