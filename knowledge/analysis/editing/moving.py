"""Moving a limit of the bands, so that the verdict changes at its new place.

After any edit the escape rate's threshold is worked out again, and may push a limit back. So each edit is tried,
and only one that lands on the wanted value is given back. What a refusal suggests has been tried in the same way.
"""

import bisect
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal

import numpy as np

from drsa_expert.core.rules import Condition, Rule
from knowledge.analysis.editing.bands import Bands, ChosenCycle, Edge, Limit, Sweep, held_values, normal_bands
from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.base.wording import brief, exact, listed, rate_text
from knowledge.learning.applied_rules import AppliedRules, attributes_in
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import Entry, RuleBook
from knowledge.rules.parsing import parse_value
from knowledge.rules.vocabulary import Vocabulary
from knowledge.settings.sections import NORMAL_PAGE

_LONGEST_MOVE = 300
_SIDE = re.compile(r"(from|above|below|up to)\s+", re.IGNORECASE)
_MOVES = (
    r"(.+?):?\s+(check|stop)\s+(?:(?:to|at)\s+)?(.+)",
    r"(.+?):?\s+from\s+(.+?)\s*(?:\sto\s|->|→)\s*(.+)",
    r"(.+?):?\s+([-+−.]*\d\S*(?:\s[^\s\d]\S*)??)\s*(?:\sto\s|->|→)\s*(.+)",
)
"""`Fn stop from 120`, `Fn from 113 to 120` and `Fn 113 N to 120`."""
_MOST_TRIES = 5
_NEARER = (0.75, 0.5, 0.25, 0.1)
"""The shares of a refused move that are tried in its place."""
_FORMULA_DIGITS = 7
"""Of a threshold on a formula. A limit that it draws on an input is then right to the six that are shown."""
_RATES = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 51)))


def parse_move(text: str) -> tuple[str, str, str]:
    """The attribute, the limit and its new place in `Fn stop from 120` or `Fn from 113 to 120`."""
    for pattern in _MOVES if len(text) <= _LONGEST_MOVE else ():
        if match := re.fullmatch(pattern, text.strip(), re.IGNORECASE):
            return match[1], match[2], match[3]
    raise InputError(f'`{text}` is no move. Write it as "Fn stop from 120" or "Fn from 113 to 120".')


def moved_book(
    snapshot: Snapshot, decision: str, name: str, limit: Limit | str, value: str, cycle: ChosenCycle
) -> tuple[RuleBook, Edge]:
    """A page's rules with one limit of an attribute's bands moved to `value`; and the limit's new edge.

    `limit` is one of the bands' limits, its value, or its verdict where only one limit has that. Text is read
    as a user types it, and `value` may say its side: "above 120 N".
    """
    page = snapshot.pages[decision]
    if decision == NORMAL_PAGE:
        return _moved_normal(page, name, limit, value)
    if page.problem.decision.only_informs:
        raise InputError(f"`{decision}` only informs, so it draws no limit. Change its rules themselves.")
    if name in page.problem.vocabulary.categorical:
        raise InputError(f"the values of `{name}` have no order, so it has no limit. Change the rule itself.")
    sweep = Sweep(name, page, snapshot.model, held_values(snapshot, cycle))
    bands = sweep.bands([page], snapshot.promises)
    chosen, goal = _what_is_meant(bands, limit, value, page.problem.vocabulary)
    if goal == chosen.edge:
        return page.book, goal
    move = _Move(snapshot, page, sweep, bands, chosen, goal)
    if (book := move.search(move.rate)) is None:
        raise InputError(move.refusal())
    return book, goal


def _what_is_meant(bands: Bands, wanted: Limit | str, typed: str, words: Vocabulary) -> tuple[Limit, Edge]:
    """The one limit that is meant, and its new edge. Without a side, a number lies on the side that the old one did."""
    attribute = bands.attribute
    match = None if typed in attribute.levels else _SIDE.match(typed)
    side, typed = (match[1].lower(), typed[match.end() :].strip()) if match else ("", typed)
    code = attribute.code(parse_value(typed, attribute.name, words))
    limits = [limit for limit in bands.limits if side in ("", "from") or (side == "above") == limit.rises]
    if isinstance(wanted, Limit):
        limits = [limit for limit in limits if limit.edge == wanted.edge]
    elif wanted.lower() in (Verdict.CHECK, Verdict.STOP):
        limits = [limit for limit in limits if limit.verdict == wanted.lower()]
    else:
        value = parse_value(wanted, attribute.name, words)
        limits = [each for each in limits if value == (float(each.shown) if each.through else each.value)]
    if len(limits) != 1:
        none = "the rules have no such limit; to set one, add a rule"
        problem = "several limits fit; name one by its value" if limits else none
        raise InputError(f"{problem}. The bands are {bands.text}")
    (limit,) = limits
    closes_lower = (side in ("above", "below")) == limit.rises
    if attribute.levels:
        return limit, Edge(code + 0.5 if closes_lower else code - 0.5)
    return limit, Edge(code, closes_lower if side else limit.edge.closes_lower)


