"""The former name of `trials.adopt`, which the study's screen still calls."""

from knowledge.workflows.select.trials import adopt as keep

__all__ = ["keep"]
