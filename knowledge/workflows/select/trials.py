"""Trying subsets of attributes, searching for good ones, and the study's log of such trials.

A subset that was found by looking at some cycles does too well on them. So whatever found it is repeated in every
fold, without the cycles that it is then tried on, and only that figure is shown.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from importlib.metadata import version

import numpy as np

from drsa_expert.attributes import Preference
from drsa_expert.core.dominance import quality
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.reducts import Reducts, search_reducts
from knowledge.analysis.evaluation.cross_validation import ClassFigures, cross_validate, folds_of, held_out
from knowledge.base import files
from knowledge.base.errors import ConflictError
from knowledge.base.progress import Progress, quiet, within
from knowledge.base.wording import percent, some
from knowledge.data.attributes import Wiring
from knowledge.learning.induction import induce, induce_quickly, require_learnable
from knowledge.learning.problem import Problem
from knowledge.rules.book import RuleBook
from knowledge.settings.sections import Method
from knowledge.study import Study, transaction
from knowledge.study.history import read_each
from knowledge.study.version import now
from knowledge.workflows.select.choices import CHOICES, choices_of, needs_directions, undirected, using

CHOSEN, IN_USE, ALL = "chosen", "in use", "all attributes"
BY_HAND = CHOSEN, IN_USE, ALL, "tried again"
"""The origins of a subset that no search has found. The last is only in old logs."""
TRIAL_HEADINGS = ("trial", "right", "faults called ok", "quality", "rules", "sensors", "attributes")
_AS_GOOD = 0.02
_ROUNDS = 3
_MOST_REDUCTS, _OFFERED_REDUCTS = 500, 20

Subset = tuple[str, ...]


class Trial(files.Record):
    """One subset of attributes, with its held-out figures."""

    number: int = 0
    """0 until it is logged."""
    time: datetime
    decision: str
    origin: str
    basis: str = ""
    """A digest of all else that the figures depend on: the cycles, the other settings and the program."""
    data: str = ""
    """A digest of the cycles and their classes alone."""
    method: Method
    consistency: float
    attributes: Subset
    preferences: dict[str, Preference]
    sensors: int
    quality: float
    rules: int
    scheme: str
    cycles: int
    right: int
    unclassified: int
    missed_alarms: int
    false_alarms: int
    nested_accuracy: float | None = None
    """Of the search that came upon this subset, on cycles that the search never saw."""

    @property
    def was_searched(self) -> bool:
        """Whether the program found the subset by looking at these cycles."""
        return self.origin not in BY_HAND or self.nested_accuracy is not None

    @property
    def accuracy(self) -> float:
        """The share of held-out cycles that got their own class."""
        return self.right / self.cycles

    @property
    def expected(self) -> float:
        """The accuracy to expect on new cycles, which is the only one to show; NaN if it is not known."""
        if self.nested_accuracy is None:
            return np.nan if self.was_searched else self.accuracy
        return min(self.accuracy, self.nested_accuracy)

    @property
    def is_flattered(self) -> bool:
        """Whether the counts of cycles are better than is to be expected."""
        return not np.isclose(self.expected, self.accuracy, atol=1e-4)

    @property
    def cells(self) -> list[str]:
        """Its row under `TRIAL_HEADINGS`."""
        right = "–" if np.isnan(self.expected) else percent(self.expected, 1)
        missed = "–" if self.is_flattered else self.missed_alarms
        figures = self.number, right, missed, f"{self.quality:.2f}", self.rules, self.sensors
        return [*map(str, figures), f"{self.origin}: {some(self.attributes, 12)}"]

    def does_as_well_as(self, other: "Trial") -> bool:
        """Whether little would be lost by using these attributes in place of the other's."""
        return is_as_good(self.expected, self.missed_alarms, other.expected, other.missed_alarms)

    def compared_with(self, everything: "Trial") -> str:
        """The accuracy beside that of all attributes, and what to do."""
        figures = f"{percent(self.expected, 1)} right"
        if self.attributes == everything.attributes:
            return f"{figures} on held-out cycles"
        advice = "these will do" if self.does_as_well_as(everything) else "all do better"
        return f"{figures}, and {percent(everything.expected, 1)} with all attributes: {advice}"

    def applied_to(self, problem: Problem) -> Problem:
        """The problem with this trial's choices."""
        wanted = self.model_dump(include={"preferences", "method", "consistency"})
        return using(problem, self.attributes).changed(**wanted)


