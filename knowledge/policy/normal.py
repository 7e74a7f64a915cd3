"""What is normal: a band for each input, the relations that inputs keep, and how long a value may stand still.

This is the one model of "like what we have seen". Its bands are the rules of a page, which the expert may edit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

_AS_GOOD_A_SUSPECT = 0.2


@dataclass(frozen=True)
class Band:
    """The values that an attribute may have, both ends included."""

    attribute: str
    low: float
    high: float
    rule: str = ""
    """The id of its rule, if a person wrote, changed or locked that. A cycle outside is then never ok."""
    stops: bool = False
    instruction: str = ""
    """What the operator is to do about a cycle outside."""


@dataclass(frozen=True)
class Relation:
    """How one input follows from some others, by a straight line or a power law."""

    columns: tuple[str, ...]
    """The input, then its witnesses. Where the process moves, these are differences from the usual values."""
    by_ratio: tuple[bool, ...]
    """For each of them: whether its logarithm is taken."""
    coefficients: tuple[float, ...]
    """One for each witness, then the constant."""
    error: float
    """How far the input may lie from its estimate, as it was learned."""
    raw: tuple[str, ...] = ()
    """Where `columns` are differences: their inputs. A cycle may fit by these instead, with `raw_constant`.

    Usual values don't all follow a step at the same cycle, and for a while they then fit each other badly.
    """
    raw_constant: float = 0.0


@dataclass(frozen=True)
class Normal:
    """What learning saw. Inputs are given by name."""

    learned: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The range of a number's learning values, without strays."""
    accepted: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The range outside which a value is wild, by `range_margin`."""
    seen: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """The codes of the categories."""
    often_missing: tuple[str, ...] = ()
    sensors: dict[str, str] = field(default_factory=dict)
    """For each input that is watched, the sensor that it comes from."""
    relations: dict[str, Relation] = field(default_factory=dict)
    bands: tuple[Band, ...] = ()
    """As they were learned, before any edit."""
    longest_repeats: dict[str, int] = field(default_factory=dict)
    """For how many cycles in a row a measured input may stay exactly the same; under "", all of them together."""
    is_alone: bool = False
    """Whether it stands in for models that no bad cycle could teach yet. Any doubt then withholds ok."""


class Relations:
    """Some relations, laid out so that all are worked out at once on rows of the named columns."""

    def __init__(self, relations: Mapping[str, Relation], names: Sequence[str]) -> None:
        places = {name: place for place, name in enumerate(names)}
        width = max((len(each.columns) for each in relations.values()), default=1)
        self._columns, self._raw_columns = np.zeros((2, width, len(relations)), int)
        self._weights, self._by_ratio = np.zeros(self._columns.shape), np.zeros(len(names), bool)
        for index, each in enumerate(relations.values()):
            own, raw = ([places[name] for name in part] for part in (each.columns, each.raw or each.columns))
            # A short relation is filled up with its own input, at a weight of 0.
            self._columns[:, index] = own + own[:1] * (width - len(own))
            self._raw_columns[:, index] = raw + raw[:1] * (width - len(raw))
            self._weights[: len(own), index] = [1, *np.negative(each.coefficients[:-1])]
            self._by_ratio[own] = each.by_ratio
        self._constants = np.array([each.coefficients[-1] for each in relations.values()])
        self._moving = np.flatnonzero([bool(each.raw) for each in relations.values()])
        self._raw_constants = np.array([each.raw_constant for each in relations.values() if each.raw])
        self._errors = np.array([each.error for each in relations.values()])

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Cycles × relations."""
        scaled = np.array(values.T, order="C")
        own = scaled[self._by_ratio]
        scaled[self._by_ratio] = np.log(np.where(own > 0, own, np.nan))
        residuals = _weighted(scaled, self._columns, self._weights, self._constants)
        if len(self._moving):
            columns, weights = self._raw_columns[:, self._moving], self._weights[:, self._moving]
            raw, moving = _weighted(values.T, columns, weights, self._raw_constants), residuals[self._moving]
            residuals[self._moving] = np.where(np.abs(raw) < np.abs(moving), raw, moving)
        return residuals.T

    def estimates(self, values: np.ndarray) -> np.ndarray:
        """Cycles × relations: what the witnesses make one expect of each relation's input."""
        by_ratio, residuals = self._by_ratio[self._columns[0]], self.residuals(values)
        own = values[:, self._raw_columns[0]]
        return np.where(by_ratio, own * np.exp(-residuals * by_ratio), own - residuals)

    def suspects(self, values: np.ndarray, broken: np.ndarray, also_outside: np.ndarray) -> np.ndarray:
        """Cycles × relations: whether the relation's own input may be what has broken some of them.

        One wrong sensor breaks several. It is the one whose estimate, put in its place, calms them most. Where
        two do about as well, as when only they tell of each other, both are suspects. `also_outside` says which
        of the inputs have left their own bands too.
        """
        # The work goes by relation, so each relation's cycles are kept together in memory.
        residuals, broken = np.nan_to_num(self.residuals(values)), np.asfortranarray(broken)
        unrest = self._unrest(residuals, slice(None))
        gains, calmed = np.full_like(residuals, -np.inf), {}
        for index, subject in enumerate(self._columns[0]):
            weights = (self._weights * (self._columns == subject)).sum(axis=0)
            own = np.flatnonzero(weights)
            after = self._unrest(residuals[:, own] - np.outer(weights[own], residuals[:, index]).T, own)
            gain = (unrest[:, own] - after).sum(axis=1) + also_outside[:, index]
            gains[:, index] = np.where(broken[:, own].any(axis=1), gain, -np.inf)
            calmed[index] = own, after == 0
        best, unexplained = gains.argmax(axis=1), broken.copy()
        for index in np.unique(best).tolist():
            own, is_calm = calmed[index]
            unexplained[np.ix_(best == index, own)] &= ~is_calm[best == index]
        return np.asarray(unexplained | (gains >= gains.max(axis=1, keepdims=True) - _AS_GOOD_A_SUSPECT))

    def _unrest(self, residuals: np.ndarray, relations: np.ndarray | slice) -> np.ndarray:
        return np.asarray(np.log(np.maximum(np.abs(residuals) / self._errors[relations], 1)))


def _weighted(values: np.ndarray, rows: np.ndarray, weights: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Weighted sums of rows, less their constants. Unlike a matrix product's, they are the same in any chunk."""
    sums = values[rows[0]] - constants[:, None]
    for own, factors in zip(rows[1:], weights[1:], strict=True):
        sums += values[own] * factors[:, None]
    return np.asarray(sums)
