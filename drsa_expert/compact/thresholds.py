"""Where a rule's thresholds lie: first between which cases, and then at which short number."""

import math

import numpy as np

from drsa_expert.compact.drafts import Cut, Draft, all_hold
from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import AT_LEAST, EQUAL
from drsa_expert.core.decimals import short_between
from drsa_expert.core.kernels import kernel

_INERTIA = 1.0
"""An earlier page's threshold stays while its log likelihood is within this of the best one's."""
_LEAST_USE = 0.3
"""A condition goes if the cases that it alone keeps out would cost less log likelihood than this."""


def settled(draft: Draft, gains: np.ndarray, grid: Grid) -> Draft:
    """The rule with each threshold where the cases ask for it, looking at every value and not only at bins.

    Conditions of no use are dropped. `gains` has, for each case, how much the log likelihood rises if the rule
    fires on it.
    """
    cuts = list(draft.cuts)
    for index, cut in enumerate(draft.cuts):
        if cut.operator != EQUAL:
            order = grid.order(cut.column)
            deciding = order[all_hold(cuts[:index] + cuts[index + 1 :], grid)[order]]
            sign = -1.0 if cut.operator == AT_LEAST else 1.0
            if cut.operator == AT_LEAST:
                deciding = deciding[::-1]
            values = sign * grid.columns[cut.column, deciding]
            inertia = _INERTIA if cut.inherited else 0.0
            bound = sign * _upper_bound(values, gains[deciding], sign * cut.bound, inertia)
            if bound != cut.bound:
                cuts[index] = Cut(cut.column, cut.operator, bound)
    for cut in reversed(cuts.copy()):
        others = [other for other in cuts if other is not cut]
        if (
            others
            and not draft.inherited
            and gains @ (all_hold(others, grid) & ~cut.holds(grid)) > -_LEAST_USE
        ):
            cuts = others
    return draft.with_cuts(cuts, grid)


@kernel
def _upper_bound(values: np.ndarray, gains: np.ndarray, bound: float, inertia: float) -> float:
    """The highest of the rising `values` that a condition should cover, in order to gain the most.

    The present `bound` stays unless it gains less than that by more than `inertia`.
    """
    total, present, most, best = 0.0, 0.0, -np.inf, bound
    for row in range(len(values)):
        total += gains[row]
        if values[row] <= bound:
            present = total
        if total > most and row + 1 < len(values) and values[row + 1] > values[row]:
            most, best = total, values[row]
    return best if most > present + inertia else bound


def _without_redundancy(draft: Draft, grid: Grid) -> Draft:
    """The rule without the conditions that the others make needless on the learning cases."""
    cuts = list(draft.cuts)
    for index in reversed(range(len(cuts))):
        others = cuts[:index] + cuts[index + 1 :]
        if others and np.count_nonzero(all_hold(others, grid)) == draft.covered:
            cuts = others
    return draft.with_cuts(cuts, grid)


def shortened(draft: Draft, grid: Grid) -> Draft:
    """The rule as it is printed. It fires on the same cases, and no threshold lies on a learning value."""
    cuts = list(draft.cuts)
    for index, cut in enumerate(draft.cuts):
        stays = cut.inherited and cut.bound not in grid.columns[cut.column]
        if cut.operator != EQUAL and not stays:
            others = all_hold(cuts[:index] + cuts[index + 1 :], grid)
            cuts[index] = cut._replace(bound=_short_bound(cut, others, grid))
    return _without_redundancy(draft.with_cuts(cuts, grid), grid)


def _short_bound(cut: Cut, others: np.ndarray, grid: Grid) -> float:
    """A short threshold in the middle of the gap that is left by the cases which meet the other conditions."""
    sign = 1.0 if cut.operator == AT_LEAST else -1.0
    values = sign * grid.columns[cut.column]  # so that the condition holds from its bound up
    holds, fails = values >= sign * cut.bound, values < sign * cut.bound
    if not fails.any():
        return cut.bound
    inside = values[holds & others].min()
    outside = values[fails & others if (fails & others).any() else fails].max()
    if grid.table.attributes[cut.column].levels:
        bound = math.floor(outside / 2 + inside / 2) + 1.0  # Text has no value between two levels.
    else:
        bound = short_between(float(outside), float(inside), values[grid.order(cut.column)[:: int(sign)]])
    return sign * bound + 0.0  # Adding zero turns -0.0 into 0.0.
