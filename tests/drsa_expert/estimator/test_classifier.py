import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from drsa_expert import DRSAClassifier, find_reducts
from drsa_expert.core.rules import Condition

CLASSES = ["burn", "slight", "none"]
X = pd.DataFrame({"Fn": [90.0, 100, 120, 130, 150, 160], "wheel": list("ababab")})
Y = ["none", "none", "slight", "slight", "burn", "burn"]


def classic(**settings):
    return DRSAClassifier(**{"method": "classic", "classes": CLASSES, **settings})


@parametrize_with_checks([DRSAClassifier(method="classic"), DRSAClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["classic", "compact"])
def test_works_in_a_cross_validated_pipeline(method):
    values = np.random.default_rng(0).normal(size=(120, 3))
    labels = np.array(CLASSES)[np.digitize(values[:, 0] - values[:, 1], [-1, 1])]
    model = DRSAClassifier({0: "gain", "x1": "cost"}, CLASSES, method)
    assert cross_val_score(make_pipeline(StandardScaler(), model), values, labels, cv=3).mean() > 0.7
    assert all(rule.statistics.support for rule in model.fit(values, labels).rules_)
    assert (model.classes_[model.predict_proba(values).argmax(axis=1)] == model.predict(values)).mean() > 0.95


def test_rules_and_explanations_are_in_the_users_terms():
    model = classic(preferences={"Fn": "cost"}).fit(X, Y)
    assert model.classes_.tolist() == sorted(CLASSES)
    assert model.rules_[0].conditions == (Condition("Fn", "<=", 100),)
    assert model.predict(X).tolist() == Y
    first = model.explain(X)[0]
    assert first.label == "none"
    assert first.rules == tuple(rule for rule in model.rules_ if rule.relation == ">=")
    assert first.scores == {"burn": -1, "slight": -0.5, "none": 0.5}


def test_an_unclassified_case_gets_the_most_frequent_class():
    model = classic().fit([[1], [2], [8], [9], [9]], ["burn", "burn", "none", "none", "none"])
    assert model.explain([[5]])[0].label is None
    assert model.predict([[5]]).tolist() == ["none"]
    assert model.predict_proba([[5]]).tolist() == [[0.4, 0.6, 0]]


def test_the_standard_scheme_stays_within_its_interval():
    model = classic(scheme="standard").fit([[1], [1], [1], [5], [9], [9]], np.repeat(CLASSES, [3, 1, 2]))
    assert model.predict([[3], [5], [7]]).tolist() == ["burn", "slight", "none"]
    assert [case.label for case in model.explain([[3], [5], [7]])] == [None, "slight", None]


def test_quality_is_of_the_latest_fit():
    model = classic(preferences={0: "cost"})
    with pytest.raises(NotFittedError):
        _ = model.quality_
    assert model.fit(X[["Fn"]], Y).quality_ == 1
    assert model.fit(X[["Fn"]], Y[::-1]).quality_ == 0


@pytest.mark.parametrize("declared", [True, False])
def test_ordered_text_is_a_criterion(declared):
    levels = ["low", "medium", "high"]
    feed = np.repeat(levels, 2)
    frame = pd.DataFrame({"feed": feed if declared else pd.Categorical(feed, levels, ordered=True)})
    model = classic(preferences={"feed": "cost"}, orders={"feed": levels} if declared else None).fit(frame, Y)
    assert model.rules_[1].conditions == (Condition("feed", "<=", "medium"),)
    assert model.predict(frame).tolist() == Y


def test_categories_match_by_name_and_a_new_one_fires_nothing():
    model = classic().fit(X[["wheel"]], ["burn", "none"] * 3)
    new = pd.DataFrame({"wheel": pd.Categorical(["b", "c", "a", None], ["c", "b", "a"])})
    assert [len(case.rules) for case in model.explain(new)] == [1, 0, 1, 2]
    assert model.predict(new)[[0, 2]].tolist() == ["none", "burn"]


def test_missing_values_of_any_spelling_give_the_same_rules():
    forces = [90, None, 120, 130, 150, 160]
    frames = [pd.DataFrame({"Fn": pd.Series(forces, dtype=kind)}) for kind in (float, "Int64", object)]
    first, *others = (classic().fit(frame, Y).rules_ for frame in frames)
    assert first and others == [first, first]


def test_text_classes_are_unordered_unless_their_order_is_given():
    assert {rule.relation for rule in classic(classes=None).fit(X, Y).rules_} == {"=", "!="}
    ordered = pd.Series(pd.Categorical(Y, CLASSES, ordered=True))
    assert classic(classes=None).fit(X, ordered).rules_ == classic().fit(X, Y).rules_


def test_a_miss_cost_reaches_the_class_that_it_names():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 2))
    labels = np.where(values[:, 0] + random.normal(size=300) > 1.2, "worn", "fine")
    plain, wary = (
        DRSAClassifier(classes=["worn", "fine"], miss_costs=costs).fit(values, labels).predict(values)
        for costs in (None, {"worn": 8})
    )
    assert (wary == "worn").sum() > (plain == "worn").sum()


