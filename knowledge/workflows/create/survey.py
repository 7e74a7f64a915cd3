"""A first look at a table: what each column seems to be."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from features.tables import Table
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.data.labels import distinct_labels

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_MOMENT = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}:\d\d")
_ALWAYS_AN_ID = {"id", "serial", "sn", "uuid", "replicate", "timestamp", "unnamed"}
_AN_ID_IF_UNIQUE = {
    *("no", "nr", "num", "number", "index", "idx", "key", "row", "order", "counter", "seq"),
    *("cycle", "part", "piece", "workpiece", "sample", "run", "pass", "case", "record", "job"),
}


@dataclass(frozen=True)
class ColumnGuess:
    """What one column seems to be."""

    name: str
    role: Literal["feature", "id", "ignored"]
    why: str = ""
    """Why it is no input."""
    is_text: bool = False
    unit: str = ""
    fault: str = ""
    """What stands in the way of using it as an input, such as a stray word among numbers."""


def survey(table: Table) -> dict[str, ColumnGuess]:
    """A guess for each column. Only the first that looks like an id is taken for one."""
    guesses: dict[str, ColumnGuess] = {}
    for name in table.columns:
        guess = _guess(table, name)
        if guess.role == "id" and any(other.role == "id" for other in guesses.values()):
            guess = ColumnGuess(name, "ignored", guess.why)
        guesses[name] = guess
    return guesses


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


def _guess(table: Table, name: str) -> ColumnGuess:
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
    word = next(reversed(_WORDS.findall(name)), "").lower()
    if not has_text and (numbers % 1 != 0).any() and word != "timestamp":
        return None
    first = table.rows(0, min(len(table), 1000))
    padded = not has_text and any(re.match(r"0\d", text) for text in first.text(name))
    if distinct < len(table):
        if (padded or word in _AN_ID_IF_UNIQUE) and distinct > 0.9 * len(table):
            commonest, times = Counter(table.text(name)).most_common(1)[0]
            why = f"`{commonest}` repeats" if commonest and times > 1 else "a cell is empty or repeats"
            return ColumnGuess(name, "ignored", f"an identifier, but {why}", has_text)
        named = word in _ALWAYS_AN_ID or name.strip().lower() == "cycle"
        return ColumnGuess(name, "ignored", "an identifier", has_text) if named else None
    counts_rows = len(numbers) == len(table) > 5 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    if word in _ALWAYS_AN_ID | _AN_ID_IF_UNIQUE or counts_rows or padded or not len(numbers):
        return ColumnGuess(name, "id", "an identifier", has_text)
    return None
