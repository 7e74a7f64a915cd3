"""The words of the rule language, and rules as text that reads back the same."""

import json
import re
from collections.abc import Callable, Sequence

from drsa_expert.core.rules import Condition, Rule, RuleStatistics
from features.signals.formula import parse_formula
from knowledge.base.wording import count, exact, percent
from knowledge.rules.book import Entry
from knowledge.rules.vocabulary import Vocabulary, formula_text

FLAGS = ("WEIGHT", "POSSIBLE", "WRITTEN", "EDITED", "LOCKED", "OFF")
KEYWORDS = frozenset({"IF", "AND", "THEN", "BETWEEN", "ALWAYS", "IS", "NOT", "OR", *FLAGS})

WORD = r'[^\s"“”#<>=≥≤]+'


def quoted(text: str) -> str:
    """Text in double quotes, with JSON's escapes for what can't stand there."""
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else json.dumps(c)[1:-1] for c in text) + '"'


def spelled(name: str) -> str:
    """A name, bare where it is a plain word."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in KEYWORDS else quoted(name)


def spelled_unit(unit: str) -> str:
    """A unit, bare where it reads back as one word."""
    plain = re.fullmatch(WORD, unit) and unit.isprintable() and unit.upper() not in KEYWORDS
    return unit if plain else quoted(unit)


def spelled_attribute(name: str, vocabulary: Vocabulary) -> str:
    """An attribute as it stands in a rule. Of a formula, only the names that need quotes have them."""
    if name in vocabulary.attributes:
        return spelled(name)
    return formula_text(parse_formula(name, vocabulary.attributes), spelled)


def value_text(condition: Condition, vocabulary: Vocabulary, *, unit: bool = True) -> str:
    """A condition's level in quotes, or its number with all digits and its unit."""
    if isinstance(condition.value, str):
        return quoted(condition.value)
    suffix = vocabulary.unit(condition.attribute) if unit else ""
    return exact(condition.value) + (f" {spelled_unit(suffix)}" if suffix else "")


def bounds(conditions: Sequence[Condition]) -> list[tuple[Condition, ...]]:
    """The conditions one by one, with the two ends of a range together."""
    parts: list[tuple[Condition, ...]] = []
    for condition in conditions:
        last = parts[-1][-1] if parts else None
        if last and (last.attribute, last.operator, condition.operator) == (condition.attribute, ">=", "<="):
            parts[-1] = (last, condition)
        else:
            parts.append((condition,))
    return parts


def premise_text(rule: Rule, vocabulary: Vocabulary) -> str:
    """What stands between IF and THEN."""
    texts = []
    for *lower, last in bounds(rule.conditions):
        test = f"BETWEEN {value_text(lower[0], vocabulary, unit=False)} AND" if lower else last.operator
        texts.append(f"{spelled_attribute(last.attribute, vocabulary)} {test} {value_text(last, vocabulary)}")
    return " AND ".join(texts) or "ALWAYS"


def conclusion_text(rule: Rule, vocabulary: Vocabulary) -> str:
    """What stands after THEN."""
    return f"{spelled(vocabulary.decision)} is {classes_text(rule, vocabulary, quoted)}"


def classes_text(rule: Rule, vocabulary: Vocabulary, spell: Callable[[str], str] = str) -> str:
    """The classes that a rule allows: `slight or worse`."""
    name = spell(vocabulary.classes[rule.rank])
    alone = rule.union(len(vocabulary.classes)).sum() == 1
    side = "" if alone else {">=": " or better", "<=": " or worse"}.get(rule.relation, "")
    return f"{'not ' if rule.relation == '!=' else ''}{name}{side}"


def rule_text(rule: Rule, vocabulary: Vocabulary) -> str:
    """IF … THEN …, with the weight where there is one."""
    weight = "" if rule.weight is None else f"  WEIGHT {exact(rule.weight)}"
    return f"IF {premise_text(rule, vocabulary)} THEN {conclusion_text(rule, vocabulary)}{weight}"


def entry_text(entry: Entry, vocabulary: Vocabulary) -> str:
    """A rule with its flags and its instruction, as it stands in a rule file after its id."""
    parts = [rule_text(entry.rule, vocabulary), *map(str.upper, entry.flags), instruction_text(entry)]
    return "  ".join(filter(None, parts))


def instruction_text(entry: Entry) -> str:
    """`DO "Dress the wheel"`, or nothing."""
    return f"DO {quoted(entry.instruction)}" if entry.instruction else ""


def statistics_text(statistics: RuleStatistics) -> str:
    """The cycles that support a rule, and their share of those that it covers."""
    confidence = f", {percent(statistics.confidence)}" if statistics.covered else ""
    return count(statistics.support, "cycle") + confidence
