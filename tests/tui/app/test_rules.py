"""The Rules view: reading a page, moving its limits, and trying it before it is saved."""

import json
import re
import time
from pathlib import Path

from knowledge.analysis.editing.bands import page_bands
from knowledge.reports.rules import curves
from tests.shop import cycles
from tests.tui.app.driving import SMALL, in_the_app, sitting


def limits(study):
    (bands,) = page_bands(study.snapshot(), "burn", "Fn")
    return {limit.verdict: limit.value for limit in bands.limits}


@in_the_app
async def test_limits_are_moved_tried_and_saved(study):
    before = limits(study)
    Path("today.csv").write_text("cycle,Fn,vib,coolant\nwarm,135,0.2,oil\n", encoding="utf-8")
    async with sitting(study.folder, SMALL) as user:
        await user.press("3")
        user.sees(
            "OTHERWISE burn is none",
            "Bad parts passed: 0 of 30",
            f"check from {before['check']:g}",
            "■ severe",
        )
        assert sum(map(int, re.findall(r"(\d+) (?:ok|check|stop)", user.line("120 learning cycles")))) == 120

        await user.drag("●", -6)
        user.sees("Unsaved edits", "(was ")
        dragged = re.search(r"check from ([\d.]+), stop from ([\d.]+)", user.screen).groups()
        assert sum(map(float, dragged)) < sum(before.values()) - 3
        await user.press("u")
        assert "edited" not in user.screen

        await user.press("b", "left")
        user.sees(f"ok below {before['check'] - 1:g} N")
        await user.enter("soft")
        user.sees("Limits of Fn", "soft")
        await user.press("ctrl+u")
        await user.enter("130")
        user.sees("edited Fn >= 130 N", "ok below 130 N")

        await user.press("i")
        await user.type("135")
        user.sees("▲ check  The saved rules say ✓ ok", "burn is slight")
        await user.press("escape", "5", "o")
        await user.enter("today.csv")
        user.sees("✓ 1 ok · version 1")
        await user.press("j", "down", "enter")
        user.sees("▲ 1 check · the unsaved rules")
        await user.press("x")
        user.is_told("Save the rules first")
        assert study.history.numbers() == [1]

        await user.press("3", "ctrl+s", "enter", "x", "enter", "enter")
        user.is_told("Wrote card.html")
    assert limits(study) == {"check": 130, "stop": before["stop"]}
    assert "Fn is at least 130 N" in Path("card.html").read_text(encoding="utf-8")


@in_the_app
async def test_a_limit_is_moved_from_where_the_last_edit_left_it(study, monkeypatch):
    def slow_curves(draft):
        time.sleep(0.1)
        return curves(draft)

    before = limits(study)["check"]
    async with sitting(study.folder, SMALL) as user:
        await user.press("3", "b")
        await user.enter("130")
        monkeypatch.setattr("tui.app.rules.panels.curves", slow_curves)
        await user.hit("u")
        await user.press("b")
        user.sees("Limits of Fn", f"was {before:g}")


@in_the_app
async def test_a_margin_is_shown_and_the_escape_rate_holds_it(study):
    async with sitting(study.folder, SMALL) as user:
        await user.press("3", "down", "delete")
        user.reads("check also near R1: IF Fn >=")
        await user.press("b")
        user.sees("the escape rate's margin")
        await user.enter("161.3")
        user.sees("Limits of Fn")
        user.reads("can't be put at 161.3", "escape rate of 5 %")
        await user.press("escape", "v")
        user.sees("check in its margin: IF Fn >=")

        # A good cycle has a low force, which would hide this rule's limit on vib.
        await user.press("ctrl+r", "right", "enter", "n")
        await user.enter("Fn >= 125 AND vib >= 0.45 THEN burn is severe")
        await user.press("b", "escape", "tab", "tab", "down", "b")
        user.reads("stop from 0.45", "where Fn is")
        await user.enter("0.4")
        user.sees("vib >= 0.4 ")


@in_the_app
async def test_a_typed_rule_is_completed_checked_and_exported(study):
    async with sitting(study.folder, SMALL) as user:
        await user.press("3", "n")
        await user.enter("Fm >= 100 THEN burn is severe")
        user.sees("IF ▸Fm >= 100", "did you mean `Fn`?")
        await user.press("ctrl+u", "tab", "f", "tab")
        await user.type("<= 120 ")
        await user.press("tab", "tab")
        user.sees(
            '✓ IF Fn <= 120 N THEN burn is "severe"', "0 cycles for this rule", "learning cycles", "(was "
        )
        await user.press("enter", "v", "v")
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
async def test_a_threshold_moves_by_keys_and_by_a_click_and_help_is_at_hand(study):
    async with sitting(study.folder) as user:
        await user.click("Rules")
        await user.press("question_mark")
        user.sees("hard bound")
        await user.press("escape", "ctrl+t", "ctrl+p")
        assert not user.app.current_theme.dark
        await user.type("write a new rul")
        await user.waits_for("Write a new rule")
        await user.pilot.pause(0.4)  # The palette lists its finds in batches.
        await user.press("enter")
        await user.waits_for("A new rule for burn")
        await user.settle()
        await user.enter("Fn >= 150 THEN burn is severe")
        await user.press("v", "t", "right", "shift+left")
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
async def test_a_rule_is_given_an_instruction(study):
    async with sitting(study.folder) as user:
        await user.press("3", "exclamation_mark")
        await user.enter("Dress [the] wheel")
        await user.press("ctrl+s", "enter")
    assert study.snapshot().books["burn"].entries[0].instruction == "Dress [the] wheel"
