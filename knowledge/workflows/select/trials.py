"""Trying a subset of attributes, and the study's log of such trials."""

from collections.abc import Iterable
from datetime import datetime

from drsa_expert.attributes import Preference
from drsa_expert.core.approximations import quality
from knowledge.base.files import (
    Record,
    digest,
    distinct_numbers,
    file_number,
    next_numbered,
    numbered_files,
    read_record,
    store,
)
from knowledge.base.progress import Progress, quiet
from knowledge.evaluation.classes import ClassFigures, cross_validate
from knowledge.language.book import RuleBook
from knowledge.models.induction import induce, require_learnable
from knowledge.models.problem import Problem
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Method
from knowledge.study import Study, transaction
from knowledge.study.version import now


class Trial(Record):
    """One subset of attributes, with its held-out figures."""

    number: int = 0
    """0 until it is logged."""
    time: datetime
    decision: str
    origin: str
    data: str
    method: Method
    consistency: float
    attributes: tuple[str, ...]
    preferences: dict[str, Preference]
    sensors: int
    quality: float
    rules: int
    scheme: str
    cycles: int
    right: int
    wrong: int
    unclassified: int
    missed_alarms: int
    false_alarms: int
    nested_accuracy: float | None = None
    """Of the search that came upon this subset, on cycles that the search never saw."""

    @property
    def was_searched(self) -> bool:
        """Whether the program found the subset by looking at these cycles, which flatters its figures."""
        return self.origin not in ("chosen", "in use", "tried again")

    @property
    def accuracy(self) -> float:
        """The share of held-out cycles that got their own class."""
        return self.right / self.cycles


def sensors(settings: Settings, attributes: Iterable[str]) -> int:
    """The channels that some attributes need. In a table each column but a setting counts as one."""
    attributes = sorted({source for name in attributes for source in settings.sources_of(name)})
    if settings.recordings:
        return len(settings.recordings.needs(attributes).channels)
    return sum(settings.inputs[name].role != "setting" for name in attributes)


def first_look(problem: Problem, progress: Progress = quiet) -> tuple[float, int]:
    """The quality of approximation and the number of rules, which come sooner than the held-out figures."""
    require_learnable(problem)
    base = induce(
        problem, problem.whole_table, RuleBook(), lambda done, total: progress("Learning rules", done, total)
    )
    return quality(problem.table, problem.decision.consistency), len(base.rules)


def run_trial(
    problem: Problem, origin: str = "chosen", figures: ClassFigures | None = None, progress: Progress = quiet
) -> Trial:
    """The figures of a problem's attributes and preferences; cross-validated here unless `figures` are given."""
    approximation, rules = first_look(problem, progress)
    figures = figures or cross_validate(problem, progress=progress)
    return Trial(
        time=now(),
        decision=problem.name,
        origin=origin,
        data=problem.cases.fingerprint,
        method=problem.decision.method,
        consistency=problem.decision.consistency,
        attributes=tuple(problem.attributes),
        preferences=problem.decision.preferences,
        sensors=sensors(problem.settings, problem.attributes),
        quality=approximation,
        rules=rules,
        scheme=figures.scheme,
        cycles=len(figures.given),
        right=figures.right,
        wrong=figures.wrong,
        unclassified=figures.unclassified,
        missed_alarms=len(figures.missed_alarms),
        false_alarms=len(figures.false_alarms),
    )


def log_trial(study: Study, trial: Trial) -> Trial:
    """Add a trial to the study's log, and give it with its number."""
    folder = study.folder / "trials"
    with transaction.locked(study.folder):
        path = next_numbered(folder, ".json", digest(trial.encode())[:8])
        logged = trial.model_copy(update={"number": file_number(path)})
        store(path, logged.encode())
    return logged


def logged_trials(study: Study, decision: str | None = None) -> list[Trial]:
    """The study's log of trials, oldest first."""
    folder = study.folder / "trials"
    files = distinct_numbers(numbered_files(folder))
    trials = (
        read_record(path, Trial).model_copy(update={"number": number}) for number, path in files.items()
    )
    return [trial for trial in trials if decision in (None, trial.decision)]
