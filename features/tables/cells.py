"""What a cell means: a number, a missing value or a word; and which decimal mark a file writes."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.tables.names import fold, setting, shown, trim

_MISSING = frozenset(
    {"", "?", "-", "--", "---", "–", "—", "−", ".", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "#nv", "<na>"}
    | {"nan", "-nan", "+nan", "nat", "null", "(null)", "\\n", "none", "nil", "missing", "(blank)"}
)
_PLAIN = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_ONE_MARK = re.compile(_PLAIN.replace(r"\.", "[.,]"))
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"([-+]?[1-9][0-9]{0,2}([., '’])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_INFINITE = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
_FAILURE = re.compile(
    r"#.+|\*+|(?:err|fehler|fail|fault|bad|invalid|over|under|ovf|timeout|open|off|no data).*", re.IGNORECASE
)
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009０１２３４５６７８９．－＋", "--   0123456789.-+")
_REMEDY = "Correct it, or leave the cell empty if there is no value."

Meaning = Literal["decimal", "thousands", "unknown"]


@dataclass(frozen=True)
class Marks:
    """What the point in `1.234` and the comma in `1,234` mean in one file. No other number is in doubt."""

    point: Meaning = "decimal"
    comma: Meaning = "unknown"


def reads_either_way(text: str) -> bool:
    """Whether the one mark in this number could be a decimal mark or a thousands separator."""
    return bool(_EITHER_WAY.fullmatch(text))


def is_missing(text: str) -> bool:
    """Whether this is one of the usual spellings of "no value"."""
    return fold(text) in _MISSING


def is_number(text: str) -> bool:
    """Whether this is written as a number, even an ambiguous or infinite one."""
    if _ONE_MARK.fullmatch(text):
        return True
    if text[:1].isalpha() and text[0] not in "iI":  # the quick way out for words, but for `inf`
        return False
    text = trim(text).translate(_TYPOGRAPHY)
    return any(form.fullmatch(text) for form in (_ONE_MARK, _GROUPED, _INFINITE))


def is_word(text: str) -> bool:
    """Whether this is neither a number nor a missing value."""
    return not is_number(text) and not is_missing(text)


def is_failure(text: str) -> bool:
    """Whether this is what an instrument or a spreadsheet writes when it fails to get a number."""
    return bool(_FAILURE.fullmatch(text))


def as_text(value: object) -> str:
    """A typed cell as a person would have written it: 3.0 is "3", and nothing is rounded."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        return trim(value.rstrip(b"\0").decode(errors="backslashreplace"))
    return "" if value is None else trim(str(value))


def parse_number(cell: str, marks: Marks) -> float | str:
    """The cell's value, NaN if it is missing, or the reason why it has none."""
    if is_missing(cell):
        return math.nan
    text = trim(cell).translate(_TYPOGRAPHY)
    if either := _EITHER_WAY.fullmatch(text):
        mark = either[1]
        meaning = marks.point if mark == "." else marks.comma
        if meaning == "unknown":
            return (
                f"`{text}` could be {text.replace(mark, '.')} or {text.replace(mark, '')}. Write the file with one "
                f"decimal mark and no thousands separators, or name its decimal mark: {setting('decimal', ',')} "
                'or ".".'
            )
        value = float(text.replace(mark, "." if meaning == "decimal" else ""))
    elif _ONE_MARK.fullmatch(text):
        value = float(text.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(text):
        value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    elif _INFINITE.fullmatch(text):
        value = math.inf
    else:
        return f"{shown(text)} is not a number. {_REMEDY}"
    return f"{shown(text)} is infinite. {_REMEDY}" if math.isinf(value) else value


def parse_numbers(cells: pa.Array, marks: Marks) -> tuple[np.ndarray, dict[int, str]]:
    """A column's values, and by position the reason for each cell that is neither number nor missing."""
    values = _cast(cells, marks)
    finite = np.isfinite(values)
    if finite.all():
        return values, {}
    # The other cells are parsed one by one, but each spelling only once.
    rows = np.flatnonzero(~finite & cells.is_valid().to_numpy(zero_copy_only=False))
    coded = cells.take(rows).cast(pa.string()).dictionary_encode()
    parsed = [parse_number(cell, marks) for cell in coded.dictionary.to_pylist()]
    codes = coded.indices.to_numpy()
    values[rows] = np.array([math.nan if isinstance(each, str) else each for each in parsed])[codes]
    outcomes = ((row, parsed[code]) for row, code in zip(rows.tolist(), codes.tolist(), strict=True))
    return values, {row: outcome for row, outcome in outcomes if isinstance(outcome, str)}


def _cast(cells: pa.Array, marks: Marks) -> np.ndarray:
    """The plain cells at Arrow's speed, which rounds correctly; NaN for the others."""
    if pa.types.is_string(cells.type) and marks != Marks():
        letters = bytes(cells.buffers()[2] or b"")  # One search through all cells' bytes is the quickest.
        if marks.point != "decimal" and b"." in letters:
            cells = pc.if_else(pc.match_substring(cells, "."), None, cells)
        if marks.comma == "decimal" and b"," in letters:
            cells = pc.replace_substring(cells, ",", ".")
    try:
        numbers = cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
        numbers = pc.if_else(pc.match_substring_regex(cells, f"^{_PLAIN}$"), cells, None).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def decide_marks(shown: str, separator: str, decimal: str | None, grouped: bool = False) -> Marks:
    """The marks of a file, from what `shown_mark` and `looks_grouped` found and from the `decimal` option."""
    if decimal == ".":
        return Marks(point="decimal", comma="unknown" if shown == "," else "thousands")
    if decimal == ",":
        agrees = shown == "," or (not shown and separator != ",")
        return Marks(point="thousands" if agrees else "unknown", comma="decimal")
    if shown == ",":
        return Marks(point="unknown", comma="decimal")
    # Semicolons are how the countries of the decimal comma write CSV.
    if not shown and separator != "," and (separator == ";" or grouped):
        return Marks(point="unknown", comma="unknown")
    return Marks(point="decimal", comma="unknown")


def looks_grouped(rows: Iterable[Sequence[str]]) -> bool:
    """Whether a column has both `950` and `1.800`, as whole numbers with thousands points would."""
    return any(
        any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in column) and any(map(reads_either_way, column))
        for column in zip_longest(*rows, fillvalue="")
    )


def shown_mark(text: Iterable[str], separator: str) -> str:
    """The commoner decimal mark in the first block of text that shows one; "" if none does."""
    edge = f"[\\x{ord(separator):02x}\\n]"
    point = f'(?:^|{edge}) *"?{_unmistakable(".", "" if separator == "," else ",")}"? *(?:$|{edge})'
    comma = f'(?:^|{edge}) *"?{_unmistakable(",", ".")}"? *(?:$|{edge})'
    if separator == ",":
        comma = f'"{_unmistakable(",", ".")}"'
    for block in text:
        may_have_commas = ('"' if separator == "," else ",") in block
        commas = may_have_commas and pc.count_substring_regex(block, comma).as_py()
        if commas and commas > pc.count_substring_regex(block, point).as_py():
            return ","
        if "." in block and pc.match_substring_regex(block, point).as_py():
            return "."
    return ""


def _unmistakable(mark: str, other: str) -> str:
    """The pattern of a number in which `mark` can only be the decimal mark."""
    whole = rf"0\d*|\d{{4,}}|\d{{1,3}}(?:[{other}']\d{{3}})+"
    decimals = r"\d\d?|\d{4,}|\d+[eE][-+]?\d+"
    return rf"[-+]?(?:(?:{whole})?[{mark}]\d+|\d+[{mark}](?:{decimals}))"
