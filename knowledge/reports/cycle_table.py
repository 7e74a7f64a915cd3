"""The learning cycles to look through: as a table to sort and filter, and boiled down for small plots."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
import pandas as pd

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, Rule
from features.signals.channel import Channel
from features.tables import did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.wording import brief, some
from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import as_number, is_blank, label_codes
from knowledge.learning.applied_rules import firing, with_quantities
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.sections import Correction

_TESTS: dict[str, Callable[..., Any]] = {"<=": le, ">=": ge, "!=": ne, "<": lt, ">": gt, "=": eq}
_TEST = re.compile(f"(.+?)({'|'.join(_TESTS)})=?(.*)")
# A comma between digits is a decimal comma.
_BETWEEN_TESTS = re.compile(r",(?!\d)|;|\sand\s", re.IGNORECASE)
_TAIL = 0.002
"""The share of the cycles at each end that may pile up in the end column, so that an outlier can't set the scale."""


@dataclass(frozen=True, eq=False)
class Field:
    """One column of the table."""

    name: str
    values: np.ndarray
    """Numbers, texts, or positions in `labels` with NaN for none."""
    unit: str = ""
    labels: tuple[str, ...] = ()
    title: str = ""
    """Its plain name, where the study gives one."""

    @property
    def is_number(self) -> bool:
        """Whether the values are quantities, and neither text nor classes."""
        return self.values.dtype == float and not self.labels

    @property
    def heading(self) -> str:
        """The name, with the unit unless the name has it."""
        name = self.title or self.name
        return f"{name} [{self.unit}]" if self.unit and not bracketed_unit(name) else name

    def shown(self, row: int) -> str:
        """One cell as text."""
        value = self.values[row]
        if pd.isna(value) or value == "":
            return "–"
        return self.labels[int(value)] if self.labels else brief(value, 6) if self.is_number else value

    def holding(self, word: str) -> np.ndarray:
        """The rows whose text has a word in it."""
        if self.labels:
            return np.isin(self.values, np.flatnonzero([fold(word) in fold(label) for label in self.labels]))
        return self._texts.str.contains(word.lower(), regex=False).to_numpy()

    def passing(self, sign: str, typed: str) -> np.ndarray:
        """The rows that pass a test. Classes compare by their order, so `burn <= slight` is slight or worse."""
        if self.is_number:
            if (number := as_number(typed.replace("−", "-"))) is None:
                raise InputError(f"`{self.name}` is compared with a number, as in {self.name} {sign} 1.5")
            return _TESTS[sign](self.values, number)
        if self.labels:
            code = label_codes(np.array([typed], dtype=object), self.labels)[0]
            if np.isnan(code) or code < 0:
                raise InputError(f"`{self.name}` is one of {some(self.labels)}")
            return _TESTS[sign](self.values, code)
        return _TESTS[sign](self._texts, typed.lower()).to_numpy()

    @cached_property
    def sort_keys(self) -> np.ndarray:
        """Ids that are all numbers sort as numbers."""
        if self.values.dtype == float or self._texts.str.fullmatch("[0-9]{1,15}").all():
            return self.values.astype(float)
        return pd.factorize(self._texts, sort=True)[0]

    @cached_property
    def _texts(self) -> pd.Series:
        return pd.Series(self.values, dtype=str).str.lower()


def _values(snapshot: Snapshot, name: str) -> np.ndarray:
    """A measurement that no model uses is kept as text, and must still sort and compare as a number."""
    values = snapshot.cases.column(name)
    if values.dtype == float or name in snapshot.settings.data.group:
        return values
    positions, distinct = pd.factorize(values)
    numbers = [np.nan if is_blank(text) else as_number(text) for text in distinct]
    return values if None in numbers else np.array(numbers)[positions]


class CycleTable:
    """The id, then each decision's class with the expert's corrections, then every other column."""

    def __init__(self, snapshot: Snapshot) -> None:
        settings, cases = snapshot.settings, snapshot.cases
        self.settings, self.ids, self._positions = settings, cases.ids, pd.Index(cases.ids, dtype=object)
        self.id = Field(settings.id_column or "cycle", cases.ids)
        self.classes = {
            name: Field(name, np.where(p.all_ranks < 0, np.nan, p.all_ranks), labels=p.decision.classes)
            for name, p in snapshot.problems.items()
        }
        labels = {decision.column for decision in settings.decisions.values() if not decision.limits}
        names = dict.fromkeys([*settings.data.group, *settings.targets, *settings.inputs, *cases.frame])
        titles, levels = {name: each.label for name, each in settings.columns.items()}, cases.facts.levels
        self.others = {
            n: Field(n, _values(snapshot, n), settings.unit(n), levels.get(n, ()), titles.get(n, ""))
            for n in names
            if n not in labels
        }
        self.fields = [self.id, *self.classes.values(), *self.others.values()]
        self._corrections = {(each.decision, each.cycle): each for each in settings.corrections}

    def correction(self, decision: str, row: int) -> Correction | None:
        """The correction of a cycle's class, if it has one."""
        return self._corrections.get((decision, self.ids[row]))

    def positions(self, cycles: Iterable[str]) -> np.ndarray:
        """The rows of those cycles that the table has."""
        rows = self._positions.get_indexer(list(cycles))
        return rows[rows >= 0]

    def rows(
        self, query: str = "", by: str | None = None, falling: bool = False, among: list[str] | None = None
    ) -> np.ndarray:
        """The rows that pass a filter such as `burn = severe, Fn > 140, W3`. Missing values sort last."""
        rows = np.arange(len(self.ids)) if among is None else self.positions(among)
        for part in filter(None, map(str.strip, _BETWEEN_TESTS.split(query))):
            rows = rows[self._passing(part)[rows]]
        if field := next((field for field in self.fields if field.name == by), None):
            keys = field.sort_keys[rows]
            rows = rows[np.argsort(-keys if falling else keys, kind="stable")]
        return rows

    def _passing(self, part: str) -> np.ndarray:
        if test := _TEST.fullmatch(part.replace("≥", ">=").replace("≤", "<=")):
            return self._field(test[1].strip(' "')).passing(test[2], test[3].strip(' "'))
        return np.logical_or.reduce([field.holding(part) for field in self.fields if not field.is_number])

    def _field(self, typed: str) -> Field:
        for spelling in (str, fold, lambda name: fold(name.rpartition("[")[0] or name)):
            for field in self.fields:
                if spelling(typed) in map(spelling, filter(None, [field.name, field.title])):
                    return field
        raise InputError(f"no column `{typed}`{did_you_mean(typed, [field.name for field in self.fields])}")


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
