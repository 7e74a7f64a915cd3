"""Which life features and usual values are worth having."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from features.lives.usual import RUN_IN
from knowledge.data.cases import Cases
from knowledge.learning.folds import Folds, forward_folds, make_folds
from knowledge.settings.schema import Settings

FEWEST_LIVES = 5
"""Fewer can't show what holds for the next life."""
_MOST_SENSORS = 16
_LEAST_CORRELATION = 0.2
_MOST_ROWS, _MOST_ROWS_IN_TIME = 2_000, 8_000
_FEWEST_ROWS_IN_TIME = 180
_FOLDS = 4
_LEAST_GAIN = 0.1
_GAIN_IN_TIME = 0.03
_NEGLIGIBLE = 0.002
_BELOW_ALL = -1e30
_LEAST_MOVE = 0.035
"""As a share of an input's variance. In a steady process, noise alone gives the usual value about 0.015."""
_BLOCKS = 20


def wearing_sensors(settings: Settings, cases: Cases) -> list[str]:
    """The sensors whose rise goes with the age most clearly, in the study's order."""
    rises = {f.source: cases.column(name) for name, f in settings.life_features.items() if f.kind == "rise"}
    ranks = pd.DataFrame(rises, index=range(len(cases))).rank()
    with np.errstate(all="ignore"):
        strength = ranks.corrwith(pd.Series(cases.ages(settings)).rank()).abs()
    best = strength[strength >= _LEAST_CORRELATION].nlargest(_MOST_SENSORS).index
    return [name for name in settings.sensors if name in best]


def features_of(settings: Settings, sensors: list[str]) -> list[str]:
    """The age, and the life features of some sensors."""
    features = settings.life_features.items()
    return [name for name, each in features if each.source in (None, *sensors) and not each.is_usual]


def moving_sensors(settings: Settings, cases: Cases) -> dict[str, str]:
    """The sensors whose usual value moves or differs, each with the feature that compares a cycle with it.

    That is the ratio where the usual value keeps clear of zero, and else the difference.
    """
    settled, moving = _after_run_in(settings, cases), {}
    for name in settings.sensors:
        values, usual = cases.matrix([name, settings.feature_of(name, "usual")])[settled].T
        values, usual = values[~np.isnan(values - usual)], usual[~np.isnan(values - usual)]
        spread = np.clip(values, *np.quantile(values, [0.01, 0.99])).var() if len(values) else 0.0
        if len(values) and usual.var() > _LEAST_MOVE * spread:
            is_clear = usual.min() > 2 * np.quantile(np.abs(values - usual), 0.9)
            moving[name] = settings.feature_of(name, "to_usual" if is_clear else "minus_usual")
    return moving


def _after_run_in(settings: Settings, cases: Cases) -> np.ndarray:
    """The cycles whose usual values are settled, in the order in which they ran."""
    order = cases.order(settings)
    earlier = pd.Series(order).groupby(cases.combinations(settings)[order]).cumcount().to_numpy()
    return np.asarray(order[earlier >= RUN_IN])


def with_chosen_features(settings: Settings, cases: Cases) -> Settings:
    """The settings, with life features and usual values for each decision and target that they help."""

    def choosing(chosen: dict[str, tuple[str, ...]], replaced: dict[str, tuple[str, ...]]) -> Settings:
        lives = settings.lives.model_copy(update={"chosen": chosen, "replaced": replaced})
        return settings.model_copy(update={"lives": lives})

    wearing = wearing_sensors(settings, cases) if settings.data.life else []
    moving = moving_sensors(settings, cases) if settings.has_usual else {}
    chosen, replaced = {}, {}
    for name, attributes, outcome in _learners(choosing({}, {}), cases):
        added: list[str] = []
        offered = features_of(settings, [sensor for sensor in wearing if sensor in attributes])
        if offered and _life_pays(cases, attributes, offered, outcome, cases.lives(settings)):
            added = offered
        if own := {sensor: feature for sensor, feature in moving.items() if sensor in attributes}:
            raw = [*attributes, *added]
            options = [raw, [own.get(each, each) for each in raw], [*raw, *own.values()]]
            best = _best_later(settings, cases, options, outcome, name in settings.decisions)
            added += own.values() if best else ()
            if best == 1:
                replaced[name] = tuple(own)
        if added:
            chosen[name] = tuple(added)
    return choosing(chosen, replaced)


