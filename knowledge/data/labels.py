"""Matching typed text to classes, categories, machines and part numbers, however it is spelled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drsa_expert.attributes import UNSEEN
from features.tables import fold, is_missing
from features.tables.names import id_key

SEPARATOR = "|"


def as_number(text: str) -> float | None:
    """The number that a text spells, with a decimal point or comma; else None."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def is_blank(text: str) -> bool:
    """Whether text that is no declared label stands for a missing value. "none" is an answer: no coolant."""
    return is_missing(text) and fold(text) != "none"


def label_codes(texts: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Each text's position among `labels`: NaN for a missing value, UNSEEN for any other text."""
    by_name = {fold(label): float(code) for code, label in enumerate(labels)}
    numbers = [as_number(label) for label in labels]

    def code(text: str) -> float:
        if (named := by_name.get(fold(text))) is not None:
            return named
        if is_blank(text):
            return np.nan
        # A spreadsheet writes the class 2 as 2.0 or 2,00.
        number = as_number(text)
        return numbers.index(number) if number is not None and numbers.count(number) == 1 else UNSEEN

    positions, distinct = pd.factorize(texts, use_na_sentinel=False)
    return np.array([code(str(text)) for text in distinct], dtype=float)[positions]


def distinct_labels(texts: np.ndarray) -> list[str]:
    """The different labels among `texts`, each in its commonest spelling, numbers in numeric order."""
    spellings: dict[str, str] = {}
    for text in pd.Series(texts).value_counts().index:
        if not is_blank(text):
            spellings.setdefault(fold(text), text)
    return sorted(spellings.values(), key=lambda text: (as_number(text) or 0.0, fold(text)))


def combinations(columns: Sequence[np.ndarray], cycles: int) -> tuple[np.ndarray, list[str]]:
    """A code for each cycle's values in some columns, -1 where one is empty; and the key of each code.

    Spellings of one name have one key. Without columns, all cycles share the empty key.

    >>> codes, keys = combinations([np.array(["M1", "m1", "M2"]), np.array(["007", "7.0", ""])], 3)
    >>> codes.tolist(), keys
    ([0, 0, -1], ['m1|7'])
    """
    codes, firsts = distinct_rows(columns, cycles)
    known: dict[str, int] = {}
    merged = []
    for row in firsts:
        cells = [str(column[row]) for column in columns]
        merged.append(-1 if any(map(is_blank, cells)) else known.setdefault(key_of(cells), len(known)))
    return np.array(merged, np.int64)[codes], list(known)


def rows_by_name(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The positions of each combination of a frame's columns, under its first spelling.

    >>> rows_by_name(pd.DataFrame({"machine": ["M1", "m1", ""], "size": [7.0, 7.0, 8.0]}))
    {'M1, 7': array([0, 1]), '(empty), 8': array([2])}
    """
    columns = [frame[name].to_numpy() for name in frame]
    codes, _ = distinct_rows([combinations([column], len(frame))[0] for column in columns], len(frame))

    def shown(cell: object) -> str:
        text = f"{cell:.12g}" if isinstance(cell, float) else str(cell)
        return "(empty)" if is_blank(text) else text

    parts = pd.Series(codes).groupby(codes).indices.values()
    return {", ".join(shown(column[rows[0]]) for column in columns): rows for rows in parts}


def distinct_rows(columns: Sequence[np.ndarray], cycles: int) -> tuple[np.ndarray, list[int]]:
    """A code for each row's cells, as they are spelled; and the first row that has each code."""
    codes = np.zeros(cycles, np.int64)
    for column in columns if cycles > 1 else ():
        positions, distinct = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + positions)[0]
    return codes, first_rows(codes)


def first_rows(codes: np.ndarray) -> list[int]:
    """The first row of each code from 0, where codes are given in the order in which they first occur."""
    highest = np.maximum.accumulate(np.concatenate([[-1], codes]))
    return list(np.flatnonzero(codes > highest[:-1]).tolist())


def key_of(cells: Sequence[str]) -> str:
    """The key of one combination."""
    return SEPARATOR.join(id_key(cell).replace(SEPARATOR, "¦") for cell in cells)
