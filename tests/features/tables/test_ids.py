"""An id is found however it was respelled, and never taken for another."""

import pytest

from features.tables.names import IdIndex


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("007", "7"),
        ("7", "7.0"),
        ("000", "0"),
        ("Part  A", " part a"),
        ("-2131929478/A", "'-2131929478/A"),
        ("run1/007", ".\\Run1\\7"),
    ],
)
def test_respelled_ids_match_both_ways(stored, asked):
    assert IdIndex(["other", stored]).rows(asked) == [1]
    assert IdIndex(["other", asked]).rows(stored) == [1]


@pytest.mark.parametrize(
    ("stored", "asked"), [("70", "7"), ("1.10", "1.1"), ("7.000", "7"), ("-7", "7"), ("a/7", "b/7"), ("", "")]
)
def test_different_ids_do_not_match(stored, asked):
    assert IdIndex([stored]).rows(asked) == []


def test_the_exact_spelling_wins_and_a_doubtful_one_finds_nothing():
    index = IdIndex(["07", "007", "07", "x"])
    assert index.rows("07") == [0, 2]
    assert index.rows("X", "007") == [1]
    assert index.rows("7") == []
    assert index.alike("7") == [0, 1, 2]
