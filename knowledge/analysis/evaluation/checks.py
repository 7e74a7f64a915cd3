"""What a user should hear: faults in a page, rules that no longer hold, and data that weakens the verdict."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import interval
from drsa_expert.core.rules import Condition, RuleStatistics
from drsa_expert.table import DecisionTable
from knowledge.base.errors import InputError
from knowledge.base.wording import brief, count, exact, percent, some
from knowledge.data.cases import Cases
from knowledge.data.labels import label_codes
from knowledge.data.ranges import usual_range
from knowledge.data.tally import fair_weights
from knowledge.learning.applied_rules import AppliedRules, values_of
from knowledge.learning.life_models import find_endings
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import Entry
from knowledge.settings.schema import Settings

OTHERWISE = "OTHERWISE"
"""Stands in place of an id for the last line of a plain page."""
_BETTER = {"gain": "more", "cost": "less"}
_THIN = 3
_SURE = 0.95
_FEWEST_WRONG = 2
_FALL = 0.2
_FEWEST_CYCLES = 20
"""In a smaller table, a column can agree with the classes by luck."""
_CYCLES_PER_CODE = 5


@dataclass(frozen=True)
class Issue:
    """Something that a check has found."""

    message: str
    serious: bool
    """What learning leaves behind in the ordinary way is worth knowing, but is not serious."""
    decision: str = ""
    rules: tuple[str, ...] = ()


def check_rules(applied: AppliedRules) -> list[Issue]:
    """What is amiss in a decision's rules, the serious first."""
    page = _Checks(applied)
    found = chain(page.impossible(), page.against(), page.contradictions(), page.idle(), page.gaps())
    return sorted(found, key=lambda issue: not issue.serious)


def rare_classes(problem: Problem) -> Iterator[str]:
    """The classes with too few cycles for rules to know them by."""
    counts = np.bincount(problem.all_ranks[problem.rows], minlength=len(problem.decision.classes))
    for name, mark, cycles in zip(problem.decision.classes, problem.decision.verdicts, counts, strict=True):
        if mark != "ok" and cycles < _THIN:
            yield (
                f"`{problem.name}` is `{name}` on {count(cycles, 'learning cycle')}, too few to learn it from: "
                "such cycles may pass as ok. Add some, or write a rule for it."
            )
    if not counts[problem.verdict_levels == 0].any():
        yield (
            f"`{problem.name}` has no learning cycle of an ok class, so no cycle will pass. An empty cell means "
            "not measured: write the class for the good parts too."
        )


def _ends(condition: Condition, attribute: Attribute) -> tuple[float, float]:
    """The lowest and the highest code that meet a condition. A level's code is a whole number."""
    low, high = interval(condition, attribute)
    if attribute.levels:
        return math.ceil(low), math.floor(min(high, len(attribute.levels) - 1))
    return low, high


def _example(attribute: Attribute, low: float, high: float) -> str:
    """A short value from `low` to `high`. The end of a strict comparison has 17 digits, and won't do."""
    end = low if math.isfinite(low) else high
    step = max(abs(end), 1e-9) / 100
    short = (float(f"{each:.12g}") for each in (low, high, (low + high) / 2, end + step, end - step))
    value = attribute.value(next((x for x in short if math.isfinite(x) and low <= x <= high), end))
    return f"{attribute.name} = {exact(value)}"


