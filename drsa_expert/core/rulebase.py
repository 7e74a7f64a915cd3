"""A rule base: rules with the cases that they were learned from, and how they classify."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from drsa_expert.core.firing import Firing, Ruler
from drsa_expert.core.kinds import CaseSummary, ClassScorer, Kind, PageKind, kind_of
from drsa_expert.core.rules import Condition, Rule, RuleStatistics, union
from drsa_expert.table import DecisionTable

Scheme = Literal["worst", "weights", "score", "standard"]
"""How fired rules give a class: the worst one wins, points add up, the class score, or unions intersect."""

UNCLASSIFIED = -1

_CELLS = 1 << 24
"""The most rule-case pairs held at once while counting."""


@dataclass(frozen=True, eq=False)
class Classification:
    """What a rule base says about some cases."""

    ranks: np.ndarray
    """Each case's class, or UNCLASSIFIED."""
    scored: np.ndarray
    """The same before written rules were applied."""
    scores: np.ndarray
    """Cases × classes: the chances on a plain or weighted page, else the class scores."""
    fired: np.ndarray
    """Cases × rules."""
    allowed: np.ndarray | None = None
    """Standard scheme only, cases × classes: the intersection of the fired rules' unions."""

    @property
    def contradiction(self) -> np.ndarray | None:
        """Standard scheme only: whether the fired rules leave no class."""
        return None if self.allowed is None else self.allowed.sum(axis=1) == 0

    @property
    def interval(self) -> np.ndarray | None:
        """Standard scheme only, cases × 2: the worst and best class left; UNCLASSIFIED if none is."""
        if self.allowed is None:
            return None
        best = self.allowed.shape[1] - 1 - self.allowed[:, ::-1].argmax(axis=1)
        ends = np.column_stack([self.allowed.argmax(axis=1), best])
        return np.where(self.allowed.any(axis=1, keepdims=True), ends, UNCLASSIFIED)


