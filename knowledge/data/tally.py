"""The one count of verdicts against those that the cycles deserved, and the intervals of its shares.

Cycles of one group repeat each other, and the lab measures some more often than others. So the interval is Korn and
Graubard's (Survey Methodology 24, 1998): the exact binomial one, for as many independent cycles as these are worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knowledge.base.verdict import OK, STOP, VERDICTS, Verdict
from knowledge.data.cases import Cases
from knowledge.settings.schema import Settings

UNKNOWN = -1
"""The level that a cycle deserves when nothing was measured on it."""
VERDICT_WHEN_ADDED = "verdict when added"
"""A column of added cycles, with cells such as `ok by version 3`."""
WEIGHT_OF = "weight of "
"""With an outcome's name: a column of the cases, which they have only if some of its weights are under 1."""
LEVEL = 0.95
TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


def deserved_levels(settings: Settings, cases: Cases, strictly: bool = False) -> dict[str, np.ndarray]:
    """By decision and target: the level of the verdict that each cycle deserves, or UNKNOWN.

    `strictly` counts a decision that only warns as one that stops.
    """
    deserved = {}
    for name, decision in settings.decisions.items():
        levels = [each.level for each in (decision.strict_verdicts if strictly else decision.verdicts)]
        deserved[name] = np.array([*levels, UNKNOWN])[cases.ranks(settings, name)]
    for name in settings.targets:
        measured, (low, high) = cases.column(name), cases.tolerance(settings, name)
        is_outside = (measured < low) | (measured > high)
        deserved[name] = np.select([np.isnan(measured), is_outside], [UNKNOWN, STOP], OK)
    return deserved


