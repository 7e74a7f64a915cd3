"""What changes between two versions, or with an unsaved edit: settings, data, predictors, rules and verdicts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knowledge.base.errors import InputError
from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.base.wording import brief, count, exact, percent, rate_text, some
from knowledge.data.tally import UNKNOWN, Tally
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.page_text import promise_change
from knowledge.learning.prediction import measured_rows
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.model import Model
from knowledge.policy.policy import Predictor
from knowledge.policy.run import Assessment, replay
from knowledge.rules.book import Entry
from knowledge.rules.printing import conclusion_text, entry_text, premise_text, quoted, value_text
from knowledge.rules.vocabulary import Vocabulary
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE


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
    """What changed from one version to another."""

    parts: dict[str, list[str]]
    """Lines under headings: the settings, the data, and each decision and target that changed."""
    cycles: list[VerdictChange] | None
    """Among the newer version's learning cycles. None if they lack an input that the older one needs."""
    tried: int
    """The number of those cycles."""


def difference(
    old: Snapshot, new: Snapshot, reasons: Mapping[str, Mapping[str, str]] | None = None
) -> Difference:
    """What changed. `reasons` has, by decision, why rules came or went in the versions between the two."""
    parts = {"Settings": setting_changes(old.settings, new.settings), "Data": list(_data_changes(old, new))}
    for name in new.books:
        if name in old.books:
            parts[f"Rules for {name}"] = list(_page_changes(old, new, name, (reasons or {}).get(name, {})))
    parts["What is normal"] = list(_normal_changes(old, new))
    for name in new.settings.targets:
        parts[f"Predictor for {name}"] = list(_predictor_changes(old, new, name))
    parts["The promise"] = [] if old.promise == new.promise else [promise_change(old, new)]
    parts = {heading: lines for heading, lines in parts.items() if lines}
    try:
        before, after = (replay(each.model, new.cases).level for each in (old, new))
    except InputError:
        return Difference(parts, None, len(new.cases))
    return Difference(parts, verdict_changes(new.cases.ids, new.deserved, before, after), len(new.cases))


def _data_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    before, after = old.cases, new.cases
    if before is not after and before.fingerprint != after.fingerprint:
        known = ~pd.Index(before.ids).duplicated()
        places = pd.Index(before.ids[known]).get_indexer(after.ids)
        both, rows = places >= 0, np.flatnonzero(known)[places[places >= 0]]
        yield (
            f"{len(before):,} → {count(len(after), 'cycle')}: {np.count_nonzero(~both):,} added, "
            f"{len(before) - len(rows):,} removed"
        )
        changed = {}
        read = after.frame.columns.difference(list(new.settings.life_features), sort=False)
        for name in before.frame.columns.intersection(read):
            was, now = before.frame[name].to_numpy()[rows], after.frame[name].to_numpy()[both]
            changed[name] = np.count_nonzero((was != now) & ~(pd.isna(was) & pd.isna(now)))
        if any(changed.values()):
            yield "changed cells: " + some(f"{name} ({cells:,})" for name, cells in changed.items() if cells)
    for name in (name for name in new.problems if name in old.problems):
        were, are = (_by_class(each.problems[name]) for each in (old, new))
        if were != are:
            yield f"{name}: " + ", ".join(f"{label} {were.get(label, 0):,} → {are[label]:,}" for label in are)


def _by_class(problem: Problem) -> dict[str, int]:
    return {label: int((problem.all_ranks == k).sum()) for k, label in enumerate(problem.decision.classes)}


def _page_changes(old: Snapshot, new: Snapshot, name: str, reasons: Mapping[str, str]) -> Iterator[str]:
    yield from rule_changes(old.rules[name], new.rules[name], reasons)
    was, now = (book.trials.get(book.kind) for book in (old.books[name], new.books[name]))
    if was and now and percent(was.accuracy) != percent(now.accuracy):
        yield f"right on held-out cycles: {percent(was.accuracy)} → {percent(now.accuracy)}"


