"""What is learned for following cycles: the ends and looks of lives, the cycles left, usual values and the gauge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from drsa_expert.core.rules import Condition
from features.lives.feedback import PARTS_WIDTH, corrections
from features.lives.history import COUNTDOWN_WIDTH, count_down, first_cycles
from features.tables import fold
from features.tables.times import read_times
from knowledge.base.progress import Progress
from knowledge.base.verdict import STOP
from knowledge.base.wording import count
from knowledge.data.cases import Cases
from knowledge.data.lives import UsualValues
from knowledge.data.tally import UNKNOWN, deserved_levels
from knowledge.learning.life_features import FEWEST_LIVES, features_of, wearing_sensors
from knowledge.learning.prediction import (
    FEWEST_CYCLES,
    held_out_values,
    predictor_inputs,
    sizes_and_estimates,
    trained,
)
from knowledge.policy.policy import Countdown, Feedback, Freshness, Known, LifeModels, Predictor, UsualStart
from knowledge.settings.schema import CYCLES_LEFT, Settings

_LASTING = 3
"""A stop lasts if so many known cycles in a row deserve it, or all that are left of the life."""
_HORIZON = 2 / 3
"""As a share of the usual life."""
_SHORTEST_HORIZON, _MOST_ROWS = 10, 8_000
_KNOTS, _NEAREST = 21, 30
_FEWEST_FRESH, _FOLDS, _RIDGE, _SPREADS = 3, 5, 0.05, 2.5
_UNDER_WAY = 0.5
"""As a share of the life."""
_FADINGS = (0.5, 0.65, 0.8)
_GAINS_AND_DRIFTS = ((0.35, 0.0), (0.6, 0.0), (1.0, 0.0), (1.0, 0.3), (1.0, 0.7))
_COURSES = [(gain, trust, drift) for gain, drift in _GAINS_AND_DRIFTS for trust in (0.0, 0.2, 0.5)]
_CLEARLY_BETTER = 0.85
_MEASURED_EVERY = (4, 10)
_FEWEST_GAUGED, _MOST_GAUGED = 30, 5_000


@dataclass(frozen=True, eq=False)
class Endings:
    """The learning lives. Arrays have an entry for each cycle."""

    lives: np.ndarray
    ages: np.ndarray
    ends: np.ndarray
    """The age at which the cycle's life ended; NaN if it was not seen to (it is censored)."""
    wearing: tuple[str, ...]
    """The decisions and targets most of whose stops last."""

    @property
    def left(self) -> np.ndarray:
        """The cycles left: 0 at the end, negative after it, and NaN in a censored life."""
        return np.asarray(self.ends - self.ages)

    @property
    def lengths(self) -> np.ndarray:
        """The age at its end, for each life that has one."""
        return np.asarray(self.ends[self.left == 0])

    @property
    def last_ages(self) -> np.ndarray:
        """The age of the last known cycle of the cycle's life."""
        return np.bincount(self.lives)[self.lives].astype(float)

    def left_up_to(self, horizon: float) -> np.ndarray:
        """The cycles left, from 0 to `horizon`. A censored life tells that only where it went on for so long."""
        outlived = self.last_ages - self.ages >= horizon
        return np.where(np.isnan(self.ends) & outlived, horizon, np.clip(self.left, 0, horizon))


def find_endings(settings: Settings, cases: Cases) -> Endings:
    """The ends of the lives in a study that has them."""
    lives, ages = cases.lives(settings), cases.ages(settings)
    assert ages is not None
    wearing, is_end = [], np.zeros(len(cases), bool)
    for name, levels in deserved_levels(settings, cases).items():
        lasting = _lasting_stops(levels, lives, ages)
        if lasting.any() and 2 * lasting.sum() >= (levels == STOP).sum():
            wearing.append(name)
            is_end |= lasting
    if settings.lives.run_to_end:
        is_end = ages == np.bincount(lives)[lives]
    if early := {fold(name) for name in settings.lives.ended_early}:
        is_end &= ~cases.frame[settings.data.life].astype(str).map(fold).isin(early).to_numpy()
    ends = pd.Series(np.where(is_end, ages, np.nan)).groupby(lives).transform("min").to_numpy()
    return Endings(lives, ages, ends, tuple(wearing))


