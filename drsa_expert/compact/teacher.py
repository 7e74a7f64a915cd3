"""A smooth second opinion on each learning case's class.

A few labels can be split in many ways, most of them by luck. Linear discriminant analysis looks at all columns
at once, so it tells borderline cases from clear ones, and rules that agree with it too carry over better to new
cases. It is no part of the finished page.
"""

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import MISSING

# Each is added to the diagonal of a covariance of standardised columns.
_SHRINKAGE = 0.6
_SCORE_SHRINKAGE = 0.1
_LEAST_OVERLAP = 0.02

_DIRECTIONS = {"gain": 1, "cost": -1, "unknown": 0}


def second_opinion(grid: Grid, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cases × classes: chances from the bins of the ordered columns.

    `labels` has that shape too, with 1 for the true class, and `counts` says how much each case counts.
    """
    table = grid.table
    ordered = [column for column, each in enumerate(table.attributes) if each.preference != "nominal"]
    columns = _standardised(grid.codes[ordered], grid.codes[ordered] != MISSING).T
    opinions = [_discriminant(columns, labels, counts, _SHRINKAGE)]
    if table.ordered and table.n_classes > 2:
        # Ordered classes mostly lie along one direction, and that takes far fewer cases to learn.
        directions = np.array([_DIRECTIONS[table.attributes[column].preference] for column in ordered])
        score = _score(columns, table.ranks, counts, directions)[None]
        opinions.append(
            _discriminant(_standardised(score, np.isfinite(score)).T, labels, counts, _LEAST_OVERLAP)
        )
    return min(opinions, key=lambda chances: counts @ ((chances - labels) ** 2).sum(axis=1))


def _standardised(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and spread 1. A value that is not known becomes the mean."""
    means = (rows * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = (rows - means[:, None]) * known
    return centred / (centred.std(axis=1, keepdims=True) + 1e-9)


def _discriminant(
    columns: np.ndarray, labels: np.ndarray, counts: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Each class's chance for each case, if the classes were normal and had one covariance."""
    counted = columns.T * counts
    sizes = counts @ labels + 1e-9
    centres = counted @ labels / sizes
    within = (counted @ columns - centres * sizes @ centres.T) / counts.sum()
    directions = np.linalg.solve(within + shrinkage * np.eye(len(within)), centres)
    points = columns @ directions - (centres * directions).sum(axis=0) / 2 + np.log(sizes)
    odds = np.exp(points - points.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _score(columns: np.ndarray, ranks: np.ndarray, counts: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A ridge regression of the ranks. Columns that it would use against their direction are left out."""
    counted = columns.T * counts / counts.sum()
    covariance = counted @ columns + _SCORE_SHRINKAGE * np.eye(len(directions))
    with_ranks = counted @ (ranks - np.average(ranks, weights=counts))
    used = np.arange(len(directions))
    while True:
        slopes = np.linalg.solve(covariance[np.ix_(used, used)], with_ranks[used])
        allowed = slopes * directions[used] >= 0
        if allowed.all():
            return columns[:, used] @ slopes
        used = used[allowed]
