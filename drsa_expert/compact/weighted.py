"""Learning a weighted page: which rules go on it. Gains and worths are twice a change of the log likelihood."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from drsa_expert.compact.page import DraftPage, DraftRule
from drsa_expert.core.kernels import Report
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Admit, Rule
from drsa_expert.table import DecisionTable

_MAX_RULES = 38
_EXTRA_ROUNDS = 12
"""Rounds after the guided stage. They may overfill the page, and the weakest rules then leave."""
_LEAST_WEIGHT = 0.1
_CERTAIN = 10.0
"""A kept weight counts up to this while learning; beyond it, its few wrong cases would drown the loss."""

_MANY_CASES = 600
"""Below this, `_caution` falls with the square root of the number of cases."""
_TEACHER_SHARE = 0.3
"""How far the guided stage moves each label toward the second opinion."""
_BETTER_TEACHER_SHARE = 0.4
_LUCK_PER_CONDITION = 1.5
"""By about this much, each condition makes the loss on the learning cases look smaller than it is."""
_GUIDED_RIDGE = 5.0
"""Above the final one: held-back weights leave room for a second witness of the same effect."""
_RIDGE = 3.0
"""The strength of the penalty on the final weights."""
_NOISY = 0.5
"""The loss on a case from which that penalty counts in full."""
_DAMPING = 5.0
"""Added to a rule's curvature, so that a few cases can't promise a large gain."""
_DISCOUNT = 0.85
"""What is left of a rule's gain with each further condition: the best of many long rules is mostly luck."""
_NEW_COLUMN = 0.85
"""What is left of a gain for each condition on a column that the page has not used yet."""
_NEW_QUANTITY = 0.8
"""The same for a derived quantity, which is one of many that were tried."""
_FOR_BETTER = 0.85
"""What is left of the gain of a rule for the better classes."""
_BACKWARDS = 0.7
"""The further share that it loses as it comes to cover every case."""
_CONDITION_PRICE = 1.0
"""What each further condition costs besides, per unit of loss on a case: the more noise, the more luck."""
_BREADTH = 4
"""How many conclusions are searched in a round."""
_SKETCH_BREADTH = 2

# The least gain of a new rule, at each stage
_SKETCH_GAIN = 1.0
_GUIDED_GAIN = 0.3
_UNGUIDED_GAIN = 4.0
_NEWCOMER_GAIN = 4.5
_GAIN_PER_LOSS = 0.5
"""The noisier the classes, the more a rule gains by luck."""

# The least worth of a rule that stays
_WORTH = 0.9
_WORTH_PER_CASE = 0.001
_WORTH_DISCOUNT = 0.7
"""What is left of a rule's worth with each further condition."""
_SENIORITY = 2.5
"""The factor on the worth of a rule from an earlier page."""
_EVIDENCE_PER_RULE = 2.0


class PageOptions(NamedTuple):
    """What the caller asks of a page of either kind. `induce_page` explains them."""

    kept: Sequence[Rule]
    admit: Admit | None
    max_rules: int | None
    costs: np.ndarray

    def cost_intercepts(self, ordered: bool) -> np.ndarray:
        """What the costs of a miss add to the starting values of a weighted page."""
        return np.diff(np.log(self.costs)) if ordered else np.log(self.costs)


