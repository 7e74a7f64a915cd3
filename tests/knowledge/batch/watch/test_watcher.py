import errno
import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from features.tables import ReadOptions
from knowledge import Draft, InputError, Study
from knowledge.batch import online
from knowledge.batch.journal import open_log
from knowledge.batch.online import Watcher
from knowledge.batch.runner import Reader
from tests.knowledge.batch.line import (
    BURNT,
    GOOD,
    logged,
    long_log,
    make_recordings_study,
    read,
    record,
    recording,
    samples,
    sheet,
)
from tests.knowledge.lives.test_machines import BURN, drawings, made, make

IDLE = {
    "state": "watching",
    "version": 1,
    "last_cycle": None,
    "backlog": 0,
    "backlog_seconds": 0,
    "commands_unfinished": 0,
    "commands_failed": 0,
    "notices": {},
    "troubles": [],
    "time": "",
    "pid": os.getpid(),
}


@pytest.fixture(scope="module")
def log_study(tmp_path_factory):
    return make_recordings_study(tmp_path_factory.mktemp("long-log"), log=True)


def test_tolerances_that_vanish_stay_in_use(follow, folder, tmp_path):
    drawings("P1").to_csv(file := tmp_path / "drawings.csv", index=False)
    past = made(100, 0, ["M1"]).drop(columns=["burn", "machine"])
    study = make(tmp_path, past, targets={"dia": (None, None)}, per=("article",), tolerances=file)
    drawings("P1").assign(dia_low=19.987, dia_high=19.989).to_csv(file, index=False)

    def script():
        yield 1
        file.unlink()
        yield 1
        (folder / "log.csv").write_text("article,Fn,Ft\nP1,104,51.6\n")
        yield 3

    assert [line.split()[-1] for line in follow(script(), study=study)] == ["stop"]


def test_a_half_typed_study_toml_keeps_no_cycle_from_its_verdict(run, tmp_path):
    study = make(tmp_path, made(100, 0, ["M1"])[["Fn", "burn"]], decisions=BURN)
    (study.folder / "study.toml").write_text("[decisions")
    assert len(read(run("diagnose", study.folder, tmp_path / "past.csv").out)) == 100


def test_a_restart_neither_skips_nor_repeats(watch, folder, run, line_study, tmp_path):
    record(folder, [GOOD, BURNT])
    assert watch() == ["p1 ok", "p2 stop"]
    (folder / "p3.csv").write_bytes(recording(GOOD))
    os.utime(folder / "p1.csv", (1, 1))
    assert watch() == watch() == ["p1 ok", "p2 stop", "p3 ok"]
    batch = read(run("diagnose", line_study.folder, folder, "--settings", tmp_path / "sheet.csv").out)
    assert logged(folder, ["reason"]) == batch["reason"].tolist()


@pytest.mark.parametrize("lost", [1, 40])
def test_a_line_that_a_crash_cut_short_is_made_whole(watch, folder, lost):
    record(folder, [GOOD, BURNT])
    watch()
    log = folder / "verdicts.jsonl"
    log.write_bytes(log.read_bytes()[:-lost])
    (folder / "p3.csv").write_bytes(recording(GOOD))
    assert watch() == ["p1 ok", "p2 stop", "p3 ok"]


