"""Comparing the saved versions of a study."""

from knowledge.evaluation.differences import difference

__all__ = ["difference"]
