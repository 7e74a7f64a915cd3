"""Whether the default page finds the known laws of the simulated machine-failure table, and none in noise."""

import numpy as np
import pandas as pd
from class_tables import Task
from common import BENCHMARK
from compact_accuracy import peer, rules

from drsa_expert import DRSAClassifier

LIMITS = [
    ("process - air", "<=", 8.6),
    ("speed", "<=", 1380),
    ("speed * torque", "<=", 33_400),
    ("speed * torque", ">=", 85_900),
    ("torque * wear", ">=", 11_000),
]
"""The limits by which the table was simulated. The last is that of the commonest type of product."""


def machine_failure():
    """Held-out figures, the page from all cycles, and how near its thresholds come to the true limits."""
    table = pd.read_csv(BENCHMARK / "more" / "machine-failure.csv")
    inputs = table.drop(columns=["state", "fold"])
    task = Task("machine-failure", inputs, (table["state"] == "good").to_numpy(int), table["fold"].to_numpy())
    print(pd.DataFrame({"page": rules(task, "compact"), "forest": peer(task, "forest")}).round(1))

    model = DRSAClassifier(classes=["failed", "good"]).fit(inputs, table["state"])
    print(f"\nA {model.rule_base_.kind} page:", *model.rules_, sep="\n")
    conditions = [condition for rule in model.rules_ for condition in rule.conditions]
    for name, operator, limit in LIMITS:
        found = [
            condition.value
            for condition in conditions
            if condition.operator == operator and _without_units(condition.attribute) == name
        ]
        error = min((abs(value / limit - 1) for value in found), default=None)
        print(f"{name} {operator} {limit}:", "not found" if error is None else f"within {error:.1%}")


def _without_units(name):
    return " ".join(word for word in name.split() if not word.startswith("["))


def noise():
    """How often a derived quantity is kept where none is behind the classes (simulated)."""
    random = np.random.default_rng(0)
    for rows, columns in [(78, 17), (300, 10), (2000, 10)]:
        kept = {"random classes": 0, "a noisy limit on one input": 0}
        for _ in range(20):
            inputs = random.lognormal(0, 0.3, (rows, columns))
            limit = inputs[:, 0] + 0.15 * random.normal(size=rows) < 1.1
            for kind, ranks in zip(kept, [random.integers(3, size=rows), limit], strict=True):
                model = DRSAClassifier(classes=sorted(set(ranks))).fit(inputs, ranks)
                kept[kind] += len(model.rule_base_.table.attributes) > columns
        print(f"Pages with a derived quantity, of 20 on {rows} × {columns}: {kept}")


if __name__ == "__main__":
    machine_failure()
    noise()
