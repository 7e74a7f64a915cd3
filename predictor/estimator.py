"""The scikit-learn face of the predictor, and a caller's table as numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from predictor.ensemble import MIN_ROWS, NUMBER, Ensemble, Limit, expand
from predictor.network import Networks
from predictor.training.bagging import Bagging, Progress, Split, calibrate, default_folds, run_all
from predictor.training.genetic import GENOMES, GeneticSearch
from predictor.training.learner import fit_learner

Seed = int | np.random.RandomState | None

NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
MAX_INDICATORS = 32


@dataclass(kw_only=True, eq=False, repr=False)
class BaggedGAELM(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Extreme learning machines, each tuned by a genetic search on its own sample, and averaged.

    A learner has `n_neurons` smooth neurons and, for each output, the box neurons of `n_trees` trees.
    `genes` is "scales" (input scales, ridge and PCA weighting) or "weights" (the paper's: the hidden
    weights themselves). `crossover` is a chance per pair of parents, and `mutation` per gene.

    After `fit`: `model_` is the `Ensemble` that predicts, `convergence_` the learners' mean best
    validation error at each generation (in standard deviations of the target),
    `held_out_prediction_` each learning row's prediction by learners that never saw it (NaN where there is
    none), and `calibration_` says how those rows were held out.

    >>> X = np.random.default_rng(0).uniform(-1, 1, (120, 3))
    >>> reg = BaggedGAELM(random_state=0).fit(X, X[:, 0] * X[:, 1], groups=np.arange(120) // 12)
    >>> low, high = reg.predict_interval(X[:2], level=0.9)
    >>> reg.calibration_
    'held out by group (10 groups)'
    """

    n_learners: int = 15
    n_neurons: int = 80
    n_trees: int = 4
    population: int = 12
    generations: int = 8
    crossover: float = 0.95
    mutation: float = 0.2
    genes: str = "scales"
    random_state: Seed = None
    n_jobs: int | None = -1

    @classmethod
    def published(cls, random_state: Seed = None, n_jobs: int | None = -1) -> Self:
        """The paper's setting, with a ridge."""
        model = cls(n_learners=25, n_neurons=150, n_trees=0, random_state=random_state, n_jobs=n_jobs)
        return model.set_params(population=40, generations=100, mutation=0.05, genes="weights")

    @classmethod
    def small(cls, random_state: Seed = None, n_jobs: int | None = -1) -> Self:
        """A setting that fits about four times as fast as the default, to rank cycles by their risk."""
        model = cls(n_learners=5, n_neurons=24, n_trees=6, random_state=random_state, n_jobs=n_jobs)
        return model.set_params(population=4, generations=2)

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        progress: Progress | None = None,
        *,
        time: Any = None,
        folds: Sequence[Split] | None = None,
    ) -> Self:
        """Learn from the rows of `X` and their measured outputs `y`.

        `folds` are pairs of row numbers, to learn from and to hold out; the held-out rows set the intervals.
        Without them, rows of one group are held out together and, with `time` (one sortable value a row), are
        predicted from earlier ones. Raise from `progress(done, total)` to cancel.
        """
        self._check_settings()
        if y is None:
            raise ValueError("BaggedGAELM requires y to be passed, but the target y is None.")
        X = self._checked(_framed(X), reset=True)
        inputs = tuple(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))
        levels = _text_levels(X, inputs) if isinstance(X, pd.DataFrame) else {}
        values = _encode(X, inputs, levels) if isinstance(X, pd.DataFrame) else X
        check_array(values, ensure_all_finite="allow-nan", ensure_min_samples=MIN_ROWS, input_name="X")
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        check_consistent_length(values, y)
        rows, groups = len(y), group_codes(groups, len(y))
        bagging = Bagging(rows, groups, _time_ranks(time, rows))
        folds = _checked_folds(folds or (), rows)
        folds, how = (folds, f"in {len(folds)} folds") if folds else default_folds(bagging, groups)
        if bagging.lone_group:
            how += ", and widened, as one group can't show how the next will differ"
        pairs, usual = _describe(values, [name in levels for name in inputs])
        x, targets = expand(values, pairs), y.reshape(rows, -1)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        bags, further = bagging.plan(self.n_learners, folds, rng)
        search = GeneticSearch(self.population, self.generations, self.crossover, self.mutation)
        genome = partial(GENOMES[self.genes], x.shape[1], self.n_neurons)
        jobs = [
            partial(fit_learner, genome(own), search, self.n_trees, x, targets, bagging, learning)
            for own, (learning, _) in zip(rng.spawn(len(bags + further)), bags + further, strict=True)
        ]
        learners = run_all(jobs, self.generations, effective_n_jobs(self.n_jobs), progress)
        networks, curves = zip(*learners, strict=True)
        judges = zip(networks[len(bags) :] or networks, further or bags, strict=True)
        answers = [(held_out, judge.answers(x[held_out])[0]) for judge, (_, held_out) in judges]
        noise, scores, held_out = calibrate(targets, answers, bagging)

        self.convergence_, self.calibration_ = np.mean(curves[: len(bags)], axis=0), f"held out {how}"
        self.model_ = Ensemble(
            inputs=inputs,
            levels=levels,
            pairs=pairs,
            learned_range=np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)]),
            networks=Networks.join(networks[: len(bags)]),
            noise=noise,
            scores=scores,
            convergence=self.convergence_,
            calibration=self.calibration_,
            usual=usual,
            held_out=held_out,
        )
        self._row_shape = y.shape[1:]
        self.held_out_prediction_ = self._like_y(held_out[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted outputs, shaped like the `y` that was learned."""
        values = self._values(X)
        return self._like_y(self.model_.forecast(values).value)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that should hold the measured value for a share `level` of new rows."""
        values = self._values(X)
        forecast = self.model_.forecast(values, level)
        return self._like_y(forecast.low), self._like_y(forecast.high)

    def chance_outside(self, X: Any, low: Limit = None, high: Limit = None) -> np.ndarray:
        """The chance that the measured value lies outside `low`..`high` (see `Ensemble.forecast`)."""
        values = self._values(X)
        return self._like_y(self.model_.forecast(values, low=low, high=high).chance_outside)

    def far_outside(self, X: Any) -> np.ndarray:
        """Rows with an unseen category, or a number beyond the learned range by more than its width."""
        values = self._values(X)
        return self.model_.far_outside(values)

    def _like_y(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(len(array), *self._row_shape)

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        X, inputs, levels = _framed(X), self.model_.inputs, self.model_.levels
        if isinstance(X, pd.DataFrame):
            names = X.columns.tolist()
            if names != list(inputs):
                X = self._checked(X[list(inputs)] if set(names) == set(inputs) else X, reset=False)
            return _encode(X, inputs, levels)
        if levels:
            raise ValueError(f"Pass a DataFrame: the inputs {', '.join(levels)} were learned as text.")
        return self._checked(X, reset=False)

    def _checked(self, X: Any, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def _check_settings(self) -> None:
        for name in ("n_learners", "n_neurons", "population", "generations"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.n_trees, "n_trees", Integral, min_val=0)
        for name in ("crossover", "mutation"):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1)
        if self.genes not in GENOMES:
            raise ValueError(f"genes must be 'scales' or 'weights', got {self.genes!r}.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_text(column: pd.Series) -> pd.Series:
    # pandas makes 1.0 of the category 1 whenever another row is missing.
    cells = [int(x) if isinstance(x, float) and x.is_integer() else x for x in column.astype(object)]
    return pd.Series(cells, dtype=object).astype(str)


def _framed(X: Any) -> Any:
    """An array with text in it as a DataFrame, whose columns can differ in kind; anything else as it is."""
    holds_objects = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2
    if holds_objects and any(isinstance(cell, str) for cell in X.flat):
        return pd.DataFrame(X)
    return X


def _text_levels(table: pd.DataFrame, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The categories of each column that holds text."""
    levels = {}
    for name, (_, column) in zip(names, table.items(), strict=True):
        kind = pd.api.types.infer_dtype(column.dropna())
        if kind in ("string", "categorical"):
            levels[name] = tuple(sorted(set(_as_text(column.dropna()))))
        elif kind not in NUMBER_KINDS:
            raise ValueError(f"Column {name!r} holds {kind} values. Give it only numbers, or only text.")
    return levels


def _encode(table: pd.DataFrame, names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> np.ndarray:
    """NaN for a missing value, and -1 for a category that is not in `levels`."""
    if not levels and all(dtype.kind in "fiub" for dtype in table.dtypes):
        return table.to_numpy(np.float64, na_value=np.nan)  # In one step, which keeps a single row quick.
    values = np.empty(table.shape)
    for index, (name, (_, column)) in enumerate(zip(names, table.items(), strict=True)):
        if name in levels:
            column = pd.Series(pd.Index(levels[name]).get_indexer(_as_text(column))).mask(column.isna().array)
        try:
            values[:, index] = column.to_numpy(np.float64, na_value=np.nan)
        except ValueError as error:
            raise ValueError(f"Column {name!r} was learned as numbers: {error}.") from error
    return values


def group_codes(groups: Any, rows: int) -> np.ndarray | None:
    """Groups numbered in order of appearance. Rows without a group form one of their own."""
    if groups is None:
        return None
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (rows,):
        raise ValueError(f"groups needs one label for each of the {rows} rows, got the shape {labels.shape}.")
    return pd.factorize(labels, use_na_sentinel=False)[0]


def _checked_folds(folds: Iterable[tuple[Any, Any]], rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The folds that have rows to hold out, and at least two to learn from."""
    pairs = [(np.arange(rows)[learning], np.arange(rows)[held_out]) for learning, held_out in folds]
    if any(np.isin(held_out, learning).any() for learning, held_out in pairs):
        raise ValueError("A fold learns from a row that it holds out.")
    return [(learning, held_out) for learning, held_out in pairs if len(learning) >= 2 and len(held_out)]


def _time_ranks(time: Any, rows: int) -> np.ndarray | None:
    """Each row's place in time, from 0. Rows of the same time keep their order."""
    if time is None:
        return None
    if np.shape(time) != (rows,):
        raise ValueError(f"time needs one value for each of the {rows} rows, got the shape {np.shape(time)}.")
    moments = pd.Series(time).reset_index(drop=True)
    if moments.isna().any():
        raise ValueError(f"time is missing in {moments.isna().sum()} of the {rows} rows.")
    try:
        return moments.sort_values(kind="stable").index.argsort()
    except TypeError as error:
        raise ValueError(f"time holds values that can't be put in order: {error}.") from error


def _describe(values: np.ndarray, is_text: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
    """An (input, level) pair for each column of the networks, and the usual row.

    Only a text's commonest levels get an indicator, and the first of them is usual. For a number that is a median
    which occurred, since half-way between two regimes is no usual cycle.
    """
    pairs, usual = [], np.full(len(is_text), np.nan)
    for index, column in enumerate(values.T):
        known, levels = column[~np.isnan(column)], [NUMBER]
        if is_text[index]:
            counts = np.bincount(known.astype(int), minlength=1)
            levels = np.argsort(-counts, kind="stable")[:MAX_INDICATORS].tolist()
        if len(known):
            usual[index] = levels[0] if is_text[index] else np.quantile(known, 0.5, method="lower")
        pairs += [(index, level) for level in levels]
    return np.array(pairs, dtype=np.int64), usual
