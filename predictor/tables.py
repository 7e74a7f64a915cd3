"""A caller's table as numbers. Text becomes indexes into its sorted categories, and those become indicators."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from predictor.storage import NUMBER

NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
MAX_INDICATORS = 32


def _as_text(column: pd.Series) -> pd.Series:
    # pandas makes 1.0 of the category 1 whenever another row is missing.
    cells = [int(x) if isinstance(x, float) and x.is_integer() else x for x in column.astype(object)]
    return pd.Series(cells, dtype=object).astype(str)


def framed(X: Any) -> Any:
    """An array with text in it as a DataFrame, whose columns can differ in kind; anything else as it is."""
    holds_objects = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2
    if holds_objects and any(isinstance(cell, str) for cell in X.flat):
        return pd.DataFrame(X)
    return X


def text_levels(table: pd.DataFrame, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The categories of each column that holds text."""
    levels = {}
    for name, (_, column) in zip(names, table.items(), strict=True):
        kind = pd.api.types.infer_dtype(column.dropna())
        if kind in ("string", "categorical"):
            levels[name] = tuple(sorted(set(_as_text(column.dropna()))))
        elif kind not in NUMBER_KINDS:
            raise ValueError(f"Column {name!r} holds {kind} values. Give it only numbers, or only text.")
    return levels


def encode(table: pd.DataFrame, names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> np.ndarray:
    """NaN for a missing value, and -1 for a category that is not in `levels`."""
    if not levels and all(dtype.kind in "fiub" for dtype in table.dtypes):
        return table.to_numpy(np.float64, na_value=np.nan)  # In one step, which keeps a single row quick.
    values = np.empty(table.shape)
    for index, (name, (_, column)) in enumerate(zip(names, table.items(), strict=True)):
        if name in levels:
            column = pd.Series(pd.Index(levels[name]).get_indexer(_as_text(column))).mask(column.isna().array)
        try:
            values[:, index] = column.to_numpy(np.float64, na_value=np.nan)
        except ValueError as error:
            raise ValueError(f"Column {name!r} was learned as numbers: {error}.") from error
    return values


def group_codes(groups: Any, rows: int) -> np.ndarray | None:
    """Groups numbered in order of appearance. Rows without a group form one of their own."""
    if groups is None:
        return None
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (rows,):
        raise ValueError(f"groups needs one label for each of the {rows} rows, got the shape {labels.shape}.")
    return pd.factorize(labels, use_na_sentinel=False)[0]


def checked_folds(folds: Iterable[tuple[Any, Any]], rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The folds that have rows to hold out, and at least two to learn from."""
    pairs = [(np.arange(rows)[learning], np.arange(rows)[held_out]) for learning, held_out in folds]
    if any(np.isin(held_out, learning).any() for learning, held_out in pairs):
        raise ValueError("A fold learns from a row that it holds out.")
    return [(learning, held_out) for learning, held_out in pairs if len(learning) >= 2 and len(held_out)]


def time_ranks(time: Any, rows: int) -> np.ndarray | None:
    """Each row's place in time, from 0. Rows of the same time keep their order."""
    if time is None:
        return None
    if np.shape(time) != (rows,):
        raise ValueError(f"time needs one value for each of the {rows} rows, got the shape {np.shape(time)}.")
    moments = pd.Series(time).reset_index(drop=True)
    if moments.isna().any():
        raise ValueError(f"time is missing in {moments.isna().sum()} of the {rows} rows.")
    try:
        return moments.sort_values(kind="stable").index.argsort()
    except TypeError as error:
        raise ValueError(f"time holds values that can't be put in order: {error}.") from error


def describe(values: np.ndarray, is_text: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
    """An (input, level) pair for each column of the networks, and the usual row.

    Only a text's commonest levels get an indicator, and the first of them is usual. For a number that is a median
    which occurred, since half-way between two regimes is no usual cycle.
    """
    pairs, usual = [], np.full(len(is_text), np.nan)
    for index, column in enumerate(values.T):
        known, levels = column[~np.isnan(column)], [NUMBER]
        if is_text[index]:
            counts = np.bincount(known.astype(int), minlength=1)
            levels = np.argsort(-counts, kind="stable")[:MAX_INDICATORS].tolist()
        if len(known):
            usual[index] = levels[0] if is_text[index] else np.quantile(known, 0.5, method="lower")
        pairs += [(index, level) for level in levels]
    return np.array(pairs, dtype=np.int64), usual
