"""Control charts and capability indices of the measured sizes.

The formulas are those of the NIST/SEMATECH e-Handbook of Statistical Methods, sections 6.1.6 and 6.3.2.2.
"""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri
from scipy.stats import fisher_exact

from knowledge.analysis.scoring.scorecard import JudgedCycles, Sampling
from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS
from knowledge.data.tally import TAILS, Estimate, effective_count

INDICES = ("Cp", "Cpk", "Pp", "Ppk")
_D2, _D4 = 1.128, 3.267
"""For two normal values: their mean range in standard deviations, and its upper limit in mean ranges."""
_FREEDOM_OF_A_RANGE = 0.62
"""Neighbouring moving ranges share a value, so each is worth less than one degree of freedom."""
_FEWEST = 5
_UNEVEN = 0.02
"""Measuring counts as uneven if so uneven a sample has less than this chance."""
_SIGNALS_BY_CHANCE = 0.04
"""Even a stable process gives a signal on about 2 % of its parts."""


class ControlChart:
    """An individuals and moving-range chart of some values in the order in which the parts were made.

    >>> chart = ControlChart(np.array([49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]))
    >>> [round(limit, 4) for limit in chart.limits]
    [45.8159, 55.8041]
    """

    def __init__(self, values: np.ndarray) -> None:
        steps = np.diff(values, prepend=np.nan)
        self.centre, self.ranges = float(values.mean()), np.abs(steps)
        self.mean_range = float(np.nanmean(self.ranges))
        self.sigma, self.range_limit = self.mean_range / _D2, _D4 * self.mean_range
        self.limits = self.centre - 3 * self.sigma, self.centre + 3 * self.sigma
        self.signals = {
            "beyond a control limit": (values < self.limits[0]) | (values > self.limits[1]),
            "nine in a row on one side": _ends_run(values - self.centre, 9),
            "six in a row rising or falling": _ends_run(steps, 5),
            "a jump beyond the range limit": self.ranges > self.range_limit,
        }
        """By sign of a change in the process, the values that show it: Nelson's first three tests, and a jump."""


def _ends_run(values: np.ndarray, length: int) -> np.ndarray:
    """Whether each value is the last of so many with the same sign."""
    return (pd.Series(np.sign(values)).rolling(length).sum().abs() == length).to_numpy()


class Capability:
    """How well one size of one part number keeps to its tolerance."""

    def __init__(self, cycles: JudgedCycles, size: str, part: str) -> None:
        cases, measured = cycles.truth.cases, np.isfinite(cycles.truth.cases.column(size))
        self.size, self.part = size, part
        self.ids, self.values = cycles.ids[measured], cases.column(size)[measured]
        low, high = cases.tolerance(cycles.settings, size)
        self.tolerance = float(low[measured][0]), float(high[measured][0])
        self.chart: ControlChart | None = None
        self.indices: dict[str, Estimate] = {}
        self.weights = np.ones(len(self.values))
        """For how many parts each measured one stands."""
        got = {VERDICTS[level]: cycles.given == level for level in (OK, CHECK, STOP)}
        is_fair = not any(_measured_more_or_less(each, measured) for each in got.values())
        if not is_fair:
            self.weights = Sampling(cycles.rows.assign(version=0), measured).weights(measured)
        unseen = [name for name, each in got.items() if each.any() and not measured[each].any()]
        if unseen and not is_fair:
            self.caveat = f"No index can be given, since no part that got {unseen[0]} was measured."
        else:
            self.caveat = self._find_indices(is_fair)

    def _find_indices(self, is_fair: bool) -> str:
        """Fill in the indices and the chart, and say why something can't be given or relied on."""
        values, weights = self.values, self.weights
        if (parts := effective_count(values, weights=weights)) < _FEWEST - 1e-9:
            return "Too few parts are measured for an index."
        if not np.ptp(values):
            return "All measurements are equal, so the gauge is too coarse for an index."
        mean = float(np.average(values, weights=weights))
        overall = math.sqrt(np.cov(values, aweights=weights))
        found = dict(zip(INDICES[2:], indices(mean, overall, parts, parts - 1, self.tolerance), strict=True))
        if is_fair:
            self.chart = ControlChart(values)
            freedom = _FREEDOM_OF_A_RANGE * (parts - 1)
            found["Cp"], found["Cpk"] = indices(mean, self.chart.sigma, parts, freedom, self.tolerance)
        self.indices = {name: index for name in INDICES if (index := found.get(name))}
        if not self.indices:
            return "Without a tolerance there is no index."
        if self.chart is None:
            return (
                "Some verdicts were measured more often than others. Pp and Ppk allow for that; "
                "Cp, Cpk and control limits can't be given."
            )
        is_stable = np.any(list(self.chart.signals.values()), axis=0).mean() <= _SIGNALS_BY_CHANCE
        return "" if is_stable else "The chart shows that the process moved, so the indices may not last."

    def as_dict(self) -> dict[str, Any]:
        """For JSON."""
        chart = self.chart and {
            "centre": self.chart.centre,
            "limits": self.chart.limits,
            "mean_range": self.chart.mean_range,
            "range_limit": self.chart.range_limit,
            "signals": {name: self.ids[shown].tolist() for name, shown in self.chart.signals.items()},
        }
        return {
            "size": self.size,
            "part": self.part,
            "parts": len(self.values),
            "tolerance": [limit if np.isfinite(limit) else None for limit in self.tolerance],
            **{name: asdict(self.indices[name]) if name in self.indices else None for name in INDICES},
            "chart": chart,
            "caveat": self.caveat,
        }


def capabilities(cycles: JudgedCycles) -> list[Capability]:
    """One for each measured size and part number, the least capable first."""
    settings = cycles.settings
    columns = [
        *(name for name in settings.data.per if name != settings.data.machine),
        *settings.tolerance_columns,
        *(name for target in settings.targets.values() for name in target.drawn_by),
    ]
    found = [
        Capability(own, size, part)
        for part, own in cycles.split_by(list(dict.fromkeys(columns))).items()
        for size in settings.targets
        if np.isfinite(own.truth.cases.column(size)).any()
    ]
    return sorted(found, key=lambda each: each.indices["Ppk"].value or 0 if "Ppk" in each.indices else np.inf)


def indices(
    mean: float, sigma: float, parts: float, freedom: float, tolerance: tuple[float, float]
) -> tuple[Estimate | None, Estimate | None]:
    """Cp and Cpk, or Pp and Ppk. The first needs two limits, and the second one; its interval is Bissell's."""
    low, high = tolerance
    spread, nearest = (high - low) / (6 * sigma), min(high - mean, mean - low) / (3 * sigma)
    least, most = spread * np.sqrt(chdtri(freedom, TAILS[::-1]) / freedom)
    margin = float(ndtri(TAILS[1]) * np.sqrt(1 / (9 * parts) + nearest**2 / (2 * freedom)))
    return (
        Estimate(spread, float(least), float(most)) if np.isfinite(spread) else None,
        Estimate(nearest, nearest - margin, nearest + margin) if np.isfinite(nearest) else None,
    )


def _measured_more_or_less(got: np.ndarray, measured: np.ndarray) -> bool:
    """Whether the parts with one verdict were measured more or less often than the rest, beyond chance."""
    return bool(fisher_exact(np.bincount(2 * got + measured, minlength=4).reshape(2, 2)).pvalue < _UNEVEN)
