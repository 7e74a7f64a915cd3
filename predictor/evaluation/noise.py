"""The paper's noise test: how the error grows as white noise is added to the inputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from predictor import tables
from predictor.estimator import BaggedGAELM
from predictor.training.bagging import Progress
from predictor.training.splits import MIN_ROWS, HoldingOut, deal

STAGES: dict[str, dict[str, int]] = {
    "ELM": {"n_learners": 1, "n_trees": 0, "population": 1, "generations": 1},
    "GA-ELM": {"n_learners": 1},
    "bagged GA-ELM": {},
}


def add_noise(table: pd.DataFrame, snr: float, rng: np.random.Generator) -> pd.DataFrame:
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
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Held-out MAE of each stage of the method, learned and tested on noisy inputs, by SNR in dB."""
    table, y, ratios = pd.DataFrame(X), np.asarray(y, dtype=np.float64), list(snrs)
    if y.shape != (len(table),):
        raise ValueError(f"The noise test takes one target value for each of the {len(table)} rows.")
    codes = tables.group_codes(groups, len(y))
    rng = np.random.default_rng(random_state)
    learning, test = deal(np.arange(len(y)), HoldingOut.of(len(y), codes).units, 4, rng)[0]
    if len(learning) < MIN_ROWS:
        raise ValueError(f"{len(y)} rows are too few for the noise test: it must hold some out.")
    errors = pd.DataFrame(np.nan, index=pd.Index(ratios, name="SNR (dB)"), columns=list(STAGES))
    for row, snr in enumerate(ratios):
        # The same draws at every SNR, so that rows differ only by the noise's strength.
        noisy = add_noise(table, snr, np.random.default_rng([random_state, 1]))
        for place, settings in enumerate(STAGES.values()):
            stage = row * len(STAGES) + place
            model = BaggedGAELM(random_state=random_state).set_params(**settings)
            learning_groups = None if codes is None else codes[learning]
            model.fit(
                noisy.iloc[learning],
                y[learning],
                learning_groups,
                progress=_share(progress, stage, errors.size),
            )
            errors.iloc[row, place] = np.abs(model.predict(noisy.iloc[test]) - y[test]).mean()
    return errors


def _share(progress: Progress | None, stage: int, stages: int) -> Progress | None:
    """One fit's progress as a part of the whole test's."""
    if progress is None:
        return None
    return lambda done, total: progress(100 * stage + 100 * done // total, 100 * stages)
