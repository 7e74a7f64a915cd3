"""How unsure a version was of each cycle, read from its diagnosis alone."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from knowledge.settings.schema import Settings


def doubts(rows: pd.DataFrame, settings: Settings) -> np.ndarray:
    """From 0 to 1 for each diagnosis: the chance that its least sure class, or side of a limit, is wrong."""
    doubt = np.zeros(len(rows))
    for name in settings.decisions:
        sure = rows[f"{name}_score"].fillna(0).to_numpy()
        doubt = np.maximum(doubt, 1 - sure)
    half_width = ndtri((1 + settings.verdict.interval) / 2)
    for name, target in settings.targets.items():
        value, low, high = (rows[name + ending].to_numpy() for ending in ("", "_low", "_high"))
        to_limit = np.abs(value[:, None] - np.array(target.tolerance)).min(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            doubt = np.fmax(doubt, ndtr(-to_limit / ((high - low) / (2 * half_width))))
    return doubt.clip(0, 1)
