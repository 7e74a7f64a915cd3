"""Splitting a block of text at Arrow's speed, where Arrow is sure to find the cells that `rows` would."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from features.tables.dialect import BLANKS
from features.tables.rows import is_damaged


def split_regular(block: str, separator: str, width: int) -> pa.Table | None:
    """The cells of a block in which every line is one row of `width` cells, or blank. None for any other."""
    if not block or is_damaged(block):
        return None
    if '"' in block and not _is_plainly_quoted(block, separator):
        return None
    if separator == BLANKS:
        block = "".join(" ".join(line.split()) + "\n" for line in block.removesuffix("\n").split("\n"))
    data = block.encode()
    keys = [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None


def _is_plainly_quoted(block: str, separator: str) -> bool:
    """Whether all quotes enclose whole cells on one line."""
    if separator == BLANKS:
        return False
    escaped = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{escaped}]*)'
    return pc.match_substring_regex(pa.scalar(block), f"^{cell}(?:[\\n{escaped}]{cell})*$").as_py()
