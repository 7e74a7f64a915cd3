"""How one learner shares an output between its smooth neurons and its box neurons.

With f the smooth neurons' fit, the learner predicts

    smooth · (f + correction · boxes fitted to y − f) + (1 − smooth) · boxes fitted to y

So the mix spans a smooth law, a smooth law with local corrections, and regimes with sharp edges.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from predictor.compiled import add_tree, inner_kernel, reordering_kernel
from predictor.network import Boxes

STEPS = np.linspace(0, 1, 6)
# Cuts that a node tries on each column. Many find a sharp edge; one spreads a tree over inputs that say the same.
SHARP, LOOSE = 4, 1
TRIAL_TREES = 5  # of each kind on each split; a single tree would lose to the smooth fit by its noise alone

MIN_LEAF = 2  # rows
MAX_LEAVES = 1024  # bounds the stored model, and the time that a prediction takes


class BoxRows(NamedTuple):
    """Some rows of one output."""

    x: np.ndarray  # rows × scaled columns
    y: np.ndarray
    smooth_fit: np.ndarray


class Mix(NamedTuple):
    """The two shares of the module's formula, each from 0 to 1, and how the boxes fitted to y are cut."""

    smooth: float
    correction: float
    cuts: int = SHARP


def choose_mix(splits: Sequence[tuple[BoxRows, BoxRows]], norm: float, rng: np.random.Generator) -> Mix:
    """The mix with the least error on the second sample of each split, when fitted to the first."""
    by_split = []
    for (x, y, smooth_fit), new in splits:
        kinds = [(y - smooth_fit, SHARP), (y, SHARP), (y, LOOSE)]
        trials, by_column = np.zeros((len(kinds), len(new.x))), new.x.T.astype(np.float32, order="C")
        for (target, cuts), total in zip(kinds, trials, strict=True):
            for _ in range(TRIAL_TREES):
                add_tree(by_column, np.uint32(0), grow_tree(x, target, cuts, rng), total)
        by_split.append([new.y, new.smooth_fit, *trials / TRIAL_TREES])
    y, smooth_fit, corrections, sharp_fit, loose_fit = np.concatenate(by_split, axis=1)

    def error(mix: Mix) -> float:
        box_fit = sharp_fit if mix.cuts == SHARP else loose_fit
        fit = mix.smooth * (smooth_fit + mix.correction * corrections) + (1 - mix.smooth) * box_fit
        return float(np.mean(np.abs(y - fit) ** norm))

    # A tie goes to the first, which has the fewest boxes.
    return min((Mix(*each) for each in product(STEPS[::-1], STEPS, (SHARP, LOOSE))), key=error)


def grow_boxes(
    sample: BoxRows, mix: Mix, trees: int, unit: float, rng: np.random.Generator
) -> Iterator[Boxes]:
    """One output's trees, shared between the two kinds by their weight. Box weights are multiplied by `unit`."""
    direct, correcting = 1 - mix.smooth, mix.smooth * mix.correction
    direct_trees = 0
    if direct:  # at least one, or their share of the prediction would be lost
        direct_trees = max(round(trees * direct / (direct + correcting)), 1)
    for number in range(trees):
        if number < direct_trees:
            tree, weight = grow_tree(sample.x, sample.y, mix.cuts, rng), direct / direct_trees
        elif correcting:
            tree = grow_tree(sample.x, sample.y - sample.smooth_fit, SHARP, rng)
            weight = correcting / (trees - direct_trees)
        else:  # a single leaf, which costs nothing and keeps every learner at the same number of trees
            tree, weight = grow_tree(sample.x[:1], sample.y[:1], LOOSE, rng), 0.0
        yield tree._replace(value=tree.value * weight * unit)


