"""The course of a life on the line: its dressings, its age and features, the cycles left, and stops that hold."""

import numpy as np

from features.lives import history
from features.lives.memory import Memory, Topics
from knowledge.policy.lives.arrivals import Arrivals, lifted
from knowledge.policy.lives.gauge import DRESSINGS
from knowledge.policy.lives.past import LifePast
from knowledge.policy.run import ask

UNKNOWN_AGE = -1.0
LATEST = "latest"
"""The topic of the number that a life's last cycle had on its machine."""
_CLEARED = "cleared"
"""The topic of a life that someone has cleared. Its next cycle shows whether the wheel was dressed."""
_DECLARED, _COUNTER, _LOOKS, _STEADY, _COUNTDOWN = "cycles before", "counter", "looks", "steady", "countdown"
_FAR = 1.5
"""As a multiple of how much older than it is a fresh life may look."""


def declare(memory: Memory, slot: int, cycles_before: float) -> None:
    """Note how many cycles a life had run before it was first seen, or UNKNOWN_AGE."""
    memory.table(_DECLARED, 2)[slot] = 1.0, cycles_before


def begin_anew(memory: Memory, slot: int) -> int:
    """Start a new life under the name of the one in a slot. Gives its slot."""
    fresh = memory.renew(slot)
    memory.table(DRESSINGS, 1)[fresh] = memory.table(DRESSINGS, 1)[slot] + 1
    return fresh


def cleared(topics: Topics) -> Topics:
    """What is remembered of a life or a machine once someone has cleared it: no stop, count or notice."""
    kept = {topic: numbers for topic, numbers in lifted(topics).items() if topic not in (_STEADY, _COUNTDOWN)}
    return kept | ({_CLEARED: [1.0]} if "clock" in topics else {})


