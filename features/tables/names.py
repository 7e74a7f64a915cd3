"""Matching the names that people type, of columns, classes and worksheets, and quoting them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from features.errors import InputError

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


def trim(text: str) -> str:
    """Without the blanks around it and the invisible marks that pasting leaves."""
    return (text if text.isascii() else text.translate(_INVISIBLE)).strip()


@lru_cache(4096)
def fold(text: str) -> str:
    """The key under which names and class labels match: Unicode form, case and spacing folded."""
    return " ".join(unicodedata.normalize("NFKC", trim(text)).casefold().split())


def natural_key(name: str) -> list[str | int]:
    """The key that sorts log2 before log10."""
    pieces = re.split("([0-9]+)", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def shown(text: str) -> str:
    """A user's text as a message quotes it: on one line, and short."""
    text = "".join(letter if letter.isprintable() else " " for letter in text[:81])
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"


def listed(names: Sequence[str], most: int = 30) -> str:
    """Names as a message lists them: quoted, and no more than `most`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """The end of a message, "; did you mean `Fn`?", or "" where nothing is close."""
    known = list(candidates)
    keys = {fold(each.partition("[")[0]): each for each in known} | {fold(each): each for each in known}
    close = difflib.get_close_matches(fold(name), keys, n=1, cutoff=0.5)
    return f"; did you mean {shown(keys[close[0]])}?" if close else ""


def check_distinct(names: Sequence[str], place: str, hint: str = "") -> None:
    """Refuse columns of which two have the same name."""
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            raise InputError(
                f"{place}: duplicate column name: columns {first[name]} and {position} "
                f"are both called {shown(name)}. {hint or 'Give each its own name.'}"
            )


def setting(key: str, value: str | int) -> str:
    """How a message names a reading option, both for the command line and for study.toml."""
    written = f'"{value}"' if isinstance(value, str) else value
    return f"--{key.replace('_', '-')} {written} (in study.toml, {key} = {written} under [data])"
