"""A long file, cut anywhere, reads as it does whole."""

import numpy as np
import pytest

from features.errors import InputError
from features.tables import ReadOptions, opening, read_matrix, read_table, stream_table
from tests.features.tables.logs import rows_of
from tests.features.tables.plain import save, text_of


@pytest.fixture(autouse=True, params=[4099, 7001])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", request.param)


def long_rows(count=3000):
    return [["id", "x", "note"], *([f"c{at}", str(at), "fine"] for at in range(count))]


def gathered(tables, get):
    return [each for table in tables for each in get(table)]


@pytest.mark.parametrize("rows", [97, 1000, 20_000])
def test_broken_rows_keep_their_place(tmp_path, rows):
    content = long_rows()
    broken = {
        1: ["c0", "0"],
        700: ["c699", "6", "99", "x"],
        2000: ["c1999", "1", '"open'],
        3000: ["c2999", "2"],
    }
    broken |= {1500: ["c1499", "1", '"stray'], 1503: ["c1502", "1", 'x"', "y"]}
    for at, row in broken.items():
        content[at] = row
    tables = list(stream_table(save(tmp_path, text_of(content)[:-1]), rows=rows))
    assert all(len(table) == rows for table in tables[:-1])
    assert gathered(tables, lambda table: table.text("id")) == [row[0] for row in content[1:]]
    assert gathered(tables, lambda table: table.lines) == list(range(2, 3002))
    assert gathered(tables, lambda table: [table.lines[row] - 1 for row in table.errors]) == sorted(broken)
    expected = [np.nan if at + 1 in broken else at for at in range(3000)]
    np.testing.assert_array_equal(gathered(tables, lambda table: table.numbers("x")), expected)


def test_line_breaks_in_cells_and_empty_lines_anywhere(tmp_path):
    content = long_rows()
    for row in content[1:2000]:
        row[2] = '"one\ntwo, three\nfour"'
    content.insert(2500, [""])
    table = read_table(save(tmp_path, text_of(content)))
    assert table.numbers("x").tolist() == list(range(3000))
    assert table.text("note")[1998] == "one\ntwo, three\nfour"
    assert table.lines[-1] == text_of(content).count("\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_first_accent_far_down(tmp_path, encoding):
    content = long_rows()
    content[-1][2] = "Größe µ"
    assert read_table(save(tmp_path, text_of(content).encode(encoding))).text("note")[-1] == "Größe µ"


def test_a_decimal_comma_far_down_settles_the_first_rows(tmp_path):
    content = long_rows()
    content[1][1], content[2][1], content[-1][1] = "1,234", "1.234", "0,5"
    values, faults = next(stream_table(save(tmp_path, text_of(content, "\t")), rows=2)).numbers_and_faults(
        "x"
    )
    assert (values[0], list(faults)) == (1.234, [1])


@pytest.mark.parametrize(
    ("top", "separator", "names", "units"),
    [
        ("", ",", None, {}),
        ("# logger 2, rate 50 Hz, 3 channels, raw\n", "\t", None, {}),
        ("# a b c\n", " ", ["a", "b", "c"], {}),
        ("a;b;c\ns;N;m/s²\n", ";", ["a", "b", "c"], {"a": "s", "b": "N", "c": "m/s²"}),
    ],
)
def test_matrix(tmp_path, top, separator, names, units):
    values = np.random.default_rng(0).normal(size=(1000, 3))
    found = read_matrix(save(tmp_path, top + text_of([map(repr, row) for row in values.tolist()], separator)))
    assert found[:2] == (names, units)
    np.testing.assert_array_equal(found[2], values)


def test_matrix_with_gaps_and_with_a_cycle_in_each_row(tmp_path):
    values = read_matrix(save(tmp_path, "NaN,NaN\n1.5,\n,2\n"), ReadOptions())[2]
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1.5, np.nan], [np.nan, 2]])
    assert read_matrix(save(tmp_path, text_of([["1.5"] * 5001] * 2)))[2].shape == (2, 5001)


@pytest.mark.parametrize(
    ("last", "message"), [("1.25,2.5", "cut off"), ("1.25\n", "1 cell"), ("1.25,x\n", "`x` is not a number")]
)
def test_matrix_refuses_a_bad_row(tmp_path, last, message):
    with pytest.raises(InputError, match=f"row 2001.*{message}"):
        read_matrix(save(tmp_path, "1.25,2.50\n" * 2000 + last))


def test_a_long_block_with_odd_rows_reads_as_short_ones_do(tmp_path, monkeypatch):
    content = long_rows(6000)
    content[3000][2] = '"' + "line\n" * 50 + '"'
    content[4500] = ["id", "note", "x"]
    content[100] = ["c99", "99"]
    path = save(tmp_path, text_of(content))
    in_short_blocks = rows_of(stream_table(path))
    monkeypatch.setattr(opening, "BLOCK", 1 << 20)
    assert rows_of(stream_table(path)) == in_short_blocks
    assert len(in_short_blocks) == 5999
