"""The policy: plain data, and all that a verdict depends on.

`learn` and `edit` produce one, and a version stores it. Nothing is fitted when it loads, and it holds no learning
cycles. `knowledge.policy.run` applies it.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationInfo

from features.lives.usual import Leeway
from features.recordings import Baseline
from features.tables.times import DateOrder
from knowledge.base.files import digest
from knowledge.base.verdict import Verdict
from knowledge.policy.normal import Band, Normal
from knowledge.policy.pages import Page
from knowledge.policy.promise import Promise, promise_sentence
from knowledge.settings.schema import Settings
from predictor import Ensemble


@dataclass(frozen=True, eq=False)
class Predictor:
    """A trained bagged GA–ELM, for one target or for several that are measured on the same cycles."""

    targets: tuple[str, ...]
    ensemble: Ensemble
    learned_from: str
    """A digest of the rows that it learned from, by which an unchanged predictor is not trained again."""

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the whole predictor, and the name of its files."""
        facts, arrays = self.ensemble.to_arrays()
        text = json.dumps([self.targets, self.learned_from, facts], sort_keys=True)
        return digest(text.encode() + b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def _loaded(value: Predictor | str, info: ValidationInfo) -> Predictor:
    if isinstance(value, Predictor):
        return value
    assert info.context is not None
    return info.context["predictor"](value)


StoredPredictor = Annotated[
    Predictor, PlainValidator(_loaded), PlainSerializer(lambda each: each.fingerprint)
]
"""A predictor's arrays have a file of their own. The policy's file names it, and the reader's context loads it."""


@dataclass(frozen=True)
class Input:
    """A value that the policy reads, or works out from others."""

    name: str
    unit: str
    levels: tuple[str, ...] = ()
    """The values of a text input, in the order of their codes."""
    required: bool = True
    """Whether a verdict needs it. The others are read where a file has them."""
    vital: bool = False
    """Whether any doubt about it withholds ok, with no trying whether the verdict could depend on it."""
    quantiles: tuple[float, ...] = ()
    """Evenly spaced among the sorted learning values, the missing ones last. A report looks for drift by them."""


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Countdown(_Stored):
    """What a count of cycles left is worth, by the held-out lives."""

    horizon: int
    """The count starts from here at most: further from its end, a life shows too little."""
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    """The ends of the interval, for counts evenly spread from 0 to the horizon."""
    change_at: int
    """Changing at this count lets no more lives run too long than the escape rate allows."""
    fixed_count: int
    """The age at which to change for the same escape rate, if one does not look at the sensors."""

    def interval(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and the most cycles left, for some counts."""
        knots = np.linspace(0, self.horizon, len(self.lows))
        low, high = (np.interp(counts, knots, ends) for ends in (self.lows, self.highs))
        return np.minimum(np.floor(low), counts), np.maximum(np.ceil(high), counts)


class Freshness(_Stored):
    """How to tell a fresh wheel: a weighted sum of the inputs estimates a cycle's age."""

    weights: dict[str, float]
    centres: dict[str, float]
    constant: float
    limits: tuple[float, ...]
    """The highest mean estimate of a fresh life's first cycle, of its first two, and so on."""
    is_sharp: bool = False
    """Whether a life that is well under way hardly ever passes for fresh."""

    def estimate(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        """Each cycle's age by its looks; NaN where one of the inputs is missing."""
        parts = (weight * (columns[name] - self.centres[name]) for name, weight in self.weights.items())
        return np.asarray(sum(parts, self.constant))


class Feedback(_Stored):
    """How measured parts correct a target's predictions. `features.lives.feedback` explains the numbers."""

    fading: float = 0.65
    reach: float = 1e30
    course: tuple[float, float, float] | None = None
    """The gain, trust and drift, where the measurements' own course says more than the predictor."""
    gate: float = np.inf
    """A reading that misses the prediction by more than this is queried."""

    @property
    def way(self) -> tuple[float, ...]:
        """These numbers as `corrections` takes them."""
        return self.gate, self.fading, self.reach, *(self.course or (0.0, 0.0, 0.0))


class Known(_Stored):
    """What the learning cycles showed of one machine and part number, or of the whole line."""

    cycles: int
    last: dict[str, tuple[float, ...]] = {}
    """By input: the row of `features.lives.usual` after the last of them."""
    first: dict[str, float] = {}
    midway: float = -np.inf
    """Cycles from before this time are learning cycles that come again. They start from the `first` values."""


class UsualStart(_Stored):
    """The usual values that a version starts from."""

    leeways: dict[str, Leeway] = {}
    """By input whose usual value is followed."""
    known: dict[str, Known] = {}
    """By the key of each combination that the learning cycles had."""


class LifeModels(_Stored):
    """What was learned about lives and the gauge. It is empty in a study without lives or times."""

    ended: int = 0
    """How many of the learning lives showed their end."""
    wearing: tuple[str, ...] = ()
    """The decisions and targets whose stops last, and so are taken for wear."""
    countdown: Countdown | None = None
    freshness: Freshness | None = None
    fresh_values: dict[str, float] = {}
    """Each sensor's usual value at the start of a life."""
    counts_from: float | None = None
    """Where the counter, or else the time column, counts each life's cycles: the number of the first."""
    side_by_side: int = 1
    """How many lives ran at one time on one machine. That many may be under way when a log begins."""
    feedback: dict[str, Feedback] = {}


class Policy(_Stored):
    """How a version judges cycles."""

    # These three stand in the version's record, and not in the policy's file.
    settings: Settings = Field(exclude=True)
    version: int = Field(default=0, exclude=True)
    digest: str = Field(default="", exclude=True)

    inputs: tuple[Input, ...]
    """Those that are read, then the life features."""
    quantities: tuple[Input, ...]
    """The formulas in use, each after those that it needs."""
    sample_size: int
    """How many learning cycles the inputs' quantiles stand for."""
    date_order: DateOrder
    """How the time column writes a date such as 03/04/2026."""
    baseline: Baseline | None
    normal: Normal
    bands: tuple[Band, ...]
    """Those of the page of what is normal, with the expert's edits."""
    own_rules: Page | None
    """The other rules of that page."""
    pages: dict[str, Page]
    predictors: tuple[StoredPredictor, ...]
    promises: dict[str, Promise]
    """By decision and target. A decision that only informs has none, nor has a target without a tolerance."""
    price: float | None = None
    """The share of good cycles that don't get ok, for whatever reason. It is worked out when a version is saved."""
    risk_predictors: dict[str, StoredPredictor] = {}
    """By decision, where a predictor gives a finer risk than the page."""
    lives: LifeModels
    usual: UsualStart
    life_predictor: StoredPredictor | None

    @property
    def promise(self) -> str:
        """The version's promise and its price, in one sentence."""
        decisions = self.settings.decisions.items()
        harmless = {name for name, each in decisions if Verdict.STOP not in each.strict_verdicts}
        promises = {n: each for n, each in self.promises.items() if n not in harmless or not each.informed}
        return promise_sentence(promises, self.price)

    @property
    def all_predictors(self) -> list[Predictor]:
        """Every predictor that has to be stored with the policy."""
        return [*self.predictors, *self.risk_predictors.values(), *filter(None, [self.life_predictor])]
