"""An assessment as users get it: the diagnosis of one cycle in full, or a table with a row for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from knowledge.base.verdict import ERROR, VERDICTS, Verdict
from knowledge.policy.doubts import CurveInBand
from knowledge.policy.findings import gravest_first
from knowledge.policy.inputs import Ids, InputValues, ModelInputs
from knowledge.policy.outcomes import ClassOutcome, Prediction
from knowledge.policy.run import Assessment
from knowledge.settings.sections import Tolerance

_FIRST = np.array([0])


@dataclass(frozen=True)
class FiredRule:
    """A rule whose conditions the cycle meets."""

    id: str
    text: str
    evidence: str
    """The rule's conditions with this cycle's values."""
    confidence: float
    conclusion: str
    """The class or classes that it allows: `slight or worse`."""
    instruction: str = ""
    """What the expert wants the operator to do about it."""


@dataclass(frozen=True)
class DecisionResult:
    """What one decision's rules say of the cycle."""

    label: str
    scores: dict[str, float]
    are_chances: bool
    """Whether the scores are chances, and not the class scores of classic rules."""
    fired: list[FiredRule]
    verdict: Verdict
    """By this decision alone."""


@dataclass(frozen=True)
class TargetResult:
    """One prediction, with its interval."""

    value: float
    low: float
    high: float
    chance_outside: float
    tolerance: Tolerance
    """The one that holds for this cycle."""
    verdict: Verdict
    """By this target alone."""


@dataclass(frozen=True)
class Objection:
    """One thing that speaks against the cycle."""

    verdict: Verdict
    subject: str
    """The decision or target, or `life`; empty for doubt about the inputs."""
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """A cycle's verdict, with all that led to it."""

    cycle: str
    verdict: Verdict
    reason: str
    cause: str
    version: int
    values: dict[str, float | str | None]
    """The inputs that were read. Change some and pass them to `Model.diagnose` to ask "what if"."""
    decisions: dict[str, DecisionResult]
    targets: dict[str, TargetResult]
    objections: list[Objection]
    """The gravest first, and one for each decision or target."""
    version_digest: str
    notice: str = ""
    """What someone should look at, such as a sensor. It is told once, with the cycle with which it begins."""
    curves: list[CurveInBand] = field(default_factory=list, compare=False, repr=False)
    """Of a recording: each signal whose shape is watched, with its band."""
    instructions: list[str] = field(default_factory=list)
    """What the expert wants the operator to do about the rules that speak against the cycle."""
    life: str | None = None
    """None, like all that follows, unless the cycle was followed through a life."""
    age: int | None = None
    """Its number in the life; None where the life was joined in the middle."""
    cycles_left: int | None = None
    cycles_left_low: int | None = None
    cycles_left_high: int | None = None
    outlook: str = ""
    """The cycles left in words, while the life goes on."""


def diagnosis_of(said: Assessment, cycle: str, version: int, digest: str) -> Diagnosis:
    """The diagnosis of the one cycle in an assessment."""
    (reason,), (cause,) = said.sentences()
    is_read, life = said.level[0] != ERROR, said.life
    verdicts = {name: VERDICTS[said.level_of(name)[0]] for name in (*said.classes, *said.predictions)}
    diagnosis = Diagnosis(
        cycle,
        VERDICTS[said.level[0]],
        reason,
        cause,
        version,
        _values(said.inputs, said.read),
        {name: _decision(each, verdicts[name]) for name, each in said.classes.items() if is_read},
        {name: _target(each, verdicts[name]) for name, each in said.predictions.items() if is_read},
        _objections(said)[: None if is_read else 1],
        digest,
        said.read.past.notices.get(0, "") if said.read.past else said.facts.first_notice(),
        said.facts.normal.curves(said.read, 0),
        said.instructions().get(0, []),
    )
    if not (life and is_read):
        return diagnosis
    left, low, high = (None if np.isnan(each[0]) else int(each[0]) for each in life.cycles_left())
    return replace(
        diagnosis,
        life=life.names[0],
        age=None if life.joined[0] else int(life.ages[0]),
        cycles_left=left,
        cycles_left_low=low,
        cycles_left_high=high,
        outlook="" if life.held_since[0] else life.outlook(_FIRST)[0],
    )


def _values(inputs: ModelInputs, read: InputValues) -> dict[str, float | str | None]:
    values: dict[str, float | str | None] = {}
    for name, levels, value in zip(inputs.names, inputs.levels, read.values[0].tolist(), strict=False):
        if math.isnan(value):
            values[name] = None
        elif levels:
            values[name] = levels[int(value)] if value >= 0 else read.notes.get((0, name), "")
        else:
            values[name] = value
    # The machine and part number choose the tolerance, which a "what if" must keep.
    for name in filter(read.places.cells.__contains__, inputs.settings.data.per):
        values.setdefault(name, read.places.cells[name][0])
    return values