def is_as_good(accuracy: float, missed: int, other_accuracy: float, other_missed: int) -> bool:
    """At most 2 points less accurate, and calling at most a tenth more of the faulty cycles ok, plus one."""
    return accuracy >= other_accuracy - _AS_GOOD - 1e-9 and missed <= 1.1 * other_missed + 1


def recommended(trials: Sequence[Trial], everything: Trial) -> Trial:
    """The trial with the fewest sensors among those that do as well as all attributes; else the first."""
    will_do = [t for t in trials if t.does_as_well_as(everything) and t.does_as_well_as(trials[0])]
    return min(will_do or trials[:1], key=lambda trial: trial.sensors)


def logged_trials(study: Study, decision: str | None = None) -> list[Trial]:
    """The study's log, oldest first. A subset that was tested in several ways shows its lowest figure."""
    trials = [trial for trial in _read_log(study) if decision in (None, trial.decision)]
    tests = defaultdict[object, list[Trial]](list)
    for trial in trials:
        tests[trial.basis, trial.attributes].append(trial)
    for place, trial in enumerate(trials):
        same = tests[trial.basis, trial.attributes]
        if trial.basis and any(each.was_searched for each in same):
            trials[place] = trial.model_copy(update={"nested_accuracy": min(each.expected for each in same)})
    return trials


def log_trials(study: Study, trials: Sequence[Trial]) -> list[Trial]:
    """Log those of some trials that are new. Gives them all, as the log shows them."""

    def content(trial: Trial) -> str:
        return trial.model_dump_json(exclude={"number", "time"})

    with transaction.locked(study.folder):
        numbers = {content(trial): trial.number for trial in _read_log(study)}
        for trial in trials:
            if not trial.number and content(trial) not in numbers:
                path = files.next_numbered(study.folder / "trials", ".json", files.digest(trial.encode())[:8])
                numbers[content(trial)] = files.file_number(path)
                files.store(path, trial.encode())
    logged = {trial.number: trial for trial in logged_trials(study)}
    return [logged[trial.number or numbers[content(trial)]] for trial in trials]


def _read_log(study: Study) -> list[Trial]:
    """A damaged trial is left out, since it can be run again."""
    paths = files.distinct_numbers(files.numbered_files(study.folder / "trials"))
    return read_each(lambda n: files.read_record(paths[n], Trial).model_copy(update={"number": n}), paths)[0]


def _data(problem: Problem) -> str:
    return files.digest(f"{problem.cases.fingerprint} {problem.name}".encode() + problem.all_ranks.tobytes())


def _basis(problem: Problem) -> str:
    """Pins, bans and lists count only through the attributes in use, and so are no part of it."""
    lists = {"attributes", "pinned", "forbidden", "nested_accuracy"}
    exclude = {"decisions": {"__all__": lists}, "lives": {"chosen", "replaced"}}
    settings = problem.settings.model_dump_json(exclude=exclude)  # type: ignore[arg-type]
    return files.digest(f"{_data(problem)} {settings} {version('drsa-expert')}".encode())


def try_attributes(study: Study, problem: Problem, origin: str, progress: Progress = quiet) -> Trial:
    """The trial of a problem's attributes, with the figure of any search that had a part in them."""
    trial = _logged_or_run(study, problem, origin, progress)
    nested = _search_accuracy(study, problem, origin not in BY_HAND, progress)
    if nested is None or trial.nested_accuracy is not None:
        return trial
    return trial.model_copy(update={"number": 0, "origin": origin, "nested_accuracy": nested})


def _logged_or_run(study: Study, problem: Problem, origin: str, progress: Progress) -> Trial:
    """A trial in the log is not run again, so a subset has one figure."""
    require_learnable(problem)
    subset = _basis(problem), tuple(problem.attributes)
    logged = (trial for trial in logged_trials(study) if (trial.basis, trial.attributes) == subset)
    return next(logged, None) or _trial(problem, origin, cross_validate(problem, progress=progress))


def with_all_attributes(problem: Problem) -> Problem:
    """The problem that every subset is compared with."""
    return problem.changed(attributes=None, forbidden=())


def _trial(problem: Problem, origin: str, figures: ClassFigures, nested: float | None = None) -> Trial:
    return Trial(
        time=now(),
        decision=problem.name,
        origin=origin,
        basis=_basis(problem),
        data=_data(problem),
        method=problem.decision.method,
        consistency=problem.decision.consistency,
        attributes=tuple(problem.attributes),
        preferences=problem.decision.preferences,
        sensors=_sensor_count(problem),
        quality=quality(problem.table, problem.decision.consistency),
        rules=len(induce(problem, problem.whole_table, RuleBook()).rules),
        scheme=figures.scheme,
        cycles=len(figures.given),
        right=figures.right,
        unclassified=figures.unclassified,
        missed_alarms=len(figures.missed_alarms),
        false_alarms=len(figures.false_alarms),
        nested_accuracy=nested,
    )


