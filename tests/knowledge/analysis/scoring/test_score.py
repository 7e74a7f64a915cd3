import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knowledge import InputError, Study, learn
from knowledge.analysis.scoring.comparison import Comparison
from knowledge.analysis.scoring.scorecard import Scorecard
from knowledge.base.verdict import STOP
from knowledge.workflows.score import score
from tests.knowledge.batch.test_report import Page
from tests.shop import cycles, make_study

OUTCOMES = ["burn", "diameter"]


@pytest.fixture
def diagnose(learned, run, save, tmp_path):
    def diagnose(frame, name="verdicts.csv"):
        log = save(frame.drop(columns=OUTCOMES), "log.csv")
        run("diagnose", learned.folder, log, "-o", tmp_path / name, "--workers", 1)
        return tmp_path / name

    return diagnose


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_counts_agree_with_plain_pandas(learned, week, diagnose, save, run, suffix):
    ids = [f"-{n}/A" if n % 3 == 0 else f"{n:05d}" if n % 3 == 1 else f"Part {n}" for n in range(len(week))]
    week = week.assign(cycle=ids)
    given = pd.read_parquet(diagnose(week, "plain.parquet"))
    verdicts = diagnose(pd.concat([week, week.head(7)]), f"verdicts.{suffix}")
    lab = week.sample(150, random_state=0)[["cycle", *OUTCOMES]]
    lab.iloc[:10, 2] = np.nan
    typed = lab.assign(
        cycle=lab.cycle.str.lstrip("0").str.upper().str.replace("-", "'-"), burn=lab.burn.str.title()
    )
    strays = pd.DataFrame({"cycle": ["nobody", ""], "burn": "severe"})
    typed = save(pd.concat([typed, typed.head(20), strays]), "lab.csv")
    figures = json.loads(run("score", learned.folder, verdicts, typed, "--json").out)

    both = lab.merge(given, on="cycle", suffixes=("", "_given"))
    bad = (both.burn == "severe") | (both.diameter > 0.002) | (both.diameter < -0.025)
    good, passed = ~bad & (both.burn == "none"), both.verdict == "ok"
    verdict, diameter = figures["verdict"], figures["targets"]["diameter"]
    assert (verdict["cycles"], verdict["bad_cycles"], verdict["good_cycles"]) == (150, bad.sum(), good.sum())
    assert verdict["bad_passed_as_ok"] == (bad & passed).sum() > 0
    assert verdict["good_stopped"] == (good & (both.verdict == "stop")).sum()
    assert {each["cycle"] for each in figures["escaped"]} == set(both.cycle[bad & passed])
    assert figures["decisions"]["burn"]["right"] == (both.burn == both.burn_given).sum()
    error = (both.diameter_given - both.diameter).dropna()
    assert (diameter["bias"], diameter["mae"]) == pytest.approx((error.mean(), error.abs().mean()))
    assert diameter["coverage"] == both.diameter.between(both.diameter_low, both.diameter_high).sum() / 140
    assert figures["without_verdict"] == ["nobody", "(no id in row 173)"]
    assert set(figures["without_measurement"]) == set(week.cycle) - set(lab.cycle)
    assert sum(period["verdict"]["cycles"] for period in figures["over_time"]) == 150
    for rule in figures["rules"]:
        assert (
            rule["measured"]
            == both.burn_rules.replace("", "OTHERWISE").str.split().map({rule["rule"]}.issubset).sum()
        )


def test_a_passed_part_stands_for_those_that_were_not_measured(learned, save):
    verdicts = pd.DataFrame({"cycle": range(1020), "verdict": ["stop"] * 20 + ["ok"] * 1000})
    lab = pd.DataFrame({"cycle": range(70), "burn": ["severe"] * 18 + ["none"] * 51 + ["severe"]})
    result = score(learned, save(verdicts, "v.csv"), [save(lab, "lab.csv")])
    escapes = result.overall.escapes
    assert (escapes.passed, escapes.bad, escapes.rate.value) == (1, 19, pytest.approx(20 / 38))
    assert result.overall.good_given(STOP).value == pytest.approx(2 / 982)

    flagged_only = score(learned, save(verdicts, "v.csv"), [save(lab.head(20), "lab.csv")])
    assert flagged_only.overall.escapes.rate.value is None and flagged_only.overall.escapes.rate.high > 0.9
    assert flagged_only.advice.action == "measure more"


