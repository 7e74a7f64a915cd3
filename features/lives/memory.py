"""All that is remembered of the lives under way: a few numbers each, however long they last."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from features.errors import InputError
from features.tables import fold

NOBODY = -1
MOST_OPEN = 10_000
"""With more lives than this, those that were seen longest ago have ended."""

Remembered = dict[str, dict[str, list[float]]]
"""By life and topic, the numbers that are remembered. It is fit for JSON."""


class Memory:
    """A slot for each life, and for each topic a table with a row for each slot."""

    def __init__(self) -> None:
        self._slots: dict[str, int] = {}
        """By the life's key; the one seen last stands last."""
        self._free: list[int] = []
        self._tables: dict[str, np.ndarray] = {}
        self._ended: set[str] = set()

    def __contains__(self, life: str) -> bool:
        return fold(life) in self._slots

    def slots(self, lives: np.ndarray) -> np.ndarray:
        """The slot of each cycle's life; NOBODY for an empty name, and for a life that has ended."""
        codes, names = pd.factorize(lives)
        return np.array([self.slot(name) for name in names], np.int64)[codes]

    def slot(self, life: str) -> int:
        """The slot of one life, which is opened if it is new."""
        key = fold(life)
        if not key or key in self._ended:
            return NOBODY
        slot = self._slots.pop(key, None)
        if slot is None:
            slot = self._free.pop() if self._free else len(self._slots)
        self._slots[key] = slot
        return slot

    def table(self, topic: str, width: int) -> np.ndarray:
        """A topic's numbers, to be changed in place. Ask again once further lives have been opened."""
        table = self._tables.get(topic, np.zeros((0, width)))
        if table.shape[1] != width:
            raise InputError(f"the saved state of the lives is damaged at `{topic}`. Start without it.")
        needed = max(len(self._slots) + len(self._free), 1)
        if len(table) < needed:
            table = self._tables[topic] = np.vstack([table, np.zeros((2 * needed - len(table), width))])
        return table

    def end_oldest(self) -> None:
        """Forget all but the name of each life beyond MOST_OPEN."""
        while len(self._slots) > MOST_OPEN:
            key = next(iter(self._slots))
            slot = self._slots.pop(key)
            self._ended.add(key)
            self._free.append(slot)
            for table in self._tables.values():
                table[slot : slot + 1] = 0

    def dump(self, lives: Iterable[str] | None = None) -> Remembered:
        """What is remembered of some lives; by default, of all."""
        keys = self._slots if lives is None else [fold(life) for life in lives if life in self]
        return {
            key: {
                topic: table[self._slots[key]].tolist()
                for topic, table in self._tables.items()
                if table[self._slots[key] : self._slots[key] + 1].any()
            }
            for key in keys
        }

    def load(self, remembered: Mapping[str, Mapping[str, list[float]]]) -> None:
        """Take up what `dump` gave, in place of what is known of those lives."""
        for life, topics in remembered.items():
            self._ended.discard(life)
            slot = self.slot(life)
            for table in self._tables.values():
                table[slot : slot + 1] = 0
            for topic, numbers in topics.items():
                self.table(topic, len(numbers))[slot] = numbers
        self.end_oldest()
