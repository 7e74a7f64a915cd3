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
    cmape: float | None  # the mean of each error over its tolerance's width
    tpr: float | None  # of the parts out of tolerance, those predicted so
    fpr: float | None  # of the parts within tolerance, those predicted out
    coverage: float  # of the measurements, those inside their interval
    median_mae: float  # the MAE of always guessing the median

    @property
    def beats_median(self) -> bool:
        """Whether the predictor is clearly better than always guessing the median."""
        return self.mae < (1 - CLEAR_GAIN) * self.median_mae


def regression_figures(
    measured: ArrayLike,
    predicted: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    median_guess: ArrayLike,
    tolerance: tuple[ArrayLike, ArrayLike],
) -> RegressionFigures:
    """Compare held-out predictions with their measurements.

    `low`..`high` is each row's interval, and `median_guess` the median of the rows learned from. Each limit of
    the `tolerance` is one number or one per row, and ±inf where there is none.
    """
    table = np.array([measured, predicted, low, high, median_guess], dtype=np.float64)
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise ValueError("Figures need one or more cases, each with a finite measurement and prediction.")
    truth, value, lowest, highest, guess = table
    least, most = (np.asarray(limit, dtype=np.float64) for limit in tolerance)
    bad, flagged = (truth < least) | (truth > most), (value < least) | (value > most)
    limited = np.isfinite(least).any() or np.isfinite(most).any()
    errors, width = np.abs(value - truth), most - least
    return RegressionFigures(
        cases=len(truth),
        mae=float(errors.mean()),
        rmse=float(np.sqrt(np.square(errors).mean())),
        cmape=float((errors / width).mean()) if np.all(np.isfinite(width) & (width > 0)) else None,
        tpr=float(flagged[bad].mean()) if bad.any() else None,
        fpr=float(flagged[~bad].mean()) if limited and not bad.all() else None,
        coverage=float(((lowest <= truth) & (truth <= highest)).mean()),
        median_mae=float(np.abs(guess - truth).mean()),
    )
