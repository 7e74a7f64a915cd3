"""Rule bases as JSON, whole: with weights, flags, notes and statistics."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from drsa_expert.core.rules import Condition, Relation, Rule
from features.tables import fold
from knowledge.base.errors import DamagedError, InputError, RuleError
from knowledge.base.files import Record, read_record
from knowledge.learning.applied_rules import AppliedRules
from knowledge.rules.book import RuleBook
from knowledge.rules.parsing import parse_rule
from knowledge.rules.printing import rule_text
from knowledge.rules.rulefile import started_classes, starting_values
from knowledge.rules.vocabulary import Vocabulary

_FIGURES = ("support", "covered", "confidence", "coverage", "epsilon")


class _StatedRule(BaseModel, allow_inf_nan=False):
    id: str
    text: str
    conditions: tuple[Condition, ...]
    relation: Relation
    label: str
    weight: float | None
    flags: list[str]
    note: str
    instruction: str = ""
    support: int
    covered: int
    confidence: float
    coverage: float
    epsilon: float


class _StatedDecision(BaseModel, allow_inf_nan=False):
    name: str
    classes: tuple[str, ...]
    ordered: bool
    verdicts: tuple[str, ...]
    units: dict[str, str]
    starting_values: dict[str, float]
    otherwise: str | None = None
    note: str
    rules: list[_StatedRule]


class _RulesFile(Record):
    version: int
    simulated: bool
    decisions: list[_StatedDecision]


def format_json(books: Iterable[AppliedRules], version: int, simulated: bool) -> str:
    """The rules of some decisions as one JSON document."""
    document = _RulesFile(version=version, simulated=simulated, decisions=list(map(_decision, books)))
    return document.encode().decode() + "\n"


def _decision(applied: AppliedRules) -> _StatedDecision:
    vocabulary = applied.problem.vocabulary
    rules = [
        _StatedRule(
            id=entry.id,
            text=rule_text(entry.rule, vocabulary),
            conditions=entry.rule.conditions,
            relation=entry.rule.relation,
            label=vocabulary.classes[entry.rule.rank],
            weight=entry.rule.weight,
            flags=entry.flags,
            note=entry.note,
            instruction=entry.instruction,
            **{key: getattr(record, key) for key in _FIGURES},
        )
        for entry, record in zip(applied.book.entries, applied.statistics.values(), strict=True)
    ]
    return _StatedDecision(
        name=vocabulary.decision,
        classes=vocabulary.classes,
        ordered=vocabulary.ordered,
        verdicts=applied.problem.decision.verdicts,
        units={name: each.unit for name, each in vocabulary.attributes.items() if each.unit},
        starting_values=starting_values(applied.book, vocabulary),
        otherwise=None if applied.book.otherwise is None else vocabulary.classes[applied.book.otherwise],
        note=applied.book.note,
        rules=rules,
    )


def read_json(path: Path, vocabulary: Vocabulary) -> RuleBook:
    """The rules of one decision. Each is spelled in the file's units and read back, and so checked like a typed one."""
    try:
        decisions = read_record(path, _RulesFile).decisions
    except DamagedError:
        raise InputError(f"{path} is not as `export --format json` writes it.") from None
    stated = next((d for d in decisions if fold(d.name) == fold(vocabulary.decision)), None)
    if stated is None or (stated.classes, stated.ordered) != (vocabulary.classes, vocabulary.ordered):
        raise InputError(f"{path} has no rules for `{vocabulary.decision}` with the study's classes")
    entries = []
    for each in stated.rules:
        try:
            if each.label not in stated.classes:
                raise InputError(f"there is no class `{each.label}`")
            conditions = tuple(replace(c, attribute=vocabulary.require(c.attribute)) for c in each.conditions)
            rule = Rule(conditions, each.relation, stated.classes.index(each.label), each.weight)
            text = rule_text(rule, vocabulary.with_units(stated.units))
            entry = parse_rule(" ".join([text, *each.flags]), vocabulary)
        except InputError as error:
            problem = error.problem if isinstance(error, RuleError) else error
            raise InputError(f"{path}, rule {each.id}: {problem}") from None
        entries.append(replace(entry, note=each.note, instruction=each.instruction))
    starts = tuple(stated.starting_values.get(name, 0.0) for name in started_classes(vocabulary))
    is_weighted = stated.starting_values or any(each.weight is not None for each in stated.rules)
    book = RuleBook(tuple(entries), starts if is_weighted else None, stated.note)
    if stated.otherwise is None:
        return book
    if stated.otherwise not in stated.classes or not stated.ordered or is_weighted:
        raise InputError(f"{path}: `otherwise` must name one of ordered classes, on a page without weights")
    return book.as_plain_page(stated.classes.index(stated.otherwise))