def test_the_advice_follows_the_evidence(learned, week, diagnose, save):
    def advice(frame):
        return score(learned, diagnose(frame), [save(frame, "lab.csv")]).advice.action

    assert advice(cycles(900, seed=2).assign(diameter=np.nan).head(12)) == "measure more"
    assert advice(cycles(2_000, seed=2).assign(wheel=np.arange(2_000) // 10)) == "keep"
    assert advice(cycles(900, seed=2).assign(wheel="W")) == "measure more", "one wheel proves little"
    assert advice(week.assign(wheel=week.index // 4)) == "learn again"
    assert advice(cycles()) == "measure more", "the learning cycles prove nothing"


def test_the_log_of_watch_counts_each_cycles_last_verdict(learned, save, tmp_path):
    line = {"cycle": "a", "verdict": "ok", "reason": "", "version": 1}
    lines = [
        line | {"digest": "1"},
        line | {"verdict": "stop", "digest": "2", "replaces": "1"},
        line | {"verdict": None, "event": "command_failed"},
        line | {"cycle": "b", "digest": "3"},
    ]
    (tmp_path / "v.jsonl").write_text(
        "".join(json.dumps(each) + "\n" for each in lines) + '{"cycle": "c", "ver'
    )
    lab = save(pd.DataFrame({"part no": ["A", "B", "b"], "burn": ["severe", "none", "severe"]}), "lab.csv")
    result = score(learned, tmp_path / "v.jsonl", [lab])
    assert (result.overall.escapes.bad, [each["cycle"] for each in result.escaped]) == (2, ["b"])
    assert result.remarks[:2] == [
        "There are different measurements of 1 cycle (b). The last one counts.",
        "The measurements have no value of `diameter`, so the figures leave diameter out.",
    ]


def test_a_version_is_found_by_its_digest(learned, week, diagnose, save):
    verdicts, lab = pd.read_csv(diagnose(week), dtype=str), [save(week, "lab.csv")]
    assert list(score(learned, save(verdicts.assign(version=7), "moved.csv"), lab).by_version) == [1]
    with pytest.raises(InputError, match="doesn't have"):
        score(learned, save(verdicts.assign(version_digest="abc"), "foreign.csv"), lab)


def test_files_that_do_not_fit_are_refused(learned, week, diagnose, save):
    verdicts, lab = diagnose(week), week[["cycle", "burn"]]
    for measurements, message in (
        (verdicts, "holds verdicts"),
        (save(lab.assign(cycle=lab.cycle + "x"), "other.csv"), "belong together"),
        (save(lab.assign(burn="sever"), "typo.csv"), "row 2, column `burn`.*did you mean `severe`"),
        (save(lab.rename(columns={"burn": "etch"}), "renamed.csv"), "no column `burn`, `diameter`"),
        (save(week[["cycle", "burn"]].assign(burn=""), "blank.csv"), "no value"),
    ):
        with pytest.raises(InputError, match=message):
            score(learned, verdicts, [measurements])


def test_text_and_page_lead_with_the_escapes_and_keep_text_as_text(
    learned, week, diagnose, save, run, tmp_path
):
    week = week.assign(cycle="<script>[b]" + week.cycle)
    verdicts, lab = diagnose(week), save(week[["cycle", *OUTCOMES]], "lab.csv")
    said = run("score", learned.folder, verdicts, lab, "-o", tmp_path / "score.html").out
    page, first = Page(tmp_path / "score.html"), score(learned, verdicts, [lab]).escaped[0]["cycle"]
    for text in (said, page.text):
        assert first in text and "learn again" in text and "Over time" in text
        assert f"Version 1 promised: {learned.snapshot().promise}" in text
    assert "script" not in page.tags and all(link.startswith("data:") for link in page.links)
    assert (
        "a part of the study"
        in run("score", learned.folder, verdicts, lab, "-o", learned.folder / "rules/x.html", status=2).err
    )


def test_each_part_is_held_to_the_tolerance_of_its_own_kind(own, save, run, tmp_path):
    own.set(("targets", "diameter"), {"by": "coolant", "tolerances": {"oil": {"high": -0.008}}})
    own.set(("decisions", "burn"), {"warning_only": True})
    learn(own)
    week = cycles(80, seed=4)
    run("diagnose", own.folder, save(week, "log.csv"), "-o", tmp_path / "v.csv")
    result = score(own, tmp_path / "v.csv", [save(week[["cycle", "diameter"]], "lab.csv")])
    bad = week.diameter > np.where(week.coolant == "oil", -0.008, 0.002)
    assert result.overall.escapes.bad == bad.sum() > (week.diameter > 0.002).sum()
    predicted_bad = pd.read_csv(tmp_path / "v.csv").diameter > np.where(week.coolant == "oil", -0.008, 0.002)
    assert result.overall.targets["diameter"].figures.tpr == pytest.approx(predicted_bad[bad].mean())


def test_parts_without_a_tolerance_are_named(tmp_path, save, run):
    study = make_study(tmp_path, cycles().assign(bore=[10, 12] * 60), target=True, learned=False)
    study.set(("targets", "diameter"), {"by": "bore", "tolerances": {"12": {"high": 0.002}}})
    learn(study)
    week = cycles(30, seed=4).assign(bore=[10, 12, None] * 10)
    run("diagnose", study.folder, save(week.drop(columns=OUTCOMES), "log.csv"), "-o", tmp_path / "v.csv")
    result = score(study, tmp_path / "v.csv", [save(week[["cycle", "diameter"]], "lab.csv")])
    assert any("no tolerance for 10 measured parts" in remark for remark in result.remarks)
    by_part = {each.part: each for each in result.capabilities}
    assert by_part["10"].indices and by_part["12"].indices
    assert by_part["(empty)"].caveat == "Without a tolerance there is no index."


def test_charts_go_by_time_and_the_median_by_the_drawing(tmp_path, save, run):
    def timed(seed):
        frame = cycles(seed=seed).assign(part=["A", "B"] * 60, hour=np.arange(120) + 120 * seed)
        return frame.assign(diameter=frame.diameter + np.tile([20, 35], 60))

    limits = pd.DataFrame({"part": ["A", "B"], "diameter_low": [19.975, 34.975], "diameter_high": [20, 35]})
    options = ["--time", "hour", "--per", "part", "--tolerances", save(limits, "limits.csv")]
    folder, week = tmp_path / "study", timed(1)
    run(
        "init",
        folder,
        "--data",
        save(timed(0).drop(columns="burn"), "old.csv"),
        "--target",
        "diameter",
        *options,
    )
    run("learn", folder)
    log = save(week.drop(columns=OUTCOMES).sample(frac=1, random_state=0), "log.csv")
    run("diagnose", folder, log, "-o", tmp_path / "v.csv")
    result = score(Study(folder), tmp_path / "v.csv", [save(week[["cycle", "diameter"]], "lab.csv")])
    for each in result.capabilities:
        assert each.ids.tolist() == week.cycle[week.part == each.part].tolist()
    assert [first for first, _, _ in result.periods] == ["120", "140", "160", "180", "200", "220"]
    assert result.overall.targets["diameter"].figures.median_mae < 0.01


@pytest.mark.parametrize(
    ("escapes", "good_passed", "better"),
    [(30, 100, 1), (8, 100, 2), (30, 20, None)],
    ids=["the safer one", "both keep the rate", "the safer one passes too little"],
)
def test_where_each_version_wins_a_measure(learned, save, escapes, good_passed, better):
    part = np.arange(400)
    lab = pd.DataFrame({"cycle": part, "wheel": part, "burn": np.where(part < 200, "severe", "none")})
    cards = []
    for number, passed in ((1, part >= 400 - good_passed), (2, (part < escapes) | (part >= 200))):
        verdicts = save(pd.DataFrame({"cycle": part, "verdict": np.where(passed, "ok", "check")}), "v.csv")
        judged = score(learned, verdicts, [save(lab, "lab.csv")]).cycles
        assert judged.measured_groups == 400, "the lab's file names the wheels that the verdicts lack"
        judged.rows["reason"] = ""
        cards.append(Scorecard(judged, replace(learned.snapshot(), number=number)))
    comparison = Comparison(*cards, 0, [])
    assert [each.better for each in comparison.differences[:3]] == [1, None, 2]
    assert comparison.better == better
