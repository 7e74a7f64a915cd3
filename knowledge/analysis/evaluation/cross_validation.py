"""Cross-validating a study, with all of its learning done again in each fold; or one decision's rules alone."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import cycle, repeat
from typing import Any

import numpy as np
import pandas as pd

from drsa_expert.core.kinds import Kind
from drsa_expert.core.rulebase import RuleBase
from knowledge.analysis.evaluation.checks import caveats
from knowledge.analysis.evaluation.figures import (
    ClassFigures,
    Confusion,
    TargetFigures,
    life_figures,
    verdict_counts,
)
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet, within
from knowledge.base.verdict import CHECK, OK, STOP
from knowledge.data.labels import rows_by_name
from knowledge.data.tally import UNKNOWN, Tally, fair_weights, share
from knowledge.learning.applied_rules import values_of
from knowledge.learning.folds import FOLDS, Folds, folds_for, thorough_count
from knowledge.learning.induction import induce
from knowledge.learning.life_models import find_endings
from knowledge.learning.models import learn_models, require_enough_data
from knowledge.learning.prediction import is_trainable, measured_rows, predictor_inputs
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.pages import classify
from knowledge.policy.run import replay
from knowledge.rules.book import RuleBook

TRADE_OFF_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
_FORECAST = ("value", "low", "high", "median")
_MOST_FOLDS_THAT_CHOOSE = 10


class VerdictFigures:
    """The verdicts that held-out cycles got, against those that they deserved."""

    def __init__(self, snapshot: Snapshot, judged: pd.DataFrame) -> None:
        cases, rows, groups = snapshot.cases, judged.index.to_numpy(), _group_names(snapshot)
        deserved, given = judged["deserved"].to_numpy(), judged["given"].to_numpy()

        def worst_first(parts: dict[str, np.ndarray]) -> dict[str, Tally]:
            """Those with the most escapes, then those that hold back the largest share of good cycles."""
            tallies = [(name, Tally(given[own], deserved[own])) for name, own in parts.items()]
            tallies.sort(key=lambda each: (-each[1].bad_ok, -each[1].good_not_ok / max(each[1].good, 1)))
            return dict(tallies)

        self.tally = Tally(given, deserved)
        self.confusion = Confusion.of_verdicts(cases.ids[rows], deserved, given)
        self.causes_of_checks = judged["cause"].to_numpy()[given == CHECK]
        bad = rows[deserved == STOP]
        passed = given[deserved == STOP] == OK
        self.escapes = share(passed, None if groups is None else groups[bad], fair_weights(cases)[bad])
        self.trade_off = {rate: Tally(judged[f"given at {rate}"], deserved) for rate in TRADE_OFF_RATES}
        self.by_group = worst_first(
            {} if groups is None else judged.groupby(groups[rows], sort=False).indices
        )
        self.per = {
            column: worst_first(rows_by_name(cases.frame[[column]].iloc[rows]))
            for column in snapshot.settings.data.per
        }

    def as_dict(self) -> dict[str, Any]:
        """For `--json`."""
        return {
            **verdict_counts(self.tally, self.causes_of_checks),
            "escape_share": self.escapes.value,
            "escape_interval": [self.escapes.low, self.escapes.high],
            "trade_off": [{"escape_rate": rate, **tally.as_dict()} for rate, tally in self.trade_off.items()],
            "by_group": {name: tally.as_dict() for name, tally in self.by_group.items()},
            "per": {
                column: {name: tally.as_dict() for name, tally in tallies.items()}
                for column, tallies in self.per.items()
            },
        }


class Evaluation:
    """The held-out figures of each decision, each target, and the verdict that they give together."""

    def __init__(self, snapshot: Snapshot, scheme: str, judged: pd.DataFrame) -> None:
        """`judged` has the rows of `_judge` from all folds, and `scheme` says how those were formed."""
        settings, cases = snapshot.settings, snapshot.cases
        self.snapshot, self.scheme = snapshot, scheme
        self.verdict = VerdictFigures(snapshot, judged[judged["deserved"] != UNKNOWN])
        self.decisions: dict[str, ClassFigures] = {}
        for name, problem in snapshot.problems.items():
            given = judged.reindex(problem.rows, columns=[f"class of {name}"]).squeeze(axis=1).dropna()
            if len(given):
                rows, ranks = given.index.to_numpy(), given.to_numpy(int)
                self.decisions[name] = ClassFigures(problem, scheme, rows, ranks)
        self.targets: dict[str, TargetFigures] = {}
        for name in settings.targets:
            columns = [f"{part} of {name}" for part in _FORECAST]
            forecast = judged.reindex(range(len(cases)), columns=columns).to_numpy().T
            if np.isfinite(forecast[0] + cases.column(name)).any():
                self.targets[name] = TargetFigures(snapshot, name, scheme, forecast)
        self.lives = life_figures(find_endings(settings, cases), judged) if settings.data.life else None
        self.has_experts_rules = any(e.by_expert for book in snapshot.books.values() for e in book.active)
        self.caveats = self._caveats()
        """What flatters these figures, and what is not among them."""

    def _caveats(self) -> list[str]:
        settings, notes = self.snapshot.settings, list(caveats(self.snapshot))
        if self.has_experts_rules:
            notes.append(
                "Your own rules, locked ones too, could not be held out. If they were made from these cycles, "
                "the figures look better than they are."
            )
        notes += [
            f"`{name}` is measured in too few groups to be tested, so these figures leave it out. "
            "Measure it in another group."
            for name in (*settings.decisions, *settings.targets)
            if name not in self.decisions and name not in self.targets
        ]
        if settings.data.life and self.lives is None:
            notes.append(
                "The forecast of the cycles left was not tested: that takes more lives that ran to their end."
            )
        return notes

    def as_dict(self) -> dict[str, Any]:
        """For `--json`."""
        snapshot, rate = self.snapshot, self.snapshot.settings.verdict.escape_rate
        return {
            "version": snapshot.number or None,
            "simulated": snapshot.settings.simulated,
            "promise": snapshot.promise if snapshot.number else None,
            "experts_rules_in_every_fold": self.has_experts_rules,
            "caveats": self.caveats,
            "decisions": {name: figures.as_dict() for name, figures in self.decisions.items()},
            "targets": {name: figures.as_dict() for name, figures in self.targets.items()},
            "cycles_left": asdict(self.lives) if self.lives else None,
            "verdict": {"scheme": self.scheme, "escape_rate": rate, **self.verdict.as_dict()},
        }


def evaluate(snapshot: Snapshot, progress: Progress = quiet) -> Evaluation:
    """Cross-validate the way in which a version was learned. Each fold learns afresh.

    For example, `evaluate(Study("line-4").snapshot()).verdict.as_dict()["bad_passed_as_ok"]`.
    """
    require_enough_data(snapshot)
    # In a life, a cycle without an outcome has its place too.
    rows = np.flatnonzero((snapshot.deserved != UNKNOWN) | bool(snapshot.settings.data.life))
    folds, judged = _folds(snapshot, rows), []
    for done, (learning, testing) in enumerate(folds):
        step = within(progress, "Cross-validating", done, len(folds))
        step("", 0, 0)
        if part := _learnable_part(snapshot, rows[learning]):
            learned = learn_models(part, snapshot.all_books, afresh=True, progress=step)
            judged.append(_judge(snapshot, learned, rows[testing]))
    if all((each["deserved"] == UNKNOWN).all() for each in judged):
        raise InputError(
            "parts were measured in too few groups to learn from some and test on another. "
            "Measure parts of another group, or take `group` out of study.toml."
        )
    return Evaluation(snapshot, folds.scheme, pd.concat(judged).sort_index())


def _folds(snapshot: Snapshot, rows: np.ndarray) -> Folds:
    """Cycles with the same outcomes known are dealt out evenly, so that no fold takes all of a rare kind."""
    settings, cases = snapshot.settings, snapshot.cases
    known = [*[problem.all_ranks for problem in snapshot.problems.values()][:1], snapshot.deserved]
    known += [np.isnan(cases.column(name)) for name in settings.targets]
    strata = np.unique(np.column_stack(known)[rows], axis=0, return_inverse=True)[1].ravel()
    count = thorough_count(settings, cases, rows, quick=bool(settings.targets))
    return folds_for(settings, cases, rows, strata, count=count)


def _learnable_part(snapshot: Snapshot, rows: np.ndarray) -> Snapshot | None:
    """Some of the cycles, with the decisions and targets that those have examples of; None if there are none."""
    settings, cases = snapshot.settings, snapshot.cases.take(rows)
    decisions = {n: p.decision for n, p in snapshot.problems.items() if (p.all_ranks[rows] >= 0).any()}
    targets = {n: target for n, target in settings.targets.items() if is_trainable(settings, cases, n)}
    if settings.outcomes and not decisions and not targets and not settings.lives.run_to_end:
        return None
    settings = settings.model_copy(update={"decisions": decisions, "targets": targets})
    return Snapshot(settings, snapshot.settings_text, cases)


def _judge(snapshot: Snapshot, learned: Snapshot, held_out: np.ndarray) -> pd.DataFrame:
    """What some cycles get from a version that did not learn from them, indexed by their places in the study."""
    settings, cases = snapshot.settings, snapshot.cases
    order, lives = cases.order(settings), cases.lives(settings)
    # As on the line, a cycle comes after all earlier ones of its life.
    rows = order[np.isin(lives[order], lives[held_out]) if settings.data.life else np.isin(order, held_out)]
    assessment = replay(learned.model, cases.take(rows), with_measurements=False, from_the_start=True)
    columns: dict[str, Any] = {"given": assessment.level, "cause": assessment.sentences()[1]}
    columns["deserved"] = _deserved(snapshot, learned)[rows]
    for rate in TRADE_OFF_RATES:
        columns[f"given at {rate}"] = replace(assessment, promises=learned.promises_at(rate)).level
    for name, outcome in assessment.classes.items():
        columns[f"class of {name}"] = outcome.ranks
    for name, each in assessment.predictions.items():
        usual = np.nanmedian(learned.cases.column(name) - learned.cases.middles(settings, name))
        forecast = each.value, each.low, each.high, each.middle + usual
        columns |= {f"{part} of {name}": values for part, values in zip(_FORECAST, forecast, strict=True)}
    if assessment.life and (countdown := learned.lives.countdown):
        columns["left"], columns["low"], columns["high"] = assessment.life.cycles_left()
        columns |= countdown.model_dump(include={"horizon", "change_at", "fixed_count"})
    return pd.DataFrame(columns, rows).loc[held_out]


def _deserved(snapshot: Snapshot, learned: Snapshot) -> np.ndarray:
    """The verdict that each cycle deserves, by those outcomes alone that a fold could learn."""
    settings = snapshot.settings
    deserved = replace(snapshot, settings=learned.settings).deserved
    if not (settings.data.life and settings.lives.run_to_end):
        return deserved
    # A life's last cycle deserves stop, and those shortly before it check.
    endings, notice = find_endings(settings, snapshot.cases), settings.lives.notice
    stages = [endings.left == 0, endings.left <= notice, endings.left_up_to(notice + 1) > notice]
    by_the_end = np.select(stages, [STOP, CHECK, OK], UNKNOWN)
    return np.maximum(deserved, by_the_end) if learned.settings.outcomes else by_the_end


def _group_names(snapshot: Snapshot) -> np.ndarray | None:
    """For each cycle, what its group is called: by its columns' values, or by the cycle that begins it."""
    data, cases = snapshot.settings.data, snapshot.cases
    related = cases.related(snapshot.settings)
    if related is None:
        return None
    _, firsts, group = np.unique(related, return_index=True, return_inverse=True)
    columns = [name for name in data.bookkeeping if name not in (data.time, *data.per)]
    names = [", ".join(map(str, values)) for values in cases.frame[columns].iloc[firsts].to_numpy()]
    if len(set(names)) < len(names):
        names = [f"{name} from cycle {cases.ids[firsts[k]]}".strip() for k, name in enumerate(names)]
    return np.array(names, dtype=object)[group]


