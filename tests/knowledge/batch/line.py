"""A small generated line: a force recording for each cycle, and a study of such recordings."""

import io
import json
import sys

import numpy as np
import pandas as pd

from knowledge import learn
from knowledge.batch.alarm import Alarm
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan

GOOD, BURNT = 90, 175
_TIMES = np.arange(200) / 100


class NotingAlarm(Alarm):
    """Notes the lines for which the stop command would run."""

    def __init__(self):
        super().__init__(f'"{sys.executable}"')
        self.sounded = []

    def sound(self, lines):
        self.sounded += [line for line in lines if line["verdict"] == "stop"]


def samples(force, seed=0):
    return pd.DataFrame(
        {"time [s]": _TIMES, "force": (force + np.random.default_rng(seed).normal(0, 2, 200)).round(3)}
    )


def recording(force, seed=0):
    return samples(force, seed).to_csv(index=False, lineterminator="\n").encode()


def record(folder, forces, prefix="p"):
    """A file for each force: p1.csv, p2.csv, …"""
    folder.mkdir(parents=True, exist_ok=True)
    for number, force in enumerate(forces, 1):
        (folder / f"{prefix}{number}.csv").write_bytes(recording(force, number))
    return folder


def long_log(forces, first=1):
    parts = [samples(force, n).assign(cycle=f"p{n}") for n, force in enumerate(forces, first)]
    return pd.concat(parts).to_csv(index=False, header=first == 1, lineterminator="\n").encode()


def sheet(path, names):
    pd.DataFrame({"cycle": names, "feed": 2.0}).to_csv(path, index=False)
    return path


def make_recordings_study(folder, *, log=False):
    """Burn follows the force. The size needs the feed too, which only a sheet gives."""
    forces, feeds = np.linspace(80, 180, 30), np.tile([1.0, 2.0, 3.0], 10)
    outcomes = {"burn": np.where(forces > 140, "severe", "none"), "size": forces / 100 + feeds}
    known = pd.DataFrame({"cycle": [f"p{n}" for n in range(1, 31)], "feed": feeds, **outcomes})
    known.to_csv(folder / "sheet.csv", index=False)
    recipe = {"sheet": folder / "sheet.csv", "sheet_id": "cycle", "settings": ["feed"]}
    if log:
        (data := folder / "log.csv").write_bytes(long_log(forces))
        recipe |= {"layout": "long-log", "cycle_key": ["cycle"]}
    else:
        data = record(folder / "learning", forces)
    decisions = {"burn": DecisionPlan(("severe", "none"))}
    study = create_study(folder / "study", Plan(data, decisions, {"size": (0, 9)}, recordings=recipe)).study
    study.set(("decisions", "burn"), {"attributes": ["force_mean"]})
    study.set(("targets", "size"), {"attributes": ["force_mean", "feed"]})
    learn(study)
    return study


def read(source):
    """A diagnosis in CSV, as a path or as text, with every cell as it was written."""
    return pd.read_csv(
        io.StringIO(source) if isinstance(source, str) else source, dtype=str, keep_default_na=False
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def logged(folder, fields=("cycle", "verdict")):
    """Some fields of each line in a watched folder's log."""
    lines = map(json.loads, (folder / "verdicts.jsonl").read_bytes().splitlines())
    return [" ".join(str(line[field]) for field in fields) for line in lines]
