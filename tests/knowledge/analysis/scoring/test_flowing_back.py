"""Measurements on their way back: `measure`, `add` and `compare`."""

import json
import re
import shlex
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knowledge import InputError, Study, learn
from knowledge.batch import diagnose_files
from knowledge.study import sources
from knowledge.workflows.add import add
from knowledge.workflows.learn import current_state
from knowledge.workflows.measure import parts_to_measure
from knowledge.workflows.score import compare
from tests.knowledge.batch.test_report import Page
from tests.shop import cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")

OUTCOMES = ["burn", "diameter"]


def test_the_list_to_measure_goes_to_the_lab_and_comes_back(own, week, save, run, tmp_path):
    week = week.assign(cycle="-" + week.cycle + "/A")
    log, verdicts, listed = (
        save(week.drop(columns=OUTCOMES), "log.csv"),
        tmp_path / "v.csv",
        tmp_path / "lab.csv",
    )
    run("diagnose", own.folder, log, "-o", verdicts)
    run("measure", own.folder, log, "--budget", 20, "-o", listed)
    assert "may hold measurements" in run("measure", own.folder, log, "-o", listed, status=2).err
    lab = pd.read_csv(listed)
    assert (lab.cycle.nunique(), (lab.verdict == "ok").sum()) == (20, 5)
    truth = week.set_index("'" + week.cycle).loc[lab.cycle]
    save(lab.assign(burn=truth.burn.to_numpy()), "lab.csv")
    said = run("add", own.folder, listed, verdicts, log).out
    assert "240 new cycles, 0 newly measured" in said and "20 of 240 cycles measured" in said
    cases = current_state(own).snapshot.cases
    burn = pd.Series(cases.frame.burn.to_numpy(), cases.ids).iloc[120:]
    assert burn[burn != ""].to_dict() == truth.set_index("cycle").burn.to_dict()
    assert "0 new cycles, 0 newly measured, 240 already" in run("add", own.folder, log, listed).out


def test_the_flagged_parts_are_named_with_a_sample_of_the_passed_ones(learned, save):
    batch = cycles(600, seed=3)
    log = [save(batch.drop(columns=OUTCOMES), "log.csv")]
    parts, everything = (parts_to_measure(learned.snapshot(), log, budget) for budget in (40, 9_999))
    assert parts.equals(parts_to_measure(learned.snapshot(), log, 40)) and len(everything) == 600
    assert (parts.verdict == "ok").sum() == 10
    usual = parts_to_measure(learned.snapshot(), log)
    assert set(usual.cycle[usual.verdict != "ok"]) == set(everything.cycle[everything.verdict != "ok"])
    assert (usual.verdict == "ok").mean() == pytest.approx(0.25, abs=0.01)


def test_rows_named_by_number_get_their_measurements_in_any_order(tmp_path, week, save, run):
    study, week = make_study(tmp_path, cycles().drop(columns="cycle")), week.drop(columns="cycle")
    log, verdicts = save(week.drop(columns=OUTCOMES), "log.csv"), tmp_path / "v.csv"
    run("diagnose", study.folder, log, "-o", verdicts)
    lab = save(pd.DataFrame({"cycle": week.index + 1, "burn": week.burn}).iloc[::-2], "lab.csv")
    with pytest.raises(InputError, match="table that was diagnosed"):
        add(study, [lab])
    with pytest.raises(InputError, match="doesn't give the verdicts"):
        add(study, [verdicts, lab, save(week.drop(columns=OUTCOMES).sort_values("Fn"), "sorted.csv")])
    with pytest.raises(InputError, match="holds verdicts"):
        add(study, [verdicts])
    first = add(study, [lab, log])
    assert (first.new, first.score.overall.measured) == (240, 120)
    for files in permutations([lab, log, verdicts]):
        again = add(study, files)
        assert (again.new, again.measured) == (0, 0)
        assert np.array_equal(again.score.overall.tally.confusion, first.score.overall.tally.confusion)
    rest = pd.DataFrame({"cycle": [f"log.csv:{row + 1}" for row in week.index], "burn": week.burn}).iloc[::2]
    assert add(study, [log, save(rest, "later.csv")]).measured == 120
    assert current_state(study).snapshot.cases.frame.burn[120:].tolist() == week.burn.tolist()


def test_a_log_without_the_studys_ids_is_known_by_its_row_numbers(own, week, save):
    log = save(week.drop(columns=["cycle", *OUTCOMES]), "log.csv")
    assert add(own, [log, save(pd.DataFrame({"cycle": [3], "burn": "severe"}), "lab.csv")]).new == 240
    cases = current_state(own).snapshot.cases
    assert cases.frame.loc[cases.row("log.csv:3"), ["Fn", "burn"]].tolist() == [week.Fn[2], "severe"]


