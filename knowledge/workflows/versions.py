"""The saved versions of a study: restoring one, what changed between two, and what is amiss in one."""

from itertools import pairwise

from knowledge.analysis.evaluation.checks import Issue, caveats
from knowledge.analysis.evaluation.differences import Difference, difference
from knowledge.base.errors import InputError, RuleError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.rules.book import RuleBook
from knowledge.study import Study, audit
from knowledge.study.version import Version
from knowledge.workflows.learn import current_state


def restore(study: Study, number: int, message: str = "") -> str:
    """Save an earlier version again as the newest. Gives what to tell the user."""
    heads, new = study.history.heads(), study.restore(number, message).number
    unmerged = f" It replaces versions {some(heads)} of different clones, unmerged." if heads[1:] else ""
    path = study.settings_before(new)
    kept = f" Your unlearned changes to study.toml are kept in {path.name}." if path.exists() else ""
    return f"Restored version {number} as version {new}.{unmerged}{kept}"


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
    issues = [Issue(fault, True) for fault in audit.damage(study)]
    try:
        snapshot, changes = study.snapshot(), study.changed_settings()
        work = None if changes else current_state(study, progress)
    except InputError as error:
        if isinstance(error, RuleError) or not issues:
            raise
        return issues
    if changes:
        message = f"study.toml has changed since version {snapshot.number} was learned: {some(changes)}. Learn again."
        issues.append(Issue(message, True))
    issues += audit.issues_of(study, snapshot, work.snapshot if work else None, snapshot.pages.values())
    issues += [Issue(caveat, False) for caveat in caveats(snapshot)]
    if work and not work.is_learned:
        issues.append(Issue("the cycles have changed since the last `learn`", False))
    return issues
