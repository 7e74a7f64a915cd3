import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drsa_expert import limits
from drsa_expert.classic import induce_classic
from tests.drsa_expert import definitions
from tests.drsa_expert.tables import PREFERENCES, make_table, random_table, tables


def as_plain(rules):
    return [({(c.attribute, c.operator, c.value) for c in r.conditions}, r.relation, r.rank) for r in rules]


@settings(max_examples=120)
@given(tables(), st.sampled_from([0.0, 0.1, 0.25]))
def test_certain_rules_follow_the_definition(table, consistency):
    base = induce_classic(table, consistency)
    assert as_plain(base.rules) == definitions.domlem(table, consistency)
    assert tuple(rule.statistics for rule in base.rules) == base.statistics


@given(tables(), st.sampled_from([0.0, 0.1]))
def test_possible_rules_follow_the_certain_ones(table, consistency):
    certain = induce_classic(table, consistency).rules
    base = induce_classic(table, consistency, possible=True)
    assert base.rules[: len(certain)] == certain
    assert as_plain(base.rules[len(certain) :]) == definitions.domlem(table, consistency, possible=True)
    assert all(rule.possible for rule in base.rules[len(certain) :])
    assert tuple(rule.statistics for rule in base.rules) == base.statistics


def test_a_table_without_attributes_has_no_rules():
    assert induce_classic(make_table([], [0, 1], [])).rules == ()


def test_codes_beyond_fifteen_bits_keep_their_order():
    values = np.arange(limits.CLASSIC_ROWS)
    rules = induce_classic(make_table(values, values >= 40_000, ["unknown"], 2)).rules
    assert as_plain(rules) == [({("a0", ">=", 40_000)}, ">=", 1), ({("a0", "<=", 39_999)}, "<=", 0)]
    assert [rule.statistics.support for rule in rules] == [10_000, 40_000]


def test_too_many_rows_are_refused():
    rows = np.arange(limits.CLASSIC_ROWS + 1)
    with pytest.raises(ValueError, match="at most 50,000; use the compact method"):
        induce_classic(make_table(rows, rows % 2, ["gain"]))


def test_an_identifier_taken_as_categories_is_refused():
    rows = np.arange(limits.CLASSIC_CATEGORIES + 1)
    with pytest.raises(ValueError, match="'a0' has 1,001 categories"):
        induce_classic(make_table(rows, rows % 2, ["nominal"]))


@pytest.mark.parametrize("rows", [60, 3000])
def test_progress_comes_from_the_callers_thread_and_can_cancel(rows):
    table, calls = random_table(0, rows, PREFERENCES, levels=30), []
    induce_classic(table, progress=lambda *step: calls.append((*step, threading.get_ident())))
    done, totals, threads = zip(*calls, strict=True)
    assert list(done) == sorted(done)
    assert set(totals) == {done[-1]}
    assert set(threads) == {threading.get_ident()}

    def cancel(done, total):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        induce_classic(table, progress=cancel)
