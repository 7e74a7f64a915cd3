"""Dates and times, as people and loggers write them. All dates of a column are read in one order."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.errors import InputError
from features.tables.cells import Marks, is_missing, parse_numbers
from features.tables.names import fold, shown

DateOrder = Literal["", "dmy", "mdy", "ymd"]
"""The order of day, month and year in a date such as 03/04/26; "" where it is not known, or not needed."""

HOUR, DAY = 3600, 86_400
TIME_OF_DAY = r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)"

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_STAMP = (
    r"^(?P<date>[^:]*?)"
    r"(?:(?:^|[ T_,/-]+)(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>(?:[0-5]\d|60)(?:[.,:]\d+)?))?"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)? ?(?P<zone>[A-Za-z]{0,5} ?(?:[-+]\d\d?(?::?\d\d)?)?)"
    r"(?: [A-Z]+| ?[A-Z]\w+/\w+| ?[(\[].*)?"
    r"(?P<year> \d{4})?)?$"
)
_NUMBER = r"^\s*[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?\s*$"
_WITHOUT_COLONS = r"^([\d./-]{8,10})[ T_](\d\d)[.-]?(\d\d)[.-]?(\d\d)"  # as in the names of files
_MONTHS = "(j[aä]n)|(feb)|(m[aä]r|mrz)|(apr)|(ma[yi])|(jun)|(jul)|(aug)|(sep)|(o[ck]t)|(nov)|(de[cz])"
_AMERICA = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4}
_EUROPE = {"WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3}
_PACIFIC = {"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES = _AMERICA | _EUROPE | _PACIFIC
"""The hours that each is ahead of UTC. Under any other name, a time counts as local."""
_CLEARLY_CLOSER = 5  # the factor by which one order must keep the dates closer together than another


def read_times(cells: np.ndarray, order: DateOrder = "") -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970, in UTC where they name a zone.

    A cell that is no time is NaN. So is a date that reads two ways, unless `order` or the other cells settle it.

    >>> read_times(np.array(["02.01.1970 00:01", "1970-01-01 02:00:00,5 UTC+02:00", "soon"])).tolist()
    [86460.0, 0.5, nan]
    """
    if cells.dtype.kind in "fiu":
        return cells.astype(float, copy=False)
    texts = pa.array(cells, pa.string(), from_pandas=True)
    if (seconds := _iso_seconds(texts)) is not None:
        return seconds
    is_number = pc.match_substring_regex(texts, _NUMBER).fill_null(False).to_numpy(zero_copy_only=False)
    times = np.full(len(cells), np.nan) if is_number.all() else np.add(*days_and_seconds(texts, order))
    times[is_number] = parse_numbers(texts.filter(is_number), Marks(comma="decimal"))[0]
    return times


def date_order(cells: np.ndarray) -> DateOrder:
    """The order in which a column writes its dates. Keep it, to read later rows of that column one by one."""
    if cells.dtype.kind in "fiu" or _iso_seconds(texts := pa.array(cells, pa.string())) is not None:
        return ""
    orders = _likely_orders(_split(texts)[0].dictionary.to_pylist())
    return orders[0] if len(orders) == 1 else ""


def require_times(cells: np.ndarray, column: str) -> np.ndarray:
    """As `read_times`, for a whole column to learn from: each cell must be a time, or be empty."""
    times = read_times(cells)
    if cells.dtype.kind in "fiu" or all(map(is_missing, set(cells[np.isnan(times)]))):
        return times
    dates = _split(pa.array(cells, pa.string()))[0].dictionary.to_pylist()
    orders = _likely_orders(dates)
    first, *others = [read_times(cells, order) for order in orders]
    if unread := [cell for cell in cells[np.isnan(first)] if not is_missing(cell)]:
        why = f"{shown(unread[0])} is no date like the others"
    elif others and len(set(filter(None, dates))) > 1:  # the rows of one day are in order either way
        doubtful = cells[np.nan_to_num(np.abs(first - others[0])).argmax()]
        why = f"{shown(doubtful)} could have the {'year' if 'ymd' in orders else 'month'} or the day first"
    else:
        return first
    raise InputError(
        f"column {shown(column)} is the time, and {why}. Write times as 2026-03-14 08:20:00, "
        "or as a number that counts up."
    )


def days_and_seconds(texts: pa.Array, order: DateOrder = "") -> tuple[np.ndarray, np.ndarray]:
    """Time stamps in two parts that add up to seconds since 1970: the date, and the time of day.

    Either is NaN where it can't be read. A date without a time of day is at midnight.
    """
    if (seconds := _iso_seconds(texts)) is not None:
        return np.zeros(len(texts)), seconds
    dates, seconds = _split(texts)
    distinct = dates.dictionary.to_pylist()
    first, *others = (_days(distinct, each) for each in ([order] if order else _likely_orders(distinct)))
    for other in others:
        first[first != other] = np.nan
    return first[dates.indices.to_numpy()] * DAY, seconds


