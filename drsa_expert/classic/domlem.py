"""VC-DomLEM: classic induction of rules by sequential covering, one union of classes at a time."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from drsa_expert import limits
from drsa_expert.classic.covering import ABSENT, cover_seeds, drop_subsumed, needed_rules
from drsa_expert.core.dominance import (
    MISSING,
    Approximation,
    approximations,
    count_dominating,
    lower_approximation,
)
from drsa_expert.core.kernels import Progress, Report, spread_watched
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Rule, RuleStatistics
from drsa_expert.table import DecisionTable

_BATCH = 32
"""Rules per kernel call. Between calls the covered seeds are let go, and the work can be cancelled."""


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
    """The certain or the possible rules of one union, in the form of `covering.py`."""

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
        for bounds, (support, against) in zip(self.bounds, self.counts.tolist(), strict=True):
            (places,) = bounds.nonzero()
            conditions = map(
                self.union.criteria.condition, self.used[places].tolist(), bounds[places].tolist()
            )
            record = RuleStatistics(support, support + against, positives, len(self.positives) - positives)
            yield Rule(tuple(conditions), relation, rank, possible=self.possible, statistics=record)


def _everyone(codes: np.ndarray) -> np.ndarray:
    """The mask that holds all cases of some codes."""
    return np.full(codes.shape[1], ABSENT, np.uint16)
