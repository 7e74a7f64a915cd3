import numpy as np
import pandas as pd
import pytest

from features.lives import memory
from features.lives.history import HISTORY_WIDTH, history, long_repeats, spells
from features.lives.memory import NOBODY, Memory


def test_the_features_of_a_ramp_are_its_lagging_value_its_rise_and_its_slope():
    values = 100 + 2.0 * np.arange(300)
    smoothed, rise, trend = history(np.zeros(300, int), values, np.zeros((1, HISTORY_WIDTH)), 9, 5)
    assert smoothed[-1] == pytest.approx(pd.Series(values).ewm(span=9).mean().iloc[-1])
    assert rise[-1] == pytest.approx(smoothed[-1] - values[:5].mean()) and rise[0] == 0
    assert trend[-1] == pytest.approx(2.0)


def test_the_life_that_was_seen_longest_ago_ends_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.setattr(memory, "MOST_OPEN", 2)
    lives = Memory()
    for name in ("a", "b", "a", "c"):
        slot = lives.slot(name)
        lives.table("seen", 1)[slot] += 1
        lives.tidy()
    assert lives.changes() == {"a": {"seen": [2.0]}, "b": None, "c": {"seen": [1.0]}}
    assert lives.slots(np.array([-1, 0]), ["d"])[0] == NOBODY
    assert lives.changes() == {"d": {}}


def test_a_spell_ends_after_a_gap_and_is_kept_apart_for_each_slot():
    slots, numbers = np.array([0, 0, 1, 0, 0, 0]), np.array([1.0, 3, 1, 5, 6, 7])
    holds = np.array([True, True, True, False, False, True])
    assert spells(slots, numbers, holds, np.zeros((2, 2)), 2).tolist() == [1, 2, 1, 2, 0, 1]


def test_only_repeats_that_are_too_long_are_counted_and_a_gap_ends_one():
    values = np.array([[1, 5], [1, 5], [1, 5], [np.nan, 5], [1, 5]])
    repeats = long_repeats(np.zeros(5, int), values, np.zeros((1, 4)), [2.0, 4.0, 2.0])
    assert repeats.T.tolist() == [[0, 0, 3, 0, 0], [0, 0, 0, 0, 5], [0, 0, 3, 0, 0]]
