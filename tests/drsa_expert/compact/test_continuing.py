"""Learning a weighted page again, from an earlier one."""

from dataclasses import replace

import numpy as np
import pytest

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition, Rule, logic
from drsa_expert.derived import with_derived
from drsa_expert.lineage import trace
from tests.drsa_expert.compact.tables import continued_page, graded, numeric, weighted_page

VALUES = np.random.default_rng(0).uniform(1, 4, (400, 4))


def accuracy(base, table):
    return np.mean(base.classify(with_derived(table.values, base.table.attributes)).ranks == table.ranks)


def test_an_eighth_more_cases_keep_most_rules_and_the_accuracy():
    unseen, kept, lost = graded(3000, seed=9), [], []
    for seed in range(4):
        table = graded(450, seed=seed)
        first = weighted_page(table.take(np.arange(400)))
        again = continued_page(table, first.rules)
        kept.append(len(trace(first, again).continues) / len(first.rules))
        lost.append(accuracy(weighted_page(table), unseen) - accuracy(again, unseen))
    assert np.mean(kept) > 0.9
    assert np.mean(lost) < 0.01


def test_the_same_cases_give_the_same_page():
    table = graded()
    first = weighted_page(table)
    again = continued_page(table, first.rules)
    assert (again.rules, again.intercepts) == (first.rules, first.intercepts)


def test_a_limit_that_has_moved_is_followed_by_its_rule():
    first = weighted_page(numeric(VALUES, VALUES[:, 0] < 3))
    again = continued_page(numeric(VALUES, VALUES[:, 0] < 2.6), first.rules)
    (rule,) = again.rules
    assert rule.conditions[0].value == pytest.approx(2.6, abs=0.02)
    assert trace(first, again).continues == {0: 0}


def test_a_new_cause_replaces_the_old_one():
    first = weighted_page(numeric(VALUES, VALUES[:, 0] < 3))
    changed = numeric(VALUES, VALUES[:, 1] * VALUES[:, 2] < 8)
    again = weighted_page(changed, start=first, derive=True)
    assert [condition.attribute for rule in again.rules for condition in rule.conditions] == ["x1 * x2"]


def test_a_rule_on_a_derived_quantity_stays():
    table = numeric(VALUES, VALUES[:, 1] * VALUES[:, 2] < 8)
    first = weighted_page(table.take(np.arange(390)), derive=True)
    again = weighted_page(table, start=first, derive=True)
    assert list(map(logic, again.rules)) == list(map(logic, first.rules))
    assert again.table.attributes == first.table.attributes


def test_a_threshold_steps_aside_when_a_case_is_run_on_it():
    levels = np.repeat([1.0, 2.0, 3.0, 4.0], 10)[:, None]
    start = [Rule((Condition("x0", ">=", 3.0),), "<=", 0, 2.0)]
    (rule,) = continued_page(numeric(levels, levels[:, 0] < 3), start).rules
    assert rule.conditions == (Condition("x0", ">=", 2.5),)


def test_rules_that_the_table_no_longer_allows_are_left_out():
    table = numeric(VALUES, VALUES[:, 0] < 3)
    start = [*weighted_page(table).rules, Rule((Condition("gone", ">=", 1.0),), "<=", 0, 2.0)]
    start.append(Rule((Condition("x1", ">=", 2.0),), "<=", 5, 2.0))
    turned = replace(table, attributes=(Attribute("x0", "gain"), *table.attributes[1:]))
    assert continued_page(turned, start).rules == weighted_page(turned).rules
    assert continued_page(table, start, admit=lambda rule: False).rules == ()
