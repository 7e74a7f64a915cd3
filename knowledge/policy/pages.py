"""A decision's page of rules as a policy holds it, and the class and risk that it gives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.core.kinds import CaseSummary
from drsa_expert.core.rulebase import UNCLASSIFIED, Classification, RuleBase
from drsa_expert.core.rules import Condition
from drsa_expert.table import DecisionTable
from knowledge.base.verdict import OK, Verdict
from knowledge.policy.promise import NO_LIMIT, Promise
from knowledge.rules.book import RuleBook
from knowledge.settings import sections
from knowledge.settings.sections import Decision


@dataclass(frozen=True, eq=False)
class Page:
    """The rules of one decision that are switched on. Arrays by rule are in the order of `book.entries`."""

    name: str
    decision: Decision
    book: RuleBook
    attributes: tuple[Attribute, ...]
    """Those that the rules test."""
    summary: CaseSummary
    texts: tuple[str, ...]
    """Each rule as the rule file has it."""
    conclusions: tuple[str, ...]
    """Each rule's classes in words: `slight or worse`."""

    @cached_property
    def base(self) -> RuleBase:
        """The rules as the engine takes them."""
        no_values, no_ranks = np.empty((0, len(self.attributes))), np.empty(0, np.int64)
        classes, ordered = len(self.decision.classes), self.decision.ordered
        table = DecisionTable(self.attributes, no_values, no_ranks, classes, ordered)
        rules = tuple(entry.rule for entry in self.book.entries)
        return RuleBase(table, rules, self.book.intercepts, self.book.otherwise, self.summary)

    @cached_property
    def ids(self) -> list[str]:
        """Each rule's id."""
        return [entry.id for entry in self.book.entries]

    @cached_property
    def labels(self) -> np.ndarray:
        """The name of each class. The last one, at rank -1, is for a cycle without a class."""
        return np.array([*self.decision.classes, sections.UNCLASSIFIED], dtype=object)

    @cached_property
    def feared(self) -> np.ndarray:
        """For each class, whether the risk is about it."""
        return feared(self.decision)

    @cached_property
    def feared_text(self) -> str:
        """Those classes in words."""
        return " or ".join(self.labels[:-1][self.feared])

    @cached_property
    def verdict_levels(self) -> np.ndarray:
        """For each class, the level of its verdict."""
        return np.array([verdict.level for verdict in self.decision.verdicts])

    @cached_property
    def written(self) -> np.ndarray:
        """For each rule, whether a person wrote it as a hard bound."""
        return np.array([rule.written for rule in self.base.rules], bool)

    @cached_property
    def warns(self) -> np.ndarray:
        """For each rule, whether it speaks for a class that is not ok."""
        return self.base.warns(self.verdict_levels == OK)

    @cached_property
    def binding(self) -> np.ndarray:
        """For each rule, whether it warns and a person wrote, changed or locked it."""
        return self.warns & np.array([entry.by_expert for entry in self.book.entries], bool)

    @cached_property
    def for_good_cycles(self) -> np.ndarray:
        """For each rule, whether it allows ok classes alone."""
        return ~(self.base.unions & (self.verdict_levels > OK)).any(axis=1)

    @cached_property
    def clearing(self) -> np.ndarray:
        """For each rule, whether it is a written one that allows ok classes alone."""
        return self.written & self.for_good_cycles

    @cached_property
    def witnesses(self) -> list[int]:
        """The rules that a reason may cite for a bad class: written ones, then the narrowest and heaviest."""
        rules, unions, records = self.base.rules, self.base.unions, self.base.statistics

        def weakness(index: int) -> tuple[float, ...]:
            rule = rules[index]
            return not rule.written, unions[index].sum(), -(rule.weight or 0), -records[index].support

        against = (index for index, rule in enumerate(rules) if rule.relation in ("<=", "="))
        return sorted(against, key=weakness)

    def margins(self, promise: Promise | None) -> dict[int, tuple[Condition, ...]]:
        """On a plain page: by rule, the wider conditions within which the risk is too high for a promise."""
        if promise is None or promise.threshold == -NO_LIMIT:
            return {}
        return self.base.form.margins(self.base, self.verdict_levels == OK, promise.threshold)


def feared(decision: Decision) -> np.ndarray:
    """For each class, whether the risk is about it: the stop classes or, without any, the check classes."""
    stops = np.array([verdict == Verdict.STOP for verdict in decision.strict_verdicts])
    return stops if stops.any() else np.array([verdict != Verdict.OK for verdict in decision.verdicts])


def classify(base: RuleBase, values: np.ndarray, verdict_levels: np.ndarray) -> Classification:
    """The one classifier behind diagnosis, previews and evaluation.

    A condition on a missing value does not hold. That silences the rules for good cycles, which is no evidence
    of a fault. So such a cycle gets a bad class only if a fired rule speaks for it; else it is unclassified.
    """
    result = base.classify(values, missing_fires=False)
    rows = np.flatnonzero(np.isnan(values).any(axis=1) & (verdict_levels[result.ranks] > OK))
    if not len(rows):
        return result
    for_bad_classes = np.array([rule.relation in ("<=", "=") for rule in base.rules], bool)
    speaks = result.fired[rows] & for_bad_classes & base.unions[:, result.ranks[rows]].T
    ranks = result.ranks.copy()
    ranks[rows[~speaks.any(axis=1)]] = UNCLASSIFIED
    return replace(result, ranks=ranks)
