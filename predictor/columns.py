"""From inputs to the networks' columns: a number stays itself, a category becomes indicators."""

from collections.abc import Sequence

import numpy as np

MAX_INDICATORS = 32
NUMBER = -1  # in place of a level, for a column that is a number


def choose_columns(values: np.ndarray, is_text: Sequence[bool]) -> np.ndarray:
    """One (input, level) pair per column. Only an input's commonest levels get an indicator."""
    pairs = []
    for index, text in enumerate(is_text):
        levels = [NUMBER]
        if text:
            codes = values[:, index]
            counts = np.bincount(codes[codes >= 0].astype(int), minlength=1)
            levels = np.argsort(-counts, kind="stable")[:MAX_INDICATORS].tolist()
        pairs += [(index, level) for level in levels]
    return np.array(pairs, dtype=np.int64)


def expand(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The columns of these rows. An unseen category counts as missing."""
    source, level = pairs.T
    columns = values.take(source, axis=1)
    text = level != NUMBER
    if text.any():
        codes = columns[:, text]
        columns[:, text] = np.where(codes >= 0, codes == level[text], np.nan)
    return columns


def usual_values(values: np.ndarray, is_text: Sequence[bool]) -> np.ndarray:
    """The usual row: each number's median, and each text's commonest level. NaN for an empty input."""
    usual = np.full(len(is_text), np.nan)
    for index, column in enumerate(values.T):
        known = column[~np.isnan(column)]
        if len(known) and is_text[index]:
            usual[index] = np.bincount(known.astype(int)).argmax()
        elif len(known):
            # A value that occurred: half-way between two regimes is no usual cycle.
            usual[index] = np.quantile(known, 0.5, method="lower")
    return usual
