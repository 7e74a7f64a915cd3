from dataclasses import replace

from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.lineage import trace
from tests.drsa_expert.tables import burns

TABLE = burns()


def page(*rules):
    made = (Rule(tuple(Condition(*each) for each in conditions), "<=", rank) for rank, *conditions in rules)
    return RuleBase(TABLE, tuple(made), otherwise=2)


def test_each_rule_is_continued_or_has_a_reason():
    earlier = page(
        (0, ("a0", ">", 127)),
        (1, ("a0", ">=", 100), ("a1", ">=", 45)),
        (0, ("a1", ">=", 120)),
        (0, ("gone", ">=", 1)),
        (0, ("a0", ">=", 155)),
    )
    later = page((1, ("a0", ">=", 100)), (0, ("a0", ">=", 130)), (1, ("a1", ">=", 159)))
    lineage = trace(earlier, later)
    assert lineage.continues == {1: 0}
    assert {index: (change.why, change.other) for index, change in lineage.went.items()} == {
        1: ("replaced", 0),
        2: ("wrong", None),
        3: ("attribute gone", None),
        4: ("not needed", None),
    }
    assert [(change.why, change.other) for change in lineage.came.values()] == [
        ("replaced", 1),
        ("new", None),
    ]
    assert lineage.went[4].statistics.confidence == 1


def test_an_earlier_rule_is_continued_once_by_its_nearest():
    lineage = trace(page((0, ("a0", ">=", 130))), page((0, ("a0", ">=", 125)), (0, ("a0", ">=", 131))))
    assert lineage.continues == {1: 0}


def test_a_change_of_kind_is_named():
    good = Rule((Condition("a0", "<=", 100),), ">=", 2, weight=1.0)
    weighted = replace(page(), rules=(good,), intercepts=(0.0, 0.0), otherwise=None)
    lineage = trace(weighted, page((0, ("a0", ">=", 130))))
    assert (lineage.went[0].why, lineage.came[0].why) == ("other kind", "other kind")
