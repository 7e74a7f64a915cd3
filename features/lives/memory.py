"""All that is remembered of the lives and machines under way: a few numbers each, however long they last."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from features.errors import InputError

NOBODY = -1
MOST_OPEN = 20_000
"""With more keys than this, those that were seen longest ago are forgotten."""

Topics = dict[str, list[float]]
Remembered = dict[str, Topics]
"""By key and topic, the numbers that are remembered. It is fit for JSON."""


class Memory:
    """A slot for each key, and for each topic a table with a row for each slot."""

    def __init__(self) -> None:
        self._slots: dict[str, int] = {}
        """The key that was seen last stands last."""
        self._keys: list[str] = []
        self._free: list[int] = []
        self._ended: list[int] = []
        self._tables: dict[str, np.ndarray] = {}
        self._changed: dict[str, None] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._slots

    def __iter__(self) -> Iterator[str]:
        """The keys. The one that was seen last stands last."""
        return iter(list(self._slots))

    def key(self, slot: int) -> str:
        """Whose a slot is."""
        return self._keys[slot]

    def slots(self, codes: np.ndarray, keys: Sequence[str]) -> np.ndarray:
        """Each cycle's slot, from its position among some keys. Position -1 is NOBODY's."""
        return np.array([*map(self.slot, keys), NOBODY], np.int64)[codes]

    def slot(self, key: str) -> int:
        """The slot of one key, which is opened if it is new."""
        slot = self._slots.pop(key, None)
        if slot is None:
            slot = self._free.pop() if self._free else len(self._keys)
            self._keys[slot : slot + 1] = [key]
        self._slots[key], self._changed[key] = slot, None
        return slot

    def renew(self, slot: int) -> int:
        """An empty slot for the same key. The old one can be used until `tidy` is called."""
        self._ended.append(self._slots.pop(self._keys[slot]))
        return self.slot(self._keys[slot])

    def table(self, topic: str, width: int) -> np.ndarray:
        """A topic's numbers, to be changed in place. Ask again once further slots have been opened."""
        table = self._tables.get(topic)
        if table is None:
            table = np.zeros((0, width))
        if table.shape[1] != width:
            raise InputError(f"the saved state is damaged at `{topic}`. Start without it.")
        needed = max(len(self._keys), 1)
        if len(table) < needed:
            table = self._tables[topic] = np.vstack([table, np.zeros((2 * needed - len(table), width))])
        return table

    def topics(self) -> list[str]:
        """The topics that have a table."""
        return list(self._tables)

    def forget(self, topic: str) -> None:
        """Drop a topic's table."""
        del self._tables[topic]

    def tidy(self) -> None:
        """Free the slots that were renewed, and those beyond MOST_OPEN."""
        while len(self._slots) > MOST_OPEN:
            self._ended.append(self._slots.pop(key := next(iter(self._slots))))
            self._changed[key] = None
        for slot in self._ended:
            self._empty(slot)
        self._free, self._ended = self._free + self._ended, []
        if len(self._changed) > 4 * MOST_OPEN:  # Nobody asks for the changes.
            self._changed = dict.fromkeys(self._slots)

    def changes(self) -> dict[str, Topics | None]:
        """What is remembered of each key that was used since the last call; None for one that is forgotten."""
        changed, self._changed = self._changed, {}
        return {**changed, **self.dump(changed)}

    def dump(self, keys: Iterable[str] | None = None) -> Remembered:
        """What is remembered of some keys; by default, of all."""
        slots = self._slots if keys is None else {key: self._slots[key] for key in keys if key in self}
        return {key: self._rows(slot) for key, slot in slots.items()}

    def load(self, remembered: Mapping[str, Mapping[str, list[float]]]) -> None:
        """Take up what `dump` gave, in place of what is known of those keys."""
        for key, topics in remembered.items():
            self._empty(slot := self.slot(key))
            for topic, numbers in topics.items():
                self.table(topic, len(numbers))[slot] = numbers
        self.tidy()

    def _rows(self, slot: int) -> Topics:
        rows = {topic: table[slot].tolist() for topic, table in self._tables.items() if slot < len(table)}
        return {topic: row for topic, row in rows.items() if any(row)}

    def _empty(self, slot: int) -> None:
        for table in self._tables.values():
            table[slot : slot + 1] = 0
