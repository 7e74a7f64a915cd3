import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from knowledge import Study
from knowledge.study.sources import read_learning_data
from tests.shop import cycles, make_study

DECISION = ("--decision", "burn=severe,slight,none")


@pytest.fixture
def init(run, tmp_path):
    def init(*options, frame=None, text=None, status=0):
        data = tmp_path / "cycles.csv"
        data.write_text(text or (cycles() if frame is None else frame).to_csv(index=False), encoding="utf-8")
        return run("init", tmp_path / "study", "--data", data, *options, status=status)

    return init


def test_init_says_what_it_took_each_column_for(init, tmp_path):
    frame = cycles().assign(
        machine=4,
        fold=np.arange(120) % 5,
        remark=[f"note {n % 90}" for n in range(120)],
        spare=None,
        day=["1.3.2026", "2.3.2026"] * 60,
    )
    said = init(*DECISION, "--group", "wheel", "--target", "diameter=-0.025:0", frame=frame).out
    assert "Id: cycle" in said and "must bring: Fn, vib, coolant\n" in said
    assert (
        "machine (constant), fold (an identifier), remark (free text), spare (empty), day (a date or time)"
        in said
    )
    assert "severe (stop), slight (check), none (ok)" in said
    bad = (frame.burn == "severe") | (frame.diameter > 0) | (frame.diameter < -0.025)
    assert f"{round(100 * bad.mean())} % stop" in said
    assert list(Study(tmp_path / "study").settings().inputs) == ["Fn", "vib", "coolant"]


def test_without_an_order_init_lists_the_classes_and_does_not_guess(init, tmp_path):
    said = init("--decision", "burn", status=2).err
    assert "none, severe, slight" in said and "worst to best" in said
    assert not (tmp_path / "study").exists()


def test_a_measured_column_is_cut_at_limits_and_is_no_condition(init, run, tmp_path):
    frame = cycles().assign(Ra=lambda f: (f.vib * 2).round(1))
    init("--decision", "finish=rough,fine", "--cut", "finish=Ra:above:0.8", *DECISION, frame=frame)
    run("learn", tmp_path / "study")
    problems = Study(tmp_path / "study").snapshot().problems
    assert problems["finish"].all_ranks.tolist() == (frame.Ra <= 0.8).astype(int).tolist()
    assert "Ra" not in problems["finish"].attributes + problems["burn"].attributes


def test_a_defining_column_is_a_condition_only_when_asked_and_never_for_itself(init, run, tmp_path):
    init("--decision", "size=big,fine", "--cut", "size=diameter:above:-0.005", *DECISION)
    study = Study(tmp_path / "study")
    assert "diameter" not in study.set(("columns", "diameter"), {"role": "feature"}).attributes("burn")
    assert study.set(("decisions", "burn"), {"attributes": ["diameter"]}).attributes("burn") == ["diameter"]
    with pytest.raises(ValueError, match="can't be a condition"):
        study.set(("decisions", "size"), {"attributes": ["diameter"]})


def test_what_is_worse_than_a_marked_class_is_at_least_as_serious(init, tmp_path):
    frame = cycles().assign(grade=list("abcde") * 24)
    init("--decision", "grade=a,b,c,d,e", "--stop", "grade=c", frame=frame)
    assert Study(tmp_path / "study").settings().decisions["grade"].verdicts == ("stop",) * 3 + ("ok",) * 2


