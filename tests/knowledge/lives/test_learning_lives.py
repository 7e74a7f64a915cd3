import json

import numpy as np
import pytest

from knowledge import Draft, InputError, Study, learn
from knowledge.learning.life_features import with_chosen_features
from knowledge.learning.life_models import find_endings
from knowledge.workflows.learn import current_state
from tests.knowledge.lives.wheels import OUTCOMES, diagnosed, make_study, wheels


def drafted(folder, frame, **plan):
    return current_state(make_study(folder, frame, learned=False, **plan)).snapshot


def test_the_line_works_out_the_features_that_were_learned_from(study, model):
    cases, follower = study.snapshot().cases, model.follow()
    for cycle in cases.frame[:12].to_dict("records"):
        values = follower.diagnose({name: cycle[name] for name in ("wheel", "Fn", "vib")}).values
        assert "Fn_rise" in values and all(values[name] == cycle[name] for name in model.inputs.life_features)


def test_life_features_are_used_only_where_they_pay(study, tmp_path):
    assert "Fn_rise" in study.snapshot().settings.attributes("burn")
    frame = wheels(8, seed=0).assign(size=lambda frame: 20 * frame.vib)
    snapshot = drafted(tmp_path, frame)
    assert with_chosen_features(snapshot.settings, snapshot.cases).target_attributes("size") == ["Fn", "vib"]


def test_a_life_ends_at_its_first_lasting_stop_and_one_cut_short_is_censored(tmp_path):
    frame = wheels(3, seed=0).drop(columns="size")
    lengths = frame.groupby("wheel").size() - 4
    frame.loc[5, "burn"] = "severe"
    snapshot = drafted(tmp_path, frame[:-10].sample(frac=1, random_state=0), targets={})
    endings = find_endings(snapshot.settings, snapshot.cases)
    assert sorted(endings.lengths) == sorted(lengths[:2]) and endings.wearing == ("burn",)
    censored = endings.left_up_to(10)[np.isnan(endings.ends)]
    assert np.isnan(censored).sum() == 10 and np.nanmin(censored) == 10


def test_too_few_lives_are_said_to_be_too_few(tmp_path):
    model = make_study(tmp_path, wheels(3, seed=0).drop(columns="size"), targets={}).model()
    rows = diagnosed(model, wheels(1, seed=0)[:3], tmp_path)
    assert rows.cycles_left.isna().all() and "too few lives have ended (3)" in rows.reason[0]


def test_lives_that_ran_to_their_end_need_no_decision(run, tmp_path):
    past, folder = tmp_path / "past.csv", tmp_path / "study"
    wheels(10, seed=0).drop(columns=[*OUTCOMES, "minute"]).to_csv(past, index=False)
    assert "--life" in run("init", folder, "--data", past, "--run-to-end", status=2).err
    assert "10 ended" in run("init", folder, "--data", past, "--life", "wheel", "--run-to-end").out
    Study(folder).set(("lives",), {"ended_early": ["W0-9"]})
    assert "9 ended" in run("learn", folder).out
    rows = diagnosed(Study(folder).model(), wheels(1, seed=1), tmp_path)
    assert rows.verdict[rows.verdict != rows.verdict.shift()].tolist() == ["ok", "check", "stop"]
    figures = json.loads(run("evaluate", folder, "--json").out)["cycles_left"]
    assert figures["lives"] == 9 and figures["rmse"] < figures["rmse_by_age"]
    assert figures["by_count"]["parts_per_life"] > figures["by_fixed_age"]["parts_per_life"]


def test_a_name_that_comes_back_is_remarked_on(tmp_path):
    frame = wheels(4, seed=0).drop(columns="size").replace({"wheel": {"w0-3": "w0-0"}})
    _, remarks = learn(make_study(tmp_path, frame, learned=False, targets={}))
    assert any("come back after another has begun: w0-0." in remark for remark in remarks)


def test_a_learning_cycle_without_a_life_is_refused(tmp_path):
    frame = wheels(3, seed=0)
    frame.loc[7, ["wheel", "burn", "size"]] = None
    with pytest.raises(InputError, match="`wheel` is the life, and is empty for cycle `p0-7`"):
        drafted(tmp_path, frame)


def test_a_preview_says_why_it_holds_back_more_good_parts_than_the_promise(study):
    preview = Draft(study).preview()
    assert preview.after.good_not_ok / preview.after.good > study.snapshot().price + 0.01
    assert "the first life gets check" in preview.notes[0]
