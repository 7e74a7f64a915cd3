import numpy as np
import pytest

from knowledge import Draft, InputError, learn
from knowledge.analysis.advice import what_would_clear
from tests.shop import cycles, make_study


def ratio_cycles(count=400):
    rng, frame = np.random.default_rng(7), cycles(count)
    frame["Ft"] = rng.uniform(30, 80, count).round(1)
    ratio = frame.Ft / frame.Fn
    return frame.assign(burn=np.select([ratio < 0.28, ratio < 0.35], ["severe", "slight"], "none"))


UNITS = {"units": {"Fn": "N", "Ft": "N"}}


def test_the_learner_finds_a_ratio_and_it_works_like_any_attribute(tmp_path, run):
    study = make_study(tmp_path, ratio_cycles(), **UNITS)
    text = run("export", study.folder).out
    assert "Ft / Fn" in text or "Fn / Ft" in text
    model = study.model()
    severe = model.diagnose({"Fn": 170, "Ft": 34})
    assert severe.verdict == "stop" and " / " in severe.reason
    assert what_would_clear(study.snapshot(), severe).verdict == "ok"
    ids = [entry.id for entry in study.snapshot().books["burn"].entries]
    assert [entry.id for entry in learn(study)[0].books["burn"].entries] == ids
    study.set(("decisions", "burn"), {"derive": False})
    learn(study)
    assert " / " not in run("export", study.folder).out


def test_a_written_formula_binds_and_division_by_zero_is_never_ok(tmp_path):
    study = make_study(tmp_path, cycles().assign(gap=lambda f: f.index % 20))
    draft = Draft(study)
    draft.add("IF vib / gap >= 0.4 THEN burn is severe")
    draft.save()
    learn(study)
    reasons = [study.model().diagnose({"Fn": 100, "vib": 0.45, "gap": gap}).reason for gap in (1, 0, 5)]
    assert "vib / gap = 0.45 ≥ 0.4" in reasons[0]
    assert reasons[1:] == ["check: vib / gap can't be worked out", "ok: burn is none"]


def test_a_named_formula_is_an_attribute_of_rules_and_predictor(tmp_path):
    study = make_study(tmp_path, ratio_cycles(200), target=True, learned=False, **UNITS)
    study.set(("columns", "grip"), {"formula": "100 * Ft / Fn", "unit": "%"})
    study.set(("decisions", "burn"), {"attributes": ["grip"]})
    assert "grip" in learn(study)[0].predictors[0].ensemble.inputs
    assert "grip 20 % ≤" in study.model().diagnose({"Fn": 170, "Ft": 34, "vib": 0.2, "coolant": "oil"}).reason


@pytest.mark.parametrize("formula", ["Fx / Fn", "Fn / coolant", "diameter * 2", "Fn +", "3"])
def test_a_formula_that_cannot_work_is_refused(tmp_path, formula):
    with pytest.raises(InputError, match=r"columns\.bad\.formula"):
        make_study(tmp_path, learned=False).set(("columns", "bad"), {"formula": formula})
