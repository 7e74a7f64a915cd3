"""Matching the names and ids that people type and spreadsheets respell, and quoting them in messages."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from features.errors import InputError

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_FORMULA_GUARD = re.compile(r"^'+(?=\s*[-+=@])")
_WHOLE_NUMBER = re.compile(r"^0*([1-9][0-9]*|0)(?:[.,]0{1,2})?$")  # 7.000 could be seven thousand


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


def id_key(cycle_id: str) -> str:
    """What the spellings of one id have in common.

    Ignored are letter case, extra spaces, the direction of slashes, a number's leading zeros and final `.0`,
    and the apostrophe that keeps a spreadsheet from taking `-12/A` for a formula.
    """
    text = _FORMULA_GUARD.sub("", fold(cycle_id)).replace("\\", "/").removeprefix("./")
    return "/".join(_WHOLE_NUMBER.sub(r"\1", part.strip()) for part in text.split("/"))


class IdIndex:
    """The rows of a column of ids, found by id. Rows are counted from 0, and an empty id matches nothing."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for row, cycle_id in enumerate(self.ids):
            if cycle_id:
                self._by_id[cycle_id].append(row)
                self._by_key[id_key(cycle_id)].append(row)

    def rows(self, *names: str) -> list[int]:
        """The rows of the one cycle that goes by these names, the best name first; none if it isn't there.

        An id spelled exactly like a name wins. Another spelling counts only if no second id fits as well:
        `7` finds `007`, but finds nothing where there are both `07` and `007`.
        """
        for name in names:
            if name in self._by_id:
                return list(self._by_id[name])
        for name in names:
            if rows := self.alike(name):
                spellings = {self.ids[row] for row in rows}
                return rows if len(spellings) == 1 else []
        return []

    def alike(self, name: str) -> list[int]:
        """All rows whose id could be a spelling of this one, for a caller that can tell them apart."""
        return list(self._by_key.get(id_key(name), ()))
