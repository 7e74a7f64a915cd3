"""Where new cycles belong, and what earlier cycles say about them.

With its past, each cycle can be judged by itself, anywhere and in any order.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from features.tables import Table, fold
from features.tables.times import read_times
from knowledge.base.errors import InputError
from knowledge.base.wording import count
from knowledge.data.columns import matching_column
from knowledge.data.labels import as_number, combinations, is_blank
from knowledge.policy.policy import LifeModels, Policy

if TYPE_CHECKING:
    from knowledge.policy.outcomes import Prediction


@dataclass(eq=False)
class ByCycle:
    """Some cycles. Each array has a row for each of them. A dict is by name, by row, or by row and name."""

    def take(self, rows: Sequence[int]) -> Self:
        """The cycles at some positions."""
        places, positions = {row: place for place, row in enumerate(rows)}, np.asarray(rows, int)

        def taken(part: Any) -> Any:
            if isinstance(part, ByCycle):
                return replace(part, **{each.name: taken(getattr(part, each.name)) for each in fields(part)})
            if not isinstance(part, dict):
                return part[positions] if isinstance(part, np.ndarray) else part
            match next(iter(part), ""):
                case str():
                    return {name: taken(each) for name, each in part.items()}
                case tuple():
                    return {(places[row], name): each for (row, name), each in part.items() if row in places}
            return {places[row]: each for row, each in part.items() if row in places}

        return taken(self)


@dataclass(eq=False)
class Places(ByCycle):
    """The columns that place some cycles. One that the study or the file lacks is left out, or None."""

    cells: dict[str, np.ndarray] = field(default_factory=dict)
    """The text of the columns of `per` and `group`, the life and the time."""
    times: np.ndarray | None = None
    counts: np.ndarray | None = None
    """By the counter of the cycles since the last dressing."""
    measured: dict[str, np.ndarray] = field(default_factory=dict)
    """By target; NaN where the part was not measured."""

    def text(self, name: str | None, cycles: int) -> np.ndarray:
        """One column's cells; all empty if it is not there."""
        return self.cells[name] if name in self.cells else np.full(cycles, "", dtype=object)

    def combinations(self, columns: Sequence[str], cycles: int) -> tuple[np.ndarray, list[str]]:
        """A code for each cycle's cells in some columns, -1 where one is empty; and the key of each code."""
        return combinations([self.text(name, cycles) for name in columns], cycles)

    def described(self, columns: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """Some cycles' cells in words: `machine M2, article P7`."""
        known = [name for name in columns if name in self.cells]
        return np.array([", ".join(f"{n} {self.cells[n][row]}" for n in known) for row in rows], dtype=object)


class PlaceReader:
    """Reads the columns that place a cycle, as the learning cycles wrote them."""

    def __init__(self, policy: Policy) -> None:
        data, self._settings, self._date_order = policy.settings.data, policy.settings, policy.date_order
        self._required = tuple(name for name in (*data.per, data.life) if name)
        self._counter = data.counter or (None if policy.lives.counts_from is None else data.time)
        self._optional = tuple(name for name in (data.time, self._counter, *data.group) if name)
        self.columns = list(dict.fromkeys([*self._required, *self._optional, *policy.settings.targets]))

    def read(self, table: Table) -> Places:
        """A table's rows. Of these columns, only those of `per` and the life must be there."""
        cells = {name: table.text(table.require(name)) for name in self._required}
        cells |= {name: table.text(found) for name in self._optional if (found := table.find(name))}
        return self._places(cells, self.measurements(table))

    def read_one(self, cycle: Mapping[str, object]) -> Places:
        """One cycle, by column name."""
        given = {fold(name): value for name, value in cycle.items() if value is not None}
        cells, measured = {}, {}
        for name in self.columns:
            if is_blank(text := str(given.get(fold(name), ""))):
                continue
            if name not in self._settings.targets:
                cells[name] = np.array([text.strip()], dtype=object)
            elif (size := as_number(text)) is not None and np.isfinite(size):
                measured[name] = np.array([size])
        return self._places(cells, measured)

    def measurements(self, table: Table) -> dict[str, np.ndarray]:
        """The targets that a table has in the study's unit. A cell that is no number is not measured."""
        measured = {}
        for name in filter(table.find, self._settings.targets):
            with suppress(InputError):
                measured[name] = table.numbers_and_faults(matching_column(table, name, self._settings))[0]
        return measured

    def _places(self, cells: dict[str, np.ndarray], measured: dict[str, np.ndarray]) -> Places:
        time, counter = self._settings.data.time, self._counter
        times = read_times(cells[time], self._date_order) if time in cells and time != counter else None
        return Places(cells, times, read_times(cells[counter]) if counter in cells else None, measured)


@dataclass(eq=False)
class Doubts(ByCycle):
    """What is in doubt about some cycles' values."""

    outside: np.ndarray
    """Cycles × bands: those that a cycle has left, and that are worth telling."""
    suspects: np.ndarray
    """Cycles × inputs: those that may be wrong, or are missing."""
    shifts: np.ndarray | None = None
    """Cycles × bands: by how much a person has moved each band, by accepting a new usual."""
    repeats: np.ndarray | None = None
    """Cycles × the inputs and then all together: for how many cycles each has stood still, where that is too long."""
    unsettled: dict[str, np.ndarray] = field(default_factory=dict)
    """By input: where it happens to fit the others, but has lately kept failing to."""

    @cached_property
    def columns(self) -> list[int]:
        """The inputs that are in doubt in any of the cycles."""
        return np.flatnonzero(self.suspects.any(axis=0)).tolist()


@dataclass(eq=False)
class LifePast(ByCycle):
    """Where each cycle stands in its life."""

    lives: LifeModels
    names: np.ndarray
    ages: np.ndarray
    """From 1. It is an estimate where the life was `joined`, and NaN for a cycle that has no place in one."""
    joined: np.ndarray
    """Whether the life was under way when it was first seen, for nobody knows how long."""
    unseen: np.ndarray
    """Whether it is the first life that was seen, and so may have been under way though it looks fresh."""
    counts: np.ndarray
    """The cycles left; NaN where they can't be told."""
    is_due: np.ndarray
    """Whether it is time to give notice of the life's end."""
    held_since: np.ndarray
    """The age at which the stop began that holds; 0 where none does."""
    lingering: np.ndarray
    """Whether the cycle gives no warning itself, but a recent one did."""

    @property
    def repeats_stop(self) -> np.ndarray:
        """Whether an earlier cycle has stopped the machine already."""
        return (self.held_since > 0) & (self.held_since != self.ages)

    def cycles_left(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The count with its interval. A life whose stop holds has ended; of a joined one, nothing is sure."""
        if (countdown := self.lives.countdown) is None:
            return self.counts, self.counts, self.counts
        low, high = countdown.interval(self.counts)
        high = np.where(self.joined & ~np.isnan(high), np.ceil(countdown.highs[-1]), high)
        goes_on = self.held_since == 0
        return self.counts * goes_on, low * goes_on * ~self.joined, high * goes_on

    def outlook(self, rows: np.ndarray) -> np.ndarray:
        """The cycles left in words, for cycles whose life goes on. Each sentence is made once."""
        kinds = 4 * np.nan_to_num(self.counts[rows], nan=-1) + 2 * self.joined[rows] + self.is_due[rows]
        _, firsts, kind = np.unique(kinds, return_index=True, return_inverse=True)
        return np.array([self._outlook(row) for row in rows[firsts]], dtype=object)[kind]

    def _outlook(self, row: int) -> str:
        if (countdown := self.lives.countdown) is None:
            return f"too few lives have ended ({self.lives.ended}) to tell the cycles left"
        if np.isnan(self.counts[row]):
            return "the cycles left can't be told while an input is missing"
        left, low, high = map(int, (self.counts[row], *countdown.interval(self.counts[row])))
        if self.joined[row]:
            return f"about {count(left, 'cycle')} left, but this life was joined in the middle"
        if self.is_due[row]:
            when = f"within {count(left, 'cycle')}" if left else "now"
            return f"dress {when} ({low} to {high})"
        if high > countdown.horizon and low > 1:
            return f"more than {count(low - 1, 'cycle')} left"
        return f"about {count(left, 'cycle')} left ({low} to {high})"


@dataclass(eq=False)
class Past(ByCycle):
    """What the follower has found out about some cycles."""

    doubts: Doubts | None = None
    life: LifePast | None = None
    notices: dict[int, str] = field(default_factory=dict)
    """By row: the notices that begin with the cycle."""
    offsets: dict[str, np.ndarray] = field(default_factory=dict)
    """By target: what measured parts add to the prediction."""
    queried: dict[str, np.ndarray] = field(default_factory=dict)
    """By target: whether the reading on the cycle's own part is one that nothing bears out."""
    predictions: "dict[str, Prediction] | None" = None
    """The corrected predictions, if they had to be made already."""
    steps: dict[str, np.ndarray] = field(default_factory=dict)
    """By input: the level to which it has stepped, where that will not become the usual by itself; else NaN."""
    run_in: np.ndarray | None = None
    """The cycle's number, while its machine and part number are being run in; else 0."""
    as_read: np.ndarray | None = None
    """The values as they came, if some have been corrected for a new machine or part number."""
    unlike: dict[str, np.ndarray] = field(default_factory=dict)
    """By what it is, in words: where something about a new combination is unlike the learned, and not corrected."""

    @property
    def is_in_run_in(self) -> np.ndarray:
        """Whether too little is known of each cycle's machine and part number to judge it."""
        if self.run_in is None:
            return np.array(False)
        return np.any([self.run_in > 0, *self.unlike.values()], axis=0)
