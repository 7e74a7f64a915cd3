"""A caller's table as numbers: each text column becomes indexes into its sorted categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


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
    # Columns that are numbers already go over in one step, which is what keeps a single row quick.
    plain = np.array(
        [
            dtype.kind in "fiub" and name not in levels
            for name, dtype in zip(names, table.dtypes, strict=True)
        ],
        dtype=bool,
    )
    values = np.empty(table.shape)
    values[:, plain] = table.iloc[:, plain].to_numpy(dtype=np.float64, na_value=np.nan)
    for index in np.flatnonzero(~plain).tolist():
        name, column = names[index], table.iloc[:, index]
        if name in levels:
            codes = pd.Index(levels[name]).get_indexer(_as_text(column))
            values[:, index] = np.where(column.isna(), np.nan, codes)
            continue
        try:
            values[:, index] = column.to_numpy(dtype=np.float64, na_value=np.nan)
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
