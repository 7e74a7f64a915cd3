"""Derived quantities: the ratio, product or difference of two attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from drsa_expert.attributes import DIRECTIONS, Attribute, Derivation, Operation, Preference
from drsa_expert.table import DecisionTable

_DIGITS = 12
"""The significant digits that are kept, so that 308.7 - 300.1 is 8.6, as it is on paper."""


def derived_attribute(left: Attribute, operation: Operation, right: Attribute) -> Attribute:
    """The attribute for `left operation right`, named by its formula.

    Its preference follows from those of its inputs, and is unknown where they give none or contradict
    each other (see `keeps_dominance`).
    """
    directions = _directions(left, operation, right)
    preference: Preference = "gain" if directions == {1} else "cost" if directions == {-1} else "unknown"
    derivation = Derivation(left.name, operation, right.name)
    unit = _unit(left.unit, operation, right.unit)
    return Attribute(str(derivation), preference, unit=unit, derivation=derivation)


def keeps_dominance(left: Attribute, operation: Operation, right: Attribute) -> bool:
    """Whether the quantity moves one way only when a case gets better. A cost over a cost does not."""
    return len(_directions(left, operation, right)) < 2


def _directions(left: Attribute, operation: Operation, right: Attribute) -> set[int]:
    """The ways in which the quantity moves when an input gets better: 1 for up, -1 for down."""
    right_effect = 1 if operation == "*" else -1
    return {DIRECTIONS[left.preference], right_effect * DIRECTIONS[right.preference]} - {0}


def _unit(left: str, operation: Operation, right: str) -> str:
    """The unit of the result. It is empty for a pure number, and where an input's unit is not known."""
    if not left or not right:
        return ""
    if operation == "-":
        return left if left == right else ""
    if operation == "*":
        return f"{_enclosed(left, '/')}·{_enclosed(right, '/')}"
    return "" if left == right else f"{_enclosed(left, '/')}/{_enclosed(right, '/·* ')}"


def _enclosed(unit: str, signs: str) -> str:
    return f"({unit})" if any(sign in unit for sign in signs) else unit


def _calculate(left: np.ndarray, operation: Operation, right: np.ndarray) -> np.ndarray:
    """The quantity's values. Division by zero gives a missing value, and so does a negative factor.

    A negative factor would turn round the effect of the other one, and with it the preference.
    """
    with np.errstate(all="ignore"):
        if operation == "-":
            result = left - right
            size = np.maximum(abs(left), abs(right))
        else:
            result = left * right if operation == "*" else left / right
            result = size = np.where((left >= 0) & (right >= 0), result, np.nan)
        scale = 10.0 ** (_DIGITS - np.ceil(np.log10(size)))
        rounded = np.rint(result * scale) / scale
    result = np.where(np.isfinite(rounded), rounded, result)
    return np.where(np.isfinite(result), result, np.nan)


def originals(attributes: Iterable[Attribute]) -> tuple[Attribute, ...]:
    """The attributes that are not derived."""
    return tuple(attribute for attribute in attributes if attribute.derivation is None)


def with_derived(values: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
    """Rows with a value for each of `attributes`, from rows of the original attributes.

    Derived columns that the rows have already are worked out again.
    """
    known = len(originals(attributes))
    if known == len(attributes):
        return values
    if values.ndim != 2 or not known <= values.shape[1] <= len(attributes):
        raise ValueError(f"Expected rows of {known} values, not shape {values.shape}.")
    columns = dict(zip((each.name for each in attributes), values.T, strict=False))
    formulas = [each.derivation for each in attributes if each.derivation]
    derived = [_calculate(columns[each.left], each.operation, columns[each.right]) for each in formulas]
    return np.column_stack([values[:, :known], *derived])


def extended(table: DecisionTable, quantities: Iterable[Attribute]) -> DecisionTable:
    """The table with these derived quantities at its end, but for those that it has already."""
    new = {quantity.name: quantity for quantity in quantities if quantity.name not in table.position}
    if not new:
        return table
    attributes = (*table.attributes, *new.values())
    return replace(table, attributes=attributes, values=with_derived(table.values, attributes))
