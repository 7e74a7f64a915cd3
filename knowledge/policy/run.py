"""The one road from cycles to their verdicts: every reason is asked, and the gravest that holds wins."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from features.lives.usual import SEEN, USUAL
from features.tables import Table
from knowledge.base.verdict import CHECK, ERROR, OK, STOP
from knowledge.data.cases import Cases
from knowledge.policy.findings import MOST_REASONS, Finding, levels, sentences
from knowledge.policy.inputs import Ids, InputValues, ModelInputs
from knowledge.policy.lives.past import LifePast, Past
from knowledge.policy.outcomes import ClassOutcome, Prediction
from knowledge.policy.promise import Promise
from knowledge.policy.reasons.about_inputs import INPUT_REASONS, InputFacts
from knowledge.policy.reasons.about_lives import LIFE_REASONS, PLACE_REASONS, corrections_text
from knowledge.policy.reasons.about_models import CLASS_REASONS, MEASURED_REASONS, TARGET_REASONS

if TYPE_CHECKING:
    from knowledge.policy.lives.follower import Follower
    from knowledge.policy.model import Model

_PLAUSIBLE = (1, 0, 0.9, 0.1, 0.7, 0.3, 0.5)
"""The quantiles of its learning values that are tried in place of a doubtful input, the likeliest to tell first."""


@dataclass(frozen=True, eq=False)
class Opinions:
    """What some decisions and targets make of some cycles under their promises, each by itself."""

    inputs: ModelInputs
    read: InputValues
    classes: dict[str, ClassOutcome]
    predictions: dict[str, Prediction]
    promises: Mapping[str, Promise]

    @property
    def life(self) -> LifePast | None:
        """Where the cycles stand in their lives; None if they have not been followed through any."""
        return self.read.past.life if self.read.past else None

    def level_of(self, *subjects: str) -> np.ndarray:
        """Each cycle's verdict by some decisions or targets alone."""
        return levels([each for name in subjects for each in self._by_subject[name]], len(self.read.values))

    @cached_property
    def _by_subject(self) -> dict[str, list[Finding]]:
        return {name: self._findings_about(name) for name in (*self.classes, *self.predictions)}

    def _findings_about(self, name: str) -> list[Finding]:
        read, life = self.read, self.life
        if name in self.predictions:
            promise = self.promises.get(name)
            found = TARGET_REASONS.findings(name, self.predictions[name], promise, read.places)
        elif self.classes[name].page.decision.only_informs:
            return []
        else:
            found = CLASS_REASONS.findings(name, self.classes[name], self.promises[name])
        if read.errors:
            can_be_judged = ~read.marked(read.errors) | self._has_grounds(name)
            found = [each.where(can_be_judged) for each in found]
        if read.past:
            found = list(_stops_put_off(found, read.past.is_in_run_in, ""))
        if life and name in life.lives.wearing:
            is_unconfirmed = (life.held_since == 0) & ~np.isnan(life.ages)
            found = list(_stops_put_off(found, is_unconfirmed, ", and stops the machine if it shows again"))
        return found

    def _has_grounds(self, name: str) -> np.ndarray:
        """Whether a decision or target can be judged by those of each cycle's values that could be read."""
        if name in self.classes:
            return self.classes[name].fires(self.classes[name].page.warns)
        inputs = self.inputs
        used = [each for each in inputs.settings.target_attributes(name) if each in inputs.column]
        return ~np.isnan(inputs.with_quantities(self.read.values)[:, inputs.columns(used)]).any(axis=1)


