"""What the choice of a page's kind costs on the 13 class tasks: the default beside each kind on its own."""

import numpy as np
import pandas as pd
from common import tasks
from relearning import decision_table, right

from drsa_expert.induction import induce_page


def figures(table, folds):
    rows = []
    for fold in np.unique(folds):
        known, unseen = table.take(folds != fold), table.take(folds == fold)
        default = induce_page(known).base
        other = "weighted" if default.kind == "plain" else "plain"
        pages = {
            "default": default,
            default.kind: default,
            other: induce_page(known, method=other, folds=[]).base,
        }
        row = {name: 100 * right(page, unseen) / len(table) for name, page in pages.items()}
        row |= {f"{name} rules": len(page.rules) for name, page in pages.items()}
        rows.append(row | {"plain chosen %": 100 * (default.kind == "plain")})
    by_fold, names = pd.DataFrame(rows), ["default", "weighted", "plain"]
    return pd.concat([by_fold[names].sum(), by_fold.drop(columns=names).mean().sort_index()])


def main():
    results = {
        task["name"]: figures(decision_table(task, frame), frame["fold"].to_numpy())
        for task, frame in tasks("classes")
    }
    summary = pd.DataFrame(results).T
    summary.loc["mean"] = summary.mean()
    print(summary.to_string(float_format="{:.1f}".format))


if __name__ == "__main__":
    main()
