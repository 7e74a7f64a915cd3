"""Changing roles, verdicts, tolerances and formulas in a study that has learned."""

from pathlib import Path

from tests.tui.app.driving import SMALL, in_the_app, sitting
from tests.tui.app.test_start import give_role


@in_the_app
async def test_the_setup_changes_and_rules_and_history_stay(study):
    rules = (study.folder / "rules" / "burn.rules").read_bytes()
    Path("drawings.csv").write_text("coolant,diameter_low,diameter_high\noil,-0.02,0.01\nemulsion,-0.03,0\n")
    async with sitting(study.folder, SMALL) as user:
        await user.click("Setup")
        user.sees("■ severe  ▲ slight  ✓ none")
        await give_role(user, "burn", "judge")
        await user.press("up", "up", "enter", "end", "enter")
        user.sees("■ severe  ■ slight  ✓ none")
        await give_role(user, "coolant", "part number")
        await give_role(user, "diameter", "predict, by")
        await user.enter("drawings.csv")
        user.sees("tolerances in drawings.csv")

        await user.press("n")
        await user.enter("rough")
        await user.enter("vib / Fm")
        user.sees("`Fm`")
        await user.press("backspace", "n", "enter")
        await user.press("home", "down", "down", "space", "space", "N")
        await user.enter("plate")
        assert "sensor plate" in user.line(" vib ")
        await give_role(user, "wheel", "ignore")
        await user.press("u", "q")
        user.sees("The roles that you gave are lost")
        await user.press("enter")  # The answer in focus keeps them.
        await user.click("Save")
        user.sees("Save the setup?", "the target diameter is new")
        await user.press("enter")
        user.sees("Settings or cycles have changed")
    settings = study.settings()
    assert settings.decisions["burn"].verdicts == ("stop", "stop", "ok")
    assert settings.data.tolerances == "../drawings.csv"
    assert (settings.columns["rough"].formula, settings.columns["Fn"].sensor) == ("vib / Fn", "plate")
    assert (settings.data.per, settings.data.group) == (("coolant",), ("wheel",))
    assert (study.folder / "rules" / "burn.rules").read_bytes() == rules and study.history.numbers() == [1]


@in_the_app
async def test_the_study_fits_a_terminal_that_shrank_while_setup_was_open(study):
    async with sitting(study.folder) as user:
        user.sees("^p Commands")
        await user.press("ctrl+e")
        await user.pilot.resize_terminal(*SMALL)
        await user.press("escape")
        assert "^p Commands" not in user.sees("1 Cycles 2 Attributes", "6 History")
