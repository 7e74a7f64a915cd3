"""Where an attribute comes from: its formula, such as `Ft / Fn`, and its sensors.

A quantity that has no name in study.toml is known by its formula, so a rule needs nothing beside its own text.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import cast

import numpy as np

from drsa_expert.attributes import Attribute, Derivation, Operation
from drsa_expert.derived import derived_attribute
from features.signals.formula import OPERATORS, Formula, parse_formula
from knowledge.settings.schema import Settings

_DIGITS = 12
"""The significant digits that are kept, so that 308.7 - 300.1 is 8.6, as it is on paper."""
_STATISTIC = (
    r"(?:mean|avg|average|median|std|sd|stdev|var|min|max|range|rms|peak|ptp|p2p|crest|skew|skewness"
    r"|kurt|kurtosis|slope|sum|energy|entropy|iqr|first|last|[pq]\d\d)"
)
_SEPARATORS = "_ .-"
_STATISTIC_LAST = re.compile(rf"(.+?)[{_SEPARATORS}]+\(?{_STATISTIC}(?![a-z]).*", re.IGNORECASE)
_STATISTIC_FIRST = re.compile(rf"{_STATISTIC}[{_SEPARATORS}]+([^\[]+?) *(?:\[.*)?", re.IGNORECASE)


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


def sensors_by_name(columns: Iterable[str]) -> dict[str, str]:
    """For each column, the sensor that its name suggests: `PS1` for `PS1_mean` and for `PS1_phase2_std`.

    A column whose name has no statistic in it, and begins with no other column's sensor, is its own sensor.
    """
    stems = {}
    for column in columns:
        match = _STATISTIC_LAST.fullmatch(column) or _STATISTIC_FIRST.fullmatch(column)
        stems[column] = match[1] if match else column
    known = {stem for column, stem in stems.items() if stem != column}

    def shortest(stem: str) -> str:
        beginnings = (stem[:end] for end, character in enumerate(stem) if character in _SEPARATORS)
        return next((beginning for beginning in beginnings if beginning in known), stem)

    return {column: shortest(stem) for column, stem in stems.items()}


class Wiring:
    """The sensors behind a study's attributes: the channels of recordings, or those of a table's columns."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        measured = {name: column for name, column in settings.inputs.items() if column.role != "setting"}
        suggested = sensors_by_name(measured)
        self._sensor = {name: column.sensor or suggested[name] for name, column in measured.items()}

    def sensors_of(self, attributes: Iterable[str]) -> list[str]:
        """The sensors that some attributes need, through formulas and life features too. A setting needs none."""
        inputs = {source for name in attributes for source in self.settings.sources_of(name)}
        if recipe := self.settings.recordings:
            return recipe.needs(sorted(inputs)).channels
        return list(dict.fromkeys(sensor for name, sensor in self._sensor.items() if name in inputs))
