"""Gauge feedback on the line: measured parts correct the later predictions of their life or machine."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from features.lives.feedback import PARTS_WIDTH, QUERIED, WILD, corrections
from features.lives.memory import Memory, Topics
from features.tables.names import id_key
from knowledge.policy.findings import Finding
from knowledge.policy.inputs import Ids
from knowledge.policy.lives.arrivals import Arrivals
from knowledge.policy.lives.past import Places
from knowledge.policy.policy import Policy
from knowledge.policy.run import ask

PART = "PART "
"""In a state, the keys of the cycles that await a measurement begin so."""
GAUGE = "gauge "
DRESSINGS = "dressings"
"""The topic that counts a life's dressings, so that a part from before the last one corrects nothing."""
_IN = "in "
_MOST_AWAITED = 10_000


class Gauge:
    """Takes measurements that come with their cycle, before it, or after it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._early: dict[str, dict[str, float]] = {}
        """By cycle and target: measurements of cycles that have not come yet."""
        self.awaited: dict[str, Topics] = {}
        """By cycle: its number in its life or combination, and each prediction with the size that it counts from."""
        self.awaits = False
        """Whether to remember cycles, for measurements that come later."""
        self._changed: dict[str, None] = {}

    @property
    def unused(self) -> list[str]:
        """The cycles that were measured, and have not come."""
        return list(self._early)

    def changes(self) -> dict[str, Topics | None]:
        """The awaited cycles that have come or gone since the last call."""
        changed, self._changed = self._changed, {}
        return {key: self.awaited.get(key) for key in changed}

    def measured(self, policy: Policy, cycle: str, values: Mapping[str, float]) -> list[str]:
        """Take a part's measurements, by the name of its cycle. Gives the targets whose reading is queried."""
        key, memory, queried = id_key(cycle), self._memory, []
        if (part := self.awaited.get(PART + key)) is None:
            self._early[key] = self._early.get(key, {}) | dict(values)
            return []
        ((series, (number, dressings)),) = ((t[len(_IN) :], n) for t, n in part.items() if t.startswith(_IN))
        if series not in memory or memory.table(DRESSINGS, 1)[slot := memory.slot(series), 0] != dressings:
            return []
        for name, topic in _topics(policy).items():
            if name in values and topic in part:
                (predicted, middle), way = part[topic], policy.lives.feedback[name].way
                cycles = (np.array([each]) for each in (slot, number, predicted, values[name] - middle))
                found = corrections(*cycles, memory.table(topic, PARTS_WIDTH), way)
                queried += [name] if found[1, 0] in (QUERIED, WILD) else []
        return queried

    def with_early(self, places: Places, cycles: Ids) -> Places:
        """The places of some cycles, with the measurements that came before them."""
        measured = {name: sizes.copy() for name, sizes in places.measured.items()}
        for row, cycle in enumerate(cycles if self._early else ()):
            for name, size in self._early.pop(id_key(str(cycle)), {}).items():
                measured.setdefault(name, np.full(len(cycles), np.nan))[row] = size
        return replace(places, measured=measured)

    def correct(self, new: Arrivals, cycles: Ids, slots: np.ndarray, numbers: np.ndarray) -> None:
        """Note what measured parts say of the next cycles. `numbers` count the cycles of each slot."""
        memory, topics, slots = self._memory, _topics(new.model.policy), new.readable(slots)
        for topic in memory.topics():
            if topic.startswith(GAUGE) and topic not in topics.values():
                memory.forget(topic)
        tables = {name: memory.table(topic, PARTS_WIDTH) for name, topic in topics.items()}
        sizes = {name: new.places.measured.get(name, np.full(len(slots), np.nan)) for name in topics}
        in_play = [n for n in topics if not np.isnan(sizes[n]).all() or tables[n][slots, -1].any()]
        parts: list[Topics] = [{} for _ in (cycles if self.awaits and topics else ())]
        for name, each in ask(new.model, topics if parts else in_play, new.read).predictions.items():
            predicted, measured = each.value - each.middle, sizes[name] - each.middle
            for part, own, middle in zip(parts, predicted, each.middle, strict=False):
                part |= {} if np.isnan(own) else {topics[name]: [float(own), float(middle)]}
            if name in in_play:
                way = new.model.lives.feedback[name].way
                found = corrections(slots, numbers, predicted, measured, tables[name], way)
                new.past.offsets[name], new.past.queried[name] = found[0], np.isin(found[1], (QUERIED, WILD))
                cause = f"a reading of {name} is far from what was expected: measure another part"
                new.tell(Finding(cause, found[2] > 0))
        dressings = memory.table(DRESSINGS, 1)
        for part, cycle, slot, number in zip(parts, cycles, slots, numbers, strict=False):
            place = {_IN + memory.key(slot): [float(number), float(dressings[slot, 0])]}
            self._await(PART + id_key(str(cycle)), place | (part if slot >= 0 else {}))
        if len(self._changed) > 4 * max(_MOST_AWAITED, len(parts)):  # Nobody asks for the changes.
            self._changed = dict.fromkeys(self.awaited)

    def _await(self, key: str, part: Topics) -> None:
        self.awaited.pop(key, None)
        self.awaited[key], self._changed[key] = part, None
        while len(self.awaited) > _MOST_AWAITED:
            self._changed[oldest := next(iter(self.awaited))] = None
            del self.awaited[oldest]


def _topics(policy: Policy) -> dict[str, str]:
    """By target. What was learned of one predictor's errors does not hold for another."""
    return {name: f"{GAUGE}{name} {each.fingerprint}" for each in policy.predictors for name in each.targets}
