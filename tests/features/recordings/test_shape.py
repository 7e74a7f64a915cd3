import numpy as np
import pytest

from features.signals.channel import Channel
from features.signals.shape import Curve, learn_band
from tests.curves import FAULTS, simulated_power


def curves(rng, count, fault=""):
    return [Curve.of(Channel(simulated_power(rng, fault), 100.0)) for _ in range(count)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_leaves_the_band_though_a_few_such_curves_were_learned_from(fault):
    rng = np.random.default_rng(0)
    band, held_out = learn_band(curves(rng, 200) + curves(rng, 2, fault))
    limit = np.quantile(held_out, 0.97)
    assert np.mean([band.distance(each.values) > limit for each in curves(rng, 30, fault)]) >= 0.9
    assert np.mean([band.distance(each.values) > limit for each in curves(rng, 200)]) <= 0.06


def test_the_band_that_is_drawn_holds_a_curve_exactly_up_to_its_distance():
    rng = np.random.default_rng(1)
    band, _ = learn_band(curves(rng, 50))
    values = Curve.from_text(curves(rng, 1, "dip")[0].as_text()).values
    for share, holds in ((1.001, True), (0.999, False)):
        row, _, low, high = band.edges(values, share * band.distance(values))
        assert ((low <= values[row]) & (values[row] <= high)).all() == holds
