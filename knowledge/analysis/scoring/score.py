"""A whole score: all cycles together, each version, machine, period and rule, and what to do about it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.tables import Table
from features.tables.times import DAY, read_times
from knowledge.analysis.evaluation.checks import OTHERWISE, possible_leaks
from knowledge.analysis.scoring.capability import Capability, capabilities
from knowledge.analysis.scoring.measurements import CycleFinder, read_measurements
from knowledge.analysis.scoring.scorecard import Escapes, JudgedCycles, Sampling, Scorecard, can_stop
from knowledge.analysis.scoring.verdict_files import verdict_rows
from knowledge.base.errors import InputError
from knowledge.base.verdict import ERROR, OK, STOP
from knowledge.base.wording import brief, count, percent, some
from knowledge.data.tally import LEVEL, UNKNOWN, Estimate
from knowledge.learning.applied_rules import AppliedRules
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.printing import rule_text
from knowledge.settings.sections import UNCLASSIFIED

_MOST_PERIODS = 8
_SAME_OUTCOMES = 0.95
_MEASURED_IN_A_PERIOD = 20
_SLACK = 2
"""A promise counts as kept once twice its rate is ruled out. To rule out the rate itself would never end."""
_CLEAN = 0.01
"""A line that makes no bad parts can't show an escape rate. It shows that at most this share is bad."""
_FEWEST = 30
_FLAGS_SLACK = 0.2
_COVERAGE_SLACK = 0.05
_BIAS_THAT_MATTERS = 0.5  # of the RMSE
_FLATTERY = 0.1
"""A rule's confidence is measured on the cycles that it was fitted to, so it may fall this much."""


class NothingMeasuredError(InputError):
    """None of the cycles has a measurement yet."""


@dataclass(frozen=True)
class ScoreAdvice:
    """One action, and the sentences that lead to it."""

    version: int
    action: Literal["keep", "measure more", "learn again"]
    reasons: list[str]


@dataclass(frozen=True)
class RuleScore:
    """One rule of one version."""

    version: int
    decision: str
    rule: str
    text: str
    fired: int
    measured: int
    right: int
    estimated_confidence: Estimate
    learned_confidence: float
    falls: bool
    """Whether it is right less often than in learning, by more than luck explains."""


