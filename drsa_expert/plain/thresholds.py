"""From boxes on bins to conditions on the table's own values, and back."""

from collections.abc import Sequence

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import AT_LEAST, AT_MOST, EQUAL, MISSING
from drsa_expert.core.decimals import short_between
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, Operator
from drsa_expert.plain.search import Box, Cut
from drsa_expert.table import DecisionTable

_OPERATORS: dict[int, Operator] = {AT_LEAST: ">=", AT_MOST: "<=", EQUAL: "="}
_ON_BINS = {">=": AT_LEAST, ">": AT_LEAST, "<=": AT_MOST, "<": AT_MOST, "=": EQUAL}


def holds(table: DecisionTable, conditions: Sequence[Condition]) -> np.ndarray:
    """For each case, whether it meets all the conditions. A missing value meets none."""
    met = np.ones(len(table), bool)
    for condition in conditions:
        column = table.position[condition.attribute]
        low, high = interval(condition, table.attributes[column])
        met &= (table.values[:, column] >= low) & (table.values[:, column] <= high)
    return met


def as_conditions(grid: Grid, box: Box) -> tuple[Condition, ...]:
    """Conditions that cover the box's cases, with thresholds on the outermost values that they cover."""
    conditions = []
    for column, operator, bin_ in box:
        attribute, values = (
            grid.table.attributes[column],
            grid.table.values[grid.codes[column] == bin_, column],
        )
        edge = values.min() if operator == AT_LEAST else values.max()
        conditions.append(Condition(attribute.name, _OPERATORS[operator], attribute.value(edge)))
    return tuple(conditions)


def as_box(grid: Grid, conditions: Sequence[Condition]) -> Box | None:
    """The box nearest to some conditions. None if one covers no case, or goes against a preference."""
    allowed, cuts = grid.operators(upward=False), []
    for condition in conditions:
        column, operator = grid.table.position[condition.attribute], _ON_BINS[condition.operator]
        bins = grid.codes[column][holds(grid.table, [condition])]
        bins = bins[bins != MISSING]
        if not len(bins) or not allowed[column] & operator:
            return None
        cuts.append(Cut(column, operator, int(bins.min() if operator == AT_LEAST else bins.max())))
    return tuple(cuts)


def off_the_values(table: DecisionTable, condition: Condition) -> Condition:
    """The condition or, if its threshold is the very value of a case, one that covers the same cases."""
    values = table.values[:, table.position[condition.attribute]]
    if isinstance(condition.value, str) or condition.value not in values:
        return condition
    return settled(table, condition, np.where(holds(table, [condition]), 1.0, -1.0))


def settled(table: DecisionTable, condition: Condition, gains: np.ndarray) -> Condition:
    """The condition with a short threshold in the gap where it covers the most gain.

    `gains` is 0 for the cases that the condition does not decide. Bins are too coarse for a rare fault, so
    this looks at every value.
    """
    if condition.operator == "=":
        return condition
    column = table.position[condition.attribute]
    attribute, sign = table.attributes[column], 1.0 if condition.operator in (">=", ">") else -1.0
    values = sign * table.values[:, column]  # so that the condition holds from the threshold up
    deciding = (gains != 0) & ~np.isnan(values)
    levels, level = np.unique(values[deciding], return_inverse=True)
    run = np.unique(values[~np.isnan(values)])
    if not len(levels) or len(run) < 2:
        return condition
    covered = np.bincount(level, gains[deciding])[::-1].cumsum()[::-1]
    if levels[0] == run[0] and len(levels) > 1:
        covered[0] = -np.inf  # A threshold needs a value on either side.
    best = int(covered.argmax())
    inside = max(levels[best], run[1])
    outside = levels[best - 1] if best else run[run < inside][-1]
    bound = inside if attribute.levels else short_between(float(outside), float(inside), run)
    # Adding zero turns -0.0 into 0.0.
    return Condition(attribute.name, ">=" if sign > 0 else "<=", attribute.value(sign * bound + 0.0))
