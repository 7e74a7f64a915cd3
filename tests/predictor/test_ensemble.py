import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from predictor import Ensemble
from predictor.ensemble import chance_outside, half_width
from tests.predictor.plain import quick, smooth_table

X, Y = smooth_table(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return quick(n_learners=15).fit(*smooth_table(500)).model_


def numbers(model, values):
    return np.array(list(vars(model.forecast(values, low=[-np.inf, -0.3], high=[1, 0.3])).values()))


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_their_level(model, level):
    forecast = model.forecast(X, level)
    assert ((forecast.low <= Y) & (forecast.high >= Y)).mean(axis=0) == pytest.approx(level, abs=0.05)


def test_chances_match_how_often_parts_are_out(model):
    chance, outside = numbers(model, X)[3], (Y < [-np.inf, -0.3]) | (Y > [1, 0.3])  # noqa: SIM300
    for least, most in [(0, 0.05), (0.05, 0.3), (0.3, 0.7), (0.7, 1)]:
        band = (least <= chance) & (chance < most)
        assert outside[band].mean() == pytest.approx(chance[band].mean(), abs=0.07)
    assert not model.forecast(X).chance_outside.any()


def test_few_residuals_promise_little():
    scores = np.array([[-1.0], [0.5], [2.0]])
    chance = chance_outside(scores, np.array([[-99.0], [50]]), np.array([[99.0], [np.inf]]))
    assert chance.ravel().tolist() == [1 / 5, 4 / 5]
    assert np.isnan(chance_outside(scores[:1], *np.full((2, 1, 1), np.nan)))
    half, most, nearly_all = (
        half_width(np.sort(abs(scores), axis=0), level)[0] for level in (0.5, 0.75, 0.999)
    )
    assert (half, most) == (1, 2)
    assert 2 < nearly_all < np.inf


@pytest.mark.parametrize("genes", ["scales", "weights"])
def test_a_row_gets_the_same_bits_in_any_batch(genes):
    model = quick(n_learners=15, n_neurons=10, generations=1, genes=genes).fit(*smooth_table(80)).model_
    rows = X.copy()
    rows[::3, 1], rows[::5, 0] = np.nan, 1.9
    chunks = [numbers(model, chunk) for chunk in np.split(rows, [0, 1, 2, 8, 300, 2500])]
    np.testing.assert_array_equal(np.concatenate(chunks, axis=1), numbers(model, rows))


def test_each_row_may_have_its_own_tolerance(model):
    high = np.array([[0.0, 9], [9, 0]])
    apart = [model.forecast(X[[row]], high=high[row]).chance_outside[0] for row in (0, 1)]
    np.testing.assert_array_equal(model.forecast(X[:2], high=high).chance_outside, apart)


def test_held_out_forecasts_are_as_good_as_those_of_new_rows(model):
    held_out, y = model.held_out_forecast(high=[1, 0.3]), smooth_table(500)[1]
    assert np.abs(held_out.value - y).mean() == pytest.approx(
        np.abs(model.forecast(X).value - Y).mean(), rel=0.2
    )
    assert held_out.chance_outside.mean(axis=0) == pytest.approx(
        np.mean(y > np.array([1, 0.3]), axis=0), abs=0.03
    )


def test_a_stored_model_predicts_and_explains_without_the_heavy_libraries(model, tmp_path):
    meta, arrays = model.to_arrays()
    np.savez(tmp_path / "model.npz", **arrays)
    code = f"""
import sys, numpy as np
from predictor import Ensemble
model = Ensemble.from_arrays({meta!r}, np.load(sys.argv[1]))
model.forecast(np.zeros((30, 4)), high=1)
model.explain(np.zeros(4))
print(sorted({{"sklearn", "numba", "scipy", "pandas"}} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "model.npz"], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr


def test_one_stray_learner_widens_the_interval_and_leaves_the_value(model):
    intercept = model.networks.smooth.intercept.copy()
    intercept[0] += 100
    stray = replace(
        model, networks=replace(model.networks, smooth=model.networks.smooth._replace(intercept=intercept))
    ).forecast(X)
    assert np.abs(stray.value - model.forecast(X).value).max() < 0.1
    assert (stray.high - stray.low).min() > 10


def test_any_input_gives_finite_numbers(model):
    assert np.isfinite(numbers(model, np.array([[np.nan] * 4, [np.inf, -np.inf, 1e308, 0]]))).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": X[:, :3]}, "4 inputs"),
        ({"level": 90}, "between 0 and 1"),
        ({"low": 1, "high": 0}, "low to high"),
        ({"low": np.nan}, "low to high"),
        ({"high": [1, 2, 3]}, "once per output"),
    ],
)
def test_bad_questions_are_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.forecast(**{"values": X} | arguments)


def test_a_model_survives_json_and_npz(model):
    meta, arrays = model.to_arrays()
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    file.seek(0)
    stored = Ensemble.from_arrays(json.loads(json.dumps(meta)), np.load(file))
    np.testing.assert_array_equal(numbers(stored, X), numbers(model, X))
    np.testing.assert_equal(stored.to_arrays(), (meta, arrays))


def test_format_1_keeps_its_meaning():
    meta = {"format": 1, "inputs": ["Fn", "wheel"], "levels": {"wheel": ["A", "B"]}}
    arrays = {
        "pairs": [[0, -1], [1, 1]],
        "learned_range": [[0.0, 0], [20, 1]],
        "centre": [[10.0, 0.5]],
        "floor": [[-10.0, -1]],
        "ceiling": [[10.0, 1]],
        "weights": [[[0.1, 1.0]]],
        "bias": [[0.05]],
        "readout": [[[3.0]]],
        "intercept": [[1.0]],
        "noise": [0.5],
        "scores": [[-2.0], [0], [1]],
        "convergence": [0.3],
    }
    stored = Ensemble.from_arrays(meta | {"activation": "ramp", "calibration": ""}, arrays)
    forecast = stored.forecast(np.array([[12.0, 1]]), level=0.5)  # z = 0.75, and its ramp is 2
    np.testing.assert_allclose([forecast.low, forecast.value, forecast.high], [[[6.5]], [[7]], [[7.5]]])
    assert stored.held_out_forecast() is None
    written_meta, written = stored.to_arrays()
    assert written_meta["format"] == 1
    np.testing.assert_equal(written, arrays)
    (explanation,) = stored.explain([12.0, 1])
    assert [(each.input, each.value, each.usual) for each in explanation.effects] == [("Fn", 12, 10)]


def test_every_damaged_part_is_noticed(model):
    meta, arrays = model.to_arrays()
    for name, array in arrays.items():
        for damaged in (array[None], array[:0], array + np.inf, array.astype(str), None):
            with pytest.raises(ValueError, match="damaged"):
                Ensemble.from_arrays(meta, arrays | {name: damaged})
    for change in (
        {"pairs": arrays["pairs"] + 9},
        {"bias": arrays["bias"][1:]},
        {"scores": -arrays["scores"]},
    ):
        with pytest.raises(ValueError, match="damaged"):
            Ensemble.from_arrays(meta, arrays | change)
    for name in meta:
        with pytest.raises(ValueError, match="damaged"):
            Ensemble.from_arrays({key: part for key, part in meta.items() if key != name}, arrays)
    with pytest.raises(ValueError, match="newer release"):
        Ensemble.from_arrays(meta | {"format": 3}, arrays)
