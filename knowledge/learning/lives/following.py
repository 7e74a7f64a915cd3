"""What is learned for following cycles: the looks of a fresh life, the usual values, and how to use the gauge."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drsa_expert.core.rules import Condition
from features.lives.feedback import PARTS_WIDTH, corrections
from features.lives.history import first_cycles
from features.tables.times import read_times
from knowledge.base.progress import Progress
from knowledge.data.cases import Cases
from knowledge.data.lives import UsualValues
from knowledge.learning.lives.choice import features_of, wearing_sensors
from knowledge.learning.lives.endings import Endings, find_endings, learn_cycles_left
from knowledge.learning.prediction import sizes_and_estimates
from knowledge.policy.policy import Feedback, Freshness, Known, LifeModels, Predictor, UsualStart
from knowledge.settings.schema import Settings

_FEWEST_LIVES, _FOLDS, _RIDGE, _SPREADS = 3, 5, 0.05, 2.5
_UNDER_WAY = 0.5
"""As a share of the life."""
_FADINGS = (0.5, 0.65, 0.8)
_GAINS_AND_DRIFTS = ((0.35, 0.0), (0.6, 0.0), (1.0, 0.0), (1.0, 0.3), (1.0, 0.7))
_COURSES = [(gain, trust, drift) for gain, drift in _GAINS_AND_DRIFTS for trust in (0.0, 0.2, 0.5)]
_CLEARLY_BETTER = 0.85
_MEASURED_EVERY = (4, 10)
_FEWEST_CYCLES, _MOST_CYCLES = 30, 5_000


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
    count = lives.max() + 1
    if count < _FEWEST_LIVES or not sensors:
        return None
    names = [*_number_settings(settings), *sensors]
    frame = pd.DataFrame(cases.matrix(names), columns=names).dropna(axis=1, how="all")
    frame = frame.clip(frame.quantile(0.001), frame.quantile(0.999), axis=1)
    centres, spreads = frame.mean(), frame.std().fillna(1.0).replace(0.0, 1.0)
    values = ((frame - centres) / spreads).fillna(0.0).to_numpy()
    held_out = np.empty(len(ages))
    for fold in range(min(_FOLDS, count)):
        held = lives % _FOLDS == fold
        weights, constant = _ridge(values[~held], ages[~held])
        held_out[held] = values[held] @ weights + constant
    first = ages <= first_cycles(settings.lives.smoothing)
    starts = pd.DataFrame({"age": ages, "life": lives, "estimate": held_out})[first]
    means = starts.pivot_table(index="age", columns="life", values="estimate").expanding().mean()
    limits = means.mean(axis=1) + _SPREADS * (1 + _FEWEST_LIVES / count) * means.std(axis=1)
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
    places = np.flatnonzero(~np.isnan(predicted[order]))[-_MOST_CYCLES:]
    if len(places) < _FEWEST_CYCLES:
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
