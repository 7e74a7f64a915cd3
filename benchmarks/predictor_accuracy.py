"""The default predictor against extra trees, on the public number tasks and their folds.

With --others, on tables that are no benchmark task. With --ablation, the method's stages beside SVR and
an MLP.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import BENCHMARK, tasks
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from predictor import BaggedGAELM
from predictor.evaluation.noise import STAGES


def number_tasks():
    for task, table in tasks("number"):
        x = table[list(task["preferences"])]
        yield task["name"], x, table[task["outcome"]], table[task["group"]], table["fold"]


def other_tasks():
    for name, target, group in [
        ("piston-rings", "T3", "cell"),
        ("wine-red", "alcohol", None),
        ("cpu", "c3", None),
    ]:
        table = pd.read_csv(BENCHMARK / "tables" / f"{name}.csv").select_dtypes("number")
        x = table.drop(columns=[target, "fold", "cell", "T1", "T2"], errors="ignore")
        yield f"{name}-{target}", x, table[target], table.get(group), table["fold"] % 3
    for name, (x, y) in {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "friedman1 (simulated)": datasets.make_friedman1(900, 22, noise=1, random_state=1),
        "friedman2 (simulated)": datasets.make_friedman2(300, noise=50, random_state=1),
    }.items():
        yield name, x, y, None, np.arange(len(y)) % 3


def standardised(model):
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())


def held_out(model, x, y, groups, folds):
    """MAE over all the folds, and the coverage of 90 % intervals where the model has them."""
    x, y, folds = np.asarray(x), np.asarray(y, dtype=float), np.asarray(folds)
    value, low, high = np.full((3, len(y)), np.nan)
    for fold in np.unique(folds):
        test = folds == fold
        if isinstance(model, BaggedGAELM):
            model.fit(x[~test], y[~test], None if groups is None else groups[~test])
            low[test], high[test] = model.predict_interval(x[test])
        else:
            model.fit(x[~test], y[~test])
        value[test] = model.predict(x[test])
    return np.abs(value - y).mean(), ((low <= y) & (y <= high)).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    models = {
        "median": DummyRegressor(strategy="median"),
        "extra trees": ExtraTreesRegressor(100, min_samples_leaf=2, random_state=0),
    }
    if options.ablation:
        models["SVR"] = standardised(SVR())
        models["MLP"] = standardised(MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=100, random_state=0))
    for name in STAGES if options.ablation else ["bagged GA-ELM"]:
        models[name] = BaggedGAELM(random_state=options.seed, **STAGES[name])
    errors, coverage = {}, {}
    for task, *data in other_tasks() if options.others else number_tasks():
        results = {name: held_out(model, *data) for name, model in models.items()}
        errors[task] = {name: mae for name, (mae, _) in results.items()}
        coverage[task] = results["bagged GA-ELM"][1]
    table = pd.DataFrame(errors).T
    ratios = table.div(table["extra trees"], axis=0)
    table = table.assign(ratio=ratios["bagged GA-ELM"], coverage=pd.Series(coverage))
    table.loc["relative to extra trees"] = np.exp(np.log(ratios).mean())
    print("Mean absolute error on held-out folds")
    print(table.to_string(float_format="{:.4g}".format, na_rep=""))
    print(
        f"Worst ratio {table['ratio'].max():.3f}; mean coverage of 90 % intervals {table['coverage'].mean():.1%}"
    )


if __name__ == "__main__":
    main()
