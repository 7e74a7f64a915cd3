"""Fitting an extreme learning machine: `solve` fits one in float64, and the hot loop one per chromosome in float32."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import cho_factor, cho_solve

from predictor.compiled import inner_kernel, reordering_kernel
from predictor.network import ramp

MARGIN = 0.25  # how far a network follows a trend beyond the learned range, in widths of that range
FENCE = 3  # a reading is wild this many widths beyond the middle 90 % of its column

PILOT_ROUNDS = 4
PILOT_NEURONS = 128
PILOT_RIDGE = 100

f32 = np.float32
LANES = 8  # the loops are quickest when the fitting and validation cases each number a multiple of this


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


def _routine(library: str, name: str, arguments: int) -> Any:
    """A BLAS or LAPACK routine that compiled code can call. It takes pointers; SciPy's wrappers hold the GIL."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


_ROUTINES = _routine("lapack", "spotrf", 5), _routine("blas", "strsv", 8)


def validation_residuals(
    x: np.ndarray,
    y: np.ndarray,
    root_counts: np.ndarray,
    weights: np.ndarray,
    ridges: np.ndarray,
    activation: str,
    robust_steps: int,
) -> np.ndarray:
    """Chromosomes × outputs × validation rows; NaN for a chromosome whose matrix is not sound.

    `x` (inputs and a row of ones) and `y` hold one case per *column*: first the fitting cases, each
    drawn `root_counts`² times, then the validation cases. `weights` is chromosomes × neurons × len(x).
    """
    residuals = np.full((len(weights), len(y), x.shape[1] - len(root_counts)), np.nan, dtype=f32)
    networks = weights.astype(f32, order="C"), ridges.astype(f32), activation == "sigmoid", robust_steps
    # LAPACK takes pointers to its options (lower triangle, transposed, neither) and numbers (size, stride, failure).
    lapack = *_ROUTINES, np.frombuffer(b"LTN", np.uint8), np.array([weights.shape[1], 1, 0], np.intc)
    _fit_all((x, y, root_counts), networks, lapack, residuals)
    return residuals


@inner_kernel
def _activate(hidden: np.ndarray, root_counts: np.ndarray, sigmoid: bool) -> None:
    """Apply the activation, centre each neuron on the fitting cases, and weigh those cases."""
    total = _dot(root_counts, root_counts)
    for neuron in range(len(hidden)):
        h = hidden[neuron]
        if sigmoid:
            for i in range(len(h)):
                # ½·tanh(z/2) by Lambert's continued fraction, which vectorises where exp does not.
                z = min(max(h[i] * f32(0.5), f32(-5)), f32(5))
                s = z * z
                above = f32(135135) + s * (f32(17325) + s * (f32(378) + s))
                h[i] = z * above / (f32(270270) + s * (f32(124740) + s * (f32(6300) + s * f32(56))))
        else:
            for i in range(len(h)):  # the ramp
                h[i] += np.sqrt(f32(1) + h[i] * h[i])
        mean = f32(0)
        for i in range(len(root_counts)):
            mean += h[i] * root_counts[i] * root_counts[i]
        mean /= total
        for i in range(len(root_counts)):
            h[i] = (h[i] - mean) * root_counts[i]
        rest = h[len(root_counts) :]
        for i in range(len(rest)):
            rest[i] -= mean


@inner_kernel
def _gram(hidden: np.ndarray, cases: int, gram: np.ndarray) -> None:
    """The upper triangle of H·Hᵀ, nine sums at a time. At this size BLAS loses a quarter to packing."""
    last = len(hidden) - 1
    for a in range(0, last + 1, 3):
        b, c = min(a + 1, last), min(a + 2, last)
        for p in range(a, last + 1, 3):
            q, r = min(p + 1, last), min(p + 2, last)
            ap = aq = ar = bp = bq = br = cp = cq = cr = f32(0)
            for i in range(cases):
                u, v, w = hidden[p, i], hidden[q, i], hidden[r, i]
                ap, aq, ar = ap + hidden[a, i] * u, aq + hidden[a, i] * v, ar + hidden[a, i] * w
                bp, bq, br = bp + hidden[b, i] * u, bq + hidden[b, i] * v, br + hidden[b, i] * w
                cp, cq, cr = cp + hidden[c, i] * u, cq + hidden[c, i] * v, cr + hidden[c, i] * w
            gram[a, p], gram[a, q], gram[a, r] = ap, aq, ar
            gram[b, p], gram[b, q], gram[b, r] = bp, bq, br
            gram[c, p], gram[c, q], gram[c, r] = cp, cq, cr


