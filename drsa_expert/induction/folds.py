"""Inner folds: parts of the learning cases that are held out to try a page on."""

from dataclasses import dataclass

import numpy as np

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.table import DecisionTable

_FOLDS = 3
_FOLDS_WHEN_SMALL = 5
_SMALL = 500
_ENOUGH_CASES = 10_000
_ENOUGH_OF_THE_WORST = 500

Fold = tuple[np.ndarray, np.ndarray]
"""The row numbers to learn from, and those held out."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some cases of a table, and a page that was learned without them."""

    rows: np.ndarray
    base: RuleBase
    values: np.ndarray
    """The cases as the page takes them, with its own derived quantities."""


def inner_folds(table: DecisionTable) -> list[Fold]:
    """Folds that are alike in their classes, and keep groups whole if there are several.

    A small table gets five, since its pages would suffer from losing a third of their cases. Others get three,
    or only as many as it takes to hold out plenty of cases, also of the worst class.
    """
    groups = np.arange(len(table))
    if table.groups is not None and len(np.unique(table.groups)) > 1:
        groups = np.unique(table.groups, return_inverse=True)[1]
    mean_ranks = np.bincount(groups, table.ranks) / np.bincount(groups)
    places = np.argsort(np.argsort(mean_ranks, kind="stable"))
    count = _FOLDS_WHEN_SMALL if len(table) < _SMALL else _FOLDS
    fold_of = places[groups] % count
    worst = table.ranks == table.ranks.min()
    folds = []
    for fold in range(min(count, len(places))):
        folds.append((np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)))
        so_far = fold_of <= fold
        if so_far.sum() >= _ENOUGH_CASES and worst[so_far].sum() >= _ENOUGH_OF_THE_WORST:
            break
    return folds
