"""The arrays that a stored predictor holds, and the checks that they pass before use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from predictor.network import Boxes

NUMBER = -1  # in `pairs`, in place of a level, for a column that is a number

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
