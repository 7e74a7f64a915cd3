"""The demo study: simulated recordings of plunge grinding, set up as a user would."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from features import simulator
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.workflows.create.create import CreatedStudy, create_study, settle_suspect
from knowledge.workflows.create.plan import DecisionPlan, Plan
from knowledge.workflows.create.proposal import free_name

_LEARNING_CYCLES = 156
"""Two lives at each of the eight settings, so that one that is held out is still like another."""
_FRESH_CYCLES = 25
"""Two whole lives, and the start of a third whose wheel wears fast."""


@dataclass(frozen=True)
class Demo:
    """The demo's study, and the cycles to try it on."""

    created: CreatedStudy
    fresh: Path
    """Recordings that the study does not learn from."""
    fresh_settings: Path


def unused_folder() -> Path:
    """`demo`, or `demo-2` and so on."""
    return free_name(Path("demo"))


def fresh_cycles(folder: Path) -> tuple[Path, Path] | None:
    """The recordings that a demo study has not learned from, and their settings, if they are still there."""
    recordings, sheet = (folder / "simulated" / "fresh" / name for name in ("recordings", "sheet.csv"))
    return (recordings, sheet) if recordings.is_dir() and sheet.is_file() else None


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and is left as it is. Name a new folder for the demo.")


def create_demo(folder: Path, progress: Progress = quiet) -> Demo:
    """Simulate the recordings and write the study. It has not learned yet."""
    require_empty(folder)
    report = partial(progress, "Simulating grinding cycles")
    past = simulator.simulate(folder / "simulated" / "learning", cycles=_LEARNING_CYCLES, progress=report)
    fresh = simulator.simulate(
        folder / "simulated" / "fresh", cycles=_FRESH_CYCLES, seed=1, measured=False, progress=report
    )
    decisions = {
        name: DecisionPlan(
            tuple(spec["classes"]),
            spec.get("ordered", True),
            spec["column"] if "limits" in spec else None,
            tuple(spec.get("limits", ())),
        )
        for name, spec in simulator.DECISIONS.items()
    }
    plan = Plan(
        past.recordings,
        decisions,
        dict(simulator.TARGETS),
        life=simulator.GROUP,
        units=simulator.UNITS,
        recordings=past.recipe_options,
    )
    created = create_study(folder, plan, simulated=True)
    # It separates the classes of sharpness without one miss, and is a sensor's reading all the same.
    settle_suspect(created.study, "force_ratio", is_input=True)
    # Burn is rare, and the worst fault to miss.
    created.study.set(("decisions", "burn"), {"miss_costs": {"severe": 4, "slight": 2}})
    return Demo(created, fresh.recordings, fresh.sheet)
