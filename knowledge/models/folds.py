"""Which cycles are held out together."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

FOLDS = 5
_LEAVE_ONE_OUT_BELOW = 100
_MOST_GROUPS_SINGLY = 10


@dataclass(frozen=True)
class Folds:
    scheme: str
    fold: np.ndarray
    """The fold of each row."""

    def __len__(self) -> int:
        return len(np.unique(self.fold))

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows to learn from and the rows held out, for each fold."""
        for fold in np.unique(self.fold):
            yield np.flatnonzero(self.fold != fold), np.flatnonzero(self.fold == fold)


def make_folds(strata: np.ndarray, groups: np.ndarray | None, *, quick: bool = False) -> Folds:
    """Leave-one-out under 100 cycles, else stratified folds. `quick` is for models too slow to refit often."""
    count = 0 if groups is None else len(np.unique(groups))
    small = len(strata) < _LEAVE_ONE_OUT_BELOW and not quick
    if groups is not None and count > 1:
        if small or count <= _MOST_GROUPS_SINGLY:
            return Folds(f"leave one group out ({count} groups)", groups)
        return Folds(
            f"{FOLDS} stratified folds of whole groups ({count:,} groups)", _by_group(strata, groups)
        )
    remark = " (all cycles are of one group, which flatters the result)" if count else ""
    if small or len(strata) <= FOLDS:
        return Folds(f"leave one out{remark}", np.arange(len(strata)))
    # Dealing the shuffled cycles class by class also serves a class with fewer cycles than folds.
    shuffled = np.random.default_rng(0).permutation(len(strata))
    fold = np.empty(len(strata), int)
    fold[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % FOLDS
    return Folds(f"{FOLDS} stratified folds{remark}", fold)


def _by_group(strata: np.ndarray, groups: np.ndarray) -> np.ndarray:
    from sklearn.model_selection import StratifiedGroupKFold  # Slow to load, and seldom needed.

    if np.unique(strata, return_counts=True)[1].max() < FOLDS:
        strata = np.zeros(len(strata), int)
    fold = np.empty(len(strata), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare class is no fault here.
        splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
        for number, (_, held_out) in enumerate(splitter.split(strata, strata, groups)):
            fold[held_out] = number
    return fold
