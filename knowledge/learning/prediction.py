"""The predictors of a study's targets, and of its decisions' risks: which rows and inputs each learns from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, digest
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import OK
from knowledge.base.wording import count, some
from knowledge.data.cases import Cases
from knowledge.learning.folds import FOLDS, Folds, folds_for
from knowledge.learning.problem import Problem
from knowledge.policy.pages import feared
from knowledge.policy.policy import Predictor
from knowledge.settings.schema import Settings
from predictor import MIN_ROWS

FEWEST_CYCLES = 10
_SAMPLE = 1500
"""The most cycles of the worst class, and of all the others, that one predictor of the risk learns from."""
_TOLD, _MOST_INPUTS = 0.97, 20
_LEARNERS, _LEARNERS_OF_A_LONG_LOG, _LONG_LOG = 5, 10, 10_000
"""More learners give a steadier risk. Beside the rules of a long log, they take little time."""


def measured_rows(cases: Cases, target: str) -> np.ndarray:
    """The positions of the cycles on which a target is measured."""
    return np.flatnonzero(~np.isnan(cases.column(target)))


def require_trainable(settings: Settings, cases: Cases) -> None:
    """Refuse a target with too few or too many measurements, or with no input."""
    for target in settings.targets:
        measured = len(measured_rows(cases, target))
        if not FEWEST_CYCLES <= measured <= limits.PREDICTOR_ROWS:
            raise InputError(
                f"the target `{target}` is measured on {count(measured, 'cycle')}, and a predictor learns from "
                f"{FEWEST_CYCLES} to {limits.PREDICTOR_ROWS:,}. Change the data, or take the target out."
            )
        if not settings.target_attributes(target):
            raise InputError(f"the target `{target}` has no input to learn from; give it one in study.toml")


def is_trainable(settings: Settings, cases: Cases, target: str) -> bool:
    """Whether enough measured cycles have a value of some input."""
    values = cases.matrix(settings.target_attributes(target))[measured_rows(cases, target)]
    return int((~np.isnan(values)).any(axis=1).sum()) >= MIN_ROWS


def held_out_values(predictor: Predictor, target: str, count: int) -> np.ndarray:
    """What each of its `count` learning cycles was predicted when it was held out; NaN where it never was."""
    held_out = predictor.ensemble.held_out
    return np.full(count, np.nan) if held_out is None else held_out[0, :, predictor.targets.index(target)]


def sizes_and_estimates(
    settings: Settings, cases: Cases, predictor: Predictor, target: str
) -> tuple[np.ndarray, np.ndarray]:
    """For each cycle, counted from its middle: the measured size, and its held-out prediction. Either may be NaN."""
    predicted, rows = np.full(len(cases), np.nan), measured_rows(cases, target)
    predicted[rows] = held_out_values(predictor, target, len(rows))
    return cases.column(target) - cases.middles(settings, target), predicted


def predictor_inputs(cases: Cases, rows: np.ndarray, names: Sequence[str]) -> Cases:
    """Some cycles with some inputs alone, text as its level and missing as missing."""
    part = cases.take(rows)
    frame = part.frame[list(names)].copy()
    for name in frame.columns.intersection(list(cases.facts.levels)):
        labels = np.array([*cases.facts.levels[name], None], dtype=object)
        frame[name] = labels[np.nan_to_num(part.column(name), nan=-1).astype(int)]
    return Cases(part.ids, frame.dropna(axis=1, how="all"), part.facts)


def train_predictors(
    settings: Settings, cases: Cases, known: Sequence[Predictor] = (), progress: Progress = quiet
) -> tuple[Predictor, ...]:
    """One predictor for each set of targets that share their measured cycles and their inputs."""
    sets: dict[tuple[bytes, tuple[str, ...]], list[str]] = {}
    for target in settings.targets:
        key = measured_rows(cases, target).tobytes(), tuple(settings.target_attributes(target))
        sets.setdefault(key, []).append(target)
    predictors = []
    for (_, names), targets in sets.items():
        if not is_trainable(settings, cases, targets[0]):
            raise InputError(f"the cycles on which `{targets[0]}` is measured have no inputs to learn from")
        rows, related = measured_rows(cases, targets[0]), cases.related(settings)
        sizes = {name: (cases.column(name) - cases.middles(settings, name))[rows] for name in targets}
        groups = None if related is None else related[rows]
        folds = folds_for(settings, cases, rows, count=FOLDS)
        steps = partial(progress, f"Training the predictor of {some(targets, 3)}")
        predictors.append(trained(predictor_inputs(cases, rows, names), sizes, groups, folds, known, steps))
    return tuple(predictors)


def trained(
    inputs: Cases,
    outcomes: dict[str, np.ndarray],
    groups: np.ndarray | None,
    folds: Folds | None,
    known: Sequence[Predictor],
    progress: Callable[[int, int], None],
    **sizes: Any,
) -> Predictor:
    """A predictor of some outcomes: a `known` one that has learned from just the same, or else a new one."""
    values, held_out = np.column_stack(list(outcomes.values())), [held.tolist() for _, held in folds or ()]
    related = None if groups is None else groups.tolist()
    about = [FORMAT, list(outcomes), inputs.fingerprint, held_out, related]
    learned_from = digest(json.dumps(about).encode() + values.tobytes())
    for predictor in known:
        if predictor.learned_from == learned_from:
            return predictor
    from predictor import BaggedGAELM  # Here, so that a diagnosis never waits for scikit-learn to load.

    regressor, pairs = BaggedGAELM(random_state=0, **sizes), folds.pairs if folds is not None else None
    ensemble = regressor.fit(inputs.frame, values, groups=groups, folds=pairs, progress=progress).model_
    if folds is not None:
        ensemble = replace(ensemble, calibration=f"held out: {folds.scheme}")
    return Predictor(tuple(outcomes), ensemble, learned_from)


def train_risk_predictor(problem: Problem, progress: Callable[[int, int], None]) -> Predictor:
    """A predictor of how bad a cycle's class is. It holds the risk that each cycle had when it was held out.

    A page gives most cycles the same risk, since most fire no rule. A bagged GA–ELM that is fitted to the class tells
    them apart. The rules then say what is wrong, and the predictor how sure we may be that nothing is.
    """
    from predictor import BaggedGAELM  # Here, so that a diagnosis never waits for scikit-learn to load.

    table, levels = problem.whole_table, problem.verdict_levels[problem.whole_table.ranks]
    inputs = predictor_inputs(problem.cases, problem.rows, problem.attributes).frame
    values = problem.cases.matrix(list(inputs))[problem.rows]
    badness = -table.ranks if table.ordered else levels + feared(problem.decision)[table.ranks]
    groups = np.arange(len(table)) if table.groups is None or not np.ptp(table.groups) else table.groups
    learners = _LEARNERS_OF_A_LONG_LOG if len(table) >= _LONG_LOG else _LEARNERS

    def fitted(rows: np.ndarray) -> BaggedGAELM:
        sample = rows[_balanced(badness[rows])]
        telling = inputs.iloc[sample, _telling_columns(values[sample], badness[sample], sample)]
        predictor = BaggedGAELM.small(random_state=0).set_params(n_learners=learners)
        return predictor.fit(telling, badness[sample], groups[sample])

    held_out = np.full((2, len(table), 1), np.nan)
    for done, (learning, held) in enumerate(problem.folds):
        progress(done, len(problem.folds) + 1)
        predictor = fitted(learning)
        own = inputs.iloc[held][list(predictor.model_.inputs)]
        held_out[:, held, 0] = np.where(own.isna().any(axis=1), np.nan, predictor.predict(own))
    progress(len(problem.folds), len(problem.folds) + 1)
    ensemble = fitted(np.arange(len(table))).model_
    # A reason compares a cycle with each number's median among the good cycles, and with the commonest category.
    good = np.ma.masked_invalid(problem.cases.matrix(ensemble.inputs)[problem.rows[levels == OK]])
    is_text = [name in ensemble.levels for name in ensemble.inputs]
    usual = np.where(is_text, ensemble.usual, np.ma.median(good, axis=0).filled(np.nan))
    ensemble = replace(ensemble, held_out=held_out, usual=usual, calibration=problem.folds.scheme)
    return Predictor((problem.name,), ensemble, problem.cases.fingerprint)


def _balanced(badness: np.ndarray) -> np.ndarray:
    """Some rows, of which half are of the worst class, repeated as needed.

    Where bad cycles are rare, least squares hardly cares how the others rank. But that is where the threshold lies.
    """
    shuffled = np.random.default_rng(0).permutation(len(badness))
    is_worst = badness[shuffled] == badness.max()
    worst, others = shuffled[is_worst][:_SAMPLE], shuffled[~is_worst][:_SAMPLE]
    return np.sort(np.concatenate([np.resize(worst, max(len(worst), len(others))), others]))


def _telling_columns(values: np.ndarray, badness: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """The fewest inputs that hold nearly all of their importance in a small forest.

    Each input in use is one more that a cycle must bring, and whose faults hold good cycles back.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    _, once, repeats = np.unique(cycles, return_index=True, return_counts=True)
    forest = ExtraTreesRegressor(30, min_samples_leaf=5, max_features=0.5, random_state=0)
    importance = forest.fit(values[once].clip(-1e30, 1e30), badness[once], repeats).feature_importances_
    order = np.argsort(-importance, kind="stable")
    needed = np.searchsorted(importance[order].cumsum(), _TOLD) + 1
    return np.sort(order[: min(needed, _MOST_INPUTS)])
