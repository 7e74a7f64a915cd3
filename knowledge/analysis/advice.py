"""Explaining a cycle: what moved its predictions, the smallest change that would pass, and similar known cycles."""

import math
from dataclasses import dataclass

import numpy as np

from knowledge.base.verdict import OK, Verdict
from knowledge.base.wording import brief
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.policy.result import Diagnosis
from knowledge.policy.run import run

_MOST_PAIRED = 244
"""So many of the smallest single changes are tried in pairs."""
_SIMILAR, _NEIGHBOURS = 5, 8
_GRID = 40


@dataclass(frozen=True)
class Clearing:
    """A change of values that the rules would pass."""

    values: dict[str, float | str]
    """The new ones, by input. Empty if the rules have no objection as it is."""
    changes: list[str]
    """As in `Fn 161 N → 141.9 N`."""
    verdict: Verdict
    """With the changes made. The predictor, which the search does not ask, may still object."""


def similar_cycles(snapshot: Snapshot, diagnosis: Diagnosis) -> dict[str, dict[str, str | float]]:
    """The learning cycles that are nearest to a diagnosed one, the nearest first: by id, how each turned out."""
    search, similar = _Search(snapshot, diagnosis), {}
    for row in np.argsort(search.distances(search.known).sum(axis=1), kind="stable")[:_SIMILAR]:
        outcomes: dict[str, str | float] = {
            name: problem.decision.classes[problem.all_ranks[row]]
            for name, problem in snapshot.problems.items()
            if problem.all_ranks[row] >= 0
        }
        measured = {name: float(snapshot.cases.column(name)[row]) for name in snapshot.settings.targets}
        similar[snapshot.cases.ids[row]] = outcomes | {n: x for n, x in measured.items() if not math.isnan(x)}
    return similar


def what_would_clear(snapshot: Snapshot, diagnosis: Diagnosis) -> Clearing | None:
    """The fewest attributes, then the smallest moves, that make the rules say ok; None if none is found.

    Changes of one attribute are all tried, and of two within a bound. Beyond that the search starts from
    the nearest learning cycles that pass, and takes back what it can.
    """
    model, search = snapshot.model, _Search(snapshot, diagnosis)
    best = search.smallest()
    if best is None:
        return None
    best = search.rounded(best)
    inputs, values, changes = model.inputs, dict[str, float | str](), []
    for column in np.flatnonzero(search.distances(best[None])[0]).tolist():
        name, levels, value = inputs.names[column], inputs.levels[column], float(best[column])
        values[name] = levels[int(value)] if levels else value
        was, now = inputs.shown(column, search.start[column], 6), inputs.shown(column, value, 17)
        changes.append(f"{name} {was} → {now}")
    return Clearing(values, changes, model.diagnose(diagnosis.values | values, what_if=True).verdict)


