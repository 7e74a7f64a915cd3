"""Following cycles in order: usual values, lives, measured parts, and values that have stopped changing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from features.lives.memory import NOBODY, Memory, Remembered, Topics
from features.tables import fold
from knowledge.base.errors import InputError
from knowledge.base.wording import some
from knowledge.data.labels import SEPARATOR, distinct_rows, first_rows, key_of
from knowledge.policy.inputs import Ids, InputValues
from knowledge.policy.lives import sensors
from knowledge.policy.lives.arrivals import Arrivals, standing
from knowledge.policy.lives.gauge import PART, Gauge
from knowledge.policy.lives.life import LATEST, UNKNOWN_AGE, LifeCourse, begin_anew, cleared, declare
from knowledge.policy.lives.past import Past
from knowledge.policy.result import Diagnosis

if TYPE_CHECKING:
    from knowledge.policy.model import Model

# The keys of a state. That of a life has no capitals: it is its name, after that of its machine if there is one.
MACHINE, PER = "MACHINE ", "PER "
ONE_LINE = "all cycles"
"""The key of the one combination, in a study without `per`."""


class Follower:
    """Remembers what each machine and each life has shown so far. Give it every cycle once, in order.

    `model` may be replaced by another version at any time: the lives and usual values go on.

    >>> line = Study("line-4").model().follow()
    >>> line.diagnose({"machine": "M2", "wheel": "w17", "Fn": 113.0}, "part-3001").verdict
    <Verdict.CHECK: 'check'>
    >>> line.dressed("M2")
    >>> state = line.state()
    """

    def __init__(
        self, model: "Model", state: Remembered | None = None, *, from_the_start: bool = False
    ) -> None:
        """With `from_the_start`, each life is known to begin with the first cycle that is given."""
        self.model, self.memory = model, Memory()
        self.gauge, self._from_the_start = Gauge(self.memory), from_the_start
        self.load(state or {})
        self.changes()

    def diagnose(self, cycle: Mapping[str, object], name: str = "") -> Diagnosis:
        """The next cycle, given as its values by column name: the inputs, its place, and any measurements."""
        self.gauge.awaits = self.gauge.awaits or bool(name)
        return self.model.explain(self.follow(self.model.inputs.read_one(cycle), [name]), name)

    def measured(self, name: str, values: Mapping[str, float]) -> list[str]:
        """Take the measurements, by target, of the part of the latest cycle of this name, or else of the next.

        They replace any that were given for that part before. Gives the targets whose reading is queried.
        """
        return self.gauge.measured(self.model.policy, name, values)

    def joined(self, life: str, cycles_before: int | None = None) -> None:
        """Say that a life had run before its first cycle here: so many cycles, or an unknown number."""
        data = self.model.settings.data
        if not data.life:
            raise InputError("this study has no lives. Name their column as `life` under [data], and learn.")
        if not life.strip() or (cycles_before or 0) < 0:
            raise InputError("a joined life needs a name, and a number of cycles that is 0 or more")
        if life.count(SEPARATOR) < len(data.life_names) - 1:
            raise InputError(f"name the {data.machine} of the life too, as in M1{SEPARATOR}{life}")
        slot = self.memory.slot(self._key(life))
        declare(self.memory, slot, UNKNOWN_AGE if cycles_before is None else cycles_before)

    def clear(self, name: str) -> None:
        """Lift the stop that holds for a life, or the stop and the notices of a machine.

        If the next cycle looks as if the wheel was dressed, it begins a new life. If the wear is real, the life
        is stopped again.
        """
        keys = [key for key in (self._machine(name), self._life(name)) if key]
        if not keys:
            raise self._unknown(name)
        for key, machine, _ in self._combinations():
            if machine in keys:
                known = self.memory.dump([key, machine])
                self.memory.load({key: sensors.acknowledged(known[key], standing(known[machine]))})
        self.memory.load({key: cleared(topics) for key, topics in self.memory.dump(keys).items()})

    def dressed(self, name: str) -> None:
        """Say that a wheel is dressed, by the name of its life or its machine. Its next cycle begins a new life."""
        if (key := self._life(name)) is None:
            raise self._unknown(name)
        declare(self.memory, begin_anew(self.memory, self.memory.slot(key)), 0)
        self.memory.tidy()

    def accept_usual(self, per: Mapping[str, str] | None = None) -> None:
        """Say that the present values are the new usual: for the cycles that have these `per` values, or for all."""
        data = self.model.settings.data
        wanted = {fold(name): key_of([value]) for name, value in (per or {}).items()}
        if unknown := wanted.keys() - set(map(fold, data.per)):
            known = some(data.per) or "none"
            raise InputError(f"`{min(unknown)}` is none of the study's `per` columns: {known}")
        found = {key: machine for key, machine, own in self._combinations() if wanted.items() <= own.items()}
        if wanted and not found:
            raise InputError(f"no cycle of {some((per or {}).values())} has been seen yet")
        self.memory.load({key: sensors.accepted(topics) for key, topics in self.memory.dump(found).items()})
        machines = found.values() if wanted else (key for key in self.memory if key.startswith(MACHINE))
        for key, topics in self.memory.dump(machines).items():
            self.memory.load({key: cleared(sensors.with_new_usual(self.model.normal, topics))})

    def notices(self) -> dict[str, list[str]]:
        """By machine: the notices that stand until someone clears them. A study without machines has "" for one."""
        machines = self.memory.dump(key for key in self.memory if key.startswith(MACHINE))
        return {key.removeprefix(MACHINE): told for key, each in machines.items() if (told := standing(each))}

    def state(self) -> Remembered:
        """All that is remembered, fit for JSON. `Model.follow(state)` goes on from there."""
        return self.memory.dump() | self.gauge.awaited

    def changes(self) -> dict[str, Topics | None]:
        """The entries of `state` that have changed since the last call; None for one that is gone."""
        return self.memory.changes() | self.gauge.changes()

    def load(self, state: Remembered) -> None:
        """Take up some entries of a state, in place of what is known of them."""
        self.gauge.awaited |= {key: topics for key, topics in state.items() if key.startswith(PART)}
        self.memory.load({key: topics for key, topics in state.items() if not key.startswith(PART)})

    def follow(self, readings: InputValues, cycles: Ids) -> InputValues:
        """The next cycles with their past, and with the features that come from it among their values."""
        data, size = self.model.settings.data, len(readings.values)
        readings = replace(readings, places=self.gauge.with_early(readings.places, cycles), past=Past())
        if not size:
            return readings
        names = readings.places.text(data.machine, size)
        codes, firsts = distinct_rows([names] if data.machine else [], size)
        machines = self.memory.slots(codes, [MACHINE + key_of([names[row]]) for row in firsts])
        new = Arrivals(self.model, self.memory, readings, machines)
        slots, is_newcomer = self._follow_usual(new)
        doubts_lasted = sensors.follow_doubts(new)
        if data.life:
            names, lives = self._lives_of(new)
            course = LifeCourse(new, lives)
            new.past.unlike["the start of this life"] = course.is_odd & is_newcomer
            self.gauge.correct(new, cycles, course.slots, course.numbers)
            new.past.life = course.judged(names, doubts_lasted, self._from_the_start)
        elif new.settings.has_usual:
            self.gauge.correct(new, cycles, slots, new.count(slots))
        self.memory.tidy()
        return new.read

    def _follow_usual(self, new: Arrivals) -> tuple[np.ndarray, np.ndarray]:
        """Gives each cycle's slot by its combination, and whether that is one which the models never saw."""
        per, known = new.settings.data.per, self.model.policy.usual.known
        codes, keys = new.places.combinations(per, len(new.values))
        if not new.settings.has_usual:
            return codes, np.zeros(len(codes), bool)
        slots = self.memory.slots(codes, [PER + key if key else ONE_LINE for key in keys])
        for key, row in zip(keys, first_rows(codes), strict=True):
            if key in known:
                sensors.start_from_version(new, known[key], slots[row], row)
        usual_values = sensors.follow_usual_values(new, slots)
        is_newcomer = np.array([*(key not in known for key in keys), False])[codes]
        is_newcomer &= bool(per) and not self.model.policy.normal.is_alone
        if is_newcomer.any():
            sensors.correct_newcomers(new, np.where(is_newcomer, slots, NOBODY), usual_values)
        return slots, is_newcomer

    def _lives_of(self, new: Arrivals) -> tuple[np.ndarray, np.ndarray]:
        """The name and the slot of each cycle's life. A cycle without one is an error."""
        data, size = new.settings.data, len(new.values)
        columns = [new.places.text(name, size) for name in data.life_names]
        columns = columns or [np.full(size, "wheel", object)]  # A counter alone tells the lives apart.
        codes, firsts = distinct_rows(columns, size)
        cells = [[column[row] for column in columns] for row in firsts]
        keys = [self._key(SEPARATOR.join(own)) if own[-1] else None for own in cells]
        slots = np.array([NOBODY if key is None else self.memory.slot(key) for key in keys])[codes]
        empty = f"`{data.life}` is empty, so the cycle belongs to no life. Fill it in on every row."
        new.read.errors = dict.fromkeys(np.flatnonzero(slots < 0).tolist(), empty) | new.read.errors
        return columns[-1], slots

    def _combinations(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        """For each combination that was seen: its key, the key of its machine, and its `per` values."""
        data = self.model.settings.data
        for key in (key for key in self.memory if key.startswith(PER) or key == ONE_LINE):
            own = dict(zip(map(fold, data.per), key.removeprefix(PER).split(SEPARATOR), strict=False))
            yield key, MACHINE + own.get(fold(data.machine or ""), ""), own

    def _key(self, life: str) -> str:
        """A life's key, from `w17` or `M1|w17`."""
        data = self.model.settings.data
        if not data.machine:
            return fold(life)
        machine, _, wheel = life.partition(SEPARATOR)
        return key_of([machine]) + SEPARATOR + fold(wheel)

    def _machine(self, name: str) -> str | None:
        """The key of a machine by its name. Without machines, any known name stands for the whole line."""
        if self.model.settings.data.machine:
            return key if (key := MACHINE + key_of([name])) in self.memory else None
        is_meant = not self.model.settings.data.life or not name or self._life(name)
        return MACHINE if is_meant and MACHINE in self.memory else None

    def _life(self, name: str) -> str | None:
        """The key of a life, by its own name or by that of the machine on which it ran last."""
        lives = [key for key in self.memory if not key.startswith((MACHINE, PER)) and key != ONE_LINE]
        found = [key for key in lives if key == self._key(name)]
        if self.model.settings.data.machine and SEPARATOR not in name:
            found = [key for key in lives if key.startswith(key_of([name]) + SEPARATOR)]
            alike = [key for key in lives if key.partition(SEPARATOR)[2] == fold(name)]
            if not found and len(alike) > 1:
                raise InputError(f"several machines have a life `{name}`. Name one of these: {some(alike)}")
            found = found or alike
        elif not name:
            found = lives
        remembered = self.memory.dump(found)
        return max(remembered, key=lambda key: remembered[key].get(LATEST, [0.0]), default=None)

    def _unknown(self, name: str) -> InputError:
        keys = [key.removeprefix(MACHINE) for key in self.memory if not key.startswith((PER, ONE_LINE))]
        known = some(filter(None, reversed(keys))) or "none"
        return InputError(f"no life or machine `{name}` is being followed. The latest are: {known}.")
