"""A predictor's part in a diagnosis: each target's prediction beside its tolerance, in numbers and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import label_codes
from knowledge.data.tolerances import drawn_tolerances, limits_of, middles_of, tolerances_of
from knowledge.policy.findings import briefs, briefs_apart
from knowledge.policy.inputs import ModelInputs
from knowledge.policy.lives.past import ByCycle, Places
from knowledge.policy.policy import Predictor
from knowledge.policy.promise import tolerance_risk
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Tolerance

_FEWEST_DIGITS, _MOST_DIGITS = 4, 15
_TINY = 1e-300
_STEPS_IN_A_BAND = 20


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