def _normal_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """New cycles move every learned limit a little. Beside a decision's rules, that is only counted."""
    if old.normal_book.entries == new.normal_book.entries:
        return
    changes = rule_changes(old.pages[NORMAL_PAGE], new.pages[NORMAL_PAGE])
    if new.normal.is_alone or old.normal.bands == new.normal.bands:
        yield from changes
        return
    own = {entry.id for each in (old, new) for entry in each.normal_book.entries if entry.by_expert}
    own |= {entry.id for entry in new.normal_book.retired}
    yield from (line for line in changes if not own.isdisjoint(re.findall(r"R\d+", line)[:1]))
    yield f"learned again: {count(len(new.normal.bands), 'band')}"


def _predictor_changes(old: Snapshot, new: Snapshot, target: str) -> Iterator[str]:
    was, now = (next((p for p in each.predictors if target in p.targets), None) for each in (old, new))
    if was and now and was.fingerprint != now.fingerprint:
        cycles = [len(measured_rows(each.cases, target)) for each in (old, new)]
        yield f"learned again, from {count(cycles[1], 'measured cycle')} (before: {cycles[0]:,})"
        errors = [_held_out_error(old, was, target), _held_out_error(new, now, target)]
        yield f"mean error on held-out cycles: {errors[0]} → {errors[1]} {new.settings.unit(target)}".rstrip()
        for word, own, other in (("now", now, was), ("no longer", was, now)):
            if inputs := [name for name in own.ensemble.inputs if name not in other.ensemble.inputs]:
                yield f"{word} uses {some(inputs)}"


def _held_out_error(snapshot: Snapshot, predictor: Predictor, target: str) -> str:
    forecast = predictor.ensemble.held_out_forecast()
    if forecast is None:
        return "not known"
    cases = snapshot.cases
    measured = (cases.column(target) - cases.middles(snapshot.settings, target))[measured_rows(cases, target)]
    errors = np.abs(forecast.value[:, predictor.targets.index(target)] - measured)
    return "not known" if np.isnan(errors).all() else brief(float(np.nanmean(errors)), 3)


def rule_changes(old: AppliedRules, new: AppliedRules, reasons: Mapping[str, str] | None = None) -> list[str]:
    """The rules that came, changed and went. `reasons` says, by id, why learning added or removed one."""

    def why(entry: Entry) -> str:
        return f" ({reasons[entry.id]})" if reasons and entry.id in reasons else ""

    was, now = old.problem.vocabulary, new.problem.vocabulary
    before = {entry.id: entry for entry in old.book.entries}
    lines = []
    if old.book.kind != new.book.kind and old.book.entries:
        lines.append(f"the page was {old.book.kind}, and is {new.book.kind} now")
    for entry in new.book.entries:
        if (earlier := before.pop(entry.id, None)) is None:
            lines.append(f"{entry.id} added: {entry_text(entry, now)}{why(entry)}")
        elif changes := _entry_changes(earlier, entry, was, now):
            lines.append(f"{entry.id}: {'; '.join(changes)}")
    lines += [f"{entry.id} removed: {entry_text(entry, was)}{why(entry)}" for entry in before.values()]
    if _otherwise(old) != _otherwise(new):
        lines.append(f"OTHERWISE: {_otherwise(old)} → {_otherwise(new)}")
    if old.book.intercepts != new.book.intercepts and old.book.kind == new.book.kind:
        starts = [", ".join(map(exact, applied.book.intercepts or ())) for applied in (old, new)]
        lines.append(f"starting values {starts[0]} → {starts[1]}")
    if old.book.note != new.book.note:
        lines.append("the page's note changed")
    return lines


def _otherwise(applied: AppliedRules) -> str:
    rank = applied.book.otherwise
    return "no such line" if rank is None else quoted(applied.problem.decision.classes[rank])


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
    if old.instruction != new.instruction:
        changes.append(f"instruction: {new.instruction}" if new.instruction else "instruction removed")
    return changes


