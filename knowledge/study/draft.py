"""Editing one decision's rules: a draft with undo, a preview of its effect, and saving it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knowledge.base.errors import ConflictError, InputError, RuleError
from knowledge.base.files import Record, read_record, safe_name, store
from knowledge.base.wording import some
from knowledge.evaluation.differences import ClassChange, class_changes, rule_changes
from knowledge.language.book import Entry, RuleBook
from knowledge.language.parsing import parse_rule
from knowledge.models.applied_rules import AppliedRules, LearningFigures
from knowledge.models.snapshot import Snapshot
from knowledge.study.study import Study
from knowledge.study.version import Kind


@dataclass(frozen=True)
class Preview:
    """What an edit does on the learning cycles. These figures are not cross-validated."""

    before: LearningFigures
    after: LearningFigures
    rules: list[str]
    cycles: list[ClassChange]


class _KeptDraft(Record):
    base: int
    book: RuleBook


class Draft:
    """Unsaved edits to the rules of one decision. Each edit is one step of undo."""

    def __init__(self, study: Study, decision: str | None = None, base: Snapshot | None = None) -> None:
        self.study = study
        self.base = base or study.snapshot()
        self.decision = self.base.settings.decision(decision)
        self.problem = self.base.problems[self.decision]
        self._done: list[AppliedRules] = [self.base.rules[self.decision]]
        self._undone: list[AppliedRules] = []

    @property
    def applied(self) -> AppliedRules:
        return self._done[-1]

    @property
    def book(self) -> RuleBook:
        return self.applied.book

    @property
    def dirty(self) -> bool:
        return not self.book.reads_like(self.base.books[self.decision])

    def add(self, text: str) -> str:
        """Add a typed rule, and give its id. Without a WEIGHT it is a hard bound."""
        self.apply(self.book.revised([*self.book.entries, replace(self.parse(text), id="")]))
        return self.book.entries[-1].id

    def change(self, rule_id: str, text: str) -> None:
        self._put(self.changed_entry(rule_id, text))

    def changed_entry(self, rule_id: str, text: str) -> Entry:
        """A rule with its text replaced. It keeps its note, its lock and, unless one is typed, its weight."""
        old, typed = self.book.entry(rule_id), self.parse(text)
        weight = old.rule.weight if typed.rule.weight is None else typed.rule.weight
        written = typed.rule.written or (old.rule.written and weight is None)
        rule = replace(typed.rule, weight=weight, written=written, possible=old.rule.possible)
        locked, disabled = old.locked or typed.locked, old.disabled or typed.disabled
        return replace(old, rule=rule, note=typed.note or old.note, locked=locked, disabled=disabled)

    def move_threshold(self, rule_id: str, position: int, value: float | str) -> None:
        """Give a new value to the condition at `position` in a rule."""
        entry = self.book.entry(rule_id)
        conditions = list(entry.rule.conditions)
        levels = self.problem.vocabulary.describe(conditions[position].attribute).levels
        if value not in levels if levels else isinstance(value, str) or not np.isfinite(value):
            raise InputError(f"`{value}` is not a value of `{conditions[position].attribute}`")
        conditions[position] = replace(conditions[position], value=value if levels else float(value))
        self._put(replace(entry, rule=replace(entry.rule, conditions=tuple(conditions))))

    def delete(self, rule_id: str) -> None:
        gone = self.book.entry(rule_id)
        self.apply(self.book.revised(entry for entry in self.book.entries if entry is not gone))

    def disable(self, rule_id: str, disabled: bool = True) -> None:
        self._put(replace(self.book.entry(rule_id), disabled=disabled))

    def lock(self, rule_id: str, locked: bool = True) -> None:
        self._put(replace(self.book.entry(rule_id), locked=locked))

    def annotate(self, rule_id: str, note: str) -> None:
        self._put(replace(self.book.entry(rule_id), note=note))

    def parse(self, text: str) -> Entry:
        entry = parse_rule(text, self.problem.vocabulary)
        if entry.rule.weight is not None and self.book.intercepts is None:
            raise RuleError("these rules are scored without weights; take the WEIGHT away")
        return entry

    def apply(self, book: RuleBook) -> None:
        if book != self.book:
            self._done.append(AppliedRules(self.problem, book))
            self._undone.clear()

    def undo(self) -> bool:
        if possible := len(self._done) > 1:
            self._undone.append(self._done.pop())
        return possible

    def redo(self) -> bool:
        if possible := bool(self._undone):
            self._done.append(self._undone.pop())
        return possible

    def fork(self) -> "Draft":
        """A copy on which to try an edit, or to compute in another thread."""
        copy = Draft(self.study, self.decision, self.base)
        copy._done.append(self.applied)
        return copy

    def preview(self, since: AppliedRules | None = None) -> Preview:
        """The effect of the edits since an earlier state of the draft; by default, of all of them."""
        saved, now = since or self.base.rules[self.decision], self.applied
        return Preview(saved.figures, now.figures, rule_changes(saved, now), class_changes(saved, now))

    def save(self, message: str = "", kind: Kind = "edit") -> Snapshot:
        """Save as a new version. If someone changed these rules first, it is refused and both are kept."""
        if not self.dirty:
            raise InputError("the rules are as they were saved, so there is nothing to save")
        with self.study.writing() as saved:
            latest = saved or self.base
            if not self.fits(latest):
                raise ConflictError(
                    f"version {latest.number} has changed the rules of `{self.decision}` since you began with "
                    f"version {self.base.number}. It stays, and your text is kept in {self._set_aside()}."
                )
            message = message or some(rule_changes(self.base.rules[self.decision], self.applied), 3)
            self.base = self.study.commit(latest.with_books({self.decision: self.book}), kind, message)
        self.problem = self.base.problems[self.decision]
        self._done, self._undone = [self.base.rules[self.decision]], []
        self.discard_kept()
        return self.base

    def fits(self, latest: Snapshot) -> bool:
        """Whether a newer version has left alone all that this draft rests on."""
        mine, theirs = self.base.books[self.decision], latest.books.get(self.decision)
        return (
            mine == theirs
            and latest.settings == self.base.settings
            and latest.cases.fingerprint == self.base.cases.fingerprint
        )

    def keep(self) -> None:
        """Put the unsaved edits on disk, so that `recover` finds them after a crash."""
        if self.dirty:
            store(self._path(".json"), _KeptDraft(base=self.base.number, book=self.book).encode())
        else:
            self.discard_kept()

    def discard_kept(self) -> None:
        self._path(".json").unlink(missing_ok=True)

    @classmethod
    def recover(cls, study: Study, decision: str) -> "Draft | None":
        """The draft that was kept and never saved, if there is one."""
        path = cls(study, decision)._path(".json")
        if not path.exists():
            return None
        kept = read_record(path, _KeptDraft)
        draft = cls(study, decision, study.snapshot(kept.base))
        draft.apply(kept.book)
        return draft

    def _put(self, changed: Entry) -> None:
        self.apply(self.book.revised(changed if e.id == changed.id else e for e in self.book.entries))

    def _path(self, suffix: str) -> Path:
        return self.study.folder / ".drafts" / (safe_name(self.decision) + suffix)

    def _set_aside(self) -> Path:
        folder, number = self.study.folder / "rules", 1
        while (path := folder / f"{safe_name(self.decision)}.refused-{number}.txt").exists():
            number += 1
        store(path, self.applied.text().encode())
        return path
