"""Learning a decision's rules around what the expert has written, edited, locked and deleted."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from drsa_expert.classic.domlem import induce_classic
from drsa_expert.compact import induce_compact
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Rule, logic
from drsa_expert.limits import CLASSIC_ROWS
from drsa_expert.table import DecisionTable
from knowledge.base import limits
from knowledge.base.errors import InputError, RuleError
from knowledge.base.wording import count
from knowledge.language.book import Entry, RuleBook, shape, tidy, tidy_note
from knowledge.language.parsing import parse_rule
from knowledge.language.printing import rule_text
from knowledge.language.vocabulary import Vocabulary
from knowledge.models.applied_rules import classify, firing, rule_base
from knowledge.models.problem import Problem

Steps = Callable[[int, int], None] | None
_ALIKE = 0.5
"""Two rules of one shape are the same rule if they share this much of the cycles that either covers."""


def require_learnable(problem: Problem) -> None:
    decision, labelled = problem.decision, len(problem.rows)
    present = np.unique(problem.all_ranks[problem.rows])
    if len(present) < 2:
        found = f"only the class `{decision.classes[present[0]]}`" if len(present) else "no class"
        raise InputError(
            f"column `{decision.column}` gives the decision `{problem.name}` {found}. "
            "Rules need cycles of two classes or more: add some, or move the limits."
        )
    if not problem.attributes:
        raise InputError(f"the decision `{problem.name}` has no attribute to learn from; give it one")
    most = CLASSIC_ROWS if decision.method == "classic" else limits.COMPACT_ROWS
    if labelled > most:
        raise InputError(
            f"the decision `{problem.name}` has {count(labelled, 'cycle')}, and the {decision.method} method "
            f"takes up to {most:,}. Learn from a sample, or with the compact method."
        )
    for attribute in problem.vocabulary.attributes.values():
        nominal = attribute.preference == "nominal" and not attribute.levels
        if nominal and problem.cases.frame[attribute.name].nunique() > limits.CATEGORIES:
            raise InputError(
                f"`{attribute.name}` has more than {limits.CATEGORIES} different values, too many for `nominal`. "
                "Give it another preference."
            )


def induce(problem: Problem, table: DecisionTable, book: RuleBook, progress: Steps = None) -> RuleBase:
    """The rule base for some rows of the problem's whole table: the expert's rules, then the learned."""
    decision = problem.decision
    own = [_fitted(e.rule, table, decision.method == "compact") for e in book.active if e.by_expert]
    refused = [entry.rule for entry in book.retired] + [
        entry.rule for entry in book.entries if entry.by_expert
    ]
    standing = {logic(entry.rule) for entry in book.entries if not entry.by_expert}
    admit = _admission([rule for rule in refused if not rule.written], standing, table)
    if decision.method == "classic":
        base = induce_classic(
            table.project(problem.attributes), decision.consistency, decision.possible, progress
        )
        if not own and admit is None:
            return base
        return rule_base(table, [*own, *filter(admit, base.rules)], None)
    kept = [rule for rule in own if not rule.written]
    # A kept rule may use an attribute that the learner no longer gets.
    extra = {c.attribute for rule in kept for c in rule.conditions} - set(problem.attributes)

    def allowed(rule: Rule) -> bool:
        return not any(c.attribute in extra for c in rule.conditions) and (admit is None or admit(rule))

    base = induce_compact(
        _as_edited(problem, table, book).project([*problem.attributes, *extra]),
        max_rules=decision.max_rules,
        miss_costs=[decision.miss_costs.get(name, 1.0) for name in decision.classes],
        kept=kept,
        admit=allowed if extra or admit else None,
        progress=progress,
    )
    return rule_base(table, [*own, *base.rules[len(kept) :]], base.intercepts)


def _as_edited(problem: Problem, table: DecisionTable, book: RuleBook) -> DecisionTable:
    """The table with a bad class for the cycles that the expert has widened a rule to flag.

    On their own labels, the learner would outvote the edit with a heavier rule for the good class.
    """
    originals = {entry.id: entry.rule for entry in reversed(book.retired)}
    edits = [entry for entry in book.active if entry.edited and entry.id in originals]
    # After a change of method or of classes, the book's points no longer give chances.
    if not edits or len(book.intercepts or ()) != table.n_classes - table.ordered:
        return table
    chances = classify(rule_base(table, (e.rule for e in book.active), book.intercepts), table).scores
    ranks = table.ranks.copy()
    for entry in edits:
        union = entry.rule.union(table.n_classes)
        if problem.verdict_levels[union].all():
            now, before = firing(table, [entry.rule, originals[entry.id]]).T
            flagged = chances @ union >= problem.settings.verdict.chance
            ranks[now & ~before & flagged & ~union[ranks]] = entry.rule.rank
    return replace(table, ranks=ranks)


def relearn(problem: Problem, book: RuleBook, progress: Steps = None) -> RuleBook:
    base = induce(problem, problem.whole_table, book, progress)
    learned = base.rules[sum(entry.by_expert for entry in book.active) :]
    return with_new_rules(problem, book, [Entry("", rule) for rule in learned], base.intercepts)


def with_new_rules(
    problem: Problem, book: RuleBook, new: Iterable[Entry], intercepts: tuple[float, ...] | None
) -> RuleBook:
    """The book with new rules in place of all but the expert's own.

    A rule that comes back, even with a moved threshold, keeps its id and its note.
    """
    table, weighted = problem.whole_table, intercepts is not None
    entries = [replace(e, rule=_fitted(e.rule, table, weighted)) for e in book.entries if e.by_expert]
    own = {logic(entry.rule) for entry in entries}
    new = [replace(e, rule=_fitted(tidy(e.rule), table, weighted)) for e in new if logic(e.rule) not in own]
    earlier = [entry for entry in book.entries if not entry.by_expert]
    heirs, next_id = _heirs([entry.rule for entry in new], earlier, table), book.next_id
    for index, entry in enumerate(new):
        if heir := heirs.get(index):
            entries.append(replace(entry, id=heir.id, note=tidy_note(entry.note) or heir.note))
        else:
            entries.append(replace(entry, id=f"R{next_id}", note=tidy_note(entry.note)))
            next_id += 1
    present = {entry.id for entry in entries}
    notes = [_orphan(e, problem.vocabulary) for e in earlier if e.note and e.id not in present]
    note = "\n".join(filter(None, [book.note, *notes]))
    return replace(book, entries=tuple(entries), intercepts=intercepts, note=note, next_id=next_id)


def carried_over(book: RuleBook, old: Vocabulary, new: Vocabulary) -> RuleBook:
    """A book for `relearn`, in the words of changed settings. None of the expert's rules is dropped."""

    def translated(entry: Entry) -> Entry | None:
        label = old.classes[entry.rule.rank]
        try:
            if label not in new.classes:
                raise RuleError(f"no class `{label}`")
            rule = replace(entry.rule, rank=new.classes.index(label))
            read = parse_rule(rule_text(rule, replace(new, units=_shared_units(old, new))), new).rule
        except RuleError as error:
            if entry.by_expert:
                raise InputError(
                    f"your rule {entry.id} of `{old.decision}` no longer fits the settings: {error.problem}. "
                    "Delete the rule, or undo the change to study.toml."
                ) from None
            return None
        return replace(entry, rule=replace(rule, conditions=read.conditions, relation=read.relation))

    entries = [(entry, translated(entry)) for entry in book.entries]
    notes = [_orphan(entry, old) for entry, kept in entries if entry.note and not kept]
    return replace(
        book,
        entries=tuple(kept for _, kept in entries if kept),
        retired=tuple(filter(None, map(translated, book.retired))),
        note="\n".join(filter(None, [book.note, *notes])),
    )


