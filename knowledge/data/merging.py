"""Joining new cycles to known ones, so that none is counted twice and none is lost."""

import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from features.tables import fold
from features.tables.names import IdIndex, id_key
from features.tables.times import require_times
from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.data.columns import blanks
from knowledge.data.tally import VERDICT_WHEN_ADDED
from knowledge.settings.schema import Settings

_DIGITS = 5
"""Numbers that agree to this many digits are the same, since an export to a spreadsheet rounds the last."""
_MARK = re.compile(r" #[0-9a-f]{6}$")
"""What is put after an id that another cycle has already, as when part numbers restart each day."""
_HALF_A_DAY = 12 * 3600
_MOST_REPEATS = 0.02
"""If a greater share of a table's rows have a twin, equal values alone don't show a cycle to be known."""
_ODDS = 1_000
"""A run of rows is known if the odds against its matching by chance are this long."""

_Key = tuple[str, ...]


class LabelChange(NamedTuple):
    """A measurement in one of the incoming rows that differs from the one that the study has."""

    row: int
    column: str
    old: str | float
    new: str | float


class Merge(NamedTuple):
    """The known cycles with the incoming ones, and what became of those."""

    frame: pd.DataFrame
    places: np.ndarray
    """Where in `frame` each incoming row is, after `without_repeats`."""
    new: int
    measured: tuple[int, ...]
    """The incoming rows that gave a known cycle a measurement that it lacked, or replaced one."""
    changes: list[LabelChange]
    """Each value that differs from the known one, whether it was replaced or not."""


def plain_inputs(settings: Settings) -> list[str]:
    """The inputs that are no outcome. No later measurement changes them."""
    return [name for name in settings.inputs if name not in settings.outcomes]


def logged_id(cycle: str) -> str:
    """A cycle's id as its logger wrote it."""
    return _MARK.sub("", cycle)


def without_repeats(frame: pd.DataFrame, settings: Settings, source: str) -> pd.DataFrame:
    """One row per id. A repeated row counts once, and another cycle with the same id gets a mark after it."""
    if not settings.id_column or frame.index.is_unique:
        return frame
    frame = frame[~frame.assign(**{"": frame.index}).duplicated().to_numpy()]
    marked, again = _marked_ids(frame, settings), frame.index.duplicated()
    if marked.has_duplicates:
        raise InputError(
            f"{source}, column `{settings.id_column}`: the id `{frame.index[marked.duplicated()][0]}` stands on "
            "rows with the same inputs and different values. Remove the wrong row."
        )
    return frame.set_axis(frame.index.where(~again, marked))


def merge(
    known: pd.DataFrame,
    incoming: pd.DataFrame,
    settings: Settings,
    source: str,
    replacing: Collection[int] | None = None,
) -> Merge:
    """Join two typed frames. Only the incoming rows in `replacing` replace a value; the others fill in blanks.

    By default all do, and a row that contradicts the inputs of its cycle is refused.
    """
    inputs = plain_inputs(settings)
    if settings.id_column:
        incoming = _with_own_ids(known, without_repeats(incoming, settings, source), settings)
        partners = _partners_by_id(known[inputs], incoming[inputs], source)
    else:
        partners = _partners_by_value(known, incoming, settings)
    paired = np.flatnonzero(partners >= 0)
    merged = known.assign(**{name: "" for name in incoming if name not in known})
    before, again = merged[list(incoming)].iloc[partners[paired]], incoming.iloc[paired]
    clashes = _clashes(before, again)
    if replacing is None and clashes[inputs].any(axis=None):
        row, name = clashes[inputs].stack().idxmax()
        raise InputError(
            f"{source}: the study already has a cycle `{before.index[row]}` with much the same inputs, where "
            f"`{name}` is {before[name].iloc[row]} and not {again[name].iloc[row]}. "
            "If this is another cycle, give it an id of its own."
        )
    fixed = [name for name in (*inputs, *settings.data.bookkeeping, VERDICT_WHEN_ADDED) if name in clashes]
    clashes[fixed] = False
    changes = [
        LabelChange(int(paired[row]), before.columns[column], before.iat[row, column], again.iat[row, column])
        for row, column in np.argwhere(clashes.to_numpy())
    ]
    if replacing is not None:
        clashes[~np.isin(paired, list(replacing))] = False
    written = clashes | (blanks(before) & ~blanks(again))
    for name in written.columns[written.any().to_numpy()]:
        cells = written[name].to_numpy()
        merged.iloc[partners[paired[cells]], merged.columns.get_loc(name)] = again[name].to_numpy()[cells]
    measured = tuple(paired[written.drop(columns=fixed).any(axis=1)].tolist())
    frame = pd.concat([merged, incoming[partners < 0]], ignore_index=not settings.id_column)
    if VERDICT_WHEN_ADDED in frame:
        frame[VERDICT_WHEN_ADDED] = frame[VERDICT_WHEN_ADDED].fillna("")
    places = np.where(partners >= 0, partners, len(known) + np.cumsum(partners < 0) - 1)
    return Merge(frame, places, len(incoming) - len(paired), measured, changes)


