"""The default learner: both kinds of page are tried on held-out cases, and the better is learned on all cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from drsa_expert.attributes import Attribute
from drsa_expert.compact.plain import induce_plain
from drsa_expert.compact.quantities import quantities_that_pay
from drsa_expert.compact.weighted import PageOptions, induce_weighted
from drsa_expert.core.kernels import Progress, Report, spread_watched
from drsa_expert.core.kinds import Kind, PageTrial, share_below
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Admit, Rule, attribute_names, logic
from drsa_expert.derived import derived_attribute, extended, keeps_dominance
from drsa_expert.table import DecisionTable

_FOLDS, _ENOUGH_CASES, _ENOUGH_OF_THE_WORST = 3, 10_000, 500
_MOST_QUANTITIES = 4
_STEPS = 100
"""Steps of progress in learning one page."""
_SHRINKAGES = np.linspace(1.0, 0.3, 15)

# A lead on held-out cases counts from a least size, and from so many standard errors.
_LEAST_ACCURACY, _ACCURACY_ERRORS = 0.003, 1.0
_LEAST_SEPARATION, _SEPARATION_ERRORS = 0.01, 2.0
_SHORT_PAGE, _ACCURACY_ERRORS_IF_SHORT = 3, 2.5
"""Up to so many rules, a page gets more benefit of the doubt. A plain page that needs more is usually
approaching a smooth effect, which weights follow better."""
_DOUBT_OF_CHANGE = 2.0
"""To change the kind is to change the whole page, which takes more evidence than a first choice."""
_FRESH_ERRORS = 2.5
_LEAST_CHANCE = 1e-6


class HeldOut(NamedTuple):
    """A page, and some cases that it was learned without. They have the page's derived quantities."""

    base: RuleBase
    cases: DecisionTable


@dataclass(frozen=True, eq=False)
class Induction:
    """A learned page, with the evidence for it."""

    base: RuleBase
    held_out: list[HeldOut]
    """For each fold, a page of the same kind that was learned afresh without the fold's cases."""
    trials: dict[Kind, PageTrial]
    """How each possible kind of page did on the folds."""


# The matrices are small, and BLAS's waiting threads would take the cores from the folds.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def induce_page(
    table: DecisionTable,
    folds: Sequence[tuple[np.ndarray, np.ndarray]] | None = None,
    *,
    method: Literal["compact", "plain", "weighted"] = "compact",
    kept: Sequence[Rule] = (),
    start: RuleBase | None = None,
    admit: Admit | None = None,
    derive: bool = True,
    max_rules: int | None = None,
    miss_costs: Sequence[float] | None = None,
    by_risk: bool = True,
    progress: Progress | None = None,
) -> Induction:
    """Learn a plain page or, where that is clearly better on held-out cases, a weighted one.

    Parameters
    ----------
    folds : pairs of rows to learn from and rows held out, else `default_folds`. With [], a new page is plain.
    method : "plain" or "weighted" insists on that kind of page.
    kept : the expert's rules. They come first on the page, and count toward `max_rules`.
    start : an earlier page for the same classes. Its kind and its rules stay, unless others are clearly better.
    admit : a test that every learned rule passes.
    derive : whether rules may use ratios, products and differences of two attributes. Those that they use are
        added at the end of the result's table.
    miss_costs : one per class from the worst; they multiply the classes' odds.
    by_risk : whether a page may also win by ranking the cases better. A caller with a finer risk has no need of that.
    """
    can_be_plain = table.ordered and all(rule.relation == "<=" or rule.written for rule in kept)
    if method == "plain" and not can_be_plain:
        need = 'kept rules of the form "this class or worse"' if table.ordered else "classes with an order"
        raise ValueError(f"A plain page needs {need}.")
    costs = np.ones(table.n_classes) if miss_costs is None else np.array(miss_costs, float)
    if costs.shape != (table.n_classes,) or not (np.isfinite(costs) & (costs > 0)).all():
        raise ValueError(f"miss_costs needs a number above 0 for each of the {table.n_classes} classes.")

    table = _with_quantities(table, start, kept) if start else table
    folds = [fold for fold in (default_folds(table) if folds is None else folds) if all(map(len, fold))]
    options = PageOptions(kept, admit, max_rules, costs)
    paying = cache(partial(quantities_that_pay, admit=admit))
    # The search for quantities is half of a page's time, and mostly finds none. Then no fold repeats it.
    learner = _PageLearner(options, paying if derive and paying(table) else lambda cases: [])

    def show(first: int, pages: int, share: float) -> None:
        if progress:
            progress(int(_STEPS * (first + pages * share)), _STEPS * (len(folds) + 1))

    # First the folds, which give the shrinkage and the kind.
    hold_out, cells = partial(learner.hold_out, table), table.values.size
    weighted = spread_watched(hold_out, folds, cells, partial(show, 0, len(folds)))
    shrinkage = learner.best_shrinkage(weighted)
    tried: dict[Kind, list[HeldOut]] = {}
    tried["weighted"] = [HeldOut(learner.shrunk(base, shrinkage), cases) for base, cases in weighted]
    if can_be_plain:
        tried["plain"] = [HeldOut(induce_plain(base, options), cases) for base, cases in weighted]
    outcomes = {kind: _KindOutcome(pages, costs) for kind, pages in tried.items() if pages}
    kind: Kind = "weighted" if method == "compact" else method
    if method == "compact" and can_be_plain:
        kind = _choose_kind(outcomes, start.kind if start else None, by_risk)

    # Then all cases: afresh and, where there is an earlier page of that kind, from its rules.
    beginnings: list[tuple[DecisionTable, list[Rule]]] = [(table, [])]
    if start and start.kind == kind:
        own = set(map(logic, kept))
        earlier = [rule for rule in start.rules if not rule.written and logic(rule) not in own]
        widened = _with_quantities(table, start, earlier) if derive else table
        beginnings.append((widened, [rule for rule in earlier if widened.can_test(rule.conditions)]))
    learn = partial(learner.page, kind, shrinkage)
    fresh, *continued = spread_watched(learn, beginnings, cells, partial(show, len(folds), 1))
    base = continued[0] if continued and not fits_clearly_better(fresh, continued[0]) else fresh
    base = replace(base, table=base.table.project({*table.position, *attribute_names(base.rules)}))
    return Induction(base, tried[kind], {kind: outcome.trial for kind, outcome in outcomes.items()})


