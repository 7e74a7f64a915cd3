"""A small generated grinding table, and a study of it, for the tests of every layer above the engine."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import predictor
from knowledge import Study, learn
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan

BURN = ("severe", "slight", "none")
KEPT, MADE = TemporaryDirectory(), {}
"""Copies of the studies that were made, and the folder of each by what it was made from."""


def cycles(count=120, seed=0):
    """Burn follows the force, and the diameter error follows force and vibration."""
    rng = np.random.default_rng(seed)
    force, vibration = rng.uniform(80, 180, count).round(1), rng.uniform(0.1, 0.5, count).round(3)
    heat = force + rng.normal(0, 2, count)
    return pd.DataFrame(
        {
            "cycle": [f"{seed}{number:03d}" for number in range(count)],
            "wheel": [f"W{seed}-{number % 6}" for number in range(count)],
            "Fn": force,
            "vib": vibration,
            "coolant": rng.choice(["oil", "emulsion"], count),
            "burn": np.select([heat > 160, heat > 140], BURN[:2], BURN[2]),
            "diameter": (-0.034 + 0.00016 * force + 0.02 * vibration + rng.normal(0, 3e-4, count)).round(5),
        }
    )


def make_study(folder, frame=None, *, method="compact", target=False, learned=True, **plan):
    """The study `folder`/study, with its data in `folder`/cycles.csv. The same study is learned only once."""
    data = folder / "cycles.csv"
    (cycles() if frame is None else frame).to_csv(data, index=False)
    usual = {
        "decisions": {"burn": DecisionPlan(BURN)},
        "targets": {"diameter": (-0.025, 0.0)} if target else {},
        "roles": {} if target else {"diameter": "measured"},
        "group": ("wheel",),
        "units": {"Fn": "N"},
    }
    key = data.read_bytes(), repr(usual | plan), method, learned, isinstance(predictor.BaggedGAELM, type)
    if key in MADE:
        return Study(shutil.copytree(MADE[key], folder / "study"))
    study = create_study(folder / "study", Plan(data, **(usual | plan))).study
    if learned:
        learn(study, method=method)
    MADE[key] = shutil.copytree(study.folder, Path(KEPT.name) / str(len(MADE)))
    return study
