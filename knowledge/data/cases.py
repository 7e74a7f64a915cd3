"""The learning cycles of a study, typed and ready for any of its models."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from features.lives.history import dressings
from features.recordings import Baseline
from features.signals.formula import parse_formula
from features.tables import fold
from features.tables.times import read_times, require_times, without_repeated_hour
from knowledge.base.errors import InputError
from knowledge.base.files import Record, digest
from knowledge.data.attributes import quantity_values
from knowledge.data.labels import combinations, distinct_rows, label_codes
from knowledge.data.tolerances import drawn_tolerances, limits_of, middles_of, tolerances_of
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Decision, Tolerance

UNLABELLED = -1
_FEW_COPIES = 0.95
"""Copies flatter nothing while this share of the rows are originals."""
_FEWEST_ROWS = 40
_ALIKE = 0.5
"""Neighbours are alike from this mean correlation of an input with its value in the next row."""
_MOST_BLOCKS = 40
_LEAST_BLOCK_ROWS = 8
_BY_CHANCE = 0.01
"""Rows are copies if chance explains no more than this share of the pairs with equal inputs."""
_AGREEING = 0.9
_FIRST_DATE = 5e8
"""In seconds since 1970. Smaller times are counts."""


class CasesFacts(Record):
    """What is stored with the cycles, beside their values."""

    levels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The values of each text input, in the order of their codes."""
    baseline: Baseline | None = None


