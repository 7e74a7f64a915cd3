"""A decision's rules applied to its learning cycles, and the risks that they give those, also when held out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsa_expert.core.kinds import KINDS, Kind
from drsa_expert.core.rulebase import UNCLASSIFIED, Classification, RuleBase
from drsa_expert.core.rules import Rule, RuleStatistics
from drsa_expert.table import DecisionTable
from features.signals.formula import parse_formula
from knowledge.base.files import digest
from knowledge.base.verdict import OK
from knowledge.data.attributes import quantity_values
from knowledge.learning.problem import Problem
from knowledge.policy.pages import Page, classify, feared, left_open
from knowledge.rules.book import RuleBook
from knowledge.rules.printing import classes_text, rule_text
from knowledge.rules.rulefile import format_book
from knowledge.rules.vocabulary import formula_attribute


@dataclass(frozen=True, eq=False)
class Risks:
    """What the learned rules of a decision make of some cycles. Written rules have no part in it."""

    risk: np.ndarray
    """NaN for a cycle that was not tried."""
    flagged: np.ndarray
    """Whether its class, or the lack of a sure one, keeps the cycle from being ok, whatever its risk."""

    def effective(self, predicted: np.ndarray | None = None) -> np.ndarray:
        """The risks, or `predicted` ones in their place. A flagged cycle can't escape, so it has the highest."""
        return np.where(self.flagged, np.inf, self.risk if predicted is None else predicted)


@dataclass(frozen=True, eq=False)
class HeldOutRisks:
    """The risks of a decision's labelled cycles, from which the threshold for `ok` is derived."""

    kind: Kind
    held_out: Risks
    """Each by a page that was learned without that cycle."""
    learned: Risks
    """By the page that was learned from all. The difference is how much a page flatters its own cycles."""

    @classmethod
    def blank(cls, kind: Kind, cycles: int) -> "HeldOutRisks":
        """For a decision that has no bad cycles to learn from yet."""
        none = np.zeros(cycles, bool)
        return cls(kind, Risks(np.full(cycles, np.nan), none), Risks(np.full(cycles, -np.inf), none))

    @property
    def is_blank(self) -> bool:
        """Whether nothing was tried, and nothing was learned."""
        return bool(np.isnan(self.held_out.risk).all() and np.isneginf(self.learned.risk).all())

    def moved_to(self, now: Risks) -> Risks:
        """The held-out risks, each moved as far as edits have moved that cycle's risk on the whole page."""
        held_out, learned = self.held_out, self.learned
        with np.errstate(invalid="ignore"):
            moved = held_out.risk + (now.risk - learned.risk)
            moved = np.where(np.isfinite(now.risk + learned.risk), moved, np.minimum(held_out.risk, now.risk))
        risk = np.where(now.risk == learned.risk, held_out.risk, moved)
        flagged = held_out.flagged & (now.flagged | ~learned.flagged)
        if KINDS[self.kind].measures_nearness:  # A rule fires from a nearness of 0.
            return Risks(risk, flagged & (risk >= np.minimum(held_out.risk, 0)))
        return Risks(risk, flagged & (now.flagged | (risk >= held_out.risk)))

    def columns(self) -> dict[str, np.ndarray]:
        """The four arrays by name, as they are stored."""
        parts = {"held_out": self.held_out, "learned": self.learned}
        return {f"{part}_{name}": each for part, risks in parts.items() for name, each in vars(risks).items()}

    @property
    def fingerprint(self) -> str:
        """A digest of the content, and the name of its file."""
        numbers = np.nan_to_num(np.array(list(self.columns().values()), "<f8"), nan=0.5)
        return digest(self.kind.encode() + numbers.tobytes())


def page_risks(
    base: RuleBase, values: np.ndarray, problem: Problem, result: Classification | None = None
) -> Risks:
    """The risk of each cycle under a page. `result` is their classification, if that is at hand."""
    levels = problem.verdict_levels
    result = result or classify(base, values, levels)
    risk = base.form.risk(base, values, result.scores, feared(problem.decision), levels == OK)
    return Risks(risk, (result.scored < 0) | (levels[result.scored] > OK) | left_open(base, result, levels))


def with_quantities(table: DecisionTable, names: Iterable[str]) -> DecisionTable:
    """The table with a column for each of these names that it lacks, worked out as a formula."""
    lacking = [name for name in dict.fromkeys(names) if name not in table.position]
    if not lacking:
        return table
    known = {attribute.name: attribute for attribute in table.attributes}
    columns = [
        quantity_values(parse_formula(name, known), lambda part: table.values[:, table.position[part]])
        for name in lacking
    ]
    attributes = (*table.attributes, *(formula_attribute(name, known) for name in lacking))
    return replace(table, attributes=attributes, values=np.column_stack([table.values, *columns]))


