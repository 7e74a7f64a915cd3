import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from knowledge.data.cases import Cases, CasesFacts
from knowledge.data.tally import (
    LEVEL,
    VERDICT_WHEN_ADDED,
    effective_count,
    fair_weights,
    share,
    with_weights,
)


@pytest.mark.parametrize("found", [0, 1, 5, 28])
def test_independent_cycles_get_the_exact_binomial_interval(found):
    estimate = share(np.arange(28) < found)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(binomtest(found, 28).proportion_ci(LEVEL)))


def test_a_group_without_a_hit_counts_as_one_cycle():
    assert share(np.zeros(60, bool), np.zeros(60)).high == pytest.approx(0.975)
    assert effective_count(np.zeros(60), np.arange(60) // 10) == pytest.approx(6)


def test_weights_move_the_share_and_cost_evidence():
    hits, weights = np.arange(20) < 1, np.r_[20.0, np.ones(18), 0]
    assert share(hits, weights=weights).value == pytest.approx(20 / 38)
    assert effective_count(hits, weights=weights) == pytest.approx(38**2 / 418)


@pytest.mark.parametrize("groups", [3, 8, 15])
@pytest.mark.parametrize("truth", [0.05, 0.2])
def test_with_few_groups_that_differ_the_interval_seldom_lies_under_the_truth(groups, truth):
    random, missed = np.random.default_rng(0), 0
    for _ in range(300):
        group = np.repeat(np.arange(groups), random.integers(3, 40, groups))
        chances = random.beta(2.3 * truth, 2.3 * (1 - truth), groups)
        missed += share(random.random(len(group)) < chances[group], group).high < truth
    assert missed <= 0.05 * 300


def test_measured_cycles_are_thinned_to_the_verdict_that_was_measured_least():
    kinds = [  # when added, etched, gauged, how many
        ("", "good", 1.0, 5),
        ("ok by version 1", "good", 1.0, 2),
        ("ok by version 1", "", 1.0, 18),
        ("stop by version 1", "bad", 1.0, 4),
        ("ok by version 2", "", 1.0, 9),
        ("check by version 2", "bad", 1.0, 3),
        ("stop by version 3", "bad", 1.0, 3),
    ]
    frame = pd.DataFrame(kinds, columns=[VERDICT_WHEN_ADDED, "burn", "size", "number"])
    frame = frame.loc[frame.index.repeat(frame.number)]
    cases = Cases(np.arange(len(frame)), with_weights(frame, ["burn", "size"]), CasesFacts())
    firsts = cases.take(np.flatnonzero(~frame.index.duplicated()))
    assert fair_weights(firsts, "burn").tolist() == fair_weights(firsts).tolist() == [1, 1, 1, 0.1, 1, 0, 0]
    assert fair_weights(firsts, "size").tolist() == [1, 1, 1, 1, 1, 1, 0]
