"""The inputs of a version: reading them from new cycles, and the values that learning saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from drsa_expert.attributes import UNSEEN
from features.lives.usual import usual_features
from features.signals.formula import parse_formula
from features.signals.shape import curve_column
from features.tables import Table, fold
from knowledge.base.errors import InputError
from knowledge.base.wording import brief
from knowledge.data.attributes import quantity_values
from knowledge.data.columns import matching_column
from knowledge.data.labels import is_blank, label_codes
from knowledge.policy.findings import briefs
from knowledge.policy.lives.past import ByCycle, Past, PlaceReader, Places
from knowledge.policy.policy import Policy
from knowledge.settings.schema import AGE

Ids = Sequence[str] | np.ndarray
"""The names of some cycles."""
_NUMBER = (float, int, Real)  # The first two are quick to tell.


@dataclass(eq=False)
class InputValues(ByCycle):
    """New cycles as they were read."""

    values: np.ndarray
    """A row per cycle and a column per input; text is coded by level."""
    errors: dict[int, str] = field(default_factory=dict)
    notes: dict[tuple[int, str], str] = field(default_factory=dict)
    """By row and input: why the value is missing or doubtful, or the unknown category as it was typed."""
    places: Places = field(default_factory=Places)
    past: Past | None = None
    """None until the cycles have been followed in order. Without it, each is judged as if it were alone."""
    curves: dict[tuple[int, str], str] = field(default_factory=dict)
    """By row and input that tells a shape: the recorded curve, as text."""

    @property
    def as_read(self) -> np.ndarray:
        """The values, without the corrections for a new machine or part number."""
        read = self.past.as_read if self.past else None
        return self.values if read is None else np.where(np.isnan(read), self.values, read)

    def marked(self, rows: Mapping[int, str]) -> np.ndarray:
        """For each cycle, whether it is among some rows, such as the `errors`."""
        marked = np.zeros(len(self.values), bool)
        marked[list(rows)] = True
        return marked

    def row(self, row: int) -> "InputValues":
        """One of the cycles by itself."""
        return self.take([row])


class ModelInputs:
    """The inputs that a version reads, and the quantities that it works out from them.

    A cycle must bring those that the models use. The others are read where a file has them, and held against
    what is normal.
    """

    def __init__(self, policy: Policy) -> None:
        settings, normal = policy.settings, policy.normal
        self.policy, self.settings, self.places = policy, settings, PlaceReader(policy)
        self.names = [each.name for each in policy.inputs]
        """The columns of `InputValues.values`. The follower fills in the features that come from the past."""
        self.read_names = [name for name in self.names if name in settings.inputs]
        self.quantities = {
            each.name: settings.formulas.get(each.name) or parse_formula(each.name, settings.conditions)
            for each in policy.quantities
        }
        self.attributes = [*self.names, *self.quantities]
        """The columns that `with_quantities` gives."""
        self.column = {name: column for column, name in enumerate(self.attributes)}
        self.units = [each.unit for each in (*policy.inputs, *policy.quantities)]
        self.levels = [each.levels for each in (*policy.inputs, *policy.quantities)]
        self.required = np.array([each.required for each in policy.inputs], bool)

        features = {name: each for name, each in settings.life_features.items() if name in self.column}
        self.life_features = {name: each for name, each in features.items() if not each.is_usual}
        """Those that take a life to work out."""
        of_start = [name for name, each in features.items() if each.kind in (AGE, "rise")]
        self.needs_the_start = bool(self.required[self.columns(of_start)].any())
        """Whether a verdict rests on knowing how a life began."""
        sources = {name: each.source for name, each in features.items()}
        self.sources = np.array(self.columns([sources.get(name) or name for name in self.names]), int)
        """For each column: that of the input which it comes from, or else itself."""

        def ends(ranges: Mapping[str, tuple[float, float]]) -> np.ndarray:
            return np.array([ranges.get(name, (-np.inf, np.inf)) for name in self.names]).reshape(-1, 2).T

        self.least, self.most = ends(normal.learned)
        self.floor, self.ceiling = ends(normal.accepted)
        self.seen = {self.column[n]: np.array(normal.seen[n]) for n in self.names if n in normal.seen}

    @cached_property
    def sample(self) -> np.ndarray:
        """Rows in which each input is spread as it was in learning. The values in one row have no relation."""
        size, sample = self.policy.sample_size, []
        for each in self.policy.inputs:
            sample.append(np.array(each.quantiles)[np.arange(size) * len(each.quantiles) // size])
        return np.array(sample).reshape(-1, size).T

    @cached_property
    def of_learned_models(self) -> set[int]:
        """The columns that learned rules and predictors read, directly or in a formula."""
        rules = (rule for page in self.policy.pages.values() for rule in page.base.learned_rules)
        read = {condition.attribute for rule in rules for condition in rule.conditions}
        for predictor in (*self.policy.predictors, *self.policy.risk_predictors.values()):
            read.update(predictor.ensemble.inputs)
        for name, formula in reversed(self.quantities.items()):
            read.update(formula.names if name in read else ())
        return {self.column[name] for name in read}

    def quantiles(self, column: int, shares: Sequence[float]) -> np.ndarray:
        """The values below which some shares of an input's learning values lay."""
        return np.asarray(np.nanquantile(self.policy.inputs[column].quantiles, shares))

    def columns(self, names: Sequence[str]) -> list[int]:
        """The positions of some attributes."""
        return [self.column[name] for name in names]

    def with_usual(self, name: str) -> list[int]:
        """The columns of an input and of its usual value."""
        return self.columns([name, self.settings.feature_of(name, "usual")])

    def set_usual(self, values: np.ndarray, name: str, usual: np.ndarray) -> None:
        """Write an input's usual value into `values`, with those of its distances from it that are in use."""
        for kind, feature in usual_features(values[:, self.column[name]], usual).items():
            if column := self.column.get(self.settings.feature_of(name, kind)):
                values[:, column] = feature

    def with_quantities(self, values: np.ndarray) -> np.ndarray:
        """Rows of the inputs, with a further column for each derived quantity."""
        if not self.quantities:
            return values
        full = np.empty((len(values), len(self.attributes)), order="F")
        full[:, : len(self.names)] = values
        for column, formula in enumerate(self.quantities.values(), len(self.names)):
            full[:, column] = quantity_values(formula, lambda name: full[:, self.column[name]])
        return full

    def read(self, table: Table) -> InputValues:
        """A table's rows. A required column that is not there is an error; a bad cell spoils only its cycle."""
        values = np.full((len(table), len(self.names)), np.nan, order="F")
        errors, notes = dict(table.errors), dict(table.notes)
        for column, name in enumerate(self.read_names):
            try:
                found = matching_column(table, name, self.settings)
            except InputError:
                if self.required[column]:
                    raise
                continue
            if self.levels[column]:
                texts = table.text(found)
                values[:, column] = label_codes(texts, self.levels[column])
                unseen = np.flatnonzero(values[:, column] == UNSEEN).tolist()
                notes |= {(row, name): texts[row] for row in unseen}
            else:
                values[:, column], faults = table.numbers_and_faults(found)
                for row, fault in faults.items() if self.required[column] else ():
                    errors.setdefault(row, f"{table.place(row, found)}: {fault}")
        values[list(table.errors)] = np.nan  # In a broken row, any value may stand in the wrong column.
        curves: dict[tuple[int, str], str] = {}
        for name in self.settings.shapes:
            if curve_column(name) in table.columns:
                texts = table.text(curve_column(name))
                curves |= {(row, name): text for row, text in enumerate(texts) if text}
        return InputValues(values, errors, notes, self.places.read(table), curves=curves)

    def read_one(self, cycle: Mapping[str, object]) -> InputValues:
        """One cycle by input name. An absent name, None and NaN are missing values."""
        values = np.full((1, len(self.names)), np.nan)
        errors, notes = dict[int, str](), {}
        folded = {} if all(name in cycle for name in self.names) else {fold(k): v for k, v in cycle.items()}
        for column, name in enumerate(self.names):
            given = cycle[name] if name in cycle else folded.get(fold(name))
            if given is None or (not isinstance(given, (str, *_NUMBER)) and is_blank(str(given))):
                continue
            if self.levels[column]:
                values[0, column] = label_codes(np.array([str(given)], dtype=object), self.levels[column])[0]
                if values[0, column] == UNSEEN:
                    notes[0, name] = str(given)
            elif isinstance(given, _NUMBER) and not math.isinf(given):
                values[0, column] = float(given)
            else:
                cell = Table.from_frame(pd.DataFrame({"value": [str(given)]}), name)
                values[:, column], faults = cell.numbers_and_faults("value")
                if self.required[column]:
                    errors |= {row: f"`{name}`: {fault}" for row, fault in faults.items()}
        # A "what if" may have changed an input or its usual value, so the distance between them is not taken over.
        for name in self.policy.usual.leeways:
            self.set_usual(values, name, values[:, self.with_usual(name)[1]])
        return InputValues(values, errors, notes, self.places.read_one(cycle))

    def shown(self, column: int, value: float, digits: int = 4) -> str:
        """A value with its unit, or the name of its level."""
        if self.levels[column] and not np.isnan(value):
            return self.levels[column][int(value)] if value >= 0 else "unknown"
        return f"{brief(value, digits)} {self.units[column] if value == value else ''}".rstrip()

    def all_shown(self, column: int, values: np.ndarray, digits: int = 4) -> np.ndarray:
        """As `shown`, for many values of which none is missing. The texts can be joined to others with `+`."""
        if self.levels[column]:
            return np.array([self.shown(column, value) for value in values.tolist()], dtype=object)
        return np.array(briefs(values, digits), dtype=object) + f" {self.units[column]}".rstrip()

    def doubts(self, readings: InputValues) -> dict[int, str]:
        """By row, the note on a number that is there all the same."""
        return {
            row: why
            for (row, name), why in readings.notes.items()
            if (column := self.column.get(name)) is not None
            and not (self.levels[column] or np.isnan(readings.values[row, column]))
        }
