"""From logged signals to one row per cycle, by a recipe. See docs/reference/features.md."""

from features.recordings.damage import Baseline
from features.recordings.extraction import Job, describe, learning_table, plan_jobs, run_job
from features.recordings.recipe import CYCLE, Recipe

__all__ = ["CYCLE", "Baseline", "Job", "Recipe", "describe", "learning_table", "plan_jobs", "run_job"]
