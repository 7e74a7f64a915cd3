"""What a subset of the attributes must tell apart to keep the quality. Subsets are integers, a bit each."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from drsa_expert.core.bits import as_integers, pack, unpack
from drsa_expert.core.criteria import directions
from drsa_expert.core.dominance import Pairs, Tile, relation
from drsa_expert.core.threads import spread
from drsa_expert.table import DecisionTable

_GROUP = 4
_SAMPLED_CASES = 64
_LESSONS = 32
"""How many of a failed subset's missed sets are handed back."""


class Discernibility:
    """The discernibility family, which on a long table is too large to list and so is asked for in parts.

    It has a set for each pair of a better case x and a worse case y, at least one of them consistent: the
    attributes on which y falls short of x.
    """

    def __init__(self, table: DecisionTable) -> None:
        self.table, self._pairs = table, Pairs(table)
        self.everything = (1 << len(table.attributes)) - 1
        columns, signs = directions(table)
        self._gains, self._costs = (self._marks(columns[signs == sign]) for sign in (1, -1))

    @cached_property
    def consistent(self) -> np.ndarray:
        """Which cases are in no conflict when all attributes count."""
        return self.consistent_on(self.everything)

    def conflicting_without(self, columns: list[int]) -> Iterator[tuple[int, int]]:
        """Each of these attributes, with how many cases are in conflict once it is left out."""
        for start in range(0, len(columns), _GROUP):
            # Only the cases in conflict without the whole group can be so without one of its attributes.
            group = columns[start : start + _GROUP]
            safe = self.consistent_on(self.everything ^ sum(1 << column for column in group))
            rest = Discernibility(self.table.take(~safe))
            for column in group:
                yield column, int(np.count_nonzero(~rest.consistent_on(self.everything ^ (1 << column))))

    def consistent_on(self, subset: int) -> np.ndarray:
        """Which cases are in no conflict when only these attributes count."""
        used = self._criteria(subset)

        def involved(block: tuple[Tile, Tile]) -> np.ndarray:
            better, bits = relation(*block, used)
            worse = block[1].rows
            return np.concatenate([better, worse[unpack(np.bitwise_or.reduce(bits), len(worse))]])

        consistent = np.ones(len(self.table), bool)
        for rows in spread(involved, self._pairs.blocks, len(self.table)):
            consistent[rows] = False
        return consistent

    def among(self, rows: np.ndarray) -> list[int]:
        """The family's sets for all pairs of these cases."""
        ranks, consistent = self.table.ranks[rows], self.consistent[rows]
        better, worse = np.nonzero((ranks[:, None] > ranks) & (consistent[:, None] | consistent))
        return as_integers(self._shortfalls(rows[better], rows[worse]))

    def missed_by(self, subset: int, spend: Callable[[int], None]) -> list[int]:
        """A few small sets of the family that the subset misses; none if it keeps the quality."""
        used = self._criteria(subset)
        for below, above in self._pairs.blocks:
            spend(10 + len(below.rows) * len(used) // 128)
            better, bits = relation(below, above, used)
            if not len(better):
                continue
            bits[~self.consistent[better]] &= pack(self.consistent[None, above.rows])
            wrong = np.flatnonzero(bits.any(axis=1))
            if len(wrong):
                wrong = wrong[:: len(wrong) // _SAMPLED_CASES + 1]
                x, y = np.nonzero(unpack(bits[wrong], len(above.rows)))
                spend(100 + len(x) // 8)
                sets = self._shortfalls(better[wrong[x]], above.rows[y])
                return as_integers(sets[np.bitwise_count(sets).sum(axis=1).argsort(kind="stable")[:_LESSONS]])
        return []

    def _shortfalls(self, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        x, y = self.table.values[better], self.table.values[worse]
        return pack((self._gains & (y < x)) | (self._costs & (y > x)))

    def _marks(self, columns: np.ndarray) -> np.ndarray:
        return np.bincount(columns, minlength=len(self.table.attributes)) > 0

    def _criteria(self, subset: int) -> np.ndarray:
        return self._pairs.criteria(np.array([(subset >> column) & 1 for column in range(len(self._gains))]))
