"""Reading rules: this program's text and JSON, RuleML as ruleLearn has it, and jMAF's .rules files."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from drsa_expert.core.rules import Condition, Operator, Relation, Rule
from features.tables import Declaration, fold, parse_attributes
from knowledge.base.errors import DamagedError, InputError, RuleError
from knowledge.base.files import read_record
from knowledge.base.wording import some
from knowledge.data.labels import as_number, label_codes
from knowledge.exchange.rules import JMAF_KINDS, RULEML_WORDS, Atom, RulesDocument
from knowledge.learning.applied_rules import rule_base
from knowledge.learning.problem import Problem
from knowledge.rules.book import Entry, RuleBook
from knowledge.rules.parsing import parse_rule
from knowledge.rules.printing import rule_text
from knowledge.rules.rulefile import page_of, parse_book, read_rule_text, started_classes
from knowledge.rules.vocabulary import Vocabulary

_OUR_TEXT = re.compile(r"^[ \t]*(?:FORMAT \d|(?:R\d+:?[ \t]+)?IF )", re.MULTILINE | re.IGNORECASE)
_SIGNS_BY_WORD = {word: sign for sign, word in RULEML_WORDS.items()}


class ForeignRule(NamedTuple):
    """Another tool's rule as it was read, with its place in the file for messages."""

    place: str
    conditions: list[Atom]
    conclusion: Atom
    possible: bool
    direction: str | None
    """The conclusion's sign in terms of preference, where the file says it: ">=" is "or better"."""


def read_rules(path: Path, problem: Problem) -> RuleBook:
    """The rules of a file in any of the known formats, in the words of the problem."""
    text, vocabulary = read_rule_text(path), problem.vocabulary
    is_xml, source = text.lstrip().startswith("<"), str(path)
    if text.lstrip().startswith("{"):
        return _our_json(path, vocabulary)
    if _OUR_TEXT.search(text) and not is_xml:
        return _our_text(text, vocabulary, path)
    found, declared = (parse_ruleml(path.read_bytes(), source), {}) if is_xml else parse_jmaf(text, source)
    names = {fold(problem.name), fold(problem.decision.column)}
    ours = [r for r in found if names & {fold(r.conclusion.name), fold(unquote(r.conclusion.name))}]
    if not ours:
        about = f"its rules are about `{found[0].conclusion.name}`" if found else "no rule was found in it"
        raise InputError(f"{path} has no rule for `{problem.name}`: {about}.")
    rules = [translated(rule, vocabulary) for rule in ours]
    _require_same_orders(declared, rules, vocabulary, path)
    if not is_xml and not all(rule.direction for rule in found):
        _require_same_direction(rules, problem, path)
    return RuleBook(tuple(Entry("", rule) for rule in rules))


def _our_text(text: str, vocabulary: Vocabulary, path: Path) -> RuleBook:
    """As in a rule file, a rule that was typed in is a hard bound."""
    book, entries = parse_book(page_of(text, vocabulary), vocabulary, str(path)), []
    for entry in book.entries:
        is_typed = entry.rule.weight is None and (book.form.has_weights or not entry.id)
        entries.append(replace(entry, rule=replace(entry.rule, written=entry.rule.written or is_typed)))
    return replace(book, entries=tuple(entries))


def _our_json(path: Path, vocabulary: Vocabulary) -> RuleBook:
    """The rules of one decision. Each is spelled in the file's units and read back, and so checked like a typed one."""
    try:
        decisions = read_record(path, RulesDocument).decisions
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


def translated(foreign: ForeignRule, vocabulary: Vocabulary) -> Rule:
    """Another tool's rule in the study's words."""
    sign = foreign.direction or foreign.conclusion.sign
    try:
        if sign not in ((">=", "<=") if vocabulary.ordered else ("=",)):
            kind = "has ordered classes" if vocabulary.ordered else "has no order"
            raise InputError(f"`{vocabulary.decision}` {kind}, so take out this rule with `{sign}`")
        rank = _level(foreign.conclusion, vocabulary.classes)
        if (sign, rank) in ((">=", 0), ("<=", len(vocabulary.classes) - 1)):
            raise InputError("this rule's conclusion is true of every cycle. Check the order of the classes.")
        # ruleLearn can take a threshold from a missing value. Every case meets that condition.
        conditions = tuple(_condition(atom, vocabulary) for atom in foreign.conditions if atom.value != "?")
    except InputError as error:
        raise InputError(f"{foreign.place}: {error}") from None
    return Rule(conditions, cast(Relation, sign), rank, possible=foreign.possible)


def _condition(atom: Atom, vocabulary: Vocabulary) -> Condition:
    name = vocabulary.attribute(atom.name) or vocabulary.require(unquote(atom.name))
    if atom.sign not in JMAF_KINDS or (name in vocabulary.categorical and atom.sign != "="):
        raise InputError(f"`{name}` can't be compared by `{atom.sign}`. Text needs an `order` for that.")
    if levels := vocabulary.describe(name).levels:
        return Condition(name, cast(Operator, atom.sign), levels[_level(atom, levels)])
    number = as_number(atom.value)
    if number is None or not math.isfinite(number):
        raise InputError(f"`{name}` is a number in the study, and `{atom.value}` is none")
    return Condition(name, cast(Operator, atom.sign), number)


