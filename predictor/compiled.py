"""The compiled twin of `Networks.answers`, for large batches.

It does the same operations in the same order as the NumPy code, so both give the same bits. Nothing here may
use BLAS or fast-math: either would make a row's last bits depend on the size of its batch.
"""

import numpy as np

from predictor.kernel import kernel

BLOCK_ROWS = 128  # so that a block's inputs stay in the processor's nearest cache


@kernel
def ramp_answers(
    columns: np.ndarray,
    centre: np.ndarray,
    floor: np.ndarray,
    ceiling: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    readout: np.ndarray,
    intercept: np.ndarray,
) -> np.ndarray:
    """Learners × outputs × rows. Rows lie along the last axis of each work array, so that loops vectorise."""
    learners, neurons, outputs = readout.shape
    answers = np.empty((learners, outputs, len(columns)))
    for start in range(0, len(columns), BLOCK_ROWS):
        block = columns[start : start + BLOCK_ROWS].T.copy()
        rows = block.shape[1]
        x, hidden = np.empty_like(block), np.empty(rows)
        for learner in range(learners):
            _centre_and_clip(block, centre[learner], floor[learner], ceiling[learner], x)
            answer = np.empty((outputs, rows))
            for output in range(outputs):
                answer[output] = intercept[learner, output]
            for neuron in range(neurons):
                _ramp_neuron(x, weights[learner, neuron], bias[learner, neuron], hidden)
                for output in range(outputs):
                    weight = readout[learner, neuron, output]
                    for i in range(rows):
                        answer[output, i] += weight * hidden[i]
            for output in range(outputs):
                for i in range(rows):
                    answers[learner, output, start + i] = answer[output, i]
    return answers


@kernel
def _centre_and_clip(
    block: np.ndarray, centre: np.ndarray, floor: np.ndarray, ceiling: np.ndarray, x: np.ndarray
) -> None:
    for j in range(len(block)):
        middle, least, most = centre[j], floor[j], ceiling[j]
        for i in range(block.shape[1]):
            distance = block[j, i] - middle
            x[j, i] = 0.0 if np.isnan(distance) else min(max(distance, least), most)


@kernel
def _ramp_neuron(x: np.ndarray, w: np.ndarray, bias: float, hidden: np.ndarray) -> None:
    rows = len(hidden)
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
        hidden[i] += np.sqrt(1 + hidden[i] * hidden[i])
