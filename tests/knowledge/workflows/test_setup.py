"""Changing a study's setup, and the sensors behind its columns."""

import pytest

from knowledge import Study
from knowledge.base.errors import ConflictError, InputError
from knowledge.data.attributes import sensors_by_name
from knowledge.settings.sections import Target
from knowledge.workflows.add import add
from knowledge.workflows.create.plan import DecisionPlan
from knowledge.workflows.labels import Label
from knowledge.workflows.learn import current_state, learn
from knowledge.workflows.roles import Use, cut_use, target_use
from knowledge.workflows.select.sensors import list_sensors
from knowledge.workflows.setup import StudySetup
from tests.shop import BURN, cycles, make_study


@pytest.fixture
def study(tmp_path):
    frame = cycles(48).assign(shift=["early", "late"] * 24, minute=range(100, 148))
    roles = {"diameter": "measured", "shift": "ignored", "minute": "ignored"}
    return make_study(tmp_path, frame, learned=False, roles=roles, preferences={"Fn": "cost", "vib": "cost"})


def setup_of(study):
    return StudySetup(study, current_state(study).snapshot)


def changed(study, **uses):
    setup = setup_of(study)
    for column, use in uses.items():
        setup.assign([column], use)
    setup.checked().write(study)
    return study.settings()


def test_only_what_changed_is_rewritten_and_comments_stay(study):
    path = study.folder / "study.toml"
    path.write_text(path.read_text().replace('classes = ["severe",', 'classes = [\n"severe", # blue\n'))
    before = path.read_text().splitlines()
    settings = changed(study, burn=Use("decision", DecisionPlan(BURN, marks={"slight": "stop"})))
    assert settings.decisions["burn"].verdicts == ("stop", "stop", "ok")
    pairs = [pair for pair in zip(before, path.read_text().splitlines(), strict=True) if pair[0] != pair[1]]
    assert [new.split(" = ")[0] for _, new in pairs] == ["stop", "check"]
    assert all(old.split("#")[1] == new.split("#")[1] for old, new in pairs)


@pytest.mark.parametrize(
    "role", ["feature", "setting", "measured", "id", "group", "runs", "time", "life", "whole life"]
)
def test_each_role_reads_back_as_it_was_given_and_can_be_taken_away(study, role):
    column = "minute" if role in ("id", "time") else "shift"
    inputs = study.settings().inputs
    changed(study, **{column: Use(role)})
    assert setup_of(study).uses[column].role == role
    settings = changed(study, **{column: Use("ignored")})
    assert settings.inputs == inputs and settings.data.bookkeeping == ("wheel",)


def test_an_input_that_goes_leaves_the_lists_that_name_it(study):
    study.set(("decisions", "burn"), {"attributes": ["Fn", "vib"], "pinned": ["vib"]})
    burn = changed(study, vib=Use("measured")).decisions["burn"]
    assert (burn.attributes, burn.pinned) == (("Fn",), ())


def test_a_renamed_decision_keeps_its_corrections_and_its_target(study):
    changed(study, diameter=cut_use("diameter", "size", "big, fine", "-0.005", "above"))
    changed(study, diameter=target_use("-0,025", "0"))
    Label.corrected(current_state(study).snapshot.problems["size"], "0003", "big").write(study)
    settings = changed(study, diameter=cut_use("diameter", "fit", "big, fine", "-0.006", "above"))
    assert list(settings.decisions) == ["burn", "fit"] and settings.corrections[0].decision == "fit"
    assert (
        settings.decisions["fit"].limits == (-0.006,) and settings.targets["diameter"].band == "-0.025 to 0"
    )
    settings = changed(study, diameter=Use("ignored"))
    assert list(settings.decisions) == ["burn"] and not settings.targets and not settings.corrections


def test_machines_part_numbers_and_their_drawings_come_and_go(study, tmp_path):
    drawings = tmp_path / "drawings.csv"
    drawings.write_text("coolant,diameter_low,diameter_high\noil,-0.02,0\nemulsion,-0.03,0\n")
    by_drawing = Use("target", target=Target(), drawings=drawings)
    data = changed(study, wheel=Use("machine"), coolant=Use("part number"), diameter=by_drawing).data
    assert (data.per, data.machine, data.tolerances) == (("wheel", "coolant"), "wheel", "../drawings.csv")
    data = changed(study, wheel=Use("group"), coolant=Use("setting"), diameter=target_use("", "0")).data
    assert (data.per, data.machine, data.tolerances) == ((), None, None)


