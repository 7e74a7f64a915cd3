"""Joining new cycles to known ones, so that none is counted twice and none is lost."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.tables import fold
from features.tables.ids import IdIndex, id_key
from knowledge.base.errors import InputError
from knowledge.data.columns import blanks
from knowledge.settings.schema import Settings

_DIGITS = 5
"""Numbers that agree to this many digits are the same, since an export to a spreadsheet rounds the last."""


@dataclass(frozen=True)
class Merge:
    """The known cycles with the incoming ones, and what became of those."""

    frame: pd.DataFrame
    places: np.ndarray
    """Where in `frame` each incoming row is, after `without_repeats`."""
    new: int
    measured: tuple[int, ...]
    """The incoming rows that gave a known cycle a first or a new measurement."""
    known: int


def without_repeats(frame: pd.DataFrame, settings: Settings, source: str) -> pd.DataFrame:
    """One row per id. A repeated row counts once; one id on two different rows can't be settled here."""
    if not settings.id_column or frame.index.is_unique:
        return frame
    frame = frame[~frame.assign(**{"": frame.index}).duplicated().to_numpy()]
    if not frame.index.is_unique:
        cycle = frame.index[frame.index.duplicated()][0]
        raise InputError(
            f"{source}, column `{settings.id_column}`: the id `{cycle}` stands on rows with different values. "
            "Give each cycle an id of its own, or ignore the column."
        )
    return frame


def merge(
    known: pd.DataFrame,
    incoming: pd.DataFrame,
    settings: Settings,
    source: str,
    replacing: Collection[int] | None = None,
) -> Merge:
    """Only the incoming rows in `replacing` (by default, all) replace a value; the others fill in blanks."""
    inputs = plain_inputs(settings)
    if settings.id_column:
        incoming = without_repeats(incoming, settings, source)
        partners = _partners_by_id(known[inputs], incoming[inputs], source)
    else:
        partners = _partners_by_value(known, incoming, inputs, settings.outcomes)
    paired = np.flatnonzero(partners >= 0)
    before, again = known.iloc[partners[paired]], incoming.iloc[paired]
    clashes = _clashes(before, again)
    if replacing is None:
        _require_same_cycles(before, again, clashes[inputs], source)
    else:
        clashes[~np.isin(paired, list(replacing))] = False
    clashes[inputs] = False
    changes = clashes | (blanks(before) & ~blanks(again))
    merged = known.copy()
    for name in changes.columns[changes.any().to_numpy()]:
        changed = changes[name].to_numpy()
        merged.iloc[partners[paired[changed]], merged.columns.get_loc(name)] = again[name].to_numpy()[changed]
    measured = tuple(paired[changes.drop(columns=inputs).any(axis=1)].tolist())
    frame = pd.concat([merged, incoming[partners < 0]], ignore_index=not settings.id_column)
    places = np.where(partners >= 0, partners, len(known) + np.cumsum(partners < 0) - 1)
    return Merge(frame, places, len(incoming) - len(paired), measured, len(paired) - len(measured))


def all_different(frame: pd.DataFrame, settings: Settings) -> bool:
    """Whether `merge` could take no two rows of a typed frame for the same cycle."""
    if settings.id_column:
        return len({id_key(cycle.rpartition("/")[2]) for cycle in frame.index.tolist()}) == len(frame)
    return len(set(_keys(frame[plain_inputs(settings)]))) == len(frame)


def plain_inputs(settings: Settings) -> list[str]:
    """The inputs that are no outcome. No later measurement changes them."""
    return [name for name in settings.inputs if name not in settings.outcomes]


