"""A rule while it is being learned, and the way to and from a finished rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import AT_LEAST, AT_MOST, EQUAL, TOP
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, Operator, Relation, Rule
from drsa_expert.table import DecisionTable

_SYMBOLS: dict[int, Operator] = {AT_LEAST: ">=", AT_MOST: "<=", EQUAL: "="}
_OPERATORS = {">=": AT_LEAST, ">": AT_LEAST, "<=": AT_MOST, "<": AT_MOST, "=": EQUAL}


class Conclusion(NamedTuple):
    """What a rule argues for: the yes (+1) or the no (-1) of a split. `fitting.py` explains splits."""

    split: int
    sign: int


class Cut(NamedTuple):
    """A condition, with its column by number and its bound as the table codes it."""

    column: int
    operator: int
    bound: float
    inherited: bool = False
    """Whether the bound is that of an earlier page, which should stay if it can."""

    def holds(self, grid: Grid) -> np.ndarray:
        """For each case, whether it meets the condition. A missing value does not."""
        values = grid.columns[self.column]
        if self.operator == EQUAL:
            return values == self.bound
        return values >= self.bound if self.operator == AT_LEAST else values <= self.bound


def all_hold(cuts: Sequence[Cut], grid: Grid) -> np.ndarray:
    """For each case, whether it meets every one of the conditions."""
    if not cuts:
        return np.ones(len(grid.table), bool)
    met = cuts[0].holds(grid)
    for cut in cuts[1:]:
        met &= cut.holds(grid)
    return met


class Draft:
    """A rule without its weight, and the learning cases on which it fires."""

    def __init__(
        self, conclusion: Conclusion, cuts: Sequence[Cut], grid: Grid, inherited: bool = False
    ) -> None:
        self.conclusion, self.cuts = conclusion, tuple(cuts)
        self.inherited = inherited
        """Whether the rule comes from an earlier page."""
        self.columns = [cut.column for cut in cuts]
        self.column_set = set(self.columns)
        self.fires = all_hold(cuts, grid)
        self.bits = int.from_bytes(np.packbits(self.fires).tobytes())
        """`fires` as the bits of a number, in which overlaps are quick to count."""
        self.covered = self.bits.bit_count()

    def with_cuts(self, cuts: Sequence[Cut], grid: Grid) -> "Draft":
        """The rule with other conditions; the very same object if they are its own."""
        return self if tuple(cuts) == self.cuts else Draft(self.conclusion, cuts, grid, self.inherited)

    @property
    def signs(self) -> np.ndarray:
        """For each case +1 or -1, the conclusion's sign, where the rule fires, and else 0."""
        return self.fires * np.int8(self.conclusion.sign)

    def rule(self, table: DecisionTable, weight: float | None = None) -> Rule:
        """The rule in the table's own terms."""
        conditions = []
        for cut in sorted(self.cuts, key=lambda cut: (cut.column, cut.operator)):
            attribute = table.attributes[cut.column]
            conditions.append(Condition(attribute.name, _SYMBOLS[cut.operator], attribute.value(cut.bound)))
        split, sign = self.conclusion
        relation: Relation
        if table.ordered:
            relation, rank = (">=", split + 1) if sign > 0 else ("<=", split)
        else:
            relation, rank = ("=" if sign > 0 else "!="), split
        return Rule(tuple(conditions), relation, rank, weight)


def draft_of_box(box: np.ndarray, conclusion: Conclusion, grid: Grid) -> Draft:
    """The rule for a box that the search has found."""
    cuts = []
    for column, first, last in box.tolist():
        if grid.table.attributes[column].preference == "nominal":
            cuts.append(Cut(column, EQUAL, grid.ends[column, first, 0]))
        elif last == TOP:
            cuts.append(Cut(column, AT_LEAST, grid.ends[column, first, 0]))
        else:
            cuts.append(Cut(column, AT_MOST, grid.ends[column, last, 1]))
    return Draft(conclusion, cuts, grid)


def draft_of_rule(rule: Rule, grid: Grid) -> Draft | None:
    """A rule of an earlier page; None if the table lacks an attribute, a level or a preference that it needs."""
    table, upward = grid.table, rule.relation in (">=", "=")
    if not table.can_test(rule.conditions) or table.ordered != (rule.relation in (">=", "<=")):
        return None
    allowed, cuts = grid.operators(upward), []
    for condition in rule.conditions:
        column, operator = table.position[condition.attribute], _OPERATORS[condition.operator]
        if not allowed[column] & operator:
            return None
        low, high = interval(condition, table.attributes[column])
        as_printed = condition.operator in _SYMBOLS.values()
        cuts.append(Cut(column, operator, high if operator == AT_MOST else low, inherited=as_printed))
    conclusion = Conclusion(rule.rank - 1 if rule.relation == ">=" else rule.rank, 1 if upward else -1)
    return Draft(conclusion, cuts, grid, inherited=True)
