"""Compressed text, our own CSV, and the ways in which Parquet is stored."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from features.errors import InputError
from features.tables import is_parquet_folder, read_table
from features.tables import opening as limits
from tests.features.tables.plain import assert_clean, read, save, text_of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_compressed_text(tmp_path, encoding):
    assert_clean(read(tmp_path, gzip.compress(text_of().encode(encoding)), "t.csv.gz"))


def test_a_compressed_file_that_is_cut_off_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"t\.csv\.gz can't be unpacked"):
        read(tmp_path, gzip.compress(text_of().encode())[:-20], "t.csv.gz")


def test_the_size_limit_holds_for_the_unpacked_text(tmp_path, monkeypatch):
    content = gzip.compress(b'[{"a": 1}]' + b" " * 20_000)
    assert read(tmp_path, content, "t.json.gz").columns == ["a"]
    monkeypatch.setattr(limits, "MAX_WHOLE_FILE_MB", 0.01)
    with pytest.raises(InputError, match="larger than"):
        read(tmp_path, content, "t.json.gz")


def test_the_apostrophe_before_a_would_be_formula_is_no_part_of_the_cell(tmp_path):
    table = read(tmp_path, "cycle,Fn\n'-2131929478/A,1\n'=1+1,2\n''-7,3\n'a,4\nb'-,5\n")
    assert list(table.text("cycle")) == ["-2131929478/A", "=1+1", "'-7", "'a", "b'-"]


@pytest.mark.parametrize("ids", [pd.RangeIndex(3001, 3007, 2), pd.Index([3001, 3003, 3005])])
def test_ids_kept_as_an_index(tmp_path, ids):
    table = read(tmp_path, pd.DataFrame({"Fn": [1, 2, 3]}, ids.rename("part")).to_parquet(), "t.parquet")
    assert list(table.text("part")) == ["3001", "3003", "3005"]


def test_text_stored_as_bytes(tmp_path):
    words = pa.array([b"severe", "süß".encode(), None])
    columns = {
        "a": words,
        "b": words.dictionary_encode(),
        "c": pa.array([b"7\0", b"08", b"\xff9"], pa.binary(2)),
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert list(table.text("a")) == list(table.text("b")) == ["severe", "süß", ""]
    assert list(table.text("c")) == ["7", "08", "\\xff9"]


def test_a_partitioned_folder_is_one_table(tmp_path):
    frame = pd.DataFrame({"Fn": [1.5, 2.5, 3.5], "line": ["007", "007", "a/b"], "shift": ["A", "B", None]})
    frame.to_parquet(tmp_path / "log", partition_cols=["line", "shift"])
    table = read_table(tmp_path / "log")
    assert [list(table.text(name)) for name in frame] == [
        ["1.5", "2.5", "3.5"],
        ["007", "007", "a/b"],
        ["A", "B", ""],
    ]
    assert list(table.row_numbers) == [1, 2, 3]
    part = next((tmp_path / "log" / "line=007" / "shift=B").iterdir())
    assert read_table(part).columns == ["Fn", "line", "shift"]


def test_the_parts_of_a_folder_may_differ(tmp_path):
    save(tmp_path, "", "_SUCCESS")
    pd.DataFrame({"Fn": [1]}).to_parquet(tmp_path / "part-2.parquet")
    pd.DataFrame({"Ft": [7.0], "Fn": [0.1]}).to_parquet(tmp_path / "part-10.parquet")
    np.testing.assert_array_equal(read_table(tmp_path).matrix(), [[1, np.nan], [0.1, 7]])


def test_a_folder_of_recordings_is_not_one_table(tmp_path):
    pd.DataFrame({"Fn": [1]}).to_parquet(tmp_path / "cycle-1.parquet")
    assert not is_parquet_folder(tmp_path)
