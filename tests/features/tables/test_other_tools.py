""".isf and ruleLearn tables."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.errors import InputError
from features.tables import Declaration, ReadOptions, Table, format_isf, parse_attributes, read_table
from features.tables.other_tools import parse_isf
from tests.features.tables.plain import read, save

ISF = """**ATTRIBUTES
- id: (nominal), description
+ wheel speed: (continuous)
- spare: (integer)
+ burn: [severe, slight burn, None]
decision: burn

**PREFERENCES
Wheel Speed: cost
burn: gain

**EXAMPLES
007\t1.234\t1\tNone
008, ?, 2, slight burn
009 3 3 Severe
**END
"""
DECLARED = {
    "id": Declaration("id", "none", ()),
    "wheel speed": Declaration("condition", "cost", ()),
    "spare": Declaration("ignored", "none", ()),
    "burn": Declaration("decision", "gain", ("severe", "slight burn", "None")),
}
ATTRIBUTES = [
    {"name": "id", "identifierType": "text"},
    {"name": "wheel speed", "valueType": "real", "preferenceType": "COST"},
    {"name": "spare", "valueType": "integer", "active": False},
    {"name": "burn", "valueType": "enumeration", "type": "decision", "preferenceType": "gain"}
    | {"domain": ["severe", "slight burn", "None"]},
]
CASES = [["007", 1.234, 1, "None"], ["008", "?", 2, "slight burn"], ["009", 3, 3, "severe"]]


def assert_the_example(table):
    assert table.declared == DECLARED
    assert list(table.text("id")) == ["007", "008", "009"]
    assert list(table.text("burn")) == ["None", "slight burn", "severe"]
    np.testing.assert_array_equal(table.numbers("wheel speed"), [1.234, np.nan, 3])


@pytest.mark.parametrize(
    "content", [ISF, ISF.replace("**END\n", ""), ISF.replace("\n", "\r\n").encode("utf-16")]
)
def test_isf(tmp_path, content):
    assert_the_example(read(tmp_path, content, "t.isf"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("decision: burn", "decision: brun", "line 6: the decision `brun` .* did you mean `burn`"),
        ("Severe", "awful", "row 15: `awful` is not among"),
        ("009 3 3", "009 3", "row 15: the row has 3 cells"),
        ("- spare", "- id", "line 4: `id` is declared twice"),
        ("burn: gain", "burn: up", "line 10"),
        ("(integer)", "(integer) (pair)", "pairwise"),
        ("**END\n", "**END\n1 2 3 None\n", "line 17 comes after"),
    ],
)
def test_bad_isf(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, ISF.replace(old, new), "t.isf")


def test_attribute_lines_of_a_rule_file():
    lines = ["+ a: [1, 4, 2], gain", "+ b: (integer), cost", "", "+ d: [2, 1], gain, decision", "decision: d"]
    assert parse_attributes(lines) == {
        "a": Declaration("condition", "gain", ("1", "4", "2")),
        "b": Declaration("condition", "cost", ()),
        "d": Declaration("decision", "gain", ("2", "1")),
    }


@settings(max_examples=300)
@given(st.integers(0, len(ISF)), st.integers(0, 30), st.text("*+-:,()[]?\n\t a1") | st.text())
def test_damaged_isf_gives_a_table_or_a_message(at, removed, added):
    try:
        table = parse_isf(ISF[:at] + added + ISF[at + removed :], "t.isf")
    except InputError as error:
        assert "t.isf" in str(error)
    else:
        assert table.columns == list(table.declared)


NAMES = st.text(" :,+-*()[]'\"/aµ磨", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(max_examples=80)
@given(
    st.lists(NAMES | st.just("decision"), min_size=3, max_size=3, unique=True), NAMES, st.floats(-1e30, 1e30)
)
def test_isf_comes_back_unchanged_or_is_refused(names, label, number):
    frame = pd.DataFrame([[label, number, label], ["b", np.nan, None]], columns=names)
    roles = [
        Declaration("id"),
        Declaration("condition", "cost"),
        Declaration("decision", "gain", (label, "z")),
    ]
    declared = dict(zip(names, roles, strict=True))
    try:
        text = format_isf(frame, declared)
    except InputError as error:
        assert "write the table as CSV" in str(error)
        assert label.startswith("**") or set(label) & set(",[]")
        return
    table, original = parse_isf(text, "t.isf"), Table.from_frame(frame, "f")
    assert table.declared == declared
    assert all(list(table.text(name)) == list(original.text(name)) for name in names)
    assert table.numbers(names[1])[0] == number


@pytest.mark.parametrize(
    ("cases", "attributes", "opened"),
    [
        ("t.csv", "t.json", "t.csv"),
        ("t.csv", "t.meta.json", "t.meta.json"),
        ("t.json", "t.meta.json", "t.json"),
        ("t.json", "t.meta.json", "t.meta.json"),
        ("t.csv", "other.json", "t.csv"),
    ],
)
def test_rulelearn(tmp_path, cases, attributes, opened):
    as_csv = "".join("\t".join(map(str, case)) + "\n" for case in CASES)
    as_json = json.dumps([dict(zip(DECLARED, case, strict=True)) for case in CASES])
    save(tmp_path, as_json if cases.endswith("json") else as_csv, cases)
    metadata = save(tmp_path, json.dumps(ATTRIBUTES), attributes)
    options = ReadOptions(metadata=str(metadata) if attributes == "other.json" else None)
    assert_the_example(read_table(tmp_path / opened, options))


def test_json_may_stand_on_one_long_line_and_hold_any_letter(tmp_path):
    content = json.dumps([{"a": 1, "note": "\ufffd" + " " * 4_100_000}], ensure_ascii=False)
    assert list(read(tmp_path, content, "t.json").text("note")) == ["\ufffd"]


def test_another_programs_json_beside_a_table_is_left_alone(tmp_path):
    save(tmp_path, '{"rate": 50}', "t.json")
    assert read(tmp_path, "1.5,2\n").columns == ["c1", "c2"]


def test_attributes_that_do_not_fit(tmp_path):
    save(tmp_path, json.dumps(ATTRIBUTES), "t.json")
    with pytest.raises(InputError, match=r"t\.csv with the cases is not beside it"):
        read_table(tmp_path / "t.json")
    with pytest.raises(InputError, match="2 columns and no header, but 4 names"):
        read(tmp_path, "1.5,2\n")


@pytest.mark.parametrize(
    ("name", "rows"),
    [("windsor", 546), ("windsor-mv", 546), ("Notebooks", 22), ("AirlinesIntCardinal", 49), ("Students", 6)],
)
def test_real_isf(shared, name, rows):
    table = read_table(shared / "formats" / "isf" / f"{name}.isf")
    assert len(table) == rows
    assert all(table.kind(column) == "number" for column in table.columns[1:])
    assert sum(each.role == "decision" for each in table.declared.values()) == (name != "Students")


@pytest.mark.parametrize(
    ("name", "message"),
    [("Houses7_partialPCT", "pairwise"), ("VectorMCDA", "decision `PK`"), ("geoUmbriaSUIT", "row 21: `4.0`")],
)
def test_real_isf_that_is_refused(shared, name, message):
    with pytest.raises(InputError, match=message):
        read_table(shared / "formats" / "isf" / f"{name}.isf")


def test_real_rulelearn(shared):
    rules = shared / "formats" / "rules"
    table, isf = read_table(rules / "windsor.csv"), read_table(shared / "formats" / "isf" / "windsor.isf")
    assert table.declared == isf.declared
    np.testing.assert_array_equal(table.matrix(), isf.matrix())
    era = read_table(rules / "ERA-imposed-train-0.csv", ReadOptions(metadata=str(rules / "ERA-imposed.json")))
    assert (len(era), era.declared["in1_c"].preference) == (750, "cost")