def _shared_units(old: Vocabulary, new: Vocabulary) -> dict[str, str]:
    """Naming or unnaming a unit leaves a rule as it is; changing one does not."""
    return {name: unit for name, unit in old.units.items() if new.units.get(name)}


def _orphan(entry: Entry, vocabulary: Vocabulary) -> str:
    text = rule_text(replace(entry.rule, weight=None), vocabulary)
    return " ".join(f"On {entry.id}, no longer learned ({text}): {entry.note}".split())


def _fitted(rule: Rule, table: DecisionTable, weighted: bool) -> Rule:
    """A kept rule in the form that the method scores. A first weight is the log-odds that it adds."""
    if rule.written or not weighted:
        return replace(rule, weight=None)
    if rule.weight is not None:
        return rule
    record = rule_base(table, [rule], None).statistics[0]
    odds = (record.support + 1) / (record.covered - record.support + 1)
    return replace(
        rule, weight=max(0.1, round(math.log(odds * (record.negatives + 1) / (record.positives + 1)), 1))
    )


def _overlaps(rule: Rule, others: Sequence[Rule], table: DecisionTable) -> np.ndarray:
    """For each of the others: the cycles that both rules cover, over those that either does."""
    fired = firing(table, [rule, *others])
    both, either = fired[:, :1] & fired[:, 1:], fired[:, :1] | fired[:, 1:]
    return both.sum(axis=0) / np.maximum(either.sum(axis=0), 1)


def _admission(
    refused: Iterable[Rule], standing: set[tuple[object, ...]], table: DecisionTable
) -> Callable[[Rule], bool] | None:
    """The test that a learned rule is not a refused one come back, perhaps with a threshold moved."""
    by_shape: dict[tuple[object, ...], list[Rule]] = {}
    for rule in refused:
        by_shape.setdefault(shape(rule), []).append(rule)

    def admit(rule: Rule) -> bool:
        rivals = by_shape.get(shape(rule))
        if not rivals:
            return True
        if logic(rule) in map(logic, rivals):
            return False
        return logic(rule) in standing or _overlaps(rule, rivals, table).max() < _ALIKE

    return admit if by_shape else None


def _heirs(learned: Sequence[Rule], earlier: Sequence[Entry], table: DecisionTable) -> dict[int, Entry]:
    """For each learned rule that has one, the earlier entry that it continues."""
    unchanged = {(logic(entry.rule), entry.rule.possible): entry for entry in earlier}
    heirs = {}
    for index, rule in enumerate(learned):
        if entry := unchanged.pop((logic(rule), rule.possible), None):
            heirs[index] = entry
    by_shape: dict[tuple[object, ...], list[Entry]] = {}
    for entry in unchanged.values():
        by_shape.setdefault(shape(entry.rule), []).append(entry)
    for index, rule in enumerate(learned):
        if index not in heirs and (rivals := by_shape.get(shape(rule))):
            overlaps = _overlaps(rule, [entry.rule for entry in rivals], table)
            if overlaps.max() >= _ALIKE:
                heirs[index] = rivals.pop(int(overlaps.argmax()))
    return heirs
