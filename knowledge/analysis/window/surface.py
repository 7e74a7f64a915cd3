"""A smooth response surface with its uncertainty: a Gaussian process over the settings.

What is seen only through counts or spreads gets its surface by expectation propagation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

# The kernel's parameters are fitted as logarithms, each under a normal prior: (usual value, deviation).
# All but `bend` are variances, in units of the surface's `scale` squared.
_PRIORS = {
    "linear": (1.0, 1.5),
    "quadratic": (0.2, 1.5),
    "smooth": (0.2, 1.5),
    "bend": (2.0, 1.0),
    "offset": (0.01, 2.0),
    "scatter": (0.02, 2.0),
}
_RELEVANCE_PRIOR = (1.0, 1.5)
_LEVEL_VARIANCE = 4.0
_JITTER = 1e-6
_CHUNK = 2000

LogLikelihood = Callable[[np.ndarray], np.ndarray]
"""Takes a row of possible values for each site, and gives the log likelihood of that site's data at each."""
_NODES = np.linspace(-6, 6, 61)
_ROUNDS = 4
_SWEEPS = 4
_TUNING_STEPS = 8
_DAMPING = 0.7
_LEAST_PRECISION = 1e-4


@dataclass(frozen=True, eq=False)
class Sites:
    """Where a surface is observed."""

    coordinates: np.ndarray
    """A row per site, each column between -1 and 1."""
    column_axes: np.ndarray
    """The axis that each column belongs to. A text setting has a column per value."""
    setups: np.ndarray
    """Equal for sites with the same chosen settings. They share an offset, and are held out together."""

    def take(self, rows: np.ndarray) -> "Sites":
        """Some of the sites."""
        return Sites(self.coordinates[rows], self.column_axes, self.setups[rows])

    @cached_property
    def same_setup(self) -> np.ndarray:
        """For each pair of sites, whether they share a set-up."""
        return self.setups[:, None] == self.setups

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each log parameter: those of the kernel, then a relevance per axis."""
        usual, deviation = np.array([*_PRIORS.values(), *[_RELEVANCE_PRIOR] * (self.column_axes.max() + 1)]).T
        return np.log(usual), deviation


class Kernel:
    """The covariance of a plane, a quadratic and a Matérn 5/2 term, with one relevance per axis."""

    def __init__(self, sites: Sites, parameters: np.ndarray) -> None:
        own, relevance = np.split(np.exp(parameters), [len(_PRIORS)])
        self.linear, self.quadratic, self.smooth, self.bend, self.offset, self.scatter = own
        self.sites, self._stretch = sites, np.sqrt(relevance[sites.column_axes] / len(relevance))
        self._site_terms = self._terms(sites.coordinates)

    def towards(self, coordinates: np.ndarray) -> np.ndarray:
        """The covariance of the surface at some points (rows) with that at the sites (columns)."""
        return self._covariance(*self._terms(coordinates))

    def variance(self, coordinates: np.ndarray) -> np.ndarray:
        """The variance of the surface at each point, before any data."""
        product = ((coordinates * self._stretch) ** 2).sum(axis=1)
        return _LEVEL_VARIANCE + self.linear * product + self.quadratic * product**2 + self.smooth

    def among_sites(self) -> np.ndarray:
        """The covariance of the sites' true values, with each set-up's offset and each site's scatter."""
        own = (self.scatter + _JITTER) * np.eye(len(self.sites.setups))
        return self._covariance(*self._site_terms) + self.offset * self.sites.same_setup + own

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        """The derivative of sum(weights × among_sites) by each log parameter. `weights` is symmetric."""
        product, distance, decay = self._site_terms
        points = self.sites.coordinates * self._stretch
        by_product = weights * (self.linear + 2 * self.quadratic * product)
        by_square = weights * (1 + distance) * decay * (-5 / 6 * self.smooth * self.bend)
        by_column = (points * ((by_product - 2 * by_square) @ points)).sum(axis=0)
        by_column += 2 * by_square.sum(axis=1) @ points**2
        by_kernel = [
            self.linear * np.vdot(weights, product),
            self.quadratic * np.vdot(weights, product**2),
            self.smooth * np.vdot(weights, (1 + distance + distance**2 / 3) * decay),
            np.vdot(by_square, distance**2) / (5 * self.bend),
            self.offset * weights[self.sites.same_setup].sum(),
            self.scatter * np.trace(weights),
        ]
        return np.concatenate([by_kernel, np.bincount(self.sites.column_axes, by_column)])

    def _terms(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points, sites = coordinates * self._stretch, self.sites.coordinates * self._stretch
        distance = cdist(points, sites) * np.sqrt(5 * self.bend)
        return points @ sites.T, distance, np.exp(-distance)

    def _covariance(self, product: np.ndarray, distance: np.ndarray, decay: np.ndarray) -> np.ndarray:
        matern = (1 + distance * (1 + distance / 3)) * decay
        return _LEVEL_VARIANCE + product * (self.linear + self.quadratic * product) + self.smooth * matern


class Gaussian(NamedTuple):
    """A normal belief about a value, at each of several points."""

    mean: np.ndarray
    variance: np.ndarray


class Surface:
    """The surface given a noisy value at each site. Before any data it is about `centre`, give or take `scale`."""

    def __init__(
        self,
        sites: Sites,
        observed: Gaussian,
        centre: float,
        scale: float,
        parameters: np.ndarray | None = None,
    ) -> None:
        self.sites, self.observed, self.centre, self.scale = sites, observed, centre, scale
        self.parameters = sites.prior[0] if parameters is None else parameters
        self._kernel = Kernel(sites, self.parameters)
        values = (observed.mean - centre) / scale
        covariance = self._kernel.among_sites() + np.diag(observed.variance / scale**2)
        factor = np.linalg.cholesky(covariance)
        self._whitener = lapack.dtrtri(factor, lower=True)[0]
        self._precision = self._whitener.T @ self._whitener
        self._weights = self._precision @ values
        self.misfit = values @ self._weights / 2 + np.log(np.diag(factor) * scale).sum()
        """Minus the log likelihood of the observations, up to a constant."""
        self.scatter = float((self._kernel.scatter + _JITTER) * scale**2)
        """The variance of a site's true value that is its own: neither the surface's nor its set-up's."""

    @property
    def freedom(self) -> float:
        """The degrees of freedom that the surface leaves for the sites' noise and scatter."""
        return float((self.scatter + self.observed.variance) @ np.diag(self._precision) / self.scale**2)

    def tuned(self, steps: int = 40) -> "Surface":
        """This surface with the most probable parameters of the kernel."""
        usual, deviation = self.sites.prior

        def with_parameters(parameters: np.ndarray) -> Surface:
            return Surface(self.sites, self.observed, self.centre, self.scale, parameters)

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            trial, departure = with_parameters(parameters), (parameters - usual) / deviation
            slope = trial._kernel.gradient((trial._precision - np.outer(trial._weights, trial._weights)) / 2)
            return trial.misfit + departure @ departure / 2, slope + departure / deviation

        bounds = np.column_stack([usual - 4 * deviation, usual + 3 * deviation])
        options = {"maxfun": steps, "ftol": 1e-4}
        best = minimize(
            objective, self.parameters, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return with_parameters(best.x)

    def at(self, coordinates: np.ndarray, without: np.ndarray | None = None) -> Gaussian:
        """The value for a new set-up at each point, scatter aside. `without` has a set-up to leave out for each."""
        mean, variance = np.empty(len(coordinates)), self._kernel.variance(coordinates) + self._kernel.offset
        for start in range(0, len(coordinates), _CHUNK):
            rows = slice(start, start + _CHUNK)
            towards = self._kernel.towards(coordinates[rows])
            mean[rows] = towards @ self._weights
            variance[rows] -= ((towards @ self._whitener.T) ** 2).sum(axis=1)
        for setup in () if without is None else np.intersect1d(without, self.sites.setups):
            # Take back what its sites contributed, by the inverse of a partitioned matrix.
            own, left_out = without == setup, self.sites.setups == setup
            share = self._kernel.towards(coordinates[own]) @ self._precision[:, left_out]
            undone = np.linalg.solve(self._precision[np.ix_(left_out, left_out)], share.T).T
            mean[own] -= undone @ self._weights[left_out]
            variance[own] += (undone * share).sum(axis=1)
        return Gaussian(self.centre + self.scale * mean, self.scale**2 * np.maximum(variance, 0))

    def from_other_sites(self) -> Gaussian:
        """Each site's true value, as told by all the other sites."""
        precision = np.diag(self._precision)
        mean = self.observed.mean - self.scale * self._weights / precision
        return Gaussian(mean, np.maximum(self.scale**2 / precision - self.observed.variance, self.scatter))

    @cached_property
    def overconfidence(self) -> float:
        """How many times larger the errors on held-out set-ups are than the surface expects; at least 1."""
        squares = []
        for setup in np.unique(self.sites.setups):
            rows = np.flatnonzero(self.sites.setups == setup)
            covariance = np.linalg.inv(self._precision[np.ix_(rows, rows)])
            squares.append(np.mean((covariance @ self._weights[rows]) ** 2 / np.diag(covariance)))
        return max(1.0, float(np.sqrt(np.mean(squares))))


def latent_surface(
    sites: Sites, log_likelihood: LogLikelihood, guess: Gaussian, centre: float, scale: float
) -> Surface:
    """Replace each site's data by the normal observation that has the same effect, starting from `guess`."""
    surface = Surface(sites, guess, centre, scale)
    for round_number in range(_ROUNDS + 1):
        if round_number > 0:
            surface = surface.tuned(_TUNING_STEPS)
        for _ in range(_SWEEPS):
            surface = Surface(sites, _matched(surface, log_likelihood), centre, scale, surface.parameters)
    return surface


def _matched(surface: Surface, log_likelihood: LogLikelihood) -> Gaussian:
    """The observations, moved towards those that give each site the mean and variance that its data gives it."""
    others, old = surface.from_other_sites(), surface.observed
    # Integrate where the site is now believed to be: many parts make that far narrower than `others`.
    variance = 1 / (1 / others.variance + 1 / old.variance)
    mean = variance * (others.mean / others.variance + old.mean / old.variance)
    values = mean[:, None] + np.sqrt(variance)[:, None] * _NODES
    log_prior = -((values - others.mean[:, None]) ** 2) / (2 * others.variance[:, None])
    weights = softmax(log_prior + log_likelihood(values), axis=1)
    mean = (weights * values).sum(axis=1)
    variance = np.maximum((weights * (values - mean[:, None]) ** 2).sum(axis=1), variance / 25)

    precision = np.maximum(1 / variance - 1 / others.variance, _LEAST_PRECISION)
    pull = mean * (precision + 1 / others.variance) - others.mean / others.variance
    precision = _DAMPING * precision + (1 - _DAMPING) / old.variance
    pull = _DAMPING * pull + (1 - _DAMPING) * old.mean / old.variance
    return Gaussian(pull / precision, 1 / precision)
