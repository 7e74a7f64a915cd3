"""Reading one rule. A mistake gets its column and a suggestion."""

import math
import re
from collections.abc import Sequence

import numpy as np

from drsa_expert.core.rules import Condition, Operator, Relation, Rule
from features.tables import did_you_mean, fold
from features.tables.units import unit_key
from knowledge.base.errors import RuleError
from knowledge.base.wording import some
from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import label_codes
from knowledge.language.book import Entry, tidy
from knowledge.language.tokens import FLAGS, Token, tokenize
from knowledge.language.vocabulary import Vocabulary

_NUMBER = re.compile(r"[-+−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_MOST_POINTS = 1e6


def parse_rule(text: str, vocabulary: Vocabulary) -> Entry:
    """A typed rule. Its id is empty if none was typed, and its comment is its note."""
    tokens, comment = tokenize(" ".join(text.splitlines()))
    return Reader(tokens, vocabulary).entry(comment)


class Reader:
    """Takes the tokens of one line from left to right."""

    def __init__(self, tokens: Sequence[Token], vocabulary: Vocabulary) -> None:
        self.tokens, self.vocabulary, self.position = tokens, vocabulary, 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        token = self.next
        self.position += token.kind != "end"
        return token

    def accept(self, keyword: str) -> bool:
        return self.next.keyword == keyword and bool(self.take())

    def unexpected(self, wanted: str) -> RuleError:
        found = "the line ends" if self.next.kind == "end" else f"found `{self.next.text}`"
        return RuleError(f"expected {wanted}, but {found}", self.next.column)

    def expect(self, keyword: str, wanted: str = "") -> None:
        if not self.accept(keyword):
            raise self.unexpected(wanted or keyword)

    def name(self, what: str) -> Token:
        """A quoted name, or the words up to the next keyword or sign."""
        first = self.next
        if first.kind == "quoted":
            return self.take()
        words = []
        while self.next.kind == "word" and not self.next.keyword:
            words.append(self.take().text)
        if not words:
            raise self.unexpected(what)
        return Token("word", " ".join(words), first.column)

    def label(self, labels: Sequence[str], what: str, token: Token | None = None) -> int:
        token = token or self.name(f"a {what}")
        if token.text in labels:
            return labels.index(token.text)
        code = label_codes(np.array([token.text], dtype=object), labels)[0]
        if not code >= 0:
            hint = did_you_mean(token.text, labels) or f"; choose from {some(labels)}"
            raise RuleError(f"no {what} `{token.text}`{hint}", token.column)
        return int(code)

    def number(self) -> tuple[float, str]:
        """A number, and whatever was typed onto its end."""
        match = _NUMBER.match(self.next.text) if self.next.kind == "word" else None
        if not match:
            raise self.unexpected("a number")
        token = self.take()
        value, rest = float(match[0].replace("−", "-")), token.text[match.end() :]
        if re.match(r"[,.]\d", rest):
            raise RuleError("write a number with one decimal point and no separators: 1200.5", token.column)
        if not math.isfinite(value):
            raise RuleError("this number is too large", token.column)
        return value, rest

    def points(self) -> float:
        column = self.next.column
        value, rest = self.number()
        if rest or abs(value) > _MOST_POINTS:
            raise RuleError("expected a plain number of points, such as 1.5", column)
        return value

    def entry(self, note: str) -> Entry:
        rule_id = self.take().text.upper().rstrip(":") if re.fullmatch(r"[Rr]\d+:?", self.next.text) else ""
        self.expect("IF", "a rule, as in: IF Fn >= 200 THEN burn is severe or worse")
        conditions = [] if self.accept("ALWAYS") else self._conditions()
        while conditions and self.accept("AND"):
            conditions += self._conditions()
        self.expect("THEN", "AND or THEN (for OR, write a second rule)")
        relation, rank = self._conclusion()
        flags, weight = self._flags()
        rule = Rule(tuple(conditions), relation, rank, weight, "POSSIBLE" in flags, "WRITTEN" in flags)
        return Entry(rule_id, tidy(rule), "EDITED" in flags, "LOCKED" in flags, "OFF" in flags, note)

    def _conditions(self) -> list[Condition]:
        token = self.name("an attribute")
        name = self.vocabulary.attribute(token.text)
        if name is None:
            known = list(self.vocabulary.attributes)
            hint = did_you_mean(token.text, known) or f"; choose from {some(known)}"
            raise RuleError(f"no attribute `{token.text}`{hint}", token.column)
        sign = self.next
        if name in self.vocabulary.categorical and sign.text != "=":
            raise self.unexpected(f"=, since the values of `{name}` have no order")
        if self.accept("BETWEEN"):
            low = self._value(name)
            self.expect("AND")
            return [Condition(name, ">=", low), Condition(name, "<=", self._value(name))]
        operators: dict[str, Operator] = {">=": ">=", "<=": "<=", "=": "="}
        if sign.kind != "operator" or sign.text not in operators:
            raise self.unexpected(">=, <=, = or BETWEEN")
        return [Condition(name, operators[self.take().text], self._value(name))]

    def _value(self, name: str) -> float | str:
        levels = self.vocabulary.describe(name).levels
        if levels:
            return levels[self.label(levels, f"value of `{name}` called")]
        column = self.next.column
        value, typed = self.number()
        if not typed and self.next.kind in ("word", "quoted") and not self.next.keyword:
            column, typed = self.next.column, self.take().text
        unit = self.vocabulary.unit(name) or bracketed_unit(name)
        if typed and unit_key(typed) != unit_key(unit):
            expected = f"is in {unit}" if unit else "has no unit"
            raise RuleError(f"`{name}` {expected}; take `{typed}` away, or put AND or THEN here", column)
        return value

    def _conclusion(self) -> tuple[Relation, int]:
        vocabulary = self.vocabulary
        token = self.name(f"`{vocabulary.decision}`")
        if fold(token.text) != fold(vocabulary.decision):
            raise RuleError(f"expected `{vocabulary.decision} is …`, but found `{token.text}`", token.column)
        self.expect("IS", "`is`")
        if not vocabulary.ordered:
            return "!=" if self.accept("NOT") else "=", self.label(vocabulary.classes, "class")
        column = self.next.column
        rank, best = self.label(vocabulary.classes, "class"), len(vocabulary.classes) - 1
        if not self.accept("OR"):
            if 0 < rank < best:
                raise self.unexpected("`or worse` or `or better`")
            return ">=" if rank else "<=", rank
        side = self.next.text.lower()
        if side not in ("worse", "better"):
            raise self.unexpected("`worse` or `better`")
        self.take()
        if rank == (best if side == "worse" else 0):
            raise RuleError("that is true of every cycle; choose another class or the other side", column)
        return "<=" if side == "worse" else ">=", rank

    def _flags(self) -> tuple[set[str], float | None]:
        flags, weight = set(), None
        while self.next.keyword in FLAGS:
            flag = self.take()
            flags.add(flag.keyword)
            if flag.keyword == "WEIGHT" and (weight := self.points()) < 0:
                raise RuleError("a weight can't be negative", flag.column)
        if self.next.kind != "end":
            raise self.unexpected(f"the end of the rule, or one of {', '.join(FLAGS)}")
        return flags, weight
