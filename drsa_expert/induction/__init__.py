"""The default learner: the simplest kind of page that does the job, tried on held-out cases."""

from drsa_expert.induction.comparison import Trial
from drsa_expert.induction.folds import Fold, HeldOut, inner_folds
from drsa_expert.induction.page import Induction, induce_page

__all__ = ["Fold", "HeldOut", "Induction", "Trial", "induce_page", "inner_folds"]
