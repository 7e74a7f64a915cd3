"""From the columns of a recording to evenly spaced channels."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.errors import InputError
from features.recordings.labview import read_labview
from features.recordings.recipe import Recipe
from features.signals.channel import RATE_TOLERANCE, Channel, Unavailable, Values
from features.tables import ReadOptions, Table, fold, read_table, stream_table

LABVIEW_SUFFIXES = (".tdms", ".lvm")
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TIME_OF_DAY = r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)"


@dataclass
class Samples:
    """One cycle as it was logged: by channel, the cells or why there are none, and any rate in the file."""

    columns: dict[str, Values] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    time: Values | None = None


def read_recording(path: Path, options: ReadOptions) -> tuple[Table, dict[str, float]]:
    """A whole file of any format, and by column the sample rates that it states."""
    if path.suffix.lower() in LABVIEW_SUFFIXES:
        return read_labview(path, options.code_page)
    return read_table(path, options), {}


def stream_recording(path: Path, options: ReadOptions) -> Iterator[tuple[Table, dict[str, float]]]:
    if path.suffix.lower() in LABVIEW_SUFFIXES:
        yield read_recording(path, options)
    else:
        yield from ((table, {}) for table in stream_table(path, options))


def locate(table: Table, column: str | int, recipe: Recipe) -> str:
    """The table's name for a column of the recipe."""
    if isinstance(column, str):
        return table.require(column)
    count = len(table.columns)
    if count != (recipe.column_count or count) or column > count:
        raise InputError(f"{table.source} has {count} columns, not {recipe.column_count or column}.")
    return table.columns[column - 1]


def take_samples(
    table: Table, rates: Mapping[str, float], recipe: Recipe, channels: Collection[str]
) -> Samples:
    samples = Samples()
    for name in channels:
        try:
            column = recipe.column(name)
            if isinstance(column, int) and table.has_header:
                column = table.find(name) or column
            column = locate(table, column, recipe)
            is_phase = name == recipe.phases.channel
            samples.columns[name] = _codes(table, column, recipe) if is_phase else table.numbers(column)
        except InputError as error:
            samples.faults[name] = str(error)
        else:
            if column in rates:
                samples.rates[name] = rates[column]
    if recipe.time and samples.columns:
        samples.time = clock(table, locate(table, recipe.time, recipe))
    return samples


def _codes(table: Table, column: str, recipe: Recipe) -> Values:
    """A phase channel as the place of each sample's phase in the recipe, counted from 1; 0 for any other."""
    text, numbers = table.text(column), table.numbers_and_faults(column)[0]
    places = np.zeros(len(table))
    for place, code in enumerate(recipe.phases.codes.values(), 1):
        spellings = [cell for cell in set(text) if isinstance(code, str) and fold(cell) == fold(code)]
        places[np.isin(text, spellings) | (numbers == code)] = place
    # Among numbers an empty cell is no sample; among words it is how loggers write "no phase".
    return np.where(text == "", np.nan, places) if np.isfinite(numbers).any() else places


def clock(table: Table, column: str) -> Values:
    """A time column as numbers; timestamps, however their date is written, as seconds."""
    if ":" not in table.rows(0, 1).text(column)[0]:
        return table.numbers(column)
    parts = pc.extract_regex(pc.replace_substring(pa.array(table.text(column)), ",", "."), TIME_OF_DAY)
    hours, minutes, rest = (
        part.cast(pa.float64()).to_numpy(zero_copy_only=False) for part in parts.flatten()
    )
    seconds = 3600 * hours + 60 * minutes + rest
    known = np.isfinite(seconds)
    # Half a day as the period serves midnight and twelve-hour clocks alike.
    seconds[known] = np.unwrap(seconds[known], period=12 * 3600)
    return seconds


def clock_rate(time: Values) -> float | None:
    """Samples per unit of time."""
    known = np.flatnonzero(np.isfinite(time))
    span = time[known[-1]] - time[known[0]] if len(known) else 0
    # A clock that is coarser than the sampling gives a rate only once it has ticked often.
    if span <= 0 or len(np.unique(time[known])) < min(len(known), 50):
        return None
    return float((known[-1] - known[0]) / span)


def to_channels(
    samples: Samples, recipe: Recipe, names: Collection[str]
) -> tuple[dict[str, Channel], dict[str, str]]:
    """The sound channels, and what is wrong with the others. `Unavailable` if time itself is broken."""
    if samples.time is not None:
        _check_clock(samples.time[np.isfinite(samples.time)], recipe.time_unit or "")
    channels, faults = {}, {name: why for name, why in samples.faults.items() if name in names}
    for name in (name for name in names if name not in faults):
        spec, cells = recipe.channels[name], samples.columns[name]
        try:
            rows = filled_rows(cells)
            stated, pace = samples.rates.get(name), None
            if not stated and samples.time is not None:
                if recipe.time_unit:
                    stated = rate_of(rows, samples.time, SECONDS[recipe.time_unit])
                else:
                    pace = rate_of(rows, samples.time, 1)
            if stated and abs(stated / float(spec.rate) - 1) > RATE_TOLERANCE:
                raise Unavailable(f"is sampled at {stated:.5g} Hz, and the recipe says {spec.rate:g} Hz")
            channels[name] = Channel(cells[rows], float(spec.rate), spec.unit, pace or 0)
        except Unavailable as reason:
            faults[name] = f"channel {name} {reason}"
    return channels, faults


def filled_rows(cells: Values) -> np.ndarray:
    """Where a column's samples are. A slower channel ends early, or fills every so-manyth row."""
    rows = np.flatnonzero(~np.isnan(cells))
    if not len(rows):
        raise Unavailable("is empty")
    if rows[-1] >= len(rows):
        steps = np.diff(rows, prepend=-1)
        usual = int(steps[1:].min()) if len(rows) > 1 else len(cells)
        late = np.flatnonzero(steps > usual + (usual > 1))
        if len(late):
            raise Unavailable(f"has a gap: values are missing before its sample {late[0] + 1}")
    return rows


def rate_of(rows: np.ndarray, time: Values, seconds: float) -> float | None:
    """A column's rate by the clock, unless it ends early and so has a clock of its own."""
    if len(rows) < 2 or rows[-1] + 2 * (rows[1] - rows[0]) < len(time):
        return None
    rate = clock_rate(time[rows])
    return rate / seconds if rate else None


def _check_clock(time: Values, unit: str) -> None:
    steps = np.diff(time)
    if (steps < 0).any():
        raise Unavailable(f"time runs backward after {time[np.argmax(steps < 0)]:.10g} {unit}".strip())
    if steps.any():
        low, usual, high = np.quantile(steps[steps > 0], [0.25, 0.5, 0.75])
        if steps.max() > 2.5 * usual + 4 * (high - low):
            at = int(steps.argmax())
            raise Unavailable(f"a gap in time, from {time[at]:.10g} to {time[at + 1]:.10g} {unit}".strip())
