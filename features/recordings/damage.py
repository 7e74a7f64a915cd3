"""Telling a damaged recording from a whole one, by what the learning cycles looked like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from features.signals.channel import RATE_TOLERANCE, Channel, Values, blocks, longest_run
from features.signals.shape import CurveBand
from features.signals.statistics import standard_deviation

_FEWEST_CLIPPED = 8  # samples at a limit before it counts as saturation
_STRAY = 20  # distance from the median, in spans of the middle 98 % of the samples


@dataclass(frozen=True)
class Health:
    """One channel of one cycle.

    `stuck` is the share of its samples in the longest run of one value, and `at_top` and `at_bottom` the shares
    that pile up at its extremes. `stray` is a value far from all others. `pace` and `bridged` are the channel's.
    """

    duration: float
    spread: float = 0
    stuck: float = 0
    at_top: float = 0
    at_bottom: float = 0
    stray: float | None = None
    pace: float = 0
    bridged: float = 0
    is_sensor: bool = True


class HealthLimits(BaseModel, extra="forbid"):
    """The bounds on a channel's `Health`. The defaults let anything pass."""

    duration: float = 0
    spread: float = 0
    stuck: float = 1
    at_top: float = 1
    at_bottom: float = 1
    strays: bool = True
    pace: float = 0
    longest: float | None = None
    liveliest: float | None = None
    shortest: float = 0
    """The length of the shortest whole cycle, in seconds."""
    bridged: float = 1


class Baseline(BaseModel, extra="forbid", frozen=True):
    """What live channels and whole cycles looked like in learning."""

    channels: dict[str, HealthLimits] = {}
    bands: dict[str, CurveBand] = {}
    """By the name of each feature that tells a shape."""


def examine(channel: Channel, is_sensor: bool = True) -> Health:
    """A channel's health. A counter, setpoint or phase channel may be as flat as it likes."""
    values = channel.values
    top, bottom = float(values.max()), float(values.min())
    if not is_sensor:
        return Health(channel.duration, bridged=channel.bridged, is_sensor=False)
    if top == bottom:
        return Health(channel.duration, stuck=1, at_top=1, at_bottom=1, bridged=channel.bridged)
    repeats = values[1:] == values[:-1]
    # A machine at rest shows its lowest value while the whole log pauses, and that is no pile of readings.
    is_at_rest = channel.rows_at_lowest is not None and channel.rows_at_lowest < _FEWEST_CLIPPED
    return Health(
        duration=channel.duration,
        spread=standard_deviation(values),
        stuck=longest_run(repeats)[1] / len(values),
        at_top=_clipped(values, top, bottom, repeats),
        at_bottom=0.0 if is_at_rest else _clipped(values, bottom, top, repeats),
        stray=_stray(values, bottom, top),
        pace=channel.pace,
        bridged=channel.bridged,
    )


