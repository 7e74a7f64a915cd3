"""Reading one rule, where a mistake gets its column and a suggestion; and what may come next while it is typed."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, cast, get_args

import numpy as np

from drsa_expert.core.rules import Condition, Operator, Relation, Rule
from features.tables import did_you_mean, fold
from features.tables.units import unit_key
from knowledge.base.errors import InputError, RuleError
from knowledge.base.wording import some
from knowledge.data.columns import bracketed_unit
from knowledge.data.labels import label_codes
from knowledge.rules.book import Entry, tidy
from knowledge.rules.printing import FLAGS, KEYWORDS, WORD, conclusion_text, quoted, spelled
from knowledge.rules.vocabulary import Vocabulary

RULE_ID = re.compile(r"[Rr]\d+:?")
_NUMBER = re.compile(r"[-+−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_MOST_POINTS = 1e6

# The word being typed, or an open quotation, after all that is complete.
_LAST_WORD = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^"])*?("(?:[^"\\]|\\.)*|[^\s"<>=≥≤]*)')
_OTHER_SPELLINGS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<=", "==": "="}
_TOKEN = re.compile(
    r'\s*(?:(?P<quoted>"(?:[^"\\]|\\.)*"|“[^”]*”)|(?P<operator>[<>=]+|[≥≤])'
    rf"|(?P<word>{WORD})|(?P<comment>#.*)|(?P<open>\S))"
)


class Token(NamedTuple):
    """A word, a name in quotes or a comparison sign, with the column where it begins."""

    kind: Literal["quoted", "operator", "word", "end"]
    text: str
    column: int

    @property
    def keyword(self) -> str:
        """The keyword that the token is, in capitals; else empty."""
        return self.text.upper() if self.kind == "word" and self.text.upper() in KEYWORDS else ""


def tokenize(line: str) -> tuple[list[Token], str]:
    """A line's tokens, closed by an "end" token, and its comment."""
    tokens, comment, end = [], "", 1
    for match in _TOKEN.finditer(line.rstrip()):
        kind = str(match.lastgroup)
        text, column = match[kind], match.start(kind) + 1
        if kind == "comment":
            comment = text[1:].strip()
            break
        if kind == "open":
            raise RuleError("this quotation mark has no partner; close the name with another", column)
        if kind == "quoted":
            tokens.append(Token("quoted", _unquote(text, column), column))
        elif kind == "operator":
            tokens.append(Token("operator", _OTHER_SPELLINGS.get(text, text), column))
        else:
            tokens.append(Token("word", text, column))
        end = match.end() + 1
    return [*tokens, Token("end", "", end)], comment


def _unquote(text: str, column: int) -> str:
    try:
        return text[1:-1] if text.startswith("“") else json.loads(text, strict=False)
    except json.JSONDecodeError:
        raise RuleError("inside quotation marks, write a backslash as \\\\", column) from None


def parse_rule(text: str, vocabulary: Vocabulary) -> Entry:
    """A typed rule. Its id is empty if none was typed, and its comment is its note."""
    tokens, comment = tokenize(" ".join(text.splitlines()))
    return LineReader(tokens, vocabulary).entry(comment)


def parse_value(text: str, attribute: str, vocabulary: Vocabulary) -> float | str:
    """A value of an attribute, as it would be typed in a rule."""
    if text in vocabulary.describe(attribute).levels:
        return text
    try:
        reader = LineReader(tokenize(text)[0], vocabulary)
        value = reader.value(attribute)
        reader.expect_end()
    except RuleError as error:
        raise InputError(f"`{text}`: {error.problem}") from None
    return value


