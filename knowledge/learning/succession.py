"""From one page of rules to the next: which rules keep their id and note, and why the others came or went."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import logic
from drsa_expert.lineage import Lineage, RuleChange, trace
from knowledge.base.errors import InputError, RuleError
from knowledge.learning.applied_rules import attributes_in, with_quantities
from knowledge.learning.problem import Problem
from knowledge.rules.book import Entry, RuleBook, tidy, tidy_note
from knowledge.rules.parsing import parse_rule
from knowledge.rules.printing import instruction_text, rule_text
from knowledge.rules.vocabulary import Vocabulary


def with_new_rules(problem: Problem, book: RuleBook, page: RuleBook) -> RuleBook:
    """The book with the rules of `page` in place of all but the expert's own.

    A rule that comes back, even with a moved threshold, keeps its id, its note and its instruction. One that
    takes another's place gets its instruction. What is left of those goes into the page's note.
    """
    weights = {logic(entry.rule): entry.rule.weight for entry in page.entries}
    entries = [
        replace(entry, rule=page.form.fitted(entry.rule, weights.get(logic(entry.rule))))
        for entry in book.entries
        if entry.by_expert
    ]
    own = {logic(entry.rule) for entry in entries}
    new = [replace(entry, rule=tidy(entry.rule)) for entry in page.entries if logic(entry.rule) not in own]
    earlier = [entry for entry in book.entries if not entry.by_expert]
    lineage, next_id = _lineage(problem, earlier, new) if book.entries else Lineage(), book.next_id
    for index, entry in enumerate(new):
        if index in lineage.continues:
            ancestor = earlier[lineage.continues[index]]
            note = tidy_note(entry.note) or ancestor.note
            instruction = entry.instruction or ancestor.instruction
            new[index] = replace(entry, id=ancestor.id, note=note, instruction=instruction)
        else:
            new[index] = replace(entry, id=f"R{next_id}", note=tidy_note(entry.note))
            next_id += 1
    gone = {index: entry for index, entry in enumerate(earlier) if index not in lineage.continues.values()}
    for index, change in lineage.went.items():
        if change.other is not None and not new[change.other].instruction:
            new[change.other] = replace(new[change.other], instruction=gone[index].instruction)
            gone[index] = replace(gone[index], instruction="")
    notes = [orphan_note(entry, problem.vocabulary) for entry in gone.values()]
    changed_kind = f"the page is {page.kind} now" if page.kind != book.kind else ""
    return replace(
        book,
        entries=(*entries, *new),
        intercepts=page.intercepts,
        otherwise=page.otherwise,
        note="\n".join(filter(None, [book.note, *notes])),
        next_id=next_id,
        trials=page.trials,
        reasons=dict(_reasons(problem, lineage, earlier, new, changed_kind)) if book.entries else {},
    )


def _lineage(problem: Problem, earlier: Sequence[Entry], new: Sequence[Entry]) -> Lineage:
    pages = [tuple(entry.rule for entry in entries) for entries in (earlier, new)]
    table = with_quantities(problem.whole_table, attributes_in([*pages[0], *pages[1]]))
    return trace(RuleBase(table, pages[0], ()), RuleBase(table, pages[1], ()))


def _reasons(
    problem: Problem, lineage: Lineage, earlier: Sequence[Entry], new: Sequence[Entry], changed_kind: str
) -> Iterator[tuple[str, str]]:
    """For each rule that came or went, its id and why."""
    left_out = problem.vocabulary.attributes.keys() - problem.attributes
    for index, change in lineage.came.items():
        if change.other is None:
            yield new[index].id, changed_kind or f"the cycles call for it: {_record(change)}"
        else:
            yield new[index].id, f"it takes the place of {earlier[change.other].id}"
    for index, change in lineage.went.items():
        if unused := [name for name in attributes_in([earlier[index].rule]) if name in left_out]:
            yield earlier[index].id, f"{unused[0]} is not among the inputs to learn from"
        elif change.other is not None:
            yield earlier[index].id, f"{new[change.other].id} takes its place"
        elif change.why == "wrong":
            yield earlier[index].id, f"it no longer holds: {_record(change)}"
        else:
            yield earlier[index].id, changed_kind or "the other rules do as well without it"


def _record(change: RuleChange) -> str:
    record = change.statistics
    return "" if record is None else f"right on {record.support:,} of the {record.covered:,} that it covers"


def carried_over(book: RuleBook, old: Vocabulary, new: Vocabulary) -> RuleBook:
    """A book to learn from again, in the words of changed settings. None of the expert's rules is dropped."""

    # Naming or unnaming a unit leaves a rule as it is; changing one does not.
    spelling = new.with_units({name: unit for name, unit in old.units.items() if new.units.get(name)})

    def translated(entry: Entry) -> Entry | None:
        label = old.classes[entry.rule.rank]
        try:
            if label not in new.classes:
                raise RuleError(f"no class `{label}`")
            conditions = [replace(c, attribute=new.require(c.attribute)) for c in entry.rule.conditions]
            rule = replace(entry.rule, conditions=tuple(conditions), rank=new.classes.index(label))
            read = parse_rule(rule_text(rule, spelling), new).rule
        except InputError as error:
            if entry.by_expert:
                problem = error.problem if isinstance(error, RuleError) else error
                raise InputError(
                    f"your rule {entry.id} of `{old.decision}` no longer fits the settings: {problem}. "
                    "Delete the rule, or undo the change to study.toml."
                ) from None
            return None
        return replace(entry, rule=replace(rule, conditions=read.conditions, relation=read.relation))

    entries = [(entry, translated(entry)) for entry in book.entries]
    notes = [orphan_note(entry, old) for entry, kept in entries if not kept]
    keeps_order = new.ordered and [name for name in new.classes if name in old.classes] == list(old.classes)
    otherwise = book.otherwise if keeps_order else None
    return replace(
        book,
        entries=tuple(kept for _, kept in entries if kept),
        retired=tuple(filter(None, map(translated, book.retired))),
        otherwise=None if otherwise is None else new.classes.index(old.classes[otherwise]),
        intercepts=book.intercepts if old.classes == new.classes and old.ordered == new.ordered else None,
        note="\n".join(filter(None, [book.note, *notes])),
    )


def orphan_note(entry: Entry, vocabulary: Vocabulary) -> str:
    """For the top of a page: the note and instruction of a rule that has gone. Empty if it had none."""
    text = rule_text(replace(entry.rule, weight=None), vocabulary)
    words = " ".join(f"{entry.note} {instruction_text(entry)}".split())
    return words and f"On {entry.id}, no longer learned ({text}): {words}"
