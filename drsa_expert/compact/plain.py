"""Learning a plain page: a few rules for the bad classes, without weights. The worst fired rule wins.

The class limits are taken from the worst up. Each case has a *gain*: what it is worth that some rule fires on it.
That is positive for a case at or below the limit, and negative for a better one. The search wants the boxes that
together cover the most gain, less a *price* for each condition.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from drsa_expert.compact.cuts import AT_LEAST, AT_MOST, EQUAL, MISSING, BinnedTable, Box, without
from drsa_expert.compact.weighted import PageOptions
from drsa_expert.core.kernels import kernel
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Admit, Rule, attribute_names, logic

_MAX_RULES = 12
"""A plain page is at most this long, unless it has more class limits than that."""
_MAX_CONDITIONS = 3
_OPENINGS = 3
"""How many first conditions are tried for a rule: the best one alone need not be part of the best pair."""
_TEACHER_SHARE = 0.2
_LEAST_PRICE = 0.5
_PRICE_PER_NOISE = 0.25
_SURCHARGE = 0.4
"""A further condition costs this much more than the first, since it is likelier to be luck."""
_PRICES_PER_QUANTITY = 2.0
_BACKING = 0.3
"""The share of its gain that a case keeps in the search, once a rule for a worse class covers it."""
_INERTIA = 0.75
"""What a change to an earlier page must gain, in prices of a condition."""
_TINY = 1e-9

Boxes = tuple[Box, ...]


def induce_plain(teacher: RuleBase, options: PageOptions, start: Sequence[Rule] = ()) -> RuleBase:
    """A plain page on the cases of a weighted one, from the attributes that this or the rules of `start` use.

    It is fitted to a blend of the labels and the teacher's chances, so that it chases no single case.
    """
    table, (kept, admit, max_rules, costs) = teacher.table, options
    useful = attribute_names([*teacher.rules, *start])
    for attribute in table.attributes:
        if attribute.derivation and attribute.name in useful:
            useful |= {attribute.derivation.left, attribute.derivation.right}
    grid, taken = BinnedTable(table.project(useful)), set(map(logic, kept))

    def is_welcome(rule: Rule) -> bool:
        return logic(rule) not in taken and (admit is None or admit(rule))

    # Cases × classes: what it is worth to give a case that class. The chances have the costs in their odds already.
    chances, labels = teacher.classify(table.values).scores, np.diag(costs)[table.ranks]
    expected = chances / (chances / costs).sum(axis=1, keepdims=True)
    worth = (labels + _TEACHER_SHARE * (expected - labels)) * table.counts[:, None]
    worth /= worth.sum(axis=1).mean()

    unweighted = tuple(replace(rule, weight=None) for rule in kept)
    page = RuleBase(table, unweighted, otherwise=int(table.ranks.max()))
    ranks = np.unique(table.ranks)[:-1].tolist()
    room = (max(_MAX_RULES, len(ranks)) if max_rules is None else max_rules) - len(kept)
    for done, rank in enumerate(ranks):
        below, above = worth[:, : rank + 1].sum(axis=1), worth[:, rank + 1 :].sum(axis=1)
        caught = page.classify(table.values).scored <= rank
        limit = _ClassLimit(
            grid,
            rank,
            gains=~caught * (below - above),
            backing=caught * _BACKING * (below - above).clip(min=0),
            votes=np.where(table.ranks <= rank, 1, -1) * costs[table.ranks] * table.counts,
            # Luck grows with the root of the number of doubtful cases.
            price=_LEAST_PRICE + _PRICE_PER_NOISE * math.sqrt(np.minimum(below, above).sum()),
            operators=grid.operators(upward=False),
            admit=is_welcome,
            covers=lru_cache(64)(grid.covers),
        )
        # Each later limit is left one rule, unless that would leave none for this worse one.
        most = min(room, max(1, room - (len(ranks) - 1 - done)))
        boxes = limit.boxes([rule for rule in start if (rule.relation, rule.rank) == ("<=", rank)], most)
        if limit.gains.sum() > max(limit.covered_gain(boxes) - limit.price * _length(*boxes), 0.0):
            return replace(page, otherwise=rank)  # Giving this class to all remaining cases does as well.
        page, room = replace(page, rules=(*page.rules, *map(limit.rule, boxes))), room - len(boxes)
    return page


def _length(*boxes: Box) -> float:
    """The length of some rules, in prices."""
    return sum(len(box) + _SURCHARGE * (len(box) - 1) for box in boxes)


@dataclass(frozen=True, eq=False)
class _ClassLimit:
    """Learns the rules that conclude "the class of `rank`, or worse"."""

    grid: BinnedTable
    rank: int
    gains: np.ndarray
    """0 for a case that an earlier rule already gives this class or a worse one."""
    backing: np.ndarray
    """What those cases gain in the search: a rule that covers them too is likelier to name the cause."""
    votes: np.ndarray
    """From the labels alone. A rule is right more often than not if it covers more than 0 of them."""
    price: float
    operators: np.ndarray
    admit: Admit
    covers: Callable[[Box], np.ndarray]

    def boxes(self, earlier: Sequence[Rule], most: int) -> Boxes:
        """Up to `most` rules: the earlier ones continued, unless starting over gains clearly more."""
        boxes = self._afresh(most)
        if continued := self._continued(earlier, most):
            # Rules that are known cost the reader nothing new, so only what they gain is compared.
            ahead = self.covered_gain(boxes) - self.covered_gain(continued)
            if ahead <= _INERTIA * self.price * (1 + _length(*boxes)):
                boxes = continued
        return tuple(filter(self._admits, boxes))

    def rule(self, box: Box) -> Rule:
        """The rule that has these conditions."""
        return Rule(self.grid.conditions(box), "<=", self.rank)

    def covered_gain(self, boxes: Boxes) -> float:
        """The gain of the cases that any of the boxes covers."""
        return float(self.gains.sum() - self._left_by(boxes, self.gains).sum())

    def _afresh(self, most: int) -> Boxes:
        """New rules. They use derived quantities only where that gains clearly more than the inputs do."""
        boxes, attributes = self._extended((), most), self.grid.table.attributes
        derived = [column for column, attribute in enumerate(attributes) if attribute.derivation]
        used = {cut.column for box in boxes for cut in box if cut.column in derived}
        if not used:
            return boxes
        simple = self._barring(derived)._extended((), most)
        prices = _length(*boxes) - _length(*simple) + _PRICES_PER_QUANTITY * len(used)
        return boxes if self.covered_gain(boxes) - self.covered_gain(simple) > self.price * prices else simple

    def _continued(self, earlier: Sequence[Rule], most: int) -> Boxes:
        """The earlier rules that still gain, adjusted where that pays, and new ones that clearly pay."""

        def adjusted(box: Box, own: np.ndarray) -> Box | None:
            box = self._settled(box, own)
            return box if own @ self.covers(box) > 0 and self._admits(box) else None

        boxes = self._revised(tuple(filter(None, map(self.grid.box, earlier)))[:most], self.gains, adjusted)
        return replace(self, price=(1 + _INERTIA / 2) * self.price)._extended(boxes, most) if boxes else ()

    def _extended(self, given: Boxes, most: int) -> Boxes:
        """The given rules, and after them as many more as earn their price."""
        gains = self._left_by(given, self.gains)
        backed = gains + self.backing
        found: Boxes = ()
        # One box more than there is room for, since one may turn out to be mere backing.
        while len(given + found) <= most and (box := self._best_box(self._left_by(found, backed))):
            found += (box,)
        if len(found) > 1:
            found = self._revised(found, backed, self._regrown)
        exact: Boxes = ()
        for box in found:
            exact += (self._settled(box, self._left_by(exact, gains)),)
        # A later rule may have only patched an earlier one's coarse threshold, and be needless now.
        return (given + self._revised(exact, gains, self._trimmed))[:most]

    def _revised(
        self, boxes: Boxes, gains: np.ndarray, revise: Callable[[Box, np.ndarray], Box | None]
    ) -> Boxes:
        """Each box, from the last, changed or dropped by `revise` in view of the gains that the others leave it."""
        for place in reversed(range(len(boxes))):
            box = revise(boxes[place], self._left_by(without(boxes, place), gains))
            boxes = (*boxes[:place], box, *boxes[place + 1 :]) if box else without(boxes, place)
        return boxes

    def _regrown(self, box: Box, gains: np.ndarray) -> Box | None:
        """An early box was cut to serve alone. Now that it has company, it may be better narrower, or gone."""
        grown = self._grown(box, gains)
        if self._profit(grown, gains) <= 0:
            return None
        return grown if self._admits(grown) else box

    def _trimmed(self, box: Box, gains: np.ndarray) -> Box | None:
        """The box without the conditions that don't earn their price on the exact values; None if it does not."""
        box = self._settled(box, gains)
        while len(box) > 1:
            shorter = [self._settled(without(box, place), gains) for place in range(len(box))]
            best = max(shorter, key=lambda each: self._profit(each, gains))
            if self._profit(best, gains) < self._profit(box, gains) or not self._admits(best):
                break
            box = best
        return box if self._profit(box, gains) > 0 else None

    def _settled(self, box: Box, gains: np.ndarray) -> Box:
        """The box with each threshold short, and where it covers the most gain."""
        for place, cut in enumerate(box):
            others = self.covers(without(box, place))
            moved = self.grid.moved(cut, gains, others, _INERTIA * self.price)
            box = (*box[:place], self.grid.shortened(moved, others & (gains != 0)), *box[place + 1 :])
        return box

    def _best_box(self, gains: np.ndarray) -> Box | None:
        """The admitted box with the most profit, if any has some."""
        if gains[gains > 0].sum() <= self.price:
            return None
        balanced, operators = _balanced(gains), self.operators.copy()
        openings = [self._with_best_cut((), gains, operators)]
        while len(openings) <= _OPENINGS and (opening := self._with_best_cut((), balanced, operators)):
            openings.append(opening)
            operators[opening[0].column] = 0
        grown = [self._grown(opening, gains) for opening in dict.fromkeys(openings) if opening]
        best = max(grown, key=lambda box: self._profit(box, gains), default=None)
        if not best or self._profit(best, gains) <= 0:
            return None
        if self._admits(best):
            return best
        blamed = next((cut for cut in best if not self._admits((cut,))), best[0])
        return self._barring([blamed.column])._best_box(gains)

    def _grown(self, box: Box, gains: np.ndarray) -> Box:
        """The most profitable box on the way from this one to `_MAX_CONDITIONS` conditions."""
        stages = [self._improved(box, gains)]
        while len(box) < _MAX_CONDITIONS:
            inside = gains * self.covers(box)
            if -inside[inside < 0].sum() <= self.price:
                break  # No further condition could earn its price.
            longer = self._with_best_cut(box, _balanced(inside), self.operators)
            if longer == box:
                break
            box = (*box, longer[0])
            stages.append(self._improved(box, gains))
        return max(stages, key=lambda stage: self._profit(stage, gains))

    def _improved(self, box: Box, gains: np.ndarray) -> Box:
        """The box with each condition chosen again in the light of the others, or dropped. A lone one only moves."""
        if len(box) == 1:
            only = np.zeros_like(self.operators)
            only[box[0].column] = box[0].operator & ~EQUAL
            return self._with_best_cut((), gains, only) or box
        for _ in box:
            # The newest condition was chosen on balanced gains, so it is the first to be chosen again.
            box = self._with_best_cut(box[:-1], gains, self.operators) or box
        return tuple(sorted(box))

    def _with_best_cut(self, box: Box, gains: np.ndarray, operators: np.ndarray) -> Box:
        """The box after the further condition that adds most to its gain, if any does."""
        columns = self.grid.codes, self.grid.sizes, operators
        column, operator, code = _best_cut(columns, self.covers(box), gains, bool(box))
        return (self.grid.cut(column, operator, code), *box) if operator else box

    def _barring(self, columns: list[int]) -> "_ClassLimit":
        operators = self.operators.copy()
        operators[columns] = 0
        return replace(self, operators=operators)

    def _left_by(self, boxes: Boxes, gains: np.ndarray) -> np.ndarray:
        """The gains, with 0 for the cases that the boxes cover."""
        for box in boxes:
            gains = gains * ~self.covers(box)
        return gains

    def _profit(self, box: Box, gains: np.ndarray) -> float:
        return float(gains @ self.covers(box)) - self.price * _length(box)

    def _admits(self, box: Box) -> bool:
        return self.votes @ self.covers(box) > _TINY and self.admit(self.rule(box))


