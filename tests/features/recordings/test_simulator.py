from itertools import islice

import numpy as np
import pandas as pd
import pytest

from features.recordings import learning_table
from features.recordings.extraction import load_signals
from features.simulator import DECISIONS, GROUP, TARGETS, inspect, simulate, states
from tests.features.recordings.plain import as_recipe, diagnosed


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    """One wheel life, from fresh to burning."""
    root = tmp_path_factory.mktemp("simulated")
    simulation = simulate(root, cycles=8)
    recipe = as_recipe(simulation.recipe(root))
    return root, simulation, recipe, learning_table(recipe, root)


def test_both_papers_features_are_there_and_whole(life):
    _, _, recipe, learned = life
    assert len(recipe.inputs()) == 17 + 22
    assert all(np.isfinite(learned.table.numbers(name)).all() for name in recipe.inputs())
    assert learned.remarks == []
    assert {GROUP, *TARGETS, *(each["column"] for each in DECISIONS.values())} <= set(learned.table.columns)


def test_the_presets_formulas(life):
    cycle = life[3].table.cells.to_pylist()[0]
    assert (cycle["Qw"], cycle["q"]) == (3, 100)
    contact_time = (3 / 400 * 100) ** 0.5 / 400
    assert cycle["Bp"] == pytest.approx(cycle["Ft"] * 40 / 20 * contact_time)
    assert cycle["Kz"] == pytest.approx(3 * 20 / cycle["Fn"])
    assert cycle["sparkout_end_to_fine"] == pytest.approx(cycle["sparkout_end"] / cycle["fine_mean"])


def test_features_move_with_wear_as_their_preferences_say(life):
    _, _, recipe, learned = life
    for name, direction in recipe.preferences().items():
        fresh, *_, spent = learned.table.numbers(name)
        assert spent >= fresh if direction == "cost" else spent < fresh, name


def test_a_recording_shows_its_true_phases(life):
    root, simulation, recipe, _ = life
    truth = simulation.truth.iloc[5]
    signals = load_signals(recipe, root, truth.cycle)
    assert signals.phases["fine"] == pytest.approx((truth.fine_start, truth.sparkout_start), abs=0.15)
    assert (signals.channels["vib"].rate, signals.channels["Fn"].unit) == (10_000, "N")


def test_a_seed_gives_one_experiment_and_ids_of_its_own(life, tmp_path):
    _, simulation, recipe, learned = life
    again = simulate(tmp_path / "again", cycles=2, measured=False)
    table = diagnosed(recipe, [again.recordings], learned.baseline, again.sheet)
    assert all(list(table.numbers(name)) == list(learned.table.numbers(name)[:2]) for name in recipe.inputs())
    assert list(pd.read_csv(again.sheet).columns) == ["cycle", GROUP, "Qw", "q", "Vw"]
    assert not set(simulate(tmp_path / "other", cycles=1, seed=1).truth.cycle) & set(simulation.truth.cycle)


@pytest.mark.parametrize("seed", range(3))
def test_the_experiment_has_mostly_good_cycles_and_some_bad(seed):
    rng = np.random.default_rng(seed)
    cycles = list(islice(states(rng), 78))
    sheet = pd.DataFrame([inspect(state, rng) for state in cycles])
    assert len({(state.Qw, state.q) for state in cycles}) == cycles[-1].life == 8
    assert 6 <= (sheet.burn != "none").sum() <= 12
    assert 2 <= (sheet[list(TARGETS)] > 0).any(axis=1).sum() <= 6
    good = sheet[list(TARGETS)].apply(lambda error: error.between(-0.02, -0.005)).all(axis=1)
    for decision in DECISIONS.values():
        cells = sheet[decision["column"]]
        good &= cells <= decision["limits"][0] if "limits" in decision else cells == decision["classes"][-1]
    assert good.sum() > 78 / 2
