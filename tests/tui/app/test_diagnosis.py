"""The Diagnosis view: reasons, what if, and measurements flowing back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knowledge.workflows.create.plan import DecisionPlan
from tests.shop import cycles, make_study
from tests.tui.app.driving import SMALL, in_the_app, sitting

OUTCOMES = ["burn", "diameter"]


@in_the_app
async def test_what_if_moves_the_verdict_but_not_the_saved_results(study):
    Path("today.csv").write_text(
        "cycle,Fn,vib,coolant\ngood,95,0.2,oil\nbroken,n/a!,0.2,oil\nhot,178,0.2,oil\n", encoding="utf-8"
    )
    async with sitting(study.folder) as user:
        await user.press("5", "enter")
        await user.enter("today.csv")
        assert user.place("■ stop   hot")[1] < user.place("? error  broken")[1] < user.place("good")[1]
        assert user.place("burn is severe (R1")[1] < user.place("Readings that the rules would pass")[1]
        await user.press("i")
        user.sees("As logged it is ■ stop", "✓ ok: ", "No objection")
        await user.press("y")
        user.sees("the OTHERWISE line holds")
        await user.press("u", "e")
        await user.enter("soft")
        user.sees("What if?", "soft")
        await user.press("ctrl+u")
        await user.enter("90")
        user.sees("Cycle hot: what if", "✓ ok: ")
        await user.press("x")
        await user.enter("today.csv")
        user.sees("is an input")
        await user.press("ctrl+u")
        await user.enter("out.csv")
    assert pd.read_csv("out.csv").verdict.tolist() == ["ok", "error", "stop"]


@in_the_app
async def test_parts_are_named_measured_scored_and_learned_from(study):
    week = cycles(40, seed=1)
    mildest = week.Fn.idxmin()
    week.loc[mildest, "burn"] = "severe"
    week.drop(columns=OUTCOMES).to_csv("week.csv", index=False)
    week[["cycle", "burn"]].to_csv("lab.csv", index=False)
    Path("other.csv").write_text("cycle,burn\nnobody,none\n", encoding="utf-8")
    async with sitting(study.folder, SMALL) as user:
        await user.press("5")
        await user.click("Open logged cycles")
        await user.enter("week.csv")
        await user.press("m")
        await user.enter("8")
        await user.press("enter")
        user.is_told("Wrote 8 parts to measure")
        assert len(pd.read_csv("to-measure.csv")) == 8

        await user.press("O")
        await user.enter("other.csv")
        user.is_told("no id in other.csv (nobody) is that of a cycle")
        await user.click("Lab file")
        await user.enter("lab.csv")
        user.sees(f"1 of {(week.burn == 'severe').sum()} bad cycles passed as ok", "Measured: burn severe")
        assert user.line("! ok").split()[3:5] == [week.cycle[mildest], "stop"]
        await user.press("c")
        user.reads("Advice for version 1:", "Bad parts that passed")
        await user.press("x", "enter")
        user.is_told("Wrote score.html")

        await user.press("a")
        await user.click("Add and learn")
        user.is_told("Learned version 2")
        user.sees("160 cycles")
        user.reads("so it looks better here")

        await user.press("a")
        await user.click("Add and learn")
        user.is_told("0 new cycles, 0 newly measured")
        week.loc[[mildest], ["cycle"]].assign(burn="none").to_csv("lab.csv", index=False)
        await user.press("a")
        await user.click("Add and learn")
        user.sees("Replace these labels?", week.cycle[mildest])
        assert study.history.numbers() == [1, 2]
        await user.click("Replace them")
        user.is_told("Learned version 3")
    assert len(study.snapshot().problems["burn"].rows) == 160
    assert study.snapshot().cases.frame.burn[120 + mildest] == "none"


@in_the_app
async def test_the_class_of_a_weighted_page_can_be_added_up(tmp_path):
    frame = cycles(150)
    faults = (frame.Fn > 130).astype(int) + (frame.vib > 0.3)
    frame["burn"] = np.array(["good", "burnt", "good"])[faults]
    frame[(frame.Fn > 150) & (frame.vib > 0.35)].head(12).drop(columns="cycle").to_csv(
        "labelled.csv", index=False
    )
    study = make_study(tmp_path, frame, decisions={"burn": DecisionPlan(("burnt", "good"), ordered=False)})
    async with sitting(study.folder, SMALL) as user:
        await user.press("3")
        user.sees("Starting points: burnt", "weight")
        await user.press("5", "o")
        await user.enter("labelled.csv")
        user.is_told("named by their row numbers")
        user.sees("12 measured", "deserved")
        await user.press("y", "tab", "z")
        user.sees("points")
        rows = user.screen.splitlines()[user.place("start")[1] : user.place("sum")[1] + 1]
        heading = user.line("points")
        ends = [heading.index(name) + len(name) for name in ("burnt", "good")]
        points = np.array([[float(row[:end].rpartition(" ")[2] or 0) for end in ends] for row in rows])
        assert len(points) > 2 and points[:-1].sum(axis=0) == pytest.approx(points[-1])
        assert ("burnt", "good")[points[-1].argmax()] in user.line("  burn ")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Wheels that dull sooner at a high removal rate, and a size that grows with the force."""
    rng, rows = np.random.default_rng(0), []
    for wheel in range(10):
        rate = 1 + wheel % 3
        for number in range(1, 26 - 5 * rate):
            force = round(60 + 60 * number / (23 - 5 * rate) + rng.normal(0, 1), 1)
            size = round(force / 10 + rng.normal(0, 0.1), 2)
            rows.append((f"{wheel}-{number}", f"W{wheel}", rate, force, size))
    frame = pd.DataFrame(rows, columns=["cycle", "wheel", "Qw", "Fn", "size"])
    folder = tmp_path_factory.mktemp("wheels")
    frame[frame.wheel == "W9"].drop(columns="size").to_csv(folder / "new.csv", index=False)
    plan = {"decisions": {}, "targets": {"size": (5, 11.5)}, "roles": {"Qw": "setting"}, "group": ()}
    make_study(folder, frame[frame.wheel != "W9"], life="wheel", **plan)
    return folder


