import numpy as np
import pandas as pd
import pytest

from predictor.training.bagging import Bagging, default_folds, widening
from predictor.training.genetic import GENOMES, GeneticSearch
from predictor.training.learner import SplitScorer, fit_learner
from tests.predictor.plain import quick, smooth_table


@pytest.mark.parametrize(
    ("groups", "phrase"),
    [
        (None, "30 contiguous blocks"),
        (np.arange(60) % 8, "by group (8 groups)"),
        (np.arange(60) % 2, "by group (2 groups)"),
        (np.zeros(60), "6 contiguous blocks, and widened"),
        (np.minimum(np.arange(60), 3), "6 contiguous blocks, and widened"),
    ],
)
def test_the_model_says_how_it_was_calibrated(groups, phrase):
    assert phrase in quick().fit(*smooth_table(60), groups).calibration_


@pytest.mark.parametrize("genes", GENOMES)
@pytest.mark.parametrize("count", [2, 3, 8])
def test_groups_stay_whole(genes, count):
    rng, groups = np.random.default_rng(0), np.arange(96) % count
    bagging = Bagging(96, groups)
    bags, further = bagging.plan(15, default_folds(bagging, groups)[0], rng)
    times_out = np.bincount(np.concatenate([unseen for _, unseen in bags]))
    assert len(times_out) == 96
    assert np.ptp(times_out) == 0
    for rows, unseen in further or bags:
        assert set(groups[unseen]).isdisjoint(groups[rows])
    for rows, unseen in bags:
        splits, sample = GENOMES[genes](4, 8, rng).plan(rows, bagging)
        for fitting, validation in splits:
            assert set(groups[fitting]).isdisjoint(groups[validation])
            assert set(unseen).isdisjoint([*fitting, *validation, *sample])


@pytest.mark.parametrize("genes", GENOMES)
def test_held_out_rows_leave_no_trace_in_a_learner(genes):
    def learn(x, y):
        genome = GENOMES[genes](4, 8, np.random.default_rng(0))
        network, curve = fit_learner(
            genome, GeneticSearch(4, 2, 0.9, 0.1), 2, x, y, Bagging(60), np.arange(45), list
        )
        return network.smooth, network.boxes, curve

    x, y = smooth_table(60)
    before = learn(x, y)
    x[45:], y[45:] = 77, -77
    np.testing.assert_equal(learn(x, y), before)


@pytest.mark.parametrize("genes", GENOMES)
def test_a_validation_row_has_no_say_in_scaling_or_pca(genes):
    def residuals(x, y):
        genome = GENOMES[genes](4, 8, np.random.default_rng(0))
        return SplitScorer(genome, x, y, (np.arange(40), np.arange(40, 60))).residuals(genome.first(3))[
            ..., :-1
        ]

    x, y = smooth_table(60)
    before = residuals(x, y)
    x[-1], y[-1] = 77, -77
    np.testing.assert_array_equal(residuals(x, y), before)


def test_intervals_allow_for_what_differs_between_groups():
    rng, groups = np.random.default_rng(0), np.arange(1500) // 10
    x = rng.standard_normal((150, 6))[groups] + 0.01 * rng.standard_normal((1500, 6))
    y = rng.standard_normal(150)[groups] + 0.01 * rng.standard_normal(1500)
    low, high = quick().fit(x[:400], y[:400], groups[:400]).predict_interval(x[400:])
    assert ((low <= y[400:]) & (y[400:] <= high)).mean() > 0.8


@pytest.mark.parametrize("count", [2, 3, 10])
def test_a_held_out_prediction_knows_nothing_of_its_own_group(count):
    (x, y), groups = smooth_table(60), np.arange(60) % count
    before = quick().fit(x, y, groups).held_out_prediction_
    y[groups == 0] += 5
    after = quick().fit(x, y, groups).held_out_prediction_
    assert np.isfinite(after).all()
    np.testing.assert_array_equal(after[groups == 0], before[groups == 0])
    assert (after[groups != 0] != before[groups != 0]).any()


