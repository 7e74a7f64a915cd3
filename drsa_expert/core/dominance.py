"""The dominance relation, and the approximations of unions of classes that rest on it.

All pairs of cases are compared a tile at a time, so no n × n matrix is needed.
"""

from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from drsa_expert import limits
from drsa_expert.attributes import DIRECTIONS
from drsa_expert.core.bits import pack
from drsa_expert.core.kernels import kernel, spread
from drsa_expert.core.rules import Condition, Relation, union
from drsa_expert.table import DecisionTable

MISSING = 0

_TILE_BITS = 11
TILE = 1 << _TILE_BITS
"""Cases per tile; the relation between two tiles then fits the processor's cache."""


def directions(table: DecisionTable) -> tuple[np.ndarray, np.ndarray]:
    """Each criterion's column and sign. Equality is the same as a gain copy and a cost copy together."""
    ways = [DIRECTIONS[attribute.preference] * table.ordered for attribute in table.attributes]
    pairs = [(column, sign) for column, way in enumerate(ways) for sign in ([way] if way else [1, -1])]
    columns, signs = np.array(pairs, np.int64).reshape(-1, 2).T
    return columns, signs


class Criteria:
    """A table's criteria. Each is an attribute's column with a sign: 1 if more is better, else -1."""

    def __init__(self, table: DecisionTable) -> None:
        limits.check_rows(len(table), limits.PAIRWISE_ROWS, "comparing all pairs", "use a sample of it")
        self.table = table
        self.columns, self.signs = directions(table)
        self.codes = np.full((len(self.columns), len(table)), MISSING, np.int32)
        """Criteria × cases: the place of each value among the distinct ones, from 1 for the worst."""
        self._distinct = []
        for column, values in enumerate(table.values.T):
            known = ~np.isnan(values)
            distinct, places = np.unique(values[known], return_inverse=True)
            self._distinct.append(distinct)
            rising, falling = places + 1, len(distinct) - places
            for criterion in np.flatnonzero(self.columns == column):
                self.codes[criterion][known] = rising if self.signs[criterion] > 0 else falling

    def mirrored(self) -> "Criteria":
        """The criteria negated, which turns downward unions into upward ones."""
        mirror, past_the_best = copy(self), self.codes.max(axis=1, keepdims=True, initial=0) + 1
        mirror.signs, mirror.codes = -self.signs, (past_the_best - self.codes) * (self.codes != MISSING)
        return mirror

    def condition(self, criterion: int, code: int) -> Condition:
        """The condition of being at least as good as a code or, on a nominal attribute, equal to it."""
        column, rising = self.columns[criterion], self.signs[criterion] > 0
        attribute = self.table.attributes[column]
        value = attribute.value(self._distinct[column][code - 1 if rising else -code])
        if attribute.preference == "nominal":
            return Condition(attribute.name, "=", value)
        return Condition(attribute.name, ">=" if rising else "<=", value)


def dominating(table: DecisionTable, case: int) -> np.ndarray:
    """The rows at least as good as `case` on every criterion, itself included."""
    return _cone(table, case, 1)


def dominated(table: DecisionTable, case: int) -> np.ndarray:
    """The rows at most as good as `case` on every criterion, itself included."""
    return _cone(table, case, -1)


def _cone(table: DecisionTable, case: int, way: int) -> np.ndarray:
    rows = np.arange(len(table))
    for column, sign in zip(*directions(table), strict=True):
        values = table.values[:, column] * (sign * way)
        rows = rows[~(values[rows] < values[case])]
    return rows


class Tile(NamedTuple):
    """Up to `TILE` cases, sorted for comparison with another tile."""

    rows: np.ndarray
    keys: np.ndarray
    """For each criterion the cases in rising order, each as one integer: its code, then its place."""


def tiles(criteria: Criteria, rows: np.ndarray, *, above: bool) -> list[Tile]:
    """Cases made ready to be the dominating side (`above`) or the dominated one."""
    made = []
    for start in range(0, len(rows), TILE):
        part = rows[start : start + TILE]
        keys = criteria.codes.take(part, axis=1)
        if above:  # a missing value is as good as any other; below, its code is already the lowest
            keys[keys == MISSING] = len(criteria.table) + 1
        keys <<= _TILE_BITS
        keys |= np.arange(len(part), dtype=np.int32)
        keys.sort(axis=1)
        made.append(Tile(part, keys))
    return made


def relation(below: Tile, above: Tile, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `below` that `above` dominates on the `used` criteria, and by which cases, as bits."""
    everyone = pack(np.ones((1, len(above.rows)), bool))
    bits, alive = everyone.repeat(len(below.rows), axis=0), np.ones(len(below.rows), bool)
    _sweep(below.keys, above.keys, used, bits, alive)
    return below.rows[alive], bits[alive]


def count_dominating(criteria: Criteria, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each of `rows`, how many cases of `among` dominate it."""
    counts = np.zeros(len(criteria.table), np.int64)
    used = np.arange(len(criteria.columns))
    for below, above in product(tiles(criteria, rows, above=False), tiles(criteria, among, above=True)):
        found, bits = relation(below, above, used)
        counts[found] += np.bitwise_count(bits).sum(axis=1, dtype=np.int64)
    return counts[rows]


@kernel
def _sweep(
    below: np.ndarray, above: np.ndarray, used: np.ndarray, bits: np.ndarray, alive: np.ndarray
) -> None:
    """Walk both tiles up each criterion; the cases of `above` still standing are at least as good there."""
    living, words = bits.shape
    standing = np.empty(words, np.uint64)
    for criterion in used:
        for word in range(words):
            standing[word] = ~np.uint64(0)
        passed = 0
        for place in range(below.shape[1]):
            key = below[criterion, place]
            case = key & (TILE - 1)
            if not alive[case]:
                continue
            while passed < above.shape[1] and above[criterion, passed] < key - case:
                other = above[criterion, passed] & (TILE - 1)
                standing[other >> 6] ^= np.uint64(1) << np.uint64(other & 63)
                passed += 1
            left = np.uint64(0)
            for word in range(words):
                bits[case, word] &= standing[word]
                left |= bits[case, word]
            if not left:
                alive[case] = False
                living -= 1
        if not living:
            return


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
    dominators = count_dominating(criteria, np.flatnonzero(members), np.flatnonzero(~members))
    lower = members.copy()
    lower[members] = dominators / max(int((~members).sum()), 1) <= consistency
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
