"""Attributes as rank-coded criteria on which more is always better."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsa_expert import limits
from drsa_expert.attributes import Preference
from drsa_expert.table import DecisionTable

MISSING = 0

_SIGNS: dict[Preference, tuple[int, ...]] = {
    "gain": (1,),
    "cost": (-1,),
    "unknown": (1, -1),
    "nominal": (1, -1),
}


def directions(table: DecisionTable) -> tuple[np.ndarray, np.ndarray]:
    """Each criterion's column and sign. Equality is the same as a gain copy and a cost copy together."""
    pairs = [
        (column, sign)
        for column, attribute in enumerate(table.attributes)
        for sign in _SIGNS[attribute.preference if table.ordered else "unknown"]
    ]
    columns, signs = np.array(pairs, np.int64).reshape(-1, 2).T
    return columns, signs


@dataclass(frozen=True, eq=False)
class Criteria:
    """A table's criteria. Each is an attribute's column with a sign: 1 if more is better, else -1."""

    table: DecisionTable
    columns: np.ndarray
    signs: np.ndarray
    ascending: np.ndarray
    """Attributes × cases: the place of each value among the attribute's distinct ones, from 1; or MISSING."""
    descending: np.ndarray
    sizes: np.ndarray
    """How many distinct values each attribute has."""

    @classmethod
    def of(cls, table: DecisionTable) -> "Criteria":
        """Code a table's values by their places in each attribute's order."""
        limits.check_rows(
            len(table), limits.PAIRWISE_ROWS, "comparing all pairs of cases", "use a sample of it"
        )
        values = np.ascontiguousarray(table.values.T)
        order = values.argsort(axis=1) + np.arange(len(values))[:, None] * len(table)
        ordered = values.ravel()[order]
        places = np.ones(values.shape, np.int32)
        places[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
        ascending = np.empty_like(places)
        ascending.ravel()[order] = places.cumsum(axis=1, dtype=np.int32)
        sizes = ascending.max(axis=1, initial=0)
        descending = sizes[:, None] + 1 - ascending
        missing = np.isnan(values)
        ascending[missing] = descending[missing] = MISSING
        return cls(table, *directions(table), ascending, descending, sizes)

    @cached_property
    def codes(self) -> np.ndarray:
        """Criteria × cases."""
        both = np.concatenate([self.ascending, self.descending])
        return both[self.columns + len(self.ascending) * (self.signs < 0)]

    def values(self, columns: np.ndarray, signs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The table's values that codes stand for."""
        return self._distinct[columns, np.where(signs > 0, codes, self.sizes[columns] + 1 - codes)]

    @cached_property
    def _distinct(self) -> np.ndarray:
        distinct = np.empty((len(self.ascending), len(self.table) + 1))
        np.put_along_axis(distinct, self.ascending, self.table.values.T, axis=1)
        return distinct

    def mirrored(self) -> "Criteria":
        """The criteria negated, which turns downward unions into upward ones."""
        return replace(self, signs=-self.signs)
