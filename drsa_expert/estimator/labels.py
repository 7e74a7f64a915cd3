"""From a user's labels to ranked classes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from drsa_expert import limits
from drsa_expert.table import DecisionTable

_SIGNS = {"gain": 1, "cost": -1}
_LEAST_GAP = 0.3
"""Between two classes' mean merits, in standard deviations within a class."""
_GAP_IN_ERRORS = 3.5


def rank_labels(y: Any, classes: Sequence[Any] | None) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each case's rank, the classes by rank, and whether that order is known (not merely alphabetical)."""
    if y is None:
        raise ValueError("DRSA requires y to be passed, but the target y is None.")
    dtype = getattr(y, "dtype", None)
    if classes is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        classes = dtype.categories.tolist()
    # As objects, or NumPy would turn the NaN in a list of texts into the class "nan".
    labels = column_or_1d(np.asarray(y, dtype=object), warn=True)
    codes, found = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError(f"y has no label (NaN) at position {codes.argmin()}; leave out unlabelled cases.")
    if len(found) < 2:
        raise ValueError("y holds only one class, and rules need cases of at least two.")
    ranking = _as_array(list(found) if classes is None else _declared(classes, found))
    if classes is None:
        check_classification_targets(ranking[codes])
        ranking = np.sort(ranking)
    if len(ranking) > limits.CLASSES:
        raise ValueError(
            f"There are {len(ranking):,} classes, and the limit is {limits.CLASSES}; "
            "cut a measured quantity into a few classes."
        )
    places = {label: place for place, label in enumerate(ranking.tolist())}
    ranks = np.array([places[label] for label in found], np.int64)[codes]
    return ranks, ranking, classes is not None or ranking.dtype.kind != "U"


def _declared(classes: Sequence[Any], found: np.ndarray) -> list[Any]:
    if isinstance(classes, str | set | frozenset) or len(set(classes)) < len(classes):
        raise ValueError(f"classes must list each class once, from worst to best, not {classes!r}.")
    declared = list(classes)
    if strays := [label for label in found if label not in declared]:
        message = f"The label {strays[0]!r} is not among the classes {declared!r}."
        if not isinstance(strays[0], str):
            message += (
                " cross_val_predict numbers the labels for predict_proba: number y and classes alike, from 0."
            )
        raise ValueError(message)
    return declared


def numbered_classes(y: Any, classes: Sequence[Any] | None) -> dict[Any, int]:
    """If `y` has numbers in place of the classes, each class's number, worst class first; else nothing.

    For `predict_proba`, `cross_val_predict` replaces each label by its place among the sorted labels.
    """
    if not isinstance(y, np.ndarray) or y.dtype.kind != "i" or not isinstance(classes, Sequence | np.ndarray):
        return {}
    found = set(np.unique(y).tolist())
    if isinstance(classes, str) or found <= set(classes) or (min(found), max(found)) != (0, len(classes) - 1):
        return {}
    by_name = np.sort(_as_array(list(classes))).tolist()
    return {label: by_name.index(label) for label in classes}


def misplaced_classes(table: DecisionTable) -> tuple[int, int] | None:
    """A lower and a higher rank of which the lower one has, beyond doubt, the better gains and costs."""
    signs = np.array([_SIGNS.get(attribute.preference, 0) for attribute in table.attributes])
    places = pd.DataFrame(table.values[:, signs != 0]).rank(pct=True).fillna(0.5)
    merits = pd.Series(places.to_numpy() @ signs[signs != 0])
    by_class = merits.groupby(table.ranks)
    means, sizes = by_class.mean(), by_class.size()
    # Two imagined cases with the spread of all keep a tiny table from looking certain.
    squares = ((merits - by_class.transform("mean")) ** 2).sum() + 2 * merits.var()
    deviation = np.sqrt(squares / (len(table) - len(means) + 2))
    for lower, higher in combinations(means.index, 2):
        error = np.sqrt(1 / sizes[lower] + 1 / sizes[higher])
        if means[lower] - means[higher] > deviation * max(_LEAST_GAP, _GAP_IN_ERRORS * error) + 1e-9:
            return lower, higher
    return None


def _as_array(classes: list[Any]) -> np.ndarray:
    kind = infer_dtype(classes, skipna=False)
    if kind not in {"string", "boolean", "integer", "floating", "mixed-integer-float"}:
        raise ValueError(f"Unknown label type ({kind}): classes must be all text or all numbers.")
    return np.array(classes)
