"""Fitted extreme learning machines, side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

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
    """The first axis of each array is the learner. Scaling and PCA are folded into the weights."""

    centre: np.ndarray  # learners × columns
    floor: np.ndarray  # learners × columns, as a distance from the centre
    ceiling: np.ndarray
    weights: np.ndarray  # learners × neurons × columns
    bias: np.ndarray  # learners × neurons
    readout: np.ndarray  # learners × neurons × outputs
    intercept: np.ndarray  # learners × outputs

    @classmethod
    def join(cls, parts: Sequence["Networks"]) -> "Networks":
        """The learners of all the parts, in order."""
        arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(same).copy(order="C") for same in arrays))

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
        if len(columns) >= COMPILED_FROM and activation == "ramp":
            from predictor.compiled import ramp_answers

            arrays = (np.ascontiguousarray(part, np.float64) for part in (columns, *vars(self).values()))
            return ramp_answers(*arrays).transpose(0, 2, 1)
        learners, _, outputs = self.readout.shape
        answers = np.empty((learners, len(columns), outputs))
        for start in range(0, len(columns), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            answers[:, rows] = self._block_answers(columns[rows], activation).transpose(1, 0, 2)
        return answers

    def _block_answers(self, columns: np.ndarray, activation: str) -> np.ndarray:
        """Rows × learners × outputs."""
        x = np.nan_to_num(np.clip(columns[:, None] - self.centre, self.floor, self.ceiling))
        z = np.tile(self.bias, (len(columns), 1, 1))
        for column in range(columns.shape[1]):
            z += x[:, :, column, None] * self.weights[:, :, column]
        terms = ACTIVATIONS[activation](z)[..., None] * self.readout
        terms[:, :, 0] += self.intercept
        return terms.cumsum(axis=2)[:, :, -1]  # `sum` would choose its order by the array's shape
