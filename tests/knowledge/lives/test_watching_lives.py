import json
import shutil

import pytest

from knowledge import Study, learn
from knowledge.batch import folder as folder_source
from knowledge.batch.actions import Action, Inbox
from knowledge.batch.online import Watcher
from tests.knowledge.batch.line import NotingAlarm
from tests.knowledge.lives.wheels import OUTCOMES, diagnosed, gauged, wheels


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def watch(study, folder, monkeypatch):
    """Each step of a script is followed by a few ticks. The log's lines of cycles are returned."""

    def watch(script=(None,), study=study, **keywords):
        ticks = ([folder / "rows.csv"] for _ in script for _ in range(3))
        monkeypatch.setattr(folder_source, "ticks", lambda *_: ticks)
        list(Watcher(study, folder, **keywords).run())
        lines = map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines())
        return [line for line in lines if "event" not in line]

    return watch


def append(path, frame):
    frame.to_csv(path, mode="a", header=not path.exists(), index=False)


def test_restarts_and_crashes_change_nothing_and_the_command_runs_once(
    watch, study, model, folder, run, tmp_path
):
    new, log, alarm = gauged(wheels(1, seed=3)), folder / "verdicts.jsonl", NotingAlarm()
    for piece in (new[:7], new[7:20], new[20:-1], new[-1:]):
        append(folder / "rows.csv", piece)
        lines = watch(alarm=alarm, joined={"w3-0": 0})
        if len(lines) == 20:
            log.write_text("".join(log.read_text().splitlines(keepends=True)[:12]) + '{"cycle": "p3')
    assert [line["reason"] for line in lines] == diagnosed(model, new, tmp_path).reason.tolist()
    assert len(alarm.sounded) == 1
    assert lines[-1]["held"]
    assert f"of {len(new)} cycles measured" in run("score", study.folder, log, folder / "rows.csv").out


def test_a_stop_outlasts_a_new_version_until_it_is_cleared(watch, study, life, folder, run, tmp_path):
    study = Study(shutil.copytree(study.folder.parent, tmp_path / "copy") / "study")
    life = life.drop(columns="minute")
    append(folder / "rows.csv", life)
    watch(study=study)
    learn(study)
    append(folder / "rows.csv", life[:12])
    last = watch(study=study)[-1]
    assert (last["version"], last["age"], last["cause"]) == (2, len(life) + 12, "an earlier stop holds")
    run("clear", folder, "w1-0")
    watch(study=study)
    append(folder / "rows.csv", life[12:13])
    assert watch(study=study)[-1]["verdict"] != "stop"


@pytest.mark.parametrize("filled_in", [False, True])
def test_a_measurement_that_comes_later_corrects_the_next_cycles(watch, model, folder, tmp_path, filled_in):
    new, lab = gauged(wheels(1, seed=5)[:9].assign(size=3.0), every=2), tmp_path / "lab.csv"
    unmeasured = new.assign(size=None)
    new.loc[4:, "size"] = None

    def script():
        append(folder / "rows.csv", unmeasured[:4])
        yield
        new[:4].to_csv(folder / "rows.csv" if filled_in else lab, index=False)
        yield
        append(folder / "rows.csv", unmeasured[4:])
        yield

    alone = diagnosed(model, new.drop(columns=OUTCOMES[1:]), tmp_path)["size"].tolist()
    at_once = diagnosed(model, new, tmp_path)["size"].tolist()
    assert [line["size"] for line in watch(script(), measurements=lab)] == alone[:4] + at_once[4:] != alone


def test_mondays_measurements_never_reach_tuesdays_parts(watch, study, folder, run, tmp_path):
    monday, tuesday = (wheels(1, seed)[:6].drop(columns=OUTCOMES).assign(part=range(6)) for seed in (5, 6))
    lab = tmp_path / "lab.csv"
    monday[["part"]].assign(size=30.0).to_csv(lab, index=False)
    append(folder / "monday.csv", monday)
    watch(measurements=lab)
    append(folder / "tuesday.csv", tuesday)
    lines = watch(measurements=lab)
    assert ["the gauge reads" in line["reason"] for line in lines] == [True] * 6 + [False] * 6
    assert "6 measurements" in run("diagnose", study.folder, folder, "--measurements", lab).err


def test_a_dressing_and_a_measurement_count_after_a_restart(watch, life, folder, run):
    append(folder / "rows.csv", life[:9])
    before = watch()[-1]
    for part in life.part[6:9]:
        Inbox(folder / "verdicts.jsonl").put(Action(event="measured", cycle=part, values={"size": 2.0}))
    append(folder / "rows.csv", life[9:10])
    assert watch()[-1]["size"] > before["size"] + 0.5
    run("clear", folder, "w1-0", "--dressed", "--by", "Anna")
    watch()
    append(folder / "rows.csv", life[:1].assign(part="again", minute=999))
    assert watch()[-1]["age"] == 1
