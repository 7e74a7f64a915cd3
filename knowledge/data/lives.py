"""What the learning cycles bring from earlier ones, by the same steps that follow cycles on the line."""

import numpy as np
import pandas as pd

from features.lives.history import HISTORY_WIDTH, KINDS, first_cycles, history
from features.lives.usual import (
    ACCEPTED,
    RUN_IN,
    USUAL,
    USUAL_WIDTH,
    Course,
    Leeway,
    follow_usual,
    usual_features,
)
from knowledge.base.verdict import STOP
from knowledge.data.cases import Cases
from knowledge.data.ranges import FEW_VALUES, usual_range
from knowledge.data.tally import deserved_levels
from knowledge.settings.schema import AGE, Settings

_NOISE_LAG = 5
_NOISES_IN_A_GAP = 2.33
"""Nine in ten differences between two values with normal noise are below so many standard deviations."""
_WIDEST_RELATIVE_GAP = 0.4
_CLEAR_STEP = 2.0
_MARGIN = 1.5
_GROSS, _GROSS_SHARE = 3.0, 0.15
"""A gross step is so many times the noise and all that learning saw, and this share of the value."""
_RESTLESS_SHARE = 0.8
_OFTEN_BAD = 0.25
_FEWEST_BAD = 3


def life_feature_values(cases: Cases, settings: Settings) -> dict[str, np.ndarray]:
    """Each of `Settings.life_features`, for each cycle."""
    order, span = cases.order(settings), settings.lives.smoothing
    slots, back = cases.lives(settings)[order], np.argsort(order)
    usual, ages = UsualValues(cases, settings), cases.ages(settings)
    by_source: dict[str | None, dict[str, np.ndarray]] = {} if ages is None else {None: {AGE: ages}}
    for name in settings.sensors:
        own = usual.features(name) if settings.has_usual else {}
        if settings.data.life:
            table = np.zeros((slots.max() + 1, HISTORY_WIDTH))
            values = _without_strays(cases.column(name))[order]
            own |= zip(KINDS, history(slots, values, table, span, first_cycles(span))[:, back], strict=True)
        by_source[name] = own
    return {name: by_source[each.source][each.kind] for name, each in settings.life_features.items()}


