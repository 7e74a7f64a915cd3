"""From a decision table to a plain page, one class limit at a time from the worst class up."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule, logic
from drsa_expert.plain.search import Box, Search, length
from drsa_expert.plain.thresholds import as_box, as_conditions, holds, off_the_values, settled
from drsa_expert.table import DecisionTable

MAX_RULES = 12
"""A plain page is at most this long, unless it has more class limits than that."""

_TEACHER_SHARE = 0.2
_LEAST_PRICE = 0.5
_PRICE_PER_NOISE = 0.25
_BACKING = 0.3
"""The share of its gain that a case keeps in the search, once a rule for a worse class covers it."""
_PRICES_PER_QUANTITY = 2.0
_INERTIA = 0.75
"""What a change to an earlier page must gain, in prices of a condition."""

Conditions = tuple[Condition, ...]


def induce_plain(
    table: DecisionTable,
    chances: np.ndarray,
    *,
    attributes: Collection[str] | None = None,
    kept: Sequence[Rule] = (),
    start: Sequence[Rule] = (),
    admit: Callable[[Rule], bool] | None = None,
    max_rules: int | None = None,
    miss_costs: Sequence[float] | None = None,
) -> RuleBase:
    """Learn a plain page.

    `chances` (cases × classes) is a richer model's opinion of each case. The rules are fitted to a blend of
    that and the labels, so they don't chase single cases. Only `attributes` are used, if given. `kept` rules
    come first in the result, and count toward `max_rules`. Rules of `start` stay as far as the cases allow.
    No learned rule fails `admit`. `miss_costs`, one per class from the worst, multiply the classes' odds.
    """
    kept = [replace(rule, weight=None) for rule in kept]
    page = RuleBase(table, tuple(kept), otherwise=int(table.ranks.max()))  # This checks the kept rules.
    worth = _worth(table, chances, miss_costs)
    limits = np.unique(table.ranks)[:-1].tolist()
    room = (max(MAX_RULES, len(limits)) if max_rules is None else max_rules) - len(kept)
    taken = set(map(logic, kept))

    by_label = _worth(table, None, miss_costs)

    def admitted(rule: Rule) -> bool:
        covered = by_label[holds(table, rule.conditions)]
        mostly_right = covered[:, : rule.rank + 1].sum() > covered[:, rule.rank + 1 :].sum()
        return mostly_right and logic(rule) not in taken and (admit is None or admit(rule))

    grid = Grid(table if attributes is None else table.project(attributes))
    for done, rank in enumerate(limits):
        gains = worth[:, : rank + 1].sum(axis=1) - worth[:, rank + 1 :].sum(axis=1)
        caught = page.classify(table.values).scored <= rank
        limit = _Limit(grid, rank, gains, caught, _price(worth, rank), admitted)
        # Each later limit is left one rule, unless that would leave none for this worse one.
        most = min(room, max(1, room - (len(limits) - 1 - done)))
        rules = limit.rules([rule for rule in start if (rule.relation, rule.rank) == ("<=", rank)], most)
        if limit.is_better_for_all(rules):
            return replace(page, otherwise=rank)
        page, room = replace(page, rules=(*page.rules, *rules)), room - len(rules)
    return page


def _worth(
    table: DecisionTable, chances: np.ndarray | None, miss_costs: Sequence[float] | None
) -> np.ndarray:
    """Cases × classes: what it is worth to give the case that class. A case is worth 1 on average."""
    worth = np.eye(table.n_classes)[table.ranks]
    if miss_costs is not None:
        worth *= miss_costs
    if chances is not None:
        # The chances have the costs in their odds already, so this is the case's expected cost.
        cost = 1.0 if miss_costs is None else 1 / (chances / miss_costs).sum(axis=1, keepdims=True)
        worth += _TEACHER_SHARE * (chances * cost - worth)
    if table.weights is not None:
        worth *= table.weights[:, None]
    return worth / worth.sum(axis=1).mean()


def _price(worth: np.ndarray, rank: int) -> float:
    """What a condition must gain at a limit. Luck grows with the root of the number of doubtful cases."""
    doubtful = np.minimum(worth[:, : rank + 1].sum(axis=1), worth[:, rank + 1 :].sum(axis=1)).sum()
    return _LEAST_PRICE + _PRICE_PER_NOISE * math.sqrt(doubtful)


class _Limit:
    """Learns the rules that conclude "the class of `rank`, or worse".

    `caught` marks the cases that an earlier rule already gives this class or a worse one.
    """

    def __init__(
        self,
        grid: Grid,
        rank: int,
        gains: np.ndarray,
        caught: np.ndarray,
        price: float,
        admit: Callable[[Rule], bool],
    ) -> None:
        self._grid, self._table, self._rank = grid, grid.table, rank
        self._gains, self._price, self._admit = np.where(caught, 0.0, gains), price, admit
        # A rule that also covers the worse cases is likelier to name the cause, and backs up their rules.
        self._backing = np.where(caught, _BACKING * gains.clip(min=0), 0.0)

    def rules(self, earlier: Sequence[Rule], most: int) -> list[Rule]:
        """Up to `most` rules: the earlier ones continued, unless starting over gains clearly more."""
        page = self._afresh(most)
        if continued := self._continued(earlier, most):
            # Rules that are known cost the reader nothing new, so only what they gain is compared.
            ahead = self._covered_gain(page) - self._covered_gain(continued)
            if ahead <= _INERTIA * self._price * (1 + sum(map(length, page))):
                page = continued
        rules = [self._rule(conditions) for conditions in page]
        return [rule for rule in rules if self._admit(rule)]

    def is_better_for_all(self, rules: Sequence[Rule]) -> bool:
        """Whether giving this class to every remaining case does as well as the rules, at their price."""
        return self._gains.sum() > max(self._profit([rule.conditions for rule in rules]), 0.0)

    def _afresh(self, most: int) -> list[Conditions]:
        """New rules. They use derived quantities only where that gains clearly more than the inputs do."""
        page = self._extended([], most, self._price)
        derived = {attribute.name for attribute in self._table.attributes if attribute.derivation}
        used = derived & {condition.attribute for conditions in page for condition in conditions}
        if not used:
            return page
        simple = self._extended([], most, self._price, without=derived)
        ahead = self._profit(page) - self._profit(simple)
        return page if ahead > _PRICES_PER_QUANTITY * self._price * len(used) else simple

    def _continued(self, earlier: Sequence[Rule], most: int) -> list[Conditions]:
        """The earlier rules that still gain, adjusted where that pays, and new ones that clearly pay."""
        page = [rule.conditions for rule in earlier if self._table.can_test(rule.conditions)]
        page = [conditions for conditions in page if as_box(self._grid, conditions)][:most]
        for index in reversed(range(len(page))):
            own = self._left_by(page[:index] + page[index + 1 :])
            page[index] = self._settled(page[index], own, inertia=_INERTIA * self._price)
            if own[holds(self._table, page[index])].sum() <= 0 or not self._admit(self._rule(page[index])):
                del page[index]
        return self._extended(page, most, (1 + _INERTIA / 2) * self._price) if page else []

    def _extended(
        self, given: list[Conditions], most: int, price: float, without: Collection[str] = ()
    ) -> list[Conditions]:
        """The given rules, and after them as many more as earn that price, not using the attributes `without`."""
        search = Search(self._grid, price, self._admits_box, [self._table.position[name] for name in without])
        page = list(given)
        # One box more than there is room for, since one may turn out to be mere backing.
        for box in search.boxes(self._left_by(given) + self._backing, most - len(given) + 1):
            page.append(self._settled(as_conditions(self._grid, box), self._left_by(page)))
        # A later rule may have only patched an earlier one's coarse threshold, and be needless now.
        for index in reversed(range(len(given), len(page))):
            own = self._left_by(page[:index] + page[index + 1 :])
            page[index] = self._trimmed(self._settled(page[index], own), own, price)
            if own[holds(self._table, page[index])].sum() <= price * length(page[index]):
                del page[index]
        return page[:most]

    def _trimmed(self, rule: Conditions, gains: np.ndarray, price: float) -> Conditions:
        """A rule's conditions, without those that no longer earn their price on the exact values."""

        def profit(conditions: Conditions) -> float:
            return float(gains[holds(self._table, conditions)].sum()) - price * length(conditions)

        while len(rule) > 1:
            shorter = [self._settled(rule[:place] + rule[place + 1 :], gains) for place in range(len(rule))]
            best = max(shorter, key=profit)
            if profit(best) < profit(rule) or not self._admit(self._rule(best)):
                break
            rule = best
        return rule

    def _settled(self, rule: Conditions, gains: np.ndarray, inertia: float | None = None) -> Conditions:
        """A rule's conditions with their thresholds where they cover the most of the gains.

        With `inertia`, a threshold moves only if that gains more, or just enough to get off a case's value.
        """
        conditions = list(rule)
        for place, condition in enumerate(conditions):
            decided = gains * holds(self._table, conditions[:place] + conditions[place + 1 :])
            moved = settled(self._table, condition, decided)
            before, after = (decided[holds(self._table, [each])].sum() for each in (condition, moved))
            worth_moving = inertia is None or after - before > inertia
            conditions[place] = moved if worth_moving else off_the_values(self._table, condition)
        return tuple(conditions)

    def _left_by(self, page: Sequence[Conditions]) -> np.ndarray:
        gains = self._gains
        for conditions in page:
            gains = np.where(holds(self._table, conditions), 0.0, gains)
        return gains

    def _covered_gain(self, page: Sequence[Conditions]) -> float:
        return float(self._gains.sum() - self._left_by(page).sum())

    def _profit(self, page: Sequence[Conditions]) -> float:
        return self._covered_gain(page) - self._price * sum(map(length, page))

    def _admits_box(self, box: Box) -> bool:
        return self._admit(self._rule(as_conditions(self._grid, box)))

    def _rule(self, conditions: Conditions) -> Rule:
        return Rule(conditions, "<=", self._rank)
