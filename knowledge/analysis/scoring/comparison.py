"""Two versions on the same measured cycles: which does better, and whether that could be luck."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from knowledge.analysis.scoring.scorecard import Scorecard
from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.base.wording import count, percent, some

SIGNIFICANCE = 0.05
ESCAPES = "bad cycles passed as ok"
_MEAN_ERROR = "mean error of "
_LEAST_PASSED = 0.25
"""Of the good cycles. A version that passes fewer has few escapes without being of use."""
_FEWEST_GROUPS = 6
"""Even if each of five groups favours one version, that happens by luck once in 16 times."""
_SHUFFLES = 10_000
_MOST_UNITS = 500


@dataclass(frozen=True)
class ComparedMeasure:
    """One measure of both versions. Less is better."""

    measure: str
    cycles: int
    first: float
    second: float
    is_count: bool
    """Whether the figures count cycles. Else they are mean errors."""
    luck: float
    """The chance of a difference as large between two equally good versions."""
    better: int | None
    """The number of the version that does better, if luck is ruled out."""


class Comparison:
    """Two scorecards of the same cycles. `left_out` counts further ones, which a version learned from."""

    def __init__(self, first: Scorecard, second: Scorecard, left_out: int, remarks: list[str]) -> None:
        self.first, self.second, self.left_out, self.remarks = first, second, left_out, remarks
        self.numbers = first.version.number, second.version.number
        self.differences = self._differences()
        self.better = self._better()
        self.changed = self._changed()

    def _differences(self) -> list[ComparedMeasure]:
        """The measures, escapes first. The more others there are, the larger a difference in one must be."""
        cycles, losses = self.second.cycles, [_losses(self.first), _losses(self.second)]
        known = {measure: ~np.isnan(losses[0][measure] + losses[1][measure]) for measure in losses[0]}
        known = {measure: rows for measure, rows in known.items() if rows.any()}
        units = np.arange(len(cycles)) if cycles.groups is None else cycles.groups
        differences = []
        for measure, rows in known.items():
            first, second = (each[measure][rows] for each in losses)
            luck = _luck(second - first, units[rows])
            if measure != ESCAPES:
                luck = min(luck * len(known.keys() - {ESCAPES}), 1)
            better = self.numbers[int(second.sum() < first.sum())] if luck < SIGNIFICANCE else None
            is_count = not measure.startswith(_MEAN_ERROR)
            old, new = (float(loss.sum() if is_count else loss.mean()) for loss in (first, second))
            differences.append(ComparedMeasure(measure, len(first), old, new, is_count, luck, better))
        return differences

    def _better(self) -> int | None:
        """The version that alone is clearly better in some measure, or that wins a trade of escapes."""
        clear = [each for each in self.differences if each.better is not None]
        winners = {each.better for each in clear}
        if len(winners) < 2:
            return next(iter(winners), None)
        if clear[0].measure != ESCAPES:
            return None
        safer, laxer = sorted((self.first, self.second), key=lambda card: card.escapes.passed)
        if laxer.escapes.passed <= laxer.escapes.asked * laxer.escapes.bad:
            # Both keep the escape rate, so the other measures decide.
            return laxer.version.number if all(each.better != clear[0].better for each in clear[1:]) else None
        return safer.version.number if safer.tally.table[OK, OK] >= _LEAST_PASSED * safer.tally.good else None

    @property
    def conclusion(self) -> list[str]:
        """Which version is better, and then why, in sentences."""
        if not self.differences:
            return ["None of these cycles is measured, so neither version can be called better."]
        wins = {n: [each.measure for each in self.differences if each.better == n] for n in self.numbers}
        if self.better is not None:
            sentences = [f"Version {self.better} is better, by more than luck explains."]
        elif any(wins.values()):
            sentences = ["Neither version is better throughout."]
        elif all(each.first == each.second for each in self.differences):
            sentences = ["Both versions do equally well on these cycles."]
        else:
            sentences = ["Neither version is clearly better: the differences could be luck."]
        sentences += [f"Version {n} clearly does better in: {some(won)}." for n, won in wins.items() if won]
        groups, escapes = self.second.cycles.measured_groups, self.differences[0]
        if groups and groups < _FEWEST_GROUPS:
            sentences.append(
                f"The measured parts come from {count(groups, 'group')}, such as wheels or lots. "
                f"It takes at least {_FEWEST_GROUPS} to show that a version is better."
            )
        if escapes.measure != ESCAPES and self.second.escapes_by_name:
            sentences.append("None of these cycles is bad, so they say nothing about escapes.")
        if escapes.measure == ESCAPES and escapes.better is None and escapes.first != escapes.second:
            more = count(round(abs(escapes.second - escapes.first)), "more bad cycle")
            laxer = self.numbers[escapes.second > escapes.first]
            sentences.append(f"Version {laxer} passes {more} as ok, which could be luck.")
        for card in (self.first, self.second):
            if card.escapes.rate.low > card.escapes.asked:
                rate = percent(card.escapes.asked)
                sentences.append(f"Version {card.version.number} clearly misses its escape rate of {rate}.")
        return sentences

    def _changed(self) -> list[dict[str, str | None]]:
        """The cycles whose verdict changes: new escapes first, then mended ones, then other measured cycles."""
        cycles, before = self.second.cycles, self.first.cycles.given
        rows, bad = np.flatnonzero(before != cycles.given), cycles.deserved == STOP
        urgency = np.select([bad & (cycles.given == OK), bad & (before == OK), cycles.measured], [0, 1, 2], 3)
        reasons = cycles.rows["reason"].to_numpy()
        return [
            {
                "cycle": cycles.ids[row],
                "first": VERDICTS[before[row]],
                "second": VERDICTS[cycles.given[row]],
                "deserved": VERDICTS[cycles.deserved[row]] if cycles.measured[row] else None,
                "reason": reasons[row].partition(": ")[2],
            }
            for row in rows[np.argsort(urgency[rows], kind="stable")]
        ]

    def as_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "simulated": self.second.cycles.settings.simulated,
            "cycles": len(self.second.cycles),
            "measured": self.second.measured,
            "left_out": self.left_out,
            "better": self.better,
            "conclusion": self.conclusion,
            "differences": [asdict(each) for each in self.differences],
            "first": {"version": self.numbers[0], **self.first.as_dict()},
            "second": {"version": self.numbers[1], **self.second.as_dict()},
            "changed": self.changed,
            "remarks": self.remarks,
        }


def _losses(card: Scorecard) -> dict[str, np.ndarray]:
    """By measure: each cycle's loss, which is NaN where the measure doesn't apply."""
    cycles = card.cycles
    bad, good = cycles.deserved == STOP, cycles.deserved == OK
    losses = {
        ESCAPES: np.where(bad, cycles.given == OK, np.nan),
        "good cycles stopped": np.where(good, cycles.given == STOP, np.nan),
        "good cycles not passed": np.where(good, cycles.given != OK, np.nan),
    }
    for name, problem in cycles.truth.problems.items():
        counts = (problem.all_ranks >= 0) & (name in card.version.settings.decisions)
        is_wrong = cycles.given_ranks(name) != problem.all_ranks
        losses[f"wrong class of {name}"] = np.where(counts, is_wrong, np.nan)
    for name in cycles.settings.targets:
        losses[_MEAN_ERROR + name] = np.abs(cycles.rows[name].to_numpy() - cycles.truth.cases.column(name))
    return losses


def _luck(changes: np.ndarray, units: np.ndarray) -> float:
    """A two-sided permutation test: were the versions alike, each unit's change could have either sign."""
    totals = pd.Series(changes).groupby(units).sum().to_numpy()
    totals = totals[totals != 0]
    if len(totals) > _MOST_UNITS:
        # The sum of so many signed terms is as good as normal.
        return float(2 * ndtr(-abs(totals.sum()) / np.linalg.norm(totals)))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SHUFFLES, len(totals)))
    as_large = np.abs(signs @ totals) >= abs(totals.sum()) * (1 - 1e-9)
    return float((as_large.sum() + 1) / (_SHUFFLES + 1))
