"""A rule as another tool states it, and its meaning in a study's own words."""

import math
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

import numpy as np

from drsa_expert.core.rules import Condition, Relation, Rule
from features.tables import did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.wording import exact, some
from knowledge.data.labels import as_number, label_codes
from knowledge.language.book import Entry
from knowledge.language.vocabulary import Vocabulary
from knowledge.models.applied_rules import AppliedRules

SIGNS: dict[str, Literal[">=", "<=", "="]] = {">=": ">=", "<=": "<=", "=": "="}


@dataclass(frozen=True)
class Atom:
    name: str
    sign: str
    value: str


@dataclass(frozen=True)
class ForeignRule:
    place: str
    conditions: list[Atom]
    conclusion: Atom
    """Its sign is in terms of preference where the file says so: ">=" is "or better"."""
    possible: bool = False


def atoms(rule: Rule, vocabulary: Vocabulary) -> tuple[list[Atom], Atom]:
    """A rule's conditions and conclusion, for a format of another tool."""
    conditions = [
        Atom(c.attribute, c.operator, c.value if isinstance(c.value, str) else exact(c.value))
        for c in rule.conditions
    ]
    return conditions, Atom(vocabulary.decision, rule.relation, vocabulary.classes[rule.rank])


def portable(applied: AppliedRules) -> list[Entry]:
    """The rules that other tools can state."""
    return [entry for entry in applied.book.active if entry.rule.relation != "!="]


def translated(foreign: ForeignRule, vocabulary: Vocabulary) -> Rule:
    conclusion = foreign.conclusion
    if conclusion.sign not in ((">=", "<=") if vocabulary.ordered else ("=",)):
        kind = "has ordered classes" if vocabulary.ordered else "has no order"
        raise InputError(
            f"{foreign.place}: the rule concludes with `{conclusion.sign}`, and `{vocabulary.decision}` {kind}. "
            "Take the rule out."
        )
    relation: Relation = SIGNS[conclusion.sign]
    rank = _level(foreign.place, conclusion, vocabulary.classes)
    conditions = tuple(_condition(foreign.place, atom, vocabulary) for atom in foreign.conditions)
    return Rule(conditions, relation, rank, possible=foreign.possible)


def is_about(foreign: ForeignRule, names: set[str]) -> bool:
    name = foreign.conclusion.name
    return bool({fold(name), fold(unquote(name))} & {fold(known) for known in names})


def attribute_of(name: str, vocabulary: Vocabulary) -> str | None:
    return vocabulary.attribute(name) or vocabulary.attribute(unquote(name))


def _condition(place: str, atom: Atom, vocabulary: Vocabulary) -> Condition:
    name = attribute_of(atom.name, vocabulary)
    if name is None:
        hint = did_you_mean(atom.name, vocabulary.attributes) or f". It has {some(vocabulary.attributes)}"
        raise InputError(f"{place}: the study has no attribute `{atom.name}`{hint}")
    if atom.sign not in SIGNS or (name in vocabulary.categorical and atom.sign != "="):
        raise InputError(
            f"{place}: `{name}` can't be compared by `{atom.sign}`. Text needs an `order` for that."
        )
    if levels := vocabulary.describe(name).levels:
        return Condition(name, SIGNS[atom.sign], levels[_level(place, atom, levels)])
    number = as_number(atom.value)
    if number is None or not math.isfinite(number):
        raise InputError(f"{place}: `{name}` is a number in the study, and `{atom.value}` is none")
    return Condition(name, SIGNS[atom.sign], number)


def _level(place: str, atom: Atom, levels: tuple[str, ...]) -> int:
    for code in label_codes(np.array([atom.value, unquote(atom.value)], dtype=object), levels):
        if code >= 0:
            return int(code)
    raise InputError(f"{place}: in the study `{atom.name}` has no value `{atom.value}`, only {some(levels)}")
