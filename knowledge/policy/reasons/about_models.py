"""Reasons that lie in what a decision's rules say, or in a predicted or measured size and its tolerance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from knowledge.base.verdict import CHECK, OK, STOP, Verdict
from knowledge.base.wording import percent, rate_text
from knowledge.policy.findings import Finding, Reasons
from knowledge.policy.lives.past import Places
from knowledge.policy.outcomes import ClassOutcome, Prediction
from knowledge.policy.pages import left_open
from knowledge.policy.promise import NO_LIMIT, Promise, passing

CLASS_REASONS = Reasons[[ClassOutcome, Promise]]()
TARGET_REASONS = Reasons[[Prediction, Promise | None, Places]]()
"""A target without a tolerance has no promise."""
MEASURED_REASONS = Reasons[[Prediction, np.ndarray, np.ndarray]]()
"""They get each part's measured size, NaN where there is none, and whether that reading is queried."""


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


@TARGET_REASONS.giving(STOP)
def out_of_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction lies outside its tolerance."""

    def words(rows: np.ndarray) -> np.ndarray:
        return _outside(size, size.value, rows) + _gauges_part(size, rows, 0.0)

    if promise is None or promise.informed:
        yield Finding(f"{size.name} out of tolerance", size.risk > 0, words)


@TARGET_REASONS.giving(CHECK)
def nothing_predicted(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """Some learning parts were out of tolerance, and the predictor is no better than guessing the median."""
    if promise and not promise.informed:
        yield Finding(f"nothing was learned about {size.name}", np.ones(len(size.value), bool))


@TARGET_REASONS.giving(CHECK)
def no_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """The tolerance depends on a column, and none is given for the cycle's value."""
    target, file = size.settings.targets[size.name], size.settings.data.tolerances
    start = f"{size.name} has no tolerance for"
    cause = f"{start} this {target.by or ' and '.join(target.drawn_by)}"

    def words(rows: np.ndarray) -> list[str]:
        parts = places.described(target.drawn_by, rows)
        return [f"{start} {part}: add its row to {file}" if part else cause for part in parts]

    yield Finding(cause, size.own_tolerance < 0, words)


@TARGET_REASONS.giving(CHECK)
def near_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction is too near its tolerance for the escape rate to hold."""

    def words(rows: np.ndarray) -> np.ndarray:
        limit = " is near its limit (" + size.bands(rows) + size.gaps(size.value, rows, ", ", " away") + ")"
        chances = [
            f", with a {percent(chance)} chance of being out of tolerance" if chance >= 0.01 else ""
            for chance in size.chance_outside[rows].tolist()
        ]
        by_gauge = _gauges_part(size, rows, promise.threshold if promise else 0.0)
        return size.named(size.value, rows) + limit + np.array(chances, dtype=object) + by_gauge

    near = ~(size.chance_outside < size.settings.verdict.chance)
    if promise:
        near |= ~passing(size.risk, promise.threshold)
    yield Finding(f"{size.name} near its tolerance", near & (size.own_tolerance >= 0), words)


@TARGET_REASONS.giving(CHECK)
def cleared_only_by_gauge(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction would be too near its tolerance, were it not corrected by measured parts."""
    if (uncorrected := size.uncorrected) is None:
        return

    def words(rows: np.ndarray) -> np.ndarray:
        alone = size.shown(uncorrected, rows) + " by the sensors alone (" + size.bands(rows) + ")"
        return size.named(size.value, rows) + " by the gauge, but " + alone

    near = ~passing(size.risk_of(uncorrected), promise.threshold if promise else 0.0)
    yield Finding(f"{size.name}: the gauge and the sensors differ", near & (uncorrected != size.value), words)


@MEASURED_REASONS.giving(STOP)
def measured_outside(size: Prediction, measured: np.ndarray, queried: np.ndarray) -> Iterator[Finding]:
    """The cycle's own part was measured, and is out of tolerance."""
    cause, holds = f"{size.name} was measured out of tolerance", (size.risk_of(measured) > 0) & ~queried
    yield Finding(cause, holds, lambda rows: "the gauge reads " + _outside(size, measured, rows))


@MEASURED_REASONS.giving(CHECK)
def reading_is_queried(size: Prediction, measured: np.ndarray, queried: np.ndarray) -> Iterator[Finding]:
    """The cycle's own part was measured out of tolerance, and neither the sensors nor the last part agree."""

    def words(rows: np.ndarray) -> np.ndarray:
        read = "the gauge reads " + _outside(size, measured, rows)
        return read + ", but " + size.shown(size.value, rows) + " was expected: measure it again"

    yield Finding(f"a reading of {size.name} is queried", (size.risk_of(measured) > 0) & queried, words)


def _outside(size: Prediction, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`dia 0.004 mm, out of tolerance (-0.025 to 0) by 4 µm`"""
    limit = ", out of tolerance (" + size.bands(rows) + ")"
    return size.named(sizes, rows) + limit + size.gaps(sizes, rows, " by ")


def _gauges_part(size: Prediction, rows: np.ndarray, threshold: float) -> np.ndarray | str:
    """What the sensors alone say, for the cycles that they would leave below a risk."""
    if (uncorrected := size.uncorrected) is None:
        return ""
    words = ", going by the gauge's last readings (the sensors alone say " + size.shown(uncorrected, rows)
    is_behind = (size.risk_of(uncorrected) <= threshold) & (uncorrected != size.value)
    return np.where(is_behind[rows], words + ")", "")
