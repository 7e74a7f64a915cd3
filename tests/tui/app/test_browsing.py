"""The work behind the app's views, without the app."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsa_expert.core.rules import Condition
from features.signals.channel import Channel
from knowledge import Draft, InputError, Study
from knowledge.reports.cycle_table import CycleTable
from knowledge.reports.distributions import Distribution, outline
from knowledge.rules.parsing import completions, parse_rule
from knowledge.study.clones import merge_clones
from knowledge.workflows.select import choices
from knowledge.workflows.workspace import Workspace, read
from tests.shop import cycles
from tui.app.parts.paths import places


@pytest.fixture(scope="module")
def snapshot(learned):
    return Study(learned / "study").snapshot()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("fn>=140,5, VIB < 0.3", "Fn >= 140.5 and vib < 0.3"),
        ("burn <= slight and coolant != oil", "burn != 'none' and coolant != 'oil'"),
        ("w0-3; diameter ≤ −0.01", "wheel == 'W0-3' and diameter <= -0.01"),
        ("cycle = 0007", "cycle == '0007'"),
    ],
)
def test_a_filter_passes_the_cycles_that_it_means(snapshot, typed, meant):
    assert CycleTable(snapshot).rows(typed).tolist() == cycles().query(meant).index.tolist() != []


@pytest.mark.parametrize("typed", ["Fn > high", "burn = black", "force > 3"])
def test_a_filter_that_means_nothing_is_refused(snapshot, typed):
    with pytest.raises(InputError):
        CycleTable(snapshot).rows(typed)


@given(st.data())
def test_taking_completions_ends_in_a_rule(snapshot, data):
    vocabulary, typed = snapshot.problems["burn"].vocabulary, ""
    while " is " not in typed:
        offers = completions(typed, vocabulary)
        typed = data.draw(st.sampled_from(offers)).text if offers else f"{typed}1.5 "
    assert parse_rule(typed, vocabulary).rule.conditions


@given(st.text('IF THEN AND BETWEEN Fn coolant"\\#<>=1', max_size=40))
def test_completion_keeps_what_was_typed_before_the_last_word(snapshot, typed):
    for offer in completions(typed, snapshot.problems["burn"].vocabulary):
        assert typed.startswith(offer.text.rstrip().removesuffix(offer.word).rstrip())


@pytest.mark.parametrize("operator", [">=", "<="])
def test_a_plot_counts_a_cycle_on_the_threshold_as_meeting_it(snapshot, operator):
    frame = cycles()
    meeting, failing = Distribution.of(snapshot.problems["burn"], "Fn").counts(
        17, Condition("Fn", operator, frame.Fn[5])
    )
    assert meeting.sum() == len(frame.query(f"Fn {operator} {frame.Fn[5]}"))
    assert (meeting + failing).sum(axis=1).tolist() == frame.burn.value_counts()[
        ["severe", "slight", "none"]
    ].tolist()


def test_the_outline_of_a_signal_keeps_a_single_spike():
    values = np.zeros(100_000)
    values[54_321] = 7.0
    times, shown = outline(Channel(values, 1000.0))
    assert len(shown) < 500 and shown.max() == 7.0
    assert times[shown.argmax()] == pytest.approx(54.3, abs=0.7)


def test_a_trial_outlasts_a_new_reading_but_not_a_change_to_its_decision(study):
    workspace = Workspace(study, read(study))
    workspace.try_out(choices.using(choices.using(workspace.problem, ["Fn"]), ["Fn", "vib", "coolant"]))
    assert not workspace.tried
    workspace.try_out(choices.using(workspace.problem, ["Fn", "coolant"]))
    workspace.take(read(study))
    assert workspace.problem.attributes == ["Fn", "coolant"]
    study.set(("decisions", "burn"), {"attributes": ["vib"]})
    workspace.take(read(study))
    assert workspace.problem.attributes == ["vib"]


def test_a_half_typed_path_lists_what_it_could_be():
    for name in ("logs/a.csv", "Line.csv", ".lock", "other.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert places("l") == ["logs/", "Line.csv"]
    assert places("logs/") == ["logs/a.csv"]
    assert places("nowhere/x") == []


def test_a_kept_draft_finds_its_base_after_another_clone_took_its_number(study, tmp_path):
    other = Study(shutil.copytree(study.folder, tmp_path / "other"))
    for each, limit in ((study, 177), (other, 188)):
        draft = Draft(each)
        draft.add(f"IF Fn >= {limit} THEN burn is severe")
        draft.save()
    earlier, later = sorted((study, other), key=lambda each: each.history.path(2).name)
    workspace = Workspace(later, read(later))
    workspace.draft.lock("R1")
    workspace.keep("burn")
    workspace.close()
    shutil.copytree(earlier.folder / "history", later.folder / "history", dirs_exist_ok=True)
    merge_clones(later)
    workspace = Workspace(later, read(later))
    workspace.recover()
    assert workspace.draft.base.number == 3


def test_two_apps_on_one_study_keep_their_drafts_apart(study):
    first, second = (Workspace(study, read(study)) for _ in range(2))
    for workspace, limit in ((first, 177), (second, 188)):
        workspace.recover()
        assert not workspace.unsaved
        workspace.draft.add(f"IF Fn >= {limit} THEN burn is severe")
        workspace.keep("burn")
    second.discard("burn")
    first.close()
    second.recover()
    assert second.draft.book == first.draft.book
