"""The decision table: cases, their attribute values and their classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition


@dataclass(frozen=True, eq=False)
class DecisionTable:
    """Cases described by condition attributes, each with its class of one decision."""

    attributes: tuple[Attribute, ...]
    values: np.ndarray
    """Float64, a row per case and a column per attribute. Text is coded by level; NaN is missing."""
    ranks: np.ndarray
    """Each case's class, from 0 (the worst). A class may have no case."""
    n_classes: int
    ordered: bool = True
    groups: np.ndarray | None = None
    """Integer codes of related cases, which validation keeps together."""
    weights: np.ndarray | None = None
    """How much each case counts while a page is learned: above 0, and 1 on average. None counts all alike."""

    def __len__(self) -> int:
        return len(self.ranks)

    @cached_property
    def position(self) -> dict[str, int]:
        """Each attribute's column, by its name."""
        return {attribute.name: column for column, attribute in enumerate(self.attributes)}

    @cached_property
    def counts(self) -> np.ndarray:
        """How much each case counts."""
        return np.ones(len(self)) if self.weights is None else np.array(self.weights, np.float64)

    def units(self, least: int = 2) -> np.ndarray:
        """Each case's group, from 0. Without that many groups, each case is one."""
        if self.groups is None or len(np.unique(self.groups)) < least:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def dealt(self, parts: int) -> np.ndarray:
        """Each case's part, from 0. The parts are alike in their classes, and share no group if there are several."""
        units = self.units()
        mean_ranks = np.bincount(units, self.ranks) / np.bincount(units)
        return np.argsort(np.argsort(mean_ranks, kind="stable"))[units] % parts

    def can_test(self, conditions: Iterable[Condition]) -> bool:
        """Whether the table has the attributes that the conditions name, and their levels."""
        for condition in conditions:
            if condition.attribute not in self.position:
                return False
            levels = self.attributes[self.position[condition.attribute]].levels
            if (condition.value not in levels) if levels else isinstance(condition.value, str):
                return False
        return True

    def take(self, rows: np.ndarray) -> "DecisionTable":
        """The table of some cases, given as row numbers or as a mask."""
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], ranks=self.ranks[rows], groups=groups, weights=weights)

    def project(self, names: Iterable[str]) -> "DecisionTable":
        """The table on a subset of its attributes, in the table's own order."""
        columns = sorted({self.position[name] for name in names})
        attributes = tuple(self.attributes[column] for column in columns)
        return replace(self, attributes=attributes, values=np.ascontiguousarray(self.values[:, columns]))
