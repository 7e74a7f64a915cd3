"""Exporting rules as text, Markdown, JSON, RuleML or jMAF's rules, and saying what a format can't carry."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from pydantic import BaseModel

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, Relation
from features.tables import Declaration
from knowledge.base.errors import InputError
from knowledge.base.files import Record
from knowledge.base.wording import exact, percent, some
from knowledge.data.labels import as_number
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.page_text import rule_file_text, verdict_remarks
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import Entry
from knowledge.rules.printing import conclusion_text, instruction_text, premise_text, rule_text
from knowledge.rules.rulefile import how_to_read, otherwise_text, starting_values
from knowledge.settings.sections import NORMAL_PAGE

RULE_FORMATS = {"text": ".txt", "markdown": ".md", "json": ".json", "ruleml": ".xml", "jmaf": ".rules"}
JMAF_KINDS = {">=": "AT_LEAST", "<=": "AT_MOST", "=": "EQUAL"}
RULEML_WORDS = {">=": "ge", "<=": "le", "=": "eq"}
_FIGURES = ("support", "covered", "confidence", "coverage", "epsilon")


class Atom(NamedTuple):
    """One comparison as other tools have it, all in text: `Fn`, `>=`, `142`."""

    name: str
    sign: str
    value: str


@dataclass(frozen=True)
class Exported:
    """The text of an export, and a sentence for each thing that its format could not carry."""

    text: str
    losses: list[str]


def export_rules(snapshot: Snapshot, form: str = "text", decision: str | None = None) -> Exported:
    """One decision's rules, or all."""
    settings = snapshot.settings
    if form not in RULE_FORMATS:
        raise InputError(f"no format `{form}`; choose from {', '.join(RULE_FORMATS)}")
    # The page of what is normal goes along where it does the judging, or a person has a part in it.
    matters = snapshot.normal.is_alone or any(entry.by_expert for entry in snapshot.normal_book.entries)
    names = [*settings.decisions, *[NORMAL_PAGE] * (matters and form != "ruleml")]
    whole = decision is None and form != "jmaf" and settings.decisions
    books = [snapshot.pages[name] for name in (names if whole else [settings.page(decision)])]
    if form == "text":
        return Exported("\n".join(rule_file_text(snapshot, applied.problem.name) for applied in books), [])
    if form == "markdown":
        return Exported("\n".join(_markdown(applied, snapshot) for applied in books), [])
    if form == "json":
        stated = list(map(_stated, books))
        document = RulesDocument(version=snapshot.number, simulated=settings.simulated, decisions=stated)
        return Exported(document.encode().decode() + "\n", [])
    losses = list(dict.fromkeys(loss for applied in books for loss in _losses(applied, form)))
    if any(applied.problem.name in snapshot.promises for applied in books):
        losses.append("The other tool gets classes, and no verdicts: the escape rate's check stays here.")
    return Exported(_ruleml(books) if form == "ruleml" else _jmaf(books[0]), losses)


def _losses(applied: AppliedRules, form: str) -> Iterator[str]:
    book, vocabulary, attributes = applied.book, applied.problem.vocabulary, applied.base.table.attributes
    cannot = f"{'RuleML' if form == 'ruleml' else 'jMAF'} can't carry"
    if lost := book.form.lost_elsewhere:
        yield f"{cannot} {lost}. Classic rules carry over exactly."
    if any(c.operator in (">", "<") for entry in book.active for c in entry.rule.conditions):
        yield f"{cannot} > and <: each is written as >= or <= of the very next value, which means the same."
    if formulas := [a.name for a in attributes if a.name not in applied.problem.settings.inputs]:
        yield f"{cannot} formulas: the other tool needs a column with the values of {some(formulas)}."
    if any(entry.rule.written for entry in book.active):
        yield f"{cannot} hard bounds: your written rules become ordinary ones."
    if len(list(_portable(applied))) < len(book.entries):
        yield f'{cannot} rules that are switched off, never fire or conclude "is not"; they are left out.'
    if book.note or any(entry.note or entry.instruction or entry.locked for entry in book.entries):
        yield f"{cannot} notes, instructions and locks."
    if any(vocabulary.unit(attribute.name) for attribute in attributes):
        yield f"{cannot} units."
    if any(attribute.preference == "unknown" for attribute in attributes):
        yield f"{cannot} an unknown preference: the other tool needs a gain and a cost copy of such an attribute."
    names = [vocabulary.decision, *vocabulary.classes, *(n for a in attributes for n in (a.name, *a.levels))]
    if form == "jmaf" and (odd := [name for name in names if _escaped(name) != name]):
        yield f"{cannot} every name: `{odd[0]}` is written {_escaped(odd[0])}, which `import` reads back."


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


