import math
import re
import shutil

import numpy as np
import pytest

from features.tables import Table
from knowledge import Draft, Study, learn
from knowledge.analysis.advice import similar_cycles, what_would_clear
from knowledge.workflows.create.plan import DecisionPlan
from tests.shop import BURN, cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")

GOOD = {"Fn": 100, "vib": 0.2, "coolant": "oil"}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("both"), target=True)


def with_rules(study, text):
    """The model after the expert has typed the whole rule file anew."""
    (study.folder / "rules" / "burn.rules").write_text(text, encoding="utf-8")
    return study.model()


def rows(model, frame):
    return model.diagnose_rows(model.inputs.read(Table.from_frame(frame, "new.csv")), frame.cycle)


def test_one_sentence_gives_the_rule_with_the_cycles_values_and_the_tolerance(both):
    model = both.model()
    assert re.fullmatch(
        r"ok: burn is none; diameter -0\.01\d+, within tolerance", model.diagnose(GOOD).reason
    )
    reason = model.diagnose(GOOD | {"Fn": 175}).reason
    assert re.match(r"stop: burn is severe \(R\d+: Fn 175 N ≥ [\d.]+ N", reason), reason


@pytest.mark.parametrize(
    ("change", "verdict", "says"),
    [
        ({"Fn": math.nan}, "check", "Fn is missing"),
        ({"Fn": -30}, "check", "Fn -30 N is far outside the learned"),
        ({"coolant": "water"}, "check", "coolant is water, which no learning cycle had"),
        ({"Fn": "broken"}, "error", "`Fn`"),
        ({"Fn": math.inf}, "error", "`Fn`"),
    ],
)
def test_not_knowing_is_never_ok(both, change, verdict, says):
    diagnosis = both.model().diagnose(GOOD | change)
    assert diagnosis.verdict == verdict and says in diagnosis.reason


@pytest.mark.parametrize(("vib", "says"), [(None, "vib is missing"), (0, "vib 0 is far outside the learned")])
def test_an_input_that_can_not_take_the_part_near_its_limit_gets_only_a_notice(both, vib, says):
    diagnosis = both.model().diagnose(GOOD | {"vib": vib})
    assert diagnosis.verdict == "ok" and says in diagnosis.notice


def test_a_missing_value_stops_only_if_a_rule_speaks_for_the_fault(study):
    text = "START slight -2\nSTART none 0\nIF Fn <= 140 THEN burn is none WEIGHT 9\n"
    model = with_rules(study, text + "IF vib >= 0.4 THEN burn is severe WEIGHT 1")
    assert model.diagnose({"vib": 0.45}).verdict == "stop"
    unknown = model.diagnose({"vib": 0.2})
    assert (unknown.verdict, unknown.decisions["burn"].label) == ("check", "unclassified")


def test_a_prediction_out_of_tolerance_stops_and_one_near_it_is_checked(tmp_path):
    model = make_study(
        tmp_path, decisions={}, targets={"diameter": (-0.025, -0.008)}, roles={"burn": "ignored"}
    ).model()
    verdicts = rows(model, cycles(600, seed=5).drop(columns="diameter"))
    assert ((verdicts.verdict == "stop") == (verdicts.diameter > -0.008)).all()
    near = verdicts[verdicts.verdict == "check"]
    assert len(near) and near.diameter.between(-0.0095, -0.008).all()
    assert near.reason.str.contains("near its limit").all()
    assert (verdicts.diameter_low < verdicts.diameter).all() and (
        verdicts.diameter < verdicts.diameter_high
    ).all()


@pytest.mark.parametrize("method", ["compact", "classic"])
def test_a_written_rule_is_a_hard_bound_even_without_support(tmp_path, method):
    study = make_study(tmp_path, method=method)
    draft = Draft(study)
    unsupported = draft.add("IF vib >= 0.6 THEN burn is severe or worse")
    draft.add("IF vib >= 0.55 THEN burn is none")
    draft.save()
    model = study.model()
    assert model.diagnose(GOOD | {"vib": 0.7}).reason.startswith(
        f"stop: burn is severe ({unsupported}: vib 0.7 ≥ 0.6)"
    )
    overruled = model.diagnose(GOOD | {"Fn": 178, "vib": 0.56})
    assert overruled.verdict == "check" and "overrules" in overruled.reason


