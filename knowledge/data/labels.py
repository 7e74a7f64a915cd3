"""Matching typed text to classes and categories, whatever its letter case or spacing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drsa_expert.attributes import UNSEEN
from features.tables import fold, is_missing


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
