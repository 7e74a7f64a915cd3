"""How good held-out predictions of one output are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

CLEAR_GAIN = 0.02  # a smaller lead over the median guess comes and goes with the seed


@dataclass(frozen=True)
class RegressionFigures:
    """Shares are fractions. A figure is None where the tolerance or the cases leave it undefined."""

    cases: int
    mae: float
    rmse: float
    cmape: float | None  # MAE over the tolerance's width
    tpr: float | None  # of the parts out of tolerance, those predicted so
    fpr: float | None  # of the parts within tolerance, those predicted out
    coverage: float
    median_mae: float

    @property
    def beats_median(self) -> bool:
        return self.mae < (1 - CLEAR_GAIN) * self.median_mae


def regression_figures(
    measured: ArrayLike,
    predicted: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    median_guess: ArrayLike,
    tolerance: tuple[float, float],
) -> RegressionFigures:
    """`low`..`high` is each row's interval, and `median_guess` the median of the rows learned from."""
    table = np.array([measured, predicted, low, high, median_guess], dtype=np.float64)
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise ValueError("Figures need one or more cases, each with a finite measurement and prediction.")
    truth, value, lowest, highest, guess = table
    least, most = tolerance
    bad, flagged = (table[:2] < least) | (table[:2] > most)
    limited = np.isfinite(tolerance).any()
    mae = float(np.abs(value - truth).mean())
    return RegressionFigures(
        cases=len(truth),
        mae=mae,
        rmse=float(np.sqrt(np.square(value - truth).mean())),
        cmape=mae / (most - least) if 0 < most - least < np.inf else None,
        tpr=float(flagged[bad].mean()) if bad.any() else None,
        fpr=float(flagged[~bad].mean()) if limited and not bad.all() else None,
        coverage=float(((lowest <= truth) & (truth <= highest)).mean()),
        median_mae=float(np.abs(guess - truth).mean()),
    )
