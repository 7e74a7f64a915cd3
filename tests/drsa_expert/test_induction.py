from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from drsa_expert.attributes import Attribute
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.derived import derived_attribute, extended
from drsa_expert.induction import default_folds, fits_clearly_better, induce_page
from drsa_expert.lineage import trace
from tests.drsa_expert.compact.tables import any_table, graded
from tests.drsa_expert.tables import burns, make_table


def learned(table, folds=None, **options):
    return induce_page(table, folds, **options)


def test_one_limit_per_class_gives_a_plain_page():
    found = learned(burns(noise=3))
    assert (found.base.kind, len(found.base.rules)) == ("plain", 2)
    assert found.trials["plain"].accuracy > 0.9
    assert found.trials["plain"].rules <= found.trials["weighted"].rules


def test_effects_that_add_up_give_a_weighted_page_unless_plain_is_asked_for():
    table = graded(900, noise=0.2)
    found, insisted = (learned(table, method=method, derive=False) for method in ("compact", "plain"))
    assert (
        found.base.kind == "weighted" and found.trials["weighted"].accuracy > found.trials["plain"].accuracy
    )
    assert insisted.base.kind == "plain"
    assert insisted.trials == found.trials
    assert {fold.base.kind for fold in insisted.held_out} == {"plain"}
    assert learned(table, start=insisted.base, derive=False).base.kind == "weighted"


def test_a_page_keeps_its_kind_while_the_other_is_no_better():
    table = burns(noise=3)
    again = learned(table, start=learned(table, method="weighted").base)
    assert again.base.kind == "weighted"


def test_the_folds_pages_know_neither_their_held_out_cases_nor_the_old_page():
    table = burns(noise=8)
    folds = [(np.arange(120), np.arange(120, 200))]
    first = learned(table, method="plain", folds=folds)
    changed = replace(table, ranks=np.concatenate([table.ranks[:120], table.ranks[120:][::-1]]))
    again = learned(changed, method="plain", folds=folds, start=first.base)
    (before,), (after,) = first.held_out, again.held_out
    assert after.cases.ranks.tolist() == changed.ranks[120:].tolist() and len(after.base.table) == 120
    assert [rule.conditions for rule in after.base.rules] == [rule.conditions for rule in before.base.rules]


def test_a_derived_quantity_of_the_old_page_is_carried_on():
    values = np.random.default_rng(0).uniform(1, 10, (300, 2))
    table = make_table(values, values[:, 0] * values[:, 1] < 40, ["cost", "cost"])
    power = derived_attribute(table.attributes[0], "*", table.attributes[1])
    start = RuleBase(
        extended(table, [power]), (Rule((Condition(power.name, ">=", 40),), "<=", 0),), otherwise=1
    )
    again = learned(table, start=start)
    assert again.base.rules == start.rules and trace(start, again.base).continues == {0: 0}
    assert learned(table, start=start, derive=False).base.table.attributes == table.attributes


def test_where_no_plain_page_is_possible_the_default_is_weighted_and_plain_is_refused():
    for_good_cycles = Rule((Condition("a0", "<=", 60),), ">=", 2)
    for table, kept in [(replace(burns(), ordered=False), []), (burns(), [for_good_cycles])]:
        found = learned(table, kept=kept)
        assert (found.base.kind, list(found.trials)) == ("weighted", ["weighted"])
        assert all(rule.weight > 0 for rule in found.base.rules)
        with pytest.raises(ValueError, match="A plain page"):
            learned(table, method="plain", kept=kept)


def test_points_are_shrunk_where_groups_repeat_themselves():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 20)
    values = random.normal(size=(30, 6))[groups] + 0.05 * random.normal(size=(600, 6))
    table = make_table(values, (random.random(30) < 0.5)[groups], ["unknown"] * 6)
    sure, wary = (learned(replace(table, groups=g), method="weighted").base for g in (None, groups))
    assert max(rule.weight for rule in wary.rules) < 0.5 * max(rule.weight for rule in sure.rules)


@settings(max_examples=25)
@given(any_table)
def test_any_table_gets_a_page_with_progress_to_the_end(table):
    calls = []
    found = learned(table, progress=lambda done, total: calls.append(done / total))
    assert calls == sorted(calls) and calls[-1] == 1
    for fold in found.held_out:
        assert fold.base.kind == found.base.kind
        assert fold.base.classify(fold.cases.values).scores.sum(axis=1) == pytest.approx(1)


@given(any_table)
def test_default_folds_hold_out_each_case_once_and_keep_groups_whole(table):
    folds = default_folds(table)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(table)))
    for learn, held in folds:
        assert sorted([*learn, *held]) == list(range(len(table)))
        if table.groups is not None and len(set(table.groups)) > 1:
            assert not set(table.groups[learn]) & set(table.groups[held])


def test_a_large_table_gets_one_fold():
    assert len(default_folds(burns(40_000))) == 1


def test_a_page_is_not_weighted_for_its_risk_alone_if_the_caller_has_a_finer_one():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 4))
    is_bad = (values[:, 0] > 1.8) | (rng.random(3000) < 0.1 * (values[:, 1:] > 1).sum(axis=1))
    table = replace(
        graded(3000), attributes=tuple(map(Attribute, "abcd")), values=values, ranks=1 - is_bad, n_classes=2
    )
    assert learned(table).base.kind == "weighted"
    assert learned(table, by_risk=False).base.kind == "plain"


def test_a_fresh_page_is_taken_only_if_it_is_clearly_better():
    table = graded(900, noise=0.2)
    good = learned(table, method="weighted", derive=False).base
    poor = RuleBase(good.table, good.rules[:2], good.intercepts)
    assert fits_clearly_better(good, poor)
    assert not fits_clearly_better(poor, good) and not fits_clearly_better(good, good)
