"""Which sensors a study needs, and the fewest with which it does about as well as with all of them.

The sensor that the models miss least is taken away, the models learn again, and so on down to one. That is
repeated in every fold, so each number of sensors is tried on cycles that had no say in choosing them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from drsa_expert.core.kinds import Kind
from features.tables import fold
from knowledge.base.errors import ConflictError, InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import brief, count, listed, percent
from knowledge.data.attributes import Wiring
from knowledge.learning.applied_rules import alarms, attributes_in, values_of
from knowledge.learning.folds import folds_for, thorough_count
from knowledge.learning.induction import induce
from knowledge.learning.models import require_enough_data
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.pages import classify
from knowledge.reports.document import Document, Span, Table
from knowledge.rules.book import RuleBook
from knowledge.settings.file import with_values
from knowledge.settings.schema import Settings
from knowledge.study import Study
from knowledge.workflows.select.trials import is_as_good
from predictor import MIN_ROWS

_ONE_BY_ONE = 8
"""Down to so many sensors, a quarter of them goes at each step."""
_MOST_SHUFFLED = 2000
_MORE_ERROR = 1.05
"""By this factor, a target's error may exceed that with all sensors."""


@dataclass(frozen=True)
class Sensor:
    """One sensor, as one decision sees it."""

    name: str
    attributes: tuple[str, ...]
    """All of the decision's attributes that rest on it, in use or not."""
    other_users: tuple[str, ...]
    """What else in the study needs it."""

    def is_spare(self, used: Iterable[str]) -> bool:
        """Whether it can be unplugged, once the decision has learned from the attributes `used`."""
        return not self.other_users and set(self.attributes).isdisjoint(used)


def list_sensors(settings: Settings, decision: str, saved: Snapshot | None = None) -> list[Sensor]:
    """Every sensor of a study. Its users include the expert's rules and the life forecast of the version `saved`."""
    wiring = Wiring(settings)
    needed = {n: wiring.sensors_of(settings.attributes(n)) for n in settings.decisions if n != decision}
    needed |= {name: wiring.sensors_of(settings.target_attributes(name)) for name in settings.targets}
    needed |= _fixed_needs(settings, saved)
    if saved and saved.life_predictor:
        needed["the life forecast"] = Wiring(saved.settings).sensors_of(saved.life_predictor.ensemble.inputs)
    resting: dict[str, list[str]] = {}
    for attribute in settings.conditions:
        if settings.decisions[decision].column not in settings.sources_of(attribute):
            for sensor in wiring.sensors_of([attribute]):
                resting.setdefault(sensor, []).append(attribute)
    return [
        Sensor(name, tuple(attributes), tuple(user for user in needed if name in needed[user]))
        for name, attributes in resting.items()
    ]


def _fixed_needs(settings: Settings, saved: Snapshot | None) -> dict[str, list[str]]:
    """The sensors that no learning can do without, by who needs them."""
    needs = {"a tolerance": Wiring(settings).sensors_of(settings.tolerance_columns)}
    if saved:
        own = [entry.rule for book in saved.all_books.values() for entry in book.active if entry.by_expert]
        needs["your own rules"] = Wiring(saved.settings).sensors_of(attributes_in(own))
    return needs


def attributes_named(problem: Problem, names: Iterable[str]) -> list[str]:
    """Typed names, with each sensor's replaced by the attributes that rest on it. An attribute's name goes first."""
    sensors = {fold(each.name): each.attributes for each in list_sensors(problem.settings, problem.name)}
    attributes: list[str] = []
    for name in names:
        known = problem.vocabulary.attribute(name)
        attributes += [known] if known else sensors.get(fold(name), [name])
    return attributes


@dataclass(frozen=True)
class SensorSet:
    """Some sensors, and what to expect of as many."""

    sensors: list[str]
    classes: dict[str, tuple[float, int]] = field(default_factory=dict)
    """By decision: the accuracy, and how many check or stop cycles were given an ok class."""
    errors: dict[str, float] = field(default_factory=dict)
    """By target: the mean absolute error."""

    def does_as_well_as(self, other: "SensorSet") -> bool:
        """On every decision and target."""
        sizes = (error <= _MORE_ERROR * other.errors[name] for name, error in self.errors.items())
        return all(sizes) and all(is_as_good(*self.classes[n], *other.classes[n]) for n in self.classes)


