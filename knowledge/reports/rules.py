"""A page as the app shows it: the list, one rule in depth, the page's ending, its bands, and a trial."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate

import numpy as np

from drsa_expert.core.rules import RuleStatistics
from features.tables import fold
from knowledge.analysis.editing.bands import Bands, held_values
from knowledge.analysis.evaluation.checks import caveats
from knowledge.base.verdict import OK, VERDICTS
from knowledge.base.wording import exact
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.page_text import check_limits, margin_rules, verdict_remarks
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.inputs import ModelInputs
from knowledge.policy.result import Diagnosis
from knowledge.reports.distributions import Distribution
from knowledge.reports.document import Block, Span
from knowledge.rules.book import Entry, RuleBook
from knowledge.rules.printing import classes_text, premise_text, rule_text
from knowledge.settings.sections import NORMAL_PAGE
from knowledge.study.draft import Draft


@dataclass(frozen=True)
class RuleRow:
    """One line of the list of rules."""

    entry: Entry
    premise: str
    conclusion: str
    """Without the decision's name: `slight or worse`."""
    statistics: RuleStatistics
    mark: str
    """The mildest verdict that the conclusion allows; empty where it allows both good and bad cycles."""


ORDERS: dict[str, Callable[[RuleRow], tuple[float, ...]]] = {
    "id": lambda row: (int(row.entry.id[1:]),),
    "conclusion": lambda row: (row.entry.rule.relation not in ("<=", "="), row.entry.rule.rank),
    "cycles": lambda row: (-row.statistics.support,),
    "right": lambda row: (-row.statistics.confidence,),
    "weight": lambda row: (not row.entry.rule.written, -(row.entry.rule.weight or 0)),
}


def rule_rows(applied: AppliedRules) -> list[RuleRow]:
    """A row for each rule, in the order of the page."""
    problem, rows = applied.problem, []
    vocabulary = problem.vocabulary
    for entry in applied.book.entries:
        allowed = problem.verdict_levels[entry.rule.union(len(vocabulary.classes))]
        open_ended = problem.decision.only_informs or allowed.min() == OK < allowed.max()
        texts = premise_text(entry.rule, vocabulary), classes_text(entry.rule, vocabulary)
        mark = "" if open_ended else VERDICTS[allowed.min()]
        rows.append(RuleRow(entry, *texts, applied.statistics[entry.id], mark))
    return rows


def arranged(rows: list[RuleRow], query: str, by: str | None, turned: bool) -> list[RuleRow]:
    """The rules that have every word of `query` in their text, flags or note, in one of the ORDERS."""

    def text(row: RuleRow) -> str:
        return fold(" ".join([row.entry.id, row.premise, row.conclusion, *row.entry.flags, row.entry.note]))

    words = [fold(word) for word in query.split()]
    kept = [row for row in rows if all(word in text(row) for word in words)]
    return sorted(kept, key=ORDERS[by], reverse=turned) if by else kept


def used_attributes(*books: RuleBook) -> list[str]:
    """The attributes that some rules use, the most used first."""
    uses = Counter(c.attribute for book in books for entry in book.active for c in entry.rule.conditions)
    return [name for name, _ in uses.most_common()]


@dataclass(frozen=True)
class RuleDetail:
    """One rule with the data behind it."""

    entry: Entry
    text: str
    spreads: list[Distribution]
    """One for each condition."""
    cycles: list[int]
    """The rows, among the cases, that the rule covers; those that oppose it first."""
    opposing: int


def rule_detail(applied: AppliedRules, rule_id: str) -> RuleDetail:
    """A rule's text, the values on each of its attributes, and the cycles for and against it."""
    entry, problem = applied.book.entry(rule_id), applied.problem
    supporting, opposing = applied.evidence(rule_id)
    conditions = entry.rule.conditions
    spreads = [Distribution.of_condition(problem, conditions, k) for k in range(len(conditions))]
    cycles = problem.rows[np.concatenate([opposing, supporting])].tolist()
    return RuleDetail(entry, rule_text(entry.rule, problem.vocabulary), spreads, cycles, len(opposing))


def page_ending(snapshot: Snapshot, decision: str) -> list[Block]:
    """The lines below a page's rules, which lead from them to the verdict."""
    if decision == NORMAL_PAGE:
        return [Span("A cycle that no rule fits is normal.", "strong"), *verdict_remarks(snapshot, decision)]
    promise = snapshot.promises.get(decision)
    limits = check_limits(snapshot, decision) if promise and promise.informed else []
    checks = (Span("check", "check"), f" also {'; '.join(limits)}") if limits else None
    doubts = (Span(caveat, "check") for caveat in caveats(snapshot))
    return [Span(_class_line(snapshot, decision), "strong"), checks, *doubts]


def margin_texts(snapshot: Snapshot, decision: str) -> dict[str, str]:
    """On a plain page, by rule id: the wider conditions within which a cycle gets check."""
    rules = {} if decision == NORMAL_PAGE else margin_rules(snapshot, decision)
    return {name: premise_text(rule, snapshot.problems[decision].vocabulary) for name, rule in rules.items()}


