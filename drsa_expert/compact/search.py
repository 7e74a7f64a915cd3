"""The search for a weighted rule: the conditions whose cases most need a push to a conclusion.

A box is held as rows of column, operator and bin. `pull` has a row per case: the slope and the curvature of the
log likelihood along that push, and a vote that is positive where the conclusion is true. A box is *honest* when
its votes add up to more than zero.
"""

import numpy as np

from drsa_expert.compact.cuts import AT_LEAST, AT_MOST, EQUAL, MISSING
from drsa_expert.core.kernels import inner_kernel, kernel

_MAX_CONDITIONS = 5
_SHORTLIST = 12
"""Only so many columns, the best on their own, are tried for the conditions after the first."""

Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Each column's bins by case, their number, the operators that it allows, and its `favour`: a factor on gains."""


@inner_kernel
def _covered(codes: np.ndarray, box: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The cases that meet every condition of the box. They are written to the beginning of `rows`."""
    count = len(rows)
    for row in range(count):
        rows[row] = row
    for index in range(len(box)):
        column, operator, code = box[index, 0], box[index, 1], box[index, 2]
        first, last = 0 if operator == AT_MOST else code, MISSING - 1 if operator == AT_LEAST else code
        kept = 0
        for row in rows[:count]:
            rows[kept] = row
            kept += (first <= codes[column, row]) & (codes[column, row] <= last)
        count = kept
    return rows[:count]


@inner_kernel
def _best_conditions(
    columns: Columns, pull: np.ndarray, rows: np.ndarray, total: float, damping: float, found: tuple
) -> tuple[float, float]:
    """The gains of the best condition on the rows, and of the best honest one. `total` is the table's curvature.

    `found` gets those two conditions, and the best gain of each column in either direction: its merit. A column
    with a negative merit is passed over.
    """
    (codes, sizes, operators, favour), (best_cut, honest_cut, merits) = columns, found
    sums, best, honest, share = np.empty((MISSING + 1, 3)), 0.0, 0.0, 1 / total
    for column in range(len(sizes)):
        if merits[column] < 0 or not operators[column]:
            continue
        size, scale, bins, merit = sizes[column], favour[column], codes[column], 0.0
        for empty in range(size):
            sums[empty, 0] = sums[empty, 1] = sums[empty, 2] = 0.0
        for row in rows:
            code, slope, curvature, votes = bins[row], pull[row, 0], pull[row, 1], pull[row, 2]
            sums[code, 0] += slope
            sums[code, 1] += curvature
            sums[code, 2] += votes
        for operator in (AT_LEAST, AT_MOST, EQUAL):
            if not operators[column] & operator:
                continue
            slope = curvature = votes = 0.0
            for step in range(size if operator == EQUAL else size - 1):
                code = np.uint8(size - 1 - step if operator == AT_LEAST else step)
                if operator == EQUAL:
                    slope = curvature = votes = 0.0
                slope += sums[code, 0]
                curvature += sums[code, 1]
                votes += sums[code, 2]
                # The intercept will take up what the box shares with the whole table.
                spread = curvature * (1 - curvature * share) + damping
                signal = scale * slope * abs(slope)
                if abs(signal) > merit * spread:
                    merit = abs(signal) / spread
                if signal > (honest + 1e-9) * spread and (votes > 0 or signal > (best + 1e-9) * spread):
                    if signal > best * spread:
                        best = signal / spread
                        best_cut[0], best_cut[1], best_cut[2] = column, operator, code
                    if votes > 0:
                        honest = signal / spread
                        honest_cut[0], honest_cut[1], honest_cut[2] = column, operator, code
        merits[column] = merit
    return best, honest


@inner_kernel
def _strike_out(merits: np.ndarray) -> None:
    """Mark all but the best few columns with a negative merit, so that the search passes them over."""
    for _ in range(len(merits) - _SHORTLIST):
        worst, least = 0, np.inf
        for column in range(len(merits)):
            if 0 <= merits[column] < least:
                worst, least = column, merits[column]
        merits[worst] = -1.0


@kernel
def grow(columns: Columns, pull: np.ndarray, damping: float, price: float) -> np.ndarray:
    """The best honest box that greedy growth finds; one without conditions if there is none.

    A box gains slope² / (curvature + damping), times the `favour` of each condition's column, less
    `price` for each condition after the first.
    """
    (codes, sizes, _, favour), total = columns, 0.0
    for row in range(len(pull)):
        total += pull[row, 1]
    box, best = np.empty((_MAX_CONDITIONS, 3), np.int64), np.empty((_MAX_CONDITIONS, 3), np.int64)
    honest, room = np.empty(3, np.int64), np.empty(len(pull), np.uint32)
    merits = np.zeros(len(sizes))
    best_length, best_gain, reached = 0, 0.0, 0.0
    for last in range(_MAX_CONDITIONS):
        # A second condition is always kept for a closer look, since a pair may be good only together.
        to_beat = reached if last > 1 else -price * last
        for _ in range(2 if last else 1):
            scale = 1.0
            for index in range(last):
                scale *= favour[box[index, 0]]
            rows = _covered(codes, box[:last], room)
            gain, honest_gain = _best_conditions(
                columns, pull, rows, total, damping, (box[last], honest, merits)
            )
            if last == 0:
                _strike_out(merits)
            if honest_gain * scale - price * last > best_gain + 1e-9:
                best_length, best_gain = last + 1, honest_gain * scale - price * last
                for index in range(best_length):
                    for part in range(3):
                        best[index, part] = box[index, part] if index < last else honest[part]
            reached = gain * scale - price * last
            if reached <= to_beat:
                return best[:best_length]
            # The first condition goes last, to be chosen again in the light of the newest.
            for part in range(3):
                box[0, part], box[last, part] = box[last, part], box[0, part]
    return best[:best_length]
