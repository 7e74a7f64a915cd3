"""The search for the rules of one class limit, on binned columns.

Each case has a *gain*: what it is worth that some rule fires on it. That is positive for a case that belongs
at or below the limit, and negative for a better one. The search wants the *boxes* (rules' conditions on bins)
that together cover the most gain, less a price for each condition.
"""

from collections.abc import Callable, Sequence, Sized
from typing import NamedTuple

import numpy as np

from drsa_expert.compact.grid import Grid
from drsa_expert.compact.search import AT_LEAST, AT_MOST, EQUAL, MISSING
from drsa_expert.core.kernels import kernel

MAX_CONDITIONS = 3
_OPENINGS = 3
"""How many first conditions are tried for a rule: the best one alone need not be part of the best pair."""
_SURCHARGE = 0.4
_TINY = 1e-9


class Cut(NamedTuple):
    """A condition on the bins of one column."""

    column: int
    operator: int
    bin: int


Box = tuple[Cut, ...]


def length(conditions: Sized) -> float:
    """A rule's length in prices. A further condition costs more than the first: it is likelier to be luck."""
    return len(conditions) + _SURCHARGE * (len(conditions) - 1)


class Search:
    """Finds boxes on a grid. `price` is what a first condition must gain, `admit` may refuse a box, and the
    `barred` columns are not used."""

    def __init__(self, grid: Grid, price: float, admit: Callable[[Box], bool], barred: list[int]) -> None:
        self._grid, self._price, self._admit = grid, price, admit
        self._operators = grid.operators(upward=False)
        self._operators[barred] = 0

    def _covers(self, box: Box) -> np.ndarray:
        """For each case, whether it meets every condition of the box."""
        covered = np.ones(len(self._grid.table), bool)
        for column, operator, bin_ in box:
            codes = self._grid.codes[column]
            if operator == AT_LEAST:
                covered &= (codes >= bin_) & (codes != MISSING)
            else:
                covered &= codes <= bin_ if operator == AT_MOST else codes == bin_
        return covered

    def _left_by(self, boxes: Sequence[Box], gains: np.ndarray) -> np.ndarray:
        """The gains, with 0 for the cases that the boxes already cover."""
        for box in boxes:
            gains = np.where(self._covers(box), 0.0, gains)
        return gains

    def _profit(self, box: Box, gains: np.ndarray) -> float:
        """The gain that the box covers, less the price of its conditions."""
        return float(gains @ self._covers(box)) - self._price * length(box)

    def boxes(self, gains: np.ndarray, most: int) -> list[Box]:
        """As many boxes as pay their price, up to `most`."""
        boxes: list[Box] = []
        while len(boxes) < most and (box := self._best_box(self._left_by(boxes, gains))):
            boxes.append(box)
        if len(boxes) < 2:
            return boxes
        # An early box was cut to serve alone; now that it has company, it may be better narrower, or gone.
        for index in reversed(range(len(boxes))):
            own = self._left_by(boxes[:index] + boxes[index + 1 :], gains)
            revised = self._grown(boxes[index], own)
            if self._profit(revised, own) <= 0:
                del boxes[index]
            elif self._admit(revised):
                boxes[index] = revised
        return boxes

    def _retuned(self, box: Box, gains: np.ndarray) -> Box:
        """The box with the same columns and operators, and each threshold where it gains most."""
        for index, cut in enumerate(box):
            if cut.operator != EQUAL:
                only = np.zeros_like(self._operators)
                only[cut.column] = cut.operator
                rest = box[:index] + box[index + 1 :]
                best = self._best_cuts(rest, gains, only, 1)
                box = (*box[:index], *(best or [cut]), *box[index + 1 :])
        return box

    def _best_box(self, gains: np.ndarray) -> Box | None:
        """The admitted box with the most profit, if any has some."""
        if gains[gains > 0].sum() <= self._price:
            return None
        operators = self._operators.copy()
        while openings := self._best_cuts((), _balanced(gains), operators, _OPENINGS):
            openings = list(dict.fromkeys([*self._best_cuts((), gains, operators, 1), *openings]))
            boxes = dict.fromkeys(self._grown((cut,), gains, operators) for cut in openings)
            profits = {box: profit for box in boxes if (profit := self._profit(box, gains)) > 0}
            if not profits:
                return None
            best = max(profits, key=profits.__getitem__)
            if self._admit(best):
                return best
            refused_alone = (cut for cut in best if not self._admit((cut,)))
            operators[next(refused_alone, best[0]).column] = 0
        return None

    def _grown(self, box: Box, gains: np.ndarray, operators: np.ndarray | None = None) -> Box:
        """The most profitable box on the way from this one to `MAX_CONDITIONS` conditions."""
        operators = self._operators if operators is None else operators
        stages = [self._improved(box, gains, operators)]
        while len(box) < MAX_CONDITIONS:
            inside = np.where(self._covers(box), gains, 0.0)
            if -inside[inside < 0].sum() <= self._price:
                break  # No further condition could earn its price.
            further = self._best_cuts(box, _balanced(inside), operators, 1)
            if not further:
                break
            box = (*box, *further)
            stages.append(self._improved(box, gains, operators))
        return max(stages, key=lambda stage: self._profit(stage, gains))

    def _improved(self, box: Box, gains: np.ndarray, operators: np.ndarray) -> Box:
        """The box with each condition in turn chosen again in the light of the others, or dropped."""
        if len(box) == 1:
            return self._retuned(box, gains)
        for _ in range(len(box)):
            # The newest condition was chosen on balanced gains, so it is the first to be chosen again.
            rest = box[:-1]
            best = self._best_cuts(rest, gains, operators, 1)
            if best or rest:
                box = (*best, *rest)
        return tuple(sorted(box))

    def _best_cuts(self, box: Box, gains: np.ndarray, operators: np.ndarray, most: int) -> list[Cut]:
        """The best further conditions for a box, each on another column. All add to what the box gains."""
        rows = np.flatnonzero(self._covers(box) & (gains != 0))
        scores, cuts = np.zeros(len(operators)), np.zeros((len(operators), 2), np.int64)
        scores[:] = max(gains[rows].sum(), 0.0) + _TINY if box else _TINY
        _scan(self._grid.codes, self._grid.sizes, operators, rows, gains, scores, cuts)
        found = np.flatnonzero(cuts[:, 0])
        best_first = found[np.argsort(-scores[found], kind="stable")]
        return [Cut(column, *cuts[column].tolist()) for column in best_first[:most].tolist()]