class _Checks:
    """Each active rule is a box: a lowest and a highest value on every attribute in use."""

    def __init__(self, applied: AppliedRules) -> None:
        self.applied, self.problem, self.base = applied, applied.problem, applied.base
        self.entries, table = applied.book.active, applied.base.table
        self.attributes = table.attributes
        self.low = np.full((len(self.entries), len(table.attributes)), -np.inf)
        self.high = -self.low
        for row, entry in enumerate(self.entries):
            for condition in entry.rule.conditions:
                column = table.position[condition.attribute]
                low, high = _ends(condition, table.attributes[column])
                self.low[row, column] = max(self.low[row, column], low)
                self.high[row, column] = min(self.high[row, column], high)
        self.possible = (self.low <= self.high).all(axis=1)
        self.written = np.array([entry.rule.written for entry in self.entries], bool)
        self.own = self.written | np.array([entry.edited for entry in self.entries], bool)

    def issue(self, message: str, serious: object, *entries: Entry) -> Issue:
        return Issue(message, bool(serious), self.problem.name, tuple(entry.id for entry in entries))

    def impossible(self) -> Iterator[Issue]:
        for row in np.flatnonzero(~self.possible):
            entry, name = self.entries[row], self.attributes[(self.low[row] > self.high[row]).argmax()].name
            yield self.issue(f"{entry.id} can never fire: no `{name}` meets its conditions", True, entry)

    def against(self) -> Iterator[Issue]:
        for entry in self.entries if self.problem.decision.ordered else ():
            for condition in entry.rule.conditions:
                name, operator = condition.attribute, condition.operator
                better = _BETTER.get(self.problem.vocabulary.describe(name).preference)
                implied = "more" if operator[0] == entry.rule.relation[0] else "less"
                if better and (operator == "=" or implied != better):
                    words = f"goes against the declared preference, that {better} is better"
                    yield self.issue(f"{entry.id}: `{name} {operator}` {words}", True, entry)

    def contradictions(self) -> Iterator[Issue]:
        """Weighted rules are meant to outvote each other, so of the learned only the sure ones count."""
        confidence = np.array([record.confidence for record in self.base.statistics])
        firm, fired = self.possible & (self.own | (confidence >= _SURE)), self.applied.classification.fired
        for row in np.flatnonzero(firm):
            others = row + 1 + np.flatnonzero((firm & ~(self.base.unions @ self.base.unions[row]))[row + 1 :])
            low = np.maximum(self.low[others], self.low[row])
            high = np.minimum(self.high[others], self.high[row])
            seen = fired[fired[:, row]].any(axis=0)[others]
            own = self.own[others] | self.own[row]
            for k in np.flatnonzero((low <= high).all(axis=1) & (seen | own)):
                pair = self.entries[row], self.entries[others[k]]
                if seen[k]:
                    example = f"cycle {self.problem.ids[(fired[:, row] & fired[:, others[k]]).argmax()]}"
                else:
                    bounded = np.flatnonzero(np.isfinite(low[k]) | np.isfinite(high[k]))
                    values = (_example(self.attributes[at], low[k, at], high[k, at]) for at in bounded)
                    example = f"a cycle with {', '.join(values)}"
                message = f"{pair[0].id} and {pair[1].id} contradict each other, as on {example}"
                # That a learned rule reaches where no cycle has been is no fault of the expert's.
                serious = own[k] if seen[k] else self.own[row] and self.own[others[k]]
                yield self.issue(message, serious, *pair)

    def idle(self) -> Iterator[Issue]:
        """Each rule that adds nothing, with the most general of those that stand in for it."""
        stand_ins = {row: self._stand_ins(row) for row in np.flatnonzero(self.possible).tolist()}
        for row, others in stand_ins.items():
            # Of rules that say the same, the first is needed.
            if wider := sorted(other for other in others if other < row or row not in stand_ins[other]):
                entry, wide = self.entries[row], self.entries[min(wider, key=lambda k: len(stand_ins[k]))]
                message = f"{entry.id} adds nothing: {wide.id} fires wherever it does, and says as much"
                yield self.issue(message, self.own[row], entry, wide)

    def _stand_ins(self, row: int) -> set[int]:
        """The other rules that fire wherever this one does, and conclude at least as much."""
        can = ~(self.base.unions & ~self.base.unions[row]).any(axis=1)
        if self.written[row]:
            can &= self.written  # A learned rule is no hard bound.
        elif self.base.form.has_weights and not self.own[row]:
            can &= self.own  # One learned weight counts on top of another.
        can[can] = ((self.low[can] <= self.low[row]) & (self.high[can] >= self.high[row])).all(axis=1)
        return set(np.flatnonzero(can).tolist()) - {row}

    def gaps(self) -> Iterator[Issue]:
        yield from (self.issue(message, False) for message in rare_classes(self.problem))
        # A person may well write a rule for what has never happened yet.
        records = zip(self.entries, self.base.statistics, strict=True)
        if thin := [entry for entry, record in records if record.support < _THIN and not entry.rule.written]:
            message = f"fewer than {_THIN} learning cycles bear out {some(entry.id for entry in thin)}"
            yield self.issue(message, False, *thin)
        if len(rows := self.applied.uncovered) and not self.base.form.gives_chances:
            message = f"no rule fires on {count(len(rows), 'learning cycle')}: {some(self.problem.ids[rows])}"
            yield self.issue(message, False)


