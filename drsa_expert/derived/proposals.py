"""Which ratios, products and differences make sense, and which of them are worth a try."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from drsa_expert.attributes import Attribute, Operation
from drsa_expert.core.rules import Rule
from drsa_expert.derived.quantities import derived_attribute, keeps_dominance
from drsa_expert.table import DecisionTable

_OPERATIONS: tuple[Operation, ...] = ("-", "*", "/")
_LEADING_INPUTS = 5
"""All pairs of so many inputs are proposed."""
_SCREENED = 20
"""So many more quantities are proposed from the pairs of all inputs, going by a quick linear test."""
_MOST_SCREENED_INPUTS = 200
_LIKE_SPREAD = 3.0
_STEADY = 0.02
"""An input whose spread is below this share of its mean is all but constant as a divisor."""
_MOST_ZEROS = 0.01
"""The share of cases in which a divisor may be zero. The ratio is missing there."""


@dataclass(frozen=True)
class _Input:
    """An attribute, and what decides the operations that it can take part in."""

    attribute: Attribute
    mean: float
    spread: float
    negative: bool
    zeros: float


def usable_inputs(table: DecisionTable) -> list[str]:
    """The attributes that are measured numbers: not text, categories or flags, and not derived themselves."""
    return [
        attribute.name
        for attribute, values in zip(table.attributes, table.values.T, strict=True)
        if not (attribute.levels or attribute.derivation or attribute.preference == "nominal")
        and len(np.unique(values[~np.isnan(values)])) > 2
    ]


@np.errstate(over="ignore", invalid="ignore")  # Inputs too large to be squared get no difference.
def propose(table: DecisionTable, names: Sequence[str], rules: Sequence[Rule] = ()) -> list[Attribute]:
    """Quantities to try, from some of the usable inputs, of which the most important comes first.

    Two inputs that meet in one of the `rules` are tried too: the rule may be one step of a slanting limit.
    """
    columns = [table.position[name] for name in names[:_MOST_SCREENED_INPUTS]]
    columns = [column for column in columns if not np.isnan(table.values[:, column]).all()]
    inputs = {column: _describe(table, column) for column in columns}
    pairs = list(combinations(columns[:_LEADING_INPUTS], 2))
    for rule in rules:
        met = {table.position[condition.attribute] for condition in rule.conditions}
        pairs += combinations(sorted(met & inputs.keys()), 2)

    def sensible(formulas: Iterable[tuple[int, int, Operation]]) -> Iterator[Attribute]:
        for one, other, operation in formulas:
            if quantity := _quantity(inputs[min(one, other)], operation, inputs[max(one, other)]):
                yield quantity

    paired = sensible((one, other, operation) for one, other in pairs for operation in _OPERATIONS)
    screened = islice(sensible(_screen(table, columns)), _SCREENED)
    return list(dict.fromkeys([*paired, *screened]))


def _describe(table: DecisionTable, column: int) -> _Input:
    values = table.values[:, column]
    values = values[~np.isnan(values)]
    return _Input(
        table.attributes[column], values.mean(), values.std(), values.min() < 0, (values == 0).mean()
    )


def _quantity(first: _Input, operation: Operation, second: _Input) -> Attribute | None:
    """The quantity of two inputs, the way round that reads best; None if it makes no sense."""
    if not keeps_dominance(first.attribute, operation, second.attribute):
        return None
    if operation == "-":
        if not _comparable(first, second):
            return None
        if first.mean < second.mean:
            first, second = second, first
    elif first.negative or second.negative:
        return None
    elif operation == "/":
        if _comparable(first, second) and second.spread < _STEADY * second.mean:
            return None  # Their difference says the same, and reads better.
        if second.zeros > first.zeros:
            first, second = second, first
        if second.zeros > _MOST_ZEROS:
            return None
    return derived_attribute(first.attribute, operation, second.attribute)


def _comparable(first: _Input, second: _Input) -> bool:
    """Whether two inputs have one unit or, where neither has a known one, a like size and spread."""
    if first.attribute.unit or second.attribute.unit:
        return first.attribute.unit == second.attribute.unit
    narrow, wide = sorted([first.spread, second.spread])
    near = max(_LIKE_SPREAD * wide, min(abs(first.mean), abs(second.mean)) / 2)
    return wide < _LIKE_SPREAD * narrow and abs(first.mean - second.mean) < near


def _screen(table: DecisionTable, columns: list[int]) -> Iterator[tuple[int, int, Operation]]:
    """The quantities whose class means lie further apart than those of either input, the best first.

    On logarithms a product is a sum and a ratio is a difference, so covariances give all pairs at once.
    """
    values = table.values[:, columns]
    logarithms = np.log(np.where(values > 0, values, np.nan))
    gains = [_separation_gained(values, -1, table)]
    gains += [_separation_gained(logarithms, sign, table) for sign in (1, -1)]
    pairs = np.triu(gains, 1)
    best = np.argsort(-pairs, axis=None, kind="stable")[: min(np.count_nonzero(pairs > 0), 10 * _SCREENED)]
    for operation, one, other in zip(*np.unravel_index(best, pairs.shape), strict=True):
        yield columns[one], columns[other], _OPERATIONS[operation]


def _separation_gained(values: np.ndarray, sign: int, table: DecisionTable) -> np.ndarray:
    """For each pair of columns, how much better `one + sign * other` tells the classes than either does."""
    known = ~np.isnan(values)
    centred = np.where(
        known, values - values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), 0.0
    )
    members = np.eye(table.n_classes)[table.ranks]
    class_sums = members.T @ centred / np.sqrt(np.maximum(members.sum(axis=0), 1))[:, None]
    between, total = class_sums.T @ class_sums, centred.T @ centred

    def combined(scatter: np.ndarray) -> np.ndarray:
        return np.add.outer(scatter.diagonal(), scatter.diagonal()) + 2 * sign * scatter

    alone = _separation(between.diagonal(), total.diagonal())
    return _separation(combined(between), combined(total)) - np.maximum.outer(alone, alone)


def _separation(between: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Minus the log of the share of the variance that is left within the classes."""
    explained = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    return -np.log(1 - explained.clip(0, 0.999))
