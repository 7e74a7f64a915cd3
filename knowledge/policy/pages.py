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


@dataclass(eq=False)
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

    def __post_init__(self) -> None:
        book, classes = self.book, self.decision.classes
        no_values, no_ranks = np.empty((0, len(self.attributes))), np.empty(0, np.int64)
        table = DecisionTable(self.attributes, no_values, no_ranks, len(classes), self.decision.ordered)
        rules = tuple(entry.rule for entry in book.entries)
        self.base = RuleBase(table, rules, book.intercepts, book.otherwise, self.summary)
        """The rules as the engine takes them."""

        self.labels = np.array([*classes, sections.UNCLASSIFIED], dtype=object)
        """The name of each class. The last one, at rank -1, is for a cycle without a class."""
        self.verdict_levels = np.array([verdict.level for verdict in self.decision.verdicts])
        self.feared = feared(self.decision)
        self.feared_text = " or ".join(self.labels[:-1][self.feared])

        self.ids = [entry.id for entry in book.entries]
        self.written = np.array([rule.written for rule in rules], bool)
        """Whether a person wrote the rule as a hard bound."""
        self.warns = self.base.warns(self.verdict_levels == OK)
        """Whether it speaks for a class that is not ok."""
        self.binding = self.warns & np.array([entry.by_expert for entry in book.entries], bool)
        """Whether it warns, and a person wrote, changed or locked it."""
        self.for_good_cycles = ~(self.base.unions & (self.verdict_levels > OK)).any(axis=1)
        """Whether it allows ok classes alone."""
        self.clearing = self.written & self.for_good_cycles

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


def left_open(base: RuleBase, result: Classification, verdict_levels: np.ndarray) -> np.ndarray:
    """Whether classic rules give each cycle an ok class, though every one that fires allows a flagged class too."""
    if base.form.gives_chances:
        return np.zeros(len(result.scored), bool)
    for_good_cycles = base.learned & ~(base.unions & (verdict_levels > OK)).any(axis=1)
    return (result.scored >= 0) & (verdict_levels[result.scored] == OK) & ~(result.fired @ for_good_cycles)