def _balanced(gains: np.ndarray) -> np.ndarray:
    """Gains with the positive ones scaled to weigh as much as the negative ones.

    Bad cases are rare, so one condition alone seldom gains. On these gains, any that gathers them does.
    """
    positive, negative = gains[gains > 0].sum(), -gains[gains < 0].sum()
    return np.where(gains > 0, gains * (negative / positive), gains) if positive and negative else gains


@kernel
def _best_cut(columns: tuple, covered: np.ndarray, gains: np.ndarray, adds: bool) -> tuple[int, int, int]:
    """The column, operator and bin that keep most gain of the `covered` cases; the operator is 0 if none gains.

    If the cut `adds` to others, it must also gain more than they do without it.
    """
    codes, sizes, operators = columns
    rows, count, present = np.empty(len(gains), np.int64), 0, 0.0
    for row in range(len(gains)):
        if covered[row] and gains[row] != 0:
            rows[count], count, present = row, count + 1, present + gains[row]
    most, best = present if adds and present > 0 else 0.0, (0, 0, 0)
    sums = np.empty(MISSING + 1)
    for column in range(len(sizes)):
        if not operators[column]:
            continue
        size = sizes[column]
        for code in range(size):
            sums[code] = 0.0
        for row in rows[:count]:
            sums[codes[column, row]] += gains[row]
        for operator in (AT_LEAST, AT_MOST, EQUAL):
            if operators[column] & operator:
                total = 0.0
                for step in range(size if operator == EQUAL else size - 1):
                    code = size - 1 - step if operator == AT_LEAST else step
                    total = sums[code] if operator == EQUAL else total + sums[code]
                    if total > most + _TINY:
                        most, best = total, (column, operator, code)
    return best
