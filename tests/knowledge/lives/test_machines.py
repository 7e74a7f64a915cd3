"""Usual values, run-in and drawings, on a simulated plant with several machines and part numbers."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from knowledge import Draft, learn
from knowledge.base.errors import InputError
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from tests.knowledge.lives.wheels import diagnosed

GAINS = {"M1": 1.0, "M2": 1.15, "M3": 1.3}
SIZES = {"P1": 20, "P2": 120, "P3": 58, "P4": 33}
BURN = {"burn": DecisionPlan(("bad", "good"))}


def made(count, seed, machines=("M1", "M2"), article="P1", push=0.0):
    """Each machine's sensors read differently. A high force burns the part, and makes it larger."""
    rng, machine = np.random.default_rng(seed), np.resize(machines, count)
    force = rng.normal(push, 1, count)
    gain = pd.Series(machine).map(GAINS).to_numpy()
    cycles = {
        "machine": machine,
        "article": article,
        "Fn": (gain * (100 + 5 * force)).round(2),
        "Ft": (gain * (50 + 2 * force + rng.normal(0, 0.5, count))).round(2),
        "burn": np.where(force + rng.normal(0, 0.2, count) > 1.4, "bad", "good"),
        "dia": (SIZES[article] - 0.012 + 0.004 * force + rng.normal(0, 0.0004, count)).round(4),
    }
    return pd.DataFrame(cycles)


def drawings(*articles):
    return pd.DataFrame(
        [(a, SIZES[a] - 0.02, SIZES[a] - 0.004) for a in articles], columns=["article", "dia_low", "dia_high"]
    )


def make(folder, frame, **plan):
    frame.to_csv(folder / "past.csv", index=False)
    study = create_study(folder / "study", Plan(folder / "past.csv", units={"Fn": "N"}, **plan)).study
    learn(study)
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    past = pd.concat([made(500, 0), made(500, 1, article="P2")]).drop(columns="dia")
    return make(tmp_path_factory.mktemp("machines"), past, decisions=BURN, per=("article", "machine"))


@pytest.fixture(scope="module")
def model(study):
    return study.model()


def judged(model, cycles, folder, **options):
    rows = diagnosed(model, cycles.drop(columns=["burn", "dia"]), folder, **options)
    return rows.assign(bad=cycles.burn.to_numpy() == "bad")


def test_each_machine_is_judged_against_its_own_usual_value(model, tmp_path):
    assert model.settings.data.machine == "machine"
    rows = judged(model, made(1000, 2), tmp_path)
    assert (rows.verdict == "ok")[rows.bad].mean() < 0.08
    assert (rows.verdict == "ok")[~rows.bad].groupby(rows.machine).mean().min() > 0.8
    said = model.diagnose({"machine": "m2", "article": "P1", "Fn": 135, "Ft": 65})
    assert not np.isnan(model.inputs.read_one(said.values).values).any()
    assert said.verdict == "stop" and " % above its usual " in said.reason
    assert (
        model.diagnose(said.values | {"machine": "M2", "article": "P1", "Fn": 115, "Ft": 57.5}).verdict
        == "ok"
    )


def test_a_new_machine_is_run_in_and_then_judged_like_the_others(model, tmp_path):
    new = made(400, 3, ["M3"])
    new.loc[10, ["Fn", "Ft"]] *= 1.2
    rows = judged(model, new, tmp_path)
    assert set(rows.verdict[:20]) == {"check"} and "is run in, with a usual Fn of 1" in rows.notice[19]
    assert rows.reason[4].startswith("check: article P1, machine M3 is new: run-in, cycle 5 of 20")
    assert (rows.verdict == "ok")[20:][~rows.bad].mean() > 0.75 and (rows.verdict == "stop")[20:].any()


