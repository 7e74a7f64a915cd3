"""Moving a limit of the bands, so that the verdict changes at its new place.

After any edit the escape rate's threshold is worked out again, and may push a limit back. So each edit is tried,
and only one that lands on the wanted value is given back. What a refusal suggests has been tried in the same way.
"""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from drsa_expert.core.rules import Condition, Rule
from knowledge.analysis.editing.bands import Bands, Edge, Limit, Place, chosen_limit
from knowledge.analysis.editing.sweep import ChosenCycle, Sweep, held_values
from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.base.wording import brief, exact, listed, rate_text
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import Entry, RuleBook

_MOST_TRIES = 5
_NEARER = (0.75, 0.5, 0.25, 0.1)
"""The shares of a refused move that are tried in its place."""
_FORMULA_DIGITS = 7
"""Of a threshold on a formula. A limit that it draws on an input is then right to the six that are shown."""
_RATES = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 51)))


class RateForbidsError(InputError):
    """The escape rate holds a limit where it is."""

    def __init__(self, message: str, rate: float | None = None) -> None:
        super().__init__(message)
        self.rate = rate
        """The nearest escape rate that would do; None if none would."""


def moved_book(
    snapshot: Snapshot,
    decision: str,
    attribute: str,
    limit: Limit | float | str,
    value: float | str,
    cycle: ChosenCycle = None,
) -> RuleBook:
    """A decision's rules with one limit of its bands moved to `value`.

    `limit` is one of the bands' limits, its value, or its verdict where only one limit has that. Text is read
    as a user types it, and `value` may say its side: "above 120 N".
    """
    page = snapshot.rules[decision]
    if page.problem.decision.only_informs:
        raise InputError(f"`{decision}` only informs, so it draws no limit. Change its rules themselves.")
    vocabulary, inputs = page.problem.vocabulary, snapshot.model.inputs
    name = vocabulary.require(attribute)
    if name in vocabulary.categorical:
        raise InputError(f"the values of `{name}` have no order, so it has no limit. Change the rule itself.")
    sweep = Sweep.along(name, page, snapshot.model, held_values(snapshot, inputs, cycle))
    bands = sweep.bands([page], snapshot.promises)
    place = Place.read(value, name, vocabulary)
    chosen = chosen_limit(bands, limit, place, vocabulary)
    return _Move(snapshot, page, sweep, bands, chosen, place.edge(chosen, sweep.attribute)).book()


