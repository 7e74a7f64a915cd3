import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge import Draft, InputError, Study
from knowledge.analysis.editing.moving import parse_move
from knowledge.base.verdict import VERDICTS
from knowledge.policy.inputs import InputValues
from knowledge.policy.run import run as run_policy
from tests.shop import make_study

KINDS = ["plain", "margin", "two classes", "weighted", "classic"]
CYCLE = {"Fn": 110, "vib": 0.35, "coolant": "oil"}


def rates_named(refusal):
    return [float(rate) for rate in re.findall(r"escape_rate = (\S+)", str(refusal))]


def verdicts(snapshot, attribute, values, cycle=CYCLE):
    model = snapshot.model
    rows = np.vstack([model.inputs.read_one(cycle | {attribute: value}).values for value in values])
    return [VERDICTS[level] for level in run_policy(model, InputValues(rows), what_if=True).level]


@pytest.mark.parametrize("kind", KINDS)
def test_bands_are_the_verdict_also_where_a_formula_draws_them(pages, kind):
    draft = pages[kind].fork()
    draft.add("IF Fn / vib < 270 THEN burn is severe")
    for attribute, values in (("Fn", np.arange(20, 300, 0.5)), ("vib", np.arange(0.001, 1, 0.005))):
        (bands,) = draft.bands(attribute, CYCLE)
        assert [bands.verdict_at(value) for value in values] == verdicts(draft.snapshot, attribute, values)
    first = draft.bands("fn", CYCLE)[0].limits[0]
    assert (first.value, first.through, first.below) == (94.5, "Fn / vib", "stop")
    draft.move_limit("Fn", first, 100, CYCLE)
    assert verdicts(draft.snapshot, "Fn", [99.99, 100.01]) == ["stop", "ok"]
    draft.move_limit("fn/VIB", "stop", 280, CYCLE)
    assert draft.bands("Fn/vib", CYCLE)[0].text == "Fn / vib: stop below 280, ok from 280"


def test_bands_of_text_and_of_a_single_value(pages):
    draft = pages["plain"].fork()
    assert draft.bands("vib")[0].text == "vib: ok at any value"
    draft.add("IF coolant = oil AND vib = 0.2 THEN burn is severe")
    assert draft.bands("coolant", {"vib": 0.2})[0].text == "coolant: ok for emulsion; stop for oil"
    assert draft.bands("vib", CYCLE)[0].text == "vib: ok below 0.2, stop at 0.2, ok above 0.2"


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 5), st.integers(900, 1780).map(lambda tenths: tenths / 10))
@settings(max_examples=12)
def test_a_moved_limit_is_where_the_verdict_changes(pages, kind, which, value):
    draft = pages[kind].fork()
    limits = draft.bands("Fn", CYCLE)[0].limits
    limit = limits[which % len(limits)]
    try:
        draft.move_limit("Fn", limit, value, CYCLE)
    except InputError as error:
        assert not draft.dirty
        assert "the escape rate of" in str(error) or "is in the way" in str(error)
        return
    below, on, above = verdicts(draft.snapshot, "Fn", [value - 1e-4, value, value + 1e-4])
    assert above == limit.verdict and below.level < above.level
    assert on == (below if limit.edge.closes_lower else above)


def test_a_limit_moves_in_every_rule_that_draws_it(pages):
    draft = pages["weighted"].fork()
    draft.move_limit("Fn", 140, "145 N")
    assert draft.preview().rules == ["R2: Fn 140 → 145 N", "R3: Fn 140 → 145 N"]


def test_the_words_of_a_move_say_on_which_side_its_value_lies(pages):
    draft = pages["plain"].fork()
    draft.add("IF vib < 0.12 THEN burn is severe")
    draft.add("IF vib <= 0.15 THEN burn is slight or worse")
    draft.move_limits([parse_move("vib stop up to 0.13"), parse_move("Fn stop above 170")])
    assert draft.bands("vib")[0].text == "vib: stop up to 0.13, check up to 0.15, ok above 0.15"
    assert verdicts(draft.snapshot, "Fn", [170, 170.001]) == ["check", "stop"]
    with pytest.raises(InputError, match="no such limit"):
        draft.move_limit("vib", "check", "above 0.14")


