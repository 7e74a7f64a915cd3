from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert.compact.cuts import short_between
from drsa_expert.compact.plain import induce_plain
from drsa_expert.compact.weighted import PageOptions
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.derived import derived_attribute, extended
from drsa_expert.induction import induce_page
from drsa_expert.lineage import trace
from tests.drsa_expert.compact.tables import mixed
from tests.drsa_expert.tables import burns, make_table

ALLOWED = {"gain": {"<="}, "cost": {">="}, "unknown": {"<=", ">="}, "nominal": {"="}}


def learn(table, **options):
    return induce_page(table, method="plain", folds=[], derive=False, **options).base


def texts(page):
    return [" AND ".join(map(str, rule.conditions)) for rule in page.rules]


@given(mixed(), st.sampled_from([None, 1, 3]))
def test_a_page_keeps_its_promises_afresh_and_continued(table, max_rules):
    first = learn(table.take(np.arange(0, len(table), 2)))
    for start in (None, first):
        page = learn(table, start=start, max_rules=max_rules)
        assert len(page.rules) <= (max_rules or 12)
        for rule, record in zip(page.rules, page.statistics, strict=True):
            assert rule.relation == "<=" and rule.rank < page.otherwise and rule.weight is None
            assert record.confidence > 0.5 and 1 <= len(rule.conditions) <= 3
            for condition in rule.conditions:
                column = table.position[condition.attribute]
                attribute = table.attributes[column]
                assert condition.operator in ALLOWED[attribute.preference]
                if condition.operator != "=" and not attribute.levels:
                    assert condition.value not in table.values[:, column]


def test_a_threshold_lies_between_the_levels_that_were_run():
    table = make_table(np.repeat([0.01, 0.02, 0.03], 5), np.repeat([1, 1, 0], 5), ["cost"])
    assert texts(learn(table)) == ["a0 >= 0.025"]


@pytest.mark.parametrize(
    ("low", "high", "taken", "expected"),
    [
        (91, 108, [], 100),
        (99.9, 104, [], 102),
        (3, 4, [], 3.5),
        (-1, 2, [], 0),
        (-14, -10, [-12], -11),
        (-1381, -1379, [-1380], -1379.5),
    ],
)
def test_a_threshold_is_short_and_well_inside_its_gap(low, high, taken, expected):
    assert short_between(low, high, np.array(taken)) == expected


def test_rare_faults_with_several_causes_get_a_rule_each():
    values = np.random.default_rng(0).uniform(0, 100, (5000, 4))
    failed = ((values[:, 0] > 90) & (values[:, 1] < 20)) | (values[:, 2] > 99) | (values[:, 2] < 0.5)
    page = learn(make_table(values, 1 - failed, ["unknown"] * 4))
    assert sorted(len(rule.conditions) for rule in page.rules) == [1, 1, 2]
    assert (page.classify(values).ranks == 1 - failed).all()


def test_of_attributes_that_part_the_cases_alike_the_first_is_taken():
    random = np.random.default_rng(0)
    bad = random.random(600) < 0.3
    table = make_table(random.random((600, 8)) + 2 * bad[:, None], 1 - bad, ["cost"] * 8)
    teacher = RuleBase(
        table, tuple(Rule((Condition(name, ">=", 2.5),), "<=", 0, 0.3) for name in table.position), (1.0,)
    )
    (rule,) = induce_plain(teacher, PageOptions((), None, None, np.ones(2))).rules
    assert [condition.attribute for condition in rule.conditions] == ["a0"]


def test_noise_gives_no_rule_and_the_commonest_class():
    random = np.random.default_rng(0)
    table = make_table(random.normal(size=(400, 3)), random.random(400) < 0.15, ["unknown"] * 3)
    page = learn(table)
    assert (page.rules, page.otherwise) == ((), 0)


def test_a_miss_cost_widens_the_rule_for_its_class():
    table = burns(400, noise=15)
    usual, wary = (learn(table, miss_costs=costs) for costs in (None, [8, 1, 1]))
    assert (wary.classify(table.values).ranks == 0).sum() > (usual.classify(table.values).ranks == 0).sum()


def test_kept_rules_come_first_and_refused_ones_stay_away():
    table = burns()
    kept = Rule((Condition("a0", ">", 130),), "<=", 0, weight=2.0)
    page = learn(table, kept=[kept], admit=lambda rule: rule.rank == 0)
    assert page.rules == (replace(kept, weight=None),)


def test_more_of_the_same_cycles_keep_the_rules():
    table = burns(450, noise=5)
    first = learn(table.take(np.arange(400)))
    assert len(first.rules) >= 2
    again = learn(table, start=first)
    assert trace(first, again).continues == {index: index for index in range(len(again.rules))}
    assert (again.fire(table.values) == first.fire(table.values)).mean() > 0.98


def test_a_limit_that_has_moved_is_followed_by_the_same_rule():
    first = learn(burns())
    again = learn(burns(limits=(120, 90)), start=first)
    assert [rule.conditions[0].value for rule in again.rules] == pytest.approx([120, 90], abs=2)
    assert trace(first, again).continues == {0: 0, 1: 1}


def test_a_new_cause_replaces_the_old_one():
    table = burns()
    swapped = replace(table, values=table.values[:, ::-1])
    again = learn(swapped, start=learn(table))
    assert [[condition.attribute for condition in rule.conditions] for rule in again.rules] == [
        ["a1"],
        ["a1"],
    ]


@pytest.mark.parametrize(("second_matters", "attribute"), [(True, "a0 * a1"), (False, "a0")])
def test_a_derived_quantity_is_used_only_where_it_pays(second_matters, attribute):
    random = np.random.default_rng(0)
    force, speed = (
        random.uniform(1, 10, 300),
        random.uniform(*((1, 10) if second_matters else (4.9, 5.1)), 300),
    )
    table = make_table(np.column_stack([force, speed]), force * speed < 35, ["cost", "cost"])
    table = extended(table, [derived_attribute(table.attributes[0], "*", table.attributes[1])])
    (rule,) = learn(table).rules
    assert [condition.attribute for condition in rule.conditions] == [attribute]
