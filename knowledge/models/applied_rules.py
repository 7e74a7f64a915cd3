"""A decision's rules applied to its learning cycles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from drsa_expert.core.rulebase import Classification, RuleBase
from drsa_expert.core.rules import Rule, RuleStatistics
from drsa_expert.table import DecisionTable
from knowledge.base.wording import brief
from knowledge.language.book import RuleBook
from knowledge.language.rulefile import format_book
from knowledge.language.tokens import quoted
from knowledge.models.problem import Problem


class LearningFigures(BaseModel):
    """How a rule base does on the cycles that it was learned from, which flatters it."""

    cycles: int
    rules: int
    right: int
    uncovered: int
    missed_alarms: int
    false_alarms: int


def rule_base(table: DecisionTable, rules: Iterable[Rule], intercepts: tuple[float, ...] | None) -> RuleBase:
    """The rules on just the attributes that they use, which are all that a new cycle must bring."""
    rules = tuple(rules)
    return RuleBase(table.project(c.attribute for rule in rules for c in rule.conditions), rules, intercepts)


def firing(table: DecisionTable, rules: Iterable[Rule]) -> np.ndarray:
    """Cycles × rules: where each fires, as in a diagnosis."""
    base = rule_base(table, rules, None)
    return base.fire(base.table.values, missing_fires=False)


def classify(base: RuleBase, table: DecisionTable) -> Classification:
    """Classify as a diagnosis does: a condition on a missing value does not hold."""
    columns = [table.position[attribute.name] for attribute in base.table.attributes]
    return base.classify(np.ascontiguousarray(table.values[:, columns]), missing_fires=False)


def alarms(problem: Problem, actual: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cycles are missed alarms (a flagged class called ok), and which are false ones."""
    flagged, said, classified = (
        problem.verdict_levels[actual] > 0,
        problem.verdict_levels[given] > 0,
        given >= 0,
    )
    return flagged & ~said & classified, ~flagged & said & classified


@dataclass(frozen=True, eq=False)
class AppliedRules:
    problem: Problem
    book: RuleBook

    @cached_property
    def base(self) -> RuleBase:
        """The rules that are switched on."""
        rules = (entry.rule for entry in self.book.active)
        return rule_base(self.problem.whole_table, rules, self.book.intercepts)

    @cached_property
    def listed(self) -> RuleBase:
        """Every rule, for its statistics."""
        if len(self.book.active) == len(self.book.entries):
            return self.base
        rules = (entry.rule for entry in self.book.entries)
        return rule_base(self.problem.whole_table, rules, self.book.intercepts)

    @cached_property
    def statistics(self) -> dict[str, RuleStatistics]:
        return dict(zip((entry.id for entry in self.book.entries), self.listed.statistics, strict=True))

    @cached_property
    def classification(self) -> Classification:
        return classify(self.base, self.problem.whole_table)

    @cached_property
    def uncovered(self) -> np.ndarray:
        """The rows of the decision table on which no rule fires."""
        return np.flatnonzero(~self.classification.fired.any(axis=1))

    @cached_property
    def figures(self) -> LearningFigures:
        actual, given = self.problem.whole_table.ranks, self.classification.ranks
        missed, false = alarms(self.problem, actual, given)
        return LearningFigures(
            cycles=len(actual),
            rules=len(self.book.active),
            right=int((actual == given).sum()),
            uncovered=len(self.uncovered),
            missed_alarms=int(missed.sum()),
            false_alarms=int(false.sum()),
        )

    def evidence(self, rule_id: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the decision table that support a rule, and those that oppose it."""
        rule = self.book.entry(rule_id).rule
        base = rule_base(self.problem.whole_table, [rule], self.book.intercepts)
        covered = base.fire(base.table.values)[:, 0]
        inside = rule.union(base.table.n_classes)[base.table.ranks]
        return np.flatnonzero(covered & inside), np.flatnonzero(covered & ~inside)

    def text(self, since: int | None = None) -> str:
        """The rule file, as of the version `since` if that is not the book's own."""
        book = self.book if since is None else replace(self.book, since=since)
        return format_book(book, self.problem.vocabulary, self.listed.statistics, self.remarks)

    @property
    def remarks(self) -> list[str]:
        """What a reader needs, beside the rules, to get from a class to the verdict."""
        settings, decision = self.problem.settings, self.problem.decision
        remarks = ["Learned from simulated data."] if settings.simulated else []
        if decision.only_informs:
            return [*remarks, "This decision only informs, and has no part in the verdict."]
        marks = ", ".join(
            f"{quoted(c)} {mark}" for c, mark in zip(decision.classes, decision.verdicts, strict=True)
        )
        chance, sure = (
            f"{brief(100 * x)} %" for x in (settings.verdict.chance, settings.verdict.contradiction)
        )
        doubt = f"a stop class has a chance of {chance} or more"
        if self.book.intercepts is None:
            doubt = (
                f"a rule for a stop class that is right {chance} of the time or more fires, "
                "or if all fired rules allow one bad class"
            )
        return [
            *remarks,
            f"Verdict by class: {marks}.",
            f"An ok class still gives check if no rule fires, or if fired rules of {sure} contradict each other.",
            f"It also does if {doubt}.",
            f"It also does if a rule for bad classes alone fires, and has {sure} or no fired rule against it, "
            "unless a WRITTEN rule overrules it.",
        ]
