"""The chance of a bad part over all outcomes, on a grid, with bounds that were tried on held-out settings."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.special import bdtrc, betaincinv, pdtrc, stdtrit

from knowledge.analysis.window.experience import Axis, Experience, positions
from knowledge.analysis.window.responses import Belief, Cells, fit_response
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some

CONFIDENCE = 0.9
"""How sure an upper or a lower bound is."""
_WIDENINGS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
_LEAST_SKILL = 0.2
_SURPRISING = 0.02
_RARE_MISHAP = 0.005
_NEAR = 0.15
"""In coordinates, which span 2."""
_HULL_TOLERANCE = 0.005
_MOST_CORNERS = 150
_DIRECTIONS = 1500
_USUAL_POINTS = 30_000
_MOST_POINTS = 200_000
_MOST_LEVELS = 13
_MOST_VARYING_LEVELS = 5
_AGES_PER_LEVEL = 3


class ChanceModel:
    """What the cycles that were run say about any point, with bounds wide enough to recommend under `limit`."""

    def __init__(self, experience: Experience, limit: float, progress: Progress = quiet) -> None:
        self.experience, self.limit, self.cells = experience, limit, Cells(experience)
        self._responses = []
        for done, outcome in enumerate(experience.outcomes):
            progress("Learning how the parts respond to the settings", done, len(experience.outcomes))
            self._responses.append(fit_response(self.cells, outcome))
        self._parts = self.cells.sums(np.ones(len(experience.bad)))
        self._bad = self.cells.sums(experience.bad)
        setups = self.cells.setup_of_cycle
        # Few set-ups say little about how large the errors on new ones can be: hence Student's t.
        self._reach = float(stdtrit(max(len(np.unique(setups)) - len(experience.chosen) - 1, 1), CONFIDENCE))
        # A set-up counts as tested only if every outcome was seen in it.
        seen = [np.isin(setups, setups[~np.isnan(outcome.values)]) for outcome in experience.outcomes]
        self._corners = corners_of(np.unique(self._places(experience.points[np.all(seen, axis=0)]), axis=0))
        self._hold_out()

    def _hold_out(self) -> None:
        """Judge each set-up without its own parts, and correct the bounds by how those that pass came out."""
        sites, is_bad = self.cells.sites, self.experience.bad
        beliefs = self._beliefs(sites.coordinates, sites.setups)
        stated = self._bounds(beliefs, 1.0)[1]
        passes, self.widening, keeps_limit = stated < self.limit, 1.0, False
        # Misses near the edge of the window go away when the bounds are widened.
        for widening in _WIDENINGS:
            fewer = self._bounds(beliefs, widening)[1] < self.limit
            if fewer.any() and self._bad[fewer].sum() <= self.limit * self._parts[fewer].sum():
                passes, self.widening, keeps_limit = fewer, widening, True
                break
        parts, bad = int(self._parts[passes].sum()), int(self._bad[passes].sum())
        self.held_out = len(np.unique(sites.setups[passes])), parts, bad
        """How many set-ups would have been recommended, their parts, and the bad ones among those."""
        # However far from a limit the parts are, a few of them can't rule out a rare mishap.
        self.unexplained, self._unexplained_high = 0.0, min(1 / len(is_bad), _RARE_MISHAP)
        # Misses that remain have a cause that the settings don't show, and can strike anywhere.
        if bad and (not keeps_limit or pdtrc(bad - 1, stated[passes] @ self._parts[passes]) < _SURPRISING):
            self.unexplained = bad / parts
            self._unexplained_high = betaincinv(bad + 1, parts - bad, CONFIDENCE) if bad < parts else 1.0
        # If nothing held out shows that the settings matter, none can be trusted to beat the average.
        errors = is_bad - _any_of(*(belief.chance() for belief in beliefs))[self.cells.of_cycle]
        has_skill = passes.any() or np.mean(errors**2) < (1 - _LEAST_SKILL) * is_bad.var()
        self._least_high = 0.0 if has_skill else is_bad.mean()

    def chances(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At some points, each with a value for every axis: the expected chance, its lower and its upper bound."""
        where = self.cells.place(points)
        beliefs = self._beliefs(where)
        expected = _any_of(self.unexplained, *(belief.chance() for belief in beliefs))
        low, high = self._bounds(beliefs, self.widening)
        high = np.maximum.reduce([_any_of(self._unexplained_high, high), expected, self._seen_nearby(where)])
        return expected, np.minimum(_any_of(self.unexplained, low), expected), high.clip(self._least_high)

    def expected_of_cycles(self) -> np.ndarray:
        """The chance of a bad part for each cycle that was run."""
        beliefs = self._beliefs(self.cells.sites.coordinates)
        return _any_of(*(belief.chance() for belief in beliefs))[self.cells.of_cycle]

    def tested(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies between points that were run: in their convex hull, varying settings aside."""
        asked, place = np.unique(self._places(points), axis=0, return_inverse=True)
        return in_hull(self._corners, asked)[place]

    def _places(self, points: np.ndarray) -> np.ndarray:
        axes = [axis for axis in self.experience.axes if axis.part != "varies"]
        return positions(axes, points[:, : len(axes)])

    def _beliefs(self, where: np.ndarray, without: np.ndarray | None = None) -> list[Belief]:
        return [response.at(where, without) for response in self._responses]

    def _bounds(self, beliefs: list[Belief], widening: float) -> tuple[np.ndarray, np.ndarray]:
        lows, highs = zip(*(belief.bounds(self._reach, widening) for belief in beliefs), strict=True)
        return _any_of(*lows), _any_of(*highs)

    def _seen_nearby(self, where: np.ndarray) -> np.ndarray:
        """The observed scrap of a cell close by that clearly broke the limit. No model overrules that."""
        broke = bdtrc(self._bad - 1, self._parts.astype(int), self.limit) < 1 - CONFIDENCE
        if not broke.any():
            return np.zeros(len(where))
        distance, nearest = KDTree(self.cells.sites.coordinates[broke]).query(where, p=np.inf)
        return np.where(distance <= _NEAR, (self._bad / self._parts)[broke][nearest], 0.0)


def _any_of(*chances: np.ndarray | float) -> np.ndarray:
    """The chance of at least one of several independent faults."""
    return 1 - np.asarray(math.prod(1 - chance for chance in chances))


def corners_of(points: np.ndarray) -> np.ndarray:
    """The points that span the hull. Of many, those that stand out most are kept, so it can only shrink."""
    if len(points) <= _MOST_CORNERS:
        return points
    directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, points.shape[1]))
    outermost, wins = np.unique([np.argmax(points @ each) for each in directions], return_counts=True)
    return points[outermost[np.argsort(-wins, kind="stable")[:_MOST_CORNERS]]]


def in_hull(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each point is a weighted mean of the corners. This works for flat designs, and in any dimension."""
    if not len(corners):
        return np.zeros(len(points), bool)
    # The column of ones makes the weights add up to 1.
    system, targets = (np.column_stack([rows, np.ones(len(rows))]) for rows in (corners, points))
    system = np.ascontiguousarray(system.T)
    return np.array([nnls(system, target)[1] <= _HULL_TOLERANCE for target in targets])


class Grid:
    """Its arrays have a dimension per chosen setting, one for the age, and one for all that merely varies.

    The last two are there, with length 1, even where the study has no such thing.
    """

    def __init__(self, model: ChanceModel, fixed: Mapping[str, float]) -> None:
        self.experience = model.experience
        axes, chosen = self.experience.axes, len(self.experience.chosen)
        self.levels = _levels(axes, fixed)
        self.ages = self.levels[chosen] if self.experience.age else np.ones(1)
        self.points = np.stack(np.meshgrid(*self.levels, indexing="ij"), axis=-1).reshape(-1, len(axes))
        shape = (*map(len, self.levels[:chosen]), len(self.ages), -1)
        self.expected, self.low, self.high = (each.reshape(shape) for each in model.chances(self.points))
        self.tested = model.tested(self.points).reshape(shape)
        holds = (self.tested & (self.high < model.limit)).all(axis=-1)
        self.recommended = np.logical_and.accumulate(holds, axis=-1)
        """By chosen settings and age: tested and under the limit, at all earlier ages too and whatever varies."""

    def values(self, indices: np.ndarray) -> np.ndarray:
        """The chosen settings at some points, each given as a row of their levels."""
        return np.column_stack([self.levels[dimension][levels] for dimension, levels in enumerate(indices.T)])

    def parts(self, age_levels: int) -> int | None:
        """How many parts the first so many ages stand for; None without lives."""
        if self.experience.age is None:
            return None
        return int(self.ages[age_levels - 1]) if age_levels else 0

    def frame(self) -> pd.DataFrame:
        """A row per point: a column per setting, the age if there are lives, and the results."""
        columns = {}
        for axis, values in zip(self.experience.axes, self.points.T, strict=True):
            columns[axis.name] = np.array(axis.labels)[values.astype(int)] if axis.labels else values
            if axis.part == "age":
                for name, by_age in self.experience.clocks.items():
                    columns[name] = np.interp(values, by_age.index, by_age)
        results = {
            "chance_bad": self.expected.ravel().round(6),
            "chance_bad_high": self.high.ravel().round(6),
            "tested": self.tested.ravel(),
            "recommended": np.broadcast_to(self.recommended[..., None], self.tested.shape).ravel(),
        }
        settings = {f"{name}_" if name in results else name: values for name, values in columns.items()}
        return pd.DataFrame(settings | results)


def _levels(axes: list[Axis], fixed: Mapping[str, float]) -> list[np.ndarray]:
    """The values of each axis, as many as the size of the grid allows."""

    def of(axis: Axis, most: int) -> np.ndarray:
        if axis.name in fixed:
            return np.array([fixed[axis.name]])
        if axis.part == "varies":
            are_few = len(axis.run) <= _MOST_VARYING_LEVELS
            return axis.run if are_few else axis.levels(min(most, _MOST_VARYING_LEVELS))
        return axis.levels(most * _AGES_PER_LEVEL if axis.part == "age" else most)

    for most in range(_MOST_LEVELS, 2, -1):
        levels = [of(axis, most) for axis in axes]
        if math.prod(map(len, levels)) <= _USUAL_POINTS:
            return levels
    if math.prod(map(len, levels)) > _MOST_POINTS:
        free = [axis.name for axis in axes if axis.part != "age" and axis.name not in fixed]
        raise InputError(
            f"a grid over {some(free)} would have more than {_MOST_POINTS:,} points. "
            "Hold some of these settings with --fix NAME=VALUE."
        )
    return levels
