"""A first look at a table: what each column seems to be."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from features.lives.history import dressings
from features.tables import Table, fold
from features.tables.times import date_order, read_times
from features.tables.units import split_unit
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.data.labels import combinations, distinct_labels

_WORDS = re.compile(r"[A-Z]+(?![a-zäöü])|[^\W\d_][^\W\dA-Z_]*")
_MOMENT = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}:\d\d")
_TIME_NAME = re.compile(
    r"\b(time|timestamp|stamp|datetime|date|ts|epoch|zeit|zeitstempel|datum|fecha|day|tag)$"
)
_LOT_NAME = re.compile(
    r"(\b(lot|batch|chargen?|los|lote|lotto|partia|coil|melt|schmelze)|批次?号?|ロット|로트)"
    r" ?(id|no|nr|num|number|nummer|code|name)?$|\b(heat|order|auftrags?) ?(id|no|nr|number|nummer)$"
)
_KIND_NAME = re.compile(
    r"machine|maschine|article|artikel|product|material|recipe|type|mou?ld|part (no|number)"
)
# Seconds to nanoseconds since 1970, a spreadsheet's days, and dates written as 20260314 or 20260314082000.
_DATE_RANGES = [
    *((1e9 * scale, 4.1e9 * scale) for scale in (1, 1e3, 1e6, 1e9)),
    *((40_000, 55_000), (2.0e7, 2.1e7), (2.0e13, 2.1e13)),
]
_FEWEST_TIMES = 5
_ALWAYS_AN_ID = {"id", "serial", "sn", "uuid", "replicate", "fold", "timestamp", "unnamed"}
_NUMBERS_PARTS = {"part", "piece", "workpiece", "shot", "serial", "id", "teil"}
_AN_ID_IF_UNIQUE = {
    *_NUMBERS_PARTS,
    *("no", "nr", "num", "number", "index", "idx", "key", "row", "order", "counter", "seq"),
    *("cycle", "sample", "run", "pass", "case", "record", "job"),
}
_MACHINE_WORDS = re.compile(r"ma[sc]+h|line|linie|grinder|station|spind|cell|press|anlage|equipment|asset")
_ALTERNATING = 0.1
"""Machines run side by side, so their names change from row to row more often than this."""

GuessedRole = Literal["feature", "id", "ignored", "time", "group"]


@dataclass(frozen=True)
class ColumnGuess:
    """What one column seems to be."""

    name: str
    role: GuessedRole
    why: str = ""
    """Why it is no input."""
    is_text: bool = False
    unit: str = ""
    fault: str = ""
    """What stands in the way of using it as an input, such as a stray word among numbers."""


def survey(table: Table, taken: Collection[str | None] = ()) -> dict[str, ColumnGuess]:
    """A guess for each column. At most one is the id, one the time, and one the group.

    `taken` are columns that the user has put to some use, and that so get none of those three roles.
    """
    guesses = {name: survey_column(table, name) for name in table.columns}
    free = [name for name in table.columns if name not in taken and name not in table.declared]
    clocks = {name: times for name in free if (times := _as_times(table, guesses[name])) is not None}
    time = max(clocks, key=lambda name: len(np.unique(clocks[name])), default=None)
    for name in clocks:
        role: GuessedRole = "time" if name == time else "ignored"
        guesses[name] = replace(guesses[name], role=role, why="a date or time")

    order = np.argsort(clocks[time], kind="stable") if time else np.arange(len(table))
    lots = {name: _count_lots(table, guesses[name], order) for name in free if name not in clocks}
    lots = {name: count for name, count in lots.items() if count}
    # The coarsest keeps the finer ones together too, unless it leaves too few lots to hold out.
    group = min(lots, key=lambda name: (lots[name] < 5, abs(lots[name] - 5)), default=None)
    for name in lots:
        role = "group" if name == group else "ignored"
        guesses[name] = replace(guesses[name], role=role, why="it names a lot")

    ids = [name for name, guess in guesses.items() if guess.role == "id"]
    free_ids = [name for name in ids if name not in taken]
    first = max(free_ids, key=lambda name: len(set(table.text(name))), default=None)
    return guesses | {name: replace(guesses[name], role="ignored") for name in ids if name != first}


def spaced(name: str) -> str:
    """A column's name as words in lower case, without its unit: `LotNo_2 [-]` is "lot no"."""
    return " ".join(_WORDS.findall(name.partition("[")[0])).lower()


