"""The shape of a signal: its curve, and the band within which the learning curves stayed.

The band follows a cycle in the few ways in which the learning curves differed from each other, such as their
level and their timing, and no further than they did. So it is narrow, and a brief dip leaves it.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from features.signals.channel import Channel

POINTS = 128
_WAYS = (1, 8)
"""A curve must keep within two bands: one that follows only the main way to differ, and one that follows more."""
_CURVES_PER_WAY = 10
_ODD_SHARE = 0.03
_FOLDS = 5


def curve_column(feature: str) -> str:
    """The column in which a table of new cycles has the curves behind a feature that tells a shape."""
    return f"curve of {feature}"


@dataclass(frozen=True)
class Curve:
    """A signal in POINTS equal stretches. The three rows of `values` hold their least, mean and greatest."""

    values: np.ndarray
    start: float
    duration: float

    @classmethod
    def of(cls, channel: Channel) -> "Curve":
        """The curve of a channel's samples."""
        samples = channel.values
        if len(samples) < POINTS:
            samples = np.interp(np.linspace(0, len(samples) - 1, POINTS), np.arange(len(samples)), samples)
        firsts = np.arange(POINTS + 1) * len(samples) // POINTS
        least, most = np.minimum.reduceat(samples, firsts[:-1]), np.maximum.reduceat(samples, firsts[:-1])
        mean = np.add.reduceat(samples, firsts[:-1]) / np.diff(firsts)
        return cls(np.array([least, mean, most]), channel.start, channel.duration)

    @property
    def seconds(self) -> np.ndarray:
        """The middle of each stretch."""
        return self.start + (np.arange(POINTS) + 0.5) * self.duration / POINTS

    def as_text(self) -> str:
        """The curve in a form that a cell of a table can hold."""
        return _as_text(np.append(self.values, [self.start, self.duration]))

    @classmethod
    def from_text(cls, text: str) -> "Curve":
        """The curve that `as_text` gave."""
        numbers = _from_text(text)
        return cls(numbers[:-2].reshape(3, POINTS), numbers[-2], numbers[-1])


class CurveBand(BaseModel, extra="forbid", frozen=True):
    """What the learning curves of one signal looked like. The arrays are kept as text, which JSON can hold."""

    middle: str
    """The median curve."""
    ways: str
    """The principal components of the curves about it."""
    reach: tuple[tuple[float, float], ...]
    """For each of the ways: how far the learning curves went, in either direction."""
    widths: str
    """For each of the two bands: how far the learning curves lay from it, point by point."""

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        middle, ways, widths = map(_from_text, (self.middle, self.ways, self.widths))
        return middle, ways.reshape(-1, len(middle)), widths.reshape(len(_WAYS), 3, POINTS)

    def distance(self, values: np.ndarray) -> float:
        """The limit from which the `edges` would hold a curve's values: 0 for a typical curve."""
        return max(float(self._distances(values).max()), 0.0)

    def edges(self, values: np.ndarray, limit: float) -> tuple[int, int, np.ndarray, np.ndarray]:
        """The row and point at which a curve lies furthest out, and along that row the band's edges at a limit."""
        row, point = np.unravel_index(self._distances(values).max(axis=0).argmax(), values.shape)
        (least, most), widths = self._expected(values), limit * self._arrays[2]
        return int(row), int(point), (least - widths).max(axis=0)[row], (most + widths).min(axis=0)[row]

    def _distances(self, values: np.ndarray) -> np.ndarray:
        least, most = self._expected(values)
        return np.asarray(np.maximum(least - values, values - most) / self._arrays[2])

    def _expected(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest expected value within one point, which allows for timing."""
        middle, ways, _ = self._arrays
        amounts = np.clip(ways @ (values.ravel() - middle), *np.transpose(self.reach))
        expected = np.array([middle + amounts[:count] @ ways[:count] for count in _WAYS])
        nearby = _neighbours(expected.reshape(len(_WAYS), 3, POINTS), 1)
        return nearby.min(axis=0), nearby.max(axis=0)


def learn_band(curves: Sequence[Curve]) -> tuple[CurveBand, list[float]]:
    """The band of some curves, and the distance of each from a band that was learned without it."""
    values = np.array([curve.values for curve in curves])
    fold, distances = np.arange(len(values)) * _FOLDS // len(values), np.zeros(len(values))
    for number in np.unique(fold) if len(values) > 1 else ():
        band = _without_odd_curves(values[fold != number])
        distances[fold == number] = [band.distance(each) for each in values[fold == number]]
    return _without_odd_curves(values), distances.tolist()


def _without_odd_curves(values: np.ndarray) -> CurveBand:
    """A band with many ways would learn to follow a few bad curves, so one with a single way sorts them out."""
    values = values[:: len(values) // 1000 + 1]
    rough = _band(values, 1)
    distances = np.array([rough.distance(each) for each in values])
    usual = values[distances <= np.quantile(distances, 1 - _ODD_SHARE, method="higher")]
    return _band(usual, min(max(_WAYS), len(usual) // _CURVES_PER_WAY + 1))


def _band(values: np.ndarray, count: int) -> CurveBand:
    flat = values.reshape(len(values), -1)
    middle = np.median(flat, axis=0)
    ways = np.linalg.eigh((flat - middle).T @ (flat - middle))[1].T[::-1][:count]
    amounts = (flat - middle) @ ways.T
    # A way in which only a few curves differ is their fault, and the band must not follow it.
    lowish, highish = np.quantile(amounts, [0.05, 0.95], axis=0)
    low = np.maximum(amounts.min(axis=0), 1.5 * lowish - highish / 2)
    high = np.minimum(amounts.max(axis=0), 1.5 * highish - lowish / 2)
    amounts, widths = amounts.clip(low, high), []
    for used in _WAYS:
        errors = np.abs(flat - middle - amounts[:, :used] @ ways[:used]).reshape(values.shape)
        width = _neighbours(np.quantile(errors, 0.95, axis=0), 2).max(axis=0)
        # A stretch in which no learning curve happened to vary must not make the band a line.
        widths.append(np.maximum(width, np.median(width, axis=1, keepdims=True) / 2))
    least_width = 1e-3 * (np.ptp(middle) or np.abs(middle).max() or 1.0)
    return CurveBand(
        middle=_as_text(middle),
        ways=_as_text(ways),
        reach=tuple(zip(low.tolist(), high.tolist(), strict=True)),
        widths=_as_text(np.array(widths) + least_width),
    )


def _neighbours(values: np.ndarray, reach: int) -> np.ndarray:
    """The values moved along their last axis, by each step from -`reach` to `reach`."""
    places = np.arange(POINTS)
    return np.array([values.take(places + step, -1, mode="clip") for step in range(-reach, reach + 1)])


def _as_text(numbers: np.ndarray) -> str:
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def _from_text(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f8")
