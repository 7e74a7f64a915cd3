"""Reasons that lie in what a decision's rules say."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from knowledge.base.verdict import CHECK, OK, STOP, Verdict
from knowledge.base.wording import percent, rate_text
from knowledge.policy.decisions import ClassOutcome
from knowledge.policy.findings import Finding
from knowledge.policy.pages import left_open
from knowledge.policy.promise import NO_LIMIT, Promise, passing
from knowledge.policy.reasons import Reasons

CLASS_REASONS = Reasons[[ClassOutcome, Promise]]()


@CLASS_REASONS.giving(STOP)
def written_stop(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """A stop rule that a person wrote fires. It never waits to be confirmed."""
    page = outcome.page
    if page.written.any():
        stops = page.written & ~(page.base.unions & (page.verdict_levels < STOP)).any(axis=1)
        for finding in _classes_of_level(outcome, promise, STOP):
            yield replace(finding.where(outcome.fires(stops)), at_once=True, by_person=True)


@CLASS_REASONS.giving(STOP)
def stop_class(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The class is marked stop."""
    return _classes_of_level(outcome, promise, STOP)


@CLASS_REASONS.giving(CHECK)
def check_class(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The class is marked check."""
    return _classes_of_level(outcome, promise, CHECK)


@CLASS_REASONS.giving(CHECK)
def nothing_learned(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The rules can't tell bad from good on held-out cycles. Only a person's rule can then stop the machine."""
    if not promise.informed:
        yield Finding(f"nothing was learned about {outcome.page.name}", np.ones(len(outcome.ranks), bool))


@CLASS_REASONS.giving(CHECK)
def no_class(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The rules give no class, or every classic rule that fires allows a class that is not ok."""
    page, cause = outcome.page, f"no rule for {outcome.page.name}"
    yield Finding(cause, outcome.ranks < 0, lambda _: f"{cause} covers this cycle")
    is_open = _uncleared(left_open(page.base, outcome.result, page.verdict_levels), outcome, promise)
    yield Finding(f"no fired rule says that {page.name} is ok", is_open)


@CLASS_REASONS.giving(CHECK)
def experts_rule_fires(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """A rule for a bad class that a person wrote, changed or locked fires, even if it is outvoted."""
    name, binding = outcome.page.name, outcome.page.binding
    words = partial(outcome.cite, f"the expert's rule for {name} fires", binding.nonzero()[0])
    yield Finding(f"{name}: the expert's rule fires", outcome.fires(binding), words, by_person=True)


@CLASS_REASONS.giving(CHECK)
def overruled_by_written_rule(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """A written rule overrules a learned stop, or a learned check that the escape rate depends on."""
    page, learned, given = outcome.page, outcome.result.scored, outcome.ranks
    if not page.written.any():
        return

    def words(rows: np.ndarray) -> list[str]:
        ids = np.array(page.ids, dtype=object)
        return [
            f"the learned rules say {page.name} is {page.labels[learned[row]]}, "
            f"and the written {', '.join(ids[outcome.result.fired[row] & page.written])} overrules them"
            for row in rows
        ]

    is_stop = np.array([verdict == Verdict.STOP for verdict in page.decision.strict_verdicts])
    overruled = (learned >= 0) & (given >= 0) & is_stop[learned] & ~is_stop[given]
    yield Finding(f"{page.name}: a stop is overruled", overruled, words)
    # The promise counts on every cycle that the learned rules flag, unless it allows for the clearing.
    flagged = (learned < 0) | (page.verdict_levels[learned] > OK)
    lowered = flagged & (given >= 0) & (page.verdict_levels[given] == OK)
    yield Finding(f"{page.name}: a check is overruled", _uncleared(lowered, outcome, promise), words)


@CLASS_REASONS.giving(CHECK)
def too_risky(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The cycle is too like the bad ones for the escape rate to hold."""
    page, form = outcome.page, outcome.page.base.form
    cause = f"{page.name} may be {page.feared_text}"

    def words(rows: np.ndarray) -> np.ndarray | str:
        if promise.threshold == -NO_LIMIT or not form.gives_chances:
            return f"{cause}: the rules can't rule that out at an escape rate of {rate_text(promise.rate)}"
        if form.measures_nearness:
            return _near_a_rule(outcome, promise, cause, rows)
        return _chance(outcome, rows)

    yield Finding(cause, _uncleared(~passing(outcome.risk, promise.threshold), outcome, promise), words)


@CLASS_REASONS.giving(CHECK)
def predictor_doubts(outcome: ClassOutcome, promise: Promise) -> Iterator[Finding]:
    """The predictor finds the cycle's inputs too like those of bad cycles for the escape rate to hold."""
    if promise.informed and outcome.predicted_risk is not None:
        cause = f"{outcome.page.name} may be {outcome.page.feared_text}"
        risky = _uncleared(~passing(outcome.predicted_risk, promise.limit), outcome, promise)
        yield Finding(cause, risky, partial(outcome.cite_drivers, cause))


def _uncleared(cycles: np.ndarray, outcome: ClassOutcome, promise: Promise) -> np.ndarray:
    """Those of some cycles whose check no written rule for good cycles lifts."""
    return cycles & ~outcome.fires(outcome.page.clearing) if promise.written_rules_clear else cycles


def _classes_of_level(outcome: ClassOutcome, promise: Promise, level: int) -> Iterator[Finding]:
    page = outcome.page
    for rank in (page.verdict_levels == level).nonzero()[0].tolist():
        claim, holds = f"{page.name} is {page.labels[rank]}", outcome.ranks == rank
        if not promise.informed:
            holds &= outcome.fires(page.binding & ~page.base.unions[:, rank + 1 :].any(axis=1))
        if np.count_nonzero(holds):
            naming = [index for index in page.witnesses if page.base.rules[index].rank == rank]
            yield Finding(claim, holds, partial(outcome.cite, claim, naming))


def _chance(outcome: ClassOutcome, rows: np.ndarray) -> np.ndarray:
    """`12 % chance that burn is severe`"""
    page, scores = outcome.page, outcome.result.scores[rows]
    chances, position = np.unique(scores[:, page.feared].sum(axis=1), return_inverse=True)
    texts = np.array([percent(each, 0 if each >= 0.095 else 1) for each in chances.tolist()], dtype=object)
    return (texts + f" chance that {page.name} is {page.feared_text}")[position]


def _near_a_rule(outcome: ClassOutcome, promise: Promise, claim: str, rows: np.ndarray) -> np.ndarray:
    """A claim with the rule whose margin the cycle is in, and the limits of that margin."""
    page, words = outcome.page, np.full(len(rows), claim, dtype=object)
    if margins := page.margins(promise):
        nearest = page.base.nearness(outcome.tested[rows])[:, list(margins)].argmax(axis=1)
        for position, (index, conditions) in enumerate(margins.items()):
            if (these := nearest == position).any():
                tests = outcome.evidence(conditions, rows[these])
                words[these] += f" (near {page.ids[index]}: " + tests + ")"
    return words
