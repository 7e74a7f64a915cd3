"""The words that one decision's rules may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from drsa_expert.attributes import Attribute
from features.signals.formula import parse_formula
from features.tables import fold
from knowledge.base.errors import InputError
from knowledge.data.columns import bracketed_unit
from knowledge.data.quantities import as_derivation, quantity_attribute


@dataclass(frozen=True, eq=False)
class Vocabulary:
    decision: str
    classes: tuple[str, ...]
    ordered: bool
    attributes: Mapping[str, Attribute]
    units: Mapping[str, str] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()
    """The text attributes whose values have no order."""

    @cached_property
    def _spellings(self) -> dict[str, str]:
        short = [(fold(name.rpartition("[")[0]), name) for name in self.attributes if bracketed_unit(name)]
        keys = [key for key, _ in short]
        unambiguous = {key: name for key, name in short if keys.count(key) == 1}
        return unambiguous | {fold(name): name for name in self.attributes}

    def attribute(self, typed: str) -> str | None:
        """The attribute that a user means: `fn` is `Fn`, and `Fn` is `Fn [N]`."""
        if typed in self.attributes:
            return typed
        return self._spellings.get(fold(typed)) or self._formula(typed)

    def _formula(self, typed: str) -> str | None:
        """The text, if it is a formula over attributes that are numbers."""
        try:
            formula = parse_formula(typed, self.attributes)
        except InputError:
            return None
        numbers = [name for name, attribute in self.attributes.items() if not attribute.levels]
        if not formula.names or not set(formula.names) <= set(numbers):
            return None
        return str(as_derivation(formula) or typed)

    def describe(self, name: str) -> Attribute:
        """An attribute by its name, or a derived quantity by its formula."""
        return self.attributes.get(name) or quantity_attribute(name, self.attributes)

    def unit(self, attribute: str) -> str:
        """The unit to print after a value, which a name such as `Fn [N]` already shows."""
        if attribute not in self.attributes:
            return self.describe(attribute).unit
        return "" if bracketed_unit(attribute) else self.units.get(attribute, "")