class RulesDocument(Record):
    """The JSON format: rules with their weights, flags, notes and statistics."""

    version: int
    simulated: bool
    decisions: list[_StatedDecision]


def _stated(applied: AppliedRules) -> _StatedDecision:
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


def _plain(text: str) -> str:
    """A user's text, which Markdown must not take as markup or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.splitlines()))


def _markdown(applied: AppliedRules, snapshot: Snapshot) -> str:
    book, vocabulary = applied.book, applied.problem.vocabulary
    lines = [f"# Rules for {_plain(vocabulary.decision)}, version {snapshot.number}", ""]
    facts = [*book.note.splitlines(), *verdict_remarks(snapshot, vocabulary.decision)]
    facts += how_to_read(book, vocabulary)
    starts = starting_values(book, vocabulary)
    facts += [f"Starting value of {name}: {exact(points)}" for name, points in starts.items()]
    lines += [f"- {_plain(fact)}" for fact in facts]
    lines += ["", "| rule | if | then | weight | cycles | right | notes |", "|---|---|---|--:|--:|--:|---|"]
    for entry in book.entries:
        rule, record = entry.rule, applied.statistics[entry.id]
        cells = [entry.id, premise_text(rule, vocabulary), conclusion_text(rule, vocabulary)]
        cells += ["" if rule.weight is None else exact(rule.weight), str(record.support)]
        cells += [percent(record.confidence if record.covered else None)]
        cells += ["; ".join(filter(None, [*entry.flags, instruction_text(entry), entry.note]))]
        lines.append(f"| {' | '.join(map(_plain, cells))} |")
    if book.otherwise is not None:
        lines.append(f"| | OTHERWISE | {_plain(otherwise_text(book.otherwise, vocabulary))} | | | | |")
    return "\n".join(lines) + "\n"


def declarations(attributes: Iterable[Attribute], problem: Problem) -> dict[str, Declaration]:
    """Some attributes, and last the decision, as a table of another tool declares them."""
    decision, declared = problem.decision, {}
    for each in attributes:
        way = each.preference if each.preference in ("gain", "cost") else "none"
        declared[each.name] = Declaration("condition", way, each.levels)
    declared[problem.name] = Declaration("decision", "gain" if decision.ordered else "none", decision.classes)
    if _is_cost(problem):
        declared[problem.name] = Declaration("decision", "cost", decision.classes[::-1])
    return declared


def _is_cost(problem: Problem) -> bool:
    """Whether other tools know the decision as one where less is better, with its best class listed first."""
    falls = np.diff(np.array([as_number(name) for name in problem.decision.classes], dtype=float)) < 0
    return problem.decision.ordered and (problem.decision.declared_as_cost or bool(falls.all()))


def _portable(applied: AppliedRules) -> Iterator[tuple[Entry, list[Atom], Atom]]:
    """The rules that other tools can state, each with its conditions and conclusion. Signs compare values."""
    vocabulary = applied.problem.vocabulary
    turned = {">=": "<=", "<=": ">="} if _is_cost(applied.problem) else {}
    for entry in applied.book.active:
        rule = entry.rule
        conditions = [_closed(each, vocabulary.describe(each.attribute)) for each in rule.conditions]
        if rule.relation != "!=" and all(conditions):
            sign = turned.get(rule.relation, rule.relation)
            conclusion = Atom(vocabulary.decision, sign, vocabulary.classes[rule.rank])
            yield entry, list(filter(None, conditions)), conclusion


def _closed(condition: Condition, attribute: Attribute) -> Atom | None:
    """Other tools have no > and <, so those take the very next value. None if there is no such level."""
    low, high = interval(condition, attribute)
    sign = {">": ">=", "<": "<="}.get(condition.operator, condition.operator)
    if not attribute.levels:
        return Atom(attribute.name, sign, exact(low if sign == ">=" else high))
    level = math.ceil(low) if sign == ">=" else math.floor(high)
    return Atom(attribute.name, sign, attribute.levels[level]) if 0 <= level < len(attribute.levels) else None


def _escaped(name: str) -> str:
    """jMAF's format has no quoting, so what would break a line of it is written as in a URL."""
    return "".join(c if c.isalnum() or c in "_.-+" else quote(c, safe="") for c in name)


