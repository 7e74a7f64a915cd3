"""How one learner shares an output between its smooth neurons and its box neurons.

With f the smooth neurons' fit, the learner predicts

    smooth · (f + correction · boxes fitted to y − f) + (1 − smooth) · boxes fitted to y

So the mix spans a smooth law, a smooth law with local corrections, and regimes with sharp edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from predictor.boxes import Boxes
from predictor.compiled import add_tree
from predictor.training.growing import grow_tree

STEPS = np.linspace(0, 1, 6)
# Cuts that a node tries on each column. Many find a sharp edge; one spreads a tree over inputs that say the same.
SHARP, LOOSE = 4, 1
TRIAL_TREES = 5  # of each kind on each split; a single tree would lose to the smooth fit by its noise alone


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of one output."""

    x: np.ndarray  # rows × scaled columns
    y: np.ndarray
    smooth_fit: np.ndarray


@dataclass(frozen=True)
class Mix:
    """The two shares of the module's formula, each from 0 to 1, and how the boxes fitted to y are cut."""

    smooth: float
    correction: float
    cuts: int = SHARP


def choose_mix(splits: Sequence[tuple[Sample, Sample]], norm: float, rng: np.random.Generator) -> Mix:
    """The mix with the least error on the second sample of each split, when fitted to the first."""
    by_split = [
        (
            validation.y,
            validation.smooth_fit,
            _trial_fit(fitting.x, fitting.y - fitting.smooth_fit, SHARP, validation.x, rng),
            _trial_fit(fitting.x, fitting.y, SHARP, validation.x, rng),
            _trial_fit(fitting.x, fitting.y, LOOSE, validation.x, rng),
        )
        for fitting, validation in splits
    ]
    y, smooth_fit, corrections, sharp_fit, loose_fit = np.concatenate(by_split, axis=1)

    def error(mix: Mix) -> float:
        box_fit = sharp_fit if mix.cuts == SHARP else loose_fit
        fit = mix.smooth * (smooth_fit + mix.correction * corrections) + (1 - mix.smooth) * box_fit
        return float(np.mean(np.abs(y - fit) ** norm))

    # A tie goes to the first, which has the fewest boxes.
    return min((Mix(*each) for each in product(STEPS[::-1], STEPS, (SHARP, LOOSE))), key=error)


def _trial_fit(
    x: np.ndarray, y: np.ndarray, cuts: int, new_x: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """What a few trees that are fitted to `x` and `y` predict for `new_x`."""
    total, by_column = np.zeros(len(new_x)), new_x.T.astype(np.float32, order="C")
    for _ in range(TRIAL_TREES):
        tree = grow_tree(x, y, cuts, rng)
        add_tree(by_column, np.uint32(0), (tree.column, tree.cut, tree.child, tree.value), total)
    return total / TRIAL_TREES


def grow_boxes(sample: Sample, mix: Mix, trees: int, unit: float, rng: np.random.Generator) -> Boxes:
    """One output's trees, shared between the two kinds by their weight. Box weights are multiplied by `unit`."""
    direct, correcting = 1 - mix.smooth, mix.smooth * mix.correction
    direct_trees = 0
    if direct:  # at least one, or their share of the prediction would be lost
        direct_trees = max(round(trees * direct / (direct + correcting)), 1)
    parts = []
    for number in range(trees):
        if number < direct_trees:
            tree, weight = grow_tree(sample.x, sample.y, mix.cuts, rng), direct / direct_trees
        elif correcting:
            tree = grow_tree(sample.x, sample.y - sample.smooth_fit, SHARP, rng)
            weight = correcting / (trees - direct_trees)
        else:  # a single leaf, which costs nothing and keeps every learner at the same number of trees
            tree, weight = grow_tree(sample.x[:1], sample.y[:1], LOOSE, rng), 0.0
        parts.append(replace(tree, value=tree.value * weight * unit))
    return Boxes.join(parts, axis=2)