def default_folds(table: DecisionTable) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds that are alike in their classes, and keep groups whole if there are several.

    There are three, or only as many as it takes to hold out plenty of cases, also of the worst class.
    """
    fold_of, worst = table.dealt(_FOLDS), table.ranks == table.ranks.min()
    folds = []
    for fold in range(fold_of.max() + 1):
        folds.append((np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)))
        so_far = fold_of <= fold
        if so_far.sum() >= _ENOUGH_CASES and worst[so_far].sum() >= _ENOUGH_OF_THE_WORST:
            break
    return folds


def _with_quantities(table: DecisionTable, start: RuleBase, rules: Sequence[Rule]) -> DecisionTable:
    """The table with those derived quantities of an earlier page that some rules use, and that it still allows."""
    inputs, used = {attribute.name: attribute for attribute in table.attributes}, attribute_names(rules)
    formulas = [
        (inputs[formula.left], formula.operation, inputs[formula.right])
        for each in start.table.attributes
        if (formula := each.derivation)
        and each.name in used
        and {formula.left, formula.right} <= inputs.keys()
    ]
    return extended(table, [derived_attribute(*formula) for formula in formulas if keeps_dominance(*formula)])


@dataclass(frozen=True, eq=False)
class _PageLearner:
    """Learns pages of either kind under one set of options."""

    options: PageOptions
    quantities: Callable[[DecisionTable], list[Attribute]]
    """The further derived quantities that a page on some cases may use, the best first."""

    def page(
        self, kind: Kind, shrinkage: float, beginning: tuple[DecisionTable, list[Rule]], report: Report
    ) -> RuleBase:
        """A page on some cases, which continues some earlier rules."""
        table, earlier = beginning
        derived = {each.name for each in table.attributes if each.derivation}
        room = max(_MOST_QUANTITIES - len(derived & attribute_names([*self.options.kept, *earlier])), 0)
        table = extended(table, self.quantities(table)[:room])
        if kind == "plain":
            return induce_plain(induce_weighted(table, self.options, report), self.options, earlier)
        return induce_weighted(table, self.options, report, earlier, shrinkage)

    def hold_out(self, table: DecisionTable, fold: tuple[np.ndarray, np.ndarray], report: Report) -> HeldOut:
        """A weighted page of a fold's first rows, to be tried on its second."""
        base = self.page("weighted", 1.0, (table.take(fold[0]), []), report)
        return HeldOut(base, extended(table.take(fold[1]), base.table.attributes))

    def best_shrinkage(self, folds: Sequence[HeldOut]) -> float:
        """The factor on the learned points under which the held-out cases' classes are likeliest; 1 without folds.

        Cases of one group repeat each other, so rules look surer on them than they prove on a new group.
        """
        likelihood = np.zeros(len(_SHRINKAGES))
        kept, tilt = len(self.options.kept), np.log(self.options.costs)
        for base, cases in folds:
            # No factor helps with a class that the page never saw.
            cases = cases.take(np.isin(cases.ranks, base.table.ranks))
            fired = base.fire(cases.values)
            given = fired[:, :kept] @ base.rule_points[:kept]
            learned = fired[:, kept:] @ base.rule_points[kept:] + base.start_points - tilt
            for place, factor in enumerate(_SHRINKAGES):
                points = given + factor * learned
                own = points[np.arange(len(cases)), cases.ranks]
                likelihood[place] += cases.counts @ (own - np.logaddexp.reduce(points, axis=1))
        return float(_SHRINKAGES[likelihood.argmax()])

    def shrunk(self, base: RuleBase, factor: float) -> RuleBase:
        """The page with its learned points multiplied by a factor. The expert's rules and the miss costs stay."""
        kept, given = len(self.options.kept), self.options.cost_intercepts(base.table.ordered)
        learned = [replace(rule, weight=factor * (rule.weight or 0.0)) for rule in base.rules[kept:]]
        intercepts = given + factor * (np.array(base.intercepts) - given)
        return RuleBase(base.table, (*base.rules[:kept], *learned), tuple(intercepts.tolist()))


