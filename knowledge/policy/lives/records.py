"""The stored records of lives and the gauge."""

from knowledge.policy.policy import Feedback, LifeModels

__all__ = ["Feedback", "LifeModels"]
