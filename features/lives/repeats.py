"""How long a value has stayed exactly the same."""

import numpy as np

REPEATS_WIDTH = 2


class Repeats:
    """Counts repeats among some cycles, input by input. Every study does so, and so it needs no compiler."""

    def __init__(self, slots: np.ndarray) -> None:
        self._size = len(slots)
        order = np.argsort(slots, kind="stable")
        self._order = order[slots[order] >= 0]
        own = slots[self._order]
        self._firsts = np.flatnonzero(np.diff(own, prepend=-1))
        self._lasts = np.flatnonzero(np.diff(own, append=-1))
        self._slots = own[self._firsts]

    def lengths(self, values: np.ndarray, table: np.ndarray) -> np.ndarray:
        """For each cycle, for how many cycles of its life the value has been this one: 1 if it is new."""
        values, firsts = values[self._order], self._firsts
        latest, earlier = table[self._slots].T
        is_new = values != np.roll(values, 1)
        is_new[firsts] = True
        carried = np.zeros(len(values))
        carried[firsts] = np.where(values[firsts] == latest, earlier, 0)
        places = np.arange(len(values))
        starts = np.maximum.accumulate(places * is_new)
        runs = places - starts + 1 + carried[starts]
        known = ~np.isnan(values[self._lasts])
        table[self._slots, 0] = np.where(known, values[self._lasts], 0)
        table[self._slots, 1] = np.where(known, runs[self._lasts], 0)
        lengths = np.zeros(self._size)
        lengths[self._order] = runs
        return lengths
