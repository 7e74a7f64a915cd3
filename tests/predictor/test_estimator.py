import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from predictor import MIN_ROWS, BaggedGAELM
from tests.predictor.plain import quick, smooth_table


@parametrize_with_checks([quick(n_learners=2, n_jobs=1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_default_fits_two_outputs_of_very_different_size():
    x, y = smooth_table(800)
    y = y * [1e-3, 1e4] + [-0.0125, 5e6]
    model = BaggedGAELM(random_state=0).fit(x[:300], y[:300])
    assert (np.abs(model.predict(x[300:]) - y[300:]).mean(axis=0) / [1e-3, 1e4] < 0.1).all()
    assert len(model.convergence_) == model.generations
    assert (np.diff(model.convergence_) <= 0).all()
    assert model.convergence_[-1] < model.convergence_[0]


def test_published_setting_fits_a_smooth_target():
    model = BaggedGAELM.published(random_state=0)
    assert (model.n_learners, model.generations, model.population, model.n_neurons) == (25, 100, 40, 150)
    x, y = smooth_table(800, noise=0)
    assert model.set_params(n_learners=3, generations=3).fit(x[:500], y[:500]).score(x[500:], y[500:]) > 0.95


@pytest.mark.parametrize("genes", ["scales", "weights"])
def test_the_seed_alone_decides_the_model(genes):
    x, y = smooth_table(90)
    one, many, other = (
        quick(genes=genes, n_jobs=jobs, random_state=seed).fit(x, y).model_.to_arrays()[1]
        for jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    np.testing.assert_equal(one, many)
    assert not np.array_equal(one["weights"], other["weights"])


def test_progress_counts_up_in_the_callers_thread():
    calls = []
    quick().fit(*smooth_table(40), progress=lambda *step: calls.append((*step, threading.get_ident())))
    assert calls == [(done, 10, threading.get_ident()) for done in range(1, 11)]


def test_raising_from_progress_stops_the_workers():
    def cancel(done, total):
        raise KeyboardInterrupt

    model, threads = quick(generations=10**6), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*smooth_table(40), progress=cancel)
    assert threading.active_count() == threads
    assert not hasattr(model, "model_")


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Fn [N]": rng.uniform(100, 200, 200), "wheel": rng.choice(["A", "B", "C"], 200)})
    y = table["Fn [N]"] / 100 + table["wheel"].map({"A": 0, "B": 3, "C": 1})
    table = table.assign(speed=40.0, dead=np.nan)
    table.loc[:4, "Fn [N]"] = np.nan
    table.loc[5, "wheel"] = None
    return table, y, quick().fit(table, y)


def test_text_and_missing_inputs(shop):
    table, y, model = shop
    assert model.model_.levels == {"wheel": ("A", "B", "C")}
    assert np.abs(model.predict(table) - y)[6:].max() < 0.15
    assert np.isfinite(model.predict_interval(table.assign(wheel="new"))).all()


def test_columns_are_matched_by_name_whatever_their_dtype(shop):
    table, _, model = shop
    other = table.astype({"wheel": "category", "Fn [N]": "Float64"}).iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(other), model.predict(table))
    with pytest.raises(ValueError, match="speed"):
        model.predict(table.drop(columns="speed"))
    with pytest.raises(ValueError, match="'speed' was learned as numbers"):
        model.predict(table.assign(speed="fast"))


@pytest.mark.parametrize(
    ("change", "far"),
    [
        ({}, False),
        ({"Fn [N]": 280}, False),
        ({"Fn [N]": np.nan}, False),
        ({"Fn [N]": 2000}, True),
        ({"Fn [N]": -10}, True),
        ({"speed": 40.1}, True),
        ({"wheel": "D"}, True),
    ],
)
def test_far_outside(shop, change, far):
    table, _, model = shop
    assert model.far_outside(table.iloc[[9]].assign(**change)).tolist() == [far]


def test_a_wild_reading_spoils_neither_learning_nor_prediction():
    x, y = smooth_table(400)
    x[0, 0], y[1] = 9999, 9999
    model = quick().fit(x[:200], y[:200])
    assert np.abs(model.predict(x[200:]) - y[200:]).mean() < 0.25
    assert np.abs(model.predict(x[200:] * 1e200)).max() < 20


def test_rare_bad_parts_are_learned_and_not_taken_for_outliers():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2200, 10))
    y = 3 * np.maximum(x[:, 0] - 1.4, 0) + 0.1 * rng.standard_normal(2200)
    chance = (
        BaggedGAELM(n_learners=10, random_state=0).fit(x[:200], y[:200]).chance_outside(x[200:], high=0.6)
    )
    bad = y[200:] > 0.6
    assert (chance[bad] >= 0.2).mean() > 0.9
    assert (chance[~bad] >= 0.2).mean() < 0.05


