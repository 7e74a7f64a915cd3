"""Choosing attributes and sensors, with figures that a search has not flattered."""

import numpy as np
import pandas as pd
import pytest

from knowledge import evaluate
from knowledge.workflows.learn import current_state, learn
from knowledge.workflows.select.choices import suggest_direction
from knowledge.workflows.select.sensors import list_sensors
from knowledge.workflows.select.trials import CHOSEN, logged_trials, propose, try_attributes
from tests.shop import cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")


def with_noise(frame, count, seed=1):
    noise = np.random.default_rng(seed).normal(size=(count, len(frame))).round(3)
    return frame.assign(**{f"x{place}": column for place, column in enumerate(noise)})


def test_the_fewest_sensors_serve_every_decision_and_target_and_the_experts_rules(tmp_path, run):
    frame = with_noise(cycles().drop(columns=["vib", "coolant"]), 4)
    study = make_study(tmp_path, frame.assign(diameter=-0.012 + 0.005 * frame.x1), target=True)
    run("edit", study.folder, "--add", "IF x3 >= 9 THEN burn is severe")
    study.set(("decisions", "burn"), {"preferences": {"Fn": "cost", "x0": "cost"}})
    assert "Keep 3 of the 5 sensors: Fn, x1, x3." in run("select", study.folder, "--keep", 3).out
    run("learn", study.folder)
    assert [each.name for each in study.model().policy.inputs] == ["Fn", "x1", "x3"]
    assert study.settings().decisions["burn"].nested_accuracy > 0.85


def test_on_noise_no_proposed_subset_looks_good(tmp_path):
    frame = with_noise(cycles()[["cycle", "diameter"]], 60).assign(burn=["severe", "none"] * 60)
    study = make_study(tmp_path, frame, learned=False, group=(), units={})
    study.set(("decisions", "burn"), {"method": "classic"})
    trials = propose(study, current_state(study).snapshot.problems["burn"])
    assert np.mean([trial.expected for trial in trials]) < 0.56 and not any(t.is_flattered for t in trials)


def test_a_subset_keeps_its_figure_when_it_is_adopted_or_named_again(tmp_path, run):
    frame = with_noise(cycles(60)[["cycle", "diameter"]], 12).assign(burn=["severe", "none"] * 30)
    study = make_study(tmp_path, frame, learned=False, group=(), units={})
    study.set(("decisions", "burn"), {"method": "classic"})
    run("select", study.folder)
    found = next(trial for trial in logged_trials(study) if trial.origin == "most used quarter")
    run("select", study.folder, "--adopt", found.number)
    assert study.settings().decisions["burn"].nested_accuracy == round(found.expected, 4)
    assert f"{found.cells[1]}  " in next(
        n for n in run("select", study.folder).out.splitlines() if "quarter: " in n
    )
    assert (
        len({trial.expected for trial in logged_trials(study) if trial.attributes == found.attributes}) == 1
    )


def test_no_figure_of_a_search_outlives_the_cycles_that_it_was_found_on(tmp_path, run):
    frame = with_noise(cycles(60)[["cycle", "diameter", "Fn", "coolant"]], 3)
    study = make_study(
        tmp_path, frame.assign(burn=["severe", "none"] * 30), learned=False, group=(), units={}
    )
    study.set(("decisions", "burn"), {"method": "classic", "pinned": ["Fn"]})
    run("select", study.folder)
    found = next(trial for trial in logged_trials(study) if trial.was_searched)
    run("select", study.folder, "--adopt", found.number)
    assert study.settings().decisions["burn"].nested_accuracy < 0.7
    (table,) = study.settings().data.files
    frame.assign(burn=np.where(frame.Fn > 150, "severe", "none")).to_csv(study.folder / table, index=False)
    problem = current_state(study).snapshot.problems["burn"]
    assert try_attributes(study, problem, CHOSEN).expected > 0.9
    run("select", study.folder, "--adopt", found.number)
    assert study.settings().decisions["burn"].nested_accuracy > 0.9


def test_attributes_are_tried_against_their_usual_values_where_learn_takes_them_so(tmp_path, run):
    frame = cycles(400).drop(columns=["wheel", "coolant"])
    frame = frame.assign(Fn=frame.Fn + np.arange(400), at=pd.date_range("2026-01-01", periods=400, freq="h"))
    study = make_study(tmp_path, frame, learned=False, group=(), time="at")
    run("select", study.folder, "--auto")
    in_use = learn(study)[0].settings.attributes("burn")
    assert "Fn" not in in_use and set(logged_trials(study)[0].attributes) <= set(in_use)
    assert logged_trials(study)[0].expected > 0.75
    assert "Fn" not in run("select", study.folder, "--forbid", "Fn", "--directions").out


def test_a_life_forecast_that_was_not_learned_needs_no_sensor(tmp_path):
    study = make_study(tmp_path, cycles().assign(wheel=1), group=(), life="wheel")
    assert study.latest().life_predictor is None
    assert not any(sensor.other_users for sensor in list_sensors(study.settings(), "burn", study.latest()))


def test_select_follows_the_expert_logs_trials_and_adopts_one(tmp_path, run):
    study = make_study(tmp_path, with_noise(cycles(), 3, seed=4))
    run("select", study.folder, "--pin", "VIB", "--forbid", "x0", "--prefer", "Fn=cost")
    trials = logged_trials(study)
    assert all("vib" in t.attributes and "x0" not in t.attributes for t in trials) and len(trials) > 2
    assert trials == sorted(trials, key=lambda t: (-t.right, t.sensors)) and "Fn" in trials[0].attributes
    assert study.changed_settings() == []
    run("select", study.folder, "--adopt", 1)
    settings = study.settings()
    assert tuple(settings.attributes("burn")) == trials[0].attributes
    assert settings.decisions["burn"].preferences == {"Fn": "cost"}
    run("learn", study.folder)
    evaluation = evaluate(study.snapshot())
    assert evaluation.decisions["burn"].right == trials[0].right
    assert "chosen by a search" in evaluation.caveats[0] and settings.decisions["burn"].nested_accuracy > 0.8
    assert "reduct" in run("select", study.folder, "--log").out + run("reducts", study.folder).out


def test_unattended_selection_finds_the_signal(tmp_path):
    study = make_study(tmp_path, with_noise(cycles(), 4, seed=4))
    (trial,) = propose(study, study.snapshot().problems["burn"], auto=True)
    assert "Fn" in trial.attributes and len(trial.attributes) < 5 and trial.accuracy > 0.85


@pytest.mark.parametrize("method", ["compact", "classic"])
def test_on_noise_unattended_selection_reports_chance(tmp_path, method):
    labels = np.random.default_rng(2).permutation(["severe", "none"] * 60)
    study = make_study(
        tmp_path, with_noise(cycles(), 10, seed=4).assign(burn=labels), method=method, group=()
    )
    (trial,) = propose(study, study.snapshot().problems["burn"], auto=True)
    assert "nested" in trial.scheme and trial.accuracy < 0.6


def test_a_direction_is_suggested_only_on_evidence_and_never_applied(tmp_path, run):
    study = make_study(tmp_path, cycles().assign(margin=lambda f: 200 - f.Fn, off=lambda f: abs(f.Fn - 150)))
    problem = study.snapshot().problems["burn"]
    suggested = {name: suggest_direction(problem, name).preference for name in problem.attributes}
    assert suggested == {
        "Fn": "cost",
        "margin": "gain",
        "vib": "unknown",
        "off": "unknown",
        "coolant": "nominal",
    }
    assert "rank correlation -0." in run("select", study.folder, "--directions").out
    assert study.changed_settings() == []
