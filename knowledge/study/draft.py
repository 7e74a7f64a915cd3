"""Editing one decision's rules: a draft with undo, a preview of its effect, and saving it."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from knowledge.analysis.editing.bands import Bands, ChosenCycle, Edge, Limit, page_bands
from knowledge.analysis.editing.moving import moved_book
from knowledge.analysis.evaluation.differences import Preview, PreviewCycles, rule_changes
from knowledge.base.errors import ConflictError, InputError, RuleError
from knowledge.base.files import safe_name, store
from knowledge.base.wording import some
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import Entry, RuleBook
from knowledge.rules.parsing import parse_rule
from knowledge.study.study import Study
from knowledge.study.version import Kind


class Draft:
    """Unsaved edits to the rules of one decision. Each edit is one step of undo.

    >>> draft = Draft(Study("line-4"), "burn")
    >>> draft.add("IF Ft >= 90 N THEN burn is severe")
    'R3'
    >>> len(draft.preview().cycles), draft.save("Limit of the drive").number
    (2, 4)
    """

    def __init__(self, study: Study, decision: str | None = None, base: Snapshot | None = None) -> None:
        self.study = study
        base = base or study.snapshot()
        self.decision = base.settings.page(decision)
        self._start_from(base)

    def _start_from(self, base: Snapshot) -> None:
        self.base, self.problem = base, base.pages[self.decision].problem
        self._done, self._undone = [base.pages[self.decision]], list[AppliedRules]()

        def judging(applied: AppliedRules) -> Snapshot:
            is_saved = applied is base.pages[self.decision]
            edited = base if is_saved else base.with_books({self.decision: applied.book})
            return self.study.as_of_today(edited)

        # Both are worked out when they are first needed, and shared with all forks.
        self._judging = lru_cache(maxsize=8)(judging)
        self._learning_cycles = cache(partial(PreviewCycles.learning, base, self.decision))

    @property
    def applied(self) -> AppliedRules:
        """The edited rules on the learning cycles."""
        return self._done[-1]

    @property
    def book(self) -> RuleBook:
        """The edited rules."""
        return self.applied.book

    @property
    def snapshot(self) -> Snapshot:
        """The version that saving would give, with its promise worked out again, as it would judge today."""
        return self._judging(self.applied)

    @property
    def unedited(self) -> Snapshot:
        """The version that the draft started from, as it judges today."""
        return self._judging(self._done[0])

    @property
    def dirty(self) -> bool:
        """Whether there is anything to save."""
        return not self.book.reads_like(self.base.all_books[self.decision])

    def bands(self, attribute: str | None = None, cycle: ChosenCycle = None) -> list[Bands]:
        """The verdict of the edited rules along one attribute, or along each that they test."""
        return page_bands(self.snapshot, self.decision, attribute, cycle)

    def move_limit(
        self, attribute: str, limit: Limit | float | str, value: float | str, cycle: ChosenCycle = None
    ) -> Edge:
        """Move a limit of the bands, in every rule that draws it. The verdict then changes at the edge given back.

        `limit` is a `Limit`, its value, or "check" or "stop". A move that would end elsewhere is refused.
        """
        name = self.problem.vocabulary.require(attribute)
        wanted = limit if isinstance(limit, Limit) else str(limit)
        book, edge = moved_book(self.snapshot, self.decision, name, wanted, str(value), cycle)
        self.apply(book)
        return edge

    def move_limits(self, moves: Sequence[tuple[str, str, str]], cycle: ChosenCycle = None) -> None:
        """Make several moves, each an attribute, a limit and a value. A later one may not undo an earlier."""
        tried = self.fork()
        placed = [(name, tried.move_limit(name, limit, value, cycle)) for name, limit, value in moves]
        for name, edge in placed[:-1]:
            (bands,) = tried.bands(name, cycle)
            if not any(limit.edge.is_at(edge) for limit in bands.limits):
                raise InputError(f"these moves push each other aside, and would end as {bands.text}")
        self.apply(tried.book)

    def add(self, text: str) -> str:
        """Add a typed rule, and give its id. Without a WEIGHT it is a hard bound."""
        self.apply(self.book.revised([*self.book.entries, replace(self.parse(text), id="")]))
        return self.book.entries[-1].id

    def change(self, rule_id: str, text: str) -> None:
        """Replace the text of a rule. It keeps its lock, and what else is not typed: note, instruction, weight."""
        old, typed = self.book.entry(rule_id), self.parse(text)
        weight = old.rule.weight if typed.rule.weight is None else typed.rule.weight
        written = typed.rule.written or (old.rule.written and weight is None)
        rule = replace(typed.rule, weight=weight, written=written, possible=old.rule.possible)
        locked, disabled = old.locked or typed.locked, old.disabled or typed.disabled
        note, instruction = typed.note or old.note, typed.instruction or old.instruction
        self._put(rule_id, rule=rule, note=note, instruction=instruction, locked=locked, disabled=disabled)

    def move_threshold(self, rule_id: str, position: int, value: float | str) -> None:
        """Give a new value to the condition at `position` in a rule."""
        entry = self.book.entry(rule_id)
        conditions = list(entry.rule.conditions)
        levels = self.problem.vocabulary.describe(conditions[position].attribute).levels
        fits = value in levels if levels else not isinstance(value, str) and math.isfinite(value)
        if not fits:
            raise InputError(f"`{value}` is not a value of `{conditions[position].attribute}`")
        conditions[position] = replace(conditions[position], value=value if levels else float(value))
        self._put(rule_id, rule=replace(entry.rule, conditions=tuple(conditions)))

    def delete(self, rule_id: str) -> None:
        """Remove a rule. Learning does not bring it back."""
        gone = self.book.entry(rule_id)
        self.apply(self.book.revised(entry for entry in self.book.entries if entry is not gone))

    def disable(self, rule_id: str, disabled: bool = True) -> None:
        """Switch a rule off, or on again."""
        self._put(rule_id, disabled=disabled)

    def lock(self, rule_id: str, locked: bool = True) -> None:
        """Have learning keep a rule as it is, or leave it to the learner again."""
        self._put(rule_id, locked=locked)

    def annotate(self, rule_id: str, note: str) -> None:
        """Put a note on a rule, in place of any other."""
        self._put(rule_id, note=note)

    def instruct(self, rule_id: str, instruction: str) -> None:
        """Say what the operator is to do when a rule fires. An empty text takes the instruction away."""
        self._put(rule_id, instruction=instruction)

    def parse(self, text: str) -> Entry:
        """Read a typed rule for this page, and change nothing."""
        entry = parse_rule(text, self.problem.vocabulary)
        if entry.rule.weight is not None and not self.book.form.has_weights:
            raise RuleError(f"this page is {self.book.kind}, and has no weights. Take the WEIGHT away")
        return entry

    def apply(self, book: RuleBook) -> None:
        """Make another book the edited one, as one step."""
        if book != self.book:
            self._done.append(AppliedRules(self.problem, book))
            self._undone.clear()

    def undo(self) -> bool:
        """Take back the last edit, and say whether there was one."""
        if len(self._done) == 1:
            return False
        self._undone.append(self._done.pop())
        return True

    def redo(self) -> bool:
        """Make the edit again that was last taken back, and say whether there was one."""
        if not self._undone:
            return False
        self._done.append(self._undone.pop())
        return True

    def fork(self) -> "Draft":
        """A copy on which to try an edit, or to compute in another thread."""
        fork = copy(self)
        fork._done, fork._undone = [self._done[0], self._done[-1]], []
        return fork

    def preview(self, since: "Draft | None" = None, cycles: PreviewCycles | None = None) -> Preview:
        """The effect of all edits, or of those since a fork; on the learning cycles, or on others."""
        before = since.snapshot if since else self.unedited
        return (cycles or self._learning_cycles()).preview(before, self.snapshot)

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
            message = message or some(rule_changes(self.base.pages[self.decision], self.applied), 3)
            self._start_from(self.study.commit(latest.with_books({self.decision: self.book}), kind, message))
        return self.base

    def fits(self, latest: Snapshot) -> bool:
        """Whether a newer version has left alone all that this draft rests on."""
        same_rules = self.base.all_books[self.decision] == latest.all_books.get(self.decision)
        same_cycles = latest.cases.fingerprint == self.base.cases.fingerprint
        return same_rules and same_cycles and latest.settings == self.base.settings

    def _put(self, rule_id: str, **changes: Any) -> None:
        old = self.book.entry(rule_id)
        self.apply(self.book.revised(replace(e, **changes) if e is old else e for e in self.book.entries))

    def _set_aside(self) -> Path:
        folder, number = self.study.folder / "rules", 1
        while (path := folder / f"{safe_name(self.decision)}.refused-{number}.txt").exists():
            number += 1
        store(path, self.applied.text().encode())
        return path