def grow_tree(x: np.ndarray, y: np.ndarray, cuts: int, rng: np.random.Generator) -> Boxes:
    """One tree for one output of one learner. Each node takes the best of `cuts` random cuts on every column.

    A box's weight is the mean of `y` in it, which is the least-squares fit for boxes that don't overlap.
    """
    room = 2 * min(MAX_LEAVES, len(y)) - 1
    column, child = np.zeros(room, np.uint32), np.arange(room, dtype=np.uint32)
    nodes = column, np.full(room, np.nan, np.float32), child, np.zeros(room)
    x, order = np.ascontiguousarray(x, np.float32), np.arange(len(y), dtype=np.uint32)
    used = _grow(x, y.astype(np.float64), cuts, rng, order, nodes)
    return Boxes(np.zeros((1, 1, 1), np.uint32), *(array[:used] for array in nodes))


@reordering_kernel
def _grow(
    x: np.ndarray, y: np.ndarray, cuts: int, rng: np.random.Generator, order: np.ndarray, tree: tuple
) -> int:
    """Split the leaf with the largest squared error, again and again, and count the nodes.

    Each node's rows lie together in `order`.
    """
    column, cut, child, value = tree
    work = np.empty((5, x.shape[1]), np.float32)
    value[0], error = _mean_and_error(y, order)
    waiting = [(-error, 0, 0, len(y))]  # leaves that may be split, each with its stretch of `order`
    nodes = 1
    while waiting and nodes < len(child):
        _, node, start, end = heapq.heappop(waiting)
        best_column, best_cut = _best_cut(x, y, order[start:end], value[node], cuts, rng, work)
        if best_column < 0:
            continue
        middle = start
        for place in range(start, end):  # The rows at or below the cut go first.
            row = order[place]
            order[place], order[middle] = order[middle], row
            middle += x[row, best_column] <= best_cut
        column[node], cut[node], child[node] = best_column, best_cut, nodes
        for first, last in ((start, middle), (middle, end)):
            value[nodes], error = _mean_and_error(y, order[first:last])
            if last - first >= 2 * MIN_LEAF and error > 0:
                heapq.heappush(waiting, (-error, nodes, first, last))
            nodes += 1
    return nodes


@inner_kernel
def _mean_and_error(y: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The mean of these rows, and their squared error about it."""
    total = error = 0.0
    for row in rows:
        total += y[row]
    mean = total / len(rows)
    for row in rows:
        error += (y[row] - mean) ** 2
    return mean, error


@inner_kernel
def _best_cut(
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    mean: float,
    cuts: int,
    rng: np.random.Generator,
    work: np.ndarray,
) -> tuple[int, float]:
    """Of random cuts on every column, the one that lowers the squared error most. Column -1 if none does."""
    least, most, cut, low_sum, low_count = work[0], work[1], work[2], work[3], work[4]
    columns = x.shape[1]
    least[:], most[:] = np.inf, -np.inf
    for row in rows:
        for j in range(columns):
            least[j], most[j] = min(least[j], x[row, j]), max(most[j], x[row, j])
    best_gain, best_column, best_cut = 0.0, -1, 0.0
    for attempt in range(cuts):
        # A cut anywhere in the range finds gaps and rare values; one between two rows finds edges in the bulk.
        if attempt % 2 == 0:
            one, other = least, most
        else:
            place = int(rng.random() * len(rows))
            other_place = (place + 1 + int(rng.random() * (len(rows) - 1))) % len(rows)
            one, other = x[rows[place]], x[rows[other_place]]
        for j in range(columns):
            cut[j] = one[j] + rng.random() * (other[j] - one[j])
            low_sum[j] = low_count[j] = 0
        for row in rows:
            deviation = np.float32(y[row] - mean)
            for j in range(columns):
                low = np.float32(x[row, j] <= cut[j])
                low_sum[j] += low * deviation
                low_count[j] += low
        # Columns that part the rows alike tie, so the scan starts at a random one.
        first = int(rng.random() * columns)
        for step in range(first, first + columns):
            j = step if step < columns else step - columns
            high_count = len(rows) - low_count[j]
            if min(low_count[j], high_count) >= MIN_LEAF:
                gain = low_sum[j] ** 2 / (low_count[j] * high_count)
                if gain > best_gain:
                    best_gain, best_column, best_cut = gain, j, cut[j]
    return best_column, best_cut
