"""A smooth second opinion on each learning case's class.

A few labels can be split in many ways, most of them by luck. Linear discriminant analysis looks at all columns
at once, so it tells borderline cases from clear ones, and rules that agree with it too carry over better to new
cases. It only guides the choice of rules: their weights and statistics come from the true classes.
"""

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import MISSING

_SHRINKAGE = 0.6
"""Added to the diagonal of the standardised columns' covariance."""


def second_opinion(grid: Grid, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cases × classes: chances from the ranks of the ordered columns.

    `labels` has that shape too, with 1 for the true class, and `counts` says how much each case counts.
    """
    ordered = [attribute.preference != "nominal" for attribute in grid.table.attributes]
    columns = _standardised(grid.codes[ordered]).T
    counted = columns.T * counts
    sizes = counts @ labels + 1e-9
    centres = counted @ labels / sizes
    within = (counted @ columns - centres * sizes @ centres.T) / len(labels)
    directions = np.linalg.solve(within + _SHRINKAGE * np.eye(len(within)), centres)
    points = columns @ directions - (centres * directions).sum(axis=0) / 2 + np.log(sizes)
    odds = np.exp(points - points.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _standardised(codes: np.ndarray) -> np.ndarray:
    """Each row of bins with mean 0 and spread 1. A missing value becomes the mean."""
    known = codes != MISSING
    means = (codes * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = (codes - means[:, None]) * known
    return centred / (centred.std(axis=1, keepdims=True) + 1e-9)