def lives_text(endings: Endings) -> str:
    """How many lives there are, and how they ended."""
    lives, lengths = endings.lives.max() + 1, endings.lengths
    if not len(lengths):
        return f"{count(lives, 'life', 'lives')}, and none was seen to end"
    span = f"after {lengths.min():,.0f} to {lengths.max():,.0f} cycles"
    text = f"{count(lives, 'life', 'lives')}; {len(lengths):,} ended, {span}"
    return f"{text}, and {lives - len(lengths):,} stopped short of that" if lives > len(lengths) else text


def _lasting_stops(levels: np.ndarray, lives: np.ndarray, ages: np.ndarray) -> np.ndarray:
    rows = np.lexsort((ages, lives))
    rows = rows[levels[rows] != UNKNOWN]
    stops = pd.Series(levels[rows] == STOP).groupby(lives[rows])
    lasting = np.zeros(len(levels), bool)
    lasting[rows] = np.all([stops.shift(-ahead, fill_value=True) for ahead in range(_LASTING)], axis=0)
    return lasting


def learn_cycles_left(
    settings: Settings,
    cases: Cases,
    endings: Endings,
    names: list[str],
    known: Sequence[Predictor],
    progress: Progress,
) -> tuple[Predictor, Countdown] | tuple[None, None]:
    """A predictor from the inputs with these `names`; nothing, where too few lives have ended."""
    lengths = endings.lengths
    if len(lengths) < FEWEST_LIVES or lengths.sum() < FEWEST_CYCLES:
        return None, None
    horizon = round(max(_HORIZON * np.median(lengths), min(lengths.max(), _SHORTEST_HORIZON)))
    left = endings.left_up_to(horizon)
    rows = np.lexsort((endings.ages, endings.lives))
    rows = rows[~np.isnan(left[rows]) & ~(endings.left[rows] < -settings.lives.smoothing)]
    # Neighbouring cycles say much the same. Counted from the end, each life keeps its last cycle but one.
    stride = math.ceil(len(rows) / _MOST_ROWS)
    rows = rows[(np.nan_to_num(endings.ends[rows]) - endings.ages[rows] - 1) % stride == 0]
    inputs, steps = predictor_inputs(cases, rows, names), partial(progress, "Learning the cycles left")
    # Smaller than a target's, as it runs on every cycle of a batch, and the count averages its noise away.
    small = {"n_learners": 5, "n_neurons": 48, "n_trees": 2}
    predictor = trained(inputs, {CYCLES_LEFT: left[rows]}, endings.lives[rows], None, known, steps, **small)
    return predictor, _calibrate(settings, endings, rows, predictor, horizon)


def _calibrate(
    settings: Settings, endings: Endings, rows: np.ndarray, predictor: Predictor, horizon: int
) -> Countdown:
    """Count each held-out life down as the line would, and compare the count with what was truly left."""
    estimates = np.full(len(endings.ages), np.nan)
    estimates[rows] = held_out_values(predictor, CYCLES_LEFT, len(rows))
    order = np.lexsort((endings.ages, endings.lives))
    lives, left = endings.lives[order], endings.left[order]
    filled = pd.Series(estimates[order]).groupby(lives).ffill().to_numpy()
    counts = count_down(lives, filled, np.zeros((lives.max() + 1, COUNTDOWN_WIDTH)), float(horizon))
    tried = (left >= 0) & ~np.isnan(counts)
    counts, left, ended = counts[tried], left[tried], len(endings.lengths)

    # The cycles of a life repeat each other, so the margin for a small sample goes by the number of lives.
    tail = max((1 - settings.verdict.interval) / 2 * (ended + 1) - 1, 0) / ended
    lows, highs = [], []
    for knot in np.linspace(0, horizon, _KNOTS):
        distances = np.abs(counts - knot)
        near = distances <= max(horizon / _KNOTS, np.sort(distances)[:_NEAREST].max())
        low, high = np.quantile((left - counts)[near], [tail, 1 - tail]) * (1 + 1 / ended)
        lows.append(max(knot + low, 0.0))
        highs.append(knot + high)
    rate = settings.verdict.escape_rate
    last_chances = counts[left == 1] if (left == 1).any() else counts[left == 0]
    return Countdown(
        horizon=horizon,
        lows=tuple(np.minimum.accumulate(lows[::-1])[::-1].tolist()),
        highs=tuple(np.maximum.accumulate(highs).tolist()),
        change_at=int(-_safe_least(-last_chances, rate)),
        fixed_count=int(_safe_least(endings.lengths, rate)) - 1,
    )


