"""Decision rules."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

Operator = Literal[">=", "<=", "="]
Relation = Literal[">=", "<=", "=", "!="]


@dataclass(frozen=True)
class Condition:
    attribute: str
    operator: Operator
    value: float | str
    """In the user's own terms: a number as in the table, or the name of a level."""


@dataclass(frozen=True)
class RuleStatistics:
    """A rule's record on a decision table."""

    support: int
    """Covered cases that lie in the rule's union."""
    covered: int
    positives: int
    negatives: int

    @property
    def confidence(self) -> float:
        return self.support / self.covered if self.covered else 0.0

    @property
    def coverage(self) -> float:
        return self.support / self.positives if self.positives else 0.0

    @property
    def epsilon(self) -> float:
        return (self.covered - self.support) / self.negatives if self.negatives else 0.0


@dataclass(frozen=True)
class Rule:
    """IF every condition holds THEN the class stands in `relation` to the class of `rank`.

    Ordered decisions use ">=" (at least) and "<=" (at most); unordered ones use "=" and "!=".
    """

    conditions: tuple[Condition, ...]
    relation: Relation
    rank: int
    weight: float | None = None
    """Set, and not negative, in a weighted (compact) rule base."""
    possible: bool = False
    """Induced from an upper approximation, not a lower one."""
    written: bool = False
    """A hard bound that an expert wrote: it takes no part in the scoring and is applied after it."""
    statistics: RuleStatistics | None = field(default=None, compare=False)

    def union(self, n_classes: int) -> np.ndarray:
        """For each class, whether the rule's conclusion allows it."""
        return union(self.relation, self.rank, n_classes).copy()


def logic(rule: Rule) -> tuple[object, ...]:
    """What a rule says, whatever its weight and the order of its conditions."""
    return rule.relation, rule.rank, frozenset(rule.conditions)


@cache
def union(relation: Relation, rank: int, n_classes: int) -> np.ndarray:
    """For each class, whether it stands in `relation` to the class of `rank`. Shared, so read-only."""
    compare = {">=": np.greater_equal, "<=": np.less_equal, "=": np.equal, "!=": np.not_equal}
    allowed = compare[relation](np.arange(n_classes), rank)
    allowed.flags.writeable = False
    return allowed
