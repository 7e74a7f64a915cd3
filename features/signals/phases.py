"""Where rough grinding, fine grinding and spark-out begin and end."""

import math
from itertools import pairwise

import numpy as np

from features.signals.channel import Channel, Span, Unavailable, Values, longest_run

CURVE_PHASES = ("rough", "fine", "sparkout")
_POINTS = 240  # a longer curve is averaged down to this many
_SHORTEST = 4  # points in a phase
_TIME_CONSTANTS = np.geomspace(0.004, 1, 12)  # as shares of the curve
_LEAST_NOISE = 0.003  # as a share of the curve's range
_EVIDENCE = 25  # a level tail must explain this many noise variances
_PHASE_EVIDENCE = 30  # and a third phase this many


def phase_from_code(channel: Channel, code: float) -> Span | None:
    """The longest stretch in which a phase channel holds `code`."""
    first, count = longest_run(channel.values == code)
    start, end = channel.start + np.array([first, first + count]) / channel.rate
    return (float(start), float(end)) if count else None


def phases_from_curve(channel: Channel) -> dict[str, Span]:
    """The phases of a power or force curve.

    After each change of infeed the machine's deflection, and the power with it, settles exponentially
    toward a new level. So the curve is cut into the three such pieces that fit it best, and a level tail
    if the recording goes on after the wheel has left the part.
    """
    block = math.ceil(len(channel.values) / _POINTS)
    count = len(channel.values) // block
    curve = channel.values[: count * block].reshape(count, block).mean(axis=1)
    if count < 5 * _SHORTEST or np.ptp(curve) == 0:
        raise Unavailable("the curve is too short or flat to show phases")
    curve = (curve - curve.min()) / np.ptp(curve)
    # The median size of a second difference of Gaussian noise is 0.6745·√6 standard deviations.
    noise = max(float(np.median(np.abs(np.diff(curve, 2)))) / (0.6745 * 6**0.5), _LEAST_NOISE)
    contact, risen = _rise(curve, noise)
    working = curve[risen:]
    settling, level = _misfits(working)
    falls = _falls(working, settling, level, noise)
    cuts = [contact, *(risen + cut for cut in falls)]
    idle = float(curve[:contact].mean()) if contact else None
    if not (_steps_down(curve, cuts, noise, idle) and _needs_three(working, falls, settling, noise, idle)):
        raise Unavailable("the curve does not step down from rough to fine grinding to spark-out")
    seconds = (channel.duration if cut == count else cut * block / channel.rate for cut in cuts)
    times = [channel.start + each for each in seconds]
    return dict(zip(CURVE_PHASES, pairwise(times), strict=True))


def _rise(curve: Values, noise: float) -> tuple[int, int]:
    """Where the curve leaves its idle level, and where it has nearly reached the top."""
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(curve, 2, "edge"), 5), axis=1)
    risen = int(np.argmax(smooth >= 0.8 * smooth.max()))
    head = smooth[: risen + 1]
    idle = np.median(head[head <= head.min() + 0.1])
    return int(np.flatnonzero(head <= idle + max(1.5 * noise, 0.02))[-1]), risen


def _falls(curve: Values, settling: Values, level: Values, noise: float) -> list[int]:
    """The ends of rough grinding, fine grinding and spark-out, given the curve's `_misfits`."""
    # At [i, j], the least misfit up to j with the last piece beginning at i.
    two = settling[0, :, None] + settling
    three = two.min(axis=0)[:, None] + settling
    whole = three.min(axis=0)
    end = int((whole + level).argmin())
    better = whole[end] + level[end] + _EVIDENCE * noise**2 < whole[-1]
    if not better or curve[end:].mean() > 0.05 + 3 * noise:
        end = len(curve)
    sparkout = int(three[:, end].argmin())
    return [int(two[:, sparkout].argmin()), sparkout, end]