def test_a_drift_beyond_the_learned_range_is_not_passed_as_safe():
    rng = np.random.default_rng(0)
    x = rng.random((100, 3))
    model = quick(n_learners=10).fit(x, x[:, 0] + 0.01 * rng.standard_normal(100))
    chance = model.chance_outside([[0.9, 0.5, 0.5], [0.9, 1.8, 0.5], [1.8, 0.5, 0.5]], high=1.5)
    assert (chance >= 0.2).tolist() == [False, False, True]


def test_numbered_categories_keep_their_names_beside_a_gap():
    table = pd.DataFrame({"wheel": pd.Categorical([1, 2] * 5 + [None])})
    model = quick().fit(table, np.arange(11) % 2)
    assert model.model_.levels == {"wheel": ("1", "2")}
    assert not model.far_outside(table).any()


@pytest.mark.parametrize("groups", [None, [0, 0, 0, 0], [0, 1, 1, 1], ["a", "b", None, None]])
@pytest.mark.parametrize("time", [None, [3, 1, 1, 2]])
def test_the_smallest_table_gives_finite_intervals(groups, time):
    x, y = smooth_table(MIN_ROWS)
    low, high = quick().fit(x, y, groups, time=time).predict_interval(x, level=0.99)
    assert np.isfinite([low, high]).all()
    assert (low < high).all()


def test_constant_inputs_and_a_constant_target():
    x, y = smooth_table(30)
    np.testing.assert_allclose(quick().fit(x, np.full(30, 0.1)).predict_interval(x), 0.1)
    assert np.abs(quick().fit(np.ones_like(x), y).predict(x) - y.mean(axis=0)).max() < 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3, 1)), np.ones(3)), "minimum of 4"),
        ((np.ones((5, 1)), [1, 2, 3, 4, np.nan]), "y contains NaN"),
        ((np.ones((5, 1)), np.ones(5), [1, 2]), "one label for each"),
        ((pd.DataFrame({"a": [1, 2, 3, np.inf]}), np.ones(4)), "infinity"),
        ((pd.DataFrame({"a": [1, 2, 3, "n/a"]}), np.ones(4)), "'a' holds mixed"),
    ],
)
def test_bad_tables_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(*arguments)


@pytest.mark.parametrize("setting", [{"n_learners": 0}, {"mutation": 2}, {"genes": "other"}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        quick(**setting).fit(*smooth_table(20))


@pytest.mark.parametrize("kind", [None, "category", "Int64", "float32"])
def test_a_numbered_category_is_known_beside_a_missing_one(kind):
    wheel = np.tile([1, 2, 3], 30)
    model = quick().fit(pd.DataFrame({"wheel": pd.Categorical(wheel)}), wheel * 10.0)
    new = pd.DataFrame({"wheel": pd.Series([1, 2, 3, None], dtype=kind)})
    assert model.predict(new)[:3] == pytest.approx([10, 20, 30], abs=1)


def test_an_array_may_mix_text_and_numbers():
    frame = pd.DataFrame({"coolant": ["oil", "emulsion"] * 30, "Fn": np.arange(60.0)})
    y = frame.Fn + 20 * (frame.coolant == "oil")
    from_array = quick().fit(frame.to_numpy(), y).predict(frame.to_numpy())
    assert from_array == pytest.approx(quick().fit(frame, y).predict(frame))
