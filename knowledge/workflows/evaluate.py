"""Figures on cycles that were held out from learning."""

from knowledge.evaluation.classes import ClassFigures, cross_validate
from knowledge.evaluation.cross_validation import Evaluation, TargetFigures, evaluate
from knowledge.evaluation.lives import LifeFigures
from knowledge.evaluation.noise import noise_errors
from knowledge.evaluation.verdicts import Tally, VerdictFigures

__all__ = [
    "ClassFigures",
    "Evaluation",
    "LifeFigures",
    "Tally",
    "TargetFigures",
    "VerdictFigures",
    "cross_validate",
    "evaluate",
    "noise_errors",
]
