"""From a user's labels to ranked classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from drsa_expert import limits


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
        numbered = isinstance(declared[0], str) and not isinstance(strays[0], str)
        hint = " cross_val_predict numbers the labels for predict_proba: number y and classes alike, from 0."
        raise ValueError(f"The label {strays[0]!r} is not among the classes {declared!r}.{hint * numbered}")
    return declared


def _as_array(classes: list[Any]) -> np.ndarray:
    kind = infer_dtype(classes, skipna=False)
    if kind not in {"string", "boolean", "integer", "floating", "mixed-integer-float"}:
        raise ValueError(f"Unknown label type ({kind}): classes must be all text or all numbers.")
    return np.array(classes)
