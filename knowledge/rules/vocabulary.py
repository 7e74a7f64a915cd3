"""The words that one decision's rules may use. A formula such as `Ft / Fn` is read loosely, and spelled one way."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, cast

from drsa_expert.attributes import Attribute, Operation
from drsa_expert.derived import derived_attribute
from features.signals.formula import Formula, parse_formula
from features.tables import did_you_mean, fold
from features.tables.units import unit_key
from knowledge.base.errors import InputError
from knowledge.base.wording import exact, some
from knowledge.data.attributes import quantity_attribute
from knowledge.data.columns import bracketed_unit

_SUM, _PRODUCT, _NEGATION, _POWER, _ATOM = range(5)
"""How tightly the parts of a formula hold together."""

_SIGNS = {
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "power": ("^", _POWER),
}
_FUNCTION_NAMES = {"absolute": "abs", "minimum": "min", "maximum": "max"}
"""Both by NumPy's name of the function."""

_FORMULA_SIGNS = frozenset("+-*/^(×·−÷")


class _Part(NamedTuple):
    text: str
    binding: int

    def within(self, binding: int) -> str:
        """The text, in brackets if it holds together less tightly than its place needs."""
        return self.text if self.binding >= binding else f"({self.text})"


def read_formula(typed: str, spellings: Iterable[str], attribute: Callable[[str], str]) -> Formula:
    """A typed formula. Its names may be any of `spellings` in any letter case; `attribute` says what each means."""
    patterns = (r"\s*".join(map(re.escape, name.split())) for name in spellings if not _is_number(name))
    found = {match for pattern in patterns for match in re.findall(pattern, typed, re.IGNORECASE) if match}
    steps = parse_formula(typed, found).program
    if any(isinstance(step, float) and math.isinf(step) for step in steps):
        raise InputError("a number in this formula is too large")
    return Formula(tuple(attribute(step) if isinstance(step, str) else step for step in steps))


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+", name))


def formula_text(formula: Formula, spell: Callable[[str], str] = str) -> str:
    """The formula with a space around each sign, and no more brackets than it needs."""
    stack: list[_Part] = []
    for step in formula.program:
        if not isinstance(step, tuple):
            stack.append(_Part(spell(step) if isinstance(step, str) else exact(step), _ATOM))
            continue
        name, operands = step[0].__name__, stack[-step[1] :]
        del stack[-step[1] :]
        if name == "negative":
            stack.append(_Part(f"-{operands[0].within(_NEGATION)}", _NEGATION))
        elif name in _SIGNS:
            sign, binding = _SIGNS[name]
            left, right = (_ATOM, _NEGATION) if binding == _POWER else (binding, binding + 1)
            stack.append(_Part(f"{operands[0].within(left)} {sign} {operands[1].within(right)}", binding))
        else:
            arguments = ", ".join(operand.text for operand in operands)
            stack.append(_Part(f"{_FUNCTION_NAMES.get(name, name)}({arguments})", _ATOM))
    return stack[0].text


def formula_name(formula: Formula, attributes: Mapping[str, Attribute]) -> str:
    """The name under which a formula is an attribute. It reads back as the same formula."""
    for spell in (str, "`{}`".format):
        name = formula_text(formula, spell)
        try:
            if parse_formula(name, attributes) == formula:
                return name
        except InputError:
            continue
    raise InputError("a name in this formula can't be told from its signs; rename that column")


def formula_attribute(name: str, attributes: Mapping[str, Attribute]) -> Attribute:
    """The attribute that a formula's name stands for."""
    formula = parse_formula(name, attributes)
    return replace(quantity_attribute(name, attributes, formula), unit=formula_unit(formula, attributes))


