"""Numbers and lists as they are shown to people."""

import math
import re
from collections.abc import Iterable, Sequence


def exact(value: float | str) -> str:
    """The shortest text that reads back as the same number. Text stays as it is."""
    return value if isinstance(value, str) else repr(float(value) + 0.0).removesuffix(".0")


def brief(value: float | str, digits: int = 4) -> str:
    """A number to a few significant digits, without an exponent where it is of ordinary size. Text stays."""
    if isinstance(value, str):
        return value
    return "missing" if math.isnan(value) else exact(float(f"{value:.{digits}g}"))


def percent(share: float | None, decimals: int = 0) -> str:
    """A share in per cent. Only all is 100 % and only none is 0 %."""
    if share is None:
        return "–"
    step = 10.0**-decimals
    shown = min(max(100 * share, step), 100 - step) if 0 < share < 1 else 100 * share
    return f"{shown:.{decimals}f} %"


def rate_text(share: float) -> str:
    """A share that the user chose, in per cent with all its digits: `2.5 %`."""
    return f"{brief(100 * share)} %"


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: `1 cycle`, `2,000 cycles`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(items: Iterable[object], most: int = 8) -> str:
    """A comma-separated list, cut short where it is long."""
    shown = [str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def listed(items: Sequence[str]) -> str:
    """A short list as in a sentence: `a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def said_once(remarks: Iterable[str]) -> list[str]:
    """Remarks that differ only in their numbers and `names` as one: the first, and the names in the others.

    >>> said_once(["`Fn` has 3 gaps.", "`Ft` has 12 gaps."])
    ['`Fn` has 3 gaps. Likewise `Ft`.']
    """
    alike: dict[str, list[str]] = {}
    for remark in dict.fromkeys(remarks):
        alike.setdefault(re.sub(r"`[^`]*`|[\d.,]*\d", "", remark), []).append(remark)
    said = []
    for first, *others in alike.values():
        new = ([name for name in re.findall(r"`[^`]*`", other) if name not in first] for other in others)
        names = some(dict.fromkeys(" ".join(each[:2]) for each in new if each))
        said.append(f"{first} Likewise {names or f'{len(others):,} more'}." if others else first)
    return said


def printable(text: str) -> str:
    """A user's text with control characters spelled out, so that none can steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