@dataclass(frozen=True)
class Fewest:
    """The best sensors found for each number of them, from all down to the fewest."""

    today: Snapshot
    sets: list[SensorSet]
    scheme: str

    @property
    def recommended(self) -> SensorSet:
        """The smallest set that does about as well as all sensors."""
        return next(each for each in reversed(self.sets) if each.does_as_well_as(self.sets[0]))

    def of_size(self, size: str) -> SensorSet:
        """The set of so many sensors, as a user typed it."""
        sizes = {str(len(each.sensors)): each for each in self.sets}
        if size not in sizes:
            raise InputError(f"no set of {size} sensors was tried; choose from {listed(list(sizes))}")
        return sizes[size]

    def document(self) -> Document:
        """The advice, and the figures of every size."""
        everything, best, settings = self.sets[0], self.recommended, self.today.settings
        advice = f"Keep all {count(len(best.sensors), 'sensor')}: with fewer, the study does worse."
        if spare := [name for name in everything.sensors if name not in best.sensors]:
            advice = (
                f"Keep {len(best.sensors)} of the {len(everything.sensors)} sensors: {', '.join(best.sensors)}. "
                f"The study does about as well without {', '.join(spare)}."
            )
        rows = []
        for each in self.sets:
            cells = [str(len(each.sensors))]
            cells += [f"{percent(right, 1)} ({missed:,})" for right, missed in each.classes.values()]
            cells += [f"{brief(error, 2)} {settings.unit(n)}".rstrip() for n, error in each.errors.items()]
            cells.append("all" if each is everything else ", ".join(each.sensors))
            rows.append([Span(cell, "ok" if each is best else "") for cell in cells])
        headings = ["sensors", *(f"{n} right" for n in best.classes), *(f"{n} error" for n in best.errors)]
        note = "In brackets: the check or stop cycles that were given an ok class." if best.classes else ""
        blocks = Span(advice, "strong"), Table([*headings, "which"], rows, range(len(headings)), note=note)
        facts = f"On cycles that had no say in the choice: {self.scheme}"
        return Document("The fewest sensors", blocks, facts, settings.simulated)

    def keep(self, study: Study, chosen: SensorSet) -> str:
        """Have study.toml ignore all that rests on the other sensors. Gives what to tell the user."""
        settings, wiring = self.today.settings, Wiring(self.today.settings)
        gone = [n for n in settings.conditions if not set(wiring.sensors_of([n])) <= set(chosen.sensors)]
        changes: dict[tuple[str, str], dict[str, Any]] = {
            ("columns", name): {"role": "ignored"} for name in gone if name not in settings.life_features
        }
        for name, target in settings.targets.items():
            changes["targets", name] = _without({"attributes": target.attributes}, gone)
        for name, decision in settings.decisions.items():
            own = _without(decision.model_dump(include={"attributes", "forbidden", "preferences"}), gone)
            changes["decisions", name] = own | {"nested_accuracy": round(chosen.classes[name][0], 4)}

        def edited(text: str) -> str:
            if text != self.today.settings_text:
                raise ConflictError("someone has changed study.toml meanwhile, and that stays. Search again.")
            for table, values in changes.items():
                text = with_values(text, table, values)
            return text

        if gone:
            study.edit_settings(edited)
        return f"The study now learns from {', '.join(chosen.sensors)}. Learn and release before you unplug."


def _without(values: dict[str, Any], gone: list[str]) -> dict[str, Any]:
    """Those of some lists and tables of attributes that change when these attributes go."""
    changed = {}
    for key, names in values.items():
        kept = [name for name in names or () if name not in gone]
        if len(kept) < len(names or ()):
            changed[key] = {name: names[name] for name in kept} if isinstance(names, dict) else kept
    return changed


def fewest_sensors(today: Snapshot, saved: Snapshot | None = None, progress: Progress = quiet) -> Fewest:
    """Search all sizes. Sensors stay that a pin, a tolerance or one of the expert's rules in `saved` needs."""
    require_enough_data(today)
    settings, cases, search = today.settings, today.cases, _Elimination(today, saved)
    if not search.truths or len(search.sensors) < 2:
        raise InputError("to choose among sensors, a study needs two or more, and a decision or a target")
    truths = np.array(list(search.truths.values()))
    known = np.flatnonzero(~np.isnan(truths).all(axis=0))
    strata = np.nan_to_num(truths[0, known], nan=-1) if today.problems else None
    how_many = thorough_count(settings, cases, known, quick=True)
    folds = folds_for(settings, cases, known, strata, count=how_many)
    given = np.full((len(search.sizes), *truths.shape), np.nan)
    for done, (learning, testing) in enumerate(folds):
        for size, (_, models) in enumerate(search.steps(known[learning])):
            progress("Trying fewer sensors", done, len(folds) + 1)
            given[size][:, known[testing]] = [each.answer(search.values[known[testing]]) for each in models]
    sets = []
    for (sensors, _), answers in zip(search.steps(known), given, strict=True):
        progress("Trying fewer sensors", len(folds), len(folds) + 1)
        sets.append(SensorSet(sensors))
        for name, truth, answer in zip(search.truths, truths, answers, strict=True):
            rows = np.flatnonzero(~np.isnan(truth + answer))
            error = search.error(name, answer[rows], rows)
            if problem := today.problems.get(name):
                missed, _ = alarms(problem, truth[rows].astype(int), answer[rows].astype(int))
                sets[-1].classes[name] = 1 - error, int(missed.sum())
            else:
                sets[-1].errors[name] = error
    return Fewest(today, sets, folds.scheme)


class _Fitted(NamedTuple):
    """A model of one decision or target."""

    answer: Callable[[np.ndarray], np.ndarray]
    """From rows of all the study's attributes to a class or a size for each."""
    sensors: set[str]
    kind: Kind | None = None


