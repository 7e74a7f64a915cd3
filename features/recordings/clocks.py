"""Time columns: numbers, Unix times and time stamps, and what they say about the sampling."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.signals.channel import BLOCK, Values, blocks
from features.tables import Table, fold

SECONDS = {"min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TIME_OF_DAY = r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)"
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
_STAMP = rf"^(?P<date>.*?)[ T_,]*{TIME_OF_DAY} ?(?P<half>[AaPp][Mm])? ?(?P<zone>[-+]\d\d:?\d\d)?"
# Only after a date: a bare 06:01 may be minutes and seconds.
_TO_THE_MINUTE = r"(\d[ T]\d\d?:\d\d)( ?[AaPp][Mm]|Z|)$"
_OPEN_DATE = re.compile(r"\d\d?[-/]\d\d?[-/]\d")  # 02/03/2026 is in February or in March
_UNIX_SECONDS = (1e9, 4.1e9)  # the years 2001 to 2099
_HOUR = 3600
_HALF_DAY = 12 * _HOUR
_TICKS_FOR_RATE = 50


@dataclass(frozen=True)
class Clock:
    """The time of each row. `unit` is a key of `SECONDS`, or "" if it is unknown."""

    times: Values
    unit: str = ""
    of_day: bool = False
    """Whether the times are times of day without a date, which begin anew at midnight."""

    def rate(self) -> float | None:
        """Rows per second, or per unit of time where that is unknown. None if the clock can't tell."""
        known = np.isfinite(self.times)
        if not known.any():
            return None
        first, last = int(known.argmax()), len(known) - 1 - int(known[::-1].argmax())
        span = self.times[last] - self.times[first]
        ticks = sum(np.count_nonzero(steps) for steps in map(_steps, blocks(self.times, overlap=1)))
        # A clock that is coarser than the sampling gives a rate only once it has ticked often.
        if span <= 0 or ticks + 1 < min(int(known.sum()), _TICKS_FOR_RATE):
            return None
        return float((last - first) / span / SECONDS.get(self.unit, 1))

    def backward(self) -> str | None:
        """Where time runs backward, if it does."""
        for times in map(_known, blocks(self.times, overlap=1)):
            if (falls := np.diff(times) < 0).any():
                return f"time runs backward after {self.shown(times[falls.argmax()])}"
        return None

    def gap(self) -> str | None:
        """Where a step is far longer than the usual ones, if one is."""
        longest = longest_usual_step(self.times[:BLOCK])
        for times in map(_known, blocks(self.times, overlap=1)):
            steps = np.diff(times)
            if (steps > longest).any():
                before, after = times[steps.argmax() : steps.argmax() + 2]
                start = self.shown(before).removesuffix(f" {self.unit}")
                return f"a gap in time, from {start} to {self.shown(after)}"
        return None

    def after(self, time: float) -> Values:
        """The times, counted on from an earlier time if midnight lies between."""
        if not self.of_day or not np.isfinite(self.times[0] - time):
            return self.times
        return self.times + _HALF_DAY * round((time - self.times[0]) / _HALF_DAY)

    def date(self) -> float | None:
        """The first time in seconds since 1970, if the clock knows the date."""
        for time in _known(self.times[:5]):
            seconds = time * SECONDS.get(self.unit or unix_unit(time), 0)
            return float(seconds) if is_dated(seconds) else None
        return None

    def shown(self, time: float) -> str:
        """A time as a message gives it."""
        seconds = time * SECONDS.get(self.unit, 0)
        return written(seconds) if is_dated(seconds) else f"{time:.10g} {self.unit}".strip()


def _known(times: Values) -> Values:
    return times[np.isfinite(times)]


def _steps(times: Values) -> Values:
    return np.diff(_known(times))


def longest_usual_step(times: Values) -> float:
    """The step beyond which rows count as lost. A clock that jitters gets more room."""
    steps = _steps(times)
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


def is_dated(seconds: float) -> bool:
    """Whether these are seconds since 1970, and not since the logger started or since midnight."""
    return _UNIX_SECONDS[0] <= seconds < _UNIX_SECONDS[1]