def test_a_classic_stop_rule_edited_past_all_learning_cycles_still_counts(tmp_path):
    study = make_study(tmp_path, method="classic")
    draft = Draft(study)
    draft.change(draft.book.entries[-1].id, "IF vib >= 0.6 THEN burn is severe")
    draft.save()
    assert study.model().diagnose(GOOD | {"vib": 0.65}).verdict != "ok"


def test_a_warning_only_decision_checks_and_an_unordered_one_only_informs(tmp_path):
    frame = cycles().assign(wear=lambda f: np.where(f.vib > 0.3, "dulling", "fracture"))
    decisions = {"burn": DecisionPlan(BURN, warning_only=True), "wear": DecisionPlan(ordered=False)}
    model = make_study(tmp_path, frame, decisions=decisions).model()
    assert model.diagnose(GOOD | {"Fn": 178}).verdict == "check"
    for vib, wear in ((0.45, "dulling"), (0.15, "fracture")):
        diagnosis = model.diagnose(GOOD | {"vib": vib})
        assert (diagnosis.verdict, diagnosis.decisions["wear"].label) == ("ok", wear)


def recomputed(text, cycle):
    """The class and verdict, by an exported plain page alone, as a person would work them out."""

    def holds(premise):
        for name, sign, limit in re.findall(r'(\w+) (>=|<=|=) "?([\w.-]+)', premise):
            value = cycle[name]
            if not (
                value == limit
                if sign == "="
                else value >= float(limit)
                if sign == ">="
                else value <= float(limit)
            ):
                return False
        return True

    fired = [label for premise, label in re.findall(r'IF (.*) THEN burn is "(\w+)"', text) if holds(premise)]
    label = min(fired or re.findall(r'OTHERWISE burn is "(\w+)"', text), key=BURN.index)
    near = any(map(holds, re.findall(r"Check also near R\d+: IF (.*)\.", text)))
    return label, ("stop", "check", "check" if near else "ok")[BURN.index(label)]


@pytest.mark.parametrize("seed", range(3))
def test_a_verdict_recomputed_from_the_exported_text_is_the_programs(tmp_path, run, seed):
    frame = cycles(200, seed)
    frame["Fn"] = (frame.Fn + np.random.default_rng(seed + 50).normal(0, 20, 200)).round(1)
    study = make_study(tmp_path, frame, learned=False)
    study.set(("decisions", "burn"), {"method": "plain", "derive": False})
    learn(study)
    text, fresh = run("export", study.folder).out, cycles(300, seed + 10)
    verdicts = rows(study.model(), fresh)
    expected = [recomputed(text, cycle) for cycle in fresh.to_dict("records")]
    assert seed < 2 or "Check also near" in text
    assert list(zip(verdicts.burn, verdicts.verdict, strict=True)) == expected
    assert set(verdicts.verdict) == {"ok", "check", "stop"}


def test_a_flagged_cycles_reason_has_only_what_is_wrong(both):
    diagnosis = both.model().diagnose(GOOD | {"Fn": 150})
    assert re.fullmatch(r"check: burn is slight \(R\d+: [^;]*\)", diagnosis.reason)
    assert [(each.verdict, each.subject) for each in diagnosis.objections] == [("check", "burn")]
    assert (diagnosis.decisions["burn"].verdict, diagnosis.targets["diameter"].verdict) == ("check", "ok")


def test_a_reason_cites_no_rule_for_another_class(study):
    text = "START slight -1\nSTART none 2\nIF Fn >= 140 THEN burn is slight or worse WEIGHT 9"
    assert (
        with_rules(study, text).diagnose({"Fn": 170}).reason
        == "stop: burn is severe (that class has the most points)"
    )


def test_a_prediction_is_explained_by_the_inputs_that_moved_it(both, tmp_path, run):
    cycles(5).assign(Fn=178, vib=0.3).to_csv(tmp_path / "new.csv", index=False)
    out = run("diagnose", both.folder, tmp_path / "new.csv", "--explain", "0001").out
    assert re.search(r"What moved diameter.*\n +\+0\.00\d+ from Fn 178 N \(usually 1\d\d", out)


