"""Growing one extremely randomised tree, whose leaves become box neurons."""

import heapq

import numpy as np

from predictor.boxes import Boxes
from predictor.kernel import reordering_kernel

MIN_LEAF = 2  # rows
MAX_LEAVES = 1024  # bounds the stored model, and the time that a prediction takes


def grow_tree(x: np.ndarray, y: np.ndarray, cuts: int, rng: np.random.Generator) -> Boxes:
    """One tree for one output of one learner. Each node takes the best of `cuts` random cuts on every column.

    A box's weight is the mean of `y` in it, which is the least-squares fit for boxes that don't overlap.
    """
    nodes = _grow(np.ascontiguousarray(x, np.float32), y.astype(np.float64), cuts, rng)
    return Boxes(np.zeros((1, 1, 1), np.uint32), *nodes)


@reordering_kernel
def _grow(x: np.ndarray, y: np.ndarray, cuts: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The arrays of `Boxes`. The leaf with the largest squared error is always split next."""
    room = 2 * min(MAX_LEAVES, len(y)) - 1
    column, child = np.zeros(room, np.uint32), np.arange(room).astype(np.uint32)
    cut, value = np.full(room, np.nan, np.float32), np.zeros(room)
    order = np.arange(len(y)).astype(np.uint32)  # each node's rows lie together in it
    work = np.empty((5, x.shape[1]), np.float32)
    value[0], error = _mean_and_error(y, order)
    waiting = [(-error, 0, 0, len(y))]  # leaves that may be split, each with its stretch of `order`
    nodes = 1
    while waiting and nodes < room:
        _, node, start, end = heapq.heappop(waiting)
        best_column, best_cut = _best_cut(x, y, order[start:end], value[node], cuts, rng, work)
        if best_column < 0:
            continue
        middle = start + _move_low_rows_first(order[start:end], x[:, best_column], best_cut)
        column[node], cut[node], child[node] = best_column, best_cut, nodes
        for first, last in ((start, middle), (middle, end)):
            value[nodes], error = _mean_and_error(y, order[first:last])
            if last - first >= 2 * MIN_LEAF and error > 0:
                heapq.heappush(waiting, (-error, nodes, first, last))
            nodes += 1
    return column[:nodes], cut[:nodes], child[:nodes], value[:nodes]


@reordering_kernel
def _mean_and_error(y: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The mean of these rows, and their squared error about it."""
    total = error = 0.0
    for row in rows:
        total += y[row]
    mean = total / len(rows)
    for row in rows:
        error += (y[row] - mean) ** 2
    return mean, error


@reordering_kernel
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


@reordering_kernel
def _move_low_rows_first(rows: np.ndarray, values: np.ndarray, cut: float) -> int:
    """Reorder `rows` so that those at or below the cut come first, and count them."""
    low = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[low] = rows[low], row
        low += values[row] <= cut
    return low
