"""Checking a whole study: its rules, and whether they still fit its settings and cycles."""

from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import percent, some
from knowledge.evaluation.leaks import caveats
from knowledge.evaluation.rule_checks import Issue, check_rules
from knowledge.evaluation.track_record import OTHERWISE, RuleRecord, rule_records
from knowledge.models.applied_rules import AppliedRules
from knowledge.models.snapshot import Snapshot
from knowledge.study import Study
from knowledge.workflows.learn import CurrentState, current_state


def check(study: Study, progress: Progress = quiet) -> list[Issue]:
    """What is amiss in the latest version, the serious first."""
    snapshot = study.snapshot()
    issues = [issue for applied in snapshot.rules.values() for issue in check_rules(applied)]
    if snapshot.is_without_promises:
        message = f"version {snapshot.number} was learned before there were escape rates, and keeps none. Learn again."
        issues.append(Issue("no escape rate", message, True))
    issues += [Issue("flattered figures", caveat, False) for caveat in caveats(snapshot)]
    if changes := study.changed_settings():
        message = f"study.toml has changed since version {snapshot.number} was learned: {some(changes)}. Learn again."
        issues.append(Issue("settings changed", message, True))
    else:
        work = current_state(study, progress)
        if not work.is_learned:
            issues.append(Issue("new data", "the cycles have changed since the last `learn`", False))
        issues += [issue for name in snapshot.books for issue in falling_support(study, snapshot, work, name)]
    return sorted(issues, key=lambda issue: not issue.serious)


def falling_support(study: Study, snapshot: Snapshot, work: CurrentState, decision: str) -> list[Issue]:
    """The rules of a saved version that the newest cycles no longer bear out."""
    return [
        Issue(
            "falling support",
            _falling(record),
            True,
            decision,
            () if record.rule == OTHERWISE else (record.rule,),
        )
        for record in _recent(study, snapshot, work, decision)
        if record.falls
    ]


def _recent(study: Study, snapshot: Snapshot, work: CurrentState, decision: str) -> list[RuleRecord]:
    """The rules on the cycles not yet learned from; if there are none, on those that came last."""
    applied = snapshot.rules[decision]
    if waiting := rule_records(applied, work.snapshot.settings, work.snapshot.cases):
        return waiting
    for number in reversed(study.history.numbers()):
        version = study.history.version(number)
        if version.data != snapshot.cases.fingerprint:
            known = set(study.history.cases(version.data).ids)
            rows = [row for row, cycle in enumerate(snapshot.cases.ids) if cycle in known]
            earlier = Snapshot(snapshot.settings, snapshot.settings_text, snapshot.cases.take(rows))
            return rule_records(
                AppliedRules(earlier.problems[decision], applied.book), snapshot.settings, snapshot.cases
            )
    return []


def _falling(record: RuleRecord) -> str:
    now, before = record.now, record.before
    was = f", against {percent(before.confidence)} before" if before.covered else ""
    return f"{record.rule} is right on {now.support} of the {now.covered} newest cycles that it covers{was}"
