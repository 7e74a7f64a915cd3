"""Each measurement reaches its own cycle once, whatever the ids and values are, and no label changes unasked."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from knowledge import InputError, Study, learn
from knowledge.data.tally import fair_weights
from knowledge.workflows.add import add
from knowledge.workflows.learn import current_state
from knowledge.workflows.score import score
from tests.knowledge.batch.test_report import Page
from tests.shop import cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")


def cases_of(study):
    return current_state(study).snapshot.cases


def day(number, count=60):
    """A day's parts, numbered from 1."""
    times = pd.date_range(f"2026-03-{number:02d} 06:00", periods=count, freq="5min")
    return cycles(count, number).assign(cycle=np.arange(1, count + 1), made=times)


@pytest.fixture
def daily(tmp_path, save, run):
    """A study that learned from two days with the same part numbers."""
    data = save(pd.concat([day(1), day(2)]).drop(columns="diameter"), "first.csv")
    options = "--id cycle --time made --ignore wheel --decision burn=severe,slight,none"
    run("init", tmp_path / "study", "--data", data, *options.split())
    learn(Study(tmp_path / "study"))
    return Study(tmp_path / "study")


def test_cycles_whose_values_recur_are_known_by_their_neighbours(tmp_path, save, run):
    def month(count, seed):
        random = np.random.default_rng(seed)
        load = random.integers(50, 70, count)
        burn = np.where(load + random.normal(0, 2, count) > 65, "bad", "good")
        return pd.DataFrame({"feed": random.integers(1, 4, count), "load": load, "burn": burn})

    run("init", tmp_path / "s", "--data", save(month(600, 1), "jan.csv"), "--decision", "burn=bad,good")
    study, feb = Study(tmp_path / "s"), month(200, 2)
    for frame, new in (
        (feb, 200),
        (feb, 0),
        (feb.sort_values("load"), 0),
        (pd.concat([feb.tail(30), month(50, 3)]), 50),
        (pd.concat([month(40, 4), feb.head(30)]), 40),
    ):
        assert add(study, [save(frame, "new.csv")]).new == new
    feb.loc[7, "burn"] = {"good": "bad", "bad": "good"}[feb.burn[7]]
    added = add(study, [save(feb, "new.csv")])
    assert (added.new, len(added.changed_labels), len(cases_of(study))) == (0, 1, 890)


def test_no_label_changes_without_consent_and_each_is_named(own, save, run):
    severe = cycles().query("burn == 'severe'")
    lab, before = save(severe[["cycle"]].assign(burn="none"), "lab.csv"), cases_of(own).fingerprint
    said = run("add", own.folder, lab).out
    assert "0 newly measured" in said and "--replace" in said and all(each in said for each in severe.cycle)
    assert cases_of(own).fingerprint == before and not (own.folder / "added").exists()
    assert f"{len(severe)} newly measured" in run("add", own.folder, lab, "--replace").out
    assert "severe" not in set(cases_of(own).frame.burn)


def test_a_row_that_fills_a_blank_does_not_bring_in_its_refused_label(own, save):
    new = cycles(4, seed=5).assign(burn="severe")
    add(own, [save(new.drop(columns="diameter"), "log.csv")])
    assert add(own, [save(new.assign(burn="none")[["cycle", "burn", "diameter"]], "lab.csv")]).measured == 4
    outcomes = ["burn", "diameter"]
    assert cases_of(own).frame.tail(4)[outcomes].to_dict("list") == new[outcomes].to_dict("list")