class _KindOutcome:
    """What the folds' pages of one kind made of each held-out case.

    The cases of the worst class are the bad ones. The good ones are a class apart from them, if there is one to spare.
    """

    def __init__(self, folds: Sequence[HeldOut], costs: np.ndarray) -> None:
        classes = np.arange(len(costs))
        bad, good = classes == 0, classes >= min(2, classes[-1])
        by_fold = []
        for base, cases in folds:
            result = base.classify(cases.values)
            risks = base.form.risk(base, cases.values, result.scores, bad, good)
            by_fold.append((cases.ranks, cases.counts, result.ranks == cases.ranks, risks))
        ranks, counts, right, risks = map(np.concatenate, zip(*by_fold, strict=True))
        rules = float(np.mean([len(fold.base.rules) for fold in folds]))
        self.trial = PageTrial(float(np.average(right, weights=counts)), rules)
        self.hits = right * counts * costs[ranks] / np.mean(counts * costs[ranks])
        """For each case that got its class, how much it counts with its cost; 0 for the others."""
        self.bad, self.good = risks[bad[ranks]], risks[good[ranks]]

    def beats(self, other: "_KindOutcome", doubt: float, by_risk: bool) -> bool:
        """Whether this kind is clearly more accurate or, `by_risk`, better at ranking the cases.

        A page without rules is always judged by its risk too. `doubt` multiplies the allowance for noise.
        """
        errors = _ACCURACY_ERRORS_IF_SHORT if other.trial.rules <= _SHORT_PAGE else _ACCURACY_ERRORS
        leads = self.hits - other.hits
        if leads.mean() > max(_LEAST_ACCURACY, doubt * errors * math.sqrt(leads.var() / len(leads))):
            return True
        if not ((by_risk or other.trial.rules < 1) and len(self.bad) and len(self.good)):
            return False
        # The lead in the area under the ROC curve, with DeLong's standard error.
        bad = share_below(self.bad, self.good) - share_below(other.bad, other.good)
        good = share_below(self.good, self.bad) - share_below(other.good, other.bad)
        error = math.sqrt(bad.var() / len(bad) + good.var() / len(good))
        return bool(bad.mean() > max(_LEAST_SEPARATION, doubt * _SEPARATION_ERRORS * error))


def _choose_kind(outcomes: dict[Kind, _KindOutcome], before: Kind | None, by_risk: bool) -> Kind:
    """A plain page, or else the kind from `before`, unless the other kind is clearly better."""
    if not outcomes:
        return "weighted" if before == "weighted" else "plain"
    plain, weighted = outcomes["plain"], outcomes["weighted"]
    if weighted.beats(plain, _DOUBT_OF_CHANGE if before == "plain" else 1.0, by_risk):
        return "weighted"
    stays = before == "weighted" and not plain.beats(weighted, _DOUBT_OF_CHANGE, by_risk)
    return "weighted" if stays else "plain"


def fits_clearly_better(fresh: RuleBase, continued: RuleBase) -> bool:
    """Whether the cases' own classes are clearly likelier under one page than under another of the same cases."""
    leads = fresh.log_chances(_LEAST_CHANCE) - continued.log_chances(_LEAST_CHANCE)
    # Any further rule fits the cases a little better. The price of one is that of Schwarz's criterion.
    price = max(len(fresh.rules) - len(continued.rules), 0) * math.log(len(leads))
    return bool(leads.sum() - price > _FRESH_ERRORS * math.sqrt(leads.var() * len(leads)))
