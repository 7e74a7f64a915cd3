"""Plain pages: a few rules for the bad classes, without weights. The worst fired rule wins."""

from drsa_expert.plain.induction import induce_plain

__all__ = ["induce_plain"]