class LineReader:
    """Takes the tokens of one line from left to right."""

    def __init__(self, tokens: Sequence[Token], vocabulary: Vocabulary) -> None:
        self.tokens, self.vocabulary, self.position = tokens, vocabulary, 0
        self.offers: Sequence[str] = ()
        """Where the line has ended too early: the words with which it could go on."""

    @property
    def next(self) -> Token:
        """The token that is up next. At the end of the line it is always the "end" token."""
        return self.tokens[self.position]

    def take(self) -> Token:
        """Give the next token, and move past it."""
        token = self.next
        if token.kind != "end":
            self.position += 1
        return token

    def accept(self, keyword: str) -> bool:
        """Move past the keyword if it is next, and say whether it was."""
        is_next = self.next.keyword == keyword
        if is_next:
            self.take()
        return is_next

    def unexpected(self, wanted: str, *offers: str) -> RuleError:
        """The error for a line that has something else in place of `wanted`."""
        found = f"found `{self.next.text}`"
        if self.next.kind == "end":
            found, self.offers = "the line ends", offers
        return RuleError(f"expected {wanted}, but {found}", self.next.column)

    def expect(self, keyword: str, wanted: str = "", *others: str) -> None:
        """Move past a keyword that must be next."""
        if not self.accept(keyword):
            raise self.unexpected(wanted or keyword, keyword, *others)

    def expect_end(self, wanted: str = "the end of the line") -> None:
        """Refuse anything that is left on the line."""
        if self.next.kind != "end":
            raise self.unexpected(wanted)

    def name(self, what: str, *offers: str) -> Token:
        """A quoted name, or the words up to the next keyword or sign."""
        first = self.next
        if first.kind == "quoted":
            return self.take()
        words = []
        while self.next.kind == "word" and not self.next.keyword:
            words.append(self.take().text)
        if not words:
            raise self.unexpected(what, *offers)
        return Token("word", " ".join(words), first.column)

    def label(self, labels: Sequence[str], what: str, token: Token | None = None) -> int:
        """The position among `labels` of the next name, or of `token`."""
        token = token or self.name(f"a {what}", *map(quoted, labels))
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
        """A number without a unit: a weight, a starting value or a version."""
        column = self.next.column
        value, rest = self.number()
        if rest or abs(value) > _MOST_POINTS:
            raise RuleError("expected a plain number of points, such as 1.5", column)
        return value

    def entry(self, note: str) -> Entry:
        """The whole line as a rule."""
        rule_id = self.take().text.upper().rstrip(":") if RULE_ID.fullmatch(self.next.text) else ""
        self.expect("IF", "a rule, as in: IF Fn >= 200 THEN burn is severe or worse")
        conditions = [] if self.accept("ALWAYS") else self._conditions()
        while conditions and self.accept("AND"):
            conditions += self._conditions()
        self.expect("THEN", "AND or THEN (for OR, write a second rule)", "AND")
        instruction = self._instruction()
        relation, rank = self._conclusion()
        flags, weight = self._flags()
        rule = Rule(tuple(conditions), relation, rank, weight, "POSSIBLE" in flags, "WRITTEN" in flags)
        states = "EDITED" in flags, "LOCKED" in flags, "OFF" in flags
        return Entry(rule_id, tidy(rule), *states, note, instruction)

    def _instruction(self) -> str:
        """Take `DO "…"` out of the rest of the line. DO is no keyword, so that a column may have that name."""
        for place in range(self.position + 1, len(self.tokens) - 1):
            word, text = self.tokens[place : place + 2]
            if (word.kind, word.text.upper(), text.kind) == ("word", "DO", "quoted"):
                self.tokens = [*self.tokens[:place], *self.tokens[place + 2 :]]
                return " ".join(text.text.split())
        return ""

    def _conditions(self) -> list[Condition]:
        name = self._attribute()
        sign = self.next
        if name in self.vocabulary.categorical and sign.text != "=":
            raise self.unexpected(f"=, since the values of `{name}` have no order", "=")
        if self.accept("BETWEEN"):
            low = self.value(name)
            self.expect("AND")
            return [Condition(name, ">=", low), Condition(name, "<=", self.value(name))]
        if sign.kind != "operator" or sign.text not in get_args(Operator):
            raise self.unexpected(">=, >, <=, <, = or BETWEEN", ">=", "<=", ">", "<", "BETWEEN")
        return [Condition(name, cast(Operator, self.take().text), self.value(name))]

    def _attribute(self) -> str:
        """A name or a formula: all that stands before the comparison."""
        tokens, attributes = [], self.vocabulary.attributes
        while self.next.kind in ("word", "quoted") and not self.next.keyword:
            tokens.append(self.take())
        if not tokens:
            raise self.unexpected("an attribute", *map(spelled, attributes))
        # In a formula, a quoted name stands in backticks.
        parts = (f"`{t.text}`" if t.kind == "quoted" and "`" not in t.text else t.text for t in tokens)
        try:
            return self.vocabulary.require(" ".join(parts) if len(tokens) > 1 else tokens[0].text)
        except InputError as error:
            if self.next.kind == "end" and tokens[-1].text.endswith(tuple("+-*/(")):
                self.offers = [spelled(each.name) for each in attributes.values() if not each.levels]
            raise RuleError(str(error), tokens[0].column) from None

    def value(self, name: str) -> float | str:
        """One of an attribute's levels, or a number with or without its unit."""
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

    def expect_decision(self) -> None:
        """Move past the beginning of a conclusion: `burn is`."""
        decision = self.vocabulary.decision
        token = self.name(f"`{decision}`")
        if fold(token.text) != fold(decision):
            raise RuleError(f"expected `{decision} is …`, but found `{token.text}`", token.column)
        self.expect("IS", "`is`")

    def _conclusion(self) -> tuple[Relation, int]:
        vocabulary = self.vocabulary
        self.expect_decision()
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
        self.expect_end(f'the end of the rule, DO "an instruction in quotes", or one of {", ".join(FLAGS)}')
        return flags, weight


class Completion(NamedTuple):
    """A word to offer."""

    word: str
    text: str
    """The whole rule with the word taken."""


def completions(typed: str, vocabulary: Vocabulary) -> list[Completion]:
    """The words that could end the text or follow it. Those that begin as typed come first."""
    match = _LAST_WORD.fullmatch(typed)
    start = match.start(1) if match else len(typed)
    try:
        tokens = tokenize(typed[:start])[0]
    except RuleError:
        return []
    if then := next((token for token in tokens if token.keyword == "THEN"), None):
        start, words, space = then.column + len(then.text) - 1, _conclusions(vocabulary), ""
    else:
        reader = LineReader(tokens, vocabulary)
        with suppress(RuleError):
            reader.entry("")
        words, space = list(reader.offers), " "
    head, begun = typed[:start].rstrip(), _bare(typed[start:])
    found = sorted((w for w in words if begun in _bare(w)), key=lambda w: not _bare(w).startswith(begun))
    offers = (Completion(word, f"{head} {word}{space}".lstrip()) for word in found)
    return [offer for offer in offers if offer.text != typed]


def _bare(text: str) -> str:
    return " ".join(text.replace('"', "").casefold().split())


def _conclusions(vocabulary: Vocabulary) -> list[str]:
    ranks = range(len(vocabulary.classes))
    if vocabulary.ordered:
        rules = [*(Rule((), "<=", k) for k in ranks[:-1]), *(Rule((), ">=", k) for k in ranks[1:])]
    else:
        rules = [*(Rule((), "=", k) for k in ranks), *(Rule((), "!=", k) for k in ranks)]
    return [conclusion_text(rule, vocabulary) for rule in rules]
