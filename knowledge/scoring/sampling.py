"""From the measured cycles to all cycles, though a lab measures flagged parts more often than passed ones.

Cycles are sorted into strata, within which the measured ones count as a random sample. Each then stands
for its share of its stratum (Begg and Greenes's correction for verification bias).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc, stdtrit

LEVEL = 0.9
"""Of every interval. Each end alone is a bound at 95 %."""
_TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
_DRAWS = 20_000
_MOST_UNSEEN = 0.2
"""No value is given if the strata without any measurement hold more than this share of the cycles."""
_BANDS = 3
_UNEVEN = 0.01


@dataclass(frozen=True)
class Estimate:
    """A figure for all cycles, measured or not, and its interval. Without a value, too little is known."""

    value: float | None
    low: float
    high: float


class Sampling:
    """Which cycles were measured, and for how many each of them stands."""

    def __init__(self, rows: pd.DataFrame, doubt: np.ndarray, measured: np.ndarray) -> None:
        """The strata are the verdicts of each version in `rows`."""
        self.measured = measured
        kinds = rows.groupby(["version", "verdict"]).ngroup().to_numpy()
        bands = np.zeros(len(rows), int)
        for kind in np.unique(kinds):
            members = kinds == kind
            bands[members] = _bands(doubt[members], measured[members])
        self.strata = np.unique(kinds * _BANDS + bands, return_inverse=True)[1]
        # A version of which nothing was measured is not spoken of.
        versions = rows["version"].to_numpy()
        self.sizes = self._by_stratum(np.isin(versions, versions[measured]))
        self.samples = self._by_stratum(measured)

    def verdict_share(self, given: np.ndarray, among: np.ndarray) -> Estimate:
        """Of the cycles like the measured ones in `among`, the share with the verdict that `given` marks.

        The interval joins an exact binomial one for each stratum (a melded interval).
        """
        found, inside = self._by_stratum(among & self.measured), self._by_stratum(given) > 0
        expected = self.sizes * found / np.maximum(self.samples, 1)
        unseen = self.sizes * (self.samples == 0)
        known = (
            expected.any() and not unseen[inside].any() and unseen.sum() <= _MOST_UNSEEN * self.sizes.sum()
        )
        random = np.random.default_rng(0)
        fewest = self.sizes * _beta_draws(random, found, self.samples - found + 1)
        most = self.sizes * _beta_draws(random, found + 1, self.samples - found)
        low = _share(fewest[:, inside].sum(axis=1), most[:, ~inside].sum(axis=1), empty=0)
        high = _share(most[:, inside].sum(axis=1), fewest[:, ~inside].sum(axis=1), empty=1)
        return Estimate(
            float(expected[inside].sum() / expected.sum()) if known else None,
            float(np.quantile(low, _TAILS[0])),
            float(np.quantile(high, _TAILS[1])),
        )

    def share(self, holds: np.ndarray, among: np.ndarray) -> Estimate:
        """Of the cycles like the measured ones in `among`, the share for which something holds."""
        weights = self._weights(among)
        if not len(weights):
            return Estimate(None, 0.0, 1.0)
        value, size = float(np.average(holds[among & self.measured], weights=weights)), _worth(weights)
        hits, misses = value * size, (1 - value) * size
        return Estimate(
            value,
            float(betaincinv(hits, misses + 1, _TAILS[0])) if value > 0 else 0.0,
            float(betaincinv(hits + 1, misses, _TAILS[1])) if value < 1 else 1.0,
        )

    def mean(self, values: np.ndarray) -> Estimate | None:
        """The mean of a value that is NaN where it was not measured; None for fewer than two values."""
        known = ~np.isnan(values) & self.measured
        weights = self._weights(known)
        if len(weights) < 2:
            return None
        value, freedom = float(np.average(values[known], weights=weights)), _worth(weights) - 1
        spread = np.sqrt(np.average((values[known] - value) ** 2, weights=weights) / freedom)
        margin = float(stdtrit(max(freedom, 1), _TAILS[1]) * spread)
        return Estimate(value, value - margin, value + margin)

    def _by_stratum(self, marked: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, weights=marked)

    def _weights(self, among: np.ndarray) -> np.ndarray:
        strata = self.strata[among & self.measured]
        return self.sizes[strata] / self.samples[strata]


def _bands(doubt: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """One verdict's cycles in bands of doubt, if the doubtful ones were clearly measured more often.

    That is so for the parts that `measure` names. Otherwise all are in band 0.
    """
    share = measured.mean()
    if share in (0, 1):
        return np.zeros(len(doubt), int)
    for number in range(_BANDS, 1, -1):
        limits = np.quantile(doubt, np.arange(1, number) / number)
        bands = np.unique(np.searchsorted(limits, doubt), return_inverse=True)[1]
        sizes, samples = np.bincount(bands), np.bincount(bands, weights=measured)
        chi_square = ((samples - share * sizes) ** 2 / (share * (1 - share) * sizes)).sum()
        if len(sizes) > 1 and samples.all() and chdtrc(len(sizes) - 1, chi_square) < _UNEVEN:
            return bands
    return np.zeros(len(doubt), int)


def _beta_draws(random: np.random.Generator, hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Draws × strata. Unlike `Generator.beta`, this takes a count of 0, which gives 0 or 1 for certain."""
    shape = (_DRAWS, len(hits))
    return _share(random.standard_gamma(hits, shape), random.standard_gamma(misses, shape), empty=0)


def _share(part: np.ndarray, rest: np.ndarray, empty: float) -> np.ndarray:
    return np.divide(part, part + rest, out=np.full(part.shape, float(empty)), where=part + rest > 0)


def _worth(weights: np.ndarray) -> float:
    """How many equally weighted cycles would tell as much (Kish's effective sample size)."""
    return float(weights.sum() ** 2 / (weights**2).sum())
