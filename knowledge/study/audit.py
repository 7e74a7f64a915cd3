"""Whether a version is fit for the line: its files, its rules, and how they do on the newest cycles."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from knowledge.analysis.evaluation.rule_checks import OTHERWISE, Issue, RuleRecord, check_rules, rule_records
from knowledge.base.errors import InputError
from knowledge.base.wording import percent
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.study.history import read_each

if TYPE_CHECKING:
    from knowledge.study.study import Study


def damage(study: "Study") -> list[str]:
    """What is wrong with any file that a version or a release rests on."""
    versions, faults = study.history.readable()
    _, cases = read_each(study.contents.cases, {version.data for version in versions})
    _, risks = read_each(study.contents.held_out, {name for v in versions for name in v.held_out.values()})
    _, models = read_each(study.model, (version.number for version in versions))
    found = (
        *faults.values(),
        *study.history.release_faults(),
        *cases.values(),
        *risks.values(),
        *models.values(),
    )
    return list(dict.fromkeys(found))


def problems_of(study: "Study", snapshot: Snapshot) -> list[str]:
    """What speaks against releasing a version."""
    from knowledge.study.sources import read_learning_data  # Here, since it loads the readers of all files.

    issues = [issue for applied in snapshot.rules.values() for issue in check_rules(applied)]
    with suppress(InputError):  # Data that can't be read today says nothing against a saved version.
        cases = read_learning_data(study.folder, snapshot.settings, snapshot).cases()
        today = Snapshot(snapshot.settings, snapshot.settings_text, cases)
        issues += [
            issue for name in snapshot.books for issue in falling_support(study, snapshot, today, name)
        ]
    return [f"{issue.decision}: {issue.message}" for issue in issues if issue.serious]


def falling_support(study: "Study", saved: Snapshot, today: Snapshot, decision: str) -> Iterator[Issue]:
    """The rules of a saved version that the newest of today's cycles no longer bear out."""
    if decision in saved.held_out and saved.held_out[decision].is_blank:
        return  # A page that has learned nothing claims nothing.
    applied = saved.rules[decision]
    for record in rule_records(applied, today.settings, today.cases) or _on_last_learned(
        study, saved, applied
    ):
        if record.falls:
            rule, now, before = record.rule, record.now, record.before
            message = f"{rule} is right on {now.support} of the {now.covered} newest cycles that it covers"
            message += f", against {percent(before.confidence)} before" if before.covered else ""
            yield Issue("falling support", message, True, decision, () if rule == OTHERWISE else (rule,))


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
