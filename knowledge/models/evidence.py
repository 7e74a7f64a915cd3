"""How much a set of cycles proves, when those of one group repeat each other."""

import numpy as np


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """For each value, the share of all that are lower. A tie counts half."""
    return share_below(values, values)


def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that are lower. A tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (2 * len(others))


def independent_count(values: np.ndarray, groups: np.ndarray | None) -> float:
    """How many independent cycles these are worth: all, if the groups are alike; one a group, if they differ.

    This is their number over Kish's design effect, with the correlation within groups from an analysis of
    variance.
    """
    count = len(values)
    if groups is None or count < 2:
        return float(count)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) in (1, count):
        return float(len(sizes))
    means = np.bincount(group, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (len(sizes) - 1)
    within = ((values - means[group]) ** 2).sum() / (count - len(sizes))
    weighted_size = sizes @ sizes / count
    usual_size = (count - weighted_size) / (len(sizes) - 1)
    total = between + (usual_size - 1) * within
    correlation = max((between - within) / total, 0.0) if total > 0 else 1.0
    return float(count / (1 + (weighted_size - 1) * correlation))
