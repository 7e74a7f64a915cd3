"""One extreme learning machine in float64: its output weights, and which inputs it leans on."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from predictor.network import ramp

PILOT_ROUNDS = 4
PILOT_NEURONS = 128
PILOT_RIDGE = 100


def solve(
    hidden: np.ndarray, y: np.ndarray, ridge: float, robust_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Output weights and intercept by ridge regression; each robust step moves them towards Huber's."""
    hidden_mean = hidden.mean(axis=0)
    hidden = hidden - hidden_mean
    gram = hidden.T @ hidden
    gram[np.diag_indices_from(gram)] += ridge
    factor = cho_factor(gram, lower=True, check_finite=False)
    target = y
    for _ in range(robust_steps + 1):
        readout = cho_solve(factor, hidden.T @ target, check_finite=False)
        target_mean = target.mean(axis=0)
        fit = hidden @ readout + target_mean
        # The next step sees no target further from the fit than the mean absolute residual.
        reach = np.abs(y - fit).mean(axis=0)
        target = fit + np.clip(y - fit, -reach, reach)
    return readout, target_mean - hidden_mean @ readout


def relevance(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A weight in (0, 1] for each standardised column: the typical slope of a pilot ELM along it.

    Each round scales the columns by the slopes of the last, so inputs that don't matter fade.
    """
    slopes = np.ones(x.shape[1])
    for _ in range(PILOT_ROUNDS):
        directions, tails = rng.standard_normal((2, len(slopes), PILOT_NEURONS))
        # Heavy tails, of another strength in each neuron, let a few columns lead it.
        weights = slopes[:, None] * directions * np.exp(tails * rng.uniform(0, 4, PILOT_NEURONS))
        weights *= 2 / np.linalg.norm(weights, axis=0)
        z = x @ weights + 2 * rng.standard_normal(PILOT_NEURONS)
        hidden = ramp(z)
        readout, _ = solve(hidden, y, PILOT_RIDGE, robust_steps=0)
        derivative = hidden / (hidden - z)  # of the ramp: 1 + z / √(1 + z²)
        squares = [np.square(derivative @ (weights * beta).T).mean(axis=0) for beta in readout.T]
        slopes = np.sqrt(np.sum(squares, axis=0) + 1e-30)
        slopes = np.maximum(slopes / slopes.max(), 1e-3)
    return slopes
