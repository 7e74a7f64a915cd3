"""The expert's moves in the selection loop. Each gives a new problem, and none writes study.toml."""

from collections.abc import Iterable
from typing import Any

from drsa_expert.attributes import Preference
from knowledge.models.problem import Problem
from knowledge.study import Study
from knowledge.workflows.select.trials import Trial, log_trial, logged_trials

CHOICES = {"attributes", "pinned", "forbidden", "preferences", "method", "consistency"}


def choices_of(problem: Problem) -> dict[str, Any]:
    """The settings of a decision that selection may change."""
    return problem.decision.model_dump(include=CHOICES)


def alike(one: Problem, other: Problem) -> bool:
    """Whether two problems make the same choices, however they spell them."""

    def meaning(problem: Problem) -> tuple[object, ...]:
        decision = problem.decision
        wishes = set(decision.pinned), set(decision.forbidden), decision.method, decision.consistency
        return problem.attributes, problem.vocabulary.attributes, wishes

    return meaning(one) == meaning(other)


def using(problem: Problem, attributes: Iterable[str]) -> Problem:
    """With just these attributes. A pin or a ban that stands against them is lifted."""
    chosen, decision = set(attributes), problem.decision
    return problem.changed(
        attributes=[name for name in problem.vocabulary.attributes if name in chosen],
        pinned=[name for name in decision.pinned if name in chosen],
        forbidden=[name for name in decision.forbidden if name not in chosen],
    )


def ticked(problem: Problem, attribute: str) -> Problem:
    """With an attribute taken into use, or out of it if it was."""
    return using(problem, set(problem.attributes) ^ {attribute})


def all_or_none(problem: Problem) -> Problem:
    """Every attribute that is not forbidden; if that is so already, just the pinned ones."""
    everything = problem.changed(attributes=None)
    return (
        using(problem, problem.decision.pinned) if everything.attributes == problem.attributes else everything
    )


def pinned(problem: Problem, attribute: str) -> Problem:
    """With an attribute pinned, or unpinned if it was. Either way it is in use."""
    pins = problem.decision.pinned
    if attribute in pins:
        return using(problem, problem.attributes).changed(pinned=[name for name in pins if name != attribute])
    return problem.steered(pin=[attribute])


def forbidden(problem: Problem, attribute: str) -> Problem:
    """With an attribute forbidden, or allowed again if it was."""
    bans = problem.decision.forbidden
    if attribute in bans:
        return problem.changed(forbidden=[name for name in bans if name != attribute])
    return problem.steered(forbid=[attribute])


def preferring(problem: Problem, attribute: str, preference: Preference) -> Problem:
    """Unknown is what an attribute has when nothing is said."""
    others = {name: way for name, way in problem.decision.preferences.items() if name != attribute}
    return problem.changed(
        preferences=others if preference == "unknown" else others | {attribute: preference}
    )


def other_method(problem: Problem) -> Problem:
    """With classic rules in place of a page, or the reverse."""
    return problem.changed(method="classic" if problem.decision.method == "compact" else "compact")


def as_in(problem: Problem, trial: Trial) -> Problem:
    """With the choices of a logged trial."""
    wanted = trial.model_dump(include={"preferences", "method", "consistency"})
    return using(problem, trial.attributes).changed(**wanted)


def log_new(study: Study, decision: str, trials: Iterable[Trial] = ()) -> list[Trial]:
    """Log those of the trials that are not in the log yet. Gives the decision's log, the newest first."""

    def content(trial: Trial) -> str:
        return trial.model_dump_json(exclude={"number", "time", "origin"})

    log = logged_trials(study)
    known = set(map(content, log))
    log += [log_trial(study, trial) for trial in trials if content(trial) not in known]
    return [trial for trial in reversed(log) if trial.decision == decision]
