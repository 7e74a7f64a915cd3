"""What every format is read into, and how long a cycle may be."""

from dataclasses import dataclass, field, replace

import numpy as np

from features.errors import InputError
from features.tables import Table

MAX_SAMPLES = 200_000_000  # in one cycle: its channels and its time column together


@dataclass(frozen=True)
class Timing:
    """What a file says about one column's samples: their rate in Hz, and their start in seconds."""

    rate: float | None = None
    start: float = 0
    rows: tuple[str, int] | None = None
    """The waveform's group and length. Those that agree in both were sampled together."""


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of a recording, with a column for each sensor."""

    table: Table
    timings: dict[str, Timing] = field(default_factory=dict)
    """By column, in formats whose channels each have a time base of their own."""
    faults: dict[str, str] = field(default_factory=dict)
    """By column, why it can't be used."""
    noted_rate: float | None = None
    """The rate in Hz that the notes above the samples state."""
    tags: tuple[str, ...] = ()
    """The columns that were tags of a historian's export. They are empty wherever only others were written."""

    def take(self, rows: np.ndarray) -> "Stretch":
        """Some of the rows, given by their rising places."""
        table = self.table
        if rows[-1] - rows[0] == len(rows) - 1:
            return replace(self, table=table.rows(int(rows[0]), int(rows[-1]) + 1))
        broken = np.flatnonzero(np.isin(rows, list(table.errors))).tolist()
        errors = {place: table.errors[int(rows[place])] for place in broken}
        return replace(
            self, table=replace(table, cells=table.cells.take(rows), lines=table.lines[rows], errors=errors)
        )


def check_length(source: str, samples: int) -> None:
    """Refuse a cycle that is too long to be held in memory."""
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{source} has more than {MAX_SAMPLES:,} samples over all its channels, the limit for one cycle. "
            "Log each cycle in a file of its own, with fewer channels, or at a lower rate."
        )
