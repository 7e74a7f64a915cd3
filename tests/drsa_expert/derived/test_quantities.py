"""A derived quantity's name, preference, unit and values."""

import itertools

import numpy as np
import pytest

from drsa_expert.attributes import Attribute
from drsa_expert.derived import derived_attribute, extended, keeps_dominance, with_derived
from drsa_expert.table import DecisionTable

A, B = Attribute("a"), Attribute("b")
PREFERENCES = ["gain", "cost", "unknown"]
BETTER = {"gain": 1, "cost": -1, "unknown": 0}


def values_of(operation, rows):
    return with_derived(np.array(rows, float), (A, B, derived_attribute(A, operation, B)))[:, 2]


@pytest.mark.parametrize(
    ("left", "operation", "right"), list(itertools.product(PREFERENCES, "-*/", PREFERENCES))
)
def test_a_better_case_is_no_worse_on_the_quantity_just_where_dominance_is_kept(left, operation, right):
    random = np.random.default_rng(0)
    worse = random.normal(1, 1, size=(500, 2))
    better = worse + random.random((500, 2)) * [BETTER[left], BETTER[right]]
    change = values_of(operation, better) - values_of(operation, worse)
    inputs = Attribute("a", left), operation, Attribute("b", right)
    assert set(np.sign(change[~np.isnan(change)])) == (
        {BETTER[derived_attribute(*inputs).preference]} if keeps_dominance(*inputs) else {-1, 1}
    )


def test_division_by_zero_a_negative_factor_and_an_overflow_are_missing():
    assert np.isnan(values_of("/", [[1, 0], [0, 0], [-1, 2], [1, -2], [np.nan, 1]])).all()
    assert np.isnan(values_of("*", [[-1, 2], [-1, -2], [1e200, 1e200]])).all()


def test_values_are_those_on_paper():
    assert values_of("-", [[308.7, 300.1], [0, 0], [-1, 2]]).tolist() == [8.6, 0, -3]
    assert values_of("*", [[0.1, 3], [0, 5], [1e-150, 1e-150]]).tolist() == [0.3, 0, 1e-150 * 1e-150]
    assert values_of("/", [[0.3, 0.1], [0, 5]]).tolist() == [3, 0]


@pytest.mark.parametrize(
    ("left", "operation", "right", "unit"),
    [
        ("K", "-", "K", "K"),
        ("Nm", "*", "rpm", "Nm·rpm"),
        ("N", "/", "N", ""),
        ("mm/s", "/", "N·m", "(mm/s)/(N·m)"),
        ("N", "*", "", ""),
    ],
)
def test_the_unit_is_composed(left, operation, right, unit):
    assert derived_attribute(Attribute("a", unit=left), operation, Attribute("b", unit=right)).unit == unit


def test_a_table_gets_each_quantity_once():
    table = DecisionTable((A, B), np.array([[6.0, 2.0]]), np.zeros(1, int), 1)
    ratio, product = derived_attribute(A, "/", B), derived_attribute(A, "*", B)
    longer = extended(extended(table, [ratio]), [ratio, product, product])
    assert list(longer.position) == ["a", "b", "a / b", "a * b"]
    assert longer.values.tolist() == [[6, 2, 3, 12]]


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="rows of 2 values"):
        values_of("-", [[1.0]])
