"""The steps of VC-DomLEM as kernels: growing a rule, pruning it, and dropping needless rules.

Sets of cases are 16-bit masks over 16-bit codes, so that each loop compiles to vector instructions. Codes have a
row per criterion and a column per case. A rule is a row of bounds, one per criterion: the least code that it
accepts (on a nominal criterion the only one), or 0 for no condition. A `Triple` is of the seeds (the cases of the
approximation), the positives and the negatives.
"""

import numpy as np
from numpy import uint16

from drsa_expert.core.kernels import inner_kernel, kernel

Integer = int | np.int64

ABSENT = 0xFFFF
"""The code of a missing value, which satisfies every condition; also a mask's mark for a member."""

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
Tolerance = tuple[np.ndarray, float]
"""The mask of the negatives that no rule may cover, and the share of all negatives that one may."""


@inner_kernel
def size(mask: np.ndarray) -> Integer:
    """How many cases the mask holds. In 16 bits, taking away ABSENT is adding 1."""
    total = uint16(0)
    for case in range(len(mask)):
        total = uint16(total - mask[case])
    return np.int64(total)


@inner_kernel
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


@inner_kernel
def narrow(codes: np.ndarray, criterion: int, bound: Integer, nominal: bool, mask: np.ndarray) -> None:
    """Keep in the mask the cases that satisfy a condition."""
    least, most = uint16(bound), uint16(bound if nominal else ABSENT)
    for case in range(len(mask)):
        code = codes[criterion, case]
        mask[case] &= uint16(ABSENT * (((code >= least) & (code <= most)) | (code == uint16(ABSENT))))


@inner_kernel
def cover(codes: np.ndarray, rule: np.ndarray, nominal: np.ndarray, mask: np.ndarray) -> None:
    """Set the mask to the cases that a rule covers."""
    for case in range(len(mask)):
        mask[case] = ABSENT
    for criterion in range(len(rule)):
        if rule[criterion]:
            narrow(codes, criterion, np.int64(rule[criterion]), nominal[criterion], mask)


@inner_kernel
def highest_below(codes: np.ndarray, criterion: int, limit: Integer, mask: np.ndarray) -> Integer:
    """The highest code under `limit` in the mask, or 0."""
    best, shift = uint16(0), uint16(ABSENT + 1 - limit)
    for case in range(len(mask)):
        # The shift wraps the codes from `limit` up to below all the others.
        best = max(best, uint16(uint16(codes[criterion, case] + shift) & mask[case]))
    return np.int64(max(best, shift)) - np.int64(shift)


@inner_kernel
def lowest_above(codes: np.ndarray, criterion: int, limit: Integer, mask: np.ndarray) -> Integer:
    """The lowest code over `limit` in the mask, which must hold one."""
    best, top = uint16(0), uint16(limit)
    for case in range(len(mask)):
        best = max(best, uint16(uint16(top - codes[criterion, case]) & mask[case]))
    return limit + ABSENT + 1 - np.int64(best)


@kernel
def cover_seeds(
    codes: Triple,
    masks: Triple,
    nominal: np.ndarray,
    tolerance: Tolerance,
    uncovered: np.ndarray,
    found: tuple,
) -> int:
    """Make rules until no seed is `uncovered`, and return their number.

    `found` has a row for each rule's bounds, and one for the positives and negatives that it covers.
    """
    (_, positives, negatives), (in_seeds, in_positives, in_negatives), (rules, counts) = codes, masks, found
    for made in range(len(rules)):
        if not size(uncovered):
            return made
        rule = rules[made]
        for case in range(len(uncovered)):
            in_seeds[case] = uncovered[case]
        cover(positives, rule, nominal, in_positives)
        cover(negatives, rule, nominal, in_negatives)
        while not _acceptable(in_negatives, tolerance):
            criterion, bound = _best_condition(codes, masks, nominal, rule)
            rule[criterion] = bound
            for part in range(3):
                narrow(codes[part], criterion, bound, nominal[criterion], masks[part])
        for criterion in range(len(rule)):
            kept = rule[criterion]
            if kept:
                rule[criterion] = 0
                cover(negatives, rule, nominal, in_negatives)
                if not _acceptable(in_negatives, tolerance):
                    rule[criterion] = kept
        for part in range(3):
            cover(codes[part], rule, nominal, masks[part])
        counts[made, 0], counts[made, 1] = size(in_positives), size(in_negatives)
        for case in range(len(uncovered)):
            uncovered[case] &= ~in_seeds[case]
    return len(rules)


