"""Which derived quantities a weighted page keeps."""

from dataclasses import replace

import numpy as np
import pytest

from drsa_expert.attributes import Attribute
from drsa_expert.derived import with_derived
from drsa_expert.table import DecisionTable
from tests.drsa_expert.compact.tables import numeric, weighted_page

LAWS = {"x0 * x1": np.multiply, "x0 / x1": np.divide, "x0 - x1": np.subtract}


def lawful(law, rows=400, seed=0):
    """The worst third of the cases by a law of the first two of six inputs."""
    values = np.random.default_rng(seed).uniform(1, 4, (rows, 6)) + np.array([0.3, 0, 0, 0, 0, 0])
    severity = law(values[:, 0], values[:, 1])
    return numeric(values, severity < np.quantile(severity, 0.67))


def derived(base):
    return [attribute.name for attribute in base.table.attributes if attribute.derivation]


@pytest.mark.parametrize("name", LAWS)
def test_one_rule_on_the_law_replaces_a_staircase(name):
    table, unseen = lawful(LAWS[name]), lawful(LAWS[name], 2000, seed=1)
    base = weighted_page(table, derive=True)
    assert derived(base) == [name]
    assert len(base.rules) == 1 < len(weighted_page(table).rules)
    assert np.array_equal(base.table.values, with_derived(table.values, base.table.attributes))
    ranks = base.classify(with_derived(unseen.values, base.table.attributes)).ranks
    assert np.mean(ranks == unseen.ranks) > 0.97


@pytest.mark.parametrize("shape", [(78, 17), (600, 8)])
def test_noise_keeps_no_quantity(shape):
    random = np.random.default_rng(0)
    for _ in range(5):
        table = numeric(random.lognormal(size=shape), random.integers(3, size=shape[0]))
        assert derived(weighted_page(table, derive=True)) == []


def test_limits_on_the_inputs_themselves_need_no_quantity():
    assert derived(weighted_page(lawful(np.maximum), derive=True)) == []


def test_a_page_has_four_quantities_at_most_and_uses_each():
    values = np.random.default_rng(0).uniform(1, 4, (1500, 12))
    table = numeric(values, (values[:, :6] / values[:, 6:]).max(axis=1) < 2.2)
    base = weighted_page(table, derive=True)
    used = {condition.attribute for rule in base.rules for condition in rule.conditions}
    assert 1 <= len(derived(base)) <= 4
    assert set(derived(base)) <= used


def test_a_law_against_the_declared_preferences_is_not_taken_up():
    table = lawful(np.divide)
    costs = (Attribute("x0", "cost"), Attribute("x1", "cost"))
    base = weighted_page(replace(table, attributes=costs + table.attributes[2:]), derive=True)
    assert not {"x0 / x1", "x1 / x0", "x0 - x1", "x1 - x0"} & set(derived(base))


def test_a_refused_attribute_does_not_come_back_inside_a_quantity():
    def admit(rule):
        return all(condition.attribute != "x1" for condition in rule.conditions)

    base = weighted_page(lawful(np.multiply), derive=True, admit=admit)
    assert not any("x1" in name for name in derived(base))


def test_a_column_that_bears_a_formula_as_its_name_stays_what_it_is():
    table = lawful(np.multiply)
    table = replace(table, attributes=(*table.attributes[:5], Attribute("x0 * x1")))
    base = weighted_page(table, derive=True)
    assert base.table.attributes[:6] == table.attributes
    assert len(base.table.position) == len(base.table.attributes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_gaps_zeros_and_extreme_sizes_do_no_harm(size):
    table = lawful(np.divide, rows=120)
    values = table.values * size
    values[::2, 2], values[::7, 3], values[:, 4], values[3:, 5] = 0, np.nan, size, np.nan
    base = weighted_page(DecisionTable(table.attributes, values, table.ranks, 2), derive=True)
    assert np.mean(base.classify(base.table.values).ranks == table.ranks) > 0.9
