"""A smooth second opinion on each learning case's class.

A few labels can be split in many ways, most of them by luck. Linear discriminant analysis looks at all columns
at once, so it tells borderline cases from clear ones, and rules that agree with it too carry over better to new
cases. It only guides the choice of rules: their weights and statistics come from the true classes.
"""

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import MISSING

SHRINKAGE = 1.0
"""Added to the diagonal of the standardised columns' covariance."""


def second_opinion(grid: Grid, labels: np.ndarray) -> np.ndarray:
    """Cases × classes: chances from the ranks of the ordered columns. `labels` is one-hot, of that shape."""
    codes = grid.codes[[attribute.preference != "nominal" for attribute in grid.table.attributes]].T
    known = codes != MISSING
    columns = (codes - codes.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)) * known
    columns /= columns.std(axis=0) + 1e-9
    counts = labels.sum(axis=0) + 1e-9
    centres = columns.T @ labels / counts
    within = (columns.T @ columns - centres * counts @ centres.T) / len(labels)
    directions = np.linalg.solve(within + SHRINKAGE * np.eye(len(within)), centres)
    points = columns @ directions - (centres * directions).sum(axis=0) / 2 + np.log(counts)
    odds = np.exp(points - points.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