def _level(atom: Atom, levels: tuple[str, ...]) -> int:
    for code in label_codes(np.array([atom.value, unquote(atom.value)], dtype=object), levels):
        if code >= 0:
            return int(code)
    raise InputError(f"in the study `{atom.name}` has no value `{atom.value}`, only {some(levels)}")


def _require_same_orders(
    declared: dict[str, Declaration], rules: list[Rule], vocabulary: Vocabulary, path: Path
) -> None:
    """`x >= 2` goes by the declared list, and [1, 3, 2] is not the order of the numbers."""
    compared = {c.attribute for rule in rules for c in rule.conditions if c.operator != "="}
    for typed, declaration in declared.items():
        name = vocabulary.attribute(typed) or vocabulary.attribute(unquote(typed))
        if name in compared and declaration.levels:
            if levels := vocabulary.describe(name).levels:
                places = label_codes(np.array(declaration.levels, dtype=object), levels)
                places = places[places >= 0]
            else:
                places = np.array([as_number(level) for level in declaration.levels], dtype=float)
            if (np.diff(places) < 0).any():
                raise InputError(
                    f"{path} orders `{name}` as {', '.join(declaration.levels)}, and the study otherwise. "
                    "Give that `order` for the column in study.toml."
                )


def _require_same_direction(rules: list[Rule], problem: Problem, path: Path) -> None:
    """Refuse bare rule lines that fit the cycles better with every conclusion turned round."""
    mirrored = [replace(rule, relation="<=" if rule.relation == ">=" else ">=") for rule in rules]
    own, turned = (rule_base(problem.whole_table, each, None).statistics for each in (rules, mirrored))
    if problem.decision.ordered and sum(each.support for each in turned) > sum(each.support for each in own):
        raise InputError(
            f"{path} does not say whether `>=` on `{problem.name}` means better, and the study's cycles speak "
            "against it. Import the same rules as RuleML, which says so."
        )


def parse_jmaf(text: str, source: str) -> tuple[list[ForeignRule], dict[str, Declaration]]:
    """The rules of a .rules file, or bare rule lines, and what it declares. `source` names it in messages."""
    section, rules, attributes, first_attribute = "[RULES]", [], [], 1
    for number, line in enumerate((line.strip() for line in text.split("\n")), start=1):
        if re.fullmatch(r"\[[A-Z]+\]", line):
            section = line
            first_attribute = number + 1 if section == "[ATTRIBUTES]" else first_attribute
        elif section == "[ATTRIBUTES]":
            attributes.append(line)
        elif section == "[RULES]" and line and not line.startswith("#"):
            rules.append(_jmaf_rule(line, f"{source}, line {number}"))
    return rules, parse_attributes(attributes, source, first_attribute) if any(attributes) else {}


def _jmaf_rule(line: str, place: str) -> ForeignRule:
    premise, arrow, rest = re.sub(r"^(\d+:|\[[cp]\])\s*", "", line).partition("=>")
    conclusion, _, tags = rest.partition("|" if rest.rstrip().endswith("|") else " [")
    if not arrow:
        raise InputError(f"{place}: expected a rule such as (Fn >= 142) & (vib >= 0.3) => (burn <= slight)")
    parts = re.split(r"(?<=\))\s?\s?&", premise) if premise.strip() else []
    then, *conditions = (_jmaf_atom(part.strip(), place) for part in (conclusion, *parts))
    direction = next((sign for sign, kind in JMAF_KINDS.items() if kind in tags), None)
    return ForeignRule(place, conditions, then, "POSSIBLE" in tags or line.startswith("[p]"), direction)


def _jmaf_atom(text: str, place: str) -> Atom:
    parts = re.split(r"([<>]?=)", text[1:-1])
    if len(parts) != 3 or not (text.startswith("(") and text.endswith(")")):
        raise InputError(f"{place}: expected one comparison in brackets, as (Fn >= 142), not `{text[:60]}`")
    return Atom(*map(str.strip, parts))


def parse_ruleml(content: bytes, source: str) -> list[ForeignRule]:
    """All rules in a RuleML file, whatever decision they are about."""
    try:
        root = fromstring(content)
    except DefusedXmlException:
        raise InputError(f"{source} declares XML entities, which are never expanded; remove them") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{source} is not well-formed XML: {error}") from None
    rules = []
    for number, implies in enumerate(root.iterfind(".//{*}implies"), start=1):
        place = f"{source}, rule {number}"
        conclusions = [_ruleml_atom(atom, place) for atom in implies.iterfind("{*}then//{*}atom")]
        if len(conclusions) != 1 or implies.find(".//{*}or") is not None or implies.find("{*}if") is None:
            raise InputError(f"{place}: only conditions joined by `and`, with one conclusion, can be read")
        # On a cost decision the relation is that of the values; the semantics is that of preference.
        direction = _SIGNS_BY_WORD.get(implies.findtext("{*}ruleSemantics", "").strip())
        conditions = [_ruleml_atom(atom, place) for atom in implies.iterfind("{*}if//{*}atom")]
        possible = implies.get("type") == "possible"
        rules.append(ForeignRule(place, conditions, conclusions[0], possible, direction))
    return rules


def _ruleml_atom(element: Element, place: str) -> Atom:
    name, word, value = (element.findtext(path, "").strip() for path in ("{*}var", ".//{*}rel", "{*}ind"))
    if not (name and word and value):
        raise InputError(f"{place}: an <atom> needs a <rel>, an <ind> and a <var>")
    return Atom(name, _SIGNS_BY_WORD.get(word, word), value)
