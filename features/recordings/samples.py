"""A cycle and its samples: taken from a recording's columns, checked for rates and gaps, and evenly spaced."""

import math
from array import array
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.errors import InputError
from features.recordings.clocks import SECONDS, Clock, read_clock
from features.recordings.formats.reading import is_labview, locate, stream_recording
from features.recordings.formats.stretch import MAX_SAMPLES, Stretch, as_stretches, check_length
from features.recordings.formats.tags import BAD
from features.recordings.recipe import Recipe
from features.signals.channel import RATE_TOLERANCE, Channel, Unavailable, Values
from features.tables import ReadOptions, fold

UNUSABLE = np.inf
"""Among a channel's cells, one that a historian marked as bad. NaN is a cell without a sample."""
_MOST_BRIDGED = 0.1  # the share of a channel's samples that may be of bad quality
_ROUNDING = 1e-6  # seconds that a Unix time loses as a floating-point number


class Timing(NamedTuple):
    """What a LabVIEW file says of one channel: its rate in Hz, its start in the cycle, and its own clock."""

    rate: float | None = None
    start: float = 0
    clock: Clock | None = None


@dataclass
class Samples:
    """By channel, the cells or why there are none, and what the file says about their time."""

    columns: dict[str, Values] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    clock: Clock | None = None
    """The time of each row, where the channels share their rows."""
    timings: dict[str, Timing] = field(default_factory=dict)
    noted_rate: float | None = None
    until: float | None = None
    """In a log that is written on change, the time of the row after the cycle's last."""


@dataclass
class Cycle:
    """A cycle that shares its files with others brings its `samples`; one with a file to itself does not."""

    id: str
    files: tuple[Path, ...]
    source: str
    """Where it is, for a message."""
    aliases: tuple[str, ...] = ()
    """Other ways in which a sheet may name it."""
    own: dict[str, str] = field(default_factory=dict)
    """The columns that came with it: from its folders, its file's name, the log, and its time stamp."""
    samples: Samples | None = None
    error: str | None = None
    sheet_rows: list[int] = field(default_factory=list)
    settings: dict[str, float | str] = field(default_factory=dict)
    unset: dict[str, str] = field(default_factory=dict)
    """Why a setting has no value."""
    carried: dict[str, str] = field(default_factory=dict)
    """Columns that are no inputs, and were asked for beside them."""
    at_edge: bool = False
    """Whether its log begins or ends with it, so that more of it may be in a file that wasn't read."""
    may_go_on: bool = False
    """Whether it was still open when the log ended: it has one of the last two rows, or takes turns."""

    @property
    def size(self) -> int:
        """How many samples it holds in memory."""
        return sum(map(len, self.samples.columns.values())) if self.samples else 0

    def emptied(self) -> "Cycle":
        """The cycle itself, rid of its samples. Else they would stay in memory while the next one is read."""
        self.samples = None
        return self


class Gatherer:
    """Joins the consecutive pieces of a cycle's samples. Its buffers grow in place, so nothing is held twice."""

    def __init__(self, source: str) -> None:
        self._source, self._latest = source, Samples()
        self._columns: dict[str, array] = {}
        self._times = array("d")

    def add(self, piece: Samples) -> None:
        """Append a piece. A channel that is faulty in any piece is so in the whole."""
        for name, cells in piece.columns.items():
            self._columns.setdefault(name, array("d")).frombytes(cells.tobytes())
        if clock := piece.clock:
            self._times.frombytes((clock.after(self._times[-1]) if self._times else clock.times).tobytes())
        check_length(self._source, len(self._times) + sum(map(len, self._columns.values())))
        self._latest = replace(piece, faults=piece.faults | self._latest.faults)

    def whole(self) -> Samples:
        """All pieces as one."""
        faults, clock = self._latest.faults, self._latest.clock
        columns = {name: np.frombuffer(cells) for name, cells in self._columns.items() if name not in faults}
        clock = clock and replace(clock, times=np.frombuffer(self._times)).steady()
        return replace(self._latest, columns=columns, clock=clock)


def take_samples(stretch: Stretch, recipe: Recipe, channels: Collection[str]) -> Samples:
    """Some channels of some rows, with their time."""
    samples = Samples(noted_rate=stretch.noted_rate)
    for name in channels:
        try:
            column = channel_column(stretch, recipe, name)
            samples.columns[name] = _cells(stretch, column, recipe, name)
            if column in stretch.waveforms:
                samples.timings[name] = Timing(stretch.waveforms[column].known_rate)
        except InputError as error:
            samples.faults[name] = str(error)
    if samples.columns:
        samples.clock = row_clock(stretch, recipe)
    return samples


