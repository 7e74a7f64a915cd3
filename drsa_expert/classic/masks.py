"""Sets of cases as 16-bit masks over 16-bit codes, so that each loop here compiles to vector instructions.

`codes` has a row per criterion and a column per case. A rule is a row of bounds, one per criterion: the least
code that it accepts (on a nominal criterion the only one), or 0 for no condition.
"""

import numpy as np
from numpy import uint16

from drsa_expert.core.kernels import kernel

Integer = int | np.int64

ABSENT = 0xFFFF
"""The code of a missing value, which satisfies every condition; also a mask's mark for a member."""

# For what only kernels call: it is cached as part of them, and wrappers would only lengthen the compilation.
inner = kernel(cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inner
def size(mask: np.ndarray) -> Integer:
    """How many cases the mask holds. In 16 bits, taking away ABSENT is adding 1."""
    total = uint16(0)
    for case in range(len(mask)):
        total = uint16(total - mask[case])
    return np.int64(total)


@inner
def count(codes: np.ndarray, criterion: int, bound: Integer, nominal: bool, mask: np.ndarray) -> Integer:
    """How many cases of the mask satisfy a condition."""
    total, least = uint16(0), uint16(bound)
    if nominal:
        for case in range(len(mask)):
            code = codes[criterion, case]
            total = uint16(total + (mask[case] & ((code == least) | (code == uint16(ABSENT)))))
    else:
        for case in range(len(mask)):
            total = uint16(total + (mask[case] & (codes[criterion, case] >= least)))
    return np.int64(total)


@inner
def narrow(codes: np.ndarray, criterion: int, bound: Integer, nominal: bool, mask: np.ndarray) -> None:
    """Keep in the mask the cases that satisfy a condition."""
    least, most = uint16(bound), uint16(bound if nominal else ABSENT)
    for case in range(len(mask)):
        code = codes[criterion, case]
        mask[case] &= uint16(ABSENT * (((code >= least) & (code <= most)) | (code == uint16(ABSENT))))


@inner
def cover(codes: np.ndarray, rule: np.ndarray, nominal: np.ndarray, mask: np.ndarray) -> None:
    """Set the mask to the cases that a rule covers."""
    for case in range(len(mask)):
        mask[case] = ABSENT
    for criterion in range(len(rule)):
        if rule[criterion]:
            narrow(codes, criterion, np.int64(rule[criterion]), nominal[criterion], mask)


@inner
def highest_below(codes: np.ndarray, criterion: int, limit: Integer, mask: np.ndarray) -> Integer:
    """The highest code under `limit` in the mask, or 0."""
    best, shift = uint16(0), uint16(ABSENT + 1 - limit)
    for case in range(len(mask)):
        # The shift wraps the codes from `limit` up to below all the others.
        best = max(best, uint16(uint16(codes[criterion, case] + shift) & mask[case]))
    return np.int64(max(best, shift)) - np.int64(shift)


@inner
def lowest_above(codes: np.ndarray, criterion: int, limit: Integer, mask: np.ndarray) -> Integer:
    """The lowest code over `limit` in the mask, which must hold one."""
    best, top = uint16(0), uint16(limit)
    for case in range(len(mask)):
        best = max(best, uint16(uint16(top - codes[criterion, case]) & mask[case]))
    return limit + ABSENT + 1 - np.int64(best)
