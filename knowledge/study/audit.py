"""Whether a version is fit for the line: its files, its rules, and how they do on the newest cycles."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from knowledge.analysis.evaluation.checks import OTHERWISE, Issue, RuleRecord, check_rules, rule_records
from knowledge.base.errors import InputError
from knowledge.base.files import Record, numbered_files, read_record
from knowledge.base.frames import read_frame_and_facts
from knowledge.base.wording import percent
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.study.history import read_each

if TYPE_CHECKING:
    from knowledge.study.study import Study


def damage(study: "Study") -> list[str]:
    """What is wrong with any file that the study has stored."""
    history, contents = study.history, study.contents
    versions, faults = history.readable()
    reads: list[tuple[Callable[[Any], object], Iterable[object]]] = [
        (contents.cases, {version.data for version in versions}),
        (contents.held_out, {name for version in versions for name in version.held_out.values()}),
        (contents.policy, [version for version in versions if version.policy]),
        (study.snapshot, [version.number for version in versions if not version.policy]),
        (read_frame_and_facts, numbered_files(study.folder / "added", ".parquet")),
        (partial(read_record, kind=Record), numbered_files(study.folder / "trials")),
    ]
    found = [*faults.values(), *history.release_faults()]
    for read, keys in reads:
        found += read_each(read, keys)[1].values()
    return list(dict.fromkeys(found))


def problems_of(study: "Study", snapshot: Snapshot) -> list[str]:
    """What speaks against releasing a version."""
    from knowledge.study.sources import read_learning_data  # Here, since it loads the readers of all files.

    today = None
    with suppress(InputError):  # Data that can't be read today says nothing against a saved version.
        cases = read_learning_data(study.folder, snapshot.settings, snapshot).cases()
        today = Snapshot(snapshot.settings, snapshot.settings_text, cases)
    issues = issues_of(study, snapshot, today, snapshot.pages.values())
    return [f"{issue.decision}: {issue.message}" for issue in issues if issue.serious]


def issues_of(
    study: "Study", saved: Snapshot, today: Snapshot | None, pages: Iterable[AppliedRules]
) -> list[Issue]:
    """What is amiss on some pages of a version, which may have been edited since. The serious come first."""
    issues = []
    for page in pages:
        if page.problem.name in saved.books:
            issues += check_rules(page)
            issues += _falling_support(study, saved, today, page.problem.name) if today else ()
        elif any(entry.by_expert for entry in page.book.active):
            # The limits of what is normal are meant to hold few cycles, so notes on them say nothing.
            issues += (issue for issue in check_rules(page) if issue.serious)
    return sorted(issues, key=lambda issue: not issue.serious)


def _falling_support(study: "Study", saved: Snapshot, today: Snapshot, decision: str) -> Iterator[Issue]:
    """The rules of a saved version that the newest of today's cycles no longer bear out."""
    if decision in saved.held_out and saved.held_out[decision].is_blank:
        return  # A page that has learned nothing claims nothing.
    applied = saved.rules[decision]
    not_learned = rule_records(applied, today.settings, today.cases)
    for record in not_learned or _on_last_learned(study, saved, applied):
        if record.falls:
            rule, now, before = record.rule, record.now, record.before
            message = f"{rule} is right on {now.support} of the {now.covered} newest cycles that it covers"
            message += f", against {percent(before.confidence)} before" if before.covered else ""
            yield Issue(message, True, decision, () if rule == OTHERWISE else (rule,))


def _on_last_learned(study: "Study", saved: Snapshot, applied: AppliedRules) -> list[RuleRecord]:
    """The rules on those of a version's cycles that the last earlier version with other cycles did not have."""
    versions = [version for version in study.history.readable()[0] if version.number <= saved.number]
    for name in dict.fromkeys(v.data for v in reversed(versions) if v.data != versions[-1].data):
        with suppress(InputError):
            known = set(study.contents.cases(name).ids)
            cases = saved.cases.take(np.flatnonzero([cycle in known for cycle in saved.cases.ids]))
            earlier = AppliedRules(Problem(saved.settings, cases, applied.problem.name), applied.book)
            return rule_records(earlier, saved.settings, saved.cases)
    return []
