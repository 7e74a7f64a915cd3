"""Bringing together the work of two clones of a study that have both saved.

Every version of both stays in the history. A new one on top of them takes the cycles, settings and learned rules
of the clone that learned last, and the edits that people made in either.
"""

from dataclasses import replace

from drsa_expert.core.rules import logic
from knowledge.base.errors import InputError
from knowledge.base.wording import listed
from knowledge.learning.snapshot import Snapshot
from knowledge.learning.succession import carried_over, orphan_note
from knowledge.rules.book import Entry, RuleBook
from knowledge.study import transaction
from knowledge.study.history import History
from knowledge.study.study import Study
from knowledge.study.version import Version

_LEARNING = ("learn", "import", "restore")


def merge_clones(study: Study, message: str = "") -> tuple[Snapshot, list[str]]:
    """Save a version that joins all clones' latest ones. Also gives what the user should look at."""
    with transaction.locked(study.folder):
        heads = study.history.heads()
        if len(heads) < 2:
            raise InputError(f"{study.folder} has one line of versions, so there is nothing to merge")
        lines = [_ancestry(study.history, head) for head in heads]
        shared = set.intersection(*({version.number for version in line} for line in lines))
        ancestor = study.snapshot(max(shared)) if shared else None

        def last_learned(line: list[Version]) -> tuple[object, ...]:
            own = [v.time for v in line if v.number not in shared and v.kind in _LEARNING]
            return bool(own), max(own, default=line[0].time)

        first, *others = sorted(lines, key=last_learned, reverse=True)
        merged, remarks = study.snapshot(first[0].number), list[str]()
        for line in others:
            other = study.snapshot(line[0].number)
            books, whose = {}, f"version {other.number}"
            for name, edited in other.all_books.items():
                if name in merged.all_books:
                    books[name], clashes = edits_redone(name, ancestor, other, edited, merged, whose)
                    remarks += [f"{name}: {clash}" for clash in clashes]
                else:
                    remarks.append(f"`{name}` is a decision in one clone only. Its rules stay in {whose}.")
            merged = merged.with_books(books)
            if last_learned(line)[0]:
                remarks.append(
                    f"Both clones have learned. Version {first[0].number} gave the settings and the cycles; "
                    f"learn again to take in those of {whose}."
                )
        message = message or f"Brought together versions {listed([str(head) for head in heads])}"
        return study.replace_with(merged, "merge", message, keep_settings=True), remarks


def _ancestry(history: History, head: int) -> list[Version]:
    """A version, and all that it was built on, the newest first."""
    files, line = history.files(), []
    wanted = {files[head].stem}
    for version in reversed(history.readable()[0]):
        if files[version.number].stem in wanted:
            line.append(version)
            wanted.update(version.parents)
    return line


def edits_redone(
    decision: str, start: Snapshot | None, source: Snapshot, edited: RuleBook, onto: Snapshot, whose: str
) -> tuple[RuleBook, list[str]]:
    """The rules of `onto`, with the edits that lead from `start` to `edited`, a page for the study of `source`.

    Where both sides changed one rule, both forms stay, and the worse verdict wins. Also gives a remark on each such
    rule, in which `whose` names the edits.
    """
    words = onto.pages[decision].problem.vocabulary
    before = RuleBook()
    if start and decision in start.all_books:
        before = carried_over(start.all_books[decision], start.pages[decision].problem.vocabulary, words)
    theirs = carried_over(edited, source.pages[decision].problem.vocabulary, words)
    mine, old = onto.all_books[decision], {entry.id: entry for entry in before.entries}
    entries, clashes = {entry.id: entry for entry in mine.entries}, []
    added, notes = list[Entry](), [*mine.note.splitlines(), *theirs.note.splitlines()]
    for entry in theirs.entries:
        earlier, own = old.get(entry.id), entries.get(entry.id) if entry.id in old else None
        if entry in (earlier, own):
            continue
        twin = next((each for each in entries.values() if logic(each.rule) == logic(entry.rule)), None)
        if own and earlier and (own is twin or not entry.by_expert or not _was_edited(earlier, own)):
            entries[entry.id] = _with_changes(earlier, own, entry)
        elif twin:
            entries[twin.id] = _with_changes(Entry("", twin.rule), twin, entry)
        elif entry.by_expert:
            weight = entry.rule.weight if mine.form.has_weights else None
            added.append(replace(entry, id="", rule=replace(entry.rule, weight=weight)))
            if earlier:
                clashes.append(f"{entry.id} was changed on both sides. Its form in {whose} is a new rule.")
        elif orphan := orphan_note(entry, words):
            notes.append(orphan)
            clashes.append(f"{entry.id} is no longer a rule. Its notes from {whose} are atop the page.")
    deleted = {logic(e.rule) for e in theirs.retired} - {logic(e.rule) for e in before.retired}
    present = {entry.id for entry in theirs.entries}
    for gone in (entry for entry in before.entries if entry.id not in present and entry.id in entries):
        if gone.by_expert or logic(gone.rule) in deleted:
            if _was_edited(gone, entries[gone.id]):
                clashes.append(f"{gone.id} was changed on one side and deleted in {whose}. It stays.")
            else:
                del entries[gone.id]
    book = replace(mine, note="\n".join(dict.fromkeys(notes)), next_id=max(mine.next_id, theirs.next_id))
    return book.revised([*entries.values(), *added]), clashes


def _was_edited(earlier: Entry, now: Entry) -> bool:
    """Whether a person, and not the learner, has changed what a rule says."""
    return now.by_expert and now.rule != earlier.rule


def _with_changes(earlier: Entry, mine: Entry, theirs: Entry) -> Entry:
    """My form of a rule, with each part that they changed and I didn't."""
    parts = ("locked", "disabled", "instruction")
    flags = {part: getattr(theirs, part) for part in parts if getattr(theirs, part) != getattr(earlier, part)}
    notes = [each.note for each in (mine, theirs) if each.note != earlier.note] or [earlier.note]
    rule = mine.rule
    if _was_edited(earlier, theirs) and not _was_edited(earlier, mine):
        weighted_alike = (theirs.rule.weight is None) == (mine.rule.weight is None)
        rule = theirs.rule if weighted_alike else replace(theirs.rule, weight=mine.rule.weight)
    return replace(mine, rule=rule, note="\n".join(dict.fromkeys(filter(None, notes))), **flags)
