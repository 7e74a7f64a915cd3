"""Whether a file writes decimals with a point or a comma, which settles what `1.234` and `1,234` mean."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from features.tables.cells import Marks, reads_either_way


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
        scalar = pa.scalar(block)
        may_have_commas = ('"' if separator == "," else ",") in block
        commas = may_have_commas and pc.match_substring_regex(scalar, comma).as_py()
        points = "." in block and pc.match_substring_regex(scalar, point).as_py()
        if commas and points:
            commas = _count(scalar, comma) > _count(scalar, point)
        if commas or points:
            return "," if commas else "."
    return ""


def _unmistakable(mark: str, other: str) -> str:
    """The pattern of a number in which `mark` can only be the decimal mark."""
    whole = rf"0\d*|\d{{4,}}|\d{{1,3}}(?:[{other}']\d{{3}})+"
    decimals = r"\d\d?|\d{4,}|\d+[eE][-+]?\d+"
    return rf"[-+]?(?:(?:{whole})?[{mark}]\d+|\d+[{mark}](?:{decimals}))"


def _count(scalar: pa.Scalar, pattern: str) -> int:
    return pc.count_substring_regex(scalar, pattern).as_py()
