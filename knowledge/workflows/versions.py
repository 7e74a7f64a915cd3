"""The saved versions of a study: what one promises, what changed between two, and what is amiss in one."""

from dataclasses import dataclass
from itertools import pairwise

from knowledge.analysis.evaluation.differences import Difference, difference
from knowledge.analysis.evaluation.rule_checks import Issue, check_rules
from knowledge.analysis.evaluation.weaknesses import caveats
from knowledge.base.errors import InputError, RuleError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import RuleBook
from knowledge.study import Study, audit
from knowledge.study.version import Version
from knowledge.workflows.learn import CurrentState, current_state


@dataclass(frozen=True)
class ReleaseNotes:
    """A version's promise, and what speaks against it."""

    promise: str
    caveats: list[str]
    problems: list[str]
    """With any of these, `Study.release` refuses unless it is forced."""
    needs_approver: bool


def release_notes(study: Study, number: int) -> ReleaseNotes:
    """Check a saved version, and change nothing."""
    snapshot = study.snapshot(number)
    problems, needs_approver = audit.problems_of(study, snapshot), study.settings().require_approver
    return ReleaseNotes(snapshot.promise, list(caveats(snapshot)), problems, needs_approver)


def version_difference(study: Study, old: int, new: int) -> Difference:
    """The difference, in which each rule that came or went has the reason of the version that made it so."""
    before, after = study.snapshot(old), study.snapshot(new)
    reasons: dict[str, dict[str, str]] = {name: {} for name in after.books}
    between = [version for version in study.history.readable()[0] if old <= version.number <= new]
    for earlier, later in pairwise(between):
        for name in reasons.keys() & later.books.keys():
            was, now = ({e.id for e in each.books.get(name, RuleBook()).entries} for each in (earlier, later))
            reasons[name] |= {rule: _reason(later, name, rule) for rule in was ^ now}
    return difference(before, after, reasons)


def _reason(version: Version, decision: str, rule: str) -> str:
    if version.kind == "learn":
        return version.books[decision].reasons.get(rule, f"when version {version.number} was learned")
    return f"by {version.author}" if "edit" in version.kind else f"in the {version.kind} by {version.author}"


def check(study: Study, progress: Progress = quiet) -> list[Issue]:
    """What is amiss in the latest version and in the study's files, the serious first."""
    issues = [Issue("damaged file", fault, True) for fault in audit.damage(study)]
    try:
        snapshot = study.snapshot()
    except InputError as error:
        if isinstance(error, RuleError) or not issues:
            raise
        return issues
    issues += [issue for applied in snapshot.rules.values() for issue in check_rules(applied)]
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
    return list(audit.falling_support(study, snapshot, work.snapshot, decision))
