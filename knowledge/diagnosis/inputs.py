"""New cycles as the models need them, and what is doubtful about their values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from drsa_expert.attributes import UNSEEN
from features.tables import Table, fold
from knowledge.base.verdict import CHECK, ERROR
from knowledge.base.wording import brief
from knowledge.data.columns import matching_column
from knowledge.data.labels import is_blank, label_codes
from knowledge.data.ranges import dead_below, usual_range
from knowledge.diagnosis.findings import Finding, briefs
from knowledge.models.snapshot import Snapshot

SAMPLE = 4_000
_UNUSUAL = "the recording is unusual"


@dataclass(frozen=True)
class InputValues:
    values: np.ndarray
    """A row per cycle and a column per input; text is coded by level."""
    errors: Mapping[int, str] = field(default_factory=dict)
    notes: Mapping[tuple[int, str], str] = field(default_factory=dict)
    """By row and input: why the value is missing or doubtful, or the unknown category as it was typed."""

    def row(self, row: int) -> "InputValues":
        errors = {0: self.errors[row]} if row in self.errors else {}
        notes = {(0, name): note for (at, name), note in self.notes.items() if at == row}
        return InputValues(self.values[row : row + 1], errors, notes)


class ModelInputs:
    """The inputs that a version's models use, with the values that those models have seen."""

    def __init__(self, snapshot: Snapshot, used: Sequence[tuple[Sequence[str], np.ndarray]]) -> None:
        """`used` has, for each model, its inputs and the rows that it learned from."""
        settings, cases = snapshot.settings, snapshot.cases
        self.settings = settings
        wanted = {name for names, _ in used for name in names}
        self.names = [name for name in settings.inputs if name in wanted]
        self.units = [settings.unit(name) for name in self.names]
        self.levels = [cases.facts.levels.get(name, ()) for name in self.names]
        # Some of the learning cycles, against which a report looks for drift.
        drawn = np.random.default_rng(0).choice(len(cases), min(len(cases), SAMPLE), replace=False)
        self.sample = cases.take(drawn).matrix(self.names)
        count = len(self.names)
        self.least, self.most = np.full(count, -np.inf), np.full(count, np.inf)
        self.floor, self.ceiling = self.least.copy(), self.most.copy()
        nominal = {n for d in settings.decisions.values() for n, p in d.preferences.items() if p == "nominal"}
        self.seen: dict[int, np.ndarray] = {}
        self.dead_below = np.zeros(count)
        for names, rows in used:
            for name, column in zip(names, self.columns(names), strict=True):
                values = cases.column(name)[rows]
                values = values[~np.isnan(values)]
                if self.levels[column] or name in nominal:
                    self.seen[column] = np.intersect1d(self.seen.get(column, values), values)
                elif len(values):
                    self._narrow(column, *usual_range(values), settings.verdict.range_margin)
                    self.dead_below[column] = max(self.dead_below[column], dead_below(values))

    def _narrow(self, column: int, least: float, most: float, margin: float) -> None:
        """A value must be familiar to every model that uses it."""
        self.least[column], self.most[column] = max(self.least[column], least), min(self.most[column], most)
        self.floor[column] = max(self.floor[column], least - margin * (most - least))
        self.ceiling[column] = min(self.ceiling[column], most + margin * (most - least))

    def columns(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def read(self, table: Table) -> InputValues:
        """A table's rows. A column that is not there is an error; a bad cell spoils only its cycle."""
        values = np.empty((len(table), len(self.names)), order="F")
        errors, notes = dict(table.errors), dict(table.notes)
        for column, name in enumerate(self.names):
            found = matching_column(table, name, self.settings)
            if self.levels[column]:
                texts = table.text(found)
                values[:, column] = label_codes(texts, self.levels[column])
                notes |= {
                    (row, name): texts[row] for row in np.flatnonzero(values[:, column] == UNSEEN).tolist()
                }
            else:
                values[:, column], faults = table.numbers_and_faults(found)
                for row, fault in faults.items():
                    errors.setdefault(row, f"{table.place(row, found)}: {fault}")
        return InputValues(values, errors, notes)

    def read_one(self, cycle: Mapping[str, object]) -> InputValues:
        """One cycle by input name. An absent name, None and NaN are missing values."""
        values = np.full((1, len(self.names)), np.nan)
        errors, notes = dict[int, str](), {}
        folded = {} if all(name in cycle for name in self.names) else {fold(k): v for k, v in cycle.items()}
        for column, name in enumerate(self.names):
            given = cycle[name] if name in cycle else folded.get(fold(name))
            if given is None or (not isinstance(given, Real | str) and is_blank(str(given))):
                continue
            if self.levels[column]:
                values[0, column] = label_codes(np.array([str(given)], dtype=object), self.levels[column])[0]
                if values[0, column] == UNSEEN:
                    notes[0, name] = str(given)
            elif isinstance(given, Real) and not np.isinf(float(given)):
                values[0, column] = float(given)
            else:
                cell = Table.from_frame(pd.DataFrame({"value": [str(given)]}), name)
                numbers, faults = cell.numbers_and_faults("value")
                values[0, column] = numbers[0]
                errors |= {row: f"`{name}`: {fault}" for row, fault in faults.items()}
        return InputValues(values, errors, notes)

    def shown(self, column: int, value: float, digits: int = 4) -> str:
        if self.levels[column] and not np.isnan(value):
            return self.levels[column][int(value)] if value >= 0 else "unknown"
        return f"{brief(value, digits)} {self.units[column] if value == value else ''}".rstrip()

    def all_shown(self, column: int, values: np.ndarray, digits: int) -> list[str]:
        """As `shown`, for many values of which none is missing."""
        if self.levels[column]:
            return [self.shown(column, value) for value in values.tolist()]
        unit = f" {self.units[column]}".rstrip()
        return [number + unit for number in briefs(values, digits)]

    def findings(self, readings: InputValues) -> Iterator[Finding]:
        values = readings.values
        if readings.errors:
            unreadable = np.zeros(len(values), bool)
            unreadable[list(readings.errors)] = True
            yield Finding(ERROR, "unreadable", unreadable, lambda rows: [readings.errors[r] for r in rows])
        missing = np.isnan(values)
        if doubts := self.doubts(readings):
            doubtful = np.isin(np.arange(len(values)), list(doubts))
            yield Finding(
                CHECK,
                _UNUSUAL,
                doubtful,
                lambda rows: [f"{_UNUSUAL}: {doubts[r]}" for r in rows],
                about_data=True,
            )
        strange = (values < self.floor) | (values > self.ceiling)
        for column, seen in self.seen.items():
            strange[:, column] = ~np.isin(values[:, column], seen) & ~missing[:, column]
        for holds, cause, words in (
            (missing, "is missing", self._missing),
            (strange, "is outside what was learned", self._strange),
            ((np.abs(values) < self.dead_below) & ~strange, "reads 0", self._dead),
        ):
            for column in np.flatnonzero(holds.any(axis=0)).tolist():
                said = partial(words, readings, column)
                yield Finding(CHECK, f"{self.names[column]} {cause}", holds[:, column], said, about_data=True)

    def doubts(self, readings: InputValues) -> dict[int, str]:
        """By row, the note on a number that is there all the same."""
        numeric = {name: column for column, name in enumerate(self.names) if not self.levels[column]}
        return {
            row: why
            for (row, name), why in readings.notes.items()
            if name in numeric and not np.isnan(readings.values[row, numeric[name]])
        }

    def _missing(self, readings: InputValues, column: int, rows: np.ndarray) -> list[str]:
        name = self.names[column]
        reasons = (readings.notes.get((row, name)) for row in rows.tolist())
        return [f"{name} is missing" + (f" ({reason})" if reason else "") for reason in reasons]

    def _dead(self, readings: InputValues, column: int, rows: np.ndarray) -> str:
        return f"{self.names[column]} is next to 0, as from a dead sensor"

    def _strange(self, readings: InputValues, column: int, rows: np.ndarray) -> list[str]:
        name, values = self.names[column], readings.values[rows, column]
        if column in self.seen:
            pairs = zip(rows.tolist(), values.tolist(), strict=True)
            typed = (readings.notes.get((row, name)) or self.shown(column, value) for row, value in pairs)
            return [f"{name} is {value}, which no learning cycle had" for value in typed]
        learned = f"{brief(self.least[column])} to {self.shown(column, self.most[column])}"
        shown = self.all_shown(column, values, 6)
        return [f"{name} {value} is far outside the learned {learned}" for value in shown]