def attributes_in(rules: Iterable[Rule]) -> list[str]:
    """The attributes that some rules test, each once."""
    return list(dict.fromkeys(condition.attribute for rule in rules for condition in rule.conditions))


def rule_base(
    table: DecisionTable,
    rules: Iterable[Rule],
    intercepts: tuple[float, ...] | None,
    otherwise: int | None = None,
) -> RuleBase:
    """The rules on just the attributes that they use, which are all that a new cycle must bring."""
    rules = tuple(rules)
    used = attributes_in(rules)
    return RuleBase(with_quantities(table, used).project(used), rules, intercepts, otherwise)


def firing(table: DecisionTable, rules: Iterable[Rule]) -> np.ndarray:
    """Cycles × rules: where each fires, as in a diagnosis."""
    base = rule_base(table, rules, None)
    return base.fire(base.table.values, missing_fires=False)


def values_of(base: RuleBase, table: DecisionTable) -> np.ndarray:
    """The table's cycles on the attributes of a rule base."""
    table = with_quantities(table, base.table.position)
    return table.values[:, [table.position[name] for name in base.table.position]]


def alarms(problem: Problem, actual: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cycles are missed alarms (a flagged class called ok), and which are false ones."""
    flagged, said = problem.verdict_levels[actual] > 0, problem.verdict_levels[given] > 0
    return flagged & ~said & (given >= 0), ~flagged & said & (given >= 0)


@dataclass(frozen=True, eq=False)
class AppliedRules:
    """A decision's rules applied to its learning cycles."""

    problem: Problem
    book: RuleBook

    @cached_property
    def base(self) -> RuleBase:
        """The rules that are switched on."""
        rules = (entry.rule for entry in self.book.active)
        return rule_base(self.problem.whole_table, rules, self.book.intercepts, self.book.otherwise)

    @cached_property
    def page(self) -> Page:
        """The rules as a policy holds them: without the cycles, and without what only an editor needs."""
        book, base, words = self.book, self.base, self.problem.vocabulary
        entries = tuple(replace(entry, note="") for entry in book.active)
        return Page(
            self.problem.name,
            self.problem.decision,
            RuleBook(entries, book.intercepts, since=book.since, otherwise=book.otherwise),
            base.table.attributes,
            base.summarise(),
            tuple(rule_text(rule, words) for rule in base.rules),
            tuple(classes_text(rule, words) for rule in base.rules),
        )

    @cached_property
    def listed(self) -> RuleBase:
        """Every rule, for its statistics."""
        if len(self.book.active) == len(self.book.entries):
            return self.base
        return self._for_statistics(entry.rule for entry in self.book.entries)

    @cached_property
    def statistics(self) -> dict[str, RuleStatistics]:
        """Each rule's record on the learning cycles, by its id."""
        return dict(zip((entry.id for entry in self.book.entries), self.listed.statistics, strict=True))

    @cached_property
    def classification(self) -> Classification:
        """What the rules say of the learning cycles."""
        return classify(self.base, self.base.table.values, self.problem.verdict_levels)

    @cached_property
    def risks(self) -> Risks:
        """The risks that the learned rules give the learning cycles."""
        return page_risks(self.base, self.base.table.values, self.problem, self.classification)

    def fires(self, rules: np.ndarray) -> np.ndarray:
        """For each learning cycle, whether any of these rules fires."""
        return self.classification.fired @ rules

    @cached_property
    def uncovered(self) -> np.ndarray:
        """The rows of the decision table that get no class."""
        return np.flatnonzero(self.classification.ranks == UNCLASSIFIED)

    def evidence(self, rule_id: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the decision table that support a rule, and those that oppose it."""
        rule = self.book.entry(rule_id).rule
        base = self._for_statistics([rule])
        covered = base.fire(base.table.values)[:, 0]
        inside = rule.union(base.table.n_classes)[base.table.ranks]
        return np.flatnonzero(covered & inside), np.flatnonzero(covered & ~inside)

    def text(self, remarks: Sequence[str] = (), since: int | None = None) -> str:
        """The rule file, as of the version `since` if that is not the book's own."""
        book = self.book if since is None else replace(self.book, since=since)
        return format_book(book, self.problem.vocabulary, self.listed.statistics, remarks)

    def _for_statistics(self, rules: Iterable[Rule]) -> RuleBase:
        """Only in the record of classic rules, as in ruleLearn's, does a missing value meet a condition."""
        return rule_base(self.problem.whole_table, rules, None if self.book.form.missing_fires else ())