def test_a_tolerance_may_depend_on_a_column(tmp_path):
    frame = cycles().assign(product=lambda f: np.where(f.index % 2, "A", "B"))
    frame.loc[:9, "product"] = "C"
    study = make_study(
        tmp_path,
        frame,
        decisions={},
        targets={"diameter": (None, None)},
        roles={"burn": "ignored"},
        learned=False,
    )
    study.set(
        ("targets", "diameter"), {"by": "product", "tolerances": {"A": {"high": -0.008}, "b": {"high": 0.01}}}
    )
    learn(study)
    found = rows(study.model(), cycles(3).assign(Fn=150, vib=0.4, product=["A", "B", "C"]))
    assert found.verdict.tolist() == ["stop", "ok", "check"] and found["product"].tolist() == ["A", "B", "C"]
    assert "(up to -0.008)" in found.reason[0] and "no tolerance for this product" in found.reason[2]


def test_a_cycle_gets_the_same_row_alone_and_in_a_batch(both):
    model, fresh = both.model(), cycles(40, seed=3)
    batch = rows(model, fresh)
    assert list(batch)[:6] == ["cycle", "verdict", "reason", "burn", "burn_score", "burn_rules"]
    for cycle, row in zip(fresh.to_dict("records"), batch.itertuples(), strict=True):
        alone = model.diagnose(cycle)
        assert (alone.reason, " ".join(r.id for r in alone.decisions["burn"].fired)) == (
            row.reason,
            row.burn_rules,
        )
        assert alone.targets["diameter"].value == pytest.approx(row.diameter, abs=1e-12)


def test_a_moved_study_diagnoses_and_learns_without_its_data(tmp_path):
    study = make_study(tmp_path, target=True)
    before = rows(study.model(), cycles(30, seed=2))
    moved = Study(shutil.move(study.folder, tmp_path / "else" / "where"))
    assert rows(moved.model(), cycles(30, seed=2)).equals(before)
    snapshot, remarks = learn(moved)
    assert "stored in version 1" in remarks[0]
    assert snapshot.cases.fingerprint == moved.snapshot(1).cases.fingerprint


def test_the_smallest_change_that_clears_a_cycle(study):
    text = """START slight 0\nSTART none 0
        IF Fn >= 150 THEN burn is severe WEIGHT 9\nIF vib >= 0.4 THEN burn is severe WEIGHT 9
        IF Fn <= 170 THEN burn is none WEIGHT 4"""
    model, snapshot = with_rules(study, text), study.snapshot()
    for cycle, changes in (
        ({"Fn": 161, "vib": 0.2}, {"Fn": 149.9}),
        ({"Fn": 161, "vib": 0.45}, {"Fn": 149.9, "vib": 0.399}),
        ({"Fn": 100, "vib": 0.2}, {}),
    ):
        clearing = what_would_clear(snapshot, model.diagnose(cycle))
        assert (clearing.values, clearing.verdict) == (changes, "ok")


def test_a_clearing_of_three_attributes_is_found(study):
    faults = ("Fn >= 150", "vib >= 0.4", "coolant = oil")
    text = "START slight 0\nSTART none 0\nIF Fn >= 0 THEN burn is none WEIGHT 4\n"
    model = with_rules(
        study, text + "\n".join(f"IF {fault} THEN burn is severe WEIGHT 9" for fault in faults)
    )
    clearing = what_would_clear(study.snapshot(), model.diagnose({"Fn": 161, "vib": 0.45, "coolant": "oil"}))
    assert list(clearing.values.values()) == [149.9, 0.399, "emulsion"]


def test_a_learning_cycle_is_most_similar_to_itself(both):
    model, cycle = both.model(), cycles().iloc[17]
    similar = similar_cycles(both.snapshot(), model.diagnose(cycle.to_dict()))
    assert next(iter(similar)) == cycle.cycle and len(similar) == 5
    assert similar[cycle.cycle] == {"burn": cycle.burn, "diameter": cycle.diameter}


def test_a_persons_rule_for_a_bad_class_is_never_outvoted(study):
    text = """START slight 4\nSTART none 4
        IF Fn >= 140 THEN burn is severe WEIGHT 20\nIF vib >= 0.45 THEN burn is severe WEIGHT 0.1"""
    model = with_rules(study, text)
    assert model.diagnose({"Fn": 100, "vib": 0.2}).verdict == "ok"
    outvoted = model.diagnose({"Fn": 100, "vib": 0.46})
    assert outvoted.decisions["burn"].label == "none"
    assert outvoted.reason.startswith("check: the expert's rule for burn fires")


