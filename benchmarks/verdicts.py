"""The escape rate and its price, through `init`, `learn` and `diagnose` with defaults, on the given folds.

Name tasks to run only those. `--classic` takes classic rules.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from common import BENCHMARK, tasks

from knowledge import learn
from knowledge.batch import diagnose_files
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan

ENOUGH_BAD = 30
EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "simulated-cycles.csv"
NAMES = [word for word in sys.argv[1:] if not word.startswith("--")]
METHOD = "classic" if "--classic" in sys.argv else None


@dataclass
class Job:
    name: str
    table: pd.DataFrame
    fold: pd.Series
    plan: dict
    bad: pd.Series
    good: pd.Series


def class_jobs():
    for task, table in tasks("classes"):
        outcome, classes = task["outcome"], tuple(map(str, task["classes"]))
        group = (task["group"],) if "group" in task else ()
        labels, used = table[outcome].astype(str), table[[*task["preferences"], outcome, *group]]
        variants = {task["name"]: {}}
        if task["name"].startswith("milling"):
            variants["milling, steady is ok"] = {"steady": "ok"}
        for name, marks in variants.items():
            plan = {"decisions": {outcome: DecisionPlan(classes, marks=marks)}, "group": group}
            good = labels.isin([*classes[min(2, len(classes) - 1) :], *marks])
            yield Job(
                name,
                used,
                table.fold,
                plan | {"preferences": task["preferences"]},
                labels == classes[0],
                good,
            )
    table = pd.read_csv(BENCHMARK / "more" / "machine-failure.csv")
    plan, bad = {"decisions": {"state": DecisionPlan(("failed", "good"))}}, table.state == "failed"
    yield Job("machine-failure", table.drop(columns="fold"), table.fold, plan, bad, ~bad)


def tolerance_jobs():
    """Neither table comes with a tolerance, so the outer tenth of the parts counts as out of it."""
    wafers = pd.read_csv(BENCHMARK / "more" / "wafers.csv")
    found = [("wafers", wafers, wafers.drop(columns=["fold", "TIMESTAMP"]), "AVG_REMOVAL_RATE", "WAFER_ID")]
    for task, table in tasks("number"):
        if task["name"].startswith("piston"):
            columns = [*task["preferences"], task["outcome"], task["group"]]
            found.append((task["name"], table, table[columns], task["outcome"], task["group"]))
    for name, table, used, target, group in found:
        low, high = (
            table[target].quantile([0.05, 0.95]) if name == "wafers" else (None, table[target].quantile(0.9))
        )
        bad = ~table[target].between(-np.inf if low is None else low, high)
        yield Job(name, used, table.fold, {"targets": {target: (low, high)}, "group": (group,)}, bad, ~bad)


def learned_model(folder, data, plan):
    study = create_study(folder / "study", Plan(data, **plan)).study
    learn(study, method=METHOD)
    return study.model()


def verdicts(model, folder, table):
    table.to_csv(folder / "new.csv", index=False)
    return pd.concat(chunk.rows for chunk in diagnose_files(model, [folder / "new.csv"])).verdict.to_numpy()


def held_out_verdicts(job):
    given = pd.Series("", job.table.index)
    for fold in job.fold.unique():
        with tempfile.TemporaryDirectory() as name:
            folder, held = Path(name), job.fold == fold
            job.table[~held].to_csv(folder / "past.csv", index=False)
            given[held] = verdicts(
                learned_model(folder, folder / "past.csv", job.plan), folder, job.table[held]
            )
    return given


def report(jobs):
    print(f"\n{'task':<24}{'bad':>6}{'given ok':>10}{'good':>7}{'given ok':>10}{'stopped':>9}")
    escapes, passed = [], []
    for job in jobs:
        if NAMES and not any(name in job.name for name in NAMES):
            continue
        given = held_out_verdicts(job)
        bad, good = given[job.bad], given[job.good]
        if len(bad) >= ENOUGH_BAD:
            escapes.append((bad == "ok").mean())
        passed.append((good == "ok").mean())
        print(
            f"{job.name:<24}{len(bad):>6}{(bad == 'ok').mean():>10.1%}{len(good):>7}{passed[-1]:>10.0%}"
            f"{(good == 'stop').mean():>9.1%}",
            flush=True,
        )
    if escapes:
        print(
            f"escapes, tasks with {ENOUGH_BAD} or more bad: mean {np.mean(escapes):.1%}, worst {max(escapes):.1%}"
        )
        print(f"good cycles given ok, all tasks: mean {np.mean(passed):.1%}")


def wrong_inputs():
    """The README's example: its severe cycles, with one input wrong at a time."""
    table = pd.read_csv(EXAMPLE, skiprows=[1])
    week = pd.read_csv(EXAMPLE.with_name("simulated-week.csv"), skiprows=[1])
    severe = pd.concat([table, week]).query("burn == 'severe'")
    sensors = ["Fn", "Ft", "chatter", "ae", "end_power"]
    faults = {
        "rescaled": [
            {name: severe[name] * factor} for name in sensors for factor in (1e-3, 1 / 9.81, 0.225, 0.5, 10)
        ],
        "negated": [{name: -severe[name]} for name in sensors],
        "swapped": [{a: severe[b], b: severe[a]} for a in sensors for b in sensors if a < b],
        "stuck": [{name: table[name].quantile(share)} for name in sensors for share in (0.1, 0.5, 0.75)],
    }
    plan = {
        "decisions": {"burn": DecisionPlan(("severe", "slight", "none"))},
        "targets": {"diameter": (-0.025, 0)},
        "group": ("wheel",),
        "roles": {"Ra": "measured"},
    }
    print(f"\n{len(severe)} simulated severe cycles given ok, by the worst case of each fault")
    with tempfile.TemporaryDirectory() as name:
        model = learned_model(Path(name), EXAMPLE, plan)
        for fault, changes in faults.items():
            shares = [
                (verdicts(model, Path(name), severe.assign(**change)) == "ok").mean() for change in changes
            ]
            print(f"{fault:<24}{max(shares):>6.0%}")


report(class_jobs())
report(tolerance_jobs())
if not NAMES or "inputs" in NAMES:
    wrong_inputs()