@dataclass(frozen=True, eq=False)
class _Move:
    """One limit on its way to a new edge."""

    snapshot: Snapshot
    page: AppliedRules
    sweep: Sweep
    bands: Bands
    limit: Limit
    goal: Edge

    def book(self) -> RuleBook:
        """The edited rules, or an error that says what stands in the way."""
        if self.goal == self.limit.edge:
            return self.page.book
        obstacle = self._obstacle()
        book = None if obstacle else self._search(self._rate)
        if book is None:
            raise self._refusal(obstacle)
        return book

    @property
    def _rate(self) -> float:
        return self.snapshot.settings.escape_rate(self.page.problem.name)

    @property
    def _is_stricter(self) -> bool:
        return (self.goal < self.limit.edge) == self.limit.rises

    @property
    def _direction(self) -> int:
        """The way from the milder side of the limit to the graver one."""
        return 1 if self.limit.rises else -1

    @cached_property
    def _margins(self) -> dict[int, tuple[Condition, ...]]:
        return self.page.page.margins(self.snapshot.promises.get(self.page.problem.name))

    def _shown(self, edge: Edge) -> str:
        attribute = self.sweep.attribute
        if attribute.levels:
            return str(attribute.value(edge.code + self._direction / 2))
        return f"{brief(edge.code, 15)} {self.sweep.unit}".rstrip()

    def _obstacle(self) -> str:
        """Why no edit need be tried; empty if one may do."""
        name, limit = self.sweep.attribute.name, self.limit
        if self.sweep.attribute.levels and not 0 < self.goal.code < len(self.sweep.attribute.levels) - 1:
            return f"every value of `{name}` would get the same verdict"
        for other in self.bands.limits:
            can_push = self._is_stricter and other.rises == limit.rises
            if other != limit and self._lies_on_the_way(other.edge, self.goal) and not can_push:
                return f"the {other.verdict} limit at {other.shown} is in the way"
        return ""

    def _lies_on_the_way(self, edge: Edge, end: Edge) -> bool:
        return min(self.limit.edge, end) <= edge <= max(self.limit.edge, end)

    def _search(self, rate: float) -> RuleBook | None:
        """Rules under which the limit lands on the goal at this escape rate."""
        return next((book for book, landed in self._tries(rate) if self._is_on_goal(landed)), None)

    def _is_on_goal(self, landed: Edge | None) -> bool:
        return landed is not None and landed.is_at(self.goal)

    def _tries(self, rate: float) -> Iterator[tuple[RuleBook, Edge | None]]:
        """Edits that may do, the smallest first, each with the edge where the limit then lies."""
        # A rule with a margin stands that far behind its limit. The margin itself changes with each try.
        margins = [self._margin, Decimal(0)]
        tried: set[Decimal] = set()
        while margins and len(tried) < _MOST_TRIES:
            margin = margins.pop(0)
            if margin in tried:
                continue
            tried.add(margin)
            book = self._with_thresholds_moved(margin)
            landed = self._landing(book, rate)
            yield book, landed
            if landed and self.page.book.form.measures_nearness:
                shortfall = (_decimal(self.goal.code) - _decimal(landed.code)) * self._direction
                margins.append(max(margin + shortfall, Decimal(0)))
        if self._is_stricter and (rule := self._written_rule()):
            book = self.page.book.revised([*self.page.book.entries, Entry("", rule)])
            yield book, self._landing(book, rate)

    @cached_property
    def _margin(self) -> Decimal:
        """How far the thresholds that draw the limit stand behind it."""
        if not self.limit.is_margin:
            return Decimal(0)
        edges = [
            edge
            for condition in self.page.book.entry(self.limit.rules[0]).rule.conditions
            if self._is_movable(condition) and self._holds_above(condition) == self.limit.rises
            for edge in self.sweep.edges(condition)
        ]
        return min(
            (abs(_decimal(e.code) - _decimal(self.limit.edge.code)) for e in edges), default=Decimal(0)
        )

    def _is_movable(self, condition: Condition) -> bool:
        return condition.attribute in self.sweep.dependent and condition.operator != "="

    def _holds_above(self, condition: Condition) -> bool:
        """Whether the condition holds for the attribute's higher values."""
        name = condition.attribute
        step = 1e-6 * max(abs(self.limit.edge.code), 1e-9)
        rises = name == self.sweep.attribute.name or self._value_at(
            name, self.limit.edge.code + step
        ) >= self._value_at(name, self.limit.edge.code)
        return (condition.operator in (">=", ">")) == rises

    def _value_at(self, quantity: str, code: float) -> float:
        """A formula's value where the attribute has this one."""
        return float(self.sweep.rows(np.array([code]))[0, self.sweep.inputs.attributes.index(quantity)])

    def _behind(self, edge: Edge, margin: Decimal) -> Edge:
        """The edge moved toward the graver side."""
        return edge._replace(code=float(_decimal(edge.code) + margin * self._direction))

    def _with_thresholds_moved(self, margin: Decimal) -> RuleBook:
        """The book with every threshold between the limit and its goal put on the goal."""
        entries = []
        active = {entry.id: index for index, entry in enumerate(self.page.book.active)}
        for entry in self.page.book.entries:
            if entry.id in active and self._takes_part(active[entry.id]):
                has_margin = self.page.page.warns[active[entry.id]] and not entry.rule.written
                rule = self._moved_rule(entry.rule, margin if has_margin else Decimal(0), has_margin)
                if rule != entry.rule and self._is_empty(rule):
                    continue
                entries.append(replace(entry, rule=rule))
            else:
                entries.append(entry)
        return self.page.book.revised(entries)

    def _takes_part(self, index: int) -> bool:
        """Whether a rule bears on the held cycle. On a plain page, only a rule for the limit's verdict does."""
        rule, levels = self.page.base.rules[index], self.page.problem.verdict_levels
        is_plain_warning = not self.page.book.form.can_outvote and self.page.page.warns[index]
        if is_plain_warning and levels[rule.rank] != self.limit.verdict.level:
            return False
        return self.sweep.may_hold(self._margins.get(index, rule.conditions), self.page.page)

    def _moved_rule(self, rule: Rule, margin: Decimal, has_margin: bool) -> Rule:
        goal = self._behind(self.goal, margin)
        start = self._behind(self.limit.edge, self._margin) if has_margin else self.limit.edge
        passed = (self.limit.edge, start, goal)
        conditions = [
            self._put_on(condition, goal)
            if self._is_movable(condition)
            and any(min(passed) <= edge <= max(passed) for edge in self.sweep.edges(condition))
            else condition
            for condition in rule.conditions
        ]
        return replace(rule, conditions=tuple(dict.fromkeys(conditions)))

    def _put_on(self, condition: Condition, edge: Edge) -> Condition:
        """The condition for the same side of another edge."""
        attribute, name, upward = self.sweep.attribute, condition.attribute, condition.operator in (">=", ">")
        if attribute.levels:
            position = math.ceil(edge.code) if upward else math.floor(edge.code)
            level = attribute.levels[min(max(position, 0), len(attribute.levels) - 1)]
            return Condition(name, ">=" if upward else "<=", level)
        value = (
            edge.code
            if name == attribute.name
            else float(f"{self._value_at(name, edge.code):.{_FORMULA_DIGITS}g}")
        )
        if not math.isfinite(value):
            return condition
        if self._holds_above(condition) == edge.closes_lower:
            return Condition(name, ">" if upward else "<", value)
        return Condition(name, ">=" if upward else "<=", value)

    def _is_empty(self, rule: Rule) -> bool:
        """Whether the move has closed the rule's range on the attribute."""
        attribute = self.sweep.attribute
        own = [each for each in rule.conditions if each.attribute == attribute.name]
        lower = [Edge.of(each, attribute) for each in own if each.operator in (">=", ">")]
        upper = [Edge.of(each, attribute) for each in own if each.operator in ("<=", "<")]
        return bool(lower and upper) and max(lower) >= min(upper)

    def _written_rule(self) -> Rule | None:
        """A written rule that gives the limit's verdict from the goal on, if some class has that verdict."""
        problem = self.page.problem
        classes = np.flatnonzero(problem.verdict_levels == self.limit.verdict.level)
        if not len(classes):
            return None
        name = self.sweep.attribute.name
        condition = self._put_on(Condition(name, ">=" if self.limit.rises else "<=", 0), self.goal)
        others: list[Condition] = []
        if self.limit.is_margin:
            index = self.page.page.ids.index(self.limit.rules[0])
            others = [each for each in self._margins[index] if each.attribute not in self.sweep.dependent]
        return Rule(
            (condition, *others), "<=" if problem.decision.ordered else "=", int(classes.max()), written=True
        )

    def _landing(self, book: RuleBook, rate: float) -> Edge | None:
        """Where the limit lies under other rules, with the promise worked out again; None if it is gone."""
        page = AppliedRules(self.page.problem, book)
        bands = self.sweep.bands([page], {page.problem.name: self.snapshot.promise_after(page, rate)})
        stops = [limit.edge for limit in self.bands.limits if limit.verdict == Verdict.STOP]
        stops_now = [limit.edge for limit in bands.limits if limit.verdict == Verdict.STOP]
        if self.limit.verdict == Verdict.CHECK and stops != stops_now:
            return None
        alike = [
            limit.edge
            for limit in bands.limits
            if (limit.verdict, limit.rises) == (self.limit.verdict, self.limit.rises)
        ]
        return min(alike, key=lambda edge: abs(edge.code - self.goal.code), default=None)

    def _refusal(self, obstacle: str) -> InputError:
        """Why the move fails, with a shorter one or another escape rate that works."""
        name, rate = self.sweep.attribute.name, rate_text(self._rate)
        start = f"the {self.limit.verdict} limit of `{name}` can't be put at {self._shown(self.goal)}"
        drawn_by, nearer = listed(self.limit.rules) if self.limit.rules else "the rules", self._nearer_move()
        if obstacle:
            return InputError(f"{start}: {obstacle}.{nearer}")
        if self._is_stop_margin:
            why = f"it is the margin that the escape rate of {rate} keeps before {drawn_by}"
        elif self._is_stricter or self.limit.verdict == Verdict.STOP:
            return InputError(f"{start}: the thresholds of {drawn_by} alone don't decide it.{nearer}")
        else:
            why = f"bad cycles would then get ok more often than the escape rate of {rate} allows"
        other = self._nearest_rate()
        if other is None:
            return RateForbidsError(f"{start}: {why}.{nearer}")
        outcome = "move it that far or further" if self._is_stop_margin else "allow it"
        return RateForbidsError(
            f"{start}: {why}.{nearer} A rate of {rate_text(other)} would {outcome} "
            f"(escape_rate = {brief(other)} for `{self.page.problem.name}` in study.toml).",
            other,
        )

    def _nearer_move(self) -> str:
        """A sentence with a move part of the way that works, as it is to be typed; empty if none was found."""
        start, way = self.limit.edge.code, self.goal.code - self.limit.edge.code
        for share in () if self.sweep.attribute.levels or not way else _NEARER:
            value = round(start + share * way, 1 - math.floor(math.log10(abs(way))))
            move = replace(self, goal=Edge(value, self.limit.edge.closes_lower))
            if value != start and not move._obstacle() and move._search(self._rate):
                return f' This move works: "{self.sweep.attribute.name} from {self.limit.shown} to {exact(value)}".'
        return ""

    @cached_property
    def _is_stop_margin(self) -> bool:
        """Whether the limit is the margin of a stop rule, so that it has no threshold to be moved by."""
        indices = [self.page.page.ids.index(rule) for rule in self.limit.rules]
        return self.limit.is_margin and not any(map(self._takes_part, indices))

    def _nearest_rate(self) -> float | None:
        if self._is_stricter:
            rates = [rate for rate in reversed(_RATES) if rate < self._rate]
        else:
            rates = [rate for rate in _RATES if rate > self._rate]
        first = bisect.bisect_left(rates, True, key=self._would_do)
        return rates[first] if first < len(rates) else None

    def _would_do(self, rate: float) -> bool:
        if not self._is_stop_margin:
            return self._search(rate) is not None
        landed = self._landing(self.page.book, rate)
        if landed is None:
            return not self._is_stricter
        return self._lies_on_the_way(self.goal, landed)


def _decimal(number: float) -> Decimal:
    """The number as it is printed, so that sums of thresholds stay short."""
    return Decimal(repr(float(number)))
