import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter

from features.recordings import Baseline, learning_table
from tests.features.recordings.plain import RATE, diagnosed, drafted, signals


def timed(number):
    frame = signals(number, 400)
    return frame.assign(**{"time [s]": frame.index / RATE}).rename(columns={"force": "force [N]"})


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    for number in range(1, 9):
        timed(number).to_csv(folder / f"c{number}.csv", index=False)
    recipe = drafted(folder, {"formulas": {"crest": "vib_max / vib_std"}})
    baseline = learning_table(recipe, folder.parent).baseline
    return recipe, Baseline.model_validate_json(baseline.model_dump_json())


def judged(learned, folder, text, **options):
    """A damaged cycle, and after it a whole one that must not suffer."""
    (folder / "a.csv").write_text(text, newline="")
    timed(21).to_csv(folder / "b.csv", index=False)
    table = diagnosed(learned[0], [folder], learned[1], **options)
    assert len(table) == 2
    assert 1 not in {*table.errors, *(row for row, _ in table.notes)}
    return table


CHANNELS = {
    "flat, and was live": lambda vib: 0 * vib,
    "is flat": lambda vib: 1e-4 * vib,
    "flat for 50%": lambda vib: vib.where(vib.index < 200, 0),
    "at the highest value": lambda vib: vib.clip(upper=1),
    "at the lowest value": lambda vib: vib.clip(lower=-1),
    "has a gap": lambda vib: vib.where((vib.index < 100) | (vib.index > 110)),
    "is empty": lambda vib: vib * np.nan,
    "cut short": lambda vib: vib[:150],
    "row 252, column `vib`": lambda vib: vib.astype(object).where(vib.index != 250, "ERR"),
}


@pytest.mark.parametrize("reason", CHANNELS)
def test_a_damaged_channel_loses_its_features_alone(learned, tmp_path, reason):
    frame = timed(20)
    table = judged(learned, tmp_path, frame.assign(vib=CHANNELS[reason](frame.vib)).to_csv(index=False))
    assert all(reason in table.notes[0, name] for name in ("vib_mean", "crest"))
    assert np.isnan(table.numbers("crest")[0])
    assert table.numbers("force_mean")[0] == pytest.approx(200, abs=0.2)


CYCLES = {
    "cut short": lambda frame: frame[:300].to_csv(index=False),
    "cut off": lambda frame: frame.to_csv(index=False)[:-12],
    "a gap in time, from 0.99 to 1.05 s": lambda frame: frame.drop(range(100, 105)).to_csv(index=False),
    "time runs backward": lambda frame: frame.iloc[[*range(200), *range(200)]].to_csv(index=False),
    "sampled at 50 Hz": lambda frame: frame[::2].to_csv(index=False),
    "no rows": lambda frame: "",
    "has no column": lambda frame: frame.add_prefix("x").to_csv(index=False),
}


@pytest.mark.parametrize("reason", CYCLES)
def test_a_damaged_cycle_is_an_error_row(learned, tmp_path, reason):
    table = judged(learned, tmp_path, CYCLES[reason](timed(20)))
    assert reason in table.errors[0]
    assert "a.csv" in table.errors[0]
    assert np.isnan(table.numbers("force_mean")[0])


def test_another_unit_is_not_taken_for_the_recipe_s(learned, tmp_path):
    table = judged(learned, tmp_path, timed(20).to_csv(index=False).replace("[N]", "[kN]"))
    assert "kN" in table.notes[0, "force_mean"]


def test_a_channel_that_no_model_uses_may_be_dead(learned, tmp_path):
    table = judged(learned, tmp_path, timed(20).assign(vib=0).to_csv(index=False), wanted=["force_mean"])
    assert (table.columns, table.errors, table.notes) == (["cycle", "force_mean"], {}, {})


def test_damage_among_the_learning_cycles_sets_no_standard(tmp_path):
    frames = [timed(1)[:100], timed(2).assign(vib=0), *map(timed, range(3, 9))]
    for number, frame in enumerate(frames):
        frame.assign(spare=5).to_csv(tmp_path / f"c{number}.csv", index=False)
    learned = learning_table(drafted(tmp_path), tmp_path.parent)
    assert list(learned.table.errors) == [0]
    assert {(row, name.split("_")[0]) for row, name in learned.table.notes} == {(1, "vib")}
    assert "c0.csv" in learned.remarks[0]
    relaxed = learning_table(drafted(tmp_path, {"min_duration": 0.5}), tmp_path.parent)
    assert not relaxed.table.errors


def test_a_file_of_another_width_is_not_read_by_position(tmp_path):
    signals(1).to_csv(tmp_path / "a.csv", index=False, header=False)
    recipe = drafted(tmp_path)
    signals(1).to_csv(tmp_path / "b.csv", header=False)
    assert "3 columns, not 2" in diagnosed(recipe, [tmp_path]).errors[1]


def test_a_tdms_file_cut_anywhere_is_an_error(tmp_path, caplog):
    path, properties = tmp_path / "a.tdms", {"wf_increment": 0.002, "unit_string": "N"}
    with TdmsWriter(path) as writer:
        for number in (1, 3):
            writer.write_segment([ChannelObject("g", "force", signals(number).force.to_numpy(), properties)])
    recipe, whole = drafted(tmp_path, rates={}), path.read_bytes()
    assert (recipe.channels["force"].rate, recipe.inputs()["force_mean"]) == (500, "N")
    assert diagnosed(recipe, [path]).numbers("force_mean")[0] == pytest.approx(20, abs=0.2)
    second = whole.rindex(b"TDSm")
    for size in (0, 10, 500, second + 5, second + 40, len(whole) - 8):
        path.write_bytes(whole[:size])
        assert "a.tdms" in diagnosed(recipe, [path]).errors[0]
    assert not caplog.records


def test_an_error_code_among_the_samples_is_damage_and_an_impact_is_not(learned, tmp_path):
    frame = timed(20)
    coded = frame.assign(vib=frame.vib.where(frame.index != 250, -32768))
    assert "stray value -32768" in judged(learned, tmp_path, coded.to_csv(index=False)).notes[0, "vib_mean"]
    frame.loc[250:252, "vib"] += [150, -50, 15]
    assert np.isfinite(judged(learned, tmp_path, frame.to_csv(index=False)).numbers("vib_mean")[0])


def test_another_rate_is_seen_in_a_time_column_without_a_unit(tmp_path):
    def write(path, number, rate):
        frame = signals(number, 400)
        path.parent.mkdir(exist_ok=True)
        frame.assign(time=frame.index / rate).to_csv(path, index=False)

    for number in range(1, 7):
        write(tmp_path / "old" / f"c{number}.csv", number, RATE)
    write(tmp_path / "new" / "a.csv", 8, 2 * RATE)
    write(tmp_path / "new" / "b.csv", 9, RATE)
    recipe = drafted(tmp_path / "old", rates={"": RATE})
    table = diagnosed(recipe, [tmp_path / "new"], learning_table(recipe, tmp_path).baseline)
    assert "sampled 2 times as fast" in table.notes[0, "vib_mean"]
    assert {row for row, _ in table.notes} == {0}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".tdms"])
def test_a_cycle_past_the_limit_is_refused(learned, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("features.recordings.formats.stretch.MAX_SAMPLES", 20_000)
    frame, path = signals(1, 20_000), tmp_path / f"a{suffix}"
    if suffix == ".tdms":
        with TdmsWriter(path) as writer:
            writer.write_segment([ChannelObject("g", name, frame[name].to_numpy()) for name in frame])
    else:
        (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path)
    assert "the limit for one cycle" in diagnosed(learned[0], [path]).errors[0]
