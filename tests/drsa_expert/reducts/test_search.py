import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert import reducts as search
from drsa_expert.core.dominance import TILE, quality
from drsa_expert.reducts import search_reducts
from tests.drsa_expert import definitions
from tests.drsa_expert.tables import PREFERENCES, random_table, tables


def is_reduct(table, names):
    fewer = (quality(table.project(set(names) - {name})) for name in names)
    return quality(table.project(names)) == quality(table) > max(fewer)


@given(tables(max_rows=12), st.sampled_from([(), ("a0",)]))
def test_reducts_equal_brute_force(table, pinned):
    found, names = search_reducts(table, pinned=pinned), list(table.position)
    assert found.complete
    assert found.reducts == definitions.reducts(table, pinned)
    assert set(found.core) == set(names).intersection(*definitions.reducts(table))
    assert found.quality == definitions.quality(table)
    for name in names:
        assert found.quality_without[name] == definitions.quality(table.project(set(names) - {name}))
        assert found.counts[name] == sum(name in reduct for reduct in found.reducts)


@pytest.mark.parametrize("pinned", [(), ("a3",)])
@pytest.mark.parametrize(
    "table",
    [
        random_table(1, 400, ["gain"] * 4 + ["unknown"] * 3, levels=60, noise=0.1),
        random_table(2, 500, PREFERENCES * 2, levels=25, missing=0.02),
        random_table(3, 300, PREFERENCES * 2, levels=12, ordered=False),
        random_table(4, 3 * TILE, ["unknown"] * 5, levels=600, n_classes=2),
    ],
)
def test_reducts_of_tables_too_long_to_list_the_family(table, pinned):
    found = search_reducts(table, pinned=pinned)
    assert found.complete
    assert found.reducts == definitions.reducts(table, pinned, quality)


@pytest.mark.parametrize("rows", [60, 400])
def test_a_limit_keeps_the_smallest_and_says_so(rows):
    table = random_table(0, rows, ["gain"] * 13, levels=50, noise=0.05)
    whole, part = search_reducts(table), search_reducts(table, limit=5)
    assert whole.complete and not part.complete
    assert set(part.reducts) < set(whole.reducts)
    assert list(map(len, part.reducts)) == list(map(len, whole.reducts[:5]))


@pytest.mark.parametrize("steps", [100, 30_000])
def test_a_search_out_of_steps_still_gives_true_reducts(monkeypatch, steps):
    monkeypatch.setattr(search, "_STEPS", steps)
    table = random_table(0, 300, ["gain"] * 70, levels=50)
    found = search_reducts(table)
    assert not found.complete
    assert is_reduct(table, found.reducts[0]) and is_reduct(table, found.reducts[-1])
    assert found == search_reducts(table)


def test_progress_rises_to_its_total():
    calls = []
    search_reducts(random_table(0, 300, ["gain"] * 12, levels=50), progress=lambda *step: calls.append(step))
    assert calls == sorted(calls)
    assert calls[0][0] < calls[-1][0] == calls[-1][1]


def test_an_unknown_pin_is_refused():
    with pytest.raises(ValueError, match="'Fn' is pinned"):
        search_reducts(random_table(0, 10, ["gain"]), pinned=["Fn"])
