"""The time column: numbers, or dates and times as people and loggers write them."""

import re

import numpy as np
import pandas as pd

from knowledge.base.errors import InputError

_SLASHED_DATE = re.compile(r"\d{1,2}[/-]\d{1,2}[/-]\d{2,4}")
_DOTTED_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}")


def as_times(cells: np.ndarray, column: str) -> np.ndarray:
    """A number for each cell that rises with time: seconds for a date, NaN for an empty cell."""
    if cells.dtype == float:
        return cells
    texts = pd.Series(cells, dtype=str).replace("", None)
    known = texts.dropna()
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if numbers.count() == len(known):
        return numbers.to_numpy(float)
    first = known.iloc[0]
    _refuse_short_year_first(known, column)
    if _SLASHED_DATE.match(first):
        times = _seconds(texts, "mixed", _is_day_first(known, column))
    elif _DOTTED_DATE.match(first):
        times = _seconds(texts, "mixed", day_first=True)
    else:
        times = _seconds(texts, "ISO8601", day_first=False)
    unread = texts[np.isnan(times)].dropna()
    if len(unread):
        raise InputError(
            f"column `{column}` is the time, and `{unread.iloc[0]}` is none. Write it as 2026-03-14 08:20:00, "
            "or as a number that counts up."
        )
    return times


def day_comes_first(cells: np.ndarray, column: str) -> bool | None:
    """How a readable time column writes dates such as 03/04/2026; None if it has none of those."""
    known = pd.Series(cells, dtype=str).replace("", None).dropna()
    return _is_day_first(known, column) if len(known) and _SLASHED_DATE.match(known.iloc[0]) else None


def each_as_time(cells: np.ndarray, day_first: bool | None) -> np.ndarray:
    """As `as_times`, with each cell read by itself. It is NaN where that can't be done for certain."""
    texts = pd.Series(cells, dtype=str)
    times = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float, copy=True)
    others = np.isnan(times)
    if others.any():
        slashed, dotted = (
            texts.str.match(form.pattern).to_numpy(bool) for form in (_SLASHED_DATE, _DOTTED_DATE)
        )
        times[dotted] = _seconds(texts[dotted], "mixed", day_first=True)
        if day_first is not None:
            times[slashed] = _seconds(texts[slashed], "mixed", day_first)
        others &= ~slashed & ~dotted
        times[others] = _seconds(texts[others], "ISO8601", day_first=False)
    return np.where(np.isfinite(times), times, np.nan)


def _refuse_short_year_first(dates: pd.Series, column: str) -> None:
    """In 26-01-02, a last part that changes more often than the first is no year."""
    parts = dates.str.extract(r"^(\d\d)[/.-]\d\d?[/.-](\d\d?)(?!\d)")
    if parts[1].nunique() > parts[0].nunique():
        raise InputError(
            f"column `{column}` is the time, and `{dates.iloc[0]}` could have the year first or last. "
            "Write the dates as 2026-03-14."
        )


def _is_day_first(dates: pd.Series, column: str) -> bool:
    """A number above 12 tells 13/02 from 02/13. A column of a single date needs no telling."""
    parts = dates.str.extract(r"^(\d+)[/-](\d+)").dropna().astype(int)
    first, second = (parts > 12).any()
    if first == second and len(parts.drop_duplicates()) > 1:
        raise InputError(
            f"column `{column}` is the time, and `{dates.iloc[0]}` could have the day or the month first. "
            "Write the dates as 2026-03-14."
        )
    return bool(first)


def _seconds(texts: pd.Series, form: str, day_first: bool) -> np.ndarray:
    moments = pd.to_datetime(texts, format=form, dayfirst=day_first, utc=True, errors="coerce")
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