def _sensor_count(problem: Problem) -> int:
    return len(Wiring(problem.settings).sensors_of(problem.attributes))


def _search_accuracy(study: Study, problem: Problem, searched: bool, progress: Progress) -> float | None:
    """The nested accuracy of the search behind some attributes; None if no search has had a part in them.

    A searched set that was changed by hand gets that of the best search. On other cycles, the search is run again.
    """
    everything, written = problem.changed(attributes=None), problem.decision.nested_accuracy
    if problem.attributes == everything.attributes:
        # With the fewest sensors, all attributes are those that a search has left.
        adopted = study.settings().decisions.get(problem.name)
        return written if adopted and adopted.attributes is None else None
    basis, data = _basis(problem), _data(problem)
    searches = [t for t in _read_log(study) if t.data == data and t.nested_accuracy is not None]
    alike = [trial for trial in searches if trial.basis == basis]
    if own := [trial.expected for trial in alike if list(trial.attributes) == problem.attributes]:
        return min(own)
    if written is None and not searched:
        return None
    figures = [trial.nested_accuracy or 0.0 for trial in alike]
    if figures or (searches and not searched):
        return max(figures, default=written)
    return propose(study, everything, progress, auto=True)[0].expected


def propose(study: Study, problem: Problem, progress: Progress = quiet, *, auto: bool = False) -> list[Trial]:
    """The subset in use and the next ones to consider, the best first; with `auto`, the best of some rounds."""
    if auto:
        return list(_held_out(_best_subset, problem, progress))
    trials = [try_attributes(study, problem, IN_USE, progress), *_held_out(_next_subsets, problem, progress)]
    return sorted(trials, key=lambda trial: (-trial.expected, trial.sensors, len(trial.attributes)))


def _held_out(
    search: Callable[[Problem, Progress], dict[str, Subset]], problem: Problem, progress: Progress
) -> Iterator[Trial]:
    """A trial of each new subset that a search finds, with the figures of what it finds in that way in each fold."""
    require_learnable(problem)
    folds = folds_of(problem, quick=True)
    folds = replace(folds, scheme=f"nested cross-validation: {folds.scheme}")
    parts = [replace(problem, cases=problem.cases.take(problem.rows[rows])) for rows, _ in folds]
    found, *found_in_folds = (
        search(each, within(progress, "Searching", done, len(parts) + 1))
        for done, each in enumerate([problem, *parts])
    )

    @cache
    def rules(fold: int, subset: Subset) -> RuleBase:
        return induce(parts[fold].changed(attributes=subset), parts[fold].whole_table, RuleBook())

    tried = {found.get(IN_USE)}
    for done, (origin, subset) in enumerate(found.items()):
        if subset not in tried:
            tried.add(subset)
            pages = (rules(k, there.get(origin) or there[IN_USE]) for k, there in enumerate(found_in_folds))
            step = within(progress, "Trying subsets", done, len(found))
            figures = held_out(problem, folds, lambda _, pages=pages: next(pages), step)  # type: ignore[misc]
            yield _trial(problem.changed(attributes=subset), origin, figures, figures.accuracy)


def _best_subset(problem: Problem, progress: Progress) -> dict[str, Subset]:
    """Go from the best subset of one round to the next round, up to three times."""
    folds, current = folds_of(problem, quick=True), tuple(problem.attributes)

    @cache
    def merit(subset: Subset) -> tuple[int, int, int]:
        candidate, table = problem.changed(attributes=subset), problem.whole_table
        figures = held_out(problem, folds, lambda rows: induce_quickly(candidate, table.take(rows)), progress)
        return -figures.right, _sensor_count(candidate), len(subset)

    for _ in range(_ROUNDS):
        subsets = _next_subsets(problem.changed(attributes=current), progress).values()
        if len(subsets) == 1 or (best := min(subsets, key=merit)) == current:
            break
        current = best
    return {"unattended": current}


