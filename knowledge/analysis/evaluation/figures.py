"""Verdicts, classes, predictions and cycles left against what came true, for `evaluate` and `score`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knowledge.base.verdict import CHECK, ERROR, OK, STOP, VERDICTS
from knowledge.data.tally import UNKNOWN, Tally
from knowledge.learning.applied_rules import alarms
from knowledge.learning.life_models import Endings
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from predictor import regression_figures


@dataclass(frozen=True, eq=False)
class Confusion:
    """What some cycles really were, against what they were called. The labels run from worst to best."""

    decision: str
    """Empty if the labels are verdicts."""
    labels: Sequence[str]
    ids: np.ndarray
    actual: np.ndarray
    given: np.ndarray
    """Positions among the labels; -1 where a cycle got none."""

    @classmethod
    def of_verdicts(cls, ids: np.ndarray, deserved: np.ndarray, given: np.ndarray) -> "Confusion":
        """From the levels of the verdicts. `error` counts as no verdict."""
        known = deserved != UNKNOWN
        return cls("", VERDICTS[STOP::-1], ids[known], STOP - deserved[known], STOP - given[known])

    @cached_property
    def counts(self) -> np.ndarray:
        """Actual × given, with a last column for the cycles that got no label."""
        counts = np.zeros((len(self.labels), len(self.labels) + 1), int)
        np.add.at(counts, (self.actual, self.given), 1)
        return counts

    @property
    def sensitivity(self) -> list[float | None]:
        """For each label, the share of its cycles that got it; None where it has none."""
        return [float(row[k] / row.sum()) if row.any() else None for k, row in enumerate(self.counts)]

    def cycles(self, row: int, column: int) -> list[str]:
        """The ids in one cell of `counts`."""
        given = column if column < len(self.labels) else -1
        return self.ids[(self.actual == row) & (self.given == given)].tolist()


@dataclass(eq=False)
class ClassFigures:
    """How often a decision's rules gave the right class. Every share is of all cycles, the unclassified too."""

    problem: Problem
    scheme: str
    rows: np.ndarray
    """The positions, among the problem's cases, of the cycles that were tried."""
    given: np.ndarray
    """The class that each of them got; -1 is unclassified."""

    def __post_init__(self) -> None:
        problem, given = self.problem, self.given
        ids, actual, classified = problem.cases.ids[self.rows], problem.all_ranks[self.rows], given >= 0
        self.confusion = Confusion(problem.name, problem.decision.classes, ids, actual, given)
        self.right, self.unclassified = int((given == actual).sum()), int((~classified).sum())
        self.wrong = len(given) - self.right - self.unclassified
        self.accuracy = self.right / len(given)
        self.baseline = float(np.bincount(actual).max() / len(given))
        """The accuracy of always naming the commonest class."""
        has_distance = problem.decision.ordered and classified.any()
        self.class_distance = float(np.abs(given - actual)[classified].mean()) if has_distance else None
        self.missed_alarms, self.false_alarms = (ids[marked] for marked in alarms(problem, actual, given))

    def as_dict(self) -> dict[str, Any]:
        """For `--json`."""
        decision, counts = self.problem.decision, self.confusion.counts
        return {
            "scheme": self.scheme,
            "method": decision.method,
            "nested_accuracy": decision.nested_accuracy,
            "cycles": len(self.given),
            "classes": list(decision.classes),
            "confusion": counts[:, :-1].tolist(),
            "unclassified_by_class": counts[:, -1].tolist(),
            "accuracy": self.accuracy,
            "majority_baseline": self.baseline,
            "sensitivity": dict(zip(decision.classes, self.confusion.sensitivity, strict=True)),
            "right": self.right,
            "wrong": self.wrong,
            "unclassified": self.unclassified,
            "class_distance": self.class_distance,
            "missed_alarms": len(self.missed_alarms),
            "false_alarms": len(self.false_alarms),
        }


class TargetFigures:
    """A target's predictions, on the cycles that have a measurement too."""

    def __init__(self, truth: Snapshot, name: str, scheme: str, forecast: np.ndarray) -> None:
        """`forecast` has four rows over the cases of `truth`: the value, its interval, and the learned median."""
        measured = truth.cases.column(name)
        self.scheme, self.known = scheme, np.isfinite(measured + forecast).all(axis=0)
        self.cycles, self.measured = truth.cases.ids[self.known], measured[self.known]
        self.predicted, self.low, self.high, median = forecast[:, self.known]
        least, most = truth.cases.tolerance(truth.settings, name)
        self.limits = least[self.known], most[self.known]
        self.figures = regression_figures(
            self.measured, self.predicted, self.low, self.high, median, self.limits
        )

    def as_dict(self) -> dict[str, Any]:
        """For `--json`."""
        return {"scheme": self.scheme, **asdict(self.figures), "beats_median": self.figures.beats_median}


def verdict_counts(tally: Tally, causes_of_checks: np.ndarray) -> dict[str, Any]:
    """For `--json`: the verdicts of some measured cycles."""
    table, shown = tally.confusion.tolist(), VERDICTS if tally.error else VERDICTS[:ERROR]
    return {
        "cycles": tally.cycles,
        **tally.as_dict(),
        "doubtful_passed_as_ok": table[CHECK][OK],
        "good_stopped": table[OK][STOP],
        "check_causes": dict(Counter(causes_of_checks).most_common()),
        "given_by_deserved": {
            str(VERDICTS[level]): dict(zip(map(str, shown), row, strict=False))
            for level, row in enumerate(table)
        },
    }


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
