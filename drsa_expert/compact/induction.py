"""From a decision table to a weighted rule base, with its numbers as they are printed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.page import Page
from drsa_expert.compact.selection import EXTRA_ROUNDS, cover, select
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Rule, logic
from drsa_expert.core.weights import points
from drsa_expert.table import DecisionTable

DEFAULT_MAX_RULES = 38
_SHRINKAGES = np.linspace(1.0, 0.3, 15)
_HALF_PAGE = DEFAULT_MAX_RULES // 2
"""The most rules learned from half of the cases."""
_LEAST_WEIGHT = 0.1
_CERTAIN = 10.0
"""A kept weight counts up to this while learning; beyond it, its few wrong cases would drown the loss."""

Admit = Callable[[Rule], bool]


def induce_compact(
    table: DecisionTable,
    *,
    max_rules: int | None = None,
    miss_costs: Sequence[float] | None = None,
    kept: Sequence[Rule] = (),
    admit: Admit | None = None,
    derive: bool = False,
    start: Sequence[Rule] = (),
    shrinkage: float | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> RuleBase:
    """Learn a page of weighted rules.

    `kept` rules come first in the result, unchanged, and count toward `max_rules`. No learned rule fails
    `admit`. `miss_costs`, one per class from the worst, multiply the classes' odds.
    """
    tilt = _tilt(miss_costs, table.n_classes)
    most = max(0, (DEFAULT_MAX_RULES if max_rules is None else max_rules) - len(kept))
    fired = RuleBase(table, tuple(kept)).fire(table.values, missing_fires=False)
    scoring = [
        replace(rule, weight=0.0 if rule.written else min(rule.weight or 0.0, _CERTAIN)) for rule in kept
    ]
    offset = points(fired, scoring, np.zeros(table.n_classes), table.n_classes, ordered=False)
    admit = _without_copies(kept, admit) if kept else admit
    halves = _halves(table) if shrinkage is None else ()
    total = most + EXTRA_ROUNDS + len(halves) * (min(most, _HALF_PAGE) + EXTRA_ROUNDS)
    rounds = count()

    def tick() -> None:
        if progress:
            progress(next(rounds), total)

    grid = Grid(table)
    shrinkage = shrinkage or _shrinkage(grid, offset, halves, most, tick)
    # Dividing here lets the kept weights come out of the shrinking as they went in.
    page = Page(grid, offset / shrinkage, admit)
    select(page, most, tick)
    cover(page, most, fired.sum(axis=1) > 0)
    rules = [
        replace(page.rule(rule), weight=max(_LEAST_WEIGHT, _short(shrinkage * weight)))
        for rule, weight in zip(page.rules, page.fit.rule_weights, strict=True)
    ]
    rules.sort(key=lambda rule: (rule.relation in (">=", "!="), rule.rank, -(rule.weight or 0.0)))
    intercepts = shrinkage * page.intercepts + (np.diff(tilt) if table.ordered else tilt)
    if progress:
        progress(total, total)
    return RuleBase(table, (*kept, *rules), tuple(map(_short, intercepts)))


def _tilt(miss_costs: Sequence[float] | None, n_classes: int) -> np.ndarray:
    costs = np.ones(n_classes) if miss_costs is None else np.array(miss_costs, float)
    if costs.shape != (n_classes,) or not (np.isfinite(costs) & (costs > 0)).all():
        raise ValueError(f"miss_costs needs a number above 0 for each of the {n_classes} classes.")
    return np.log(costs)


def _without_copies(kept: Sequence[Rule], admit: Admit | None) -> Admit:
    taken = set(map(logic, kept))
    return lambda rule: logic(rule) not in taken and (admit is None or admit(rule))


def _halves(table: DecisionTable) -> tuple[np.ndarray, ...]:
    """Two row masks that share no group and are alike in their classes; none without two groups."""
    if table.groups is None:
        return ()
    _, group, sizes = np.unique(table.groups, return_inverse=True, return_counts=True)
    place = np.argsort(np.argsort(np.bincount(group, table.ranks) / sizes, kind="stable"))
    odd = place[group] % 2 == 1
    return (odd, ~odd) if odd.any() else ()


def _shrinkage(
    grid: Grid, offset: np.ndarray, halves: Sequence[np.ndarray], most: int, tick: Callable[[], None]
) -> float:
    """The factor on all points that makes one half's rules give the truest chances on the other half.

    Cases of one group repeat each other, so rules look surer on them than they prove on a new group.
    """
    table, likelihood = grid.table, np.zeros(len(_SHRINKAGES))
    for half in halves:
        page = Page(grid.take(half), offset[half])
        select(page, min(most, _HALF_PAGE), tick)
        rows = ~half & np.isin(table.ranks, table.ranks[half])
        held_out = offset[rows] + page.points(grid.take(rows))
        scaled = held_out[:, :, None] * _SHRINKAGES
        chances = scaled - np.logaddexp.reduce(scaled, axis=1, keepdims=True)
        likelihood += chances[np.arange(len(held_out)), table.ranks[rows]].sum(axis=0)
    return float(_SHRINKAGES[likelihood.argmax()])


def _short(number: float) -> float:
    return round(float(number), 1) + 0.0
