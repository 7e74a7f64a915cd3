"""From logged signals to one row per cycle, by a recipe. See docs/reference/features.md."""

from features.recordings.damage import Baseline
from features.recordings.drafting.draft import draft_recipe
from features.recordings.extraction import Job, describe, learning_table, load_signals, plan_jobs, run_job
from features.recordings.files import is_recording
from features.recordings.presets import PRESETS
from features.recordings.recipe import CYCLE, Recipe
from features.signals.channel import Channel, Signals

__all__ = [
    "CYCLE",
    "PRESETS",
    "Baseline",
    "Channel",
    "Job",
    "Recipe",
    "Signals",
    "describe",
    "draft_recipe",
    "is_recording",
    "learning_table",
    "load_signals",
    "plan_jobs",
    "run_job",
]
