"""Learning what is normal.

Each input gets a band, and so does its distance from what a few other inputs make one expect. A band begins as the
middle 90 % of the learning values. All bands are then widened together, each by the length of its own tails, until
no more than the false alarm rate of the held-out cycles lie outside any.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knowledge.data.attributes import Wiring
from knowledge.data.cases import Cases
from knowledge.data.ranges import FEW_VALUES, accepted_range, usual_range
from knowledge.learning.folds import Folds, folds_for
from knowledge.policy.normal import Band, Normal, Relation, Relations
from knowledge.settings.schema import Settings, expected_name

_SAMPLE = 4_000
_TAIL = 0.05
_ODD_SHARE = 0.02
"""The oddest learning cycles set no standard: some of them will be bad ones that nobody knew of."""
_CORE = 0.85
_LONGEST_TAIL = 3
"""In widths of the middle 90 %."""
_USUAL_STEPS = 3.0
"""So many tail lengths beyond the middle 90 % hold nearly all values, unless groups or times differ."""
_FEW_GROUPS = 3
_MOST_RELATIONS, _MOST_WITNESSES, _CYCLES_PER_WITNESS = 100, 5, 20
_WORTH_A_WITNESS = 0.2
"""Another witness must explain this share of what is left."""
_MOST_UNEXPLAINED = 0.5
_LEAST_ERROR = 0.002
"""As a share of the input's spread. It keeps an exact copy of a column from being doubted for its rounding."""
_OFTEN_MISSING = 0.005
_BY_CHANCE = 1e-4
_FINE, _COARSE, _RESTING = 0.003, 0.02, 0.15
"""Chances that two learning cycles have the very same value."""
_ROUGH_REPEATS, _COARSE_REPEATS = 10, 20


def learn_normal(
    settings: Settings,
    cases: Cases,
    learned_rows: Mapping[str, list[np.ndarray]],
    judged: Collection[str],
    wanted: Collection[str],
    is_alone: bool,
) -> Normal:
    """What is normal for a study's cycles.

    `learned_rows` has, for each input in use, the rows that each model which uses it has learned from. The
    `judged` inputs are those of rules and targets. Labels have shown what their values mean, so their bands
    only keep the models to ground that they know. The `wanted` inputs get a relation, however weak.
    """
    names, rate = _watched(settings, learned_rows, is_alone), settings.verdict.false_alarm_rate
    learned, accepted, seen = _ranges(settings, cases, learned_rows)
    numbers = [name for name in names if name in learned]
    sensors = [name for name in numbers if name in settings.sensors]
    free = [name for name in sensors if is_alone or name not in judged]
    layout = _Layout(settings, cases, numbers, free, wanted)
    size = min(len(cases), max(_SAMPLE, int(20 / rate)))
    rows = np.sort(np.random.default_rng(0).choice(len(cases), size, replace=False))
    values, groups = cases.matrix(layout.names)[rows], cases.groups(settings)
    for own, name in zip(values.T, numbers, strict=False):
        own[(own < learned[name][0]) | (own > learned[name][1])] = np.nan
    folds = folds_for(settings, cases, rows, count=5)
    fit = _calibrated(layout, values, folds, rate, 1 if groups is None else groups.max() + 1)

    bands = [Band(name, *accepted[name]) for name in numbers if name not in free]
    for name, column, low, high in zip(free, layout.banded, fit.low, fit.high, strict=False):
        floor, ceiling = (-np.inf, np.inf) if settings.has_usual else accepted[name]
        low = -np.inf if name in settings.shapes else max(low, floor)
        bands.append(Band(layout.names[column], float(low), float(min(high, ceiling))))
    # Beside models that judge, a relation is kept if it can tell whether one of their inputs is wrong.
    in_use = {*wanted, *learned_rows}
    vouched = (each for name, each in fit.relations.items() if settings.sources_of(name) <= in_use)
    worth_keeping, relations = {name for each in vouched for name in each.columns}, {}
    for subject, error in zip(layout.subjects, fit.high[len(free) :].tolist(), strict=True):
        if (relation := fit.relations.get(subject)) and (is_alone or subject in worth_keeping):
            (name,) = settings.sources_of(subject)
            relations[name] = replace(relation, error=error)
            ends = (math.exp(-error), math.exp(min(error, 99))) if relation.by_ratio[0] else (-error, error)
            bands.append(Band(expected_name(name, relation.by_ratio[0]), *ends))
    bands.sort(key=lambda band: names.index(min(settings.sources_of(band.attribute))))

    in_order, wiring = cases.matrix(sensors)[cases.order(settings)], Wiring(settings)
    repeats = {n: _longest_repeat(own, n in learned_rows) for n, own in zip(sensors, in_order.T, strict=True)}
    repeats[""] = _longest_repeat(in_order.sum(axis=1), True)
    return Normal(
        learned,
        accepted,
        seen,
        tuple(name for name in names if np.isnan(cases.column(name)).mean() > _OFTEN_MISSING),
        {name: " ".join(wiring.sensors_of([name])) for name in names},
        relations,
        tuple(_rounded(band) for band in bands if not math.isnan(band.high)),
        {name: most for name, most in repeats.items() if most},
        is_alone,
    )


