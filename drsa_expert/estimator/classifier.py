"""`DRSAClassifier` and `find_reducts`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from drsa_expert.attributes import Preference
from drsa_expert.classic import induce_classic
from drsa_expert.core.dominance import quality
from drsa_expert.core.rulebase import UNCLASSIFIED, Classification, RuleBase, Scheme
from drsa_expert.core.rules import Rule
from drsa_expert.derived import originals, with_derived
from drsa_expert.estimator import inputs
from drsa_expert.induction import induce_page
from drsa_expert.reducts import search_reducts
from drsa_expert.table import DecisionTable


@dataclass(frozen=True)
class ExplainedCase:
    """Why one case got its class."""

    label: Any
    """The class that the rules give; None where they leave the case unclassified."""
    rules: tuple[Rule, ...]
    """The rules that fired."""
    scores: dict[Any, float]
    """Each class's chance on a page, else its class score; worst class first."""


@dataclass(eq=False, repr=False)
class DRSAClassifier(ClassifierMixin, BaseEstimator):
    """Decision rules by the dominance-based rough set approach.

    Parameters
    ----------
    preferences : column (name or position) -> "gain", "cost", "unknown" or "nominal".
        Unlisted numbers are "unknown", and unlisted text is "nominal".
    classes : the labels from worst to best. Without it numbers rank from low (worst) to high, an ordered
        Categorical by its categories, and text is unordered.
    method : "compact" for a page of rules, plain unless weights are clearly better on held-out cases;
        "plain" or "weighted" to insist on one kind of page; "classic" for VC-DomLEM.
    consistency : the threshold on ε, for classic rules and for `quality_`.
    max_rules : pages only; the most rules.
    miss_costs : pages only; class -> the cost of missing it, where 1 is neutral.
    derive : pages only; whether rules may use ratios, products and differences of two columns.
    possible : classic only; also induce possible rules.
    ordered : whether the classes have an order; None goes by `classes` and the labels.
    orders : text column -> its values from low to high.
    scheme : "weights", "score" or "standard"; None classifies in the way of the rules' kind. With a scheme,
        a compact page is always weighted.

    Attributes
    ----------
    rules_ : the rules, with their statistics. A rule's `rank` is a position in `ranking_`.
    ranking_ : the classes from worst to best; `classes_` has them sorted.
    otherwise_ : on a plain page, the class of a case on which no rule fires; else None.
    rule_base_ : the rules together with the learning cases; its `kind` is "plain", "weighted" or "classic".

    Examples
    --------
    >>> X = pd.DataFrame({"Fn": range(60, 140, 2)})
    >>> y = np.where(X.Fn > 100, "burnt", "good")
    >>> clf = DRSAClassifier({"Fn": "cost"}, classes=["burnt", "good"]).fit(X, y)
    >>> print(*clf.rules_)
    IF Fn >= 101 THEN class is "burnt"
    >>> clf.predict(pd.DataFrame({"Fn": [80, 120]})).tolist()
    ['good', 'burnt']
    """

    preferences: Mapping[Any, Preference] | None = None
    classes: Sequence[Any] | None = None
    method: Literal["compact", "plain", "weighted", "classic"] = "compact"
    consistency: float = 0.0
    _: KW_ONLY
    max_rules: int | None = None
    miss_costs: Mapping[Any, float] | None = None
    derive: bool = True
    possible: bool = False
    ordered: bool | None = None
    orders: Mapping[Any, Sequence[Any]] | None = None
    scheme: Scheme | None = None

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn rules. `groups` marks related cases, such as those of one wheel life.

        A whole `sample_weight` counts as that many repeats of a case. Classic rules take no other weights.
        """
        self._check_parameters()
        numbers = inputs.numbered_classes(y, self.classes)
        table, ranking = self._table(X, y, list(numbers.values()) or self.classes, groups)
        if numbers or (self.classes is None and self.ordered is None and inputs.may_be_numbered(y)):
            inputs.check_order(table, ranking)
        labels = ranking.tolist()
        base = self._learn(inputs.weigh_cases(table, sample_weight), list(numbers) or labels)
        base = replace(base, rules=tuple(replace(rule, label=labels[rule.rank]) for rule in base.rules))
        validate_data(self, X, skip_check_array=True)
        self.rule_base_, self.rules_ = base, list(base.rules)
        self.ranking_, self.classes_ = ranking, np.sort(ranking)
        self.otherwise_ = None if base.otherwise is None else labels[base.otherwise]
        self._fitted_consistency = self.consistency
        self.__dict__.pop("quality_", None)
        return self

    @cached_property
    def quality_(self) -> float:
        """The quality of approximation; pairwise, so computed on first use."""
        check_is_fitted(self)
        table = self.rule_base_.table
        columns = [attribute.name for attribute in originals(table.attributes)]
        return quality(table.project(columns), self._fitted_consistency)

    def predict(self, X: Any) -> np.ndarray:
        """Labels. An unclassified case gets the most frequent of the classes that its rules leave."""
        result = self._classify(X)
        fallback = self._frequencies(result).argmax(axis=1)
        return self.ranking_[np.where(result.ranks == UNCLASSIFIED, fallback, result.ranks)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's chance, in the order of `classes_`.

        Only a page gives real chances. For classic rules these are the positive class scores as shares or, for an
        unclassified case, the learning frequencies of the classes that its rules leave.
        """
        result = self._classify(X)
        shares = result.scores.clip(min=0)
        open_cases = (result.ranks == UNCLASSIFIED) | (self.scheme == "standard")
        shares[open_cases] = self._frequencies(result)[open_cases]
        unsupported = ~shares.any(axis=1)
        shares[unsupported, result.ranks[unsupported]] = 1
        return (shares / shares.sum(axis=1, keepdims=True))[:, np.argsort(self.ranking_)]

    def explain(self, X: Any) -> list[ExplainedCase]:
        """For each case its class, the rules that fired and every class's score."""
        result, labels, explained = self._classify(X), self.ranking_.tolist(), []
        for rank, fired, scores in zip(result.ranks, result.fired, result.scores.tolist(), strict=True):
            label = None if rank == UNCLASSIFIED else labels[rank]
            rules = tuple(self.rules_[k] for k in np.flatnonzero(fired))
            explained.append(ExplainedCase(label, rules, dict(zip(labels, scores, strict=True))))
        return explained

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(
        self, X: Any, y: Any, classes: Sequence[Any] | None, groups: Any = None
    ) -> tuple[DecisionTable, np.ndarray]:
        """The decision table, and its classes by rank."""
        frame = inputs.as_frame(X)
        attributes = inputs.describe(frame, self.preferences, self.orders)
        values = inputs.encode(frame, attributes)
        ranks, ranking, order_known = inputs.rank_labels(y, classes)
        check_consistent_length(values, ranks, groups)
        directed = any(attribute.preference in ("gain", "cost") for attribute in attributes)
        if not order_known and (directed if self.ordered is None else self.ordered):
            raise ValueError(
                f"The classes {ranking.tolist()} have no known order, which gain, cost and ordered=True need; "
                "list them from worst to best in classes=[...], or pass ordered=False."
            )
        codes = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        ordered = order_known if self.ordered is None else bool(self.ordered)
        return DecisionTable(attributes, values, ranks, len(ranking), ordered, codes), ranking

    def _learn(self, table: DecisionTable, classes: list[Any]) -> RuleBase:
        if self.method == "classic":
            if table.weights is not None:
                raise ValueError("Classic rules count cases, so each sample_weight must be a whole number.")
            return induce_classic(table, self.consistency, self.possible)
        # In an order that depends on the cases alone, so that the same cases give the same folds.
        table = table.take(np.random.default_rng(0).permutation(np.lexsort((*table.values.T, table.ranks))))
        found = induce_page(
            table,
            method="weighted" if self.scheme else self.method,
            derive=self.derive,
            max_rules=self.max_rules,
            miss_costs=self._costs(classes),
        )
        return found.base.with_statistics()

    def _classify(self, X: Any) -> Classification:
        check_is_fitted(self)
        frame = inputs.as_frame(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        attributes = self.rule_base_.table.attributes
        values = with_derived(inputs.encode(frame, originals(attributes)), attributes)
        return self.rule_base_.classify(values, self.scheme)

    def _frequencies(self, result: Classification) -> np.ndarray:
        """For each case, the learning cases of each class that the standard scheme leaves, or of all."""
        counts = np.bincount(self.rule_base_.table.ranks, minlength=len(self.ranking_))
        left = counts * (np.ones_like(result.scores) if result.allowed is None else result.allowed)
        return np.where(left.any(axis=1, keepdims=True), left, counts)

    def _check_parameters(self) -> None:
        classic = self.method == "classic"
        schemes = ["score", "standard"] if classic else ["weights", "score", "standard"]
        choices: dict[str, Sequence[Any]] = {
            "method": ["compact", "plain", "weighted", "classic"],
            "scheme": [None] if self.method == "plain" else [None, *schemes],
            "ordered": [None, True, False],
            "derive": [True, False],
            "possible": [True, False],
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        if not (isinstance(self.consistency, Real) and 0 <= self.consistency < 1):
            raise ValueError(f"consistency must be at least 0 and below 1, not {self.consistency!r}.")
        if self.max_rules is not None and not (isinstance(self.max_rules, Integral) and self.max_rules > 0):
            raise ValueError(f"max_rules must be a whole number above 0, not {self.max_rules!r}.")
        for name in ("max_rules", "miss_costs") if classic else ("possible",):
            if getattr(self, name):
                warnings.warn(f"{name} has no effect with method={self.method!r}.", stacklevel=3)

    def _costs(self, labels: list[Any]) -> list[float]:
        costs = {} if self.miss_costs is None else self.miss_costs
        if not isinstance(costs, Mapping):
            raise ValueError(f"miss_costs must be a dict keyed by class, not {costs!r}.")
        for label, cost in costs.items():
            if label not in labels:
                raise ValueError(f"miss_costs names {label!r}, which is not among the classes {labels!r}.")
            if not (isinstance(cost, Real) and 0 < cost < np.inf):
                raise ValueError(f"The miss cost of {label!r} must be a number above 0, not {cost!r}.")
        return [float(costs.get(label, 1)) for label in labels]


def find_reducts(
    X: Any,
    y: Any,
    preferences: Mapping[Any, Preference] | None = None,
    classes: Sequence[Any] | None = None,
    *,
    ordered: bool | None = None,
    orders: Mapping[Any, Sequence[Any]] | None = None,
) -> list[set[Any]]:
    """All reducts as sets of column names, smallest first. The parameters are those of `DRSAClassifier`.

    Where the search reaches its bound it warns, and returns the smallest reducts that it met.

    >>> X = pd.DataFrame({"Fn": [80, 95, 120], "Ft": [30, 50, 40]})
    >>> find_reducts(X, [2, 1, 0], {"Fn": "cost", "Ft": "cost"})
    [{'Fn'}]
    """
    frame = inputs.as_frame(X)
    table, _ = DRSAClassifier(preferences, ordered=ordered, orders=orders)._table(frame, y, classes)
    found = search_reducts(table)
    if not found.complete:
        warnings.warn(f"The search is partial: it stopped with {len(found.reducts):,} reducts.", stacklevel=2)
    labels = dict(zip(table.position, frame.columns, strict=True))
    return [{labels[name] for name in reduct} for reduct in found.reducts]
