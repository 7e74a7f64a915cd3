"""What people tell a watch: by a command, at the operator's page, or in a file of measured parts."""

import math
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from features.recordings import CYCLE
from features.tables import TablePath, stream_table
from features.tables.names import id_key
from knowledge.analysis.scoring.measurements import CycleFinder
from knowledge.base.errors import InputError
from knowledge.base.files import digest, replacing, write_through
from knowledge.base.wording import some
from knowledge.batch.runner import Cycles, Reader
from knowledge.policy.lives.follower import Follower
from knowledge.policy.lives.gauge import PART
from knowledge.settings.schema import Settings


def local_time() -> str:
    """The time as the log and the status file give it."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


class Action(BaseModel):
    """Something that a person did. It becomes a line of the log, with these fields.

    >>> Action(event="measured", cycle="3001", values={"diameter": -0.012, "burn": "none"}, by="Anna").reason
    '3001 was measured: diameter -0.012, burn none'
    """

    event: Literal["seen", "measured", "dressed", "new_usual", "cleared"]
    cycle: str = ""
    """For `seen` and `measured`: the cycle's id."""
    of: str | None = None
    """That cycle's `digest`, since ids may repeat. Without it, the latest cycle with the id is meant."""
    values: Mapping[str, FiniteFloat | str] = {}
    """For `measured`: by the study's column, a size or a class."""
    life: str = ""
    """For `dressed` and `cleared`, a life or a machine; for `new_usual`, a machine. Without one, the whole line."""
    by: str = ""
    time: str = Field(default_factory=local_time)
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """An action is taken once, however often it is handed in under this key."""

    @property
    def reason(self) -> str:
        """The action in words."""
        values = ", ".join(f"{name} {value}" for name, value in self.values.items())
        place = self.life or "the line"
        return {
            "seen": f"the verdict of {self.cycle} was seen",
            "measured": f"{self.cycle} was measured: {values}",
            "dressed": f"{place} was dressed",
            "new_usual": f"the present values of {place} are the new usual",
            "cleared": f"the stop of {place} was cleared",
        }[self.event]

    @property
    def sizes(self) -> dict[str, float]:
        """The values that are numbers."""
        return {name: value for name, value in self.values.items() if isinstance(value, float)}

    def apply(self, follower: Follower) -> None:
        """Tell the follower. It raises an `InputError` for a life or machine that it does not know."""
        data = follower.model.settings.data
        # Had the gauge forgotten the cycle, it would keep the sizes for the next one of that id.
        if self.event == "measured" and PART + id_key(self.cycle) in follower.gauge.awaited:
            follower.measured(self.cycle, self.sizes)
        elif self.event == "dressed" and data.life:
            follower.dressed(self.life)
        elif self.event == "new_usual":
            follower.accept_usual({data.machine: self.life} if data.machine and self.life else {})
        elif self.event == "cleared":
            follower.clear(self.life)


class Inbox:
    """The actions that wait beside a log. Any thread or account may leave one, and the watch need not be running."""

    def __init__(self, log: Path) -> None:
        self.folder = log.with_name(f".{log.name}.actions")

    def make(self) -> None:
        """Make the folder, open to all who may write beside the log."""
        with suppress(FileExistsError):
            self.folder.mkdir()
            shutil.copymode(self.folder.parent, self.folder)

    def put(self, action: Action) -> None:
        """Leave an action on the disk. It soon has its line in the log."""
        self.make()
        name = f"{datetime.now().timestamp():.6f}-{digest(action.key.encode())}.json"
        with replacing(self.folder / name) as partial:
            write_through(partial, action.model_dump_json().encode())
            partial.chmod(0o644)  # the watch may run under another account

    def take(self) -> Iterator[Action]:
        """The actions in their order. Each is removed, if that is allowed, once the caller asks for the next."""
        for path in sorted(self.folder.glob("[0-9]*.json")):
            with suppress(ValidationError):
                yield Action.model_validate_json(path.read_bytes())
            with suppress(OSError):
                path.unlink()


def require_feedback(settings: Settings) -> None:
    """Refuse --measurements where they would change nothing."""
    if not settings.has_feedback:
        needs = "the study needs a target, and `life` or `time` under [data]"
        raise InputError(f"--measurements corrects later predictions, so {needs}.")


def read_measurements(path: TablePath, reader: Reader) -> Iterator[Action]:
    """The rows of a file of measured parts, each with its time as it is written. A broken row is left out."""
    settings, repeats = reader.model.settings, Counter[str]()
    wanted = settings.id_column or CYCLE
    for table in stream_table(path, reader.options):
        cycles = table.text(table.find(wanted) or table.find(CYCLE) or table.require(wanted))
        clock = next(filter(table.find, filter(None, [settings.data.time, "time", "date", "day"])), None)
        times = table.text(clock) if clock else [""] * len(table)
        if not (measured := reader.model.inputs.places.measurements(table)):
            raise InputError(
                f"{table.source} has none of the targets in the study's unit: {some(settings.targets)}. "
                "Name its columns as they are."
            )
        for row, (cycle, time) in enumerate(zip(cycles, times, strict=True)):
            if (values := sizes_in(measured, row)) and row not in table.errors:
                repeats[cells := ascii((cycle, time, values))] += 1
                key = digest(f"{cells} {repeats[cells]}".encode())
                yield Action(event="measured", cycle=cycle, values=values, time=time, key=key)


def sizes_in(measured: Mapping[str, np.ndarray], row: int) -> dict[str, float]:
    """One row of some columns of measurements, without the empty cells."""
    return {name: float(cells[row]) for name, cells in measured.items() if math.isfinite(cells[row])}


def matched(
    measurements: Sequence[Action], cycles: Sequence[Sequence[str]], settings: Settings, latest: bool = False
) -> list[tuple[Action, int]]:
    """The measurements that are of some cycles, each with its place among those. They are found as `score` does it.

    Each cycle is given as its id and its time. With `latest`, a measurement that fits several is of the last.
    """
    if not cycles or not measurements:
        return []
    ids, times, *_ = zip(*cycles, strict=True)
    clock, last = settings.data.time or "time", {cycle: at for at, cycle in enumerate(ids)}
    finder = CycleFinder(ids, settings, pd.DataFrame({clock: times}), last.values() if latest else ())
    own_times = pd.DataFrame({clock: [each.time for each in measurements]})
    places = finder.places([each.cycle for each in measurements], own_times).tolist()
    return [(each, place) for each, place in zip(measurements, places, strict=True) if place >= 0]


def with_measurements(cycles: Cycles, measurements: Sequence[tuple[Action, int]]) -> Cycles:
    """The cycles as if each of these measurements had been typed into its row."""
    if not measurements:
        return cycles
    places = cycles.readings.places
    measured = {name: cells.copy() for name, cells in places.measured.items()}
    for each, row in measurements:
        for name, size in each.sizes.items():
            measured.setdefault(name, np.full(len(cycles), np.nan))[row] = size
    return replace(cycles, readings=replace(cycles.readings, places=replace(places, measured=measured)))
