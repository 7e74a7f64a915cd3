"""What each view does beyond the main road."""

import json
from pathlib import Path

import pandas as pd

from knowledge import Study
from tests.shop import cycles, make_study
from tests.tui.app.driving import in_the_app, sitting

SMALL = (80, 24)


@in_the_app
async def test_a_typed_rule_is_completed_checked_and_exported(study):
    async with sitting(study.folder, SMALL) as user:
        await user.press("3", "n")
        await user.enter("Fm >= 100 THEN burn is severe")
        user.sees("IF ▸Fm >= 100", "did you mean `Fn`?")
        await user.press("ctrl+u", "tab", "f", "tab", "down", "tab")
        await user.type("120 ")
        await user.press("tab", "tab")
        user.sees('✓ IF Fn <= 120 N THEN burn is "severe"', "0 cycles for this rule", "not held out", "→")
        await user.press("enter", "v")
        user.sees("✗ against", "Checks ■")
        await user.press("v", "v")
        user.sees("goes against the declared")
        await user.press("x")
        user.is_told("unsaved edits")
        await user.press("space", "ctrl+s", "enter", "x")
        await user.enter("json")
        await user.press("enter")
        user.is_told("Wrote burn.json")
    assert json.loads(Path("burn.json").read_text(encoding="utf-8"))
    assert study.snapshot().books["burn"].entries[-1].flags == ["written", "off"]


@in_the_app
async def test_a_threshold_moves_by_keys_and_by_a_click(study):
    async with sitting(study.folder) as user:
        await user.press("3", "n")
        await user.enter("Fn >= 150 THEN burn is severe")
        await user.press("t", "right", "shift+left")
        user.sees("IF Fn >= 141 N", f"{(cycles().query('Fn >= 141').burn != 'severe').sum()} against")
        await user.click("─┬─")
        await user.press("enter")
        moved = user.line("written")
        assert 125 < float(moved.split(">= ")[1].split()[0]) < 135
        await user.press("u")
        user.sees("written Fn >= 150 N")
        await user.press("r")
        assert user.line("written") == moved


@in_the_app
async def test_a_cell_of_the_matrix_opens_its_cycles_and_missed_alarms_come_first(tmp_path):
    frame = cycles(100)
    mildest = frame.Fn.idxmin()
    frame.loc[mildest, "burn"] = "severe"
    study = make_study(tmp_path, frame, preferences={"Fn": "cost", "vib": "cost"})
    async with sitting(study.folder, SMALL) as user:
        await user.press("4")
        user.sees("missed alarm", "! 1", "Is severe, called none")
        await user.press("enter", "enter")
        user.sees("Is severe, called none: 1 of 100 cycles", frame.cycle[mildest])
        await user.press("escape")
        assert "called none" not in user.screen


@in_the_app
async def test_what_if_moves_the_verdict_but_not_the_saved_results(study):
    Path("today.csv").write_text(
        "cycle,Fn,vib,coolant\ngood,95,0.2,oil\nbroken,n/a!,0.2,oil\nhot,178,0.2,oil\n", encoding="utf-8"
    )
    async with sitting(study.folder) as user:
        await user.press("5", "enter")
        await user.enter("today.csv")
        assert (
            user.screen.index("■ stop   hot")
            < user.screen.index("? error  broken")
            < user.screen.index("good")
        )
        user.sees("What would clear it", "Fn 178 N →")
        await user.press("c")
        user.sees("■ stop → ✓ ok")
        await user.press("r", "w")
        await user.enter("soft")
        user.sees("What if?", "soft")
        await user.press("ctrl+u")
        await user.enter("90")
        user.sees("Cycle hot: what if", "■ stop → ✓ ok")
        await user.press("ctrl+s")
        await user.enter("today.csv")
        user.sees("is an input")
        await user.press("ctrl+u")
        await user.enter("out.csv")
    assert pd.read_csv("out.csv").verdict.tolist() == ["ok", "error", "stop"]


@in_the_app
async def test_the_released_version_diagnoses_until_another_is_chosen(study):
    Path("today.csv").write_text("cycle,Fn,vib,coolant\ngood,95,0.2,oil\n", encoding="utf-8")
    async with sitting(study.folder) as user:
        await user.press("6", "p", "enter", "3", "n")
        await user.enter("Fn >= 1 THEN burn is severe")
        await user.press("ctrl+s", "enter", "5", "o")
        await user.enter("today.csv")
        user.sees("✓ 1 ok · version 1 (released)")
        await user.press("v", "down", "enter")
        user.sees("■ 1 stop · version 2")
    assert Study(study.folder).released() == 1


@in_the_app
async def test_help_palette_themes_and_tabs(study):
    async with sitting(study.folder, SMALL) as user:
        await user.click("Rules")
        await user.press("question_mark")
        user.sees("hard bound")
        await user.press("escape", "ctrl+t")
        assert not user.app.current_theme.dark
        await user.press("ctrl+p")
        await user.type("write a new rul")
        await user.waits_for("Write a new rule")
        await user.pilot.pause(0.4)  # The palette lists its finds in batches.
        await user.press("enter")
        await user.waits_for("A new rule for burn")


@in_the_app
async def test_an_empty_column_does_not_push_a_figure_over_the_edge(study):
    rules = len(study.snapshot().books["burn"].active)
    async with sitting(study.folder, SMALL) as user:
        await user.press("6")
        assert user.line("Learned").strip("│ ").endswith(f" {rules}")
