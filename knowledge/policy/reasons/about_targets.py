"""Reasons that lie in a prediction or a measurement, and its tolerance."""

from collections.abc import Iterator

import numpy as np

from knowledge.base.verdict import CHECK, STOP
from knowledge.base.wording import percent
from knowledge.policy.findings import Finding
from knowledge.policy.lives.past import Places
from knowledge.policy.promise import Promise, passing
from knowledge.policy.reasons import Reasons
from knowledge.policy.targets import Prediction

TARGET_REASONS = Reasons[[Prediction, Promise | None, Places]]()
"""A target without a tolerance has no promise."""
MEASURED_REASONS = Reasons[[Prediction, np.ndarray, np.ndarray]]()
"""They get each part's measured size, NaN where there is none, and whether that reading is queried."""


@TARGET_REASONS.giving(STOP)
def out_of_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction lies outside its tolerance."""

    def words(rows: np.ndarray) -> np.ndarray:
        return _outside(size, size.value, rows) + _gauges_part(size, rows, 0.0)

    if promise is None or promise.informed:
        yield Finding(f"{size.name} out of tolerance", size.risk > 0, words)


@TARGET_REASONS.giving(CHECK)
def nothing_predicted(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """Some learning parts were out of tolerance, and the predictor is no better than guessing the median."""
    if promise and not promise.informed:
        yield Finding(f"nothing was learned about {size.name}", np.ones(len(size.value), bool))


@TARGET_REASONS.giving(CHECK)
def no_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """The tolerance depends on a column, and none is given for the cycle's value."""
    target, file = size.settings.targets[size.name], size.settings.data.tolerances
    start = f"{size.name} has no tolerance for"
    cause = f"{start} this {target.by or ' and '.join(target.drawn_by)}"

    def words(rows: np.ndarray) -> list[str]:
        parts = places.described(target.drawn_by, rows)
        return [f"{start} {part}: add its row to {file}" if part else cause for part in parts]

    yield Finding(cause, size.own_tolerance < 0, words)


@TARGET_REASONS.giving(CHECK)
def near_tolerance(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction is too near its tolerance for the escape rate to hold."""

    def words(rows: np.ndarray) -> np.ndarray:
        limit = " is near its limit (" + size.bands(rows) + size.gaps(size.value, rows, ", ", " away") + ")"
        chances = [
            f", with a {percent(chance)} chance of being out of tolerance" if chance >= 0.01 else ""
            for chance in size.chance_outside[rows].tolist()
        ]
        by_gauge = _gauges_part(size, rows, promise.threshold if promise else 0.0)
        return size.named(size.value, rows) + limit + np.array(chances, dtype=object) + by_gauge

    near = ~(size.chance_outside < size.settings.verdict.chance)
    if promise:
        near |= ~passing(size.risk, promise.threshold)
    yield Finding(f"{size.name} near its tolerance", near & (size.own_tolerance >= 0), words)


@TARGET_REASONS.giving(CHECK)
def cleared_only_by_gauge(size: Prediction, promise: Promise | None, places: Places) -> Iterator[Finding]:
    """A prediction would be too near its tolerance, were it not corrected by measured parts."""
    if (uncorrected := size.uncorrected) is None:
        return

    def words(rows: np.ndarray) -> np.ndarray:
        alone = size.shown(uncorrected, rows) + " by the sensors alone (" + size.bands(rows) + ")"
        return size.named(size.value, rows) + " by the gauge, but " + alone

    near = ~passing(size.risk_of(uncorrected), promise.threshold if promise else 0.0)
    yield Finding(f"{size.name}: the gauge and the sensors differ", near & (uncorrected != size.value), words)


@MEASURED_REASONS.giving(STOP)
def measured_outside(size: Prediction, measured: np.ndarray, queried: np.ndarray) -> Iterator[Finding]:
    """The cycle's own part was measured, and is out of tolerance."""
    cause, holds = f"{size.name} was measured out of tolerance", (size.risk_of(measured) > 0) & ~queried
    yield Finding(cause, holds, lambda rows: "the gauge reads " + _outside(size, measured, rows))


@MEASURED_REASONS.giving(CHECK)
def reading_is_queried(size: Prediction, measured: np.ndarray, queried: np.ndarray) -> Iterator[Finding]:
    """The cycle's own part was measured out of tolerance, and neither the sensors nor the last part agree."""

    def words(rows: np.ndarray) -> np.ndarray:
        read = "the gauge reads " + _outside(size, measured, rows)
        return read + ", but " + size.shown(size.value, rows) + " was expected: measure it again"

    yield Finding(f"a reading of {size.name} is queried", (size.risk_of(measured) > 0) & queried, words)


def _outside(size: Prediction, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`dia 0.004 mm, out of tolerance (-0.025 to 0) by 4 µm`"""
    limit = ", out of tolerance (" + size.bands(rows) + ")"
    return size.named(sizes, rows) + limit + size.gaps(sizes, rows, " by ")


def _gauges_part(size: Prediction, rows: np.ndarray, threshold: float) -> np.ndarray | str:
    """What the sensors alone say, for the cycles that they would leave below a risk."""
    if (uncorrected := size.uncorrected) is None:
        return ""
    words = ", going by the gauge's last readings (the sensors alone say " + size.shown(uncorrected, rows)
    is_behind = (size.risk_of(uncorrected) <= threshold) & (uncorrected != size.value)
    return np.where(is_behind[rows], words + ")", "")