def _jmaf(applied: AppliedRules) -> str:
    """One decision's rules as a .rules file."""
    problem, table, decision = applied.problem, applied.base.table, _escaped(applied.problem.name)
    attributes = {each.name: each for each in (*problem.vocabulary.attributes.values(), *table.attributes)}
    used = [each for name, each in attributes.items() if name in table.position or name in problem.attributes]
    declared = {_escaped(name): each for name, each in declarations(used, problem).items()}
    lines = ["[FILEINFO]", "Program: drsa-expert", f"Objects: {len(problem.rows)}", f"Decision: {decision}"]
    lines += ["", "[PARAMETERS]", "RulesFormat: INFORMATION_TABLE_PARETO"]
    lines += [f"ConsistencyLevel: {1 - problem.decision.consistency}"]
    lines += [f"Classes: {', '.join(map(_escaped, declared[decision].levels))}", "", "[ATTRIBUTES]"]
    for name, each in declared.items():
        domain = f"[{', '.join(map(_escaped, each.levels))}]" if each.levels else "(continuous)"
        lines.append(f"+ {name}: {domain}, {each.preference}{', decision' if name == decision else ''}")
    lines += ["", f"decision: {decision}", "", "[PREFERENCES]"]
    lines += [*(f"{name}: {each.preference}" for name, each in declared.items()), "", "[RULES]"]
    for number, (entry, conditions, conclusion) in enumerate(_portable(applied), start=1):
        atoms = [*conditions, conclusion]
        *premise, then = (f"({_escaped(name)} {sign} {_escaped(value)})" for name, sign, value in atoms)
        tags = f"{'POSSIBLE' if entry.rule.possible else 'CERTAIN'}, {JMAF_KINDS[entry.rule.relation]}"
        lines.append(f"{number}: {' & '.join(premise)} => {then} |{tags}, {_escaped(conclusion.value)}|")
    return "\n".join(lines) + "\n"


def _ruleml(books: Iterable[AppliedRules]) -> str:
    """The rules of some decisions, each decision as one <act>."""
    root = Element("RuleML", xmlns="http://ruleml.org/spec")
    for index, applied in enumerate(books, start=1):
        act = SubElement(root, "act", index=str(index))
        for entry, conditions, conclusion in _portable(applied):
            kind = "possible" if entry.rule.possible else "certain"
            implies = SubElement(SubElement(act, "assert"), "implies", type=kind)
            premise = SubElement(implies, "if")
            (SubElement(premise, "and") if len(conditions) > 1 else premise).extend(map(_element, conditions))
            SubElement(implies, "then").append(_element(conclusion))
            SubElement(implies, "ruleSemantics").text = RULEML_WORDS[entry.rule.relation]
            record, evaluations = applied.statistics[entry.id], SubElement(implies, "evaluations")
            for measure, value in {
                "Support": record.support,
                "Confidence": record.confidence,
                "CoverageFactor": record.coverage,
                "EpsilonMeasure": record.epsilon,
            }.items():
                SubElement(evaluations, "evaluation", measure=measure, value=str(value))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _element(atom: Atom) -> Element:
    if any(letter < " " and letter not in "\t\n" for letter in atom.name + atom.value):
        raise InputError(f"XML can't hold a control character: rename {atom.name!r} or {atom.value!r}")
    element = Element("atom")
    SubElement(SubElement(element, "op"), "rel", type="threshold-object").text = RULEML_WORDS[atom.sign]
    SubElement(element, "ind").text = atom.value
    SubElement(element, "var").text = atom.name
    return element
