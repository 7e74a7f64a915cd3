"""How two versions differ: in settings, data, predictors and rules, and in the verdicts that follow."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from knowledge.analysis.evaluation.changes import rule_changes, setting_changes
from knowledge.base.errors import InputError
from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.base.wording import brief, count, percent, some
from knowledge.learning.page_text import promise_change
from knowledge.learning.prediction import measured_rows
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.policy import Predictor
from knowledge.policy.run import replay
from knowledge.settings.sections import NORMAL_PAGE


class VerdictChange(NamedTuple):
    """A cycle that gets another verdict."""

    cycle: str
    deserved: str
    """Empty where the cycle's outcome is not known."""
    before: str
    after: str

    def __str__(self) -> str:
        deserved = f"; deserves {self.deserved}" if self.deserved else ""
        return f"{self.cycle} ({self.before} → {self.after}{deserved})"


def verdict_changes(
    ids: np.ndarray, deserved: np.ndarray, before: np.ndarray, after: np.ndarray
) -> list[VerdictChange]:
    """The cycles whose level differs. Bad ones that now get ok come first."""
    rows = np.flatnonzero(before != after)
    escapes = (deserved[rows] == STOP) & (after[rows] == OK)
    rows = np.concatenate([rows[escapes], rows[~escapes]])
    names = np.array([*map(str, VERDICTS), ""], dtype=object)
    return list(map(VerdictChange, ids[rows], names[deserved[rows]], names[before[rows]], names[after[rows]]))


@dataclass(frozen=True)
class Difference:
    """What changed from one version to another."""

    parts: dict[str, list[str]]
    """Lines under headings: the settings, the data, and each decision and target that changed."""
    cycles: list[VerdictChange] | None
    """Among the newer version's learning cycles. None if they lack an input that the older one needs."""
    tried: int
    """The number of those cycles."""


def difference(
    old: Snapshot, new: Snapshot, reasons: Mapping[str, Mapping[str, str]] | None = None
) -> Difference:
    """What changed. `reasons` has, by decision, why rules came or went in the versions between the two."""
    parts = {"Settings": setting_changes(old.settings, new.settings), "Data": list(_data_changes(old, new))}
    for name in new.books:
        if name in old.books:
            parts[f"Rules for {name}"] = list(_page_changes(old, new, name, (reasons or {}).get(name, {})))
    parts["What is normal"] = list(_normal_changes(old, new))
    for name in new.settings.targets:
        parts[f"Predictor for {name}"] = list(_predictor_changes(old, new, name))
    parts["The promise"] = [] if old.promise == new.promise else [promise_change(old, new)]
    parts = {heading: lines for heading, lines in parts.items() if lines}
    try:
        before, after = (replay(each.model, new.cases).level for each in (old, new))
    except InputError:
        return Difference(parts, None, len(new.cases))
    return Difference(parts, verdict_changes(new.cases.ids, new.deserved, before, after), len(new.cases))


def _data_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    before, after = old.cases, new.cases
    if before is not after and before.fingerprint != after.fingerprint:
        known = ~pd.Index(before.ids).duplicated()
        places = pd.Index(before.ids[known]).get_indexer(after.ids)
        both, rows = places >= 0, np.flatnonzero(known)[places[places >= 0]]
        yield (
            f"{len(before):,} → {count(len(after), 'cycle')}: {np.count_nonzero(~both):,} added, "
            f"{len(before) - len(rows):,} removed"
        )
        changed = {}
        read = after.frame.columns.difference(list(new.settings.life_features), sort=False)
        for name in before.frame.columns.intersection(read):
            was, now = before.frame[name].to_numpy()[rows], after.frame[name].to_numpy()[both]
            changed[name] = np.count_nonzero((was != now) & ~(pd.isna(was) & pd.isna(now)))
        if any(changed.values()):
            yield "changed cells: " + some(f"{name} ({cells:,})" for name, cells in changed.items() if cells)
    for name in (name for name in new.problems if name in old.problems):
        were, are = (_by_class(each.problems[name]) for each in (old, new))
        if were != are:
            yield f"{name}: " + ", ".join(f"{label} {were.get(label, 0):,} → {are[label]:,}" for label in are)


def _by_class(problem: Problem) -> dict[str, int]:
    return {label: int((problem.all_ranks == k).sum()) for k, label in enumerate(problem.decision.classes)}


def _page_changes(old: Snapshot, new: Snapshot, name: str, reasons: Mapping[str, str]) -> Iterator[str]:
    yield from rule_changes(old.rules[name], new.rules[name], reasons)
    was, now = (book.trials.get(book.kind) for book in (old.books[name], new.books[name]))
    if was and now and percent(was.accuracy) != percent(now.accuracy):
        yield f"right on held-out cycles: {percent(was.accuracy)} → {percent(now.accuracy)}"


def _normal_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """New cycles move every learned limit a little. Beside a decision's rules, that is only counted."""
    if old.normal_book.entries == new.normal_book.entries:
        return
    changes = rule_changes(old.pages[NORMAL_PAGE], new.pages[NORMAL_PAGE])
    if new.normal.is_alone or old.normal.bands == new.normal.bands:
        yield from changes
        return
    own = {entry.id for each in (old, new) for entry in each.normal_book.entries if entry.by_expert}
    own |= {entry.id for entry in new.normal_book.retired}
    yield from (line for line in changes if not own.isdisjoint(re.findall(r"R\d+", line)[:1]))
    yield f"learned again: {count(len(new.normal.bands), 'band')}"


def _predictor_changes(old: Snapshot, new: Snapshot, target: str) -> Iterator[str]:
    was, now = (next((p for p in each.predictors if target in p.targets), None) for each in (old, new))
    if was and now and was.fingerprint != now.fingerprint:
        cycles = [len(measured_rows(each.cases, target)) for each in (old, new)]
        yield f"learned again, from {count(cycles[1], 'measured cycle')} (before: {cycles[0]:,})"
        errors = [_held_out_error(old, was, target), _held_out_error(new, now, target)]
        yield f"mean error on held-out cycles: {errors[0]} → {errors[1]} {new.settings.unit(target)}".rstrip()
        for word, own, other in (("now", now, was), ("no longer", was, now)):
            if inputs := [name for name in own.ensemble.inputs if name not in other.ensemble.inputs]:
                yield f"{word} uses {some(inputs)}"


def _held_out_error(snapshot: Snapshot, predictor: Predictor, target: str) -> str:
    forecast = predictor.ensemble.held_out_forecast()
    if forecast is None:
        return "not known"
    cases = snapshot.cases
    measured = (cases.column(target) - cases.middles(snapshot.settings, target))[measured_rows(cases, target)]
    errors = np.abs(forecast.value[:, predictor.targets.index(target)] - measured)
    return "not known" if np.isnan(errors).all() else brief(float(np.nanmean(errors)), 3)
