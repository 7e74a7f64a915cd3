"""Centre, spread and limits of each column, learned from fitting rows alone."""

from dataclasses import dataclass

import numpy as np

MARGIN = 0.25  # how far a network follows a trend beyond the learned range, in widths of that range
FENCE = 3  # a reading is wild this many widths beyond the middle 90 % of its column


@dataclass(frozen=True, eq=False)
class Scaling:
    """How each column is centred, held within limits, and scaled."""

    centre: np.ndarray
    floor: np.ndarray  # as distances from the centre
    ceiling: np.ndarray
    gain: np.ndarray  # 0 for a column that never varies

    @classmethod
    def fit(cls, x: np.ndarray, min_max: bool = False) -> "Scaling":
        """To unit variance, or to unit range. A wild reading is pulled in first, or it would set the scale."""
        x = np.where(np.isnan(x).all(axis=0), 0.0, x)
        least, most = _tame_range(x)
        x = np.clip(x, least, most)
        centre, width = np.nanmean(x, axis=0), most - least
        varies = width > 1e-12 * np.abs(centre)
        spread = width if min_max else np.nanstd(x, axis=0)
        gain = np.divide(1, spread, out=np.zeros_like(width), where=varies)
        return cls(centre, least - MARGIN * width - centre, most + MARGIN * width - centre, gain)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The scaled columns, with 0 for a missing value."""
        return np.where(np.isnan(x), 0, np.clip(x - self.centre, self.floor, self.ceiling)) * self.gain


def _tame_range(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, but no further out than its fences."""
    last = (~np.isnan(x)).sum(axis=0) - 1  # NaN sorts after the known values
    tail = np.ceil(last / 20).astype(int)
    places = np.array([np.zeros_like(last), tail, last - tail, last])
    least, low, high, most = np.take_along_axis(np.sort(x, axis=0), places, axis=0)
    low_fence, high_fence = _fences(low, high)
    return np.maximum(least, low_fence), np.minimum(most, high_fence)


def _fences(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beyond these a value is wild, given that the bulk runs from `low` to `high`. A flat bulk has none."""
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    return low - reach, high + reach


def target_scale(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and spread of each output."""
    scaling = Scaling.fit(y)
    varies = scaling.gain > 0
    return np.median(y, axis=0), np.divide(1, scaling.gain, out=np.ones(len(varies)), where=varies)


def without_lone_extremes(y: np.ndarray) -> np.ndarray:
    """Pull in one measurement that dwarfs all others, such as a slipped decimal point. Two alike stay."""
    if len(y) < 20:
        return y
    second_least, second_greatest = np.sort(y, axis=0)[[1, -2]]
    return np.clip(y, *_fences(second_least, second_greatest))
