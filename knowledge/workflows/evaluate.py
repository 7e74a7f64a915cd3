"""Figures on cycles that were held out from learning."""

from knowledge.evaluation.classes import ClassFigures, cross_validate
from knowledge.evaluation.cross_validation import Evaluation, TargetFigures, evaluate, noise_errors

__all__ = ["ClassFigures", "Evaluation", "TargetFigures", "cross_validate", "evaluate", "noise_errors"]
