"""Reducts: the minimal sets of attributes that keep the quality of approximation.

They are the minimal hitting sets of the discernibility family. The search holds only a part of that family. A
minimal hitting set of the part that keeps the quality is a reduct; one that does not shows what to add.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from drsa_expert.core.bits import elements, transpose
from drsa_expert.core.threads import Progress
from drsa_expert.reducts.discernibility import Discernibility
from drsa_expert.reducts.hitting import hitting_sets, minimal_sets
from drsa_expert.table import DecisionTable

_STEPS = 1_500_000
"""The bound on the search's work. A step takes a microsecond or two."""

_SEED_CASES = 160
"""The search starts from all pairs of this many cases; on a table no longer, that is the whole family."""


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
    search = _Search(family, sum(1 << table.position[name] for name in pins), progress)
    complete = search.run(limit)
    found = sorted((tuple(elements(subset)) for subset in search.reducts), key=lambda row: (len(row), row))
    reducts = [tuple(names[column] for column in row) for row in found[:limit]]
    counts = Counter(name for reduct in reducts for name in reduct)
    size = max(len(table), 1)
    conflicting = int(np.count_nonzero(~family.consistent))
    quality = (size - conflicting) / size
    without = dict.fromkeys(names, quality)
    # An attribute that some reduct does without has no effect.
    suspects = [column for column, name in enumerate(names) if counts[name] == len(reducts)]
    for column, conflicting in family.conflicting_without(suspects):
        without[names[column]] = (size - conflicting) / size
        search.show(column)
    search.show(len(names))
    core = tuple(name for name in names if without[name] < quality)
    return Reducts(reducts, core, complete, quality, without, {name: counts[name] for name in names})


class _Search:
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
            if all(members & smaller for members in self._sets) and (
                self._whole or not self._family.missed_by(smaller, self._spend)
            ):
                subset = smaller
        return subset
