"""Conflicts: pairs of cases that break dominance, and the fewest cases whose removal ends them all."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from drsa_expert import limits
from drsa_expert.core.antichain import largest_antichain
from drsa_expert.core.bits import as_integers, elements
from drsa_expert.core.criteria import Criteria
from drsa_expert.core.dominance import TILE, relation, tiles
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
    rows = np.lexsort((-Criteria.of(table).codes.sum(axis=0), table.ranks))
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
    criteria, everyone = Criteria.of(table), np.arange(len(table))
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