@dataclass(frozen=True)
class RuleRecord:
    """A rule on the cycles that it was learned from, and on newer ones."""

    rule: str
    before: RuleStatistics
    now: RuleStatistics

    @property
    def falls(self) -> bool:
        """Whether the rule is clearly less often right than it was. One wrong cycle may be chance."""
        wrong = self.now.covered - self.now.support
        expected = self.before.confidence if self.before.covered else 0.5 + _FALL
        return wrong >= _FEWEST_WRONG and self.now.confidence < expected - _FALL


def rule_records(applied: AppliedRules, settings: Settings, cases: Cases) -> list[RuleRecord]:
    """Each active rule on those labelled `cases` that were not among its own; none if there are none."""
    problem = applied.problem
    decision = settings.decisions.get(problem.name)
    if decision is None or decision.classes != problem.decision.classes:
        return []
    ranks, learned = cases.ranks(settings, problem.name), set(problem.ids)
    rows = np.flatnonzero((ranks >= 0) & np.array([cycle not in learned for cycle in cases.ids]))
    if not len(rows):
        return []
    known = applied.listed.table
    values = _recoded(cases.take(rows), list(known.position), problem.cases)
    table = replace(known, values=values, ranks=ranks[rows], groups=None)
    records = zip(applied.book.entries, applied.listed.statistics_on(table), strict=True)
    found = [RuleRecord(e.id, applied.statistics[e.id], now) for e, now in records if not e.disabled]
    # On a plain page, bad cycles that begin to pass fire no rule at all. That shows only in a fair sample of
    # cycles, and a page without learned rules claims nothing about them.
    is_fair = (fair_weights(cases, decision.column)[rows] == 1).all()
    if applied.book.otherwise is not None and applied.base.learned_rules and is_fair:
        found.append(RuleRecord(OTHERWISE, _last_line(applied, known), _last_line(applied, table)))
    return found


def _last_line(applied: AppliedRules, table: DecisionTable) -> RuleStatistics:
    """The record of a plain page's last line, on the cycles where no rule fires."""
    silent = ~applied.base.fire(values_of(applied.base, table)).any(axis=1)
    right = table.ranks >= (applied.book.otherwise or 0)
    return RuleStatistics(int(right[silent].sum()), int(silent.sum()), int(right.sum()), int((~right).sum()))


def _recoded(cases: Cases, names: list[str], known: Cases) -> np.ndarray:
    """Some columns or formulas of `cases`, with text coded by the levels of `known`. What they lack is missing."""
    values = np.full((len(cases), len(names)), np.nan)
    for column, name in enumerate(names):
        if name in known.facts.levels and name in cases.frame:
            values[:, column] = label_codes(cases.frame[name].to_numpy(), known.facts.levels[name])
        elif name not in cases.facts.levels:
            with suppress(InputError, KeyError, ValueError):
                values[:, column] = cases.column(name)
    return values


def restating_inputs(problem: Problem) -> list[str]:
    """The inputs that are codes for the class: the code tells the class, or the class tells the code."""
    ranks = problem.all_ranks[problem.rows]
    classes = len(np.unique(ranks))
    found = []
    for name in _suspects(problem):
        is_text = problem.settings.inputs[name].is_text
        codes, distinct = pd.factorize(problem.cases.column(name)[problem.rows], use_na_sentinel=False)
        most = len(ranks) // _CYCLES_PER_CODE if is_text else classes
        pairs = len(np.unique(codes * len(problem.decision.classes) + ranks))
        if 2 <= len(distinct) <= most and pairs in (len(distinct), classes):
            found.append(name)
    return found


