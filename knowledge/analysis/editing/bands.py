"""Bands, as in `Fn: ok below 92 N, check from 92, stop from 113`.

They are found by asking for the real verdict on each threshold, and between each two.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import Firing
from drsa_expert.core.rules import Condition, Rule
from knowledge.base.errors import InputError
from knowledge.base.verdict import OK, VERDICTS, Verdict
from knowledge.base.wording import brief, exact
from knowledge.data.attributes import quantity_values
from knowledge.learning.applied_rules import AppliedRules, attributes_in
from knowledge.learning.normal_page import band_end
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.findings import gravest_first
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.past import Past
from knowledge.policy.model import Model
from knowledge.policy.pages import Page
from knowledge.policy.promise import Promise
from knowledge.policy.run import Assessment, run
from knowledge.settings.sections import NORMAL_PAGE


class Edge(NamedTuple):
    """A cut through an attribute's values. Edges compare by their place, from low to high."""

    code: float
    """A number; for text, half way between the positions of two levels."""
    closes_lower: bool = False
    """Whether the number itself lies below the cut, as in `x > 5` and `x <= 5`."""

    @classmethod
    def of(cls, condition: Condition, attribute: Attribute) -> "Edge":
        """Where a comparison changes between true and false."""
        code, closes_lower = attribute.code(condition.value), condition.operator in (">", "<=")
        if attribute.levels:
            return cls(code + 0.5 if closes_lower else code - 0.5)
        return cls(code, closes_lower)

    def is_at(self, other: "Edge") -> bool:
        """Whether two edges are the same, but for the rounding of a threshold on a formula."""
        return self.closes_lower == other.closes_lower and math.isclose(self.code, other.code, rel_tol=1e-6)


class Threshold(NamedTuple):
    """A condition of a rule, or of its margin, on which the verdict may turn."""

    rule: str
    attribute: str
    is_margin: bool = False


@dataclass(frozen=True)
class Limit:
    """A place where the verdict changes."""

    edge: Edge
    below: Verdict
    above: Verdict
    value: float | str
    """The number at the edge; for text, the first level on the graver side."""
    rules: tuple[str, ...]
    """The ids of the rules that have a threshold here, or whose margin ends here."""
    is_margin: bool
    """Whether the escape rate draws it, at a distance from the rules' own thresholds."""
    through: str
    """The derived quantity whose threshold draws it, if no rule on the attribute itself does."""

    @property
    def rises(self) -> bool:
        """Whether the graver verdict is that of the higher values."""
        return self.above.level > self.below.level

    @property
    def verdict(self) -> Verdict:
        """The graver of the two verdicts, by which people call the limit."""
        return self.above if self.rises else self.below

    @property
    def shown(self) -> str:
        """The value as text. A threshold is never rounded."""
        return brief(self.value, 6) if self.through else exact(self.value)


