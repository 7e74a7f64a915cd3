"""A historian's export has a row for each tag and time."""

import numpy as np
import pandas as pd
import pytest

from features.errors import InputError
from features.recordings.files import is_recording
from tests.features.recordings.plain import (
    diagnosed,
    drafted,
    ids,
    learned,
    logged,
    rates,
    samples_of,
    stamps,
)

SIGNALS = logged()[["Fn", "vib"]].to_dict("list")


def export(frame=None):
    frame = logged() if frame is None else frame
    rows = frame.melt("time", var_name="Tag", value_name="Value").sort_values("time", kind="stable")
    return rows.assign(time=stamps(rows.time)).rename(columns={"time": "Timestamp"}).reset_index(drop=True)


def unsynchronised(rows):
    return rows.assign(Timestamp=rows.Timestamp + pd.to_timedelta((rows.Tag == "vib") * 300, unit="us"))


EXPORTS = {
    "plain": lambda rows: rows,
    "by tag": lambda rows: rows.sort_values("Tag", kind="stable")[["Tag", "Timestamp", "Value"]],
    "newest first": lambda rows: rows[::-1],
    "unsynchronised": unsynchronised,
    "other names": lambda rows: rows.set_axis(["Zeit", "Größe", "Ist"], axis=1),
    "respelled": lambda rows: rows.assign(Tag=rows.Tag.where(rows.index < 500, rows.Tag.str.upper())),
    "influx": lambda rows: rows.set_axis(["_time", "_field", "_value"], axis=1).assign(_measurement="line"),
    "unix ms": lambda rows: rows.assign(Timestamp=(rows.Timestamp - pd.Timestamp(0)) // pd.Timedelta("1ms")),
    "american": lambda rows: rows.assign(Timestamp=rows.Timestamp.dt.strftime("%m/%d/%Y %I:%M:%S.%f %p")),
    "date, time and milliseconds": lambda rows: pd.DataFrame(
        {
            "Date": rows.Timestamp.dt.strftime("%m/%d/%Y"),
            "Time": rows.Timestamp.dt.strftime("%H:%M:%S"),
            "Millitm": rows.Timestamp.dt.microsecond // 1000,
            "Tagname": rows.Tag,
            "Status": "",
            "Value": rows.Value,
        }
    ),
    "more columns": lambda rows: rows.assign(
        Quality=192, id=(rows.Tag == "Fn") + 1, Description=rows.Tag + " sensor", Row=rows.index
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tag_is_a_channel(tmp_path, name):
    EXPORTS[name](export()).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, rates={})
    assert rates(recipe) == {"Fn": 1000, "vib": 1000}
    assert samples_of(recipe, tmp_path) == SIGNALS
    assert is_recording(recipe, tmp_path / "a.csv")


@pytest.mark.parametrize(
    "write",
    [
        lambda rows, path: rows.to_parquet(path / "a.parquet"),
        lambda rows, path: rows.to_csv(path / "a.csv", index=False, sep=";", decimal=","),
        lambda rows, path: rows.to_csv(path / "a.csv", index=False, header=False),
    ],
)
def test_an_export_in_other_formats(tmp_path, write):
    write(export(), tmp_path)
    assert samples_of(drafted(tmp_path, rates={}), tmp_path) == SIGNALS


def test_an_export_to_the_minute_through_midnight(tmp_path):
    rows = export(logged().assign(time=60 * (np.arange(400) + 900))).sort_values("Tag", kind="stable")
    rows.to_csv(tmp_path / "a.csv", index=False, date_format="%d/%m/%Y %H:%M")
    recipe = drafted(tmp_path, rates={})
    assert rates(recipe) == pytest.approx({"Fn": 1 / 60, "vib": 1 / 60}, rel=1e-5)
    assert samples_of(recipe, tmp_path) == SIGNALS


@pytest.mark.parametrize("label", [{"name": "run 7"}, {"step": np.repeat(["rough", "fine"], 200)}])
def test_one_sensor_beside_a_label_is_no_export(tmp_path, label):
    logged()[["time", "Fn"]].assign(**label).to_csv(tmp_path / "a.csv", index=False)
    assert drafted(tmp_path).tags is None


@pytest.mark.parametrize(
    ("good", "bad"), [("Good", "Bad"), ("GoodLocalOverride", "Uncertain"), (192, 0), (0, 24)]
)
def test_a_value_of_bad_quality_is_never_used(tmp_path, good, bad):
    def write(path, count):
        rows = export().assign(Quality=good)
        spoilt = rows.index[rows.Tag == "Fn"][100 : 100 + count]
        rows.loc[spoilt, ["Value", "Quality"]] = -9999, bad
        path.parent.mkdir(exist_ok=True)
        rows.to_csv(path, index=False)

    for name, count in {"old/a": 0, "old/b": 0, "old/c": 1, "new/few": 3, "new/many": 90}.items():
        write(tmp_path / f"{name}.csv", count)
    recipe, found = learned(tmp_path / "old")
    table = diagnosed(recipe, [tmp_path / "new"], found.baseline)
    assert table.numbers("Fn_min") == pytest.approx([min(SIGNALS["Fn"]), np.nan], nan_ok=True)
    assert all("bad quality" in table.notes[row, "Fn_mean"] for row in (0, 1))
    assert np.isfinite(table.numbers("vib_mean")).all()


def test_a_complaint_in_the_place_of_a_value(tmp_path):
    rows = export().astype({"Value": object})
    rows.loc[10, "Value"] = "I/O Timeout"
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert samples_of(drafted(tmp_path, rates={}), tmp_path)["Fn"][4:6] == [SIGNALS["Fn"][4]] * 2


DAMAGE = {
    "has a gap in time": lambda rows: rows.drop(rows.index[rows.Tag == "Fn"][100:150]),
    "has no column `Fn": lambda rows: rows[rows.Tag != "Fn"],
    "cut short": lambda rows: rows.drop(rows.index[rows.Tag == "Fn"][200:]),
    "kN": lambda rows: rows.assign(Unit=rows.Unit.replace("N", "kN")),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_tag_loses_its_features_alone(tmp_path, reason):
    rows = export().assign(Unit=lambda rows: rows.Tag.map({"Fn": "N", "vib": "g"}))
    rows.to_csv(tmp_path / "a.csv", index=False)
    recipe, found = learned(tmp_path)
    DAMAGE[reason](rows).to_csv(tmp_path / "a.csv", index=False)
    table = diagnosed(recipe, [tmp_path], found.baseline)
    assert reason in table.notes[0, "Fn_mean"]
    assert np.isfinite(table.numbers("vib_mean")[0])


def test_a_broken_row_of_an_export_is_an_error(tmp_path):
    text = export().to_csv(index=False)
    (tmp_path / "a.csv").write_text(text)
    recipe = drafted(tmp_path, rates={})
    (tmp_path / "a.csv").write_text(text + "2026-03-02 06:0")
    assert "row 802" in diagnosed(recipe, [tmp_path]).errors[0]


def plant(parts=range(1, 7)):
    """A day's export: force at 1,000 Hz, oil at 100 Hz, and the part, step and feed when they change."""
    frame = pd.concat([logged(part) for part in parts], ignore_index=True)
    place, part = frame.index % 400, np.repeat(parts, 400)
    frame = frame.assign(
        time=(frame.index + 400 * parts[0]) / 1000,
        vib=frame.vib[::10],
        PartID=pd.Series([f"P{each}" for each in part]).where(place == 0),
        Step=pd.Series(place).map({0: "Rough", 300: "Fine"}),
        FeedSP=pd.Series(np.where(part < 3, 5, 7)).where((place == 0) & np.isin(part, [1, 3])),
    )
    return export(frame).dropna()


def test_a_day_s_export_is_cut_by_a_tag_and_values_hold_from_file_to_file(tmp_path):
    plant([1, 2, 3, 4]).to_csv(tmp_path / "morning.csv", index=False)
    recipe = drafted(tmp_path, rates={})
    plant([5, 6]).to_csv(tmp_path / "afternoon.csv", index=False)
    assert (recipe.cycle_key, recipe.on_change) == (["PartID"], False)
    assert rates(recipe) == {"Fn": 1000, "vib": 100, "Step": 1000, "FeedSP": 1000}
    table = diagnosed(recipe, [tmp_path])
    assert (ids(table), table.errors, table.notes) == ([f"P{part}" for part in range(1, 7)], {}, {})
    assert list(table.numbers("FeedSP_mean")) == [5, 5, 7, 7, 7, 7]
    assert table.numbers("Fn_fine_mean") == pytest.approx(
        [logged(part).Fn[300:].mean() for part in range(1, 7)]
    )


def test_a_tag_that_most_cycles_lack_gets_no_rate(tmp_path):
    rows = plant()
    is_late = rows.Timestamp >= stamps([2.4])[0]
    rows[(rows.Tag != "vib") | is_late].to_csv(tmp_path / "a.csv", index=False)
    assert drafted(tmp_path, rates={}).unrated == ["vib"]


def test_two_machines_in_one_export_stay_apart(tmp_path):
    rows = pd.concat([export(logged(part)).assign(part=part) for part in (1, 2)])
    rows.sort_values("Timestamp", kind="stable").to_csv(tmp_path / "a.csv", index=False)
    table = learned(tmp_path)[1].table
    assert table.numbers("Fn_mean") == pytest.approx([logged(part).Fn.mean() for part in (1, 2)])


def test_tags_that_are_written_on_change_hold(tmp_path):
    frame = logged()
    written = np.random.default_rng(0).random((400, 2)) < 0.5
    written[[0, -1]] = True
    frame[["Fn", "vib"]] = frame[["Fn", "vib"]].where(written)
    export(frame).dropna().to_csv(tmp_path / "a.csv", index=False)
    assert samples_of(drafted(tmp_path, rates={}), tmp_path) == frame[["Fn", "vib"]].ffill().to_dict("list")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S %Z", "%Y-%m-%dT%H:%M:%S%z"])
def test_the_hour_that_repeats_in_autumn_mixes_no_cycles(tmp_path, form):
    frame = pd.concat([logged(part, 60)[["Fn"]] for part in range(1, 17)], ignore_index=True)
    frame.insert(0, "part", pd.Series(frame.index // 60 + 1).where(frame.index % 60 == 0))
    times = pd.date_range("2026-10-25 01:35", periods=len(frame), freq="10s", tz="Europe/Berlin")
    rows = frame.set_axis(times.strftime(form)).rename_axis(index="Time", columns="Tag").stack().dropna()
    rows.rename("Value").to_csv(tmp_path / "a.csv", float_format="%g")
    table = learned(tmp_path, cycle_key=["part"])[1].table
    assert not table.errors
    assert table.numbers("Fn_mean") == pytest.approx(
        frame.Fn.to_numpy().reshape(16, 60).mean(axis=1), abs=1e-3
    )


def two_machines(shift=0):
    first, second = export(), export(logged(2))
    second["Timestamp"] += pd.Timedelta(shift, "us")
    return pd.concat([first.assign(machine="G4"), second.assign(machine="G5")]).sort_values("Timestamp")


@pytest.mark.parametrize("shift", [0, 300])
def test_series_that_a_further_column_tells_apart_are_never_merged(tmp_path, shift):
    export().assign(machine="G4").to_csv(tmp_path / "a.csv", index=False)
    of_one = drafted(tmp_path, rates={})
    two_machines(shift).to_csv(tmp_path / "a.csv", index=False)
    assert "`machine` tells several series" in diagnosed(of_one, [tmp_path]).errors[0]
    samples = samples_of(drafted(tmp_path, rates={}), tmp_path)
    assert (samples["G4_Fn"], samples["G5_Fn"]) == (SIGNALS["Fn"], logged(2).Fn.tolist())


def test_tags_in_one_cell_name_the_channels(tmp_path):
    rows = export().assign(name="grind", Tag=lambda rows: "machine=G4,sensor=" + rows.Tag)
    rows.rename(columns={"Tag": "tags"}).to_csv(tmp_path / "a.csv", index=False)
    assert samples_of(drafted(tmp_path, rates={}), tmp_path) == SIGNALS


@pytest.mark.parametrize("machines", [("G4", "G5"), (4, 5)])
def test_two_machines_in_the_rows_of_one_recording_are_not_merged_either(tmp_path, machines):
    rows = pd.concat([logged(number).assign(machine=name) for number, name in enumerate(machines, 1)])
    rows.sort_values("time", kind="stable").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="--cycle-key"):
        drafted(tmp_path)
    table = learned(tmp_path, cycle_key=["file", "machine"], units={"time": "s"})[1].table
    assert table.numbers("Fn_mean") == pytest.approx([logged(1).Fn.mean(), logged(2).Fn.mean()])


def test_a_coarse_signal_or_a_flag_under_a_coarse_clock_is_no_series(tmp_path):
    frame = logged(samples=4000).assign(time=np.arange(4000) // 4, vib=lambda frame: frame.vib.round(1))
    frame.assign(flag=np.where(frame.Fn > 11, "high", "fine")).to_csv(tmp_path / "a.csv", index=False)
    assert list(drafted(tmp_path).channels) == ["Fn", "vib"]