def _moved_normal(page: AppliedRules, name: str, wanted: Limit | str, value: str) -> tuple[RuleBook, Edge]:
    """The same as `moved_book`, on the page of what is normal."""
    bands, problem = normal_bands(page, name), page.problem
    if not bands.limits:
        tested = attributes_in(entry.rule for entry in page.book.active)
        related = (f", or move one of `{n}`" for n in tested if problem.settings.sources_of(n) == {name})
        raise InputError(f"`{name}` has no limit to move. Write a rule{''.join(related)}.")
    limit, goal = _what_is_meant(bands, wanted, value, problem.vocabulary)
    test = _comparison(name, goal.code, upward=limit.rises, strict=limit.rises == goal.closes_lower)
    book = page.book.revised(
        replace(entry, rule=replace(entry.rule, conditions=(test,))) if entry.id in limit.rules else entry
        for entry in page.book.entries
    )
    if all(each.edge != goal for each in normal_bands(AppliedRules(problem, book), name).limits):
        raise InputError(f"that would pass the next limit; move that one first. The bands are {bands.text}")
    return book, goal


def _comparison(name: str, value: float | str, *, upward: bool, strict: bool = False) -> Condition:
    if strict:
        return Condition(name, ">" if upward else "<", value)
    return Condition(name, ">=" if upward else "<=", value)


def _decimal(edge: Edge) -> Decimal:
    """The number as it is printed, so that sums of thresholds stay short."""
    return Decimal(repr(float(edge.code)))


