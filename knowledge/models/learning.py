"""Learning all models of a snapshot. `learn` and each fold of `evaluate` take this one road."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from knowledge.base.progress import Progress, quiet
from knowledge.language.book import RuleBook
from knowledge.models.induction import learn_rules, require_learnable
from knowledge.models.prediction import Predictor, require_trainable, train_predictors
from knowledge.models.snapshot import Snapshot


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
    learned = {
        name: learn_rules(
            problem,
            books.get(name, RuleBook()),
            afresh=afresh,
            progress=partial(progress, f"Learning the rules of {name}"),
        )
        for name, problem in snapshot.problems.items()
    }
    result = replace(
        snapshot,
        books={name: rules.book for name, rules in learned.items()},
        held_out={name: rules.held_out for name, rules in learned.items()},
        predictors=train_predictors(snapshot.settings, snapshot.cases, known, progress),
    )
    return result.calibrated()
