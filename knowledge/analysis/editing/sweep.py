"""Finding the bands: the real verdict is asked on each threshold, and between each two."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.core.firing import Firing
from drsa_expert.core.rules import Condition, Rule
from knowledge.analysis.editing.bands import Bands, Edge, Limit, VerdictBand
from knowledge.analysis.editing.normal_bands import normal_bands
from knowledge.base.errors import InputError
from knowledge.base.verdict import OK, VERDICTS, Verdict
from knowledge.data.quantities import quantity_values
from knowledge.learning.applied_rules import AppliedRules, attributes_in
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.assessment import Assessment
from knowledge.policy.findings import gravest_first
from knowledge.policy.inputs import InputValues, ModelInputs
from knowledge.policy.lives.past import Past
from knowledge.policy.model import Model
from knowledge.policy.pages import Page
from knowledge.policy.promise import Promise
from knowledge.policy.run import run
from knowledge.settings.sections import NORMAL_PAGE

ChosenCycle = str | Mapping[str, object] | None
"""The id of a learning cycle, or values by input name in place of the usual ones, or None for those."""

_GRID = 512
"""The steps in which a derived quantity is followed along one of its inputs, and doubts are looked for."""
_REFINEMENTS = 5
_CROSSING_DIGITS = 10


def held_values(snapshot: Snapshot, inputs: ModelInputs, cycle: ChosenCycle = None) -> np.ndarray:
    """One value for each of `inputs.names`.

    The usual cycle has the middle value of the good learning cycles on each input. It does not depend on
    the rules, so it is the same before and after an edit.
    """
    cases = snapshot.cases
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
    if is_text:
        distinct, counts = np.unique(values, return_counts=True)
        return float(distinct[counts.argmax()])
    return float(np.quantile(values, 0.5, method="lower"))


def page_bands(
    snapshot: Snapshot, decision: str | None, attribute: str | None = None, cycle: ChosenCycle = None
) -> list[Bands]:
    """The bands of one decision's rules or, without `decision`, of all rules together.

    They run along `attribute`, as a user typed it. Without one, they run along each attribute that a rule
    tests.
    """
    if decision == NORMAL_PAGE or not snapshot.rules:
        return normal_bands(snapshot, attribute)
    names = [decision] if decision else list(snapshot.rules)
    pages = [snapshot.rules[name] for name in names if not snapshot.settings.decisions[name].only_informs]
    if not pages:
        raise InputError("no rule here has a part in the verdict, so there are no bands")
    held = held_values(snapshot, snapshot.model.inputs, cycle)
    if attribute is None:
        wanted = [(page, name) for page in pages for name in attributes_in(page.base.rules)]
    else:
        page = next((page for page in pages if page.problem.vocabulary.attribute(attribute)), pages[0])
        wanted = [(page, page.problem.vocabulary.require(attribute))]
    sweeps = {name: Sweep.along(name, page, snapshot.model, held) for page, name in wanted}
    names = [page.problem.name for page in pages]
    return [sweep.with_doubts(sweep.bands(pages, snapshot.promises), names) for sweep in sweeps.values()]


@dataclass(frozen=True)
class _Threshold:
    """A condition on which the verdict may turn, and the rule that it belongs to."""

    rule: str
    condition: Condition
    is_margin: bool


@dataclass(frozen=True, eq=False)
class Sweep:
    """One cycle with one attribute left free.

    A derived quantity follows its inputs. Where it is the free one itself, its inputs stay as they are.
    """

    model: Model
    held: np.ndarray
    attribute: Attribute
    unit: str

    @classmethod
    def along(cls, name: str, page: AppliedRules, model: Model, held: np.ndarray) -> "Sweep":
        """The sweep of an attribute that the page's rules may use."""
        vocabulary = page.problem.vocabulary
        return cls(model, held, vocabulary.describe(name), vocabulary.unit(name))

    @property
    def inputs(self) -> ModelInputs:
        """What the version reads and works out."""
        return self.model.inputs

    @cached_property
    def familiar(self) -> tuple[float, float]:
        """The range beyond which a value is far outside all that was learned."""
        if self.attribute.name not in self.inputs.names:
            return -np.inf, np.inf
        column = self.inputs.names.index(self.attribute.name)
        return float(self.inputs.floor[column]), float(self.inputs.ceiling[column])

    def rows(self, codes: np.ndarray) -> np.ndarray:
        """The held cycle once for each value of the attribute, on all of `inputs.attributes`."""
        columns = {
            name: np.full(len(codes), value) for name, value in zip(self.inputs.names, self.held, strict=True)
        }
        columns[self.attribute.name] = codes
        for name, formula in self.inputs.quantities.items():
            if name != self.attribute.name:
                columns[name] = quantity_values(formula, columns.__getitem__)
        rows = np.array([columns[name] for name in self.inputs.attributes])
        return rows.reshape(-1, len(codes)).T

    def bands(self, pages: list[AppliedRules], promises: Mapping[str, Promise]) -> Bands:
        """The bands of some decisions' rules, of which the gravest verdict counts."""
        only_pages = {"pages": {each.problem.name: each.page for each in pages}, "promises": promises}
        of_rules = Model(self.model.policy.model_copy(update={**only_pages, "risk_predictors": {}}))
        drawn: dict[Edge, list[_Threshold]] = {}
        for page in of_rules.decisions.values():
            for threshold in self._thresholds(page, promises.get(page.name)):
                for edge in self.edges(threshold.condition):
                    drawn.setdefault(edge, []).append(threshold)
        codes, edges = self._probes({edge.code for edge in drawn})
        tried = self._run(of_rules, codes)
        verdicts = [VERDICTS[level] for level in tried.level_of(*tried.classes)]
        limits = [
            self._explained(Limit(edge, below, above, edge.code), drawn.get(edge, []))
            for edge, (below, above) in zip(edges, pairwise(verdicts), strict=True)
            if below != above
        ]
        bands = [
            VerdictBand(start.above if start else verdicts[0], start, end)
            for start, end in pairwise([None, *limits, None])
        ]
        return Bands(self.attribute, self.unit, tuple(bands))

    def may_hold(self, conditions: tuple[Condition, ...], page: Page) -> bool:
        """Whether the held cycle meets those of the conditions that don't depend on the attribute."""
        fixed = tuple(each for each in conditions if each.attribute not in self.dependent)
        firing = Firing(page.base.table, [Rule(fixed, "<=", 0)])
        columns = self.inputs.columns(list(page.base.table.position))
        return bool(firing(self.rows(np.zeros(1))[:, columns], missing_fires=False)[0, 0])

    @cached_property
    def dependent(self) -> set[str]:
        """The attribute, and the quantities that are worked out from it."""
        names = {self.attribute.name}
        for name, formula in self.inputs.quantities.items():
            if names.intersection(formula.names):
                names.add(name)
        return names

    def _thresholds(self, page: Page, promise: Promise | None) -> Iterator[_Threshold]:
        premises = [(index, rule.conditions, False) for index, rule in enumerate(page.base.rules)]
        premises += [(index, conditions, True) for index, conditions in page.margins(promise).items()]
        for index, conditions, is_margin in premises:
            varying = [condition for condition in conditions if condition.attribute in self.dependent]
            if varying and self.may_hold(conditions, page):
                yield from (_Threshold(page.ids[index], condition, is_margin) for condition in varying)

    def edges(self, condition: Condition) -> list[Edge]:
        """Where along the attribute a condition may change between true and false."""
        if condition.attribute != self.attribute.name:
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

        found = [self._searched_range()]
        for _ in range(_REFINEMENTS):
            found = [narrower for bracket in found[:_GRID] for narrower in brackets(*bracket)]
        return [float(f"{high:.{_CROSSING_DIGITS}g}") for _, high in found]

    def _searched_range(self) -> tuple[float, float]:
        """The familiar range. A derived quantity has none, and takes its learning values' own."""
        if np.isfinite(self.familiar).all():
            return self.familiar
        shuffled = np.random.default_rng(0).permuted(self.inputs.sample, axis=0)
        values = self.inputs.with_quantities(shuffled)[:, self.inputs.attributes.index(self.attribute.name)]
        return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def _probes(self, thresholds: set[float]) -> tuple[np.ndarray, list[Edge]]:
        """The values to try, from low to high, and the edge between each two."""
        if self.attribute.levels:
            codes = np.arange(len(self.attribute.levels), dtype=float)
            return codes, [Edge(code + 0.5) for code in codes[:-1].tolist()]
        points = np.array(sorted(thresholds))
        if not len(points):
            return np.array([np.mean(self.familiar) if np.isfinite(self.familiar).all() else 0.0]), []
        reach = max(np.abs(points).max(), 1e-9) * 1e-3
        between = [points[0] - reach, *(points[:-1] / 2 + points[1:] / 2), points[-1] + reach]
        codes = np.sort(np.concatenate([points, between]))
        return codes, [Edge(point, side) for point in points.tolist() for side in (False, True)]

    def _run(self, model: Model, codes: np.ndarray) -> Assessment:
        read, quantities = np.hsplit(self.rows(codes), [len(self.inputs.names)])
        # With a past of its own, a cycle keeps the usual values that it is given.
        return run(
            model, InputValues(read, past=Past()), rules_only=True, what_if=True, quantities=quantities
        )

    def with_doubts(self, bands: Bands, decisions: list[str]) -> Bands:
        """The bands with their widest stretch in which neither an unusual value nor a predictor withholds ok."""
        if self.attribute.levels or self.attribute.name not in self.inputs.names:
            return bands

        def causes(codes: np.ndarray) -> np.ndarray:
            """For each value to which the rules give ok: what withholds it, if anything does."""
            found = np.full(len(codes), "", dtype=object)
            for finding in gravest_first(self._run(self.model, codes).findings)[::-1]:
                if finding.subject in ("", *decisions):
                    found[finding.holds] = finding.cause
            found[[bands.verdict_at(code) != Verdict.OK for code in codes]] = None
            return found

        low, high = self._searched_range()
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

    def _explained(self, limit: Limit, thresholds: list[_Threshold]) -> Limit:
        """The limit with the rules that draw it."""
        direct = [each for each in thresholds if each.condition.attribute == self.attribute.name]
        drawing = direct or thresholds
        value = limit.value
        if self.attribute.levels:
            value = self.attribute.value(limit.edge.code + 0.5 if limit.rises else limit.edge.code - 0.5)
        return replace(
            limit,
            value=value,
            rules=tuple(dict.fromkeys(each.rule for each in drawing)),
            is_margin=bool(drawing) and all(each.is_margin for each in drawing),
            through=drawing[0].condition.attribute if drawing and not direct else "",
        )
