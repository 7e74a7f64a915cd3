"""The study changes from outside while the app is open."""

from pathlib import Path

import pytest

from knowledge import Draft, Study
from tests.shop import cycles
from tests.tui.app.driving import in_the_app, sitting

RULE = "Fn >= 177.7 THEN burn is severe"
BURN = ("decisions", "burn")


def break_file(path):
    whole = path.read_bytes()
    path.write_bytes(whole + b"IF nothing\n")
    return whole


@in_the_app
async def test_cycles_are_diagnosed_with_the_version_that_is_on_the_line_now(study):
    Path("today.csv").write_text("cycle,Fn,vib,coolant\ngood,95,0.2,oil\n", encoding="utf-8")
    study.release()
    async with sitting(study.folder) as user:
        theirs = Draft(study)
        theirs.add("IF Fn >= 1 THEN burn is severe")
        theirs.save()
        study.release(force=True)
        await user.press("5", "o")
        await user.enter("today.csv")
        user.sees("■ 1 stop · version 2 (released)", "study · version 2")
        await user.press("j", "down", "down", "down", "enter")
        user.sees("✓ 1 ok · version 1 (the line has 2)")

        # A version that can't read the cycles is no dead end.
        Path("today.csv").write_text("cycle,vib,coolant\ngood,0.2,oil\n", encoding="utf-8")
        await user.press("o", "enter")
        assert "worst first" not in user.screen
        await user.press("j")
        user.sees("Judge by", "unsaved rules")
        await user.press("escape", "o")
        user.sees("Open logged cycles", "today.csv")


@in_the_app
async def test_a_broken_rule_file_is_told_once_and_discarded_edits_go(study):
    path = study.folder / "rules" / "burn.rules"
    async with sitting(study.folder) as user:
        await user.press("3", "n")
        await user.enter(RULE)
        whole = break_file(path)
        await user.press("ctrl+s", "enter")
        assert len(user.app._notifications) == 1
        await user.press("escape")
        assert not len(user.app._notifications)
        await user.press("ctrl+r", "right", "enter")
        user.is_told("no attribute `nothing`")
        assert "177.7" not in user.screen
        await user.waits_for("The study has changed on disk. F5")
        path.write_bytes(whole)
        await user.press("f5")
        await user.waits_for("Tab goes to")

        # A save is owned to, even if the study can't be read after it.
        await user.press("n")
        await user.enter(RULE)
        break_file(study.folder / "study.toml")
        await user.press("ctrl+s", "enter")
        user.is_told("Saved version 2.")
        user.is_told("The study can't be read again")


@pytest.mark.parametrize("key", ["ctrl+s", "l"])
@in_the_app
async def test_adopting_neither_undoes_an_edit_by_hand_nor_writes_what_cannot_learn(study, key):
    async with sitting(study.folder) as user:
        before = study.settings()
        await user.press("2", "asterisk", key)
        user.is_told("no attribute to learn from")
        assert study.settings() == before
        await user.press("space")
        theirs = study.set(BURN, {"method": "classic"})
        await user.press(key)
        user.is_told("someone has changed the choices for `burn`")
        user.sees("classic rule")
    assert Study(study.folder).settings() == theirs


@in_the_app
async def test_learning_gives_its_remarks_on_new_data(study):
    frame = cycles()
    frame.drop(frame.index[frame.burn == "severe"][2:]).to_csv("cycles.csv", index=False)
    async with sitting(study.folder) as user:
        await user.press("l")
        user.is_told("severe")
