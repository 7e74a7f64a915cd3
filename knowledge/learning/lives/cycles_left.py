"""The predictor of the cycles left, and what its count is worth on held-out lives."""

import json
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from features.lives.history import COUNTDOWN_WIDTH, count_down
from knowledge.base.files import FORMAT, digest
from knowledge.base.progress import Progress
from knowledge.data.cases import Cases
from knowledge.learning.lives.choice import FEWEST_LIVES, features_of
from knowledge.learning.lives.endings import Endings
from knowledge.learning.prediction import FEWEST_CYCLES
from knowledge.policy.policy import Countdown, Predictor
from knowledge.settings.life_features import CYCLES_LEFT
from knowledge.settings.schema import Settings

_HORIZON = 2 / 3
"""As a share of the usual life."""
_SHORTEST_HORIZON = 10
_MOST_ROWS = 8_000
_KNOTS = 21
_NEAREST = 30


def learn_cycles_left(
    settings: Settings,
    cases: Cases,
    endings: Endings,
    sensors: list[str],
    known: Sequence[Predictor],
    progress: Progress,
) -> tuple[Predictor, Countdown] | tuple[None, None]:
    """Nothing, where too few lives have ended. A `known` predictor is kept if its cycles are unchanged."""
    lengths = endings.lengths
    if len(lengths) < FEWEST_LIVES or lengths.sum() < FEWEST_CYCLES:
        return None, None
    horizon = round(max(_HORIZON * np.median(lengths), min(lengths.max(), _SHORTEST_HORIZON)))
    left = endings.left_up_to(horizon)
    rows = np.lexsort((endings.ages, endings.lives))
    rows = rows[~np.isnan(left[rows]) & ~(endings.left[rows] < -settings.lives.smoothing)]
    # Neighbouring cycles say much the same. Counted from the end, each life keeps its last cycle but one.
    stride = math.ceil(len(rows) / _MOST_ROWS)
    rows = rows[(np.nan_to_num(endings.ends[rows]) - endings.ages[rows] - 1) % stride == 0]
    names = [*number_settings(settings), *features_of(settings, sensors)]
    inputs = pd.DataFrame(cases.matrix(names)[rows], columns=names).dropna(axis=1, how="all")
    predictor = _train(inputs, left[rows], endings.lives[rows], known, progress)
    return predictor, _calibrate(settings, endings, rows, predictor, horizon)


def number_settings(settings: Settings) -> list[str]:
    """The machine settings that are numbers."""
    return [name for name, each in settings.inputs.items() if each.role == "setting" and not each.is_text]


def _train(
    inputs: pd.DataFrame, left: np.ndarray, lives: np.ndarray, known: Sequence[Predictor], progress: Progress
) -> Predictor:
    about = json.dumps([FORMAT, CYCLES_LEFT, list(inputs)]).encode()
    learned_from = digest(about + np.nan_to_num(np.column_stack([inputs, left, lives]), nan=0.5).tobytes())
    for predictor in known:
        if predictor.learned_from == learned_from:
            return predictor
    from predictor import BaggedGAELM  # Here, so that a diagnosis never waits for scikit-learn to load.

    # Smaller than a target's, as it runs on every cycle of a batch, and the count averages its noise away.
    regressor = BaggedGAELM(n_learners=5, n_neurons=48, n_trees=2, random_state=0).fit(
        inputs, left[:, None], groups=lives, progress=partial(progress, "Learning the cycles left")
    )
    return Predictor((CYCLES_LEFT,), regressor.model_, learned_from)


def _calibrate(
    settings: Settings, endings: Endings, rows: np.ndarray, predictor: Predictor, horizon: int
) -> Countdown:
    """Count each held-out life down as the line would, and compare the count with what was truly left."""
    forecast = predictor.ensemble.held_out_forecast()
    assert forecast is not None
    estimates = np.full(len(endings.ages), np.nan)
    estimates[rows] = forecast.value[:, 0]
    order = np.lexsort((endings.ages, endings.lives))
    lives, left = endings.lives[order], endings.left[order]
    filled = pd.Series(estimates[order]).groupby(lives).ffill().to_numpy()
    counts = count_down(lives, filled, np.zeros((lives.max() + 1, COUNTDOWN_WIDTH)), float(horizon))
    tried = (left >= 0) & ~np.isnan(counts)
    counts, left, ended = counts[tried], left[tried], len(endings.lengths)

    # The cycles of a life repeat each other, so the margin for a small sample goes by the number of lives.
    tail = max((1 - settings.verdict.interval) / 2 * (ended + 1) - 1, 0) / ended
    lows, highs = [], []
    for knot in np.linspace(0, horizon, _KNOTS):
        distances = np.abs(counts - knot)
        near = distances <= max(horizon / _KNOTS, np.sort(distances)[:_NEAREST].max())
        low, high = np.quantile((left - counts)[near], [tail, 1 - tail]) * (1 + 1 / ended)
        lows.append(max(knot + low, 0.0))
        highs.append(knot + high)
    rate = settings.verdict.escape_rate
    last_chances = counts[left == 1] if (left == 1).any() else counts[left == 0]
    return Countdown(
        horizon=horizon,
        lows=tuple(np.minimum.accumulate(lows[::-1])[::-1].tolist()),
        highs=tuple(np.maximum.accumulate(highs).tolist()),
        change_at=int(-_safe_least(-last_chances, rate)),
        fixed_count=int(_safe_least(endings.lengths, rate)) - 1,
    )


def _safe_least(values: np.ndarray, rate: float) -> float:
    """The value below which a new life falls with a chance of `rate`; with too few lives, the least."""
    return float(np.sort(values)[max(int(rate * (len(values) + 1)) - 1, 0)])
