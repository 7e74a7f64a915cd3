import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition, Rule, RuleStatistics
from features.signals.formula import parse_formula
from features.tables import fold
from knowledge import InputError, RuleError
from knowledge.base.files import FORMAT
from knowledge.exchange.importing import parse_jmaf, parse_ruleml, translated
from knowledge.rules.book import Entry, RuleBook, tidy, tidy_note
from knowledge.rules.parsing import completions, parse_rule
from knowledge.rules.printing import rule_text
from knowledge.rules.rulefile import format_book, parse_book, rule_path
from knowledge.rules.vocabulary import Vocabulary

WORDS = Vocabulary(
    "burn",
    ("severe", "slight", "none"),
    True,
    {
        "Fn": Attribute("Fn", unit="N"),
        "Ra [µm]": Attribute("Ra [µm]", unit="µm"),
        "wheel speed": Attribute("wheel speed"),
        "coolant": Attribute("coolant", "nominal", ("emulsion", "oil")),
    },
    {"Fn": "N"},
    frozenset({"coolant"}),
)
awkward = st.sampled_from(["IF", "and", "R1", "START", "a b", 'x"y', "1.5", "#", "../x", "≥", "a\\", "温度"])
names = (st.text(min_size=1, max_size=6) | awkward).filter(lambda name: fold(name))
numbers = st.floats(allow_nan=False, allow_infinity=False)
points = st.floats(0, 100)


@st.composite
def pages(draw):
    columns = draw(st.lists(names, min_size=1, max_size=3, unique=True))
    classes = tuple(draw(st.lists(names, min_size=2, max_size=4, unique_by=fold)))
    levels = st.lists(names, max_size=2, unique_by=fold).map(tuple)
    attributes = {name: Attribute(name, "unknown", draw(levels)) for name in columns}
    ordered, weighted = draw(st.booleans()), draw(st.booleans())
    units = {name: draw(st.just("") | names) for name in columns}
    entries = []
    for number in range(draw(st.integers(0, 4))):
        conditions = []
        for attribute in draw(st.lists(st.sampled_from(list(attributes.values())), max_size=4)):
            value = draw(st.sampled_from(attribute.levels) if attribute.levels else numbers)
            conditions.append(
                Condition(attribute.name, draw(st.sampled_from([">=", "<=", "=", ">", "<"])), value)
            )
        relation = draw(st.sampled_from([">=", "<="] if ordered else ["=", "!="]))
        rank = draw(st.integers(int(relation == ">="), len(classes) - 1 - (relation == "<=")))
        written = draw(st.booleans())
        rule = Rule(tuple(conditions), relation, rank, draw(points) if weighted and not written else None)
        rule = tidy(replace(rule, written=written, possible=draw(st.booleans())))
        flags = draw(st.tuples(st.booleans(), st.booleans(), st.booleans()))
        entries.append(Entry(f"R{number + 1}", rule, *flags, tidy_note(draw(st.text(max_size=12)))))
    starts = tuple(draw(points) for _ in classes[int(ordered) :]) if weighted else None
    book = RuleBook(tuple(entries), starts, tidy_note(draw(st.text(max_size=12))), since=3)
    if ordered and not weighted and draw(st.booleans()):
        book = book.as_plain_page(draw(st.integers(0, len(classes) - 1)))
    return book, Vocabulary(draw(names), classes, ordered, attributes, units)


@given(pages())
@settings(max_examples=200)
def test_a_rule_file_reads_back_as_it_was_written(page):
    book, vocabulary = page
    text = format_book(book, vocabulary, [RuleStatistics(1200, 1300, 2000, 900)] * len(book.entries))
    assert parse_book(text, vocabulary) == book
    assert parse_book(text.replace("\n", "\r\n"), vocabulary) == book


@pytest.mark.parametrize(
    "typed",
    [
        'IF Fn >= 200 N AND "wheel speed" <= 40 THEN burn is "severe" or worse',
        "if fn ≥ 200N and Wheel Speed<=40 then BURN is Severe",
        "R7: IF Fn>=2e2 AND “wheel speed” ≤ 40.0 THEN burn is severe  # too hot",
    ],
)
def test_a_rule_may_be_typed_loosely(typed):
    conditions = (Condition("Fn", ">=", 200.0), Condition("wheel speed", "<=", 40.0))
    assert parse_rule(typed, WORDS).rule == Rule(conditions, "<=", 0)


def test_a_name_with_a_unit_may_be_typed_without_it():
    rule = parse_rule("IF Ra BETWEEN 0.2 AND 0.4 um THEN burn is none", WORDS).rule
    assert rule.conditions == (Condition("Ra [µm]", ">=", 0.2), Condition("Ra [µm]", "<=", 0.4))


