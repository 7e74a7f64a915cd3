"""Condition attributes and their preferences."""

from dataclasses import dataclass
from typing import Literal

Preference = Literal["gain", "cost", "unknown", "nominal"]

UNSEEN = -1.0
"""The code of a category that is not among an attribute's levels. It satisfies no condition."""


@dataclass(frozen=True)
class Attribute:
    """A column of a decision table.

    An attribute with `levels` is text, coded by position: categories if nominal, else an order from low
    to high. Without levels it is a number, which a nominal preference compares by equality.
    """

    name: str
    preference: Preference = "unknown"
    levels: tuple[str, ...] = ()

    def code(self, value: float | str) -> float:
        """The number that stands for a condition's value in a table."""
        return float(self.levels.index(str(value))) if self.levels else float(value)

    def value(self, code: float) -> float | str:
        return self.levels[int(code)] if self.levels else float(code)