class _Elimination:
    """Takes sensors away, always those whose values can be shuffled with the least harm."""

    def __init__(self, today: Snapshot, saved: Snapshot | None) -> None:
        settings, wiring = today.settings, Wiring(today.settings)
        self.today, self.names = today, list(settings.conditions)
        self.values = today.cases.matrix(self.names)
        self.truths = {n: np.where(p.all_ranks < 0, np.nan, p.all_ranks) for n, p in today.problems.items()}
        self.truths |= {name: today.cases.column(name) for name in settings.targets}
        self.needs = {name: set(wiring.sensors_of([name])) for name in self.names}
        self.sensors = wiring.sensors_of(self.names)
        pinned = wiring.sensors_of(name for each in settings.decisions.values() for name in each.pinned)
        self.fixed = set(pinned).union(*_fixed_needs(settings, saved).values()).intersection(self.sensors)
        self.sizes, fewest = [len(self.sensors)], max(len(self.fixed), 1)
        while (size := self.sizes[-1]) > fewest:
            smaller = size - 1 if size <= _ONE_BY_ONE else max(_ONE_BY_ONE, 3 * size // 4)
            self.sizes.append(max(fewest, smaller))

    def steps(self, rows: np.ndarray) -> Iterator[tuple[list[str], list[_Fitted]]]:
        """For each size, the sensors that are left and a model of each outcome, learned from these rows."""
        measured = {name: rows[~np.isnan(truth[rows])] for name, truth in self.truths.items()}
        sensors = self.sensors
        models = {name: self._fit(name, measured[name], sensors, None) for name in measured}
        yield sensors, list(models.values())
        for size in self.sizes[1:]:
            harm = sum(self._harm(name, models[name], measured[name], sensors) for name in models)
            order = np.argsort(-np.where(np.isin(sensors, list(self.fixed)), np.inf, harm), kind="stable")
            sensors = [sensors[place] for place in sorted(order[:size])]
            for name, model in models.items():
                if not model.sensors <= set(sensors):  # The kind of page was chosen with all sensors.
                    models[name] = self._fit(name, measured[name], sensors, model.kind)
            yield sensors, list(models.values())

    def error(self, name: str, given: np.ndarray | float, rows: np.ndarray) -> float:
        """The share of wrong classes, or the mean absolute error of a size."""
        errors = np.abs(given - self.truths[name][rows])
        return float((errors > 0 if name in self.today.problems else errors).sum() / max(len(rows), 1))

    def _guess(self, name: str, rows: np.ndarray) -> float:
        """The answer without any input."""
        truth = self.truths[name][rows]
        is_class = name in self.today.problems
        return float(np.bincount(truth.astype(int)).argmax() if is_class else np.median(truth))

    def _fit(self, name: str, rows: np.ndarray, sensors: list[str], kind: Kind | None) -> _Fitted:
        settings, problem, truth = self.today.settings, self.today.problems.get(name), self.truths[name][rows]
        offered = problem.attributes if problem else settings.target_attributes(name)
        attributes = [each for each in offered if self.needs[each] <= set(sensors)]
        if len(rows) < MIN_ROWS or not attributes or not np.ptp(truth):
            guess = self._guess(name, rows) if len(rows) else np.nan
            return _Fitted(lambda values: np.full(len(values), guess), set())
        if problem is None:
            from predictor import BaggedGAELM  # Slow to load.

            columns = [self.names.index(each) for each in attributes]
            groups = self.today.cases.related(settings)
            model = BaggedGAELM.small(random_state=0)
            model.fit(self.values[rows][:, columns], truth, None if groups is None else groups[rows])
            return _Fitted(lambda values: model.predict(values[:, columns]), self._sensors_of(attributes))
        table = problem.whole_table.take(np.searchsorted(problem.rows, rows))
        base = induce(problem.changed(attributes=attributes), table, RuleBook(), kind=kind)
        columns = [self.names.index(each) for each in table.position]

        def answer(values: np.ndarray) -> np.ndarray:
            own = values_of(base, replace(table, values=values[:, columns]))
            return classify(base, own, problem.verdict_levels).ranks

        return _Fitted(answer, self._sensors_of(base.table.position), base.kind)

    def _sensors_of(self, attributes: Iterable[str]) -> set[str]:
        sources = (source for name in attributes for source in self.today.settings.sources_of(name))
        return {sensor for source in sources for sensor in self.needs[source]}

    def _harm(self, name: str, model: _Fitted, rows: np.ndarray, sensors: list[str]) -> np.ndarray:
        """For each sensor, the error that shuffling it adds, as a share of the error of guessing."""
        harm, rows = np.zeros(len(sensors)), np.random.default_rng(0).permutation(rows)[:_MOST_SHUFFLED]
        if not model.sensors:
            return harm
        values = self.values[rows]
        error = self.error(name, model.answer(values), rows)
        for place, sensor in enumerate(sensors):
            if sensor in model.sensors:
                resting = [sensor in needs for needs in self.needs.values()]
                shuffled = np.where(resting, np.roll(values, 1, axis=0), values)
                harm[place] = self.error(name, model.answer(shuffled), rows) - error
        return harm / (self.error(name, self._guess(name, rows), rows) or 1.0)
