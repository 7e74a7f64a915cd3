import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.errors import InputError
from features.signals.formula import MAX_NESTING, parse_formula

VALUES = {"a": 2.0, "b": 8.0, "Fn [N]": 4.0, "µ": 0.5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + a * b", 17),
        ("b - a - 1", 5),
        ("b / a / 2", 2),
        ("-a^2", -4),
        ("a ** 3 ^ 2", 512),
        ("a ^ -1", 0.5),
        ("sqrt(a * b) + max(a, min(b, 3))", 7),
        ("`Fn [N]` * µ + 1.5e1", 17),
        ("log(exp(a)) + log10(100) + abs(-.5)", 4.5),
    ],
)
def test_arithmetic(text, expected):
    assert parse_formula(text).evaluate_columns(VALUES) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["a / 0", "sqrt(-a)", "log(0)", "9^9^9^9", "(-a)^0.5", "1 / 1e999"])
def test_what_is_undefined_is_missing(text):
    assert math.isnan(parse_formula(text).evaluate_columns(VALUES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: expected a number"),
        ("a +", "found the end"),
        ("a b", "character 3: expected an operator"),
        ("(a", r"expected '\)'"),
        ("min(a)", "expected ','"),
        ("open(a)", "no function 'open'"),
        ("a.real", "character 2"),
        ("(" * 500 + "a" + ")" * 500, "nested more than"),
        ("-" * 500 + "a", "nested more than"),
        ("a+" * 5000 + "a", "at most"),
    ],
)
def test_mistakes_have_a_place(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text)


def test_the_limits_leave_room():
    assert parse_formula("(" * MAX_NESTING + "a" + ")" * MAX_NESTING).evaluate_columns(VALUES) == 2
    assert parse_formula("+".join("a" * 900)).evaluate_columns(VALUES) == 1800


PIECES = [*"ab()+-*/^,.`e01 ", "sqrt(", "min(", "**", "1e308"]


@settings(max_examples=400)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_number_or_a_message(text):
    try:
        formula = parse_formula(text)
        assert not math.isinf(formula.evaluate_columns(dict.fromkeys(formula.names, -1.5)))
    except InputError as error:
        assert str(error)


def combined(left, sign, right):
    value = {"+": left[1] + right[1], "-": left[1] - right[1], "*": left[1] * right[1]}[sign]
    return f"({left[0]} {sign} {right[0]})", value


@given(
    st.recursive(
        st.sampled_from([("a", 2.0), ("b", 8.0), ("-3", -3.0)]),
        lambda inner: st.builds(combined, inner, st.sampled_from("+-*"), inner),
        max_leaves=12,
    )
)
def test_generated_formulas_have_their_value(case):
    assert parse_formula(case[0]).evaluate_columns(VALUES) == case[1]
