"""A test for each clause that guards the promise, on held-out risks that are made to need that clause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knowledge import Draft, learn
from knowledge.base.verdict import OK, STOP
from knowledge.data.cases import Cases, originals
from knowledge.learning.applied_rules import Risks
from knowledge.learning.folds import make_folds
from knowledge.learning.promises import Evidence, decision_promise, target_promise
from knowledge.policy.promise import Promise, promise_sentence
from knowledge.workflows.create.plan import DecisionPlan
from tests.shop import cycles, make_study

pytestmark = pytest.mark.usefixtures("a_small_predictor")


def threshold(risk, weights=None, **related):
    risk = np.asarray(risk, float)
    weights = np.ones(len(risk)) if weights is None else weights
    return Evidence(0.05, risk, np.ones(len(risk), bool), weights, **related).threshold(risk)


def test_one_more_bad_cycle_is_counted_as_escaping():
    assert threshold(range(100)) == 4
    assert threshold(range(38)) == 0 and threshold(range(39)) == 1


def test_groups_that_differ_show_less_than_groups_that_are_alike():
    assert threshold(range(400), groups=np.arange(400) // 50) == 0
    assert threshold(range(400), groups=np.arange(400) % 40) > 15


def test_bad_cycles_of_two_spells_show_little():
    rng, times = np.random.default_rng(0), np.arange(6000.0)
    risk, spread = rng.normal(size=6000), times % 20 == 0
    spells = (times < 150) | (times >= 5850)
    escapes = [Evidence(0.05, risk, bad, np.ones(6000), times=times).escapes for bad in (spread, spells)]
    assert escapes == pytest.approx([0.05, 1 / 7])


def test_with_a_clock_the_rate_holds_in_every_period():
    risk = np.random.default_rng(0).permutation(1200).astype(float)
    risk[1000::8] = -np.arange(1, 26)
    assert (risk[1000:] < threshold(risk)).mean() > 0.12
    assert (risk[1000:] < threshold(risk, times=np.arange(1200.0))).mean() <= 0.05


def test_parts_that_were_measured_for_being_flagged_count_for_less():
    risk = np.concatenate([np.arange(60), np.arange(6, 60).repeat(20)])
    weights = np.where(np.arange(len(risk)) < 60, 1, 0.001)
    assert threshold(risk, weights) <= 3 < threshold(risk)


def test_folds_hold_out_bad_cycles_that_count():
    deserved, times = np.where(np.arange(1000) % 10, OK, STOP), np.arange(1000.0)
    assert make_folds(deserved, times=times, deserved=deserved).forward
    assert not make_folds(deserved, times=times, deserved=deserved, weights=1.0 * (times < 300)).forward


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A plain page of one rule on the force. It has too few cycles for a predictor of the risk."""
    frame = cycles(99).assign(
        wheel=range(99), burn=lambda f: np.where(f.Fn + 30 * f.vib > 140, "severe", "none")
    )
    plan = {"decisions": {"burn": DecisionPlan(("severe", "none"))}, "roles": {"vib": "ignored"}}
    return make_study(tmp_path_factory.mktemp("study"), frame, method="plain", target=True, **plan)


def bad_rows(snapshot):
    return np.flatnonzero(snapshot.problems["burn"].whole_table.ranks == 0)


def with_held_out(snapshot, rows, risk, flagged):
    known = snapshot.held_out["burn"]
    changed = Risks(known.held_out.risk.copy(), known.held_out.flagged.copy())
    changed.risk[rows], changed.flagged[rows] = risk, flagged
    return replace(known, held_out=changed)


def test_no_page_is_promised_to_do_better_than_on_its_own_cycles(study):
    snapshot = study.snapshot()
    all_caught = with_held_out(snapshot, bad_rows(snapshot), 5.0, True)
    assert decision_promise(snapshot.rules["burn"], all_caught, 0.02).threshold < 0


def test_the_threshold_follows_the_held_out_risks_where_those_are_worse(study):
    snapshot = study.snapshot()
    missed = with_held_out(snapshot, bad_rows(snapshot)[:10], -3.0, False)
    assert decision_promise(snapshot.rules["burn"], missed, 0.05).threshold == -3


def test_with_too_few_bad_cycles_those_of_the_class_between_stand_in(tmp_path):
    snapshot = make_study(tmp_path, cycles(60), method="plain").snapshot()
    slight = np.flatnonzero(snapshot.problems["burn"].whole_table.ranks == 1)
    missed = with_held_out(snapshot, slight, -0.5, False)
    assert decision_promise(snapshot.rules["burn"], missed, 0.05).threshold == -0.5


def edited(snapshot, study, limit):
    draft = Draft(study, base=snapshot)
    draft.change(draft.book.entries[0].id, f"IF Fn >= {limit} THEN burn is severe")
    return snapshot.with_books({"burn": draft.book})


def test_an_edit_that_weakens_the_page_weakens_the_held_out_pages_as_much(study):
    snapshot = study.snapshot()
    missed = with_held_out(snapshot, bad_rows(snapshot)[:10], -3.0, False)
    assert decision_promise(edited(snapshot, study, 150).rules["burn"], missed, 0.05).threshold < -3.3


