"""Finding runs of rows that resemble each other, in a table that names no groups.

A model that is tried on the neighbours of its learning rows seems to know what it has only remembered.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

_FEWEST_ROWS = 40
_ALIKE = 0.5
"""Neighbours are alike from this mean correlation of an input with its value in the next row."""
_MOST_BLOCKS = 40
_LEAST_BLOCK_ROWS = 8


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
    starts_block = np.zeros(rows, int)
    for start, end in pairwise(windows):
        starts_block[start + jumps[start:end].argmax() + 1] = 1
    # A jump that is far smaller than the largest ones lies inside a run.
    cuts = np.flatnonzero(starts_block)
    sizes = jumps[cuts - 1]
    starts_block[cuts[sizes < 0.25 * np.quantile(sizes, 0.9)]] = 0
    return starts_block.cumsum()
