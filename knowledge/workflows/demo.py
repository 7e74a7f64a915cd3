"""The demo study: simulated recordings of plunge grinding, set up as a user would."""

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


def unused_folder() -> Path:
    """`demo`, or `demo-2` and so on."""
    return free_name(Path("demo"))


def fresh_cycles(folder: Path) -> tuple[Path, Path]:
    """Where a demo study has the recordings that it does not learn from, and their settings."""
    return folder / "simulated" / "fresh" / "recordings", folder / "simulated" / "fresh" / "sheet.csv"


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and is left as it is. Name a new folder for the demo.")


def create_demo(folder: Path, progress: Progress = quiet) -> CreatedStudy:
    """Simulate the recordings and write the study. It has not learned yet."""
    require_empty(folder)
    report = partial(progress, "Simulating grinding cycles")
    past = simulator.simulate(folder / "simulated" / "learning", cycles=_LEARNING_CYCLES, progress=report)
    fresh = fresh_cycles(folder)[0].parent
    simulator.simulate(fresh, cycles=_FRESH_CYCLES, seed=1, measured=False, progress=report)
    plan = Plan(past.recordings, life=simulator.GROUP, units=simulator.UNITS, recordings=past.recipe_options)
    plan.targets.update(simulator.TARGETS)
    for name, spec in simulator.DECISIONS.items():
        cut = {"cut_from": spec["column"], "limits": tuple(spec["limits"])} if "limits" in spec else {}
        plan.decisions[name] = DecisionPlan(tuple(spec["classes"]), spec.get("ordered", True), **cut)
    created = create_study(folder, plan, simulated=True)
    # It separates the classes of sharpness without one miss, and is a sensor's reading all the same.
    settle_suspect(created.study, "force_ratio", is_input=True)
    # Burn is rare, and the worst fault to miss.
    created.study.set(("decisions", "burn"), {"miss_costs": {"severe": 4, "slight": 2}})
    return created