def test_a_version_of_one_machine_judges_another_whose_sensors_read_otherwise(tmp_path, run):
    study = make(tmp_path, made(500, 0, ["M1"]).drop(columns="dia"), decisions=BURN, per=("machine",))
    assert not study.snapshot().settings.lives.chosen, "nothing moves"
    for gain in (0.92, 1.08):
        new = made(700, 3, ["M1"]).assign(
            machine="M9", Fn=lambda c, g=gain: c.Fn * g, Ft=lambda c, g=gain: c.Ft * g
        )
        rows = judged(study.model(), new, tmp_path)
        assert rows.equals(judged(study.model(), new, tmp_path, chunk_rows=37))
        assert (rows.verdict == "ok")[rows.bad].mean() < 0.1
        assert (rows.verdict == "ok")[~rows.bad].mean() > 0.8
    assert rows.reason[rows.verdict == "stop"].str.contains("corrected for machine M9, which read F").all()
    run("edit", study.folder, "--add", "IF Fn >= 110 THEN burn is bad")
    assert set(judged(study.model(), new, tmp_path).verdict[new.Fn >= 110]) == {"stop"}


def test_a_new_machine_is_not_judged_by_raw_values_that_moved_in_learning(tmp_path):
    past = made(600, 0, ["M1"], push=np.tile(np.linspace(-3, 2, 200), 3)).drop(columns="dia")
    study = make(tmp_path, past, decisions=BURN, per=("machine",))
    stricter = Draft(study)
    stricter.add("IF Fn_to_usual >= 1.5 THEN burn is bad")
    stricter.add("IF Ft_to_usual >= 1.5 THEN burn is bad")
    for model in (study.model(), stricter.snapshot.model):
        rows = judged(model, made(200, 3, ["M3"]), tmp_path)
        assert set(rows.verdict) == {"check"} and rows.reason.str.contains("machine M3 is new").all()


def test_a_new_machine_is_corrected_where_the_rules_read_its_sensors_only_in_a_formula(tmp_path):
    def ground(seed, machine, gain=1.0):
        normal, tangential = np.random.default_rng(seed).normal([100, 50], [5, 2.5], (600, 2)).T
        cycles = pd.DataFrame({"machine": machine, "Fn": gain * normal, "Ft": gain * tangential, "dia": 0})
        return cycles.round(2).assign(burn=np.where(normal * tangential > 5450, "bad", "good"))

    model = make(tmp_path, ground(0, "M1").drop(columns="dia"), decisions=BURN, per=("machine",)).model()
    assert list(model.decisions["burn"].base.table.position) == ["Fn * Ft"]
    dead = [model.diagnose({"machine": "M1", "Fn": 1, "Ft": other}).verdict for other in (44, 55)]
    assert dead == ["ok", "check"], "a doubt weighs where another value could take the formula past its limit"
    for gain in (0.92, 1.08):
        rows = judged(model, ground(1, "M2", gain), tmp_path)[20:]
        assert (rows.verdict == "ok")[rows.bad].mean() < 0.05
        assert (rows.verdict == "ok")[~rows.bad].mean() > 0.9


def test_a_new_machine_whose_fresh_wheels_read_otherwise_is_not_judged(tmp_path):
    def worn(wheels, seed):
        cycles = made(40 * wheels, seed, ["M1"], push=np.tile(np.linspace(-18, 4, 40), wheels))
        return cycles.assign(wheel=[f"w{row // 40}" for row in cycles.index])

    past = worn(10, 0).drop(columns="dia")
    model = make(tmp_path, past, decisions=BURN, per=("machine",), life="wheel").model()
    new = worn(3, 1).assign(machine="M9")
    assert (judged(model, new, tmp_path).verdict == "ok").mean() > 0.3
    rows = judged(model, new.assign(Fn=new.Fn - 20, Ft=new.Ft - 10), tmp_path)
    assert set(rows.verdict[rows.bad]) == {"check"} and "machine M9 is new, and the start" in rows.reason[70]


