"""The values that workflows take and give, for a front end's annotations."""

from drsa_expert.attributes import Preference
from drsa_expert.core.rules import Condition, RuleStatistics
from knowledge.diagnosis.influences import influences
from knowledge.diagnosis.model import Model
from knowledge.diagnosis.result import DecisionResult, Diagnosis, TargetResult
from knowledge.language.book import Entry, RuleBook
from knowledge.models.applied_rules import AppliedRules
from knowledge.models.prediction import Predictor
from knowledge.models.problem import Problem
from knowledge.models.snapshot import Snapshot
from knowledge.settings.file import SETTINGS_FILE
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Decision, Target, Tolerance
from knowledge.study import Study
from knowledge.study.version import Kind, Version

__all__ = [
    "SETTINGS_FILE",
    "AppliedRules",
    "Condition",
    "Decision",
    "DecisionResult",
    "Diagnosis",
    "Entry",
    "Kind",
    "Model",
    "Predictor",
    "Preference",
    "Problem",
    "RuleBook",
    "RuleStatistics",
    "Settings",
    "Snapshot",
    "Study",
    "Target",
    "TargetResult",
    "Tolerance",
    "Version",
    "influences",
]
