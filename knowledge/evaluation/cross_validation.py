"""Evaluating a study: each decision, each target, and the verdict that they give together."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet, within
from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS
from knowledge.diagnosis.findings import sentences
from knowledge.diagnosis.inputs import InputValues
from knowledge.diagnosis.model import Model
from knowledge.evaluation.classes import ClassFigures, cross_validate
from knowledge.language.book import RuleBook
from knowledge.models.folds import make_folds
from knowledge.models.induction import relearn, require_learnable
from knowledge.models.prediction import (
    is_trainable,
    learning_inputs,
    measured_rows,
    require_trainable,
    train_predictors,
)
from knowledge.models.snapshot import Snapshot
from predictor import RegressionFigures, regression_figures


@dataclass(frozen=True, eq=False)
class TargetFigures:
    cycles: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    figures: RegressionFigures


@dataclass(frozen=True, eq=False)
class VerdictFigures:
    cycles: np.ndarray
    """Those with a class or a measurement."""
    deserved: np.ndarray
    """By their classes and measurements, as positions in VERDICTS."""
    given: np.ndarray
    causes: np.ndarray

    def cell(self, deserved: int, given: int) -> list[str]:
        return self.cycles[(self.deserved == deserved) & (self.given == given)].tolist()

    @property
    def confusion(self) -> np.ndarray:
        """Deserved × given, over ok, check and stop."""
        return np.bincount(3 * self.deserved + self.given, minlength=9).reshape(3, 3)

    @property
    def check_share(self) -> float:
        return float((self.given == CHECK).mean())

    @property
    def check_causes(self) -> dict[str, int]:
        return dict(Counter(self.causes[self.given == CHECK]).most_common())

    def as_dict(self) -> dict[str, Any]:
        table = self.confusion.tolist()
        return {
            "cycles": len(self.cycles),
            "bad_cycles": sum(table[STOP]),
            "good_cycles": sum(table[OK]),
            "bad_passed_as_ok": table[STOP][OK],
            "doubtful_passed_as_ok": table[CHECK][OK],
            "good_stopped": table[OK][STOP],
            "check_share": self.check_share,
            "check_causes": self.check_causes,
            "given_by_deserved": {
                VERDICTS[k]: dict(zip(VERDICTS, row, strict=False)) for k, row in enumerate(table)
            },
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    snapshot: Snapshot
    decisions: dict[str, ClassFigures]
    targets: dict[str, TargetFigures]
    verdict: VerdictFigures
    scheme: str
    """That of the targets and the verdict, for which all models learn again together."""

    @property
    def has_experts_rules(self) -> bool:
        """Such rules are the same in every fold, and may have been made with the held-out cycles in view."""
        return any(entry.by_expert for book in self.snapshot.books.values() for entry in book.active)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": self.snapshot.number or None,
            "simulated": self.snapshot.settings.simulated,
            "experts_rules_in_every_fold": self.has_experts_rules,
            "decisions": {name: figures.as_dict() for name, figures in self.decisions.items()},
            "targets": {
                name: {
                    "scheme": self.scheme,
                    **asdict(t.figures),
                    "beats_median": bool(t.figures.beats_median),
                }
                for name, t in self.targets.items()
            },
            "verdict": {"scheme": self.scheme, **self.verdict.as_dict()},
        }


def deserved_verdicts(snapshot: Snapshot) -> np.ndarray:
    """The verdict that each cycle's own classes and measurements call for; -1 where it has none."""
    deserved = np.full(len(snapshot.cases), -1)
    for problem in snapshot.problems.values():
        known = problem.verdict_levels[problem.all_ranks[problem.rows]]
        deserved[problem.rows] = np.maximum(deserved[problem.rows], known)
    for name, target in snapshot.settings.targets.items():
        rows, (low, high) = measured_rows(snapshot.cases, name), target.tolerance
        measured = snapshot.cases.column(name)[rows]
        deserved[rows] = np.maximum(deserved[rows], np.where((measured < low) | (measured > high), STOP, OK))
    return deserved