def test_recordings_are_scored_added_and_compared_by_their_file_names(tmp_path, save, run):
    for folder, seed in (("old", 0), ("inbox", 1), ("later", 2)):
        (tmp_path / folder).mkdir()
        frame = cycles(24, seed).assign(state=lambda f: np.where(f.Fn > 130, "bad", "good"))
        for cycle, force in zip(frame.cycle, frame.Fn, strict=True):
            save(pd.DataFrame({"Fn": force + np.sin(np.arange(60))}), f"{folder}/c{cycle}.csv")
        save(pd.DataFrame({"cycle": "C" + frame.cycle + ".csv", "state": frame.state}), f"{folder}.csv")
    study, options = tmp_path / "study", ["--rate", 10, "--decision", "state=bad,good"]
    run("init", study, "--data", tmp_path / "old", "--sheet", tmp_path / "old.csv", *options)
    run("learn", study)
    run("diagnose", study, tmp_path / "inbox", "-o", tmp_path / "v.csv")
    assert "24 of 24 cycles measured" in run("score", study, tmp_path / "v.csv", tmp_path / "inbox.csv").out
    said = run("add", study, tmp_path / "inbox.csv", tmp_path / "v.csv", tmp_path / "inbox").out
    assert "24 new cycles" in said and "24 of 24 cycles measured" in said
    assert len(learn(Study(study))[0].problems["state"].rows) == 48
    said = run("compare", study, 1, 2, tmp_path / "later", "--sheet", tmp_path / "later.csv").out
    assert "24 cycles, 24 measured" in said


def test_an_addition_is_merged_once_and_the_cache_changes_nothing(own, save, monkeypatch):
    def fingerprint():
        return current_state(own).snapshot.cases.fingerprint

    for seed in (1, 2, 3):
        add(own, [save(cycles(5, seed), "week.csv")])
    again = cycles(5, 3).assign(burn="severe")
    add(own, [save(pd.concat([again, cycles(5, 4)]), "week.csv")], replace_labels=True)
    before, cache = fingerprint(), own.folder / ".cache" / "additions" / "merged.parquet"
    with monkeypatch.context() as patch:
        patch.delattr(sources, "merge")
        assert fingerprint() == before
    cache.write_bytes(b"damaged")
    assert fingerprint() == before
    next((own.folder / "added").glob("000002*")).unlink()
    assert len(current_state(own).snapshot.cases) == 135
    cycles().head(100).to_csv(own.folder.parent / "cycles.csv", index=False)
    assert len(current_state(own).snapshot.cases) == 115


@pytest.mark.parametrize("dropped", [[], ["cycle"]], ids=["by id", "by value"])
def test_compare_leaves_out_what_was_learned_and_finds_the_better_version(tmp_path, save, run, dropped):
    def softer(count, seed):
        frame = cycles(count, seed).assign(Fn=lambda f: (f.Fn - 35).round(1), wheel=lambda f: f.index % 12)
        return frame.drop(columns=dropped)

    study = make_study(tmp_path, cycles(60).drop(columns=dropped))
    add(study, [save(softer(300, 1), "added.csv")])
    learn(study)
    fresh = softer(200, 2)
    mixed = save(pd.concat([softer(300, 1).head(30), fresh]), "mixed.csv")
    figures = json.loads(
        run("compare", study.folder, 1, 2, mixed, "--json", "-o", tmp_path / "record.html").out
    )
    assert (figures["cycles"], figures["left_out"], figures["better"]) == (200, 30, 2)
    old, new = (
        pd.concat(chunk.rows for chunk in diagnose_files(study.model(n), [save(fresh, "fresh.csv")])).verdict
        for n in (1, 2)
    )
    escapes = figures["differences"][0]
    for key, verdicts in (("first", old), ("second", new)):
        assert escapes[key] == ((fresh.burn == "severe") & (np.array(verdicts) == "ok")).sum()
    assert len(figures["changed"]) == (np.array(old) != np.array(new)).sum()
    assert "Version 2 is better" in Page(tmp_path / "record.html").text
    assert compare(study, 2, 1, [mixed]).better == 2
    assert "could be luck" in run("compare", study.folder, 1, 2, save(fresh.head(6), "few.csv")).out
    unmeasured = save(fresh.drop(columns=OUTCOMES), "log.csv")
    assert "None of these cycles is measured" in run("compare", study.folder, 1, 2, unmeasured).out
    with pytest.raises(InputError, match="no cycle that is new to both"):
        compare(study, 1, 2, [tmp_path / "added.csv"])


def test_the_guide_leads_from_raw_verdicts_to_a_released_better_version(shared, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wafers = pd.read_csv(shared / "benchmark" / "more" / "wafers.csv", dtype=str)
    wafers.iloc[:200, :25].to_csv("first.csv", index=False)
    for number, later in ((2, wafers[200:400]), (3, wafers[400:])):
        later.iloc[:, :24].to_csv(f"log-{number}.csv", index=False)
        later.iloc[:, [0, 24]].to_csv(f"lab-{number}.csv", index=False)
    options = "--data first.csv --id run --group WAFER_ID --time TIMESTAMP --target AVG_REMOVAL_RATE=65:"
    run("init", "polisher", *options.split())
    run("learn", "polisher")
    run("diagnose", "polisher", "log-2.csv", "-o", "verdicts.csv")
    page = (Path(__file__).parents[4] / "docs/reference/scoring.md").read_text(encoding="utf-8")
    said = {}
    for block in re.findall(r"^```bash\n(.*?)^```", page, re.M | re.S):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line)[1:]
            said[words[0]] = run(*words).out
    assert "learn again" in said["score"] and "Version 2 is better" in said["compare"]
    assert Study("polisher").released() == 2