def _safe_least(values: np.ndarray, rate: float) -> float:
    """The value below which a new life falls with a chance of `rate`; with too few lives, the least."""
    return float(np.sort(values)[max(int(rate * (len(values) + 1)) - 1, 0)])


def learn_lives(
    settings: Settings,
    cases: Cases,
    predictors: Sequence[Predictor],
    known: Sequence[Predictor],
    progress: Progress,
) -> tuple[LifeModels, Predictor | None]:
    """What a version knows of lives and of the gauge, and the predictor of the cycles left if there can be one."""
    gauged = predictors if settings.has_feedback else ()
    feedback = {name: _best_feedback(settings, cases, each, name) for each in gauged for name in each.targets}
    if not settings.data.life:
        return LifeModels(feedback=feedback), None
    endings, sensors = find_endings(settings, cases), wearing_sensors(settings, cases)
    names = [*_number_settings(settings), *features_of(settings, sensors)]
    predictor, countdown = learn_cycles_left(settings, cases, endings, names, known, progress)
    is_fresh = endings.ages <= first_cycles(settings.lives.smoothing)
    lives = LifeModels(
        ended=len(endings.lengths),
        wearing=endings.wearing,
        countdown=countdown,
        freshness=learn_freshness(settings, cases, endings, sensors),
        fresh_values=cases.frame.loc[is_fresh, list(settings.sensors)].median().dropna().to_dict(),
        counts_from=_counter_start(settings, cases, endings),
        side_by_side=side_by_side(settings, cases, endings),
        feedback=feedback,
    )
    return lives, predictor


def _number_settings(settings: Settings) -> list[str]:
    return [name for name, each in settings.inputs.items() if each.role == "setting" and not each.is_text]


def learn_freshness(
    settings: Settings, cases: Cases, endings: Endings, sensors: list[str]
) -> Freshness | None:
    """A ridge regression of the age on the inputs, with limits from the first cycles of held-out lives."""
    lives, ages = endings.lives, endings.ages
    total = lives.max() + 1
    if total < _FEWEST_FRESH or not sensors:
        return None
    names = [*_number_settings(settings), *sensors]
    frame = pd.DataFrame(cases.matrix(names), columns=names).dropna(axis=1, how="all")
    frame = frame.clip(frame.quantile(0.001), frame.quantile(0.999), axis=1)
    centres, spreads = frame.mean(), frame.std().fillna(1.0).replace(0.0, 1.0)
    values = ((frame - centres) / spreads).fillna(0.0).to_numpy()
    held_out = np.empty(len(ages))
    for part in range(min(_FOLDS, total)):
        held = lives % _FOLDS == part
        weights, constant = _ridge(values[~held], ages[~held])
        held_out[held] = values[held] @ weights + constant
    first = ages <= first_cycles(settings.lives.smoothing)
    starts = pd.DataFrame({"age": ages, "life": lives, "estimate": held_out})[first]
    means = starts.pivot_table(index="age", columns="life", values="estimate").expanding().mean()
    limits = means.mean(axis=1) + _SPREADS * (1 + _FEWEST_FRESH / total) * means.std(axis=1)
    is_under_way = ages > _UNDER_WAY * endings.last_ages
    weights, constant = _ridge(values, ages)
    return Freshness(
        weights=(weights / spreads).to_dict(),
        centres=centres.to_dict(),
        constant=constant,
        limits=tuple(limits.tolist()),
        is_sharp=bool(np.mean(held_out[is_under_way] <= limits.iloc[-1]) <= settings.verdict.escape_rate),
    )


def _counter_start(settings: Settings, cases: Cases, endings: Endings) -> float | None:
    """The count of a life's first cycle: by the counter, or by a time column that just counts each life's cycles."""
    if counter := settings.data.counter:
        return float(np.nanmin(read_times(cases.frame[counter].to_numpy())))
    times = cases.times(settings)
    if times is None or not endings.lives.any():
        return None
    starts = np.unique(times - endings.ages + 1)
    return float(starts[0]) if len(starts) == 1 else None


def side_by_side(settings: Settings, cases: Cases, endings: Endings) -> int:
    """The most lives that were under way at one time on one machine."""
    is_timed = _counter_start(settings, cases, endings) is None
    places = pd.Series(np.argsort(cases.order(settings)) if is_timed else np.arange(len(cases)))
    machines = cases.frame[settings.data.machine] if settings.data.machine else np.zeros(len(cases))
    most = 1
    for _, own in places.groupby(machines):
        lives = own.groupby(endings.lives[own.index])
        firsts, lasts = np.sort(lives.min()), np.sort(lives.max())
        most = max(most, int((np.arange(1, len(firsts) + 1) - lasts.searchsorted(firsts)).max()))
    return most


