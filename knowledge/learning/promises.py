"""The promise of a decision or target: of the cycles that deserve `stop`, at most a chosen share gets `ok`.

A cycle may be ok only while its risk is below a threshold. The threshold is the highest at which the held-out bad
cycles keep the rate, with one more counted as escaping (conformal risk control; Angelopoulos and others, 2022).
They count for what they are worth: less where those of one group or one stretch of time repeat each other, and less
where the lab favoured flagged parts. With a clock, the rate must also hold in each period by itself. Where they
are too few to show the rate, none of them may pass, and the cycles that were nearly bad stand in for the rest.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from drsa_expert.core.kinds import log_odds, share_below
from knowledge.base.verdict import OK, Verdict
from knowledge.data.cases import Cases
from knowledge.data.tally import effective_count, fair_weights
from knowledge.learning.applied_rules import AppliedRules, HeldOutRisks, Risks, attributes_in
from knowledge.learning.folds import forward_times
from knowledge.learning.prediction import held_out_values, sizes_and_estimates
from knowledge.policy.findings import levels
from knowledge.policy.policy import Predictor
from knowledge.policy.promise import NO_LIMIT, Promise, passing, tolerance_risk
from knowledge.policy.run import replay
from knowledge.settings.schema import Settings

if TYPE_CHECKING:
    from knowledge.learning.snapshot import Snapshot

_STRETCHES = 30
"""So many stretches of time count as groups."""
_PERIODS = 6
_CLEAR_SEPARATION = 0.8
_STANDARD_ERRORS = 2.0
_BETTER_THAN_MEDIAN = 0.98


class Evidence:
    """The held-out bad cycles of a decision or target, and what they can show.

    The arrays are over all cycles. `bad` marks the held-out bad ones; `risk` is NaN for one never held out.
    """

    def __init__(
        self,
        rate: float,
        risk: np.ndarray,
        bad: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> None:
        self.rate, self.weights, ranks = rate, weights[bad], share_below(risk[bad], risk[bad])
        self.worth = min(float(self.weights.sum()), effective_count(ranks, _some(groups, bad), self.weights))
        """How many independent cycles would show as much."""
        self.periods = np.empty(0, int)
        """With a clock: each one's period. All have equally many bad cycles, and enough to show the rate."""
        if times is not None and bad.any():
            stretches = (share_below(times[bad], times[~np.isnan(risk)]) * _STRETCHES).astype(int)
            self.worth = min(self.worth, effective_count(ranks, stretches, self.weights))
            count = min(_PERIODS, int(self.weights.sum() * rate))
            self.periods = (share_below(times[bad], times[bad]) * count).astype(int)
        self.escapes = max(rate, 1 / (round(self.worth, 6) + 1))
        """The share that can be promised. A new bad cycle is as likely as each known one to have the lowest risk."""

    def threshold(self, risk: np.ndarray) -> float:
        """The threshold for these risks of the bad cycles. With too few to show the rate, it is the lowest."""
        if not self.worth:
            return math.inf
        limits = [_risk_at(max(self.rate * (self.worth + 1) - 1, 0) / self.worth, risk, self.weights)]
        for period in np.unique(self.periods):
            own = self.periods == period
            limits.append(_risk_at(self.rate, risk[own], self.weights[own]))
        return min(limits)

    def promise(self, threshold: float, informed: bool, **others: Any) -> Promise:
        """The promise that a threshold keeps, as yet without its price."""
        threshold = threshold if informed else -math.inf
        return Promise(
            rate=self.rate,
            escapes=self.escapes if threshold > -math.inf else 0.0,
            bad_cycles=len(self.weights),
            evidence=round(self.worth, 2),
            threshold=_finite(threshold),
            good_not_ok=None,
            informed=informed,
            **others,
        )


