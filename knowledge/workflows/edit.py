"""Editing a decision's rules: a draft, help with typing, a preview of the effect, and checks."""

from knowledge.evaluation.differences import ClassChange
from knowledge.language.completion import Completion, completions
from knowledge.language.printing import rule_text
from knowledge.study.draft import Draft, Preview

__all__ = ["ClassChange", "Completion", "Draft", "Preview", "completions", "rule_text"]
