"""The arrays that a stored predictor holds, and the checks that they pass before use."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

FORMAT = 2


@dataclass(frozen=True)
class Stored:
    """One stored array. Axes of the same name have the same length in all arrays."""

    axes: tuple[str | int, ...]
    kind: str = "f"  # NumPy's letter for floats or integers
    since: int = 1  # the first format that has it
    gaps: bool = False  # whether it may hold NaN


ARRAYS = {
    "pairs": Stored(("columns", 2), kind="i"),
    "learned_range": Stored((2, "inputs")),
    "centre": Stored(("learners", "columns")),
    "floor": Stored(("learners", "columns")),
    "ceiling": Stored(("learners", "columns")),
    "weights": Stored(("learners", "neurons", "columns")),
    "bias": Stored(("learners", "neurons")),
    "readout": Stored(("learners", "neurons", "outputs")),
    "intercept": Stored(("learners", "outputs")),
    "noise": Stored(("outputs",)),
    "scores": Stored(("residuals", "outputs")),
    "convergence": Stored(("generations",)),
    "usual": Stored(("inputs",), since=2, gaps=True),
    "held_out": Stored((2, "rows", "outputs"), since=2, gaps=True),
}


def array_names(stored_format: int) -> list[str]:
    """The arrays of one format. Raises ValueError for a format that this release doesn't know."""
    if stored_format not in range(1, FORMAT + 1):
        raise ValueError(
            f"The predictor has format {stored_format!r} and this release reads formats up to {FORMAT}. "
            "Open it with a newer release."
        )
    return [name for name, stored in ARRAYS.items() if stored.since <= stored_format]


def damaged(why: str) -> ValueError:
    """The error for a predictor that this program could not have written."""
    return ValueError(f"The predictor is damaged: {why}.")


def check_arrays(arrays: Mapping[str, np.ndarray], inputs: int) -> None:
    """Raise ValueError unless the arrays fit each other. Compiled code relies on this for its indexes."""
    lengths: dict[str | int, int] = {2: 2, "inputs": inputs}
    for name, array in arrays.items():
        stored = ARRAYS[name]
        for axis, length in zip(stored.axes, array.shape, strict=False):
            lengths.setdefault(axis, length)
        if array.shape != tuple(lengths.get(axis) for axis in stored.axes) or not array.size:
            raise damaged(f"{name} has the shape {array.shape}")
        if array.dtype.kind != stored.kind:
            raise damaged(f"{name} holds the wrong kind of values")
        if np.isinf(array).any() or (np.isnan(array).any() and not stored.gaps):
            raise damaged(f"{name} holds values that are not finite")
    source = arrays["pairs"][:, 0]
    if source.min() < 0 or source.max() >= inputs:
        raise damaged("a column refers to an input that it doesn't have")
    if (arrays["noise"] <= 0).any() or (np.diff(arrays["scores"], axis=0) < 0).any():
        raise damaged("its calibration is out of order")
