"""Which rules of a page continue those of an earlier one, and why the others came or went."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import RuleStatistics, logic, shape

ALIKE = 0.5
"""Two rules are alike if they share this much of the cases that either covers."""

Why = Literal["new", "replaced", "other kind", "attribute gone", "wrong", "not needed"]


@dataclass(frozen=True)
class RuleChange:
    """Why a rule came or went."""

    why: Why
    statistics: RuleStatistics | None = None
    """The rule's record on the later page's cases; None if one of its attributes is gone."""
    other: int | None = None
    """If "replaced": the position, on the other page, of a rule that says the same of much the same cases."""


@dataclass(frozen=True)
class Lineage:
    """How a later page descends from an earlier one. Rules are given by their positions on their pages."""

    continues: dict[int, int] = field(default_factory=dict)
    """For each later rule that has one, the earlier rule that it is, perhaps with a threshold moved."""
    came: dict[int, RuleChange] = field(default_factory=dict)
    """The other later rules."""
    went: dict[int, RuleChange] = field(default_factory=dict)
    """The other earlier rules. Written ones are not listed: learning leaves them alone."""


def trace(earlier: RuleBase, later: RuleBase) -> Lineage:
    """Match the rules of two pages for the same classes, on the later page's cases."""
    testable = [index for index, rule in enumerate(earlier.rules) if later.table.can_test(rule.conditions)]
    old = RuleBase(later.table, tuple(earlier.rules[index] for index in testable))
    overlaps = np.zeros((len(earlier.rules), len(later.rules)))
    overlaps[testable] = _overlaps(old, later)

    waiting = {(logic(rule), rule.possible, rule.written): index for index, rule in enumerate(earlier.rules)}
    wordings = enumerate((logic(rule), rule.possible, rule.written) for rule in later.rules)
    continues = {new: waiting.pop(wording) for new, wording in wordings if wording in waiting}
    for new, index in sorted(np.argwhere(overlaps.T >= ALIKE).tolist(), key=lambda pair: -overlaps.T[*pair]):
        is_free = new not in continues and index not in continues.values()
        if is_free and shape(earlier.rules[index]) == shape(later.rules[new]):
            continues[new] = index

    def change(record: RuleStatistics, alike: np.ndarray, usual: Why) -> RuleChange:
        if alike.max(initial=0) >= ALIKE:
            return RuleChange("replaced", record, int(alike.argmax()))
        return RuleChange(usual if earlier.kind == later.kind else "other kind", record)

    gone = np.isin(np.arange(len(earlier.rules)), list(continues.values()), invert=True)
    went, records = {}, dict(zip(testable, old.statistics, strict=True))
    for index in np.flatnonzero(gone & earlier.learned).tolist():
        if index not in records:
            went[index] = RuleChange("attribute gone")
        elif records[index].covered and records[index].confidence <= 0.5:
            went[index] = RuleChange("wrong", records[index])
        else:
            went[index] = change(records[index], overlaps[index], "not needed")
    newcomers = [new for new in range(len(later.rules)) if new not in continues]
    came = {new: change(later.statistics[new], overlaps[:, new] * gone, "new") for new in newcomers}
    return Lineage(continues, came, went)


def _overlaps(one: RuleBase, other: RuleBase) -> np.ndarray:
    """Rules × rules: the cases that both cover, over those that either does; 0 if the conclusions differ."""
    both = np.zeros((len(one.rules), len(other.rules)))
    sizes, other_sizes = np.zeros((len(one.rules), 1)), np.zeros(len(other.rules))
    for start in range(0, len(one.table), 4096):  # in parts, since classic rules come by the thousand
        values = one.table.values[start : start + 4096]
        fired, other_fired = (base.fire(values, False).astype(np.float32) for base in (one, other))
        both += fired.T @ other_fired
        sizes += fired.sum(axis=0)[:, None]
        other_sizes += other_fired.sum(axis=0)
    differ = (one.unions @ ~other.unions.T) | (~one.unions @ other.unions.T)
    return np.where(differ, 0.0, both / np.maximum(sizes + other_sizes - both, 1))
