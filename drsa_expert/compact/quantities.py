"""Which derived quantities a page may use: those that make sense, and that pay on held-out cases.

All trials use *sketches*: weighted pages of a few rules, which are quick to learn.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from drsa_expert.attributes import Attribute, Operation
from drsa_expert.compact.page import DraftPage
from drsa_expert.compact.weighted import sketch
from drsa_expert.core.rules import Admit, Condition, Rule, attribute_names
from drsa_expert.derived import derived_attribute, extended, keeps_dominance
from drsa_expert.table import DecisionTable

_ROUNDS = 10
_LEAST_CASES = 40
_MOST_OF_A_CLASS = 2000
_LEAST_GROUPS = 6
"""Fewer groups give no usable standard error, and that of the cases is taken instead."""
_LEAST_CHANCE = 0.01
"""A lower chance counts as this, so that one surprising case can't decide a trial."""
_LEAST_SAVED = 3.0
"""The least held-out log loss that quantities must save, however small its standard error is."""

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


def quantities_that_pay(table: DecisionTable, admit: Admit | None) -> list[Attribute]:
    """New quantities, the best first.

    Quantities are proposed on each half of the cases, and tried on the other half. Together they must beat a
    sketch without them by a standard error, and each must beat the rules that could take its place.
    """
    if len(table) < _LEAST_CASES:
        return []
    members = [np.flatnonzero(table.ranks == rank) for rank in np.unique(table.ranks)]
    thinned = [rows[:: math.ceil(len(rows) / _MOST_OF_A_CLASS)] for rows in members]
    table = table.take(np.sort(np.concatenate(thinned)))
    inputs = usable_inputs(table)
    if admit:  # An attribute is refused as such if it is refused even in a rule that covers no case.
        inputs = [name for name in inputs if admit(Rule((Condition(name, ">=", math.inf),), "<=", 0))]
    if len(inputs) < 2:
        return []

    saved, odd = np.zeros(len(table)), table.dealt(2) == 1
    useful: list[str] = []
    trials: list[tuple[DraftPage, DecisionTable]] = []
    for half in (odd, ~odd):
        learning, held_out = table.take(half), table.take(~half)
        without = sketch(DraftPage(learning), _ROUNDS)
        used = _used(without)
        ranked = [name for name in dict.fromkeys(used + inputs) if name in inputs]
        page = _sketch_on(learning, used, propose(learning, ranked, without.as_rule_base().rules))
        saved[~half] = _losses(without, held_out) - _losses(page, held_out)
        useful += used
        trials.append((page, held_out))
    by_group = np.bincount(table.units(_LEAST_GROUPS), saved)
    if saved.sum() < max(_LEAST_SAVED, by_group.std() * math.sqrt(len(by_group))):
        return []

    paying = {each.name: each for trial in trials for each in _paying(*trial)}
    # The halves often find two forms of one quantity. A sketch on all cases takes the better.
    return [paying[name] for name in _used(_sketch_on(table, useful, [*paying.values()])) if name in paying]


def _paying(page: DraftPage, held_out: DecisionTable) -> Iterator[Attribute]:
    """The page's new quantities without which as many other rules would do worse on the held-out cases."""
    used, loss = _used(page), _losses(page, held_out).sum()
    new = {name: column for name, column in page.table.position.items() if name not in held_out.position}
    unused = [column for name, column in new.items() if name not in used]
    for column in new.values():
        if column not in unused:
            rival = page.barring([column, *unused])
            if _losses(sketch(rival, len(page.rules) - len(rival.rules)), held_out).sum() > loss:
                yield page.table.attributes[column]


def _used(page: DraftPage) -> list[str]:
    """The attributes that the page's rules use, by their share of those rules' worth."""
    importance = np.zeros(len(page.table.attributes))
    for draft, worth in zip(page.rules, page.fit.worth(), strict=True):
        importance[draft.columns] += worth / len(draft.box)
    columns = np.argsort(-importance, kind="stable")[: np.count_nonzero(importance > 0)]
    return [page.table.attributes[column].name for column in columns]


def _sketch_on(table: DecisionTable, names: list[str], quantities: list[Attribute]) -> DraftPage:
    """A sketch on some attributes and some quantities only, since it takes time for every column."""
    narrow = extended(table, quantities).project([*names, *(quantity.name for quantity in quantities)])
    return sketch(DraftPage(narrow), _ROUNDS)


def _losses(page: DraftPage, cases: DecisionTable) -> np.ndarray:
    """For each of some other cases, its weight times minus the log of the page's chance for its true class."""
    base = page.as_rule_base()
    used = attribute_names(base.rules)
    cases = extended(cases, [attribute for attribute in page.table.attributes if attribute.name in used])
    return -cases.counts * replace(base, table=cases).log_chances(_LEAST_CHANCE)


class _Operand:
    """An attribute, and what decides the operations that it can take part in."""

    def __init__(self, attribute: Attribute, values: np.ndarray) -> None:
        self.attribute, self.mean, self.spread = attribute, values.mean(), values.std()
        self.negative, self.zeros = values.min() < 0, (values == 0).mean()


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
    known = {column: table.values[~np.isnan(table.values[:, column]), column] for column in columns}
    inputs = {column: _Operand(table.attributes[column], own) for column, own in known.items() if len(own)}
    columns = list(inputs)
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


def _quantity(first: _Operand, operation: Operation, second: _Operand) -> Attribute | None:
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


def _comparable(first: _Operand, second: _Operand) -> bool:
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
    means = values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - means, 0.0)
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
