"""Band power and wavelet packets."""

import math

import numpy as np

from features.signals.channel import BLOCK, Channel, Span, Unavailable, Values

WAVELET = "sym8"
LEVEL = 3
_FILTER_LENGTH = 16
_LINES_PER_BAND = 64


def band_power(channel: Channel, band: Span) -> float:
    """The share of the variance that lies in a band, by Welch's method: A²/2 for a tone of amplitude A."""
    _check_nyquist(channel, band)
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
    _check_nyquist(channel, band)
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
    for _ in range(LEVEL):
        # Taking each node off the list frees it as soon as it is split.
        for _ in range(len(nodes)):
            nodes += _split(nodes.pop(0))
    return max(nodes, key=lambda node: float(np.square(node).sum()))


def log_energy_entropy(coefficients: Values) -> float:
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


def _check_nyquist(channel: Channel, band: Span) -> None:
    if band[1] > channel.rate / 2:
        raise Unavailable(
            f"{band[0]:g}–{band[1]:g} Hz reaches above the Nyquist rate, {channel.rate / 2:g} Hz"
        )