def row_clock(stretch: Stretch, recipe: Recipe) -> Clock | None:
    """The recipe's time column. Waveforms can do without it, since they state their rates."""
    if recipe.clock is None or (stretch.waveforms and not stretch.find(str(recipe.clock))):
        return None
    return read_clock(stretch, locate(stretch, recipe.clock, recipe), recipe.clock_unit, recipe.date_order)


def channel_column(stretch: Stretch, recipe: Recipe, channel: str) -> str:
    """The column that holds a channel. `InputError` if there is none, or it can't be used."""
    column = recipe.column(channel)
    if isinstance(column, int) and stretch.has_header:
        column = stretch.find(channel) or column
    column = locate(stretch, column, recipe)
    if fault := stretch.fault(column):
        raise InputError(f"{stretch.source}: {fault}")
    return column


def is_sparse(stretch: Stretch, column: str, on_change: bool = True) -> bool:
    """Whether an empty cell among words or ids means "as before": in a tag, or where no cell repeats the last."""
    if column in stretch.tags or not on_change:
        return column in stretch.tags
    cells = stretch.text(column)
    return not ((cells[1:] == cells[:-1]) & (cells[1:] != "")).any()


def _cells(stretch: Stretch, column: str, recipe: Recipe, channel: str) -> Values:
    """A channel's numbers. Those of a phase channel are the places of its phases."""
    if recipe.kind(channel) != "phase" and column not in stretch.tags:
        return stretch.numbers(column)
    numbers = stretch.numbers_and_faults(column)[0]
    if recipe.kind(channel) != "phase":
        # Historians also write their complaint in the place of the value: `I/O Timeout`.
        return np.where(stretch.is_written(column) & np.isnan(numbers), UNUSABLE, numbers)
    text, places = stretch.text(column), phase_places(numbers, recipe)
    by_word = {fold(code): place for code, place in recipe.phases.places.items() if isinstance(code, str)}
    for cell in [cell for cell in set(text) if fold(cell) in by_word]:
        places[text == cell] = by_word[fold(cell)]
    places[text == BAD] = UNUSABLE
    # Among numbers an empty cell is no sample; among words it is how loggers write "no phase".
    if column in stretch.tags:
        places[~stretch.is_written(column)] = np.nan
    elif np.isfinite(numbers).any() or is_sparse(stretch, column, recipe.on_change):
        places[text == ""] = np.nan
    return places


def phase_places(numbers: Values, recipe: Recipe) -> Values:
    """For each of a phase channel's numbers, the place of its phase in the recipe from 1; 0 for any other."""
    places = np.zeros(len(numbers))
    for code, place in recipe.phases.places.items():
        if not isinstance(code, str):
            places[numbers == code] = place
    return places


def _file_samples(path: Path, recipe: Recipe, channels: Collection[str], options: ReadOptions) -> Samples:
    """Some channels of a file that holds one cycle. In LabVIEW's, each keeps its own length, start and clock."""
    if not is_labview(path):
        gatherer = Gatherer(str(path))
        for stretch in stream_recording(path, recipe, options):
            gatherer.add(take_samples(stretch.unbroken(), recipe, channels))
        return gatherer.whole()
    from features.recordings.formats.labview import read_waveforms  # npTDMS is slow to import

    waveforms = read_waveforms(path, options)
    head = next(as_stretches(str(path), waveforms, rows=1))
    time = head.find(str(recipe.clock)) if recipe.clock else None
    samples, used = Samples(), {}
    for name in recipe.sampled:
        try:
            column = channel_column(head, recipe, name)
            used[name] = waveform = waveforms[column]
            if name in channels:
                cells = waveform.values
                if recipe.kind(name) == "phase" or cells.dtype.kind != "f" or np.isinf(cells).any():
                    stretches = as_stretches(str(path), {column: waveform})
                    cells = np.concatenate([_cells(each, column, recipe, name) for each in stretches])
                samples.columns[name] = cells
        except InputError as error:
            samples.faults[name] = str(error)
    for name in samples.columns:
        waveform, clock = used[name], used[name].clock
        if not clock and time and waveforms[time].shares_rows(waveform):
            clock = read_clock(next(as_stretches("", {time: waveforms[time]}, len(waveform.values))), time)
        clock = clock and replace(clock, unit=clock.unit or recipe.clock_unit)
        start = waveform.start - min(each.start for each in used.values())
        samples.timings[name] = Timing(waveform.rate, start, clock)
    return samples


