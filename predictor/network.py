"""Fitted extreme learning machines, side by side.

Beside its smooth neurons a network has *box neurons*: each is 1 inside a box of the input space and 0 outside.
They are kept as the leaves of binary trees. A tree's boxes fill the space without overlap, so a row fires just
one of them, which is found by walking down from the root.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

COMPILED_FROM = 500  # rows; a smaller batch is answered sooner than Numba loads
BLOCK_ROWS = 8  # so that the hidden layers stay in the processor's cache
STRIDE = 4  # steps down a tree between two looks at which rows have arrived


class Boxes(NamedTuple):
    """The nodes of any number of trees, in shared arrays."""

    roots: np.ndarray  # learners × outputs × trees
    column: np.ndarray  # the scaled column that a node tests
    cut: np.ndarray  # NaN in a leaf, so that no row is above it
    child: np.ndarray  # where a row goes, or to the next node if it is above the cut; a leaf leads to itself
    value: np.ndarray  # a leaf's output weight

    @classmethod
    def join(cls, parts: Sequence["Boxes"], learners: int, outputs: int) -> "Boxes":
        """The trees of all the parts, which come by learner and then by output. There may be none."""
        indexes = np.empty(0, np.uint32)
        moved, nodes = [cls(indexes, indexes, np.empty(0, np.float32), indexes, np.empty(0))], 0
        for part in parts:
            moved.append(part._replace(roots=part.roots.ravel() + nodes, child=part.child + nodes))
            nodes += len(part.child)
        roots, *rest = map(np.concatenate, zip(*moved, strict=True))
        return cls(roots.reshape(learners, outputs, -1), *rest)


class SmoothNeurons(NamedTuple):
    """One hidden layer per learner, with the scaling of its inputs. Each array's first axis is the learner."""

    centre: np.ndarray  # learners × columns
    floor: np.ndarray  # learners × columns, as a distance from the centre
    ceiling: np.ndarray
    gain: np.ndarray  # learners × columns; scales the clipped distance
    weights: np.ndarray  # learners × neurons × columns, PCA folded in; their type sets the layer's precision
    bias: np.ndarray  # learners × neurons
    readout: np.ndarray  # learners × neurons × outputs
    intercept: np.ndarray  # learners × outputs


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(−z)), in a form that never overflows."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def ramp(z: np.ndarray) -> np.ndarray:
    """A rectifier with a rounded corner."""
    return z + np.sqrt(1 + z * z)


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"sigmoid": sigmoid, "ramp": ramp}


@dataclass(frozen=True, eq=False)
class Networks:
    """The smooth neurons and the box neurons of some learners."""

    smooth: SmoothNeurons
    boxes: Boxes
    activation: str

    @classmethod
    def join(cls, parts: Sequence["Networks"]) -> "Networks":
        """The learners of all the parts, in order."""
        smooth = SmoothNeurons(*map(np.concatenate, zip(*(part.smooth for part in parts), strict=True)))
        boxes = Boxes.join([part.boxes for part in parts], *smooth.intercept.shape)
        return cls(smooth, boxes, parts[0].activation)

    @cached_property
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the values beyond which every learner holds it at a limit."""
        centre, floor, ceiling, *_ = self.smooth
        return (centre + floor).min(axis=0), (centre + ceiling).max(axis=0)

    @cached_property
    def reaching_further(self) -> "Networks":
        """The same networks, with limits twice as far apart."""
        _, floor, ceiling, *_ = self.smooth
        half = (ceiling - floor) / 2
        return replace(self, smooth=self.smooth._replace(floor=floor - half, ceiling=ceiling + half))

    def answers(self, columns: np.ndarray) -> np.ndarray:
        """Each learner's prediction: learners × rows × outputs. A missing value counts as the centre.

        Every sum runs in one fixed order, so a row gets the same bits in any batch.
        """
        # NumPy's exponential differs from Numba's in the last bit, so sigmoids never change between the two.
        sigmoid = self.activation == "sigmoid"
        if sigmoid or not 0 < len(columns) < COMPILED_FROM or "predictor.compiled" in sys.modules:
            from predictor import compiled  # here, so that a few rows never wait for Numba

            return compiled.answers(self, columns, sigmoid)
        blocks = (columns[start : start + BLOCK_ROWS] for start in range(0, len(columns), BLOCK_ROWS))
        return np.concatenate([self.ramp_answers(block) for block in blocks], axis=1)

    def ramp_answers(self, columns: np.ndarray) -> np.ndarray:
        """`answers` of ramp neurons for a few rows, by NumPy alone."""
        centre, floor, ceiling, gain, _, bias, _, intercept = self.smooth
        weights, readout, roots, column, child = self._by_term
        distance = np.minimum(np.maximum(columns[:, None] - centre, floor), ceiling)
        distance[np.isnan(distance)] = 0
        x = (distance * gain).astype(weights.dtype)  # rows × learners × columns
        inputs = x.transpose(2, 0, 1)[..., None] * weights
        inputs[0] += bias
        smooth = ramp(sum_in_order(inputs)).transpose(2, 0, 1)[..., None] * readout
        smooth[0] += intercept

        # All rows walk all trees at once. `first_value` is where a walk's own columns begin in the flat `x`.
        node, before = roots.repeat(len(x), axis=1), np.array(-1)
        first_value = np.arange(0, x.size, x.shape[2]).reshape(len(x), -1, 1) + np.zeros_like(node)
        while not (node == before).all():
            for _ in range(STRIDE):
                is_above = x.take(first_value + column.take(node)) > self.boxes.cut.take(node)
                node, before = child.take(node) + is_above, node
        return sum_in_order(np.concatenate([smooth, self.boxes.value.take(node)])).transpose(1, 0, 2)

    @cached_property
    def _by_term(self) -> list[np.ndarray]:
        """The weights, readout and roots as terms × 1 × learners × the rest; and the nodes' columns and children."""
        smooth, boxes = self.smooth, self.boxes
        roots, column, child = (each.astype(np.intp) for each in (boxes.roots, boxes.column, boxes.child))
        terms = smooth.weights.transpose(2, 0, 1), smooth.readout.transpose(1, 0, 2), roots.transpose(2, 0, 1)
        return [*(array[:, None].copy() for array in terms), column, child]


def sum_in_order(terms: np.ndarray) -> np.ndarray:
    """The sum along the first axis, from the first term to the last.

    NumPy adds pairwise along the axis that is contiguous in memory, and term by term along any other.
    """
    if terms[0].size == 1:
        return terms.cumsum(axis=0)[-1]
    return np.add.reduce(np.ascontiguousarray(terms))