class Tally:
    """Verdicts counted. A *bad* cycle deserves `stop`, and a *good* one `ok`.

    >>> tally = Tally(given=np.array([OK, OK, STOP, STOP]), deserved=np.array([OK, STOP, OK, UNKNOWN]))
    >>> tally.ok, tally.bad_ok, tally.bad, tally.good_not_ok, tally.good
    (2, 1, 1, 1, 2)
    """

    def __init__(self, given: np.ndarray, deserved: np.ndarray) -> None:
        table = self.table = np.zeros((STOP + 2, len(VERDICTS)), int)
        """Deserved (ok, check, stop, unknown) × given (ok, check, stop, error), indexed by their levels."""
        np.add.at(table, (deserved, np.asarray(given, int)), 1)
        self.confusion = table[:UNKNOWN]
        """The same, of the measured cycles alone."""
        self.given: dict[str, int] = dict(zip(map(str, VERDICTS), table.sum(axis=0).tolist(), strict=True))
        """How many cycles got each verdict, by its name."""
        self.ok, self.check, self.stop, self.error = self.given.values()
        self.cycles, self.bad, self.good = int(table.sum()), int(table[STOP].sum()), int(table[OK].sum())
        self.bad_ok = int(table[STOP, OK])
        """The escapes: bad cycles that got `ok`."""
        self.good_not_ok = self.good - int(table[OK, OK])
        """The price: good cycles that got another verdict."""
        self.check_share = self.check / max(self.cycles, 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tally) and np.array_equal(self.table, other.table)

    def __repr__(self) -> str:
        return f"Tally({self.given}, bad_ok={self.bad_ok}, good_not_ok={self.good_not_ok})"

    def as_dict(self) -> dict[str, float]:
        """For `--json`."""
        return {
            "bad_cycles": self.bad,
            "bad_passed_as_ok": self.bad_ok,
            "good_cycles": self.good,
            "good_passed_as_ok": self.good - self.good_not_ok,
            "check_share": self.check_share,
        }


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95 % interval. Without a value, too little is known."""

    value: float | None
    low: float
    high: float


def share(hits: np.ndarray, groups: np.ndarray | None = None, weights: np.ndarray | None = None) -> Estimate:
    """The share of `hits` that are true. `weights` say for how many cycles each one stands.

    >>> none_of_60 = np.zeros(60, bool)
    >>> round(share(none_of_60).high, 3), round(share(none_of_60, groups=np.zeros(60)).high, 3)
    (0.06, 0.975)
    """
    from scipy.special import betaincinv  # Slow to load.

    if not len(hits) or (weights is not None and not weights.any()):
        return Estimate(None, 0.0, 1.0)
    value, size = float(np.average(hits, weights=weights)), effective_count(hits, groups, weights)
    found, others = value * size, (1 - value) * size
    return Estimate(
        value,
        float(betaincinv(found, others + 1, TAILS[0])) if value > 0 else 0.0,
        float(betaincinv(found + 1, others, TAILS[1])) if value < 1 else 1.0,
    )


def effective_count(
    values: np.ndarray, groups: np.ndarray | None = None, weights: np.ndarray | None = None
) -> float:
    """How many independent cycles would tell as much about the mean of these values.

    It is at least one for each group and at most one for each cycle; less, where those are of unequal weight.
    A rare outcome can't show whether it comes in bunches, so a group counts as one cycle, and one more for each
    group in which the rarer outcome was seen.
    """
    from scipy.special import stdtrit

    weights = np.ones(len(values)) if weights is None else weights
    counted = weights > 0
    if not counted.any():
        return 0.0
    values, weights = values[counted].astype(float), weights[counted] / weights.sum()
    most = float(1 / (weights @ weights))
    if groups is None:
        return most
    group = np.unique(groups[counted], return_inverse=True)[1]
    sizes = np.bincount(group, weights)
    fewest = float(1 / (sizes @ sizes))
    if len(sizes) in (1, len(values)) or not np.ptp(values):
        return fewest
    deviations = values - weights @ values
    # Leaving each group out in turn (the jackknife) doesn't understate the variance if one group is large.
    shifts = np.bincount(group, weights * deviations) / (1 - sizes)
    variance_of_mean = shifts @ shifts * (len(sizes) - 1) / len(sizes)
    count = weights @ deviations**2 / variance_of_mean if variance_of_mean else most
    # A variance from few groups is itself uncertain.
    correction = (stdtrit(len(values) - 1, TAILS[1]) / stdtrit(len(sizes) - 1, TAILS[1])) ** 2
    seen_in = min(len(np.unique(group[side])) for side in (deviations > 0, deviations < 0))
    return float(np.clip(min(count, most) * correction, fewest, fewest * (1 + seen_in)))


def fair_weights(cases: Cases, *outcomes: str) -> np.ndarray:
    """From 0 to 1: how much each cycle counts towards a rate, for the named outcome columns or else for all.

    Suppose that the lab measured all flagged parts, and 2 % of the passed ones. Then a flagged part counts 0.02,
    as if 2 % of all parts had been measured. If it measured no passed part, the flagged ones count nothing.
    """
    wanted = tuple(WEIGHT_OF + name for name in outcomes)
    names = [name for name in cases.frame if (name in wanted if wanted else name.startswith(WEIGHT_OF))]
    return cases.frame[names].to_numpy(float).min(axis=1, initial=1)


def with_weights(frame: pd.DataFrame, outcomes: Sequence[str]) -> pd.DataFrame:
    """A typed frame in which the verdicts of the added cycles have given way to their weights."""
    if VERDICT_WHEN_ADDED not in frame:
        return frame
    labels, frame = frame[VERDICT_WHEN_ADDED].to_numpy(str), frame.drop(columns=VERDICT_WHEN_ADDED)
    verdicts, _, versions = np.char.partition(labels, " ").T
    judged = ~np.isin(verdicts, ["", Verdict.ERROR])
    for name in outcomes:
        measured = (frame[name].notna() & (frame[name] != "")).to_numpy()
        chances = pd.Series(measured).groupby(labels).transform("mean").to_numpy()
        weights = np.ones(len(frame))
        for version in np.unique(versions[judged]):
            own = judged & (versions == version)
            # A file without any passed cycle was picked by its verdicts.
            least = chances[own].min() if (verdicts[own] == Verdict.OK).any() else 0.0
            weights[own & measured] = least / chances[own & measured]
        if (weights < 1).any():
            frame[WEIGHT_OF + name] = weights
    return frame
