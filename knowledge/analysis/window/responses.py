"""How one outcome responds to the settings, and the chance of a bad part that follows from it."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from knowledge.analysis.window.experience import Experience, PartOutcome
from knowledge.analysis.window.surface import Gaussian, Sites, Surface, latent_surface

_MOST_CELLS = 240
_MOST_DIVIDED_SETUPS = 80
_SAME = 0.02
"""Coordinates this close, 1 % of their range, are one setting as logged twice."""
_ENOUGH_REPEATS = 10
_NOISE_IN_ERRORS = 0.5
_ENOUGH_BAD = 10
_MOST_KURTOSIS = 5.5
_RATIO_FOR_LOGARITHM = 1.5
_SPREAD_SCALE = 0.5
_TENDENCY_SCALE = 2.0
_DIRECTIONS = np.linspace(0, 2 * np.pi, 12, endpoint=False)


class Cells:
    """A set-up is the cycles with the same chosen settings; a cell is those of it that agree in all else too.

    Where that would give too many, neighbours share a set-up or a cell.
    """

    def __init__(self, experience: Experience) -> None:
        axes = self._axes = experience.axes
        self.coordinates = self.place(experience.points)
        column_axes = np.repeat(np.arange(len(axes)), [1 if axis.ordered else len(axis.run) for axis in axes])
        chosen = column_axes < len(experience.chosen)
        most_setups = _MOST_CELLS if chosen.all() else _MOST_DIVIDED_SETUPS
        setups = _divide(self.coordinates[:, chosen], [np.arange(len(self.coordinates))], most_setups)
        cells = _divide(self.coordinates, setups, _MOST_CELLS)
        self.of_cycle, self.setup_of_cycle = _numbered(cells), _numbered(setups)
        middles = np.array([self.coordinates[rows].mean(axis=0) for rows in cells])
        self.sites = Sites(middles, column_axes, self.setup_of_cycle[[rows[0] for rows in cells]])

    def place(self, points: np.ndarray) -> np.ndarray:
        """Points, with a column per axis, as the surfaces take them."""
        return np.hstack(
            [axis.coordinates(values) for axis, values in zip(self._axes, points.T, strict=True)]
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value per cycle in each cell, skipping NaN."""
        return np.bincount(self.of_cycle, np.nan_to_num(values), len(self.sites.setups))

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Values as they would be in the middle of their cells, lest a slope across a cell pass for noise."""
        known, middles = ~np.isnan(values), self.sites.coordinates[self.of_cycle]
        if np.abs(self.coordinates - middles).max() <= _SAME:
            return values
        terms = _trend_terms(self.coordinates)
        if known.sum() < 5 * terms.shape[1]:
            return values
        slopes = np.linalg.lstsq(terms[known], values[known], rcond=1e-6)[0]
        return values - (terms - _trend_terms(middles)) @ slopes


def _divide(coordinates: np.ndarray, parts: list[np.ndarray], most: int) -> list[np.ndarray]:
    """Halve the widest part again and again, until each is one point or there are `most`."""

    def entry(rows: np.ndarray) -> tuple[float, int, int, np.ndarray]:
        widths = np.ptp(coordinates[rows], axis=0)
        return -widths.max(), int(rows[0]), int(widths.argmax()), rows

    heap = sorted(entry(rows) for rows in parts)
    while len(heap) < most and -heap[0][0] > _SAME:
        _, _, column, rows = heapq.heappop(heap)
        values = coordinates[rows, column]
        # A little off the middle, where a design has a level that logging noise would tear apart.
        lower = values <= values.min() + 0.55 * np.ptp(values)
        heapq.heappush(heap, entry(rows[lower]))
        heapq.heappush(heap, entry(rows[~lower]))
    return [rows for *_, rows in heap]


def _numbered(parts: list[np.ndarray]) -> np.ndarray:
    """For each row, the number of the part that has it."""
    return np.repeat(np.arange(len(parts)), list(map(len, parts)))[np.argsort(np.concatenate(parts))]


def _trend_terms(coordinates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(coordinates)), coordinates, coordinates**2])


@dataclass(frozen=True)
class Belief:
    """Parts scatter normally about a level, and are good between `limits`. Level and scatter are uncertain."""

    level: Gaussian
    log_variance: Gaussian
    limits: tuple[float, float]

    def chance(self) -> np.ndarray:
        """The expected share of bad parts."""
        spread = np.exp(self.log_variance.mean + self.log_variance.variance / 2)
        return self._outside(self.level.mean, np.sqrt(spread + self.level.variance))

    def bounds(self, reach: float, widening: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest share of bad parts within `reach` standard errors of the estimates."""
        level_error = reach * widening * np.sqrt(self.level.variance)
        spread_error = reach * np.sqrt(self.log_variance.variance)
        shares = [
            self._outside(
                self.level.mean + np.cos(direction) * level_error,
                widening * np.exp((self.log_variance.mean + np.sin(direction) * spread_error) / 2),
            )
            for direction in _DIRECTIONS
        ]
        return np.min(shares, axis=0), np.max(shares, axis=0)

    def _outside(self, level: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        low, high = self.limits
        return ndtr((low - level) / deviation) + ndtr((level - high) / deviation)


@dataclass(frozen=True, eq=False)
class Response:
    """An outcome's level over the settings, and the scatter of parts about it."""

    level: Surface
    limits: tuple[float, float]
    log_variance: Surface | tuple[float, float]
    """A surface of its own, or one mean and variance for all settings."""
    level_scatter: float
    """Further doubt about the level. It is 0 where each site is one part, whose scatter `log_variance` has."""
    misfit: float = 0.0
    """Minus the log likelihood of the measurements."""

    def at(self, coordinates: np.ndarray, without: np.ndarray | None = None) -> Belief:
        """What is believed of a new set-up at each point. `without` has a set-up to leave out for each."""
        level = self.level.at(coordinates, without)
        doubt = (level.variance + self.level_scatter) * self.level.overconfidence**2
        if isinstance(self.log_variance, Surface):
            spread = self.log_variance.at(coordinates, without)
            spread = Gaussian(spread.mean, spread.variance + self.log_variance.scatter)
        else:
            spread = Gaussian(*(np.full(len(coordinates), value) for value in self.log_variance))
        return Belief(Gaussian(level.mean, doubt), spread, self.limits)


def fit_response(cells: Cells, outcome: PartOutcome) -> Response:
    """Learn an outcome. A positive measurement is taken by ratio, where that explains it better."""
    if outcome.limits is None:
        return _fit_class(cells, outcome.values)
    if outcome.spoiled.sum() >= _ENOUGH_BAD and _kurtosis(cells, outcome.values) > _MOST_KURTOSIS:
        # Flyers make these bad parts, and no normal tail tells how often they come.
        return _fit_class(cells, np.where(np.isnan(outcome.values), np.nan, outcome.spoiled))
    known = outcome.values[~np.isnan(outcome.values)]
    step = _gauge_step(known, outcome.limits)
    low, high = _between_readings(known, outcome.limits, step)
    plain = _fit_measurement(cells, outcome.values, (low, high), step)
    if high <= 0 or not 0 < _RATIO_FOR_LOGARITHM * known.min() < known.max():
        return plain
    limits = (np.log(low) if low > 0 else -np.inf, np.log(high))
    by_ratio = _fit_measurement(cells, np.log(outcome.values), limits, step / np.median(known))
    return by_ratio if by_ratio.misfit + np.log(known).sum() < plain.misfit else plain


def _gauge_step(known: np.ndarray, limits: tuple[float, float]) -> float:
    """The smallest difference between readings. If all are alike, it may be as large as the way to a limit."""
    distinct = np.unique(known.astype(np.float32)).astype(float)
    if len(distinct) > 1:
        return float(np.diff(distinct).min())
    return float(np.abs(np.array(limits) - distinct[0]).min()) or 1.0


def _between_readings(known: np.ndarray, limits: tuple[float, float], step: float) -> tuple[float, float]:
    """The limits as a coarse gauge applies them: if it reads 6 or 7, a limit of 6 is passed at 6.5."""
    low, high = limits
    good = known[(known >= low) & (known <= high)]
    if len(good) and np.isclose(known - good.max(), step, rtol=0.01, atol=0).any():
        high = good.max() + step / 2
    if len(good) and np.isclose(good.min() - known, step, rtol=0.01, atol=0).any():
        low = good.min() - step / 2
    return low, high


def _fit_measurement(cells: Cells, values: np.ndarray, limits: tuple[float, float], step: float) -> Response:
    """The level, and the scatter from repeated parts. Without enough, it is what the level leaves unexplained."""
    known, rounding = ~np.isnan(values), step**2 / 12
    centre, scale = float(values[known].mean()), max(float(values[known].std()), step)
    values, counts = cells.centred(values), cells.sums(known)
    repeats = np.maximum(counts - 1, 0)
    if repeats.sum() < _ENOUGH_REPEATS:
        sites, parts = cells.sites.take(cells.of_cycle[known]), values[known]

        def fitted(noise: float) -> Surface:
            return Surface(sites, Gaussian(parts, np.full(len(parts), noise)), centre, scale).tuned()

        # A surface can bend through pure noise, and only its errors on held-out parts give that away.
        errors = parts - fitted(rounding).from_other_sites().mean
        noise = rounding + _NOISE_IN_ERRORS * float(np.mean(errors**2))
        level = fitted(noise)
        variance = level.scatter * level.overconfidence**2 + noise
        freedom = max(level.freedom - sites.coordinates.shape[1], 1)
        return Response(level, limits, (np.log(variance), 2 / freedom), 0.0, level.misfit)

    means, seen = cells.sums(values) / np.maximum(counts, 1), counts > 0
    squares = np.maximum(cells.sums((values - means[cells.of_cycle]) ** 2), repeats * rounding)
    spread, sites = _fit_spread(cells, squares, repeats), cells.sites.take(seen)
    variances = np.exp(spread.at(sites.coordinates).mean)
    level = Surface(sites, Gaussian(means[seen], variances / counts[seen]), centre, scale).tuned()
    within_cells = (repeats[seen] * np.log(variances) + squares[seen] / variances).sum() / 2
    return Response(level, limits, spread, level.scatter, level.misfit + within_cells)


def _kurtosis(cells: Cells, values: np.ndarray) -> float:
    """Of parts about their cell's mean: 3 if they scatter normally, and far more if a few fly far out."""
    counts = cells.sums(~np.isnan(values))
    residuals = values - (cells.sums(values) / np.maximum(counts, 1))[cells.of_cycle]
    squares, fourth_powers = cells.sums(residuals**2), cells.sums(residuals**4)
    telling = (counts > 3) & (fourth_powers > 0)
    if not telling.any():
        return 3.0
    counts = counts[telling]
    of_cells = counts * fourth_powers[telling] / squares[telling] ** 2 * (counts + 1) / (counts - 1)
    return float(np.average(of_cells, weights=counts))


def _fit_spread(cells: Cells, squares: np.ndarray, repeats: np.ndarray) -> Surface:
    """The log variance of parts, from each cell's sum of squares and its degrees of freedom."""
    repeated = repeats > 0
    squares, repeats = squares[repeated], repeats[repeated]
    pooled = squares.sum() / repeats.sum()

    def log_likelihood(log_variance: np.ndarray) -> np.ndarray:
        return -(repeats[:, None] * log_variance + squares[:, None] * np.exp(-log_variance)) / 2

    guess = Gaussian(np.log((squares + pooled) / (repeats + 1)), 2 / repeats)
    return latent_surface(cells.sites.take(repeated), log_likelihood, guess, np.log(pooled), _SPREAD_SCALE)


def _fit_class(cells: Cells, is_bad: np.ndarray) -> Response:
    """A probit model: a part is bad when a hidden tendency, which scatters by 1, is above 0."""
    counts = cells.sums(~np.isnan(is_bad))
    seen = counts > 0
    bad, counts = cells.sums(is_bad)[seen], counts[seen]

    def log_likelihood(tendency: np.ndarray) -> np.ndarray:
        return bad[:, None] * log_ndtr(tendency) + (counts - bad)[:, None] * log_ndtr(-tendency)

    guess = Gaussian(ndtri((bad + 0.5) / (counts + 1)), 1 / (bad + 0.5) + 1 / (counts - bad + 0.5))
    level = latent_surface(cells.sites.take(seen), log_likelihood, guess, 0.0, _TENDENCY_SCALE)
    return Response(level, (-np.inf, 0.0), (0.0, 0.0), level.scatter)
