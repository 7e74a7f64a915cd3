"""What a user should hear after learning: things in the data or the settings that weaken the verdict."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from knowledge.analysis.evaluation.rule_checks import rare_classes
from knowledge.base.wording import brief, count, percent, some
from knowledge.data.ranges import usual_range
from knowledge.learning.life_models import find_endings
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot

_FEWEST_CYCLES = 20
"""In a smaller table, a column can agree with the classes by luck."""
_CYCLES_PER_CODE = 5


def restating_inputs(problem: Problem) -> list[str]:
    """The inputs that are codes for the class: the code tells the class, or the class tells the code."""
    ranks = problem.all_ranks[problem.rows]
    classes = len(np.unique(ranks))
    found = []
    for name in _suspects(problem):
        is_text = problem.settings.inputs[name].is_text
        codes, distinct = pd.factorize(problem.cases.column(name)[problem.rows], use_na_sentinel=False)
        most = len(ranks) // _CYCLES_PER_CODE if is_text else classes
        pairs = len(np.unique(codes * len(problem.decision.classes) + ranks))
        if 2 <= len(distinct) <= most and pairs in (len(distinct), classes):
            found.append(name)
    return found


def separating_inputs(problem: Problem) -> list[str]:
    """The numbers that separate all classes without one miss: good sensors, or the measurement itself."""
    found = []
    for name in _suspects(problem):
        if not problem.settings.inputs[name].is_text:
            by_class = [values for values in problem.values_by_class(name).values() if len(values)]
            spans = sorted((values.min(), values.max()) for values in by_class)
            apart = all(lower[1] < upper[0] for lower, upper in pairwise(spans))
            if apart and len(spans) > 1 and sum(map(len, by_class)) >= _FEWEST_CYCLES:
                found.append(name)
    return found


def possible_leaks(snapshot: Snapshot) -> Iterator[str]:
    """A sentence on each input that may be the measurement itself."""
    for name, problem in snapshot.problems.items():
        for attribute in separating_inputs(problem):
            yield (
                f"`{attribute}` separates the classes of `{name}` without one miss. If it is the measurement "
                'itself, these figures mean nothing: give it role = "measured" in study.toml. If it is known '
                "when a cycle is judged, give it confirmed = true."
            )


def caveats(snapshot: Snapshot) -> Iterator[str]:
    """What must be said beside every figure of a study, since it may flatter them."""
    yield from possible_leaks(snapshot)
    for name, problem in snapshot.problems.items():
        if (nested := problem.decision.nested_accuracy) is not None:
            yield (
                f"The attributes of `{name}` were chosen by a search on these cycles, so every figure "
                f"looks better than it is. On cycles that the search never saw, the accuracy was {percent(nested, 1)}."
            )


def _suspects(problem: Problem) -> list[str]:
    """The inputs in use that the user has not vouched for."""
    if len(problem.rows) < _FEWEST_CYCLES:
        return []
    vouched = {n for n, each in problem.settings.inputs.items() if each.role == "setting" or each.confirmed}
    return [name for name in problem.attributes if name in problem.settings.inputs and name not in vouched]


def weaknesses(learned: Snapshot) -> Iterator[str]:
    """A sentence for each, with what to do about it."""
    yield from caveats(learned)
    for problem in learned.problems.values():
        yield from rare_classes(problem)
        yield from _gaps(problem)
    if learned.settings.data.life:
        yield from _returning_lives(learned)
    if strays := list(_strays(learned)):
        yield (
            f"Some values lie far from all others: {some(strays, 4)}. If they are error codes, empty those cells. "
            "A new cycle with such a value gets check, or a notice."
        )


def _returning_lives(learned: Snapshot) -> Iterator[str]:
    """A name that is used again makes two lives pass for one. Lives that run side by side only look so."""
    settings, cases = learned.settings, learned.cases
    order, endings = cases.order(settings), find_endings(settings, cases)
    lives = endings.lives[order]
    returns = (np.diff(lives, prepend=-1) != 0) & (endings.ages[order] > 1)
    is_rare = 2 * len(np.unique(lives[returns])) <= lives.max()
    if is_rare and returns.any():
        names = cases.frame[settings.data.life].to_numpy()[order][returns]
        yield (
            f"Most lives follow one another, but some come back after another has begun: "
            f"{some(dict.fromkeys(names), 4)}. If such a name stands for several lives, give each its own."
        )


def _gaps(problem: Problem) -> Iterator[str]:
    if problem.decision.method == "classic" and (rows := np.isnan(problem.table.values).any(axis=1)).any():
        yield (
            f"`{problem.name}`: values are missing in {count(rows.sum(), 'cycle')} ({some(problem.ids[rows], 4)}). "
            "To classic rules a missing value equals any other, which can leave a class without rules. "
            "Fill them in, or use the compact method."
        )


def _strays(learned: Snapshot) -> Iterator[str]:
    cases = learned.cases
    for name, column in learned.settings.inputs.items():
        values = cases.column(name)
        is_read = not column.is_text and name not in learned.settings.shapes
        if is_read and not np.isnan(values).all():
            least, most = usual_range(values[~np.isnan(values)])
            for row in np.flatnonzero((values < least) | (values > most))[:2]:
                yield f"{name} {brief(values[row], 6)} in cycle {cases.ids[row]}"
