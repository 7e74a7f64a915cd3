import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from features.tables import Table
from knowledge import Study, learn
from knowledge.base.errors import InputError
from knowledge.policy.doubts import CurveInBand
from knowledge.policy.run import run as run_policy
from knowledge.study.draft import Draft
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from tests.curves import simulated_power


def good(count, seed=0, first=0, more_force=0.0):
    rng = np.random.default_rng(seed)
    force = rng.normal(100, 4, count) + more_force
    return pd.DataFrame(
        {
            "part": first + np.arange(count),
            "Fn": force.round(3),
            "Ft": (0.4 * force + rng.normal(0, 0.4, count)).round(3),
            "vib": rng.lognormal(-1.5, 0.1, count).round(5),
            "position": 68.5,
        }
    )


def timed(frame):
    return frame.assign(time=pd.to_datetime(1.7e9 + 60 * frame.part, unit="s").astype(str))


def taught(folder, frame, rate=None, **plan):
    frame.to_csv(folder / "good.csv", index=False)
    study = create_study(folder / "study", Plan(folder / "good.csv", **plan)).study
    if rate:
        study.set(("verdict",), {"false_alarm_rate": rate})
    learn(study)
    return study


def judged(model, frame, follower=None):
    readings, ids = model.inputs.read(Table.from_frame(frame, "new")), frame.part.astype(str).to_numpy()
    return model.diagnose_rows((follower or model.follow()).follow(readings, ids), ids)


def flagged(model, frame):
    return (judged(model, frame).verdict != "ok").mean()


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_the_false_alarm_rate_holds_for_all_limits_together(tmp_path, rate):
    model = taught(tmp_path, good(1500), rate).model()
    assert flagged(model, good(5000, 1)) == pytest.approx(rate, rel=0.4)


def test_a_few_unknown_bad_cycles_do_little_harm_and_are_named(tmp_path, run):
    frame = good(300)
    frame.loc[[20, 90, 160, 230], "vib"] = 0.45
    frame.to_csv(tmp_path / "good.csv", index=False)
    run("init", tmp_path / "study", "--data", tmp_path / "good.csv")
    said = " ".join(run("learn", tmp_path / "study").out.split())
    assert "20, 90, 160, 230" in said and "escape rate" in said
    rows = judged(Study(tmp_path / "study").model(), good(50, 1).assign(vib=np.linspace(0.38, 0.42, 50)))
    assert set(rows.verdict) == {"check"} and "vib 0.38 is too high; expected 0.1" in rows.reason[0]


def test_the_experts_edits_bind_and_outlast_learning_and_the_first_labels(tmp_path, run):
    study = taught(tmp_path, good(300))
    cycle = {"Fn": 125, "Ft": 50, "vib": 0.22, "position": 68.5}
    assert study.model().diagnose(cycle | {"Fn": 1000}).verdict == "check"
    run("edit", study.folder, "--move", "Fn check above 130", "--move", "Ft check above 52")
    run("edit", study.folder, "--add", "IF vib >= 0.5 THEN cycle is bad")
    path = study.folder / "rules" / "cycle.rules"
    kept = [line for line in path.read_text(encoding="utf-8").splitlines() if "IF position" not in line]
    path.write_text("\n".join([*kept, "IF Fn > 104 AND vib > 0.25 THEN cycle is bad"]), encoding="utf-8")
    learn(study)
    assert study.model().diagnose(cycle | {"position": 70}).verdict == "ok"

    labelled = good(200, 1, 1000, np.where(np.arange(200) % 4, 0, 20))
    labelled.assign(burn=np.where(labelled.Fn > 111, "bad", "good")).to_csv(tmp_path / "lab.csv", index=False)
    run("add", study.folder, tmp_path / "lab.csv")
    study.set(("decisions", "burn"), {"column": "burn", "classes": ["bad", "good"]})
    snapshot, _ = learn(study)
    model = study.model()
    assert snapshot.number == 6 and "burn" in snapshot.promises and len(snapshot.problems["burn"].rows) == 500
    assert model.diagnose(cycle).cause == "burn is bad"
    assert model.diagnose(cycle | {"Fn": 100, "Ft": 40, "vib": 0.5}).reason.startswith(
        "stop: vib 0.5 is too high"
    )
    assert model.diagnose(cycle | {"Fn": 105, "Ft": 42, "vib": 0.26}).cause == "the cycle is bad"


