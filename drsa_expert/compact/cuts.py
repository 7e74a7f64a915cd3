"""Conditions while a page is being learned: the bins in which they are sought, and their exact, short thresholds."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from drsa_expert.core.firing import interval
from drsa_expert.core.kernels import kernel
from drsa_expert.core.rules import Condition, Operator, Rule
from drsa_expert.table import DecisionTable

MISSING = 255
"""The bin of a missing value, and the most bins that a column can have."""
AT_LEAST, AT_MOST, EQUAL = 1, 2, 4

_SYMBOLS: dict[int, Operator] = {AT_LEAST: ">=", AT_MOST: "<=", EQUAL: "="}
_OPERATORS = {">=": AT_LEAST, ">": AT_LEAST, "<=": AT_MOST, "<": AT_MOST, "=": EQUAL}
_FOR_BETTER = {"gain": AT_LEAST, "cost": AT_MOST, "unknown": AT_LEAST | AT_MOST, "nominal": EQUAL}
_FOR_WORSE = {**_FOR_BETTER, "gain": AT_MOST, "cost": AT_LEAST}
_CLEARANCE = 0.2
"""The share of a gap, at each end, in which no threshold lies."""


class Cut(NamedTuple):
    """A condition, with its column by number and its bound as the table codes it."""

    column: int
    operator: int
    bound: float
    inherited: bool = False
    """Whether the bound is that of an earlier page, which should stay if it can."""


Box = tuple[Cut, ...]
"""The conditions of a rule."""


def without(items: tuple, place: int) -> tuple:
    """All items but one."""
    return items[:place] + items[place + 1 :]


class BinnedTable:
    """A table with each column's values sorted into at most `most_bins` bins.

    Bins are narrow at both ends of a column, where rare faults lie. A category has a bin to itself.
    """

    def __init__(self, table: DecisionTable, most_bins: int = MISSING) -> None:
        self.table = table
        self.columns = np.ascontiguousarray(table.values.T, np.float64)
        """The values, columns × cases."""
        self.codes = np.full(self.columns.shape, MISSING, np.uint8)
        """The bins, columns × cases."""
        self.sizes = np.empty(len(self.columns), np.int64)
        """Each column's number of bins."""
        self._ends = np.empty((len(self.columns), MISSING, 2))  # the lowest and highest value in each bin
        self._orders: dict[int, np.ndarray] = {}
        shares = np.sin(np.linspace(0, np.pi / 2, most_bins + 1)[1:]) ** 2
        for column, attribute in enumerate(table.attributes):
            values, codes, ends = self.columns[column], self.codes[column], self._ends[column]
            if attribute.preference == "nominal":
                self.sizes[column] = _bin_categories(values, codes, ends)
            else:
                self.sizes[column] = _bin_numbers(values, values.argsort(), shares, codes, ends)

    def operators(self, upward: bool) -> np.ndarray:
        """For each column, the operators that its preference allows in an upward or a downward rule."""
        allowed = _FOR_BETTER if upward else _FOR_WORSE
        either = 0 if self.table.ordered else AT_LEAST | AT_MOST
        kinds = [allowed[attribute.preference] for attribute in self.table.attributes]
        return np.array([kind if kind == EQUAL else kind | either for kind in kinds], np.int64)

    def cut(self, column: int, operator: int, code: int) -> Cut:
        """The condition that covers a bin, and all bins beyond it."""
        return Cut(column, operator, self._ends.item(column, code, int(operator == AT_MOST)))

    def holds(self, cut: Cut) -> np.ndarray:
        """For each case, whether it meets a condition. A missing value does not."""
        values = self.columns[cut.column]
        if cut.operator == EQUAL:
            return values == cut.bound
        return values >= cut.bound if cut.operator == AT_LEAST else values <= cut.bound

    def covers(self, box: Box) -> np.ndarray:
        """For each case, whether it meets all the conditions."""
        met = self.holds(box[0]) if box else np.ones(len(self.table), bool)
        for cut in box[1:]:
            met &= self.holds(cut)
        return met

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        """The box in the table's own terms."""
        named = [(self.table.attributes[cut.column], cut) for cut in sorted(box)]
        return tuple(
            Condition(each.name, _SYMBOLS[cut.operator], each.value(cut.bound)) for each, cut in named
        )

    def box(self, rule: Rule) -> Box | None:
        """The box of an earlier rule; None if the table lacks an attribute, a level or a preference that it needs."""
        if not self.table.can_test(rule.conditions):
            return None
        allowed, cuts = self.operators(upward=rule.relation in (">=", "=")), []
        for condition in rule.conditions:
            column, operator = self.table.position[condition.attribute], _OPERATORS[condition.operator]
            if not allowed[column] & operator:
                return None
            low, high = interval(condition, self.table.attributes[column])
            as_printed = condition.operator in _SYMBOLS.values()
            cuts.append(Cut(column, operator, high if operator == AT_MOST else low, inherited=as_printed))
        return tuple(cuts)

    def moved(self, cut: Cut, gains: np.ndarray, deciding: np.ndarray, inertia: float) -> Cut:
        """The condition with its bound where it covers the most gain of the `deciding` cases.

        Bins are too coarse for a rare fault, so this looks at every value. An inherited bound moves only to gain
        more than `inertia`.
        """
        if cut.operator == EQUAL:
            return cut
        sign, order = self._outward(cut)
        rows = order[deciding[order]]
        values = sign * self.columns[cut.column, rows]
        bound = sign * _best_bound(values, gains[rows], sign * cut.bound, inertia * cut.inherited)
        return cut if bound == cut.bound else Cut(cut.column, cut.operator, bound)

    def shortened(self, cut: Cut, deciding: np.ndarray) -> Cut:
        """The condition with a short threshold, midway between the `deciding` cases that it parts.

        An inherited threshold only steps aside, if a case lies on it.
        """
        sign, order = self._outward(cut)
        values, bound = sign * self.columns[cut.column], sign * cut.bound
        if cut.operator == EQUAL or (cut.inherited and bound not in values):
            return cut
        deciding, fails = deciding | cut.inherited, values > bound
        inside, outside = values[deciding & (values <= bound)], values[deciding & fails]
        if not (len(inside) and fails.any()):
            return cut
        low, high = float(inside.max()), float((outside if len(outside) else values[fails]).min())
        if self.table.attributes[cut.column].levels:
            bound = math.ceil(low / 2 + high / 2) - 1.0  # Text has no value between two levels.
        else:
            bound = short_between(low, high, values[order])
        return cut._replace(bound=sign * bound)

    def _outward(self, cut: Cut) -> tuple[int, np.ndarray]:
        """The sign that makes a condition read "at most", and the cases with a value, from its inside out."""
        if cut.column not in self._orders:
            values = self.columns[cut.column]
            self._orders[cut.column] = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        sign = 1 if cut.operator == AT_MOST else -1
        return sign, self._orders[cut.column][::sign]


