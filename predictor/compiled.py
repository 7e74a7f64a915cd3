"""The compiled twin of `Networks.answers`, for large batches.

It does the same operations in the same order as the NumPy code, so both give the same bits. Nothing here may
use BLAS or fast-math: either would make a row's last bits depend on the size of its batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from predictor.network import STRIDE, Boxes, Networks, SmoothNeurons

BLOCK_ROWS = 256  # so that a block's inputs stay in the processor's cache


def kernel(function: Callable[..., Any], cache: bool = True, **more: Any) -> Any:
    """Compile on the first call, release the GIL, and cache the code on disk if any folder allows it."""
    options = {"nogil": True, "error_model": "numpy", **more}
    try:
        return njit(cache=cache, **options)(function)
    except RuntimeError:  # a read-only install, and no home to write to
        return njit(**options)(function)


reordering_kernel = partial(kernel, fastmath={"reassoc", "contract"})
"""Its sums may be reordered, so that they vectorise. Their last bits depend on the processor."""
inner_kernel = partial(kernel, cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Only other kernels call it. It is cached as part of them, and reorders its sums if they do."""


def answers(networks: Networks, columns: np.ndarray, sigmoid: bool) -> np.ndarray:
    """Learners × rows × outputs. The smooth neurons are sigmoids, or else ramps."""
    learners, _, outputs = networks.smooth.readout.shape
    found = np.empty((learners, outputs, len(columns)))
    for start in range(0, len(columns), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        # With the rows along the last axis, every inner loop vectorises.
        found[:, :, rows] = _answers(columns[rows].T.copy(), networks.smooth, networks.boxes, sigmoid)
    return found.transpose(0, 2, 1)


@kernel
def _answers(block: np.ndarray, smooth: SmoothNeurons, boxes: Boxes, sigmoid: bool) -> np.ndarray:
    """Learners × outputs × rows, from columns × rows."""
    centre, floor, ceiling, gain, weights, bias, readout, intercept = smooth
    (learners, neurons, outputs), rows = readout.shape, block.shape[1]
    x, hidden = np.empty(block.shape, weights.dtype), np.empty(rows, weights.dtype)
    found = np.empty((learners, outputs, rows))
    for learner in range(learners):
        for j in range(len(x)):
            middle, scale = centre[learner, j], gain[learner, j]
            least, most = floor[learner, j], ceiling[learner, j]
            for i in range(rows):
                distance = block[j, i] - middle
                x[j, i] = (0.0 if np.isnan(distance) else min(max(distance, least), most)) * scale
        for output in range(outputs):
            found[learner, output] = intercept[learner, output]
        for neuron in range(neurons):
            _neuron(x, weights[learner, neuron], bias[learner, neuron], sigmoid, hidden)
            for output in range(outputs):
                weight = readout[learner, neuron, output]
                for i in range(rows):
                    found[learner, output, i] += weight * hidden[i]
        for output in range(outputs):
            for root in boxes.roots[learner, output]:
                add_tree(x, root, boxes, found[learner, output])
    return found


@kernel
def add_tree(x: np.ndarray, root: int, boxes: Boxes, answer: np.ndarray) -> None:
    """Add to each row's answer the weight of its box in one tree. `x` is columns × rows.

    All rows take a step together, so that the processor works on several at once and has no branch to guess.
    """
    _, column, cut, child, value = boxes
    walking = len(answer)
    work = np.empty((3, walking), np.uint32)  # Unsigned indexes spare Numba its test for negative ones.
    row, node, arrived_at = work[0], work[1], work[2]
    for i in range(walking):
        row[i], node[i] = i, root
    while walking:
        for _ in range(STRIDE):
            for i in range(walking):
                at = node[i]
                node[i] = child[at] + np.uint32(x[column[at], row[i]] > cut[at])
        kept = np.uint64(0)
        for i in range(walking):
            at, own_row = node[i], row[i]
            arrived_at[own_row] = at
            node[kept], row[kept] = at, own_row
            kept += np.uint64(child[at] != at)
        walking = int(np.int64(kept))
    for i in range(len(answer)):
        answer[i] += value[arrived_at[i]]


@inner_kernel
def _neuron(x: np.ndarray, w: np.ndarray, bias: float, sigmoid: bool, hidden: np.ndarray) -> None:
    """Fill `hidden` with one neuron's output for each row."""
    rows, one = len(hidden), np.float32(1)  # a plain 1 would turn float32 into float64
    for i in range(rows):
        hidden[i] = bias
    # Six columns a pass, which saves five of six loads and stores of the running sum.
    whole = len(w) - len(w) % 6
    for j in range(0, whole, 6):
        w0, w1, w2, w3, w4, w5 = w[j], w[j + 1], w[j + 2], w[j + 3], w[j + 4], w[j + 5]
        for i in range(rows):
            z = hidden[i] + w0 * x[j, i] + w1 * x[j + 1, i] + w2 * x[j + 2, i]
            hidden[i] = z + w3 * x[j + 3, i] + w4 * x[j + 4, i] + w5 * x[j + 5, i]
    for j in range(whole, len(w)):
        weight = w[j]
        for i in range(rows):
            hidden[i] += weight * x[j, i]
    for i in range(rows):
        z = hidden[i]
        hidden[i] = one / (one + np.exp(-z)) if sigmoid else z + np.sqrt(one + z * z)