def induce_weighted(
    table: DecisionTable,
    options: PageOptions,
    report: Report,
    start: Sequence[Rule] = (),
    shrinkage: float = 1.0,
) -> RuleBase:
    """A page of weighted rules, with its numbers as they are printed.

    The rules of `start` stay while they hold, and change only as far as the cases ask. `shrinkage` is a factor on
    the learned points, for pages that prove too sure.
    """
    kept = [_with_weight(rule, table) for rule in options.kept]
    most = max(0, (_MAX_RULES if options.max_rules is None else options.max_rules) - len(kept))
    scoring = [replace(rule, weight=min(rule.weight or 0.0, _CERTAIN)) for rule in kept if not rule.written]
    given = RuleBase(table, tuple(scoring), ())
    # Dividing here lets the kept weights come out of the shrinking as they went in.
    page = DraftPage(table, given.fire(table.values) @ given.rule_points / shrinkage, options.admit)
    page.outside = list(page.drafts(scoring))
    rounds = count()

    def tick() -> None:
        report(next(rounds) / (most + _EXTRA_ROUNDS))

    if earlier := list(page.drafts(sorted(start, key=lambda rule: -(rule.weight or 0.0)))):
        for draft in filter(page.accepts, earlier):
            page.add(draft)
        _release(page)
        page.drop_weightless()
        _settle(page)
        _extend(page, most + _EXTRA_ROUNDS, _NEWCOMER_GAIN, tick)
    else:
        _guide(page)
        _extend(page, most, _GUIDED_GAIN, tick)
        _release(page)
        _prune(page, most)
        _extend(page, _EXTRA_ROUNDS, _UNGUIDED_GAIN, tick)
    _finish(page, most)

    weights = [max(_LEAST_WEIGHT, _short(shrinkage * weight)) for weight in page.fit.rule_weights]
    rules = list(map(page.printed, page.rules, weights))
    rules.sort(key=lambda rule: (rule.relation in (">=", "!="), rule.rank, -(rule.weight or 0.0)))
    intercepts = shrinkage * page.intercepts + options.cost_intercepts(table.ordered)
    return RuleBase(table, (*kept, *rules), tuple(map(_short, intercepts)))


def sketch(page: DraftPage, rounds: int) -> DraftPage:
    """Put a few more rules on a page, quickly: enough to tell which columns matter."""
    _guide(page)
    _extend(page, rounds, _SKETCH_GAIN, lambda: None, quick=True)
    return page


def _with_weight(rule: Rule, table: DecisionTable) -> Rule:
    """A kept rule for a weighted page. Its first weight is the log-odds that it adds."""
    if rule.written or rule.weight is not None:
        return rule
    record = RuleBase(table, (rule,), intercepts=()).statistics[0]
    odds = (record.support + 1) / (record.covered - record.support + 1)
    log_odds = math.log(odds * (record.negatives + 1) / (record.positives + 1))
    return replace(rule, weight=max(_LEAST_WEIGHT, _short(log_odds)))


def _short(number: float) -> float:
    return round(float(number), 1) + 0.0  # Adding zero turns -0.0 into 0.0.


def _caution(page: DraftPage) -> float:
    """The factor on the ridges, the damping and the price of a condition. A short table can't afford them whole."""
    return page.unit * min(1.0, math.sqrt(len(page.table) / _MANY_CASES))


def _guide(page: DraftPage) -> None:
    """From now on, fit the page to a blend of the labels and the second opinion."""
    page.fit.aim(page.blend(_TEACHER_SHARE), _GUIDED_RIDGE * _caution(page))


def _release(page: DraftPage) -> None:
    """From now on, fit the page to the labels. The second opinion keeps a share only if it beats the rules."""
    page.fit.aim(page.labels, _RIDGE * _caution(page))
    # Where rules are seldom wrong, a strong ridge would only make the page say each thing twice.
    ridge = page.fit.ridge * min(1.0, math.sqrt(page.fit.loss / len(page.table) / _NOISY))
    own_loss = page.fit.loss + _LUCK_PER_CONDITION * sum(len(draft.box) for draft in page.rules)
    chances = (page.opinion * page.labels).sum(axis=1)
    outdone = -page.table.counts @ np.log(chances + 0.001) < own_loss
    page.fit.aim(page.blend(_BETTER_TEACHER_SHARE) if outdone else page.labels, ridge)


def _extend(
    page: DraftPage, rounds: int, least_gain: float, tick: Callable[[], None], quick: bool = False
) -> None:
    """Add the best rule, round by round. Only the conclusions that last promised most are searched."""
    fit = page.fit
    breadth = _SKETCH_BREADTH if quick else _BREADTH
    promise = np.full(len(page.conclusions), np.inf)
    for done in range(rounds):
        tick()
        if len(page.rules) <= 3 * fit.n_splits and (abs(fit.yes - page.truth) < 0.5).all():
            return  # A few rules tell all there is.
        tried = np.argsort(-promise, kind="stable")[: breadth if done else None]
        promise[tried] = 0.0
        promise = promise * 1.05 + 0.1  # Every conclusion gets its turn again.
        favour, noise = _favour(page), fit.loss / len(page.table)
        price, damping = _CONDITION_PRICE * noise * _caution(page), _DAMPING * _caution(page)
        found = {index: page.search(page.conclusions[index], favour, damping, price) for index in tried}
        drafts = {index: draft for index, draft in found.items() if draft}
        if not drafts:
            return
        gains = _gains(page, list(drafts.values()), favour, price)
        promise[list(drafts)] = np.maximum(gains, 0.1)
        if gains.max() < least_gain + _GAIN_PER_LOSS * noise:
            return
        page.add(list(drafts.values())[gains.argmax()])
        if not quick:
            page.settle(len(page.rules) - 1)
        page.drop_weightless()


