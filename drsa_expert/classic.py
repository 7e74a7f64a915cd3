"""VC-DomLEM: classic induction of rules by covering one union of classes at a time, with ruleLearn's results.

Sets of cases are 16-bit masks over 16-bit codes, so that each loop compiles to vector instructions. Codes have a
row per criterion and a column per case. A rule is a row of bounds, one per criterion: the least code that it
accepts (on a nominal criterion the only one), or 0 for no condition. A `Triple` is of the seeds (the cases of the
approximation), the positives and the negatives.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy import uint16

from drsa_expert import limits
from drsa_expert.core.dominance import (
    MISSING,
    Approximation,
    approximations,
    count_dominating,
    lower_approximation,
)
from drsa_expert.core.kernels import Progress, Report, inner_kernel, kernel, spread_watched
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Rule, RuleStatistics
from drsa_expert.table import DecisionTable

_BATCH = 32
"""Rules per kernel call. Between calls the covered seeds are let go, and the work can be cancelled."""

Integer = int | np.int64

ABSENT = 0xFFFF
"""The code of a missing value, which satisfies every condition; also a mask's mark for a member."""

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
Tolerance = tuple[np.ndarray, float]
"""The mask of the negatives that no rule may cover, and the share of all negatives that one may."""


def induce_classic(
    table: DecisionTable, consistency: float = 0.0, possible: bool = False, progress: Progress | None = None
) -> RuleBase:
    """The certain rules and, if asked for, the possible ones after them."""
    limits.check_rows(len(table), limits.CLASSIC_ROWS, "classic induction", "use the compact method")
    for attribute, values in zip(table.attributes, table.values.T, strict=True):
        size = len(np.unique(values[~np.isnan(values)])) if attribute.preference == "nominal" else 0
        if size > limits.CLASSIC_CATEGORIES:
            raise ValueError(
                f"Column {attribute.name!r} has {size:,} categories, and classic induction takes at most "
                f"{limits.CLASSIC_CATEGORIES:,}; leave it out if it is an identifier."
            )
    unions = approximations(table, consistency)
    coverings = [_Covering(union, consistency, possible=False) for union in unions]
    if possible:
        coverings += [_Covering(union, 0.0, possible=True) for union in unions]

    def show(share: float) -> None:
        if progress:
            progress(int(100 * share), 100)

    largest_first = sorted(coverings, key=lambda covering: -covering.union.lower.sum())
    spread_watched(_Covering.find_rules, largest_first, table.values.size, show)
    for narrower, wider in combinations(coverings if table.ordered else [], 2):
        if (narrower.union.relation, narrower.possible) == (wider.union.relation, wider.possible):
            wider.drop_subsumed_by(narrower)
    base = RuleBase(table, tuple(rule for covering in coverings for rule in covering.rules()))
    # The counts of a possible rule are on the upper approximation, not on the union.
    return base.with_statistics() if possible else base


class _Covering:
    """The certain or the possible rules of one union, in the form that the kernels take."""

    def __init__(self, union: Approximation, consistency: float, possible: bool) -> None:
        self.union, self.consistency, self.possible = union, float(consistency), possible
        self.positives = union.upper if possible else union.members
        criteria = union.criteria
        nominal = np.array([each.preference == "nominal" for each in criteria.table.attributes], bool)
        self.used = np.flatnonzero(~nominal[criteria.columns] | (criteria.signs > 0))
        """The criteria, with only one of a nominal attribute's two."""
        self.nominal = nominal[criteria.columns[self.used]]
        self.bounds = np.zeros((0, len(self.used)), np.uint16)
        """A row for each rule."""
        self.counts = np.zeros((0, 2), np.int64)
        """Each rule's covered positives and negatives."""

    def find_rules(self, report: Report) -> None:
        """Cover the union's approximation, and drop the rules that the others make needless."""
        criteria, positives = self.union.criteria, self.positives
        # Without transitivity an upper approximation can hold cases that no rule sets apart from the rest.
        lower = lower_approximation(criteria, positives, 0.0) if self.possible else self.union.lower
        codes = criteria.codes[self.used].astype(np.uint16)
        codes[codes == MISSING] = ABSENT
        seeds, pro, contra = (codes.compress(cases, axis=1) for cases in (lower, positives, ~positives))
        forbidden = _everyone(contra)
        if self.consistency:  # A rule may cover those negatives that dominate a case of the approximation.
            outside, inside = np.flatnonzero(~positives), np.flatnonzero(lower)
            forbidden[count_dominating(criteria.mirrored(), outside, inside) > 0] = 0
        left, tolerance = seeds, (forbidden, self.consistency)
        while left.shape[1]:
            bounds, counts = np.zeros((_BATCH, len(codes)), np.uint16), np.zeros((_BATCH, 2), np.int64)
            cases, uncovered = (left, pro, contra), _everyone(left)
            masks = _everyone(left), _everyone(pro), _everyone(contra)
            made = cover_seeds(cases, masks, self.nominal, tolerance, uncovered, (bounds, counts))
            self.bounds = np.concatenate([self.bounds, bounds[:made]])
            self.counts = np.concatenate([self.counts, counts[:made]])
            left = left.compress(uncovered, axis=1)
            report(1 - left.shape[1] / seeds.shape[1])
        order = np.lexsort((-self.counts[:, 1], self.counts[:, 0]))
        kept = needed_rules(seeds, self.nominal, self.bounds, order)
        self.bounds, self.counts = self.bounds[kept], self.counts[kept]

    def drop_subsumed_by(self, narrower: "_Covering") -> None:
        """Drop each rule for which a narrower union has one that is as general, and has no larger ε."""
        kept, by_criterion = np.ones(len(self.bounds), bool), np.ascontiguousarray(self.bounds.T)
        theirs, ours = (narrower.bounds, narrower.epsilons()), (by_criterion, self.epsilons())
        drop_subsumed(theirs, ours, self.nominal, kept)
        self.bounds, self.counts = self.bounds[kept], self.counts[kept]

    def epsilons(self) -> np.ndarray:
        return self.counts[:, 1] / max(int((~self.positives).sum()), 1)

    def rules(self) -> Iterator[Rule]:
        """The rules in the user's terms."""
        relation, rank, positives = self.union.relation, self.union.rank, int(self.positives.sum())
        condition = self.union.criteria.condition
        for bounds, (support, against) in zip(self.bounds, self.counts.tolist(), strict=True):
            (places,) = bounds.nonzero()
            conditions = map(condition, self.used[places].tolist(), bounds[places].tolist())
            record = RuleStatistics(support, support + against, positives, len(self.positives) - positives)
            yield Rule(tuple(conditions), relation, rank, possible=self.possible, statistics=record)


def _everyone(codes: np.ndarray) -> np.ndarray:
    """The mask that holds all cases of some codes."""
    return np.full(codes.shape[1], ABSENT, np.uint16)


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
