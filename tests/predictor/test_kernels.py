import numpy as np
import pytest
from sklearn.linear_model import Ridge

from predictor.compiled import kernel
from predictor.network import ACTIVATIONS
from predictor.training import elm, genetic
from tests.predictor import plain


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("robust_steps", [0, 3])
def test_ranking_equals_a_float64_fit_with_rows_repeated(activation, robust_steps):
    rng = np.random.default_rng(0)
    x, y = plain.smooth_table(70)
    x = np.column_stack([x, np.ones(70)])
    counts, weights, ridges = rng.integers(1, 4, 50), rng.uniform(-2, 2, (3, 13, 5)), np.array([0.01, 1, 30])
    single = [array.astype(np.float32, order="C") for array in (x.T, y.T, np.sqrt(counts))]
    found = elm.validation_residuals(*single, weights, ridges, activation, robust_steps)
    drawn = np.repeat(np.arange(50), counts)
    for residuals, chromosome, ridge in zip(found, weights, ridges, strict=True):
        hidden = ACTIVATIONS[activation](x @ chromosome.T)
        readout, intercept = elm.solve(hidden[drawn], y[drawn], ridge, robust_steps)
        np.testing.assert_allclose(residuals.T, y[50:] - hidden[50:] @ readout - intercept, atol=2e-3)


def test_an_unsound_matrix_gives_no_score():
    ones = np.ones((1, 9), dtype=np.float32)
    found = elm.validation_residuals(
        ones, ones, ones[0, :6], np.ones((2, 3, 1)), np.array([-1, 1]), "ramp", 0
    )
    assert np.isnan(found).all(axis=(1, 2)).tolist() == [True, False]


def test_without_robust_steps_the_solution_is_ridge_regression():
    x, y = plain.smooth_table(40)
    ridge = Ridge(alpha=2.0).fit(x, y)
    readout, intercept = elm.solve(x, y, 2.0, robust_steps=0)
    np.testing.assert_allclose(readout.T, ridge.coef_)
    np.testing.assert_allclose(intercept, ridge.intercept_)


@pytest.mark.parametrize("genes", ["scales", "weights"])
def test_the_forward_pass_equals_its_definition(genes):
    x, y = plain.smooth_table(150)
    model = plain.quick(genes=genes).fit(x, y).model_
    x[:3, 0] = np.nan, np.inf, -50
    expected = plain.answers(model.networks, x)
    np.testing.assert_allclose(model.networks.answers(x), expected, atol=1e-4 if genes == "scales" else 1e-10)


def test_kernels_work_where_no_cache_can_be_written():
    unsaved = {}
    exec("def double(x): return 2 * x", unsaved)  # Numba finds no folder for this, as on a read-only install
    assert kernel(unsaved["double"])(21) == 42


def test_relevance_finds_a_curved_input_among_noise():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 12))
    weights = elm.relevance(x, (x[:, 3] + x[:, 7] ** 2)[:, None] / 2, rng)
    assert min(weights[[3, 7]]) > 3 * np.delete(weights, [3, 7]).max()


def test_crossover_keeps_each_pairs_sum_and_mutation_the_bounds():
    rng = np.random.default_rng(0)
    parents = rng.uniform(-1, 1, (7, 400))
    children = parents.copy()
    genetic.cross(children, 1.0, rng)
    np.testing.assert_allclose(children[:6:2] + children[1::2], parents[:6:2] + parents[1::2])
    assert (children[:6] != parents[:6]).all()
    early, late = parents.copy(), parents.copy()
    genetic.mutate(early, 0.05, 0.0, rng)
    genetic.mutate(late, 0.05, 0.9, rng)
    assert np.abs(early).max() <= 1
    assert (early != parents).mean() == pytest.approx(0.05, abs=0.015)
    assert np.abs(late - parents).sum() < np.abs(early - parents).sum() / 10


def test_the_search_finds_a_minimum_and_reports_its_error():
    def errors_of(chromosomes):
        return np.abs(chromosomes - 0.6).sum(axis=1)

    rng = np.random.default_rng(0)
    search = genetic.GeneticSearch(population=20, generations=60, crossover=0.95, mutation=0.1)
    best, curve = search.run(rng.uniform(-1, 1, (20, 5)), errors_of, lambda e: np.exp(-9 * e), rng, list)
    assert curve[-1] == errors_of(best[None])[0] < curve[0] / 5