def _bin_categories(values: np.ndarray, codes: np.ndarray, ends: np.ndarray) -> int:
    """Fill in a nominal column's bins, and return their number. Of too many categories, the rarest get none."""
    known = ~np.isnan(values)
    categories, inverse, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MISSING])
    bins = np.full(len(categories), MISSING)
    bins[commonest] = np.arange(len(commonest))
    codes[known] = bins[inverse]
    ends[: len(commonest)] = categories[commonest, None]
    return max(len(commonest), 1)


@kernel
def _bin_numbers(
    values: np.ndarray, order: np.ndarray, shares: np.ndarray, codes: np.ndarray, ends: np.ndarray
) -> int:
    """Fill in an ordered column's bins, and return their number.

    Each distinct value gets a bin if there are enough. Else the bins end at about these `shares` of the cases.
    """
    known = distinct = 0
    while known < len(order) and not np.isnan(values[order[known]]):
        distinct += known == 0 or values[order[known]] != values[order[known - 1]]
        known += 1
    size, share, start = 0, 0, 0
    while start < known:
        value, stop = values[order[start]], start + 1
        while stop < known and values[order[stop]] == value:
            stop += 1
        opens_bin = size == 0 or distinct <= len(shares)
        while (start + stop) / 2 > shares[share] * known:
            share += 1
            opens_bin = True
        if opens_bin:
            ends[size, 0] = value
            size += 1
        ends[size - 1, 1] = value
        for place in range(start, stop):
            codes[order[place]] = size - 1
        start = stop
    return max(size, 1)


@kernel
def _best_bound(values: np.ndarray, gains: np.ndarray, bound: float, inertia: float) -> float:
    """The highest of the rising `values` to cover for the most gain; or `bound`, if that is within `inertia` of it."""
    total, present, most, best = 0.0, 0.0, -np.inf, bound
    for row in range(len(values)):
        total += gains[row]
        if values[row] <= bound:
            present = total
        if total > most and row + 1 < len(values) and values[row + 1] > values[row]:
            most, best = total, values[row]
    return best if most > present + inertia else bound


def short_between(low: float, high: float, taken: np.ndarray) -> float:
    """The number with the fewest digits that is well inside the gap, and not beside a `taken` value (sorted)."""
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 17):
        nearest = round(low / 2 + high / 2, digits)
        if not _well_inside(nearest, low, high):
            continue  # Then no other number of so few digits is.
        # Five steps aside is halfway to the next shorter number.
        for steps in (0, 5, -5, 1, -1, 2, -2):
            number = round(nearest + steps * 10.0**-digits, digits)
            if _well_inside(number, low, high):
                place = bisect_left(taken, number)
                below = max(low, taken[place - 1]) if place else low
                above = min(high, taken[place]) if place < len(taken) else high
                if _well_inside(number, below, above):
                    return number
    return low  # Two neighbouring floats have nothing between them.


def _well_inside(number: float, low: float, high: float) -> bool:
    clearance = _CLEARANCE * high - _CLEARANCE * low
    return low + clearance < number < high - clearance