def _iso_seconds(texts: pa.Array) -> np.ndarray | None:
    """Arrow reads ISO 8601 many times faster than a pattern does."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _numbers(pc.divide(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()), 1000)) / 1e6
    return None


def _numbers(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)


def _split(texts: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
    """The text of each stamp's date, and its seconds from that date's midnight in UTC."""
    texts = pc.utf8_trim_whitespace(texts)
    if not pc.all(pc.match_substring(texts, ":")).as_py():
        texts = pc.replace_substring_regex(texts, _WITHOUT_COLONS, r"\1 \2:\3:\4")
    day, *of_day, half, zone, year = pc.extract_regex(texts, _STAMP).flatten()
    of_day[2] = pc.replace_substring(pc.replace_substring(of_day[2], ",", "."), ":", ".")
    hours, minutes, seconds = (_numbers(pc.utf8_lpad(part, 1, "0")) for part in of_day)
    half = pc.utf8_lower(half).to_numpy(zero_copy_only=False)
    hours = np.select(
        [hours > 24, half == "a", half == "p"], [np.nan, hours % 12, hours % 12 + 12], default=hours
    )
    zones = zone.fill_null("").dictionary_encode()
    ahead = np.array([_zone_seconds(each) for each in zones.dictionary.to_pylist()], float)
    dates = pc.binary_join_element_wise(day, year, "").fill_null("").dictionary_encode()
    return dates, hours * HOUR + minutes * 60 + seconds - ahead[zones.indices.to_numpy()]


def _zone_seconds(zone: str) -> float:
    """How far a zone such as `CEST`, `+0200` or `UTC+2` is ahead of UTC."""
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * 60)
    return _ZONES.get(zone.strip().upper(), 0) * HOUR


def _likely_orders(dates: list[str]) -> list[DateOrder]:
    """The orders that suit a column's distinct dates best. There are several if nothing tells them apart."""
    days = {order: _days(dates, order) for order in _ORDERS}
    most = max(np.isfinite(each).sum() for each in days.values())
    days = {order: each[np.isfinite(each)] for order, each in days.items() if np.isfinite(each).sum() == most}
    if not most:
        return list(_ORDERS)
    # Cycles follow each other closely. In a wrong order, the next day is a month or a year away.
    paths = {order: np.abs(np.diff(each)).sum() for order, each in days.items()}
    orders = [order for order in days if paths[order] <= _CLEARLY_CLOSER * min(paths.values())]
    # 26.03.01 is in 2026 rather than in 2001, and 31.12.25 is not in 2031.
    ages = {order: datetime.now(UTC).timestamp() / DAY - np.median(days[order]) for order in orders}
    ages = {order: age for order, age in ages.items() if age > -366} or ages
    orders = [order for order, age in ages.items() if age < min(ages.values()) + 366]
    if "dmy" in orders and any(re.match(r"\d\d?(\.|\W?[^\W\d])", each) for each in dates):
        return ["dmy"]  # as is usual with points, and before a month's name
    return orders


def _days(dates: list[str], order: str) -> np.ndarray:
    return np.array([_day(each, order) for each in dates], float)


def _day(text: str, order: str) -> float:
    """A date as days since 1970, or NaN. A month's name and a leading four-digit year go before `order`."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", re.sub(r"^\d{4}-\d\d$", r"\g<0>-01", text))
    parts = re.findall(r"\d+", text)
    words = re.findall(r"[a-zäöü]+", fold(text))
    named = [month.lastindex or 0 for word in words if (month := re.match(_MONTHS, word))]
    may_have_weekday = bool(re.match(r"[^\W\d]{2,}\.?,?[ #]", text))
    if len(parts) + len(named) != 3 or len(named) > 1 or len(words) > len(named) + may_have_weekday:
        return math.nan
    if len(parts[0]) == 4:
        order = "ymd"
    fields = dict(zip(order.replace("m", "") if named else order, parts, strict=True))
    if len(fields["y"]) not in (2, 4):
        return math.nan
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 2000 if year < 70 else 1900
    try:
        return (date(year, named[0] if named else int(fields["m"]), int(fields["d"])) - date(1970, 1, 1)).days
    except (ValueError, OverflowError):
        return math.nan


def without_repeated_hour(seconds: np.ndarray, series: np.ndarray | None = None) -> np.ndarray:
    """Local times in the order of their rows, counted on through the hour that repeats in autumn.

    `series` tells apart rows that each go through the time by themselves, as the tags of an export do.
    """
    falls = np.flatnonzero(seconds[1:] < seconds[:-1] - 60) + 1
    if not 0 < len(falls) <= max(1, len(seconds) / 10):  # with more, the rows are in no order
        return seconds
    hours = seconds // HOUR
    restarts = np.intersect1d(falls, [] if series is None else np.unique(series, return_index=True)[1])
    falls = np.setdiff1d(falls, restarts)
    on_sunday_night = np.isin(hours[falls] % (7 * 24) - 3 * 24, (1, 2, 3))  # 1970 began on a Thursday
    is_long = seconds[falls - 1] - seconds[falls] > HOUR / 2
    repeats = falls[(hours[falls] == hours[falls - 1]) & (is_long | on_sunday_night)]
    rows, seconds = np.arange(len(seconds)), seconds.copy()
    for hour in np.unique(hours[repeats]):
        last_repeat = np.maximum.accumulate(np.where(np.isin(rows, repeats) & (hours == hour), rows, 0))
        last_before = np.maximum.accumulate(np.where(np.isin(rows, restarts) | (hours < hour), rows, 0))
        seconds[(hours > hour) | (last_repeat > last_before)] += HOUR
    return seconds