_WORDS = {
    "all_good": "cycles without a label count as good",
    "attributes": "the inputs to learn from",
    "by": "the column that chooses the tolerance",
    "chance": "the chance of a bad part from which no cycle is ok",
    "check": "the classes that call for a look",
    "classes": "the classes",
    "confirmed": "known when a cycle is judged",
    "consistency": "the share of exceptions that a classic rule may have",
    "counter": "the column that counts the cycles since dressing",
    "derive": "looking for ratios, products and differences",
    "escape_rate": "the escape rate",
    "false_alarm_rate": "the share of good cycles taken for unusual",
    "files": "the data files",
    "forbidden": "the inputs that are left out",
    "group": "the columns that group cycles",
    "high": "the high limit",
    "id": "the column that names cycles",
    "interval": "the share of parts that a prediction's interval covers",
    "label": "the plain name",
    "life": "the column that tells tool lives apart",
    "limits": "the limits between the classes",
    "low": "the low limit",
    "machine": "the column that names the machine",
    "max_rules": "the most rules allowed",
    "method": "the kind of rules",
    "miss_costs": "the cost of missing",
    "nested_accuracy": "the held-out accuracy of the search for inputs",
    "ok": "the classes that pass",
    "per": "the columns of machine and part number",
    "pinned": "the inputs that are always kept",
    "preferences": "the better direction of",
    "range_margin": "how far outside the learned range a value may lie",
    "stop": "the classes that stop the machine",
    "time": "the column with the time",
    "tolerances": "the tolerances",
    "warning_only": "only warning, and never stopping",
}
_NAMED = {"decisions": "decision", "targets": "target", "columns": "column"}
"""The sections whose tables bear the user's own names."""
_LONG_LISTS = 8
_SHARES = ("escape_rate", "false_alarm_rate", "chance", "interval", "nested_accuracy", "consistency")
_DIRECTIONS = {"gain": "more is better", "cost": "less is better", "nominal": "categories"}


def setting_changes(old: Settings, new: Settings) -> list[str]:
    """A line for each setting that differs: `burn: the escape rate: 5 % → 2 %`."""
    apart: dict[str, Any] = dict.fromkeys(["corrections", "format", "require_approver"], True)
    apart["lives"] = {"chosen", "replaced"}  # Learning chooses these.
    before, after = (each.model_dump(mode="json", exclude=apart) for each in (old, new))
    return [*_changes(before, after, ()), *_corrections(old, new)]