def _balanced(gains: np.ndarray) -> np.ndarray:
    """Gains with the positive ones scaled to weigh as much as the negative ones.

    Bad cases are rare, so one condition alone seldom gains. On these gains, any that gathers them does.
    """
    positive, negative = gains[gains > 0].sum(), -gains[gains < 0].sum()
    return np.where(gains > 0, gains * (negative / positive), gains) if positive and negative else gains


@kernel
def _scan(
    codes: np.ndarray,
    sizes: np.ndarray,
    operators: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    scores: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """For each column, put into `cuts` the operator and bin that cover the most gain on the rows, and that
    gain into `scores`, if it beats the score that is there."""
    sums = np.zeros(MISSING + 1)
    for column in range(len(sizes)):
        if not operators[column]:
            continue
        size = sizes[column]
        for code in range(size):
            sums[code] = 0.0
        for row in rows:
            sums[codes[column, row]] += gains[row]
        for operator in (AT_LEAST, AT_MOST, EQUAL):
            if operators[column] & operator:
                total = 0.0
                for step in range(size if operator == EQUAL else size - 1):
                    code = size - 1 - step if operator == AT_LEAST else step
                    total = sums[code] if operator == EQUAL else total + sums[code]
                    if total > scores[column] + _TINY:
                        scores[column], cuts[column, 0], cuts[column, 1] = total, operator, code
