"""LabVIEW's waveforms: channels that each bring their own rate, start and length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from features.recordings.clocks import SECONDS, Clock, time_unit
from features.recordings.formats.stretch import Stretch, Timing
from features.tables import Table

_STRETCH_ROWS = 100_000
_STAMP_SLACK = 0.02  # seconds by which a PC's time stamp may be off


@dataclass
class Waveform:
    """One channel of a LabVIEW file. `values` are numbers, or else text."""

    values: np.ndarray
    unit: str = ""
    rate: float | None = None
    start: float = 0
    """In seconds, from an instant that all channels of the file share."""
    clock: Clock | None = None
    """The time channel that belongs to it, if there is one."""
    group: str = ""
    fault: str | None = None
    """Why it can't be used, as the rest of a sentence that begins with its name."""

    @property
    def timing(self) -> Timing:
        """With the rate that the file states, or else the one that its clock shows."""
        rate = self.rate
        if rate is None and self.clock and self.clock.unit:
            rate = self.clock.rate()
        return Timing(rate, self.start, (self.group, len(self.values)))


def seconds_in(unit: str) -> float | None:
    """The seconds in a unit of the x axis, which without a label is the second. None if it is no time."""
    return SECONDS.get(time_unit(unit or "s"))


def rate_from_step(step: float, unit: str) -> float | None:
    """The rate in Hz. A step of exactly one second is what LabVIEW writes when it knows none."""
    seconds = step * (seconds_in(unit) or 0)
    return 1 / seconds if 0 < seconds < np.inf and seconds != 1 else None


def follows_on(advance: float, samples: int, rate: float) -> bool:
    """Whether a segment that starts `advance` seconds after one of so many samples continues it."""
    lasted = samples / rate
    return abs(advance - lasted) <= max(1.5 / rate, 0.002 * lasted, _STAMP_SLACK)


def as_stretches(source: str, waveforms: dict[str, Waveform], rows: int = _STRETCH_ROWS) -> Iterator[Stretch]:
    """The waveforms side by side, so many rows at a time. A shorter one ends in empty cells."""
    units = {name: each.unit for name, each in waveforms.items() if each.unit}
    timings = {name: each.timing for name, each in waveforms.items()}
    faults = {name: f"{source}: {name} {each.fault}" for name, each in waveforms.items() if each.fault}
    length = max(len(each.values) for each in waveforms.values())
    for start in range(0, length, rows):
        stop = min(start + rows, length)
        columns = {name: _cells(each.values[start:stop], stop - start) for name, each in waveforms.items()}
        yield Stretch(Table(source, pa.table(columns), np.arange(start, stop) + 1, units), timings, faults)


def _cells(values: np.ndarray, length: int) -> pa.Array:
    kind = pa.float64() if values.dtype.kind == "f" else pa.string()
    return pa.concat_arrays([pa.array(values, kind, from_pandas=True), pa.nulls(length - len(values), kind)])