def all_different(frame: pd.DataFrame, settings: Settings) -> bool:
    """Whether `merge` could take no two rows of a typed frame for the same cycle."""
    if settings.id_column:
        return len({id_key(cycle.rpartition("/")[2]) for cycle in frame.index.tolist()}) == len(frame)
    return len(set(_keys(frame[plain_inputs(settings)]))) == len(frame)


def _clashes(before: pd.DataFrame, again: pd.DataFrame) -> pd.DataFrame:
    """Row by row and column by column: whether both have a value, and the two differ."""

    def differs(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        if old.dtype == float:
            return ~np.isclose(old, new, rtol=10.0 ** (1 - _DIGITS), atol=0)
        return np.array([a != b and fold(a) != fold(b) for a, b in zip(old, new, strict=True)], bool)

    columns = {name: differs(before[name].to_numpy(), again[name].to_numpy()) for name in before}
    return pd.DataFrame(columns, index=range(len(before)), dtype=bool) & ~blanks(before) & ~blanks(again)


def _keys(frame: pd.DataFrame) -> list[_Key]:
    def cells(values: np.ndarray) -> list[str]:
        if values.dtype != float:
            return [fold(text) for text in values]
        return [f"{value + 0.0:.{_DIGITS}g}" if not math.isnan(value) else "" for value in values.tolist()]

    return list(zip(*(cells(frame[name].to_numpy()) for name in frame), strict=True)) or [()] * len(frame)


def _times(frame: pd.DataFrame, settings: Settings) -> np.ndarray:
    name = settings.data.time or ""
    return require_times(frame[name].to_numpy(), name) if name in frame else np.full(len(frame), np.nan)


def _timed_keys(frame: pd.DataFrame, settings: Settings) -> list[_Key]:
    keys = zip(_keys(frame[plain_inputs(settings)]), _times(frame, settings).tolist(), strict=True)
    return [(*key, repr(time)) for key, time in keys]


def _marked_ids(frame: pd.DataFrame, settings: Settings) -> pd.Index:
    """Each id with a digest of the cycle's inputs and time, so that it is the same in whatever order files come."""
    marks = (digest(repr(key).encode())[:6] for key in _timed_keys(frame, settings))
    return pd.Index([f"{logged_id(cycle)} #{mark}" for cycle, mark in zip(frame.index, marks, strict=True)])


def _with_own_ids(known: pd.DataFrame, incoming: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The incoming rows, with a marked id for each that only shares its id with a known cycle."""
    inputs, logged = plain_inputs(settings), incoming.index.map(logged_id)
    rows = np.flatnonzero(logged.isin(known.index) & ~blanks(incoming[inputs]).all(axis=1).to_numpy())
    if not len(rows):
        return incoming
    before, again = known.loc[logged[rows]], incoming.iloc[rows]
    differing = _clashes(before[inputs], again[inputs]).sum(axis=1).to_numpy()
    unrelated = known[inputs].sample(len(rows) + 100, replace=True, random_state=0)
    usually = _clashes(unrelated[1:], unrelated[:-1]).sum(axis=1).mean()
    other_day = np.abs(_times(before, settings) - _times(again, settings)) > _HALF_A_DAY
    # A cycle with a corrected value is still much like itself.
    is_other = other_day | (differing > usually / 2)
    if is_other.mean() > 0.5:
        is_other |= differing > 0
    marked = _marked_ids(again, settings)
    is_other |= marked.isin(known.index)
    same = np.flatnonzero(~is_other)
    closest_first = same[np.argsort(differing[same], kind="stable")]
    is_other[closest_first[logged[rows[closest_first]].duplicated()]] = True
    ids = incoming.index.to_numpy(object, copy=True)
    ids[rows] = np.where(is_other, marked, logged[rows])
    return incoming.set_axis(pd.Index(ids, dtype=str))


def _partners_by_id(known: pd.DataFrame, incoming: pd.DataFrame, source: str) -> np.ndarray:
    """A spreadsheet makes 7 of 007, and an archive week1/c7 of c7: such an id counts if the inputs agree."""
    partners = known.index.get_indexer(incoming.index)
    strays = np.flatnonzero(partners < 0).tolist()
    if not strays:
        return partners
    taken = set(partners.tolist())
    index = IdIndex(cycle.rpartition("/")[2] for cycle in known.index.tolist())
    pairs = [(other, row) for row in strays for other in index.alike(incoming.index[row].rpartition("/")[2])]
    others, rows = np.array([pair for pair in pairs if pair[0] not in taken], int).reshape(-1, 2).T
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


def _partners_by_value(known: pd.DataFrame, incoming: pd.DataFrame, settings: Settings) -> np.ndarray:
    """Without ids, a cycle is known by its inputs; where those recur, by its time too, or by its neighbours."""
    inputs = plain_inputs(settings)
    old, new = _keys(known[inputs]), _keys(incoming[inputs])
    if _recur(old):
        old, new = _timed_keys(known, settings), _timed_keys(incoming, settings)
    old_results, results = _keys(known[settings.outcomes]), _keys(incoming[settings.outcomes])
    if not _recur(old):
        return _paired(old, new, old_results, results)
    partners = _partners_in_runs(old, new)
    found = np.flatnonzero(partners >= 0)
    # The same settings in the same order with other results are an experiment that was run again.
    if 2 * sum(_compatible(old_results[partners[row]], results[row]) for row in found) < len(found):
        partners[:] = -1
    start = _start_in_any_order([*zip(old, old_results, strict=True)], [*zip(new, results, strict=True)])
    if start is None or (partners >= 0).all():
        return partners
    stretch = slice(start, start + len(new))
    return start + _paired(old[stretch], new, old_results[stretch], results)


def _recur(keys: list[_Key]) -> bool:
    """Whether different cycles often have equal values. Rows without any value say nothing of that."""
    twins = sum(number for key, number in Counter(keys).items() if number > 1 and any(key))
    return twins > max(_MOST_REPEATS * len(keys), 2)


def _paired(old: list[_Key], new: list[_Key], old_results: list[_Key], new_results: list[_Key]) -> np.ndarray:
    """For each new key, the row of an equal old one, or -1. Each old row answers for one new row at most."""
    free, partners = defaultdict(list), np.full(len(new), -1)
    for row, key in enumerate(old):
        free[key].append(row)
    # Identical rows pair up first, so that a looser match can't take a row's twin away.
    for fits in (operator.eq, _compatible, lambda *_: True):
        for row in np.flatnonzero(partners < 0).tolist():
            candidates = free[new[row]]
            partner = next((each for each in candidates if fits(old_results[each], new_results[row])), None)
            if partner is not None:
                partners[row] = partner
                candidates.remove(partner)
    return partners


def _partners_in_runs(old: list[_Key], new: list[_Key]) -> np.ndarray:
    """Exports overlap at their ends. So match runs of rows from each end, while they are too long for chance."""
    codes = pd.factorize(pd.Series(old + new))[0]
    surprise = -np.log(np.bincount(codes) / len(codes))
    free, wanted, partners = codes[: len(old)].copy(), codes[len(old) :], np.full(len(new), -1)
    for step in (1, -1):
        while len(rows := np.flatnonzero(partners < 0)[::step]):
            places = np.arange(len(old))[::step][_longest_run(free[::step], wanted[rows])]
            run = free[places]
            # A value that stays for many rows is one piece of evidence.
            evidence = surprise[run[np.diff(run, prepend=-1) != 0]].sum()
            is_last_file = len(run) == len(new) and places.max() == len(old) - 1
            if evidence < math.log(_ODDS * len(old)) and not is_last_file:
                break
            partners[rows[: len(run)]], free[places] = places, -1
    return partners


def _longest_run(codes: np.ndarray, wanted: np.ndarray) -> slice:
    """The last of the longest stretches of `codes` with which `wanted` begins."""
    starts, length = np.arange(len(codes)), 0
    for code in wanted.tolist():
        longer = starts[starts + length < len(codes)]
        longer = longer[codes[longer + length] == code]
        if not len(longer):
            break
        starts, length = longer, length + 1
    return slice(starts[-1], starts[-1] + length)


def _start_in_any_order(old: list[tuple[_Key, _Key]], new: list[tuple[_Key, _Key]]) -> int | None:
    """Where a stretch of the old rows begins that is just the new ones in another order, as after sorting."""
    codes = pd.factorize(pd.Series(old + new))[0]
    if len(set(new)) < 2 * math.log(_ODDS) or len(new) > len(old):
        return None
    # The sum of a random number for each row is the same in any order.
    numbers = np.random.default_rng(0).integers(2**40, size=len(codes))[codes]
    sums = np.cumsum(np.r_[0, numbers[: len(old)]])
    starts = np.flatnonzero(sums[len(new) :] - sums[: -len(new)] == numbers[len(old) :].sum())
    return int(starts[-1]) if len(starts) else None


def _compatible(first: _Key, second: _Key) -> bool:
    """Whether two rows' outcomes agree wherever both have one."""
    return all(a == b or "" in (a, b) for a, b in zip(first, second, strict=True))
