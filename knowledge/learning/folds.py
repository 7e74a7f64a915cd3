"""The one way to hold out cycles: forward in time if there is a clock, else by whole groups, else by cycle.

Rules, predictors, guards and evaluations all take their folds from `folds_for`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knowledge.base.verdict import OK, STOP
from knowledge.data.cases import Cases
from knowledge.data.tally import fair_weights
from knowledge.settings.schema import Settings

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to learn from, and the rows held out."""

FOLDS = 5
_FOLDS_OF_A_LARGE_TABLE, _LARGE = 3, 500
_SINGLY_BELOW, _MOST_GROUPS_SINGLY = 100, 10
_FIRST_SHARE = 0.4
"""Going forward in time, this share of the cycles is only learned from."""
_SHORT_GROUP = 0.25
"""A group that spans up to this share of all cycles stays whole when going forward in time."""
_LEAST_TRIED, _PLENTY_TRIED = 0.25, 20
"""Folds will do if they try this share of the bad cycles, or this many."""
_ENOUGH_CYCLES, _ENOUGH_BAD = 10_000, 500
"""Once so many have been held out, further folds of an unordered table would only cost time."""


@dataclass(frozen=True)
class Folds:
    """Some folds, and how they were made in words. Iterating gives each `Fold`."""

    scheme: str
    pairs: tuple[Fold, ...]
    forward: bool = False
    """Whether each fold learns only from earlier cycles. The earliest are then never held out."""

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[Fold]:
        return iter(self.pairs)

    @property
    def held_out(self) -> np.ndarray:
        """The rows that some fold holds out, in order."""
        return np.sort(np.concatenate([np.empty(0, int), *(held for _, held in self.pairs)]))


def folds_for(
    settings: Settings,
    cases: Cases,
    rows: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    *,
    deserved: np.ndarray | None = None,
    count: int | None = None,
) -> Folds:
    """The folds of a study's cycles, or of those at `rows`. A fold's rows are positions within `rows`.

    Each fold gets a like share of the `strata`, such as the classes. `deserved` has the level of each row's
    right verdict, and makes sure that the folds can try a model on bad cycles. `count` is 3 unless given, or 5
    for under 500 cycles.
    """
    rows = np.arange(len(cases)) if rows is None else rows
    groups, times = cases.related(settings), forward_times(settings, cases)
    return make_folds(
        np.zeros(len(rows), int) if strata is None else strata,
        None if groups is None else groups[rows],
        None if times is None else times[rows],
        deserved=deserved,
        weights=fair_weights(cases)[rows],
        count=count,
        unit=_group_word(settings, cases),
    )


def thorough_count(settings: Settings, cases: Cases, rows: np.ndarray, *, quick: bool = False) -> int:
    """How many folds an evaluation takes: one for each of a few groups or cycles, and else five.

    `quick` is for models that are too slow to learn again for each cycle.
    """
    if forward_times(settings, cases) is not None:
        return FOLDS
    groups = cases.related(settings)
    units = len(rows) if groups is None else len(np.unique(groups[rows]))
    is_small = len(rows) < _SINGLY_BELOW and not quick
    return len(rows) if is_small or (groups is not None and 1 < units <= _MOST_GROUPS_SINGLY) else FOLDS