def test_score_keeps_days_with_the_same_part_numbers_apart(daily, save, run, tmp_path):
    both, verdicts = pd.concat([day(3), day(4)], ignore_index=True), tmp_path / "v.csv"
    run("diagnose", daily.folder, save(both, "log.csv"), "-o", verdicts)
    lab = both.sample(70, random_state=0)
    for dated in (lab[["cycle", "made", "burn"]], lab[["cycle", "burn"]].assign(date=lab.made.dt.date)):
        result = score(daily, verdicts, [save(dated, "lab.csv")])
        assert (
            result.cycles.truth.cases.frame.burn.tolist() == lab.burn.reindex(both.index).fillna("").tolist()
        )
        assert not result.remarks
    assert score(daily, verdicts, [save(both[["cycle", "burn"]], "all.csv")]).overall.measured == 120
    with pytest.raises(InputError, match=r"several cycles have the id.*Add a column `made`"):
        score(daily, verdicts, [save(day(3)[["cycle", "burn"]], "lab.csv")])
    save(pd.read_csv(verdicts).tail(60), "v.csv")
    with pytest.raises(InputError, match="belong together"):
        score(daily, verdicts, [save(day(3)[["cycle", "made", "burn"]], "lab.csv")])


def test_add_keeps_days_with_the_same_part_numbers_apart(daily, save):
    logs = [save(day(number).drop(columns="burn"), f"day-{number}.csv") for number in (3, 4)]
    assert add(daily, [logs[0]]).new == 60
    assert add(daily, [logs[1], save(day(4)[["cycle", "burn"]], "lab.csv")]).new == 60
    with pytest.raises(InputError, match="several cycles have the id"):
        add(daily, [save(day(3)[["cycle", "burn"]], "lab.csv")])
    assert add(daily, [save(day(3)[["cycle", "made", "burn"]], "lab.csv")]).measured == 60
    assert add(daily, [save(pd.concat(map(day, (4, 3, 2, 1))), "all.csv")]).known == 240
    expected = pd.concat(map(day, (1, 2, 3, 4)), ignore_index=True)
    assert cases_of(daily).frame[["Fn", "burn"]].to_dict("list") == expected[["Fn", "burn"]].to_dict("list")


def test_without_a_time_a_restarted_id_is_told_by_its_inputs(own, save):
    again = save(cycles(30, seed=7).assign(cycle=cycles(30).cycle), "log.csv")
    assert (add(own, [again]).new, add(own, [again]).new, len(cases_of(own))) == (30, 0, 150)


def test_a_part_stopped_by_its_own_measurement_is_still_an_escape(learned, save, run, tmp_path):
    new = cycles(40, seed=9)
    new.loc[new.Fn.idxmin(), "diameter"] = 0.05
    run("diagnose", learned.folder, save(new, "log.csv"), "-o", tmp_path / "v.csv")
    assert pd.read_csv(tmp_path / "v.csv").verdict[new.Fn.idxmin()] != "ok"
    escaped = score(learned, tmp_path / "v.csv", [tmp_path / "log.csv"]).escaped
    assert [each["cycle"] for each in escaped] == [new.cycle[new.Fn.idxmin()]]


def test_what_the_operator_entered_reaches_score_and_add_with_no_other_file(own, run, tmp_path):
    inputs = cycles(6, seed=8).drop(columns=["burn", "diameter"]).assign(cycle=[1, 2, 3] * 2)
    inputs = inputs.astype({"vib": object}).assign(vib=lambda f: f.vib.where(f.index != 2, "#ERR"))
    lines = [
        {
            "cycle": str(row["cycle"]),
            "verdict": "ok",
            "reason": "",
            "version": 1,
            "digest": f"d{at}",
            "inputs": row,
        }
        for at, row in enumerate(inputs.to_dict("records"))
    ]
    entered = {"event": "measured", "cycle": "1", "by": "night shift"}
    lines += [entered | {"of": "d0", "values": {"burn": "severe"}}, entered | {"values": {"diameter": -0.01}}]
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    figures = json.loads(run("score", own.folder, log, "--json").out)["verdict"]
    assert (figures["cycles"], figures["bad_passed_as_ok"]) == (2, 1)
    assert (add(own, [log]).new, add(own, [log]).new) == (6, 0)
    frame = cases_of(own).frame.tail(6)
    assert frame.burn.tolist() == ["severe", *[""] * 5] and frame.diameter.tolist()[3] == -0.01