def test_a_class_put_before_the_worst_stops_too_and_the_experts_rules_follow(study):
    draft = Draft(study)
    rule = draft.add("IF Fn >= 200 THEN burn is severe")
    draft.save()
    study.set(("decisions", "burn"), {"classes": ["cracked", *BURN]})
    snapshot, remarks = learn(study)
    assert snapshot.settings.decisions["burn"].verdicts == ("stop", "stop", "check", "ok")
    assert f'{rule}  IF Fn >= 200 N THEN burn is "severe" or worse' in snapshot.rules["burn"].text()
    assert "`cracked` on 0 learning cycles" in remarks[0]


def test_a_dead_sensor_among_the_learning_cycles_does_not_make_zero_usual(tmp_path):
    frame = cycles()
    frame.loc[frame.Fn.idxmin(), "Fn"] = 0
    assert "far outside" in make_study(tmp_path, frame).model().diagnose(GOOD | {"Fn": 0.02}).reason


def test_classic_rules_that_lost_a_bad_class_to_a_blank_row_do_not_pass_it(tmp_path):
    frame = cycles().assign(burn=lambda f: np.select([f.Fn > 160, f.Fn > 140], BURN[:2], BURN[2]))
    blank = frame.index[frame.burn == "none"][0]
    frame.loc[blank, ["Fn", "vib", "coolant"]] = None
    study = make_study(tmp_path, frame, learned=False)
    _, remarks = learn(study, method="classic")
    assert f"values are missing in 1 cycle ({frame.cycle[blank]})" in " ".join(remarks)
    said = [study.model().diagnose(GOOD | {"Fn": force}) for force in (135, 142, 150, 156, 170)]
    assert [each.verdict for each in said] == ["ok", *["check"] * 4]
    assert said[1].reason == "check: no fired rule says that burn is ok"


def test_a_loggers_error_code_among_the_learning_cycles_does_not_widen_the_range(tmp_path):
    frame = cycles()
    frame.loc[[3, 4], "Fn"] = -9999, 99999
    study = make_study(tmp_path, frame, learned=False)
    assert "Fn -9999 in cycle 0003, Fn 99999 in cycle 0004" in " ".join(learn(study)[1])
    verdicts = [study.model().diagnose(GOOD | {"Fn": force}).verdict for force in (-9999, -1700, 100)]
    assert verdicts == ["check", "check", "ok"]


def test_a_rule_copied_with_its_weight_must_say_whether_it_binds(study, rule_file, run):
    with_rules(study, "START slight 4\nSTART none 4\nIF Fn >= 140 THEN burn is severe WEIGHT 20")
    learned, rule = rule_file.read_text(encoding="utf-8"), 'R90 IF Fn >= 90 N THEN burn is "severe"'
    line = learned.count("\n") + 1
    rule_file.write_text(f"{learned}{rule} WEIGHT 0.1\n", encoding="utf-8")
    assert f"line {line}, column {len(rule) + 2}: a new rule" in run("check", study.folder, status=2).err
    assert "move it away" in run("restore", study.folder, 1, status=2).err
    assert with_rules(study, f"{learned}{rule}\n").diagnose(GOOD).verdict == "stop"
    scored = rule_file.read_text(encoding="utf-8") + "IF vib >= 0.4 THEN burn is severe WEIGHT 0.1 EDITED\n"
    rule_file.write_text(scored, encoding="utf-8")
    assert study.snapshot().books["burn"].entries[-1].flags == ["edited"]


def test_a_tolerance_that_was_never_learned_is_not_released_in_silence(tmp_path, run):
    study = make_study(tmp_path, cycles(40), target=True)
    study.set(("targets", "diameter"), {"low": -0.005})
    assert "no version holds yet" in run("release", study.folder, status=2).err
    run("release", study.folder, 1)
    assert "Later changes count once" in run("diagnose", study.folder, tmp_path / "cycles.csv").err
    run("learn", study.folder)
    run("release", study.folder)
    assert "Note" not in run("diagnose", study.folder, tmp_path / "cycles.csv").err


def test_learn_says_why_a_study_can_never_pass_or_never_stop(tmp_path):
    frame = cycles(60).replace({"burn": {"none": ""}})
    study = make_study(tmp_path, frame, target=True, targets={"diameter": (None, None)}, learned=False)
    remarks = " ".join(learn(study)[1])
    assert "no learning cycle of an ok class" in remarks
    assert "`diameter` has no tolerance" in remarks
