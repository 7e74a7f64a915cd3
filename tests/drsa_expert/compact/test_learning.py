"""What compact induction finds in tables whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.table import DecisionTable
from tests.drsa_expert.compact.tables import graded, numeric, weighted_page

CONCEPTS = {
    "limit": lambda x: x[:, 0] > 0.3,
    "band": lambda x: abs(x[:, 0] - 0.5) < 0.25,
    "either": lambda x: (x[:, 0] > 0.4) & (x[:, 1] > 0.3) | (x[:, 2] > 0.8),
    "exclusive": lambda x: (x[:, 0] > 0.5) ^ (x[:, 1] > 0.5),
}


def accuracy(base, table):
    return np.mean(base.classify(table.values).ranks == table.ranks)


@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_crisp_concept_takes_a_few_rules(concept):
    seen, unseen = (numeric(x, CONCEPTS[concept](x)) for x in np.random.default_rng(0).random((2, 400, 6)))
    base = weighted_page(seen)
    assert len(base.rules) <= 8
    assert accuracy(base, unseen) > 0.97


def test_a_limit_gets_one_rule_for_its_bad_side_even_from_six_cases():
    table = numeric(np.array([[101.0], [120], [141.2], [142.7], [160], [171]]), [1, 1, 1, 0, 0, 0], "cost")
    assert [(rule.conditions, rule.relation) for rule in weighted_page(table).rules] == [
        ((Condition("x0", ">=", 142.0),), "<="),
    ]


@pytest.mark.parametrize("shape", [(78, 17), (1000, 10)])
def test_noise_gives_few_rules(shape):
    random = np.random.default_rng(0)
    tables = [numeric(random.random(shape), random.integers(3, size=shape[0])) for _ in range(10)]
    assert np.mean([len(weighted_page(table).rules) for table in tables]) <= 2


@pytest.mark.parametrize("seed", range(5))
def test_a_small_table_gets_rules_for_its_rare_class(seed):
    random = np.random.default_rng(seed)
    heat = np.sort(random.normal(size=78))
    values = random.normal(size=(78, 17))
    values[:, :3] = heat[:, None] + 0.3 * values[:, :3]
    base = weighted_page(numeric(values, np.repeat([2, 1, 0], [58, 12, 8])))
    result = base.classify(values)
    assert ("<=", 0) in {(rule.relation, rule.rank) for rule in base.rules}
    assert (result.scores[-8:, 0] >= 0.2).all()
    assert (result.scores[:30, 0] < 0.05).all()


def test_a_long_table_fills_its_page():
    base = weighted_page(graded(20_000, 4), max_rules=20)
    assert len(base.rules) == 20
    assert accuracy(base, graded(2000, 4, seed=1)) > 0.8


def test_chances_hold_on_new_cases():
    unseen = graded(5000, noise=1.0, seed=1)
    chance = weighted_page(graded(1000, noise=1.0)).classify(unseen.values).scores[:, 0]
    for rows in (chance < 0.2, chance >= 0.2):
        assert chance[rows].mean() == pytest.approx(np.mean(unseen.ranks[rows] == 0), abs=0.03, rel=0.15)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("rank", range(3))
def test_a_miss_cost_raises_its_class_sensitivity(ordered, rank):
    table, unseen = replace(graded(noise=1.5), ordered=ordered), graded(2000, noise=1.5, seed=1)
    plain, costly = (
        accuracy(
            weighted_page(table, miss_costs=np.where(np.arange(3) == rank, cost, 1)),
            unseen.take(unseen.ranks == rank),
        )
        for cost in (1, 5)
    )
    assert costly > plain + 0.1


@pytest.mark.parametrize("costs", [[1, 1], [0, 1, 1], [np.nan, 1, 1], [np.inf, 1, 1]])
def test_bad_miss_costs_are_refused(costs):
    with pytest.raises(ValueError, match="above 0 for each of the 3 classes"):
        weighted_page(graded(), miss_costs=costs)


def test_unordered_classes_from_categories_and_a_column_with_gaps():
    random = np.random.default_rng(0)
    wheel, force = random.integers(3, size=300), random.random(300)
    ranks = np.where(wheel == 1, 0, 1 + (force > 0.5))
    force[(wheel == 1) & (force > 0.7)] = np.nan
    attributes = (Attribute("wheel", "nominal", ("a", "b", "c")), Attribute("force", "gain"))
    table = DecisionTable(attributes, np.column_stack([wheel, force]), ranks, 3, ordered=False)
    base = weighted_page(table)
    assert accuracy(base, table) > 0.99
    assert {rule.relation for rule in base.rules} <= {"=", "!="}
    assert (Condition("wheel", "=", "b"),) in [rule.conditions for rule in base.rules]


def test_two_unordered_classes_get_no_mirror_images():
    table = numeric(
        np.array([[1.0, 0, 3, 3, 3, 1, 3, 3, 0, 1, 3, 3]]).T, [1, 0, 1, 1, 1, 0, 1, 1, 0, 0, 1, 1]
    )
    fired = weighted_page(replace(table, ordered=False)).fire(table.values).T.tolist()
    assert fired and not any([not each for each in cases] in fired for cases in fired)


def test_a_frequent_category_is_found_among_very_many():
    codes = np.concatenate([np.arange(400.0), np.full(100, 399.0)])
    base = weighted_page(numeric(codes[:, None], codes != 399, "nominal"))
    assert base.rules[0].conditions == (Condition("x0", "=", 399.0),)


@pytest.mark.parametrize("ranks", [[1, 1], [0, 3], [1, 2]])
def test_classes_without_cases_are_never_predicted(ranks):
    values = np.arange(40.0)[:, None]
    table = numeric(values, np.repeat(ranks, 20), n_classes=4)
    assert accuracy(weighted_page(table), table) == 1


def test_the_rest_is_learned_around_kept_rules():
    table = replace(graded(), groups=np.arange(400) // 40)
    first = weighted_page(table)
    kept = (replace(max(first.rules, key=lambda rule: rule.weight), weight=3.33),)
    base = weighted_page(table, kept=kept)
    assert base.rules[:1] == kept
    assert replace(kept[0], weight=None) not in [replace(rule, weight=None) for rule in base.rules[1:]]
    assert accuracy(base, table) > accuracy(first, table) - 0.04


def test_a_written_rule_takes_no_part_in_the_fit():
    written = Rule((Condition("x5", ">=", 1.0),), "<=", 0, 5.0, written=True)
    assert weighted_page(graded(), kept=[written]).rules[1:] == weighted_page(graded()).rules


def test_refused_rules_give_way_to_others():
    table = graded()
    table.values[:, 5] = table.values[:, 0] + 0.1 * table.values[:, 5]

    def admit(rule):
        return all(condition.attribute != "x0" for condition in rule.conditions)

    base = weighted_page(table, admit=admit)
    assert all(map(admit, base.rules))
    assert accuracy(base, table) > accuracy(weighted_page(table), table) - 0.04


def test_progress_rises_to_its_total_and_can_cancel():
    calls = []
    weighted_page(replace(graded(), groups=np.arange(400) % 7), progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[0][0] == 0
    assert {total for _, total in calls} == {calls[-1][0]}

    def cancel(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        weighted_page(graded(), progress=cancel)


def test_pump_leakage_is_told_on_unseen_blocks(shared):
    frame = pd.read_csv(shared / "benchmark" / "tables" / "hydraulic.csv")
    table = numeric(frame.iloc[:, :51].to_numpy(), 2 - frame["leak"], groups=frame["block"].to_numpy())
    unseen = frame["fold"].to_numpy() < 2
    result = weighted_page(table.take(~unseen)).classify(table.values[unseen])
    clear = (result.ranks == 2) & (result.scores[:, 0] < 0.2)
    assert clear[table.ranks[unseen] == 2].mean() >= 0.75
    assert clear[table.ranks[unseen] == 0].mean() <= 0.02


@pytest.mark.parametrize("ordered", [True, False])
def test_a_decision_of_one_class_needs_no_rules(ordered):
    table = numeric(np.arange(10.0)[:, None], np.zeros(10), ordered=ordered)
    base = weighted_page(table)
    assert (base.rules, accuracy(base, table)) == ((), 1)


def test_a_heavy_case_outvotes_light_ones():
    values = np.repeat([0.0, 1.0], 100)[:, None]
    table = numeric(values, np.arange(200) < 170)
    weights = np.where(table.ranks == 0, 10.0, 1.0)
    weighted = weighted_page(replace(table, weights=weights / weights.mean()))
    assert weighted_page(table).classify(values[[0, -1]]).ranks.tolist() == [1, 1]
    assert weighted.classify(values[[0, -1]]).ranks.tolist() == [1, 0]
    assert weighted.classify(values[-1:]).scores[0, 0] == pytest.approx(300 / 370, abs=0.05)


def test_a_rare_fault_gets_its_exact_limit_on_a_long_table():
    values = np.random.default_rng(0).random((5000, 3))
    (rule,) = weighted_page(numeric(values, values[:, 0] < 0.993)).rules
    assert rule.conditions[0].value == pytest.approx(0.993, abs=0.0005)


def test_an_enormous_kept_weight_does_not_stop_the_learning():
    table = graded()
    base = weighted_page(table, kept=[Rule((Condition("x0", "<=", -2.0),), "<=", 0, 1e6)])
    assert accuracy(base, table) > accuracy(weighted_page(table), table) - 0.05