@dataclass(frozen=True, eq=False)
class Score:
    """How the verdicts did. At least one of the cycles is measured."""

    cycles: JudgedCycles
    versions: Mapping[int, Snapshot]
    """Those that gave the verdicts. The newest says which classes and tolerances count."""
    without_verdict: list[str]
    """The ids of the measurements that fit no diagnosed cycle."""
    file_remarks: list[str]

    @classmethod
    def of(cls, verdicts: Table, measurements: Sequence[Table], versions: Mapping[int, Snapshot]) -> "Score":
        """Join a table of verdicts with tables of ids and outcomes."""
        standard = versions[max(versions)]
        settings = standard.settings
        rows, remarks = verdict_rows(verdicts, settings, standard.number)
        measured = read_measurements(measurements, settings, CycleFinder(rows[CYCLE], settings, rows))
        cycles = JudgedCycles.of(rows, measured.frame, standard)
        if cycles.measured.any():
            return cls(cycles, versions, measured.without_cycle, [*remarks, *measured.remarks])
        sources = some(table.source for table in measurements)
        if not measured.without_cycle:
            raise NothingMeasuredError(f"{sources} has no value of {some(settings.outcomes)} yet")
        raise InputError(
            f"no id in {sources} ({some(measured.without_cycle, 3)}) is that of a cycle in "
            f"{verdicts.source} ({some(cycles.ids, 3)}). Check that files and days belong together."
        )

    @cached_property
    def overall(self) -> Scorecard:
        """All cycles together."""
        return Scorecard(self.cycles, self.versions[max(self.versions)])

    @cached_property
    def by_version(self) -> dict[int, Scorecard]:
        """Each version's own cycles, the oldest version first."""
        if len(self.versions) == 1:
            return dict.fromkeys(self.versions, self.overall)
        parts = self.cycles.rows.groupby("version").indices
        return {int(n): Scorecard(self.cycles.take(rows), self.versions[n]) for n, rows in parts.items()}

    @cached_property
    def per(self) -> dict[str, dict[str, Scorecard]]:
        """By `per` column: the figures of each machine or part number, the worst first."""

        def badness(item: tuple[str, Scorecard]) -> tuple[float, ...]:
            rate = item[1].escapes.rate
            return rate.low, rate.value or 0, 1 - (item[1].good_given(OK).value or 0)

        cards = {}
        for column in self.cycles.settings.data.per:
            parts = self.cycles.split_by([column]).items()
            own = [(name, Scorecard(cycles, self.overall.version)) for name, cycles in parts]
            cards[column] = dict(sorted(own, key=badness, reverse=True))
        return cards

    @cached_property
    def capabilities(self) -> list[Capability]:
        """The control chart and the indices of each measured size and part number, the least capable first."""
        return capabilities(self.cycles.in_time_order())

    @cached_property
    def periods(self) -> list[tuple[str, str, Scorecard]]:
        """Stretches with equally many measured cycles, each with the time or id of its first and last."""
        cycles = self.cycles.in_time_order()
        measured = np.flatnonzero(cycles.measured)
        number = min(len(measured) // _MEASURED_IN_A_PERIOD, _MOST_PERIODS)
        if number < 2:
            return []
        starts = [part[0] for part in np.array_split(measured, number)[1:]]
        names, time = cycles.ids, cycles.settings.data.time
        if time in cycles.rows:
            names = cycles.rows[time].astype(str).str[:16].str.replace("T", " ").to_numpy()
        return [
            (names[rows[0]], names[rows[-1]], Scorecard(cycles.take(rows), self.overall.version))
            for rows in np.split(np.arange(len(cycles)), starts)
        ]

    @cached_property
    def rules(self) -> list[RuleScore]:
        """The record of each rule that fired, the newest version first."""
        return [score for card in reversed(self.by_version.values()) for score in _rule_scores(card)]

    @property
    def escaped(self) -> list[dict[str, Any]]:
        """The bad cycles that were passed as ok, in order. They have their time, since part numbers may restart."""
        cycles, versions = self.cycles, self.cycles.rows["version"].tolist()
        times = list(map(str, cycles.rows.get(cycles.settings.data.time, [""] * len(cycles))))
        return [
            {"cycle": cycles.ids[k], "version": versions[k], "measured": cycles.findings(k), "time": times[k]}
            for k in np.flatnonzero((cycles.deserved == STOP) & (cycles.given == OK)).tolist()
        ]

    @property
    def without_measurement(self) -> list[str]:
        """The ids of the diagnosed cycles that were not measured."""
        return self.cycles.ids[~self.cycles.measured].tolist()

    @cached_property
    def advice(self) -> ScoreAdvice:
        """What to do about the newest version of which any cycle was measured."""
        card = next(card for card in reversed(self.by_version.values()) if card.measured)
        number = card.version.number
        if faults := list(_faults(card)):
            return ScoreAdvice(number, "learn again", faults)
        if 2 * _learned_from(card) > card.measured:
            reason = "The version learned from most of these cycles. Measure newer ones."
            return ScoreAdvice(number, "measure more", [reason])
        if gaps := list(_gaps(card)):
            if card.tally.table[UNKNOWN, OK]:
                gaps.append("Include passed parts, picked at random, as `measure` does.")
            return ScoreAdvice(number, "measure more", gaps)
        return ScoreAdvice(number, "keep", list(_assurances(card)))

    @property
    def remarks(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        remarks, standard = [*self.file_remarks, *self._gaps_in_files()], self.overall.version
        for number, card in self.by_version.items():
            if learned := _learned_from(card):
                remarks.append(
                    f"Version {number} learned from {count(learned, 'measured cycle')} of these, "
                    "so it looks better here than it will on new ones."
                )
            if _standards(card.version) != _standards(standard):
                remarks.append(
                    f"Version {number} had other classes or tolerances. "
                    f"It is scored by those of version {standard.number}."
                )
        return [*remarks, *possible_leaks(standard)]

    def _gaps_in_files(self) -> Iterator[str]:
        """A column under another heading would otherwise drop out of the figures unnoticed."""
        cycles, settings = self.cycles, self.cycles.settings
        for name, deserved in cycles.truth.deserved_by_name.items():
            if not (deserved >= 0).any():
                column = settings.decisions[name].column if name in settings.decisions else name
                yield f"The measurements have no value of `{column}`, so the figures leave {name} out."
            elif name in settings.targets and name not in self.overall.targets:
                yield f"The verdicts lack `{name}`, `{name}_low` or `{name}_high`, so its predictions are not scored."
        for name in (name for name, target in settings.targets.items() if target.has_tolerance):
            has_no_limit = np.isinf(cycles.truth.cases.tolerance(settings, name)).all(axis=0)
            if len(ids := cycles.ids[has_no_limit & np.isfinite(cycles.truth.cases.column(name))]):
                yield (
                    f"{name} has no tolerance for {count(len(ids), 'measured part')} ({some(ids, 3)}), "
                    "so any size counts as good there."
                )
        for name in settings.decisions:
            unknown = set(cycles.rows[name][cycles.given_ranks(name) < 0]) - {"", UNCLASSIFIED}
            if unknown:
                yield f"In the verdicts, {some(sorted(unknown), 3)} is no class of {name}, and counts as unclassified."
        if cycles.groups_are_guessed:
            yield (
                f"No file has {some(f'`{name}`' for name in settings.data.group or [settings.data.life])}, so "
                "runs of consecutive cycles are taken as the groups. Add that column to the measurements."
            )

    def as_dict(self) -> dict[str, Any]:
        """For JSON, with the keys of an evaluation wherever they apply."""
        return {
            "version": self.overall.version.number,
            "simulated": self.cycles.settings.simulated,
            "interval_level": LEVEL,
            **self.overall.as_dict(),
            "rules": [asdict(score) for score in self.rules],
            "by_version": {str(number): card.as_dict() for number, card in self.by_version.items()},
            "per": {
                column: {name: card.as_dict() for name, card in cards.items()}
                for column, cards in self.per.items()
            },
            "capability": [each.as_dict() for each in self.capabilities],
            "over_time": [{"first": a, "last": b, **card.as_dict()} for a, b, card in self.periods],
            "escaped": self.escaped,
            "without_verdict": self.without_verdict,
            "without_measurement": self.without_measurement,
            "remarks": self.remarks,
            "advice": asdict(self.advice),
        }


def _learned_from(card: Scorecard) -> int:
    """How many of the measured cycles the version learned from, as far as ids tell."""
    version, cycles = card.version, card.cycles
    if not version.settings.id_column:
        return 0
    deserved = version.deserved
    learned = version.cases.take(np.flatnonzero(deserved >= 0))
    measured = cycles.truth.cases.take(np.flatnonzero(cycles.measured))
    finder = CycleFinder(learned.ids, version.settings, learned.frame)
    places = finder.places(list(measured.ids), measured.frame)
    rows, time = np.flatnonzero(places >= 0), version.settings.data.time
    # Part numbers may restart, so the time must be the same too; without a time, the outcomes must be.
    if time and time in cycles.rows:
        then, now = (read_times(cases.frame[time].to_numpy()) for cases in (learned, measured))
        return int((np.abs(then[places[rows]] - now[rows]) < DAY / 2).sum())
    agree = deserved[deserved >= 0][places[rows]] == cycles.deserved[cycles.measured][rows]
    return len(rows) if agree.sum() >= _SAME_OUTCOMES * len(rows) else 0


def _standards(version: Snapshot) -> object:
    """All that says whether a measured cycle is good."""
    decisions, targets = version.settings.decisions, version.settings.targets
    return (
        {name: (each.classes, each.limits, each.verdicts) for name, each in decisions.items()},
        {name: (each.tolerance, each.by, each.tolerances) for name, each in targets.items()},
    )


def _rule_scores(card: Scorecard) -> list[RuleScore]:
    """The rules of the card's version that fired on its cycles, those that no longer hold first."""
    cycles, scores = card.cycles, []
    for name, problem in cycles.truth.problems.items():
        applied, classes = card.version.rules.get(name), problem.decision.classes
        if applied is None or applied.problem.decision.classes != classes:
            continue
        measured = problem.all_ranks >= 0
        sampling = Sampling(cycles.rows, measured, cycles.groups)
        # A plain page's last line counts as a rule: there, a bad cycle that escapes has fired no other.
        pattern_of_cycle, patterns = pd.factorize(cycles.rows[f"{name}_rules"].replace("", OTHERWISE))
        ids_of_pattern = [set(pattern.split()) for pattern in patterns]
        for rule, text, allowed, before in _lines(applied):
            fired = np.array([rule in ids for ids in ids_of_pattern])[pattern_of_cycle]
            fired &= cycles.given != ERROR
            if fired.any():
                right = measured & allowed[problem.all_ranks]
                now = sampling.share(right, fired)
                counts = int(fired.sum()), int((fired & measured).sum()), int((fired & right).sum())
                falls = bool(now.high < before - _FLATTERY)
                scores.append(RuleScore(card.version.number, name, rule, text, *counts, now, before, falls))
    return sorted(scores, key=lambda score: not score.falls)


def _lines(applied: AppliedRules) -> Iterator[tuple[str, str, np.ndarray, float]]:
    """For each line of a page: its id, its text, the classes that it allows, and its confidence in learning."""
    problem, otherwise = applied.problem, applied.book.otherwise
    classes = problem.decision.classes
    for entry in applied.book.active:
        text, confidence = rule_text(entry.rule, problem.vocabulary), applied.statistics[entry.id].confidence
        yield entry.id, text, entry.rule.union(len(classes)), confidence
    if otherwise is not None:
        allowed = np.arange(len(classes)) == otherwise
        right = allowed[applied.base.table.ranks[~applied.classification.fired.any(axis=1)]]
        text = f"{OTHERWISE} {problem.name} is {classes[otherwise]}"
        yield OTHERWISE, text, allowed, float(right.mean()) if len(right) else 0.0


def _faults(card: Scorecard) -> Iterator[str]:
    """What is clearly worse than the version promised."""
    for name, escapes in card.escapes_by_name.items():
        if escapes.rate.low > escapes.asked:
            yield (
                f"At least {percent(escapes.rate.low)} of the cycles with a bad {name} pass as ok, "
                f"where the escape rate is to be {percent(escapes.asked)}."
            )
    # A version that has lost its footing flags everything, and so has no escapes.
    price, held_back, settings = card.version.price, 1 - card.good_given(OK).high, card.cycles.settings
    if price is not None and held_back > price + _FLAGS_SLACK:
        yield f"At least {percent(held_back)} of the good cycles don't pass, where learning expected {percent(price)}."
    for name, target in card.targets.items():
        coverage, bias = target.estimated_coverage, target.estimated_bias
        if coverage.high < settings.verdict.interval - _COVERAGE_SLACK:
            yield (
                f"The {percent(settings.verdict.interval)} intervals of {name} cover only "
                f"{percent(coverage.value)} of the parts."
            )
        if bias and bias.value and max(bias.low, -bias.high) > _BIAS_THAT_MATTERS * target.figures.rmse:
            amount = f"{brief(abs(bias.value), 3)} {settings.unit(name)}".rstrip()
            yield f"{name} is predicted {amount} too {'high' if bias.value > 0 else 'low'} on average."


def _gaps(card: Scorecard) -> Iterator[str]:
    """What the measurements leave open."""
    if card.tally.ok and not card.tally.confusion[:, OK].any():
        yield "No passed part was measured, so an escape could not be seen."
        return
    unproven = {name: escapes for name, escapes in card.escapes_by_name.items() if not _is_kept(escapes)}
    if unproven and (groups := card.cycles.measured_groups) and groups < _FEWEST:
        yield (
            f"The measured parts come from {count(groups, 'group')}, such as wheels or lots, and the parts of "
            "one group are much alike. Measure parts of more groups."
        )
    if card.measured < _FEWEST:
        yield f"With {count(card.measured, 'measured part')}, only a gross fault would show."
    for name in can_stop(card.cycles.settings):
        if name not in card.escapes_by_name:
            yield f"{name} was not measured on any part."
    for name, escapes in unproven.items():
        if escapes.bad:
            yield (
                f"From {count(escapes.bad, 'part')} with a bad {name}, the escape rate may be anywhere from "
                f"{percent(escapes.rate.low)} to {percent(escapes.rate.high)}."
            )
        else:
            needed = math.ceil(math.log((1 - LEVEL) / 2) / math.log(1 - _CLEAN))
            yield (
                f"No part with a bad {name} was found. To show that under {percent(_CLEAN)} of the passed parts "
                f"are bad, measure about {needed} of them, from different wheels or lots."
            )


def _is_kept(escapes: Escapes) -> bool:
    if escapes.rate.high <= _SLACK * escapes.asked and (escapes.rate.value or 0) <= escapes.asked:
        return True
    return not escapes.passed and escapes.among_passed.high <= _CLEAN


def _assurances(card: Scorecard) -> Iterator[str]:
    for name, escapes in card.escapes_by_name.items():
        if escapes.rate.high <= _SLACK * escapes.asked:
            yield f"At most {percent(escapes.rate.high)} of the cycles with a bad {name} pass as ok."
        else:
            yield f"At most {percent(escapes.among_passed.high, 1)} of the passed cycles have a bad {name}."
    if card.targets:
        yield "The predictions show no clear bias, and their intervals hold."
    elif not card.escapes_by_name:
        yield "Nothing in this study can stop a cycle, so none can escape."
