"""Lower and upper approximations of the unions of classes, and the quality of approximation."""

from dataclasses import dataclass

import numpy as np

from drsa_expert.core.dominance import Criteria, count_dominating
from drsa_expert.core.kernels import spread
from drsa_expert.core.rules import Relation, union
from drsa_expert.table import DecisionTable


@dataclass(frozen=True, eq=False)
class Approximation:
    """The union "class `relation` `rank`"; the arrays mark cases."""

    relation: Relation
    rank: int
    criteria: Criteria
    """Those on which a higher code speaks for the union."""
    members: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def boundary(self) -> np.ndarray:
        """The cases that may or may not belong to the union."""
        return self.upper & ~self.lower


def quality(table: DecisionTable, consistency: float = 0.0) -> float:
    """The share of cases in no union's boundary."""
    doubtful = np.zeros(len(table), bool)
    for approximation in approximations(table, consistency):
        doubtful |= approximation.boundary
    return int((~doubtful).sum()) / len(table) if len(table) else 1.0


def approximations(table: DecisionTable, consistency: float = 0.0) -> list[Approximation]:
    """Upward unions from the best class down, then downward ones from the worst up.

    An unordered decision has "is this class" and then "is not this class" instead. A class without a case
    has no union of its own.
    """
    if not 0 <= consistency < 1:
        raise ValueError(f"consistency must be at least 0 and below 1, not {consistency!r}.")
    upward = Criteria(table)
    downward, unions = upward.mirrored(), _unions(table)
    jobs = [
        (downward if relation == "<=" else upward, union(relation, rank, table.n_classes)[table.ranks])
        for relation, rank in unions
    ]
    lowers = spread(lambda job: lower_approximation(*job, consistency), jobs, table.values.size)
    return [
        Approximation(*conclusion, *job, lower, ~opposite)
        for conclusion, job, lower, opposite in zip(unions, jobs, lowers, lowers[::-1], strict=True)
    ]


def lower_approximation(criteria: Criteria, members: np.ndarray, consistency: float) -> np.ndarray:
    """The members that at most that share of the other cases dominate."""
    lower, others = members.copy(), np.flatnonzero(~members)
    lower[members] = (
        count_dominating(criteria, np.flatnonzero(members), others) / max(len(others), 1) <= consistency
    )
    return lower


def _unions(table: DecisionTable) -> list[tuple[Relation, int]]:
    """In such an order that the list reversed gives each union's complement."""
    present = np.flatnonzero(np.bincount(table.ranks)).tolist()
    first: Relation = ">=" if table.ordered else "="
    second: Relation = "<=" if table.ordered else "!="
    if table.ordered or len(present) < 2:
        return [(first, rank) for rank in present[:0:-1]] + [(second, rank) for rank in present[:-1]]
    # Of two classes, "is not one" would only repeat "is the other".
    denied = present[::-1] if len(present) > 2 else []
    return [(first, rank) for rank in present] + [(second, rank) for rank in denied]