def noise_errors(snapshot: Snapshot, target: str, progress: Progress = quiet) -> pd.DataFrame:
    """The paper's noise test: the held-out MAE of an ELM, a GA–ELM and the bagged GA–ELM, by SNR in dB."""
    from predictor import noise_test

    settings, cases = snapshot.settings, snapshot.cases
    rows, groups = measured_rows(cases, target), cases.related(settings)
    return noise_test(
        predictor_inputs(cases, rows, settings.target_attributes(target)).frame,
        cases.column(target)[rows],
        groups=None if groups is None else groups[rows],
        progress=lambda done, total: progress(f"Noise test of {target}", done, total),
    )


def folds_of(problem: Problem, *, quick: bool = False) -> Folds:
    """How a decision's cycles are held out. `quick` never leaves out single cycles."""
    cycles = problem.settings, problem.cases, problem.rows
    return folds_for(*cycles, problem.whole_table.ranks, count=thorough_count(*cycles, quick=quick))


def held_out(
    problem: Problem, folds: Folds, learn: Callable[[np.ndarray], RuleBase], progress: Progress
) -> ClassFigures:
    """The figures of `learn`, which gives the rules for some rows of the problem's table."""
    given = np.empty(len(problem.rows), int)
    for done, (learning, testing) in enumerate(folds):
        progress(f"Cross-validating {problem.name}", done, len(folds))
        base = learn(learning)
        values = values_of(base, problem.whole_table.take(testing))
        given[testing] = classify(base, values, problem.verdict_levels).ranks
    return ClassFigures(problem, folds.scheme, problem.rows[folds.held_out], given[folds.held_out])