def test_a_writer_that_pauses_gets_one_line_and_holds_up_no_other(watch, folder):
    def script():
        (folder / "p1.csv").write_bytes(recording(BURNT)[:900])
        (folder / "p2.csv").write_bytes(recording(GOOD))
        (folder / "p3.csv.tmp").write_bytes(recording(GOOD))
        yield 5
        (folder / "p1.csv").write_bytes(recording(BURNT))
        yield 12

    assert watch(script()) == ["p2 ok", "p1 stop"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs file leases")
def test_a_file_is_not_judged_while_its_logger_has_it_open(watch, folder):
    def script():
        *start, end = recording(GOOD).splitlines(keepends=True)
        with (folder / "p1.csv").open("wb", buffering=0) as file:
            yield 30
            file.write(b"".join(start))
            yield 5
            assert logged(folder) == []
            file.write(end)
        yield 0.8

    assert watch(script()) == ["p1 ok"]


def test_a_broken_file_is_an_error_in_the_end_and_a_new_content_a_new_cycle(watch, folder):
    def script():
        (folder / "p1.csv").write_bytes(b"\0\1\2")
        yield 11
        for force in (GOOD, BURNT):
            (folder / "p1.csv").write_bytes(recording(force))
            yield 1

    assert watch(script()) == ["p1 error", "p1 ok", "p1 stop"]


def test_a_cycle_waits_for_its_row_in_the_sheet(watch, folder, tmp_path):
    def script():
        record(folder, [GOOD, BURNT, GOOD])
        yield 3
        assert logged(folder) == []
        sheet(tmp_path / "late.csv", ["p1", "p2"])
        yield 0.2
        assert logged(folder) == ["p1 ok", "p2 stop"]
        yield 8

    assert watch(script(), settings=tmp_path / "late.csv") == ["p1 ok", "p2 stop", "p3 check"]


def test_a_newly_released_version_is_picked_up(watch, folder, line_study, tmp_path):
    study = Study(shutil.copytree(line_study.folder, tmp_path / "copy"))
    study.release()

    def script():
        draft = Draft(Study(study.folder))
        draft.add('IF force_mean >= 1 THEN burn is "severe"')
        draft.save()
        (folder / "p1.csv").write_bytes(recording(GOOD))
        yield 1
        Study(study.folder).release()
        (folder / "p2.csv").write_bytes(recording(GOOD))
        yield 1

    assert watch(script(), study) == ["p1 ok", "p2 stop"]
    assert logged(folder, ["version"]) == ["1", "2"]


def test_a_half_typed_rule_does_not_end_the_watch(watch, folder, line_study, tmp_path):
    study, remarks = Study(shutil.copytree(line_study.folder, tmp_path / "copy")), []

    def script():
        (study.folder / "rules" / "burn.rules").write_text("IF force_mean >=")
        record(folder, [BURNT])
        yield 2

    assert watch(script(), study, remark=remarks.append) == ["p1 stop"]
    assert len(remarks) == 1 and "burn.rules" in remarks[0]


def test_a_growing_log_gives_each_cycle_once(watch, folder, log_study):
    def script():
        rows = long_log([GOOD, BURNT, GOOD]).splitlines(keepends=True)
        for start in range(0, len(rows), 65):
            with (folder / "log.csv").open("ab") as file:
                file.writelines(rows[start : start + 65])
            yield 0.6
        assert logged(folder) == ["p1 ok", "p2 stop"]
        yield 11

    assert watch(script(), log_study) == watch(study=log_study) == ["p1 ok", "p2 stop", "p3 ok"]


def test_what_can_never_work_is_refused_at_the_start(watch, folder, tmp_path, line_study):
    (tmp_path / "no-ids.csv").write_text("feed,speed\n2,3\n")
    with pytest.raises(InputError, match="no column `cycle`"):
        watch(settings=tmp_path / "no-ids.csv")
    (tmp_path / "other.jsonl").write_text('{"cycle": "a"}')
    with pytest.raises(InputError, match="no line of `watch`"):
        watch(log=tmp_path / "other.jsonl")
    assert (tmp_path / "other.jsonl").read_text() == '{"cycle": "a"}'

    def second():
        with pytest.raises(InputError, match="another `watch`"):
            next(Watcher(line_study, folder).run())
        yield 0

    watch(second())


def test_a_logger_that_writes_in_bursts_gets_one_line(watch, folder):
    def script():
        lines = recording(BURNT).splitlines(keepends=True)
        for start in range(0, len(lines), 10):
            with (folder / "p1.csv").open("ab") as file:
                file.writelines(lines[start : start + 10])
            yield 0.5
        yield 0.5

    assert watch(script()) == ["p1 stop"]


def test_a_recording_unlike_any_learned_is_never_ok_and_can_still_stop(watch, folder):
    dying = samples(BURNT)
    dying.loc[140:, "force"] -= BURNT
    twice = pd.concat([samples(GOOD), samples(GOOD, 1) + pd.Series({"time [s]": 2, "force": 0})])
    crash = samples(BURNT).assign(force=lambda f: BURNT + 20 * (f.force - BURNT))
    for name, frame in {"p1": dying, "p2": twice, "p3": crash}.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    assert watch() == ["p1 check", "p2 check", "p3 stop"]
    assert "check: the recording is unusual: it lasts 4 s, far longer" in logged(folder, ["reason"])[1]


def status(folder):
    return json.loads((folder / "verdicts.status.json").read_text())


def test_the_status_file_tells_the_version_the_last_cycle_and_the_backlog(watch, folder, line_study):
    def script():
        yield 1
        assert status(folder) | {"time": ""} == IDLE | {"version_digest": line_study.model().digest}
        record(folder, [BURNT])
        (folder / "p2.csv").write_bytes(recording(GOOD)[:900])
        (folder / "verdicts.status.json").unlink()
        yield 4
        now = status(folder)
        assert (now["last_cycle"]["cycle"], now["last_cycle"]["verdict"], now["backlog"]) == ("p1", "stop", 1)
        assert now["backlog_seconds"] > 2

    watch(script())
    assert status(folder)["state"] == "ended"
    watch([0.1])
    assert status(folder)["last_cycle"]["cycle"] == "p1"


def test_a_folder_that_cannot_be_listed_holds_up_no_other(watch, folder, monkeypatch):
    listdir, remarks = os.listdir, []

    def refusing(path):
        if Path(path).name in ("lost+found", "a-private"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return listdir(path)

    for name in ("lost+found", "a-private"):
        (folder / name).mkdir()
    record(folder, [BURNT])
    monkeypatch.setattr(os, "listdir", refusing)  # permissions don't bind a test that runs as root
    assert watch([3], remark=remarks.append) == ["p1 stop"]
    assert len(remarks) == 1 and "a-private can't be listed" in remarks[0]
    assert status(folder)["troubles"] == [f"{folder / 'a-private'} can't be listed: Permission denied."]


@pytest.mark.skipif(sys.platform == "win32", reason="a folder with an open file can't be removed")
def test_a_replaced_folder_gets_a_new_log_that_no_second_watch_shares(watch, folder, line_study, monkeypatch):
    monkeypatch.setattr(online, "RETRY_SECONDS", 0)

    def replace_folder():
        shutil.rmtree(folder)
        record(folder, [BURNT])

    def first_is_quicker():
        yield 1
        replace_folder()
        yield 0.1
        yield 1
        with pytest.raises(InputError, match="another `watch`"):
            next(Watcher(line_study, folder).run())

    assert watch(first_is_quicker()) == ["p1 stop"]

    def second_is_quicker():
        yield 1
        replace_folder()
        with open_log(folder / "verdicts.jsonl", Reader(line_study.model(), ReadOptions())):
            yield 0.1
            yield 1

    with pytest.raises(InputError, match="another `watch`"):
        watch(script := second_is_quicker())
    script.close()
    assert logged(folder) == []


def test_the_cycles_of_a_long_log_keep_their_order(watch, folder, tmp_path, log_study):
    def script():
        sheet(tmp_path / "sheet.csv", ["p2", "p3"])
        (folder / "log.csv").write_bytes(long_log([GOOD, BURNT, GOOD]))
        yield 2
        assert logged(folder) == []
        sheet(tmp_path / "sheet.csv", ["p1", "p2", "p3"])
        yield 10

    assert watch(script(), log_study) == ["p1 ok", "p2 stop", "p3 ok"]


def test_parts_that_interleave_in_a_long_log_are_judged_whole(watch, folder, log_study):
    def script():
        header, *rows = long_log([GOOD, BURNT]).splitlines(keepends=True)
        mixed = [header, *(row for pair in zip(rows[:200], rows[200:], strict=True) for row in pair)]
        for start, stop in ((0, 391), (391, 401)):
            with (folder / "log.csv").open("ab") as file:
                file.writelines(mixed[start:stop])
            yield 2
        assert logged(folder) == []
        yield 9

    assert watch(script(), log_study) == ["p1 ok", "p2 stop"]


def test_a_link_to_the_latest_recording_is_no_second_cycle(watch, folder, run, line_study):
    (record(folder, [BURNT]) / "latest.csv").symlink_to("p1.csv")
    assert watch() == ["p1 stop"]
    (folder / "loop.csv").symlink_to("loop.csv")
    rows = read(run("diagnose", line_study.folder, folder).out)
    assert (rows["cycle"] + " " + rows["verdict"]).tolist() == ["loop.csv error", "p1 stop"]