def evaluate(
    snapshot: Snapshot, progress: Progress = quiet, ready: dict[str, ClassFigures] | None = None
) -> Evaluation:
    """Cross-validate the way in which a version was learned. Decisions in `ready` are not done again."""
    settings, cases = snapshot.settings, snapshot.cases
    for problem in snapshot.problems.values():
        require_learnable(problem)
    require_trainable(settings, cases)
    decisions = {
        name: (ready or {}).get(name) or cross_validate(problem, snapshot.books.get(name), progress=progress)
        for name, problem in snapshot.problems.items()
    }
    deserved, groups = deserved_verdicts(snapshot), cases.groups(settings)
    rows = np.flatnonzero(deserved >= 0)
    # Cycles with the same outcomes known are dealt out evenly, so that no fold takes all of a rare kind.
    known = [deserved, *[p.all_ranks for p in snapshot.problems.values()][:1]]
    known += [np.isnan(cases.column(name)) for name in settings.targets]
    strata = np.unique(np.column_stack(known)[rows], axis=0, return_inverse=True)[1].ravel()
    folds = make_folds(strata, None if groups is None else groups[rows], quick=bool(settings.targets))
    given, causes = np.full(len(cases), CHECK), np.full(len(cases), "nothing to learn from", dtype=object)
    forecasts = {name: np.full((4, len(cases)), np.nan) for name in settings.targets}
    for done, (learning, testing) in enumerate(folds):
        step = within(progress, "Cross-validating the verdict", done, len(folds))
        step("", 0, 0)
        part = _learned_from(snapshot, rows[learning], step)
        if part is None:
            continue
        model, testing = Model(part), rows[testing]
        assessment = model.assess(InputValues(cases.matrix(model.inputs.names)[testing]))
        given[testing], causes[testing] = (
            assessment.level,
            sentences(assessment.findings, assessment.level)[1],
        )
        for name, p in assessment.predictions.items():
            median = np.full(len(testing), np.nanmedian(part.cases.column(name)))
            forecasts[name][:, testing] = p.value, p.low, p.high, median
    targets = {name: _target_figures(snapshot, name, forecast) for name, forecast in forecasts.items()}
    verdict = VerdictFigures(cases.ids[rows], deserved[rows], given[rows], causes[rows])
    return Evaluation(snapshot, decisions, targets, verdict, folds.scheme)


def noise_errors(snapshot: Snapshot, target: str, progress: Progress = quiet) -> pd.DataFrame:
    """The paper's noise test: the held-out MAE of an ELM, a GA–ELM and the bagged GA–ELM, by SNR in dB."""
    from predictor import noise_test

    settings, cases = snapshot.settings, snapshot.cases
    rows, groups = measured_rows(cases, target), cases.groups(settings)
    return noise_test(
        learning_inputs(settings, cases, target).frame,
        cases.column(target)[rows],
        groups=None if groups is None else groups[rows],
        progress=lambda done, total: progress(f"Noise test of {target}", done, total),
    )


def _learned_from(snapshot: Snapshot, rows: np.ndarray, progress: Progress) -> Snapshot | None:
    """All models learned again from some of the cycles; None if those leave one without examples."""
    part = Snapshot(snapshot.settings, snapshot.settings_text, snapshot.cases.take(rows))
    if any(len(problem.rows) == 0 for problem in part.problems.values()):
        return None
    if not all(is_trainable(part.settings, part.cases, name) for name in part.settings.targets):
        return None
    books = {
        name: relearn(problem, snapshot.books.get(name, RuleBook()))
        for name, problem in part.problems.items()
    }
    return replace(part, books=books, predictors=train_predictors(part.settings, part.cases, (), progress))


def _target_figures(snapshot: Snapshot, name: str, forecast: np.ndarray) -> TargetFigures:
    measured = snapshot.cases.column(name)
    rows = np.flatnonzero(~np.isnan(measured + forecast[0]))
    if not len(rows):
        raise InputError(
            f"`{name}` is measured in too few groups to be tried on a group that it did not learn from. "
            "Measure it in another group, or take `group` out of study.toml."
        )
    predicted, low, high, median = forecast[:, rows]
    tolerance = snapshot.settings.targets[name].tolerance
    figures = regression_figures(measured[rows], predicted, low, high, median, tolerance)
    return TargetFigures(snapshot.cases.ids[rows], measured[rows], predicted, low, high, figures)
