"""The hot loop: fit one ELM per chromosome in float32, and predict the validation rows.

`elm.solve` is the same fit in float64. LAPACK is called through SciPy's function pointers, because its
Python wrappers hold the GIL.
"""

import ctypes
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from predictor.kernel import reordering_kernel


def _routine(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


_ROUTINES = _routine("lapack", "spotrf", 5), _routine("blas", "strsv", 8)
_FLAGS = np.frombuffer(b"LTN", dtype=np.uint8).copy()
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
    neurons, cases, fitting = weights.shape[1], x.shape[1], len(root_counts)
    residuals = np.full((len(weights), len(y), cases - fitting), np.nan, dtype=f32)
    sizes = np.array([neurons, 1, 0], dtype=np.intc)
    gram = np.empty((neurons, neurons), dtype=f32)
    work = gram, *np.empty((2, fitting), dtype=f32), np.empty(neurons, dtype=f32), sizes, _FLAGS
    genes = weights.astype(f32, order="C"), ridges.astype(f32)
    _fit_all(x, y, root_counts, *genes, activation == "sigmoid", robust_steps, residuals, work, *_ROUTINES)
    return residuals


@reordering_kernel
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
            for i in range(len(h)):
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


@reordering_kernel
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


@reordering_kernel
def _dot(short: np.ndarray, other: np.ndarray) -> np.float32:
    total = f32(0)
    for i in range(len(short)):
        total += short[i] * other[i]
    return total


@reordering_kernel
def _fit_all(
    x: np.ndarray,
    y: np.ndarray,
    root_counts: np.ndarray,
    weights: np.ndarray,
    ridges: np.ndarray,
    sigmoid: bool,
    robust_steps: int,
    residuals: np.ndarray,
    work: tuple[np.ndarray, ...],
    potrf: Any,
    trsv: Any,
) -> None:
    gram, target, misses, beta, sizes, flags = work
    neurons, single, failed = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes
    lower, transposed, plain = flags.ctypes, flags[1:].ctypes, flags[2:].ctypes
    hidden = np.empty((len(gram), x.shape[1]), f32)  # Numba aligns it for vector loads; NumPy would not
    n = len(root_counts)
    total = _dot(root_counts, root_counts)
    for c in range(len(weights)):
        np.dot(weights[c], x, hidden)
        _activate(hidden, root_counts, sigmoid)
        _gram(hidden, n, gram)
        for j in range(len(gram)):
            gram[j, j] += ridges[c]
        potrf(lower, neurons, gram.ctypes, neurons, failed)
        if sizes[2]:
            continue
        for k in range(len(y)):
            for i in range(n):
                target[i] = y[k, i] * root_counts[i]
            for step in range(robust_steps + 1):
                for j in range(len(beta)):
                    beta[j] = _dot(target, hidden[j])
                trsv(lower, plain, plain, neurons, gram.ctypes, neurons, beta.ctypes, single)
                trsv(lower, transposed, plain, neurons, gram.ctypes, neurons, beta.ctypes, single)
                mean = _dot(root_counts, target) / total
                # The last step predicts the validation cases; the others, the fitting cases.
                last = step == robust_steps
                out, first = (residuals[c, k], n) if last else (misses, 0)
                for i in range(len(out)):
                    out[i] = y[k, n + i] - mean if last else (y[k, i] - mean) * root_counts[i]
                for j in range(len(beta)):
                    b, h = beta[j], hidden[j, first:]
                    for i in range(len(out)):
                        out[i] -= b * h[i]
                if not last:
                    _pull_in(target, y[k], misses, root_counts)


@reordering_kernel
def _pull_in(target: np.ndarray, y: np.ndarray, misses: np.ndarray, root_counts: np.ndarray) -> None:
    """Huber's pseudo-observations: no target further from the fit than the mean absolute residual."""
    reach = f32(0)
    for i in range(len(target)):
        reach += abs(misses[i]) * root_counts[i]
    reach /= _dot(root_counts, root_counts)
    for i in range(len(target)):
        limit = reach * root_counts[i]
        target[i] = y[i] * root_counts[i] - misses[i] + min(max(misses[i], -limit), limit)