@dataclass(frozen=True, eq=False)
class Assessment(Opinions):
    """The verdicts on some cycles: by the models, by the doubts about the inputs, and by the earlier cycles."""

    facts: InputFacts
    as_read: "Assessment | None" = None
    """Where values were corrected for a new machine or part number: the same cycles without that."""

    @cached_property
    def findings(self) -> list[Finding]:
        """Every reason against these cycles."""
        findings, past, measured = list(self._findings_unmeasured), self.facts.past, self.read.places.measured
        for name in filter(measured.__contains__, self.predictions):
            # In a run-in, a prediction is no ground to doubt the gauge.
            size, queried = self.predictions[name], past.queried.get(name, False) & ~past.is_in_run_in
            findings += MEASURED_REASONS.findings(f"measured {name}", size, measured[name], queried)
        return findings

    @cached_property
    def level(self) -> np.ndarray:
        """Each cycle's verdict, as its level."""
        return levels(self.findings, len(self.read.values))

    @property
    def level_unmeasured(self) -> np.ndarray:
        """Each cycle's verdict as it was before its own part was measured."""
        return levels(self._findings_unmeasured, len(self.read.values))

    @cached_property
    def _findings_unmeasured(self) -> list[Finding]:
        facts, size = self.facts, len(self.read.values)
        findings = [
            each.where(self.level_of(*self._by_subject) == OK) if each.gives_way else each
            for each in (*PLACE_REASONS.findings("", facts), *INPUT_REASONS.findings("", facts))
        ]
        findings += [each for found in self._by_subject.values() for each in found]
        if self.as_read:
            persons = [each for each in self.as_read.findings if each.by_person]
            findings = persons + [each for each in findings if not each.by_person]
        if self.life:
            found = LIFE_REASONS.findings("life", self.life, self.inputs, levels(findings, size))
            findings += [each.where(~self.read.marked(self.read.errors)) for each in found]
        elif self.inputs.settings.lives.run_to_end and not (self._by_subject or facts.what_if):
            findings.append(Finding("a cycle by itself can't be judged", np.ones(size, bool), level=CHECK))
        return findings

    def sentences(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cycle's reason and its cause. A flagged cycle's reason has only what is wrong."""
        reasons, causes = sentences([*self.findings, *self._all_clear()], self.level)
        if self.as_read:
            rows = np.flatnonzero((self.level != ERROR) & (self.level != OK))
            reasons[rows] += corrections_text(self.facts, rows)
        if self.life:
            is_judged_by_it = self.inputs.settings.lives.run_to_end
            gives_notice = self.life.is_due & (self.level != ERROR) & (not is_judged_by_it)
            rows = np.flatnonzero((self.level == OK) | gives_notice)
            reasons[rows] += ("; " if self._by_subject else "") + self.life.outlook(rows)
        return reasons, causes

    def instructions(self) -> dict[int, list[str]]:
        """By flagged cycle: the expert's instructions for the rules that speak against it."""
        found: dict[int, list[str]] = {}
        for text, holds in (*self._instructed(), *(self.as_read._instructed(True) if self.as_read else ())):
            for row in np.flatnonzero(holds & (self.level != OK)).tolist():
                found[row] = list(dict.fromkeys([*found.get(row, ()), text]))
        return found

    def _instructed(self, only_a_persons: bool = False) -> Iterator[tuple[str, np.ndarray]]:
        """Each instruction and where its rule objects: limits first, and then rules for the worst class."""
        bands = self.facts.normal.bands
        for index, finding in self.facts.left_bands.items():
            if (text := bands[index].instruction) and (finding.by_person or not only_a_persons):
                yield text, finding.holds
        for outcome in filter(None, [self.facts.own_rules, *self.classes.values()]):
            page, entries = outcome.page, outcome.page.book.entries
            rules = np.flatnonzero(page.binding if only_a_persons else page.warns).tolist()
            instructed = (index for index in rules if entries[index].instruction)
            for index in sorted(instructed, key=lambda index: entries[index].rule.rank):
                objects = outcome is self.facts.own_rules or self.level_of(page.name) != OK
                yield entries[index].instruction, outcome.result.fired[:, index] & objects

    def _all_clear(self) -> Iterator[Finding]:
        """The words for an ok cycle: each class and prediction if there are few, else a summary."""
        is_ok = self.level == OK
        if not (self._by_subject or self.life):
            yield Finding("", is_ok, lambda _: "nothing is unusual", subject="all")
        elif len(self._by_subject) > MOST_REASONS:
            parts = ["no rule objects"] if self.classes else []
            parts += ["every prediction is within tolerance"] if self.predictions else []
            yield Finding("", is_ok, lambda _: "; ".join(parts), subject="all")
        else:
            yield from (Finding("", is_ok, partial(self._ok_words, n), subject=n) for n in self._by_subject)

    def _ok_words(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name in self.classes:
            return (f"{name} is " + self.classes[name].page.labels)[self.classes[name].ranks[rows]]
        ending = ", within tolerance" if name in self.promises else ""
        return self.predictions[name].named(self.predictions[name].value, rows) + ending


def _stops_put_off(findings: list[Finding], waiting: np.ndarray, ending: str) -> Iterator[Finding]:
    """The findings, with each learned stop made a check for the `waiting` cycles. Its words then get an `ending`."""

    def words(finding: Finding, rows: np.ndarray) -> np.ndarray:
        return finding.texts(rows) + ending

    for each in findings:
        if each.level == STOP and not each.at_once and waiting.any():
            yield each.where(~waiting)
            yield replace(each.where(waiting), level=CHECK, words=partial(words, each))
        else:
            yield each


def run(
    model: "Model",
    readings: InputValues,
    state: "Follower | None" = None,
    ids: Ids = (),
    *,
    rules_only: bool = False,
    what_if: bool = False,
    quantities: np.ndarray | None = None,
) -> Assessment:
    """Run a policy on some cycles. Nothing else makes a verdict.

    With a `state`, the cycles go on from those that it has seen, and it remembers them under their `ids`. A batch
    takes that step by itself, in order, and then runs its chunks in parallel. A cycle that no state has seen is
    judged as if it were alone, against the version's usual values.
    With `what_if`, values were changed by hand, and need not fit each other. `quantities` then may give the
    formulas' values too, with a column for each.
    """
    if state is not None:
        readings = state.follow(readings, ids)
    elif readings.past is None and model.policy.usual.leeways:
        readings = _with_versions_usual(model.inputs, readings)
    values = model.inputs.with_quantities(readings.values)
    if quantities is not None:
        values = np.hstack([readings.values, quantities])
    subjects, as_read = [*model.decisions, *(() if rules_only else model.settings.targets)], None
    if readings.past and readings.past.as_read is not None and not what_if:
        uncorrected = replace(readings, values=readings.as_read, past=Past())
        as_read = run(model, uncorrected, rules_only=True, what_if=True)
    said = ask(model, subjects, readings, values)
    facts = InputFacts(model.normal, readings, values, what_if, partial(_depend_on, model, said))
    return Assessment(model.inputs, readings, said.classes, said.predictions, model.promises, facts, as_read)


def ask(
    model: "Model", subjects: Collection[str], read: InputValues, values: np.ndarray | None = None
) -> Opinions:
    """What some decisions and targets say of cycles. `values` may give theirs with the derived quantities."""
    past = read.past or Past()
    values = model.inputs.with_quantities(read.values) if values is None else values
    classes = {
        name: ClassOutcome(page, model.inputs, values, model.risk_predictors.get(name))
        for name, page in model.decisions.items()
        if name in subjects
    }
    made = dict(past.predictions or {})
    for predictor in model.predictors:
        if any(name in subjects and name not in made for name in predictor.targets):
            made |= predictor.predict(values, read.places, past.offsets)
    predictions = {name: made[name] for name in model.settings.targets if name in made}
    return Opinions(model.inputs, read, classes, predictions, model.promises)


def _depend_on(model: "Model", said: Opinions, rows: np.ndarray, column: int) -> np.ndarray:
    """Whether some value that learning saw, in place of an input's own, keeps each of some cycles from being ok."""
    inputs, subjects = model.inputs, {*said.classes, *said.predictions}
    readers = {name for name in subjects if inputs.names[column] in model.reads[name]}
    depends = said.level_of(*(subjects - readers))[rows] > OK
    columns = np.flatnonzero(inputs.sources == column).tolist()  # The input, and its features.
    plausible = np.transpose([inputs.quantiles(each, _PLAUSIBLE) for each in columns])
    cycles = said.read.take(rows.tolist())
    cycles = replace(cycles, past=cycles.past and replace(cycles.past, predictions=None, doubts=None))
    for values in np.clip(plausible, inputs.least[columns], inputs.most[columns]) if readers else ():
        if not len(undecided := np.flatnonzero(~depends)):
            break
        tried = cycles.take(undecided.tolist())
        tried.values[:, columns] = values
        depends[undecided] = ask(model, readers, tried).level_of(*readers) > OK
    return depends


def _with_versions_usual(inputs: ModelInputs, readings: InputValues) -> InputValues:
    """Cycles that no state has seen. A usual value that they don't bring is the version's."""
    start, values = inputs.policy.usual, readings.values.copy(order="F")
    codes, keys = readings.places.combinations(inputs.settings.data.per, len(values))
    for name in start.leeways:
        rows = [start.known[key].last[name] if key in start.known else None for key in keys]
        learned = np.array([*(row[USUAL] if row and row[SEEN] else np.nan for row in rows), np.nan])
        brought = values[:, inputs.with_usual(name)[1]]
        inputs.set_usual(values, name, np.where(np.isnan(brought), learned[codes], brought))
    return replace(readings, values=values)


def replay(
    model: "Model", cases: Cases, *, with_measurements: bool = True, from_the_start: bool = False
) -> Assessment:
    """What the line would say of a study's own cycles if they came again, in the order in which they ran.

    The result is in the order of `cases`. It is an InputError if they lack an input that the model needs.
    With `from_the_start`, each life is known to begin with its first cycle here.
    """
    hidden = [] if with_measurements else list(model.settings.targets)
    frame = cases.frame.drop(columns=hidden, errors="ignore")
    readings = model.inputs.read(Table.from_frame(frame, "the learning cycles"))
    state = model.follow(from_the_start=from_the_start)
    order = cases.order(model.settings) if model.settings.data.time in frame else np.arange(len(cases))
    if (np.diff(order) > 0).all():
        return run(model, readings, state, cases.ids)
    followed = state.follow(readings.take(order.tolist()), cases.ids[order])
    return run(model, followed.take(np.argsort(order).tolist()))
