"""Finding rows that are copies of each other, and runs of rows that resemble each other.

A model that is tried on the copies or neighbours of its learning rows seems to know what it has only remembered.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

_FEWEST_ROWS = 40
_ALIKE = 0.5
"""Neighbours are alike from this mean correlation of an input with its value in the next row."""
_MOST_BLOCKS = 40
_LEAST_BLOCK_ROWS = 8
_BY_CHANCE = 0.01
"""Rows are copies if chance explains no more than this share of the pairs with equal inputs."""
_AGREEING = 0.9


def originals(inputs: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """For each row, the first one that it is a copy of, as from overlapping exports; or else its own position.

    Where inputs have few values, different cycles are often equal too. That shows in how likely equal inputs are,
    and in their `others` columns, such as the class, which then sometimes differ. Such a table has no copies.
    """
    rows, same_inputs = np.arange(len(inputs)), _first_equal(inputs)
    repeats = same_inputs != rows
    if not repeats.any():
        return rows
    same_row = _first_equal(pd.concat([inputs, others], axis=1))
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in inputs[~repeats].items())
    pairs_by_chance = np.prod([(each**2).sum() for each in shares]) * len(rows) ** 2
    pairs = np.bincount(same_inputs) @ (np.bincount(same_inputs) - 1)
    are_copies = pairs_by_chance <= _BY_CHANCE * pairs and (same_row != rows)[repeats].mean() >= _AGREEING
    return same_row if are_copies else rows


def _first_equal(frame: pd.DataFrame) -> np.ndarray:
    """For each row, the position of the first that has the same values."""
    if frame.empty:
        return np.arange(len(frame))
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    _, firsts, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[distinct]


def neighbour_blocks(values: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """A block number for each row if neighbouring rows resemble each other; else None.

    `values` are the numeric inputs. Rows of one class resemble each other anyway, so in a table that is
    merely sorted by `classes` that does not count.
    """
    if len(values) < _FEWEST_ROWS or not values.shape[1]:
        return None
    ranks = pd.DataFrame(values).rank(pct=True)
    centred = (ranks - ranks.groupby(classes).transform("mean")).fillna(0.0).to_numpy()
    variances = centred.var(axis=0)
    varying = variances > 1e-12
    if not varying.any():
        return None
    correlations = (centred[1:] * centred[:-1]).mean(axis=0)[varying] / variances[varying]
    if correlations.mean() < _ALIKE:
        return None
    return _cut_at_jumps(np.abs(np.diff(ranks.fillna(0.5).to_numpy(), axis=0)).sum(axis=1))


def _cut_at_jumps(jumps: np.ndarray) -> np.ndarray:
    """Blocks of about equal length, each of which ends at the largest jump near its even end."""
    rows = len(jumps) + 1
    blocks = min(_MOST_BLOCKS, rows // _LEAST_BLOCK_ROWS)
    windows = np.linspace(0, len(jumps), 2 * blocks + 1).astype(int)[1::2]
    ends = np.array([start + jumps[start:end].argmax() for start, end in pairwise(windows)])
    # A jump that is far smaller than the largest ones lies inside a run.
    ends = ends[jumps[ends] >= 0.25 * np.quantile(jumps[ends], 0.9)]
    return np.searchsorted(ends, np.arange(rows))
