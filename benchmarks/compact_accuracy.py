"""The default rules on fixed folds, beside a forest, boosting and classic rules.

    compact_accuracy.py [benchmark | tuning | confirmation] [--weighted]

`benchmark` is the 13 public tasks, and the others are the halves of `class_tables.py`. `--weighted` insists on
weighted pages. The peers' figures are kept in the temporary folder, so that a second run is quick.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from class_tables import Task, development
from common import tasks
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from drsa_expert import DRSAClassifier
from drsa_expert.derived import originals

PEERS = {
    "forest": RandomForestClassifier(200, random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}
KEPT = Path(tempfile.gettempdir()) / f"drsa-expert-peers-{sklearn.__version__}"


def benchmark():
    """The 13 public tasks."""
    for task, table in tasks("classes"):
        yield Task(
            task["name"],
            table[list(task["preferences"])],
            table[task["outcome"]].map(task["classes"].index).to_numpy(),
            table["fold"].to_numpy(),
            preferences=task["preferences"],
            groups=table[task["group"]].to_numpy() if task.get("group") else None,
        )


def figures(task, predicted):
    """Accuracy and balanced accuracy, in %."""
    return {
        "accuracy": 100 * np.mean(task.ranks == predicted),
        "balanced": 100 * recall_score(task.ranks, predicted, average="macro"),
    }


def rules(task, method):
    """The figures of a method, with the mean size of its pages."""
    model = DRSAClassifier(task.preferences, sorted(set(task.ranks)), method, ordered=task.ordered)
    predicted, sizes = np.empty_like(task.ranks), []
    for train, test in PredefinedSplit(task.folds).split():
        groups = None if task.groups is None else task.groups[train]
        base = model.fit(task.inputs.iloc[train], task.ranks[train], groups=groups).rule_base_
        predicted[test] = model.predict(task.inputs.iloc[test])
        derived = len(base.table.attributes) - len(originals(base.table.attributes))
        sizes.append({"rules": len(base.rules), "derived": derived, "plain": base.kind == "plain"})
    return figures(task, predicted) | pd.DataFrame(sizes).mean().to_dict()


def peer(task, name):
    """The figures of a peer, worked out once for each table."""
    inputs = pd.get_dummies(task.inputs)
    content = pd.util.hash_pandas_object(inputs.assign(rank=task.ranks, fold=task.folds)).sum()
    path = KEPT / f"{name}-{content}.json"
    if not path.exists():
        folds = PredefinedSplit(task.folds)
        predicted = cross_val_predict(PEERS[name], inputs.to_numpy(float), task.ranks, cv=folds)
        KEPT.mkdir(exist_ok=True)
        path.write_text(json.dumps(figures(task, predicted)))
    return json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "tables", nargs="?", default="benchmark", choices=["benchmark", "tuning", "confirmation"]
    )
    parser.add_argument("--weighted", action="store_true")
    parser.add_argument("--alone", action="store_true", help="leave out the peers and the classic rules")
    options = parser.parse_args()

    results = {}
    for task in benchmark() if options.tables == "benchmark" else development(options.tables):
        row = {"page": rules(task, "weighted" if options.weighted else "compact")}
        if not options.alone:
            row |= {name: peer(task, name) for name in PEERS}
            classic = rules(task, "classic")
            row["classic"] = {figure: classic[figure] for figure in ("accuracy", "rules")}
        results[task.name] = {(name, figure): row[name][figure] for name in row for figure in row[name]}
    frame = pd.DataFrame(results).T
    means = {
        "mean": frame.mean(),
        "mean of the real tables": frame[~frame.index.str.contains("simulated")].mean(),
    }
    print(pd.concat([frame, pd.DataFrame(means).T]).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