class _Move:
    """One limit on its way to a new edge."""

    def __init__(
        self, snapshot: Snapshot, rules: AppliedRules, sweep: Sweep, bands: Bands, limit: Limit, goal: Edge
    ) -> None:
        self.snapshot, self.rules, self.page = snapshot, rules, rules.page
        self.sweep, self.bands, self.limit, self.goal = sweep, bands, limit, goal
        self.rate = snapshot.settings.escape_rate(self.page.name)
        self.margins = self.page.margins(snapshot.promises.get(self.page.name))
        self.is_stricter = (goal < limit.edge) == limit.rises
        self.direction = 1 if limit.rises else -1
        """The way from the milder side of the limit to the graver one."""
        self.margin = self._present_margin() if limit.is_margin else Decimal(0)
        """How far the thresholds that draw the limit stand behind it."""

    def search(self, rate: float) -> RuleBook | None:
        """Rules under which the limit lands on the goal at this escape rate."""
        tries = () if self._obstacle() else self._tries(rate)
        return next((book for book, landed in tries if landed and landed.is_at(self.goal)), None)

    def _obstacle(self) -> str:
        """Why no edit need be tried; empty if one may do."""
        levels = self.sweep.attribute.levels
        if levels and not 0 < self.goal.code < len(levels) - 1:
            return f"every value of `{self.sweep.name}` would get the same verdict"
        for other in self.bands.limits:
            can_push = self.is_stricter and other.rises == self.limit.rises
            if other != self.limit and _is_between(other.edge, self.limit.edge, self.goal) and not can_push:
                return f"the {other.verdict} limit at {other.shown} is in the way"
        return ""

    def _tries(self, rate: float) -> Iterator[tuple[RuleBook, Edge | None]]:
        """Edits that may do, the smallest first, each with the edge where the limit then lies."""
        # A rule with a margin stands that far behind its limit. The margin itself changes with each try.
        margins = list(dict.fromkeys([self.margin, Decimal(0)]))
        for margin in margins:
            book = self._with_thresholds_moved(margin)
            landed = self._landing(book, rate)
            yield book, landed
            if landed and book.form.measures_nearness and len(margins) < _MOST_TRIES:
                wider = max(margin + (_decimal(self.goal) - _decimal(landed)) * self.direction, Decimal(0))
                if wider not in margins:
                    margins.append(wider)
        if self.is_stricter and (rule := self._written_rule()):
            book = self.rules.book.revised([*self.rules.book.entries, Entry("", rule)])
            yield book, self._landing(book, rate)

    def _present_margin(self) -> Decimal:
        conditions = self.rules.book.entry(self.limit.rules[0]).rule.conditions
        drawing = [c for c in conditions if self._edges(c) and self._holds_above(c) == self.limit.rises]
        edges = (edge for condition in drawing for edge in self._edges(condition))
        return min((abs(_decimal(edge) - _decimal(self.limit.edge)) for edge in edges), default=Decimal(0))

    def _edges(self, condition: Condition) -> list[Edge]:
        """Those of a condition that can be moved along the attribute."""
        is_movable = condition.attribute in self.sweep.dependent and condition.operator != "="
        return self.sweep.edges(condition) if is_movable else []

    def _holds_above(self, condition: Condition) -> bool:
        """Whether the condition holds for the attribute's higher values."""
        code = self.limit.edge.code
        at, beyond = (self._value_at(condition, each) for each in (code, code + 1e-6 * max(abs(code), 1e-9)))
        return (condition.operator in (">=", ">")) == (beyond >= at)

    def _value_at(self, condition: Condition, code: float) -> float:
        """The value of what a condition tests, where the attribute has this one."""
        if condition.attribute == self.sweep.name:
            return code
        column = self.sweep.inputs.attributes.index(condition.attribute)
        return float(self.sweep.rows(np.array([code]))[0, column])

    def _behind(self, edge: Edge, margin: Decimal) -> Edge:
        """The edge moved toward the graver side."""
        return edge._replace(code=float(_decimal(edge) + margin * self.direction))

    def _with_thresholds_moved(self, margin: Decimal) -> RuleBook:
        """The book with every threshold between the limit and its goal put on the goal."""
        entries = {entry.id: entry for entry in self.rules.book.entries}
        for index in filter(self._takes_part, range(len(self.page.ids))):
            entry, start, goal = entries[self.page.ids[index]], self.limit.edge, self.goal
            if self.page.warns[index] and not entry.rule.written:
                start, goal = self._behind(start, self.margin), self._behind(goal, margin)
            conditions = list(entry.rule.conditions)
            for place, condition in enumerate(conditions):
                if any(_is_between(edge, self.limit.edge, start, goal) for edge in self._edges(condition)):
                    conditions[place] = self._put_on(condition, goal)
            rule = replace(entry.rule, conditions=tuple(dict.fromkeys(conditions)))
            entries[entry.id] = replace(entry, rule=rule)
            if rule != entry.rule and self._is_empty(rule):
                del entries[entry.id]
        return self.rules.book.revised(entries.values())

    def _takes_part(self, index: int) -> bool:
        """Whether a rule bears on the held cycle. On a plain page, only a rule for the limit's verdict does."""
        rule = self.page.base.rules[index]
        is_plain_warning = not self.page.book.form.can_outvote and self.page.warns[index]
        if is_plain_warning and self.page.verdict_levels[rule.rank] != self.limit.verdict.level:
            return False
        return self.sweep.may_hold(self.margins.get(index, rule.conditions), self.page)

    def _put_on(self, condition: Condition, edge: Edge) -> Condition:
        """The condition for the same side of another edge."""
        name, upward = condition.attribute, condition.operator in (">=", ">")
        if levels := self.sweep.attribute.levels:
            position = math.ceil(edge.code) if upward else math.floor(edge.code)
            return _comparison(name, levels[min(max(position, 0), len(levels) - 1)], upward=upward)
        value = self._value_at(condition, edge.code)
        if not math.isfinite(value):
            return condition
        value = value if name == self.sweep.name else float(f"{value:.{_FORMULA_DIGITS}g}")
        strict = self._holds_above(condition) == edge.closes_lower
        return _comparison(name, value, upward=upward, strict=strict)

    def _is_empty(self, rule: Rule) -> bool:
        """Whether the move has closed the rule's range on the attribute."""
        own = [each for each in rule.conditions if each.attribute == self.sweep.name]
        lower = [Edge.of(each, self.sweep.attribute) for each in own if each.operator in (">=", ">")]
        upper = [Edge.of(each, self.sweep.attribute) for each in own if each.operator in ("<=", "<")]
        return bool(lower and upper) and max(lower) >= min(upper)

    def _written_rule(self) -> Rule | None:
        """A written rule that gives the limit's verdict from the goal on, if some class has that verdict."""
        classes = np.flatnonzero(self.page.verdict_levels == self.limit.verdict.level)
        if not len(classes):
            return None
        bound = self._put_on(_comparison(self.sweep.name, 0, upward=self.limit.rises), self.goal)
        margin = self.margins[self.page.ids.index(self.limit.rules[0])] if self.limit.is_margin else ()
        conditions = bound, *(each for each in margin if each.attribute not in self.sweep.dependent)
        return Rule(conditions, "<=" if self.page.decision.ordered else "=", int(classes.max()), written=True)

    def _landing(self, book: RuleBook, rate: float) -> Edge | None:
        """Where the limit lies under other rules, with the promise worked out again; None if it is gone."""
        rules, limit = AppliedRules(self.rules.problem, book), self.limit
        bands = self.sweep.bands([rules], {self.page.name: self.snapshot.promise_after(rules, rate)})
        if limit.verdict == Verdict.CHECK and _stops(bands) != _stops(self.bands):
            return None
        alike = [e.edge for e in bands.limits if (e.verdict, e.rises) == (limit.verdict, limit.rises)]
        return min(alike, key=lambda edge: abs(edge.code - self.goal.code), default=None)

    def refusal(self) -> str:
        """Why the move fails, with a shorter one or another escape rate that works."""
        limit, attribute, rate = self.limit, self.sweep.attribute, rate_text(self.rate)
        goal = f"{brief(self.goal.code, 15)} {self.sweep.unit}".rstrip()
        if attribute.levels:
            goal = str(attribute.value(self.goal.code + self.direction / 2))
        drawn_by = listed(limit.rules) if limit.rules else "the rules"
        # The margin of a stop rule has no threshold of its own to be moved by.
        drawing = map(self.page.ids.index, limit.rules)
        is_stop_margin = limit.is_margin and not any(map(self._takes_part, drawing))
        why, other_rate = self._obstacle(), ""
        if not why and is_stop_margin:
            why = f"it is the margin that the escape rate of {rate} keeps before {drawn_by}"
            other_rate = self._other_rate(self._margin_gets_there, "move it that far or further")
        elif not why and (self.is_stricter or limit.verdict == Verdict.STOP):
            why = f"the thresholds of {drawn_by} alone don't decide it"
        elif not why:
            why = f"bad cycles would then get ok more often than the escape rate of {rate} allows"
            other_rate = self._other_rate(lambda rate: self.search(rate) is not None, "allow it")
        start = f"the {limit.verdict} limit of `{attribute.name}` can't be put at {goal}"
        return f"{start}: {why}.{self._nearer_move()}{other_rate}"

    def _nearer_move(self) -> str:
        """A sentence with a move part of the way that works, as it is to be typed; empty if none was found."""
        start, way = self.limit.edge, self.goal.code - self.limit.edge.code
        for share in () if self.sweep.attribute.levels or not way else _NEARER:
            goal = start._replace(code=round(start.code + share * way, 1 - math.floor(math.log10(abs(way)))))
            move = _Move(self.snapshot, self.rules, self.sweep, self.bands, self.limit, goal)
            if goal != start and move.search(self.rate):
                return f' This move works: "{self.sweep.name} from {self.limit.shown} to {exact(goal.code)}".'
        return ""

    def _other_rate(self, would_do: Callable[[float], bool], outcome: str) -> str:
        """A sentence with the nearest escape rate that would do; empty if none would."""
        lower, higher = [r for r in _RATES[::-1] if r < self.rate], [r for r in _RATES if r > self.rate]
        rates = lower if self.is_stricter else higher
        first = bisect.bisect_left(rates, True, key=would_do)
        if first == len(rates):
            return ""
        setting = f"escape_rate = {brief(rates[first])} for `{self.page.name}` in study.toml"
        return f" A rate of {rate_text(rates[first])} would {outcome} ({setting})."

    def _margin_gets_there(self, rate: float) -> bool:
        landed = self._landing(self.rules.book, rate)
        return _is_between(self.goal, self.limit.edge, landed) if landed else not self.is_stricter


def _stops(bands: Bands) -> list[Edge]:
    return [limit.edge for limit in bands.limits if limit.verdict == Verdict.STOP]


def _is_between(edge: Edge, *ends: Edge) -> bool:
    return min(ends) <= edge <= max(ends)