@dataclass(frozen=True)
class Bands:
    """The verdict of some rules along one attribute, while all other values are held."""

    attribute: Attribute
    unit: str
    lowest: Verdict
    """The verdict below all limits."""
    limits: list[Limit]
    """The places where the verdict changes, from low to high. For text, in the order of its levels."""
    familiar: tuple[float, float] = (-math.inf, math.inf)
    """Outside this range a value gets check even where the rules allow ok."""
    causes: tuple[str, str] = ("", "")
    """Why, below and above that range: the value is unusual, or a decision's predictor objects."""

    @classmethod
    def of(
        cls,
        attribute: Attribute,
        unit: str,
        verdicts: Sequence[Verdict],
        edges: Mapping[Edge, Sequence[Threshold]],
    ) -> "Bands":
        """From some edges, low to high with the thresholds on each, and the verdicts below, between and above them."""
        limits = []
        for (edge, thresholds), (below, above) in zip(edges.items(), pairwise(verdicts), strict=True):
            if below != above:
                graver_side = 0.5 if above.level > below.level else -0.5
                value = attribute.value(edge.code + graver_side) if attribute.levels else edge.code
                drawing = [each for each in thresholds if each.attribute == attribute.name] or thresholds
                rules = tuple(dict.fromkeys(each.rule for each in drawing))
                is_margin = bool(drawing) and all(each.is_margin for each in drawing)
                through = drawing[0].attribute if drawing and drawing[0].attribute != attribute.name else ""
                limits.append(Limit(edge, below, above, value, rules, is_margin, through))
        return cls(attribute, unit, verdicts[0], limits)

    def verdict_at(self, value: float | str) -> Verdict:
        """The verdict for one value of the attribute."""
        code = self.attribute.code(value)
        verdict = next((each.above for each in self.limits[::-1] if each.edge <= Edge(code)), self.lowest)
        is_familiar = self.familiar[0] < code < self.familiar[1]
        return Verdict.CHECK if verdict == Verdict.OK and not is_familiar else verdict

    @property
    def text(self) -> str:
        """The bands in one line."""
        words = self._level_words() if self.attribute.levels else self._number_words()
        return f"{self.attribute.name}: {words}"

    @property
    def unfamiliar_text(self) -> str:
        """Where an ok band gets check all the same: `check also below about 41 N: Fn is unusual`. Else empty."""
        sides = [
            f"{side} about {brief(end, 3)} {self.unit}".rstrip() + f": {cause}"
            for side, end, cause in zip(("below", "above"), self.familiar, self.causes, strict=True)
            if math.isfinite(end)
        ]
        return f"check also {'; '.join(sides)}" if sides else ""

    def _level_words(self) -> str:
        by_verdict: dict[Verdict, list[str]] = {}
        for level in self.attribute.levels:
            by_verdict.setdefault(self.verdict_at(level), []).append(level)
        return "; ".join(f"{verdict} for {', '.join(levels)}" for verdict, levels in by_verdict.items())

    def _number_words(self) -> str:
        limits = self.limits
        if not limits:
            return f"{self.lowest} at any value"
        # While the verdict gets milder from the low end, each band is told by its end: `stop up to 3`.
        by_end = max(len(list(takewhile(lambda limit: not limit.rises, limits))), 1)
        parts = [
            f"{limit.below} {'up to' if limit.edge.closes_lower else 'below'} {limit.shown}"
            for limit in limits[:by_end]
        ]
        parts[0] = f"{parts[0]} {self.unit}".rstrip()
        for limit, following in zip_longest(limits[by_end - 1 :], limits[by_end:]):
            side = "above" if limit.edge.closes_lower else "from"
            is_one_value = following and following.edge.code == limit.edge.code
            parts.append(f"{limit.above} {'at' if is_one_value else side} {limit.shown}")
        return ", ".join(parts)


ChosenCycle = str | Mapping[str, object] | None
"""The id of a learning cycle, or values by input name in place of the usual ones, or None for those."""

_GRID = 512
"""The steps in which a derived quantity is followed along one of its inputs, and doubts are looked for."""
_REFINEMENTS = 5
_CROSSING_DIGITS = 10


def held_values(snapshot: Snapshot, cycle: ChosenCycle = None) -> np.ndarray:
    """One value for each input of the snapshot's model.

    The usual cycle has the middle value of the good learning cycles on each input. It does not depend on
    the rules, so it is the same before and after an edit.
    """
    cases, inputs = snapshot.cases, snapshot.model.inputs
    if isinstance(cycle, str):
        return cases.take([cases.row(cycle)]).matrix(inputs.names)[0]
    good = snapshot.deserved == OK
    usual = np.array([_middle(cases.column(name), good, name in cases.facts.levels) for name in inputs.names])
    chosen = inputs.read_one(cycle or {})
    if chosen.errors:
        raise InputError(chosen.errors[0])
    return np.where(np.isnan(chosen.values[0]), usual, chosen.values[0])


def _middle(values: np.ndarray, good: np.ndarray, is_text: bool) -> float:
    """The most common text, or the median number, of the good cycles; without any, of all."""
    known = ~np.isnan(values)
    values = values[known & good] if (known & good).any() else values[known]
    if not len(values):
        return np.nan
    return float(pd.Series(values).mode()[0] if is_text else np.quantile(values, 0.5, method="lower"))


def page_bands(
    snapshot: Snapshot, decision: str | None, attribute: str | None = None, cycle: ChosenCycle = None
) -> list[Bands]:
    """The bands of one decision's rules or, without `decision`, of all rules together.

    They run along `attribute`, as a user typed it. Without one, they run along each attribute that a rule
    tests.
    """
    if decision == NORMAL_PAGE or not snapshot.rules:
        page = snapshot.pages[NORMAL_PAGE]
        tested = attributes_in(entry.rule for entry in page.book.active if band_end(entry.rule))
        names = [page.problem.vocabulary.require(attribute)] if attribute else tested
        return [normal_bands(page, name) for name in names]
    pages = [page for name, page in snapshot.rules.items() if decision in (None, name)]
    pages = [page for page in pages if not page.problem.decision.only_informs]
    if not pages:
        raise InputError("no rule here has a part in the verdict, so there are no bands")
    if attribute is None:
        wanted = {name: page for page in pages for name in attributes_in(page.base.rules)}
    else:
        page = next((page for page in pages if page.problem.vocabulary.attribute(attribute)), pages[0])
        wanted = {page.problem.vocabulary.require(attribute): page}
    held, decisions = held_values(snapshot, cycle), [page.problem.name for page in pages]
    sweeps = (Sweep(name, page, snapshot.model, held) for name, page in wanted.items())
    return [sweep.with_doubts(sweep.bands(pages, snapshot.promises), decisions) for sweep in sweeps]


