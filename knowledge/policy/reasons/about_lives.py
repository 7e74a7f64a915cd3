"""Reasons that lie in earlier cycles: those of a life, or of a machine and part number."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from features.lives.usual import RUN_IN
from knowledge.base.verdict import CHECK, OK, STOP
from knowledge.policy.findings import Finding, Reasons
from knowledge.policy.inputs import ModelInputs
from knowledge.policy.lives.past import LifePast
from knowledge.policy.reasons.about_inputs import InputFacts

LIFE_REASONS = Reasons[[LifePast, ModelInputs, np.ndarray]]()
"""They get each cycle's level by its own values. What is carried on from earlier ones is told only if graver."""
PLACE_REASONS = Reasons[[InputFacts]]()
FOR_THE_ENGINEER = " (see --joined and --state)"
"""The operator's page leaves this out of a reason."""


@LIFE_REASONS.giving(STOP)
def stop_holds(life: LifePast, inputs: ModelInputs, own_level: np.ndarray) -> Iterator[Finding]:
    """A stop for wear holds until the life ends or someone clears it."""

    def words(rows: np.ndarray) -> list[str]:
        form = "{} ended at its cycle {:.0f}, and that stop holds until the wheel is dressed"
        return list(map(form.format, life.names[rows], life.held_since[rows].tolist()))

    yield Finding("an earlier stop holds", life.repeats_stop & (own_level < STOP), words)


@LIFE_REASONS.giving(STOP)
def life_is_over(life: LifePast, inputs: ModelInputs, own_level: np.ndarray) -> Iterator[Finding]:
    """With `run_to_end`: so few cycles are left that going on would break the escape rate."""
    if inputs.settings.lives.run_to_end and life.lives.countdown:
        is_over = (life.counts <= life.lives.countdown.change_at) & (life.held_since > 0)
        yield Finding("the life is over", is_over, lambda _: "dress now: the next cycle may be one too many")


@LIFE_REASONS.giving(CHECK)
def life_is_nearly_over(life: LifePast, inputs: ModelInputs, own_level: np.ndarray) -> Iterator[Finding]:
    """With `run_to_end`: the end is near, or the cycles left can't be told and nothing else is judged."""
    if inputs.settings.lives.run_to_end:
        yield Finding("the life is nearly over", life.is_due, life.outlook)
        if not inputs.settings.outcomes:
            yield Finding("the cycles left can't be told", np.isnan(life.counts), life.outlook)


@LIFE_REASONS.giving(CHECK)
def warning_lingers(life: LifePast, inputs: ModelInputs, own_level: np.ndarray) -> Iterator[Finding]:
    """One of the life's last few cycles showed wear, or had strange values."""
    yield Finding("a recent cycle's warning lingers", life.lingering & (own_level == OK))


@LIFE_REASONS.giving(CHECK)
def joined_in_the_middle(life: LifePast, inputs: ModelInputs, own_level: np.ndarray) -> Iterator[Finding]:
    """The life was or may have been under way when first seen, and the verdict rests on its age or on a rise."""
    if inputs.needs_the_start:
        joined = " was joined in the middle, so its age is a guess" + FOR_THE_ENGINEER
        cause = "the life was joined in the middle"
        yield Finding(cause, life.joined, lambda rows: life.names[rows] + joined)
        unseen = " may have run before its first cycle here" + FOR_THE_ENGINEER
        holds = life.unseen & (own_level == OK)
        yield Finding("the start of the life was not seen", holds, lambda rows: life.names[rows] + unseen)


@PLACE_REASONS.giving(CHECK)
def no_place(facts: InputFacts) -> Iterator[Finding]:
    """A cell that names the machine or the part number is empty."""
    for name in () if facts.what_if else facts.inputs.settings.data.per:
        yield Finding(f"{name} is empty", facts.read.places.combinations([name], len(facts.values))[0] < 0)


@PLACE_REASONS.giving(CHECK)
def being_run_in(facts: InputFacts) -> Iterator[Finding]:
    """The machine or the part number is new, and its first 20 cycles have to show what is usual."""
    if (numbers := facts.past.run_in) is None:
        return

    def counted(rows: np.ndarray) -> np.ndarray:
        counts = np.array([f"cycle {number:.0f} of {RUN_IN}" for number in numbers[rows]], dtype=object)
        return _places(facts, rows) + " is new: run-in, " + counts

    def unlike(cause: str, rows: np.ndarray) -> np.ndarray:
        return _places(facts, rows) + f" is new, and {cause}: add some of its measured cycles, and learn"

    yield Finding("run-in", numbers > 0, counted)
    for what, holds in facts.past.unlike.items():
        cause = f"{what} is unlike what was learned"
        yield Finding(cause, holds & (numbers == 0), partial(unlike, cause))


@PLACE_REASONS.giving(CHECK)
def left_its_usual(facts: InputFacts) -> Iterator[Finding]:
    """An input that the verdict rests on has stepped far from its usual value, or toward bad parts, and stays."""
    inputs = facts.inputs

    def words(name: str, levels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        column, usual = inputs.with_usual(name)
        now, was = (inputs.all_shown(column, each[rows]) for each in (levels, facts.read.as_read[:, usual]))
        where = " (" + _places(facts, rows) + ")" if inputs.settings.data.per else ""
        step = f"{name} has stepped to about " + now + " from its usual " + was + where
        return step + ": find the cause, or accept it as the new usual"

    for name, levels in facts.past.steps.items():
        # A curve's own band says better what has changed.
        if inputs.required[inputs.column[name]] and name not in inputs.settings.shapes:
            yield Finding(f"{name} has left its usual value", ~np.isnan(levels), partial(words, name, levels))


def corrections_text(facts: InputFacts, rows: np.ndarray) -> np.ndarray:
    """What ends a reason that may cite corrected values: `; corrected for machine M2, which read Fn 120 N`."""
    inputs, read, texts = facts.inputs, facts.read.as_read[rows], np.full(len(rows), "", dtype=object)
    for column, name in enumerate(inputs.read_names):
        own = inputs.required[column] & (np.abs(read[:, column] - facts.values[rows, column]) > 0)
        start = "; corrected for " + _places(facts, rows[own]) + ", which read "
        value = f"{name} " + inputs.all_shown(column, read[own, column])
        texts[own] += np.where(texts[own] == "", start, ", ") + value
    return texts


def _places(facts: InputFacts, rows: np.ndarray) -> np.ndarray:
    return facts.read.places.described(facts.inputs.settings.data.per, rows)
