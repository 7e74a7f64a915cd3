"""The History view: comparing versions on new cycles, and releasing one."""

from pathlib import Path

from knowledge import Draft
from tests.shop import cycles
from tests.tui.app.driving import SMALL, in_the_app, sitting


@in_the_app
async def test_a_damaged_version_is_listed_and_named(study):
    for rule in ("R1", "R2"):
        draft = Draft(study)
        draft.lock(rule)
        draft.save()
    study.history.path(1).write_text("{")
    async with sitting(study.folder, SMALL) as user:
        await user.press("6")
        user.sees("3 versions", "damaged", "From version 2 to version 3")
        await user.press("space", "end")
        user.sees("▸ 3")
        user.reads("Put it back from a copy")


@in_the_app
async def test_versions_are_compared_and_one_with_problems_is_released_only_on_purpose(study):
    cycles(40, seed=1).assign(wheel=range(40)).to_csv("week.csv", index=False)
    draft = Draft(study)
    draft.add("IF Fn <= 120 THEN burn is severe")
    draft.save("A mistake")
    async with sitting(study.folder, SMALL) as user:
        await user.press("6")
        rules = len(study.snapshot(1).books["burn"].active)
        assert user.line("Learned").strip("│ ").endswith(f" {rules}")
        await user.press("c")
        await user.enter("week.csv")
        await user.press("enter")
        user.reads("Version 1 is better")
        await user.click("Export  ")
        await user.press("enter")
        user.is_told("Wrote versions-1-2.html")

        await user.press("p")
        user.reads("Problem", "goes against the declared")
        await user.press("enter", "enter")
        assert study.released() is None
        await user.press("p", "enter")
        await user.click("Release all the same")
        user.is_told("Version 2 is released")

        toml = study.folder / "study.toml"
        toml.write_text("require_approver = true\n" + toml.read_text())
        await user.press("down", "p")
        user.reads("The line diagnoses with it", "At worst 1 bad part in")
        await user.press("enter")
        user.sees("requires the name of who approved")
        await user.press("Q", "shift+tab")
        await user.enter("Agreed [on] Monday")
        user.is_told("Version 1 is released")
        user.reads("approved by Q. Agreed [on] Monday")
        await user.press("5", "o")
        await user.enter("week.csv")
        user.sees("version 1 (released)", "bad cycles passed as ok")
    assert (study.released(), study.history.released().message) == (1, "Agreed [on] Monday")
    assert Path("versions-1-2.html").exists()
