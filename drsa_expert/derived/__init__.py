"""Derived quantities: the ratio, product or difference of two attributes, as one more attribute."""

from drsa_expert.derived.quantities import (
    derived_attribute,
    extended,
    keeps_dominance,
    originals,
    with_derived,
)

__all__ = ["derived_attribute", "extended", "keeps_dominance", "originals", "with_derived"]