def _changes(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield _line(path, old, new)


def _line(path: tuple[str, ...], old: Any, new: Any) -> str:
    section, *rest = path
    if section in _NAMED and len(rest) == 1:
        return f"the {_NAMED[section]} {rest[0]} is {'new' if old is None else 'gone'}"
    if section in _NAMED:
        owner, key, *names = rest
    elif rest:
        owner, (key, *names) = ("" if section in ("data", "verdict") else section), rest
    else:
        owner, key, names = "", section, []
    subject = " ".join([_WORDS.get(key, key.replace("_", " ")), *names])
    return ": ".join(filter(None, [owner, subject, _change(key, old, new)]))


def _change(key: str, old: Any, new: Any) -> str:
    """Both values, or of long lists only what came and went."""
    if isinstance(old, list) and isinstance(new, list) and len(old) + len(new) > _LONG_LISTS:
        added, removed = [x for x in new if x not in old], [x for x in old if x not in new]
        moved = {"with": added, "without": removed}
        parts = [f"{word} {_shown(key, items)}" for word, items in moved.items() if items]
        return f"now {' and '.join(parts) or 'in another order'}"
    before, after = _shown(key, old), _shown(key, new)
    return "changed" if before == after else f"{before} → {after}"


def _shown(key: str, value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return rate_text(value) if key in _SHARES else exact(value)
    if isinstance(value, list):
        return some(_shown(key, each) for each in value) or "(empty)"
    if isinstance(value, dict):
        given = {name: each for name, each in value.items() if each or isinstance(each, float)}
        return some(f"{name} {_shown(name, each)}" for name, each in given.items()) or "set"
    return (_DIRECTIONS.get(value, value) if key == "preferences" else str(value)) or "(empty)"


def _corrections(old: Settings, new: Settings) -> Iterator[str]:
    for each in new.corrections:
        if each not in old.corrections:
            outcome = "is left out" if each.label is None else f"is corrected to {each.label}"
            yield f"{each.decision}: cycle {each.cycle} {outcome}"
    still = {(each.decision, each.cycle) for each in new.corrections}
    for each in old.corrections:
        if (each.decision, each.cycle) not in still:
            yield f"{each.decision}: cycle {each.cycle} has its logged class again"


@dataclass(frozen=True)
class Preview:
    """What edits to one decision's rules do. The verdicts are the whole ones, of all rules and predictors."""

    title: str
    """The cycles that were tried: `the 120 learning cycles (not held out)`."""
    rules: list[str]
    """A line for each change of the rules."""
    before: Tally
    after: Tally
    cycles: list[VerdictChange]
    promise: str
    """In words: what the edit does to the escape rate and to its price. Empty where there is no promise."""
    notes: list[str]
    """Why a rule for good cycles leaves some of its cycles flagged."""


class PreviewCycles:
    """Cycles on which edits of one decision are tried. `judge` runs a model on them, chunk by chunk."""

    def __init__(
        self,
        decision: str,
        title: str,
        ids: np.ndarray,
        judge: Callable[[Model], list[Assessment]],
        deserved: np.ndarray | None = None,
    ) -> None:
        self.decision, self.title, self.ids = decision, title, ids
        self.deserved = np.full(len(ids), UNKNOWN) if deserved is None else deserved
        # The state before an edit is the same for many previews.
        self._judge = lru_cache(maxsize=3)(judge)

    @classmethod
    def learning(cls, snapshot: Snapshot, decision: str) -> "PreviewCycles":
        """The cycles that a version was learned from."""
        cases = snapshot.cases
        title = f"the {count(len(cases), 'learning cycle')} (not held out)"
        return cls(decision, title, cases.ids, lambda model: [replay(model, cases)], snapshot.deserved)

    def preview(self, old: Snapshot, new: Snapshot) -> Preview:
        """The effect of going from one state of the decision's rules to another."""
        name = self.decision
        before, after = (np.hstack([chunk.level for chunk in self._judge(s.model)]) for s in (old, new))
        return Preview(
            self.title,
            rule_changes(old.pages[name], new.pages[name]),
            Tally(before, self.deserved),
            Tally(after, self.deserved),
            verdict_changes(self.ids, self.deserved, before, after),
            promise_change(old, new),
            list(self._notes(old, new)),
        )

    def _notes(self, old: Snapshot, new: Snapshot) -> Iterator[str]:
        lives = [chunk.life for chunk in self._judge(new.model) if chunk.life]
        if new.model.inputs.needs_the_start and any(life.unseen.any() for life in lives):
            yield "As in `diagnose`, the first life gets check if its start is in doubt. The promise leaves that out."
        page, promise = new.policy.pages.get(self.decision), new.promises.get(self.decision)
        if page is None or page.decision.only_informs:
            return
        earlier = {entry.id: entry.rule for entry in old.pages[self.decision].book.active}
        for index, entry in enumerate(page.book.active):
            if not entry.by_expert or not page.for_good_cycles[index] or earlier.get(entry.id) == entry.rule:
                continue
            causes = Counter[str]()
            for chunk in self._judge(new.model):
                flagged = chunk.classes[self.decision].result.fired[:, index] & (chunk.level > OK)
                causes.update(chunk.sentences()[1][flagged] if flagged.any() else ())
            if causes:
                named = some((f"{cause} ({cycles:,})" for cause, cycles in causes.items()), 4)
                yield f"{entry.id} fires on {count(causes.total(), 'cycle')} without giving ok: {named}."
            if not entry.rule.written and causes:
                yield f"Other rules can outvote {entry.id}. Mark it WRITTEN to overrule them."
            elif entry.rule.written and promise and promise.informed and not promise.written_rules_clear:
                yield (
                    f"{entry.id} does not lift the check that the escape rate asks for: the written rules for "
                    f"good cycles cover more of the bad ones than {rate_text(promise.rate)} allows."
                )