@pytest.mark.parametrize(
    "group_at",
    [None, lambda t: t // 10, lambda t: t % 3, lambda t: 0 * t],
    ids=["none", "lives", "machines", "one"],
)
def test_with_time_a_held_out_prediction_knows_nothing_later(group_at):
    (x, y), time = smooth_table(100), np.random.default_rng(0).permutation(100)
    groups = group_at(time) if group_at else None
    before = quick().fit(x, y, groups, time=time).held_out_prediction_
    y[time >= 70] += 5
    model = quick().fit(x, y, groups, time=pd.Timestamp("2026-01-01") + pd.to_timedelta(time, "h"))
    np.testing.assert_array_equal(model.held_out_prediction_[time <= 70], before[time <= 70])
    np.testing.assert_array_equal(np.isnan(before[:, 0]), time < 40)
    assert "forward in time" in model.calibration_


def test_time_changes_the_intervals_and_not_the_predictions():
    (x, y), groups = smooth_table(80), np.arange(80) // 10
    without, timed = quick().fit(x, y, groups), quick().fit(x, y, groups, time=np.arange(80))
    np.testing.assert_array_equal(timed.predict(x), without.predict(x))
    assert not np.array_equal(timed.predict_interval(x), without.predict_interval(x))


def test_with_time_the_promised_error_holds_under_drift():
    rng, time = np.random.default_rng(0), np.arange(345)
    x = np.column_stack([rng.standard_normal(345), time])
    y = x[:, 0] + 2 * np.sin(time / 15) + 0.1 * rng.standard_normal(345)
    promised_share = []
    for given in (None, time[:300]):
        model = quick().fit(x[:300], y[:300], time=given)
        promised = np.nanmean(np.abs(model.held_out_prediction_ - y[:300]))
        promised_share.append(promised / np.abs(model.predict(x[300:]) - y[300:]).mean())
    assert promised_share[0] < 0.6 < 0.8 < promised_share[1]


@pytest.mark.parametrize(("count", "least"), [(2, 0.8), (3, 0.85), (6, 0.85)])
def test_few_groups_that_differ_widen_the_intervals(count, least):
    rng, groups = np.random.default_rng(0), np.arange(count * 40) % count
    covered = []
    for _ in range(300):
        y = rng.standard_normal(count)[groups] + 0.3 * rng.standard_normal(len(groups))
        others = np.array([y[groups != group].mean() for group in range(count)])
        scores = y - others[groups]
        reach = np.quantile(np.abs(scores), 0.9) * widening(scores, groups)
        covered.append(np.mean(np.abs(np.hypot(1, 0.3) * rng.standard_normal(200) - y.mean()) <= reach))
    assert least < np.mean(covered) < 0.95


def test_groups_that_are_alike_widen_nothing():
    scores = np.random.default_rng(0).standard_normal(600)
    assert widening(scores, np.arange(600) % 3) < 1.03


@pytest.mark.parametrize(
    ("time", "message"),
    [([1, 2], "one value for each"), ([1, 2, None, 4], "missing in 1"), ([1, "a", 2, 3], "in order")],
)
def test_bad_times_are_refused(time, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(*smooth_table(4), time=time)


@pytest.mark.parametrize("forward", [False, True])
def test_the_callers_folds_decide_what_a_held_out_prediction_knows(forward):
    (x, y), rows = smooth_table(80), np.arange(80)
    parts = rows // 20 if forward else rows % 4
    folds = [(rows[parts < part if forward else parts != part], rows[parts == part]) for part in range(4)]
    before = quick().fit(x, y, folds=folds).held_out_prediction_
    y[parts == 2] += 5
    after = quick().fit(x, y, folds=folds).held_out_prediction_
    np.testing.assert_array_equal(after[parts == 2], before[parts == 2])
    assert (after[parts == 3] != before[parts == 3]).all()
    np.testing.assert_array_equal(np.isnan(before[:, 0]), forward & (parts == 0))


def test_a_fold_that_learns_from_its_held_out_rows_is_refused():
    with pytest.raises(ValueError, match="learns from a row that it holds out"):
        quick().fit(*smooth_table(20), folds=[(np.arange(15), np.arange(10, 20))])
