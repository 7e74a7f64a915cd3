"""Numbers, missing values and names."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.errors import InputError
from features.tables import Table, did_you_mean, fold, is_missing
from features.tables.cells import Marks, parse_number, parse_numbers
from tests.features.tables.plain import assert_clean, read, text_of

MARKS = [Marks(), Marks("unknown", "decimal"), Marks("thousands", "decimal"), Marks("decimal", "thousands")]


def column(tmp_path, cells, separator=";", **options):
    return read(tmp_path, text_of([["id", "x"], *(["c", cell] for cell in cells)], separator), **options)


def test_numbers_are_correctly_rounded():
    random = np.random.default_rng(0)
    parts = random.integers([-9999, 0, 0, -300], [9999, 10**18, 10**6, 300], size=(5000, 4))
    cells = [f"{whole}.{digits}{more}e{exponent}" for whole, digits, more, exponent in parts]
    cells += ["9007199254740993", "2.2250738585072011e-308", "0.1000000000000000055511151231257827"]
    expected = [float(cell) for cell in cells]
    assert parse_numbers(pa.array(cells), Marks())[0].tolist() == expected
    commas = [cell.replace(".", ",") for cell in cells]
    assert parse_numbers(pa.array(commas), MARKS[1])[0].tolist() == expected


ODD = st.sampled_from(["1,234", "1.234", "1.234,5", "inf", "nan", "nan(1)", "1e999", "0x1", "NA", None])


@given(st.lists(st.text("0123456789.,-+e ", max_size=7) | ODD, min_size=1), st.sampled_from(MARKS))
def test_a_cell_means_the_same_among_any_neighbours(cells, marks):
    values, faults = parse_numbers(pa.array(cells, pa.string()), marks)
    for row, cell in enumerate(cells):
        np.testing.assert_equal(faults.get(row, values[row]), parse_number(cell or "", marks))
    assert np.isnan(values[list(faults)]).all()


def test_spellings_of_missing(tmp_path):
    spellings = ["", " ", "NA", "n/a", "NaN", "null", "None", "?", "-", "—", "#N/A"]
    table = column(tmp_path, ["1.5", *spellings])
    assert table.kind("x") == "number"
    assert np.isnan(table.numbers("x")[1:]).all()
    assert all(map(is_missing, spellings)) and not is_missing("0")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.234,5", "1 234,5", "1\u202f234"], {}, [1234.5, 1234.5, 1234]),
        (["1,234.5", "1'234.5", "1,234,567"], {}, [1234.5, 1234.5, 1234567]),
        (["1.234", "2.5", "3.5", "4,5"], {}, [1.234, 2.5, 3.5, 4.5]),
        (["1,234", "1.234"], {"decimal": ","}, [1.234, 1234]),
        (["1,234", "1.234"], {"decimal": "."}, [1234, 1.234]),
    ],
)
def test_decimal_marks(tmp_path, cells, options, expected):
    assert column(tmp_path, cells, **options).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["7", "1,234"], {}),
        (["950", "1.234"], {}),
        (["0,5", "1.234"], {}),
        (["0.5", "1,234"], {}),
        (["0.5", "1.234"], {"decimal": ","}),
        (["0,5", "1,234"], {"decimal": "."}),
    ],
)
def test_ambiguous_numbers_are_not_guessed(tmp_path, cells, options):
    with pytest.raises(InputError, match=r"t\.csv, row 3, column `x`: .* could be 1\.234 or 1234.*--decimal"):
        column(tmp_path, cells, **options).kind("x")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "broken", "4"], "row 4, column `x`: `broken` is not a number"),
        (["1", "-inf"], "row 3, column `x`: `-inf` is infinite"),
        (["1", "1e999"], "infinite"),
        (["12 N", "14.5 N", "9 N"], "A unit belongs in the header"),
    ],
)
def test_a_number_column_never_turns_into_categories(tmp_path, cells, message):
    table = column(tmp_path, cells)
    for ask in (table.kind, table.numbers):
        with pytest.raises(InputError, match=message):
            ask("x")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["a", "b", "3"], "text"),
        (["01.02.2024", "2024-02-01", "12:30"], "text"),
        (["None", "slight"], "text"),
        (["", "NA"], "empty"),
    ],
)
def test_kinds(tmp_path, cells, kind):
    assert column(tmp_path, cells).kind("x") == kind


def named(*names, **units):
    return Table.from_frame(pd.DataFrame([range(len(names))], columns=list(names)), "f", units)


@pytest.mark.parametrize(
    ("table", "name", "found"),
    [
        (named("F", "f"), "f", "f"),
        (named("Wheel  Speed"), " wheel speed", "Wheel  Speed"),
        (named("Fn [N]"), "fn", "Fn [N]"),
        (named("Fn"), "Fn [N]", "Fn"),
        (named("Ra (um)"), "Ra [µm]", "Ra (um)"),
        (named("Fn [kN]", "Fn [N]"), "FN[n]", "Fn [N]"),
        (named("Fn [kN]"), "Fn [N]", None),
        (named("P [MW]"), "P [mW]", None),
        (named("Fn", Fn="kN"), "Fn [N]", None),
        (named("Fn (max)"), "Fn", None),
    ],
)
def test_find(table, name, found):
    assert table.find(name) == found


def test_messages_about_names():
    with pytest.raises(InputError, match="could mean any of"):
        named("Fn [N]", "Fn [kN]").find("Fn")
    with pytest.raises(InputError, match=r"did you mean `Fn \[N\]`\? Its columns are `Fn \[N\]`, `Ra`"):
        named("Fn [N]", "Ra").require("Fm")
    with pytest.raises(InputError, match="is in `kN`, not `N`"):
        named("Fn [kN]").require("Fn [N]")
    assert did_you_mean("coolant", ["Fn"]) == ""
    assert fold(" Ｓlight\u00a0 BURN\u200b") == "slight burn"


def test_from_frame():
    frame = pd.DataFrame({"id": [2**60 + 1, 7], "x": [3.0, np.nan], "y": [0.1, np.inf], "c": [" a ", None]})
    table = Table.from_frame(frame, "f", errors={1: "why"}, notes={(1, "x"): "flat"})
    assert [list(table.text(name)) for name in ("id", "x", "c")] == [
        [str(2**60 + 1), "7"],
        ["3", ""],
        ["a", ""],
    ]
    assert list(table.numbers_and_faults("y")[1]) == [1]
    assert (table.errors, table.notes, table.place(1)) == ({1: "why"}, {(1, "x"): "flat"}, "f, row 2")


def test_a_table_can_be_sent_to_another_process_and_is_not_changed_through_its_numbers(tmp_path):
    table = read(tmp_path, text_of())
    table.numbers("speed")[:] = 0
    assert_clean(pickle.loads(pickle.dumps(table)))
