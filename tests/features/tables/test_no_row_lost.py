"""Every row of data ends as a row under its own header, or as a named error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.errors import InputError
from features.tables import opening, read_table, stream_table
from tests.features.tables.logs import logs, rows_of
from tests.features.tables.plain import read, save
from tests.features.tables.test_real_files import workbook


def streamed(folder, content):
    (table,) = stream_table(save(folder, content))
    return table


@settings(max_examples=120)
@given(logs(), st.sampled_from([200, 1 << 20]))
def test_every_row_is_read_or_named(tmp_path_factory, log, block):
    path = save(tmp_path_factory.getbasetemp(), log.text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "BLOCK", block)
        found = rows_of(stream_table(path, rows=5))
    assert {line: cells for line, (_, cells) in found.items()} == log.rows


@pytest.mark.parametrize("rows_between", [2, 3000])
@pytest.mark.parametrize("header", ["id,Ft,Fn", "ID, ft [N] , FN", "\ufeffid,Ft,Fn", "id,Ft,Fn\n,N,N"])
def test_rows_are_read_under_their_own_header(tmp_path, monkeypatch, header, rows_between):
    monkeypatch.setattr(opening, "BLOCK", 4099)
    text = "id,Fn [N],Ft [N]\n" + "a,1.5,2\n" * rows_between + f"{header}\n" + "b,2,1.5\n" * rows_between
    table = read(tmp_path, text)
    assert table.columns == ["id", "Fn [N]", "Ft [N]"]
    assert table.numbers("Fn").tolist() == [1.5] * 2 * rows_between


def test_a_header_that_changes_in_a_workbook(tmp_path):
    rows = [["id", "Fn"], ["a", 1], ["id", "Ft", "Fn"], ["b", 5, 2]]
    table = read_table(workbook(tmp_path, {"Data": rows}))
    np.testing.assert_array_equal([table.numbers("Fn"), table.numbers("Ft")], [[1, 2], [np.nan, 5]])


def test_a_header_repeated_in_a_table_of_words(tmp_path):
    table = read(tmp_path, "wheel,burn\nA,none\nburn,wheel\nsevere,B\n")
    assert list(table.text("burn")) == ["none", "severe"]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("id,Fn [kN],Ft [N]", "row 4 gives `Fn [N]` in `kN`"),
        ("id,Fn,Ft\n,daN,N", "row 5 gives `Fn [N]` in `daN`"),
        ("id,Fn,Fn", "has a name twice"),
        ("Teil,Kraft,Moment", "header of another table"),
    ],
)
def test_rows_under_an_unusable_header_are_errors(tmp_path, header, cause):
    table = streamed(tmp_path, f"id,Fn [N],Ft [N]\na,1,2\nb,1,2\n{header}\nc,1,2\nid,Fn,Ft\nd,3,4\n")
    assert cause in table.errors[list(table.text("id")).index("c")]
    assert table.numbers("Fn")[-1] == 3


@pytest.mark.parametrize("above", ["p01,1.5,2,3\np02,2.5,2,3\n", "p01,1.5,2,3,7\np02,2.5,2,3,7\n"])
def test_data_above_the_header_is_named(tmp_path, above):
    table = streamed(tmp_path, above + "id,Fn,Ft,ae\n" + "p03,1,2,3\n" * 4)
    assert (list(table.text("id")[:3]), list(table.errors)) == (["p01", "p02", "p03"], [0, 1])
    assert "above the header" in table.errors[0]


@pytest.mark.parametrize(
    ("row", "units", "count"),
    [
        (",daN,daN", {"Fn": "daN", "Ft": "daN"}, 2),
        (",kilopond,", {"Fn": "kilopond"}, 3),
        ("A,,", {"id": "A"}, 3),
        (",ERR,#DIV/0!", {}, 3),
        ("unit7,,", {}, 3),
    ],
)
def test_a_row_that_may_hold_units_or_a_cycle_is_both(tmp_path, row, units, count):
    table = read(tmp_path, f"id,Fn,Ft\n{row}\n1,1.5,2\n2,2.5,3\n")
    assert (table.units, len(table)) == (units, count)
    if "Fn" in units:
        with pytest.raises(InputError, match=f"is in `{units['Fn']}`, not `N`"):
            table.require("Fn [N]")


@pytest.mark.parametrize("last", ["5,6", "5,6,7"])
def test_a_row_of_empty_cells_keeps_its_number(tmp_path, last):
    table = streamed(tmp_path, f"a,b\n1,2\n,\n\n3,4\n{last}\n")
    assert list(table.row_numbers) == [1, 3, 4]


SAMPLES = "".join(f"0.00{at},1.5,{at}\n" for at in range(9))


@pytest.mark.parametrize(
    ("top", "notes"),
    [
        ("# t,Fn,vib\n", 0),
        ("% t,Fn,vib\n", 0),
        (";Rate,1000\n;t,Fn,vib\n", 1),
        ("# logger, v2, raw\n# t,Fn,vib\n", 1),
        ("t,Fn,vib\n-----------\n", 0),
        ("======\nt,Fn,vib\ns,N,g\n[Data]\n", 1),
        ("Model,X1\nUnits,V,V\nScale,0.5,1\nLabel,,\nt,Fn,vib\n", 4),
        ("Model,X1\nSource,Fn,vib\nScale,0.5,1\nt,Fn,vib\n", 3),
        ("t,vib,Fn\nt,Fn,vib\n", 1),
        ("Channel,1\nUnit,V\nGain,2\nRange,-10,10\n" * 2 + "t,Fn,vib\n", 8),
        ("a note on the run\n" * 120 + "t,Fn,vib\n", 120),
    ],
)
def test_notes_are_told_from_the_header(tmp_path, top, notes):
    table = read(tmp_path, top + SAMPLES * 9)
    assert (table.columns, len(table), len(table.preamble)) == (["t", "Fn", "vib"], 81, notes)


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("Sample rate,1000\n", "1.5,2\n"),
        ("Model,X1\nRate,1000\n", "1.5,2,3\n"),
        ("# fs=1000\n", "1.5 2\n"),
        ("# fs=1000\n", "1.5\n"),
    ],
)
def test_notes_above_rows_without_a_header(tmp_path, top, row):
    table = read(tmp_path, top + row * 8)
    assert (table.has_header, len(table), len(table.preamble)) == (False, 8, top.count("\n"))


def test_a_units_row_without_its_header_holds_for_the_rows_below(tmp_path):
    table = streamed(tmp_path, "t,Fn,vib\ns,N,g\n1,2,3\ns,N,g\n2,2,3\ns,kN,g\n3,2,3\n")
    assert (list(table.lines), list(table.errors)) == ([3, 5, 6, 7], [2, 3])
    assert "row 6 gives `Fn` in `kN`" in table.errors[3]


def test_rows_that_were_written_with_another_separator_are_named(tmp_path):
    table = streamed(tmp_path, "id,Fn,Ft\n1,2.5,3\nid;Fn;Ft\n" + "2;2.5;3\n" * 4)
    assert (list(table.lines), list(table.errors)) == ([2, 4, 5, 6, 7], [0])


@pytest.mark.parametrize(
    "text", ["A,B,C,grade\nA,B,C,good\nB,A,C,bad\nA,B,,\n", "A,B,x,y\nA,B,1,2\nB,A,,\nB,A,3,4\n"]
)
def test_values_that_equal_names_make_no_header(tmp_path, text):
    assert list(read(tmp_path, text).lines) == [2, 3, 4]


@pytest.mark.parametrize(
    "top",
    [
        "Abtastrate;1,0 kHz\nFn;vib",
        "Units;Units\nFn;vib",
        "Operator:;Bob\nFn;vib",
        "Operator;Bob\nFn [N];vib",
    ],
)
def test_a_note_as_wide_as_the_header_directly_above_it(tmp_path, top):
    table = read(tmp_path, f"{top}\n" + "10,5;-1,25\n" * 4)
    assert (table.numbers("Fn").tolist(), len(table.preamble)) == ([10.5] * 4, 1)


@pytest.mark.parametrize(
    "top",
    [
        '"TOA5","G4","CR1000X","1234","Fast"\nt,Fn,vib\nTS,N,g\n,Smp,Smp\n',
        "t,Fn,vib\ntime since start,normal force,at the spindle\ns,N,g\n",
        "t,Fn,vib\nUnit,N,g\nGain,2,1\nType,float,float\n",
        "#group,false,false\n#datatype,double,double\nt,Fn,vib\ns,N,g\n",
    ],
)
def test_a_header_of_several_rows_even_where_it_comes_again(tmp_path, top):
    table = read(tmp_path, (top + SAMPLES * 3) * 2 + "//END\n")
    assert (table.columns, table.units["Fn"], len(table)) == (["t", "Fn", "vib"], "N", 54)


@pytest.mark.parametrize("top", ["t,Fn,Fn,vib,vib\n,min,max,min,max\n", "t,Fn,,vib,\n,min,max,min,max\n"])
def test_names_that_repeat_are_joined_with_the_words_above_and_below(tmp_path, top):
    table = read(tmp_path, top + "1,2,3,4,5\n" * 5)
    assert (table.columns, len(table)) == (["t", "Fn min", "Fn max", "vib min", "vib max"], 5)


@pytest.mark.parametrize(
    "top", ["Units,V,V,V\nDate,2026-03-01\n", "Report,line four,March,shift B\n\n", "Probe,10X,10X,10X\n"]
)
def test_notes_above_a_table_whose_rows_begin_with_words(tmp_path, top):
    table = read(tmp_path, top + "wheel,Fn,offset,burn\nA,OVER,fail,none\n" + "A,1.5,2,none\n" * 4)
    assert (table.columns, len(table)) == (["wheel", "Fn", "offset", "burn"], 5)


def test_an_end_marker_with_all_its_separators_is_no_row(tmp_path):
    assert len(read(tmp_path, "t,Fn,vib\n" + SAMPLES + "END,,\n")) == 9


@pytest.mark.parametrize("top", ["Machine,G4\n", "Date,2026-03-01\n", "Units,V\n-----\nSource,CH0\n"])
def test_a_note_as_wide_as_the_table_directly_above_the_header(tmp_path, top):
    table = read(tmp_path, top + "Fn,vib\nN,g\n" + "1.5,2.5\n" * 4)
    assert (table.units, len(table)) == ({"Fn": "N", "vib": "g"}, 4)


def test_a_first_cycle_without_an_id_or_a_number_is_no_description(tmp_path):
    table = read(tmp_path, "part,Fn,Ft,burn\n,not read,not read,severe\n" + "P10,1.5,2,severe\n" * 4)
    assert len(table) == 5


def test_timed_rows_above_a_header_in_another_order_are_named(tmp_path):
    with pytest.raises(InputError, match="row 1: the row looks like data"):
        read(tmp_path, "2026-03-01 08:00,1.5,2\nFt,Fn,time\n" + "2,1.5,2026-03-01 08:01\n" * 4)


@pytest.mark.parametrize("top", ["Line 4,shift,report\n\n", "1,2,3\n"])
def test_a_very_wide_broken_row_does_not_hide_the_header(tmp_path, top):
    path = tmp_path / "cycles.csv"
    path.write_text(top + "cycle,Fn,vib\n" + "1,2.5,3\n" * 20 + "9," * 60 + "\n", encoding="utf-8")
    table = next(stream_table(path))
    assert table.columns == ["cycle", "Fn", "vib"] and len(table) - len(table.errors) == 20
