"""Learning a decision's rules around what the expert has written, edited, locked and deleted."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from drsa_expert.classic import induce_classic
from drsa_expert.core.kinds import Kind
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Rule, logic, shape
from drsa_expert.derived import derived_attribute, extended
from drsa_expert.limits import CLASSIC_ROWS
from drsa_expert.lineage import ALIKE
from drsa_expert.table import DecisionTable
from features.signals.formula import parse_formula
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.wording import count
from knowledge.data.attributes import as_derivation
from knowledge.learning.applied_rules import (
    AppliedRules,
    HeldOutRisks,
    Risks,
    attributes_in,
    firing,
    page_risks,
    rule_base,
    values_of,
    with_quantities,
)
from knowledge.learning.folds import Fold, make_folds
from knowledge.learning.problem import Problem
from knowledge.learning.succession import with_new_rules
from knowledge.rules.book import Entry, PageTrial, RuleBook

Steps = Callable[[int, int], None] | None


def require_learnable(problem: Problem) -> None:
    """Refuse a decision that has too little to learn from, or more than the limits allow."""
    decision, labelled = problem.decision, len(problem.rows)
    present = np.unique(problem.all_ranks[problem.rows])
    if len(present) < 2 and (problem.faults or decision.only_informs):
        found = f"only the class `{decision.classes[present[0]]}`" if len(present) else "no class"
        raise InputError(
            f"column `{decision.column}` gives the decision `{problem.name}` {found}. "
            "Rules need cycles of two classes or more: add some, or move the limits."
        )
    if not problem.attributes:
        raise InputError(f"the decision `{problem.name}` has no attribute to learn from; give it one")
    most = CLASSIC_ROWS if decision.method == "classic" else limits.COMPACT_ROWS
    if labelled > most:
        raise InputError(
            f"the decision `{problem.name}` has {count(labelled, 'cycle')}, and the {decision.method} method "
            f"takes up to {most:,}. Learn from a sample, or with the compact method."
        )
    for attribute in problem.vocabulary.attributes.values():
        nominal = attribute.preference == "nominal" and not attribute.levels
        if nominal and problem.cases.frame[attribute.name].nunique() > limits.CATEGORIES:
            raise InputError(
                f"`{attribute.name}` has more than {limits.CATEGORIES} different values, too many for `nominal`. "
                "Give it another preference."
            )


def learn_rules(
    problem: Problem,
    book: RuleBook,
    *,
    afresh: bool = False,
    kind: Kind | None = None,
    progress: Steps = None,
) -> tuple[AppliedRules, HeldOutRisks]:
    """Learn a decision's page, starting from the one in `book` unless it is to be learned `afresh`."""
    if not problem.faults and not problem.decision.only_informs:
        return without_learned_rules(problem, book, kind)
    table, folds = problem.whole_table, list(problem.folds)
    start = None if afresh else _starting_page(problem, book)
    whole, fold_pages, trials = _Learner(problem, table, book).pages(folds, kind, start, progress)
    if any(entry.locked and not entry.edited and not entry.rule.written for entry in book.active):
        # A rule that is only locked has seen every cycle, so no page that holds cycles out may keep it.
        unlocked = replace(book, entries=tuple(replace(entry, locked=False) for entry in book.entries))
        _, fold_pages, trials = _Learner(problem, table, unlocked).pages(folds, whole.kind)
    entries = tuple(Entry("", rule) for rule in whole.rules)
    page = RuleBook(entries, whole.intercepts, otherwise=whole.otherwise, trials=trials)
    applied = AppliedRules(problem, with_new_rules(problem, book, page))

    held_out = Risks(np.full(len(table), np.nan), np.zeros(len(table), bool))
    for base, (_, rows) in zip(fold_pages, folds, strict=True):
        values = values_of(base, table.take(rows))
        risks = page_risks(base, values, problem)
        held_out.risk[rows] = np.where(np.isnan(values).any(axis=1), np.nan, risks.risk)
        held_out.flagged[rows] = risks.flagged
    return applied, HeldOutRisks(applied.book.kind, held_out, applied.risks)


def without_learned_rules(
    problem: Problem, book: RuleBook, kind: Kind | None = None
) -> tuple[AppliedRules, HeldOutRisks]:
    """The page of a decision that has no bad cycles to learn from: the expert's rules, and else the best class."""
    book = with_new_rules(problem, book, RuleBook(otherwise=len(problem.decision.classes) - 1))
    return AppliedRules(problem, book), HeldOutRisks.blank(kind or book.kind, len(problem.rows))


def held_out_risks(problem: Problem, kind: Kind) -> HeldOutRisks:
    """For rules that were not learned here: the risks under pages of their kind that are."""
    return learn_rules(problem, RuleBook(), kind=kind)[1]


def induce(problem: Problem, table: DecisionTable, book: RuleBook, kind: Kind | None = None) -> RuleBase:
    """The rule base that learning afresh gives for some rows of the problem's table, with the expert's rules.

    With a `kind`, nothing is held out to choose one, which is several times quicker.
    """
    is_classic = problem.decision.method == "classic"
    folds = [] if kind or is_classic else list(make_folds(table.ranks, table.groups))
    # Without folds, a page is plain wherever it can be.
    insisted = kind if kind == "weighted" and not is_classic else None
    whole = _Learner(problem, table, book).pages(folds, insisted)[0]
    written = [entry.rule for entry in book.active if entry.rule.written]
    return rule_base(table, [*written, *whole.rules], whole.intercepts, whole.otherwise)


