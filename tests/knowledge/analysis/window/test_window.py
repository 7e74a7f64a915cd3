"""What the window promises, on experiments whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from knowledge.analysis.window.window import operating_window
from knowledge.base.errors import InputError
from knowledge.reports.window import window_document
from knowledge.workflows.window import remedies
from tests.knowledge.analysis.window.experiments import FINISH, lives, snapshot_of, true_chance, turning
from tui.drawing import drawn


def shown(window):
    return "\n".join(" ".join(line.plain.split()) for line in drawn(window_document(window), 1000))


@pytest.fixture(scope="module")
def snapshot():
    return snapshot_of(turning())


@pytest.fixture(scope="module")
def with_lives():
    return operating_window(snapshot_of(lives(), ("Qw", "q", "Vw"), "wheel", targets={"size": {"high": 10}}))


def assert_honest_and_useful(window, least=0.6):
    grid = window.grid.frame()
    truth = true_chance(grid)
    assert truth[grid["recommended"]].max() < 0.05
    assert grid["recommended"][truth < 0.05].mean() > least
    assert (grid["chance_bad_high"] >= grid["chance_bad"]).all()


@pytest.mark.parametrize("parts", [1, 3])
def test_a_measurement_gives_a_window_from_few_parts(parts):
    assert_honest_and_useful(operating_window(snapshot_of(turning(parts))))


def test_classes_give_a_window_from_many_parts_and_a_smaller_one_from_few():
    many, few = (operating_window(snapshot_of(turning(parts), **FINISH)) for parts in (30, 1))
    assert_honest_and_useful(many, least=0.5)
    assert few.grid.recommended.sum() < many.grid.recommended.sum()


def test_a_decision_cut_from_a_measurement_counts_as_that_measurement(snapshot):
    cut = {"column": "Ra", "classes": ["rough", "fair", "fine"], "limits": [0.7, 1.0]}
    window = operating_window(snapshot_of(turning(), decisions={"grade": cut}))
    pd.testing.assert_frame_equal(window.grid.frame(), operating_window(snapshot).grid.frame())


def test_a_tolerance_that_depends_on_a_setting_gives_each_value_its_own_window():
    tolerances = {"bore": {"high": 1.0}, "shaft": {"high": 0.8}}
    frame, target = turning(part=["bore", "shaft"]), {"by": "part", "tolerances": tolerances}
    grid = operating_window(
        snapshot_of(frame, ("speed", "feed", "part"), targets={"Ra": target})
    ).grid.frame()
    highest = grid[grid["recommended"]].groupby("part")["feed"].max()
    assert highest["shaft"] < 0.135 < highest["bore"] < 0.16


@pytest.mark.parametrize("outcome", [{}, FINISH])
def test_shuffled_outcomes_give_trials_or_nothing(outcome):
    frame = turning()
    frame[["Ra", "finish"]] = frame[["Ra", "finish"]].sample(frac=1, random_state=0).reset_index(drop=True)
    window = operating_window(snapshot_of(frame, **outcome))
    assert window.box is None
    assert not window.grid.frame()["recommended"].any()
    assert "Nothing is recommended" in shown(window)
    assert "The best that was run" in shown(window)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_measurements_without_repeats_are_not_taken_for_a_bumpy_surface(seed):
    frame = turning(1, seed, depth=[0.3, 0.6])
    frame["Ra"] = np.random.default_rng(seed).permutation(frame["Ra"])
    assert operating_window(snapshot_of(frame, ("speed", "feed", "depth"))).box is None


def test_a_near_miss_names_trials_that_lie_apart_where_parts_are_best():
    window = operating_window(snapshot_of(turning(2), targets={"Ra": {"high": 0.55}}))
    assert window.box is None
    assert window.trials()
    assert all(trial.values[1] < 0.11 for trial in window.trials())
    assert len({trial.values for trial in window.trials()}) == len(window.trials())


def test_nothing_outside_the_tested_region_is_recommended():
    frame = turning().query("speed < 200 or feed > 0.1")
    grid = operating_window(snapshot_of(frame)).grid.frame().set_index(["speed", "feed"])
    assert grid.loc[(200, 0.08), "chance_bad_high"] < 0.05
    assert not grid.loc[(200, 0.08), ["tested", "recommended"]].any()
    assert grid.loc[(150, 0.1), ["tested", "recommended"]].all()


def test_a_setting_that_made_scrap_is_not_recommended_however_good_its_neighbours():
    frame = turning(6, speed=[100, 125, 150, 175, 200])
    frame.loc[frame.query("speed == 150 and feed == 0.08").index[:2], "Ra"] = 1.01
    grid = operating_window(snapshot_of(frame)).grid.frame().set_index(["speed", "feed"])
    assert not grid.loc[(150, 0.08), "recommended"]


@pytest.mark.parametrize("seed", range(3))
def test_flyers_that_no_setting_explains_are_not_promised_away(seed):
    frame = turning(40)
    frame.loc[np.random.default_rng(seed).random(len(frame)) < 0.08, "Ra"] = 1.3
    assert operating_window(snapshot_of(frame)).box is None


def test_the_window_holds_for_the_worst_of_what_varies():
    frame = turning(mandrel=["A", "B"])
    frame["Ra"] += 0.2 * (frame["mandrel"] == "B")
    snapshot = snapshot_of(frame, ("speed", "feed", "mandrel"))
    chosen, varying = (operating_window(snapshot, varies=names).grid.frame() for names in ([], ["Mandrel"]))
    assert chosen.query("recommended")["feed"].max() >= 0.14
    assert 0.1 <= varying.query("recommended")["feed"].max() < 0.135
    assert set(varying.query("recommended")["mandrel"]) == {"A", "B"}


def test_the_ranges_are_recommended_throughout_and_hold_the_best(snapshot):
    window = operating_window(snapshot, maximise=["feed"])
    grid = window.grid.frame()
    speeds, feeds = (window.grid.levels[k][window.box[k]] for k in (0, 1))
    inside = grid["speed"].between(speeds[0], speeds[-1]) & grid["feed"].between(feeds[0], feeds[-1])
    assert grid["recommended"][inside].all()
    assert window.best.values[0] in speeds and window.best.values[1] in feeds
    assert window.best.values[1] == grid.query("recommended")["feed"].max()


def test_a_formula_of_settings_can_be_maximised(snapshot):
    window = operating_window(snapshot, maximise=["Speed*feed^2"])
    best = window.grid.frame().query("recommended").eval("speed * feed ** 2").max()
    assert window.best.values[0] * window.best.values[1] ** 2 == pytest.approx(best)
    assert "with the highest speed * feed ^ 2 (" in shown(window)


def test_a_fixed_setting_has_one_value_and_the_map_shows_the_other(snapshot):
    window = operating_window(snapshot, fixed={"speed": "120"})
    assert set(window.grid.frame()["speed"]) == {120}
    assert "speed 120 (fixed)" in shown(window)
    assert "at speed 120" in shown(window) and "Across: feed. * recommended" in shown(window)


def test_runs_show_what_was_seen(snapshot):
    runs = operating_window(snapshot).runs
    assert [(run.parts, run.bad) for run in (runs[0], runs[-1])] == [(3, 0), (3, 3)]
    assert runs[0].values == (200, 0.08)
    assert runs[0].scrap.high == pytest.approx(1 - 0.025 ** (1 / 3))


def test_a_long_log_of_settings_that_never_repeat_gives_a_window():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"speed": rng.uniform(100, 200, 1500), "feed": rng.uniform(0.08, 0.2, 1500)})
    frame["Ra"] = 0.2 + 25 * frame["feed"] ** 2 + 30 / frame["speed"] + rng.normal(0, 0.04, 1500)
    frame.loc[:4, "feed"] = np.nan
    window = operating_window(snapshot_of(frame))
    assert_honest_and_useful(window)
    assert "5 cycles" in shown(window)


def test_lives_give_the_parts_between_dressings(with_lives):
    parts = {run.values: run.between_dressings for run in with_lives.runs}
    assert parts[1, 60] == 12
    assert parts[2, 60] in (8, 9)
    assert parts[3, 100] in (5, 6)
    grid = with_lives.grid.frame()
    assert list(grid)[:4] == ["Qw", "q", "age", "Vw"]
    assert (grid["Vw"] == 100 * grid["age"]).all()


def test_a_setting_with_much_scrap_is_recommended_with_the_reason():
    snapshot = snapshot_of(lives(), ("Qw", "q"), "wheel", targets={"size": {"high": 10}})
    words = shown(operating_window(snapshot, maximise=["Qw"]))
    assert "Earlier dressing is why" in words and "At Qw 3" in words and "50 % of the parts were bad" in words


def test_advice_is_to_dress_or_to_lower_the_rate(with_lives):
    dress, lower = remedies(with_lives, {"Qw": 3.0, "q": 60.0}, age=8)
    assert dress.startswith("Dress now")
    assert lower.startswith("Lower Qw from 3 to 2")
    assert remedies(with_lives, {"Qw": 3.0, "q": 60.0, "Vw": 800.0}, age=None) == [dress, lower]


def test_there_is_no_advice_where_the_settings_are_fine_or_unknown(with_lives, snapshot):
    assert remedies(with_lives, {"Qw": 3.0, "q": 60.0}, age=2) == []
    assert remedies(with_lives, {"Qw": None, "q": 60.0}, age=8) == []
    assert remedies(operating_window(snapshot, limit=0.001), {"speed": 150.0, "feed": 0.2}, None) == []


def test_advice_leads_back_from_values_that_were_never_run():
    frame = turning(speed=[100, 200, 600], coolant=["oil", "mist"])
    window = operating_window(snapshot_of(frame, ("speed", "feed", "coolant")))
    [advice] = remedies(window, {"speed": -1.0, "feed": 0.08, "coolant": "milk"}, None)
    assert advice.startswith("Raise speed from -1 to 100 and set coolant to ")


def test_advice_changes_two_settings_where_one_will_not_do(snapshot):
    [advice] = remedies(operating_window(snapshot), {"speed": 50.0, "feed": 0.2}, None)
    assert advice.startswith("Raise speed from 50 to 1")
    assert "and lower feed from 0.2 to 0.1" in advice


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"varies": ["sped"]}, "not a setting.*speed"),
        ({"varies": ["speed", "feed"]}, "no setting is left"),
        ({"fixed": {"feed": "0.5"}}, "within what was run: 0.08 to 0.2"),
        ({"fixed": {"feed": "fast"}}, "Give a number"),
        ({"fixed": {"feed": 0.1}, "maximise": ["feed"]}, "can't be maximised"),
        ({"limit": 5}, "0.05 for 5 %"),
    ],
)
def test_wishes_that_make_no_sense_are_refused(snapshot, wishes, message):
    with pytest.raises(InputError, match=message):
        operating_window(snapshot, **wishes)


@pytest.mark.parametrize(
    ("frame", "study", "message"),
    [
        (turning(), {"settings": (), "features": ("feed",)}, "--setting COLUMN"),
        (turning(), {"targets": {"Ra": {}}}, "nothing in this study makes a part bad"),
        (turning(speed=[100], feed=[0.1, 0.2]), {}, "at least 3 different"),
    ],
)
def test_a_study_that_can_have_no_window_is_told_why(frame, study, message):
    with pytest.raises(InputError, match=message):
        operating_window(snapshot_of(frame, **study))


def test_piston_rings_get_their_ranking_and_no_promise(shared):
    frame = pd.read_csv(shared / "formats" / "sheets" / "piston-rings.csv")
    targets = {"T1": {"high": 6}, "T2": {"high": 52}, "T3": {"high": 18}}
    snapshot = snapshot_of(frame, ("x1", "x2", "x3", "x4", "z1", "z2"), targets=targets)
    window = operating_window(snapshot, varies=["z1", "z2"])
    assert [(run.bad, run.parts) for run in (window.runs[0], window.runs[-1])] == [(1, 40), (28, 40)]
    assert window.box is None
    assert window.best.values == window.runs[0].values