def make_folds(
    strata: np.ndarray,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    *,
    deserved: np.ndarray | None = None,
    weights: np.ndarray | float = 1.0,
    count: int | None = None,
    unit: str = "group",
) -> Folds:
    """As `folds_for`, from arrays. `weights` are the cycles' `fair_weights`, and `unit` is what groups are called.

    >>> folds = make_folds(np.zeros(6), groups=np.array([0, 0, 1, 1, 2, 2]))
    >>> folds.scheme, [held.tolist() for _, held in folds]
    ('leave one group out (3 groups)', [[0, 1], [2, 3], [4, 5]])
    """
    deserved = np.full(len(strata), STOP) if deserved is None else deserved  # Then any cycle will do to try.
    faulty, bad = deserved > OK, weights * (deserved == deserved.max())

    def strictest_first(count: int) -> Iterator[Folds]:
        if times is not None:
            yield forward_folds(times, count)
        yield _dealt(strata, groups, count, unit)
        if groups is not None:
            split = np.where(faulty, -1 - np.arange(len(strata)), groups)
            yield replace(_dealt(strata, split, count, unit), scheme=f"{count} folds")

    # A fold that learns from no fault says nothing about a model that does. So where all faults lie in one
    # group, or at the end, they have to be split. The promise still counts them as that one group.
    for folds in strictest_first(count or (FOLDS if len(strata) < _LARGE else _FOLDS_OF_A_LARGE_TABLE)):
        telling = replace(folds, pairs=tuple(fold for fold in folds if faulty[fold[0]].any()))
        if len(telling) and bad[telling.held_out].sum() >= min(_LEAST_TRIED * bad.sum(), _PLENTY_TRIED):
            return telling if count or telling.forward else _as_many_as_needed(telling, bad)
    return folds


def forward_times(settings: Settings, cases: Cases) -> np.ndarray | None:
    """The times by which validation goes forward; None where the study has no such order.

    The cycles of a short group all get its first time, so that it is held out whole. Lives that run side by
    side, or whose clock starts again in each, have no order among them.
    """
    times, groups = cases.times(settings), cases.groups(settings)
    if times is None or groups is None:
        return times
    by_group = pd.Series(times).rank(pct=True).groupby(groups)
    if (by_group.max() - by_group.min()).median() <= _SHORT_GROUP:
        return pd.Series(times).groupby(groups).transform("min").to_numpy()
    return None if settings.data.life else times


def forward_folds(times: np.ndarray, count: int) -> Folds:
    """The later cycles in `count` spans of time, each after all before it. Cycles of one time stay together."""
    starts = np.quantile(times, np.linspace(_FIRST_SHARE, 1, count + 1)[:-1], method="higher")
    starts = np.unique(starts[starts > times.min()])
    span = starts.searchsorted(times, "right") - 1
    pairs = tuple((np.flatnonzero(span < each), np.flatnonzero(span == each)) for each in range(len(starts)))
    return Folds(f"{len(starts)} steps forward in time", pairs, forward=True)


def _dealt(strata: np.ndarray, groups: np.ndarray | None, count: int, unit: str) -> Folds:
    """The groups, or else the cycles, sorted by their strata and dealt out like cards."""
    has_groups = groups is not None and len(np.unique(groups)) > 1
    units = np.unique(groups, return_inverse=True)[1] if has_groups else np.arange(len(strata))  # type: ignore[call-overload]
    places = np.argsort(np.argsort(np.bincount(units, strata) / np.bincount(units), kind="stable"))
    fold = places[units] % count
    pairs = [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]
    is_singly, plural = len(places) <= count, "lives" if unit == "life" else f"{unit}s"
    if has_groups:
        how = f"leave one {unit} out" if is_singly else f"{count} stratified folds of whole {plural}"
        scheme = f"{how} ({len(places):,} {plural})"
    else:
        scheme = "leave one out" if is_singly else f"{count} stratified folds"
        scheme += "" if groups is None else " (all cycles are of one group, so the next group may do worse)"
    return Folds(scheme, tuple(pair for pair in pairs if len(pair[0])))


def _as_many_as_needed(folds: Folds, bad: np.ndarray) -> Folds:
    """The first folds, up to where plenty of cycles have been held out, and plenty of bad ones."""
    cycles, bad_cycles = np.cumsum([(len(held), bad[held].sum()) for _, held in folds], axis=0).T
    too_few = (cycles < _ENOUGH_CYCLES) | (bad_cycles < _ENOUGH_BAD)
    return replace(folds, pairs=folds.pairs[: too_few.sum() + 1])


def _group_word(settings: Settings, cases: Cases) -> str:
    """What the cycles that are held out together are called."""
    if settings.data.life and not settings.data.group:
        return "life"
    groups = cases.groups(settings)
    return "group" if groups is not None and groups.max() > 0 else "neighbour run"