def spoiled(column, value):
    frame = cycles().astype({column: object})
    frame.loc[6, column] = value
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        ("Fn,burn\n", DECISION, ["cycles.csv"]),
        (None, ("--decision", "brun=severe,slight,none"), ["did you mean `burn`"]),
        (None, (*DECISION, "--ok", "burn=slihgt"), ["did you mean `slight`"]),
        (None, (*DECISION, "--ignore", "vob"), ["did you mean `vib`"]),
        (
            cycles().assign(burn=[3, 4] * 60).rename(columns={"burn": "grade"}).to_csv(),
            (),
            ["3, 4", "worst to best"],
        ),
        (None, ("--decision", "diameter"), ["different values", "--cut"]),
        (None, ("--target", "diameter=0:-1"), ["low limit"]),
        (None, (*DECISION, "--prefer", "coolant=gain"), ["`order`"]),
        (spoiled("burn", "sever"), DECISION, ["row 8", "`burn`", "did you mean `severe`"]),
        (spoiled("Fn", "broken"), DECISION, ["row 8", "`Fn`", "broken"]),
        (spoiled("wheel", ""), (*DECISION, "--life", "wheel"), ["`wheel`", "`0006`", "merged cell"]),
        (None, ("--target", "diameter=0:1", "--target", "diameter"), ["twice"]),
        (None, ("--decision", "Fn=a,b", "--cut", "Fn=diameter:above:-0.01"), ["a name of its own"]),
        (spoiled("Fn", "inf"), DECISION, ["row 8", "`Fn`"]),
        ("Fn,Fn,burn\n1,2,none\n3,4,severe\n", DECISION, ["duplicate column"]),
        ("Fn,verdict\n1,a\n3,b\n", ("--decision", "verdict=a,b"), ["`verdict`", "another name"]),
    ],
    ids=lambda value: None if isinstance(value, tuple) else "",
)
def test_bad_input_gets_one_message_and_changes_nothing(init, tmp_path, text, options, says):
    result = init(*options, text=text, status=2)
    assert all(part in result.err for part in says), result.err
    assert result.err.count("Error") == 1 and not result.out
    assert not (tmp_path / "study").exists()


def test_an_ok_class_may_be_worse_than_a_marked_one_if_the_user_says_so(init, tmp_path):
    init(*DECISION, "--ok", "burn=slight", "--check", "burn=none")
    assert Study(tmp_path / "study").settings().decisions["burn"].verdicts == ("stop", "ok", "check")


@pytest.mark.skipif(sys.platform == "win32", reason="no such name there")
def test_a_study_may_have_a_colon_in_its_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cycles().to_csv("cycles.csv", index=False)
    run("init", "run-08:20", "--data", "cycles.csv", *DECISION)
    run("learn", "run-08:20")
    assert "THEN burn" in run("export", "run-08:20").out


def test_init_never_overwrites_a_study(init, tmp_path):
    init(*DECISION)
    before = (tmp_path / "study" / "study.toml").read_bytes()
    assert "already exists" in init("--target", "diameter", status=2).err
    assert (tmp_path / "study" / "study.toml").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("format = 3", "format = 7", "Upgrade drsa-expert"),
        ("[verdict]", "[verdict", "line"),
        ("stop = [", "stpo = [", "`decisions.burn.stpo` is not a setting; did you mean `stop`?"),
        ('stop = ["severe"]', 'stop = ["bad"]', "not one of the classes"),
        ("chance = 0.2", "chance = 20", "`verdict.chance`"),
    ],
)
def test_a_broken_study_toml_is_named_with_its_place(init, run, tmp_path, old, new, says):
    init(*DECISION)
    path = tmp_path / "study" / "study.toml"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    before = sorted(path.parent.rglob("*"))
    said = run("learn", path.parent, status=2).err
    assert "study.toml" in said and says in said
    assert sorted(path.parent.rglob("*")) == before


