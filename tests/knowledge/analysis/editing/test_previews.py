import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge import Draft, RuleError
from knowledge.analysis.evaluation.checks import check_rules
from knowledge.base.verdict import OK, VERDICTS
from knowledge.policy.run import replay
from knowledge.reports.rules import rule_detail
from tests.shop import cycles, make_study

HOT = "IF vib >= 0.45 THEN burn is severe"

conditions = st.builds(
    "Fn {} {}".format, st.sampled_from([">", ">=", "<"]), st.integers(80, 180)
) | st.builds("vib {} 0.{}".format, st.sampled_from([">", "<="]), st.integers(10, 50))


def assessed(snapshot):
    return replay(snapshot.model, snapshot.cases)


def test_a_preview_counts_the_whole_verdicts_that_change(tmp_path, run):
    study = make_study(tmp_path, target=True)
    draft = Draft(study)
    draft.add(HOT)
    before, after = assessed(draft.base).level, assessed(draft.snapshot).level
    preview, changed = draft.preview(), np.flatnonzero(before != after)
    expected = [(draft.base.cases.ids[row], VERDICTS[before[row]], "stop") for row in changed]
    assert [(c.cycle, c.before, c.after) for c in preview.cycles] == expected != []
    assert preview.after.good_not_ok > preview.before.good_not_ok
    assert (
        draft.snapshot.promises["burn"].good_not_ok > draft.base.promises["burn"].good_not_ok
        and "Before:" in preview.promise
    )

    new = cycles(40, seed=2).assign(Fn=100)
    new.drop(columns=["burn", "diameter"]).to_csv(tmp_path / "new.csv", index=False)
    said = run("edit", study.folder, "--add", HOT, "--preview", "--on", tmp_path / "new.csv").out
    assert f"{(new.vib >= 0.45).sum()} cycles change verdict" in said and "40 cycles of new.csv" in said
    assert study.history.numbers() == [1]


@pytest.mark.parametrize("kind", ["margin", "weighted", "classic"])
@given(conditions, conditions, st.sampled_from(["severe", "slight or worse"]), st.booleans())
@settings(max_examples=10)
def test_a_persons_rule_for_a_bad_class_is_never_outvoted(pages, kind, bad, good, conclusion, is_new):
    draft = pages[kind].fork()
    text, rule = f"IF {bad} THEN burn is {conclusion}", draft.book.entries[0].id
    if is_new:
        rule = draft.add(text)
    else:
        draft.change(rule, f"{text} WEIGHT 0.01" if kind == "weighted" else text)
        draft.lock(rule)
    draft.add(f"IF {good} THEN burn is none")
    assessment = assessed(draft.snapshot)
    outcome = assessment.classes["burn"]
    fired = outcome.result.fired[:, outcome.page.ids.index(rule)]
    assert (assessment.level[fired] > OK).all()


def test_a_preview_says_why_a_rule_for_good_cycles_leaves_a_check(pages):
    draft = pages["margin"].fork()
    rule = draft.add("IF vib > 0 THEN burn is none")
    fires, lifts = draft.preview().notes
    assert f"{rule} fires on" in fires and "a stop is overruled" in fires and "burn may be severe" in fires
    assert "does not lift the check that the escape rate asks for" in lifts


def test_a_plain_page_takes_no_weight_and_a_changed_rule_stays_on_it(pages):
    draft = pages["plain"].fork()
    with pytest.raises(RuleError, match="this page is plain"):
        draft.add(f"{HOT} WEIGHT 2")
    draft.change("R1", "IF Fn > 165 THEN burn is severe")
    draft.change("R2", "IF Fn < 100 THEN burn is none")
    assert [entry.flags for entry in draft.book.entries] == [["edited"], ["written"]]


def test_a_rule_on_a_formula_has_plots_and_evidence(pages):
    draft, frame = pages["plain"].fork(), cycles()
    rule = draft.add(f"IF Fn * vib > 40 AND Fn < {frame.Fn[3]} THEN burn is severe")
    detail, meeting = rule_detail(draft.applied, rule), (frame.Fn * frame.vib > 40) & (frame.Fn < frame.Fn[3])
    assert sorted(detail.cycles) == list(np.flatnonzero(meeting))
    for spread, condition in zip(detail.spreads, detail.entry.rule.conditions, strict=True):
        assert spread.counts(20, condition)[0].sum() == meeting.sum()


@pytest.mark.parametrize(
    ("rules", "kind", "says"),
    [
        (["IF vib > 0.3 AND vib <= 0.3 THEN burn is severe"], "never fire", "no `vib` meets"),
        (["IF Fn < 90 THEN burn is severe"], "against the declared preference", "less is better"),
        ([HOT, "IF Fn <= 120 THEN burn is none"], "contradict each other", "as on cycle 0"),
        (
            ["IF Fn > 300 THEN burn is severe", "IF vib >= 2 THEN burn is none"],
            "contradict each other",
            "Fn = 303, vib = 2",
        ),
        ([HOT, "IF vib > 0.45 AND Fn >= 99 THEN burn is slight or worse"], "adds nothing", "adds nothing"),
        ([HOT, HOT], "adds nothing", "adds nothing"),
    ],
)
def test_checks(pages, rules, kind, says):
    draft = pages["plain"].fork()
    draft.apply(draft.book.revised([]))
    for rule in rules:
        draft.add(rule)
    (issue,) = check_rules(draft.applied)
    assert issue.serious and kind in issue.message and says in issue.message


def test_only_a_learned_rule_needs_cycles_and_only_classic_rules_leave_gaps(pages):
    for kind, expected in (("plain", ["fewer than 3"]), ("classic", ["fewer than 3", "no rule fires"])):
        draft = pages[kind].fork()
        draft.apply(draft.book.revised(draft.book.entries[:1]))
        draft.change(draft.book.entries[0].id, "IF Fn >= 300 THEN burn is severe")
        assert [" ".join(issue.message.split()[:3]) for issue in check_rules(draft.applied)] == expected
