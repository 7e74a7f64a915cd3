"""Conflicts: pairs of cases that break dominance, and the fewest cases whose removal ends them all."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from drsa_expert import limits
from drsa_expert.core.bits import as_integers, elements
from drsa_expert.core.dominance import TILE, Criteria, relation, tiles
from drsa_expert.table import DecisionTable


@dataclass(frozen=True)
class Conflicts:
    """The pairs of a table's cases in which one dominates the other yet has the worse class."""

    count: int
    pairs: list[tuple[int, int]]
    """The row that dominates yet has the worse class, and the other row. Widest gap in class first."""
    remeasure: list[int]
    """A smallest set of rows whose removal makes the table consistent."""
    exact: bool
    """False where missing values take part: `remeasure` still ends all conflicts, but may be too large."""


def find_conflicts(table: DecisionTable, limit: int = 50) -> Conflicts:
    """The conflicts of a table, with the worst `limit` pairs listed."""
    limits.check_rows(len(table), limits.CONFLICT_ROWS, "the search for conflicts", "look at a part of it")
    # Within a class the strongest first: the matching then tries the least sought cases first.
    rows = np.lexsort((-Criteria(table).codes.sum(axis=0), table.ranks))
    above = _dominators(table.take(rows))
    pairs = [(int(rows[y]), int(rows[x])) for y, x in _worst(above, table.ranks[rows], limit)]
    involved = sum(1 << case for case, others in enumerate(above) if others)
    for others in above:
        involved |= others
    exact = not np.isnan(table.values[rows[list(elements(involved))]]).any()
    removed = involved & ~largest_antichain(above)
    remeasure = sorted(rows[list(elements(removed))].tolist())
    return Conflicts(sum(others.bit_count() for others in above), pairs, remeasure, exact)


def _dominators(table: DecisionTable) -> list[int]:
    """For each case of a table sorted by class, the worse cases that dominate it, as an integer's bits."""
    criteria, everyone = Criteria(table), np.arange(len(table))
    used = np.arange(len(criteria.columns))
    worse_cases = np.searchsorted(table.ranks, table.ranks)
    uppers = tiles(criteria, everyone, above=True)
    above: list[int] = []
    for below in tiles(criteria, everyone, above=False):
        reached = uppers[: math.ceil(worse_cases[below.rows[-1]] / TILE)]
        words = np.zeros((len(below.rows), len(reached) * TILE // 64), np.uint64)
        for tile in reached:
            found, bits = relation(below, tile, used)
            start = tile.rows[0] // 64
            words[found - below.rows[0], start : start + bits.shape[1]] = bits
        sizes = worse_cases[below.rows].tolist()
        above += [others & ((1 << size) - 1) for others, size in zip(as_integers(words), sizes, strict=True)]
    return above


def _worst(above: list[int], ranks: np.ndarray, limit: int) -> list[tuple[int, int]]:
    """Pairs by falling gap in class; within a gap, first those of the cases that the most others dominate."""
    starts = np.searchsorted(ranks, np.arange(ranks.max(initial=0) + 2)).tolist()
    members = [(1 << stop) - (1 << start) for start, stop in pairwise(starts)]
    dominated = sorted((x for x, others in enumerate(above) if others), key=lambda x: -above[x].bit_count())
    pairs = (
        (y, x)
        for gap in range(len(members) - 1, 0, -1)
        for x in dominated
        if ranks[x] >= gap
        for y in elements(above[x] & members[ranks[x] - gap])
    )
    return list(islice(pairs, limit))


def largest_antichain(above: list[int]) -> int:
    """The most unrelated elements of a partial order, as bits, from a maximum matching (Dilworth, König).

    Bit y of `above[x]` says that y is above x. At a bit for each pair, hundreds of millions of conflicts fit in
    memory. If the relation is not transitive, the elements are unrelated but maybe not the most.
    """
    everyone = (1 << len(above)) - 1
    partner: dict[int, int] = {}  # upper element -> the lower one matched to it
    # The most constrained first, so that few matches have to be undone.
    single = sorted(range(len(above)), key=lambda x: above[x].bit_count())
    free = everyone
    while True:
        unseen, unmatched = everyone, []
        for x in single:
            taken, unseen = _augment(x, above, partner, free, unseen)
            free ^= taken
            if not taken:
                unmatched.append(x)
        if len(unmatched) == len(single):
            break
        single = unmatched
    # The last round saw all that alternating paths reach from the unmatched elements.
    reached = [*single, *(partner[y] for y in elements(everyone ^ unseen))]
    return sum(1 << x for x in reached) & unseen


def _augment(
    start: int, above: list[int], partner: dict[int, int], free: int, unseen: int
) -> tuple[int, int]:
    """Match `start` along an alternating path. Returns the bit of the element taken (or 0), and `unseen`."""
    lowers, uppers = [start], []
    while lowers:
        if ends := above[lowers[-1]] & free:
            uppers.append(ends.bit_length() - 1)
            partner.update(zip(uppers, lowers, strict=True))
            return 1 << uppers[-1], unseen
        if steps := above[lowers[-1]] & unseen:
            uppers.append(steps.bit_length() - 1)
            unseen ^= 1 << uppers[-1]
            lowers.append(partner[uppers[-1]])
        else:
            lowers.pop()
            del uppers[-1:]
    return 0, unseen