def read_channels(
    cycle: Cycle, recipe: Recipe, names: Collection[str], options: ReadOptions
) -> tuple[dict[str, Channel], dict[str, str]]:
    """The sound channels, and what is wrong with the others. `InputError` if none is sound, or time is broken."""
    if cycle.error:
        raise InputError(cycle.error)
    samples = cycle.samples or _file_samples(cycle.files[0], recipe, names, options)
    if samples.clock and (fault := samples.clock.fault(may_pause=recipe.on_change or bool(recipe.tags))):
        raise InputError(f"{cycle.source}: the recording {fault}")
    channels, faults = {}, {name: why for name, why in samples.faults.items() if name in names}
    for name in [name for name in names if name not in faults]:
        try:
            if np.isnan(samples.columns[name]).all():
                raise Unavailable("is empty")
            channel = (_held if recipe.is_held(name) else _regular)(samples, recipe, name)
            channels[name] = _bridged(channel) if recipe.tags else channel
        except Unavailable as reason:
            faults[name] = f"channel {name} {reason}"
    if not channels:
        fault = next(iter(faults.values()))
        raise InputError(fault if str(cycle.files[0].parent) in fault else f"{cycle.source}: {fault}")
    return channels, faults


def filled_rows(cells: Values) -> slice | np.ndarray:
    """Where a column's samples are. A slower channel ends early, or fills every so-manyth row."""
    empty = np.isnan(cells)
    count = len(cells) - np.count_nonzero(empty)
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
    return clock.take(rows) if follows else None


def _regular(samples: Samples, recipe: Recipe, name: str) -> Channel:
    """A channel that was sampled at its rate, which is checked against all that the file says."""
    spec, cells = recipe.channels[name], samples.columns[name]
    stated, start, clock = samples.timings.get(name, Timing())
    rows = np.flatnonzero(~np.isnan(cells)) if recipe.tags else filled_rows(cells)
    if recipe.tags and samples.clock:
        clock = samples.clock.take(rows)
        start = (clock.times[0] - samples.clock.times[0]) * SECONDS.get(clock.unit, 0)
    if clock and (fault := clock.fault()):
        raise Unavailable(fault)
    clock = clock or (samples.clock and clock_of_rows(rows, samples.clock))
    values, pace = cells[rows], clock.rate() if clock and not stated else None
    if clock and clock.unit:
        stated, pace = stated or pace, None
    elif len(values) == len(cells):
        stated = stated or samples.noted_rate
    if stated and abs(stated / float(spec.rate) - 1) > RATE_TOLERANCE:
        raise Unavailable(f"is sampled at {stated:.5g} Hz, and the recipe says {spec.rate:g} Hz")
    return Channel(values, float(spec.rate), spec.unit, pace or 0, start)


def _held(samples: Samples, recipe: Recipe, name: str) -> Channel:
    """A channel that was written on change, sampled at its rate from its first value to the cycle's end."""
    spec, cells = recipe.channels[name], samples.columns[name]
    timing = samples.timings.get(name, Timing())
    clock, rate = timing.clock or samples.clock, float(spec.rate)
    if clock is None or not clock.unit:
        raise Unavailable("is written on change, and so needs a time column and its time_unit")
    if len(clock.times) < len(cells) or np.isnan(clock.times).any():
        raise Unavailable("has a value without a time")
    rows, unit = np.flatnonzero(~np.isnan(cells)), SECONDS[clock.unit]
    first = clock.times[rows[0]]
    count = math.floor(((clock.times[-1] - first) * unit + _ROUNDING) * rate) + 1
    if samples.until is not None:
        count = max(count, round((samples.until - first) * unit * rate))
    if count * len(recipe.sampled) > MAX_SAMPLES // 4:
        raise Unavailable(f"would have {count:,} samples at {rate:g} Hz, too many to fill in. Lower its rate")
    # Each value begins at the sample nearest to its time, so that a clock that jitters drops none.
    begins = np.minimum(np.round((clock.times[rows] - first) * unit * rate).astype(int), count - 1)
    values = np.repeat(cells[rows], np.diff(begins, append=count))
    start = timing.start + (first - clock.times[0]) * unit
    rows_at_lowest = np.diff(rows, append=len(cells))[cells[rows] == values.min()].sum()
    return Channel(values, rate, spec.unit, start=start, rows_at_lowest=int(rows_at_lowest))


def _bridged(channel: Channel) -> Channel:
    """With the last good value in the place of each one of bad quality, if those are few."""
    if not (bad := channel.values == UNUSABLE).any():
        return channel
    if bad.mean() > _MOST_BRIDGED:
        raise Unavailable(f"is of bad quality for {bad.mean():.0%} of the cycle")
    last_good = np.maximum.accumulate(np.where(bad, bad.argmin(), np.arange(len(bad))))
    return replace(channel, values=channel.values[last_good], bridged=float(bad.mean()))
