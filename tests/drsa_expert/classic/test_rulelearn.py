"""Exact agreement with ruleLearn on the public benchmark tasks."""

import json

import pandas as pd
import pytest

from drsa_expert import DRSAClassifier, find_reducts
from drsa_expert.core.dominance import approximations

WORDS = {">=": "at least", "<=": "at most"}
WITH_REDUCTS = ["windsor", "windsor-missing", "esl", "denbosch", "cpu", "wine-red"]
HYDRAULIC = ["hydraulic-valve", "hydraulic-leak", "hydraulic-accumulator"]
TASKS = [*WITH_REDUCTS, *HYDRAULIC, "era", "lev", "churn", "milling-wear-class"]


def load(shared, name):
    """The cases, their labels and folds, the estimator's settings, and ruleLearn's outputs."""
    folder = shared / "benchmark"
    task = next(t for t in json.loads((folder / "tasks.json").read_text("utf-8")) if t["name"] == name)
    frame = pd.read_csv(folder / task["table"])
    settings = {"preferences": task["preferences"], "classes": task["classes"]}
    expected = json.loads((folder / "expected" / f"{name}.json").read_text("utf-8"))
    return frame[list(task["preferences"])], frame[task["outcome"]], frame["fold"], settings, expected


@pytest.mark.parametrize("name", TASKS)
def test_quality_approximations_and_rules_in_order(shared, name):
    X, y, _, settings, expected = load(shared, name)
    classes = settings["classes"]
    for consistency in [0, 0.01] if "consistency 0.01" in expected else [0]:
        model = DRSAClassifier(**settings, method="classic", consistency=consistency).fit(X, y)
        theirs = expected[f"consistency {consistency}"]
        assert model.quality_ == theirs["quality"]
        assert theirs["unions"] == [
            {"union": [WORDS[u.relation], classes[u.rank]], "lower": u.lower.sum(), "upper": u.upper.sum()}
            for u in approximations(model.rule_base_.table, consistency)
        ]
        assert [{**rule, "if": sorted(rule["if"])} for rule in theirs["rules"]] == [
            {
                "if": sorted([c.attribute, c.operator, c.value] for c in rule.conditions),
                "then": [WORDS[rule.relation], classes[rule.rank]],
                "support": rule.statistics.support,
                "covered": rule.statistics.covered,
            }
            for rule in model.rules_
        ]


@pytest.mark.parametrize("name", TASKS)
def test_cross_validated_classes_and_scores(shared, name):
    X, y, folds, settings, expected = load(shared, name)
    theirs = expected["cross-validation"]
    for fold in folds.unique():
        held = folds == fold
        model = DRSAClassifier(**settings, method="classic").fit(X[~held], y[~held])
        for row, ours in zip(X.index[held], model.explain(X[held]), strict=True):
            assert ours.label == theirs["class"][row]
            assert ours.label is None or abs(ours.scores[ours.label] - theirs["score"][row]) < 1e-9


@pytest.mark.parametrize("name", WITH_REDUCTS)
def test_reducts(shared, name):
    X, y, _, settings, expected = load(shared, name)
    assert sorted(map(sorted, find_reducts(X, y, **settings))) == sorted(map(sorted, expected["reducts"]))