def test_a_stricter_limit_leaves_the_threshold_where_it_was(study):
    snapshot = study.snapshot()
    assert edited(snapshot, study, 120).promises["burn"].threshold == snapshot.promises["burn"].threshold < 0
    weakened = edited(snapshot, study, 160)
    assert weakened.promises["burn"].threshold < snapshot.promises["burn"].threshold
    assert edited(weakened, study, 150).promises["burn"].threshold == weakened.promises["burn"].threshold
    undone = weakened.with_books(snapshot.books)
    assert undone.promises["burn"].threshold == snapshot.promises["burn"].threshold


def test_a_written_rule_can_take_the_place_of_a_learned_one(study):
    draft = Draft(study)
    learned = draft.book.entries[0]
    draft.delete(learned.id)
    draft.add("IF Fn >= 118 THEN burn is severe")
    assert study.snapshot().with_books({"burn": draft.book}).promises["burn"].good_not_ok < 0.5


def target_with(snapshot, errors, high):
    """The promise for the diameter, had its held-out predictions been off by `errors`."""
    (predictor,), measured = snapshot.predictors, snapshot.cases.column("diameter")
    held_out = np.stack([measured + errors, np.ones(len(measured))])[:, :, None]
    predictor = replace(predictor, ensemble=replace(predictor.ensemble, held_out=held_out))
    targets = {
        "diameter": snapshot.settings.targets["diameter"].model_copy(update={"low": None, "high": high})
    }
    settings = snapshot.settings.model_copy(update={"targets": targets})
    return target_promise(settings, snapshot.cases, predictor, "diameter", 0.05)


def test_a_prediction_outside_the_tolerance_is_never_ok(study):
    snapshot = study.snapshot()
    assert target_with(snapshot, 0.001, np.median(snapshot.cases.column("diameter"))).threshold == 0


def test_without_bad_parts_the_good_ones_nearest_to_the_limit_stand_in(study):
    promise = target_with(study.snapshot(), -0.001, high=1.0)
    assert promise.bad_cycles == 0 and promise.threshold == pytest.approx(-0.001)


def test_a_predictor_that_is_no_better_than_the_median_promises_nothing(study):
    snapshot = study.snapshot()
    measured = snapshot.cases.column("diameter")
    assert not target_with(snapshot, measured[::-1] - measured, np.median(measured)).informed


def test_copies_are_told_from_cycles_that_are_equal_by_chance():
    rng = np.random.default_rng(0)
    fine, coarse = (pd.DataFrame(rng.integers(0, levels, (300, 3))) for levels in (1000, 5))
    labels = pd.DataFrame({"burn": rng.integers(0, 2, 300)})
    thrice = [pd.concat([each] * 3, ignore_index=True) for each in (fine, labels)]
    assert (originals(*thrice) == np.arange(900) % 300).all()
    assert (originals(coarse, 0 * labels) == np.arange(300)).all()
    assert (originals(thrice[0], pd.DataFrame({"burn": rng.integers(0, 2, 900)})) == np.arange(900)).all()


KEPT = Promise(rate=0.05, escapes=0.05, bad_cycles=80, evidence=80, threshold=0, good_not_ok=0, informed=True)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "At worst 1 bad part in 20 passes; 3 good parts in 100 get checked."),
        ({"rate": 0.06, "escapes": 0.06}, "At worst 1 bad part in 16 passes; 3"),
        ({"escapes": 1 / 11}, "Too few separate bad parts to show 5 %. At worst 1 bad part in 11 passes; 3"),
        (
            {"bad_cycles": 0, "escapes": 1},
            "No escape rate can be promised for size: too few bad parts are known. At",
        ),
        ({"informed": False}, "Nothing was learned about size, so every part gets checked."),
    ],
)
def test_the_sentence_has_the_weakest_promise_and_says_first_what_is_not_shown(changes, sentence):
    assert promise_sentence({"burn": KEPT, "size": KEPT.model_copy(update=changes)}, 0.031).startswith(
        sentence
    )


def with_gaps(snapshot, rows):
    """The snapshot, had the force been missing on some of its cycles."""
    frame = snapshot.cases.frame.assign(Fn=lambda f: f.Fn.mask(f.index.isin(rows)))
    return replace(snapshot, cases=Cases(snapshot.cases.ids, frame, snapshot.cases.facts))


def test_bad_cycles_with_a_gap_show_nothing(study):
    snapshot = study.snapshot()
    gappy, high = with_gaps(snapshot, range(50)), np.median(snapshot.cases.column("diameter"))
    assert gappy.promises_at()["burn"].bad_cycles == np.sum(bad_rows(snapshot) >= 50)
    assert target_with(gappy, 0, high).bad_cycles == np.sum(snapshot.cases.column("diameter")[50:] > high)


def test_bad_cycles_that_a_written_rule_clears_use_up_the_rate(study):
    snapshot, draft = study.snapshot(), Draft(study)
    rows = bad_rows(snapshot)
    force = snapshot.cases.column("Fn")[rows].min()
    draft.add(f"IF Fn BETWEEN {force - 0.01:.2f} AND {force + 0.01:.2f} THEN burn is none")
    known = with_held_out(
        snapshot, rows[np.argsort(-snapshot.cases.column("Fn")[rows])[:10]], -np.arange(1, 11), False
    )
    before, after = (decision_promise(each.rules["burn"], known, 0.1) for each in (snapshot, draft.snapshot))
    assert after.written_rules_clear and after.threshold == before.threshold - 1


def test_learning_again_from_the_same_says_that_nothing_has_changed(tmp_path):
    assert learn(make_study(tmp_path, cycles(60)))[1][0].startswith("Nothing has changed since version 1,")
