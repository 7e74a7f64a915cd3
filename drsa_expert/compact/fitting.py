"""The weights of a set of rules, by Newton's method on the penalised log likelihood.

A *split* is a yes/no question about the class: "better than class s?" of an ordered decision, "class s?" of
an unordered one. A *term* is an intercept or a rule. It belongs to one split, and its sign on a case is
+1 (fires, for yes), -1 (fires, for no) or 0.
"""

from itertools import count

import numpy as np

from drsa_expert.attributes import DIRECTIONS
from drsa_expert.compact.cuts import MISSING, BinnedTable
from drsa_expert.core.kernels import kernel, reordering_kernel

_INTERCEPT_RIDGE = 0.005
_LARGE_WEIGHT = 1.5
"""The penalty grows with a weight's square up to about here, and then in step with it. So noisy rules are held
back, while a law that never fails can earn a large weight from a few cases."""
_TOLERANCE = 0.001

# Each is added to the diagonal of a covariance of standardised columns.
_SHRINKAGE = 0.6
_SCORE_SHRINKAGE = 0.1
_LEAST_OVERLAP = 0.02

Terms = tuple[np.ndarray, np.ndarray]
"""Each term's signs by case, and its split."""
Cases = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]
"""Fixed points, the wanted chances by class and by split, each case's count, and if classes have an order."""


@kernel
def _likelihood(
    terms: Terms, weights: np.ndarray, ridges: np.ndarray, cases: Cases
) -> tuple[float, np.ndarray]:
    """The log loss with its penalty, and each case's chance of a yes at each split."""
    (signs, splits), (offset, targets, _, counts, ordered) = terms, cases
    n_cases, n_classes = offset.shape
    steps, loss = np.zeros((n_classes, n_cases)), 0.0
    for term in range(len(weights)):
        rank, weight = splits[term] + ordered, weights[term]
        loss += _LARGE_WEIGHT**2 * ridges[term] * (np.hypot(1.0, weight / _LARGE_WEIGHT) - 1)
        for row in range(n_cases):
            steps[rank, row] += signs[term, row] * weight
    yes, points = np.empty((n_classes - ordered, n_cases)), np.empty(n_classes)
    for row in range(n_cases):
        running, most, total = 0.0, -np.inf, 0.0
        for rank in range(n_classes):
            running = steps[rank, row] + running * ordered
            points[rank] = running + offset[row, rank]
            most = points[rank] if points[rank] > most else most
        for rank in range(n_classes):
            loss += counts[row] * targets[row, rank] * (most - points[rank])
            points[rank] = np.exp(points[rank] - most)
            total += points[rank]
        loss += counts[row] * np.log(total)
        running = 0.0
        for rank in range(n_classes - 1, ordered - 1, -1):
            running = points[rank] / total + running * ordered
            yes[rank - ordered, row] = running
    return loss, yes


