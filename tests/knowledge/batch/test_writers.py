import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from knowledge import InputError
from knowledge.batch import writers
from knowledge.batch.writers import TABLE_FORMATS, write_frames
from tests.knowledge.batch.line import read

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
PLAIN = [
    "007",
    "-5",
    "+1.5e-3",
    "-",
    "++",
    "Ra [µm]",
    'a "b", c',
    "two\nlines",
    "NA",
    "<r><t>x</t></r>",
    "a@b",
]
TEXTS = [*FORMULAS, *PLAIN, "\x1b[2J"]


def frames():
    frame = pd.DataFrame({"cycle": TEXTS, "=µm": np.linspace(-1, 1, len(TEXTS)) / 3, "verdict": "stop"})
    frame.loc[1, "=µm"] = np.nan
    return [frame[:5], frame[5:5], frame[5:]]


def test_csv_keeps_formulas_from_running_and_numbers_exact(tmp_path):
    write_frames(frames(), tmp_path / "t.csv")
    rows = read(tmp_path / "t.csv")
    assert rows["cycle"].tolist() == [*(f"'{text}" for text in FORMULAS), *PLAIN, "\\x1b[2J"]
    np.testing.assert_array_equal([float(cell or "nan") for cell in rows["'=µm"]], pd.concat(frames())["=µm"])
    write_frames(frames(), stream := io.StringIO())
    assert (tmp_path / "t.csv").read_bytes() == stream.getvalue().encode("utf-8-sig")


def test_parquet_and_json_lines_carry_text_exactly(tmp_path):
    write_frames(frames(), tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), pd.concat(frames()))
    write_frames(frames(), tmp_path / "t.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "t.jsonl").read_bytes().splitlines()]
    assert [line["cycle"] for line in lines] == TEXTS
    assert [line["=µm"] for line in lines[:2]] == [-1 / 3, None]


def test_a_workbook_has_text_a_frozen_header_and_marked_verdicts(tmp_path):
    write_frames(frames(), tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [cell.value for cell in sheet["A"][1:-1]] == TEXTS[:-1]
    assert {cell.data_type for cell in (*sheet["A"], *sheet[1])} == {"s"}
    assert (sheet["B2"].value, sheet["B3"].value) == (pytest.approx(-1 / 3), None)
    assert sheet.freeze_panes == "B2" and sheet["C2"].fill.fgColor.rgb == "FFC0282D"


def test_rows_beyond_a_sheet_go_on_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "SHEET_ROWS", 4)
    write_frames([pd.DataFrame({"n": range(8)}), pd.DataFrame({"n": [8]})], tmp_path / "t.xlsx")
    sheets = pd.read_excel(tmp_path / "t.xlsx", sheet_name=None, engine="openpyxl")
    assert [sheet["n"].tolist() for sheet in sheets.values()] == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]


@pytest.mark.parametrize("suffix", TABLE_FORMATS)
def test_an_interrupted_output_leaves_the_earlier_one(tmp_path, suffix):
    def interrupted():
        yield from frames()
        raise KeyboardInterrupt

    (output := tmp_path / f"t{suffix}").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_frames(interrupted(), output)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "earlier"


def test_an_output_that_cannot_be_replaced_is_named(tmp_path, monkeypatch):
    def refusing(path, target):
        raise PermissionError(13, "Permission denied", str(path), None, str(target))

    monkeypatch.setattr("pathlib.Path.replace", refusing)
    with pytest.raises(InputError, match=r"out\.csv can't be written: Permission denied"):
        write_frames([pd.DataFrame({"a": [1]})], tmp_path / "out.csv")
