"""Each cycle's tolerance, which may depend on one of its inputs."""

from collections.abc import Sequence

import numpy as np

from knowledge.data.labels import as_number, label_codes
from knowledge.settings.sections import Target, Tolerance


def tolerances_of(
    target: Target, by: np.ndarray, levels: Sequence[str] = ()
) -> tuple[list[Tolerance], np.ndarray]:
    """The target's tolerances, and for each cycle the position of its own; -1 where it has none.

    `by` has the cycles' values of the column that the tolerance depends on, coded by `levels` if it is text.
    """
    tolerances: list[Tolerance] = [*target.tolerances.values(), target]
    general = len(target.tolerances) if target.band or not target.by else -1
    positions = np.where(np.isnan(by) & bool(target.by), -1, general)
    for position, name in enumerate(target.tolerances):
        value = label_codes(np.array([name], dtype=object), levels)[0] if levels else as_number(name)
        if value is not None and not (levels and value < 0):
            positions[by == value] = position
    return tolerances, positions


def limits_of(tolerances: Sequence[Tolerance], positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's low and high limit, infinite where there is none."""
    limits = np.array([*(each.tolerance for each in tolerances), (-np.inf, np.inf)])[positions]
    return limits[:, 0], limits[:, 1]