def formula_unit(formula: Formula, attributes: Mapping[str, Attribute], *, strict: bool = False) -> str:
    """The unit of the result; empty for a pure number, and where it is not known.

    With `strict`, it is an error to add, subtract or compare quantities of different units.
    """
    stack: list[str] = []
    for step in formula.program:
        if not isinstance(step, tuple):
            stack.append(attributes[step].unit if isinstance(step, str) else "")
            continue
        name, units = step[0].__name__, stack[-step[1] :]
        del stack[-step[1] :]
        if name in ("multiply", "divide"):
            left, right = (Attribute("", unit=unit) for unit in units)
            stack.append(derived_attribute(left, cast(Operation, _SIGNS[name][0]), right).unit)
        elif name in ("add", "subtract", "minimum", "maximum"):
            differ = unit_key(units[0]) != unit_key(units[1])
            if strict and differ and all(units):
                raise InputError(f"{units[0]} and {units[1]} can't be added, subtracted or compared")
            stack.append("" if differ else units[0])
        else:
            stack.append(units[0] if name in ("negative", "absolute") else "")
    return stack[0]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A decision with its classes, and the attributes that its rules may test.

    A formula over the attributes is an attribute too, and its text is its name.
    """

    decision: str
    classes: tuple[str, ...]
    ordered: bool
    attributes: Mapping[str, Attribute]
    units: Mapping[str, str] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()
    """The text attributes whose values have no order."""

    def require(self, typed: str) -> str:
        """The attribute that a user means: `fn` is `Fn`, `Fn` is `Fn [N]`, and `ft/fn` is `Ft / Fn`."""
        if name := self._named(typed):
            return name
        if not _FORMULA_SIGNS.intersection(typed):
            raise self._unknown(typed)
        formula = read_formula(typed, [*self.attributes, *self._short_names], self._number_named)
        if not formula.names:
            raise self._unknown(typed)
        if len(formula.program) == 1:
            return formula.names[0]
        formula_unit(formula, self.attributes, strict=True)
        return formula_name(formula, self.attributes)

    def attribute(self, typed: str) -> str | None:
        """As `require`, but None where the text names no attribute."""
        try:
            return self.require(typed)
        except InputError:
            return None

    def describe(self, name: str) -> Attribute:
        """An attribute by its name, or a derived quantity by its formula."""
        return self.attributes.get(name) or formula_attribute(name, self.attributes)

    def unit(self, attribute: str) -> str:
        """The unit to print after a value, which a name such as `Fn [N]` already shows."""
        if attribute not in self.attributes:
            return self.describe(attribute).unit
        return "" if bracketed_unit(attribute) else self.units.get(attribute, "")

    def with_units(self, units: Mapping[str, str]) -> "Vocabulary":
        """The same words with other units. A rule spelled in them is refused here if a unit differs."""
        attributes = {
            name: replace(attribute, unit=units.get(name) or bracketed_unit(name))
            for name, attribute in self.attributes.items()
        }
        return replace(self, attributes=attributes, units=units)

    @cached_property
    def _short_names(self) -> dict[str, str]:
        """`Fn` for `Fn [N]`, where no other attribute has that short name."""
        short = [(name.rpartition("[")[0].strip(), name) for name in self.attributes if bracketed_unit(name)]
        keys = [fold(key) for key, _ in short]
        return {key: name for key, name in short if keys.count(fold(key)) == 1}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        short = {fold(key): name for key, name in self._short_names.items()}
        return short | {fold(name): name for name in self.attributes}

    def _named(self, typed: str) -> str | None:
        return typed if typed in self.attributes else self._spellings.get(fold(typed))

    def _number_named(self, typed: str) -> str:
        name = self._named(typed)
        if name is None:
            raise self._unknown(typed)
        if self.attributes[name].levels:
            raise InputError(f"`{name}` is text, and a formula takes numbers")
        return name

    def _unknown(self, typed: str) -> InputError:
        hint = did_you_mean(typed, list(self.attributes)) or f"; choose from {some(self.attributes)}"
        return InputError(f"no attribute `{typed}`{hint}")