def _next_subsets(problem: Problem, progress: Progress) -> dict[str, Subset]:
    """Subsets by how they are found."""
    decision, current = problem.decision, problem.attributes
    if len(np.unique(problem.whole_table.ranks)) < 2:
        return {IN_USE: tuple(current)}
    allowed = [n for n in problem.settings.candidates(problem.name) if n not in decision.forbidden]
    usage = _usage(problem)
    overall = usage if current == allowed else _usage(problem.changed(attributes=allowed))
    reducts = _by_promise(reducts_of(problem, progress, _MOST_REDUCTS).reducts, usage)

    def best_beside(names: Sequence[str], count: int) -> list[str]:
        return [name for name, _ in overall.most_common() if name not in names][:count]

    found: dict[str, Sequence[str]] = {IN_USE: current}
    for place, origin in enumerate(("reduct", "second reduct", "third reduct")):
        found[origin] = reducts[min(place, len(reducts) - 1)]
    for count in (1, 3):
        found[f"reduct and {count} more"] = [*reducts[0], *best_beside(reducts[0], count)]
    for part, origin in ((1, "used by the rules"), (2, "most used half"), (4, "most used quarter")):
        found[origin] = [name for name, _ in usage.most_common(max(len(usage) // part, 1))]
    for name, origin in zip(best_beside(current, 2), ("one more", "another one more"), strict=False):
        found[origin] = [*current, name]
    kept = {origin: {*names, *decision.pinned} for origin, names in found.items()}
    return {origin: tuple(n for n in allowed if n in names) for origin, names in kept.items() if names}


def _by_promise(reducts: Iterable[Subset], usage: Counter[str]) -> list[Subset]:
    """Short reducts of attributes that the rules lean on come first."""
    return sorted(reducts, key=lambda names: (-sum(usage[n] for n in names) / (len(names) + 2), len(names)))


def _usage(problem: Problem) -> Counter[str]:
    """How much the rules lean on each attribute: their support, times their weight, shared by the conditions."""
    base, usage = induce_quickly(problem, problem.whole_table), Counter[str]()
    for rule, record in zip(base.rules, base.statistics, strict=True):
        for name in (condition.attribute for condition in rule.conditions):
            # A quantity that the learner has derived counts for the inputs behind it.
            for source in [name] if name in problem.attributes else sorted(problem.settings.sources_of(name)):
                usage[source] += round(100 * record.support * (rule.weight or 1) / len(rule.conditions))
    return usage


def reducts_of(problem: Problem, progress: Progress = quiet, limit: int = 25_000) -> Reducts:
    """The reducts and the core of the attributes in use. Every reduct holds the pinned ones."""
    require_learnable(problem)
    steps = partial(progress, "Searching for reducts")
    return search_reducts(problem.table, pinned=problem.decision.pinned, limit=limit, progress=steps)


@dataclass(frozen=True)
class ReductOffer:
    """Reducts for the expert to try."""

    found: Reducts | None
    """None until some attribute has a direction."""
    promising: list[Subset]
    left_out: list[str]
    """The attributes that would be reducts by themselves, for want of a direction."""


def offer_reducts(problem: Problem, progress: Progress = quiet) -> ReductOffer:
    """The reducts that are worth a try: those without the attributes that need a direction first."""
    waiting = undirected(problem)
    others = [name for name in problem.attributes if name not in waiting]
    if not others or needs_directions(problem):
        return ReductOffer(None, [], waiting)
    problem = using(problem, others)
    found = reducts_of(problem, progress, _MOST_REDUCTS)
    promising = _by_promise(filter(None, found.reducts), _usage(problem))
    return ReductOffer(found, promising[:_OFFERED_REDUCTS], waiting)


def adopt(study: Study, problem: Problem, base: Problem, progress: Progress, *, searched: bool) -> None:
    """Write a problem's choices to study.toml, for the next `learn`. They were made starting from `base`.

    If a search had a part in the attributes, its nested accuracy is written too.
    """
    require_learnable(problem)
    if (nested := _search_accuracy(study, problem, searched, progress)) is not None:
        nested = round(min(nested, _logged_or_run(study, problem, CHOSEN, progress).accuracy), 4)
    settings = study.settings()
    written = settings.decisions[settings.decision(problem.name)]
    if written.model_dump(include=CHOICES) not in (choices_of(base), choices_of(problem)):
        raise ConflictError(
            f"someone has changed the choices for `{problem.name}` in study.toml, and they stay. "
            "Look at them, and make yours again."
        )
    wanted = choices_of(problem) | {"nested_accuracy": nested}
    study.set(("decisions", problem.name), {k: v for k, v in wanted.items() if v != getattr(written, k)})