@reordering_kernel
def _derivatives(terms: Terms, yes: np.ndarray, cases: Cases, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The log likelihood's slope and curvature along the terms from `first` on."""
    (signs, splits), (_, _, wanted, counts, ordered) = terms, cases
    n_terms, n_cases = signs.shape
    slope, curvature = np.zeros(n_terms), np.zeros((n_terms, n_terms))
    covariance = np.empty((len(yes), n_cases))
    for term in range(first, n_terms):
        own, total = splits[term], 0.0
        for row in range(n_cases):
            total += counts[row] * signs[term, row] * (wanted[own, row] - yes[own, row])
        slope[term] = total
        for split in range(len(yes)):
            # Both answers are yes when the harder question's is; unordered classes exclude each other.
            harder, overlap = split if split > own else own, ordered or split == own
            for row in range(n_cases):
                shared = overlap * yes[harder, row] - yes[own, row] * yes[split, row]
                covariance[split, row] = counts[row] * signs[term, row] * shared
        for other in range(term + 1):
            split, total = splits[other], 0.0
            for row in range(n_cases):
                total += signs[other, row] * covariance[split, row]
            curvature[term, other] = curvature[other, term] = total
    return slope, curvature


@reordering_kernel
def _penalise_and_invert(
    slope: np.ndarray, curvature: np.ndarray, weights: np.ndarray, ridges: np.ndarray
) -> None:
    """Add the penalty to both derivatives, and replace the curvature by its inverse (Gauss–Jordan)."""
    for term in range(len(weights)):
        ridge = ridges[term] / np.hypot(1.0, weights[term] / _LARGE_WEIGHT)
        slope[term] -= ridge * weights[term]
        curvature[term, term] += ridge
    for pivot in range(len(weights)):
        scale, curvature[pivot, pivot] = 1 / curvature[pivot, pivot], 1.0
        for column in range(len(weights)):
            curvature[pivot, column] *= scale
        for row in range(len(weights)):
            if row != pivot:
                factor, curvature[row, pivot] = curvature[row, pivot], 0.0
                for column in range(len(weights)):
                    curvature[row, column] -= factor * curvature[pivot, column]


def answers(chances: np.ndarray, ordered: bool) -> np.ndarray:
    """From cases × classes to splits × cases: the chance of a yes."""
    return np.ascontiguousarray((chances[:, :0:-1].cumsum(axis=1)[:, ::-1] if ordered else chances).T)


class WeightFit:
    """Terms and their best weights: first an intercept per split, then the rules.

    `offset` has fixed points, cases × classes, and `counts` how much each case counts. No array is changed in
    place, so a shallow copy can be fitted on its own.
    """

    def __init__(
        self, offset: np.ndarray, ordered: bool, targets: np.ndarray, counts: np.ndarray, ridge: float
    ) -> None:
        self.offset, self.ordered, self.counts = offset, ordered, counts
        self.n_splits = offset.shape[1] - ordered
        self.signs = np.ones((self.n_splits, len(offset)), np.int8)
        self.splits = np.arange(self.n_splits)
        self.weights = np.zeros(self.n_splits)
        self.aim(targets, ridge)

    @property
    def rule_weights(self) -> np.ndarray:
        """The weights without the intercepts."""
        return self.weights[self.n_splits :]

    def aim(self, targets: np.ndarray, ridge: float) -> None:
        """From now on fit to these chances, cases × classes, with a penalty of this strength on the weights."""
        self.wanted, self.ridge = answers(targets, self.ordered), ridge
        self._cases = self.offset, targets, self.wanted, self.counts, self.ordered
        self.ridges = np.where(np.arange(len(self.weights)) < self.n_splits, _INTERCEPT_RIDGE, ridge)
        self._solve()

    def add(self, split: int, signs: np.ndarray) -> None:
        """Add a rule, and fit again."""
        self.signs = np.concatenate([self.signs, signs[None]])
        self.splits = np.concatenate([self.splits, [split]])
        self.weights = np.concatenate([self.weights, [0.0]])
        self.ridges = np.concatenate([self.ridges, [self.ridge]])
        self.descend()  # With a weight of 0, the new rule has changed no chance yet.

    def replace(self, rule: int, signs: np.ndarray) -> None:
        """Let a rule fire on slightly other cases, and fit again."""
        self.signs = self.signs.copy()
        self.signs[self.n_splits + rule] = signs
        self._solve(least_steps=0)

    def remove(self, rule: int) -> None:
        """Remove a rule, and fit again."""
        keep = np.arange(len(self.weights)) != self.n_splits + rule
        self.signs, self.splits = self.signs[keep], self.splits[keep]
        self.weights, self.ridges = self.weights[keep], self.ridges[keep]
        self._solve()

    def pull(self, split: int, sign: int, votes: np.ndarray) -> np.ndarray:
        """What the search needs of each case (see `page.py`), for a push to a split's yes or no."""
        yes, pull = self.yes[split], np.empty((len(votes), 3))
        pull[:, 0] = sign * self.counts * (self.wanted[split] - yes)
        pull[:, 1] = self.counts * yes * (1 - yes) + 1e-9
        pull[:, 2] = sign * votes
        return pull

    def gains(self, splits: np.ndarray, signs: np.ndarray, damping: float) -> np.ndarray:
        """For each further term, twice the loss that it would save once all the weights have adjusted."""
        old = len(self.weights)
        terms = np.concatenate([self.signs, signs]), np.concatenate([self.splits, splits])
        slope, curvature = _derivatives(terms, self.yes, self._cases, old)
        shared = curvature[old:, :old]
        unshared = curvature.diagonal()[old:] - (shared @ self._inverse * shared).sum(axis=1)
        left = slope[old:] - shared @ self._step
        return left * abs(left) / (np.maximum(unshared, 0) + damping)

    def worth(self) -> np.ndarray:
        """For each rule, twice the loss that its removal would cost once the other weights have adjusted."""
        return self.rule_weights * abs(self.rule_weights) / self._inverse.diagonal()[self.n_splits :]

    def firing_gains(self, rule: int, sign: int) -> np.ndarray:
        """For each case, the loss that is saved if a rule fires on it, with all weights as they are."""
        term = self.n_splits + rule
        split, push = self.splits[term], sign * self.weights[term]
        yes, wanted = self.yes[split], self.wanted[split]
        if_started = np.log1p(yes * np.expm1(push))
        if_stopped = np.log1p(yes * np.expm1(-push))
        return self.counts * (push * wanted - np.where(self.signs[term], -if_stopped, if_started))

    def _solve(self, least_steps: int = 1) -> None:
        self.loss, self.yes = _likelihood((self.signs, self.splits), self.weights, self.ridges, self._cases)
        self.descend(least_steps)

    def descend(self, least_steps: int = 1, tolerance: float = _TOLERANCE) -> None:
        """Step until little is left to gain. `_inverse` and the `_step` not taken belong to the last point."""
        terms = self.signs, self.splits
        for steps in count():
            slope, self._inverse = _derivatives(terms, self.yes, self._cases, 0)
            _penalise_and_invert(slope, self._inverse, self.weights, self.ridges)
            self._step = step = self._inverse @ slope
            if steps >= least_steps and slope @ step <= tolerance * self.loss:
                return
            while (state := _likelihood(terms, self.weights + step, self.ridges, self._cases))[0] > self.loss:
                step /= 2
            if not state[0] < self.loss:
                return
            self.weights, (self.loss, self.yes) = self.weights + step, state


def second_opinion(grid: BinnedTable, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cases × classes: a smooth second opinion on each case's class, from the bins of the ordered columns.

    A few labels can be split in many ways, most of them by luck. Linear discriminant analysis looks at all columns
    at once, so rules that agree with it too carry over better to new cases. It is no part of the finished page.
    `labels` has that shape too, with 1 for the true class, and `counts` says how much each case counts.
    """
    table = grid.table
    ordered = [column for column, each in enumerate(table.attributes) if each.preference != "nominal"]
    columns = _standardised(grid.codes[ordered], grid.codes[ordered] != MISSING).T
    opinions = [_discriminant(columns, labels, counts, _SHRINKAGE)]
    if table.ordered and table.n_classes > 2:
        # Ordered classes mostly lie along one direction, and that takes far fewer cases to learn.
        directions = np.array([DIRECTIONS[table.attributes[column].preference] for column in ordered])
        score = _score(columns, table.ranks, counts, directions)[None]
        along = _standardised(score, np.isfinite(score)).T
        opinions.append(_discriminant(along, labels, counts, _LEAST_OVERLAP))
    return min(opinions, key=lambda chances: counts @ ((chances - labels) ** 2).sum(axis=1))


def _standardised(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and spread 1. A value that is not known becomes the mean."""
    means = (rows * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = (rows - means[:, None]) * known
    return centred / (centred.std(axis=1, keepdims=True) + 1e-9)


def _discriminant(
    columns: np.ndarray, labels: np.ndarray, counts: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Each class's chance for each case, if the classes were normal and had one covariance."""
    counted = columns.T * counts
    sizes = counts @ labels + 1e-9
    centres = counted @ labels / sizes
    within = (counted @ columns - centres * sizes @ centres.T) / counts.sum()
    directions = np.linalg.solve(within + shrinkage * np.eye(len(within)), centres)
    points = columns @ directions - (centres * directions).sum(axis=0) / 2 + np.log(sizes)
    odds = np.exp(points - points.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _score(columns: np.ndarray, ranks: np.ndarray, counts: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A ridge regression of the ranks. Columns that it would use against their direction are left out."""
    counted = columns.T * counts / counts.sum()
    covariance = counted @ columns + _SCORE_SHRINKAGE * np.eye(len(directions))
    with_ranks = counted @ (ranks - np.average(ranks, weights=counts))
    used = np.arange(len(directions))
    while True:
        slopes = np.linalg.solve(covariance[np.ix_(used, used)], with_ranks[used])
        allowed = slopes * directions[used] >= 0
        if allowed.all():
            return columns[:, used] @ slopes
        used = used[allowed]