def usual_start(
    settings: Settings, cases: Cases, sensors: list[str], written: Sequence[Condition]
) -> UsualStart:
    """What a version knows of each machine and part number, with the usual values of some sensors.

    No step becomes the usual that goes halfway to a limit on the usual value which a person has `written`.
    """
    if not settings.has_usual:
        return UsualStart()
    usual, (codes, keys) = UsualValues(cases, settings), cases.named_combinations(settings)
    leeways = {name: usual.leeway(name) for name in sensors}
    for condition in written:
        sensor, is_ratio = settings.against_usual(condition.attribute) or ("", False)
        if sensor in leeways and not isinstance(condition.value, str):
            typical = np.nanmedian(cases.column(sensor))
            limit = typical * condition.value if is_ratio else typical + condition.value
            step, leeway = float(leeways[sensor].change(typical, limit)) / 2, leeways[sensor]
            nearer = {"rise": min(leeway.rise, step)} if step > 0 else {"fall": min(leeway.fall, -step)}
            leeways[sensor] = leeway._replace(**nearer)  # type: ignore[arg-type]
    ends = {name: usual.at_the_ends(name, leeway) for name, leeway in leeways.items()}
    times, cycles = cases.times(settings), np.bincount(codes + 1)[1:]
    midways = {} if times is None else pd.Series(times).groupby(codes).quantile(0.5, "lower")
    known = {
        key: Known(
            cycles=cycles[code],
            last={name: tuple(last[code].tolist()) for name, (_, last) in ends.items()},
            first={name: first[code] for name, (first, _) in ends.items()},
            midway=midways.get(code, -np.inf),
        )
        for code, key in enumerate(keys)
    }
    return UsualStart(leeways=leeways, known=known)


def _ridge(values: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, float]:
    centred = values - values.mean(axis=0)
    gram = centred.T @ centred + _RIDGE * len(values) * np.eye(values.shape[1])
    weights = np.linalg.solve(gram, centred.T @ outcome)
    return weights, float(outcome.mean() - values.mean(axis=0) @ weights)


def _best_feedback(settings: Settings, cases: Cases, predictor: Predictor, target: str) -> Feedback:
    """The best offset, unless following the measurements' own course does clearly better.

    There is always one: even where learning saw no drift, a new one must be corrected.
    """
    measured, predicted = sizes_and_estimates(settings, cases, predictor, target)
    gate = gate_of(settings, cases, predictor, target)
    plain = Feedback(reach=float(np.nanstd(measured)) or 1.0, gate=gate)
    order = cases.order(settings)
    series = cases.lives(settings) if settings.data.life else cases.combinations(settings) + 1
    order = order[np.argsort(series[order], kind="stable")]
    places = np.flatnonzero(~np.isnan(predicted[order]))[-_MOST_GAUGED:]
    if len(places) < _FEWEST_GAUGED:
        return plain
    slots, predicted, measured = (each[order[places]] for each in (series, predicted, measured))

    def error(feedback: Feedback) -> float:
        total = 0.0
        for every in _MEASURED_EVERY:
            shown = np.where(np.arange(len(places)) % every == 0, measured, np.nan)
            table = np.zeros((slots.max() + 1, PARTS_WIDTH))
            offsets = corrections(slots, places + 1.0, predicted, shown, table, feedback.way)[0]
            total += np.abs(predicted + offsets - measured).mean()
        return total

    offset = min((plain.model_copy(update={"fading": fading}) for fading in _FADINGS), key=error)
    course = min((offset.model_copy(update={"course": course}) for course in _COURSES), key=error)
    return course if error(course) < _CLEARLY_BETTER * error(offset) else offset


def gate_of(settings: Settings, cases: Cases, predictor: Predictor, target: str) -> float:
    """How far a reading may miss the prediction before it is queried: twice what one held-out part in 20 did."""
    measured, predicted = sizes_and_estimates(settings, cases, predictor, target)
    was_tried = not np.isnan(measured - predicted).all()
    misses = np.abs(measured - (predicted if was_tried else np.nanmedian(measured)))
    return 2 * float(np.nanquantile(misses, 0.95)) or np.inf