def induce_quickly(problem: Problem, table: DecisionTable) -> RuleBase:
    """A rule base for ranking subsets of attributes: nothing is held out to choose the kind of page."""
    method = problem.decision.method
    return induce(problem, table, RuleBook(), kind="weighted" if method == "compact" else method)


class _Learner:
    """Learns pages on which the expert's scored rules come first. Written ones are left out: they score nothing."""

    def __init__(self, problem: Problem, table: DecisionTable, book: RuleBook) -> None:
        self.problem, self.table = problem, table
        self.kept = [entry.rule for entry in book.active if entry.by_expert and not entry.rule.written]
        self.refused: dict[tuple[object, ...], list[Rule]] = {}
        """By their shape: the rules that the expert has deleted or taken over."""
        for entry in (*book.retired, *(entry for entry in book.entries if entry.by_expert)):
            if not entry.rule.written:
                self.refused.setdefault(shape(entry.rule), []).append(entry.rule)
        self.standing = {logic(entry.rule) for entry in book.entries if not entry.by_expert}
        self.extra = sorted(set(attributes_in(self.kept)) - set(problem.attributes))
        """The attributes of kept rules that learned ones may not use."""

    def pages(
        self, folds: Sequence[Fold], kind: Kind | None, start: RuleBase | None = None, progress: Steps = None
    ) -> tuple[RuleBase, list[RuleBase], dict[Kind, PageTrial]]:
        """The page of all rows, one that is learned afresh for each fold, and how each kind of page did.

        A `kind` goes before the decision's method.
        """
        from drsa_expert.induction import (
            induce_page,  # Here, so that a diagnosis never waits for the learner.
        )

        problem, table, decision = self.problem, self.table, self.problem.decision
        method = kind or decision.method
        if method == "classic":
            return self._classic(table, progress), [self._classic(table.take(rows)) for rows, _ in folds], {}
        if method == "plain" and any(rule.relation != "<=" for rule in self.kept):
            raise InputError(
                f"`{problem.name}` has an edited or locked rule for good cycles, which a plain page can't hold. "
                "Delete or unlock it, or learn without --method plain."
            )
        found = induce_page(
            with_quantities(table, self.extra).project([*problem.attributes, *self.extra]),
            folds,
            method=method,
            kept=self.kept,
            start=start,
            admit=self._admits if self.extra or self.refused else None,
            derive=decision.derive,
            max_rules=decision.max_rules,
            miss_costs=[decision.miss_costs.get(name, 1.0) for name in decision.classes],
            by_risk=False,
            progress=progress,
        )
        pages = [rule_base(table, found.base.rules, found.base.intercepts, found.base.otherwise)]
        for (rows, _), (base, _) in zip(folds, found.held_out, strict=False):
            pages.append(rule_base(table.take(rows), base.rules, base.intercepts, base.otherwise))
        return pages[0], pages[1:], found.trials

    def _classic(self, table: DecisionTable, progress: Steps = None) -> RuleBase:
        decision = self.problem.decision
        own = table.project(self.problem.attributes)
        base = induce_classic(own, decision.consistency, decision.possible, progress)
        kept = (replace(rule, weight=None) for rule in self.kept)
        return rule_base(table, [*kept, *filter(self._admits, base.rules)], None)

    def _admits(self, rule: Rule) -> bool:
        """Whether a rule rests on no extra attribute, and is no refused one come back with a threshold moved."""
        known = [*self.table.position, *self.extra] if self.extra else []
        for name in set(attributes_in([rule])) - set(self.problem.attributes) if self.extra else ():
            parts = () if name in self.extra else parse_formula(name, known).names
            if not {name, *parts}.isdisjoint(self.extra):
                return False
        if not (rivals := self.refused.get(shape(rule))):
            return True
        if logic(rule) in map(logic, rivals):
            return False
        if logic(rule) in self.standing:
            return True
        fired = firing(self.table, [rule, *rivals])
        both, either = fired[:, :1] & fired[:, 1:], fired[:, :1] | fired[:, 1:]
        return bool((both.sum(axis=0) / np.maximum(either.sum(axis=0), 1)).max() < ALIKE)


def _starting_page(problem: Problem, book: RuleBook) -> RuleBase | None:
    """The learned rules of the present page as the engine takes them; None if there is no such page."""
    rules = tuple(entry.rule for entry in book.active if not entry.by_expert)
    if book.kind == "classic" or all(entry.rule.written for entry in book.entries):
        return None
    known = problem.vocabulary.attributes
    formulas = [parse_formula(name, known) for name in attributes_in(rules) if name not in known]
    derivations = filter(None, map(as_derivation, formulas))
    derived = [derived_attribute(known[each.left], each.operation, known[each.right]) for each in derivations]
    table = extended(problem.whole_table, derived)
    rules = tuple(rule for rule in rules if table.can_test(rule.conditions))
    return RuleBase(table, rules, book.intercepts, book.otherwise)
