import pickle

import numpy as np
import pandas as pd
import pytest

from features.errors import InputError
from features.recordings import describe, learning_table, plan_jobs
from features.recordings.extraction import load_signals
from features.recordings.files import is_recording
from tests.features.recordings.plain import RATE, diagnosed, drafted, ids, signals, write_cycles

MEANS = [signals(number).force.mean() for number in range(1, 7)]


def log(numbers=range(1, 7), samples=200):
    return pd.concat([signals(n, samples).assign(cycle=n, feed=n % 2, grade="ab"[n > 3]) for n in numbers])


def write_sensors(folder):
    folder.mkdir()
    for name, step in (("force", 1), ("vib", 4)):
        rows = [signals(number)[name][::step] for number in range(1, 7)]
        np.savetxt(folder / f"{name}.txt", rows, fmt="%.4f", delimiter="\t")
    return folder


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "b.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16"),
    "c.txt": lambda frame, path: frame.to_csv(path, index=False, header=False, sep="\t"),
    "d.parquet": lambda frame, path: frame.to_parquet(path),
    "e.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "f.csv": lambda frame, path: frame.assign(
        stamp=pd.date_range("2025-01-01 23:59:59", periods=len(frame), freq="10ms"), remark="ok"
    ).to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples(tmp_path, name):
    WRITERS[name](signals(1), tmp_path / name)
    recipe = drafted(tmp_path, channels=["force", "vib"])
    channels = load_signals(recipe, tmp_path.parent, name.split(".")[0]).channels
    assert pd.DataFrame({key: each.values for key, each in channels.items()}).equals(signals(1))


@pytest.mark.parametrize("rows", [slice(0, 50), slice(0, None, 4)])
def test_channels_of_different_rates_share_a_file(tmp_path, rows):
    frame = signals(1)
    frame.assign(vib=frame.vib[rows]).to_csv(tmp_path / "a.csv", index=False)
    recipe = drafted(tmp_path, rates={"force": 100, "vib": 25})
    vib = load_signals(recipe, tmp_path.parent, "a").channels["vib"]
    assert vib.duration == 2
    assert list(vib.values) == list(frame.vib[rows])


def test_folders_become_a_column_and_part_of_the_id(tmp_path):
    for label in ("good", "bad"):
        write_cycles(tmp_path / "in" / label, 2)
    for name in ("README.txt", "LICENSE", ".hidden.csv", "~$c1.xlsx", "c3.csv.tmp"):
        (tmp_path / "in" / "good" / name).write_text("x")
    recipe = drafted(tmp_path / "in", folder_column="state")
    table = learning_table(recipe, tmp_path).table
    assert ids(table) == ["bad/c1", "bad/c2", "good/c1", "good/c2"]
    assert list(table.text("state")) == ["bad", "bad", "good", "good"]
    for path in ("", "in", "in/bad", "in/bad/../bad/c1.csv"):
        assert ids(diagnosed(recipe, [tmp_path / path]))[0] == "bad/c1"


def test_learning_enters_the_folders_that_diagnose_enters(tmp_path):
    write_cycles(tmp_path / "in" / "lost+found", 1)
    write_cycles(tmp_path / "in" / "march", 1)
    (tmp_path / "in" / "april").symlink_to(write_cycles(tmp_path / "archive", 1))
    (tmp_path / "in" / "latest").symlink_to("march")
    (tmp_path / "in" / "latest.csv").symlink_to("march/c1.csv")
    (tmp_path / "in" / "may.csv").symlink_to("lost+found/c1.csv")
    (tmp_path / "in" / "march" / "up").symlink_to(tmp_path)
    write_cycles(tmp_path / "another line", 1)
    assert ids(describe(drafted(tmp_path / "in"), tmp_path)) == ["april/c1", "march/c1", "may"]


def test_a_new_file_has_one_id_whether_it_or_a_folder_around_it_is_named(tmp_path):
    recipe = drafted(write_cycles(tmp_path / "in", 1))
    write_cycles(tmp_path / "new" / "monday", 1)
    for path in ("new", "new/monday", "new/monday/c1.csv"):
        assert ids(diagnosed(recipe, [tmp_path / path])) == ["c1"]


def test_ids_are_unique_and_in_natural_order(tmp_path):
    recipe = drafted(write_cycles(tmp_path / "in", 10))
    assert ids(diagnosed(recipe, [tmp_path / "in", tmp_path / "in/c1.csv"]))[-2:] == ["c9", "c10"]
    days = [write_cycles(tmp_path / day, 1) for day in ("mon", "tue")]
    signals(1).to_parquet(tmp_path / "mon/c1.parquet")
    assert len(set(ids(diagnosed(recipe, [*days, tmp_path / "in/c1.csv"])))) == 4


