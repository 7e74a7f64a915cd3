"""Reducts: the minimal sets of attributes that keep the quality of approximation.

They are the minimal hitting sets of the discernibility family. The search holds only a part of that family. A
minimal hitting set of the part that keeps the quality is a reduct; one that does not shows what to add.
Sets of attributes are integers, with a bit for each.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise, product
from operator import and_

import numpy as np

from drsa_expert.core.bits import as_integers, elements, pack, transpose, unpack
from drsa_expert.core.dominance import Criteria, Tile, relation, tiles
from drsa_expert.core.kernels import Progress, spread
from drsa_expert.table import DecisionTable

_STEPS = 1_500_000
"""The bound on the search's work. A step takes a microsecond or two."""

_SEED_CASES = 160
"""The search starts from all pairs of this many cases; on a table no longer, that is the whole family."""

_GROUP = 4
_SAMPLED_CASES = 64
_LESSONS = 32
"""How many of a failed subset's missed sets are handed back."""


@dataclass(frozen=True)
class Reducts:
    """The reducts that a search found, and each attribute's effect on the quality."""

    reducts: list[tuple[str, ...]]
    """Smallest first."""
    core: tuple[str, ...]
    """The attributes without which the quality falls. Exact even in a partial search; pins don't count."""
    complete: bool
    quality: float
    quality_without: dict[str, float]
    counts: dict[str, int]
    """How many of the listed reducts hold each attribute."""


def search_reducts(
    table: DecisionTable, *, pinned: Iterable[str] = (), limit: int = 25_000, progress: Progress | None = None
) -> Reducts:
    """All reducts or, past `limit` of them or the bound on work, the smallest met (always at least one).

    With `pinned`, the sets are minimal among those that hold these attributes.
    """
    names, pins = list(table.position), set(pinned)
    if strays := sorted(pins - set(names)):
        raise ValueError(f"{strays[0]!r} is pinned, but is not an attribute of the table.")
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    family = Discernibility(table)
    search = _ReductSearch(family, sum(1 << table.position[name] for name in pins), progress)
    complete = search.run(limit)
    found = sorted((tuple(elements(subset)) for subset in search.reducts), key=lambda row: (len(row), row))
    reducts = [tuple(names[column] for column in row) for row in found[:limit]]
    counts = Counter(name for reduct in reducts for name in reduct)
    size = max(len(table), 1)
    quality = (size - int(np.count_nonzero(~family.consistent))) / size
    without = dict.fromkeys(names, quality)
    # An attribute that some reduct does without has no effect.
    suspects = [column for column, name in enumerate(names) if counts[name] == len(reducts)]
    for column, conflicting in family.conflicting_without(suspects):
        without[names[column]] = (size - conflicting) / size
        search.show(column)
    search.show(len(names))
    core = tuple(name for name in names if without[name] < quality)
    return Reducts(reducts, core, complete, quality, without, {name: counts[name] for name in names})


class Discernibility:
    """The discernibility family, which on a long table is too large to list and so is asked for in parts.

    It has a set for each pair of a better case x and a worse case y, at least one of them consistent: the
    attributes on which y falls short of x.
    """

    def __init__(self, table: DecisionTable) -> None:
        self.table, self.everything = table, (1 << len(table.attributes)) - 1
        criteria, attributes = Criteria(table), np.arange(len(table.attributes))
        self._columns = criteria.columns.tolist()
        self._gains = np.isin(attributes, criteria.columns[criteria.signs > 0])
        self._costs = np.isin(attributes, criteria.columns[criteria.signs < 0])
        self._blocks: list[tuple[Tile, Tile]] = []  # tiles of one class, each with a tile of a worse class
        worse: list[Tile] = []
        by_class = [np.flatnonzero(table.ranks == rank) for rank in np.unique(table.ranks)]
        for previous, rows in pairwise(by_class):
            worse += tiles(criteria, previous, above=True)
            self._blocks += product(tiles(criteria, rows, above=False), worse)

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
        for rows in spread(involved, self._blocks, len(self.table)):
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
        for below, above in self._blocks:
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

    def _criteria(self, subset: int) -> np.ndarray:
        return np.flatnonzero([(subset >> column) & 1 for column in self._columns])


