from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert.attributes import UNSEEN, Attribute
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.table import DecisionTable

LEVELS = ("low", "medium", "high", "top")
ATTRIBUTES = (
    Attribute("Fn"),
    Attribute("ae"),
    Attribute("feed", "cost", LEVELS),
    Attribute("oil", "nominal", LEVELS),
)


def cycles():
    random = np.random.default_rng(0)
    numbers = [random.uniform(40, 160, 300).round(), random.uniform(0, 0.6, 300).round(3)]
    values = np.column_stack([*numbers, *random.integers(UNSEEN, 4, (2, 300))])
    values[random.random(values.shape) < 0.05] = np.nan
    return DecisionTable(ATTRIBUTES, values, random.integers(2, size=300), 2)


TABLE = cycles()
operators = st.sampled_from([">=", "<=", ">", "<"])
conditions = st.one_of(
    st.builds(Condition, st.just("Fn"), operators, st.sampled_from([96.0, 113.5])),
    st.builds(Condition, st.just("ae"), operators, st.sampled_from([0.1, 0.3, 0.505])),
    st.builds(Condition, st.just("feed"), operators, st.sampled_from(LEVELS)),
    st.builds(Condition, st.just("oil"), st.just("="), st.sampled_from(LEVELS)),
)


def page(*conditions):
    return RuleBase(TABLE, (Rule(conditions, "<=", 0),), otherwise=1)


@given(st.lists(conditions, max_size=3))
def test_the_widened_rule_fires_exactly_within_the_margin(conditions):
    base = page(*conditions)
    nearness = base.nearness(TABLE.values)
    assert ((nearness >= 0) == base.fire(TABLE.values)).all()
    reached = np.unique(-nearness[np.isfinite(nearness) & (nearness < 0)])[::9]
    for margin in [0, 0.37, 50, np.inf, *reached, *np.nextafter(reached, 0)]:
        widened = page(*base.widened(base.rules[0], margin))
        assert (widened.fire(TABLE.values) == (nearness >= -margin)).all()


def test_a_widened_threshold_is_short():
    base = page(Condition("Fn", ">=", 96), Condition("ae", "<", 0.3))
    assert list(map(str, base.widened(base.rules[0], 0.1))) == ["Fn >= 92", "ae < 0.32"]


def test_an_outlier_leaves_the_distances_as_they_are():
    base = page(Condition("Fn", ">=", 96))
    values = TABLE.values.copy()
    values[np.nanargmax(values[:, 0]), 0] = 1e9
    other = replace(base, table=replace(TABLE, values=values))
    assert other.nearness([[80, 0, 0, 0]]) == pytest.approx(base.nearness([[80, 0, 0, 0]]))