def _steps_down(curve: Values, cuts: list[int], noise: float, idle: float | None) -> bool:
    """Any curve can be cut in three. Phases are real if the fall steepens at each cut and ends above idle."""
    if np.diff(cuts).min() < _SHORTEST:
        return False
    for before, cut, after in zip(cuts, cuts[1:], cuts[2:], strict=False):
        span = min((cut - before) // 3, after - cut)
        earlier, last, following = curve[cut - 2 * span : cut + span].reshape(3, span).mean(axis=1)
        if last - following < max(earlier - last, 0) + max(0.01, 4 * noise / span**0.5):
            return False
    sparkout, end = cuts[2:]
    # The median, since one point that straddles the wheel's retraction is no spark-out.
    early = np.median(curve[sparkout : sparkout + max(3, (end - sparkout) // 3)])
    return idle is None or bool(early > idle + 0.04 + noise)


def _needs_three(curve: Values, falls: list[int], settling: Values, noise: float, idle: float | None) -> bool:
    """Whether three phases fit clearly better than two do, with or without idling after them."""
    pieces = [_residuals(curve[start:stop], len(curve)) for start, stop in pairwise([0, *falls])]
    tail = curve[falls[-1] :]
    residuals = np.concatenate([*pieces, tail - tail.mean() if len(tail) else tail])
    two = (settling[0, :, None] + settling).min(axis=0)
    simpler, idle = two[-1], float(tail.mean()) if len(tail) else idle
    for end in range(len(curve) - 1):
        idling = curve[end + 1 :]  # the point in which the wheel leaves the part belongs to neither side
        if idle is not None and idling.mean() < idle + 0.04 + noise:
            simpler = min(simpler, two[end] + idling.var() * len(idling))
    return bool(simpler - np.square(residuals).sum() > _PHASE_EVIDENCE * _lasting_variance(residuals))


def _residuals(piece: Values, count: int) -> Values:
    """What the best a + b·exp(−t/τ) leaves of a piece of a curve of `count` points."""
    decays = np.exp(-np.arange(len(piece)) / (_TIME_CONSTANTS[:, None] * count))
    decays -= decays.mean(axis=1, keepdims=True)
    centred = piece - piece.mean()
    left = centred - decays * ((decays @ centred) / np.square(decays).sum(axis=1))[:, None]
    return left[np.square(left).sum(axis=1).argmin()]


def _lasting_variance(residuals: Values) -> float:
    """The noise's variance as a long stretch feels it: noise that drifts averages out more slowly."""
    variance = float(np.square(residuals).mean())
    if variance < _LEAST_NOISE**2:
        return _LEAST_NOISE**2
    memory = np.clip((residuals[1:] * residuals[:-1]).mean() / variance, 0, 0.8)
    return float(variance * (1 + memory) / (1 - memory))


def _misfits(curve: Values) -> tuple[Values, Values]:
    """Squared errors of the best a + b·exp(−t/τ) on each [i, j), and of a constant on each [i, end)."""
    count = len(curve)
    # Row i holds the curve from i onward, so that a column stands for one length of piece.
    onward = np.lib.stride_tricks.sliding_window_view(np.pad(curve, (0, count - 1)), count)
    lengths = np.arange(1, count + 1)
    sums = onward.cumsum(axis=1)
    constant = np.square(onward).cumsum(axis=1) - sums**2 / lengths
    explained = np.zeros_like(constant)
    for tau in _TIME_CONSTANTS * count:
        decay = np.exp(-lengths / tau)
        mean = decay.cumsum() / lengths
        spread = np.square(decay).cumsum() - mean**2 * lengths
        covariance = (onward * decay).cumsum(axis=1) - sums * mean
        np.maximum(explained, covariance**2 / np.where(lengths > 1, spread, 1), out=explained)
    first, stop = np.triu_indices(count + 1, _SHORTEST)
    settling = np.full((count + 1, count + 1), np.inf)
    settling[first, stop] = (constant - explained)[first, stop - first - 1]
    return settling, np.append(np.fliplr(constant).diagonal(), np.inf)
