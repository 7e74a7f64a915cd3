"""A weighted page while it is being learned: finding, adding, adjusting and dropping one rule.

The kernels that `grow` a rule hold a box as rows of column, operator and bin. Their `pull` has a row per case: the
slope and the curvature of the log likelihood along a push to the conclusion, and a vote that is positive where that
is true. A box is *honest* when its votes add up to more than zero.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drsa_expert.compact.cuts import AT_LEAST, AT_MOST, EQUAL, MISSING, BinnedTable, Box, without
from drsa_expert.compact.fitting import WeightFit, answers, second_opinion
from drsa_expert.core.kernels import inner_kernel, kernel
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Admit, Rule
from drsa_expert.table import DecisionTable

_BINS = 48
_FEW_CASES = 60
_WEIGHTLESS = 0.05
"""A weight below this would be printed as 0."""
_COPY = 0.95
"""Two rules are near copies if both fire on this share of the cases on which either does."""
_COPY_ON_SAME_COLUMNS = 0.8
"""The same for rules on the same attributes, which a reader takes for copies sooner.

It is measured on the cases left out if those are fewer: steps near one end of a scale are no copies."""
_TRIES_AFTER_A_COPY = 2
_INERTIA = 1.0
"""An earlier page's threshold stays while its log likelihood is within this of the best one's."""
_LEAST_USE = 0.3
"""A condition goes if the cases that it alone keeps out would cost less log likelihood than this."""

_MAX_CONDITIONS = 5
_SHORTLIST = 12
"""Only so many columns, the best on their own, are tried for the conditions after the first."""

Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Each column's bins by case, their number, the operators that it allows, and its `favour`: a factor on gains."""


class Conclusion(NamedTuple):
    """What a rule argues for: the yes (+1) or the no (-1) of a split. `fitting.py` explains splits."""

    split: int
    sign: int


class DraftRule:
    """A rule without its weight, and the cases on which it fires. It may be `inherited` from an earlier page."""

    def __init__(self, conclusion: Conclusion, box: Box, grid: BinnedTable, inherited: bool = False) -> None:
        self.conclusion, self.box, self.inherited = conclusion, box, inherited
        self.columns = [cut.column for cut in box]
        self.fires = grid.covers(box)
        self.signs = self.fires * np.int8(conclusion.sign)
        self.bits = int.from_bytes(np.packbits(self.fires).tobytes())
        """`fires` as the bits of a number, in which overlaps are quick to count."""
        self.covered = self.bits.bit_count()


