"""What the models say of some cycles, in numbers and in words: a target's size, and a decision's class and risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drsa_expert.core.rules import Condition
from knowledge.base.verdict import OK
from knowledge.base.wording import exact, listed
from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import label_codes
from knowledge.data.tolerances import drawn_tolerances, limits_of, middles_of, tolerances_of
from knowledge.policy.findings import briefs, briefs_apart
from knowledge.policy.inputs import ModelInputs
from knowledge.policy.lives.past import ByCycle, Places
from knowledge.policy.pages import Page, classify
from knowledge.policy.policy import Predictor
from knowledge.policy.promise import tolerance_risk
from knowledge.rules.printing import bounds
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Tolerance

_FEWEST_DIGITS, _MOST_DIGITS = 4, 15
_TINY = 1e-300
_STEPS_IN_A_BAND = 20
_SIGNS = {">=": "≥", "<=": "≤"}
_EXPLAINED_AT_ONCE = 100
_MOST_DRIVERS = 3
_LEAST_PART = 0.25
"""An input is named if it raised the risk by this part of what the strongest one did."""


@dataclass(eq=False)
class Prediction(ByCycle):
    """One target, for each cycle."""

    name: str
    settings: Settings
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    chance_outside: np.ndarray
    tolerances: list[Tolerance]
    own_tolerance: np.ndarray
    """The position of each cycle's tolerance; -1 where it has none."""
    low_limit: np.ndarray
    high_limit: np.ndarray
    """Infinite where there is none."""
    middle: np.ndarray
    """The size from which the predictor counts."""
    uncorrected: np.ndarray | None = None
    """Where measured parts have corrected the values: what the predictor itself said."""

    @cached_property
    def risk(self) -> np.ndarray:
        """How far outside its tolerance each prediction lies; below 0 inside."""
        return self.risk_of(self.value)

    def risk_of(self, sizes: np.ndarray) -> np.ndarray:
        """The risk that the cycles would have with other sizes."""
        return tolerance_risk(sizes, self.low_limit, self.high_limit)

    def shown(self, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Some cycles' sizes with their unit, and with enough digits to tell each from its limits."""
        step = np.fmin((self.high_limit - self.low_limit) / _STEPS_IN_A_BAND, np.abs(self.risk_of(sizes)))
        places = np.floor(np.log10(np.maximum([np.abs(sizes[rows]), step[rows]], _TINY)))
        digits = np.minimum(np.fmax(places[0] - places[1] + 1, _FEWEST_DIGITS), _MOST_DIGITS)
        return briefs_apart(sizes[rows], digits) + f" {self.settings.unit(self.name)}".rstrip()

    def named(self, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`diameter -0.004 mm`"""
        return f"{self.name} " + self.shown(sizes, rows)

    def gaps(self, sizes: np.ndarray, rows: np.ndarray, before: str, after: str = "") -> np.ndarray | str:
        """Where the unit is mm: how far some cycles' sizes are from the nearer limit, in µm."""
        if (self.settings.unit(self.name) or bracketed_unit(self.name)) != "mm":
            return ""
        gaps = 1000 * np.abs(self.risk_of(sizes)[rows])
        texts, is_large = np.array(briefs(gaps, 2), dtype=object), ~(gaps < 100)
        texts[is_large] = [f"{gap:,.0f}" for gap in gaps[is_large].tolist()]
        return before + texts + f" µm{after}"

    def bands(self, rows: np.ndarray) -> np.ndarray:
        """The cycles' tolerances in words."""
        bands = np.array([*(each.band for each in self.tolerances), ""], dtype=object)
        return bands[self.own_tolerance[rows]]


class PredictorModel:
    """A predictor, ready for new cycles. Its methods take rows of all the version's attributes."""

    def __init__(self, predictor: Predictor, inputs: ModelInputs) -> None:
        self.ensemble, self.targets, self.inputs = predictor.ensemble, predictor.targets, inputs
        self.fingerprint, self.columns = predictor.fingerprint, inputs.columns(self.ensemble.inputs)
        # The predictor numbers only the categories that it saw. The extra last entry is for an unseen one.
        self._recoding = {
            position: np.append(label_codes(np.array(inputs.levels[column], dtype=object), own), -1.0)
            for position, column in enumerate(self.columns)
            if (own := self.ensemble.levels.get(inputs.attributes[column]))
        }

    def encoded(self, values: np.ndarray) -> np.ndarray:
        """The rows as the predictor takes them."""
        own = values[:, self.columns]
        for position, codes in self._recoding.items():
            known = ~np.isnan(own[:, position])
            own[known, position] = codes[own[known, position].astype(int)]
        return own

    def estimate(self, values: np.ndarray) -> np.ndarray:
        """The bare estimate of its one outcome, such as a risk or the cycles left."""
        return self.ensemble.forecast(self.encoded(values)).value[:, 0]

    def predict(
        self, values: np.ndarray, places: Places, offsets: Mapping[str, np.ndarray]
    ) -> dict[str, Prediction]:
        """Each target's prediction. `offsets` are added, by target."""
        settings, predictions = self.inputs.settings, {}
        tolerances = {name: self._tolerances(name, values, places) for name in self.targets}
        middles = {name: middles_of(settings.targets[name], *own) for name, own in tolerances.items()}
        limits = np.array([limits_of(*own) for own in tolerances.values()]).transpose(1, 2, 0)
        shift = np.array([middle + offsets.get(name, 0.0) for name, middle in middles.items()]).T
        low, high = limits - np.where(np.isnan(shift), 0.0, shift)
        cast = self.ensemble.forecast(self.encoded(values), settings.verdict.interval, low, high)
        numbers = np.array([cast.value + shift, cast.low + shift, cast.high + shift, cast.chance_outside])
        for k, (name, middle) in enumerate(middles.items()):
            uncorrected = cast.value[:, k] + middle if name in offsets else None
            parts: tuple = (*numbers[..., k], *tolerances[name], *limits[..., k], middle, uncorrected)
            predictions[name] = Prediction(name, settings, *parts)
        return predictions

    def _tolerances(
        self, name: str, values: np.ndarray, places: Places
    ) -> tuple[list[Tolerance], np.ndarray]:
        target = self.inputs.settings.targets[name]
        if target.drawn_by:
            return drawn_tolerances(target, [places.text(each, len(values)) for each in target.drawn_by])
        if target.by is None:
            return tolerances_of(target, np.zeros(len(values)))
        column = self.inputs.column[target.by]
        return tolerances_of(target, values[:, column], self.inputs.levels[column])


class ClassOutcome:
    """What a decision's rules make of some cycles. `values` has all the version's attributes."""

    def __init__(
        self, page: Page, inputs: ModelInputs, values: np.ndarray, predictor: PredictorModel | None = None
    ) -> None:
        self.page, self.inputs, self.values, self.predictor = page, inputs, values, predictor
        base, levels = page.base, page.verdict_levels
        self.tested = values[:, inputs.columns(list(base.table.position))]
        """The values of the page's own attributes."""
        self.result = classify(base, self.tested, levels)
        self.ranks = self.result.ranks
        """Each cycle's class; -1 where it is unclassified."""
        self.risk = base.form.risk(base, self.tested, self.result.scores, page.feared, levels == OK)
        self.predicted_risk = None if predictor is None else predictor.estimate(values)
        """The finer risk; None where the decision has no predictor."""

    @property
    def score(self) -> np.ndarray:
        """The chance, or the class score, of each cycle's class."""
        return np.where(self.ranks < 0, np.nan, self.result.scores[np.arange(len(self.ranks)), self.ranks])

    def fires(self, rules: np.ndarray) -> np.ndarray:
        """For each cycle, whether any of these rules fires."""
        return self.result.fired @ rules

    def evidence(self, conditions: Sequence[Condition], rows: np.ndarray) -> np.ndarray:
        """For cycles that meet some conditions: each condition with the cycle's value, `Fn 161 N ≥ 142 N`."""
        tests = [_test(self.inputs, part, self.values[rows]) for part in bounds(conditions)]
        texts = list(map(", ".join, zip(*tests, strict=True))) if tests else ["always"] * len(rows)
        return np.array(texts, dtype=object)

    def cite(self, claim: str, rules: Sequence[int] | np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A claim with the first of `rules` that fires on each row: `burn is severe (R7: Fn 161 N ≥ 142 N)`."""
        page, waiting = self.page, np.ones(len(rows), bool)
        words = np.full(len(rows), f"{claim} ({page.base.form.without_rule})", dtype=object)
        for index in rules:
            if (these := waiting & self.result.fired[rows, index]).any():
                tests = self.evidence(page.base.rules[index].conditions, rows[these])
                ending = "), by a written rule" if page.written[index] else ")"
                words[these] = f"{claim} ({page.ids[index]}: " + tests + ending
                waiting &= ~these
        return words

    def cite_drivers(self, claim: str, rows: np.ndarray) -> list[str]:
        """A claim with the inputs that raised each row's predicted risk most: `(predicted from high Fn 113 N)`."""
        assert self.predictor is not None and self.predicted_risk is not None
        rises = _rises(self.predictor, self.values[rows], self.predicted_risk[rows])
        strongest = np.argsort(-rises, axis=1, kind="stable")[:, :_MOST_DRIVERS]
        sizes = np.take_along_axis(rises, strongest, axis=1)
        is_named = sizes > np.maximum(_LEAST_PART * sizes[:, :1], 0)
        words = np.full(strongest.shape, "", dtype=object)
        for position in np.unique(strongest[is_named]).tolist():
            places = is_named & (strongest == position)
            words[places] = _driver(self.predictor, position, self.values[rows[places.any(axis=1)]])
        drivers = (list(filter(None, each)) for each in words.tolist())
        unknown = f"{claim} (its values can't rule that out)"
        return [f"{claim} (predicted from {listed(each)})" if each else unknown for each in drivers]


def _rises(predictor: PredictorModel, values: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Cycles × the predictor's inputs: how much lower the `risk` would be if that input were a good cycle's."""
    own, usual = predictor.encoded(values), predictor.ensemble.usual
    rises = np.zeros(own.shape)
    for rows in np.array_split(np.arange(len(own)), len(own) // _EXPLAINED_AT_ONCE + 1):
        changed = np.where(np.eye(own.shape[1], dtype=bool), usual, own[rows, None])
        lower = predictor.ensemble.forecast(changed.reshape(-1, own.shape[1])).value
        rises[rows] = risk[rows, None] - lower.reshape(len(rows), own.shape[1])
    return np.where(np.isnan(own), 0.0, rises)


def _driver(predictor: PredictorModel, position: int, values: np.ndarray) -> np.ndarray:
    """One of the predictor's inputs, for some cycles: `high Fn 113 N`."""
    inputs, column, usual = predictor.inputs, predictor.columns[position], predictor.ensemble.usual
    name, own = inputs.attributes[column], values[:, column]
    if against := inputs.settings.against_usual(name):
        return _against_usual(inputs, *against, values, verb="at")
    sides = "" if inputs.levels[column] else np.where(own < usual[position], "low ", "high ")
    return sides + (f"{name} " + inputs.all_shown(column, own))


def _test(inputs: ModelInputs, part: tuple[Condition, ...], values: np.ndarray) -> np.ndarray:
    """One attribute's limit, or its two, with the value of each cycle."""
    name, operator = part[0].attribute, part[0].operator
    if against := inputs.settings.against_usual(name):
        return _against_usual(inputs, *against, values)
    column = inputs.column[name]
    limits = [each.value if isinstance(each.value, str) else exact(each.value) for each in part]
    test = f"in {limits[0]} to {limits[1]}" if part[1:] else f"{_SIGNS.get(operator, operator)} {limits[0]}"
    ending = f" {test} {inputs.units[column]}".rstrip()
    if operator == "=":
        return np.full(len(values), name + ending, dtype=object)
    # With as many digits as the threshold has, a rounded value can't seem to be on its wrong side.
    digits = max(4, *(len(limit.split("e")[0].replace(".", "").strip("-0")) for limit in limits))
    is_formula = name in inputs.quantities and name not in inputs.settings.formulas
    start = f"{name} = " if is_formula else f"{name} "
    return start + inputs.all_shown(column, values[:, column], digits) + ending


def _against_usual(
    inputs: ModelInputs, sensor: str, is_ratio: bool, values: np.ndarray, verb: str = "is"
) -> np.ndarray:
    """`Fn 113 N is 18 % above its usual 96 N`"""
    own, usual = values[:, inputs.with_usual(sensor)].T
    unit = f" {inputs.units[inputs.column[sensor]]}".rstrip()
    gaps = briefs(np.abs(100 * (own / usual - 1)), 2) if is_ratio else briefs(np.abs(own - usual), 3)
    # The digits of a value must show how it differs from the usual.
    with np.errstate(all="ignore"):
        needed = np.nan_to_num(np.log10(np.abs(usual / (own - usual))), posinf=0, neginf=0)
    now, was = (briefs_apart(each, np.clip(needed + 3, 3, 12).astype(int)) + unit for each in (own, usual))
    sides = np.where(own < usual, " below its usual ", " above its usual ")
    return f"{sensor} " + now + f" {verb} " + gaps + (" %" if is_ratio else unit) + sides + was
