"""The dominance relation: coded criteria, one case's cones, and all pairs a tile at a time, with no n × n matrix."""

from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np

from drsa_expert import limits
from drsa_expert.attributes import DIRECTIONS
from drsa_expert.core.bits import pack
from drsa_expert.core.kernels import kernel
from drsa_expert.core.rules import Condition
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
        limits.check_rows(
            len(table), limits.PAIRWISE_ROWS, "comparing all pairs of cases", "use a sample of it"
        )
        self.table = table
        self.columns, self.signs = directions(table)
        self.codes = np.full((len(self.columns), len(table)), MISSING, np.int32)
        """Criteria × cases: the place of each value among the distinct ones, from 1 for the worst."""
        self._distinct = []
        for column, values in enumerate(table.values.T):
            known = ~np.isnan(values)
            distinct, places = np.unique(values[known], return_inverse=True)
            self._distinct.append(distinct)
            for criterion in np.flatnonzero(self.columns == column):
                self.codes[criterion][known] = (
                    places + 1 if self.signs[criterion] > 0 else len(distinct) - places
                )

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
