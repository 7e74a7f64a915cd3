import subprocess
import sys

import pytest
from pydantic import ValidationError

from features.errors import InputError
from features.recordings import Recipe, describe, learning_table
from tests.features.recordings.plain import drafted, signals, write_cycles

BASE = {"channels": {"force": {"rate": 100, "unit": "N"}}, "presets": ["general"]}


def feature(**keys):
    return {"features": {"x": {"channel": "force", "statistic": "mean"} | keys}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"presets": ["genral"]}, "did you mean `general`"),
        ({"presets": ["plunge-grinding"]}, "no feature can be computed"),
        ({"rate": 3}, "Extra inputs"),
        ({"channels": {"force": {"rate": 0}}}, "greater than 0"),
        ({"layout": "long-log"}, "cycle_key"),
        ({"formulas": {"x": "force_maen * 2"}}, "formulas.x.*did you mean `force_mean`"),
        ({"formulas": {"x": "1 +"}}, "formulas.x: character 4"),
        ({"formulas": {"x": "y", "y": "x"}}, "circle"),
        ({"settings": ["force_mean"]}, "rename"),
        ({"name_pattern": "{a}{b}"}, "between two names"),
        ({"phases": {"curve": "power"}}, "no channel 'power'"),
        (feature(channel="forse"), "did you mean `force`"),
        (feature(statistic="band_power"), "needs band"),
        (feature(phase="fine"), "no phase 'fine'"),
        (feature(window=[2, 1]), "from < to"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValidationError, match=message):
        Recipe.model_validate(BASE | change)


def test_windows_points_and_formulas(tmp_path):
    folder = write_cycles(tmp_path / "in", 1)
    features = feature(window=[0.5, 1])["features"]
    features["y"] = {"channel": "force", "statistic": "sum", "points": [1, 20]}
    features["late"] = {"channel": "force", "statistic": "sum", "points": [1, 201]}
    formulas = {"z": "k * w", "w": "x / y", "lost": "late + 1", "none": "x / (k - 3)"}
    recipe = drafted(folder, {"features": features, "formulas": formulas}, constants={"k": 3})
    table, force = learning_table(recipe, tmp_path).table, signals(1).force
    assert table.numbers("z")[0] == pytest.approx(3 * force[50:100].mean() / force[:20].sum())
    assert "does not cover the window" in table.notes[0, "lost"]
    assert "divides by zero" in table.notes[0, "none"]
    assert Recipe.model_validate(recipe.model_dump(mode="json")) == recipe


def test_a_rate_is_never_assumed(tmp_path):
    folder = write_cycles(tmp_path / "in")
    recipe = drafted(folder, rates={"vib": 50})
    (blank,) = recipe.blanks()
    assert blank.startswith('recordings.channels.force.rate is still "?": fill in the sample rate in Hz')
    assert len(describe(recipe, tmp_path)) == 6
    with pytest.raises(InputError, match=r"channels\.force\.rate"):
        learning_table(recipe, tmp_path)


@pytest.mark.parametrize(
    ("header", "step", "rate"),
    [("Time [s]", 0.004, 250), ("time_ms", 4, 250), ("time", 4, "?"), ("sample", 1, "?")],
)
def test_a_time_column_gives_the_rate_only_with_its_unit(tmp_path, header, step, rate):
    frame = signals(1)
    frame.assign(**{header: frame.index * step}).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, rates={})
    assert recipe.time == header
    assert {name: channel.rate for name, channel in recipe.channels.items()} == {"force": rate, "vib": rate}


def test_what_a_preset_lacks_is_left_blank(tmp_path):
    recipe = drafted(write_cycles(tmp_path / "in"), presets=["plunge-grinding"], channels=["Fn=force", "vib"])
    blanks = " ".join(recipe.blanks())
    assert all(key in blanks for key in ("channels.Ft.column", "constants.vs", "constants.Qw"))
    assert "channels.Fn" not in blanks
    assert recipe.column("Fn") == "force"


def test_short_cycles_get_no_feature_that_they_can_t_have(tmp_path):
    signals(1, samples=3).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, units={"force": "N"})
    assert not learning_table(recipe, tmp_path.parent).table.notes
    assert recipe.inputs()["force_slope"] == "N/s"
    assert "force_kurtosis" not in recipe.inputs()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rates": {"forse": 5}}, "did you mean `force`"),
        ({"rates": {"": -5}}, "greater than 0"),
        ({"channels": ["torque"]}, "no column 'torque'"),
        ({"settings": ["feed"]}, "no column 'feed'"),
        ({"cycle_key": ["part"]}, "no column 'part'"),
        ({"name_pattern": "p{n}"}, "fits no file"),
        ({"layout": "wide"}, "no layout"),
    ],
)
def test_a_draft_refuses_what_does_not_fit(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        drafted(write_cycles(tmp_path / "in", 2), **options)


def test_importing_a_recipe_stays_light():
    heavy = {"scipy", "pywt", "nptdms", "numba"}
    code = f"import sys, features.recordings; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
