"""Learning all models of a snapshot. `learn` and each fold of `evaluate` take this one road."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from knowledge.base.progress import Progress, quiet
from knowledge.learning.applied_rules import AppliedRules, HeldOutRisks
from knowledge.learning.assembly import with_normal
from knowledge.learning.induction import learn_rules, require_learnable, without_learned_rules
from knowledge.learning.life_features import with_chosen_features
from knowledge.learning.life_models import learn_lives
from knowledge.learning.prediction import require_trainable, train_predictors, train_risk_predictor
from knowledge.learning.promises import decision_promise
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.policy import Predictor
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
    learned, held_out, finer = {}, {}, {}
    for name, problem in snapshot.problems.items():
        book, steps = books.get(name, RuleBook()), partial(progress, f"Learning the rules of {name}")
        rules, held_out[name] = learn_rules(problem, book, afresh=afresh, progress=steps)
        if not problem.decision.only_informs:
            promise = decision_promise(rules, held_out[name], snapshot.settings.escape_rate(name))
            if problem.faults < _FEWEST_FAULTS and not promise.informed:
                rules, held_out[name] = without_learned_rules(problem, book)
            elif predictor := _finer_risk(rules, held_out[name], promise, progress):
                finer[name] = predictor
        learned[name] = rules.book
    snapshot = snapshot.replaced(books=learned, held_out=held_out, risk_predictors=finer)
    return with_predictors(snapshot.replaced(normal_book=books.get(NORMAL_PAGE, RuleBook())), known, progress)


def _finer_risk(
    rules: AppliedRules, known: HeldOutRisks, by_page: Promise, progress: Progress
) -> Predictor | None:
    """A predictor of the risk, if it keeps the rate at a clearly lower price than the page on held-out cycles."""
    problem = rules.problem
    if len(problem.rows) < _FEWEST_CYCLES or not by_page.bad_cycles or by_page.good_not_ok is None:
        return None
    price_to_beat = by_page.good_not_ok - max(_LEAST_GAIN, _GAIN_BY_LUCK / by_page.bad_cycles)
    if price_to_beat <= 0:
        return None
    predictor = train_risk_predictor(problem, partial(progress, f"Trying a predictor for {problem.name}"))
    finer = decision_promise(rules, known, by_page.rate, predictor)
    # It needs more inputs than the page, and so may have been tried on fewer cycles that have them all.
    is_shown = 2 * finer.bad_cycles >= by_page.bad_cycles
    return predictor if is_shown and (finer.good_not_ok or 0.0) < price_to_beat else None


def with_predictors(
    snapshot: Snapshot, known: Sequence[Predictor] = (), progress: Progress = quiet
) -> Snapshot:
    """The snapshot with all that is learned but the rules, and with its promises."""
    predictors = train_predictors(snapshot.settings, snapshot.cases, known, progress)
    lives, counting = learn_lives(snapshot.settings, snapshot.cases, predictors, known, progress)
    snapshot = snapshot.replaced(predictors=predictors, lives=lives, life_predictor=counting)
    return with_normal(snapshot).calibrated()
