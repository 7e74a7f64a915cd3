"""Matching the ids of cycles, which spreadsheets and people respell on the way from one file to another."""

import re
from collections import defaultdict
from collections.abc import Iterable

from features.tables.names import fold

_FORMULA_GUARD = re.compile(r"^'+(?=\s*[-+=@])")
_WHOLE_NUMBER = re.compile(r"^0*([1-9][0-9]*|0)(?:[.,]0{1,2})?$")  # 7.000 could be seven thousand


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