def test_the_rate_that_a_refusal_names_allows_the_move(pages):
    draft = pages["margin"].fork()
    limit = draft.bands("Fn")[0].limits[0]
    assert limit.is_margin
    with pytest.raises(InputError, match="escape rate of 2 %") as refused:
        draft.move_limit("Fn", "check", limit.value + 4)
    settings = draft.base.settings.with_decision("burn", escape_rate=rates_named(refused.value)[0])
    lenient = Draft(draft.study, base=replace(draft.base, settings=settings).calibrated())
    lenient.move_limit("Fn", "check", limit.value + 4)
    assert lenient.bands("Fn")[0].limits[0].value == limit.value + 4


@pytest.mark.parametrize("attribute", ["Fn", "vib"])
@pytest.mark.parametrize("factor", [0.9, 0.98, 1.02, 1.1])
def test_on_a_weighted_page_with_formulas_a_move_works_or_the_suggested_one_does(pages, attribute, factor):
    start = pages["weighted"].fork()
    start.change("R2", "IF Fn * vib >= 45 THEN burn is slight or worse WEIGHT 4")
    start.change("R1", "IF vib / Fn <= 0.0022 THEN burn is severe WEIGHT 9")
    limits = [limit for limit in start.bands(attribute, CYCLE)[0].limits if limit.through]
    assert limits
    for limit in limits:
        draft, value = start.fork(), float(f"{limit.value * factor:.3g}")
        try:
            draft.move_limit(attribute, limit, value, CYCLE)
        except InputError as error:
            move = parse_move(str(error).split('"')[1])
            draft.move_limit(*move, CYCLE)
            value = float(move[2])
        around = verdicts(draft.snapshot, attribute, [value * 0.9999, value * 1.0001])
        assert around[limit.rises] == limit.verdict != around[not limit.rises]


def test_a_stop_rule_does_not_move_for_the_sake_of_its_margin(pages):
    draft = pages["two classes"].fork()
    check, stop = draft.bands("Fn")[0].limits
    with pytest.raises(InputError, match="margin that the escape rate") as refused:
        draft.move_limit("Fn", "check", check.value - 1)
    assert all(rate < 0.05 for rate in rates_named(refused.value))
    assert draft.bands("Fn")[0].limits == [check, stop]


def test_a_limit_of_ordered_text_moves_by_levels(tmp_path):
    draft = Draft(make_study(tmp_path, orders={"coolant": ("oil", "emulsion", "air")}))
    draft.add("IF coolant > emulsion THEN burn is severe")
    draft.move_limit("coolant", "stop", "Emulsion")
    assert draft.bands("coolant")[0].text == "coolant: ok for oil; stop for emulsion, air"


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        ("Fn: stop from 120 N", ("Fn", "stop", "from 120 N")),
        ("wheel speed from 96 m/s to 105", ("wheel speed", "96 m/s", "105")),
        ("coolant from oil to air", ("coolant", "oil", "air")),
        ("zone 2 heat 96 K to 105", ("zone 2 heat", "96 K", "105")),
        ("Ft / Fn 0.4->0.45", ("Ft / Fn", "0.4", "0.45")),
        ("zone 2 heat from -5 to -4", ("zone 2 heat", "-5", "-4")),
        ("zone 2 heat check above 4", ("zone 2 heat", "check", "above 4")),
    ],
)
def test_a_move_may_be_typed_in_several_ways(typed, parts):
    assert parse_move(typed) == parts


def test_a_moved_limit_is_saved_and_shown(study, run):
    run("edit", study.folder, "--move", "Fn stop from 170", "--move", "Fn check from 130.5 N")
    assert "Fn: ok below 130.5 N, check from 130.5, stop from 170" in run("bands", study.folder).out
    assert verdicts(Study(study.folder).snapshot(), "Fn", [130.4, 130.5, 169.9, 170]) == [
        "ok",
        "check",
        "check",
        "stop",
    ]
    assert "in the way" in run("edit", study.folder, "--move", "Fn check from 175", status=2).err
