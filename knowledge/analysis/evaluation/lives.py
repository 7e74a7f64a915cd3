"""The cycles left on held-out lives, and dressing by that count beside dressing at a fixed age."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knowledge.learning.lives.endings import Endings


@dataclass(frozen=True)
class DressingOutcome:
    """How a way of choosing the moment to dress did on the lives that ended."""

    parts_per_life: float
    ran_too_long: int
    """The lives that reached their end before they were dressed."""


@dataclass(frozen=True)
class LifeFigures:
    """Of the held-out lives whose end is known."""

    lives: int
    horizon: int
    rmse: float
    """Of the count on every cycle, with both sides capped at the horizon."""
    rmse_by_age: float
    """The same for the mean length of a life minus the age."""
    coverage: float
    rises: float
    """The share of cycles on which the count went up."""
    mean_length: float
    by_count: DressingOutcome
    by_fixed_age: DressingOutcome
    fixed_age: int


def life_figures(endings: Endings, judged: pd.DataFrame) -> LifeFigures | None:
    """From what each held-out cycle was told of its life's end. None if no fold had enough lives to tell."""
    if "left" not in judged:
        return None
    facts = pd.DataFrame({"life": endings.lives, "age": endings.ages, "end": endings.ends})[endings.left >= 0]
    told = judged[["left", "low", "high", "horizon", "change_at", "fixed_count"]].dropna(subset="horizon")
    cycles = facts.join(told, how="inner").sort_values("age")
    if not cycles["left"].count():
        return None
    lives, horizon = cycles.groupby("life"), round(cycles["horizon"].mean())
    ends, fixed = lives["end"].first(), lives["fixed_count"].first()
    changed_at = cycles["age"].where(cycles["left"] <= cycles["change_at"]).groupby(cycles["life"]).min()
    cycles = cycles.dropna()
    truth = cycles["end"] - cycles["age"]

    def rmse(left: pd.Series) -> float:
        return float(np.sqrt(((left.clip(0, horizon) - truth.clip(0, horizon)) ** 2).mean()))

    def dressing_at(ages: pd.Series) -> DressingOutcome:
        return DressingOutcome(float(np.minimum(ages, ends - 1).mean()), int((ages >= ends).sum()))

    return LifeFigures(
        lives=len(ends),
        horizon=horizon,
        rmse=rmse(cycles["left"]),
        rmse_by_age=rmse(ends.mean() - cycles["age"]),
        coverage=float(truth.between(cycles["low"], cycles["high"]).mean()),
        rises=float((lives["left"].diff() > 0).mean()),
        mean_length=float(ends.mean()),
        by_count=dressing_at(changed_at.fillna(np.inf)),
        by_fixed_age=dressing_at(fixed),
        fixed_age=round(fixed.median()),
    )
