"""TDMS and LVM files: scales, offsets, units of time, and a header for each segment."""

import numpy as np
import pytest
from nptdms import ChannelObject, GroupObject, TdmsWriter

from features.errors import InputError
from features.recordings.extraction import load_signals
from tests.features.recordings.plain import diagnosed, drafted, ids, learned, logged, rates, samples_of

FORCE = logged().Fn.to_numpy()
NOON = np.datetime64("2026-03-02T12:00:00", "us")


def wave(name="Fn", values=FORCE, group="g", **properties):
    return ChannelObject(group, name, values, {"wf_increment": 0.001} | properties)


def write_tdms(folder, *segments, name="a.tdms"):
    with TdmsWriter(folder / name) as writer:
        for segment in segments:
            writer.write_segment(segment)
    return folder


def scale(kind, **more):
    return {"NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": kind, **more}


@pytest.mark.parametrize(
    ("step", "unit", "rate"), [(0.1, "ms", 10_000), (1.0, "ms", 1000), (20.0, "µs", 50_000), (0.5, "Hz", "?")]
)
def test_the_step_is_in_the_unit_of_the_x_axis(tmp_path, step, unit, rate):
    write_tdms(tmp_path, [wave(wf_increment=step, wf_xunit_string=unit)])
    assert rates(drafted(tmp_path, rates={})) == {"Fn": rate}


def test_a_scale_is_applied_unless_it_has_been(tmp_path):
    linear = scale("Linear", **{"NI_Scale[0]_Linear_Slope": 2.0, "NI_Scale[0]_Linear_Y_Intercept": 5.0})
    write_tdms(tmp_path, [wave(**linear), wave("done", **scale("Reciprocal", NI_Scaling_Status="scaled"))])
    found = samples_of(drafted(tmp_path, rates={}), tmp_path)
    assert found == {"Fn": list(2 * FORCE + 5), "done": list(FORCE)}


def later(seconds):
    return NOON + np.timedelta64(round(seconds * 1e6), "us")


BAD_TDMS = {
    "can't be applied": [[wave(**scale("Reciprocal"))]],
    "raw counts": [[GroupObject("g", scale("Map Ranges")), wave()]],
    "changes its wf_increment": [[wave()], [wave(wf_increment=0.01)], [wave()]],
    "changes its unit_string": [[wave(unit_string="N")], [wave(unit_string="kN")]],
    "begins 5 s after": [[wave(wf_start_time=NOON)], [wave(wf_start_time=later(5))]],
    "begins 1.6 s after": [[wave(wf_start_offset=start)] for start in (0.0, 0.4, 2.0)],
}


@pytest.mark.parametrize("reason", BAD_TDMS)
def test_a_tdms_channel_that_would_be_misread_is_refused(tmp_path, reason):
    recipe = drafted(write_tdms(tmp_path, [wave()]), rates={})
    write_tdms(tmp_path, *BAD_TDMS[reason])
    assert reason in diagnosed(recipe, [tmp_path]).errors[0]
    with pytest.raises(InputError, match=reason):
        drafted(tmp_path, rates={})


def test_tdms_segments_that_follow_on_are_joined(tmp_path):
    segments = (
        [wave(wf_start_time=later(0.4 * place)), wave("b", wf_start_time=NOON)] for place in range(30)
    )
    recipe = drafted(write_tdms(tmp_path, *segments), rates={})
    channels = load_signals(recipe, tmp_path.parent, "a").channels
    assert [(each.start, each.duration) for each in channels.values()] == [
        pytest.approx((0, 12), abs=1e-5)
    ] * 2


@pytest.mark.parametrize(
    "start",
    [
        {"wf_start_offset": 0.1},
        {"wf_start_offset": 100.0, "wf_increment": 1.0, "wf_xunit_string": "ms"},
        {"wf_start_time": later(0.1)},
    ],
)
def test_a_channel_that_starts_later_is_aligned_with_the_phases(tmp_path, start):
    steps = wave("step", np.repeat([1, 2], [200, 300]), wf_start_time=NOON)
    window = {"channel": "Fn", "statistic": "mean", "window": [0, 0.2]}
    table = learned(write_tdms(tmp_path, [steps, wave(**start)]), {"features": {"early": window}})[1].table
    assert table.numbers("Fn_step1_mean")[0] == pytest.approx(FORCE[:100].mean())
    assert table.numbers("Fn_step2_mean")[0] == pytest.approx(FORCE[100:].mean())
    assert "does not cover" in table.notes[0, "early"]


def test_a_clock_serves_its_own_group(tmp_path):
    def group(name, channel, time):
        clock = ChannelObject(name, "Time", time, {"unit_string": "s"})
        return [clock, ChannelObject(name, channel, FORCE[: len(time)])]

    slow, fast = group("slow", "P", np.arange(100) / 100), group("fast", "Fn", np.arange(400) / 400)
    assert rates(drafted(write_tdms(tmp_path, [*slow, fast[1]]), rates={})) == {"P": 100, "Fn": "?"}
    recipe, found = learned(write_tdms(tmp_path, slow + fast))
    assert (rates(recipe), found.remarks) == ({"P": 100, "Fn": 400}, [])
    write_tdms(tmp_path, fast + group("slow", "P", np.delete(np.arange(110), range(50, 60)) / 100))
    table = diagnosed(recipe, [tmp_path])
    assert "a gap in time" in table.notes[0, "P_mean"]
    assert np.isfinite(table.numbers("Fn_mean")[0])


