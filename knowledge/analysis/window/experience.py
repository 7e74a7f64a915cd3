"""What a study's learning cycles tell about its settings: where each was run, and how its part came out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from features.tables import did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.verdict import STOP
from knowledge.base.wording import brief, some
from knowledge.data.cases import UNLABELLED
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings

_RATIO_FOR_LOGARITHM = 4
_LEAST_RATIO = 0.001
_ROUND_STEPS = (1, 2, 2.5, 5, 10, 20)
_MOST_TEXT_VALUES = 30
_LEAST_SETUPS = 3


@dataclass(frozen=True, eq=False)
class Axis:
    """A setting, or the age. Text is coded by its position among `labels`."""

    name: str
    run: np.ndarray
    """The distinct values that were run, rising."""
    part: Literal["chosen", "varies", "age"] = "chosen"
    unit: str = ""
    labels: tuple[str, ...] = ()
    ordered: bool = True

    @property
    def heading(self) -> str:
        """The name with the unit."""
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    @property
    def has_steps_between(self) -> bool:
        """Whether values between those that were run make sense. They don't for text, or for mandrel 1 and 2."""
        is_code = len(self.run) == 2 and self.run[0] in (0, 1) and self.run[1] == self.run[0] + 1
        return len(self.run) > 1 and not self.labels and not is_code

    def text(self, value: float) -> str:
        """A value as an operator reads it."""
        return self.labels[int(value)] if self.labels else brief(value, 6)

    def with_unit(self, value: float) -> str:
        """A value and its unit."""
        return f"{self.text(value)} {self.unit}".rstrip()

    def position(self, values: np.ndarray) -> np.ndarray:
        """Values as columns between 0 and 1: one for an ordered axis, else one per value."""
        if not self.ordered:
            return (values[:, None] == self.run).astype(float)
        return ((values - self.run[0]) / (np.ptp(self.run) or 1))[:, None]

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """Values as the surfaces take them, between -1 and 1. A setting of wide range counts by ratio."""
        if not self.ordered:
            return np.sqrt(2) * (self.position(values) - 1 / len(self.run))
        is_quantity = self.part != "age" and not self.labels
        if is_quantity and 0 < _RATIO_FOR_LOGARITHM * self.run[0] < self.run[-1]:
            # A diagnosed cycle may bring a value that has no logarithm.
            ratios = np.maximum(values / self.run[0], _LEAST_RATIO)
            return 2 * (np.log(ratios) / np.log(self.run[-1] / self.run[0]))[:, None] - 1
        return 2 * self.position(values) - 1

    def levels(self, most: int) -> np.ndarray:
        """At most so many values for a grid: those that were run, if few, and round ones between them."""
        if not self.has_steps_between:
            return self.run
        kept = self.run if len(self.run) <= most else self.run[[0, -1]]
        decade = 10.0 ** np.floor(np.log10(np.ptp(self.run) / most))
        for step in decade * np.array(_ROUND_STEPS):
            if self.part == "age" and step % 1:
                continue
            multiples = np.arange(np.ceil(self.run[0] / step), np.floor(self.run[-1] / step) + 1)
            rounds = np.array([float(f"{value:.12g}") for value in multiples * step])
            rounds = rounds[np.abs(rounds[:, None] - kept).min(axis=1) > 0.45 * step]
            if len(kept) + len(rounds) <= most:
                return np.union1d(kept, rounds)
        return kept


def positions(axes: Sequence[Axis], points: np.ndarray) -> np.ndarray:
    """Points, with a column per axis, as positions between 0 and 1."""
    return np.hstack([axis.position(values) for axis, values in zip(axes, points.T, strict=True)])


@dataclass(frozen=True, eq=False)
class PartOutcome:
    """One way in which a part can be bad."""

    name: str
    values: np.ndarray
    """For each cycle, NaN where it is not known: a measurement, or 1 for a bad class and 0 for any other."""
    limits: tuple[float, float] | None = None
    """Between which a measurement is good; None for a class."""

    @property
    def spoiled(self) -> np.ndarray:
        """Whether each cycle's part is known to be bad in this way."""
        if self.limits is None:
            return self.values == 1
        return (self.values < self.limits[0]) | (self.values > self.limits[1])


@dataclass(frozen=True, eq=False)
class Experience:
    """The cycles whose settings and outcome are known."""

    chosen: list[Axis]
    age: Axis | None
    varying: list[Axis]
    points: np.ndarray
    """A row per cycle, and a column for each of `axes`."""
    outcomes: list[PartOutcome]
    bad: np.ndarray
    """Whether each cycle deserved `stop`."""
    clocks: dict[str, pd.Series]
    """The settings that only count up through a life, such as the volume removed: their usual value by age."""
    left_out: int
    """How many cycles lack a setting or an outcome."""

    @property
    def axes(self) -> list[Axis]:
        """The settings that can be chosen, the age if there are lives, and the settings that merely vary."""
        return [*self.chosen, *filter(None, [self.age]), *self.varying]


def setting_names(settings: Settings) -> list[str]:
    """The study's machine settings."""
    inputs = settings.inputs.items()
    return [name for name, column in inputs if column.role == "setting" and name not in settings.outcomes]


def setting_named(typed: str, names: Collection[str]) -> str:
    """The setting that a user means, whatever the letter case."""
    for name in names:
        if fold(name) == fold(typed):
            return name
    raise InputError(
        f"`{typed}` is not a setting{did_you_mean(typed, names)}. The settings are {some(names)}."
    )


