"""A table's columns as bins for the search, and the way back from bins to conditions."""

import math
from copy import copy

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.compact.search import AT_LEAST, AT_MOST, EQUAL, MISSING, TOP, covered
from drsa_expert.core.rules import Condition
from drsa_expert.table import DecisionTable

_FOR_BETTER = {"gain": AT_LEAST, "cost": AT_MOST, "unknown": AT_LEAST | AT_MOST, "nominal": EQUAL}
_FOR_WORSE = {**_FOR_BETTER, "gain": AT_MOST, "cost": AT_LEAST}


class Grid:
    """Rank-coded columns: `codes` has the bins, columns × cases, and `sizes` each column's number of bins."""

    def __init__(self, table: DecisionTable) -> None:
        self.table = table
        self.codes = np.empty(table.values.shape[::-1], np.uint8)
        self.sizes = np.empty(len(table.attributes), np.int64)
        for column, attribute in enumerate(table.attributes):
            self.codes[column], self.sizes[column] = _bins(table.values[:, column], attribute)
        self.choices = float((1 + np.log(np.maximum(self.sizes - 1, 1)) ** 1.5).sum())
        """About how many independent conditions there are to choose from: close thresholds act alike."""

    def take(self, rows: np.ndarray) -> "Grid":
        """The cases of a mask, in the same bins: a box found on them means the same on the rest."""
        part = copy(self)
        part.table, part.codes = self.table.take(rows), self.codes.compress(rows, axis=1)
        return part

    def fires(self, box: np.ndarray) -> np.ndarray:
        fires = np.zeros(len(self.table), bool)
        fires[covered(self.codes, box)] = True
        return fires

    def operators(self, upward: bool) -> np.ndarray:
        """For each column, the operators that its preference allows in an upward or a downward rule."""
        allowed = _FOR_BETTER if upward else _FOR_WORSE
        either = 0 if self.table.ordered else AT_LEAST | AT_MOST
        kinds = [allowed[attribute.preference] for attribute in self.table.attributes]
        return np.array([kind if kind == EQUAL else kind | either for kind in kinds], np.int64)

    def conditions(self, box: np.ndarray) -> tuple[Condition, ...]:
        """Conditions that cover the same learning cases as the box, in the table's order; none is redundant."""
        box = box[np.lexsort((-box[:, 1], box[:, 0]))]
        holds = np.array([self.fires(condition[None]) for condition in box])
        conditions = []
        for index, (column, _, last) in enumerate(box):
            attribute, values = self.table.attributes[column], self.table.values[:, column]
            if attribute.preference == "nominal":
                conditions.append(Condition(attribute.name, "=", attribute.value(values[holds[index]][0])))
                continue
            sign = 1.0 if last == TOP else -1.0
            others = _others(holds, index)
            bound = _lower_bound(sign * values, holds[index], others)
            holds[index] = sign * values >= bound
            value = attribute.value(sign * bound + 0.0)  # Adding zero turns -0.0 into 0.0.
            conditions.append(Condition(attribute.name, ">=" if last == TOP else "<=", value))
        for index in reversed(range(len(box))):
            if len(conditions) > 1 and holds[index, _others(holds, index)].all():
                holds[index] = True
                del conditions[index]
        return tuple(conditions)


def _others(holds: np.ndarray, index: int) -> np.ndarray:
    """The cases that meet every condition, leaving one aside."""
    return holds.sum(axis=0) - holds[index] == len(holds) - 1


def _bins(values: np.ndarray, attribute: Attribute) -> tuple[np.ndarray, int]:
    """Each value's bin, and the number of bins: one per distinct value where they suffice."""
    known = ~np.isnan(values)
    _, inverse, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(counts) <= MISSING:
        bins = np.arange(len(counts))
    elif attribute.preference == "nominal":
        # The rarest categories get no bin, and so no condition.
        bins = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MISSING)
    else:
        bins = np.unique((counts.cumsum() - counts // 2 - 1) * MISSING // len(inverse), return_inverse=True)[
            1
        ]
    codes = np.full(len(values), MISSING, np.uint8)
    codes[known] = bins[inverse]
    return codes, min(bins.max(initial=0) + 1, MISSING)


def _lower_bound(values: np.ndarray, holds: np.ndarray, others: np.ndarray) -> float:
    """A short threshold in the middle of the gap that the cases meeting the other conditions leave."""
    fails = ~holds & ~np.isnan(values)
    inside = values[holds & others].min()
    outside = values[fails & others if (fails & others).any() else fails].max()
    middle = max(inside / 2 + outside / 2, np.nextafter(outside, inside))
    return shortest_decimal(float(values[values < middle].max()), float(values[values >= middle].min()))


def shortest_decimal(low: float, high: float) -> float:
    """The number in (low, high] with the fewest digits; among those, the nearest to the middle."""
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 17):
        for number in (round(low / 2 + high / 2, digits), round(high, digits)):
            if low < number <= high:
                return number
    return high
