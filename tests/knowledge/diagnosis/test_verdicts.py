import math
import re
import shutil

import numpy as np
import pytest

from features.tables import Table
from knowledge import Draft, Study, learn
from knowledge.diagnosis.advice import similar_cycles, what_would_clear
from knowledge.workflows.create.plan import DecisionPlan
from tests.shop import BURN, cycles, make_study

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
        ({"vib": None}, "check", "vib is missing"),
        ({"Fn": math.nan}, "check", "Fn is missing"),
        ({"Fn": -30}, "check", "Fn -30 N is far outside the learned"),
        ({"vib": 0}, "check", "vib is next to 0, as from a dead sensor"),
        ({"coolant": "water"}, "check", "coolant is water, which no learning cycle had"),
        ({"Fn": "broken"}, "error", "`Fn`"),
        ({"Fn": math.inf}, "error", "`Fn`"),
    ],
)
def test_not_knowing_is_never_ok(both, change, verdict, says):
    diagnosis = both.model().diagnose(GOOD | change)
    assert diagnosis.verdict == verdict and says in diagnosis.reason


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
    verdicts = rows(model, cycles(600, seed=5))
    assert ((verdicts.verdict == "stop") == (verdicts.diameter > -0.008)).all()
    near = verdicts[verdicts.verdict == "check"]
    assert len(near) and near.diameter.between(-0.009, -0.008).all()
    assert near.reason.str.contains("chance of being out of tolerance").all()
    assert (verdicts.diameter_low < verdicts.diameter).all() and (
        verdicts.diameter < verdicts.diameter_high
    ).all()


def test_a_cycle_that_no_rule_covers_is_checked(study):
    model = with_rules(study, "START slight 5\nSTART none 5\nIF Fn <= 90 THEN burn is none WEIGHT 1")
    assert model.diagnose({"Fn": 85}).verdict == "ok"
    assert model.diagnose({"Fn": 95}).reason == "check: no rule for burn covers this cycle"


def test_the_chance_of_a_stop_class_gives_check_from_twenty_per_cent(study):
    text = "START slight -9\nSTART none 9\nIF Fn <= 120 THEN burn is none WEIGHT {}"
    assert (
        with_rules(study, text.format(1.3)).diagnose(GOOD).reason == "check: 21 % chance that burn is severe"
    )
    assert with_rules(study, text.format(1.5)).diagnose(GOOD).verdict == "ok"


def test_sure_rules_that_contradict_each_other_give_check(tmp_path):
    frame = cycles().assign(vib=lambda f: f.Fn / 400)
    text = """START slight 3\nSTART none 0
        IF Fn <= 120 THEN burn is none WEIGHT 9
        IF vib >= 0.38 THEN burn is slight or worse WEIGHT 1"""
    model = with_rules(make_study(tmp_path, frame), text)
    assert model.diagnose({"Fn": 100, "vib": 0.25}).verdict == "ok"
    assert "contradict each other" in model.diagnose({"Fn": 100, "vib": 0.4}).reason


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


def test_rules_and_predictor_of_one_quantity_check_each_other(tmp_path):
    size = DecisionPlan(("big", "fine"), cut_from="diameter", limits=(-0.005,))
    study = make_study(tmp_path, decisions={"size": size}, targets={"diameter": (None, None)})
    (study.folder / "rules" / "size.rules").write_text("START fine 9\nIF Fn >= 0 THEN size is fine WEIGHT 1")
    model = study.model()
    assert model.diagnose(GOOD | {"burn": "none"}).verdict == "ok"
    reason = model.diagnose(GOOD | {"Fn": 175, "vib": 0.45, "burn": "severe"}).reason
    assert reason.startswith("check: the rules say size is fine, but the predicted diameter of")


def recomputed(text, cycle):
    """The class and verdict, by the exported page alone, as a person would work them out."""
    starts = [0.0] + [float(value) for value in re.findall(r'^START "\w+" (\S+)', text, re.M)]
    points, sure = np.cumsum(starts), np.ones(3, bool)
    warned = praised = False
    for premise, label, side, weight, right in re.findall(
        r'IF (.*) THEN burn is "(\w+)"( or \w+)?  WEIGHT (\S+) +# .*, (\d+) %', text
    ):
        holds = True
        for name, sign, low, high in re.findall(
            r'(\w+) (>=|<=|=|BETWEEN) "?([\w.-]+)"?(?: AND ([\d.]+))?', premise
        ):
            value = cycle[name]
            if sign == "=":
                holds &= value == low
            else:
                holds &= value <= float(low) if sign == "<=" else float(low) <= value <= float(high or "inf")
        if holds:
            rank, ranks = BURN.index(label), np.arange(3)
            allowed = {" or worse": ranks <= rank, " or better": ranks >= rank, "": ranks == rank}[side]
            points = points + float(weight) * allowed
            sure &= allowed | (int(right) < 95)
            warned, praised = warned or (not allowed[2] and int(right) >= 95), praised or allowed[2]
    rank = int(points.round(9).argmax())
    doubt = not praised or warned or not sure.any() or np.exp(points[0]) / np.exp(points).sum() >= 0.2
    return BURN[rank], ("stop", "check", "check" if doubt else "ok")[rank]


