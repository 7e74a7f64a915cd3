"""Which rules go on the page. Gains and worths are twice a change of the log likelihood."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from drsa_expert.compact.drafts import Draft
from drsa_expert.compact.evidence import rules_supported
from drsa_expert.compact.page import Page
from drsa_expert.compact.teacher import second_opinion

EXTRA_ROUNDS = 12
"""Rounds on the true classes alone. They may overfill the page, and the weakest rules then leave."""

_TEACHER_SHARE = 0.25
_GUIDED_RIDGE = 5.0
"""Above the final one: held-back weights leave room for a second witness of the same effect."""
_RIDGE = 3.0
_DAMPING = 6.0
"""Added to a rule's curvature, so that a few cases can't promise a large gain."""
_DISCOUNT = 0.68
"""What is left of a rule's gain with each further condition: the best of many long rules is mostly luck."""
_NEW_COLUMN = 0.85
"""What is left of a gain for each condition on a column that the page has not used yet."""
_NEW_QUANTITY = 0.7
"""The same for a derived quantity, which is one of many that were tried."""
_FOR_BETTER = 0.9
"""What is left of the gain of a rule for better classes: a fault is explained by the rules that point to it."""
_CONDITION_PRICE = 0.2
_CONCLUSIONS_PER_ROUND = 4

# The least gain of a new rule, at each stage
_SKETCH_GAIN = 1.0
_GUIDED_GAIN = 0.4
_UNGUIDED_GAIN = 4.0
_NEWCOMER_GAIN = 5.0
_GAIN_PER_LOSS = 0.5
"""The noisier the classes, the more a rule gains by luck."""

# The least worth of a rule that stays
_WORTH = 1.4
_WORTH_PER_CASE = 0.001
_SENIORITY = 4.0
"""The factor on the worth of a rule from an earlier page."""
_SETTLE = 3
_BACK = 0

Tick = Callable[[], None]


def select(page: Page, most: int, tick: Tick) -> None:
    """Put up to `most` rules on an empty page. `tick` is called in each of up to `most + EXTRA_ROUNDS` rounds."""
    _guide(page)
    extend(page, most, _GUIDED_GAIN, tick)
    for _ in range(_BACK):
        _regrow(page)
    page.fit.aim(page.labels, _RIDGE * page.unit)
    _prune(page, most)
    extend(page, EXTRA_ROUNDS, _UNGUIDED_GAIN, tick)
    _finish(page, most)


def revise(page: Page, earlier: Sequence[Draft], most: int, tick: Tick) -> None:
    """Like `select`, but from an earlier page's rules: they stay and move only as the cases ask."""
    page.fit.aim(page.labels, _RIDGE * page.unit)
    for draft in earlier:
        if draft.conclusion in page.conclusions and page.accepts(draft):
            page.add(draft)
    page.drop_weightless()
    _settle(page)
    extend(page, most + EXTRA_ROUNDS, _NEWCOMER_GAIN, tick)
    _finish(page, most)


def sketch(page: Page, rounds: int) -> None:
    """Put the first few rules on an empty page: enough to tell which columns matter."""
    _guide(page)
    extend(page, rounds, _SKETCH_GAIN, lambda: None, False)


def _guide(page: Page) -> None:
    opinion = second_opinion(page.grid, page.labels, page.counts)
    page.fit.aim(page.labels + _TEACHER_SHARE * (opinion - page.labels), _GUIDED_RIDGE * page.unit)


def extend(page: Page, rounds: int, least_gain: float, tick: Tick, settle=True) -> None:
    """Add the best rule, round by round. Only the conclusions that last promised most are searched."""
    fit = page.fit
    promise = np.full(len(page.conclusions), np.inf)
    for done in range(rounds):
        tick()
        if len(page.rules) <= 3 * fit.n_splits and (abs(fit.yes - page.truth) < 0.5).all():
            return  # A few rules tell all there is.
        tried = np.argsort(-promise, kind="stable")[: _CONCLUSIONS_PER_ROUND if done else None]
        promise[tried] = 0.0
        promise = promise * 1.05 + 0.1  # Every conclusion gets its turn again.
        favour = _favour(page)
        found = {index: page.search(page.conclusions[index], favour, _DAMPING * page.unit) for index in tried}
        drafts = {index: draft for index, draft in found.items() if draft}
        if not drafts:
            return
        gains = _gains(page, list(drafts.values()), favour)
        promise[list(drafts)] = np.maximum(gains, 0.1)
        if gains.max() < least_gain + _GAIN_PER_LOSS * fit.loss / len(page.table):
            return
        page.add(list(drafts.values())[gains.argmax()])
        if settle and _SETTLE & 1:
            page.settle(len(page.rules) - 1)
        page.drop_weightless()


def _regrow(page):
    for old in list(page.rules):
        if old in page.rules:
            favour = _favour(page)
            page.remove(page.rules.index(old))
            new = page.search(old.conclusion, favour, _DAMPING * page.unit) or old
            page.add([old, new][_gains(page, [old, new], favour).argmax()])
    page.drop_weightless()


def _favour(page: Page) -> np.ndarray:
    """For each column, what is left of a rule's gain if it has a condition on that column."""
    favour = np.array([_NEW_QUANTITY if each.derivation else _NEW_COLUMN for each in page.table.attributes])
    favour[[column for draft in page.rules for column in draft.columns]] = 1.0
    return _DISCOUNT * favour


def _gains(page: Page, drafts: list[Draft], favour: np.ndarray) -> np.ndarray:
    splits, signs = np.array([d.conclusion.split for d in drafts]), np.array([d.signs for d in drafts])
    gains = page.fit.gains(splits, signs, _DAMPING * page.unit) / page.unit
    for index, draft in enumerate(drafts):
        side = _FOR_BETTER if page.table.ordered and draft.conclusion.sign > 0 else 1.0
        discount = side * math.prod(favour[draft.columns]) / _DISCOUNT
        gains[index] = discount * (gains[index] - _CONDITION_PRICE * len(draft.cuts))
    return gains


def _finish(page: Page, most: int) -> None:
    _prune(page, most)
    if _SETTLE & 2:
        _settle(page)
    # Noise also yields gains, but no rule that stands out on its own.
    _prune(page, min(most, rules_supported(page)))


def _settle(page: Page) -> None:
    for index in range(len(page.rules)):
        page.settle(index)


def _prune(page: Page, most: int) -> None:
    """Drop the weakest rule until few enough are left, and each is worth its place."""
    least_worth = _WORTH * page.unit + _WORTH_PER_CASE * len(page.table)
    page.drop_weightless()
    while page.rules:
        factors = [_DISCOUNT ** (len(d.cuts) - 1) * (_SENIORITY if d.inherited else 1.0) for d in page.rules]
        worths = page.fit.worth() * factors
        if len(page.rules) <= most and worths.min() >= least_worth:
            return
        page.remove(int(worths.argmin()))
        page.drop_weightless()
