"""Broken and doubtful files get a message, and no row is lost or taken for something else."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from features.errors import InputError
from features.tables import ReadOptions, read_table, stream_table
from features.tables import opening as limits
from tests.features.tables.plain import HEADER, ROWS, assert_clean, read, save, text_of

BAD = {
    "empty": ("", "no rows"),
    "header alone": ("a,b\n", "no rows"),
    "header and empty rows": ("a,b\n,\n\n", "no rows"),
    "duplicate names": ("a,b, a\n1,2,3\n", "row 1: duplicate column name: columns 1 and 3"),
    "short row": ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3: the row has 2 cells where 3"),
    "short only row": ("a,b,c\n1,2\n", "row 2: the row has 2 cells where 3"),
    "short first row, no header": ("1,2\n1,2,3\n4,5,6\n", "row 1: the row has 2 cells"),
    "long row": ("a,b,c\n1,2,3\n4,5,5,\n6,7,8\n", "row 3: the row has 4 cells"),
    "unquoted decimal commas": ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2: the row has 4 cells"),
    "shifted into an empty column": ("a,b,\n1,2,\n3,4,5\n6,7,\n", "row 3: .*`5` in cell 3"),
    "open quote": ('a,b\n1,"x\n2,y\n', "row 2: a quote"),
    "cut in a number": ("a,b\n1,142.50\n2,98.25\n3,14", "row 4: .*cut off"),
    "cut in a word": ("a,b\n1,severe\n2,slight\n3,se", "row 4: .*cut off"),
    "cut at a separator": ("a,b\n1,2\n3,", "row 3: .*cut off"),
    "cut before a trailing separator": ("a,b,\n1,2,\n3,4,\n5,6", "row 4: .*cut off"),
    "zeros after a power cut": ("a,b\n1,2\n3,4\0\0\0", "row 3: .*not text"),
    "total": ("id,x\nc1,2\nc2,3\nTotal,5\n", "row 4: `Total` looks like a summary"),
    "word in the first row": ("1.5,OVER,ERR\n1,2,3\n4,5,6\n", "row 1 could be the header.*--header-row 1"),
    "word after a time stamp": ("08:00:01,OVER\n08:00:02,1\n08:00:03,2\n", "row 1 could be the header"),
    "one column or two": ("Ra\n1,5\n2,25\n3,5\n", "row 2: .*--decimal"),
    "not text": (b"\x81\x8d\x90a,b\n1,2\n", "--code-page"),
    "too many columns": ("x," * 5001 + "\n" + "1," * 5001 + "\n", "limit is 5,000"),
    "endless line": ("a" * 6_000_000, "line of over"),
}


@pytest.mark.parametrize("case", BAD)
def test_message_names_file_place_and_cause(tmp_path, case):
    content, message = BAD[case]
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods", "t.parquet", "t.isf", "t.json"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 and no more", b"\xd0\xcf\x11\xe0 and no more"])
def test_damaged_files_of_other_formats(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read(tmp_path, content, name)


def test_parquet_with_damaged_text(tmp_path):
    content = pd.DataFrame({"burn": ["severe"]}).to_parquet(compression=None)
    with pytest.raises(InputError, match="can't be read as Parquet"):
        read(tmp_path, content.replace(b"severe", b"sev\x84re"), "t.parquet")


def test_no_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "t.csv")
    with pytest.raises(InputError, match="it is a folder"):
        read_table(tmp_path)


def test_only_formats_that_cannot_stream_have_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_FILE_MB", 1e-5)
    assert_clean(read(tmp_path, text_of()))
    with pytest.raises(InputError, match="larger than"):
        read(tmp_path, text_of(), "t.isf")


@pytest.mark.parametrize("options", [{"code_page": "klingon"}, {"header_row": -1}, {"sheet": "a"}])
def test_bad_options(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


@pytest.mark.parametrize(
    "first", [["001", "", "", "", ""], ["c1", "NA", "n/a", "-", "A"], ["c1", "err", "fail", "bad", "severe"]]
)
def test_an_odd_first_row_is_data(tmp_path, first):
    table = read(tmp_path, text_of([HEADER, first, *ROWS]))
    assert (table.columns, len(table), table.units) == (HEADER, len(ROWS) + 1, {})


@pytest.mark.parametrize(
    ("content", "options", "columns", "rows"),
    [
        ("1,2.5\n3,4\n", {}, ["c1", "c2"], 2),
        ("x1,,\nx2,1,2\nx3,3,4\n", {}, ["c1", "c2", "c3"], 3),
        ("1,2\n3,4\n", {"columns": ("a", "b")}, ["a", "b"], 2),
        ("low,bad\nhigh,good\n", {"columns": ("a", "b")}, ["a", "b"], 2),
        ("x,y\n3,4\n", {"columns": ("a", "b")}, ["x", "y"], 1),
        ("Title\nwheel,burn\nA,none\nB,slight\n", {}, ["wheel", "burn"], 2),
        ("Rate,1000\nt,Fn\n0,1.5\n1,2.5\n", {}, ["t", "Fn"], 2),
        ("Rate,1000,Hz\nt,Fn,Ra\n0,1,2\n1,2,3\n", {}, ["t", "Fn", "Ra"], 2),
        ("id,a,b\nx,N,N\ny,1,2\nz,3,4\n", {}, ["id", "a", "b"], 3),
        ("t\n100,200\n1,2\n", {"header_row": 2}, ["100", "200"], 1),
        ("a,b\n1,2\n", {"header_row": 0}, ["c1", "c2"], 2),
        ("Ra [um]\n0.5\n0.7\n", {}, ["Ra [um]"], 2),
        ("Ra\n0,5\n0,7\n", {"decimal": ","}, ["Ra"], 2),
        ("a b\n0,5 1,5\n0,7 2\n", {}, ["a", "b"], 2),
        ("1,5;2,5\n3,5;4,5\n", {}, ["c1", "c2"], 2),
        ("id,rules\n1,R1;R2;R3\n2,R1;R4;R5\n", {}, ["id", "rules"], 2),
        ("a,b\n1,0.45\n2,0.5\n3,0.61\n4,7", {}, ["a", "b"], 4),
        ('id,wheel\n1,5" A\n2,6" B\n', {}, ["id", "wheel"], 2),
    ],
)
def test_small_layouts(tmp_path, content, options, columns, rows):
    table = read(tmp_path, content, **options)
    assert (table.columns, len(table)) == (columns, rows)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*',,;\t "\n\n\n#a1', "1,5", "2.5", "[N]", "NA", "\0", "é"]), max_size=25))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, pieces):
    path = save(tmp_path_factory.getbasetemp(), "".join(pieces))
    try:
        tables = list(stream_table(path))
    except InputError as error:
        assert path.name in str(error)
    else:
        assert all(len(table.text(name)) == len(table) > 0 for table in tables for name in table.columns)


@pytest.mark.parametrize("cell", ["(0.012)", "0.012-"])
def test_negative_numbers_as_bookkeepers_write_them_are_no_categories(tmp_path, cell):
    with pytest.raises(InputError, match="minus sign in front"):
        read(tmp_path, f"a,b\n1,{cell}\n2,{cell}\n").kind("b")
