"""How much a page changes when it is learned again with an eighth more cycles, on the 13 class tasks.

For each given fold, a first page is learned from eight ninths of the other folds' rows. It is then learned again
from all of them, once starting from the first page and once afresh. Name "plain" or "weighted" to run one kind.
"""

import sys

import numpy as np
import pandas as pd
from common import tasks

from drsa_expert.derived import with_derived
from drsa_expert.estimator.inputs import describe, encode
from drsa_expert.induction import induce_page
from drsa_expert.lineage import trace
from drsa_expert.table import DecisionTable


def decision_table(task, frame):
    cases = frame[list(task["preferences"])]
    attributes = describe(cases, task["preferences"])
    ranks = frame[task["outcome"]].map(task["classes"].index).to_numpy()
    groups = pd.factorize(frame[task["group"]])[0] if task.get("group") else None
    return DecisionTable(attributes, encode(cases, attributes), ranks, len(task["classes"]), groups=groups)


def first_rows(table, random):
    """Eight ninths of the rows. The rest are whole groups where there are enough groups for that."""
    units = np.arange(len(table))
    if table.groups is not None and len(np.unique(table.groups)) >= 9:
        units = table.groups
    names = np.unique(units)
    return ~np.isin(units, random.choice(names, round(len(names) / 9), replace=False))


def right(base, table):
    return (base.classify(with_derived(table.values, base.table.attributes)).ranks == table.ranks).sum()


def figures(kind, table, folds):
    random, counts = np.random.default_rng(0), []
    for fold in np.unique(folds):
        known, unseen = table.take(folds != fold), table.take(folds == fold)
        first = induce_page(known.take(first_rows(known, random)), method=kind, folds=[]).base
        again = induce_page(known, method=kind, folds=[], start=first)
        afresh = induce_page(known, method=kind, folds=[]).base
        kept = len(trace(first, again.base).continues), len(trace(first, afresh).continues)
        counts.append([len(first.rules), *kept, right(again.base, unseen), right(afresh, unseen)])
    rules, kept, kept_afresh, correct, correct_afresh = np.sum(counts, axis=0)
    return {
        "rules": rules / len(counts),
        "kept %": 100 * kept / rules,
        "kept % afresh": 100 * kept_afresh / rules,
        "accuracy": 100 * correct / len(table),
        "accuracy afresh": 100 * correct_afresh / len(table),
    }


def main():
    for kind in sys.argv[1:] or ["plain", "weighted"]:
        results = {
            task["name"]: figures(kind, decision_table(task, frame), frame["fold"].to_numpy())
            for task, frame in tasks("classes")
        }
        summary = pd.DataFrame(results).T
        summary.loc["mean"] = summary.mean()
        print(f"{kind} pages\n{summary.to_string(float_format='{:.1f}'.format)}\n")


if __name__ == "__main__":
    main()