class UsualValues:
    """The usual values of the learning cycles. Good cycles show how far each may move by itself."""

    def __init__(self, cases: Cases, settings: Settings) -> None:
        order, slots = cases.order(settings), cases.combinations(settings)
        # Each combination's cycles together, in the order in which they ran.
        self.cases, self._order = cases, order[np.argsort(slots[order], kind="stable")]
        self._back, self._slots = np.argsort(self._order), slots[self._order]
        self._is_bad = np.zeros(len(cases), bool)
        for levels in deserved_levels(settings, cases, strictly=True).values():
            self._is_bad |= levels[self._order] == STOP

    def features(self, name: str) -> dict[str, np.ndarray]:
        """By kind, for each cycle."""
        values = self.cases.column(name)[self._order]
        features = usual_features(values, self._follow(values, self.leeway(name))[0].usual)
        return {kind: each[self._back] for kind, each in features.items()}

    def at_the_ends(self, name: str, leeway: Leeway) -> tuple[np.ndarray, np.ndarray]:
        """For each of `Cases.combinations`: an input's first usual value, and its row after the last cycle."""
        table = self._follow(self.cases.column(name)[self._order], leeway)[1]
        first, table[:, ACCEPTED] = table[:, ACCEPTED].copy(), table[:, USUAL]
        return first, table

    def leeway(self, name: str) -> Leeway:
        """How an input's usual value may move by itself.

        It may take any step that good production took, and any other that is not gross. But it never follows a
        step even halfway to values that are often bad.
        """
        values = self.cases.column(name)[self._order]
        good = np.where(self._is_bad, np.nan, values)
        free = _noise(good, self._slots)
        # Where no cycle is known to be bad, each one that differs from the usual is a false alarm.
        free = free if self._is_bad.any() else free._replace(lasting=RUN_IN // 2)
        course = self._follow(good, free)[0]
        wander, centres = self._wander(course, free), course.usual
        if len(np.unique(good[~np.isnan(good)])) <= FEW_VALUES:  # A set value steps by somebody's choice.
            known, gross = _MARGIN * wander, np.inf
            # A return to the common setting is no step toward bad parts, whatever else went wrong just then.
            centres = pd.Series(good).groupby(self._slots).transform("median").to_numpy()
        else:
            steps = np.abs(free.change(course.usual[:-1], course.usual[1:]))
            is_step = (self._slots[1:] == self._slots[:-1]) & (course.usual[1:] != course.accepted[1:])
            known = _MARGIN * steps[is_step & (steps > _CLEAR_STEP * free.noise)].max(initial=0.0)
            gross = max(2 * known, _GROSS * wander, _GROSS * free.noise, _GROSS_SHARE * free.is_relative)
            # Nor is a step gross that a restless input might take, or, with no bad cycle to fear, that stays
            # within what good cycles showed.
            span = abs(float(free.change(*np.array(usual_range(good[~np.isnan(good)])))))
            is_restless = wander > _GROSS * free.noise
            within = span if is_restless or not self._is_bad.any() else 0.0
            gross = max(gross, within, is_restless * (_RESTLESS_SHARE if free.is_relative else _GROSS * span))
        departures = free.change(centres, values)
        fall, rise = (min(max(self._often_bad_from(side * departures) / 2, known), gross) for side in (-1, 1))
        limits = free._replace(fall=float(fall), rise=float(rise), move=float(gross))
        # Without bad cycles there are no rules that a step could blind, and the bands of what is normal see it.
        familiar = float(max(known, _MARGIN * free.noise)) if self._is_bad.any() else np.inf
        return limits._replace(wander=wander + free.noise, familiar=familiar)

    def _follow(self, values: np.ndarray, leeway: Leeway) -> tuple[Course, np.ndarray]:
        table = np.zeros((max(self._slots.max(), 0) + 1, USUAL_WIDTH))
        return follow_usual(self._slots, values, table, leeway), table

    def _wander(self, course: Course, leeway: Leeway) -> float:
        """How far apart the usual values of one combination have lain, once it was run in."""
        settled = pd.Series(course.usual).where(course.usual != course.accepted).groupby(self._slots)
        return float(np.nanmax(leeway.change(settled.min().to_numpy(), settled.max().to_numpy()), initial=0))

    def _often_bad_from(self, departures: np.ndarray) -> float:
        """The least departure at which cycles are often bad; infinite if there is none."""
        rows = np.flatnonzero(departures > 0)
        rows = rows[np.argsort(-departures[rows])]
        surplus = np.cumsum(self._is_bad[rows] - max(_OFTEN_BAD, 2 * self._is_bad.mean()))
        return float(departures[rows[surplus.argmax()]]) if (surplus >= _FEWEST_BAD).any() else np.inf


def _noise(values: np.ndarray, slots: np.ndarray) -> Leeway:
    """How much values differ a few cycles apart: as a share, if they keep well clear of zero."""
    known = ~np.isnan(values) & (slots >= 0)
    values, slots = values[known], slots[known]
    same = slots[_NOISE_LAG:] == slots[:-_NOISE_LAG]
    earlier, later = values[:-_NOISE_LAG][same], values[_NOISE_LAG:][same]
    if not same.any():
        earlier, later = values[:-1], values[1:]
    if not len(later):
        return Leeway(1.0, False)
    shares = np.abs(Leeway(1.0, True).change(earlier, later))
    is_relative = bool(np.quantile(values, 0.02) > 0 and np.quantile(shares, 0.9) < _WIDEST_RELATIVE_GAP)
    gaps = shares if is_relative else np.abs(later - earlier)
    # An input that seldom changes is as noisy as half of one of its small steps.
    least = np.quantile(gaps[gaps > 0], 0.1) / 2 if gaps.any() else 1e-3
    return Leeway(float(np.quantile(gaps, 0.9) / _NOISES_IN_A_GAP or least), is_relative)


def _without_strays(values: np.ndarray) -> np.ndarray:
    """A logger's -9999 would spoil the smoothed values of many later cycles."""
    known = values[~np.isnan(values)]
    least, most = usual_range(known) if len(known) else (0, 0)
    return np.where((values < least) | (values > most), np.nan, values)
