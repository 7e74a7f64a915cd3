"""The numerical parts, against their plain definitions."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_ndtr, softmax

from knowledge.analysis.window.chances import corners_of, in_hull
from knowledge.analysis.window.surface import Gaussian, Kernel, Sites, Surface, latent_surface
from knowledge.analysis.window.window import largest_box


@pytest.fixture
def sites():
    return Sites(np.random.default_rng(0).uniform(-1, 1, (12, 3)), np.array([0, 1, 1]), np.arange(12) // 3)


def test_the_gradient_is_that_of_the_covariance(sites):
    rng = np.random.default_rng(1)
    weights, parameters = np.cov(rng.normal(size=(12, 20))), rng.normal(size=8)
    numeric = approx_fprime(parameters, lambda trial: (weights * Kernel(sites, trial).among_sites()).sum())
    assert Kernel(sites, parameters).gradient(weights) == pytest.approx(numeric, abs=1e-4)


def test_leaving_a_setup_out_equals_never_having_seen_it(sites):
    values, noise, others = np.sin(3 * sites.coordinates[:, 0]), np.full(12, 0.01), sites.setups != 2
    left_out = Surface(sites, Gaussian(values, noise), 1, 2).at(sites.coordinates, without=np.full(12, 2))
    unseen = Surface(sites.take(others), Gaussian(values[others], noise[others]), 1, 2).at(sites.coordinates)
    assert left_out.mean == pytest.approx(unseen.mean)
    assert left_out.variance == pytest.approx(unseen.variance)


@pytest.mark.parametrize(("bad", "parts"), [(0, 5), (3, 10), (20, 2000)])
def test_counts_at_one_site_give_the_exact_posterior_mean(bad, parts):
    def log_likelihood(tendency):
        return bad * log_ndtr(tendency) + (parts - bad) * log_ndtr(-tendency)

    site = Sites(np.zeros((1, 1)), np.array([0]), np.array([0]))
    surface = latent_surface(site, log_likelihood, Gaussian(np.array([-1.0]), np.array([1.0])), 0, 1)
    prior, values = surface.from_other_sites().variance[0], np.linspace(-12, 12, 20_000)
    exact = softmax(log_likelihood(values) - values**2 / (2 * prior)) @ values
    observed = surface.observed
    assert observed.mean[0] * prior / (prior + observed.variance[0]) == pytest.approx(exact, abs=0.02)


def test_the_hull_of_a_flat_design_has_only_points_on_it():
    diagonal = np.array([[0, 0], [1, 1.0]])
    assert in_hull(diagonal, np.array([[0.5, 0.5], [0.5, 0.6], [1.1, 1.1]])).tolist() == [True, False, False]


def test_a_large_factorial_keeps_all_its_corners():
    points = np.stack(np.meshgrid(*[[0, 0.5, 1]] * 6), axis=-1).reshape(-1, 6)
    assert in_hull(corners_of(points), points).all()


def test_a_box_skips_levels_only_where_they_have_no_order():
    allowed = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]], bool)
    assert largest_box(allowed, [False, True], np.argwhere(allowed)) == [[0, 2], [0, 1]]