def decision_promise(
    applied: AppliedRules,
    known: HeldOutRisks | None,
    rate: float,
    predictor: Predictor | None = None,
    earlier: Promise | None = None,
) -> Promise:
    """The promise of a decision's rules as they stand now, edits and all.

    With a `predictor`, the risk is that one's. `earlier` is the promise before the edits.
    """
    if known is None:  # Nothing has been learned yet.
        return Evidence(rate, np.empty(0), np.empty(0, bool), np.empty(0)).promise(-math.inf, informed=False)
    problem, page, table = applied.problem, applied.page, applied.problem.whole_table
    weights = fair_weights(problem.cases, problem.decision.column)[problem.rows]
    predicted = _predicted_risk(applied, predictor)
    has_stop = Verdict.STOP in problem.decision.strict_verdicts
    risk = known.held_out.risk if predicted is None else predicted
    good, is_feared = problem.verdict_levels[table.ranks] == OK, page.feared[table.ranks]
    tried = ~np.isnan(risk)
    # A cycle that is held back for a missing value proves nothing.
    used = predictor.ensemble.inputs if predictor else attributes_in(applied.base.learned_rules)
    source = table if predictor else applied.base.table
    complete = ~np.isnan(source.values[:, [source.position[name] for name in used]]).any(axis=1)
    bad = tried & has_stop & is_feared & complete & (weights > 0)
    evidence = Evidence(rate, risk, bad, weights, table.groups, problem.times)

    # Edits were made with these cycles in view. So what they lose counts, and what they catch proves nothing.
    now, learned = _with_experts_rules(applied), known.learned
    weakened = Risks(np.minimum(now.risk, learned.risk), now.flagged & learned.flagged)
    held_out = known.moved_to(weakened).effective(predicted)
    # Nor is a page promised to do better on new cycles than on its own.
    threshold = min(evidence.threshold(held_out[bad]), evidence.threshold(weakened.effective(predicted)[bad]))
    if has_stop and evidence.escapes > rate and (stand_ins := tried & ~good & ~is_feared).any():
        threshold = min(threshold, float(np.quantile(held_out[stand_ins], 0.5, method="higher")))

    is_cleared = applied.fires(page.clearing) & ~page.feared[applied.classification.scored]
    with_clearing = evidence.threshold(np.where(is_cleared, -np.inf, held_out)[bad])
    if clears := bool(page.clearing.any()) and with_clearing > -math.inf:
        threshold = min(threshold, with_clearing)
    if earlier and earlier.rate == rate and (weakened.effective() < learned.effective()).any():
        threshold = min(threshold, earlier.limit)  # Else a stricter rule could turn a check into an ok.

    is_telling = known.is_blank or _separates(risk[tried], ~good[tried], _some(table.groups, tried))
    is_weighted = has_stop and page.book.form.has_weights
    ceiling = float(log_odds(problem.settings.verdict.chance)) if is_weighted else math.inf
    promise = evidence.promise(
        ceiling if predictor else min(threshold, ceiling),
        informed=earlier.informed if earlier else is_telling,
        predictor_threshold=_finite(threshold) if predictor else None,
        written_rules_clear=clears,
    )
    views = [_held_out_passes(applied, known, promise, predictor), _passes(applied, now, promise, None)]
    return promise.model_copy(update={"good_not_ok": _price(views, good & tried, weights, problem.times)})


def _predicted_risk(applied: AppliedRules, predictor: Predictor | None) -> np.ndarray | None:
    problem = applied.problem
    return None if predictor is None else held_out_values(predictor, problem.name, len(problem.rows))


def _with_experts_rules(applied: AppliedRules) -> Risks:
    """The page's risks on its own cycles. Where a person's rule for a bad class fires, the cycle can't pass."""
    bound = applied.fires(applied.page.binding)
    return Risks(np.where(bound, np.inf, applied.risks.risk), applied.risks.flagged | bound)


def _passes(
    applied: AppliedRules, risks: Risks, promise: Promise, predicted: np.ndarray | None
) -> np.ndarray:
    """Whether each labelled cycle, with these risks, gets ok from the decision."""
    passes = passing(risks.effective(), promise.threshold)
    if predicted is not None:
        passes &= passing(predicted, promise.limit)
    if promise.written_rules_clear:
        passes |= applied.fires(applied.page.clearing) & ~applied.fires(applied.page.binding)
    return passes & promise.informed


def _held_out_passes(
    applied: AppliedRules, known: HeldOutRisks, promise: Promise, predictor: Predictor | None
) -> np.ndarray:
    """For each labelled cycle: 1 if the decision passed it when it was held out, 0 if not, and NaN if it never was."""
    risks, predicted = known.moved_to(applied.risks), _predicted_risk(applied, predictor)
    newly_flagged = _with_experts_rules(applied).flagged & ~known.learned.flagged
    passes = _passes(applied, Risks(risks.risk, risks.flagged | newly_flagged), promise, predicted)
    return np.where(np.isnan(risks.risk if predicted is None else predicted), np.nan, passes)


def target_promise(
    settings: Settings, cases: Cases, predictor: Predictor, target: str, rate: float
) -> Promise:
    """The promise for parts out of tolerance."""
    risk, weights = _target_risks(settings, cases, predictor, target), fair_weights(cases, target)
    excess = tolerance_risk(cases.column(target), *cases.tolerance(settings, target))
    complete = ~np.isnan(cases.matrix(predictor.ensemble.inputs)).any(axis=1)
    tried, times = ~np.isnan(risk), forward_times(settings, cases)
    bad, good = tried & complete & (excess > 0) & (weights > 0), tried & (excess <= 0)
    evidence = Evidence(rate, risk, bad, weights, cases.related(settings), times)
    threshold = min(evidence.threshold(risk[bad]), 0.0)
    if evidence.escapes > rate and good.any():
        # For the bad parts that are lacking, the good ones nearest to a limit stand in, as if they lay outside it.
        nearest = np.argsort(-excess[good], kind="stable")[: math.ceil(1 / rate - 1 - evidence.worth)]
        usual_excess = np.median(excess[bad]) if bad.any() else 0.0
        threshold = min(threshold, float((risk - excess)[good][nearest].min() + usual_excess))
    measured, predicted = (each[tried] for each in sizes_and_estimates(settings, cases, predictor, target))
    promise = evidence.promise(threshold, not (excess[tried] > 0).any() or _beats_median(measured, predicted))
    price = _price([passing(risk, promise.threshold)], good, weights, times)
    return promise.model_copy(update={"good_not_ok": price})