def test_cycles_measured_for_their_verdict_count_only_as_far_as_passed_ones_were(tmp_path, save, run):
    study, week = make_study(tmp_path), cycles(400, seed=3)
    log = save(week.drop(columns=["burn", "diameter"]), "log.csv")
    run("diagnose", study.folder, log, "-o", tmp_path / "v.csv")
    passed = pd.read_csv(tmp_path / "v.csv").verdict == "ok"
    assert "can't show" in add(study, [log, save(week[~passed][["cycle", "burn"]], "lab.csv")]).remarks[-1]
    assert set(fair_weights(cases_of(study))[120:][~passed]) == {0}
    add(study, [save(week[passed][["cycle", "burn"]].head(20), "lab.csv")])
    assert fair_weights(learn(study)[0].cases)[120:][~passed] == pytest.approx(20 / passed.sum())


def test_each_machine_and_part_number_has_its_figures_with_the_worst_first(tmp_path, save, run):
    def plant(seed):
        frame = cycles(240, seed).drop(columns="wheel")
        return frame.assign(machine=["M1", "M2"] * 120, article=np.repeat(["A", "B", "C"], 80))

    options = "--id cycle --per machine --per article --ignore burn --target diameter=-0.025:0"
    run("init", tmp_path / "s", "--data", save(plant(0), "first.csv"), *options.split())
    run("learn", tmp_path / "s")
    new = plant(1)
    run("diagnose", tmp_path / "s", save(new.drop(columns="diameter"), "log.csv"), "-o", tmp_path / "v.csv")
    new.loc[(new.machine == "M2") & (new.article == "B"), "diameter"] += 0.02
    files = tmp_path / "s", tmp_path / "v.csv", save(new[["cycle", "diameter"]], "lab.csv")
    figures = json.loads(run("score", *files, "--json", "-o", tmp_path / "score.html").out)
    assert [next(iter(cards)) for cards in figures["per"].values()] == ["M2", "B"]
    worst, sizes = figures["capability"][0], new.diameter[new.article == "B"]
    assert (worst["part"], worst["parts"], len(figures["capability"])) == ("B", 80, 3)
    assert worst["Ppk"]["value"] == pytest.approx(-sizes.mean() / (3 * sizes.std()))
    text = Page(tmp_path / "score.html").text
    assert all(words in text for words in ("By machine, worst first", "Moving range", "Histogram"))


def test_a_study_can_require_the_name_of_who_approved_a_release(own, run):
    toml = own.folder / "study.toml"
    toml.write_text("require_approver = true\n" + toml.read_text())
    for options in ([], ["--force"], ["--approver", " "]):
        assert "--approver" in run("release", own.folder, *options, status=2).err
    run("release", own.folder, "--approver", "[b]Quality")
    assert "[b]Quality" in run("history", own.folder).out


def test_measurements_come_from_a_database_or_a_gauges_file(own, save, run, tmp_path):
    new, verdicts = cycles(30, seed=6), tmp_path / "v.csv"
    log = new.drop(columns=["burn", "diameter"])
    run("diagnose", own.folder, save(log, "log.csv"), "-o", verdicts)
    with closing(sqlite3.connect(tmp_path / "plant.db")) as database:
        log.to_sql("cycles", database, index=False)
        new[["cycle", "burn"]].head(20).to_sql("lab", database, index=False)
    values = (f"K0001/1 {row.diameter}\nK0014/1 {row.cycle}\n" for row in new.tail(5).itertuples())
    (tmp_path / "gauge.dfq").write_text("K0100 1\nK2002/1 diameter\n" + "".join(values))
    url = f"sqlite:///{tmp_path.as_posix()}/plant.db"
    files = f"{url}#lab", tmp_path / "gauge.dfq"
    assert "25 of 30 cycles measured" in run("add", own.folder, f"{url}#cycles", *files).out