@pytest.mark.parametrize(
    ("typed", "at", "says"),
    [
        ("IF Fm >= 200 THEN burn is severe", "Fm", "no attribute `Fm`; did you mean `Fn`?"),
        ("IF Fn >= 200 THEN burn is sever", "sever", "did you mean `severe`?"),
        ("IF Fn >= 0.2 kN THEN burn is severe", "kN", "`Fn` is in N"),
        ("IF Fn >= 0,2 THEN burn is severe", "0,2", "decimal point"),
        ("IF Fn <> 200 THEN burn is severe", "<>", "expected >=, >, <=, <"),
        ("IF Fn - Ra >= 2 THEN burn is severe", "Fn", "N and µm can't be added"),
        ("IF Fn / Fm >= 2 THEN burn is severe", "Fn", "no attribute `Fm`; did you mean"),
        ("IF Fn * coolant >= 2 THEN burn is severe", "Fn", "`coolant` is text"),
        ("IF Fn * Ra >= 2 N THEN burn is severe", "N T", "is in N·µm"),
        ("OTHERWISE wear is none", "wear", "expected `burn is"),
        ("IF Fn >= 1e999 THEN burn is severe", "1e999", "too large"),
        ("IF Fn >= 200 OR Fn <= 3 THEN burn is severe", "OR", "write a second rule"),
        ("IF coolant >= oil THEN burn is severe", ">=", "no order"),
        ("IF coolant = water THEN burn is severe", "water", "`water`"),
        ("IF Fn >= 200 THEN burn is none or worse", "none", "true of every cycle"),
        ("IF Fn >= 200 THEN burn is slight LOCKED", "LOCKED", "`or worse` or `or better`"),
        ('IF Fn >= 200 THEN burn is "severe', '"', "no partner"),
        ("IF Fn >= 200 THEN burn is severe WEIGHT -1", "WEIGHT", "negative"),
    ],
)
def test_a_mistake_gets_its_line_its_column_and_a_suggestion(typed, at, says):
    with pytest.raises(RuleError, match=re.escape(says)) as caught:
        parse_book(f"# a note\n\n{typed}\n", WORDS, "burn.rules")
    assert str(caught.value).startswith(f"burn.rules, line 3, column {typed.index(at) + 1}: ")


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("fn/ra", 'Fn / "Ra [µm]" > 2 N/µm'),
        ('"Fn" ÷ “ra [µm]”', 'Fn / "Ra [µm]" > 2 N/µm'),
        ('"Fn / Ra [µm]"', 'Fn / "Ra [µm]" > 2 N/µm'),
        ("FN*Wheel  Speed", 'Fn * "wheel speed" > 2'),
        ("((Fn)) + Fn*2.0", "Fn + Fn * 2 > 2"),
        ("abs(Fn-(Fn-Fn))", "abs(Fn - (Fn - Fn)) > 2 N"),
        ("(fn)", "Fn > 2 N"),
    ],
)
def test_a_formula_has_one_spelling_however_it_is_typed(typed, printed):
    rule = parse_rule(f"IF {typed}>2 THEN burn is severe", WORDS).rule
    assert rule_text(rule, WORDS) == f'IF {printed} THEN burn is "severe"'
    assert parse_rule(rule_text(rule, WORDS), WORDS).rule == rule


formulas = st.recursive(
    st.sampled_from(["`a`", "`b c`", "`a - b`", "`b`", "`if`", "2", "0.5"]),
    lambda part: (
        st.builds("({} {} {})".format, part, st.sampled_from("+-*/^"), part)
        | st.builds("(-{})".format, part)
        | st.builds("max({}, {})".format, part, part)
    ),
    max_leaves=6,
)


@given(formulas.filter(lambda text: "`" in text and "(" in text))
def test_a_formula_keeps_its_value_when_it_is_printed_and_read_back(typed):
    values = {"a": 1.5, "b c": 2.5, "a - b": 0.7, "b": 3.0, "if": 1.1}
    words = replace(WORDS, attributes={name: Attribute(name) for name in values})
    rule = parse_rule(f"IF {typed.replace('`', chr(34))} >= 1 THEN burn is severe", words).rule
    assert parse_rule(rule_text(rule, words), words).rule == rule
    results = [
        parse_formula(text, values).evaluate_columns(values) for text in (typed, rule.conditions[0].attribute)
    ]
    np.testing.assert_equal(*results)