def _target_risks(settings: Settings, cases: Cases, predictor: Predictor, target: str) -> np.ndarray:
    """Each cycle's held-out risk; NaN where it was never held out, or has no tolerance."""
    predicted = sizes_and_estimates(settings, cases, predictor, target)[1] + cases.middles(settings, target)
    risk = tolerance_risk(predicted, *cases.tolerance(settings, target))
    return np.where(np.isfinite(risk), risk, np.nan)


def price_of(snapshot: "Snapshot") -> float | None:
    """The share of good cycles that the version will not pass, for whatever reason; None if none was held out.

    The version is run on its learning cycles. Rules and predictors flatter those, so their answers from when the
    cycles were held out count instead, unless that gives the lower price.
    """
    settings, cases = snapshot.settings, snapshot.cases
    passes = np.full((len(snapshot.promises) + 1, len(cases)), np.nan)
    predictors = {name: each for each in snapshot.predictors for name in each.targets}
    for own, (name, promise) in zip(passes, snapshot.promises.items(), strict=False):
        if name in predictors:
            risk = _target_risks(settings, cases, predictors[name], name)
            own[:] = np.where(np.isnan(risk), np.nan, passing(risk, promise.threshold))
        elif name in snapshot.held_out:
            rules, predictor = snapshot.rules[name], snapshot.risk_predictors.get(name)
            own[rules.problem.rows] = _held_out_passes(rules, snapshot.held_out[name], promise, predictor)
    good = (snapshot.deserved == OK) & (~np.isnan(passes).all(axis=0) | _has_gaps(snapshot))
    if not good.any():
        return None
    ran = replay(snapshot.model, cases, with_measurements=False, from_the_start=True)
    others = [each for each in ran.findings if each.subject not in snapshot.promises]
    passes[-1] = levels(others, len(cases)) == OK
    views = [np.fmin.reduce(passes), ran.level == OK]
    return _price(views, good, fair_weights(cases), forward_times(settings, cases))


def _has_gaps(snapshot: "Snapshot") -> np.ndarray:
    """Which cycles lack a value that the version needs, from the time when its last sensor was fitted."""
    order = snapshot.cases.order(snapshot.settings)
    needed = [each.name for each in snapshot.policy.inputs if each.required]
    missing, has_gaps = np.isnan(snapshot.cases.matrix(needed))[order], np.zeros(len(order), bool)
    fitted = missing.argmin(axis=0).max(initial=0)
    has_gaps[order[fitted:]] = missing[fitted:].any(axis=1)
    return has_gaps


def _price(
    views: list[np.ndarray], good: np.ndarray, weights: np.ndarray, times: np.ndarray | None
) -> float | None:
    """The largest share of the `good` cycles that does not pass in any one of the views.

    With a clock, only their later half counts. The earlier was judged by models that knew far less.
    """
    if times is not None and good.any():
        good = good & (times >= np.median(times[good]))
    if not weights[good].any():
        return None
    return max(float(1 - np.average(np.nan_to_num(passes), weights=weights * good)) for passes in views)


def _risk_at(share: float, risk: np.ndarray, weights: np.ndarray) -> float:
    """The highest threshold below which lies at most this share of the weight."""
    order = np.argsort(risk, kind="stable")
    below = np.searchsorted(weights[order].cumsum(), share * weights.sum() + 1e-9, "right")
    return float(risk[order[min(below, len(risk) - 1)]])


def _separates(risk: np.ndarray, faulty: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether faulty cycles have the higher risk more often than luck explains (Mann and Whitney's test)."""
    if faulty.all() or not faulty.any():
        return len(risk) > 0
    area = share_below(risk[faulty], risk[~faulty]).mean()
    sides = (faulty, ~faulty)
    counts = [effective_count(share_below(risk[side], risk[side]), _some(groups, side)) for side in sides]
    error = math.sqrt((sum(counts) + 1) / (12 * math.prod(counts)))
    return bool(area >= min(_CLEAR_SEPARATION, 0.5 + _STANDARD_ERRORS * error))


def _beats_median(measured: np.ndarray, predicted: np.ndarray) -> bool:
    """By the squared error, since it is the far parts that are out of tolerance."""
    errors = [np.sqrt(np.mean((measured - guess) ** 2)) for guess in (predicted, np.median(measured))]
    return bool(errors[0] < _BETTER_THAN_MEDIAN * errors[1])


def _finite(threshold: float) -> float:
    return min(max(threshold, -NO_LIMIT), NO_LIMIT)


def _some(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