def test_a_persons_rules_bind_in_a_run_in_and_on_the_usual_value(tmp_path, run):
    study = make(
        tmp_path, made(300, 0, ["M1"]).drop(columns="dia"), decisions=BURN, per=("machine", "article")
    )
    assert not study.snapshot().settings.lives.chosen, "nothing moves"
    rules = ["IF Fn >= 150 THEN burn is bad", "IF Ft / Ft_usual <= 0.88 THEN burn is bad"]
    run("edit", study.folder, "--add", rules[0], "--add", rules[1])
    assert (
        study.model().follow().diagnose({"machine": "M9", "article": "P1", "Fn": 151, "Ft": 70}).verdict
        == "stop"
    )
    low = made(300, 4, ["M1"]).assign(Ft=lambda cycles: 42 + cycles.index % 7 / 10)
    rows = judged(study.model(), low, tmp_path)
    assert set(rows.verdict) == {"stop"} and rows.reason[-20:].str.contains("% below its usual").any()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda c: c.assign(Fn=100.0),
        lambda c: c.assign(Fn=c.Fn * 0.1),
        lambda c: c.assign(Fn=c.Fn * 0.8),
        lambda c: c.assign(Fn=c.Ft, Ft=c.Fn),
    ],
    ids=["stuck", "tenth", "rescaled", "swapped"],
)
def test_a_broken_sensor_does_not_become_the_usual(model, tmp_path, spoil):
    rows = judged(model, spoil(made(900, 5, ["M1"])), tmp_path)
    assert not (rows.verdict == "ok")[5:][rows.bad].any()


def test_a_frozen_input_that_a_rule_tests_never_gives_ok(model, tmp_path):
    rows = judged(model, made(200, 5, ["M1"]).assign(Fn=100.0), tmp_path)
    assert "Fn" in model.reads["burn"] and "ok" not in set(rows.verdict[5:])


def test_no_bad_cycle_passes_while_a_harmless_step_settles(model, tmp_path):
    new = made(200, 12, ["M1"])
    rows = judged(model, new.assign(Fn=new.Fn * 0.87, Ft=new.Ft * 0.87), tmp_path)
    assert "ok" not in set(rows.verdict[5:20]) and (rows.verdict == "ok")[60:].mean() > 0.6


def test_a_run_of_bad_cycles_does_not_drag_the_usual_until_someone_accepts_it(model, tmp_path):
    line = model.follow()
    rows = judged(model, made(600, 6, ["M1"], push=2.0), tmp_path, follower=line)
    assert not (rows.verdict == "ok")[10:].any() and rows.notice.str.contains("has moved from").sum() <= 2
    assert line.notices()["m1"]
    assert (judged(model, made(100, 7, ["M2"]), tmp_path, follower=line).verdict == "ok").mean() > 0.7
    line.accept_usual({"machine": "M1"})
    assert not line.notices()
    after = judged(model, made(100, 8, ["M1"], push=2.0), tmp_path, follower=line)
    assert not after.cause.str.contains("has left").any()


def test_chunks_and_a_stored_state_change_nothing(model, tmp_path):
    new = pd.concat([made(150, 9, list(GAINS)), made(200, 10, push=3.0), made(40, 11, article="P3")])
    whole = judged(model, new, tmp_path)
    assert judged(model, new, tmp_path, chunk_rows=37).equals(whole)
    state, reasons = {}, []
    for cycle in new.drop(columns=["burn", "dia"]).to_dict("records"):
        line = model.follow(state)
        reasons.append(line.diagnose(cycle).reason)
        state |= json.loads(json.dumps(line.changes()))
    assert reasons == whole.reason.tolist() and state == line.state()


