import json
import re

import pandas as pd
import pytest
from defusedxml.ElementTree import fromstring

from drsa_expert.core.rules import logic
from features.tables import read_table
from knowledge import Draft, Study
from knowledge.exchange.importing import read_rules
from knowledge.exchange.rules import export_rules
from knowledge.learning.applied_rules import firing
from knowledge.workflows.create.plan import DecisionPlan
from knowledge.workflows.exchange import FORMATS, write_cases
from tests.shop import BURN, cycles, make_study

ODD = {"Fn": 'F "n" (x) [N]', "vib": "../振动 >= a&b", "coolant": "cool, <ant>: 100%", "burn": "../brand/é"}
CLASSES = dict(zip(BURN, ("très <mal>", "so | so (2)", "хорошо"), strict=True))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A study that no test saves to."""
    return make_study(tmp_path_factory.mktemp("learned"))


def odd_study(folder, **options):
    folder.mkdir()
    frame = cycles().assign(Fn=lambda f: (f.Fn + 60 * f.vib + 15 * (f.coolant == "oil")).round(1))
    frame = frame.replace(CLASSES | {"oil": "oil [a, b]"}).rename(columns=ODD)
    decisions = {ODD["burn"]: DecisionPlan(tuple(CLASSES.values()))}
    return make_study(folder, frame, decisions=decisions, units={}, **options)


def applied(study):
    (only,) = Study(study.folder).snapshot().rules.values()
    return only


@pytest.mark.parametrize(
    ("form", "method"),
    [(form, "classic") for form in ("text", "json", "ruleml", "jmaf")]
    + [("text", "compact"), ("json", "compact")],
)
def test_a_round_trip_keeps_rules_and_classes_for_any_name(tmp_path, run, form, method):
    source, target = odd_study(tmp_path / "a", method=method), odd_study(tmp_path / "b", learned=False)
    file = tmp_path / f"rules{FORMATS[form]}"
    run("export", source.folder, "-o", file)
    run("import", target.folder, file)
    there, back = applied(source), applied(target)
    assert [e.rule for e in back.book.entries] == [e.rule for e in there.book.entries]
    assert back.classification.ranks.tolist() == there.classification.ranks.tolist()
    assert {path.parent for path in tmp_path.glob("a/**/*.rules")} == {source.folder / "rules"}


def test_export_says_what_a_format_cannot_carry(study, run):
    run("edit", study.folder, "--add", "IF Fn >= 200 THEN burn is severe", "--note", "R1 <b>|x")
    run("edit", study.folder, "--add", "IF fn*vib > 90 THEN burn is severe")
    for form in ("ruleml", "jmaf"):
        said = run("export", study.folder, "--format", form).err
        assert all(
            loss in said for loss in ("OTHERWISE", "hard bounds", "notes", "units", "> and <", "Fn * vib")
        )
    assert run("export", study.folder, "--format", "json").err == ""
    markdown = run("export", study.folder, "--format", "markdown").out
    assert r"\<b\>\|x" in markdown and r"Fn \>= 200 N" in markdown


@pytest.mark.parametrize("form", ["text", "json", "ruleml", "jmaf"])
def test_a_formula_and_a_strict_comparison_mean_the_same_after_a_round_trip(learned, tmp_path, form):
    draft = Draft(learned)
    draft.add(f"IF Fn/vib > 300 AND Fn < {draft.base.cases.frame.Fn[0]} THEN burn is severe")
    (tmp_path / "rules").write_text(export_rules(draft.snapshot, form).text, encoding="utf-8")
    book = read_rules(tmp_path / "rules", draft.problem)
    fired = firing(draft.problem.whole_table, [entry.rule for entry in book.entries])
    assert (fired == draft.applied.classification.fired).all() and fired[:, -1].any()
    assert book.otherwise == (2 if form in ("text", "json") else None)


def test_a_table_for_another_tool_has_the_formulas_of_the_rules(learned, tmp_path):
    draft = Draft(learned)
    draft.add("IF Fn / vib > 300 THEN burn is severe")
    write_cases(learned, draft.snapshot, tmp_path / "table.isf")
    table, frame = read_table(tmp_path / "table.isf"), cycles()
    assert table.numbers_and_faults("Fn / vib")[0] == pytest.approx((frame.Fn / frame.vib).to_numpy())


def test_a_missing_threshold_is_met_by_every_cycle(learned, tmp_path):
    (tmp_path / "theirs.rules").write_text("(vib >= ?) & (Fn >= 165) => (burn <= severe)\n")
    (entry,) = read_rules(tmp_path / "theirs.rules", learned.snapshot().problems["burn"]).entries
    assert [condition.attribute for condition in entry.rule.conditions] == ["Fn"]


def test_a_cost_decision_with_named_classes_is_exported_as_a_cost(tmp_path, run):
    cycles()[["Fn", "burn"]].to_csv(tmp_path / "t.csv", index=False, header=False)
    force = {"name": "Fn", "type": "condition", "valueType": "real"}
    burn = {"name": "burn", "type": "decision", "valueType": "enumeration", "domain": BURN[::-1]}
    declared = [each | {"active": True, "preferenceType": "cost"} for each in (force, burn)]
    (tmp_path / "t.json").write_text(json.dumps(declared))
    run("init", tmp_path / "s", "--data", tmp_path / "t.csv", "--metadata", tmp_path / "t.json")
    run("learn", tmp_path / "s", "--method", "classic")
    rules = fromstring(run("export", tmp_path / "s", "--format", "ruleml").out).iterfind(".//{*}implies")
    said = {(rule.findtext("{*}then//{*}rel"), rule.findtext("{*}then//{*}ind")) for rule in rules}
    assert ("ge", "severe") in said and ("le", "severe") not in said


def test_a_cost_decision_is_exported_as_rulelearn_writes_it(shared, tmp_path, run):
    files = shared / "faults/exchange"
    run("init", tmp_path, "--data", files / "cost-decision.csv", "--metadata", files / "cost-decision.json")
    run("learn", tmp_path, "--method", "classic")

    def conclusions(text):
        rules = fromstring(text).iterfind(".//{*}implies")
        paths = ("{*}then//{*}rel", "{*}then//{*}ind", "{*}ruleSemantics")
        return [[rule.findtext(path) for path in paths] for rule in rules]

    theirs = conclusions((files / "cost-decision.by-rulelearn.xml").read_bytes())
    assert sorted(conclusions(run("export", tmp_path, "--format", "ruleml").out)) == sorted(theirs)
    (tmp_path / "ours.rules").write_text(run("export", tmp_path, "--format", "jmaf").out)
    assert "Nothing was saved" in run("import", tmp_path, tmp_path / "ours.rules").out


def test_export_replaces_no_input_and_no_file_of_the_study(study, run, tmp_path):
    for path in (tmp_path / "cycles.csv", study.folder / "study.toml", study.folder / "rules" / "burn.rules"):
        before = path.read_bytes()
        run("export", study.folder, "-o", path, status=2)
        run("features", study.folder, "-o", path, status=2)
        assert path.read_bytes() == before


def test_an_import_keeps_the_experts_own_rules(study, run, tmp_path):
    draft = Draft(study)
    own = draft.add("IF Fn >= 200 THEN burn is severe")
    draft.save()
    (tmp_path / "theirs.rules").write_text("(Fn <= 130) => (burn >= none)\n(Fn >= 165) => (burn <= severe)\n")
    run("import", study.folder, tmp_path / "theirs.rules")
    assert [e.id == own for e in applied(study).book.entries] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("(Fm <= 130) => (burn >= none)", "line 1: no attribute `Fm`; did you mean `Fn`?"),
        ("(Fn <= 130) => (wear >= none)", "its rules are about `wear`"),
        ("(Fn >= 165) => (burn >= slight)\n(Fn <= 130) => (burn <= slight)", "does not say whether"),
        (
            "[ATTRIBUTES]\n+ Fn: [1, 3, 2], cost\n[RULES]\n1: (Fn <= 3) => (burn >= none) |CERTAIN, AT_LEAST, 1|",
            "`order`",
        ),
        ("(Fn >= 130) => (burn <= none)", "line 1: this rule's conclusion is true of every cycle"),
        ("R1: IF Fm >= 130 THEN burn is severe", "did you mean `Fn`?"),
        ("<RuleML><implies>", "not well-formed"),
        ('{"a": 1}', "export --format json"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(learned, run, tmp_path, text, says):
    (tmp_path / "theirs").write_text(text)
    assert says in run("import", learned.folder, tmp_path / "theirs", status=2).err
    assert learned.history.numbers() == [1]


def test_a_study_written_as_isf_gives_the_same_rules(tmp_path, run):
    study = make_study(tmp_path, method="classic", preferences={"Fn": "cost"})
    run("features", study.folder, "-o", tmp_path / "table.isf")
    run("init", tmp_path / "again", "--data", tmp_path / "table.isf")
    run("learn", tmp_path / "again", "--method", "classic")
    assert applied(Study(tmp_path / "again")).book.entries == applied(study).book.entries


def test_windsor_isf_gives_the_expected_rules(shared, tmp_path, run):
    run("init", tmp_path, "--data", shared / "formats/isf/windsor.isf")
    run("learn", tmp_path, "--method", "classic")
    expected = json.loads((shared / "benchmark/expected/windsor.json").read_text())["consistency 0"]["rules"]
    rules = [entry.rule for entry in applied(Study(tmp_path)).book.entries]
    ours = [({(c.attribute, c.operator, c.value) for c in r.conditions}, r.relation, r.rank) for r in rules]
    relation = {"at least": ">=", "at most": "<="}
    assert ours == [(set(map(tuple, r["if"])), relation[r["then"][0]], r["then"][1]) for r in expected]
    assert len(ours) == 131


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("windsor-mv", None),
        ("Notebooks", None),
        ("AirlinesIntCardinal", None),
        ("Students", None),
        ("Houses7_partialPCT", "pairwise"),
        ("VectorMCDA", "PK"),
        ("geoUmbriaSUIT", "21"),
    ],
)
def test_real_isf_files_learn_or_say_why_not(shared, tmp_path, run, name, says):
    result = run("init", tmp_path, "--data", shared / f"formats/isf/{name}.isf", status=2 if says else 0)
    assert says in result.err if says else "Saved version 1" in run("learn", tmp_path).out


def test_rulelearns_rules_have_the_supports_that_it_states(shared, tmp_path, run):
    files = shared / "formats/rules"
    run(
        "init",
        tmp_path,
        "--data",
        files / "ERA-imposed-train-0.csv",
        "--metadata",
        files / "ERA-imposed.json",
    )
    run("import", tmp_path, files / "ERA-train-0.xml")
    imported = applied(Study(tmp_path))
    stated = [int(n) for n in re.findall(r"supp=(\d+)", (files / "ERA-train-0.rules").read_text())]
    assert [record.support for record in imported.statistics.values()] == stated and len(stated) == 81
    assert "Nothing was saved" in run("import", tmp_path, files / "ERA-train-0.rules").out
    run("diagnose", tmp_path, files / "ERA-imposed-test-0.csv", "-o", tmp_path / "test.csv")
    assert len(pd.read_csv(tmp_path / "test.csv")) == 250


def test_jmafs_german_credit_rules_load(shared, tmp_path, run):
    """The table is not at hand, so two made-up rows stand in for it."""
    files = shared / "formats/rules"
    (tmp_path / "rows.csv").write_text(",".join(["1"] * 21) + "\n" + ",".join(["2"] * 21) + "\n")
    run(
        "init",
        tmp_path / "s",
        "--data",
        tmp_path / "rows.csv",
        "--metadata",
        files / "GermanCredit.meta.json",
    )
    run("import", tmp_path / "s", files / "GermanCredit.rules")
    stated = (files / "GermanCredit.rules").read_text().partition("[RULESINFO]")[0].count("=>")
    entries = applied(Study(tmp_path / "s")).book.entries
    assert len({logic(entry.rule) for entry in entries}) == stated == 315


def test_a_text_of_several_decisions_imports_and_a_rule_typed_into_it_is_a_hard_bound(tmp_path, run):
    size = DecisionPlan(("big", "fine"), cut_from="diameter", limits=(-0.005,))
    study = make_study(tmp_path, decisions={"size": size, "burn": DecisionPlan(BURN)})
    file = tmp_path / "all.txt"
    file.write_text(run("export", study.folder).out + "IF vib >= 0.6 THEN burn is severe\n", encoding="utf-8")
    assert "Nothing was saved" in run("import", study.folder, file, "--decision", "size").out
    run("import", study.folder, file, "--decision", "burn")
    assert (
        study.model().diagnose({"Fn": 90, "vib": 0.65, "coolant": "oil"}).decisions["burn"].label == "severe"
    )
