"""The words that one decision's rules may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from drsa_expert.attributes import Attribute
from features.tables import fold
from knowledge.data.columns import bracketed_unit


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
        return typed if typed in self.attributes else self._spellings.get(fold(typed))

    def unit(self, attribute: str) -> str:
        """The unit to print after a value, which a name such as `Fn [N]` already shows."""
        return "" if bracketed_unit(attribute) else self.units.get(attribute, "")
