"""A compact fit beside the one-core 100-tree forest, and its growth with the number of rows."""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_time, tasks
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_score

from drsa_expert import DRSAClassifier
from knowledge.analysis.evaluation.cross_validation import cross_validate
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from knowledge.workflows.learn import current_state

TIMED = ["wine-red", "churn", "hydraulic-valve", "hydraulic-accumulator"]


def simulated(rows, columns):
    """Three noisy classes that hang on five columns, with an interaction."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    score = X[:, :3].sum(axis=1) + X[:, 3] * X[:, 4] + random.normal(size=rows)
    return X, np.digitize(score, np.quantile(score, [0.1, 0.4]))


def forest_time(X, y, repeats=3):
    return best_time(partial(RandomForestClassifier(100, random_state=0).fit, X, y), repeats)


def public_tasks():
    print(f"{'task':24}{'forest':>10}{'compact':>10}{'ratio':>7}")
    for task, table in tasks("classes"):
        if task["name"] in TIMED:
            X, y = table[list(task["preferences"])], table[task["outcome"]]
            model = DRSAClassifier(preferences=task["preferences"], classes=task["classes"])
            own = best_time(partial(model.fit, X, y, groups=table.get(task.get("group"))))
            forest = forest_time(pd.get_dummies(X), y)
            print(f"{task['name']:24}{forest:8.3f} s{own:8.3f} s{own / forest:7.2f}")


def small_tables():
    for columns in (17, 39):
        fit = partial(DRSAClassifier(classes=[0, 1, 2]).fit, *simulated(78, columns))
        plain, grouped = best_time(fit, 20), best_time(partial(fit, groups=np.arange(78) // 10), 20)
        print(f"78 x {columns} (simulated): {plain * 1e3:.1f} ms; with groups {grouped * 1e3:.1f} ms")


def leave_one_out():
    """As a study does it, and as scikit-learn does, in seconds of CPU."""
    X, y = simulated(78, 17)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "cycles.csv"
        pd.DataFrame(X).add_prefix("x").assign(burn=y).to_csv(data, index=False)
        study = create_study(
            Path(folder) / "study", Plan(data, {"burn": DecisionPlan(("0", "1", "2"))})
        ).study
        problem = current_state(study).snapshot.problems["burn"]
    jobs = {
        "a study": partial(cross_validate, problem),
        "cross_val_score": partial(
            cross_val_score, DRSAClassifier(classes=[0, 1, 2]), X, y, cv=LeaveOneOut()
        ),
        "one fit of the forest": partial(RandomForestClassifier(100, random_state=0).fit, X, y),
    }
    DRSAClassifier().fit(X, y)
    for name, job in jobs.items():
        start = time.process_time()
        job()
        print(f"leave-one-out on 78 x 17 (simulated), {name}: {time.process_time() - start:.2f} s")


def long_tables():
    for rows in (10_000, 30_000, 100_000):
        X, y = simulated(rows, 20)
        fit = partial(DRSAClassifier(classes=[0, 1, 2]).fit, X, y)
        own = best_time(fit, 2)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{rows:,} x 20 (simulated): {own:.2f} s, {peak / 1e6:.0f} MB at the peak")
    forest = forest_time(X, y, 1)
    print(f"the forest on the last: {forest:.1f} s; ratio {own / forest:.2f}")


if __name__ == "__main__":
    public_tasks()
    small_tables()
    leave_one_out()
    long_tables()