def separating_inputs(problem: Problem) -> list[str]:
    """The numbers that separate all classes without one miss: good sensors, or the measurement itself."""
    found = []
    for name in _suspects(problem):
        if not problem.settings.inputs[name].is_text:
            by_class = [values for values in problem.values_by_class(name).values() if len(values)]
            spans = sorted((values.min(), values.max()) for values in by_class)
            apart = all(lower[1] < upper[0] for lower, upper in pairwise(spans))
            if apart and len(spans) > 1 and sum(map(len, by_class)) >= _FEWEST_CYCLES:
                found.append(name)
    return found


def possible_leaks(snapshot: Snapshot) -> Iterator[str]:
    """A sentence on each input that may be the measurement itself."""
    for name, problem in snapshot.problems.items():
        for attribute in separating_inputs(problem):
            yield (
                f"`{attribute}` separates the classes of `{name}` without one miss. If it is the measurement "
                'itself, these figures mean nothing: give it role = "measured" in study.toml. If it is known '
                "when a cycle is judged, give it confirmed = true."
            )


def caveats(snapshot: Snapshot) -> Iterator[str]:
    """What must be said beside every figure of a study, since it may flatter them."""
    yield from possible_leaks(snapshot)
    for name, problem in snapshot.problems.items():
        if (nested := problem.decision.nested_accuracy) is not None:
            yield (
                f"The attributes of `{name}` were chosen by a search on these cycles, so every figure "
                f"looks better than it is. On cycles that the search never saw, the accuracy was {percent(nested, 1)}."
            )


def _suspects(problem: Problem) -> list[str]:
    """The inputs in use that the user has not vouched for."""
    if len(problem.rows) < _FEWEST_CYCLES:
        return []
    vouched = {n for n, each in problem.settings.inputs.items() if each.role == "setting" or each.confirmed}
    return [name for name in problem.attributes if name in problem.settings.inputs and name not in vouched]


def weaknesses(learned: Snapshot) -> Iterator[str]:
    """A sentence for each, with what to do about it."""
    yield from caveats(learned)
    for problem in learned.problems.values():
        yield from rare_classes(problem)
        yield from _gaps(problem)
    if learned.settings.data.life:
        yield from _returning_lives(learned)
    if strays := list(_strays(learned)):
        yield (
            f"Some values lie far from all others: {some(strays, 4)}. If they are error codes, empty those cells. "
            "A new cycle with such a value gets check, or a notice."
        )


def _returning_lives(learned: Snapshot) -> Iterator[str]:
    """A name that is used again makes two lives pass for one. Lives that run side by side only look so."""
    settings, cases = learned.settings, learned.cases
    order, endings = cases.order(settings), find_endings(settings, cases)
    lives = endings.lives[order]
    returns = (np.diff(lives, prepend=-1) != 0) & (endings.ages[order] > 1)
    is_rare = 2 * len(np.unique(lives[returns])) <= lives.max()
    if is_rare and returns.any():
        names = cases.frame[settings.data.life].to_numpy()[order][returns]
        yield (
            f"Most lives follow one another, but some come back after another has begun: "
            f"{some(dict.fromkeys(names), 4)}. If such a name stands for several lives, give each its own."
        )


def _gaps(problem: Problem) -> Iterator[str]:
    if problem.decision.method == "classic" and (rows := np.isnan(problem.table.values).any(axis=1)).any():
        yield (
            f"`{problem.name}`: values are missing in {count(rows.sum(), 'cycle')} ({some(problem.ids[rows], 4)}). "
            "To classic rules a missing value equals any other, which can leave a class without rules. "
            "Fill them in, or use the compact method."
        )


def _strays(learned: Snapshot) -> Iterator[str]:
    cases = learned.cases
    for name, column in learned.settings.inputs.items():
        values = cases.column(name)
        is_read = not column.is_text and name not in learned.settings.shapes
        if is_read and not np.isnan(values).all():
            least, most = usual_range(values[~np.isnan(values)])
            for row in np.flatnonzero((values < least) | (values > most))[:2]:
                yield f"{name} {brief(values[row], 6)} in cycle {cases.ids[row]}"