def _stray(values: Values, bottom: float, top: float) -> float | None:
    """A sample far from all others, as a logger's error code is. A real impact rings down through the gap."""
    low, middle, high = np.quantile(values[:: len(values) // 2000 + 1], [0.01, 0.5, 0.99])
    span = high - low
    farthest = bottom if middle - bottom > top - middle else top
    if not 0 < _STRAY * span < abs(farthest - middle):
        return None
    for block in blocks(values):
        distances = np.abs(block - middle) / span
        if ((distances > 2) & (distances < _STRAY)).any():
            return None
    return farthest


def _clipped(values: Values, extreme: float, opposite: float, repeats: np.ndarray) -> float:
    """The share of the samples that pile up at one extreme, the highest or the lowest value."""
    there = values == extreme
    count = np.count_nonzero(there)
    # A steady tone returns to its peak exactly, but doesn't stay there.
    if count < _FEWEST_CLIPPED or not (there[1:] & repeats).any():
        return 0.0
    # A coarse converter repeats its extreme too, but no more often than the value next to it.
    nearest = np.max if extreme > opposite else np.min
    beside = np.count_nonzero(values == nearest(values, where=~there, initial=opposite))
    return count / len(values) if count >= 2 * beside + _FEWEST_CLIPPED else 0.0


def learn_baseline(cycles: Sequence[Mapping[str, Health]]) -> Baseline:
    """The limits for each channel, from its health in each learning cycle."""
    names = dict.fromkeys(name for cycle in cycles for name in cycle)
    return Baseline(channels={name: _limits([c[name] for c in cycles if name in c]) for name in names})


def _limits(seen: list[Health]) -> HealthLimits:
    """Limits well beyond the bulk of the cycles, so that a few damaged ones among them set no standard."""

    def low(values: list[float]) -> float:
        return float(np.quantile(values, 0.1, method="higher" if len(values) > 3 else "lower"))

    def high(values: list[float]) -> float:
        return float(np.quantile(values, 0.9, method="lower"))

    durations = [health.duration for health in seen]
    short = low(durations)
    limits = HealthLimits(longest=1.5 * max(durations), bridged=2 * high([health.bridged for health in seen]))
    limits.duration = short - float(np.clip(high(durations) - short, 0.1 * short, 0.35 * short))
    limits.shortest = min(each for each in durations if each >= limits.duration)
    live = [health for health in seen if health.spread > 0]
    if 2 * len(live) > len(seen):
        paces, spreads = [health.pace for health in live], [health.spread for health in live]
        limits.spread, limits.liveliest = 0.02 * low(spreads), 10 * max(spreads)
        limits.strays = bool(high([float(health.stray is not None) for health in live]))
        limits.pace = low(paces) if high(paces) <= low(paces) * (1 + RATE_TOLERANCE / 2) else 0.0
        limits.stuck = 2 * high([health.stuck for health in live]) + 0.1
        limits.at_top = 3 * high([health.at_top for health in live]) + 0.005
        limits.at_bottom = 3 * high([health.at_bottom for health in live]) + 0.005
    return limits


def find_damage(
    cycle: Mapping[str, Health], baseline: Baseline, min_duration: float | None
) -> tuple[str | None, dict[str, str]]:
    """Why the whole cycle is unusable, if it is, and why each damaged channel is."""
    short, damaged = {}, {}
    for name, health in cycle.items():
        limits = baseline.channels.get(name, HealthLimits())
        least = min_duration or limits.duration
        if health.duration < least:
            short[name] = (
                f"cut short: it lasts {health.duration:.4g} s, and a whole cycle at least {least:.4g} s "
                "(recordings.min_duration)"
            )
            damaged[name] = f"channel {name} is {short[name]}"
        elif health.is_sensor and (fault := _fault(health, limits)):
            damaged[name] = f"channel {name} is {fault}"
    whole = f"the recording is {next(iter(short.values()))}" if short and len(short) == len(cycle) else None
    return whole, damaged


def find_doubt(cycle: Mapping[str, Health], baseline: Baseline, at_edge: bool = False) -> str | None:
    """What sets a cycle apart that may be damage or a real fault. Its features stand, so that it can still stop."""
    for name, health in cycle.items():
        limits = baseline.channels.get(name, HealthLimits())
        if limits.longest and health.duration > limits.longest:
            return f"it lasts {health.duration:.4g} s, far longer than any learning cycle"
        if limits.liveliest and health.spread > limits.liveliest:
            return f"channel {name} varies over ten times as much as in any learning cycle"
        if health.bridged > limits.bridged:
            return f"channel {name} is of bad quality for {health.bridged:.1%} of the cycle"
        if at_edge and health.duration < 0.99 * limits.shortest:
            return "it is shorter than any learning cycle, and the log begins or ends with it: a part may be missing"
    return None


def _fault(health: Health, limits: HealthLimits) -> str | None:
    if health.pace and limits.pace and abs(health.pace / limits.pace - 1) > RATE_TOLERANCE:
        return f"sampled {health.pace / limits.pace:.3g} times as fast as in learning, by its time column"
    if health.stray is not None and not limits.strays:
        return f"spoilt by the stray value {health.stray:g}, as from a logger's error code"
    if health.spread < limits.spread:
        return "flat, and was live in the learning cycles"
    if health.at_top > limits.at_top:
        return f"saturated: {health.at_top:.1%} of its samples stand at the highest value"
    if health.stuck > limits.stuck:
        return f"flat for {health.stuck:.0%} of the cycle"
    if health.at_bottom > limits.at_bottom:
        return f"saturated: {health.at_bottom:.1%} of its samples stand at the lowest value"
    return None
