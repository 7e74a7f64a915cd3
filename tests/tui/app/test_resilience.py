"""Errors, slow work and sudden ends."""

import asyncio
import threading

from textual import events

from knowledge import Draft
from knowledge.workflows.select import trials
from tests.tui.app.driving import in_the_app, sitting
from tui.app.attribute_panes import TrialPane
from tui.app.rules.panels import RulePane
from tui.app.rules.view import RulesView

RULE = "Fn >= 177.7 THEN burn is severe"


@in_the_app
async def test_a_broken_study_is_a_message_and_can_be_opened_once_mended(study):
    path = study.folder / "rules" / "burn.rules"
    whole = path.read_bytes()
    path.write_bytes(whole + b'IF "x [/s]" >= 1 THEN burn is severe\n')
    async with sitting() as user:
        await user.press("end", "enter")
        user.is_told("burn.rules, line")
        path.write_bytes(whole)
        await user.press("enter")
        user.sees("version 1", "120 cycles")


@in_the_app
async def test_the_app_outlives_a_fault_in_a_handler_and_in_a_worker(study, monkeypatch):
    monkeypatch.setattr(RulesView, "action_lock", lambda self: 1 / 0)
    monkeypatch.setattr(RulePane, "clear", lambda self: {}["gone"])
    monkeypatch.setattr(trials, "try_attributes", lambda *_, **__: [][0])
    async with sitting(study.folder, faults=3) as user:
        await user.press("2")
        user.is_told("IndexError")
        await user.press("3", "k")
        user.is_told("ZeroDivisionError")
        await user.press("slash", "x", "enter")
        user.is_told("KeyError")
        await user.press("slash", "escape", "n")
        await user.enter(RULE)
        user.sees("written Fn >= 177.7 N")


@in_the_app
async def test_a_late_result_never_replaces_a_newer_one(study, monkeypatch):
    go_on, shown = threading.Event(), []

    def slow_trial(*arguments, **options):
        go_on.wait(30)
        return usual_trial(*arguments, **options)

    def show_figures(pane, known):
        shown.append(known.trial and len(known.trial.attributes))
        usual_figures(pane, known)

    usual_figures, usual_trial = TrialPane.show_figures, trials.try_attributes
    monkeypatch.setattr(trials, "try_attributes", slow_trial)
    monkeypatch.setattr(TrialPane, "show_figures", show_figures)
    async with sitting(study.folder) as user:
        await user.hit("2")
        await user.waits_for("3 of 3 sensors")
        for key in ("end", "space"):
            await user.hit(key)
        await user.waits_for("2 of 3 attributes")
        go_on.set()
        await user.settle()
    assert set(shown) == {None, 2}


@in_the_app
async def test_learning_shows_progress_and_can_be_cancelled(study, monkeypatch):
    def endless(problem, book, afresh, progress):
        for _ in range(3000):
            progress(1, 4)
            threading.Event().wait(0.01)

    monkeypatch.setattr("knowledge.learning.models.learn_rules", endless)
    async with sitting(study.folder) as user:
        await user.hit("l")
        await user.waits_for("25 %")
        user.sees("Learning the rules of burn", "esc cancels")
        await user.press("escape")
        user.is_told("Cancelled")
    assert study.history.numbers() == [1]


@in_the_app
async def test_unsaved_edits_are_asked_about_and_offered_back_after_a_crash(study):
    async with sitting(study.folder) as user:
        await user.press("3", "n")
        await user.enter(RULE)
        await user.press("l")
        user.is_told("Save or discard them first")
        await user.press("ctrl+q")
        user.sees("The rules of burn have unsaved edits.")
        await user.press("enter")
        assert user.app.is_running
    async with sitting(study.folder) as user:
        user.sees("Bring back your edits?")
        await user.press("enter")
        user.sees("written Fn >= 177.7 N", "Unsaved edits")
        await user.press("ctrl+o")
        await user.click("Discard and leave")
        user.sees("Try the demo")
    assert not list(study.folder.glob(".drafts/*"))
    assert study.history.numbers() == [1]


@in_the_app
async def test_a_save_over_someone_elses_is_refused_and_loses_neither(study):
    async with sitting(study.folder) as user:
        await user.press("3", "n")
        await user.enter(RULE)
        theirs = Draft(study)
        theirs.add("IF Fn >= 188.8 THEN burn is severe")
        theirs.save()
        await user.press("ctrl+s", "enter")
        user.sees("Redo your edits on version 2?")
        await user.press("enter")
        user.sees("177.7", "188.8", "Unsaved edits")
        await user.press("ctrl+s", "enter", "u")
        user.is_told("restore an earlier version in History")
    saved = (study.folder / "rules" / "burn.rules").read_text(encoding="utf-8")
    assert "177.7" in saved and "188.8" in saved and not list(study.folder.glob(".drafts/*"))


@in_the_app
async def test_keys_that_are_typed_while_a_dialog_opens_reach_it(study):
    async with sitting(study.folder) as user:
        for key in ("3", "n", *RULE, "enter", "i", *"190"):
            user.app.post_message(events.Key(key, None))
        await user.settle()
        user.sees("Try a cycle", "■ stop", "Fn 190 N")
        await user.press("escape")
        user.sees("written Fn >= 177.7 N")


@in_the_app
async def test_views_that_were_prepared_draw_when_they_are_shown(study, monkeypatch):
    monkeypatch.setattr("tui.app.study_screen._PREPARE", 0.01)
    async with sitting(study.folder) as user:
        async with asyncio.timeout(30):
            while not all(view.is_mounted for view in user.app.screen.views.values()):
                await user.settle()
        await user.press("end")
        user.sees("–120 of 120")
        assert [view.id for view in user.app.screen.views.values() if not view.stale] == ["cycles"]
        await user.press("3")
        user.sees("rules for burn")
        await user.press("n")
        user.sees("A new rule for burn")
