"""A table's columns as bins, on which the search for rules is quick."""

import numpy as np

from drsa_expert.compact.search import AT_LEAST, AT_MOST, EQUAL, MISSING
from drsa_expert.core.kernels import kernel
from drsa_expert.table import DecisionTable

_FOR_BETTER = {"gain": AT_LEAST, "cost": AT_MOST, "unknown": AT_LEAST | AT_MOST, "nominal": EQUAL}
_FOR_WORSE = {**_FOR_BETTER, "gain": AT_MOST, "cost": AT_LEAST}


class Grid:
    """Each column's values, sorted into at most `most_bins` bins.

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
        self.ends = np.empty((len(self.columns), MISSING, 2))
        """The lowest and the highest value in each bin of each column."""
        self._orders: dict[int, np.ndarray] = {}
        shares = np.sin(np.linspace(0, np.pi / 2, most_bins + 1)[1:]) ** 2
        for column, attribute in enumerate(table.attributes):
            values, codes, ends = self.columns[column], self.codes[column], self.ends[column]
            if attribute.preference == "nominal":
                self.sizes[column] = _bin_categories(values, codes, ends)
            else:
                self.sizes[column] = _bin_numbers(values, values.argsort(), shares, codes, ends)

    def order(self, column: int) -> np.ndarray:
        """The cases that have a value in the column, from the lowest value to the highest."""
        if column not in self._orders:
            values = self.columns[column]
            self._orders[column] = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        return self._orders[column]

    def operators(self, upward: bool) -> np.ndarray:
        """For each column, the operators that its preference allows in an upward or a downward rule."""
        allowed = _FOR_BETTER if upward else _FOR_WORSE
        either = 0 if self.table.ordered else AT_LEAST | AT_MOST
        kinds = [allowed[attribute.preference] for attribute in self.table.attributes]
        return np.array([kind if kind == EQUAL else kind | either for kind in kinds], np.int64)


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
