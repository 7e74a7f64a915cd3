"""The one road from cycles to their verdicts."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from features.lives.usual import SEEN, USUAL
from features.tables import Table
from knowledge.base.verdict import OK
from knowledge.data.cases import Cases
from knowledge.policy.assessment import Assessment, Opinions
from knowledge.policy.inputs import Ids, InputValues, ModelInputs
from knowledge.policy.lives.past import Past
from knowledge.policy.outcomes import ClassOutcome
from knowledge.policy.reasons.about_inputs import InputFacts

if TYPE_CHECKING:
    from knowledge.policy.lives.follower import Follower
    from knowledge.policy.model import Model

_PLAUSIBLE = (1, 0, 0.9, 0.1, 0.7, 0.3, 0.5)
"""The quantiles of its learning values that are tried in place of a doubtful input, the likeliest to tell first."""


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
