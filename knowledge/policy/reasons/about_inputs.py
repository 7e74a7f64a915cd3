"""Reasons that lie in the values themselves, whatever the rules make of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from knowledge.base.verdict import CHECK, ERROR, STOP
from knowledge.base.wording import some
from knowledge.policy.doubts import MOST_NAMED, NormalModel
from knowledge.policy.findings import Finding, Reasons
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.past import Doubts, Past
from knowledge.policy.outcomes import ClassOutcome

_FROZEN = "the logger may be frozen"


class DoubtWords:
    """The doubts about some cycles as findings, whose words serve both as a reason and as a notice."""

    def __init__(self, normal: NormalModel, read: InputValues, doubts: Doubts) -> None:
        self.normal, self.inputs, self.read, self.doubts = normal, normal.inputs, read, doubts

    def missing(self, required_only: bool = False) -> Iterator[Finding]:
        """For each input that is missing."""

        def words(name: str, rows: np.ndarray) -> list[str]:
            notes = (self.read.notes.get((row, name)) for row in rows.tolist())
            return [f"{name} is missing ({note})" if note else f"{name} is missing" for note in notes]

        for column in self.doubts.columns:
            name = self.inputs.names[column]
            holds = self.doubts.suspects[:, column] & np.isnan(self.read.values[:, column])
            if self.inputs.required[column] or not required_only:
                yield Finding(f"{name} is missing", holds, partial(words, name))

    def unseen(self) -> Iterator[Finding]:
        """For each input with a category that learning never saw."""

        def words(column: int, rows: np.ndarray) -> list[str]:
            name, own = self.inputs.names[column], self.read.values[:, column]
            typed = (self.read.notes.get((row, name)) or self.inputs.shown(column, own[row]) for row in rows)
            return [f"{name} is {value}, which no learning cycle had" for value in typed]

        for column in filter(self.inputs.seen.__contains__, self.doubts.columns):
            holds = self.doubts.suspects[:, column] & ~np.isnan(self.read.values[:, column])
            cause = f"{self.inputs.names[column]} is outside what was learned"
            yield Finding(cause, holds, partial(words, column))

    def frozen(self) -> Iterator[Finding]:
        """For the inputs that have stood still for too long."""
        if (repeats := self.doubts.repeats) is None:
            return

        def words(rows: np.ndarray) -> list[str]:
            names, texts = np.array(self.inputs.names, dtype=object), []
            for own in repeats[rows]:
                still = some(names[own[:-1] > 0], MOST_NAMED) or "any input"
                texts.append(f"{_FROZEN}: no change in {still} for {own[own > 0].min():,.0f} cycles")
            return texts

        yield Finding(_FROZEN, repeats.max(axis=1) > 0, words)

    @cached_property
    def left_bands(self) -> dict[int, Finding]:
        """By the position of each band that some cycle has left. Those of curves come first."""
        left = np.flatnonzero(self.doubts.outside.any(axis=0)).tolist() if self.doubts.columns else []
        names, settings, findings = self.inputs.names, self.inputs.settings, {}
        for index in sorted(left, key=lambda index: names[self.normal.sources[index]] not in settings.shapes):
            name, band = names[self.normal.sources[index]], self.normal.bands[index]
            cause = f"{name} is outside what was learned"
            if band.rule:
                cause = f"{name} is beyond the expert's limit"
            elif name in settings.shapes:
                cause = f"{name} is unlike the learning curves"
            elif band.attribute in settings.against_expected:
                cause = f"{name} doesn't fit the other inputs"
            words = partial(self.normal.words, self.read, index)
            findings[index] = Finding(cause, self.doubts.outside[:, index], words, by_person=bool(band.rule))
        return findings

    def first_notice(self) -> str:
        """For one cycle that has no past, and so begins every doubt about it."""
        if self.normal.learned.is_alone or not self.doubts.columns:
            return ""
        findings = [*self.missing(), *self.unseen(), *self.left_bands.values()]
        told = (each for each in findings if each.holds[0] and not each.by_person)
        return "; ".join(each.texts(np.array([0]))[0] for each in told)


class InputFacts(DoubtWords):
    """What the reasons about inputs look at.

    `values` has the derived quantities too. With `what_if`, some were changed by hand and need not fit the others.
    `depend_on` tells for some rows whether another value in a column could keep them from being ok.
    """

    def __init__(
        self,
        normal: NormalModel,
        read: InputValues,
        values: np.ndarray,
        what_if: bool,
        depend_on: Callable[[np.ndarray, int], np.ndarray],
    ) -> None:
        self.past, self.values, self.what_if, self.depend_on = read.past or Past(), values, what_if, depend_on
        doubts = self.past.doubts
        if what_if or doubts is None:
            doubts = normal.examine(read.values, doubts.shifts if doubts else None, what_if=what_if)
        super().__init__(normal, read, doubts)
        page = self.inputs.policy.own_rules
        self.own_rules = ClassOutcome(page, self.inputs, values) if page else None
        """What a person's rules on the page of what is normal say, where they are more than the end of a band."""

    @cached_property
    def _doubts_weigh(self) -> np.ndarray:
        weighs = self.normal.weighs_anyway(self.doubts, self.read.values)
        undecided = self.doubts.suspects & self.inputs.required & ~weighs[:, None]
        for column in np.flatnonzero(undecided.any(axis=0)).tolist():
            weighs[undecided[:, column]] = self.depend_on(np.flatnonzero(undecided[:, column]), column)
        return weighs

    def weighing(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """The findings, for those cycles whose doubts withhold ok. The others get no more than a notice."""
        return (each.where(self._doubts_weigh) for each in findings if each.holds.any())


INPUT_REASONS = Reasons[[InputFacts]]()


@INPUT_REASONS.giving(ERROR)
def unreadable(facts: InputFacts) -> Iterator[Finding]:
    """The cycle could not be read. The reason says why, and the batch goes on."""
    if errors := facts.read.errors:
        yield Finding("unreadable", facts.read.marked(errors), lambda rows: [errors[row] for row in rows])


@INPUT_REASONS.giving(STOP)
def stopped_by_a_person(facts: InputFacts) -> Iterator[Finding]:
    """On the page of what is normal, a person's rule says that the cycle is bad."""
    yield from (each for index, each in facts.left_bands.items() if facts.normal.bands[index].stops)
    yield from _by_own_rules(facts.own_rules, STOP, "the cycle is bad")


@INPUT_REASONS.giving(CHECK)
def unusual_recording(facts: InputFacts) -> Iterator[Finding]:
    """A recording is far longer or livelier than any learning cycle."""
    if notes := facts.inputs.doubts(facts.read):
        cause, holds = "the recording is unusual", facts.read.marked(notes)
        yield Finding(cause, holds, lambda rows: [f"{cause}: {notes[row]}" for row in rows])


@INPUT_REASONS.giving(CHECK)
def missing_value(facts: InputFacts) -> Iterator[Finding]:
    """A value is missing on which the verdict could depend, or a formula can't be worked out."""
    inputs, missing = facts.inputs, np.isnan(facts.values)
    if not missing.any():
        return
    yield from facts.weighing(facts.missing(required_only=True))
    for column, name in enumerate(inputs.names):
        if name in inputs.settings.life_features and inputs.required[column] and missing[:, column].any():
            if facts.read.past is None and name in inputs.life_features:
                yield Finding("the life's earlier cycles are not known", missing[:, column])
                return
            has_source = ~missing[:, inputs.columns(list(inputs.settings.sources_of(name)))].any(axis=1)
            yield Finding(f"{name} can't be worked out", missing[:, column] & has_source)
    for column, (name, formula) in enumerate(inputs.quantities.items(), len(inputs.names)):
        has_parts = ~missing[:, inputs.columns(formula.names)].any(axis=1)
        yield Finding(f"{name} can't be worked out", missing[:, column] & has_parts)


@INPUT_REASONS.giving(CHECK)
def frozen_logger(facts: InputFacts) -> Iterator[Finding]:
    """Measured values have stayed exactly the same for longer than chance would have it."""
    return facts.weighing(facts.frozen())


@INPUT_REASONS.giving(CHECK)
def unusual_value(facts: InputFacts) -> Iterator[Finding]:
    """A value or a curve is not normal or doesn't fit the others, and the verdict could depend on it."""
    own, bands = facts.own_rules, facts.left_bands
    persons = list(_by_own_rules(own, CHECK, "the cycle is unusual"))
    persons += [each for at, each in bands.items() if each.by_person and not facts.normal.bands[at].stops]
    learned = list(facts.unseen())
    for name, holds in facts.doubts.unsettled.items():
        learned.append(Finding(f"{name} has lately kept failing to fit the other inputs", holds))
    learned += [each for each in bands.values() if not each.by_person]
    if own:
        learned = [each.where(~own.fires(own.page.clearing)) for each in learned]
    # Beside good cycles alone any bad one is unusual, so a rule that knows the fault says it better.
    for each in (*persons, *facts.weighing(learned)):
        yield replace(each, gives_way=facts.normal.learned.is_alone)


def _by_own_rules(own: ClassOutcome | None, level: int, cause: str) -> Iterator[Finding]:
    if own:
        levels = own.page.verdict_levels[[rule.rank for rule in own.page.base.rules]]
        rules = own.page.warns & (levels == level)
        yield Finding(cause, own.fires(rules), partial(own.cite, cause, rules.nonzero()[0]), by_person=True)
