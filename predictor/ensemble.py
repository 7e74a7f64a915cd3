"""The fitted predictor as plain arrays: its predictions, their intervals and explanations, and its stored form.

Intervals come from *scores*: held-out residuals, each divided by the scale of its row. They are always held as
residuals × outputs, with each column sorted.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predictor.network import ACTIVATIONS, Boxes, Networks, SmoothNeurons, sum_in_order

MIN_ROWS = 4  # to learn from
ORDERS = 3  # random orders of the inputs in an explanation; each is also taken backward
CHUNK_ROWS = 8192
NEGLIGIBLE = 1e-6  # of the typical error: an effect this small is rounding
NUMBER = -1  # in `pairs`, in place of a level, for a column that is a number

Limit = ArrayLike | None  # of a tolerance: one number, one per output, or rows × outputs

# Each array's axes, and the types that it may have. Axes of one name have one length in all arrays.
FORMAT_1 = {
    "pairs": ("columns two", "int64"),
    "learned_range": ("two inputs", "float64"),
    **dict.fromkeys(["centre", "floor", "ceiling"], ("learners columns", "float64")),
    "weights": ("learners neurons columns", "float32 float64"),
    "bias": ("learners neurons", "float32 float64"),
    "readout": ("learners neurons outputs", "float64"),
    "intercept": ("learners outputs", "float64"),
    "noise": ("outputs", "float64"),
    "scores": ("residuals outputs", "float64"),
    "convergence": ("generations", "float64"),
}
FORMAT_2 = FORMAT_1 | {
    "gain": ("learners columns", "float64"),
    "box_roots": ("learners outputs trees", "uint32"),
    "box_column": ("nodes", "uint32"),
    "box_cut": ("nodes", "float32"),
    "box_child": ("nodes", "uint32"),
    "box_value": ("nodes", "float64"),
    "usual": ("inputs", "float64"),
    "held_out": ("two rows outputs", "float64"),
}
FORMATS = {1: FORMAT_1, 2: FORMAT_2}
BOX_ARRAYS = [f"box_{name}" for name in Boxes._fields]
_MAY_HOLD_NAN = {"box_cut", "usual", "held_out"}


@dataclass(frozen=True)
class Effect:
    """One input's part in a prediction. A text input's values are its categories."""

    input: str
    value: float | str | None  # None if missing, or a category that was not learned
    usual: float | str | None
    effect: float  # in the output's unit; positive where it raised the prediction


@dataclass(frozen=True)
class Explanation:
    """One output of one row. The effects of all inputs add up to `prediction` − `usual_prediction`."""

    prediction: float
    usual_prediction: float
    effects: tuple[Effect, ...]  # the largest few, largest first


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions, their intervals, and the chances of being out of tolerance. Each is rows × outputs."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    chance_outside: np.ndarray


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A fitted predictor. Its methods take rows × inputs, with NaN for a missing value.

    A text input is given as its index in `levels`, or -1 for a category that was not learned.
    docs/methods/predictor.md describes the arrays.
    """

    inputs: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    pairs: np.ndarray
    learned_range: np.ndarray
    networks: Networks
    noise: np.ndarray
    scores: np.ndarray
    convergence: np.ndarray
    calibration: str
    usual: np.ndarray
    held_out: np.ndarray | None  # None in a model of format 1

    def forecast(
        self, values: np.ndarray, level: float = 0.9, low: Limit = None, high: Limit = None
    ) -> Forecast:
        """Predictions, their intervals, and the chance of lying outside the tolerance `low`..`high`."""
        values = self._checked(values)
        value, variance = np.empty((2, len(values), len(self.noise)))
        for start in range(0, len(values), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            value[rows], variance[rows] = self._estimate(values[rows])
        return self._with_intervals(value, row_scale(self.noise, variance), level, low, high)

    def held_out_forecast(self, level: float = 0.9, low: Limit = None, high: Limit = None) -> Forecast | None:
        """`forecast` for the learning rows, each by learners that never saw it; NaN where there were none.

        A model of format 1 didn't keep these, and gives None.
        """
        if self.held_out is None:
            return None
        return self._with_intervals(self.held_out[0], self.held_out[1], level, low, high)

    def explain(self, row: ArrayLike, count: int = 3) -> list[Explanation]:
        """For each output, the `count` inputs that moved this row's prediction most from a usual cycle's."""
        (values,) = self._checked(np.asarray(row)[None])
        effects = shapley_effects(self._predict, values, self.usual)
        prediction, usual_prediction = self._predict(np.array([values, self.usual])).tolist()
        shown, usual = list(self._shown(values)), list(self._shown(self.usual))
        explanations = []
        for output, own in enumerate(effects.T):
            largest = np.argsort(-abs(own), kind="stable")[:count]
            largest = largest[abs(own[largest]) > NEGLIGIBLE * self.noise[output]]
            listed = tuple(Effect(self.inputs[k], shown[k], usual[k], float(own[k])) for k in largest)
            explanations.append(Explanation(prediction[output], usual_prediction[output], listed))
        return explanations

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        """Rows with an unseen category, or a number beyond the learned range by more than its width."""
        values = self._checked(values)
        least, most = self.learned_range
        reach = np.where([name in self.levels for name in self.inputs], 0, most - least)
        return ((values < least - reach) | (values > most + reach)).any(axis=1)

    def _predict(self, values: np.ndarray) -> np.ndarray:
        return _trimmed_mean(self.networks.answers(expand(values, self.pairs)))

    def _estimate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The learners' average, and the variance that their doubts add."""
        columns, (least, most) = expand(values, self.pairs), self.networks.reach
        answers = self.networks.answers(columns)
        value = _trimmed_mean(answers)
        variance = sum_in_order(np.square(answers - value)) / max(len(answers) - 1, 1)
        beyond = ((columns < least) | (columns > most)).any(axis=1)
        if beyond.any():
            # The prediction stops following a drift, but the part may not.
            continued = self.networks.reaching_further.answers(columns[beyond])
            variance[beyond] += np.square(_trimmed_mean(continued) - value[beyond])
        return value, variance

    def _with_intervals(
        self, value: np.ndarray, scale: np.ndarray, level: float, low: Limit, high: Limit
    ) -> Forecast:
        lowest = np.asarray(-np.inf if low is None else low, dtype=np.float64)
        highest = np.asarray(np.inf if high is None else high, dtype=np.float64)
        if not {lowest.shape, highest.shape} <= {(), value.shape[1:], value.shape}:
            raise ValueError(f"Give a limit once, once per output ({len(self.noise)}) or as rows × outputs.")
        if not (lowest <= highest).all():
            raise ValueError(f"A tolerance runs from low to high (±inf for none); got {lowest} to {highest}.")
        reach, chance = half_width(self._score_sizes, level) * scale, np.zeros_like(value)
        if low is not None or high is not None:
            chance = chance_outside(self.scores, (lowest - value) / scale, (highest - value) / scale)
        return Forecast(value, value - reach, value + reach, chance)

    @cached_property
    def _score_sizes(self) -> np.ndarray:
        return np.sort(np.abs(self.scores), axis=0)

    def _shown(self, row: np.ndarray) -> Iterator[float | str | None]:
        """Each input's value as the user knows it."""
        for name, value in zip(self.inputs, row.tolist(), strict=True):
            if name in self.levels:
                yield self.levels[name][int(value)] if 0 <= value < len(self.levels[name]) else None
            else:
                yield None if math.isnan(value) else value

    def _checked(self, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values, dtype=np.float64)
        if values.ndim != 2 or values.shape[1] != len(self.inputs):
            raise ValueError(f"Expected rows of {len(self.inputs)} inputs, got the shape {values.shape}.")
        return values

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What JSON can hold, and the numeric arrays. A model read from format 1 stays in it."""
        stored_format, networks = 1 if self.held_out is None else max(FORMATS), self.networks
        meta = {
            "format": stored_format,
            "inputs": list(self.inputs),
            "levels": {name: list(levels) for name, levels in self.levels.items()},
            "activation": networks.activation,
            "calibration": self.calibration,
        }
        held = vars(self) | networks.smooth._asdict() | dict(zip(BOX_ARRAYS, networks.boxes, strict=True))
        return meta, {name: held[name] for name in FORMATS[stored_format]}

    @classmethod
    def from_arrays(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Ensemble":
        """The inverse of `to_arrays`. Raises ValueError for anything that it could not have written."""
        try:
            inputs, levels = tuple(meta["inputs"]), {name: tuple(own) for name, own in meta["levels"].items()}
            held = checked_arrays(meta["format"], arrays, len(inputs))
            if meta["activation"] not in ACTIVATIONS or not set(levels) <= set(inputs):
                raise damaged("it names an unknown activation or input")
            smooth = SmoothNeurons(*map(held.pop, SmoothNeurons._fields))
            networks = Networks(smooth, Boxes(*map(held.pop, BOX_ARRAYS)), meta["activation"])
            return cls(inputs, levels, networks=networks, calibration=str(meta["calibration"]), **held)
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged(f"a part is missing or malformed ({error})") from error


def _trimmed_mean(answers: np.ndarray) -> np.ndarray:
    """Without the highest and lowest seventh: on an unseen tool, the odd learner goes far astray."""
    trim = len(answers) // 7
    kept = np.sort(answers, axis=0)[trim : len(answers) - trim]
    return sum_in_order(kept) / len(kept)


def expand(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The networks' columns for rows of inputs: a number stays, and a category becomes indicators.

    An unseen category counts as missing.
    """
    source, level = pairs.T
    columns = values.take(source, axis=1)
    text = level != NUMBER
    if text.any():
        codes = columns[:, text]
        columns[:, text] = np.where(codes >= 0, codes == level[text], np.nan)
    return columns


def row_scale(noise: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """How hard a row is: the typical error, widened where the learners' answers vary."""
    return np.sqrt(noise**2 + variance)


def half_width(sizes: np.ndarray, level: float) -> np.ndarray:
    """The ⌈level · (n + 1)⌉-th smallest of each output's absolute scores, which are sorted."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90 %; got {level}.")
    rank = math.ceil(level * (len(sizes) + 1))
    if rank <= len(sizes):
        return sizes[rank - 1]
    # Too few scores for this level: continue the largest along an exponential tail.
    return sizes[-1] * -math.log1p(-level) / math.log(len(sizes) + 1)


def chance_outside(scores: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The chance of a score under `below` or over `above` (rows × outputs; ±inf for no limit).

    By the rule of succession, (k + 1) / (n + 2): n residuals never promise more than they can show.
    """
    count = len(scores)
    # How many scores lie above each one. The lower tail is the mirror image of the upper one.
    beyond, outside = count - np.arange(count) * (count / max(count - 1, 1)), np.empty_like(below)
    for output, own in enumerate(scores.T):
        outside[:, output] = np.interp(above[:, output], own, beyond)
        outside[:, output] += np.interp(-below[:, output], -own[::-1], beyond)
    chance = (np.minimum(outside, count) + 1) / (count + 2)
    chance[np.isnan(below)] = np.nan  # a row without a prediction; with a single score, `interp` hides it
    return np.where((below == -np.inf) & (above == np.inf), 0.0, chance)


def shapley_effects(
    predict: Callable[[np.ndarray], np.ndarray], row: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Inputs × outputs: Shapley values, estimated from a few fixed orders of the inputs.

    The usual row is turned into `row` one input at a time, and each input is credited with the step that it
    causes. Taking each order both ways shares an interaction of two inputs exactly evenly.
    """
    rng = np.random.default_rng(0)
    steps = np.arange(len(row) + 1)[:, None]
    effects = []
    for _ in range(ORDERS):
        shuffled = rng.permutation(len(row))
        for turn in (shuffled, len(row) - 1 - shuffled):  # the step at which each input changes
            path = np.where(turn < steps, row, usual)
            effects.append(np.diff(predict(path), axis=0)[turn])
    return np.mean(effects, axis=0)


def damaged(why: str) -> ValueError:
    """The error for a predictor that this program could not have written."""
    return ValueError(f"The predictor is damaged: {why}.")


def checked_arrays(stored_format: int, stored: Mapping[str, np.ndarray], inputs: int) -> dict[str, Any]:
    """The arrays of today's format. Raises ValueError unless they fit each other."""
    if stored_format not in FORMATS:
        raise ValueError(
            f"The predictor has format {stored_format!r} and this release reads formats up to {max(FORMATS)}. "
            "Open it with a newer release."
        )
    lengths, arrays = {"two": 2, "inputs": inputs}, {}
    for name, (axes, types) in FORMATS[stored_format].items():
        arrays[name] = array = np.array(stored[name], order="C")
        lengths = dict(zip(axes.split(), array.shape, strict=False)) | lengths
        if array.shape != tuple(map(lengths.get, axes.split())) or not (array.size or name in BOX_ARRAYS):
            raise damaged(f"{name} has the shape {array.shape}")
        if array.dtype not in types.split():
            raise damaged(f"{name} holds the wrong kind of values")
        if np.isinf(array).any() or (np.isnan(array).any() and name not in _MAY_HOLD_NAN):
            raise damaged(f"{name} holds values that are not finite")
    if arrays["weights"].dtype != arrays["bias"].dtype:
        raise damaged("weights and bias differ in precision")
    source, level = arrays["pairs"].T
    if source.min() < 0 or source.max() >= inputs:
        raise damaged("a column refers to an input that it doesn't have")
    if (arrays["noise"] <= 0).any() or (np.diff(arrays["scores"], axis=0) < 0).any():
        raise damaged("its calibration is out of order")
    if stored_format == 1:
        # Its weights held the gain, and it had no boxes. A text input's first column is its commonest level.
        first = np.unique(source, return_index=True)[1]
        usual = np.where(level == NUMBER, arrays["centre"].mean(axis=0), level)[first]
        boxes = dict(zip(BOX_ARRAYS, Boxes.join([], *arrays["intercept"].shape), strict=True))
        return arrays | boxes | {"gain": np.ones_like(arrays["centre"]), "usual": usual, "held_out": None}
    # Every walk must end, and stay within the arrays: compiled code doesn't check its indexes.
    roots, column, cut, child, _ = (arrays[name] for name in BOX_ARRAYS)
    node = np.arange(len(child))
    ends = ((node < child) & (child < len(node) - 1)) | ((child == node) & np.isnan(cut))
    if not (ends.all() and (roots < len(node)).all() and (column < len(source)).all()):
        raise damaged("a tree of box neurons leads nowhere")
    return arrays
