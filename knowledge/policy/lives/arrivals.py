"""Cycles on their way through the follower, and their notices: what someone should look at, whatever the verdict."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from features.lives.history import CLOCK_WIDTH, count_cycles, spells
from features.lives.memory import NOBODY, Memory, Topics
from features.lives.usual import count_shown
from knowledge.policy.findings import Finding
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.past import Past

if TYPE_CHECKING:
    from knowledge.policy.model import Model

NOTICE = "notice: "
"""The topics under which a machine's notices are remembered begin so, and end in the cause."""
QUIET = 20
"""A cause has ended once so many cycles of the machine have gone by without it."""
_STANDS = 2
"""Where a notice's row says whether it stands. Before that comes its spell."""


class Notices:
    """The notices of some cycles that come in order. `machines` has the slot of each one's machine."""

    def __init__(self, memory: Memory, machines: np.ndarray) -> None:
        self.memory, self.machines = memory, machines
        self.numbers = count_shown(machines, np.ones(len(machines), bool), memory.table("cycles", 1))
        """Each cycle's number on its machine."""
        self.texts: dict[int, str] = {}
        """By row: the notices that begin with that cycle."""

    def tell(self, finding: Finding, stands_after: float = np.inf, told_after: int = 1) -> np.ndarray:
        """Give a notice to each cycle with which a finding begins to hold.

        Once it has held for `stands_after` cycles, the notice stands until someone clears it. With
        `told_after`, it waits for so many cycles. Gives for how many it has held at each cycle.
        """
        held, (rows,) = np.zeros(len(self.machines)), finding.holds.nonzero()
        if len(rows):
            table = self.memory.table(NOTICE + finding.cause, 3)
            held[rows] = spells(self.machines[rows], self.numbers[rows], finding.holds[rows], table, QUIET)
            table[self.machines[held == stands_after], _STANDS] = 1.0
            rows = rows[held[rows] == told_after]
            for row, text in zip(rows.tolist(), finding.texts(rows) if len(rows) else (), strict=True):
                self.texts[row] = f"{self.texts[row]}; {text}" if row in self.texts else text
        return held


def standing(topics: Topics) -> list[str]:
    """Of what is remembered of a machine: the notices that stand until someone clears them."""
    return [
        key.removeprefix(NOTICE) for key, row in topics.items() if key.startswith(NOTICE) and row[_STANDS]
    ]


def lifted(topics: Topics) -> Topics:
    """What is remembered of a machine once its notices are cleared. A cause that goes on is not told again."""
    return {key: [*row[:_STANDS], 0.0] if key.startswith(NOTICE) else row for key, row in topics.items()}


class Arrivals(Notices):
    """The next cycles. Each step of the follower fills in its part of their `values` and of their `past`."""

    def __init__(self, model: "Model", memory: Memory, read: InputValues, machines: np.ndarray) -> None:
        super().__init__(memory, machines)
        self.model, self.inputs, self.settings = model, model.inputs, model.settings
        self.places, self.values = read.places, read.values.copy("F")
        self.past = Past(notices=self.texts)
        self.read = replace(read, values=self.values, past=self.past)

    def readable(self, slots: np.ndarray) -> np.ndarray:
        """The slots, with NOBODY for the cycles that could not be read."""
        return np.where(self.read.marked(self.read.errors), NOBODY, slots)

    def count(self, slots: np.ndarray) -> np.ndarray:
        """Each cycle's number in its life or combination. A clock that goes back gets a notice."""
        name, times = self.settings.data.time, self.places.times
        times = np.full(len(slots), np.nan) if times is None else times
        numbers, back = count_cycles(slots, times, self.memory.table("clock", CLOCK_WIDTH))
        cause, ending = f"the clock `{name}` went back", "; cycles are judged in the order in which they come"
        stamps = self.places.text(name, len(slots))
        self.tell(Finding(cause, back > 0, lambda rows: f"{cause} to " + stamps[rows] + ending))
        return numbers
