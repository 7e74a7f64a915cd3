"""Shrinking a weighted page's points until its chances are true on held-out cases.

Cases of one group repeat each other, so rules look surer on them than they prove on a new group. Only what
was learned is shrunk: the expert's weights and the miss costs stay as they were given.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.weights import points
from drsa_expert.induction.folds import HeldOut
from drsa_expert.table import DecisionTable

_FACTORS = np.linspace(1.0, 0.3, 15)


@dataclass(frozen=True, eq=False)
class Shrinker:
    """For pages of a table's cases whose first `n_kept` rules are the expert's."""

    table: DecisionTable
    n_kept: int
    miss_costs: Sequence[float] | None

    def best_factor(self, folds: Sequence[HeldOut]) -> float:
        """The factor under which the held-out cases' classes are likeliest; 1 without folds."""
        likelihood = np.zeros(len(_FACTORS))
        for fold in folds:
            base, ranks = fold.base, self.table.ranks[fold.rows]
            seen = np.isin(ranks, base.table.ranks)  # No factor helps with a class that was never seen.
            fired, ranks = base.fire(fold.values[seen]), ranks[seen]
            weights = 1.0 if self.table.weights is None else self.table.weights[fold.rows[seen]]
            shape = (self.table.n_classes, self.table.ordered)
            learned_start = self._learned_intercepts(base)
            kept = points(fired[:, : self.n_kept], base.rules[: self.n_kept], 0 * learned_start, *shape)
            learned = points(fired[:, self.n_kept :], base.rules[self.n_kept :], learned_start, *shape)
            for place, factor in enumerate(_FACTORS):
                total = kept + factor * learned
                own = total[np.arange(len(ranks)), ranks]
                likelihood[place] += (weights * (own - np.logaddexp.reduce(total, axis=1))).sum()
        return float(_FACTORS[likelihood.argmax()])

    def shrunk(self, base: RuleBase, factor: float) -> RuleBase:
        """The page with its learned points multiplied by the factor."""
        learned = [replace(rule, weight=factor * (rule.weight or 0.0)) for rule in base.rules[self.n_kept :]]
        intercepts = np.array(base.intercepts) - (1 - factor) * self._learned_intercepts(base)
        return RuleBase(base.table, (*base.rules[: self.n_kept], *learned), tuple(intercepts.tolist()))

    def _learned_intercepts(self, base: RuleBase) -> np.ndarray:
        tilt = np.zeros(self.table.n_classes) if self.miss_costs is None else np.log(self.miss_costs)
        return np.array(base.intercepts) - (np.diff(tilt) if self.table.ordered else tilt)