def test_a_channel_of_time_stamps_is_a_clock_whatever_its_name(tmp_path):
    stamps = ChannelObject("g", "PC", np.array([later(at / 100) for at in range(400)]))
    write_tdms(tmp_path, [stamps, ChannelObject("g", "Fn", FORCE), ChannelObject("other", "P", FORCE)])
    assert rates(drafted(tmp_path, rates={})) == {"Fn": 100, "P": "?"}


def test_a_tdms_log_is_cut_by_its_key(tmp_path):
    write_tdms(
        tmp_path, [wave(), wave("part", np.repeat([7, 8], 200)), wave("slow", FORCE[:40], wf_increment=0.01)]
    )
    table = learned(tmp_path, {"channels": {"Fn": {"rate": 1000}, "slow": {"rate": 100}}})[1].table
    assert ids(table) == ["7", "8"]
    assert table.numbers("Fn_mean") == pytest.approx([FORCE[:200].mean(), FORCE[200:].mean()])
    assert "not sampled together" in table.notes[0, "slow_mean"]


def segment(name="Fn", time="10:00:00", x0=0, step=0.001, unit="N", x_unit="", with_x=False, values=FORCE):
    tags = {"Channels": 1, "Samples": len(values), "Date": "2026/03/02", "Time": time, "Y_Unit_Label": unit}
    tags |= {
        "X_Dimension": "Time",
        "X_Unit_Label": x_unit,
        "X0": x0,
        "Delta_X": step,
        "***End_of_Header***": "",
    }
    rows = (f"{f'{x0 + at * step:.6f}' if with_x else ''}\t{value:.4f}\n" for at, value in enumerate(values))
    return (
        "\n"
        + "".join(f"{tag}\t{value}\t\n" for tag, value in tags.items())
        + f"X_Value\t{name}\tComment\n"
        + "".join(rows)
    )


def lvm(*segments):
    return "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\n***End_of_Header***\t\n" + "".join(
        segments
    )


SPECIAL = "***Start_Special***\nPacket_Notes\n12\t34\nChannels\t9\n***End_Special***\n"
TWICE = {
    "time advances": lvm(segment(), segment(time="10:00:00.4")),
    "X0 advances": lvm(segment(), segment(x0=0.4)),
    "both advance": lvm(segment(with_x=True), segment(time="10:00:00.4", x0=0.4, with_x=True)),
    "x begins anew": lvm(segment(with_x=True), segment(time="10:00:00.4", with_x=True)),
    "special blocks": lvm(SPECIAL, segment(), SPECIAL, "Notes\tsecond\n", segment(x0=0.4), SPECIAL),
    "milliseconds": lvm(
        segment(step=1, x_unit="ms", with_x=True), segment(step=1, x_unit="ms", x0=400, with_x=True)
    ),
    "decimal comma": lvm(segment(with_x=True), segment(x0=0.4, with_x=True)).replace(".", ","),
    "comma separator": lvm(segment(), segment(x0=0.4)).replace("\t", ",").replace("Tab", "Comma"),
}


@pytest.mark.parametrize("name", TWICE)
def test_lvm_segments_that_follow_on_are_joined(tmp_path, name):
    (tmp_path / "a.lvm").write_text(TWICE[name], newline="\r\n")
    recipe, found = learned(tmp_path)
    assert (rates(recipe), found.table.text(recipe.stamp)[0]) == ({"Fn": 1000}, "2026-03-02T10:00:00.000")
    assert samples_of(recipe, tmp_path) == {"Fn": [*FORCE, *FORCE]}


def test_each_lvm_segment_has_its_own_channels(tmp_path):
    (tmp_path / "a.lvm").write_text(
        lvm(segment(), segment("P\\2C total", unit="W", step=0.01, values=FORCE[:40]))
    )
    recipe = drafted(tmp_path, rates={})
    assert (rates(recipe), recipe.column("P_total")) == ({"Fn": 1000, "P_total": 100}, "P, total [W]")
    assert samples_of(recipe, tmp_path) == {"Fn": list(FORCE), "P_total": list(FORCE[:40])}


BAD_LVM = {
    "changes its rate": lvm(segment(), segment(time="10:00:00.4", step=0.01)),
    "changes its unit": lvm(segment(), segment(x0=0.4, unit="kN")),
    "begins 5 s after": lvm(segment(), segment(time="10:00:05")),
    "begins 2 s after": lvm(segment(), segment(x0=2)),
    "has a gap": lvm(segment(values=np.where(np.arange(400) == 9, np.nan, FORCE))),
    "`ERR` is not a number": lvm(segment(), "\tERR\n"),
    "cut short": lvm(segment())[:-5],
    "is damaged": lvm(segment(step="fast")),
    "no LVM file": "Fn\n1\n2\n",
}


@pytest.mark.parametrize("reason", BAD_LVM)
def test_an_lvm_file_that_would_be_misread_is_refused(tmp_path, reason):
    (tmp_path / "a.lvm").write_text(lvm(segment()))
    recipe = drafted(tmp_path, rates={})
    (tmp_path / "a.lvm").write_text(BAD_LVM[reason])
    assert reason in diagnosed(recipe, [tmp_path]).errors[0]