def _learners(settings: Settings, cases: Cases) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Each decision and target whose inputs are left to us, with those, and with a number to predict."""
    for name, decision in settings.decisions.items():
        if decision.attributes is None and not decision.only_informs:
            ranks, levels = cases.ranks(settings, name), np.array([each.level for each in decision.verdicts])
            numbers = ranks if decision.ordered else -levels[ranks]
            yield name, settings.attributes(name), np.where(ranks < 0, np.nan, numbers)
    for name, target in settings.targets.items():
        if target.attributes is None:
            yield name, settings.target_attributes(name), cases.column(name) - cases.middles(settings, name)


def _life_pays(
    cases: Cases, raw: list[str], offered: list[str], outcome: np.ndarray, lives: np.ndarray
) -> bool:
    """Whether the offered columns cut a small forest's error on held-out lives, clearly and in most of them."""
    from sklearn.ensemble import ExtraTreesRegressor  # Here, so that a diagnosis never waits for it.

    rows = _sample(outcome, _MOST_ROWS)
    lives = np.unique(lives[rows], return_inverse=True)[1]
    if lives.max(initial=0) + 1 < FEWEST_LIVES or not raw:
        return False
    folds = make_folds(np.zeros(len(rows)), lives, count=_FOLDS)
    outcome, errors = outcome[rows], np.zeros((2, len(rows)))
    for own, values in zip(errors, (cases.matrix(raw)[rows], cases.matrix(raw + offered)[rows]), strict=True):
        for learning, held in folds:
            forest = ExtraTreesRegressor(12, min_samples_leaf=2, random_state=0)
            own[held] = forest.fit(values[learning], outcome[learning]).predict(values[held]) - outcome[held]
    before, after = errors**2 / (outcome.var() or 1.0)
    return _is_clearly_less(after, before, lives)


def _best_later(
    settings: Settings, cases: Cases, options: list[list[str]], outcome: np.ndarray, has_classes: bool
) -> int:
    """Which inputs do best on later cycles: 0 the raw ones, 1 those against their usual value, 2 both.

    A raw value that moves will move on, so it has to do better to stay. But where wear is what moves it, the
    usual value has to do clearly better.
    """
    order = _after_run_in(settings, cases)
    rows = order[_sample(outcome[order], _MOST_ROWS_IN_TIME)]
    if len(rows) < _FEWEST_ROWS_IN_TIME:
        return 0
    folds = forward_folds(np.arange(len(rows)), _FOLDS)
    raw, instead, both = (_losses(cases.matrix(n)[rows], outcome[rows], folds, has_classes) for n in options)
    blocks = np.arange(len(raw)) * _BLOCKS // len(raw)
    is_both = both.mean() < (1 - _GAIN_IN_TIME) * min(raw.mean(), instead.mean())
    if instead.mean() < (1 - _LEAST_GAIN) * raw.mean():
        # The raw values mislead, and will on the next machine too. So luck must not be what keeps them.
        is_both &= _is_clearly_less(both, instead, blocks, _GAIN_IN_TIME, errors=1.0)
    best = both if is_both else instead
    if settings.data.life:
        pays = _is_clearly_less(best, raw, blocks)
    else:
        pays = is_both or instead.mean() < raw.mean() - _NEGLIGIBLE
    return (2 if is_both else 1) if pays else 0


def _losses(values: np.ndarray, outcome: np.ndarray, folds: Folds, has_classes: bool) -> np.ndarray:
    """The loss of small boosted trees on each held-out row.

    For classes it is the log loss of being worse than the best, which weighs the bad cycles that look good.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    values, losses = np.nan_to_num(values, nan=_BELOW_ALL), np.zeros(len(outcome))
    small, is_worse = {"max_depth": 2, "max_iter": 50, "early_stopping": False}, outcome < outcome.max()
    for learning, held in folds:
        if not has_classes:
            trees = HistGradientBoostingRegressor(**small).fit(values[learning], outcome[learning])
            losses[held] = (trees.predict(values[held]) - outcome[held]) ** 2 / (outcome.var() or 1.0)
        elif 0 < is_worse[learning].mean() < 1:
            trees = HistGradientBoostingClassifier(**small).fit(values[learning], is_worse[learning])
            chances = trees.predict_proba(values[held])[np.arange(len(held)), is_worse[held].astype(int)]
            losses[held] = -np.log(np.maximum(chances, 1e-4))
    return losses[folds.held_out]


def _sample(outcome: np.ndarray, most: int) -> np.ndarray:
    """Some rows that have an outcome, in their order. A rare class keeps more than its share."""
    rows = np.flatnonzero(~np.isnan(outcome))
    _, kind, counts = np.unique(outcome[rows], return_inverse=True, return_counts=True)
    weights = counts[kind] ** (-0.5 if len(counts) <= _BLOCKS else 0.0)
    size = min(most, len(rows))
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False, p=weights / weights.sum()))


def _is_clearly_less(
    after: np.ndarray, before: np.ndarray, groups: np.ndarray, by: float = _LEAST_GAIN, errors: float = 2.0
) -> bool:
    """Whether losses have fallen `by` some share, and by so many standard `errors` among the groups."""
    before, after = (np.bincount(groups, each) / np.bincount(groups) for each in (before, after))
    gains = before - after
    by_luck = errors * gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > max(_NEGLIGIBLE, by * before.mean(), by_luck))