def _watched(settings: Settings, used: Collection[str], is_alone: bool) -> list[str]:
    """Features of recordings take time. Beside those in use, only the shapes of their channels are worked out."""
    names = [name for name in settings.inputs if name in used or name not in settings.outcomes]
    if settings.recordings is None or is_alone:
        return names
    needs = settings.recordings.needs
    channels = needs(list(used)).channels
    wanted = {*used, *(name for name in settings.shapes if needs([name]).channels[0] in channels)}
    return [name for name in names if name in wanted or settings.inputs[name].role == "setting"]


Ranges = dict[str, tuple[float, float]]


def _ranges(
    settings: Settings, cases: Cases, learned_rows: Mapping[str, list[np.ndarray]]
) -> tuple[Ranges, Ranges, dict[str, tuple[float, ...]]]:
    """The learned and the accepted range of each number, and the categories, as all models know them."""
    learned, accepted, seen = {}, {}, {}
    for name, column in settings.inputs.items():
        parts = [cases.column(name)[rows] for rows in learned_rows.get(name, [np.arange(len(cases))])]
        parts = [values[~np.isnan(values)] for values in parts]
        nominal = any(decision.preferences.get(name) == "nominal" for decision in settings.decisions.values())
        if name in cases.facts.levels or nominal:
            seen[name] = tuple(sorted(set.intersection(*(set(values.tolist()) for values in parts))))
        elif parts := [values for values in parts if len(values)]:
            margin, is_setting = settings.verdict.range_margin, column.role == "setting"
            learned[name] = _overlap([usual_range(values) for values in parts])
            accepted[name] = _overlap([accepted_range(values, margin, is_setting) for values in parts])
    return learned, accepted, seen