def written(seconds: float) -> str:
    """Seconds since 1970 as ISO 8601 text, which sorts as time does."""
    moment = datetime.fromtimestamp(round(seconds, 3), UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds")


def first_stamp(table: Table, column: str) -> str:
    """A column's first time stamp, written out in full; "" if it holds none."""
    head = table.rows(0, min(len(table), 5))
    if not any(":" in cell for cell in head.text(column)):
        return ""
    return next(
        (cell for cell in _stamps(head, column).to_pylist() if re.search(TIME_OF_DAY, cell or "")), ""
    )


def _stamps(table: Table, column: str) -> pa.Array:
    """A column's time stamps with their seconds, and with a date or milliseconds that stand in other columns."""

    def text(name: str) -> pa.Array:
        return pc.utf8_trim_whitespace(
            table.cells.column(table.require(name)).combine_chunks().cast("string")
        )

    def beside(pattern: str) -> str | None:
        return next(
            (name for name in table.columns if name != column and re.fullmatch(pattern, fold(name))), None
        )

    cells = text(column)
    first = next(filter(None, cells[:5].to_pylist()), "")
    if re.fullmatch(r"\d\d?:\d\d:\d\d", first) and (
        milliseconds := beside("ms|msec|millis|millitm|milliseconds?")
    ):
        cells = pc.binary_join_element_wise(cells, pc.utf8_lpad(text(milliseconds), 3, "0"), ".")
    if re.match(TIME_OF_DAY, first) and (date := beside("date|datum")):
        cells = pc.binary_join_element_wise(text(date), cells, " ")
    if re.search(_TO_THE_MINUTE, first):
        cells = pc.replace_substring_regex(cells, _TO_THE_MINUTE, r"\1:00\2")
    return cells


def has_open_date(stamp: str) -> bool:
    """Whether a time stamp is written so that day and month could be each other."""
    return bool(_OPEN_DATE.match(stamp))


def read_clock(table: Table, column: str, unit: str = "") -> Clock:
    """A column of numbers in `unit`, or of time stamps. Those become seconds: since 1970 if the date is clear."""
    stamp = first_stamp(table, column)
    if not stamp:
        return Clock(table.numbers(column), unit)
    seconds = stamp_seconds(table, column, with_dates=not has_open_date(stamp))
    return Clock(seconds, "s", of_day=not any(map(is_dated, seconds[:5])))


def stamp_seconds(table: Table, column: str, with_dates: bool) -> Values:
    """Time stamps as seconds; NaN for any other cell. Those with a zone are moved to UTC."""
    cells = _stamps(table, column)
    for zone in (None, "UTC"):
        # Arrow reads ISO 8601 many times faster than the pattern below.
        with suppress(pa.ArrowInvalid):
            nanoseconds = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64())
            return _numbers(pc.divide(nanoseconds, 1000)) / 1e6
    date, *of_day, half, zones = pc.extract_regex(cells, _STAMP).flatten()
    hours, minutes, seconds = (_numbers(pc.replace_substring(part, ",", ".")) for part in of_day)
    half = pc.utf8_lower(half).to_numpy(zero_copy_only=False)
    hours = np.select([half == "am", half == "pm"], [hours % 12, hours % 12 + 12], hours)
    seconds = hours * _HOUR + minutes * 60 + seconds - _zone_seconds(zones)
    days = _midnights(date) if with_dates else None
    return _past_midnight(seconds) if days is None else days + seconds


def _past_midnight(seconds: Values) -> Values:
    """Times of day, counted on through midnight. Half a day as the period serves twelve-hour clocks too."""
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=_HALF_DAY)
    return seconds


def _numbers(cells: pa.Array) -> Values:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)


def _zone_seconds(zones: pa.Array) -> Values:
    """How far each of the zones, such as +01:00 or "", is ahead of UTC."""
    coded = zones.fill_null("").dictionary_encode()
    ahead = [
        int(f"{zone[0]}1") * (int(zone[1:3]) * _HOUR + int(zone[-2:]) * 60) if zone else 0
        for zone in coded.dictionary.to_pylist()
    ]
    return np.array(ahead, float)[coded.indices.to_numpy()]


def _midnights(dates: pa.Array) -> Values | None:
    """When each date begins, in seconds since 1970; None if they are no dates."""
    from dateutil.parser import parse

    coded = dates.dictionary_encode()
    texts = coded.dictionary.to_pylist()
    if not texts or not all(re.search(r"\d\W+\w+\W+\d|\w\W+\d+\W+\d{4}|\d{8}", text) for text in texts):
        return None
    # Where the order of day and month is open, the right one keeps the dates closest together.
    orders = (True, False) if has_open_date(texts[0]) else (not re.match(r"\d{4}", texts[0]),)
    try:
        readings = [
            [parse(text, dayfirst=order).replace(tzinfo=UTC).timestamp() for text in texts]
            for order in orders
        ]
    except (ValueError, OverflowError):
        return None
    return _numbers(pa.array(min(readings, key=np.ptp)).take(coded.indices))
