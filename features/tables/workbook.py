"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from features.errors import InputError, NoRowsError
from features.tables.body import TextRow
from features.tables.cells import Marks, as_text, decide_marks, reads_either_way, shown_mark
from features.tables.header import HEAD_ROWS, find_body
from features.tables.names import did_you_mean, fold, listed, setting, shown
from features.tables.opening import MAX_SHEET_CELLS, MAX_WHOLE_FILE_MB, ReadOptions, check_size
from features.tables.table import Table

_BATCH = 5_000


def workbook_tables(path: Path, options: ReadOptions, max_columns: int) -> Iterator[Table]:
    """The rows of the chosen worksheet, a batch at a time."""
    check_size(path, path.stat().st_size)
    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _choose_sheet(book, path, options.worksheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} can't be read as a workbook ({error}). Save it as .xlsx with no password, or as CSV. "
            "If it is text, rename it to .csv."
        ) from None
    if sheet.height * sheet.width > MAX_SHEET_CELLS:
        raise InputError(f"{path} has more than {MAX_SHEET_CELLS:,} cells in one worksheet. Save it as CSV.")
    marks = decide_marks(shown_mark(_typed_as_text(sheet), "\t"), "\t", options.decimal)
    head = islice((row for row in _rows(sheet, marks) if row.filled), HEAD_ROWS + (options.header_row or 0))
    body, rows = find_body(str(path), list(head), options, max_columns), _rows(sheet, marks)
    body.marks = marks
    while batch := list(islice(rows, _BATCH)):
        yield body.table(batch)


def _rows(sheet: CalamineSheet, marks: Marks) -> Iterator[TextRow]:
    rows: Iterator[list] = sheet.iter_rows(preserve_errors=True)
    for line, cells in enumerate(rows, 1):
        yield TextRow(line, [_text(cell, marks) for cell in cells])


def _typed_as_text(sheet: CalamineSheet) -> Iterator[str]:
    """The cells that hold text, as blocks of tab-separated lines. Numbers among them show a decimal mark."""
    lines = ("\t".join(cell for cell in cells if isinstance(cell, str)) for cells in sheet.iter_rows())
    while batch := list(islice(lines, _BATCH)):
        yield "\n".join(batch)


def _text(cell: object, marks: Marks) -> str:
    """A stored number is never ambiguous, so it gets the decimal mark of those that were typed as text."""
    text = cell.value if isinstance(cell, CellError) else as_text(cell)
    if marks.point != "decimal" and isinstance(cell, float) and reads_either_way(text):
        return text.replace(".", ",")
    return text


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 5 * MAX_WHOLE_FILE_MB * 1e6:
                raise InputError(f"{path} unpacks to more than {5 * MAX_WHOLE_FILE_MB:,} MB. Save it as CSV.")


def _choose_sheet(book: CalamineWorkbook, path: Path, wanted: str | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is None:
        found = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    elif not (found := [name for name in names if fold(name) == fold(wanted)][:1]):
        hint = did_you_mean(wanted, names) or "."
        raise InputError(f"{path} has no worksheet {shown(wanted)}{hint} It has {listed(names)}.")
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in found]
    used = [sheet for sheet in sheets if sheet.height]
    # A cover sheet or a column of notes is no rival to a table.
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used
    if not tables:
        raise NoRowsError(path)
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the worksheets {listed([sheet.name for sheet in tables])}. "
            f"Choose one, as in {setting('worksheet', tables[0].name)}."
        )
    return tables[0]