def test_a_setting_of_the_other_method_is_not_ignored_silently():
    with pytest.warns(UserWarning, match="miss_costs has no effect"):
        classic(miss_costs={"burn": 5}).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "cases", "labels", "message"),
    [
        ({"preferences": {"Fm": "cost"}}, X, Y, "'Fm', which is not a column"),
        ({"preferences": {"Fn": "less"}}, X, Y, "preference of 'Fn'"),
        ({"preferences": {"Fn": "cost", 0: "gain"}}, X, Y, "twice"),
        ({"preferences": ["cost"]}, X, Y, "must be a dict"),
        ({"preferences": {"wheel": "gain"}}, X, Y, "from low to high"),
        ({"preferences": {"Fn": "cost"}, "classes": None}, X, Y, "no known order"),
        ({"ordered": True, "classes": None}, X, Y, "no known order"),
        ({"orders": {"wheel": ["a"]}}, X, Y, "'b', not in its order"),
        ({"orders": {"wheel": ["a", "b", "a"]}}, X, Y, "each of its values once"),
        ({"classes": ["burn", "none"]}, X, Y, "'slight' is not among"),
        ({"classes": [*CLASSES, "burn"]}, X, Y, "each class once"),
        ({"classes": set(CLASSES)}, X, Y, "from worst to best"),
        ({"classes": None}, np.arange(60)[:, None], np.arange(60) % 51, "limit is 50"),
        ({"classes": None}, X, [1, 1, 1, "a", "a", "a"], "all text or all numbers"),
        ({"method": "forest"}, X, Y, "method must be"),
        ({"scheme": "weights"}, X, Y, "scheme must be"),
        ({"consistency": 1.5}, X, Y, "consistency must be"),
        ({"method": "compact", "max_rules": 0}, X, Y, "max_rules must be"),
        ({"method": "compact", "miss_costs": {"brun": 2}}, X, Y, "'brun', which is not among"),
        ({"method": "compact", "miss_costs": {"burn": -1}}, X, Y, "above 0"),
        ({}, X.assign(Fn=[1, 2, np.inf, 4, 5, 6]), Y, "'Fn' holds infinity at position 2"),
        ({}, X.assign(Fn=[1, 2, "n/a", 4, 5, 6]), Y, "'n/a' among numbers"),
        ({}, X.assign(Fn=list("123456")), Y, "numbers as text"),
        ({}, X.assign(at=pd.date_range("2024", periods=6)), Y, "'at' holds Timestamp"),
        ({}, X.set_axis(["Fn", "Fn"], axis=1), Y, "more than once"),
        ({}, X[:0], [], "at least one row"),
        ({}, X, Y[:5], "inconsistent numbers"),
        ({}, X, ["none"] * 6, "only one class"),
        ({}, X, [*Y[:5], np.nan], "no label .* position 5"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_bad_input_is_refused(settings, cases, labels, message):
    with pytest.raises(ValueError, match=message):
        classic(**settings).fit(cases, labels)


@pytest.mark.parametrize(
    ("cases", "message"),
    [(X[["wheel", "Fn"]], "same order"), (X.assign(Fn="high"), "'high'"), (X.assign(Fn=np.inf), "infinity")],
)
def test_bad_new_cases_are_refused(cases, message):
    with pytest.raises(ValueError, match=message):
        classic().fit(X, Y).predict(cases)


def test_find_reducts_gives_the_frames_own_column_labels():
    assert find_reducts(X, Y, {"Fn": "cost"}, CLASSES) == [{"Fn"}]
    assert find_reducts(X.set_axis([7, 8], axis=1), Y) == [{7}]


def test_the_engine_loads_without_scikit_learn():
    code = "import sys, drsa_expert.classic, drsa_expert.reducts; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def burns(rows=120):
    """Simulated cycles whose burn follows the force, with classes that the alphabet puts out of order."""
    random = np.random.default_rng(0)
    cycles = pd.DataFrame({"Fn": random.uniform(40, 160, rows).round(), "speed": random.normal(size=rows)})
    burn = pd.cut(-cycles.Fn, [-200, -135, -100, 0], labels=["severe", "slight", "none"])
    return cycles, burn


def test_a_simple_decision_gets_a_plain_page_that_prints_as_rules():
    cycles = pd.DataFrame({"Fn": np.repeat([80.0, 90, 110, 120, 140, 150], 5)})
    model = DRSAClassifier({"Fn": "cost"}, CLASSES).fit(cycles, np.repeat(CLASSES[::-1], 10))
    assert [str(rule) for rule in model.rules_] == [
        'IF Fn >= 130 THEN class is "burn"',
        'IF Fn >= 100 THEN class is "slight" or worse',
    ]
    assert model.otherwise_ == "none"


def test_a_scheme_keeps_its_weighted_page():
    cycles, burn = burns()
    model = DRSAClassifier(scheme="weights").fit(cycles, burn)
    assert model.otherwise_ is None and "WEIGHT" in str(model.rules_[0])
    assert model.score(cycles, burn) > 0.95


def test_cross_validated_chances_keep_the_declared_order():
    cycles, burn = burns()
    model = DRSAClassifier({"Fn": "cost"}, ["severe", "slight", "none"], miss_costs={"severe": 3})
    chances = cross_val_predict(model, cycles, burn, method="predict_proba", cv=3)
    assert (np.sort(burn.cat.categories)[chances.argmax(axis=1)] == burn).mean() > 0.95


@pytest.mark.parametrize("method", ["compact", "classic"])
def test_an_order_that_cross_validation_has_lost_is_refused(method):
    cycles, burn = burns()
    model = DRSAClassifier({"Fn": "cost"}, method=method)
    with pytest.raises(ValueError, match="from worst to best in classes"):
        cross_val_predict(model, cycles, burn, method="predict_proba", cv=3)
    assert model.fit(cycles, burn.cat.codes.to_numpy()).score(cycles, burn.cat.codes) > 0.95


def test_ranks_are_not_mistaken_for_numbered_labels():
    cycles, burn = burns()
    with pytest.raises(ValueError, match="clearly the better ones"):
        DRSAClassifier({"Fn": "cost"}, list(burn.cat.categories)).fit(cycles, burn.cat.codes.to_numpy())


@pytest.mark.parametrize("method", ["plain", "weighted"])
@pytest.mark.parametrize("heavy", [8, 7.5])
def test_heavy_cases_win_their_neighbourhood(method, heavy):
    values = np.repeat([1.0, 2, 3], 30)[:, None]
    labels = np.repeat(["good", "good", "bad", "bad"], [30, 20, 10, 30])
    model = DRSAClassifier({0: "cost"}, ["bad", "good"], method)
    assert model.fit(values, labels).predict([[2]]).tolist() == ["good"]
    weights = np.where(labels == "bad", heavy, 1)
    assert model.fit(values, labels, sample_weight=weights).predict([[2]]).tolist() == ["bad"]


@pytest.mark.parametrize(("weights", "message"), [([0.5, 1] * 3, "whole number"), ([-1] * 6, "at least 0")])
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        classic().fit(X, Y, sample_weight=weights)


@pytest.mark.parametrize("method", ["plain", "weighted", "classic"])
def test_a_model_that_has_predicted_can_be_pickled(method):
    model = DRSAClassifier(classes=CLASSES, method=method).fit(X, Y)
    chances = model.predict_proba(X)
    assert pickle.loads(pickle.dumps(model)).predict_proba(X).tolist() == chances.tolist()


def test_a_threshold_of_zero_has_no_sign():
    model = DRSAClassifier({"x0": "gain"}, method="classic").fit([[-0.0], [1.0]], [0, 1])
    assert "IF x0 <= 0 THEN class is 0" in map(str, model.rules_)