class _ReductSearch:
    """One search for reducts: the part of the family known so far, and the work spent."""

    def __init__(self, family: Discernibility, pinned: int, progress: Progress | None) -> None:
        self._family, self._pinned, self._progress = family, pinned, progress
        self._spent = 0
        self._sets: list[int] = []
        self._whole = len(family.table) <= _SEED_CASES
        self.reducts: set[int] = set()
        by_class = np.argsort(family.table.ranks, kind="stable")
        stride = max(math.ceil(len(by_class) / _SEED_CASES), 1)
        self._learn(family.among(by_class[::stride]))

    def run(self, limit: int) -> bool:
        """Fill `reducts`, and say whether they are all."""
        # Short rounds while candidates still fail, so that the family grows before much is spent on it.
        effort = _STEPS if self._whole else 4_000
        while self._spent < _STEPS:
            wanted = limit if self._whole else min(limit, effort // 64)
            steps = min(effort, max((_STEPS - self._spent) // (1 if self._whole else 2), 1))
            candidates, complete = hitting_sets(self._sets, wanted, steps, self._spend)
            if self._verify(candidates):
                if complete:
                    return True
                if self._whole or (wanted == limit and effort >= _STEPS):
                    break
                effort *= 4
        if not self.reducts:
            self.reducts.add(self._shrink())
        return False

    def show(self, attributes_done: int | None = None) -> None:
        """Progress: 100 parts for the search, then one for each attribute's effect on the quality."""
        if self._progress:
            done = min(self._spent * 100 // _STEPS, 100) if attributes_done is None else 100 + attributes_done
            self._progress(done, 100 + len(self._family.table.attributes))

    def _spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent % (_STEPS // 100) < steps:
            self.show()

    def _learn(self, sets: list[int]) -> None:
        """Add sets to the known part of the family, apart from those that a pinned attribute hits."""
        new = minimal_sets(members for members in sets if not members & self._pinned)
        self._sets = sorted([*self._sets, *new], key=int.bit_count)
        self._spend(len(new) * 2 + len(self._sets) // 4)

    def _verify(self, candidates: list[int]) -> bool:
        """Keep the candidates that are reducts and learn from the rest. Says whether all were reducts."""
        missed: list[int] = []
        for candidate in candidates:
            subset = candidate | self._pinned
            if self._whole or subset in self.reducts:
                self.reducts.add(subset)
            elif self._spent >= _STEPS:
                return False
            elif all(members & subset for members in missed):
                lessons = self._family.missed_by(subset, self._spend)
                missed += lessons
                if not lessons:
                    self.reducts.add(subset)
            self._spend(len(missed) // 64)
        if missed:
            self._learn(missed)
        return not missed

    def _shrink(self) -> int:
        """One reduct, by dropping attributes in turn, first those that the known sets need least."""
        need = Counter(dict(enumerate(holders.bit_count() for holders in transpose(self._sets))))
        subset = self._family.everything
        for column in sorted(elements(subset & ~self._pinned), key=lambda column: need[column]):
            smaller = subset & ~(1 << column)
            hits_known = all(members & smaller for members in self._sets)
            if hits_known and (self._whole or not self._family.missed_by(smaller, self._spend)):
                subset = smaller
        return subset


def minimal_sets(family: Iterable[int]) -> list[int]:
    """The sets that hold no other, smallest first. Whatever hits these hits the whole family."""
    sets = sorted(sorted(set(family)), key=int.bit_count)
    holders = transpose(sets)
    kept, left = [], (1 << len(sets)) - 1
    while left:
        kept.append(sets[next(elements(left))])
        left ^= reduce(and_, (holders[element] for element in elements(kept[-1])), left)
    return kept


def hitting_sets(
    family: list[int], wanted: int, steps: int, spend: Callable[[int], None]
) -> tuple[list[int], bool]:
    """The `wanted` smallest minimal hitting sets met in so many steps, and whether there are no others.

    This is the MMCS search of Murakami and Uno. The family comes smallest set first.
    `spend` is told of the steps as they are taken.
    """
    hits = transpose(family)
    found: list[int] = []
    largest, complete = len(hits), True
    # The chosen elements, the sets that each of them alone hits, the sets not hit, and the candidates.
    stack: list[tuple[int, list[int], int, int]] = [(0, [], (1 << len(family)) - 1, -1)]
    while stack and steps > 0:
        chosen, critical, unhit, candidates = stack.pop()
        if not unhit:
            found.append(chosen)
            if len(found) > 2 * wanted:  # from here on, look only for smaller ones
                found = sorted(found, key=int.bit_count)[:wanted]
                largest, complete = found[-1].bit_count() - 1, False
        elif len(critical) < largest:
            options = family[next(elements(unhit))] & candidates  # of the smallest set that is not hit
            cost = (1 + options.bit_count()) * (1 + len(critical) * len(family) // 32_768)
            steps -= cost
            spend(cost)
            branches = []
            for element in sorted(elements(options), key=lambda each: -(hits[each] & unhit).bit_count()):
                candidates &= ~(1 << element)
                alone, misses = hits[element] & unhit, ~hits[element]
                still = [sets & misses for sets in critical]
                if all(still):  # else an element already chosen would become needless
                    branches.append((chosen | (1 << element), [*still, alone], unhit & misses, candidates))
            stack += reversed(branches)
    return sorted(found, key=int.bit_count)[:wanted], complete and not stack and len(found) <= wanted