def normal_bands(page: AppliedRules, name: str) -> Bands:
    """On the page of what is normal each limit is one rule, whatever the other values are."""
    words, marks = page.problem.vocabulary, page.problem.decision.verdicts
    attribute = words.describe(name)
    ends = [
        (Edge.of(entry.rule.conditions[0], attribute), side, entry)
        for entry in page.book.active
        for side in "<>"
        if band_end(entry.rule) == (name, side)
    ]
    edges: dict[Edge, list[Threshold]] = {}
    for edge, _, entry in sorted(ends, key=lambda end: end[0]):
        edges.setdefault(edge, []).append(Threshold(entry.id, name))
    verdicts = []
    for start in (Edge(-np.inf), *edges):
        fired = (entry for edge, side, entry in ends if (edge <= start) == (side == ">"))
        verdicts.append(VERDICTS[max((marks[entry.rule.rank].level for entry in fired), default=OK)])
    return Bands.of(attribute, words.unit(name), verdicts, edges)


class Sweep:
    """One cycle with one attribute, which a page's rules may use, left free.

    A derived quantity follows its inputs. Where it is the free one itself, its inputs stay as they are.
    """

    def __init__(self, name: str, page: AppliedRules, model: Model, held: np.ndarray) -> None:
        self.name, self.model, self.inputs, self.held = name, model, model.inputs, held
        self.attribute, self.unit = page.problem.vocabulary.describe(name), page.problem.vocabulary.unit(name)
        self.dependent = {name}
        """The attribute, and the quantities that are worked out from it."""
        for quantity, formula in self.inputs.quantities.items():
            if self.dependent.intersection(formula.names):
                self.dependent.add(quantity)

    def rows(self, codes: np.ndarray) -> np.ndarray:
        """The held cycle once for each value of the attribute, on all of `inputs.attributes`."""
        columns = dict(zip(self.inputs.names, np.outer(self.held, np.ones(len(codes))), strict=True))
        columns[self.name] = codes
        for name, formula in self.inputs.quantities.items():
            if name != self.name:
                columns[name] = quantity_values(formula, columns.__getitem__)
        rows = np.array([columns[name] for name in self.inputs.attributes])
        return rows.reshape(-1, len(codes)).T

    def bands(self, pages: list[AppliedRules], promises: Mapping[str, Promise]) -> Bands:
        """The bands of some decisions' rules, of which the gravest verdict counts."""
        only_pages = {"pages": {each.problem.name: each.page for each in pages}, "promises": promises}
        of_rules = Model(self.model.policy.model_copy(update={**only_pages, "risk_predictors": {}}))
        drawn = defaultdict[Edge, list[Threshold]](list)
        for page in of_rules.decisions.values():
            premises = [(index, rule.conditions, False) for index, rule in enumerate(page.base.rules)]
            premises += [(i, wider, True) for i, wider in page.margins(promises.get(page.name)).items()]
            for index, conditions, is_margin in premises:
                varying = [condition for condition in conditions if condition.attribute in self.dependent]
                for condition in varying if varying and self.may_hold(conditions, page) else ():
                    for edge in self.edges(condition):
                        drawn[edge].append(Threshold(page.ids[index], condition.attribute, is_margin))
        codes, edges = self._probes({edge.code for edge in drawn})
        tried = self._run(of_rules, codes)
        verdicts = [VERDICTS[level] for level in tried.level_of(*tried.classes)]
        return Bands.of(self.attribute, self.unit, verdicts, {edge: drawn[edge] for edge in edges})

    def may_hold(self, conditions: tuple[Condition, ...], page: Page) -> bool:
        """Whether the held cycle meets those of the conditions that don't depend on the attribute."""
        fixed = tuple(each for each in conditions if each.attribute not in self.dependent)
        firing = Firing(page.base.table, [Rule(fixed, "<=", 0)])
        columns = self.inputs.columns(list(page.base.table.position))
        return bool(firing(self.rows(np.zeros(1))[:, columns], missing_fires=False)[0, 0])

    def edges(self, condition: Condition) -> list[Edge]:
        """Where along the attribute a condition may change between true and false."""
        if condition.attribute != self.name:
            crossings = self._crossings(condition.attribute, float(condition.value))
            return [Edge(code, side) for code in crossings for side in (False, True)]
        if condition.operator == "=":
            return [Edge.of(replace(condition, operator=sign), self.attribute) for sign in (">=", "<=")]
        return [Edge.of(condition, self.attribute)]

    def _crossings(self, quantity: str, threshold: float) -> list[float]:
        """The familiar values of the attribute at which a quantity derived from it reaches a threshold."""
        (column,) = self.inputs.columns([quantity])

        def brackets(low: float, high: float) -> list[tuple[float, float]]:
            codes = np.linspace(low, high, _GRID + 1)
            values = self.rows(codes)[:, column]
            reached, known = values >= threshold, ~np.isnan(values)
            changes = np.flatnonzero((reached[1:] != reached[:-1]) & known[1:] & known[:-1])
            return [(codes[at], codes[at + 1]) for at in changes]

        found = [self._range]
        for _ in range(_REFINEMENTS):
            found = [narrower for bracket in found[:_GRID] for narrower in brackets(*bracket)]
        return [float(f"{high:.{_CROSSING_DIGITS}g}") for _, high in found]

    @cached_property
    def _range(self) -> tuple[float, float]:
        """Beyond it a value is far outside all that was learned. A derived quantity takes its learning values' own."""
        column = self.inputs.attributes.index(self.name)
        low, high = float(self.inputs.floor[column]), float(self.inputs.ceiling[column])
        if self.name in self.inputs.names and math.isfinite(high - low):
            return low, high
        values = self.inputs.with_quantities(np.random.default_rng(0).permuted(self.inputs.sample, axis=0))
        return float(np.fmin.reduce(values[:, column])), float(np.fmax.reduce(values[:, column]))

    def _probes(self, thresholds: set[float]) -> tuple[np.ndarray, list[Edge]]:
        """The values to try, from low to high, and the edge between each two."""
        if self.attribute.levels:
            codes = np.arange(len(self.attribute.levels), dtype=float)
            return codes, [Edge(code + 0.5) for code in codes[:-1].tolist()]
        points = np.array(sorted(thresholds))
        if not len(points):
            return np.array([np.mean(self._range) if self.name in self.inputs.names else 0.0]), []
        reach = max(np.abs(points).max(), 1e-9) * 1e-3
        between = [points[0] - reach, *(points[:-1] / 2 + points[1:] / 2), points[-1] + reach]
        codes = np.sort(np.concatenate([points, between]))
        return codes, [Edge(point, side) for point in points.tolist() for side in (False, True)]

    def _run(self, model: Model, codes: np.ndarray) -> Assessment:
        read, quantities = np.hsplit(self.rows(codes), [len(self.inputs.names)])
        # With a past of its own, a cycle keeps the usual values that it is given.
        cycles = InputValues(read, past=Past())
        return run(model, cycles, rules_only=True, what_if=True, quantities=quantities)

    def with_doubts(self, bands: Bands, decisions: list[str]) -> Bands:
        """The bands with their widest stretch in which neither an unusual value nor a predictor withholds ok."""
        if self.attribute.levels or self.name not in self.inputs.names:
            return bands

        def causes(codes: np.ndarray) -> np.ndarray:
            """For each value to which the rules give ok: what withholds it, if anything does."""
            found = np.full(len(codes), "", dtype=object)
            for finding in gravest_first(self._run(self.model, codes).findings)[::-1]:
                if finding.subject in ("", *decisions):
                    found[finding.holds] = finding.cause
            found[[bands.verdict_at(code) != Verdict.OK for code in codes]] = None
            return found

        low, high = self._range
        codes = np.linspace(2 * low - high, 2 * high - low, _GRID)
        found = causes(codes)
        if not (found == "").any():
            return bands
        objections = [-1, *np.flatnonzero(found.astype(bool)).tolist(), len(codes)]
        below, above = max(pairwise(objections), key=lambda ends: np.sum(found[ends[0] + 1 : ends[1]] == ""))

        def end(place: int, inward: int) -> tuple[float, str]:
            if not 0 <= place < len(codes):
                return -inward * np.inf, ""
            finer = np.linspace(codes[place], codes[place + inward], _GRID)
            return float(finer[np.flatnonzero(causes(finer).astype(bool))[-1]]), found[place]

        (floor, why_below), (ceiling, why_above) = end(below, 1), end(above, -1)
        return replace(bands, familiar=(floor, ceiling), causes=(why_below, why_above))
