"""The inputs whose values in a batch are unlike those in the learning cycles."""

import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from knowledge.base.wording import count, percent, some
from knowledge.policy.inputs import InputValues, ModelInputs
from knowledge.reports.document import Meter, Section, Span, Table

_MISSING = "are missing"
_GOLDEN = (5**0.5 - 1) / 2
_STANDARD_ERRORS = 3.5  # one false alarm in 4,000 tests
_RARE_RISE, _COMMON_RISE = 0.05, 0.2
_FEW_CYCLES, _MOST_CYCLES = 30, 4_000
_SLACK = 0.05  # of the learned range: scatter around a set value is no drift


@dataclass(frozen=True)
class Drift:
    """How one input has changed since learning."""

    name: str
    words: str
    rise: float
    """By how much the share of such cycles has grown."""
    values: np.ndarray
    """Those that changed: of the whole batch, or of its end."""


class Sample:
    """Readable cycles from all over a batch, in order. The golden ratio falls in with no rhythm of a line."""

    def __init__(self, inputs: ModelInputs) -> None:
        self.values, self._seen = inputs.sample[:0], 0
        self._places: np.ndarray = np.empty(0)

    def add(self, readings: InputValues) -> None:
        """Take in the next cycles of the batch."""
        values = np.delete(readings.values, list(readings.errors), axis=0)
        places = np.append(self._places, np.arange(self._seen, self._seen + len(values)))
        self._seen += len(values)
        kept = np.sort(np.argsort(places * _GOLDEN % 1)[:_MOST_CYCLES])
        self.values, self._places = np.vstack([self.values, values])[kept], places[kept]


def drift_section(inputs: ModelInputs, values: np.ndarray, names: Mapping[str, str]) -> Section:
    """The drifts in a sample of a batch, under the inputs' plain `names`."""
    alike: dict[object, list[Drift]] = {}
    for drift in find_drift(inputs, values):
        # All features of a dead channel are missing on the same cycles, and share a row.
        gaps = np.isnan(values[:, inputs.names.index(drift.name)]).tobytes()
        alike.setdefault(gaps if _MISSING in drift.words else drift.name, []).append(drift)
    rows = []
    for drift, *others in alike.values():
        column, words = inputs.names.index(drift.name), drift.words
        if others:
            also = some((names.get(other.name, other.name) for other in others), 3)
            words += f". So {'are' if others[1:] else 'is'} {also}, on the same cycles."
        then, now = (each[~np.isnan(each)] for each in (inputs.sample[:, column], drift.values))
        rows.append([names.get(drift.name, drift.name), words, *_then_and_now(inputs, column, then, now)])
    note = "A bar spans the middle 80 % of the values." if rows else "No input differs by more than chance."
    if not rows and len(values) < _FEW_CYCLES:
        note += " So few cycles show only a large drift."
    table = Table(["input", "now", "typical then", "typical now", "range then", "range now"], rows)
    judged = Span(f"Judged on {count(len(values), 'readable cycle')}. {note}", "quiet")
    return Section("Drift from the learning data", [table, judged])


def find_drift(inputs: ModelInputs, values: np.ndarray) -> list[Drift]:
    """Each input's largest change that is more than chance, the largest first."""
    found = []
    for column, name in enumerate(inputs.read_names if len(values) else ()):
        whole = values[:, column]
        if not inputs.required[column] and np.isnan(whole).all():
            continue  # The files need not have it.
        # A drift that began late is lost in the whole, so the end is judged by itself too.
        for when, now in (("", whole), ("In the last quarter, ", whole[len(whole) * 3 // 4 :])):
            changes = []
            for words, held, holds, least_rise in _events(inputs, column, now):
                if _has_risen(held, holds, least_rise):
                    was, share = held.mean(), holds.mean()
                    changes.append((share - was, f"{percent(share)} {words} (then {percent(was)})"))
            if changes:
                rise, words = max(changes)
                found.append(Drift(name, when + words, rise, now))
                break
    return sorted(found, key=lambda drift: -drift.rise)


def _events(
    inputs: ModelInputs, column: int, now: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    """What may have become commoner: in words, where it held and holds, and the rise that counts."""
    then = inputs.sample[:, column]
    yield _MISSING, np.isnan(then), np.isnan(now), _RARE_RISE
    if column in inputs.seen:
        for value in np.unique(now[~np.isnan(now)])[:200].tolist():
            rise = _COMMON_RISE if value in then else _RARE_RISE
            yield f"are {inputs.shown(column, value)}", then == value, now == value, rise
    elif not np.isnan(then).all():
        least, low, middle, high, most = np.nanquantile(then, [0, 0.1, 0.5, 0.9, 1])
        slack = _SLACK * (most - least)
        for limit, rise in ((most, _RARE_RISE), (high, _COMMON_RISE), (middle, _COMMON_RISE)):
            limit += slack
            yield f"are above {inputs.shown(column, limit)}", then > limit, now > limit, rise
        for limit, rise in ((least, _RARE_RISE), (low, _COMMON_RISE), (middle, _COMMON_RISE)):
            limit -= slack
            yield f"are below {inputs.shown(column, limit)}", then < limit, now < limit, rise


def _has_risen(then: np.ndarray, now: np.ndarray, least_rise: float) -> bool:
    """A test of two shares, with a continuity correction so that a cycle or two prove nothing."""
    rise, pooled = now.mean() - then.mean(), np.append(then, now).mean()
    scale = 1 / len(then) + 1 / len(now)
    return rise >= least_rise and rise - scale / 2 > _STANDARD_ERRORS * np.sqrt(pooled * (1 - pooled) * scale)


def _then_and_now(inputs: ModelInputs, column: int, *both: np.ndarray) -> list[str | Meter]:
    """The typical value of each side, and for numbers a bar from the 10th to the 90th percentile."""
    is_text = column in inputs.seen
    typical = statistics.mode if is_text else statistics.median
    cells = [inputs.shown(column, typical(each.tolist())) if len(each) else "missing" for each in both]
    if is_text or not all(map(len, both)):
        return [*cells, "", ""]
    marks = np.array([np.quantile(each, [0.1, 0.9, 0.5]) for each in both])
    then, now = ((marks - marks.min()) / (np.ptp(marks) or 1)).tolist()
    return [*cells, Meter(then[0], then[1], then[2], tone="quiet"), Meter(*now)]
