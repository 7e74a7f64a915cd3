"""What a reader needs beside a decision's rules to get from a class to the verdict, and the promise in words."""

import math
from dataclasses import replace

from drsa_expert.core.rules import Rule
from knowledge.base.verdict import Verdict
from knowledge.base.wording import count, percent, rate_text
from knowledge.learning import normal_page
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.promise import NO_LIMIT, promise_sentence
from knowledge.policy.reasons import about_models
from knowledge.rules.printing import premise_text, quoted
from knowledge.settings.sections import NORMAL_PAGE


def rule_file_text(snapshot: Snapshot, decision: str, since: int | None = None) -> str:
    """A decision's rule file, as of the version `since` if that is not the book's own."""
    return snapshot.pages[decision].text(verdict_remarks(snapshot, decision), since)


def verdict_remarks(snapshot: Snapshot, decision: str) -> list[str]:
    """The lines of a rule file's header that lead from a class to the verdict."""
    remarks = ["Learned from simulated data."] if snapshot.settings.simulated else []
    if decision == NORMAL_PAGE:
        return [*remarks, *normal_page.remarks(snapshot.settings, snapshot.normal, snapshot.normal_book)]
    spec, applied = snapshot.settings.decisions[decision], snapshot.rules[decision]
    features = snapshot.settings.life_features
    tested = filter(features.__contains__, applied.base.table.position)
    remarks += [f"{name} is {features[name].meaning}." for name in tested]
    if spec.only_informs:
        classes = ", ".join(map(quoted, spec.classes))
        remarks.append(f"Classes, in no order: {classes}. They only inform, and have no part in the verdict.")
        return remarks
    marked = zip(spec.classes, spec.verdicts, strict=True)
    classes = ", ".join(f"{quoted(name)} ({verdict})" for name, verdict in marked)
    remarks.append(f"Classes, {'worst to best' if spec.ordered else 'in no order'}: {classes}.")
    promise, page, form = snapshot.promises[decision], applied.page, applied.book.form
    overrules, binds = (page.written & ~page.warns).any(), (page.binding & ~page.written).any()
    applies = {
        about_models.nothing_learned: not promise.informed,
        about_models.no_class: not form.gives_chances,
        about_models.experts_rule_fires: binds and (form.can_outvote or overrules),
        about_models.overruled_by_written_rule: overrules,
    }
    remarks += [f"Check also: {reason.__doc__}" for reason, holds in applies.items() if holds]
    if promise.informed:
        remarks += [f"Check also {limit}." for limit in check_limits(snapshot, decision)]
        if promise.written_rules_clear:
            remarks.append("A WRITTEN rule for good cycles lifts that check where it fires.")
        # The price is the whole version's, and has no place in one file.
        if Verdict.STOP in spec.strict_verdicts:
            remarks.append(promise_sentence({decision: promise}))
    return remarks


def margin_rules(snapshot: Snapshot, decision: str) -> dict[str, Rule]:
    """On a plain page, by id: each rule widened by the margin within which a cycle gets check."""
    page = snapshot.rules[decision].page
    margins = page.margins(snapshot.promises.get(decision)).items()
    return {page.ids[index]: replace(page.base.rules[index], conditions=wider) for index, wider in margins}


def check_limits(snapshot: Snapshot, decision: str) -> list[str]:
    """Where the escape rate turns an ok class into check, in words that follow "check"."""
    applied, threshold = snapshot.rules[decision], snapshot.promises[decision].threshold
    if threshold == -NO_LIMIT:
        return ["for every other cycle: the rules miss too many bad ones"]
    bad, rules = applied.page.feared_text, margin_rules(snapshot, decision).items()
    limits = [f"near {name}: IF {premise_text(rule, applied.problem.vocabulary)}" for name, rule in rules]
    if threshold < NO_LIMIT:
        limits.append(applied.book.form.threshold_text(threshold, decision, bad))
    if decision in snapshot.risk_predictors:
        limits.append(f"where the predictor finds the values too like those of {bad} cycles")
    return list(filter(None, limits))


def promise_reasons(snapshot: Snapshot) -> list[str]:
    """How the version's promise came about: a few sentences for each decision and target, and for the price."""
    lines = [f"{name}: {_promise_reason(snapshot, name)}" for name in snapshot.promises]
    if snapshot.price is not None:
        lines.append(
            f"In all, {percent(snapshot.price)} of the good parts don't get ok. That counts stops too, and checks for "
            "odd or missing values."
        )
    return lines


def _promise_reason(snapshot: Snapshot, name: str) -> str:
    promise = snapshot.promises[name]
    if not promise.informed:
        return "on cycles that it had not learned from, it could not tell bad parts from good ones."
    if not promise.bad_cycles:
        return "no bad part was there to try it on."
    worth, needed = int(promise.evidence + 1e-6), math.ceil(1 / promise.rate - 1)
    text = f"it was tried on {count(promise.bad_cycles, 'bad part')} that it had not learned from."
    if worth < 0.8 * promise.bad_cycles:
        text += f" Many of those are related, so they show only as much as {count(worth, 'separate one')}."
    if promise.escapes > promise.rate:
        text += f" It takes {needed:,} to show {rate_text(promise.rate)}, so the limit for ok lets none of them pass."
    else:
        text += f" The limit for ok lets fewer than {rate_text(promise.rate)} of them pass."
    if promise.good_not_ok is not None:
        text += f" That holds back {percent(promise.good_not_ok)} of the good parts."
    return text


def promise_change(old: Snapshot, new: Snapshot) -> str:
    """The promise of a snapshot, with that of an earlier one if it was another."""
    now, before = new.promise, old.promise
    return f"As before: {now}" if now == before else f"{now} Before: {before}"
