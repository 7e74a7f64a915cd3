import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert.attributes import UNSEEN, Attribute
from drsa_expert.core.rulebase import UNCLASSIFIED, RuleBase
from drsa_expert.core.rules import Condition, Rule, RuleStatistics
from tests.drsa_expert import definitions
from tests.drsa_expert.tables import make_table, tables

LINE = make_table([0, 1, 2, 3], [0, 1, 2, 3], ["gain"])


@st.composite
def rule_bases(draw):
    """Rules as an expert might type them: any operator, repeated attributes, no conditions."""
    table = draw(tables(max_rows=70))
    conditions = st.builds(
        Condition,
        st.sampled_from(list(table.position)),
        st.sampled_from([">=", "<=", "=", ">", "<"]),
        st.sampled_from([-1.0, -0.5, 0.0, 0.25, 9.0]),
    )
    rules = st.builds(
        Rule,
        st.lists(conditions, max_size=3).map(tuple),
        st.sampled_from([">=", "<="] if table.ordered else ["=", "!="]),
        st.integers(0, table.n_classes - 1),
    )
    return RuleBase(table, tuple(draw(st.lists(rules, max_size=6))))


@given(rule_bases(), st.booleans())
def test_rules_fire_by_the_definition(base, missing_fires):
    table = base.table
    expected = [
        [definitions.fires(table, rule, row, missing_fires) for rule in base.rules] for row in table.values
    ]
    assert base.fire(table.values, missing_fires).tolist() == expected


@given(rule_bases())
def test_statistics_follow_the_definition(base):
    half = base.table.take(np.arange(0, len(base.table), 2))
    for rule, found in zip(base.rules, base.statistics_on(half), strict=True):
        covered = {x for x, row in enumerate(half.values) if definitions.fires(half, rule, row)}
        union = definitions.members(half, rule.relation, rule.rank)
        assert found == RuleStatistics(len(covered & union), len(covered), len(union), len(half) - len(union))


@given(rule_bases())
def test_the_class_score_follows_the_definition(base):
    rows = base.table.values[:8]
    result = base.classify(rows)
    for row, rank, scores in zip(rows, result.ranks, result.scores, strict=True):
        expected = definitions.class_scores(base.table, base.rules, row)
        assert {candidate: scores[candidate] for candidate in expected} == expected
        assert rank == max(expected, key=expected.get, default=UNCLASSIFIED)


@given(rule_bases())
def test_standard_classification_intersects_the_unions(base):
    result = base.classify(base.table.values, "standard")
    for case, row in enumerate(base.table.values[:8]):
        fired = [rule for rule in base.rules if definitions.fires(base.table, rule, row)]
        ranks = range(base.table.n_classes)
        left = [rank for rank in ranks if all(definitions.allows(r.relation, r.rank, rank) for r in fired)]
        assert result.ranks[case] == (left[0] if len(left) == 1 else UNCLASSIFIED)
        assert result.contradiction[case] == (not left)
        assert result.interval[case].tolist() == ([left[0], left[-1]] if left else [UNCLASSIFIED] * 2)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([], [UNCLASSIFIED, 3]),
        ([(">=", 2)], [2, 3]),
        ([("<=", 1)], [1, 1]),
        ([(">=", 1), ("<=", 2)], [1, 2]),
        ([(">=", 3), ("<=", 0)], [0, 0]),
        ([("=", 2), ("=", 1)], [1, 1]),
        ([("!=", 3)], [UNCLASSIFIED, 0]),
    ],
)
def test_written_rules_bound_the_scored_class(written, expected):
    learned = Rule((Condition("a0", ">=", 3),), ">=", 3)
    base = RuleBase(LINE, (*(Rule((), *bound, written=True) for bound in written), learned))
    result = base.classify([[0], [3]])
    assert result.scored.tolist() == [UNCLASSIFIED, 3]
    assert result.ranks.tolist() == expected
    assert result.scores.tolist() == RuleBase(LINE, (learned,)).classify([[0], [3]]).scores.tolist()


def test_a_missing_value_fires_only_in_an_unweighted_base():
    rules = (Rule((Condition("a0", ">=", 3),), ">=", 3, weight=5.0),)
    assert RuleBase(LINE, rules).classify([[np.nan]]).ranks.tolist() == [3]
    assert RuleBase(LINE, rules, (-1.0, -1.0, -1.0)).classify([[np.nan], [3]]).ranks.tolist() == [0, 3]


def test_an_unseen_level_satisfies_no_condition():
    table = replace(LINE, attributes=(Attribute("a0", "gain", ("low", "mid", "high", "top")),))
    rules = tuple(Rule((Condition("a0", operator, "mid"),), ">=", 1) for operator in (">=", "<=", "="))
    assert RuleBase(table, rules).fire([[UNSEEN], [0]]).tolist() == [[False] * 3, [False, True, False]]


def test_statistics_on_another_table_match_attributes_by_name():
    other = make_table([[9, 0], [9, 5]], [0, 3], ["gain"] * 2)
    other = replace(other, attributes=other.attributes[::-1])
    base = RuleBase(LINE, (Rule((Condition("a0", ">=", 2),), ">=", 2),))
    assert base.statistics_on(other) == (RuleStatistics(1, 1, 1, 1),)


def test_a_used_rule_base_survives_pickling():
    base = RuleBase(LINE, (Rule((Condition("a0", ">=", 2),), ">=", 2),))
    before = base.classify(LINE.values).scores
    assert pickle.loads(pickle.dumps(base)).classify(LINE.values).scores.tolist() == before.tolist()


@pytest.mark.parametrize(
    ("values", "scheme", "message"),
    [
        ([[1, 2]], None, "rows of 1 values"),
        ([[1]], "vote", "not by 'vote'"),
        ([[1]], "weights", "classify by score or standard"),
    ],
)
def test_misuse_is_refused(values, scheme, message):
    with pytest.raises(ValueError, match=message):
        RuleBase(LINE, ()).classify(values, scheme)


@given(rule_bases())
def test_on_a_plain_page_the_worst_fired_rule_wins_and_chances_follow_the_class(drawn):
    table, top = replace(drawn.table, ordered=True), drawn.table.n_classes - 1
    rules = tuple(replace(rule, relation="<=") for rule in drawn.rules)
    result = RuleBase(table, rules, otherwise=top).classify(table.values)
    for row, rank in zip(table.values, result.ranks, strict=True):
        assert rank == min(
            [top, *(rule.rank for rule in rules if definitions.fires(table, rule, row, False))]
        )
    this_or_worse = result.scores[np.argsort(result.ranks)].cumsum(axis=1)
    assert (result.scores >= 0).all() and this_or_worse[:, -1] == pytest.approx(1)
    assert (np.diff(this_or_worse, axis=0) <= 1e-12).all()


def test_a_plain_page_takes_a_rule_for_good_cases_only_as_a_written_bound():
    bad, good = Rule((), "<=", 0), Rule((Condition("a0", ">", 2),), ">=", 2)
    base = RuleBase(LINE, (bad, replace(good, written=True)), otherwise=3)
    assert base.classify([[2], [3]]).ranks.tolist() == [0, 2]
    with pytest.raises(ValueError, match="this class or worse"):
        RuleBase(LINE, (bad, good), otherwise=3)