@in_the_app
async def test_a_life_has_a_timeline_a_forecast_and_a_window(wheels):
    async with sitting(wheels / "study", SMALL) as user:
        await user.press("5", "o")
        await user.enter(wheels / "new.csv")
        user.reads("out of tolerance", "At the machine Dress now", "The life W9", "from Fn")
        await user.press("end", "up", "up")
        user.reads("dress", "↑ this cycle", "↑ foreseen end", "cycles left")
        await user.click("What to set")
        user.reads("the chance of a bad part is at most", "dress after at most")
        await user.press("e")
        await user.enter("fast")
        await user.press("enter")
        await user.waits_for("Options of the window")
        user.reads("fast")
        await user.enter("2")
        await user.enter("10 %")
        user.reads("2 (fixed)", "the limit is 10 %")
        await user.press("x", "enter")
        user.is_told("Wrote window.html")
        await user.press("4", "end", "up")
        user.sees("Typical error", "by the cycles left")


@in_the_app
async def test_what_if_keeps_a_cycle_on_its_machine(tmp_path):
    frame = cycles(400)
    gain = np.where(frame.index % 2, 1.0, 2.0)
    frame = frame.assign(machine=np.where(gain > 1, "M2", "M1"), Fn=(frame.Fn * gain).round(1))
    study = make_study(tmp_path, frame, per=("machine",))
    Path("today.csv").write_text("cycle,wheel,machine,Fn,vib,coolant\nhot,W,M2,350,0.2,oil\n")
    async with sitting(study.folder) as user:
        await user.press("5", "o")
        await user.enter("today.csv")
        user.reads("above its usual", "Fn 350 N → 2")
        await user.press("i")
        user.sees("As logged it is ■ stop", "✓ ok: ")
        await user.press("3", "i")
        user.sees("Fn_usual", "✓ ok")
        await user.type("400")
        user.sees("■ stop", "above its usual")


@in_the_app
async def test_a_column_is_shown_by_its_plain_name(study):
    study.set(("columns", "Fn"), {"label": "grinding force"})
    Path("today.csv").write_text("cycle,Fn,vib,coolant\nhot,178,0.2,oil\n", encoding="utf-8")
    async with sitting(study.folder) as user:
        await user.press("l", "slash")
        await user.enter("grinding force > 170")
        user.sees("grinding force [N]", f"{(cycles().Fn > 170).sum()} of 120 cycles")
        await user.press("3", "b")
        user.sees("Limits of grinding force (Fn)")
        await user.press("escape", "5", "o")
        await user.enter("today.csv")
        user.sees("R1: grinding force 178 N", "grinding force N", "IF Fn >=")
