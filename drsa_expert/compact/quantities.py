"""Which derived quantities a page may use: those that pay on held-out cases.

All trials use *sketches*: pages of a few rules, which are quick to learn.
"""

import math
from dataclasses import replace

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.compact.page import Admit, Page
from drsa_expert.compact.selection import sketch
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.derived import extended
from drsa_expert.derived.proposals import propose, usable_inputs
from drsa_expert.table import DecisionTable

MOST_QUANTITIES = 4

_ROUNDS = 10
_LEAST_CASES = 40
_MOST_OF_A_CLASS = 2000
_LEAST_GROUPS = 6
_LEAST_CHANCE = 0.01
_STANDARD_ERRORS = 1.0
_EACH = 0.0


def quantities_that_pay(table: DecisionTable, most: int, admit: Admit | None = None) -> list[Attribute]:
    """Up to `most` new quantities, the best first."""
    inputs = [name for name in usable_inputs(table) if admit is None or not _barred(name, admit)]
    if most < 1 or len(inputs) < 2 or len(table) < _LEAST_CASES:
        return []
    table = _sample(table)
    halves = _halves(table)
    importance, saved = np.zeros(len(table.attributes)), np.zeros(len(table))
    for half in halves:
        learning, held_out = table.take(half), table.take(~half)
        without = _sketch(learning)
        own = _importance(without)
        importance += own
        saved[~half] = _losses(without, held_out) - _losses(
            _sketch(_with_proposals(learning, inputs, own)), held_out
        )
    if _standard_errors(saved, table) < _STANDARD_ERRORS:
        return []
    page = _sketch(_with_proposals(table, inputs, importance))
    worths = _importance(page)
    best = [
        page.table.attributes[column]
        for column in np.argsort(-worths, kind="stable")
        if worths[column] > _EACH
    ]
    return [attribute for attribute in best if attribute.name not in table.position][:most]


def _barred(name: str, admit: Admit) -> bool:
    """Whether an attribute is refused as such: even in a rule that covers no case."""
    return not admit(Rule((Condition(name, ">=", math.inf),), "<=", 0))


def _sample(table: DecisionTable) -> DecisionTable:
    """The table with its large classes thinned out evenly."""
    members = [np.flatnonzero(table.ranks == rank) for rank in np.unique(table.ranks)]
    thinned = [rows[:: math.ceil(len(rows) / _MOST_OF_A_CLASS)] for rows in members]
    return table.take(np.sort(np.concatenate(thinned)))


def _groups(table: DecisionTable, least: int) -> np.ndarray:
    """Each case's group, from 0. Without that many groups, each case is one."""
    if table.groups is None or len(np.unique(table.groups)) < least:
        return np.arange(len(table))
    return np.unique(table.groups, return_inverse=True)[1]


def _halves(table: DecisionTable) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of cases that share no group, and are alike in their classes."""
    groups = _groups(table, least=2)
    mean_ranks = np.bincount(groups, table.ranks) / np.bincount(groups)
    odd = np.argsort(np.argsort(mean_ranks, kind="stable"))[groups] % 2 == 1
    return odd, ~odd


def _sketch(table: DecisionTable) -> Page:
    page = Page(table)
    sketch(page, _ROUNDS)
    return page


def _importance(page: Page) -> np.ndarray:
    """For each column, its share of the worth of the rules that use it."""
    importance = np.zeros(len(page.table.attributes))
    for draft, worth in zip(page.rules, page.fit.worth(), strict=True):
        importance[draft.columns] += worth / len(draft.cuts)
    return importance


def _with_proposals(table: DecisionTable, inputs: list[str], importance: np.ndarray) -> DecisionTable:
    """The table's columns that matter, and the quantities that are worth a try."""
    ranked = sorted(inputs, key=lambda name: -importance[table.position[name]])
    proposals = [each for each in propose(table, ranked) if each.name not in table.position]
    useful = [each.name for each, worth in zip(table.attributes, importance, strict=True) if worth > 0]
    return extended(table, proposals).project([*useful, *(each.name for each in proposals)])


def _losses(page: Page, cases: DecisionTable) -> np.ndarray:
    """For each of some other cases, minus the log of the chance that the page gives to its true class."""
    base = page.as_rule_base()
    used = {condition.attribute for rule in base.rules for condition in rule.conditions}
    cases = extended(cases, [each for each in page.table.attributes if each.name in used])
    chances = replace(base, table=cases).classify(cases.values).scores
    return -np.log(np.maximum(chances[np.arange(len(cases)), cases.ranks], _LEAST_CHANCE))


def _standard_errors(saved: np.ndarray, table: DecisionTable) -> float:
    """By how many standard errors the loss saved is above zero. The cases of a group count as one."""
    weighted = saved if table.weights is None else saved * table.weights
    totals = np.bincount(_groups(table, _LEAST_GROUPS), weighted)
    return totals.mean() * math.sqrt(len(totals)) / (totals.std() + 1e-9)
