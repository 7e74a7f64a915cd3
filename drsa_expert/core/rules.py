"""Decision rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

Operator = Literal[">=", "<=", "=", ">", "<"]
Relation = Literal[">=", "<=", "=", "!="]

_CONCLUSIONS = {">=": "is {} or better", "<=": "is {} or worse", "=": "is {}", "!=": "is not {}"}


@dataclass(frozen=True)
class Condition:
    """A test on one attribute. The learners never use the strict operators; people do."""

    attribute: str
    operator: Operator
    value: float | str
    """In the user's own terms: a number as in the table, or the name of a level."""

    def __str__(self) -> str:
        return f"{self.attribute} {self.operator} {_literal(self.value)}"


@dataclass(frozen=True)
class RuleStatistics:
    """A rule's record on a decision table."""

    support: int
    """Covered cases that lie in the rule's union."""
    covered: int
    """Cases on which the rule fires."""
    positives: int
    """All cases in the rule's union."""
    negatives: int
    """All other cases."""

    @property
    def confidence(self) -> float:
        """The share of the covered cases on which the rule is right."""
        return self.support / self.covered if self.covered else 0.0

    @property
    def coverage(self) -> float:
        """The share of the union that the rule covers."""
        return self.support / self.positives if self.positives else 0.0

    @property
    def epsilon(self) -> float:
        """The share of the cases outside the union that the rule covers."""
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
    label: object = field(default=None, compare=False)
    """The class of `rank` by its name, for printing, where that is known."""

    def __str__(self) -> str:
        conditions = " AND ".join(map(str, self.conditions))
        name = f"of rank {self.rank}" if self.label is None else _literal(self.label)
        wording = _CONCLUSIONS["=" if (self.relation, self.rank) == ("<=", 0) else self.relation]
        text = f"IF {conditions} THEN" if conditions else "ALWAYS"
        text += f" class {wording.format(name)}"
        return text if self.weight is None else f"{text} WEIGHT {_literal(self.weight)}"

    def union(self, n_classes: int) -> np.ndarray:
        """For each class, whether the rule's conclusion allows it."""
        return union(self.relation, self.rank, n_classes).copy()


Admit = Callable[[Rule], bool]
"""A test that every learned rule must pass."""


def attribute_names(rules: Iterable[Rule]) -> set[str]:
    """The attributes that some rules test."""
    return {condition.attribute for rule in rules for condition in rule.conditions}


def _literal(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).removesuffix(".0")


def logic(rule: Rule) -> tuple[object, ...]:
    """What a rule says, whatever its weight and the order of its conditions."""
    return rule.relation, rule.rank, frozenset(rule.conditions)


def shape(rule: Rule) -> tuple[object, ...]:
    """What a rule says apart from its thresholds: its conclusion, categories, and the sides that it bounds."""
    sides = frozenset(
        (condition.attribute, condition.operator[0], condition.value if condition.operator == "=" else None)
        for condition in rule.conditions
    )
    return rule.relation, rule.rank, sides


@cache
def union(relation: Relation, rank: int, n_classes: int) -> np.ndarray:
    """For each class, whether it stands in `relation` to the class of `rank`. Shared, so read-only."""
    compare = {">=": np.greater_equal, "<=": np.less_equal, "=": np.equal, "!=": np.not_equal}
    allowed = compare[relation](np.arange(n_classes), rank)
    allowed.flags.writeable = False
    return allowed