@pytest.mark.parametrize("seed", range(4))
def test_a_verdict_recomputed_from_the_exported_text_is_the_programs(tmp_path, run, seed):
    frame = cycles(200, seed).assign(
        Fn=lambda f: (f.Fn + 90 * (f.vib - 0.3) + 15 * (f.coolant == "oil")).round(1)
    )
    study = make_study(tmp_path, frame)
    text, fresh = run("export", study.folder).out, cycles(300, seed + 10)
    verdicts = rows(study.model(), fresh)
    expected = [recomputed(text, cycle) for cycle in fresh.to_dict("records")]
    assert list(zip(verdicts.burn, verdicts.verdict, strict=True)) == expected
    assert set(verdicts.verdict) == {"ok", "check", "stop"}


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
        clearing = what_would_clear(model, snapshot, model.diagnose(cycle))
        assert ({c.attribute: c.value for c in clearing.changes}, clearing.verdict) == (changes, "ok")


def test_a_clearing_of_three_attributes_is_found(study):
    faults = ("Fn >= 150", "vib >= 0.4", "coolant = oil")
    text = "START slight 0\nSTART none 0\nIF Fn >= 0 THEN burn is none WEIGHT 4\n"
    model = with_rules(
        study, text + "\n".join(f"IF {fault} THEN burn is severe WEIGHT 9" for fault in faults)
    )
    clearing = what_would_clear(
        model, study.snapshot(), model.diagnose({"Fn": 161, "vib": 0.45, "coolant": "oil"})
    )
    assert [change.value for change in clearing.changes] == [149.9, 0.399, "emulsion"]


def test_a_learning_cycle_is_most_similar_to_itself(both):
    model, cycle = both.model(), cycles().iloc[17]
    nearest = similar_cycles(model, both.snapshot(), model.diagnose(cycle.to_dict()))[0]
    assert (nearest.cycle, nearest.distance) == (cycle.cycle, 0)
    assert nearest.outcomes == {"burn": cycle.burn, "diameter": cycle.diameter}


def test_starting_values_alone_never_outvote_a_rule_for_a_bad_class(study):
    text = "START slight 4\nSTART none 4\nIF Fn >= 120 THEN burn is severe WEIGHT 1\n"
    assert "says burn is" in with_rules(study, text).diagnose({"Fn": 170}).reason
    model = with_rules(
        study, text + "IF Fn >= 0 THEN burn is none WEIGHT 1\nIF Fn >= 169 THEN burn is severe WEIGHT 1"
    )
    assert [model.diagnose({"Fn": force}).verdict for force in (130, 170)] == ["ok", "check"]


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
    assert "dead sensor" in make_study(tmp_path, frame).model().diagnose(GOOD | {"Fn": 0.02}).reason


def test_classic_rules_that_lost_a_bad_class_to_a_blank_row_do_not_pass_it(tmp_path):
    frame = cycles().assign(burn=lambda f: np.select([f.Fn > 160, f.Fn > 140], BURN[:2], BURN[2]))
    blank = frame.index[frame.burn == "none"][0]
    frame.loc[blank, ["Fn", "vib", "coolant"]] = None
    study = make_study(tmp_path, frame, learned=False)
    _, remarks = learn(study, method="classic")
    assert f"values are missing in 1 cycle ({frame.cycle[blank]})" in " ".join(remarks)
    found = study.model().diagnose(GOOD | {"Fn": 150})
    assert found.reason == "check: no fired rule excludes that burn is slight"
    assert study.model().diagnose(GOOD).verdict == "ok"


def test_a_loggers_error_code_among_the_learning_cycles_does_not_widen_the_range(tmp_path):
    frame = cycles()
    frame.loc[[3, 4], "Fn"] = -9999, 99999
    study = make_study(tmp_path, frame, learned=False)
    assert "Fn -9999 in cycle 0003, Fn 99999 in cycle 0004" in " ".join(learn(study)[1])
    verdicts = [study.model().diagnose(GOOD | {"Fn": force}).verdict for force in (-9999, -1700, 100)]
    assert verdicts == ["check", "check", "ok"]


def test_a_rule_copied_with_its_weight_must_say_whether_it_binds(study, rule_file, run):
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
