"""The figures of some diagnosed cycles, from what was measured on them afterwards.

Counts are of the measured cycles. Estimates are for all cycles, though a lab measures flagged parts more often
than passed ones: each measured part stands for its share of the cycles that got its verdict (Begg and Greenes's
correction for verification bias).
"""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from features.recordings import CYCLE
from knowledge.analysis.evaluation.figures import ClassFigures, TargetFigures, verdict_counts
from knowledge.analysis.scoring.measurements import context_columns
from knowledge.base.errors import InputError
from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS, Verdict
from knowledge.data.cases import Cases
from knowledge.data.labels import label_codes, rows_by_name
from knowledge.data.tally import TAILS, UNKNOWN, Estimate, Tally, effective_count, share
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings

SCHEME = "measured after the verdict"
_DRAWS = 20_000
_MOST_UNSEEN = 0.2
"""No value is given if the verdicts without any measurement hold more than this share of the cycles."""


@dataclass(eq=False)
class JudgedCycles:
    """Cycles in the order in which they were diagnosed, with what was measured on them."""

    rows: pd.DataFrame
    """Their diagnoses."""
    truth: Snapshot
    """Their outcomes as its cases, under the classes and tolerances by which they are scored."""
    groups: np.ndarray | None = None
    """A code for each cycle's group, if the study has groups."""
    groups_are_guessed: bool = False
    """Whether no file names the groups, so that runs of cycles as long as a usual group stand in for them."""

    def __post_init__(self) -> None:
        self.settings, self.ids = self.truth.settings, self.truth.cases.ids
        self.given, self.deserved = pd.Index(VERDICTS).get_indexer(self.rows["verdict"]), self.truth.deserved
        self.measured = self.deserved != UNKNOWN

    @classmethod
    def of(cls, rows: pd.DataFrame, measured: pd.DataFrame, standard: Snapshot) -> "JudgedCycles":
        """`measured` is indexed by position in `rows`. `standard` is the version that says what is good."""
        # A correction is about a learning cycle, whose row number a new cycle may share.
        settings = standard.settings.model_copy(update={"corrections": ()})
        context = context_columns(settings)
        # An older version may lack a decision or a target. A lacking time or group may be in the lab's file.
        lacking = [name for name in settings.output_columns() if name not in (*rows, *context)]
        rows = rows.assign(**dict.fromkeys(lacking, np.nan))
        frame = measured[[*settings.outcomes, *context]].reindex(range(len(rows)))
        frame = frame.fillna({name: "" for name in frame if frame[name].dtype != float})
        for name in rows.columns.intersection([*context, *settings.tolerance_columns]):
            frame[name] = rows[name].to_numpy()
        cases = Cases(rows[CYCLE].to_numpy(object), frame, standard.cases.facts)
        cycles = cls(rows, Snapshot(settings, standard.settings_text, cases))
        if (learned := standard.cases.groups(settings)) is None:
            return cycles
        names = frame[cycles.measured].filter([*settings.data.group, settings.data.life])
        if (names.notna() & (names != "")).any(axis=None):
            return replace(cycles, groups=cases.groups(settings))
        usual_size = int(np.median(np.unique(learned, return_counts=True)[1]))
        return replace(cycles, groups=np.arange(len(rows)) // usual_size, groups_are_guessed=True)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def measured_groups(self) -> int | None:
        """How many groups have a measured cycle; None in a study without groups."""
        return None if self.groups is None else len(np.unique(self.groups[self.measured]))

    def given_ranks(self, decision: str) -> np.ndarray:
        """The class that each cycle was given, from 0 (the worst); -1 where it got none."""
        codes = label_codes(self.rows[decision].to_numpy(object), self.settings.decisions[decision].classes)
        return np.where(codes >= 0, codes, -1).astype(int)

    def findings(self, row: int) -> dict[str, str | float]:
        """What was measured on one cycle, by column."""
        values = self.truth.cases.frame[self.settings.outcomes].iloc[row]
        return values.dropna().loc[lambda cells: cells != ""].to_dict()

    def take(self, rows: np.ndarray) -> "JudgedCycles":
        """The cycles at some positions."""
        truth = replace(self.truth, cases=self.truth.cases.take(rows))
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, rows=self.rows.iloc[rows], truth=truth, groups=groups)

    def split_by(self, columns: list[str]) -> dict[str, "JudgedCycles"]:
        """The cycles of each value of some columns, such as the part number, of which any is measured."""
        parts = rows_by_name(self.truth.cases.frame[columns]).items()
        return {name: self.take(rows) for name, rows in parts if self.measured[rows].any()}

    def in_time_order(self) -> "JudgedCycles":
        """The cycles as they ran, if their verdicts have the times. A file may list one machine after another."""
        if self.settings.data.time in self.rows:
            with suppress(InputError):
                return self.take(self.truth.cases.order(self.settings))
        return self


