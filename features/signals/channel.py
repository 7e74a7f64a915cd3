"""The signals of one cycle."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Span = tuple[float, float]
RATE_TOLERANCE = 0.05  # two rates that differ by a smaller share count as the same


class Unavailable(ValueError):
    """A feature has no value for this cycle. The message says why."""


@dataclass(frozen=True)
class Channel:
    """Evenly spaced samples, `rate` of them a second."""

    values: Values
    rate: float
    unit: str = ""
    pace: float = 0
    """Samples per unit of a time column whose unit is unknown; else 0."""

    @property
    def duration(self) -> float:
        return len(self.values) / self.rate

    def between(self, start: float, end: float) -> "Channel":
        """The samples from `start` up to `end`, in seconds."""
        stop = round(end * self.rate)
        # One sample of slack, since channels of different rates never end at quite the same instant.
        return self.part(round(start * self.rate), stop - (stop == len(self.values) + 1))

    def part(self, first: int, stop: int) -> "Channel":
        if stop > len(self.values):
            raise Unavailable(f"the signal lasts {self.duration:g} s and does not cover the window")
        return Channel(self.values[first:stop], self.rate, self.unit)


@dataclass(frozen=True)
class Signals:
    """A cycle's channels, and its phases as (start, end) in seconds."""

    channels: dict[str, Channel]
    phases: dict[str, Span] = field(default_factory=dict)
