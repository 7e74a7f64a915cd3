"""How good held-out predictions are, and the paper's test of how their error grows with noise on the inputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from predictor.ensemble import MIN_ROWS

if TYPE_CHECKING:
    import pandas as pd

CLEAR_GAIN = 0.02  # a smaller lead over the median guess comes and goes with the seed

STAGES: dict[str, dict[str, int]] = {
    "ELM": {"n_learners": 1, "n_trees": 0, "population": 1, "generations": 1},
    "GA-ELM": {"n_learners": 1},
    "bagged GA-ELM": {},
}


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


def add_noise(table: "pd.DataFrame", snr: float, rng: np.random.Generator) -> "pd.DataFrame":
    """Gaussian noise on each number column, `snr` dB below the column's power about its mean."""
    noisy = table.copy()
    for name, column in table.select_dtypes("number").astype(float).items():
        noisy[name] = column + rng.standard_normal(len(table)) * column.std(ddof=0) * 10 ** (-snr / 20)
    return noisy


def noise_test(
    X: Any,
    y: Any,
    groups: Any = None,
    snrs: Iterable[float] = range(1, 11),
    random_state: int = 0,
    progress: Callable[[int, int], None] | None = None,
    fold: tuple[np.ndarray, np.ndarray] | None = None,
) -> "pd.DataFrame":
    """Held-out MAE of each stage of the method, learned and tested on noisy inputs, by SNR in dB.

    `fold` has the rows to learn from and those to test on; by default a quarter of the groups is tested.
    """
    # Here, so that a stored `Ensemble` needs NumPy alone.
    import pandas as pd

    from predictor.estimator import BaggedGAELM, group_codes
    from predictor.training.bagging import Bagging, deal

    table, y, ratios = pd.DataFrame(X), np.asarray(y, dtype=np.float64), list(snrs)
    if y.shape != (len(table),):
        raise ValueError(f"The noise test takes one target value for each of the {len(table)} rows.")
    codes = group_codes(groups, len(y))
    rng = np.random.default_rng(random_state)
    learning, test = fold or deal(np.arange(len(y)), Bagging(len(y), codes).units, 4, rng)[0]
    if len(learning) < MIN_ROWS:
        raise ValueError(f"{len(y)} rows are too few for the noise test: it must hold some out.")
    groups = None if codes is None else codes[learning]
    errors = pd.DataFrame(np.nan, index=pd.Index(ratios, name="SNR (dB)"), columns=list(STAGES))

    def show(stage: int, done: int, total: int) -> None:
        if progress:
            progress(100 * stage + 100 * done // total, 100 * errors.size)

    for stage, (snr, settings) in enumerate(product(ratios, STAGES.values())):
        # The same draws at every SNR, so that rows differ only by the noise's strength.
        noisy = add_noise(table, snr, np.random.default_rng([random_state, 1]))
        model = BaggedGAELM(random_state=random_state).set_params(**settings)
        model.fit(noisy.iloc[learning], y[learning], groups, partial(show, stage))
        errors.iloc[divmod(stage, len(STAGES))] = np.abs(model.predict(noisy.iloc[test]) - y[test]).mean()
    return errors