def test_a_change_that_would_break_the_study_or_an_experts_rule_is_not_written(study):
    (study.folder / "rules").mkdir()
    (study.folder / "rules" / "burn.rules").write_text("IF vib >= 0.49 THEN burn is slight or worse\n")
    learn(study, method="classic")
    text = (study.folder / "study.toml").read_text()
    for uses, complaint in [
        ({"vib": Use("ignored")}, "your rule R"),
        ({"shift": Use("time")}, "early"),
    ]:
        with pytest.raises(InputError, match=complaint):
            changed(study, **uses)
    assert (study.folder / "study.toml").read_text() == text


def test_someone_elses_change_stays(study):
    setup = setup_of(study)
    setup.assign(["vib"], Use("ignored"))
    study.set(("verdict",), {"escape_rate": 0.02})
    with pytest.raises(ConflictError):
        setup.checked().write(study)
    assert study.settings().verdict.escape_rate == 0.02


def test_names_suggest_sensors():
    expected = {
        "PS1_mean": "PS1",
        "PS1_phase2_std": "PS1",
        "PS10_mean": "PS10",
        "spindle_power_max [W]": "spindle_power",
        "spindle_vib_rms": "spindle_vib",
        "mean AE": "AE",
        "wheel_variant": "wheel_variant",
    }
    assert sensors_by_name(expected) == expected


def test_a_sensor_is_spare_only_if_no_formula_and_no_target_needs_it(study):
    def spare(*used):
        return [sensor.name for sensor in list_sensors(study.settings(), "burn") if sensor.is_spare(used)]

    study.set(("columns", "rough"), {"formula": "vib / Fn"})
    assert (spare("Fn"), spare("rough")) == (["vib", "coolant"], ["coolant"])
    study.set(("targets", "diameter"), {"attributes": ["vib"]})
    assert spare("Fn") == ["coolant"]


def test_a_life_gets_its_counter_as_in_a_new_study(tmp_path):
    frame = cycles(48).assign(since=list(range(1, 13)) * 4)
    study = make_study(tmp_path, frame, learned=False, roles={"diameter": "measured"})
    data = changed(study, since=Use("life")).data
    assert (data.life, data.counter) == ("since", "since")
    assert changed(study, since=Use("ignored")).data.counter is None


def test_a_target_that_is_named_later_has_the_unit_of_its_table(tmp_path):
    frame = cycles(48).astype(str)
    frame.loc[-1] = ["mm" if name == "diameter" else "" for name in frame]
    study = make_study(tmp_path, frame.sort_index(), learned=False, roles={"diameter": "ignored"})
    study.set(("columns",), {"diameter": None})
    study.set(("targets", "diameter"), {"high": 0})
    assert current_state(study).snapshot.settings.unit("diameter") == "mm"
    study.set(("targets",), {"diameter": None})
    assert changed(study, diameter=target_use("", "0")).unit("diameter") == "mm"


def test_a_study_of_good_cycles_takes_a_later_size_s_unit_from_the_lab(tmp_path, run):
    frame, lab = cycles(48), tmp_path / "lab.csv"
    frame.drop(columns=["burn", "diameter"]).to_csv(tmp_path / "good.csv", index=False)
    run("init", tmp_path / "s", "--data", tmp_path / "good.csv", "--id", "cycle")
    study = Study(tmp_path / "s")
    study.set(("targets", "diameter"), {"high": 0})
    frame[["cycle", "diameter"]].to_csv(lab, header=["cycle", "diameter [mm]"], index=False)
    add(study, [lab])
    assert current_state(study).snapshot.settings.unit("diameter") == "mm"
    lab.write_text(lab.read_text().replace("[mm]", "[um]"))
    with pytest.raises(InputError, match="the unit is um"):
        add(study, [lab], replace_labels=True)


def test_a_new_limit_of_zero_is_told(study):
    changed(study, shift=Use("setting"), diameter=target_use("", "0.01"))
    setup = setup_of(study)
    setup.assign(["diameter"], Use("target", target=Target(by="shift", tolerances={"late": {"high": 0}})))
    assert any(line.endswith("→ high 0") for line in setup.checked().lines)
