"""A page of rules while it is being learned: finding, adding and dropping one rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drsa_expert.compact.fitting import Fit, answers
from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import grow
from drsa_expert.core.rules import Relation, Rule
from drsa_expert.core.weights import points

DISCOUNT = 0.7
"""What is left of a rule's gain with each further condition: the best of many long rules is mostly luck."""
_WEIGHTLESS = 0.05
"""A weight below this would be printed as 0."""
_FEW_CASES = 60

Conclusion = tuple[int, int]
"""A split, and +1 for its yes or -1 for its no."""


@dataclass(frozen=True, eq=False)
class Candidate:
    split: int
    sign: int
    box: np.ndarray
    fires: np.ndarray

    @property
    def signs(self) -> np.ndarray:
        return self.fires * np.int8(self.sign)


class Page:
    """`offset` has the points that each case's classes get from elsewhere."""

    def __init__(self, grid: Grid, offset: np.ndarray, admit: Callable[[Rule], bool] | None = None) -> None:
        self.grid, self._admit = grid, admit
        self.table = table = grid.table
        self.labels = np.eye(table.n_classes)[table.ranks]
        self.truth = answers(self.labels, table.ordered)
        self.unit = min(1.0, len(table) / _FEW_CASES)
        """The unit of every penalty. It shrinks on a tiny table, where no rule could pay the full price."""
        self._prior = np.log(self.labels.sum(axis=0) + 0.5)
        self.fit = Fit(offset + self._prior, table.ordered, self.labels, np.ones(len(table)), self.unit)
        self.rules: list[Candidate] = []
        # Of two unordered classes, "not this one" is better said as "the other".
        signs = (1, -1) if table.ordered or table.n_classes > 2 else (1,)
        self.conclusions = [(split, sign) for split in range(self.fit.n_splits) for sign in signs]
        self._operators = {sign: self.grid.operators(upward=sign > 0) for sign in signs}

    @property
    def intercepts(self) -> np.ndarray:
        return self.fit.weights[: self.fit.n_splits] + (
            np.diff(self._prior) if self.table.ordered else self._prior
        )

    def rule(self, candidate: Candidate) -> Rule:
        return Rule(self.grid.conditions(candidate.box), *self._conclusion(candidate))

    def points(self, grid: Grid) -> np.ndarray:
        """The page's points for other cases in the same bins."""
        fired = (
            np.array([grid.fires(rule.box) for rule in self.rules])
            .reshape(len(self.rules), len(grid.table))
            .T
        )
        weighted = zip(self.rules, self.fit.rule_weights, strict=True)
        rules = [Rule((), *self._conclusion(rule), weight) for rule, weight in weighted]
        return points(fired, rules, self.intercepts, self.table.n_classes, self.table.ordered)

    def search(
        self,
        conclusion: Conclusion,
        slope: np.ndarray,
        curvature: np.ndarray | float,
        favour: np.ndarray,
        damping: float,
    ) -> Candidate | None:
        """The best admitted rule for a conclusion, unless the page has it already."""
        split, sign = conclusion
        pull = np.empty((len(slope), 3))
        pull[:, 0], pull[:, 1], pull[:, 2] = slope, curvature + 1e-9, sign * (self.truth[split] - 0.5)
        grid, operators = self.grid, self._operators[sign]
        while len(box := grow(grid.codes, grid.sizes, operators, favour, pull, damping)):
            found = Candidate(split, sign, box, grid.fires(box))
            if self._admitted(found):
                rivals = (rule for rule in self.rules if (rule.split, rule.sign) == conclusion)
                return (
                    None if any(rule.fires.tobytes() == found.fires.tobytes() for rule in rivals) else found
                )
            operators = operators.copy()
            operators[self._blamed(found)] = 0
        return None

    def add(self, candidate: Candidate) -> None:
        self.rules.append(candidate)
        self.fit.add(candidate.split, candidate.signs)

    def remove(self, index: int) -> None:
        del self.rules[index]
        self.fit.remove(index)

    def worth(self) -> np.ndarray:
        return self.fit.worth() * DISCOUNT ** np.array([len(rule.box) - 1 for rule in self.rules])

    def drop_weightless(self) -> None:
        while self.rules and self.fit.rule_weights.min() < _WEIGHTLESS:
            self.remove(int(self.fit.rule_weights.argmin()))

    def prune(self, most: int, least_worth: float = 0.0) -> None:
        """Drop the weakest rule until few enough are left, and each is worth its place."""
        self.drop_weightless()
        while self.rules and ((worth := self.worth()).min() < least_worth or len(self.rules) > most):
            self.remove(int(worth.argmin()))
            self.drop_weightless()

    def _conclusion(self, candidate: Candidate) -> tuple[Relation, int]:
        if candidate.sign > 0:
            return (">=", candidate.split + 1) if self.table.ordered else ("=", candidate.split)
        return "<=" if self.table.ordered else "!=", candidate.split

    def _admitted(self, candidate: Candidate) -> bool:
        return self._admit is None or self._admit(self.rule(candidate))

    def _blamed(self, refused: Candidate) -> int:
        """The column to search without: one that is refused even alone, else the first."""
        for condition in refused.box:
            if not self._admitted(replace(refused, box=condition[None])):
                return condition[0]
        return refused.box[0, 0]
