"""From logged signals to one row per cycle, by a recipe.

Every command loads a study's `Recipe`, and few read a recording. So what reads files is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from features.recordings.damage import Baseline
from features.recordings.presets import PRESETS
from features.recordings.recipe import CYCLE, Recipe
from features.signals.channel import Channel, Signals

if TYPE_CHECKING:
    from features.recordings.drafting.draft import draft_recipe
    from features.recordings.files import is_recording
    from features.recordings.jobs import Job, plan_jobs, run_job
    from features.recordings.learning import Extraction, describe, learning_table, load_signals

__all__ = [
    "CYCLE",
    "PRESETS",
    "Baseline",
    "Channel",
    "Extraction",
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

_MODULES = {
    "Extraction": "learning",
    "Job": "jobs",
    "describe": "learning",
    "draft_recipe": "drafting.draft",
    "is_recording": "files",
    "learning_table": "learning",
    "load_signals": "learning",
    "plan_jobs": "jobs",
    "run_job": "jobs",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