def test_a_long_log_may_be_split_in_the_middle_of_a_cycle(tmp_path):
    (tmp_path / "in").mkdir()
    log()[:500].to_csv(tmp_path / "in/log9.csv", index=False)
    log()[500:].to_parquet(tmp_path / "in/log10.parquet", index=False)
    recipe = drafted(tmp_path / "in", settings=["feed"])
    assert (recipe.layout, recipe.cycle_key, list(recipe.channels)) == (
        "long-log",
        ["cycle"],
        ["force", "vib"],
    )
    table = learning_table(recipe, tmp_path).table
    assert ids(table) == list("123456")
    assert table.numbers("force_mean") == pytest.approx(MEANS)
    assert list(table.numbers("feed")) == [1, 0, 1, 0, 1, 0]
    assert "".join(table.text("grade")) == "aaabbb"


def test_a_long_log_is_cut_into_bounded_jobs(tmp_path):
    log(samples=45_000).to_parquet(tmp_path / "log.parquet", index=False)
    recipe = drafted(tmp_path / "log.parquet")
    assert [len(job.cycles) for job in plan_jobs(recipe, [tmp_path])] == [3, 3]
    table = diagnosed(recipe, [tmp_path], wanted=["force_mean"])
    assert table.numbers("force_mean")[4] == signals(5, 45_000).force.to_numpy().mean()


def test_a_key_of_several_columns_without_a_header(tmp_path):
    frame = log().assign(cycle=lambda rows: (rows.cycle - 1) % 3, grade=lambda rows: (rows.grade == "b") + 1)
    frame.to_csv(tmp_path / "log.csv", index=False, header=False)
    (tmp_path / "sheet.csv").write_text("grade,cycle,Ra\n2,0,0.5\n1,0,0.4\n")
    names = list(frame.columns)
    recipe = drafted(tmp_path, channels=names, cycle_key=["grade", "cycle"], sheet=tmp_path / "sheet.csv")
    table = learning_table(recipe, tmp_path.parent).table
    assert ids(table) == ["1/0", "1/1", "1/2", "2/0", "2/1", "2/2"]
    assert list(table.text("Ra")) == ["0.4", "", "", "0.5", "", ""]


def test_a_counter_that_restarts_in_each_file(tmp_path):
    for day in ("mon", "tue"):
        log([1, 2]).to_csv(tmp_path / f"{day}.csv", index=False)
    assert ids(describe(drafted(tmp_path), tmp_path.parent)) == ["mon/1", "mon/2", "tue/1", "tue/2"]
    table = diagnosed(drafted(tmp_path, cycle_key=["cycle"]), [tmp_path])
    assert (ids(table), list(table.errors)) == (["1", "2"], [0, 1])
    assert "comes back later" in table.errors[0]


def test_a_broken_row_spoils_one_cycle_of_a_log(tmp_path):
    lines = log().to_csv(index=False).splitlines()
    lines[300] = "1.5,2"
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    recipe = drafted(tmp_path)
    table = diagnosed(recipe, [tmp_path])
    assert (ids(table), list(table.errors), list(recipe.channels)) == (list("123456"), [1], ["force", "vib"])
    assert "row 301" in table.errors[1]


def test_a_file_for_each_sensor(tmp_path):
    folder = write_sensors(tmp_path / "rig")
    (folder / "profile.txt").write_text("".join(f"{n}\t{n % 2}\n" for n in range(20, 26)))
    assert list(drafted(folder).channels) == ["force", "vib"]
    recipe = drafted(folder, sheet="profile.txt", sheet_columns=["a", "b"], rates={"": RATE, "vib": 25})
    table = learning_table(recipe, tmp_path).table
    assert table.numbers("force_mean") == pytest.approx(MEANS)
    assert (ids(table)[0], list(table.numbers("a"))) == ("rig/1", list(range(20, 26)))
    assert ids(diagnosed(recipe, sorted(folder.glob("[fv]*")))) == ids(table)
    (folder / "profile.txt").write_text("1\t2\n" * 5)
    with pytest.raises(InputError, match="5 rows for 6 cycles"):
        learning_table(recipe, tmp_path)


