"""From a cycle's cells to evenly spaced channels: rates and gaps are checked, and held values filled in."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from features.recordings.clocks import SECONDS, Clock
from features.recordings.formats.stretch import MAX_SAMPLES, Timing
from features.recordings.recipe import Recipe
from features.recordings.samples import UNUSABLE, Samples
from features.signals.channel import RATE_TOLERANCE, Channel, Unavailable, Values

_MOST_BRIDGED = 0.1  # the share of a channel's samples that may be of bad quality
_ROUNDING = 1e-6  # seconds that a Unix time loses as a floating-point number
_ON_CHANGE = ". If the logger writes only when a value changes, set on_change = true under [recordings]"


def to_channels(
    samples: Samples, recipe: Recipe, names: Collection[str]
) -> tuple[dict[str, Channel], dict[str, str]]:
    """The sound channels, and what is wrong with the others. `Unavailable` if time itself is broken."""
    if samples.clock:
        if backward := samples.clock.backward():
            raise Unavailable(backward)
        if not recipe.on_change and not recipe.tags and (gap := samples.clock.gap()):
            raise Unavailable(gap + _ON_CHANGE)
    channels, faults = {}, {name: why for name, why in samples.faults.items() if name in names}
    for name in (name for name in names if name not in faults):
        try:
            channel = (
                _held(samples, recipe, name) if recipe.is_held(name) else _regular(samples, recipe, name)
            )
            channels[name] = _bridged(channel) if recipe.tags else channel
        except Unavailable as reason:
            faults[name] = f"channel {name} {reason}"
    return channels, faults


def filled_rows(cells: Values) -> slice | np.ndarray:
    """Where a column's samples are. A slower channel ends early, or fills every so-manyth row."""
    empty = np.isnan(cells)
    count = len(cells) - np.count_nonzero(empty)
    if not count:
        raise Unavailable("is empty")
    if not empty[:count].any():
        return slice(0, count)
    rows = np.flatnonzero(~empty)
    steps = np.diff(rows, prepend=-1)
    usual = int(steps[1:].min()) if count > 1 else len(cells)
    # Where the rates are no multiples of each other, every other step is a row longer.
    late = np.flatnonzero(steps > (usual + 1 if usual > 1 else 1))
    if len(late):
        raise Unavailable(f"has a gap: values are missing before its sample {late[0] + 1}")
    return rows


def clock_of_rows(rows: slice | np.ndarray, clock: Clock) -> Clock | None:
    """The times of a column's samples, unless it ends early and so doesn't follow the file's clock."""
    if isinstance(rows, slice):
        follows = rows.stop > 1 and rows.stop + 1 >= len(clock.times)
    else:
        follows = len(rows) > 1 and rows[-1] + 2 * (rows[1] - rows[0]) >= len(clock.times)
    return replace(clock, times=clock.times[rows]) if follows else None


def _regular(samples: Samples, recipe: Recipe, name: str) -> Channel:
    """A channel that was sampled at its rate, which is checked against all that the file says."""
    spec, cells = recipe.channels[name], samples.columns[name]
    timing, clock = samples.timings.get(name, Timing()), samples.own_clocks.get(name)
    start = timing.start
    if recipe.tags and samples.clock:
        rows: slice | np.ndarray = _written_rows(cells)
        clock = replace(samples.clock, times=samples.clock.times[rows])
        start = (clock.times[0] - samples.clock.times[0]) * SECONDS.get(clock.unit, 0)
    else:
        rows = filled_rows(cells)
    if clock and (backward := clock.backward()):
        raise Unavailable(f"is out of order: {backward}")
    if clock and (gap := clock.gap()):
        raise Unavailable(f"has {gap}{_ON_CHANGE}")
    if clock is None and samples.clock:
        clock = clock_of_rows(rows, samples.clock)
    stated, pace = timing.rate, None
    if not stated and clock and clock.unit:
        stated = clock.rate()
    elif not stated and clock:
        pace = clock.rate()
    values = cells[rows]
    if not stated and len(values) == len(cells) and not (clock and clock.unit):
        stated = samples.noted_rate
    if stated and abs(stated / float(spec.rate) - 1) > RATE_TOLERANCE:
        raise Unavailable(f"is sampled at {stated:.5g} Hz, and the recipe says {spec.rate:g} Hz")
    return Channel(values, float(spec.rate), spec.unit, pace or 0, start)


def _written_rows(cells: Values) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(cells))
    if not len(rows):
        raise Unavailable("is empty")
    return rows


def _held(samples: Samples, recipe: Recipe, name: str) -> Channel:
    """A channel that was written on change, sampled at its rate from its first value to the cycle's end."""
    spec, cells = recipe.channels[name], samples.columns[name]
    clock, rate = samples.own_clocks.get(name) or samples.clock, float(spec.rate)
    if clock is None or not clock.unit:
        raise Unavailable("is written on change, and so needs a time column and its time_unit")
    if len(clock.times) < len(cells) or np.isnan(clock.times).any():
        raise Unavailable("has a value without a time")
    rows, unit = _written_rows(cells), SECONDS[clock.unit]
    times = (clock.times[rows] - clock.times[rows[0]]) * unit
    length = (clock.times[-1] - clock.times[rows[0]]) * unit
    count = math.floor((length + _ROUNDING) * rate) + 1
    if samples.until is not None:
        count = max(count, round((samples.until - clock.times[rows[0]]) * unit * rate))
    if count * len(recipe.sampled) > MAX_SAMPLES // 4:
        raise Unavailable(f"would have {count:,} samples at {rate:g} Hz, too many to fill in. Lower its rate")
    # Each value begins at the sample nearest to its time, so that a clock that jitters drops none.
    begins = np.minimum(np.round(times * rate).astype(int), count - 1)
    values = np.repeat(cells[rows], np.diff(begins, append=count))
    start = samples.timings.get(name, Timing()).start + (clock.times[rows[0]] - clock.times[0]) * unit
    return Channel(values, rate, spec.unit, start=start)


def _bridged(channel: Channel) -> Channel:
    """With the last good value in the place of each one of bad quality, if those are few."""
    bad = channel.values == UNUSABLE
    share = float(bad.mean())
    if not share:
        return channel
    if share > _MOST_BRIDGED:
        raise Unavailable(f"is of bad quality for {share:.0%} of the cycle")
    last_good = np.maximum.accumulate(np.where(bad, bad.argmin(), np.arange(len(bad))))
    return replace(channel, values=channel.values[last_good], bridged=share)
