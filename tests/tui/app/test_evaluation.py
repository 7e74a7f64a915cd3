"""The Evaluation view: the verdict's escapes first, and the escape rate as a choice."""

import re
import shutil
from pathlib import Path

import pytest

from knowledge import Study, learn
from tests.shop import cycles, make_study
from tests.tui.app.driving import SMALL, in_the_app, sitting


@pytest.fixture(scope="module")
def with_an_escape(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("escape"), cycles(100)
    frame.loc[frame.Fn.idxmin(), "burn"] = "severe"
    frame["wheel"] = frame.index % 3
    study = make_study(folder, frame, learned=False, preferences={"Fn": "cost", "vib": "cost"})
    study.set(("decisions", "burn"), {"escape_rate": 0.15, "nested_accuracy": 0.596})
    learn(study)
    return folder, frame.cycle[frame.Fn.idxmin()]


@in_the_app
async def test_escapes_lead_to_their_cycles_and_a_rate_is_chosen_by_its_price(with_an_escape):
    folder, escaped = with_an_escape
    study = Study(shutil.copytree(folder, Path("copy")) / "study")
    async with sitting(study.folder, SMALL) as user:
        await user.press("4")
        assert re.search(r"1 of \d+ bad cycles passed as ok", user.screen)
        assert sum(map(int, re.findall(r"(\d+) (?:ok|check|stop)", user.line("100 cycles:")))) == 100
        user.reads("the accuracy was 59.6 %")
        user.sees("! 1", "Is stop, called ok")
        await user.press("y")
        user.reads("At worst 1 bad part in", "burn: it was tried on", "by the test alone")
        await user.press("escape", "enter", "enter")
        user.sees("Is stop, called ok: 1 of 100 cycles", escaped)
        await user.press("4")
        await user.click("by group")
        user.sees("bad passed  good passed  checked")
        await user.click("escape rate")
        user.reads("burn now has a rate of its own: 15 %")
        await user.click(" 20 %")
        await user.press("enter")
        user.reads("replaces the separate rate of burn")
        await user.press("enter")
        user.is_told("Saved version 2")
        user.sees("● 20 %")
        assert user.app.screen.workspace.state.is_learned
    saved = Study(study.folder).snapshot()
    assert saved.promises["burn"].rate == study.settings().escape_rate("burn") == 0.2
    assert saved.books["burn"].entries == study.snapshot(1).books["burn"].entries
