"""Where each learning life ended, and what a count of the cycles left is worth on held-out lives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from features.lives.history import COUNTDOWN_WIDTH, count_down
from features.tables import fold
from knowledge.base.progress import Progress
from knowledge.base.verdict import STOP
from knowledge.base.wording import count
from knowledge.data.cases import Cases
from knowledge.data.tally import UNKNOWN, deserved_levels
from knowledge.learning.lives.choice import FEWEST_LIVES
from knowledge.learning.prediction import FEWEST_CYCLES, held_out_values, predictor_inputs, trained
from knowledge.policy.policy import Countdown, Predictor
from knowledge.settings.schema import CYCLES_LEFT, Settings

_LASTING = 3
"""A stop lasts if so many known cycles in a row deserve it, or all that are left of the life."""
_HORIZON = 2 / 3
"""As a share of the usual life."""
_SHORTEST_HORIZON, _MOST_ROWS = 10, 8_000
_KNOTS, _NEAREST = 21, 30


@dataclass(frozen=True, eq=False)
class Endings:
    """The learning lives. Arrays have an entry for each cycle."""

    lives: np.ndarray
    ages: np.ndarray
    ends: np.ndarray
    """The age at which the cycle's life ended; NaN if it was not seen to (it is censored)."""
    wearing: tuple[str, ...]
    """The decisions and targets most of whose stops last."""

    @property
    def left(self) -> np.ndarray:
        """The cycles left: 0 at the end, negative after it, and NaN in a censored life."""
        return np.asarray(self.ends - self.ages)

    @property
    def lengths(self) -> np.ndarray:
        """The age at its end, for each life that has one."""
        return np.asarray(self.ends[self.left == 0])

    @property
    def last_ages(self) -> np.ndarray:
        """The age of the last known cycle of the cycle's life."""
        return np.bincount(self.lives)[self.lives].astype(float)

    def left_up_to(self, horizon: float) -> np.ndarray:
        """The cycles left, from 0 to `horizon`. A censored life tells that only where it went on for so long."""
        outlived = self.last_ages - self.ages >= horizon
        return np.where(np.isnan(self.ends) & outlived, horizon, np.clip(self.left, 0, horizon))


def find_endings(settings: Settings, cases: Cases) -> Endings:
    """The ends of the lives in a study that has them."""
    lives, ages = cases.lives(settings), cases.ages(settings)
    assert ages is not None
    wearing, is_end = [], np.zeros(len(cases), bool)
    for name, levels in deserved_levels(settings, cases).items():
        lasting = _lasting_stops(levels, lives, ages)
        if lasting.any() and 2 * lasting.sum() >= (levels == STOP).sum():
            wearing.append(name)
            is_end |= lasting
    if settings.lives.run_to_end:
        is_end = ages == np.bincount(lives)[lives]
    if early := {fold(name) for name in settings.lives.ended_early}:
        is_end &= ~cases.frame[settings.data.life].astype(str).map(fold).isin(early).to_numpy()
    ends = pd.Series(np.where(is_end, ages, np.nan)).groupby(lives).transform("min").to_numpy()
    return Endings(lives, ages, ends, tuple(wearing))


def lives_text(endings: Endings) -> str:
    """How many lives there are, and how they ended."""
    lives, lengths = endings.lives.max() + 1, endings.lengths
    if not len(lengths):
        return f"{count(lives, 'life', 'lives')}, and none was seen to end"
    span = f"after {lengths.min():,.0f} to {lengths.max():,.0f} cycles"
    text = f"{count(lives, 'life', 'lives')}; {len(lengths):,} ended, {span}"
    return f"{text}, and {lives - len(lengths):,} stopped short of that" if lives > len(lengths) else text


def _lasting_stops(levels: np.ndarray, lives: np.ndarray, ages: np.ndarray) -> np.ndarray:
    rows = np.lexsort((ages, lives))
    rows = rows[levels[rows] != UNKNOWN]
    stops = pd.Series(levels[rows] == STOP).groupby(lives[rows])
    lasting = np.zeros(len(levels), bool)
    lasting[rows] = np.all([stops.shift(-ahead, fill_value=True) for ahead in range(_LASTING)], axis=0)
    return lasting


def learn_cycles_left(
    settings: Settings,
    cases: Cases,
    endings: Endings,
    names: list[str],
    known: Sequence[Predictor],
    progress: Progress,
) -> tuple[Predictor, Countdown] | tuple[None, None]:
    """A predictor from the inputs with these `names`; nothing, where too few lives have ended."""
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
    inputs, steps = predictor_inputs(cases, rows, names), partial(progress, "Learning the cycles left")
    # Smaller than a target's, as it runs on every cycle of a batch, and the count averages its noise away.
    small = {"n_learners": 5, "n_neurons": 48, "n_trees": 2}
    predictor = trained(inputs, {CYCLES_LEFT: left[rows]}, endings.lives[rows], None, known, steps, **small)
    return predictor, _calibrate(settings, endings, rows, predictor, horizon)


def _calibrate(
    settings: Settings, endings: Endings, rows: np.ndarray, predictor: Predictor, horizon: int
) -> Countdown:
    """Count each held-out life down as the line would, and compare the count with what was truly left."""
    estimates = np.full(len(endings.ages), np.nan)
    estimates[rows] = held_out_values(predictor, CYCLES_LEFT, len(rows))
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
