"""What the benchmark scripts share: the public tasks, and timing."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

BENCHMARK = Path(__file__).resolve().parents[2] / "shared" / "benchmark"


def tasks(kind):
    """Each task of one kind ("classes" or "number") with its table."""
    if not BENCHMARK.is_dir():
        sys.exit("This benchmark needs the public tables in ../shared/benchmark.")
    for task in json.loads((BENCHMARK / "tasks.json").read_text(encoding="utf-8")):
        if task["kind"] == kind:
            yield task, pd.read_csv(BENCHMARK / task["table"])


def best_time(work, repeats=3):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def demo_without_lives(folder):
    """The demo with its lives as mere groups, so that cycles can be drawn in any order."""
    from knowledge.workflows.demo import create_demo

    study = create_demo(folder).study
    study.set(("data",), {"life": None, "group": [study.settings().data.life]})
    return study
