from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from features.recordings import learning_table
from features.signals.channel import Channel, Unavailable
from features.signals.phases import phases_from_curve
from features.simulator import states
from tests.features.recordings.plain import RATE, drafted, signals

STATES = list(islice(states(np.random.default_rng(1)), 0, 78, 3))


def curve(state, noise, rate=20, after=0.4, seed=2):
    time = np.arange(0, state.sparkout_end + after, 1 / rate)
    return Channel(0.3 + state.load(time) + np.random.default_rng(seed).normal(0, noise, len(time)), rate)


def boundaries(channel):
    phases = phases_from_curve(channel)
    return np.array([*phases["rough"], *phases["sparkout"]])


@pytest.mark.parametrize(("noise", "rate"), [(0, 20), (0.01, 20), (0.02, 20), (0.1, 1000)])
def test_boundaries_match_the_simulator_s(noise, rate):
    truth = [[s.rough_start, s.fine_start, s.sparkout_start, s.sparkout_end] for s in STATES]
    errors = np.abs([boundaries(curve(state, noise, rate)) for state in STATES] - np.array(truth))
    assert errors.mean() < 0.06
    assert errors.max() < 0.25


def test_sparkout_may_last_until_the_recording_ends():
    for state in STATES:
        found = boundaries(curve(state, 0.01, after=0))
        assert found[2:] == pytest.approx([state.sparkout_start, state.sparkout_end], abs=0.2)


@pytest.mark.parametrize("ramp", [0.01, 0.4])
def test_a_curve_of_straight_lines(ramp):
    time = np.arange(0, 14, 0.02)
    corners = [0, 1, 2, 6, 6 + ramp, 9, 12, 14]
    power = np.interp(time, corners, [1, 1, 6, 6, 4, 4, 1, 1]) + np.random.default_rng(0).normal(0, 0.05, 700)
    assert boundaries(Channel(power, 50)) == pytest.approx([1, 6, 9, 12], abs=0.45)


def test_a_curve_without_all_phases_says_so():
    for state in STATES:
        for end in (state.fine_start - 0.2, state.sparkout_start - 0.2):
            with pytest.raises(Unavailable, match="does not step down"):
                phases_from_curve(curve(state, 0.01).between(0, end))


def test_idling_is_not_taken_for_sparkout():
    for state in STATES:
        with pytest.raises(Unavailable, match="does not step down"):
            phases_from_curve(curve(replace(state, sparkout_end=state.sparkout_start), 0.005))


@pytest.mark.parametrize(("noise", "rate"), [(0.01, 20), (0.03, 20), (0.01, 200)])
def test_no_phase_is_invented_in_noise(noise, rate):
    for seed, state in enumerate(STATES[::2]):
        for lacking in ({"fine_start": state.sparkout_start}, {"sparkout_end": state.sparkout_start}):
            with pytest.raises(Unavailable, match="does not step down"):
                phases_from_curve(curve(replace(state, **lacking), noise, rate, seed=seed))


@pytest.mark.parametrize("values", [np.ones(100), np.arange(5.0), np.arange(99.0), signals(1).vib.to_numpy()])
def test_other_shapes_have_no_phases(values):
    with pytest.raises(Unavailable):
        phases_from_curve(Channel(values, 10))


FINE = {"features": {"fine": {"channel": "force", "statistic": "mean", "phase": "fine"}}}


@pytest.mark.parametrize(
    ("codes", "phases"),
    [
        (["Rough", "Fine"], None),
        ([1, 2], {"channel": "phase", "codes": {"rough": 1, "fine": 2}}),
        ([1, 2], {"windows": {"fine": [120 / RATE, 200 / RATE]}}),
    ],
)
def test_phases_from_a_channel_or_windows(tmp_path, codes, phases):
    signals(1).assign(phase=np.repeat(codes, [120, 80])).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, FINE | ({"phases": phases} if phases else {}))
    table = learning_table(recipe, tmp_path.parent).table
    assert table.numbers("fine")[0] == pytest.approx(signals(1).force[120:].mean())


def test_a_missing_phase_is_a_missing_feature(tmp_path):
    signals(1).assign(phase=np.repeat([0, 1], 100)).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, FINE | {"phases": {"channel": "phase", "codes": {"rough": 1, "fine": 2}}})
    table = learning_table(recipe, tmp_path.parent).table
    assert "phase fine is missing" in table.notes[0, "fine"]
    assert np.isfinite(table.numbers("force_rough_mean")).all()
