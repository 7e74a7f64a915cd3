"""Small models, generated tables, and the definitions that the fast code is checked against."""

import numpy as np

from predictor import BaggedGAELM
from predictor.network import ACTIVATIONS


def quick(**settings):
    small = {"n_learners": 5, "n_neurons": 24, "population": 6, "generations": 2, "random_state": 0}
    return BaggedGAELM(**small | settings)


def smooth_table(rows, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 4))
    y = np.column_stack([np.sin(2 * x[:, 0]) + x[:, 1] ** 2, x[:, 0] * x[:, 2]])
    return x, y + noise * rng.standard_normal(y.shape)


def regime_table(rows, seed=0):
    """Two sharp regimes, which smooth neurons blur."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 8))
    return x, 3.0 * ((x[:, 0] > 0.3) & (x[:, 1] < 0.2)) + 0.05 * rng.standard_normal(rows)


def answers(networks, columns):
    learners = []
    for *smooth, roots in zip(*networks.smooth, networks.boxes.roots, strict=True):
        centre, floor, ceiling, gain, weights, bias, readout, intercept = smooth
        x = np.nan_to_num(np.clip(columns - centre, floor, ceiling)) * gain
        x = x.astype(weights.dtype)
        boxes = [[sum(walk(networks.boxes, root, row) for root in trees) for trees in roots] for row in x]
        learners.append(ACTIVATIONS[networks.activation](x @ weights.T + bias) @ readout + intercept + boxes)
    return np.array(learners)


def walk(boxes, node, row):
    while boxes.child[node] != node:
        node = boxes.child[node] + (row[boxes.column[node]] > boxes.cut[node])
    return boxes.value[node]
