"""Learning all models of a snapshot. `learn` and each fold of `evaluate` take this one road."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from knowledge.base.progress import Progress, quiet
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.assembly import with_normal
from knowledge.learning.induction import learn_rules, require_learnable, without_learned_rules
from knowledge.learning.lives.choice import wearing_sensors, with_chosen_features
from knowledge.learning.lives.cycles_left import learn_cycles_left
from knowledge.learning.lives.endings import find_endings
from knowledge.learning.lives.following import (
    counter_start,
    fresh_values,
    learn_freshness,
    side_by_side,
    tune_feedback,
)
from knowledge.learning.prediction import require_trainable, train_predictors
from knowledge.learning.problem import Problem
from knowledge.learning.promises import decision_promise
from knowledge.learning.risk import train_risk_predictor
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.policy import LifeModels, Predictor
from knowledge.policy.promise import Promise
from knowledge.rules.book import RuleBook
from knowledge.settings.sections import NORMAL_PAGE

_FEWEST_FAULTS = 5
"""If fewer faulty cycles teach nothing, the study goes on as it did before it had any."""
_FEWEST_CYCLES = 100
_LEAST_GAIN = 0.02
_GAIN_BY_LUCK = 2.0
"""Over the number of bad cycles: by how much two prices may differ by luck."""


def require_enough_data(snapshot: Snapshot) -> None:
    """Refuse a study in which a decision or a target can't be learned."""
    for problem in snapshot.problems.values():
        require_learnable(problem)
    require_trainable(snapshot.settings, snapshot.cases)


def learn_models(
    snapshot: Snapshot,
    books: Mapping[str, RuleBook],
    *,
    afresh: bool,
    known: Sequence[Predictor] = (),
    progress: Progress = quiet,
) -> Snapshot:
    """Rules, predictors and their promises, for the snapshot's settings and cycles.

    `books` have the expert's rules and, unless learning is `afresh`, the pages to start from. A `known`
    predictor is kept if its cycles are unchanged.
    """
    if snapshot.settings.life_features:
        progress("Trying the life features and usual values", 0, 0)
        snapshot = replace(snapshot, settings=with_chosen_features(snapshot.settings, snapshot.cases))
    learned, risk_predictors = {}, {}
    for name, problem in snapshot.problems.items():
        book = books.get(name, RuleBook())
        learned[name] = learn_rules(
            problem, book, afresh=afresh, progress=partial(progress, f"Learning the rules of {name}")
        )
        if problem.decision.only_informs:
            continue
        promise_with = partial(
            decision_promise,
            AppliedRules(problem, learned[name].book),
            learned[name].held_out,
            problem.settings.escape_rate(name),
        )
        if problem.faults < _FEWEST_FAULTS and not promise_with().informed:
            learned[name] = without_learned_rules(problem, book)
        elif predictor := _finer_risk(
            problem, promise_with, partial(progress, f"Trying a predictor for {name}")
        ):
            risk_predictors[name] = predictor
    result = replace(
        snapshot,
        books={name: rules.book for name, rules in learned.items()},
        held_out={name: rules.held_out for name, rules in learned.items()},
        risk_predictors=risk_predictors,
        normal_book=books.get(NORMAL_PAGE, RuleBook()),
    )
    return with_predictors(result, known, progress)


def _finer_risk(
    problem: Problem, promise_with: Callable[..., Promise], progress: Callable[[int, int], None]
) -> Predictor | None:
    """A predictor of the risk, if it keeps the rate at a clearly lower price than the page on held-out cycles."""
    by_page = promise_with()
    if len(problem.rows) < _FEWEST_CYCLES or not by_page.bad_cycles or by_page.good_not_ok is None:
        return None
    price_to_beat = by_page.good_not_ok - max(_LEAST_GAIN, _GAIN_BY_LUCK / by_page.bad_cycles)
    if price_to_beat <= 0:
        return None
    predictor = train_risk_predictor(problem, progress)
    finer = promise_with(predictor)
    # It needs more inputs than the page, and so may have been tried on fewer cycles that have them all.
    is_shown = 2 * finer.bad_cycles >= by_page.bad_cycles
    return predictor if is_shown and (finer.good_not_ok or 0.0) < price_to_beat else None


def with_predictors(
    snapshot: Snapshot, known: Sequence[Predictor] = (), progress: Progress = quiet
) -> Snapshot:
    """The snapshot with all that is learned but the rules, and with its promises."""
    settings, cases = snapshot.settings, snapshot.cases
    predictors = train_predictors(settings, cases, known, progress)
    lives, life_predictor = LifeModels(), None
    if settings.data.life:
        endings, sensors = find_endings(settings, cases), wearing_sensors(settings, cases)
        life_predictor, countdown = learn_cycles_left(settings, cases, endings, sensors, known, progress)
        lives = LifeModels(
            lives=endings.lives.max() + 1,
            ended=len(endings.lengths),
            wearing=endings.wearing,
            countdown=countdown,
            freshness=learn_freshness(settings, cases, endings, sensors),
            fresh_values=fresh_values(settings, cases, endings),
            counts_from=counter_start(settings, cases, endings),
            side_by_side=side_by_side(settings, cases, endings),
        )
    if settings.has_feedback:
        feedback = {
            name: tune_feedback(settings, cases, each, name) for each in predictors for name in each.targets
        }
        lives = lives.model_copy(update={"feedback": feedback})
    return with_normal(
        replace(snapshot, predictors=predictors, lives=lives, life_predictor=life_predictor)
    ).calibrated()