def test_a_limit_on_what_nothing_is_expected_of_is_refused(tmp_path):
    draft = Draft(taught(tmp_path, good(100)))
    draft.add("IF vib_to_expected > 1.2 THEN cycle is bad")
    with pytest.raises(InputError, match="nothing is expected of `vib`"):
        draft.save()


def test_a_decision_with_only_good_cycles_is_judged_by_what_is_normal(tmp_path):
    study = taught(tmp_path, good(200).assign(burn="good"), decisions={"burn": DecisionPlan(("bad", "good"))})
    assert flagged(study.model(), good(500, 1)) < 0.05
    assert flagged(study.model(), good(50, 1).assign(vib=np.linspace(0.5, 0.6, 50))) == 1
    draft = Draft(study)
    draft.add("IF Fn >= 105 THEN burn is bad")
    assert (
        draft.save().model.diagnose({"Fn": 106, "Ft": 42.4, "vib": 0.22, "position": 68.5}).verdict == "stop"
    )


def test_the_first_bad_parts_do_not_hold_up_a_release(tmp_path, run):
    study = taught(tmp_path, good(200).assign(burn="good"), decisions={"burn": DecisionPlan(("bad", "good"))})
    good(2, 1, 200, more_force=30).assign(burn="bad").to_csv(tmp_path / "lab.csv", index=False)
    run("add", study.folder, tmp_path / "lab.csv")
    learn(study)
    assert study.release() == 2 and study.history.version(2).books["cycle"].active


def test_a_lasting_step_is_checked_at_first_and_its_notice_stands_until_it_is_cleared(tmp_path):
    model = taught(tmp_path, timed(good(400))).model()
    line = model.follow()
    rows = judged(model, timed(good(300, 1, 400)).assign(position=68.25), line)
    assert set(rows.verdict[:5]) == {"check"} and (rows.verdict[30:] != "ok").mean() < 0.06
    assert sum("position" in notice for notice in rows.notice) == 1 and "position" in line.notices()[""][0]
    line.clear("")
    judged(model, timed(good(100, 2, 700)).assign(position=68.25), line)
    assert not line.notices()


@pytest.mark.parametrize("prepare", [timed, lambda frame: frame], ids=["with a clock", "without"])
def test_a_gross_step_is_checked_until_a_person_accepts_it(tmp_path, prepare):
    model = taught(tmp_path, prepare(good(400))).model()
    line, later = model.follow(), prepare(good(800, 1, 400, more_force=50))
    assert set(judged(model, later[:600], line).verdict) == {"check"} and line.notices()
    line.accept_usual()
    line = model.follow(line.state())
    assert (judged(model, later[600:], line).verdict != "ok").mean() < 0.15 and not line.notices()


def test_a_frozen_logger_is_noticed_on_each_machine_though_learning_had_a_frozen_spell(tmp_path):
    frame = good(400).assign(machine=["M1", "M2"] * 200)
    frame.loc[100:130, ["Fn", "Ft", "vib"]] = 100.0, 40.0, 0.22
    model = taught(tmp_path, frame, per=("machine",)).model()
    new = good(12, 1, 400).assign(machine=["M1", "M2"] * 6)
    new.loc[::2, ["Fn", "Ft", "vib"]] = 101.0, 40.4, 0.22
    rows = judged(model, new)
    assert rows.index[rows.cause == "the logger may be frozen"].tolist() == [4, 6, 8, 10]


def test_a_slow_coarse_sensor_and_a_resting_maximum_are_not_frozen(tmp_path):
    rng = np.random.default_rng(0)
    frame = good(5000).assign(
        temperature=np.round(2 * (25 + 6 * np.sin(np.arange(5000) / 150))) / 2,
        peak=np.minimum(rng.normal(50, 1, 5000), 49.5).round(4),
    )
    model = taught(tmp_path, frame[:4000].sample(300, random_state=0)).model()
    assert "the logger may be frozen" not in set(judged(model, frame[4000:]).cause)