class LifeCourse:
    """The next cycles in their lives. Making one writes their life features into the values."""

    def __init__(self, new: Arrivals, slots: np.ndarray) -> None:
        self._new, self._memory, self._inputs, self._lives = new, new.memory, new.inputs, new.model.lives
        # A wild reading gets `check` itself, and must not spoil the cycles after it.
        is_wild = (new.values < new.inputs.floor) | (new.values > new.inputs.ceiling)
        self._usable = dict(zip(new.inputs.names, np.where(is_wild, np.nan, new.values).T, strict=True))
        self._looks = self._lives.freshness if new.inputs.life_features else None
        self.slots = slots = self._after_dressings(slots)
        self.numbers = new.count(slots)
        """Of the cycles that have been seen of each life."""
        self._memory.table(LATEST, 1)[slots[slots >= 0], 0] = new.numbers[slots >= 0]
        before, self._joined, self.is_odd = self._cycles_before()
        self._ages = np.where(slots >= 0, self.numbers + before, np.nan)
        self._fill(self._joined | (before >= history.first_cycles(new.settings.lives.smoothing)))

    def judged(self, names: np.ndarray, doubts_lasted: np.ndarray, from_the_start: bool) -> LifePast:
        """Where each cycle stands in its life, once the gauge has had its say."""
        new, settings, countdown = self._new, self._new.settings.lives, self._lives.countdown
        counts, is_due = np.full(len(names), np.nan), np.zeros(len(names), bool)
        signs, ages = self._signs_of_wear(), self._ages
        if countdown and (predictor := new.model.life_predictor):
            is_complete = ~np.isnan(new.values[:, predictor.columns]).any(axis=1)
            estimates = np.where(is_complete, predictor.estimate(new.values), np.nan)
            table = self._memory.table(_COUNTDOWN, history.COUNTDOWN_WIDTH)
            counts = history.count_down(self.slots, estimates, table, float(countdown.horizon))
            is_due = counts <= min(countdown.change_at + settings.notice, countdown.horizon // 2)
            if settings.run_to_end:
                signs[(counts <= countdown.change_at) & ~new.past.is_in_run_in] = history.SURE_STOP
        lingers = np.where(signs > 0, settings.calm, self._lingering_doubts(doubts_lasted))
        slots = np.where(signs >= history.STOP, self.slots, new.readable(self.slots))
        table = self._memory.table(_STEADY, history.STEADY_WIDTH)
        held, lingering = history.steady(slots, signs, lingers, ages, table, *settings.confirm)
        unseen, is_due = self._unseen_starts() & (not from_the_start), is_due & (held == 0)
        return LifePast(self._lives, names, ages, self._joined, unseen, counts, is_due, held, lingering > 0)

    def _after_dressings(self, slots: np.ndarray) -> np.ndarray:
        """The slots, with a new one for the cycles after each dressing that a counter or a clearing shows."""
        memory, counts, slots = self._memory, self._new.places.counts, slots.copy()
        counts = np.full(len(slots), np.nan) if counts is None else counts
        begins = history.dressings(slots, counts, memory.table(_COUNTER, 1))
        was_cleared = memory.table(_CLEARED, 1)
        for slot in np.unique(slots[(was_cleared[slots, 0] > 0) & (slots >= 0)]).tolist():
            was_cleared[slot], first = 0.0, int(np.argmax(slots == slot))
            begins[first] |= self._looks_dressed(slot, first)
        for row in np.flatnonzero(begins).tolist():
            old, fresh = slots[row], begin_anew(memory, slots[row])
            memory.table(_COUNTER, 1)[fresh] = memory.table(_COUNTER, 1)[old]
            slots[row:][slots[row:] == old] = fresh
        return slots

    def _looks_dressed(self, slot: int, row: int) -> bool:
        """Whether a cycle is more like the first ones of the life than like the last."""
        if self._looks is None:
            return not self._inputs.needs_the_start
        _, lately, _, fresh = self._memory.table(_LOOKS, history.HISTORY_WIDTH)[slot]
        return bool(self._looks.estimate(self._usable)[row] < (lately + fresh) / 2)

    def _cycles_before(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many cycles each one's life had run unseen, by what the user said, by a counter, or by its looks.

        Also whether that is only an estimate, and whether the life began far from where fresh ones do.
        """
        slots, numbers = self.slots, self.numbers
        counts, start = self._new.places.counts, self._lives.counts_from
        declared = self._memory.table(_DECLARED, 2)
        if counts is not None and start is not None:
            first = (numbers == 1) & (counts >= start) & (declared[slots, 0] == 0)
            declared[slots[first], 0], declared[slots[first], 1] = 1.0, counts[first] - start
        is_declared, before = declared[slots, 0] > 0, declared[slots, 1]
        is_estimate = before == UNKNOWN_AGE
        estimate, is_odd = np.zeros(len(slots)), np.zeros(len(slots), bool)
        if self._looks:
            limits, looks = self._looks.limits, self._history(_LOOKS, self._looks.estimate(self._usable))
            at_start, seen = looks["smoothed"] - looks["rise"], np.clip(numbers, 1, len(limits)).astype(int)
            limit, fresh = np.array(limits)[seen - 1], (seen + 1) / 2
            is_estimate |= ~is_declared & ~(at_start <= limit)
            estimate = np.fmax(np.rint(at_start - fresh), 0.0)
            wild = self._memory.table("wild start", 1)
            wild[slots[(numbers == len(limits)) & np.isnan(at_start) & (slots >= 0)]] = 1.0
            is_odd = ~(np.abs(at_start - fresh - np.fmax(before, 0)) <= _FAR * (limit - fresh))
            is_odd |= (wild[slots, 0] > 0) & (numbers >= len(limits))
        return np.where(is_estimate, estimate, before), is_estimate & (slots >= 0), is_odd

    def _fill(self, missed_start: np.ndarray) -> None:
        """Where the start of a life was missed, a rise counts from where fresh lives usually begin."""
        histories: dict[str, dict[str, np.ndarray]] = {}
        for name, feature in self._inputs.life_features.items():
            if (source := feature.source) and source not in histories:
                own = histories[source] = self._history(f"input {source}", self._usable[source])
                usual_rise = own["smoothed"] - self._lives.fresh_values.get(source, np.nan)
                own["rise"] = np.where(missed_start, usual_rise, own["rise"])
            values = histories[source][feature.kind] if source else self._ages
            self._new.values[:, self._inputs.column[name]] = values

    def _history(self, topic: str, values: np.ndarray) -> dict[str, np.ndarray]:
        span, table = self._new.settings.lives.smoothing, self._memory.table(topic, history.HISTORY_WIDTH)
        features = history.history(self.slots, values, table, span, history.first_cycles(span))
        return dict(zip(history.KINDS, features, strict=True))

    def _unseen_starts(self) -> np.ndarray:
        """Whether each cycle's life may have been under way, for all that is known, when it was first seen.

        That goes for the first life of each machine, unless someone or a counter tells its age.
        """
        memory, slots, machines = self._memory, self.slots, self._new.machines
        begun, unseen = memory.table("lives begun", 1), memory.table("unseen start", 1)
        for row in np.flatnonzero(self.numbers == 1).tolist():
            is_first = begun[machines[row], 0] < self._lives.side_by_side
            unseen[slots[row]] = is_first and not memory.table(DRESSINGS, 1)[slots[row], 0]
            begun[machines[row]] += 1
        can_tell = self._lives.freshness is not None and self._lives.freshness.is_sharp
        return (unseen[slots, 0] > memory.table(_DECLARED, 2)[slots, 0]) & (slots >= 0) & (not can_tell)

    def _signs_of_wear(self) -> np.ndarray:
        """What each cycle says about wear by itself. Predictions that this takes are kept for judging it."""
        new, wearing = self._new, self._lives.wearing
        said = ask(new.model, wearing, new.read)
        new.past.predictions = said.predictions
        return said.level_of(*wearing)

    def _lingering_doubts(self, lasted: np.ndarray) -> np.ndarray:
        """A doubt about an input lingers for as long as it lasted, while smoothed values in use carry it."""
        inputs, lives, doubts = self._inputs, self._new.settings.lives, self._new.past.doubts
        assert doubts is not None
        in_use = [each for each in inputs.columns(list(inputs.life_features)) if inputs.required[each]]
        is_carried = doubts.suspects[:, inputs.sources[in_use]].any(axis=1)
        return np.minimum(lasted, min(lives.smoothing, lives.calm)) * is_carried
