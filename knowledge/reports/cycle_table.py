"""The learning cycles as a table to sort and filter."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
import pandas as pd

from features.tables import did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.wording import brief, some
from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import as_number, is_blank, label_codes
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.sections import Correction

_TESTS: dict[str, Callable[..., Any]] = {"<=": le, ">=": ge, "!=": ne, "<": lt, ">": gt, "=": eq}
_TEST = re.compile(f"(.+?)({'|'.join(_TESTS)})=?(.*)")
# A comma between digits is a decimal comma.
_BETWEEN_TESTS = re.compile(r",(?!\d)|;|\sand\s", re.IGNORECASE)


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
