"""Box neurons: each is 1 inside a box of the input space and 0 outside it.

They are kept as the leaves of binary trees. A tree's boxes fill the space without overlap, so a row fires just
one of them, which is found by walking down from the root.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Boxes:
    """The nodes of any number of trees, in shared arrays."""

    roots: np.ndarray  # learners × outputs × trees
    column: np.ndarray  # the scaled column that a node tests
    cut: np.ndarray  # NaN in a leaf, so that no row is above it
    child: np.ndarray  # where a row goes, or to the next node if it is above the cut; a leaf leads to itself
    value: np.ndarray  # a leaf's output weight

    @classmethod
    def none(cls, learners: int, outputs: int) -> "Boxes":
        """For networks that have only smooth neurons."""
        indexes = np.empty(0, np.uint32)
        roots = np.empty((learners, outputs, 0), np.uint32)
        return cls(roots, indexes, np.empty(0, np.float32), indexes, np.empty(0))

    @classmethod
    def join(cls, parts: Sequence["Boxes"], axis: int) -> "Boxes":
        """The trees of all the parts, with their `roots` joined along this axis."""
        roots, children, offset = [], [], 0
        for part in parts:
            roots.append(part.roots + offset)
            children.append(part.child + offset)
            offset += len(part.child)
        return cls(
            roots=np.concatenate(roots, axis=axis),
            column=np.concatenate([part.column for part in parts]),
            cut=np.concatenate([part.cut for part in parts]),
            child=np.concatenate(children),
            value=np.concatenate([part.value for part in parts]),
        )

    @property
    def is_leaf(self) -> np.ndarray:
        """For each node, whether it is a box neuron."""
        return self.child == np.arange(len(self.child))

    def fired(self, x: np.ndarray) -> np.ndarray:
        """Rows × learners × outputs × trees: the weights of the boxes that fire.

        `x` is rows × learners × scaled columns.
        """
        rows, learners, _ = x.shape
        row, learner = np.arange(rows).reshape(-1, 1, 1, 1), np.arange(learners).reshape(-1, 1, 1)
        node = np.broadcast_to(self.roots, (rows, *self.roots.shape))
        while True:
            following = self.child[node] + (x[row, learner, self.column[node]] > self.cut[node])
            if np.array_equal(following, node):
                return self.value[node]
            node = following