def _as_times(table: Table, guess: ColumnGuess) -> np.ndarray | None:
    """A column's values, if they say when each cycle ran."""
    name = spaced(guess.name)
    times, faults = table.numbers_and_faults(guess.name)
    if faults:
        cells = table.text(guess.name)
        sample = cells[:: len(cells) // 100 + 1]
        if max(np.isfinite(read_times(sample, order)).mean() for order in ("dmy", "mdy", "ymd")) < 0.9:
            return None
        times = read_times(cells, date_order(cells) or "dmy")
    known = times[np.isfinite(times)]
    distinct = np.unique(known)
    if len(known) < 0.9 * len(table) or len(distinct) < _FEWEST_TIMES:
        return None
    if len(faults) > len(table) / 2:
        return times
    # A number is a time if two things say so: its name, its size, and that it runs one way.
    steps = np.diff(known)
    runs_one_way = min((steps < 0).sum(), (steps > 0).sum()) <= 0.02 * np.count_nonzero(steps)
    is_dated = any(low <= distinct[0] and distinct[-1] < high for low, high in _DATE_RANGES)
    if _TIME_NAME.search(name):
        return times if name.endswith("timestamp") or runs_one_way or is_dated else None
    is_serial = guess.role == "id" or np.median(np.diff(distinct)) == 1
    return times if is_dated and runs_one_way and not is_serial else None


def _count_lots(table: Table, guess: ColumnGuess, order: np.ndarray) -> int:
    """How many lots a column names; 0 if it is something else. `order` is that in which the cycles ran.

    A lot has its time and never comes back, so a rule on its name or number would not hold for new cycles.
    """
    name = spaced(guess.name)
    numbers, faults = table.numbers_and_faults(guess.name)
    numbers = np.unique(numbers[np.isfinite(numbers)])
    if guess.unit or split_unit(guess.name)[1] or (not faults and (numbers % 1 != 0).any()):
        return 0
    cells = table.text(guess.name)[order]
    codes, labels = pd.factorize(cells[cells != ""])
    if not 2 <= len(labels) <= len(table) / 2:
        return 0
    if _LOT_NAME.search(name):
        return len(labels)
    if _KIND_NAME.search(name) or guess.fault or len(codes) < max(3 * len(labels), len(table) / 2):
        return 0
    if faults or guess.role == "ignored":
        # Lots may run side by side. Plain words are more often kinds of something, such as coolants.
        rows = pd.Series(np.arange(len(codes))).groupby(codes)
        is_brief = (rows.max() - rows.min()).median() < len(codes) * min(1 / 3, 4 / len(labels))
        fewest = 4 if all(re.search(r"\d", label) for label in labels) else 10
        return len(labels) if is_brief and len(labels) >= fewest else 0
    # A setting may be tried in blocks too, but it has round values or comes back.
    is_round = numbers[-1] < 10_000 and np.gcd.reduce(numbers.astype(np.int64)) > 1
    comes_back = np.count_nonzero(np.diff(codes)) >= 1.2 * len(labels)
    fewest = 4 if numbers[0] > 100 else 6
    return 0 if is_round or comes_back or len(labels) < fewest else len(labels)


def classes_found(table: Table, column: str) -> list[str]:
    """The labels of a column that is to be a decision. Too many of them get advice, not a list."""
    labels = distinct_labels(table.text(column))
    if len(labels) > limits.CLASSES:
        raise InputError(
            f"{table.source}, column `{column}` has {len(labels):,} different values, and a decision has at most "
            f"{limits.CLASSES} classes. Cut it into classes, as in --decision quality=bad,good "
            f'--cut "quality={column}:above:{labels[len(labels) // 2]}", or predict it with --target.'
        )
    return labels


def survey_column(table: Table, name: str) -> ColumnGuess:
    """What a column seems to be by itself: an input, an id, or neither."""
    declared, unit = table.declared.get(name), table.units.get(name, "")
    if declared and declared.role in ("id", "ignored"):
        return ColumnGuess(name, "ignored", "declared inactive")
    numbers, faults = table.numbers_and_faults(name)
    known = numbers[~np.isnan(numbers)]
    distinct = len(distinct_labels(table.text(name))) if faults else len(np.unique(known))
    if not declared:
        if distinct < 2:
            return ColumnGuess(name, "ignored", "constant" if distinct else "empty", bool(faults), unit)
        if identifier := _as_identifier(table, name, known, bool(faults), distinct):
            return identifier
    try:
        is_text = table.kind(name) == "text"
    except InputError as error:
        return ColumnGuess(name, "feature", unit=unit, fault=str(error))
    if is_text and all(_MOMENT.match(text) for text in table.text(name)[:100] if text):
        return ColumnGuess(name, "ignored", "a date or time", True)
    if is_text and not declared and distinct > min(limits.CATEGORIES, max(len(table) / 2, 5)):
        return ColumnGuess(name, "ignored", "free text", True)
    return ColumnGuess(name, "feature", is_text=is_text, unit=unit)


def _as_identifier(
    table: Table, name: str, numbers: np.ndarray, has_text: bool, distinct: int
) -> ColumnGuess | None:
    word = spaced(name).rpartition(" ")[2]
    if not has_text and (numbers % 1 != 0).any() and word != "timestamp":
        return None
    first = table.rows(0, min(len(table), 1000))
    padded = not has_text and any(re.match(r"0\d", text) for text in first.text(name))
    counts = len(numbers) == len(table) > 5 and (np.diff(numbers) == 1).mean() >= 0.8
    if distinct == len(table):
        counts_rows = counts and (numbers[0] in (0, 1) or (len(table) > 50 and not split_unit(name)[1]))
        is_id = word in _ALWAYS_AN_ID | _AN_ID_IF_UNIQUE or counts_rows or padded or not len(numbers)
        return ColumnGuess(name, "id", "an identifier", has_text) if is_id else None
    # Part numbers may begin anew each day, and exports may overlap.
    is_nearly_unique = (padded or word in _AN_ID_IF_UNIQUE) and distinct > 0.9 * len(table)
    if is_nearly_unique or (counts and word in _NUMBERS_PARTS):
        if (table.text(name) == "").any():
            return ColumnGuess(name, "ignored", "an identifier, but a cell is empty", has_text)
        return ColumnGuess(name, "id", "an identifier", has_text)
    is_named = word in _ALWAYS_AN_ID or name.strip().lower() == "cycle"
    return ColumnGuess(name, "ignored", "an identifier", has_text) if is_named else None


def machine_column(table: Table, per: tuple[str, ...]) -> str | None:
    """Of the columns that set cycles apart, the machine: by its name, or as the one whose values alternate."""
    if named := [name for name in per if _MACHINE_WORDS.search(fold(name))]:
        return named[0]
    cells = {name: table.text(name) for name in per}
    alternating = [name for name, own in cells.items() if np.mean(own[1:] != own[:-1]) > _ALTERNATING]
    return min(alternating, key=lambda name: len(set(cells[name])), default=None)


def counter_column(table: Table, life: str, machine: str | None, candidates: list[str]) -> str | None:
    """The first column that counts up within each life, and starts again with each new one. It may be `life`."""
    for name in dict.fromkeys([life, *candidates]):
        counts, faults = table.numbers_and_faults(name)
        if faults or np.isnan(counts).all():
            continue
        names = [each for each in (machine, life) if each and each != name]
        wheels = combinations([table.text(each) for each in names], len(table))[0] + 1
        by_wheel = pd.Series(counts).groupby(wheels)
        is_dressed = dressings(wheels, counts, np.zeros((wheels.max() + 1, 1)))
        is_first = is_dressed | (by_wheel.cumcount() == 0).to_numpy()
        counts_up = (by_wheel.diff()[~is_first] == 1).mean() >= 0.9
        starts_low = np.mean(counts[is_first] <= max(np.nanmin(counts), 0) + 1) > 0.5
        if counts_up and starts_low and is_first.sum() > 1 and np.nanmin(counts) in (0, 1):
            return name
    return None


def life_length(table: Table, life: str, machine: str | None = None, counter: str | None = None) -> float:
    """How many cycles a usual life has."""
    names = [table.text(name) for name in (machine, life) if name and name != counter]
    wheels = combinations(names, len(table))[0] + 1
    if counter:
        dressed = dressings(wheels, table.numbers(counter), np.zeros((wheels.max() + 1, 1)))
        wheels = wheels * len(table) + pd.Series(dressed).groupby(wheels).cumsum().to_numpy()
    lengths = np.unique(wheels, return_counts=True)[1]
    if lengths.max() == 1:
        raise InputError(
            f"{table.source}: `{life}` differs on every row, so it names no lives. --life takes the column "
            "that stays the same from one dressing to the next."
        )
    return float(np.median(lengths))
