"""One predictor's part in a diagnosis: each target against its tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from knowledge.base.verdict import CHECK, OK, STOP
from knowledge.base.wording import percent
from knowledge.data.labels import label_codes
from knowledge.diagnosis.findings import Finding, briefs
from knowledge.diagnosis.inputs import ModelInputs
from knowledge.models.prediction import Predictor
from knowledge.settings.schema import Settings


@dataclass(frozen=True)
class Prediction:
    """One target, for each cycle."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    chance_outside: np.ndarray


class TargetModel:
    def __init__(self, predictor: Predictor, settings: Settings, inputs: ModelInputs) -> None:
        self.targets, self.ensemble, self.settings = predictor.targets, predictor.ensemble, settings
        self.fingerprint = predictor.fingerprint
        self.columns = inputs.columns(self.ensemble.inputs)
        self.low, self.high = np.array([settings.targets[name].tolerance for name in self.targets]).T
        # The predictor numbers only the categories that it saw. The extra last entry is for an unseen one.
        self.recoding = {
            position: np.append(label_codes(np.array(inputs.levels[column], dtype=object), own), -1.0)
            for position, column in enumerate(self.columns)
            if (own := self.ensemble.levels.get(inputs.names[column]))
        }

    def predict(self, values: np.ndarray) -> dict[str, Prediction]:
        own = values[:, self.columns]
        for position, codes in self.recoding.items():
            known = ~np.isnan(own[:, position])
            own[known, position] = codes[own[known, position].astype(int)]
        cast = self.ensemble.forecast(own, self.settings.verdict.interval, self.low, self.high)
        return {
            name: Prediction(cast.value[:, k], cast.low[:, k], cast.high[:, k], cast.chance_outside[:, k])
            for k, name in enumerate(self.targets)
        }


def target_findings(name: str, prediction: Prediction, settings: Settings) -> Iterator[Finding]:
    target, unit = settings.targets[name], f" {settings.unit(name)}".rstrip()
    (low, high), value, chance = target.tolerance, prediction.value, prediction.chance_outside
    found = partial(Finding, subject=name)

    def saying(ending: str, rows: np.ndarray) -> list[str]:
        return [f"{name} {each}{unit}{ending}" for each in briefs(value[rows])]

    def risk(rows: np.ndarray) -> list[str]:
        pairs = zip(saying(", with a ", rows), chance[rows].tolist(), strict=True)
        return [f"{start}{percent(share)} chance of being out of tolerance" for start, share in pairs]

    outside, doubtful = (value < low) | (value > high), ~(chance < settings.verdict.chance)
    beyond = partial(saying, f", out of tolerance ({target.band})")
    yield found(STOP, f"{name} out of tolerance", outside, beyond)
    yield found(CHECK, f"{name} near its tolerance", doubtful, risk)
    # A target that is not among the reasons for the verdict is still told at the end.
    yield found(OK, "", outside, beyond)
    yield found(OK, "", doubtful, risk)
    yield found(OK, "", ~outside, partial(saying, ", within tolerance" if target.band else ""))
