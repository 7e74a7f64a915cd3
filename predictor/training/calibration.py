"""Held-out predictions of the learning rows, and the scores that intervals are made from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from predictor.conformal import row_scale

MAX_SCORES = 2000
WIDENED_LEVEL = 0.9  # the level at which the widening for few groups is worked out
LONE_GROUP_WIDENING = 2.0  # one group shows nothing of how the next will differ, so this is a convention


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the held-out rows showed."""

    noise: np.ndarray  # each output's mean absolute residual
    scores: np.ndarray  # residuals × outputs, sorted
    held_out: np.ndarray  # 2 × rows × outputs: predictions and their scales; NaN if never held out


def calibrate(
    y: np.ndarray, answers: np.ndarray, judged: np.ndarray, groups: np.ndarray | None, lone_group: bool
) -> Calibration:
    """Predict each row by the learners that are judged on it, and score the residuals.

    `answers` is learners × rows × outputs, and `judged` a mask of learners × rows. Where `groups` is given,
    the scores are widened for how few groups they come from.
    """
    rows = judged.any(axis=0)
    answers, voters = answers[:, rows], judged[:, rows, None]
    value = answers.mean(axis=0, where=voters)
    variance = np.square(answers - value).sum(axis=0, where=voters) / np.maximum(voters.sum(axis=0) - 1, 1)
    residuals = y[rows] - value
    noise = np.maximum(np.abs(residuals).mean(axis=0), 1e-100)
    scale = row_scale(noise, variance)
    scores = residuals / scale
    if lone_group:
        scores *= LONE_GROUP_WIDENING
    elif groups is not None:
        scores *= [widening(column, groups[rows]) for column in scores.T]
    kept = np.linspace(0, len(scores) - 1, min(len(scores), MAX_SCORES)).round().astype(int)
    held_out = np.full((2, *y.shape), np.nan)
    held_out[:, rows] = value, scale
    return Calibration(noise, np.sort(scores, axis=0)[kept], held_out)


def widening(scores: np.ndarray, groups: np.ndarray) -> float:
    """The factor, 1 or more, by which one output's scores understate those of a new group.

    A score is its group's offset plus scatter. The scatter is known from many rows, but the offsets only from
    a few groups, so the next offset follows Student's t with as many degrees of freedom as there are groups.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    offsets = np.bincount(group, scores) / sizes
    if len(sizes) == len(scores) or not scores.any():  # rows are the evidence, or nothing was missed
        return 1.0
    scatter_variance = np.square(scores - offsets[group]).sum() / (len(scores) - len(sizes))
    # A small group's mean is partly scatter.
    offset_variance = max(np.average(offsets**2 - scatter_variance / sizes, weights=sizes), 0)
    share = offset_variance / (offset_variance + scatter_variance)
    quantile = (1 + WIDENED_LEVEL) / 2
    count = max(len(sizes), 2)
    # In standard deviations: how far the next offset may lie, and how far those seen are expected to reach.
    needed = stdtrit(count, quantile)
    seen = ndtri(min(quantile, 1 - 0.5 / (count + 1)))
    return float(np.sqrt(1 - share + share * (needed / seen) ** 2))
