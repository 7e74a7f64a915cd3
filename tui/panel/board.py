"""What the operator's page shows of each machine. It is all rebuilt from the log's latest lines."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from threading import Lock
from typing import Any

import numpy as np

from knowledge.batch.connections import Sink
from knowledge.batch.online import Watcher
from knowledge.batch.runner import Line
from knowledge.data.labels import SEPARATOR, key_of
from knowledge.policy.reasons.about_lives import FOR_THE_ENGINEER
from knowledge.reports.plain_words import WHAT_TO_DO, in_plain_words, plain_names
from knowledge.settings.schema import Settings
from tui.panel.measuring import faults_of, tolerance_of

_MOST_CYCLES, _CHARTED_CYCLES, _MOST_MACHINES = 200, 30, 100
_SAMPLE_ONE_IN, _LONGEST_WITHOUT_SAMPLE = 25, 30
_SILENT_SECONDS, _IDLE_SECONDS = 3.0, 15 * 60


@dataclass(frozen=True)
class Chart:
    """A line within a band, with dots and limits, for the template to draw. `headline` is read first."""

    title: str
    headline: str
    values: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    dots: Mapping[int, float]
    limits: Sequence[float] = ()

    @classmethod
    def of_curve(cls, curve: Line) -> "Chart":
        """A signal that left its band, from the `curve` of a line. The dot is where it was furthest out."""
        title, values, worst = f"{curve['channel']} left its band", curve["values"], curve["worst"]
        headline = f"at {curve['seconds'][worst]:.3g} s"
        return cls(title, headline, values, curve["low"], curve["high"], {worst: values[worst]})

    def heights(self, values: Sequence[float]) -> list[float]:
        """Where some values lie in a picture of 100 by 100, from its top."""
        everything = [*self.values, *self.low, *self.high, *self.dots.values(), *self.limits]
        return np.interp(values, [min(everything), max(everything)], [90, 10]).round(1).tolist()

    def points(self, values: Sequence[float]) -> list[str]:
        """The corners of a line across that picture. One value makes a level line."""
        across = np.linspace(2, 98, max(len(self.values), 2)).round(1).tolist()
        return [f"{x},{y}" for x, y in zip(across, np.resize(self.heights(values), len(across)), strict=True)]


@dataclass
class ShownCycle:
    """A cycle's line of the log, in the operator's words, with what people have done about it."""

    line: Line
    why: str
    instructions: list[str]
    notice: str
    is_seen: bool = False
    is_overtaken: bool = False
    """Whether the machine has gone on with cycles that were missed."""
    measured: dict[str, float | str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """What the measurements found wrong with the part."""

    @property
    def tone(self) -> str:
        """The verdict; or `reject`, for a part that was measured and found bad."""
        return "reject" if self.faults and self.line["verdict"] != "stop" else self.line["verdict"]

    @property
    def is_idle(self) -> bool:
        """Whether it is too old to say anything about the part now in the machine."""
        age = time.time() - datetime.fromisoformat(self.line["time"]).timestamp()
        return age > _IDLE_SECONDS or self.is_overtaken or bool(self.line.get("backlog"))


@dataclass
class Machine:
    """One tile of the page. A study without machines has one, with no name."""

    name: str
    cycles: dict[str, ShownCycle] = field(default_factory=dict)
    """By digest, the oldest first."""
    sample: ShownCycle | None = None
    """The passed part that was last picked for measuring."""
    since_sample: int = 0
    last_action: Line | None = None
    is_dressed: bool = False
    """Whether its wheel has been dressed since its last cycle."""

    @property
    def last(self) -> ShownCycle | None:
        """Its latest cycle."""
        return next(reversed(self.cycles.values()), None)

    @property
    def life(self) -> str:
        """Its present life, as an action names it."""
        return SEPARATOR.join(filter(None, [self.name, self.last.line.get("life") if self.last else ""]))

    @property
    def unseen(self) -> list[ShownCycle]:
        """The earlier stopped or rejected parts that nobody has acknowledged. A later ok must not hide them."""
        earlier = list(self.cycles.values())[:-1]
        return [each for each in earlier if each.tone in ("stop", "reject") and not each.is_seen]

    @property
    def to_measure(self) -> list[ShownCycle]:
        """The parts that the page asks for, the latest first."""
        unmeasured = (each for each in reversed(self.cycles.values()) if not each.measured)
        return [each for each in unmeasured if each.tone in ("check", "error") or each is self.sample]

    def size_chart(self, name: str, settings: Settings) -> Chart | None:
        """The latest predictions for the present part number, against its tolerance. Dots are measured parts."""
        cycles, keys = list(self.cycles.values())[-_CHARTED_CYCLES:], (name, f"{name}_low", f"{name}_high")
        last, same = cycles[-1].line, [*settings.data.per, *settings.tolerance_columns]
        if None in map(last.get, keys):
            return None
        cycles = [each for each in cycles if all(each.line.get(key) == last.get(key) for key in same)]
        cycles = [each for each in cycles if None not in map(each.line.get, keys)]
        values, low, high = ([each.line[key] for each in cycles] for key in keys)
        dots = {at: float(each.measured[name]) for at, each in enumerate(cycles) if name in each.measured}
        limits = list(filter(math.isfinite, tolerance_of(last, name, settings).tolerance))
        decimals = max(0, 1 - math.floor(math.log10(high[-1] - low[-1] or 1)))
        headline = f"{values[-1]:.{decimals}f} {settings.unit(name)}"
        return Chart(f"{name}, predicted", headline, values, low, high, dots, limits)

    def add(self, cycle: ShownCycle) -> None:
        """Take its next cycle. Only a passed part can show an escape, so one is asked for now and then."""
        self.cycles[cycle.line["digest"]], self.is_dressed = cycle, False
        if len(self.cycles) > _MOST_CYCLES:
            del self.cycles[next(iter(self.cycles))]
        if cycle.tone == "ok":
            self.since_sample += 1
            # By the digest, since a fixed step could pick the same spindle or cavity every time.
            is_drawn = int(cycle.line["digest"], 16) % _SAMPLE_ONE_IN == 0
            if is_drawn or self.since_sample >= _LONGEST_WITHOUT_SAMPLE:
                self.sample, self.since_sample = cycle, 0

    def note(self, action: Line, settings: Settings) -> None:
        """Take an event of the log, if it is about this machine."""
        ids = (each.line["cycle"] for each in self.cycles.values())
        if action["event"] == "command_failed" and self.last and action.get("cycle") in ids:
            self.last.notice, self.last.is_seen = action["reason"], False
        if action["event"] == "missed" and self.last:
            self.last.is_overtaken = True
        cycle, life = self.cycles.get(action.get("of") or ""), key_of([action.get("life") or ""])
        own_names = ("", self.name, self.life, self.life.rpartition(SEPARATOR)[2])
        if not cycle and (action.get("cycle") or life not in [key_of([each]) for each in own_names]):
            return
        self.last_action = action
        self.is_dressed |= action["event"] == "dressed"
        if cycle and action["event"] == "measured":
            cycle.measured |= action["values"]
            cycle.faults = faults_of(cycle.line, cycle.measured, settings)
            cycle.is_seen &= not cycle.faults
        elif cycle and action["event"] == "dressed":
            cycle.is_seen = True
        elif cycle and action["event"] == "seen":
            for each in self.cycles.values():
                each.is_seen = True
                if each is cycle:
                    break


class Board(Sink):
    """The sink behind the page. Read it only while holding `lock`."""

    name, catches_up = "the operator's page", "recent"

    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.lock = watcher, Lock()
        self.machines: dict[str, Machine] = {}
        """By the key of each name."""
        self._status: Mapping[str, Any] = {"state": "ended", "notices": {}}
        self._last_beat, self._settings = 0.0, watcher.model.settings
        self._names = plain_names(self._settings)

    @property
    def is_live(self) -> bool:
        """Whether the loop that judges cycles has given a sign of life just now."""
        return self._status["state"] == "watching" and time.monotonic() - self._last_beat < _SILENT_SECONDS

    def notices(self, machine: Machine) -> list[str]:
        """Those that stand, and those of its cycles that nobody has seen."""
        standing = self._status["notices"].get(key_of([machine.name]), [])
        told = [each.notice for each in machine.cycles.values() if each.notice and not each.is_seen][-2:]
        plain = [in_plain_words(each, self._names) for each in standing]
        return [*dict.fromkeys(told), *(each for each in plain if not any(each in text for text in told))]

    def beat(self, status: Mapping[str, Any]) -> None:
        self._status, self._last_beat = status, time.monotonic()

    def send(self, lines: Sequence[Line]) -> None:
        if self._settings is not (settings := self.watcher.model.settings):
            self._settings, self._names = settings, plain_names(settings)
        with self.lock:
            for line in lines:
                for machine in self._machines_of(line):
                    if "event" in line:
                        machine.note(line, settings)
                    elif line["digest"] not in machine.cycles:
                        machine.add(self._shown(line))

    def _machines_of(self, line: Line) -> list[Machine]:
        """An event, or a cycle that names no machine, such as an unreadable file, may be any machine's."""
        column = self._settings.data.machine
        name = str(line.get(column) or line.get("inputs", {}).get(column) or "") if column else ""
        if "event" in line or (not name and self.machines):
            return list(self.machines.values())
        self.machines.pop("", None)
        key = key_of([name])
        self.machines[key] = self.machines.pop(key, Machine(name))
        if len(self.machines) > _MOST_MACHINES:
            del self.machines[next(iter(self.machines))]
        return [self.machines[key]]

    def _shown(self, line: Line) -> ShownCycle:
        why = line["reason"].removeprefix(f"{line['verdict']}: ").replace(FOR_THE_ENGINEER, "")
        why, notice = (in_plain_words(text, self._names) for text in (why, line.get("notice") or ""))
        return ShownCycle(line, why, line.get("instructions") or [_what_to_do(line)], notice)


def _what_to_do(line: Line) -> str:
    """Where the expert has given no instruction."""
    if line["verdict"] == "stop" and (line.get("held") or line.get("cycles_left") == 0):
        return "Set this part aside. Dress the wheel, then press Wheel dressed."
    if line["verdict"] == "check" and line.get("start_unseen"):
        return "Measure this part. After the next dressing, press Wheel dressed."
    if line["verdict"] == "ok" and line.get("dress_soon"):
        return "Carry on, and get ready to dress the wheel."
    return WHAT_TO_DO[line["verdict"]]