class Sampling:
    """Which cycles were measured, and for how many each of them stands."""

    def __init__(self, rows: pd.DataFrame, measured: np.ndarray, groups: np.ndarray | None = None) -> None:
        """Each verdict of each version in `rows` is a stratum, whose measured cycles count as a random sample."""
        self.measured, self._groups = measured, np.arange(len(rows)) if groups is None else groups
        self.strata = rows.groupby(["version", "verdict"]).ngroup().to_numpy()
        # A version of which nothing was measured is not spoken of.
        versions = rows["version"].to_numpy()
        self.sizes = self._by_stratum(np.isin(versions, versions[measured]))
        self.samples = self._by_stratum(measured)

    def verdict_share(self, given: np.ndarray, among: np.ndarray) -> Estimate:
        """Of the cycles like the measured ones in `among`, the share with the verdict that `given` marks.

        Where some cycles are not measured, the interval joins an exact one for each stratum (a melded interval).
        """
        if (self.sizes == self.samples).all():
            return self.share(given, among)
        found, inside = self._by_stratum(among & self.measured), self._by_stratum(given) > 0
        expected = self.sizes * found / np.maximum(self.samples, 1)
        unseen = self.sizes * (self.samples == 0)
        known = not unseen[inside].any() and unseen.sum() <= _MOST_UNSEEN * self.sizes.sum()
        random = np.random.default_rng(0)
        # What a cycle is worth: under 1 where those of a group repeat each other.
        rows = among & self.measured if found.any() else self.measured
        worth = effective_count((given & among)[rows], self._groups[rows]) / max(rows.sum(), 1)
        hits, misses = worth * found, worth * (self.samples - found)
        # How many cycles get each verdict is a matter of chance too.
        counted = np.where(self.sizes > 0, worth * self.sizes + 1, 0)
        sizes = random.standard_gamma(counted, (_DRAWS, len(counted)))
        fewest = sizes * _beta_draws(random, hits, misses + 1)
        most = sizes * _beta_draws(random, hits + 1, misses)
        # A verdict that no cycle got could still be given to the next.
        one_more = random.standard_gamma(1, _DRAWS)
        most_inside, most_outside = (
            most[:, side].sum(axis=1) if self.sizes[side].any() else one_more for side in (inside, ~inside)
        )
        low = _part_of_whole(fewest[:, inside].sum(axis=1), most_outside, empty=0)
        high = _part_of_whole(most_inside, fewest[:, ~inside].sum(axis=1), empty=1)
        return Estimate(
            float(expected[inside].sum() / expected.sum()) if known and expected.any() else None,
            float(np.quantile(low, TAILS[0])),
            float(np.quantile(high, TAILS[1])),
        )

    def share(self, holds: np.ndarray, among: np.ndarray) -> Estimate:
        """Of the cycles like the measured ones in `among`, the share for which something holds."""
        rows = among & self.measured
        return share(holds[rows], self._groups[rows], self.weights(rows))

    def mean(self, values: np.ndarray) -> Estimate | None:
        """For all cycles, the mean of a value that each measured one has; None for fewer than two values."""
        values, weights = values[self.measured], self.weights(self.measured)
        if len(values) < 2:
            return None
        value = float(np.average(values, weights=weights))
        freedom = max(effective_count(values, self._groups[self.measured], weights) - 1, 1)
        spread = np.sqrt(np.average((values - value) ** 2, weights=weights) / freedom)
        margin = float(stdtrit(freedom, TAILS[1]) * spread)
        return Estimate(value, value - margin, value + margin)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """For how many cycles each of some measured ones stands."""
        return self.sizes[self.strata[rows]] / self.samples[self.strata[rows]]

    def _by_stratum(self, marked: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, weights=marked)


def _beta_draws(random: np.random.Generator, hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Draws × strata. Unlike `Generator.beta`, this takes a count of 0, which gives 0 or 1 for certain."""
    shape = (_DRAWS, len(hits))
    return _part_of_whole(random.standard_gamma(hits, shape), random.standard_gamma(misses, shape), empty=0)


def _part_of_whole(part: np.ndarray, rest: np.ndarray, empty: float) -> np.ndarray:
    return np.divide(part, part + rest, out=np.full(part.shape, float(empty)), where=part + rest > 0)


@dataclass(frozen=True)
class Escapes:
    """The cycles that one decision or target shows to be bad, and those of them that were passed as ok."""

    bad: int
    passed: int
    rate: Estimate
    """The share of the bad cycles that pass."""
    among_passed: Estimate
    """The share of the passed cycles that are bad: what the customer gets."""
    asked: float
    """The escape rate that the version was to keep."""
    promised: float | None
    """What it could promise, which is more where it knew few bad cycles. None if it made no promise."""

    def as_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "bad_cycles": self.bad,
            "bad_passed_as_ok": self.passed,
            "escape_share": self.rate.value,
            "escape_interval": [self.rate.low, self.rate.high],
            "escape_rate": self.asked,
            "estimated_bad_among_passed": asdict(self.among_passed),
            "promised_escape_rate": self.promised,
        }


class TargetScore(TargetFigures):
    """A target's predictions against its measurements, with estimates for all cycles."""

    def __init__(self, cycles: JudgedCycles, name: str, forecast: np.ndarray) -> None:
        super().__init__(cycles.truth, name, SCHEME, forecast)
        sampling = Sampling(cycles.rows, self.known, cycles.groups)
        (predicted, low, high, _), measured = forecast, cycles.truth.cases.column(name)
        self.errors, self.covered = predicted - measured, (low <= measured) & (measured <= high)
        self.bias, self.estimated_bias = float(self.errors[self.known].mean()), sampling.mean(self.errors)
        self.estimated_coverage = sampling.share(self.covered, self.known)

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "bias": self.bias,
            "estimated_bias": self.estimated_bias and asdict(self.estimated_bias),
            "estimated_coverage": asdict(self.estimated_coverage),
        }