def _favour(page: DraftPage) -> np.ndarray:
    """For each column, what is left of a rule's gain if it has a condition on that column."""
    favour = np.array([_NEW_QUANTITY if each.derivation else _NEW_COLUMN for each in page.table.attributes])
    favour[[column for draft in page.rules for column in draft.columns]] = 1.0
    return _DISCOUNT * favour


def _gains(page: DraftPage, drafts: list[DraftRule], favour: np.ndarray, price: float) -> np.ndarray:
    """What each rule would gain once all weights have adjusted, discounted as the search does."""
    splits, signs = np.array([d.conclusion.split for d in drafts]), np.array([d.signs for d in drafts])
    gains = page.fit.gains(splits, signs, _DAMPING * _caution(page))
    for index, draft in enumerate(drafts):
        discount = _side(page, draft) * math.prod(favour[column] for column in draft.columns)
        gains[index] = discount * gains[index] - price * (len(draft.box) - 1)
    return gains / (_DISCOUNT * page.unit)


def _side(page: DraftPage, draft: DraftRule) -> float:
    """What is left of a rule's gain and worth for the side that it argues for.

    A fault is explained by the rules that point to it. A broad rule for the better classes says the same
    backwards, as a list of all that is not wrong.
    """
    for_better = page.table.ordered and draft.conclusion.sign > 0
    return _FOR_BETTER * (1 - _BACKWARDS * (draft.covered / len(page.table)) ** 4) if for_better else 1.0


def _finish(page: DraftPage, most: int) -> None:
    """Cut the page down to the rules that earn their place, and give those their exact thresholds."""
    _prune(page, most)
    _settle(page)
    # Noise also yields gains, but no rule that stands out on its own.
    _prune(page, min(most, _rules_supported(page)))
    _release(page)
    page.fit.descend(tolerance=1e-7)  # So closely that the order in which the rules came leaves no trace.
    page.drop_weightless()


def _settle(page: DraftPage) -> None:
    for index in range(len(page.rules)):
        page.settle(index)


def _prune(page: DraftPage, most: int) -> None:
    """Drop the weakest rule until few enough are left, and each is worth its place."""
    least_worth = _WORTH * page.unit + _WORTH_PER_CASE * len(page.table)
    page.drop_weightless()
    while page.rules:
        worths = page.fit.worth()
        for index, draft in enumerate(page.rules):
            worths[index] *= _side(page, draft) * _WORTH_DISCOUNT ** (len(draft.box) - 1)
            worths[index] *= _SENIORITY if draft.inherited else 1.0
        if len(page.rules) <= most and worths.min() >= least_worth:
            return
        page.remove(int(worths.argmin()))
        page.drop_weightless()


def _rules_supported(page: DraftPage) -> int:
    """How long the page may be, going by the significance of each of its rules taken alone."""
    # About how many independent conditions there are to choose from: close thresholds act alike.
    choices = float((1 + np.log(np.maximum(page.grid.sizes - 1, 1)) ** 1.5).sum())
    evidence = sum(max(0.0, _evidence(page, draft, choices)) for draft in page.rules)
    return math.ceil(evidence / _EVIDENCE_PER_RULE)


def _evidence(page: DraftPage, draft: DraftRule, choices: float) -> float:
    """The rule's G statistic, less about what the best rule of its length reaches on shuffled classes."""
    right = page.truth[draft.conclusion.split] == (draft.conclusion.sign > 0)
    observed = np.bincount(2 * draft.fires + right, page.table.counts, 4).reshape(2, 2)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    if observed[1, 1] <= expected[1, 1]:
        return 0.0
    seen = observed > 0
    statistic = 2 * observed[seen] @ np.log(observed[seen] / expected[seen])
    return statistic - 2 * math.log(page.fit.n_splits * choices ** len(draft.box))