def cross_validate(problem: Problem, progress: Progress = quiet) -> ClassFigures:
    """The figures of rules that are learned afresh in every fold."""
    folds = folds_of(problem)
    choices = _shared_choices(problem, folds)

    def learn(rows: np.ndarray) -> RuleBase:
        chosen, kind = next(choices)
        return induce(chosen, problem.whole_table.take(rows), RuleBook(), kind=kind)

    return held_out(problem, folds, learn, progress)


def _shared_choices(problem: Problem, folds: Folds) -> Iterator[tuple[Problem, Kind | None]]:
    """For each fold, its settings and its kind of page; None where it is to choose for itself.

    Choosing the kind and looking for derived quantities take most of the time. So of many folds, each fifth
    goes by one page that was learned without any of their cycles.
    """
    if len(folds) <= _MOST_FOLDS_THAT_CHOOSE:
        return repeat((problem, None))
    table, choices = problem.whole_table, []
    for first in range(FOLDS):
        unseen = np.concatenate([held for _, held in folds.pairs[first::FOLDS]])
        base = induce(problem, table.take(np.setdiff1d(np.arange(len(table)), unseen)), RuleBook())
        has_quantities = not base.table.position.keys() <= table.position.keys()
        choices.append((problem if has_quantities else problem.changed(derive=False), base.kind))
    return cycle(choices)
