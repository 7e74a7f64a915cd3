"""Fitted extreme learning machines, side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from predictor.boxes import Boxes

COMPILED_FROM = 500  # rows; a smaller batch is answered sooner than Numba loads
BLOCK_ROWS = 32  # so that the hidden layers stay in the processor's cache


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(−z)), in a form that never overflows."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def ramp(z: np.ndarray) -> np.ndarray:
    """A rectifier with a rounded corner."""
    return z + np.sqrt(1 + z * z)


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"sigmoid": sigmoid, "ramp": ramp}


@dataclass(frozen=True, eq=False)
class Networks:
    """One hidden layer per learner, of smooth neurons and box neurons. Each array's first axis is the learner."""

    centre: np.ndarray  # learners × columns
    floor: np.ndarray  # learners × columns, as a distance from the centre
    ceiling: np.ndarray
    gain: np.ndarray  # learners × columns; scales the clipped distance
    weights: np.ndarray  # learners × neurons × columns, PCA folded in; their type sets the layer's precision
    bias: np.ndarray  # learners × neurons
    readout: np.ndarray  # learners × neurons × outputs
    intercept: np.ndarray  # learners × outputs
    boxes: Boxes

    @classmethod
    def join(cls, parts: Sequence["Networks"]) -> "Networks":
        """The learners of all the parts, in order."""
        arrays = {
            name: np.ascontiguousarray(np.concatenate([getattr(part, name) for part in parts]))
            for name in parts[0].smooth_arrays()
        }
        return cls(**arrays, boxes=Boxes.join([part.boxes for part in parts], axis=0))

    def smooth_arrays(self) -> dict[str, np.ndarray]:
        """All but the boxes, by name."""
        return {name: array for name, array in vars(self).items() if name != "boxes"}

    def beyond_reach(self, columns: np.ndarray) -> np.ndarray:
        """Rows with a value so far out that every learner holds it at a limit."""
        least, most = (self.centre + self.floor).min(axis=0), (self.centre + self.ceiling).max(axis=0)
        return ((columns < least) | (columns > most)).any(axis=1)

    def reaching_further(self) -> "Networks":
        """The same networks, with limits twice as far apart."""
        half = (self.ceiling - self.floor) / 2
        return replace(self, floor=self.floor - half, ceiling=self.ceiling + half)

    def answers(self, columns: np.ndarray, activation: str) -> np.ndarray:
        """Each learner's prediction: learners × rows × outputs. A missing value counts as the centre.

        Every sum runs in one fixed order, so a row gets the same bits in any batch.
        """
        # NumPy's exponential differs from Numba's in the last bit, so sigmoids never change between the two.
        if len(columns) >= COMPILED_FROM or activation == "sigmoid":
            from predictor import compiled  # here, so that a few rows never wait for Numba

            return compiled.answers(self, columns, activation == "sigmoid")
        learners, _, outputs = self.readout.shape
        weights = self.weights.transpose(2, 0, 1).copy()
        answers = np.empty((learners, len(columns), outputs))
        for start in range(0, len(columns), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            answers[:, rows] = self._ramp_answers(columns[rows], weights).transpose(1, 0, 2)
        return answers

    def _ramp_answers(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Rows × learners × outputs. Here `weights` is columns × learners × neurons."""
        distance = np.clip(columns[:, None] - self.centre, self.floor, self.ceiling)
        x = (np.where(np.isnan(distance), 0, distance) * self.gain).astype(weights.dtype)
        z = np.tile(self.bias, (len(columns), 1, 1))
        for column, its_weights in enumerate(weights):
            z += x[:, :, column, None] * its_weights
        smooth = ramp(z)[:, :, None] * self.readout.transpose(0, 2, 1)
        smooth[..., 0] += self.intercept
        terms = np.concatenate([smooth, self.boxes.fired(x)], axis=3)
        return terms.cumsum(axis=3)[..., -1]  # `sum` would choose its order by the array's shape
