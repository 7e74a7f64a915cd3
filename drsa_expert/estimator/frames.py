"""From DataFrames to attributes and their values, with every check that this takes."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, get_args

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype
from sklearn.utils.validation import check_array

from drsa_expert.attributes import UNSEEN, Attribute, Preference

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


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
    array = check_array(
        np.array(X, object) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False
    )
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
    values = np.empty(frame.shape)
    for place, (attribute, (_, column)) in enumerate(zip(attributes, frame.items(), strict=True)):
        values[:, place] = _codes(column, attribute) if attribute.levels else _numbers(column, attribute.name)
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"Column {attributes[place].name!r} holds infinity at position {row}; "
            "give a number, or NaN for a missing value."
        )
    return values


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
    if preference is not None and preference not in get_args(Preference):
        raise ValueError(
            f"The preference of {name!r} is {preference!r}; use one of {', '.join(get_args(Preference))}."
        )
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
    for kind, value in dict(zip(map(type, values), values, strict=True)).items():
        if not issubclass(kind, str | Real | np.bool_):
            raise _NeitherTextNorNumber(
                f"Column {name!r} holds {value!r}; each argument must be a string or a number."
            )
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
    return column.to_numpy(np.float64, na_value=np.nan)


def _codes(column: pd.Series, attribute: Attribute) -> np.ndarray:
    codes, found = pd.factorize(column)
    places = {level: float(place) for place, level in enumerate(attribute.levels)}
    strays = [value for value in found if _text(value) not in places]
    if strays and attribute.preference != "nominal":
        raise ValueError(
            f"Column {attribute.name!r} holds {strays[0]!r}, not in its order {list(attribute.levels)}."
        )
    return np.array([*(places.get(_text(value), UNSEEN) for value in found), np.nan])[codes]