def _class_line(snapshot: Snapshot, decision: str) -> str:
    book, classes = snapshot.books[decision], snapshot.settings.decisions[decision].classes
    if book.otherwise is not None:
        return f"OTHERWISE {decision} is {classes[book.otherwise]}. Of the rules that fire, the worst wins."
    if not book.form.has_weights:
        return " ".join(book.form.how_to_read(snapshot.settings.decisions[decision].ordered))
    starts = points_table(snapshot, decision, ())[0][1:]
    points = ", ".join(f"{name} {start}" for name, start in zip(classes, starts, strict=True))
    return f"Starting points: {points}. The most points win."


def points_table(snapshot: Snapshot, decision: str, fired: Collection[str]) -> list[list[str]]:
    """One cycle on a weighted page: the start, each rule that fired, and the sum, each with its points by class."""
    book, decided = snapshot.books[decision], snapshot.settings.decisions[decision]
    starts = [Decimal(exact(value)) for value in book.intercepts or ()]
    starts = list(accumulate([Decimal(0), *starts])) if decided.ordered else starts
    rows = [["start", *(f"{start:f}" for start in starts)]]
    for entry in (entry for entry in book.active if entry.id in fired and not entry.rule.written):
        weight = f"+{Decimal(exact(entry.rule.weight or 0)):f}"
        rows.append([entry.id, *(weight if allowed else "" for allowed in entry.rule.union(len(starts)))])
    sums = [sum(Decimal(row[column] or 0) for row in rows) for column in range(1, len(starts) + 1)]
    return [*rows, ["sum", *(f"{points:f}" for points in sums)]]


@dataclass(frozen=True)
class BandChart:
    """One attribute's bands, while the other inputs are as `held` says, or else as in a usual good cycle."""

    bands: Bands
    spread: Distribution
    held: dict[str, object] = field(default_factory=dict)
    held_text: str = ""
    """As in `where Bp is 0.19 J/mm`; empty if nothing is held."""


def curves(draft: Draft) -> list[BandChart]:
    """A curve for each attribute of a draft's rules; those that have limits first."""
    found = [_curve(draft, bands) for bands in draft.bands()]
    return sorted(found, key=lambda curve: not curve.bands.limits)


def _curve(draft: Draft, usual: Bands) -> BandChart:
    """A good cycle seldom meets a rule's other conditions, and would hide its limit. Then these are made to hold."""
    name = usual.attribute.name
    spread = Distribution.of(draft.problem, name)
    for entry in () if usual.limits else draft.book.active:
        tested = [condition.attribute for condition in entry.rule.conditions]
        others = [attribute for attribute in tested if attribute != name]
        if name in tested and others:
            held, words = _typical_values(draft, entry.id, others)
            (bands,) = draft.bands(name, held)
            if bands.limits:
                return BandChart(bands, spread, held, f"where {words}")
    return BandChart(usual, spread)


def _typical_values(draft: Draft, rule_id: str, attributes: list[str]) -> tuple[dict[str, object], str]:
    """The inputs behind some attributes, as in the middle one of the cycles that a rule covers; also in words."""
    cases, inputs = draft.base.cases, draft.snapshot.model.inputs
    rows = draft.problem.rows[np.concatenate(draft.applied.evidence(rule_id))]
    if not len(rows):
        return {}, ""
    row = rows[np.argsort(cases.column(attributes[0])[rows])[len(rows) // 2]]
    held: dict[str, object] = {}
    words = []
    for name in sources(inputs, attributes):
        column, code = inputs.names.index(name), float(cases.column(name)[row])
        if not np.isnan(code):
            held[name] = inputs.levels[column][int(code)] if inputs.levels[column] else code
            words.append(f"{name} is {inputs.shown(column, code)}")
    return held, " and ".join(words)


def sources(inputs: ModelInputs, attributes: list[str]) -> list[str]:
    """The inputs that give some attributes their values: each itself, or those that it is worked out from."""
    names, settings = list[str](), inputs.settings
    for name in attributes:
        if against := settings.against_usual(name):
            names += [against[0], settings.feature_of(against[0], "usual")]
        elif name in settings.against_expected:
            names.append(settings.against_expected[name][0])
        elif name in inputs.quantities:
            names += sources(inputs, list(inputs.quantities[name].names))
        else:
            names.append(name)
    return list(dict.fromkeys(names))


def usual_values(draft: Draft) -> dict[str, str]:
    """The inputs behind a draft's rules, the most used first, each with its value in a usual good cycle."""
    inputs = draft.snapshot.model.inputs
    held = held_values(draft.snapshot)
    usual = {name: inputs.shown(column, held[column]) for column, name in enumerate(inputs.names)}
    return {name: usual[name] for name in sources(inputs, used_attributes(draft.book)) if name in usual}


def try_values(snapshot: Snapshot, typed: Mapping[str, str]) -> Diagnosis:
    """Judge a cycle that has the typed values, and is a usual good one of the latest machine and part in all else."""
    inputs = snapshot.model.inputs
    held = zip(inputs.names, inputs.levels, held_values(snapshot).tolist(), strict=True)
    usual = {name: levels[int(code)] if levels and code >= 0 else code for name, levels, code in held}
    given = {name: value for name, value in typed.items() if value.strip()}
    latest = snapshot.cases.frame[list(snapshot.settings.data.per)].iloc[-1].to_dict()
    return snapshot.model.diagnose(latest | usual | given, what_if=True)
