import json

import numpy as np
import pandas as pd
import pytest

from knowledge import evaluate
from knowledge.analysis.evaluation.figures import ClassFigures
from knowledge.learning.folds import make_folds
from knowledge.workflows.learn import current_state
from tests.shop import BURN, cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")


@pytest.mark.parametrize(
    ("rows", "groups", "scheme", "count"),
    [
        (78, 0, "leave one out", 78),
        (100, 0, "5 stratified folds", 5),
        (78, 26, "leave one group out (26 groups)", 26),
        (300, 3, "leave one group out (3 groups)", 3),
        (300, 40, "5 stratified folds of whole groups (40 groups)", 5),
    ],
)
def test_the_scheme_follows_the_size_and_keeps_groups_whole(rows, groups, scheme, count):
    classes, group = (np.arange(rows) % 7 == 0).astype(int), np.arange(rows) % groups if groups else None
    folds = make_folds(classes, group, count=count)
    assert (folds.scheme, len(folds)) == (scheme, count)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(rows))
    for learning, held in folds:
        assert not groups or not set(group[learning]) & set(group[held])
        assert count > 5 or classes[held].any()


def test_unclassified_cycles_stay_in_every_denominator(tmp_path):
    frame = cycles(6).assign(burn=["severe", "severe", "slight", "none", "none", "none"])
    problem = current_state(make_study(tmp_path, frame, learned=False)).snapshot.problems["burn"]
    figures = ClassFigures(problem, "", problem.rows, np.array([2, -1, 1, 2, 2, 0])).as_dict()
    assert figures["confusion"] == [[0, 0, 1], [0, 1, 0], [1, 0, 2]]
    assert figures["sensitivity"] == {"severe": 0, "slight": 1, "none": 2 / 3}
    wanted = {"accuracy": 0.5, "wrong": 2, "unclassified": 1, "class_distance": 0.8, "majority_baseline": 0.5}
    assert figures.items() >= (wanted | {"missed_alarms": 1, "false_alarms": 1}).items()


def test_evaluate_reports_rules_predictor_and_verdict(tmp_path, run):
    study = make_study(tmp_path, target=True)
    report = json.loads(run("evaluate", study.folder, "--json").out)
    burn, diameter, verdict = report["decisions"]["burn"], report["targets"]["diameter"], report["verdict"]
    assert burn["accuracy"] > 0.85 > burn["majority_baseline"] and "group" in burn["scheme"]
    assert diameter["mae"] < diameter["median_mae"] / 4 and diameter["coverage"] > 0.8
    assert verdict["bad_passed_as_ok"] == 0 < verdict["bad_cycles"]
    assert verdict["given_by_deserved"]["ok"]["ok"] > 0.75 * verdict["good_cycles"]
    assert verdict["escape_interval"][0] == 0 < verdict["escape_interval"][1] < 0.5
    assert sum(group["bad_cycles"] for group in verdict["by_group"].values()) == verdict["bad_cycles"]
    assert [row["escape_rate"] for row in verdict["trade_off"]] == [0.01, 0.02, 0.05, 0.1, 0.2]
    assert verdict["trade_off"][2]["check_share"] == verdict["check_share"]


def test_a_model_that_knows_nothing_is_called_so(tmp_path, run):
    frame = cycles(60).assign(diameter=np.random.default_rng(1).laplace(-0.01, 0.002, 60))
    study = make_study(tmp_path, frame, target=True, learned=False)
    said = run("evaluate", study.folder).out
    assert "no better than guessing the median" in said and "))" not in said
    assert study.history.numbers() == []


def test_near_copies_within_a_group_do_not_flatter_the_figures(tmp_path):
    rng = np.random.default_rng(0)
    base = cycles(24).assign(burn=rng.choice(BURN, 24), wheel=range(24))
    frame = pd.concat([base] * 5).assign(cycle=range(120))
    figures = evaluate(make_study(tmp_path, frame, method="classic").snapshot()).decisions["burn"]
    assert figures.accuracy < 0.6