@inner_kernel
def _acceptable(covered: np.ndarray, tolerance: Tolerance) -> bool:
    """Whether a rule that covers these negatives is consistent enough, and covers no forbidden one."""
    (forbidden, consistency), trespass = tolerance, np.uint16(0)
    for case in range(len(covered)):
        trespass = np.uint16(trespass | (covered[case] & forbidden[case]))
    return bool(trespass == 0 and size(covered) / max(len(covered), 1) <= consistency)


@inner_kernel
def _best_condition(
    codes: Triple, masks: Triple, nominal: np.ndarray, rule: np.ndarray
) -> tuple[int, Integer]:
    """The condition that leaves the fewest negatives, then the most positives; the first of equals."""
    seeds, positives, negatives = codes
    in_seeds, in_positives, in_negatives = masks
    best_criterion = 0
    best_bound: Integer = 0
    most: Integer = 0
    fewest: Integer = len(in_negatives) + 1
    for criterion in range(len(rule)):
        by_equality = nominal[criterion]
        bound: Integer = 0 if rule[criterion] else ABSENT
        while bound:
            bound = highest_below(seeds, criterion, bound, in_seeds)
            left = count(negatives, criterion, bound, by_equality, in_negatives)
            if bound and left <= fewest:
                if not by_equality:  # loosen it as far as no further negative comes in
                    barrier = highest_below(negatives, criterion, bound, in_negatives)
                    bound = lowest_above(seeds, criterion, barrier, in_seeds)
                support = count(positives, criterion, bound, by_equality, in_positives)
                tied = support == most and criterion == best_criterion
                is_first = tied and _met_before(seeds, criterion, bound, best_bound, in_seeds)
                if left < fewest or support > most or is_first:
                    best_criterion, best_bound, fewest, most = criterion, bound, left, support
            if not by_equality:  # no lower threshold can leave fewer negatives
                break
    return best_criterion, best_bound


@inner_kernel
def _met_before(codes: np.ndarray, criterion: int, one: Integer, other: Integer, mask: np.ndarray) -> bool:
    """Whether, among the cases of the mask, the code `one` occurs before the code `other`."""
    for case in range(len(mask)):
        if mask[case] and (codes[criterion, case] == one or codes[criterion, case] == other):
            return codes[criterion, case] == one
    return False


@kernel
def needed_rules(seeds: np.ndarray, nominal: np.ndarray, rules: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Which rules stay, when in the given order each goes without which the seeds stay covered."""
    mask, times = np.empty(seeds.shape[1], uint16), np.zeros(seeds.shape[1], uint16)
    kept = np.empty(len(rules), np.bool_)
    for rule in order:
        cover(seeds, rules[rule], nominal, mask)
        for case in range(len(mask)):
            times[case] += mask[case] & 1
    for rule in order:
        cover(seeds, rules[rule], nominal, mask)
        needed = False
        for case in range(len(mask)):
            needed |= (mask[case] != 0) & (times[case] == 1)
        kept[rule] = needed
        if not needed:
            for case in range(len(mask)):
                times[case] -= mask[case] & 1
    return kept


@kernel
def drop_subsumed(narrower: tuple, wider: tuple, nominal: np.ndarray, kept: np.ndarray) -> None:
    """Unmark in `kept` each rule of a wider union that is no more general and no more consistent than another.

    Each union gives its rules' bounds and their ε. Those of the wider one have a column for each rule.
    """
    (earlier, earlier_epsilons), (by_criterion, epsilons) = narrower, wider
    mask = np.empty(len(kept), uint16)
    for other in range(len(earlier)):
        # A rule's bounds, read as a case, satisfy exactly the rules that are at least as general.
        cover(by_criterion, earlier[other], nominal, mask)
        for rule in range(len(kept)):
            kept[rule] &= (mask[rule] == 0) | (earlier_epsilons[other] > epsilons[rule])
