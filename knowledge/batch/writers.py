"""Any table to a file, a frame at a time. Text stays text in each format."""

import codecs
import json
import math
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knowledge.base.errors import InputError
from knowledge.base.files import replacing
from knowledge.base.wording import printable

TABLE_FORMATS = (".csv", ".parquet", ".xlsx", ".jsonl")
SHEET_ROWS = 1_048_575
"""All that Excel holds below a header. More rows go on to another sheet."""

_BATCH_ROWS = 10_000
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_FORMULA = r"^'*[\s\pZ]*[-+=@＝＋－＠]"
_HARMLESS = r"^([-+]+|[-+](\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?)$"
_VERDICT_CELLS = {
    "ok": {"font_color": "#1B5E3A", "bg_color": "#DDF1E4"},
    "check": {"font_color": "#6B4A00", "bg_color": "#FFE9A8"},
    "stop": {"font_color": "#FFFFFF", "bg_color": "#C0282D", "bold": True},
    "error": {"font_color": "#FFFFFF", "bg_color": "#6A4C9C"},
}


def write_frames(frames: Iterable[pd.DataFrame], output: Path | TextIO) -> None:
    """Frames with the same columns as one table. A file appears whole or not at all; a stream gets CSV."""
    if not isinstance(output, Path):
        for text in _csv(frames):
            output.write(text.decode())
        output.flush()
        return
    suffix = require_format(output, TABLE_FORMATS)
    # The long work goes to a file without a name, of which even a killed process leaves nothing.
    with replacing(output) as partial, TemporaryFile(dir=output.parent) as nameless:
        if suffix == ".parquet":
            _write_parquet(frames, nameless)
        elif suffix == ".xlsx":
            _write_workbook(iter(frames), nameless)
        elif suffix == ".csv":
            # Without the mark, Excel reads UTF-8 in the code page of the machine.
            nameless.writelines(chain([codecs.BOM_UTF8], _csv(frames)))
        else:
            nameless.writelines(json_line(record).encode() for frame in frames for record in records(frame))
        nameless.seek(0)
        with partial.open("wb") as file:
            shutil.copyfileobj(nameless, file)
            file.flush()
            os.fsync(file.fileno())


def require_format(output: Path, suffixes: Collection[str]) -> str:
    """The suffix of an output. A folder, or a suffix that is not among `suffixes`, is refused."""
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file, such as {output / 'verdicts.csv'}.")
    if (suffix := output.suffix.lower()) not in suffixes:
        endings = ", ".join(suffixes)
        raise InputError(f"{output}: the name must end in one of {endings}, which sets the format.")
    return suffix


def records(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The rows in plain types, with None for a number that is missing or that JSON can't hold."""
    names = list(map(str, frame.columns.tolist()))
    for row in frame.to_numpy(object, na_value=None).tolist():
        cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        yield dict(zip(names, cells, strict=True))


def json_line(record: dict[str, Any]) -> str:
    """A record as a line of JSON. It is ASCII, so that every reader and every way of splitting lines agrees on it."""
    return json.dumps(record) + "\n"


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table([pa.array(c, from_pandas=True) for _, c in frame.items()], names=list(map(str, frame)))


def _write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    from pyarrow import parquet

    tables = map(_arrow, frames)
    held = [next(tables, pa.table({}))]
    # A dictionary only pays for text; for measured numbers it is built and then thrown away.
    texts = [each.name for each in held[0].schema if not pa.types.is_floating(each.type)]
    with parquet.ParquetWriter(file, held[0].schema, use_dictionary=texts) as writer:
        for table in tables:
            # Recordings come one at a time, and a row group for each would make a large, slow file.
            if len(held) >= 1000 or sum(map(len, held)) >= _BATCH_ROWS:
                writer.write_table(pa.concat_tables(held))
                held = []
            held.append(table.cast(writer.schema))
        writer.write_table(pa.concat_tables(held))


def _csv(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for position, table in enumerate(map(_arrow, frames)):
        if position == 0:
            yield ",".join(_csv_text(pa.array(table.column_names, pa.string())).to_pylist()).encode() + b"\n"
        for batch in filter(len, table.to_batches(_BATCH_ROWS)):
            lines = pc.binary_join_element_wise(*map(_csv_cells, batch.columns), ",")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            yield text[0].as_buffer().to_pybytes() + b"\n"


def _csv_cells(column: pa.Array) -> pa.Array:
    cells = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    coded = cells.dictionary_encode()
    return _csv_text(coded.dictionary).take(coded.indices)


def _csv_text(cells: pa.Array) -> pa.Array:
    """Quoted where need be, with control characters spelled out and an apostrophe before a would-be formula."""
    if pc.any(is_odd := pc.match_substring_regex(cells, _CONTROL)).as_py():
        cells = pc.if_else(is_odd, pa.array(map(printable, cells.to_pylist())), cells)
    if pc.any(formula := pc.match_substring_regex(cells, _FORMULA)).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(cells, _HARMLESS))
        cells = pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",;\t\n]'), quoted, cells)


def _write_workbook(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    """A row at a time, with a frozen header and marked verdicts."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    first = next(frames, pd.DataFrame())
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        marks = {("verdict", verdict): book.add_format(style) for verdict, style in _VERDICT_CELLS.items()}
        sheet, row = _new_sheet(book, "cycles", first), 1
        for record in chain.from_iterable(map(records, chain([first], frames))):
            if row > SHEET_ROWS:
                sheet, row = _new_sheet(book, f"cycles {len(book.worksheets()) + 1}", first), 1
            for column, (name, cell) in enumerate(record.items()):
                if isinstance(cell, int | float):
                    sheet.write(row, column, cell)
                elif cell:
                    _write_text(sheet, row, column, str(cell), marks.get((name, cell)))
            row += 1
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _new_sheet(book: Any, title: str, sample: pd.DataFrame) -> Any:
    sheet = book.add_worksheet(title)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, SHEET_ROWS, max(len(sample.columns) - 1, 0))
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#EEF1F4"})
    for column, (name, cells) in enumerate(sample.head(200).items()):
        longest = 10 if cells.dtype.kind == "f" else max((len(str(cell)) for cell in cells), default=0)
        sheet.set_column(column, column, min(max(longest, len(str(name)) + 2) + 2, 90))
        _write_text(sheet, 0, column, str(name), heading)
    return sheet


def _write_text(sheet: Any, row: int, column: int, text: str, style: object) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy this into the file as XML. In pieces it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)
