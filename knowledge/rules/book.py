"""A decision's rule base with what the expert adds to it: ids, notes, locks and deletions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from drsa_expert.core.kinds import PLAIN, Kind, PageKind, PageTrial, kind_of
from drsa_expert.core.rules import Rule, logic
from features.tables import did_you_mean
from knowledge.base.errors import InputError


@dataclass(frozen=True)
class Entry:
    """A rule on a page, with its id and what the expert has done to it."""

    id: str
    rule: Rule
    edited: bool = False
    locked: bool = False
    disabled: bool = False
    note: str = ""
    instruction: str = ""
    """What the operator is to do when the rule fires. It has no part in the verdict."""

    @property
    def by_expert(self) -> bool:
        """Whether it is the expert's own, so that learning again keeps it as it is."""
        return self.rule.written or self.edited or self.locked or self.disabled

    @property
    def flags(self) -> list[str]:
        """The words that follow the rule in a rule file, in small letters."""
        states = {
            "possible": self.rule.possible,
            "written": self.rule.written,
            "edited": self.edited,
            "locked": self.locked,
            "off": self.disabled,
        }
        return [name for name, holds in states.items() if holds]


@dataclass(frozen=True)
class RuleBook:
    """A decision's rules, with their ids, notes, locks and deletions."""

    entries: tuple[Entry, ...] = ()
    intercepts: tuple[float, ...] | None = None
    note: str = ""
    retired: tuple[Entry, ...] = ()
    """Learned rules that the expert deleted or changed, which learning must not bring back."""
    next_id: int = 1
    since: int = 0
    """The version that last wrote the rule file, by which a save over someone else's is noticed."""
    otherwise: int | None = None
    """Set on a plain page: the class that holds where no rule fires."""
    reasons: dict[str, str] = field(default_factory=dict)
    """By id: why a rule came or went when the page was last learned."""
    trials: dict[Kind, PageTrial] = field(default_factory=dict)

    @property
    def form(self) -> PageKind:
        """All that depends on the kind of page."""
        return kind_of(self.intercepts, self.otherwise)

    @property
    def kind(self) -> Kind:
        """The name of its kind."""
        return self.form.name

    @property
    def active(self) -> list[Entry]:
        """The rules that are not switched off."""
        return [entry for entry in self.entries if not entry.disabled]

    def entry(self, rule_id: str) -> Entry:
        """A rule by its id, in any letter case."""
        for entry in self.entries:
            if entry.id == rule_id.upper():
                return entry
        raise InputError(f"no rule `{rule_id}`{did_you_mean(rule_id, [e.id for e in self.entries])}")

    def reads_like(self, other: "RuleBook") -> bool:
        """Whether both have the same rule text."""
        parts = ("entries", "intercepts", "otherwise", "note")
        return all(getattr(self, part) == getattr(other, part) for part in parts)

    def as_plain_page(self, otherwise: int) -> "RuleBook":
        """The book with a last line. On such a page a rule for good cycles can only be a written one."""
        entries = tuple(replace(entry, rule=PLAIN.fitted(entry.rule)) for entry in self.entries)
        return replace(self, entries=entries, otherwise=otherwise)

    def retyped(self, typed: "RuleBook") -> "RuleBook":
        """The book after its whole text was replaced by that of `typed`."""
        book = replace(self, intercepts=typed.intercepts, otherwise=typed.otherwise, note=typed.note)
        return book.revised(typed.entries)

    def revised(self, entries: Iterable[Entry]) -> "RuleBook":
        """The book after an edit, by function or by hand. An entry with no id, or an unknown one, is new."""
        known = {entry.id: entry for entry in self.entries}
        entries = list(entries)
        listed = {entry.id for entry in entries}
        # A rule that lost only its id is still the same rule.
        unlisted = {entry.rule: entry.id for entry in self.entries if entry.id not in listed}
        next_id, result = self.next_id, []
        for entry in entries:
            rule = tidy(entry.rule)
            old = known.get(entry.id) or known.get(unlisted.pop(rule, ""))
            if self._is_hard_bound(rule, is_new=old is None):
                rule = replace(rule, written=True, weight=None, possible=False)
            if old is None and (same := unlisted.pop(rule, None)):
                old = known[same]
            edited = not rule.written and (entry.edited or old is None or rule != old.rule)
            rule_id, next_id = (old.id, next_id) if old else (f"R{next_id}", next_id + 1)
            note, instruction = tidy_note(entry.note), " ".join(entry.instruction.split())
            result.append(Entry(rule_id, rule, edited, entry.locked, entry.disabled, note, instruction))
        present = {logic(entry.rule) for entry in result}
        gone = [Entry(e.id, e.rule) for e in (*self.retired, *self.entries) if not e.rule.written]
        retired = {logic(entry.rule): entry for entry in gone if logic(entry.rule) not in present}
        return replace(self, entries=tuple(result), retired=tuple(retired.values()), next_id=next_id)

    def _is_hard_bound(self, rule: Rule, *, is_new: bool) -> bool:
        """Whether a rule is applied after the learned ones, and not among them."""
        return self.form.fitted(rule).written or (rule.weight is None and (is_new or self.form.has_weights))


def tidy(rule: Rule) -> Rule:
    """The rule as its text reads back: the bounds on one attribute side by side, the lower one first."""
    order = list(dict.fromkeys(condition.attribute for condition in rule.conditions))
    conditions = sorted(
        rule.conditions, key=lambda c: (order.index(c.attribute), c.operator not in (">=", ">"))
    )
    return replace(rule, conditions=tuple(conditions), statistics=None, label=None)


def tidy_note(note: str) -> str:
    """A note as it reads back from comment lines."""
    return "\n".join(" ".join(line.split()) for line in note.splitlines() if line.strip())
