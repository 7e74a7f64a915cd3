"""From a user's table, labels and weights to a decision table, with every check that this takes."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from drsa_expert import limits
from drsa_expert.attributes import DIRECTIONS, UNSEEN, Attribute, Preference
from drsa_expert.table import DecisionTable

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}

_LEAST_GAP = 0.3
"""Between two classes' mean merits, in standard deviations within a class."""
_GAP_IN_ERRORS = 3.5

_MOST_REPEATED_ROWS = 1_000_000


class _NeitherTextNorNumber(ValueError, TypeError):
    """Bad input like any other, which scikit-learn expects as a TypeError."""


def as_frame(X: Any) -> pd.DataFrame:
    """The cases as a DataFrame; the columns of an array are named x0, x1, …"""
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):  # the table of another library
        X = pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise ValueError(f"X needs at least one row and one column, but has the shape {X.shape}.")
        return X
    # A list may mix numbers and text, which NumPy would make all text.
    cases = np.array(X, object) if isinstance(X, list) else X
    array = check_array(cases, dtype=None, ensure_all_finite=False)
    return pd.DataFrame(array, columns=[f"x{place}" for place in range(array.shape[1])])


def describe(
    frame: pd.DataFrame,
    preferences: Mapping[Any, Preference] | None = None,
    orders: Mapping[Any, Sequence[Any]] | None = None,
) -> tuple[Attribute, ...]:
    """The frame's columns as attributes. Both mappings are keyed by column name or position."""
    names = [str(label) for label in frame.columns]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"The column name {repeated[0]!r} occurs more than once; rename one of them.")
    declared, ordered = _by_name(preferences, names, "preferences"), _by_name(orders, names, "orders")
    return tuple(
        _attribute(name, column, declared.get(name), ordered.get(name))
        for name, (_, column) in zip(names, frame.items(), strict=True)
    )


def encode(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> np.ndarray:
    """The frame, whose columns are the attributes in order, as a decision table's values."""
    columns = zip(attributes, (column for _, column in frame.items()), strict=True)
    coded = [_codes(own, each) if each.levels else _numbers(own, each.name) for each, own in columns]
    return np.column_stack(coded)


def _by_name(settings: Mapping[Hashable, Any] | None, names: list[str], parameter: str) -> dict[str, Any]:
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"{parameter} must be a dict keyed by column, not {settings!r}.")
    named = {}
    for key, setting in (settings or {}).items():
        name = str(key)
        if name not in names and isinstance(key, int | np.integer) and 0 <= key < len(names):
            name = names[key]
        if name not in names:
            raise ValueError(f"{parameter} names {key!r}, which is not a column; the columns are {names}.")
        if name in named:
            raise ValueError(f"{parameter} names the column {name!r} twice.")
        named[name] = setting
    return named


def _attribute(
    name: str, column: pd.Series, preference: Preference | None, order: Sequence[Any] | None
) -> Attribute:
    if preference is not None and preference not in list(DIRECTIONS):
        raise ValueError(f"The preference of {name!r} is {preference!r}; use one of {', '.join(DIRECTIONS)}.")
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if order is None and categorical and column.cat.ordered:
        order = column.cat.categories
    if order is not None and preference != "nominal":
        levels = tuple(map(_text, order))
        if isinstance(order, str | set) or not levels or len(set(levels)) < len(levels):
            raise ValueError(f"The order of {name!r} must list each of its values once, from low to high.")
        return Attribute(name, preference or "unknown", levels)
    if _holds_numbers(column):
        return Attribute(name, preference or ("nominal" if categorical else "unknown"))
    values = column.dropna().tolist()
    if odd := [value for value in values if not isinstance(value, str | Real | np.bool_)]:
        problem = f"Column {name!r} holds {odd[0]!r}; each argument must be a string or a number."
        raise _NeitherTextNorNumber(problem)
    found = pd.Series(sorted(set(map(_text, set(values)))))
    if preference != "nominal":
        _check_text(name, found, preference)
    return Attribute(name, "nominal", tuple(found))


def _holds_numbers(column: pd.Series) -> bool:
    if is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    return is_numeric_dtype(column) or infer_dtype(column.dropna().astype(object)) in _NUMBERS


def _check_text(name: str, texts: pd.Series, preference: Preference | None) -> None:
    """Refuse to take as categories what was not meant as such."""
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if len(words) * 2 <= len(texts):
        held = f"the text {words.iloc[0]!r} among numbers" if len(words) else "numbers as text"
        raise ValueError(f'Column {name!r} holds {held}; make it numeric, or declare it "nominal".')
    if preference:
        raise ValueError(
            f"Column {name!r} holds text such as {words.iloc[0]!r}, so {preference!r} needs its values "
            f"from low to high: orders={{{name!r}: [...]}}."
        )


