"""A rule base: rules with the cases that they were learned from, and how they classify."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numba import njit

from drsa_expert.core.rules import Rule, RuleStatistics, union
from drsa_expert.core.scoring import ClassScorer
from drsa_expert.core.weights import chances, choose
from drsa_expert.table import DecisionTable

Scheme = Literal["weights", "score", "standard"]

UNCLASSIFIED = -1

_CELLS = 1 << 24
"""The most rule-case pairs held at once while counting."""


@dataclass(frozen=True, eq=False)
class Classification:
    ranks: np.ndarray
    """Each case's class, or UNCLASSIFIED."""
    scored: np.ndarray
    """The same before written rules were applied."""
    scores: np.ndarray
    """Cases × classes: the chances under weights, else the class scores."""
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
    table: DecisionTable
    rules: tuple[Rule, ...]
    intercepts: tuple[float, ...] | None = None
    """Set in a weighted (compact) rule base."""

    @property
    def weighted(self) -> bool:
        return self.intercepts is not None

    @cached_property
    def unions(self) -> np.ndarray:
        """Rules × classes: whether the rule's conclusion allows the class."""
        n_classes = self.table.n_classes
        rows = [union(rule.relation, rule.rank, n_classes) for rule in self.rules]
        return np.array(rows, bool).reshape(-1, n_classes)

    @cached_property
    def statistics(self) -> tuple[RuleStatistics, ...]:
        return self.statistics_on(self.table)

    def with_statistics(self) -> "RuleBase":
        """This rule base with each rule carrying its own statistics."""
        records = zip(self.rules, self.statistics, strict=True)
        return replace(self, rules=tuple(replace(rule, statistics=record) for rule, record in records))

    def statistics_on(self, table: DecisionTable) -> tuple[RuleStatistics, ...]:
        """Each rule's record on a table with the same classes; its attributes are matched by name."""
        if table.attributes != self.table.attributes:
            return replace(self, table=table).statistics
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
        """Cases × rules. By default a condition on a missing value holds only in an unweighted base."""
        values = np.ascontiguousarray(values, np.float64).view()
        if values.ndim != 2 or values.shape[1] != len(self.table.attributes):
            raise ValueError(
                f"Expected rows of {len(self.table.attributes)} values, not shape {values.shape}."
            )
        values.flags.writeable = False  # pandas gives read-only arrays, and each kind would compile anew
        if missing_fires is None:
            missing_fires = not self.weighted
        fired = np.empty((len(values), len(self.rules)), bool)
        _fire(values, *self._conditions, bool(missing_fires), fired)
        return fired

    def classify(
        self, values: np.ndarray, scheme: Scheme | None = None, missing_fires: bool | None = None
    ) -> Classification:
        """Score the learned rules (by weights if there are any), then apply the written ones as bounds."""
        scheme = scheme or ("weights" if self.weighted else "score")
        if scheme not in get_args(Scheme):
            raise ValueError(f"Unknown scheme {scheme!r}; use one of {', '.join(get_args(Scheme))}.")
        fired = self.fire(values, missing_fires)
        scoring = fired[:, ~self._written] if self._any_written else fired
        scores, scored = self._weigh(scoring) if scheme == "weights" else self._scorer(scoring)
        allowed = None
        if scheme == "standard":
            allowed = ~(scoring @ ~self.unions[~self._written])
            scored = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), UNCLASSIFIED)
        ranks = self._bound(scored, scores, fired[:, self._written]) if self._any_written else scored
        return Classification(ranks, scored, scores, fired, allowed)

    def _weigh(self, fired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.intercepts is None:
            raise ValueError('These rules have no weights; classify by "score" or "standard".')
        scores = chances(fired, self._learned, self.intercepts, self.table.n_classes, self.table.ordered)
        return scores, choose(scores, self.table.ordered)

    def _bound(self, scored: np.ndarray, scores: np.ndarray, fired: np.ndarray) -> np.ndarray:
        """Apply the written rules. Lowering comes last, so the worse class wins a conflict."""
        unions = self.unions[self._written]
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
    def _written(self) -> np.ndarray:
        return np.array([rule.written for rule in self.rules], bool)

    @cached_property
    def _any_written(self) -> bool:
        return bool(self._written.any())

    @cached_property
    def _learned(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if not rule.written)

    @cached_property
    def _scorer(self) -> ClassScorer:
        learned = ~self._written
        return ClassScorer(self.fire(self.table.values).T[learned], self.unions[learned], self.table.ranks)

    @cached_property
    def _conditions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Where each rule's conditions start, and for every condition its column and closed interval."""
        starts, columns, lows, highs = [0], [], [], []
        for rule in self.rules:
            for condition in rule.conditions:
                column = self.table.position[condition.attribute]
                attribute = self.table.attributes[column]
                code = attribute.code(condition.value)
                least = 0.0 if attribute.levels else -np.inf  # keeps UNSEEN out
                columns.append(column)
                lows.append(least if condition.operator == "<=" else code)
                highs.append(np.inf if condition.operator == ">=" else code)
            starts.append(len(columns))
        return np.array(starts, np.uint64), np.array(columns, np.uint64), np.array(lows), np.array(highs)


@njit(cache=True, nogil=True)
def _fire(
    values: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    missing_fires: bool,
    fired: np.ndarray,
) -> None:
    for row in range(values.shape[0]):
        for rule in range(fired.shape[1]):
            holds = True
            for condition in range(starts[rule], starts[rule + 1]):
                value = values[row, columns[condition]]
                inside = (value >= lows[condition]) & (value <= highs[condition])
                holds &= inside | (missing_fires & (value != value))
            fired[row, rule] = holds
