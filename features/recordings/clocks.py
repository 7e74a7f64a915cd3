"""Time columns: numbers, Unix times and time stamps, and what they say about the sampling."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.signals.channel import BLOCK, Values, blocks
from features.tables import Table, fold
from features.tables.cells import as_text
from features.tables.times import HOUR, TIME_OF_DAY, DateOrder, days_and_seconds, without_repeated_hour

SECONDS = {"min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TIME_NAME = re.compile(
    r"(?:(?:unix|epoch|utc|local|elapsed|relative|rel|abs|event|source|server)[ _]?)?"
    r"(?:_?time|t|ts|zeit|zeitstempel|elapsed|epoch|time[ _]?stamp|date[ _]?time)(?:[ _](\w+))?"
)
"""A folded column name that means time. Its group is what follows, which may be the unit: `time_ms`."""

_UNIT_WORDS = {
    "min": ("minute", "minutes"),
    "s": ("sec", "secs", "second", "seconds"),
    "ms": ("msec", "millis", "millisecond", "milliseconds"),
    "us": ("μs", "usec", "μsec", "microsecond", "microseconds"),
    "ns": ("nsec", "nanosecond", "nanoseconds"),
}
_HALF_DAY = 12 * HOUR
_TICKS_FOR_RATE = 50


@dataclass(frozen=True)
class Clock:
    """The time of each row. `unit` is a key of `SECONDS`, or "" if it is unknown."""

    times: Values
    unit: str = ""
    of_day: bool = False
    """Whether the times are times of day without a date, which begin anew at midnight."""

    def take(self, rows: slice | np.ndarray) -> "Clock":
        """The times of some of the rows."""
        return replace(self, times=self.times[rows])

    def rate(self) -> float | None:
        """Rows per second, or per unit of time where that is unknown. None if the clock can't tell."""
        if not (known := np.isfinite(self.times)).any():
            return None
        first, last = int(known.argmax()), len(known) - 1 - int(known[::-1].argmax())
        span = self.times[last] - self.times[first]
        ticks = sum(np.count_nonzero(steps) for steps in map(time_steps, blocks(self.times, overlap=1)))
        # A clock that is coarser than the sampling gives a rate only once it has ticked often.
        if span <= 0 or ticks + 1 < min(int(known.sum()), _TICKS_FOR_RATE):
            return None
        return float((last - first) / span / SECONDS.get(self.unit, 1))

    def fault(self, may_pause: bool = False) -> str | None:
        """Where time runs backward or leaves a gap, as the rest of a sentence."""
        longest = np.inf if may_pause else longest_usual_step(self.times[:BLOCK])
        for times in map(_known, blocks(self.times, overlap=1)):
            steps = np.diff(times)
            if (steps < 0).any():
                return f"is out of order: time runs backward after {self._shown(times[(steps < 0).argmax()])}"
            if (steps > longest).any():
                before, after = map(self._shown, times[steps.argmax() : steps.argmax() + 2])
                return (
                    f"has a gap in time, from {before.removesuffix(f' {self.unit}')} to {after}. If the logger "
                    "writes only when a value changes, set on_change = true under [recordings]"
                )
        return None

    def after(self, time: float) -> Values:
        """The times, counted on from an earlier time if midnight lies between."""
        if not self.of_day or not np.isfinite(self.times[0] - time):
            return self.times
        return self.times + _HALF_DAY * round((time - self.times[0]) / _HALF_DAY)

    def steady(self) -> "Clock":
        """Counted on through the hour that a local clock repeats in autumn."""
        is_local = self.unit == "s" and is_dated(self.start())
        return replace(self, times=without_repeated_hour(self.times)) if is_local else self

    def start(self) -> float | None:
        """The first time: in seconds since 1970 if it is a date, else as the clock counts. Not a time of day."""
        first = _known(self.times[:5])
        if self.of_day or not len(first):
            return None
        seconds = first[0] * SECONDS.get(self.unit or unix_unit(first[0]), 0)
        return float(seconds if is_dated(seconds) else first[0])

    def _shown(self, time: float) -> str:
        seconds = time * SECONDS.get(self.unit, 0)
        return written(seconds) if is_dated(seconds) else f"{time:.10g} {self.unit}".strip()


def _known(times: Values) -> Values:
    return times[np.isfinite(times)]


def time_steps(times: Values) -> Values:
    """From each known time to the next."""
    return np.diff(_known(times))


def longest_usual_step(times: Values) -> float:
    """The step beyond which rows count as lost. A clock that jitters gets more room."""
    steps = time_steps(times)
    if not (steps > 0).any():
        return np.inf
    low, usual, high = np.quantile(steps[steps > 0], [0.25, 0.5, 0.75])
    return float(2.5 * usual + 4 * (high - low))


def time_unit(text: str) -> str:
    """The key of `SECONDS` for a unit however it is spelled; "" if it is no unit of time."""
    word = fold(text)
    return next((unit for unit, words in _UNIT_WORDS.items() if word == unit or word in words), "")


def unix_unit(time: float) -> str:
    """The unit in which a number is a Unix time of this century; "" if there is none."""
    return next((unit for unit in ("s", "ms", "us", "ns") if is_dated(time * SECONDS[unit])), "")


def is_dated(seconds: float | None) -> bool:
    """Whether these are seconds since 1970, and not since the logger started or since midnight."""
    return 1e9 <= (seconds or 0) < 4.1e9  # the years 2001 to 2099


def written(seconds: float) -> str:
    """Seconds since 1970 as ISO 8601 text, and any other time as a number."""
    if not is_dated(seconds):
        return as_text(seconds)
    moment = datetime.fromtimestamp(round(seconds, 3), UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds")


def has_stamps(table: Table, column: str) -> bool:
    """Whether a column holds time stamps or times of day, and not numbers. A bare 06:01 is neither."""
    head = table.head(5).text(column)
    return any(re.search(rf"{TIME_OF_DAY}|\d[ T]\d\d?:\d\d", cell) for cell in head)


def stamp_texts(table: Table, column: str) -> pa.Array:
    """A column's time stamps, with a date or milliseconds that stand in other columns."""

    def text(name: str) -> pa.Array:
        return pc.utf8_trim_whitespace(table.column(name).cast("string"))

    def beside(pattern: str) -> str | None:
        return next((name for name in table.columns if re.fullmatch(pattern, fold(name))), None)

    cells = text(column)
    first = next(filter(None, cells[:5].to_pylist()), "")
    if re.fullmatch(r"\d\d?:\d\d:\d\d", first) and (millis := beside("ms|msec|millis|millitm|milliseconds?")):
        cells = pc.binary_join_element_wise(cells, pc.utf8_lpad(text(millis), 3, "0"), ".")
    if re.match(TIME_OF_DAY, first) and (date := beside("date|datum")):
        cells = pc.binary_join_element_wise(text(date), cells, " ")
    return cells


def read_clock(table: Table, column: str, unit: str = "", order: DateOrder = "") -> Clock:
    """A column of numbers in `unit`, or of time stamps. Those become seconds: since 1970 if the date is clear."""
    if not has_stamps(table, column):
        return Clock(table.numbers(column), unit)
    days, seconds = days_and_seconds(stamp_texts(table, column), order)
    known = np.isfinite(seconds)
    if 2 * np.isfinite(days[known]).sum() > known.sum():
        return Clock(days + seconds, "s")
    # Times of day go on through midnight. Half a day as the period serves twelve-hour clocks too.
    seconds[known] = np.unwrap(seconds[known], period=_HALF_DAY)
    return Clock(seconds, "s", of_day=True)
