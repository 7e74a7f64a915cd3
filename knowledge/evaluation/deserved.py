"""The verdict that a cycle's own classes and measurements call for."""

import numpy as np

from knowledge.base.verdict import OK, STOP
from knowledge.models.risk import tolerance_risk
from knowledge.models.snapshot import Snapshot

UNKNOWN = -1


def deserved_by_name(snapshot: Snapshot) -> dict[str, np.ndarray]:
    """By decision and target: the level of the verdict that each cycle deserves, or UNKNOWN."""
    cases, deserved = snapshot.cases, {}
    for name, problem in snapshot.problems.items():
        deserved[name] = np.where(problem.all_ranks < 0, UNKNOWN, problem.verdict_levels[problem.all_ranks])
    for name in snapshot.settings.targets:
        measured = cases.column(name)
        outside = tolerance_risk(measured, *cases.tolerance(snapshot.settings, name)) > 0
        deserved[name] = np.where(np.isnan(measured), UNKNOWN, np.where(outside, STOP, OK))
    return deserved


def deserved_verdicts(snapshot: Snapshot) -> np.ndarray:
    """The level of the gravest verdict that each cycle deserves; UNKNOWN where it has no outcome."""
    return np.max([np.full(len(snapshot.cases), UNKNOWN), *deserved_by_name(snapshot).values()], axis=0)
