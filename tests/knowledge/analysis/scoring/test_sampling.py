"""Figures for all parts from the measured ones: rates, luck, control charts and indices."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from knowledge.analysis.scoring.capability import ControlChart, indices
from knowledge.analysis.scoring.comparison import SIGNIFICANCE, _luck
from knowledge.analysis.scoring.scorecard import Sampling
from knowledge.data.tally import LEVEL
from knowledge.workflows.score import score


def sampling_of(passed, measured):
    return Sampling(pd.DataFrame({"version": 1, "verdict": np.where(passed, "ok", "check")}), measured)


@pytest.mark.parametrize("escapes", [0, 1, 5])
def test_with_nearly_all_parts_measured_the_interval_is_the_exact_binomial_one(escapes):
    bad = np.arange(200) < 28
    passed = (np.arange(200) < escapes) | (np.arange(200) > 50)
    rate = sampling_of(passed, np.arange(200) < 199).verdict_share(passed, bad)
    exact = binomtest(escapes, 28).proportion_ci(LEVEL)
    assert (rate.value, rate.low, rate.high) == pytest.approx((escapes / 28, *exact), abs=0.006)


def test_the_estimate_holds_when_flagged_parts_are_measured_more_often():
    random, values, covered = np.random.default_rng(0), [], 0
    risk = np.linspace(0, 1, 3_000) ** 4
    passed = risk < 0.1
    true_rate = risk[passed].sum() / risk.sum()
    for _ in range(40):
        bad = random.random(3_000) < risk
        measured = random.random(3_000) < np.where(passed, 0.1, 0.5)
        rate = sampling_of(passed, measured).verdict_share(passed, bad)
        values.append(rate.value)
        covered += rate.low <= true_rate <= rate.high
    assert np.mean(values) == pytest.approx(true_rate, rel=0.15) and covered >= 36


@pytest.mark.parametrize("groups", [3, 7])
def test_equal_versions_that_each_suit_some_groups_are_seldom_told_apart(groups):
    random, group = np.random.default_rng(0), np.repeat(np.arange(groups), 50)
    changes = (random.normal(size=groups)[group] + random.normal(size=len(group)) for _ in range(200))
    assert np.mean([_luck(each, group) < SIGNIFICANCE for each in changes]) <= 0.07


def test_the_chart_and_the_indices_equal_the_nist_handbooks_examples():
    """Sections 6.3.2.2 (flow rates of ten batches) and 6.1.6."""
    chart = ControlChart(np.array([49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]))
    figures = chart.centre, chart.mean_range, *chart.limits
    assert figures == pytest.approx((50.81, 1.8778, 45.8159, 55.8041), abs=5e-5)
    assert not any(shown.any() for shown in chart.signals.values())
    cp, cpk = indices(mean=16, sigma=2, parts=20, freedom=19, tolerance=(8, 20))
    assert (cp.value, cpk.value) == pytest.approx((1.0, 0.6667), abs=5e-5)
    assert indices(16, 2, 20, 19, (-np.inf, 20)) == (None, cpk)


def test_each_kind_of_signal_marks_its_part():
    steady = np.tile([-1.0, 1.0], 15)

    def signals(*ending):
        chart = ControlChart(np.r_[steady, ending])
        return {
            name.split()[0]: np.flatnonzero(at).tolist() for name, at in chart.signals.items() if at.any()
        }

    assert signals(10) == {"beyond": [30], "a": [30]}
    assert signals(2, 1, 2, 1, 2, 1, 2, 1) == {"nine": [37]}
    assert signals(-1, -0.6, -0.3, 0.2, 0.5, 0.9) == {"six": [35]}


@pytest.fixture
def capability(learned, save):
    """The capability that `score` finds for 3,000 parts, of which the largest fifth were sent to check."""
    sizes = np.random.default_rng(0).normal(-0.0115, 0.003, 3_000)
    flagged = sizes > np.quantile(sizes, 0.8)
    verdicts = save(
        pd.DataFrame({"cycle": range(3_000), "verdict": np.where(flagged, "check", "ok")}), "v.csv"
    )

    def capability(of_flagged, of_passed):
        lab = pd.DataFrame({"cycle": range(3_000), "diameter": sizes})
        chosen = np.random.default_rng(1).random(3_000) < np.where(flagged, of_flagged, of_passed)
        return score(learned, verdicts, [save(lab[chosen], "lab.csv")]).capabilities[0]

    return capability


def test_indices_allow_for_flagged_parts_measured_more_often_or_are_not_given(capability):
    fair, uneven, flagged_only = capability(0.1, 0.1), capability(1, 0.05), capability(1, 0)
    assert (list(fair.indices), list(uneven.indices)) == (["Cp", "Cpk", "Pp", "Ppk"], ["Pp", "Ppk"])
    for index in (*fair.indices.values(), *uneven.indices.values()):
        assert index.value == pytest.approx(1.5, rel=0.12) and index.low < index.value < index.high
    assert fair.chart and not uneven.chart and "more often" in uneven.caveat
    assert not flagged_only.indices and "no part that got ok" in flagged_only.caveat
