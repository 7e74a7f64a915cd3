"""The expert's moves in the selection loop, and the directions that the data suggests. None writes study.toml."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drsa_expert.attributes import Preference
from knowledge.base.errors import InputError
from knowledge.base.wording import brief
from knowledge.data.cases import Cases
from knowledge.learning.life_features import with_chosen_features
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings
from knowledge.settings.sections import LifeSettings
from knowledge.workflows.learn import CurrentState

CHOICES = {"attributes", "pinned", "forbidden", "preferences", "method", "consistency"}

_STRONG = 0.3
_SIGNIFICANT = 0.01
_CHOSEN: dict[str, LifeSettings] = {}
"""Choosing life features takes seconds, and the app reads the study again after every save."""


def as_learn_takes_it(work: CurrentState) -> Snapshot:
    """Today's study, with the life features and usual values that `learn` gives a decision without a list."""
    today = work.snapshot
    if not today.settings.life_features:
        return today
    unlisted = today.settings
    for name in unlisted.decisions:
        unlisted = unlisted.with_decision(name, attributes=None)
    if work.saved:
        _CHOSEN[_grounds(work.saved.settings, work.saved.cases)] = work.saved.settings.lives
    if (grounds := _grounds(unlisted, today.cases)) not in _CHOSEN:
        _CHOSEN[grounds] = with_chosen_features(unlisted, today.cases).lives
    return replace(today, settings=today.settings.model_copy(update={"lives": _CHOSEN[grounds]}))


def _grounds(settings: Settings, cases: Cases) -> str:
    """What the choice of life features rests on, but for a few corrected labels."""
    of_pages = {"preferences", "method", "consistency", "max_rules", "nested_accuracy", "escape_rate"}
    exclude: dict[str, Any] = {"decisions": {"__all__": of_pages}, "lives": {"chosen", "replaced"}}
    exclude |= dict.fromkeys(("corrections", "verdict", "window"), True)
    return cases.fingerprint + settings.model_dump_json(exclude=exclude)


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
    listed = problem.changed(
        attributes=[name for name in problem.vocabulary.attributes if name in chosen],
        pinned=[name for name in decision.pinned if name in chosen],
        forbidden=[name for name in decision.forbidden if name not in chosen],
    )
    # Without a list, inputs that the study gains later are used too.
    unlisted = listed.changed(attributes=None)
    return unlisted if unlisted.attributes == listed.attributes else listed


def carried_over(tried: Problem, base: Problem, new_base: Problem) -> Problem:
    """Choices that were made starting from `base`, for a study that has been read again.

    Inputs that have gone are dropped from them. If study.toml has other choices now, those stand.
    """

    def surviving(problem: Problem) -> dict[str, Any]:
        known, wanted = new_base.vocabulary.attributes, choices_of(problem)
        for key in ("attributes", "pinned", "forbidden"):
            if wanted[key] is not None:
                wanted[key] = [name for name in wanted[key] if name in known]
        wanted["preferences"] = {name: way for name, way in wanted["preferences"].items() if name in known}
        return wanted

    if surviving(base) != surviving(new_base) or base.decision.ordered != new_base.decision.ordered:
        return new_base
    try:
        return new_base.changed(**surviving(tried))
    except InputError:
        return new_base  # As when a number has become text, and can have no direction.


def all_or_none(problem: Problem, among: Iterable[str]) -> Problem:
    """With all of some attributes in use, or with none if that is so already. Pins and bans hold."""
    decision, used = problem.decision, set(problem.attributes)
    free = set(among) - {*decision.pinned, *decision.forbidden}
    return using(problem, used - free if free <= used else used | free)


def pinned(problem: Problem, attribute: str) -> Problem:
    """With an attribute pinned, or unpinned if it was. Either way it is in use."""
    pins = problem.decision.pinned
    if attribute in pins:
        return using(problem, problem.attributes).changed(pinned=[name for name in pins if name != attribute])
    return problem.steered(pin=[attribute])


def with_their_past(problem: Problem, attributes: Iterable[str]) -> list[str]:
    """Some attributes, and the life features and usual values that the decision has of them."""
    names, settings = list(attributes), problem.settings
    chosen = settings.lives.chosen.get(problem.name, ())
    return names + [n for n in chosen if n not in names and settings.life_features[n].source in names]


def forbidden(problem: Problem, *attributes: str) -> Problem:
    """With some attributes forbidden, or allowed again if they all were."""
    bans, names = problem.decision.forbidden, with_their_past(problem, attributes)
    if set(attributes) <= set(bans):
        return problem.changed(forbidden=[name for name in bans if name not in names])
    return problem.steered(forbid=names)


def preferring(problem: Problem, preferences: Mapping[str, Preference]) -> Problem:
    """With these directions. Unknown is what an attribute has when nothing is said."""
    merged = problem.decision.preferences | dict(preferences)
    return problem.changed(preferences={name: way for name, way in merged.items() if way != "unknown"})


@dataclass(frozen=True)
class Direction:
    """A suggested preference for one attribute."""

    preference: Preference
    correlation: float
    """Spearman's, between the attribute and the class."""
    evidence: str

    @property
    def is_clear(self) -> bool:
        """Whether the data says that more is better, or that less is."""
        return self.preference in ("gain", "cost")


def undirected(problem: Problem) -> list[str]:
    """The measured numbers in use that lack a direction.

    Without one only equal values conflict. So each of these tells nearly all cycles apart, however noisy it
    is, and makes a perfect quality of approximation and a reduct by itself.
    """
    if not problem.decision.ordered:
        return []
    return [
        name
        for name in problem.attributes
        if problem.vocabulary.attributes[name].preference == "unknown"
        and len(np.unique(problem.cases.column(name)[problem.rows])) > len(problem.rows) / 2
    ]


def needs_directions(problem: Problem) -> bool:
    """Whether reducts and conflicts mean nothing yet, since no attribute in use has a direction."""
    preferences = {problem.vocabulary.attributes[name].preference for name in problem.attributes}
    return preferences.isdisjoint(("gain", "cost")) and bool(undirected(problem))


def suggest_direction(problem: Problem, attribute: str) -> Direction:
    """Gain or cost where the correlation is clear and the class medians never turn back."""
    from scipy.stats import spearmanr  # Slow to load.

    if attribute in problem.vocabulary.categorical:
        return Direction("nominal", 0.0, "its values have no order")
    if not problem.decision.ordered:
        return Direction("unknown", 0.0, "the classes have no order")
    by_class = {name: values for name, values in problem.values_by_class(attribute).items() if len(values)}
    values = np.concatenate([[], *by_class.values()])
    if len(by_class) < 2 or len(values) < 5 or np.ptp(values) == 0:
        return Direction("unknown", 0.0, "too few different values")
    ranks = np.repeat(np.arange(len(by_class)), [len(each) for each in by_class.values()])
    correlation, chance = map(float, spearmanr(values, ranks))
    medians = np.array([np.median(each) for each in by_class.values()])
    steady = (np.diff(medians) * correlation >= 0).all()
    preference: Preference = "unknown"
    if steady and abs(correlation) >= _STRONG and chance < _SIGNIFICANT:
        preference = "gain" if correlation > 0 else "cost"
    listed = ", ".join(f"{brief(median)} ({name})" for name, median in zip(by_class, medians, strict=True))
    return Direction(preference, correlation, f"rank correlation {correlation:+.2f}; medians: {listed}")
