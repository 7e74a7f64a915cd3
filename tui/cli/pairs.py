"""Reading options of the form NAME=VALUE."""

import csv
import math
from collections.abc import Iterable

from knowledge.base.errors import InputError


def pair(option: str, text: str, form: str) -> tuple[str, str]:
    """Split at the last `=` that is not part of `<=` or `>=`, so that a name may hold one."""
    cuts = [i for i, letter in enumerate(text) if letter == "=" and text[i - 1 : i] not in ("<", ">")]
    if not cuts or not text[: cuts[-1]].strip():
        raise InputError(f"{option} {text}: write it as {option} {form}")
    return text[: cuts[-1]].strip(), text[cuts[-1] + 1 :].strip()


def pairs(option: str, texts: Iterable[str] | None, form: str) -> dict[str, str]:
    """A repeated NAME=VALUE option, by name."""
    return dict(pair(option, text, form) for text in texts or ())


def items(text: str) -> tuple[str, ...]:
    """A comma-separated list. An item with a comma in it stands in double quotes."""
    return tuple(
        item.strip() for item in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    )


def number(option: str, text: str) -> float:
    """A finite number that was given for an option."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{option}: `{text}` is not a number. Write it with a decimal point, as in 0.8.")
    return value
