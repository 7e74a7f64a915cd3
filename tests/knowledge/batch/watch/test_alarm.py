import json
import sys
import time

import pytest

from knowledge import InputError
from knowledge.batch import alarm
from knowledge.batch.alarm import FIELDS, Alarm

PYTHON = f'"{sys.executable}" -S -c'
ROWS = "cycle,Fn,vib,coolant\na,100,0.2,oil\nb,178,0.2,oil\nc,100,0.2,water\nd,x,0.2,oil\n"


@pytest.mark.parametrize("command", ["", "no-such-program", "{python} 'open", "{python} -c 'print({cycle})'"])
def test_a_command_that_is_unsafe_or_cannot_run_is_refused(command):
    with pytest.raises(InputError, match="--on-stop"):
        Alarm(command.replace("{python}", f'"{sys.executable}"'))


@pytest.mark.parametrize(("also_on", "cycles"), [([], "b"), (["check", "error"], "bcd")])
def test_a_failed_command_is_in_the_log(watch, folder, table_study, also_on, cycles, monkeypatch):
    monkeypatch.setattr(alarm, "_SECONDS_AT_THE_END", 120)
    (folder / "rows.csv").write_text(ROWS)
    failing, remarks = Alarm(f"{PYTHON} \"print('no link'); raise SystemExit(7)\"", also_on), []
    lines = watch(study=table_study, settings=None, alarm=failing, remark=remarks.append)
    assert sorted(lines[4:]) == [f"{cycle} None" for cycle in cycles]
    event = json.loads((folder / "verdicts.jsonl").read_text().splitlines()[-1])
    assert (event["event"], event["status"], event["output"]) == ("command_failed", 7, "no link")
    assert "the stop command for b failed with status 7" in remarks
    assert watch(study=table_study, settings=None) == lines


def test_commands_that_hang_make_way_and_a_stop_goes_first(monkeypatch, tmp_path):
    monkeypatch.setattr(alarm, "MOST_RUNNING", 1)
    monkeypatch.setattr(alarm, "SECONDS_WHEN_CROWDED", 0)
    code = "import sys, time; time.sleep(0 if sys.argv[1] == 'last' else 600)"
    hanging, outcomes = Alarm(f'{PYTHON} "{code}" {{cycle}}', ["check"]), []
    hanging.open(tmp_path / "log.jsonl", None)
    for cycle, verdict in {"first": "stop", "last": "check", "urgent": "stop"}.items():
        hanging.sound([dict.fromkeys(FIELDS, "") | {"cycle": cycle, "verdict": verdict}])
    assert hanging.unfinished == 3
    while hanging.unfinished:
        outcomes += hanging.outcomes()
        time.sleep(0.01)
    assert [(each.values["cycle"], each.failure[:9]) for each in outcomes] == [
        ("first", "was ended"),
        ("urgent", "was ended"),
        ("last", ""),
    ]


def test_commands_that_wait_their_turn_outlast_a_crash(follow, folder, tmp_path, monkeypatch):
    def crash():
        yield 1
        raise KeyboardInterrupt

    command = (
        f'{PYTHON} "import sys; open(sys.argv[1], \'a\').write(sys.argv[2])" "{tmp_path / "ran"}" {{cycle}}'
    )
    (folder / "rows.csv").write_text(ROWS + "e,179,0.2,oil\n")
    monkeypatch.setattr(alarm, "MOST_RUNNING", 0)
    with pytest.raises(KeyboardInterrupt):
        follow(crash(), alarm=Alarm(command))
    monkeypatch.setattr(alarm, "MOST_RUNNING", 1)
    monkeypatch.setattr(alarm, "_SECONDS_AT_THE_END", 120)
    for _ in range(2):
        assert len(follow(alarm=Alarm(command))) == 5 and (tmp_path / "ran").read_text() == "be"