def _clashes(before: pd.DataFrame, again: pd.DataFrame) -> pd.DataFrame:
    """Row by row and column by column: whether both have a value, and the two differ."""

    def differs(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        if old.dtype == float:
            return ~np.isclose(old, new, rtol=10.0 ** (1 - _DIGITS), atol=0)
        return np.array([a != b and fold(a) != fold(b) for a, b in zip(old, new, strict=True)], bool)

    columns = {name: differs(before[name].to_numpy(), again[name].to_numpy()) for name in before}
    return pd.DataFrame(columns, index=range(len(before)), dtype=bool) & ~blanks(before) & ~blanks(again)


def _require_same_cycles(
    before: pd.DataFrame, again: pd.DataFrame, clashes: pd.DataFrame, source: str
) -> None:
    if clashes.any(axis=None):
        row, column = np.argwhere(clashes.to_numpy())[0]
        name = clashes.columns[column]
        raise InputError(
            f"{source}: the study already has a cycle `{before.index[row]}`, where `{name}` is "
            f"{before[name].iloc[row]} and not {again[name].iloc[row]}. "
            "If this is another cycle, give it an id of its own."
        )


def _partners_by_id(known: pd.DataFrame, incoming: pd.DataFrame, source: str) -> np.ndarray:
    """A spreadsheet makes 7 of 007, and an archive week1/c7 of c7: such an id counts if the inputs agree."""
    partners = known.index.get_indexer(incoming.index)
    strays = np.flatnonzero(partners < 0).tolist()
    if not strays:
        return partners
    taken = set(partners.tolist())
    index = IdIndex(cycle.rpartition("/")[2] for cycle in known.index.tolist())
    pairs = [
        (other, row)
        for row in strays
        for other in index.alike(incoming.index[row].rpartition("/")[2])
        if other not in taken
    ]
    others, rows = np.array(pairs, int).reshape(-1, 2).T
    agree = ~_clashes(known.iloc[others], incoming.iloc[rows]).any(axis=1).to_numpy()
    alone = agree & (np.bincount(rows[agree], minlength=len(incoming))[rows] == 1)
    partners[rows[alone]] = others[alone]
    unknown = incoming.index[(partners < 0) & blanks(incoming).all(axis=1).to_numpy()]
    if len(unknown):
        raise InputError(
            f"{source}: the study has no cycle `{unknown[0]}`, and this row brings no inputs for it. "
            "Correct the id, or add the cycle's recording or inputs first."
        )
    return partners


def _keys(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    def cells(values: np.ndarray) -> list[str]:
        if values.dtype != float:
            return [fold(text) for text in values]
        return [f"{value + 0.0:.{_DIGITS}g}" if not math.isnan(value) else "" for value in values.tolist()]

    return list(zip(*(cells(frame[name].to_numpy()) for name in frame), strict=True))


def _partners_by_value(
    known: pd.DataFrame, incoming: pd.DataFrame, inputs: list[str], outcomes: list[str]
) -> np.ndarray:
    """Without ids, a cycle is known by its inputs. Each known row answers for one incoming row at most.

    Replicates share their inputs, so where both rows have an outcome and it differs, they are two cycles,
    unless the tables have no replicates: then the cycle was measured again.
    """
    free, keys = defaultdict(list), _keys(incoming[inputs])
    for row, key in enumerate(_keys(known[inputs])):
        free[key].append(row)
    replicated = max(Counter(keys).values(), default=0) > 1 or len(free) < len(known)
    results, partners = _keys(known[outcomes]), np.full(len(incoming), -1)
    wanted = list(zip(keys, _keys(incoming[outcomes]), strict=True))
    # Identical rows pair up first, so that a looser match can't take a row's twin away.
    for fits in (operator.eq, _compatible if replicated else lambda *_: True):
        for row in np.flatnonzero(partners < 0).tolist():
            key, result = wanted[row]
            partner = next((other for other in free[key] if fits(results[other], result)), None)
            if partner is not None:
                partners[row] = partner
                free[key].remove(partner)
    return partners


def _compatible(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two rows' outcomes agree wherever both have one."""
    return all(a == b or "" in (a, b) for a, b in zip(first, second, strict=True))
