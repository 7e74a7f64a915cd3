"""A channel is a signal, a counter, a setpoint, a phase or a time."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from features.recordings import Recipe, learning_table
from tests.features.recordings.plain import diagnosed, drafted, learned, logged, rates

PLACE = np.arange(400)


def cycle(number):
    return logged(number).assign(
        dresser=2 * number + (PLACE > 200) * (number % 3 > 0),
        wheel_hours=(number % 4 + PLACE / 1000).round(3),
        feed=np.where(100 * (number % 4) > PLACE, 5, 2.5),
        speed_setpoint=30,
        position=(PLACE / 50) ** 2,
        spare=0,
        op=np.repeat(["Rough", "Fine", "Spark-out"], [200, 20 * number, 200 - 20 * number]),
        remark=np.where(PLACE == 7, "warning", "ok"),
        part_no=1000 + number,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    for number in range(1, 9):
        cycle(number).rename(columns={"time": "t [s]"}).to_csv(folder / f"c{number}.csv", index=False)
    return folder


def test_each_column_gets_its_kind_and_none_looks_damaged(folder):
    recipe, found = learned(folder)
    assert recipe.time == "t [s]"
    assert {name: recipe.kind(name) for name in recipe.channels} == {
        **dict.fromkeys(["Fn", "vib", "position", "spare"], "signal"),
        **dict.fromkeys(["dresser", "wheel_hours"], "counter"),
        **dict.fromkeys(["feed", "speed_setpoint"], "setpoint"),
        "op": "phase",
    }
    assert recipe.left_out == {"remark": "text", "part_no": "an id"}
    assert recipe.phases.codes == {"rough": "Rough", "fine": "Fine", "sparkout": "Spark-out"}
    assert found.remarks == []
    assert found.table.numbers("dresser_mean") == pytest.approx(
        [cycle(n).dresser.mean() for n in range(1, 9)]
    )
    assert "dresser_kurtosis" not in recipe.inputs()


def test_a_phase_that_fills_most_of_a_cycle_is_not_saturation(folder, tmp_path):
    recipe, found = learned(folder)
    frame = cycle(9).assign(op=np.repeat(["Rough", "Fine", "Spark-out"], [10, 10, 380]))
    frame.rename(columns={"time": "t"}).to_csv(tmp_path / "a.csv", index=False)
    assert diagnosed(recipe, [tmp_path], found.baseline).notes == {}


def test_a_sensor_that_is_dead_in_most_cycles_is_still_a_signal(tmp_path):
    for number in range(1, 7):
        logged(number).assign(vib=lambda frame, n=number: frame.vib if n == 3 else 0).to_csv(
            tmp_path / f"{number}.csv"
        )
    assert drafted(tmp_path).kind("vib") == "signal"


def test_a_channel_can_be_ignored(folder):
    recipe = drafted(folder, ignored=["VIB", "op", "Ra"])
    assert not any(name.startswith("vib") for name in recipe.inputs())
    assert recipe.phases.names == []
    reasons = [recipe.why_unused(name) for name in ("vib", "op", "t", "Ra", "Fn")]
    assert reasons == ["as you asked", "as you asked", "time", None, None]


def test_numbered_steps_are_phases_and_a_phase_may_have_several_codes(tmp_path):
    logged().assign(Step=np.repeat([10, 20, 21, 30], 100)).to_csv(tmp_path / "a.csv", index=False)
    assert drafted(tmp_path).phases.names == ["step10", "step20", "step21", "step30"]
    recipe = drafted(tmp_path, {"phases": {"channel": "Step", "codes": {"fine": [20, 21]}}})
    table = learning_table(recipe, tmp_path.parent).table
    assert table.numbers("Fn_fine_mean")[0] == pytest.approx(logged().Fn[100:300].mean())


def test_a_step_that_only_some_cycles_have_is_no_phase(tmp_path):
    for number in range(1, 5):
        steps = np.repeat(["rough", "dress" if number == 2 else "rough", "fine"], [100, 100, 200])
        logged(number).assign(step=steps).to_csv(tmp_path / f"{number}.csv", index=False)
    assert drafted(tmp_path).phases.names == ["rough", "fine"]


def test_a_counter_in_a_log_is_used_and_a_label_is_not(tmp_path):
    cycles = [logged(n, 40).assign(wafer=n, usage_of_pad=3 * n, scrap=n % 2) for n in range(1, 9)]
    pd.concat(cycles).to_csv(tmp_path / "log.csv", index=False)
    recipe, found = learned(tmp_path, cycle_key=["wafer"], rates={"": 1})
    assert (list(rates(recipe)), recipe.cycle_columns) == (["Fn", "vib", "usage_of_pad"], ["scrap"])
    assert list(found.table.numbers("usage_of_pad_mean")) == list(range(3, 27, 3))


def test_a_channel_of_the_kind_time_is_the_clock_and_never_an_input():
    fields = {"channels": {"Fn": {"rate": 10}, "tick": {"kind": "time"}}, "presets": ["general"]}
    recipe = Recipe.model_validate(fields)
    assert (recipe.clock, recipe.blanks()) == ("tick", [])
    assert not any(name.startswith("tick") for name in recipe.inputs())
    with pytest.raises(ValidationError, match="is a time"):
        Recipe.model_validate(fields | {"features": {"x": {"channel": "tick", "statistic": "mean"}}})