def _text(value: object) -> str:
    # One missing value turns a column of integers into floats, and 2 must still be the level "2".
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    if not _holds_numbers(column):
        words = column[column.notna() & pd.to_numeric(column, errors="coerce").isna()]
        example = (words if len(words) else column.dropna()).iloc[0]
        raise ValueError(f"Column {name!r} must hold numbers, but holds {example!r}.")
    values = column.to_numpy(np.float64, na_value=np.nan)
    if len(rows := np.flatnonzero(np.isinf(values))):
        raise ValueError(f"Column {name!r} holds infinity at position {rows[0]}; give a number, or NaN.")
    return values


def _codes(column: pd.Series, attribute: Attribute) -> np.ndarray:
    codes, found = pd.factorize(column)
    places = {level: float(place) for place, level in enumerate(attribute.levels)}
    strays = [value for value in found if _text(value) not in places]
    if strays and attribute.preference != "nominal":
        raise ValueError(f"Column {attribute.name!r} holds {strays[0]!r}, not in its order {list(places)}.")
    return np.array([*(places.get(_text(value), UNSEEN) for value in found), np.nan])[codes]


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
        numbering = " For cross_val_predict, number y and classes alike, from 0."
        hint = "" if isinstance(strays[0], str) else numbering
        raise ValueError(f"The label {strays[0]!r} is not among the classes {declared!r}.{hint}")
    return declared


def numbered_classes(y: Any, classes: Sequence[Any] | None) -> dict[Any, int]:
    """If `y` has numbers in place of the classes, each class's number, worst class first; else nothing.

    For `predict_proba`, `cross_val_predict` replaces each label by its place among the sorted labels.
    """
    if not (may_be_numbered(y) and isinstance(classes, Sequence | np.ndarray)):
        return {}
    found = set(np.unique(y).tolist())
    if isinstance(classes, str) or found <= set(classes) or (min(found), max(found)) != (0, len(classes) - 1):
        return {}
    by_name = np.sort(_as_array(list(classes))).tolist()
    return {label: by_name.index(label) for label in classes}


def may_be_numbered(y: Any) -> bool:
    """Whether `y` could be labels that `cross_val_predict` has replaced by their places in the alphabet."""
    is_whole = isinstance(y, np.ndarray) and y.dtype.kind == "i"
    return is_whole and bool(np.isin(y, range(limits.CLASSES + 1)).all())


def check_order(table: DecisionTable, ranking: np.ndarray) -> None:
    """Refuse numbered classes of which a lower one has, beyond doubt, the better gains and costs."""
    signs = np.array([DIRECTIONS[attribute.preference] for attribute in table.attributes])
    if not (table.ordered and signs.any()):
        return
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
            raise ValueError(
                f"The class {ranking[lower]} ranks below the class {ranking[higher]}, but its cases are clearly the "
                "better ones by the gain and cost columns. List the labels from worst to best in classes=[...]. "
                "cross_val_predict needs that for an ordered Categorical too: it numbers the labels by the alphabet."
            )


def _as_array(classes: list[Any]) -> np.ndarray:
    kind = infer_dtype(classes, skipna=False)
    if kind not in {"string", "boolean", "integer", "floating", "mixed-integer-float"}:
        raise ValueError(f"Unknown label type ({kind}): classes must be all text or all numbers.")
    return np.array(classes)


def weigh_cases(table: DecisionTable, sample_weight: Any) -> DecisionTable:
    """The table with its cases weighted. A case of weight 0 is left out.

    Whole weights count as that many repeats, as scikit-learn defines them. Others are relative.
    """
    if sample_weight is None:
        return table
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (len(table),) or (weights < 0).any():
        raise ValueError(f"sample_weight needs a number of at least 0 for each of the {len(table):,} cases.")
    if len(np.unique(table.ranks[weights > 0])) < 2:
        raise ValueError("sample_weight is zero for all cases, or all but one class; rules need two classes.")
    if (weights == weights.round()).all() and weights.sum() <= max(_MOST_REPEATED_ROWS, len(table)):
        return table.take(np.repeat(np.arange(len(table)), weights.astype(np.int64)))
    counted = weights[weights > 0]
    alike = counted.min() == counted.max()
    return replace(table.take(weights > 0), weights=None if alike else counted / counted.mean())