def test_an_empty_cell_gives_check_and_an_id_is_refused(model, tmp_path):
    rows = judged(model, made(4, 2).assign(machine=["M1", "", "n/a", "M2"]), tmp_path)
    assert rows.cause[1:3].tolist() == ["machine is empty"] * 2 and set(rows.verdict[1:3]) == {"check"}
    with pytest.raises(InputError, match="that is an id"):
        make(tmp_path, made(50, 0).assign(serial=range(50)), decisions=BURN, per=("serial",))


def test_a_stop_beats_an_unreadable_cell(tmp_path, run):
    study = make(tmp_path, made(300, 0, ["M1"]).drop(columns=["dia", "machine", "article"]), decisions=BURN)
    run(
        "edit",
        study.folder,
        "--add",
        "IF Fn >= 150 THEN burn is bad",
        "--add",
        "IF Ft >= 90 THEN burn is bad",
    )
    rows = diagnosed(study.model(), pd.DataFrame({"Fn": [170, 100, "#ERR"], "Ft": "#ERR"}), tmp_path)
    assert rows.verdict.tolist() == ["stop", "error", "error"]
    assert rows.cause[0] == "burn is bad" and "#ERR" in rows.reason[0]


def test_a_part_number_needs_only_a_row_of_limits(tmp_path):
    drawings("P1", "P2").to_csv(file := tmp_path / "drawings.csv", index=False)
    past = pd.concat([made(100, seed, ["M1"], article) for seed, article in enumerate(["P1", "P2", "P4"])])
    past = past.drop(columns=["burn", "machine"]).rename(columns={"dia": "dia [mm]"})
    study = make(tmp_path, past, targets={"dia [mm]": (None, None)}, per=("article",), tolerances=file)
    large = {"article": "P2", "Fn": 115, "Ft": 56}
    assert study.model().diagnose(large).reason.startswith("stop: dia [mm] 1")
    assert "out of tolerance (119.98 to 119.996) by " in study.model().diagnose(large).reason
    assert "119.98" in study.model().diagnose(large | {"Fn": 100, "Ft": 50}).reason
    drawings("P1", "P2").assign(dia_high=[19.996, None]).to_csv(file, index=False)
    assert study.model().diagnose(large).verdict == "check"

    new = made(200, 3, ["M1"], "P3")
    rows = judged(study.model(), new, tmp_path)
    assert set(rows.verdict) == {"check"} and "no tolerance for article P3: add its row" in rows.reason[50]
    drawings("P1", "P2", "P3").to_csv(file, index=False)
    rows = judged(study.model(), new, tmp_path)
    assert (rows["dia [mm]"] - new.dia).abs().mean() < 0.001 and (rows.verdict == "ok").mean() > 0.7

    drawings("P1").assign(dia_high=19.984).to_csv(file, index=False)
    for model in (study.model(), study.in_force().model, Draft(study).snapshot.model):
        assert model.diagnose({"article": "P1", "Fn": 100, "Ft": 50}).reason.startswith(
            "stop: dia [mm] 19.98"
        )

    pd.concat([drawings("P1"), drawings("P1").assign(dia_low=19)]).to_csv(file, index=False)
    with pytest.raises(InputError, match="other limits for the same part number"):
        study.model()
    file.unlink()
    assert study.model().settings.drawings["dia [mm]"].keys() == {"p1", "p2"}
    assert "the tolerances stored in version 1 are used" in next(study.remarks_on(1))


def test_a_step_back_is_told_from_where_the_usual_value_had_got_to(model, tmp_path):
    new = made(400, 12, ["M1"]).assign(Fn=100.0, Ft=50.0)
    gain = np.r_[np.linspace(1, 0.91, 300), np.full(100, 1.0)] + np.random.default_rng(0).normal(0, 0.01, 400)
    rows = judged(model, new.assign(Fn=new.Fn * gain, Ft=new.Ft * gain), tmp_path)
    moves = re.findall(r"Fn has moved from ([\d.]+) N to ([\d.]+)", " ".join(rows.notice[300:]))
    assert moves and all(float(now) - float(was) > 5 for was, now in moves)
