"""One extreme learning machine in float64: the scaling of its columns, its output weights, and what it leans on."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from predictor.network import ramp

MARGIN = 0.25  # how far a network follows a trend beyond the learned range, in widths of that range
FENCE = 3  # a reading is wild this many widths beyond the middle 90 % of its column

PILOT_ROUNDS = 4
PILOT_NEURONS = 128
PILOT_RIDGE = 100


class Scaling(NamedTuple):
    """How each column is centred, held within limits, and scaled."""

    centre: np.ndarray
    floor: np.ndarray  # as distances from the centre
    ceiling: np.ndarray
    gain: np.ndarray  # 0 for a column that never varies

    @classmethod
    def fit(cls, x: np.ndarray, min_max: bool = False) -> "Scaling":
        """To unit variance, or to unit range. A wild reading is pulled in first, or it would set the scale."""
        x = np.where(np.isnan(x).all(axis=0), 0.0, x)
        least, most = _tame_range(x)
        x = np.clip(x, least, most)
        centre, width = np.nanmean(x, axis=0), most - least
        varies = width > 1e-12 * np.abs(centre)
        spread = width if min_max else np.nanstd(x, axis=0)
        gain = np.divide(1, spread, out=np.zeros_like(width), where=varies)
        return cls(centre, least - MARGIN * width - centre, most + MARGIN * width - centre, gain)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The scaled columns, with 0 for a missing value."""
        return np.where(np.isnan(x), 0, np.clip(x - self.centre, self.floor, self.ceiling)) * self.gain


def _tame_range(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, but no further out than its fences."""
    last = (~np.isnan(x)).sum(axis=0) - 1  # NaN sorts after the known values
    tail = np.ceil(last / 20).astype(int)
    places = np.array([np.zeros_like(last), tail, last - tail, last])
    least, low, high, most = np.take_along_axis(np.sort(x, axis=0), places, axis=0)
    low_fence, high_fence = _fences(low, high)
    return np.maximum(least, low_fence), np.minimum(most, high_fence)


def _fences(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beyond these a value is wild, given that the bulk runs from `low` to `high`. A flat bulk has none."""
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    return low - reach, high + reach


def target_scale(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and spread of each output."""
    scaling = Scaling.fit(y)
    varies = scaling.gain > 0
    return np.median(y, axis=0), np.divide(1, scaling.gain, out=np.ones(len(varies)), where=varies)


def without_lone_extremes(y: np.ndarray) -> np.ndarray:
    """Pull in one measurement that dwarfs all others, such as a slipped decimal point. Two alike stay."""
    if len(y) < 20:
        return y
    second_least, second_greatest = np.sort(y, axis=0)[[1, -2]]
    return np.clip(y, *_fences(second_least, second_greatest))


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
