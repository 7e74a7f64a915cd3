"""What every compact rule base keeps to, whatever the table."""

import math
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.derived import with_derived
from tests.drsa_expert.compact.tables import any_table, continued_page, graded, mixed, weighted_page


@given(mixed(), st.booleans())
def test_a_case_at_least_as_good_gets_no_worse_class_or_chances(table, edited):
    base, random = weighted_page(table, derive=True), np.random.default_rng(0)
    if edited:
        rules = tuple(replace(rule, weight=random.integers(30) / 10) for rule in base.rules[1:])
        base = RuleBase(base.table, rules, tuple(random.integers(-20, 20, table.n_classes - 1) / 10))
    worse = table.values[random.integers(len(table), size=300)]
    other = table.values[random.integers(len(table), size=300)]
    better = worse.copy()
    for column, attribute in enumerate(table.attributes):
        if pick := {"gain": np.greater, "cost": np.less}.get(attribute.preference):
            rows = pick(other[:, column], worse[:, column])
            better[rows, column] = other[rows, column]
    worse, better = (with_derived(rows, base.table.attributes) for rows in (worse, better))
    comparable = (np.isnan(worse) == np.isnan(better)).all(axis=1)
    low, high = base.classify(worse[comparable]), base.classify(better[comparable])
    assert (high.ranks >= low.ranks).all()
    assert (high.scores.cumsum(axis=1) <= low.scores.cumsum(axis=1) + 1e-12).all()


@given(mixed())
def test_conditions_follow_the_preferences(table):
    for rule in weighted_page(table).rules:
        against = {">=": "<=", "<=": ">="}[rule.relation]
        allowed = {"gain": [rule.relation], "cost": [against], "unknown": [">=", "<="], "nominal": ["="]}
        for condition in rule.conditions:
            assert (
                condition.operator
                in allowed[table.attributes[table.position[condition.attribute]].preference]
            )


@given(any_table, st.booleans())
def test_rules_are_short_weighted_distinct_and_right_more_often_than_not(table, continued):
    start = weighted_page(table.take(np.arange(0, len(table), 2))).rules
    base = continued_page(table, start) if continued else weighted_page(table, derive=True)
    for rule, record in zip(base.rules, base.statistics, strict=True):
        assert 1 <= len(rule.conditions) <= 5
        assert record.confidence > 0.5
        assert rule.weight == round(rule.weight, 1) > 0
    for (one, fires), (other, also) in combinations(
        zip(base.rules, base.fire(base.table.values).T, strict=True), 2
    ):
        same = one.union(table.n_classes) == other.union(table.n_classes)
        if same.all() or not same.any():
            also = also if same.all() else ~also
            assert (fires & also).sum() < 0.95 * (fires | also).sum()


@given(any_table)
def test_no_condition_is_redundant(table):
    for rule in weighted_page(table).rules:
        shorter = [replace(rule, conditions=tuple(set(rule.conditions) - {one})) for one in rule.conditions]
        counts = RuleBase(table, (rule, *shorter)).fire(table.values, missing_fires=False).sum(axis=0)
        assert (counts[1:] > counts[0]).all()


@given(any_table)
def test_thresholds_lie_between_the_values_that_were_run_and_are_short(table):
    for condition in {condition for rule in weighted_page(table).rules for condition in rule.conditions}:
        column = table.position[condition.attribute]
        if condition.operator != "=" and not table.attributes[column].levels:
            values = table.values[:, column]
            below, above = values[values <= condition.value].max(), values[values >= condition.value].min()
            assert below < condition.value < above
            assert condition.value == round(condition.value, 1 - math.floor(math.log10(above - below)))


@given(any_table)
def test_class_and_chances_follow_from_the_printed_numbers(table):
    base = weighted_page(table)
    result, starts = base.classify(table.values[:20]), [Decimal(str(start)) for start in base.intercepts]
    for fired, rank, chances in zip(result.fired, result.ranks, result.scores, strict=True):
        points = [
            (sum(starts[:each]) if table.ordered else starts[each])
            + sum(
                Decimal(str(r.weight))
                for r, on in zip(base.rules, fired, strict=True)
                if on and r.union(table.n_classes)[each]
            )
            for each in range(table.n_classes)
        ]
        assert rank == points.index(max(points))
        assert chances == pytest.approx([math.exp(each) / sum(map(math.exp, points)) for each in points])


@given(any_table, st.integers(0, 6))
def test_max_rules_is_a_hard_cap(table, most):
    assert len(weighted_page(table, max_rules=most).rules) <= most


def test_kept_rules_count_toward_the_cap():
    kept = [Rule((Condition("x0", ">=", value),), ">=", 2, 0.5) for value in (0.0, 1.0)]
    assert len(weighted_page(graded(), max_rules=5, kept=kept).rules) == 5
    assert weighted_page(graded(), max_rules=1, kept=kept).rules == tuple(kept)


@given(any_table)
def test_the_same_table_gives_the_same_page(table):
    first, second = weighted_page(table), weighted_page(table)
    assert (first.rules, first.intercepts) == (second.rules, second.intercepts)
