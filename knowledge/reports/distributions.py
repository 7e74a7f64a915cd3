"""Data boiled down to what a small plot can show."""

import math
from dataclasses import dataclass

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, Rule
from features.signals.channel import Channel
from knowledge.learning.applied_rules import firing, with_quantities
from knowledge.learning.problem import Problem

_TAIL = 0.002
"""The share of the cycles at each end that may pile up in the end column, so that an outlier can't set the scale."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """The values of one attribute in each class. Text is coded by level."""

    attribute: str
    unit: str
    levels: tuple[str, ...]
    by_class: dict[str, np.ndarray]
    """Sorted."""
    eligible: list[np.ndarray]
    """Of each class's values, those whose cycle meets the other conditions of a rule."""
    marks: tuple[str, ...]
    low: float
    high: float
    step: float
    """A round amount by which to move a threshold."""

    @classmethod
    def of(cls, problem: Problem, attribute: str, others: tuple[Condition, ...] = ()) -> "Distribution":
        """An attribute over a decision's cycles. `others` are the further conditions of a rule."""
        by_class = {name: np.sort(values) for name, values in problem.values_by_class(attribute).items()}
        eligible = list(by_class.values())
        if others:
            table = with_quantities(problem.whole_table, [attribute])
            own = table.values[:, table.position[attribute]]
            meets = firing(table, [Rule(others, ">=", 1)])[:, 0] & ~np.isnan(own)
            eligible = [np.sort(own[meets & (table.ranks == rank)]) for rank in range(len(by_class))]
        values = np.concatenate(list(by_class.values()))
        low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest") if len(values) else (0, 0)
        levels = problem.vocabulary.describe(attribute).levels
        if levels or low == high:
            low, high = (-0.5, len(levels) - 0.5) if levels else (low - 1, high + 1)
        step = 10.0 ** math.floor(math.log10((high - low) / 25))
        step = max(step, 1.0) if (values % 1 == 0).all() else step
        unit, marks = problem.vocabulary.unit(attribute), problem.decision.shown_verdicts
        return cls(attribute, unit, levels, by_class, eligible, marks, float(low), float(high), step)

    @classmethod
    def of_condition(
        cls, problem: Problem, conditions: tuple[Condition, ...], position: int
    ) -> "Distribution":
        """The attribute of one of a rule's conditions."""
        others = conditions[:position] + conditions[position + 1 :]
        return cls.of(problem, conditions[position].attribute, others)

    def code(self, value: float | str) -> float:
        """A number as it is, and a level as its position."""
        return float(self.levels.index(str(value)) if self.levels else value)

    def column(self, code: float, width: int) -> int:
        """The column of a plot of this width in which a value falls."""
        return int(min(max((code - self.low) / (self.high - self.low) * width, 0), width - 1))

    def value_at(self, column: int, width: int) -> float | str:
        """A round value near the middle of a column."""
        return self._rounded(self.code(self.middle_of(column, width)))

    def middle_of(self, column: int, width: int) -> float | str:
        """The very middle of a column; for text, the level there."""
        code = self.low + (column + 0.5) / width * (self.high - self.low)
        return self._rounded(code) if self.levels else code

    def moved(self, value: float | str, steps: int) -> float | str:
        """A threshold some steps further up or down."""
        return self._rounded(self.code(value) + steps * self.step)

    def counts(self, width: int, condition: Condition | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Class × column: the cycles that meet a condition and its rule, and the rest. Without one, all do."""
        edges = np.concatenate([[-np.inf], np.linspace(self.low, self.high, width + 1)[1:-1], [np.inf]])
        meeting, failing = [], []
        for everything, values in zip(self.by_class.values(), self.eligible, strict=True):
            first, stop = 0, len(values)
            if condition:
                low, high = interval(condition, Attribute(self.attribute, levels=self.levels))
                first, stop = int(values.searchsorted(low, "left")), int(values.searchsorted(high, "right"))
            meeting.append(np.diff(values[first:stop].searchsorted(edges)))
            failing.append(np.diff(everything.searchsorted(edges)) - meeting[-1])
        return np.array(meeting), np.array(failing)

    def _rounded(self, code: float) -> float | str:
        if self.levels:
            return self.levels[min(max(round(code), 0), len(self.levels) - 1)]
        return float(f"{round(code / self.step) * self.step:.12g}")


def outline(channel: Channel, columns: int = 160) -> tuple[np.ndarray, np.ndarray]:
    """Times and values of a line through the lowest and highest sample of each stretch, so no peak is lost."""
    values = channel.values
    if len(values) <= 2 * columns:
        return channel.start + np.arange(len(values)) / channel.rate, values
    starts = np.linspace(0, len(values), columns, endpoint=False).astype(int)
    ends = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    ends[1::2] = ends[1::2, ::-1].copy()
    return channel.start + np.repeat(starts / channel.rate, 2), ends.ravel()