@dataclass(frozen=True, eq=False)
class RuleBase:
    """Rules with their learning cases: a plain page, a weighted page, or classic rules."""

    table: DecisionTable
    rules: tuple[Rule, ...]
    intercepts: tuple[float, ...] | None = None
    """Set in a weighted (compact) rule base."""
    otherwise: int | None = None
    """Set in a plain page: the rank that holds where no rule fires."""
    summary: CaseSummary | None = None
    """Stands in for the learning cases, where `table` has none."""

    def __post_init__(self) -> None:
        if self.otherwise is None:
            return
        if self.intercepts is not None or not self.table.ordered:
            raise ValueError("A plain page needs ordered classes, and has no weights.")
        if any(rule.relation != "<=" and not rule.written for rule in self.rules):
            raise ValueError('Apart from written rules, a plain page has only "this class or worse" rules.')

    @cached_property
    def form(self) -> PageKind:
        """All that depends on the kind of page."""
        return kind_of(self.intercepts, self.otherwise)

    @property
    def kind(self) -> Kind:
        """The name of its kind."""
        return self.form.name

    @cached_property
    def learned(self) -> np.ndarray:
        """For each rule, whether it takes part in the scoring: all but the written ones."""
        return np.array([not rule.written for rule in self.rules], bool)

    @cached_property
    def learned_rules(self) -> tuple[Rule, ...]:
        """The rules that take part in the scoring."""
        return tuple(rule for rule in self.rules if not rule.written)

    def warns(self, good: np.ndarray) -> np.ndarray:
        """For each rule, whether it speaks for a class outside the mask `good`."""
        names_one = [rule.relation in ("<=", "=") and not good[rule.rank] for rule in self.rules]
        return np.array(names_one, bool) | ~(self.unions @ good)

    @cached_property
    def unions(self) -> np.ndarray:
        """Rules × classes: whether the rule's conclusion allows the class."""
        n_classes = self.table.n_classes
        rows = [union(rule.relation, rule.rank, n_classes) for rule in self.rules]
        return np.array(rows, bool).reshape(-1, n_classes)

    @cached_property
    def rule_points(self) -> np.ndarray:
        """Of a weighted page, rules × classes: the points that a fired rule adds."""
        return self.unions * np.array([rule.weight or 0.0 for rule in self.rules])[:, None]

    @cached_property
    def start_points(self) -> np.ndarray:
        """Of a weighted page: the points that each class begins with."""
        return np.cumsum([0.0, *(self.intercepts or ())]) if self.table.ordered else np.array(self.intercepts)

    @cached_property
    def chances(self) -> np.ndarray:
        """Of a plain page: for each class given, the chance of each true class."""
        return np.array((self.summary or self.form.summarise(self)).chances)

    @cached_property
    def class_scorer(self) -> ClassScorer:
        """The learned rules, made ready for the class score."""
        return ClassScorer(self)

    @cached_property
    def statistics(self) -> tuple[RuleStatistics, ...]:
        """Each rule's record on the learning cases."""
        return self.summary.statistics if self.summary else self.statistics_on(self.table)

    def summarise(self) -> CaseSummary:
        """What this rule base needs of its learning cases, so that it can be stored without them."""
        rulers = tuple(map(self._ruler, self.table.position)) if self.form.measures_nearness else ()
        return replace(self.form.summarise(self), statistics=self.statistics, rulers=rulers)

    def with_statistics(self) -> "RuleBase":
        """This rule base with each rule carrying its own statistics."""
        records = zip(self.rules, self.statistics, strict=True)
        return replace(self, rules=tuple(replace(rule, statistics=record) for rule, record in records))

    def statistics_on(self, table: DecisionTable) -> tuple[RuleStatistics, ...]:
        """Each rule's record on a table with the same classes; its attributes are matched by name."""
        if table.attributes != self.table.attributes:
            return replace(self, table=table, summary=None).statistics
        covered = np.zeros_like(self.unions, dtype=np.int64)
        step = _CELLS // (len(self.rules) + 1) + 1
        for rank in range(self.table.n_classes):
            values = table.values[table.ranks == rank]
            for start in range(0, len(values), step):
                covered[:, rank] += self.fire(values[start : start + step]).sum(axis=0)
        positives = self.unions @ np.bincount(table.ranks, minlength=self.table.n_classes)
        counts = [(covered * self.unions).sum(axis=1), covered.sum(axis=1), positives, len(table) - positives]
        return tuple(RuleStatistics(*row) for row in np.column_stack(counts).tolist())

    def fire(self, values: np.ndarray, missing_fires: bool | None = None) -> np.ndarray:
        """Cases × rules. By default a condition on a missing value holds only among classic rules."""
        if missing_fires is None:
            missing_fires = self.form.missing_fires
        return self._firing(self._rows(values), missing_fires)

    def nearness(self, values: np.ndarray) -> np.ndarray:
        """Cases × rules: the signed distance to firing, which is at least 0 exactly where the rule fires.

        It is the least over the rule's conditions, each in robust spreads of its attribute on the learning
        cases. It is -inf where a category differs or a value is missing.
        """
        values = self._rows(values)
        nearness = np.full((len(self.rules), len(values)), np.inf)
        for least, rule in zip(nearness, self.rules, strict=True):
            for condition in rule.conditions:
                column = values[:, self.table.position[condition.attribute]]
                np.minimum(least, self._ruler(condition.attribute).nearness(condition, column), out=least)
        return nearness.T

    def widened(self, rule: Rule, margin: float) -> tuple[Condition, ...]:
        """The conditions that hold exactly where the nearness to the rule is at least `-margin`."""
        if not margin >= 0:
            raise ValueError(f"A margin must be at least 0, not {margin!r}.")
        if margin == np.inf:
            return ()
        return tuple(self._ruler(each.attribute).widened(each, margin) for each in rule.conditions)

    def classify(
        self, values: np.ndarray, scheme: Scheme | None = None, missing_fires: bool | None = None
    ) -> Classification:
        """Classify by the learned rules, then apply the written ones as bounds.

        Without a `scheme`, the rules classify in the way of their kind.
        """
        schemes = dict.fromkeys([self.form.scheme, "score", "standard"])
        if scheme and scheme not in schemes:
            raise ValueError(f"{self.kind} rules classify by {' or '.join(schemes)}, not by {scheme!r}.")
        fired = self.fire(values, missing_fires)
        any_written = len(self.learned_rules) < len(self.rules)
        scoring = fired[:, self.learned] if any_written else fired
        own_way = scheme in (None, self.form.scheme)
        scores, scored = self.form.score(self, scoring) if own_way else self.class_scorer(scoring)
        allowed = None
        if scheme == "standard":
            allowed = ~(scoring @ ~self.unions[self.learned])
            scored = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), UNCLASSIFIED)
        ranks = self._bound(scored, scores, fired[:, ~self.learned]) if any_written else scored
        return Classification(ranks, scored, scores, fired, allowed)

    def log_chances(self, least: float) -> np.ndarray:
        """For each of a page's own cases, the log of the chance of its true class, or of `least` if that is more."""
        chances = self.classify(self.table.values).scores
        return np.log(chances[np.arange(len(chances)), self.table.ranks].clip(least))

    def _rows(self, values: np.ndarray) -> np.ndarray:
        values, width = np.asarray(values, np.float64), len(self.table.attributes)
        if values.ndim != 2 or values.shape[1] != width:
            raise ValueError(f"Expected rows of {width} values, not shape {values.shape}.")
        return values

    def _bound(self, scored: np.ndarray, scores: np.ndarray, fired: np.ndarray) -> np.ndarray:
        """Apply the written rules. Lowering comes last, so the worse class wins a conflict."""
        unions = self.unions[~self.learned]
        relations = np.array([rule.relation for rule in self.rules if rule.written])
        bounds = np.array([rule.rank for rule in self.rules if rule.written])
        ranks, top = scored, self.table.n_classes
        if (relations == "!=").any():
            barred = (fired & (relations == "!=")) @ ~unions
            moved = (ranks >= 0) & barred[np.arange(len(ranks)), ranks] & ~barred.all(axis=1)
            ranks = np.where(moved, np.where(barred, -np.inf, scores).argmax(axis=1), ranks)
        floor = np.where(fired & ((relations == ">=") | (relations == "=")), bounds, UNCLASSIFIED).max(axis=1)
        ceiling = np.where(fired & ((relations == "<=") | (relations == "=")), bounds, top).min(axis=1)
        ranks = np.maximum(ranks, floor)
        return np.where((ceiling < top) & ((ranks < 0) | (ranks > ceiling)), ceiling, ranks)

    @cached_property
    def _firing(self) -> Firing:
        return Firing(self.table, self.rules)

    @cached_property
    def _rulers(self) -> dict[str, Ruler]:
        """Filled by `_ruler`, for the attributes that are asked about."""
        return {ruler.attribute.name: ruler for ruler in self.summary.rulers} if self.summary else {}

    def _ruler(self, name: str) -> Ruler:
        if name not in self._rulers:
            column = self.table.position[name]
            self._rulers[name] = Ruler.of(self.table.attributes[column], self.table.values[:, column])
        return self._rulers[name]