def test_recordings_are_held_to_their_band_and_identical_ones_are_frozen(tmp_path, run):
    rng = np.random.default_rng(0)

    def record(folder, signals):
        (tmp_path / folder).mkdir()
        for number, power in enumerate(signals):
            pd.DataFrame({"power": power.round(2)}).to_csv(
                tmp_path / folder / f"{number:02d}.csv", index=False
            )
        return tmp_path / folder

    run(
        "init",
        tmp_path / "study",
        "--data",
        record("good", (simulated_power(rng) for _ in range(60))),
        "--rate",
        100,
    )
    run("learn", tmp_path / "study")
    new = record("new", [simulated_power(rng, "dip"), *[simulated_power(rng)] * 3])
    dip, *same = Study(tmp_path / "study").model().diagnose_recording(new)
    (curve,) = dip.curves
    assert curve.has_left and 5.5 < curve.seconds[curve.worst] < 8 and curve.text in dip.reason
    assert [each.cause for each in same] == ["", "", "the logger may be frozen"]
    run("diagnose", tmp_path / "study", new, "-o", tmp_path / "report.html")
    assert "power over the cycle" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_forces_that_rise_with_wear_and_fall_at_each_dressing_go_on_fitting_each_other(tmp_path):
    def worn(frame):
        gain = 1 + 0.3 * (frame.part % 50) / 50
        return timed(frame.assign(Fn=frame.Fn * gain, Ft=frame.Ft * gain))

    assert flagged(taught(tmp_path, worn(good(500))).model(), worn(good(3000, 1, 500))) < 0.04


def test_the_first_few_bad_cycles_bring_a_rule_and_other_faults_are_still_checked(tmp_path, run):
    study, labelled = taught(tmp_path, good(200)), good(100, 1, 1000, np.where(np.arange(100) % 12, 0, 25))
    labelled.assign(burn=np.where(labelled.Fn > 114, "bad", "good")).to_csv(tmp_path / "lab.csv", index=False)
    study.set(("decisions", "burn"), {"column": "burn", "classes": ["bad", "good"]})
    run("add", study.folder, tmp_path / "lab.csv")
    learn(study)
    model, cycle = study.model(), {"Fn": 100, "Ft": 40, "vib": 0.22, "position": 68.5}
    burnt = model.diagnose(cycle | {"Fn": 125, "Ft": 50}).reason
    assert burnt.startswith("stop: burn is bad") and ";" not in burnt
    assert model.diagnose(cycle | {"vib": 0.4}).verdict == "check"


def test_a_value_and_its_limits_have_the_digits_that_tell_them_apart(tmp_path):
    model = taught(tmp_path, timed(good(300)), time="time").model()
    (reason,) = judged(model, timed(good(1, 1, 300)).assign(Fn=0.0)).reason
    assert re.search(r"Fn 0 is too low against its usual \d+\.?\d?; expected \d+\.?\d? to \d+\.?\d?$", reason)
    curve = CurveInBand("power", "W", *np.array([[2.0], [1661.3], [1632.2], [1658.4]]), 0)
    assert curve.text.endswith("1661.3 W; expected 1632.2 to 1658.4 W")


def test_a_what_if_goes_by_the_usual_that_a_person_has_accepted(tmp_path):
    model = taught(tmp_path, good(400)).model()
    line, later = model.follow(), good(61, 1, 400, more_force=50)
    judged(model, later[:60], line)
    line.accept_usual()
    past = line.follow(model.inputs.read_one(later.iloc[60].to_dict()), ["460"]).past

    def what_if(force):
        changed = model.inputs.read_one({"Fn": force, "Ft": 0.4 * force, "vib": 0.22, "position": 68.5})
        return run_policy(model, replace(changed, past=past), what_if=True).sentences()[0][0]

    assert what_if(150) == "ok: nothing is unusual"
    assert re.match(r"check: Fn 100 is too low; expected 13\d\S* to 16\d", what_if(100))