class Scorecard:
    """How the verdicts on some cycles did, against the promises of a version."""

    def __init__(self, cycles: JudgedCycles, version: Snapshot) -> None:
        self.cycles, self.version, self.measured = cycles, version, int(cycles.measured.sum())
        self.tally = Tally(cycles.given, cycles.deserved)
        self.decisions = {
            name: ClassFigures(problem, SCHEME, problem.rows, cycles.given_ranks(name)[problem.rows])
            for name, problem in cycles.truth.problems.items()
            if len(problem.rows)
        }
        self.targets: dict[str, TargetScore] = {}
        for name in (name for name in cycles.settings.targets if name in version.settings.targets):
            predicted = cycles.rows[[name, f"{name}_low", f"{name}_high"]].to_numpy(float).T
            usual = np.nanmedian(version.cases.column(name) - version.cases.middles(version.settings, name))
            forecast = np.vstack([predicted, usual + cycles.truth.cases.middles(cycles.settings, name)])
            if np.isfinite(forecast + cycles.truth.cases.column(name)).all(axis=0).any():
                self.targets[name] = TargetScore(cycles, name, forecast)
        by_name = cycles.truth.deserved_by_name
        self._deserved = {n: by_name[n] for n in can_stop(cycles.settings) if (by_name[n] != UNKNOWN).any()}

    @cached_property
    def escapes(self) -> Escapes:
        """The cycles that are bad for any reason. The loosest of the promises applies to them."""
        return self._escapes(self.cycles.deserved, list(self._deserved))

    @cached_property
    def escapes_by_name(self) -> dict[str, Escapes]:
        """The same for each measured decision and target that can stop a cycle."""
        return {name: self._escapes(deserved, [name]) for name, deserved in self._deserved.items()}

    def _escapes(self, deserved: np.ndarray, names: list[str]) -> Escapes:
        promises = [self.version.promises[name] for name in names if name in self.version.promises]
        asked = max((each.rate for each in promises), default=self.version.settings.verdict.escape_rate)
        promised = max((max(each.rate, each.escapes) for each in promises), default=None)
        bad, passed = deserved == STOP, self.cycles.given == OK
        # A lab need not measure every outcome of a part, so each outcome is a sample of its own.
        sampling = Sampling(self.cycles.rows, deserved != UNKNOWN, self.cycles.groups)
        rate, among_passed = sampling.verdict_share(passed, bad), sampling.share(bad, passed)
        return Escapes(int(bad.sum()), int((bad & passed).sum()), rate, among_passed, asked, promised)

    def good_given(self, level: int) -> Estimate:
        """The share of the good cycles that got the verdict of this level."""
        cycles = self.cycles
        sampling = Sampling(cycles.rows, cycles.measured, cycles.groups)
        return sampling.verdict_share(cycles.given == level, cycles.deserved == OK)

    def as_dict(self) -> dict[str, Any]:
        """For JSON, with the keys of an evaluation wherever they apply."""
        cycles, escapes = self.cycles, {name: each.as_dict() for name, each in self.escapes_by_name.items()}
        tally = Tally(cycles.given[cycles.measured], cycles.deserved[cycles.measured])
        return {
            "decisions": {name: f.as_dict() | escapes.get(name, {}) for name, f in self.decisions.items()},
            "targets": {name: f.as_dict() | escapes.get(name, {}) for name, f in self.targets.items()},
            "verdict": {
                "scheme": SCHEME,
                **verdict_counts(tally, cycles.rows["cause"][cycles.measured & (cycles.given == CHECK)]),
                **self.escapes.as_dict(),
                "check_share": tally.check_share if self.measured else None,
                "diagnosed": self.tally.given,
                "estimated_false_stop_rate": asdict(self.good_given(STOP)),
                "estimated_good_checked": asdict(self.good_given(CHECK)),
            },
        }


def can_stop(settings: Settings) -> list[str]:
    """The decisions with a stop class, and the targets with a tolerance."""
    return [
        *(name for name, decision in settings.decisions.items() if Verdict.STOP in decision.verdicts),
        *(name for name, target in settings.targets.items() if target.has_tolerance),
    ]