def _overlap(ranges: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return max(low for low, _ in ranges), min(high for _, high in ranges)


def _finest(values: np.ndarray) -> float:
    """The least difference between two of an input's values. If it has only one, a thousandth of that."""
    distinct = np.unique(values[~np.isnan(values)])
    return float(np.diff(distinct).min() if len(distinct) > 1 else 1e-3 * (abs(distinct[0]) or 1))


def _rounded(band: Band) -> Band:
    """The band with short numbers, each moved outward by less than a hundredth of its width."""
    width = band.high - band.low if band.low > -np.inf else abs(band.high)
    if not 0 < width < np.inf:
        return band
    digits = 2 - math.floor(math.log10(width))
    low, high = np.floor(band.low * 10.0**digits + 1e-9), np.ceil(band.high * 10.0**digits - 1e-9)
    low, high = (round(float(end) / 10.0**digits, digits) for end in (low, high))
    return Band(band.attribute, low, high)


class _Layout:
    """The columns that are learned from: the `numbers`, then the sensors' differences from their usual values.

    The `free` inputs get a band of their own. A judged one keeps its relation in raw values, so that a rescaled
    sensor can't become the usual.
    """

    def __init__(
        self, settings: Settings, cases: Cases, numbers: list[str], free: list[str], wanted: Collection[str]
    ) -> None:
        curves, sensors = settings.shapes, [name for name in numbers if name in settings.sensors]
        followed = sensors if settings.has_usual else ()
        differences = {name: settings.feature_of(name, "minus_usual") for name in followed}
        self.names = names = [*numbers, *differences.values()]
        self.sources = np.array([names.index(name) for name in (*numbers, *differences)], int)
        """For each column: that of its input, which may be itself."""
        self.is_raw = np.arange(len(names)) < len(numbers)
        self.banded = [names.index(differences.get(name, name)) for name in free]
        self.finest = np.array([_finest(cases.column(name)) for name in free])

        varied = {name for name in sensors if len(np.unique(cases.column(name))) > FEW_VALUES} - {*curves}
        inputs = [name for name in numbers if name in wanted or name in varied]
        inputs = sorted(inputs, key=lambda name: name in free and name not in wanted)[:_MOST_RELATIONS]
        self.subjects = [differences.get(name, name) if name in free else name for name in inputs]
        """Those that may get a relation. The next four have an entry for each."""
        self.columns = np.array([names.index(name) for name in self.subjects], int)
        self.is_wanted, self.is_judged = np.isin(inputs, list(wanted)), ~np.isin(inputs, free)
        is_curve = np.isin([*numbers, *differences], curves)
        self.witnesses = (self.is_raw == self.is_raw[self.columns, None]) & ~is_curve
        """Which columns may tell of it."""
        self.is_shape = np.isin([*free, *inputs], curves)
        """For each band, of a column or of a relation."""


class _Fit:
    """The middle 90 % of the banded columns, and then of each subject's residual, which is NaN without a relation.

    The relations are those of the `core` of the values.
    """

    def __init__(self, layout: _Layout, values: np.ndarray, core: np.ndarray, longest_tail: float) -> None:
        self.layout, self.relations, direct = layout, _find_relations(layout, core), len(layout.banded)
        ordered = np.sort(self._banded(values), axis=0)
        known = np.count_nonzero(~np.isnan(ordered), axis=0)
        cut = (_TAIL * known).astype(int)
        low, high = np.take_along_axis(ordered, np.array([cut, np.maximum(known - 1 - cut, 0)]), axis=0)
        low[direct:] = -high[direct:]
        beyond = np.clip([low - ordered, ordered - high], 0, longest_tail * (high - low))
        tails = np.nansum(beyond, axis=1) / np.maximum(_TAIL * known, 1) + _TAIL * (high - low)
        # The next value that a coarse sensor can show is no surprise. One that never changed may not change.
        tails[:, :direct] = 1.5 * np.maximum(tails[:, :direct], layout.finest / 2)
        least = [self.relations[name].error if name in self.relations else 0 for name in layout.subjects]
        tails[:, direct:] = np.maximum(tails[1, direct:], least)
        self.low, self.high, self.tails = low, high, np.maximum(tails, 1e-9 * np.maximum(np.abs(high), 1e-9))

    def steps(self, values: np.ndarray) -> np.ndarray:
        """By how many tail lengths each cycle lies outside each band."""
        own = self._banded(values)
        return np.maximum((self.low - own) / self.tails[0], (own - self.high) / self.tails[1])

    def _banded(self, values: np.ndarray) -> np.ndarray:
        residuals = np.full((len(values), len(self.layout.subjects)), np.nan)
        has_one = [name in self.relations for name in self.layout.subjects]
        residuals[:, has_one] = Relations(self.relations, self.layout.names).residuals(values)
        return np.hstack([values[:, self.layout.banded], np.abs(residuals)])


def _without_the_oddest(layout: _Layout, values: np.ndarray) -> _Fit:
    """A few odd cycles bend a relation until they fit it. So they are sought by a fit to the core of the others."""
    kept = values
    for odd_share in (1 - _CORE, _ODD_SHARE):
        oddness = np.fmax.reduce(_Fit(layout, values, kept, 0).steps(values), axis=1, initial=-1.0)
        kept = values[oddness <= np.quantile(oddness, 1 - odd_share, method="higher")]
    return _Fit(layout, kept, kept, _LONGEST_TAIL)


def _calibrated(layout: _Layout, values: np.ndarray, folds: Folds, rate: float, groups: int) -> _Fit:
    """The bands, so wide that `rate` of the held-out cycles lie outside one or more."""
    fit = _without_the_oddest(layout, values)
    held_out = [_without_the_oddest(layout, values[learning]).steps(values[held]) for learning, held in folds]
    steps = np.nan_to_num(np.vstack(held_out or [fit.steps(values)]), nan=-1.0)
    # One input that differs from group to group, or counts up, must not widen the bands of all others.
    stretch = np.maximum(np.quantile(steps, 1 - _TAIL, axis=0) / _USUAL_STEPS, 1)
    stretch[stretch > 1] *= 1 + _FEW_GROUPS / groups * (groups > 1)
    # A curve's band has a share of the rate to itself, or the many summary features would use it all up.
    kinds = [kind for kind in (layout.is_shape, ~layout.is_shape) if kind.any()]
    oddness = [(steps / stretch)[:, kind].max(axis=1) for kind in kinds]
    ranks = np.sort(np.max([np.zeros(len(steps)), *(each.argsort().argsort() for each in oddness)], axis=0))
    places, allowed = np.arange(len(steps)), rate * (len(steps) + 1)
    rank, widths = np.interp(len(steps) - allowed, places, ranks), stretch
    for kind, own in zip(kinds, oddness, strict=True):
        # Too few cycles can't show the rate. Tails then are taken to thin out as an exponential one does.
        widening = np.interp(rank, places, np.sort(own)) + max(-math.log(allowed), 0)
        # More unknown bad cycles than the rate allows for must not widen the bands until they hold those too.
        widest = max(4 * np.quantile(own, 0.9), _USUAL_STEPS) * max(math.log(rate, _ODD_SHARE), 1) ** 2
        widths[kind] *= min(widening, widest) * (_spell(own) if folds.forward else 1)
    direct = len(layout.banded)
    widths[direct:] = np.where(layout.is_judged, np.maximum(widths, _USUAL_STEPS)[direct:], widths[direct:])
    fit.low, fit.high = fit.low - widths * fit.tails[0], fit.high + widths * fit.tails[1]
    return fit


def _spell(oddness: np.ndarray) -> float:
    """How much longer the spells of odd cycles last than by chance, up to a limit.

    Where they come in spells, the learning cycles show only a few events, and later weeks will bring worse ones.
    """
    is_odd = oddness > np.quantile(oddness, 0.9)
    spells = np.count_nonzero(is_odd & ~np.roll(is_odd, 1))
    return float(np.clip(0.8 * is_odd.sum() / max(spells, 1), 1, 2))


def _find_relations(layout: _Layout, values: np.ndarray) -> dict[str, Relation]:
    """The relations that explain at least half of their input's variance."""
    by_ratio = layout.is_raw & ~(values <= 0).any(axis=0)
    scaled = np.log(values, out=values.copy(), where=by_ratio)
    known = ~np.isnan(scaled)
    centred = np.where(known, scaled - np.nansum(scaled, axis=0) / np.maximum(known.sum(axis=0), 1), 0.0)
    subjects, most, relations = layout.columns, min(_MOST_WITNESSES, len(values) // _CYCLES_PER_WITNESS), {}
    for index, witnesses in enumerate(_best_witnesses(centred.T @ centred, subjects, layout.witnesses, most)):
        columns = [subjects[index], *witnesses]
        rows = known[:, columns].all(axis=1) & known[:, layout.sources[columns]].all(axis=1)
        table = scaled[:, columns][rows]
        if not (witnesses or layout.is_wanted[index]) or len(table) < _CYCLES_PER_WITNESS:
            continue
        others, own = np.column_stack([table[:, 1:], np.ones(len(table))]), table[:, 0]
        coefficients, spread = np.linalg.lstsq(others, own)[0], own.std()
        is_telling = np.var(own - others @ coefficients) < _MOST_UNEXPLAINED * spread**2
        if not (is_telling or layout.is_wanted[index]):
            continue
        names, logs = tuple(layout.names[column] for column in columns), tuple(by_ratio[columns].tolist())
        relation = Relation(names, logs, tuple(coefficients.tolist()), _LEAST_ERROR * spread)
        if not layout.is_raw[columns[0]]:
            raw = layout.sources[columns]
            constant = float(np.median(values[:, raw][rows] @ [1, *-coefficients[:-1]]))
            relation = replace(relation, raw=tuple(layout.names[each] for each in raw), raw_constant=constant)
        relations[names[0]] = relation
    return relations


def _best_witnesses(
    products: np.ndarray, subjects: np.ndarray, allowed: np.ndarray, most: int
) -> list[list[int]]:
    """Forward selection for all subjects at once: each time the column that explains most of what is left."""
    each, sizes = np.arange(len(subjects)), np.diag(products)
    shared, left = products[subjects], np.tile(sizes, (len(subjects), 1))
    going, parts = np.ones(len(subjects), bool), list[np.ndarray]()
    witnesses: list[list[int]] = [[] for _ in subjects]
    for _ in range(most if len(subjects) else 0):
        usable = allowed & (left > 1e-9 * sizes)
        going &= usable[each, subjects]
        usable[each, subjects] = False
        explained = np.where(usable, shared**2 / np.where(usable, left, 1), 0.0)
        best = explained.argmax(axis=1)
        going &= explained[each, best] > _WORTH_A_WITNESS * left[each, subjects]
        for index in np.flatnonzero(going).tolist():
            witnesses[index].append(int(best[index]))
        part = products[best] - sum(earlier * earlier[each, best, None] for earlier in parts)
        parts.append(part * going[:, None] / np.sqrt(np.where(going, left[each, best], 1))[:, None])
        shared, left = shared - parts[-1] * parts[-1][each, subjects, None], left - parts[-1] ** 2
    return witnesses


def _longest_repeat(values: np.ndarray, matters: bool) -> int:
    """For how many cycles in a row an input may stay exactly the same; 0 if that says nothing about it.

    It goes by the chance of a repeat, and not by the longest one seen: the learning cycles may be a sample, or
    hold a frozen spell themselves.
    """
    values = values[~np.isnan(values)]
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    spells = np.sort(np.diff(firsts, append=len(values)))
    counts = np.unique(values[firsts], return_counts=True)[1]
    if len(counts) <= FEW_VALUES:
        return 0
    alike = (counts * (counts - 1)).sum() / (len(firsts) * (len(firsts) - 1))
    chance = max(alike, np.mean(spells[:-1] > 1), _BY_CHANCE)
    is_slow = np.mean(np.diff(values) ** 2) < values.var()
    rests = counts.max() > _RESTING * len(firsts) or chance > 0.9
    if rests or (is_slow and alike > _FINE) or (alike > _COARSE and not matters):
        return 0
    # A slow sensor with coarse steps looks like any other among sampled cycles, so it gets more time.
    least = _COARSE_REPEATS if alike > _COARSE else _ROUGH_REPEATS if alike > _FINE and not matters else 2
    return max(least, math.ceil(math.log(_BY_CHANCE) / math.log(chance)), 2 * int(spells[-3]) - 2)