@pytest.mark.parametrize("row", ["", "1.5\t2", "\t".join(["x"] + ["1"] * 199)])
def test_a_bad_row_of_one_sensor_shifts_no_later_cycle(tmp_path, row):
    folder = write_sensors(tmp_path / "rig")
    recipe = drafted(folder)
    lines = (folder / "force.txt").read_text().splitlines()
    lines[2] = row
    (folder / "force.txt").write_text("\n".join(lines) + "\n")
    table = diagnosed(recipe, [folder])
    assert table.numbers("force_mean") == pytest.approx([*MEANS[:2], np.nan, *MEANS[3:]], nan_ok=True)
    assert "force.txt" in table.notes[2, "force_mean"]


def test_sensor_files_may_have_a_header_and_ids(tmp_path):
    for name in ("force", "vib"):
        rows = pd.DataFrame([signals(number)[name] for number in (1, 2, 3)], index=["p", "q", "r"])
        rows.add_prefix("s").to_csv(tmp_path / f"{name}.csv", index_label="cycle")
    table = diagnosed(drafted(tmp_path), [tmp_path])
    assert [name[-1] for name in ids(table)] == ["p", "q", "r"]
    assert table.numbers("force_mean") == pytest.approx(MEANS[:3])


@pytest.mark.parametrize("layout", ["file-per-cycle", "long-log", "file-per-sensor"])
def test_features_are_identical_alone_and_in_a_batch(tmp_path, layout):
    batch = tmp_path / "batch"
    if layout == "long-log":
        batch.mkdir()
        log().to_csv(batch / "log.csv", index=False)
    else:
        (write_sensors if layout == "file-per-sensor" else write_cycles)(batch)
    (tmp_path / "alone").mkdir()
    for path in batch.glob("c4.csv" if layout == "file-per-cycle" else "*"):
        lines = path.read_text().splitlines(keepends=True)
        kept = {"long-log": lines[:1] + lines[601:801], "file-per-sensor": lines[3:4]}.get(layout, lines)
        (tmp_path / "alone" / path.name).write_text("".join(kept))
    recipe = drafted(batch)
    learned = learning_table(recipe, tmp_path)
    alone = diagnosed(recipe, [tmp_path / "alone"], learned.baseline)
    assert recipe.layout == layout
    assert all(alone.numbers(name)[0] == learned.table.numbers(name)[3] for name in recipe.inputs())


def test_a_job_travels_and_its_key_follows_its_file(tmp_path):
    recipe = drafted(write_cycles(tmp_path / "in", 2))
    before = list(plan_jobs(recipe, [tmp_path / "in"]))
    signals(9, 210).to_csv(tmp_path / "in/c2.csv", index=False)
    after = list(plan_jobs(recipe, [tmp_path / "in"]))
    assert [a.key == b.key for a, b in zip(before, after, strict=True)] == [True, False]
    assert len(pickle.dumps(before[0])) < 5000


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("new.csv", "Force,VIB\n1,2\n3,4\n", True),
        ("empty.csv", "", True),
        ("broken.parquet", "PAR1", True),
        ("other_sensors.csv", "a,b\n1,2\n3,4\n", True),
        ("features.csv", "force_mean,vib_std\n1,2\n", False),
        ("sheet.csv", "part,Ra\np1,2\np2,3\n", False),
        ("new.csv.part", "force,vib\n1,2\n", False),
    ],
)
def test_what_counts_as_a_recording(tmp_path, name, text, expected):
    recipe = drafted(write_cycles(tmp_path / "in", 1))
    (tmp_path / name).write_text(text)
    assert is_recording(recipe, tmp_path / name) == expected


def test_progress_is_reported_and_can_cancel(tmp_path):
    recipe, seen = drafted(write_cycles(tmp_path / "in")), []
    learning_table(recipe, tmp_path, progress=lambda done, total: seen.append((done, total)))
    assert seen == [(done, 6) for done in range(1, 7)]
    with pytest.raises(ZeroDivisionError):
        learning_table(recipe, tmp_path, progress=lambda done, total: done / 0)


@pytest.mark.parametrize("rows", ["1,2,\n3,4,\n", "1,2\n3,4\n"])
def test_a_log_without_a_usable_row_is_an_error_row(tmp_path, rows):
    log().to_csv(tmp_path / "log.csv", index=False)
    recipe = drafted(tmp_path)
    (tmp_path / "log.csv").write_text("force,vib,cycle\n" + rows)
    assert "log.csv" in diagnosed(recipe, [tmp_path]).errors[0]
