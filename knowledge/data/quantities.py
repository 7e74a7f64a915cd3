"""Derived quantities: attributes that are worked out from a cycle's inputs, such as `Ft / Fn`.

One that has no name in study.toml is known by its formula, so a rule needs nothing beside its own text.
"""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np

from drsa_expert.attributes import Attribute, Derivation, Operation
from drsa_expert.derived import derived_attribute
from features.signals.formula import OPERATORS, Formula, parse_formula

_DIGITS = 12
"""The significant digits that are kept, so that 308.7 - 300.1 is 8.6, as it is on paper."""


def quantity_values(formula: Formula, column: Callable[[str], np.ndarray]) -> np.ndarray:
    """The formula for each cycle. Division by zero gives a missing value."""
    values = formula.evaluate_columns({name: column(name) for name in formula.names})
    with np.errstate(all="ignore"):
        scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.abs(values))))
        rounded = np.rint(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)


def as_derivation(formula: Formula) -> Derivation | None:
    """The formula as the learner would state it, if it is a ratio, product or difference of two names."""
    if len(formula.program) != 3:
        return None
    left, right, operation = formula.program
    sign = next((sign for sign in "-*/" if OPERATORS[sign] == operation), None)
    if isinstance(left, str) and isinstance(right, str) and sign:
        return Derivation(left, cast(Operation, sign), right)
    return None


def quantity_attribute(
    name: str, attributes: Mapping[str, Attribute], formula: Formula | None = None
) -> Attribute:
    """The attribute for a formula over `attributes`, with the unit and preference that follow from theirs.

    Without `formula`, the name is the formula.
    """
    derivation = as_derivation(formula or parse_formula(name, attributes))
    if derivation is None:
        return Attribute(name)
    left, right = attributes[derivation.left], attributes[derivation.right]
    derived = derived_attribute(left, derivation.operation, right)
    return Attribute(name, derived.preference, unit=derived.unit)
