"""Which derived quantities are proposed."""

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.compact.quantities import propose, usable_inputs
from drsa_expert.table import DecisionTable

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(20, 40, 200), RANDOM.uniform(10, 30, 200)


def proposed(first, second, values=(A, B)):
    table = DecisionTable((first, second), np.column_stack(values), np.arange(200) % 2, 2)
    return {quantity.name for quantity in propose(table, usable_inputs(table))}


def test_a_difference_needs_one_unit_or_else_a_like_scale():
    assert proposed(Attribute("a", unit="K"), Attribute("b", unit="K")) == {"a - b", "a * b", "a / b"}
    assert "a - b" in proposed(Attribute("a", unit="K"), Attribute("b", unit="K"), (50 * A, B))
    assert "a - b" in proposed(Attribute("a"), Attribute("b"))
    assert proposed(Attribute("a", unit="N"), Attribute("b", unit="K")) == {"a * b", "a / b"}
    assert proposed(Attribute("a", unit="N"), Attribute("b")) == {"a * b", "a / b"}
    assert proposed(Attribute("a"), Attribute("b"), (50 * A, B)) == {"a * b", "a / b"}


def test_preferences_decide_between_a_product_and_a_ratio():
    assert proposed(Attribute("a", "cost"), Attribute("b", "cost")) == {"a * b"}
    assert proposed(Attribute("a", "cost"), Attribute("b", "gain")) == {"a - b", "a / b"}


def test_a_negative_input_is_no_factor_and_one_with_zeros_no_divisor():
    assert proposed(Attribute("a", unit="K"), Attribute("b", unit="K"), (A, B - 12)) == {"a - b"}
    assert proposed(Attribute("a", unit="N"), Attribute("b"), (A, B * (B > 12))) == {"a * b", "b / a"}


def test_text_categories_and_flags_are_no_inputs():
    codes = np.arange(200.0) % 3
    assert not proposed(Attribute("a"), Attribute("b", "gain", ("low", "medium", "high")), (A, codes))
    assert not proposed(Attribute("a"), Attribute("b", "nominal"), (A, codes))
    assert not proposed(Attribute("a"), Attribute("b"), (A, codes % 2))


def test_a_pair_that_only_tells_together_is_found_among_many_inputs():
    values = np.random.default_rng(1).normal(100, 10, (200, 40))
    ranks = np.arange(200) % 2
    values[:, 38] = values[:, 30] + 1 + ranks
    table = DecisionTable(tuple(Attribute(f"x{column}") for column in range(40)), values, ranks, 2)
    assert "x38 - x30" in {quantity.name for quantity in propose(table, usable_inputs(table))}