@inner_kernel
def _dot(short: np.ndarray, other: np.ndarray) -> np.float32:
    """The dot product over the length of `short`: the fitting cases, which come first."""
    total = f32(0)
    for i in range(len(short)):
        total += short[i] * other[i]
    return total


@reordering_kernel
def _fit_all(cases: tuple, networks: tuple, lapack: tuple, residuals: np.ndarray) -> None:
    """Fill in the `residuals` of each chromosome whose matrix can be factorised."""
    (x, y, root_counts), (weights, ridges, sigmoid, robust_steps) = cases, networks
    potrf, trsv, letters, numbers = lapack
    lower, transposed, plain = letters.ctypes, letters[1:].ctypes, letters[2:].ctypes
    size, stride, failure = numbers.ctypes, numbers[1:].ctypes, numbers[2:].ctypes
    neurons, fitting = weights.shape[1], len(root_counts)
    hidden, gram = np.empty((neurons, x.shape[1]), f32), np.empty((neurons, neurons), f32)
    target, misses, readout = np.empty(fitting, f32), np.empty(fitting, f32), np.empty(neurons, f32)
    total = _dot(root_counts, root_counts)
    for chromosome in range(len(weights)):
        np.dot(weights[chromosome], x, hidden)
        _activate(hidden, root_counts, sigmoid)
        _gram(hidden, fitting, gram)
        for j in range(neurons):
            gram[j, j] += ridges[chromosome]
        # Cholesky's factor, of which LAPACK sees our upper half as lower.
        potrf(lower, size, gram.ctypes, size, failure)
        if numbers[2]:  # the failure
            continue
        for output in range(len(y)):
            for i in range(fitting):
                target[i] = y[output, i] * root_counts[i]
            for step in range(robust_steps + 1):
                for j in range(neurons):
                    readout[j] = _dot(target, hidden[j])
                trsv(lower, plain, plain, size, gram.ctypes, size, readout.ctypes, stride)
                trsv(lower, transposed, plain, size, gram.ctypes, size, readout.ctypes, stride)
                mean = _dot(root_counts, target) / total
                if step < robust_steps:
                    for i in range(fitting):
                        misses[i] = (y[output, i] - mean) * root_counts[i]
                    _subtract_fit(misses, readout, hidden, np.intp(0))
                    _pull_in(target, y[output], misses, root_counts)
            own = residuals[chromosome, output]
            for i in range(len(own)):
                own[i] = y[output, fitting + i] - mean
            _subtract_fit(own, readout, hidden, fitting)


@inner_kernel
def _subtract_fit(values: np.ndarray, readout: np.ndarray, hidden: np.ndarray, first_case: int) -> None:
    for j in range(len(readout)):
        weight, neuron = readout[j], hidden[j, first_case:]
        for i in range(len(values)):
            values[i] -= weight * neuron[i]


@inner_kernel
def _pull_in(target: np.ndarray, y: np.ndarray, misses: np.ndarray, root_counts: np.ndarray) -> None:
    """Huber's pseudo-observations: no target further from the fit than the mean absolute residual."""
    reach = f32(0)
    for i in range(len(target)):
        reach += abs(misses[i]) * root_counts[i]
    reach /= _dot(root_counts, root_counts)
    for i in range(len(target)):
        limit = reach * root_counts[i]
        target[i] = y[i] * root_counts[i] - misses[i] + min(max(misses[i], -limit), limit)