def read_experience(snapshot: Snapshot, varies: Iterable[str] = ()) -> Experience:
    """The experience of a version. `varies` names the settings that nobody chooses."""
    settings, cases = snapshot.settings, snapshot.cases
    names = setting_names(settings)
    if not names:
        raise InputError(
            "this study names no machine settings, and the window is drawn over them. In study.toml, give each "
            'the role "setting" under [columns], as in feed = {role = "setting"}, and run `drsa-expert learn`. '
            "For a new study, give `init` one --setting COLUMN for each."
        )
    ages, deserved = cases.ages(settings), snapshot.deserved
    clocks = {
        name: pd.Series(cases.column(name)).groupby(ages).median().dropna()
        for name in names
        if ages is not None and _counts_up(snapshot, name, ages)
    }
    named = dict.fromkeys(setting_named(typed, names) for typed in varies)
    varying = [name for name in named if name not in clocks]
    chosen = [name for name in names if name not in varying and name not in clocks]
    if not chosen:
        raise InputError("no setting is left to choose: each merely varies, or counts up through a life.")
    usable = (deserved >= 0) & ~np.isnan(cases.matrix(chosen + varying)).any(axis=1)
    if (setups := len(np.unique(cases.matrix(chosen)[usable], axis=0))) < _LEAST_SETUPS:
        raise InputError(
            f"a window needs parts from at least {_LEAST_SETUPS} different choices of {some(chosen)}, "
            f"and the learning cycles have {setups}. Run some more, and add them."
        )
    age, points = None, cases.matrix(chosen + varying)
    if ages is not None:
        age = Axis("age_" if "age" in names else "age", np.unique(ages[usable]), "age")
        points = np.insert(points, len(chosen), ages, axis=1)
    return Experience(
        chosen=[_axis(snapshot, name, usable) for name in chosen],
        age=age,
        varying=[replace(_axis(snapshot, name, usable), part="varies") for name in varying],
        points=points[usable],
        outcomes=_outcomes(snapshot, usable),
        bad=deserved[usable] == STOP,
        clocks=clocks,
        left_out=int((~usable).sum()),
    )


def _counts_up(snapshot: Snapshot, name: str, ages: np.ndarray) -> bool:
    """Whether a setting rises from nearly each cycle of a life to the next, and so is the age by another name."""
    if snapshot.settings.inputs[name].is_text:
        return False
    cases, by_age = snapshot.cases, np.argsort(ages, kind="stable")
    lives = cases.frame[snapshot.settings.data.life].to_numpy()
    steps = pd.Series(cases.column(name)[by_age]).groupby(lives[by_age]).diff().dropna()
    return len(steps) > 0 and bool((steps > 0).mean() > 0.95)


def _axis(snapshot: Snapshot, name: str, usable: np.ndarray) -> Axis:
    column, run = snapshot.settings.inputs[name], np.unique(snapshot.cases.column(name)[usable])
    if column.is_text and len(run) > _MOST_TEXT_VALUES:
        raise InputError(
            f"the setting `{name}` has {len(run):,} different texts, and a window takes up to "
            f"{_MOST_TEXT_VALUES}. Give it another role in study.toml."
        )
    labels = snapshot.cases.facts.levels.get(name, ())
    ordered = not column.is_text or bool(column.order)
    return Axis(name, run, "chosen", column.unit, labels, ordered)


def _outcomes(snapshot: Snapshot, usable: np.ndarray) -> list[PartOutcome]:
    """Each decision and target that can call for `stop`."""
    problems, targets = snapshot.problems.values(), snapshot.settings.targets
    found = [_decision_outcome(problem) for problem in problems if STOP in problem.verdict_levels]
    found += [_target_outcome(snapshot, name) for name, target in targets.items() if target.has_tolerance]
    if not found:
        raise InputError(
            "nothing in this study makes a part bad. In study.toml, give a target `low` or `high`, or a decision "
            "a `stop` class, and run `drsa-expert learn`."
        )
    for outcome in found:
        if np.isnan(outcome.values[usable]).all():
            raise InputError(f"no cycle has both `{outcome.name}` and all of its settings. Fill some in.")
    return [replace(each, values=each.values[usable]) for each in found]


def _target_outcome(snapshot: Snapshot, name: str) -> PartOutcome:
    """The measurement. Where the tolerance differs between cycles, its place against the cycle's own."""
    values, (low, high) = snapshot.cases.column(name), snapshot.cases.tolerance(snapshot.settings, name)
    applies = np.isfinite(low) | np.isfinite(high)
    values = np.where(applies, values, np.nan)
    if len(tolerances := set(zip(low[applies], high[applies], strict=True))) == 1:
        return PartOutcome(name, values, tolerances.pop())
    if np.isfinite(high - low)[applies].all():
        return PartOutcome(name, (values - low) / (high - low), (0.0, 1.0))
    return PartOutcome(name, np.maximum(values - high, low - values), (-np.inf, 0.0))


def _decision_outcome(problem: Problem) -> PartOutcome:
    """The measurement that a decision is cut from, since it tells how near a part came; else its classes."""
    decision, ranks = problem.decision, problem.all_ranks
    stops = problem.verdict_levels == STOP
    is_bad = np.where(ranks == UNLABELLED, np.nan, stops[ranks])
    stop_count = int(stops.sum())
    if not decision.limits or not stops[:stop_count].all() or stops.all():
        return PartOutcome(problem.name, is_bad)
    worst_first = sorted(decision.limits, reverse=decision.worse == "above")
    limit = worst_first[stop_count - 1]
    low, high = (-np.inf, limit) if decision.worse == "above" else (limit, np.inf)
    values = problem.cases.column(decision.column)
    # Where an expert has corrected the class, the measurement is in doubt.
    agrees = ((values < low) | (values > high)) == is_bad
    return PartOutcome(problem.name, np.where(agrees, values, np.nan), (low, high))