class _Search:
    """Other values for one cycle. A row has a value for each input, and a move is a column with a new value."""

    def __init__(self, snapshot: Snapshot, diagnosis: Diagnosis) -> None:
        self.model, self.inputs = snapshot.model, snapshot.model.inputs
        readings = self.inputs.read_one(diagnosis.values)
        self.start, self.places = readings.values[0], readings.places
        # Inputs that no model uses stay as they are, and so do usual values.
        usual = [name for name, feature in snapshot.settings.life_features.items() if feature.is_usual]
        self.movable = self.inputs.required & ~np.isin(self.inputs.names, usual)
        self.known = np.where(self.movable, snapshot.cases.matrix(self.inputs.names), self.start)
        widths = self.inputs.most - self.inputs.least
        self.widths = np.where(np.isfinite(widths) & (widths > 0), widths, 1.0)

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """From the cycle, per input. Another category, or a value against a missing one, counts as 1."""
        gaps = np.abs(rows - self.start) / self.widths
        for column in self.inputs.seen:
            gaps[:, column] = np.sign(gaps[:, column])
        return np.where(np.isnan(rows) & np.isnan(self.start), 0.0, np.nan_to_num(gaps, nan=1.0))

    def best_of(self, rows: np.ndarray, count: int = 1) -> np.ndarray:
        """The rows that the rules pass, the least changed first."""
        readings = InputValues(rows, places=self.places.take([0] * len(rows)))
        rows = rows[run(self.model, readings, rules_only=True, what_if=True).level == OK]
        gaps = self.distances(rows)
        return rows[np.lexsort((gaps.sum(axis=1), np.count_nonzero(gaps, axis=1)))[:count]]

    def smallest(self) -> np.ndarray | None:
        """The least changed row that the rules pass."""
        used = np.flatnonzero(self.movable).tolist()
        moves = [(column, value) for column in used for value in self._stops(column)]
        singles = self._moved(self.start, moves)
        if len(found := self.best_of(np.vstack([self.start, singles]))):
            return found[0]
        nearest = np.argsort(self.distances(singles).sum(axis=1), kind="stable")[:_MOST_PAIRED]
        pairs = (self._moved(singles[a], [moves[b] for b in nearest[k + 1 :]]) for k, a in enumerate(nearest))
        if len(found := self.best_of(np.vstack([self.start, *pairs]))):
            return found[0]
        back = [*moves, *enumerate(self.start.tolist())]
        shrunk = [self._shrink(row, back) for row in self.best_of(self.known, _NEIGHBOURS)]
        return self.best_of(np.array(shrunk))[0] if shrunk else None

    def rounded(self, row: np.ndarray) -> np.ndarray:
        """The row with each long changed value cut to the fewest digits at which the rules still pass it."""
        for column in np.flatnonzero(self.distances(row[None])[0]).tolist():
            shorter = [(column, float(f"{row[column]:.{digits}g}")) for digits in range(4, 8)]
            if row[column] != shorter[-1][1]:
                passing = (each for each in self._moved(row, shorter) if len(self.best_of(each[None])))
                row = next(passing, row)
        return row

    def _shrink(self, row: np.ndarray, moves: list[tuple[int, float]]) -> np.ndarray:
        """A passing row, brought nearer to the cycle by one move after another."""
        while True:
            gaps = self.distances(row[None])[0]
            trials = self._moved(row, [move for move in moves if gaps[move[0]]])
            better = self.best_of(trials[self.distances(trials).sum(axis=1) < gaps.sum() - 1e-12])
            if not len(better):
                return row
            row = better[0]

    @staticmethod
    def _moved(row: np.ndarray, moves: list[tuple[int, float]]) -> np.ndarray:
        rows = np.tile(row, (len(moves), 1))
        rows[np.arange(len(moves)), [column for column, _ in moves]] = [value for _, value in moves]
        return rows

    def _stops(self, column: int) -> list[float]:
        """The values of an input worth trying: on each threshold, just past it, and the ends of its range."""
        if column in self.inputs.seen:
            return self.inputs.seen[column].tolist()
        known = self.known[:, column]
        whole = bool(np.all(np.nan_to_num(known) % 1 == 0))
        step = 1.0 if whole else 10.0 ** math.floor(math.log10(self.widths[column]) - 2)
        stops = {self.inputs.least[column], self.inputs.most[column]}
        name, settings = self.inputs.names[column], self.inputs.settings
        limits = []
        for page in self.model.decisions.values():
            margins = page.margins(self.model.promises.get(page.name))
            premises = [*(rule.conditions for rule in page.base.rules), *margins.values()]
            for condition in (each for premise in premises for each in premise):
                if condition.attribute == name:
                    limits.append(float(condition.value))
                elif (against := settings.against_usual(condition.attribute)) and against[0] == name:
                    usual = self.start[self.inputs.names.index(settings.feature_of(name, "usual"))]
                    limit = float(condition.value)
                    limits.append(usual * limit if against[1] else usual + limit)
        stops |= set() if whole else {limit for limit in limits if limit == float(f"{limit:.8g}")}
        if any(name in settings.sources_of(quantity) for quantity in self.inputs.quantities):
            # Where a formula crosses its limit depends on the other inputs, so the whole range is tried.
            limits += np.linspace(self.inputs.least[column], self.inputs.most[column], _GRID).tolist()
        for limit in filter(math.isfinite, limits):
            stops |= {float(f"{(round(limit / step) + shift) * step:.12g}") for shift in (-1, 0, 1)}
        return sorted(float(stop) for stop in stops if math.isfinite(stop))


def influences(model: Model, cycle: InputValues) -> dict[str, list[str]]:
    """By target, a line for each input that moved one cycle's prediction, the largest first.

    As in `+0.008 mm from Fn 161 N (usually 62 N)`.
    """
    settings, values = model.settings, model.inputs.with_quantities(cycle.values)

    def shown(name: str, value: float | str | None) -> str:
        if value is None or isinstance(value, str):
            return value or "missing"
        return f"{brief(value)} {settings.unit(name)}".rstrip()

    lines: dict[str, list[str]] = {}
    for predictor in model.predictors:
        explanations = predictor.ensemble.explain(predictor.encoded(values)[0])
        for target, explanation in zip(predictor.targets, explanations, strict=True):
            lines[target] = [
                f"{'+' if each.effect > 0 else ''}{shown(target, float(f'{each.effect:.2g}'))} from "
                f"{each.input} {shown(each.input, each.value)} (usually {shown(each.input, each.usual)})"
                for each in explanation.effects
            ]
    return lines