def test_completion_offers_signs_after_a_formula_and_nothing_after_nonsense():
    assert [offer.word for offer in completions("IF fn/ra ", WORDS)] == [">=", "<=", ">", "<", "BETWEEN"]
    assert [offer.text for offer in completions("IF Fn / wh", WORDS)] == ['IF Fn / "wheel speed" ']
    assert completions(" <", WORDS) == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("R3 ", ["IF"]),
        ("IF coolant ", ["="]),
        ("IF coolant = ", ['"emulsion"', '"oil"']),
        ("IF Fn >= ", []),
        ("IF Fn BETWEEN 1 ", ["AND"]),
        ("IF Fn BETWEEN 1 AND 2 N ", ["THEN", "AND"]),
        ("IF Fn > 1 AND co", ["coolant"]),
    ],
)
def test_completion_offers_what_the_rule_can_go_on_with(typed, words):
    assert [offer.word for offer in completions(typed, WORDS)] == words


PLAIN = "R1 IF Fn >= 113 THEN burn is severe\nR2 IF Fn > 96 THEN burn is slight or worse\nOTHERWISE burn is none\n"


def edited(text, saved=PLAIN):
    book = replace(parse_book(saved, WORDS), next_id=3)
    return book.retyped(parse_book(text, WORDS, "f", book))


def test_a_plain_page_keeps_its_last_line_and_takes_rules_after_it():
    assert edited(PLAIN.partition("OTHERWISE")[0]).reads_like(edited(PLAIN))
    assert edited(PLAIN.replace("burn is none", "slight")).otherwise == 1
    added = edited(PLAIN + "IF Ra < 1 THEN burn is none").entries[-1]
    assert (added.id, added.flags) == ("R3", ["written"])


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (PLAIN.replace("worse", "worse WEIGHT 2"), "line 2, column 44: this page is plain"),
        (PLAIN + "IF Fn > 9 THEN burn is severe WEIGHT 1 EDITED", "line 4, column 31: this page is plain"),
        ("START none 1\n" + PLAIN, "line 1, column 1: this page is plain"),
        (PLAIN + "OTHERWISE burn is slight", "line 4, column 1: OTHERWISE is also on line 3"),
    ],
)
def test_what_a_plain_page_cannot_hold_is_named_by_its_line(text, says):
    with pytest.raises(RuleError, match=says):
        edited(text)


@pytest.mark.parametrize(
    "page",
    [
        "START slight 0\nSTART none 1\nR1 IF Fn > 9 THEN burn is severe WEIGHT 1\n",
        "\n\nR1 IF Fn < 9 THEN burn is none\n",
    ],
)
def test_a_last_line_does_not_turn_another_page_into_a_plain_one(page):
    with pytest.raises(RuleError, match="line 4, column 1: OTHERWISE ends a plain page"):
        edited(page + "OTHERWISE burn is none", page)


def test_a_newer_rule_file_is_refused():
    with pytest.raises(InputError, match="Upgrade drsa-expert"):
        parse_book(f"FORMAT {FORMAT + 1}\n", WORDS)


@given(names)
def test_no_name_leads_out_of_the_rules_folder(name):
    assert re.fullmatch(r"rules/[A-Za-z0-9_-]+\.rules", rule_path(name))


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=25).map(" ".join)


@given(
    soup(
        *("IF Fn >= 1", "THEN burn is", "IF", "AND", "BETWEEN", "coolant =", "oil", "severe", "or", "worse"),
        *(
            "WEIGHT",
            "1e400",
            "-0",
            "START",
            "FORMAT",
            "VERSION",
            "DECISION",
            "R1",
            "\n",
            '"',
            "\\",
            "#",
            "ALWAYS",
            "OTHERWISE",
            "Fn /",
            "(",
            ">",
        ),
    )
)
@settings(max_examples=400)
def test_any_rule_text_gives_a_book_or_a_clear_error(text):
    try:
        assert isinstance(parse_book(text, WORDS, "f"), RuleBook)
    except InputError as error:
        assert str(error).startswith("f")


@given(
    soup(
        *(
            "(Fn >= 1)",
            "(burn <= slight)",
            "(coolant = oil)",
            "(Fn <= nan)",
            "=>",
            "&",
            "1:",
            "(",
            ")",
            "|",
            "\n",
        ),
        *(
            "|CERTAIN, AT_LEAST, 1|",
            "\n[RULES]\n",
            "\n[ATTRIBUTES]\n",
            "+ Fn: [1, 2], gain",
            "decision: x",
            "[p]",
        ),
    )
)
@settings(max_examples=400)
def test_any_jmaf_text_gives_rules_or_a_clear_error(text):
    try:
        assert all(translated(rule, WORDS).rank < 3 for rule in parse_jmaf(text, "f")[0])
    except InputError as error:
        assert str(error).startswith("f")


def test_xml_entities_are_never_expanded():
    text = b'<!DOCTYPE r [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><RuleML>&b;</RuleML>'
    with pytest.raises(InputError, match="never expanded"):
        parse_ruleml(text, "rules.xml")
