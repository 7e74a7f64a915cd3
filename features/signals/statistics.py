"""The statistics that a feature can be: of the samples, of their spectrum, and of wavelet packets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from features.signals.channel import BLOCK, Channel, Span, Unavailable, Values, blocks

WAVELET = "sym8"
LEVEL = 3
_FILTER_LENGTH = 16
_LINES_PER_BAND = 64
_MODE_BINS = 20
SHAPE = "shape"
"""How far a curve lies from the learning curves. It takes their band: see `features.signals.shape`."""


def band_power(channel: Channel, band: Span) -> float:
    """The share of the variance that lies in a band, by Welch's method: A²/2 for a tone of amplitude A."""
    low, high = band
    size = min(len(channel.values), 2 ** math.ceil(math.log2(_LINES_PER_BAND * channel.rate / (high - low))))
    lines = np.fft.rfftfreq(size, 1 / channel.rate)
    inside = (lines >= low) & (lines < high)
    if inside.sum() < 2:
        raise Unavailable(f"{len(channel.values)} samples are too few to resolve {low:g}–{high:g} Hz")
    frames = np.lib.stride_tricks.sliding_window_view(channel.values, size)[:: size // 2]
    taper = np.hanning(size + 1)[:-1]
    total = np.zeros(inside.sum())
    at_once = max(1, BLOCK // size)
    for first in range(0, len(frames), at_once):
        some = frames[first : first + at_once]
        spectrum = np.fft.rfft((some - some.mean(axis=1, keepdims=True)) * taper)[:, inside]
        total += (spectrum.real**2 + spectrum.imag**2).sum(axis=0)
    # Each line but the one at 0 Hz stands for its negative frequency too.
    power = total / len(frames) * np.where(lines[inside] > 0, 2, 1)
    return float(power.sum() / (size * (taper**2).sum()))


def packet(channel: Channel, band: Span) -> Values:
    """The coefficients of the wavelet packet that is nearest to a band in width and holds its middle."""
    low, high = band
    nyquist = channel.rate / 2
    level = max(1, round(math.log2(nyquist / (high - low))))
    place = int((low + high) / 2 / nyquist * 2**level)
    # Each high-pass step mirrors the spectrum, so the path to a place in frequency order is its Gray code.
    path = place ^ (place >> 1)
    values = _long_enough(channel.values, level)
    for step in reversed(range(level)):
        values = _split(values)[path >> step & 1]
    return values


def strongest_packet(channel: Channel) -> Values:
    """The coefficients of the level-3 packet with the most power, a constant offset aside."""
    nodes = [_long_enough(channel.values, LEVEL) - channel.values.mean()]
    while len(nodes) < 2**LEVEL:
        nodes += _split(nodes.pop(0))  # off the list, a node is freed as soon as it is split
    return max(nodes, key=lambda node: float(np.square(node).sum()))


def _entropy(coefficients: Values) -> float:
    """Σ log(w²) over the coefficients that are not zero."""
    return float(2 * np.log(np.abs(coefficients[coefficients != 0])).sum())


def _split(values: Values) -> tuple[Values, Values]:
    """The low and the high half of the spectrum, at half the rate."""
    import pywt

    # PyWavelets refuses read-only arrays, which is what Arrow and pandas hand out.
    return pywt.dwt(np.require(values, requirements="W"), WAVELET)


def _long_enough(values: Values, level: int) -> Values:
    if len(values) < _FILTER_LENGTH * 2**level:
        raise Unavailable(f"{len(values)} samples are too few for wavelet packets of level {level}")
    return values


@dataclass(frozen=True)
class Statistic:
    """How a number is computed from a stretch of signal that has at least `samples` samples.

    `compute` takes a channel, and a band if `banded`. In `unit`, {} stands for the channel's unit.
    """

    compute: Callable[..., float]
    unit: str = "{}"
    samples: int = 1
    banded: bool = False

    def unit_for(self, unit: str) -> str:
        """The statistic's unit, given the channel's."""
        if "{}" not in self.unit:
            return self.unit
        compound = self.unit != "{}" and not unit.isalpha() and len(unit) > 2
        return self.unit.format(f"({unit})" if compound else unit) if unit else ""


def _centred_blocks(values: Values) -> Iterator[Values]:
    """The samples less their mean. Exactly zero for a constant, whose mean may be off by a rounding error."""
    shift = sum((block - values[0]).sum() for block in blocks(values)) / len(values)
    return (block - values[0] - shift for block in blocks(values))


def _root_mean_square(pieces: Iterator[Values], count: int) -> float:
    return math.sqrt(sum(np.square(block).sum() for block in pieces) / count)


def standard_deviation(values: Values) -> float:
    """Of the population."""
    return _root_mean_square(_centred_blocks(values), len(values))


def _moment(values: Values, order: int) -> float:
    """Skewness for order 3 and kurtosis for 4; 0 for a constant, which has no shape."""
    square_sum = power_sum = 0.0
    for centred in _centred_blocks(values):
        squares = centred * centred
        square_sum += squares.sum()
        power_sum += (squares * (centred if order == 3 else squares)).sum()
    variance = square_sum / len(values)
    return power_sum / len(values) / variance ** (order / 2) if variance else 0.0


def _median(values: Values) -> float:
    middle = [(len(values) - 1) // 2, len(values) // 2]
    return float(np.partition(values, middle)[middle].sum() / 2)


def _slope(channel: Channel) -> float:
    """Of the least-squares line, per second."""
    values = channel.values
    products = squares = 0.0
    for number, block in enumerate(blocks(values)):
        steps = np.arange(len(block)) + (number * BLOCK - (len(values) - 1) / 2)
        products += (steps * (block - values[0])).sum()
        squares += (steps * steps).sum()
    return products / squares * channel.rate


def _mode(channel: Channel) -> float:
    """The middle of the fullest bin: the samples of a continuous signal seldom repeat exactly."""
    values = channel.values
    width = np.ptp(values) or 1
    bins = ((values - values.min()) / width * _MODE_BINS).astype(np.int8).clip(0, _MODE_BINS - 1)
    return _median(values[bins == np.bincount(bins).argmax()])


STATISTICS = {
    SHAPE: Statistic(lambda _: math.nan, unit="", samples=16),
    "mean": Statistic(lambda c: c.values.mean()),
    "median": Statistic(lambda c: _median(c.values)),
    "mode": Statistic(_mode),
    "min": Statistic(lambda c: c.values.min()),
    "max": Statistic(lambda c: c.values.max()),
    "start": Statistic(lambda c: c.values[0]),
    "end": Statistic(lambda c: c.values[-1]),
    "sum": Statistic(lambda c: c.values.sum()),
    "rms": Statistic(lambda c: _root_mean_square(blocks(c.values), len(c.values))),
    "area": Statistic(lambda c: c.values.sum() / c.rate, unit="{}·s"),
    "duration": Statistic(lambda c: c.duration, unit="s"),
    "range": Statistic(lambda c: np.ptp(c.values), samples=2),
    "std": Statistic(lambda c: standard_deviation(c.values), samples=2),
    "cv": Statistic(lambda c: standard_deviation(c.values) / abs(c.values.mean()), unit="", samples=2),
    "slope": Statistic(_slope, unit="{}/s", samples=2),
    "skewness": Statistic(lambda c: _moment(c.values, 3), unit="", samples=3),
    "kurtosis": Statistic(lambda c: _moment(c.values, 4), unit="", samples=4),
    "band_power": Statistic(band_power, unit="{}²", samples=8, banded=True),
    "band_mean": Statistic(lambda c, band: band_power(c, band) / np.ptp(band), "{}²/Hz", 8, banded=True),
    "packet_entropy": Statistic(lambda c, band: _entropy(packet(c, band)), "", samples=32, banded=True),
    "packet_kurtosis": Statistic(lambda c, band: _moment(packet(c, band), 4), "", samples=32, banded=True),
    "strongest_packet_kurtosis": Statistic(lambda c: _moment(strongest_packet(c), 4), unit="", samples=128),
}


def measure(name: str, channel: Channel, band: Span | None = None) -> float:
    """One statistic of a stretch of signal: a finite number, or `Unavailable`."""
    statistic, nyquist = STATISTICS[name], channel.rate / 2
    if len(channel.values) < statistic.samples:
        raise Unavailable(f"{name} needs {statistic.samples} samples, and there are {len(channel.values)}")
    if statistic.banded and band and band[1] > nyquist:
        raise Unavailable(f"{band[0]:g}–{band[1]:g} Hz reaches above the Nyquist rate, {nyquist:g} Hz")
    with np.errstate(all="ignore"):
        value = float(statistic.compute(channel, band) if statistic.banded else statistic.compute(channel))
    if not math.isfinite(value):
        raise Unavailable(f"{name} is not defined for these values")
    return value
