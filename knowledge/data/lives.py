"""The life features of the learning cycles, by the same steps that follow a life on the line."""

import numpy as np

from features.lives.history import HISTORY_WIDTH, KINDS, first_cycles, history
from knowledge.data.cases import Cases
from knowledge.data.ranges import usual_range
from knowledge.settings.schema import Settings


def life_feature_values(cases: Cases, settings: Settings) -> dict[str, np.ndarray]:
    """Each life feature of a study with lives, for each cycle."""
    order, span = cases.order(settings), settings.lives.smoothing
    slots, back = cases.lives(settings)[order], np.argsort(order)
    histories = {}
    for name in settings.sensors:
        table = np.zeros((slots.max() + 1, HISTORY_WIDTH))
        values = _without_strays(cases.column(name))[order]
        histories[name] = history(slots, values, table, span, first_cycles(span))[:, back]
    ages = cases.ages(settings)
    assert ages is not None
    return {
        name: histories[feature.source][KINDS.index(feature.kind)] if feature.source else ages
        for name, feature in settings.life_features.items()
    }


def _without_strays(values: np.ndarray) -> np.ndarray:
    """A logger's -9999 would spoil the smoothed values of many later cycles."""
    known = values[~np.isnan(values)]
    if not len(known):
        return values
    least, most = usual_range(known)
    return np.where((values < least) | (values > most), np.nan, values)