def _decision(outcome: ClassOutcome, verdict: Verdict) -> DecisionResult:
    page, fired = outcome.page, []
    for index in outcome.result.fired[0].nonzero()[0].tolist():
        entry, confidence = page.book.entries[index], page.base.statistics[index].confidence
        (evidence,) = outcome.evidence(entry.rule.conditions, _FIRST)
        text, conclusion = page.texts[index], page.conclusions[index]
        fired.append(FiredRule(entry.id, text, evidence, confidence, conclusion, entry.instruction))
    scores = dict(zip(page.decision.classes, outcome.result.scores[0].tolist(), strict=True))
    return DecisionResult(page.labels[outcome.ranks[0]], scores, page.base.form.gives_chances, fired, verdict)


def _target(size: Prediction, verdict: Verdict) -> TargetResult:
    value, low, high, chance = np.ravel([size.value, size.low, size.high, size.chance_outside]).tolist()
    own = size.own_tolerance[0]
    return TargetResult(value, low, high, chance, size.tolerances[own] if own >= 0 else Tolerance(), verdict)


def _objections(said: Assessment) -> list[Objection]:
    objections: list[Objection] = []
    for finding in gravest_first(said.findings):
        if not finding.subject or all(other.subject != finding.subject for other in objections):
            objections.append(Objection(VERDICTS[finding.level], finding.subject, finding.texts(_FIRST)[0]))
    return objections


def diagnosis_rows(said: Assessment, cycles: Ids) -> pd.DataFrame:
    """A row per cycle, with the columns of `Settings.output_columns`.

    They are built in Arrow, without a Python string for each cell.
    """
    inputs, settings, size = said.inputs, said.inputs.settings, len(said.level)
    (reasons, causes), unread = said.sentences(), said.level == ERROR
    verdicts = _text([verdict.value for verdict in VERDICTS])
    columns = [_text(cycles), verdicts.take(said.level), _text(reasons)]
    for outcome in said.classes.values():
        labels = _coded(outcome.page.labels, outcome.ranks % len(outcome.page.labels), unread)
        columns += [labels, np.where(unread, np.nan, outcome.score), _coded(*_fired_ids(outcome), unread)]
    for each in said.predictions.values():
        columns += [*np.where(unread, np.nan, [each.value, each.low, each.high])]
    if life := said.life:
        columns += [_text(life.names), np.where(life.joined, np.nan, life.ages)]
        columns += [*np.where(unread, np.nan, life.cycles_left())]
    elif settings.data.life:
        columns += [_text([""] * size), *np.full((4, size), np.nan)]
    for column in inputs.columns(settings.tolerance_columns):
        values, levels = said.read.values[:, column], inputs.levels[column]
        codes = np.nan_to_num(values).astype(int)
        columns.append(_coded(levels, codes, ~(values >= 0)) if levels else values)
    digest = _text([inputs.policy.digest]).take(np.zeros(size, int))
    columns += [_text(causes), np.full(size, inputs.policy.version), digest]
    columns += [_text(said.read.places.text(name, size)) for name in settings.place_columns]
    columns += [verdicts.take(said.level_unmeasured)] if settings.has_tolerances else []
    notices, noticed = said.facts.past.notices, np.zeros(size, int)
    noticed[list(notices)] = np.arange(1, len(notices) + 1)
    columns.append(_text(["", *notices.values()]).take(noticed))
    typed = (pd.array(column, dtype="str") if isinstance(column, pa.Array) else column for column in columns)
    return pd.DataFrame(dict(zip(settings.output_columns(), typed, strict=True)), copy=False)


def _text(cells: Sequence[str] | np.ndarray) -> pa.Array:
    return pa.array(np.asarray(cells, dtype=object), pa.large_string())


def _coded(names: Sequence[str] | np.ndarray, codes: np.ndarray, unread: np.ndarray) -> pa.Array:
    """A column of a few names, empty for a cycle that could not be read."""
    return _text([*names, ""]).take(np.where(unread, len(names), codes))


def _fired_ids(outcome: ClassOutcome) -> tuple[list[str], np.ndarray]:
    """The ids in each pattern of fired rules, of which few occur, and each cycle's pattern."""
    ids = np.array(outcome.page.ids, dtype=object)
    if not len(ids):
        return [""], np.zeros(len(outcome.ranks), int)
    packed = np.ascontiguousarray(np.packbits(outcome.result.fired, axis=1))
    keys = pa.Array.from_buffers(pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)])
    coded = keys.dictionary_encode()
    patterns = (np.frombuffer(key, np.uint8) for key in coded.dictionary.to_pylist())
    fired = (np.unpackbits(pattern, count=len(ids)).view(bool) for pattern in patterns)
    return [" ".join(ids[each]) for each in fired], coded.indices.to_numpy()
