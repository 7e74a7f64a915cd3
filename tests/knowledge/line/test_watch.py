import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from knowledge import Draft, InputError, Study
from knowledge.line.watch import Alarm, Watcher, arrivals, watcher
from tests.knowledge.line.line import (
    BURNT,
    GOOD,
    long_log,
    make_recordings_study,
    read,
    record,
    recording,
    samples,
    sheet,
)

TELL = "import json, os, sys; open(sys.argv[1], 'w').write(json.dumps([sys.argv[2:], os.environ['DRSA_REASON']]))"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def watch(line_study, folder, tmp_path, monkeypatch):
    """Watch on a clock of the test's own. A script yields the seconds to let pass; the log is returned."""
    clock = SimpleNamespace(now=0.0)
    for module in (arrivals, watcher):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def watch(script=(1,), study=line_study, **keywords):
        def ticks(*_):
            for seconds in script:
                for _ in range(round(seconds * 10)):
                    clock.now += 0.1
                    yield []

        monkeypatch.setattr(watcher, "ticks", ticks)
        list(Watcher(study, folder, **{"settings": tmp_path / "sheet.csv"} | keywords).run())
        return logged(folder)

    sheet(tmp_path / "sheet.csv", ["p1", "p2", "p3"])
    return watch


def logged(folder, fields=("cycle", "verdict")):
    lines = map(json.loads, (folder / "verdicts.jsonl").read_bytes().splitlines())
    return [" ".join(str(line[field]) for field in fields) for line in lines]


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


def test_a_growing_log_gives_each_cycle_once(watch, folder, tmp_path):
    (tmp_path / "past").mkdir()
    study = make_recordings_study(tmp_path / "past", log=True)

    def script():
        rows = long_log([GOOD, BURNT, GOOD]).splitlines(keepends=True)
        for start in range(0, len(rows), 65):
            with (folder / "log.csv").open("ab") as file:
                file.writelines(rows[start : start + 65])
            yield 0.6
        assert logged(folder) == ["p1 ok", "p2 stop"]
        yield 11

    assert watch(script(), study) == watch(study=study) == ["p1 ok", "p2 stop", "p3 ok"]


def test_a_growing_table_gives_each_row_once(watch, folder, table_study):
    def script():
        for text in ("cycle,Fn,vib,coolant\na,100,0.2,oil\n", "b,178,0.2,oil\n"):
            with (folder / "rows.csv").open("a") as file:
                file.write(text)
            yield 1

    assert watch(script(), table_study, settings=None) == ["a ok", "b stop"]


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


@pytest.mark.parametrize("command", ["", "no-such-program", "{python} 'open", "{python} -c 'print({cycle})'"])
def test_a_command_that_is_unsafe_or_cannot_run_is_refused(command):
    with pytest.raises(InputError, match="--on-stop"):
        Alarm(command.replace("{python}", f'"{sys.executable}"'), print)


def test_a_failed_command_is_told(watch, folder):
    record(folder, [GOOD, BURNT])
    alarm = Alarm(f'"{sys.executable}" -c "exit(7)"', (remarks := []).append)
    assert watch(alarm=alarm) == ["p1 ok", "p2 stop"]
    alarm.close()
    assert remarks == ["the stop command for p2 failed with status 7"]


def test_the_command_runs_on_a_stop_and_no_shell_sees_the_name(line_study, folder, tmp_path):
    name, told = "a b; $(echo x) {reason}", tmp_path / "told.json"
    command = f'"{sys.executable}" -c "{TELL}" "{told}" {{cycle}} --version={{version}}'
    program = [sys.executable, "-c", "from tui.cli import main; main()", "watch", line_study.folder, folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*program, "--on-stop", command], **pipes) as process:
        try:
            assert any(line.startswith(b"Watching") for line in process.stderr)
            (folder / "night").mkdir()
            (folder / "night" / f"{name}.csv").write_bytes(recording(BURNT))
            line = json.loads(process.stdout.readline())
        finally:
            process.terminate()
        process.communicate()
    assert Path(line["file"]) == Path("night", f"{name}.csv") and logged(folder) == [f"{name} stop"]
    assert json.loads(told.read_text()) == [[name, "--version=1"], line["reason"]]
    assert process.returncode == 0 or sys.platform == "win32"


def test_a_row_that_is_half_written_waits_for_its_line_break(watch, folder, table_study):
    def script():
        for text in ("cycle,vib,coolant,Fn\na,0.2,oil,100\nb,0.2,oil,90\n", "c,0.2,oil,17", "8\n"):
            with (folder / "rows.csv").open("a") as file:
                file.write(text)
            yield 2

    assert watch(script(), table_study, settings=None) == ["a ok", "b ok", "c stop"]


def test_a_file_that_is_rewritten_for_each_part_may_repeat_itself(watch, folder, table_study):
    def script(*forces):
        for force in forces:
            (folder / "latest.csv").write_text(f"Fn,vib,coolant\n{force},0.2,oil\n")
            yield 1

    watch(script(178, 95), table_study, settings=None)
    assert watch(script(178, 178), table_study, settings=None) == ["1 stop", "1 ok", "1 stop"]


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
