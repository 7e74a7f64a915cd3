"""Condition attributes and their preferences."""

from dataclasses import dataclass
from typing import Literal

Preference = Literal["gain", "cost", "unknown", "nominal"]
Operation = Literal["-", "*", "/"]

DIRECTIONS = {"gain": 1, "cost": -1, "unknown": 0, "nominal": 0}
"""By preference: which way a value moves when a case gets better, if that is known."""
UNSEEN = -1.0
"""The code of a category that is not among an attribute's levels. It satisfies no condition."""


@dataclass(frozen=True)
class Derivation:
    """How a derived quantity is worked out from two other attributes, which are given by name."""

    left: str
    operation: Operation
    right: str

    def __str__(self) -> str:
        return f"{self.left} {self.operation} {self.right}"


@dataclass(frozen=True)
class Attribute:
    """A column of a decision table.

    An attribute with `levels` is text, coded by position: categories if nominal, else an order from low
    to high. Without levels it is a number, which a nominal preference compares by equality.
    """

    name: str
    preference: Preference = "unknown"
    levels: tuple[str, ...] = ()
    unit: str = ""
    """Empty where it is not known. Units are compared as text, so one unit should have one spelling."""
    derivation: Derivation | None = None
    """Set for a derived quantity, such as `Ft / Fn`. Those stand after a table's other attributes."""

    def code(self, value: float | str) -> float:
        """The number that stands for a condition's value in a table."""
        return float(self.levels.index(str(value))) if self.levels else float(value)

    def value(self, code: float) -> float | str:
        """The level or number that a table's code stands for."""
        return self.levels[int(code)] if self.levels else float(code) + 0.0  # Never -0.0.
