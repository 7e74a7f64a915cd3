import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from drsa_expert import limits
from drsa_expert.conflicts import find_conflicts
from drsa_expert.core.dominance import TILE, dominating, quality
from tests.drsa_expert import definitions
from tests.drsa_expert.tables import make_table, random_table, tables


@given(tables(max_rows=40))
def test_pairs_follow_the_definition_widest_gap_first(table):
    found, expected = find_conflicts(table, limit=10_000), definitions.conflicts(table)
    assert found.count == len(found.pairs) == len(expected)
    assert set(found.pairs) == expected
    gaps = [table.ranks[x] - table.ranks[y] for y, x in found.pairs]
    assert gaps == sorted(gaps, reverse=True)
    assert find_conflicts(table, limit=3).pairs == found.pairs[:3]


@given(tables(max_rows=40))
def test_the_cases_to_remeasure_end_every_conflict_and_are_fewest(table):
    found, graph = find_conflicts(table), nx.Graph(list(definitions.conflicts(table)))
    assert all(y in found.remeasure or x in found.remeasure for y, x in graph.edges)
    assert found.exact == (not np.isnan(table.values[list(graph)]).any())
    if found.exact:
        _, most_kept = nx.max_weight_clique(nx.complement(graph), weight=None)
        assert len(found.remeasure) == len(graph) - most_kept


def test_a_noisy_table_of_several_tiles():
    table = random_table(0, 2 * TILE + 5, ["gain", "cost", "gain"], levels=40, n_classes=4)
    found, rows = find_conflicts(table), np.arange(len(table))
    assert found.count == sum((table.ranks[dominating(table, x)] < table.ranks[x]).sum() for x in rows)
    assert len(found.pairs) == 50
    assert quality(table.take(np.delete(rows, found.remeasure))) == 1


def test_too_many_rows_are_refused():
    rows = np.arange(limits.CONFLICT_ROWS + 1)
    with pytest.raises(ValueError, match="at most 50,000"):
        find_conflicts(make_table(rows, rows % 2, ["gain"]))
