"""How two pages of rules, or two states of the settings, differ: a line in plain words for each change."""

from collections.abc import Iterator, Mapping
from typing import Any

from knowledge.base.wording import exact, rate_text, some
from knowledge.learning.applied_rules import AppliedRules
from knowledge.rules.book import Entry
from knowledge.rules.printing import conclusion_text, entry_text, premise_text, quoted, value_text
from knowledge.rules.vocabulary import Vocabulary
from knowledge.settings.schema import Settings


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