class DraftPage:
    """Rules on a table, whose weights are kept fitted as rules come and go.

    `offset` has the points that each case's classes get from elsewhere. No rule of the page fails `admit`.
    """

    def __init__(
        self, table: DecisionTable, offset: np.ndarray | None = None, admit: Admit | None = None
    ) -> None:
        self.table, self.grid, self._admit = table, BinnedTable(table, _BINS), admit
        self.labels = np.eye(table.n_classes)[table.ranks]
        """Cases × classes: 1 for the true class."""
        self.truth = answers(self.labels, table.ordered)
        """Splits × cases: 1 where the true answer is yes."""
        self.unit = min(1.0, len(table) / _FEW_CASES)
        """The unit of every penalty. It shrinks on a tiny table, where no rule could pay the full price."""
        self._votes = table.counts * (self.truth - 0.5)
        self._prior = np.log(table.counts @ self.labels + 0.5)
        points = (np.zeros_like(self.labels) if offset is None else offset) + self._prior
        self.fit = WeightFit(points, table.ordered, self.labels, table.counts, self.unit)
        self.rules: list[DraftRule] = []
        self.outside: list[DraftRule] = []
        """Rules that stand beside the page, and that it must not copy."""
        # Of two unordered classes, "not this one" is better said as "the other".
        signs = (-1, 1) if table.ordered or table.n_classes > 2 else (1,)
        self.conclusions = [Conclusion(split, sign) for split in range(self.fit.n_splits) for sign in signs]
        self._operators = {sign: self.grid.operators(upward=sign > 0) for sign in signs}

    @cached_property
    def opinion(self) -> np.ndarray:
        """Cases × classes: the chances by `second_opinion`."""
        return second_opinion(self.grid, self.labels, self.table.counts)

    def blend(self, share: float) -> np.ndarray:
        """The labels, moved by this share of the way to the second opinion."""
        return self.labels + share * (self.opinion - self.labels)

    @property
    def intercepts(self) -> np.ndarray:
        """The starting values, one per split."""
        prior = np.diff(self._prior) if self.table.ordered else self._prior
        return self.fit.weights[: self.fit.n_splits] + prior

    def as_rule_base(self) -> RuleBase:
        """The page as it stands, with no number rounded."""
        weighted = zip(self.rules, self.fit.rule_weights, strict=True)
        rules = tuple(self._rule(draft.conclusion, draft.box, weight) for draft, weight in weighted)
        return RuleBase(self.table, rules, tuple(self.intercepts))

    def printed(self, draft: DraftRule, weight: float | None = None) -> Rule:
        """The rule with short thresholds and no needless condition. It fires on the same cases."""
        grid, box = self.grid, draft.box
        for place, cut in enumerate(draft.box):
            box = (*box[:place], grid.shortened(cut, grid.covers(without(box, place))), *box[place + 1 :])
        for place in reversed(range(len(box))):
            if len(box) > 1 and np.count_nonzero(grid.covers(without(box, place))) == draft.covered:
                box = without(box, place)
        return self._rule(draft.conclusion, box, weight)

    def drafts(self, rules: Iterable[Rule]) -> Iterator[DraftRule]:
        """Those of an earlier page's rules that could stand on this one."""
        for rule in rules:
            sign = 1 if rule.relation in (">=", "=") else -1
            conclusion, box = Conclusion(rule.rank - (rule.relation == ">="), sign), self.grid.box(rule)
            fits = self.table.ordered == (rule.relation in (">=", "<=")) and conclusion in self.conclusions
            if fits and box is not None:
                yield DraftRule(conclusion, box, self.grid, inherited=True)

    def search(
        self, conclusion: Conclusion, favour: np.ndarray, damping: float, price: float
    ) -> DraftRule | None:
        """The most promising rule for a conclusion that may go on the page. See `grow` for the arguments."""
        split, sign = conclusion
        pull = self.fit.pull(split, sign, self._votes[split])
        grid, operators, copies = self.grid, self._operators[sign].copy(), 0
        while copies <= _TRIES_AFTER_A_COPY:
            cuts = grow((grid.codes, grid.sizes, operators, favour), pull, damping, price).tolist()
            if not cuts:
                break
            found = DraftRule(conclusion, tuple(grid.cut(*cut) for cut in cuts), grid)
            if self._is_copy(found):
                operators[found.columns[0]] = 0
                copies += 1
            elif not self._admitted(found):
                alone = (DraftRule(conclusion, (cut,), grid) for cut in found.box)
                blamed = next((each for each in alone if not self._admitted(each)), found)
                operators[blamed.columns[0]] = 0
            else:
                return found
        return None

    def accepts(self, draft: DraftRule, instead_of: DraftRule | None = None) -> bool:
        """Whether a rule is right more often than not, is admitted, and copies no other."""
        split, sign = draft.conclusion
        honest = sign * (self._votes[split] @ draft.fires) > 0
        return honest and not self._is_copy(draft, instead_of) and self._admitted(draft)

    def add(self, draft: DraftRule) -> None:
        """Put a rule on the page."""
        self.rules.append(draft)
        self.fit.add(draft.conclusion.split, draft.signs)

    def remove(self, index: int) -> None:
        """Take a rule off the page."""
        del self.rules[index]
        self.fit.remove(index)

    def settle(self, index: int) -> None:
        """Move a rule's thresholds to where they fit best beside the other rules, and drop useless conditions."""
        grid, old, box = self.grid, self.rules[index], self.rules[index].box
        gains = self.fit.firing_gains(index, old.conclusion.sign)
        for place, cut in enumerate(old.box):
            moved = grid.moved(cut, gains, grid.covers(without(box, place)), _INERTIA)
            box = (*box[:place], moved, *box[place + 1 :])
        for place in reversed(range(len(box))):
            others = without(box, place)
            may_go = others and not old.inherited
            if may_go and gains @ (grid.covers(others) & ~grid.holds(box[place])) > -_LEAST_USE:
                box = others
        if box != old.box and self.accepts(new := DraftRule(old.conclusion, box, grid, old.inherited), old):
            self.rules[index] = new
            self.fit.replace(index, new.signs)

    def barring(self, columns: list[int]) -> "DraftPage":
        """A copy that has no rule on some columns, and will find none."""
        page = copy(self)
        page.fit, page.rules = copy(self.fit), list(self.rules)
        page._operators = {sign: allowed.copy() for sign, allowed in self._operators.items()}
        for allowed in page._operators.values():
            allowed[columns] = 0
        for index in reversed(range(len(self.rules))):
            if set(self.rules[index].columns) & set(columns):
                page.remove(index)
        return page

    def drop_weightless(self) -> None:
        """Drop the rules that the others leave nothing to say, or that point the wrong way."""
        while self.rules and self.fit.rule_weights.min() < _WEIGHTLESS:
            self.remove(int(self.fit.rule_weights.argmin()))

    def _is_copy(self, draft: DraftRule, instead_of: DraftRule | None = None) -> bool:
        # Two unordered classes have a split each, but those ask one question.
        splits = (0, 1) if self.table.n_classes == 2 else (draft.conclusion.split,)
        rivals = [other for other in self.rules + self.outside if other.conclusion.split in splits]
        return any(_alike(draft, other) for other in rivals if other is not instead_of)

    def _admitted(self, draft: DraftRule) -> bool:
        return self._admit is None or self._admit(self.printed(draft))

    def _rule(self, conclusion: Conclusion, box: Box, weight: float | None) -> Rule:
        conditions, (split, sign) = self.grid.conditions(box), conclusion
        if self.table.ordered:
            return Rule(conditions, ">=" if sign > 0 else "<=", split + (sign > 0), weight)
        return Rule(conditions, "=" if sign > 0 else "!=", split, weight)