def test_help_has_an_example_for_each_command(run):
    from tui.cli import app

    for command in app.registered_commands:
        name = command.name or command.callback.__name__
        assert f"drsa-expert {name}" in run(name, "--help").out.partition("Example")[2]
    assert run("--version").out.startswith("drsa-expert 0.")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numba textual pandas"),
        (["learn", "--help"], "numba"),
        (["history", "nowhere"], "textual"),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    script = (
        "import atexit, sys; from tui.cli import main;"
        f"atexit.register(lambda: print('loaded:', [m for m in {unwanted.split()} if m in sys.modules]));"
        f"main({arguments})"
    )
    assert (
        "loaded: []" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize(
    ("name", "cells"), [("part", np.arange(120) % 40), ("n", np.arange(120) * 11 // 10 + 700)]
)
def test_a_number_that_counts_the_parts_is_the_id_and_no_input(init, tmp_path, name, cells):
    init(*DECISION, frame=cycles().drop(columns="cycle").assign(**{name: cells}))
    settings = Study(tmp_path / "study").settings()
    assert settings.data.id == name and name not in settings.inputs


def test_thousands_points_between_tabs_are_not_taken_for_decimals(init):
    text = "P\tburn\n" + "950\tnone\n1.800\tsevere\n" * 6
    assert "could be 1.800 or 1800" in init("--decision", "burn=severe,none", text=text, status=2).err


def test_a_units_row_that_contradicts_the_header_is_refused(tmp_path, run):
    study = make_study(tmp_path, cycles().rename(columns={"Fn": "Fn [N]"}), units={})
    (tmp_path / "new.csv").write_text("cycle,Fn [N],vib,coolant\n,kN,g,\na,95,0.2,oil\n")
    assert "the unit is kN" in run("diagnose", study.folder, tmp_path / "new.csv", status=2).err


ROWS = np.arange(120)
STAMPS = pd.date_range("2026-03-01", periods=120, freq="5h")


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("timestamp", STAMPS, "time"),
        ("czas", STAMPS.strftime("%d.%m.%y %H:%M"), "time"),
        ("x", STAMPS[::-1].strftime("%m/%d/%Y"), "time"),
        ("x", 1_772_323_200 + 47 * ROWS, "time"),
        ("Zeit", 12.5 * ROWS, "time"),
        ("lot_id", [f"L{row % 7}" for row in ROWS], "group"),
        ("wsad", [f"K-{row // 20}{row % 2}" for row in ROWS], "group"),
        ("x", 101 + ROWS // 10, "group"),
        ("Chargennummer", ROWS * 7 % 11, "group"),
        ("speed", 1000 + 250 * (ROWS // 20), "input"),
        ("step", ROWS // 5 % 8, "input"),
        ("cycle time", 30 + ROWS * 7 % 11, "input"),
        ("material", [f"S{row // 20}" for row in ROWS], "input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_init_finds_the_time_and_the_lot_by_what_the_values_do(init, tmp_path, name, cells, role):
    said = init(*DECISION, frame=cycles().drop(columns="wheel").assign(**{name: cells})).out
    settings = Study(tmp_path / "study").settings()
    found = {"time": [settings.data.time], "group": settings.data.group, "input": settings.inputs}
    assert [each for each, names in found.items() if name in names] == [role]
    assert (f"Guessed: the {role}" in said) == (role != "input")


def test_the_user_s_word_goes_before_what_init_finds(init, tmp_path):
    frame = cycles().drop(columns="wheel").assign(when=STAMPS, lot=101 + ROWS // 10)
    init(*DECISION, "--ignore", "when", "--setting", "lot", frame=frame)
    settings = Study(tmp_path / "study").settings()
    assert (settings.data.time, settings.data.group, "lot" in settings.inputs) == (None, (), True)


@pytest.mark.parametrize("start", [481_634_410, 1_772_323_200])
@pytest.mark.parametrize("options", [(), ("--time", "TIMESTAMP")])
def test_recordings_go_forward_in_time_by_the_log_s_own_clock(run, tmp_path, start, options):
    (tmp_path / "logs").mkdir()
    for number in range(1, 13):
        log = pd.DataFrame({"TIMESTAMP": start - 500 * number + ROWS, "Fn": np.sin(ROWS * number) + number})
        log.to_csv(tmp_path / "logs" / f"experiment_{number:02}.csv", index=False)
    pd.DataFrame({"No": range(1, 13), "state": ["bad", "good"] * 6}).to_csv(tmp_path / "s.csv", index=False)
    data = ("--data", tmp_path / "logs", "--sheet", tmp_path / "s.csv", "--rate", "1")
    run("init", tmp_path / "study", *data, "--decision", "state=bad,good", *options)
    settings = Study(tmp_path / "study").settings()
    cases = read_learning_data(tmp_path / "study", settings).cases()
    assert cases.ids[0] == "experiment_12" and cases.frame.state[0] == "good"
    assert (np.diff(cases.times(settings)) == 500).all()


@pytest.mark.parametrize(
    ("name", "cells", "classes"),
    [
        ("burn", cycles().burn, ("severe", "slight", "none")),
        ("Prüfung", ["iO", "NIO", "iO"] * 40, ("NIO", "iO")),
        ("machine_failure", [0, 1, 0] * 40, ("1", "0")),
        ("is_ok", [True, False, True] * 40, ("False", "True")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_given_only_a_file_init_proposes_the_study(run, tmp_path, monkeypatch, name, cells, classes):
    monkeypatch.chdir(tmp_path)
    cycles().drop(columns="burn").assign(machine=ROWS % 2, **{name: cells}).to_csv("week.csv", index=False)
    assert "learn week-study" in run("init", "week.csv").out
    settings = Study(tmp_path / "week-study").settings()
    assert {name: each.classes for name, each in settings.decisions.items()} == {name: classes}
    assert settings.data.per == ("machine",) and "diameter" not in settings.inputs


def test_in_a_terminal_init_asks_what_it_cannot_know(init, tmp_path, monkeypatch):
    answers = iter(["brun", "burn", None, "-0.025:0"])
    monkeypatch.setattr("tui.cli.creating._can_ask", lambda: True)
    monkeypatch.setattr("tui.cli.creating._ask", lambda _, default="": next(answers) or default)
    assert "did you mean `burn`" in init().out
    settings = Study(tmp_path / "study").settings()
    assert (list(settings.decisions), settings.targets["diameter"].low) == (["burn"], -0.025)


def test_a_study_of_a_database_moves_with_it_and_takes_files_without_its_time_and_lot(run, tmp_path):
    (tmp_path / "a").mkdir()
    with closing(sqlite3.connect(tmp_path / "a" / "plant.db")) as connection:
        cycles().assign(at=STAMPS, lot=ROWS // 10).to_sql("shots", connection, index=False)
        cycles().to_sql("others", connection)
    url = f"sqlite:///{tmp_path}/a/plant.db"
    run(
        "init", tmp_path / "a" / "study", "--data", url, "--table", "shots", *DECISION, "--ignore", "diameter"
    )
    study = (tmp_path / "a").rename(tmp_path / "b") / "study"
    assert "not there" not in run("learn", study).err
    assert Study(study).settings().data.bookkeeping == ("lot", "at")
    cycles(20, seed=1).assign(wheel="W0-1").to_csv(tmp_path / "new.csv", index=False)
    assert ",ok," in run("diagnose", study, tmp_path / "new.csv").out
    assert "20 " in run("add", study, tmp_path / "new.csv").out
    new = cycles(20, seed=2).assign(wheel="W0-1")
    with closing(sqlite3.connect(study.parent / "plant.db")) as connection:
        new.drop(columns="burn").to_sql("later", connection, index=False)
        new[["cycle", "burn"]].to_sql("lab", connection, index=False)
    url = f"sqlite:///{study.parent}/plant.db"
    new.to_csv(tmp_path / "new.csv", index=False)
    run("diagnose", study, tmp_path / "new.csv", "-o", tmp_path / "verdicts.csv")
    assert "20 of 20" in run("score", study, tmp_path / "verdicts.csv", url, "--table", "lab").out
    run("add", study, url, f"{url}#lab", "--table", "later")
    assert len(read_learning_data(study, Study(study).settings()).frame.query("burn != ''")) == 160


def test_given_only_recordings_init_finds_the_sheet_and_asks_once_for_the_rate(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mill").mkdir()
    for number in range(1, 13):
        log = pd.DataFrame({"Fn": np.sin(ROWS * number) + number % 2, "vib": np.cos(ROWS * number)})
        log.to_csv(f"mill/experiment_{number:02}.csv", index=False)
    pd.DataFrame({"No": range(1, 13), "tool": ["worn", "unworn"] * 6}).to_csv("mill/train.csv", index=False)
    assert run("init", "blank", "--data", "mill").out.count("sample rate") == 1
    answers = iter([None, "100"])
    monkeypatch.setattr("tui.cli.creating._can_ask", lambda: True)
    monkeypatch.setattr("tui.cli.creating._ask", lambda _, default="": next(answers) or default)
    run("init", "mill")
    run("learn", "mill-study")
    run("diagnose", "mill-study", "mill", "-o", "verdicts.csv")
    assert "12 of 12" in run("score", "mill-study", "verdicts.csv", "mill/train.csv").out


@pytest.mark.parametrize(
    ("name", "columns", "options", "is_taken"),
    [
        ("logs/train.csv", {"No": range(1, 15), "tool": ["worn", "unworn"] * 7}, (), True),
        ("logs/train.csv", {"No": range(1, 15), "tool": ["a", "b"] * 7}, ("--decision", "tool=a,b"), True),
        ("lab.csv", {"file": ["run_03", "run_04", "run_99"], "Ra": [0.4, 0.5, 0.7]}, (), True),
        ("other_line.csv", {"cycle": range(1, 121), "state": ["bad", "good"] * 60}, (), False),
        ("wheels.csv", {"id": range(1, 15), "grit": [60, 80] * 7}, (), False),
    ],
)
def test_a_table_is_not_the_sheet_just_because_it_is_numbered_too(
    run, tmp_path, name, columns, options, is_taken
):
    (tmp_path / "logs").mkdir()
    for number in range(1, 13):
        pd.DataFrame({"Fn": np.sin(ROWS * number)}).to_csv(
            tmp_path / f"logs/run_{number:02}.csv", index=False
        )
    pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
    run("init", tmp_path / "study", "--data", tmp_path / "logs", "--rate", "100", *options)
    assert bool(Study(tmp_path / "study").settings().recordings.sheet) == is_taken


@pytest.mark.parametrize(
    ("label", "options", "decision"),
    [
        ("condition", (), "condition"),
        ("condition", ("--decision", "condition=bad,good", "--setting", "feed"), "condition"),
        ("remark", ("--decision", "state=bad,good", "--group", "wheel"), "state"),
        ("remark", ("--decision", "state=bad,good", "--sheet", "sheet.csv"), "state"),
    ],
)
def test_classes_in_folders_go_with_a_sheet(run, tmp_path, monkeypatch, label, options, decision):
    monkeypatch.chdir(tmp_path)
    states = ["bad", "good"] * 6
    for number, state in enumerate(states, 1):
        (tmp_path / "logs" / state).mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"Fn": np.sin(ROWS * number)}).to_csv(f"logs/{state}/run_{number}.csv", index=False)
    sheet = {"run": range(1, 13), label: states, "feed": [1, 2, 3] * 4, "wheel": list("abcd") * 3}
    pd.DataFrame(sheet).to_csv("sheet.csv", index=False)
    said = run("init", "study", "--data", "logs", "--rate", "100", *options).out
    assert f"Decision {decision}: bad (stop), good (ok); 12 labelled" in said and "sheet.csv" in said
    assert Study(tmp_path / "study").settings().recordings.settings == ["feed"] * ("feed" in options)


def test_a_time_stamp_that_is_all_that_names_a_cycle_is_its_id_too(init, run, tmp_path):
    frame = cycles().drop(columns=["cycle", "diameter"]).assign(at=STAMPS)
    init(*DECISION, frame=frame[:100])
    study, new, lab = (tmp_path / name for name in ("study", "new.csv", "lab.csv"))
    frame[100:].drop(columns="burn").to_csv(new, index=False)
    frame[100:][["at", "burn"]].to_csv(lab, index=False)
    run("learn", study)
    run("diagnose", study, new, "-o", tmp_path / "verdicts.csv")
    assert "20 of 20" in run("score", study, tmp_path / "verdicts.csv", lab).out
    run("add", study, new, lab)
    settings = Study(study).settings()
    assert (settings.data.id, settings.data.time) == ("at", "at")
    assert list(read_learning_data(study, settings).frame.burn) == list(frame.burn)


def test_the_option_that_init_suggests_for_a_clock_fills_every_blank(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    for number in range(1, 7):
        log = pd.DataFrame({"time": ROWS / 50, "Fn": np.sin(ROWS * number)})
        log.to_csv(f"logs/part{number}.csv", index=False)
    assert "add --unit time=s" in run("init", "blank", "--data", "logs").out
    assert "Next: drsa-expert learn whole" in run("init", "whole", "--data", "logs", "--unit", "time=s").out
