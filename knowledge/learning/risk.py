"""A decision's risks on held-out cycles: those of its page, and those of a predictor, which can be finer.

A page gives most cycles the same risk, since most fire no rule. A bagged GA–ELM that is fitted to the class tells
them apart. The rules then say what is wrong, and the predictor how sure we may be that nothing is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drsa_expert.core.kinds import KINDS, Kind
from drsa_expert.core.rulebase import Classification, RuleBase
from knowledge.base.files import digest
from knowledge.base.verdict import OK
from knowledge.learning.prediction import predictor_inputs
from knowledge.learning.problem import Problem
from knowledge.policy.pages import classify, feared, left_open
from knowledge.policy.policy import Predictor

_SAMPLE = 1500
"""The most cycles of the worst class, and of all the others, that one predictor of the risk learns from."""
_TOLD, _MOST_INPUTS = 0.97, 20
_LEARNERS, _LEARNERS_OF_A_LONG_LOG, _LONG_LOG = 5, 10, 10_000
"""More learners give a steadier risk. Beside the rules of a long log, they take little time."""


@dataclass(frozen=True, eq=False)
class Risks:
    """What the learned rules of a decision make of some cycles. Written rules have no part in it."""

    risk: np.ndarray
    """NaN for a cycle that was not tried."""
    flagged: np.ndarray
    """Whether its class, or the lack of a sure one, keeps the cycle from being ok, whatever its risk."""

    def effective(self, predicted: np.ndarray | None = None) -> np.ndarray:
        """The risks, or `predicted` ones in their place. A flagged cycle can't escape, so it has the highest."""
        return np.where(self.flagged, np.inf, self.risk if predicted is None else predicted)


@dataclass(frozen=True, eq=False)
class HeldOutRisks:
    """The risks of a decision's labelled cycles, from which the threshold for `ok` is derived."""

    kind: Kind
    held_out: Risks
    """Each by a page that was learned without that cycle."""
    learned: Risks
    """By the page that was learned from all. The difference is how much a page flatters its own cycles."""

    @classmethod
    def blank(cls, kind: Kind, cycles: int) -> "HeldOutRisks":
        """For a decision that has no bad cycles to learn from yet."""
        none = np.zeros(cycles, bool)
        return cls(kind, Risks(np.full(cycles, np.nan), none), Risks(np.full(cycles, -np.inf), none))

    @property
    def is_blank(self) -> bool:
        """Whether nothing was tried, and nothing was learned."""
        return bool(np.isnan(self.held_out.risk).all() and np.isneginf(self.learned.risk).all())

    def moved_to(self, now: Risks) -> Risks:
        """The held-out risks, each moved as far as edits have moved that cycle's risk on the whole page."""
        held_out, learned = self.held_out, self.learned
        with np.errstate(invalid="ignore"):
            moved = held_out.risk + (now.risk - learned.risk)
            moved = np.where(np.isfinite(now.risk + learned.risk), moved, np.minimum(held_out.risk, now.risk))
        risk = np.where(now.risk == learned.risk, held_out.risk, moved)
        flagged = held_out.flagged & (now.flagged | ~learned.flagged)
        if KINDS[self.kind].measures_nearness:  # A rule fires from a nearness of 0.
            return Risks(risk, flagged & (risk >= np.minimum(held_out.risk, 0)))
        return Risks(risk, flagged & (now.flagged | (risk >= held_out.risk)))

    def columns(self) -> dict[str, np.ndarray]:
        """The four arrays by name, as they are stored."""
        parts = {"held_out": self.held_out, "learned": self.learned}
        return {f"{part}_{name}": each for part, risks in parts.items() for name, each in vars(risks).items()}

    @property
    def fingerprint(self) -> str:
        """A digest of the content, and the name of its file."""
        numbers = np.nan_to_num(np.array(list(self.columns().values()), "<f8"), nan=0.5)
        return digest(self.kind.encode() + numbers.tobytes())


def page_risks(
    base: RuleBase, values: np.ndarray, problem: Problem, result: Classification | None = None
) -> Risks:
    """The risk of each cycle under a page. `result` is their classification, if that is at hand."""
    levels = problem.verdict_levels
    result = result or classify(base, values, levels)
    risk = base.form.risk(base, values, result.scores, feared(problem.decision), levels == OK)
    return Risks(risk, (result.scored < 0) | (levels[result.scored] > OK) | left_open(base, result, levels))


def train_risk_predictor(problem: Problem, progress: Callable[[int, int], None]) -> Predictor:
    """A predictor of how bad a cycle's class is. It holds the risk that each cycle had when it was held out."""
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