def _alike(one: DraftRule, other: DraftRule) -> bool:
    """Whether two rules on one split are near copies, or mirror images: one fires where the other does not."""
    both = (one.bits & other.bits).bit_count()
    neither = len(one.fires) - one.covered - other.covered + both
    only_one, only_other = one.covered - both, other.covered - both
    if one.conclusion == other.conclusion:
        overlap, smaller_side, differ = both, min(both, neither), only_one + only_other
    else:
        overlap, smaller_side, differ = max(only_one, only_other), min(only_one, only_other), both + neither
    if smaller_side >= _COPY_ON_SAME_COLUMNS * (smaller_side + differ) and {*one.columns} == {*other.columns}:
        return True
    return overlap >= _COPY * (overlap + differ)


@inner_kernel
def _covered(codes: np.ndarray, box: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The cases that meet every condition of the box. They are written to the beginning of `rows`."""
    count = len(rows)
    for row in range(count):
        rows[row] = row
    for index in range(len(box)):
        column, operator, code = box[index, 0], box[index, 1], box[index, 2]
        first, last = 0 if operator == AT_MOST else code, MISSING - 1 if operator == AT_LEAST else code
        kept = 0
        for row in rows[:count]:
            rows[kept] = row
            kept += (first <= codes[column, row]) & (codes[column, row] <= last)
        count = kept
    return rows[:count]


@inner_kernel
def _best_conditions(
    columns: Columns, pull: np.ndarray, rows: np.ndarray, total: float, damping: float, found: tuple
) -> tuple[float, float]:
    """The gains of the best condition on the rows, and of the best honest one. `total` is the table's curvature.

    `found` gets those two conditions, and the best gain of each column in either direction: its merit. A column
    with a negative merit is passed over.
    """
    (codes, sizes, operators, favour), (best_cut, honest_cut, merits) = columns, found
    sums, best, honest, share = np.empty((MISSING + 1, 3)), 0.0, 0.0, 1 / total
    for column in range(len(sizes)):
        if merits[column] < 0 or not operators[column]:
            continue
        size, scale, bins, merit = sizes[column], favour[column], codes[column], 0.0
        for empty in range(size):
            sums[empty, 0] = sums[empty, 1] = sums[empty, 2] = 0.0
        for row in rows:
            code, slope, curvature, votes = bins[row], pull[row, 0], pull[row, 1], pull[row, 2]
            sums[code, 0] += slope
            sums[code, 1] += curvature
            sums[code, 2] += votes
        for operator in (AT_LEAST, AT_MOST, EQUAL):
            if not operators[column] & operator:
                continue
            slope = curvature = votes = 0.0
            for step in range(size if operator == EQUAL else size - 1):
                code = np.uint8(size - 1 - step if operator == AT_LEAST else step)
                if operator == EQUAL:
                    slope = curvature = votes = 0.0
                slope += sums[code, 0]
                curvature += sums[code, 1]
                votes += sums[code, 2]
                # The intercept will take up what the box shares with the whole table.
                spread = curvature * (1 - curvature * share) + damping
                signal = scale * slope * abs(slope)
                if abs(signal) > merit * spread:
                    merit = abs(signal) / spread
                if signal > (honest + 1e-9) * spread and (votes > 0 or signal > (best + 1e-9) * spread):
                    if signal > best * spread:
                        best = signal / spread
                        best_cut[0], best_cut[1], best_cut[2] = column, operator, code
                    if votes > 0:
                        honest = signal / spread
                        honest_cut[0], honest_cut[1], honest_cut[2] = column, operator, code
        merits[column] = merit
    return best, honest


@inner_kernel
def _strike_out(merits: np.ndarray) -> None:
    """Mark all but the best few columns with a negative merit, so that the search passes them over."""
    for _ in range(len(merits) - _SHORTLIST):
        worst, least = 0, np.inf
        for column in range(len(merits)):
            if 0 <= merits[column] < least:
                worst, least = column, merits[column]
        merits[worst] = -1.0


@kernel
def grow(columns: Columns, pull: np.ndarray, damping: float, price: float) -> np.ndarray:
    """The best honest box that greedy growth finds; one without conditions if there is none.

    A box gains slope² / (curvature + damping), times the `favour` of each condition's column, less
    `price` for each condition after the first.
    """
    (codes, sizes, _, favour), total = columns, 0.0
    for row in range(len(pull)):
        total += pull[row, 1]
    box, best = np.empty((_MAX_CONDITIONS, 3), np.int64), np.empty((_MAX_CONDITIONS, 3), np.int64)
    honest, room = np.empty(3, np.int64), np.empty(len(pull), np.uint32)
    merits = np.zeros(len(sizes))
    best_length, best_gain, reached = 0, 0.0, 0.0
    for last in range(_MAX_CONDITIONS):
        # A second condition is always kept for a closer look, since a pair may be good only together.
        to_beat = reached if last > 1 else -price * last
        for _ in range(2 if last else 1):
            scale = 1.0
            for index in range(last):
                scale *= favour[box[index, 0]]
            rows = _covered(codes, box[:last], room)
            found = box[last], honest, merits
            gain, honest_gain = _best_conditions(columns, pull, rows, total, damping, found)
            if last == 0:
                _strike_out(merits)
            if honest_gain * scale - price * last > best_gain + 1e-9:
                best_length, best_gain = last + 1, honest_gain * scale - price * last
                for index in range(best_length):
                    for part in range(3):
                        best[index, part] = box[index, part] if index < last else honest[part]
            reached = gain * scale - price * last
            if reached <= to_beat:
                return best[:best_length]
            # The first condition goes last, to be chosen again in the light of the newest.
            for part in range(3):
                box[0, part], box[last, part] = box[last, part], box[0, part]
    return best[:best_length]
