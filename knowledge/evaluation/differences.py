"""How two versions differ, in terms of rules and of the cycles whose class changes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knowledge.base.errors import InputError
from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.base.wording import count, exact, some
from knowledge.data.cases import Cases
from knowledge.data.labels import label_codes
from knowledge.language.book import Entry
from knowledge.language.printing import conclusion_text, entry_text, premise_text, value_text
from knowledge.language.vocabulary import Vocabulary
from knowledge.models.applied_rules import AppliedRules, classify
from knowledge.models.snapshot import Snapshot
from knowledge.settings.file import differences
from knowledge.settings.sections import UNCLASSIFIED


@dataclass(frozen=True)
class ClassChange:
    cycle: str
    actual: str
    before: str
    after: str


class VerdictChange(NamedTuple):
    """A cycle that gets another verdict."""

    cycle: str
    deserved: str
    """Empty where the cycle's outcome is not known."""
    before: str
    after: str

    def __str__(self) -> str:
        deserved = f"; deserves {self.deserved}" if self.deserved else ""
        return f"{self.cycle} ({self.before} → {self.after}{deserved})"


def verdict_changes(
    ids: np.ndarray, deserved: np.ndarray, before: np.ndarray, after: np.ndarray
) -> list[VerdictChange]:
    """The cycles whose level differs. Bad ones that now get ok come first."""
    rows = np.flatnonzero(before != after)
    escapes = (deserved[rows] == STOP) & (after[rows] == OK)
    rows = np.concatenate([rows[escapes], rows[~escapes]])
    names = np.array([*map(str, VERDICTS), ""], dtype=object)
    return list(map(VerdictChange, ids[rows], names[deserved[rows]], names[before[rows]], names[after[rows]]))


@dataclass(frozen=True)
class Difference:
    general: list[str]
    """Settings, data and predictors."""
    rules: dict[str, list[str]]
    cycles: dict[str, list[ClassChange]]
    """Among the newer version's learning cycles."""

    def lines(self) -> list[str]:
        lines = list(self.general)
        for decision, changes in self.rules.items():
            moved = self.cycles[decision]
            if changes or moved:
                verb = "changes" if len(moved) == 1 else "change"
                lines += [
                    f"{decision}: {count(len(moved), 'cycle')} {verb} class",
                    *(f"  {c}" for c in changes),
                ]
            if moved:
                lines.append("  cycles: " + some(f"{c.cycle} ({c.before} → {c.after})" for c in moved))
        return lines or ["No difference."]


def difference(old: Snapshot, new: Snapshot) -> Difference:
    general = [f"setting {line}" for line in differences(old.settings, new.settings)]
    if old.cases.fingerprint != new.cases.fingerprint:
        general.append(f"data changed: {len(old.cases):,} → {count(len(new.cases), 'cycle')}")
    if [p.fingerprint for p in old.predictors] != [p.fingerprint for p in new.predictors]:
        general.append("the predictor changed")
    shared = [name for name in new.books if name in old.books]
    return Difference(
        general,
        {name: rule_changes(old.rules[name], new.rules[name]) for name in shared},
        {name: class_changes(old.rules[name], new.rules[name]) for name in shared},
    )


def rule_changes(old: AppliedRules, new: AppliedRules) -> list[str]:
    was, now = old.problem.vocabulary, new.problem.vocabulary
    before = {entry.id: entry for entry in old.book.entries}
    lines = []
    for entry in new.book.entries:
        if (earlier := before.pop(entry.id, None)) is None:
            lines.append(f"{entry.id} added: {entry_text(entry, now)}")
        elif changes := _entry_changes(earlier, entry, was, now):
            lines.append(f"{entry.id}: {'; '.join(changes)}")
    lines += [f"{entry.id} removed: {entry_text(entry, was)}" for entry in before.values()]
    if old.book.intercepts != new.book.intercepts:
        starts = [", ".join(map(exact, applied.book.intercepts or ())) or "none" for applied in (old, new)]
        lines.append(f"starting values {starts[0]} → {starts[1]}")
    if old.book.note != new.book.note:
        lines.append("the page's note changed")
    return lines


def _entry_changes(old: Entry, new: Entry, was: Vocabulary, now: Vocabulary) -> list[str]:
    tests = [[(c.attribute, c.operator) for c in entry.rule.conditions] for entry in (old, new)]
    if tests[0] == tests[1]:
        changes = [
            f"{b.attribute} {value_text(a, was, unit=False)} → {value_text(b, now)}"
            for a, b in zip(old.rule.conditions, new.rule.conditions, strict=True)
            if a != b
        ]
    else:
        changes = [f"IF {premise_text(old.rule, was)} → IF {premise_text(new.rule, now)}"]
    if (before := conclusion_text(old.rule, was)) != (after := conclusion_text(new.rule, now)):
        changes.append(f"{before} → {after}")
    if old.rule.weight != new.rule.weight:
        weights = ["none" if e.rule.weight is None else exact(e.rule.weight) for e in (old, new)]
        changes.append(f"weight {weights[0]} → {weights[1]}")
    changes += [f"now {flag}" for flag in new.flags if flag not in old.flags and flag != "edited"]
    changes += [f"no longer {flag}" for flag in old.flags if flag not in new.flags]
    if old.note != new.note:
        changes.append(f"note: {' '.join(new.note.splitlines())}" if new.note else "note removed")
    return changes


def values_for(applied: AppliedRules, cases: Cases) -> np.ndarray:
    """Another version's cycles on the attributes of these rules, coded as the rules know them."""
    attributes = applied.listed.table.attributes
    values = np.full((len(cases), len(attributes)), np.nan)
    for column, attribute in enumerate(attributes):
        if attribute.name not in applied.problem.cases.frame:
            with suppress(
                InputError, KeyError, ValueError
            ):  # The other version may lack an input of the formula.
                values[:, column] = cases.column(attribute.name)
        elif attribute.name in cases.frame:
            cells = cases.frame[attribute.name].to_numpy()
            if attribute.levels:
                values[:, column] = label_codes(cells, attribute.levels)
            elif cells.dtype == float:
                values[:, column] = cells
    return values


def class_changes(old: AppliedRules, new: AppliedRules) -> list[ClassChange]:
    problem = new.problem
    if old.problem.cases is problem.cases and old.problem.settings is problem.settings:
        ranks = old.classification.ranks
    else:
        columns = [old.listed.table.position[attribute.name] for attribute in old.base.table.attributes]
        values = values_for(old, problem.cases)[problem.rows][:, columns]
        ranks = classify(old.base, values, old.problem.verdict_levels).ranks
    names = np.array([*problem.decision.classes, UNCLASSIFIED], dtype=object)
    before = np.array([*old.problem.decision.classes, UNCLASSIFIED], dtype=object)[ranks]
    actual, after = names[problem.whole_table.ranks], names[new.classification.ranks]
    return [
        ClassChange(problem.ids[r], actual[r], before[r], after[r]) for r in np.flatnonzero(before != after)
    ]
