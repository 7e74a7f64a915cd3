"""The predictor of a decision's risk, and ordinary use that must not break the promise. All cycles are simulated."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knowledge import Draft, Study, learn
from knowledge.base.verdict import OK
from knowledge.policy.inputs import InputValues
from knowledge.policy.run import run as run_policy
from knowledge.workflows.create.plan import DecisionPlan
from tests.shop import make_study

PLAN = {"decisions": {"burn": DecisionPlan(("bad", "good"))}, "group": (), "roles": {}}


def grinding(count, seed):
    """Three forces, and something that no sensor sees, add up to burn."""
    rng = np.random.default_rng(seed)
    forces = rng.normal(size=(count, 3))
    heat = forces @ [1, 0.7, 0.7] + rng.normal(0, 0.6, count)
    frame = pd.DataFrame(100 + 10 * forces, columns=["Fn", "Ft", "Fa"]).round(2)
    return frame.assign(ae=rng.normal(5, 0.5, count).round(3), burn=np.where(heat > 1.7, "bad", "good"))


FRESH = grinding(10_000, seed=9)
BAD = (FRESH.burn == "bad").to_numpy()


def judged(model, frame=FRESH):
    return run_policy(model, InputValues(frame[model.inputs.names].to_numpy(float)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("study"), grinding(1000, 0), method="plain", **PLAN)


def test_the_predictor_keeps_the_rate_at_a_lower_price_which_is_stated(study):
    snapshot, ok = study.snapshot(1), judged(study.model(1)).level == OK
    page_alone = snapshot.replaced(risk_predictors={}).calibrated()
    assert ok[BAD].mean() < 0.075
    assert ok[~BAD].mean() > (judged(page_alone.model).level == OK)[~BAD].mean() + 0.07
    assert abs(snapshot.price - (~ok)[~BAD].mean()) < 0.05


def test_a_check_from_the_predictor_names_the_inputs_that_drove_it(study):
    cycle = {"Fn": 100.0, "Ft": 100.0, "Fa": 100.0, "ae": 5.0}
    reasons = [
        study.model(1).diagnose(cycle | change).reason for change in ({"Fn": 85.0}, {"Ft": 118.0, "Fa": 99.0})
    ]
    assert reasons == ["ok: burn is good", "check: burn may be bad (predicted from high Ft 118)"]


def test_a_doubt_weighs_where_only_the_predictor_reads_the_input(study):
    snapshot = study.snapshot(1)
    no_rules = replace(snapshot.books["burn"], entries=())
    model = snapshot.replaced(books={"burn": no_rules}).model
    cycle = {"Fn": 105.0, "Ft": 100.0, "Fa": 90.0, "ae": 5.0}
    assert [model.diagnose(cycle | {"Fa": force}).verdict for force in (90.0, 1.0)] == ["ok", "check"]


def test_a_cycles_verdict_and_reason_do_not_depend_on_its_chunk(study):
    model = study.model(1)
    together = judged(model, FRESH[:40]).sentences()[0]
    assert [judged(model, FRESH[row : row + 1]).sentences()[0][0] for row in range(40)] == together.tolist()


def test_stop_rules_round_the_escapes_turn_no_check_into_an_ok(study):
    past, before = grinding(1000, 0), judged(study.model(1)).level
    draft = Draft(study)
    for cycle in past[(past.burn == "bad") & (past.Fn + past.Ft + past.Fa < 322)].itertuples():
        draft.add(f"IF Fn BETWEEN {cycle.Fn - 0.1:.2f} AND {cycle.Fn + 0.1:.2f} THEN burn is bad")
    assert len(draft.book.entries) > len(study.snapshot(1).books["burn"].entries) + 8
    assert (judged(draft.save().model).level >= before).all()
    assert (judged(learn(study)[0].model).level >= before).mean() > 0.99


def test_learn_and_evaluate_state_the_same_promise(tmp_path, run):
    folder = make_study(tmp_path, grinding(300, 1), learned=False, **PLAN).folder
    learned, report = run("learn", folder).out, json.loads(run("evaluate", folder, "--json").out)
    assert re.fullmatch(
        r"At worst 1 bad part in 20 passes; \d+ good parts in 100 get checked\.", report["promise"]
    )
    assert report["promise"] in " ".join(learned.split())
    tested = 1 - report["verdict"]["good_passed_as_ok"] / report["verdict"]["good_cycles"]
    assert abs(tested - Study(folder).snapshot().price) < 0.12


def test_rows_that_stand_three_times_count_once(tmp_path):
    snapshot, remarks = learn(make_study(tmp_path, pd.concat([grinding(90, 0)] * 3), learned=False, **PLAN))
    assert snapshot.cases.ids.tolist() == [str(row) for row in range(1, 91)]
    assert any("180 rows" in remark for remark in remarks)


def test_copies_under_other_ids_are_held_out_together(tmp_path):
    frame = pd.concat([grinding(30, 0)] * 3).assign(cycle=range(90))
    problem = make_study(tmp_path, frame, id="cycle", **PLAN).snapshot().problems["burn"]
    assert all(not set(learning % 30) & set(held % 30) for learning, held in problem.folds)


def test_bad_cycles_with_a_missing_value_do_not_count_as_caught(tmp_path):
    frame = grinding(1000, 0)
    frame.loc[:700, ["Fn", "Ft", "Fa"]] = frame.loc[:700, ["Fn"]].assign(Ft=np.nan, Fa=np.nan)
    snapshot = make_study(tmp_path, frame, **PLAN).snapshot()
    assert snapshot.promises["burn"].bad_cycles == (frame.burn[701:] == "bad").sum()
    assert (judged(snapshot.model).level == OK)[BAD].mean() < 0.1


def test_a_decision_that_only_warns_never_stops_and_keeps_its_promise(tmp_path):
    study = make_study(tmp_path, grinding(99, 0), learned=False, **PLAN)
    stopping = judged(learn(study)[0].model).level
    study.set(("decisions", "burn"), {"warning_only": True})
    snapshot = learn(study)[0]
    assert stopping.max() == 2 and (judged(snapshot.model).level == np.minimum(stopping, 1)).all()
    assert "At worst 1 bad part in" in snapshot.promise


def test_from_a_high_chance_of_a_bad_class_a_cycle_is_not_ok_whatever_the_rate(tmp_path):
    study = make_study(tmp_path, grinding(1000, 0), learned=False, **PLAN)
    study.set(("verdict",), {"escape_rate": 0.6, "chance": 0.1})
    assessment = judged(learn(study)[0].model)
    assert assessment.classes["burn"].result.scores[assessment.level == OK, 0].max() < 0.1


def test_the_price_counts_the_cycles_that_are_held_back_for_a_gap_but_not_those_before_a_sensor_was_fitted(
    tmp_path,
):
    frame, prices = grinding(99, 0).assign(burn=lambda f: np.where(f.Fn > 108, "bad", "good")), []
    for name, gaps in (("now and then", frame.index % 3 == 1), ("at first", frame.index < 33)):
        (tmp_path / name).mkdir()
        prices.append(
            make_study(tmp_path / name, frame.assign(Fn=frame.Fn.mask(gaps)), **PLAN).snapshot().price
        )
    assert prices[0] > 0.3 and prices[1] < 0.15
