"""Telling a damaged recording from a whole one, by what the learning cycles looked like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from features.signals.channel import RATE_TOLERANCE, Channel, Values

_FEWEST_CLIPPED = 8  # samples at a limit before it counts as saturation
_STRAY = 20  # distance from the median, in spans of the middle 98 % of the samples


@dataclass(frozen=True)
class Health:
    """One channel of one cycle. `stuck`, `at_top` and `at_bottom` are shares of its samples."""

    duration: float
    spread: float
    stuck: float
    at_top: float
    at_bottom: float
    stray: float | None = None
    pace: float = 0


class Limits(BaseModel):
    """The bounds on a channel's `Health`. The defaults let anything pass."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    duration: float = 0
    spread: float = 0
    stuck: float = 1
    at_top: float = 1
    at_bottom: float = 1
    strays: bool = True
    pace: float = 0
    longest: float | None = None
    liveliest: float | None = None


class Baseline(BaseModel):
    """What live channels and whole cycles looked like in learning."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    channels: dict[str, Limits] = {}


def examine(channel: Channel) -> Health:
    values = channel.values
    top, bottom = values.max(), values.min()
    if top == bottom:
        return Health(channel.duration, 0.0, 1.0, 1.0, 1.0)
    repeats = values[1:] == values[:-1]
    longest = np.diff(np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))).max() - 1
    clipped = _clipped(values, top, repeats), _clipped(-values, -bottom, repeats)
    stuck, stray = float(longest / len(values)), _stray(values, bottom, top)
    return Health(channel.duration, float(values.std()), stuck, *clipped, stray, channel.pace)


def _stray(values: Values, bottom: float, top: float) -> float | None:
    """A sample far from all others, as a logger's error code is. A real impact rings down through the gap."""
    low, middle, high = np.quantile(values[:: len(values) // 2000 + 1], [0.01, 0.5, 0.99])
    span, farthest = high - low, bottom if middle - bottom > top - middle else top
    if not 0 < _STRAY * span < abs(farthest - middle):
        return None
    distances = np.abs(values - middle) / span
    return None if ((distances > 2) & (distances < _STRAY)).any() else float(farthest)


def _clipped(values: Values, top: float, repeats: np.ndarray) -> float:
    """The share of the samples that pile up at the highest value."""
    there = values == top
    count = np.count_nonzero(there)
    # A steady tone returns to its peak exactly, but doesn't stay there.
    if count < _FEWEST_CLIPPED or not (there[1:] & repeats).any():
        return 0.0
    # A coarse converter repeats its highest value too, but no more often than the one below it.
    below = np.count_nonzero(values == values[~there].max())
    return count / len(values) if count >= 2 * below + _FEWEST_CLIPPED else 0.0


def learn_baseline(cycles: Sequence[Mapping[str, Health]]) -> Baseline:
    names = dict.fromkeys(name for cycle in cycles for name in cycle)
    return Baseline(channels={name: _limits([c[name] for c in cycles if name in c]) for name in names})


def _limits(seen: list[Health]) -> Limits:
    """Limits well beyond the bulk of the cycles, so that a few damaged ones among them set no standard."""

    def low(values: list[float]) -> float:
        return float(np.quantile(values, 0.1, method="higher" if len(values) > 3 else "lower"))

    def high(values: list[float]) -> float:
        return float(np.quantile(values, 0.9, method="lower"))

    durations = [health.duration for health in seen]
    short = low(durations)
    duration = short - float(np.clip(high(durations) - short, 0.1 * short, 0.35 * short))
    live, longest = [health for health in seen if health.spread > 0], 1.5 * max(durations)
    if 2 * len(live) <= len(seen):
        return Limits(duration=duration, longest=longest)
    paces = [health.pace for health in live]
    return Limits(
        duration=duration,
        longest=longest,
        liveliest=10 * max(health.spread for health in live),
        strays=bool(high([float(health.stray is not None) for health in live])),
        pace=low(paces) if high(paces) <= low(paces) * (1 + RATE_TOLERANCE / 2) else 0,
        spread=0.02 * low([health.spread for health in live]),
        stuck=2 * high([health.stuck for health in live]) + 0.1,
        at_top=3 * high([health.at_top for health in live]) + 0.005,
        at_bottom=3 * high([health.at_bottom for health in live]) + 0.005,
    )


def find_damage(
    cycle: Mapping[str, Health], baseline: Baseline, min_duration: float | None
) -> tuple[str | None, dict[str, str]]:
    """Why the whole cycle is unusable, if it is, and why each damaged channel is."""
    short, damaged = {}, {}
    for name, health in cycle.items():
        limits = baseline.channels.get(name, Limits())
        least = min_duration or limits.duration
        if health.duration < least:
            short[name] = (
                f"cut short: it lasts {health.duration:.4g} s, and a whole cycle at least {least:.4g} s "
                "(recordings.min_duration)"
            )
            damaged[name] = f"channel {name} is {short[name]}"
        elif fault := _fault(health, limits):
            damaged[name] = f"channel {name} is {fault}"
    whole = f"the recording is {next(iter(short.values()))}" if short and len(short) == len(cycle) else None
    return whole, damaged


def find_doubt(cycle: Mapping[str, Health], baseline: Baseline) -> str | None:
    """What sets a cycle apart that may be damage or a real fault. Its features stand, so that it can still stop."""
    for name, health in cycle.items():
        limits = baseline.channels.get(name, Limits())
        if limits.longest and health.duration > limits.longest:
            return f"it lasts {health.duration:.4g} s, far longer than any learning cycle"
        if limits.liveliest and health.spread > limits.liveliest:
            return f"channel {name} varies over ten times as much as in any learning cycle"
    return None


def _fault(health: Health, limits: Limits) -> str | None:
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
