"""What every format is read into: stretches of rows, or LabVIEW's waveforms with a rate of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from features.errors import InputError
from features.recordings.clocks import Clock
from features.tables import Table

MAX_SAMPLES = 200_000_000  # in one cycle: its channels and its time column together
STRETCH_ROWS = 100_000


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

    @cached_property
    def known_rate(self) -> float | None:
        """The rate in Hz that the file states, or else the one that its clock shows."""
        return self.rate or (self.clock.rate() if self.clock and self.clock.unit else None)

    def shares_rows(self, other: "Waveform") -> bool:
        """Whether the two were sampled together: they are of one group, and equally long."""
        return self.group == other.group and len(self.values) == len(other.values)


@dataclass(eq=False, repr=False)
class Stretch(Table):
    """Consecutive rows of a recording, with a column for each sensor."""

    waveforms: dict[str, Waveform] = field(default_factory=dict)
    """Of a LabVIEW file, by column: the whole channel, which has a time base of its own."""
    noted_rate: float | None = None
    """The rate in Hz that the notes above the samples state."""
    tags: Sequence[str] = ()
    """The columns that were tags of a historian's export. They are empty wherever only others were written."""

    @classmethod
    def of(cls, table: Table, noted_rate: float | None) -> "Stretch":
        """A table's rows as a stretch."""
        return cls(**{each.name: getattr(table, each.name) for each in fields(Table)}, noted_rate=noted_rate)

    def take(self, rows: np.ndarray) -> "Stretch":
        """Some of the rows, given by their rising places."""
        if rows[-1] - rows[0] == len(rows) - 1:
            return self.rows(int(rows[0]), int(rows[-1]) + 1)
        broken = np.flatnonzero(np.isin(rows, list(self.errors))).tolist()
        errors = {place: self.errors[int(rows[place])] for place in broken}
        return replace(self, cells=self.cells.take(rows), lines=self.lines[rows], errors=errors)

    def fault(self, column: str) -> str | None:
        """Why a column's waveform can't be used, if it can't."""
        why = self.waveforms[column].fault if column in self.waveforms else None
        return why and f"{column} {why}"


def check_length(source: str, samples: int) -> None:
    """Refuse a cycle that is too long to be held in memory."""
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{source} has more than {MAX_SAMPLES:,} samples over all its channels, the limit for one cycle. "
            "Log each cycle in a file of its own, with fewer channels, or at a lower rate."
        )


def as_stretches(source: str, waveforms: dict[str, Waveform], rows: int = STRETCH_ROWS) -> Iterator[Stretch]:
    """The waveforms side by side, so many rows at a time. A shorter one ends in empty cells."""
    units = {name: each.unit for name, each in waveforms.items() if each.unit}
    length = max(len(each.values) for each in waveforms.values())
    for start in range(0, length, rows):
        stop = min(start + rows, length)
        columns = {}
        for name, each in waveforms.items():
            kind = pa.float64() if each.values.dtype.kind == "f" else pa.string()
            cells = pa.array(each.values[start:stop], kind, from_pandas=True)
            columns[name] = pa.concat_arrays([cells, pa.nulls(stop - start - len(cells), kind)])
        yield Stretch(source, pa.table(columns), np.arange(start, stop) + 1, units, waveforms=waveforms)
