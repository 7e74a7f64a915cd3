"""The signals of one cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Span = tuple[float, float]
"""From and to: seconds, or Hz for a band."""

RATE_TOLERANCE = 0.05  # two rates that differ by a smaller share count as the same
BLOCK = 1 << 19  # samples that are worked on at once, so that a long signal is never copied whole


class Unavailable(ValueError):
    """A feature has no value for this cycle. The message says why."""


def blocks(values: np.ndarray, overlap: int = 0) -> Iterator[np.ndarray]:
    """A signal in consecutive stretches. Each also holds the first `overlap` samples of the next."""
    for start in range(0, len(values) - overlap, BLOCK):
        yield values[start : start + BLOCK + overlap]


def longest_run(flags: np.ndarray) -> tuple[int, int]:
    """Where the most flags in a row are set, and how many those are."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    return (int(edges[2 * lengths.argmax()]), int(lengths.max())) if len(edges) else (0, 0)


@dataclass(frozen=True)
class Channel:
    """Evenly spaced samples, `rate` of them a second."""

    values: Values
    rate: float
    unit: str = ""
    pace: float = 0
    """Samples per unit of a time column whose unit is unknown; else 0."""
    start: float = 0
    """The seconds from the beginning of the cycle to the first sample."""
    bridged: float = 0
    """The share of the samples that the logger marked as bad, and for which the last good one stands in."""
    rows_at_lowest: int | None = None
    """In a log that is written on change: through how many of its rows the lowest value stands."""

    @property
    def duration(self) -> float:
        """In seconds, from the first sample."""
        return len(self.values) / self.rate

    def between(self, start: float, end: float) -> "Channel":
        """The samples from `start` up to `end`, in seconds of the cycle. The signal must cover them."""
        first, stop = round((start - self.start) * self.rate), round((end - self.start) * self.rate)
        # One sample of slack, since channels of different rates never begin or end at quite the same instant.
        if first < -1 or stop < 0:
            raise Unavailable(f"the signal begins after {self.start:g} s and does not cover the window")
        if stop == len(self.values) + 1:
            stop -= 1
        return self.part(max(first, 0), stop)

    def during(self, start: float, end: float) -> "Channel":
        """What was recorded of a phase, with time counted from the phase's start."""
        begin = min(max(start, self.start), end)
        return Channel(self.between(begin, end).values, self.rate, self.unit, start=begin - start)

    def part(self, first: int, stop: int) -> "Channel":
        """The samples from place `first` up to place `stop`, counted from 0."""
        if stop > len(self.values):
            raise Unavailable(f"the signal lasts {self.duration:g} s and does not cover the window")
        return Channel(self.values[first:stop], self.rate, self.unit)


@dataclass(frozen=True)
class Signals:
    """A cycle's channels, and its phases as (start, end) in seconds."""

    channels: dict[str, Channel]
    phases: dict[str, Span] = field(default_factory=dict)
