"""The hot loop: fit one ELM per chromosome in float32, and predict the validation rows.

`elm.solve` is the same fit in float64. LAPACK is called through SciPy's function pointers, because its
Python wrappers hold the GIL.
"""

import ctypes
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from predictor.compiled import inner_kernel, reordering_kernel


def _routine(library: str, name: str, arguments: int) -> Any:
    """A BLAS or LAPACK routine that compiled code can call. All its arguments are pointers."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


_ROUTINES = _routine("lapack", "spotrf", 5), _routine("blas", "strsv", 8)
f32 = np.float32
LANES = 8  # the loops are quickest when the fitting and validation cases each number a multiple of this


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
