"""A warm classic fit against ruleLearn (estimated by the forest yardstick), leave-one-out, classifying."""

from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import best_time, tasks
from sklearn.ensemble import RandomForestClassifier

from drsa_expert import DRSAClassifier
from drsa_expert.classic import induce_classic

# ruleLearn's time in units of the yardstick, from the benchmark's README.
RULELEARN = {"wine-red": 24.0, "churn": 43.5, "hydraulic-valve": 62.7, "hydraulic-accumulator": 80.0}


def against_rulelearn():
    print(f"{'task':22} {'rules':>6} {'forest':>8} {'fit':>8} {'speed-up':>9}")
    ratios = []
    for task, frame in tasks("classes"):
        if task["name"] not in RULELEARN:
            continue
        X, y = frame[list(task["preferences"])], frame[task["outcome"]]
        model = DRSAClassifier(task["preferences"], task["classes"], method="classic").fit(X, y)
        forest = best_time(partial(RandomForestClassifier(100, random_state=0).fit, pd.get_dummies(X), y))
        fit = best_time(partial(model.fit, X, y))
        ratios.append(RULELEARN[task["name"]] * forest / fit)
        print(f"{task['name']:22} {len(model.rules_):6} {forest:7.3f}s {fit:7.3f}s {ratios[-1]:8.0f}x")
    print(f"Estimated speed-up over ruleLearn, geometric mean: {geometric_mean(ratios):.0f}x (bar: 200x)")


def leave_one_out(table):
    for row in range(len(table)):
        induce_classic(table.take(np.arange(len(table)) != row)).classify(table.values[row : row + 1])


def small_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(78, 17))
    y = np.digitize(X[:, :3].sum(axis=1) + random.normal(size=78), [-1, 1])
    base = DRSAClassifier(method="classic").fit(X, y).rule_base_
    seconds = best_time(partial(leave_one_out, base.table))
    print(
        f"Leave-one-out, simulated 78 x 17 doubled, {len(base.rules)} rules: {seconds:.3f} s (bar: about 0.2)"
    )


def classifying():
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_000, 20))
    y = np.digitize(X[:2000, :8].sum(axis=1) + random.normal(size=2000), [-1, 1])
    for method, rows in [("compact", 1_000_000), ("classic", 100_000)]:
        base = DRSAClassifier(method=method).fit(X[:2000], y).rule_base_
        one = best_time(partial(base.classify, X[:1]), 200)
        rate = rows / best_time(partial(base.classify, X[:rows]))
        print(
            f"Classifying by {len(base.rules)} {method} rules: one row {one * 1e6:.0f} us, {rate:,.0f} rows/s"
        )


if __name__ == "__main__":
    against_rulelearn()
    small_table()
    classifying()