@dataclass(frozen=True, eq=False)
class Cases:
    """The learning cycles: their ids, and a typed column for each input, outcome and group."""

    ids: np.ndarray
    frame: pd.DataFrame
    """A row per cycle, under the study's column names: numbers (NaN is missing) and text ("" is)."""
    facts: CasesFacts
    _known: dict[object, Any] = field(default_factory=dict, repr=False)
    """What has been worked out, by all that it depends on. Learning asks for the same many times."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the content, which is the same in whatever format it is stored."""
        return self.digest_with(self.facts.model_copy(update={"format": 1}).encode())

    def digest_with(self, facts: bytes) -> str:
        """A digest of the ids and values, and of the facts as these bytes have them."""
        parts = [json.dumps([self.ids.tolist(), list(self.frame)]).encode(), facts]
        for _, column in self.frame.items():
            if column.dtype == float:
                parts.append(np.nan_to_num(column.to_numpy(), nan=np.inf).astype("<f8").tobytes())
            else:
                parts.append(json.dumps(column.tolist()).encode())
        return digest(b"".join(parts))

    def with_ids(self, heading: str = "cycle") -> pd.DataFrame:
        """The frame with the ids as its first column."""
        while heading in self.frame:
            heading += "_"
        return pd.concat([pd.Series(self.ids, name=heading, dtype=str), self.frame], axis=1)

    def row(self, cycle: str) -> int:
        """The position of a cycle, by its id."""
        found = np.flatnonzero(self.ids == cycle)
        if not len(found):
            raise InputError(f"the study has no cycle `{cycle}`")
        return int(found[0])

    def take(self, rows: np.ndarray | list[int]) -> "Cases":
        """Some of the cycles."""
        return Cases(self.ids[rows], self.frame.iloc[rows].reset_index(drop=True), self.facts)

    def column(self, name: str) -> np.ndarray:
        """An input, a measured quantity or a formula over inputs, as numbers. Text is coded by its level."""
        if name not in self._known:
            if name not in self.frame:
                formula = parse_formula(name, self.frame)
                self._known[name] = quantity_values(formula, lambda part: self.frame[part].to_numpy())
            elif name in self.facts.levels:
                self._known[name] = label_codes(self.frame[name].to_numpy(), self.facts.levels[name])
            else:
                self._known[name] = self.frame[name].to_numpy()
        return self._known[name]

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Cycles × the named columns."""
        values = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            values[:, position] = self.column(name)
        return values

    def groups(self, settings: Settings) -> np.ndarray | None:
        """A code per cycle, equal for cycles of one group; None where the study names none.

        A life is never split. It is the group itself, unless each life lies within one of several groups.
        """
        data = settings.data
        groups = self._keys(data.group, fills_gaps=True) if data.group else None
        if groups is not None and data.group_runs:
            groups = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
        if data.life is None:
            return groups
        lives = self.lives(settings)
        if groups is not None and groups.any() and pd.Series(groups).groupby(lives).nunique().max() == 1:
            return groups
        return lives

    def related(self, settings: Settings) -> np.ndarray | None:
        """A code per cycle, equal for cycles that must be held out together.

        These are the groups. Where there are not several, they are runs of rows that resemble each other, or
        else the copies of a row under other ids: a model that is tried on those has only to remember.
        """
        groups = self.groups(settings)
        if groups is not None and groups.max() > 0:
            return groups
        numbers = [name for name, column in settings.inputs.items() if not column.is_text]
        first = next(iter(settings.decisions), None)
        classes = self.ranks(settings, first) if first else np.zeros(len(self))
        if (key := (*settings.inputs, *settings.outcomes, classes.tobytes())) not in self._known:
            codes = _neighbour_blocks(self.matrix(numbers), classes)
            if codes is None:
                copied = originals(self.frame[list(settings.inputs)], self.frame[settings.outcomes])
                codes = copied if len(np.unique(copied)) < _FEW_COPIES * len(self) else None
            self._known[key] = codes
        return self._known[key]

    def times(self, settings: Settings) -> np.ndarray | None:
        """A number per cycle that rises with time; None where the study names no time column.

        A cycle without a time follows the row above.
        """
        name = settings.data.time
        if name is None:
            return None
        if (key := (name, "as a time")) not in self._known:
            times = require_times(self.frame[name].to_numpy(), name)
            times = pd.Series(times).ffill().bfill().fillna(0.0).to_numpy()
            is_date = len(times) and times.min() > _FIRST_DATE
            self._known[key] = without_repeated_hour(times) if is_date else times
        return self._known[key]

    def order(self, settings: Settings) -> np.ndarray:
        """The positions of the cycles in the order in which they ran: by time, or else as in the files."""
        times = self.times(settings)
        if times is None:
            return np.arange(len(self))
        if settings.data.time != settings.data.counter:
            return np.argsort(times, kind="stable")
        # A counter orders the cycles of one life, and only where no other life has the same name.
        wheels = self._keys(settings.data.life_names)
        is_reused = pd.MultiIndex.from_arrays([wheels, times]).has_duplicates
        return np.arange(len(self)) if is_reused else np.lexsort((times, wheels))

    def combinations(self, settings: Settings) -> np.ndarray:
        """A code per cycle from 0, equal where the `per` columns are, and -1 where one is empty."""
        return self.named_combinations(settings)[0]

    def named_combinations(self, settings: Settings) -> tuple[np.ndarray, list[str]]:
        """As `combinations`, with the key of each code."""
        return combinations([self.frame[name].to_numpy() for name in settings.data.per], len(self))

    def lives(self, settings: Settings) -> np.ndarray:
        """A code per cycle from 0, equal for cycles of one life. Without lives, all have 0."""
        wheels = self._keys(settings.data.life_names)
        if settings.data.counter is None:
            return wheels
        order = self.order(settings)
        counts = read_times(self.frame[settings.data.counter].to_numpy())[order]
        dressed = dressings(wheels[order], counts, np.zeros((wheels.max() + 1, 1)))
        numbers = pd.Series(dressed).groupby(wheels[order]).cumsum().to_numpy()[np.argsort(order)]
        return np.asarray(pd.factorize(wheels * len(self) + numbers)[0])

    def ages(self, settings: Settings) -> np.ndarray | None:
        """Each cycle's number within its life, from 1; None where the study has no lives."""
        if settings.data.life is None:
            return None
        places = pd.Series(np.argsort(self.order(settings)))
        return places.groupby(self.lives(settings)).rank().to_numpy()

    def tolerance(self, settings: Settings, target: str) -> tuple[np.ndarray, np.ndarray]:
        """Each cycle's low and high limit for a target, infinite where there is none."""
        return limits_of(*self._tolerances(settings, target))

    def middles(self, settings: Settings, target: str) -> np.ndarray:
        """For each cycle, the size from which a target's predictor counts; see `middles_of`."""
        return middles_of(settings.targets[target], *self._tolerances(settings, target))

    def _tolerances(self, settings: Settings, target: str) -> tuple[list[Tolerance], np.ndarray]:
        spec = settings.targets[target]
        if spec.drawn_by:
            return drawn_tolerances(spec, [self.frame[name].to_numpy() for name in spec.drawn_by])
        by = self.column(spec.by) if spec.by else np.zeros(len(self))
        return tolerances_of(spec, by, self.facts.levels.get(spec.by or "", ()))

    def _keys(self, names: Sequence[str], *, fills_gaps: bool = False) -> np.ndarray:
        """A code per cycle, equal where these columns are, whatever their letter case.

        With `fills_gaps` an empty cell counts as the one above, as under a merged cell.
        """
        for name in names:
            if (name, fills_gaps) not in self._known:
                cells = self.frame[name]
                cells = cells.mask(cells == "").ffill() if fills_gaps else cells
                positions, distinct = pd.factorize(cells, use_na_sentinel=False)
                codes, _ = pd.factorize(np.array([fold(str(cell)) for cell in distinct.tolist()], object))
                self._known[name, fills_gaps] = codes[positions]
        return distinct_rows([self._known[name, fills_gaps] for name in names], len(self))[0]

    def ranks(self, settings: Settings, decision: str) -> np.ndarray:
        """Each cycle's class from 0 (the worst), with the expert's corrections; else UNLABELLED."""
        spec = settings.decisions[decision]
        if (key := (spec.column, spec.classes, spec.limits, spec.worse)) not in self._known:
            values = self.frame[spec.column].to_numpy()
            self._known[key] = cut(values, spec) if spec.limits else label_codes(values, spec.classes)
        ranks = np.nan_to_num(self._known[key], nan=UNLABELLED).astype(np.int64)
        for correction in settings.corrections:
            if correction.decision == decision:
                rank = UNLABELLED if correction.label is None else spec.classes.index(correction.label)
                ranks[self.ids == correction.cycle] = rank
        return ranks


