"""The fast kernels against plain versions of their definitions."""

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import minimize
from scipy.special import log_softmax

from drsa_expert.compact.cuts import AT_LEAST, AT_MOST, EQUAL, MISSING, BinnedTable
from drsa_expert.compact.fitting import WeightFit
from drsa_expert.compact.page import grow
from tests.drsa_expert.compact.tables import any_table


def plain_fires(grid, box):
    compare = {AT_LEAST: np.greater_equal, AT_MOST: np.less_equal, EQUAL: np.equal}
    met = [
        compare[sign](grid.codes[column], code) & (grid.codes[column] != MISSING)
        for column, sign, code in box
    ]
    return np.all(met, axis=0)


def single_conditions(grid, operators):
    for column, (size, allowed) in enumerate(zip(grid.sizes, operators, strict=True)):
        yield from ((column, AT_LEAST, code) for code in range(1, size) if allowed & AT_LEAST)
        yield from ((column, AT_MOST, code) for code in range(size - 1) if allowed & AT_MOST)
        yield from ((column, EQUAL, code) for code in range(size) if allowed & EQUAL)


@given(any_table)
def test_the_grown_box_is_honest_and_as_good_as_any_single_condition(table):
    grid, right = BinnedTable(table), table.ranks > 0
    pull = np.column_stack([right - right.mean(), np.full(len(table), 0.25), right - 0.5])
    operators = grid.operators(upward=True)

    def gain(box):
        slope, curvature, votes = pull[plain_fires(grid, box)].sum(axis=0)
        spread = curvature * (1 - curvature / pull[:, 1].sum()) + 2
        return 0.7 ** len(box) * max(slope, 0) ** 2 / spread * (votes > 0)

    box = grow((grid.codes, grid.sizes, operators, np.full(len(operators), 0.7)), pull, 2.0, 0.0)
    best = max((gain([condition]) for condition in single_conditions(grid, operators)), default=0)
    if len(box):
        assert (grid.covers([grid.cut(*cut) for cut in box]) == plain_fires(grid, box)).all()
        assert gain(box) > max(0, best - 1e-6)
    else:
        assert best < 1e-6


@pytest.mark.parametrize("ordered", [True, False])
def test_weights_gains_and_worths_agree_with_a_general_optimiser(ordered):
    random = np.random.default_rng(0)
    targets, offset = random.dirichlet(np.full(4, 0.3), 300), random.normal(0, 0.3, (300, 4))
    counts = random.uniform(0.5, 1.5, 300)
    rules = [
        (split, ((random.random(300) < 0.4) * sign).astype(np.int8))
        for split, sign in [(0, 1), (2, -1), (1, 1), (2, 1)]
    ]

    def least_loss(rules):
        classes = np.arange(4)
        effects = [
            np.outer(signs, classes > split if ordered else classes == split) for split, signs in rules
        ]

        def loss(weights):
            points = offset + weights[:4] + np.tensordot(weights[4:], effects, 1)
            penalty = 1.5**2 * (np.hypot(1, weights[4:] / 1.5) - 1).sum()
            return penalty - counts @ (targets * log_softmax(points, axis=1)).sum(axis=1)

        return minimize(loss, np.zeros(4 + len(rules)))

    fit = WeightFit(offset, ordered, targets, counts, 1.0)
    for rule in rules[:3]:
        fit.add(*rule)
    saved = 2 * (least_loss(rules[:3]).fun - least_loss(rules).fun)
    assert abs(fit.gains(np.array([rules[3][0]]), rules[3][1][None], 1.0)[0]) == pytest.approx(saved, rel=0.1)
    fit.add(*rules[3])
    assert fit.rule_weights == pytest.approx(least_loss(rules).x[4:], abs=0.01)
    assert abs(fit.worth()[3]) == pytest.approx(saved, rel=0.1)
