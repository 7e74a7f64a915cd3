"""Cross-validating one decision's rules."""

from collections.abc import Callable, Iterator
from itertools import cycle, repeat

import numpy as np

from drsa_expert.core.kinds import Kind
from drsa_expert.core.rulebase import RuleBase
from knowledge.analysis.evaluation.figures import ClassFigures
from knowledge.base.progress import Progress, quiet
from knowledge.learning.applied_rules import values_of
from knowledge.learning.folds import FOLDS, Folds, folds_for, thorough_count
from knowledge.learning.induction import induce
from knowledge.learning.problem import Problem
from knowledge.policy.pages import classify
from knowledge.rules.book import RuleBook

_MOST_FOLDS_THAT_CHOOSE = 10


def folds_of(problem: Problem, *, quick: bool = False) -> Folds:
    """How a decision's cycles are held out. `quick` never leaves out single cycles."""
    cycles = problem.settings, problem.cases, problem.rows
    return folds_for(*cycles, problem.whole_table.ranks, count=thorough_count(*cycles, quick=quick))


def held_out(
    problem: Problem, folds: Folds, learn: Callable[[np.ndarray], RuleBase], progress: Progress
) -> ClassFigures:
    """The figures of `learn`, which gives the rules for some rows of the problem's table."""
    given = np.empty(len(problem.rows), int)
    for done, (learning, testing) in enumerate(folds):
        progress(f"Cross-validating {problem.name}", done, len(folds))
        base = learn(learning)
        values = values_of(base, problem.whole_table.take(testing))
        given[testing] = classify(base, values, problem.verdict_levels).ranks
    return ClassFigures(problem, folds.scheme, problem.rows[folds.held_out], given[folds.held_out])


def cross_validate(problem: Problem, progress: Progress = quiet) -> ClassFigures:
    """The figures of rules that are learned afresh in every fold."""
    folds = folds_of(problem)
    choices = _shared_choices(problem, folds)

    def learn(rows: np.ndarray) -> RuleBase:
        chosen, kind = next(choices)
        return induce(chosen, problem.whole_table.take(rows), RuleBook(), kind=kind)

    return held_out(problem, folds, learn, progress)


def _shared_choices(problem: Problem, folds: Folds) -> Iterator[tuple[Problem, Kind | None]]:
    """For each fold, its settings and its kind of page; None where it is to choose for itself.

    Choosing the kind and looking for derived quantities take most of the time. So of many folds, each fifth
    goes by one page that was learned without any of their cycles.
    """
    if len(folds) <= _MOST_FOLDS_THAT_CHOOSE:
        return repeat((problem, None))
    table, choices = problem.whole_table, []
    for first in range(FOLDS):
        unseen = np.concatenate([held for _, held in folds.pairs[first::FOLDS]])
        base = induce(problem, table.take(np.setdiff1d(np.arange(len(table)), unseen)), RuleBook())
        has_quantities = not base.table.position.keys() <= table.position.keys()
        choices.append((problem if has_quantities else problem.changed(derive=False), base.kind))
    return cycle(choices)