def cut(values: np.ndarray, decision: Decision) -> np.ndarray:
    """The class of each measured value, NaN where it is missing. A value on a limit has the better class."""
    limits = np.array(decision.limits)
    good_side = values[:, None] <= limits if decision.worse == "above" else values[:, None] >= limits
    return np.where(np.isnan(values), np.nan, good_side.sum(axis=1))


def originals(inputs: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """For each row, the first one that it is a copy of, as from overlapping exports; or else its own position.

    Where inputs have few values, different cycles are often equal too. That shows in how likely equal inputs are,
    and in their `others` columns, such as the class, which then sometimes differ. Such a table has no copies.
    """
    rows, same_inputs = np.arange(len(inputs)), _first_equal(inputs)
    repeats = same_inputs != rows
    if not repeats.any():
        return rows
    same_row = _first_equal(pd.concat([inputs, others], axis=1))
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in inputs[~repeats].items())
    pairs_by_chance = np.prod([(each**2).sum() for each in shares]) * len(rows) ** 2
    pairs = np.bincount(same_inputs) @ (np.bincount(same_inputs) - 1)
    are_copies = pairs_by_chance <= _BY_CHANCE * pairs and (same_row != rows)[repeats].mean() >= _AGREEING
    return same_row if are_copies else rows


def _first_equal(frame: pd.DataFrame) -> np.ndarray:
    """For each row, the position of the first that has the same values."""
    if frame.empty:
        return np.arange(len(frame))
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    _, firsts, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[distinct]


def _neighbour_blocks(values: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """A block number for each row if neighbouring rows resemble each other; else None.

    `values` are the numeric inputs. Rows of one class resemble each other anyway, so in a table that is
    merely sorted by `classes` that does not count.
    """
    if len(values) < _FEWEST_ROWS or not values.shape[1]:
        return None
    ranks = pd.DataFrame(values).rank(pct=True)
    centred = (ranks - ranks.groupby(classes).transform("mean")).fillna(0.0).to_numpy()
    variances = centred.var(axis=0)
    varying = variances > 1e-12
    if not varying.any():
        return None
    correlations = (centred[1:] * centred[:-1]).mean(axis=0)[varying] / variances[varying]
    if correlations.mean() < _ALIKE:
        return None
    return _cut_at_jumps(np.abs(np.diff(ranks.fillna(0.5).to_numpy(), axis=0)).sum(axis=1))


def _cut_at_jumps(jumps: np.ndarray) -> np.ndarray:
    """Blocks of about equal length, each of which ends at the largest jump near its even end."""
    rows = len(jumps) + 1
    blocks = min(_MOST_BLOCKS, rows // _LEAST_BLOCK_ROWS)
    windows = np.linspace(0, len(jumps), 2 * blocks + 1).astype(int)[1::2]
    ends = np.array([start + jumps[start:end].argmax() for start, end in pairwise(windows)])
    # A jump that is far smaller than the largest ones lies inside a run.
    ends = ends[jumps[ends] >= 0.25 * np.quantile(jumps[ends], 0.9)]
    return np.searchsorted(ends, np.arange(rows))
