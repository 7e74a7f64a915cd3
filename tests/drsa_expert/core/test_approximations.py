import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert import limits
from drsa_expert.core.dominance import (
    TILE,
    Criteria,
    approximations,
    count_dominating,
    dominated,
    dominating,
    quality,
)
from tests.drsa_expert import definitions
from tests.drsa_expert.tables import PREFERENCES, make_table, random_table, tables


@given(tables())
def test_cones_follow_the_definition(table):
    rows = range(len(table))
    for case in rows:
        assert dominating(table, case).tolist() == [y for y in rows if definitions.dominates(table, y, case)]
        assert dominated(table, case).tolist() == [y for y in rows if definitions.dominates(table, case, y)]


@given(tables(), st.sampled_from([0.0, 0.1, 0.25]))
def test_approximations_and_quality_follow_the_definition(table, consistency):
    found = approximations(table, consistency)
    assert [(union.relation, union.rank) for union in found] == definitions.unions(table)
    for union in found:
        lower, upper = definitions.approximation(table, union.relation, union.rank, consistency)
        assert set(np.flatnonzero(union.lower)) == lower
        assert set(np.flatnonzero(union.upper)) == upper
        assert set(np.flatnonzero(union.boundary)) == upper - lower
    assert quality(table, consistency) == definitions.quality(table, consistency)


def test_counts_hold_across_tiles():
    table = random_table(0, 2 * TILE + 77, PREFERENCES, levels=7, missing=0.05)
    everyone = np.arange(len(table))
    counts = count_dominating(Criteria(table), everyone, everyone)
    assert counts[::13].tolist() == [len(dominating(table, case)) for case in everyone[::13]]


def test_too_many_rows_are_refused():
    rows = np.arange(limits.PAIRWISE_ROWS + 1)
    with pytest.raises(ValueError, match="at most 500,000"):
        quality(make_table(rows, rows % 2, ["gain"], 2))


@pytest.mark.parametrize("consistency", [-0.1, 1, float("nan")])
def test_a_threshold_out_of_range_is_refused(consistency):
    with pytest.raises(ValueError, match="consistency"):
        quality(make_table([1, 2], [0, 1], ["gain"]), consistency)
