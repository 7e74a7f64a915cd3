"""A finding is one reason for a verdict. Findings become each cycle's verdict and its sentence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, ParamSpec, TypeAlias

import numpy as np

from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.base.wording import brief

MOST_REASONS = 3
_MANY = 8
_OPENINGS = np.array([f"{verdict}: " for verdict in VERDICTS], dtype=object)
_JOINTS = np.array(["", *["; "] * (MOST_REASONS - 1)], dtype=object)

Words = Callable[[np.ndarray], Sequence[str] | np.ndarray | str]
"""The words for some rows. They are made only for the rows whose sentence has room for them."""


@dataclass(frozen=True)
class Finding:
    """One reason for a verdict, as it holds for some cycles of a chunk."""

    cause: str
    """The same for all cycles, so that a summary can count it."""
    holds: np.ndarray
    words: Words | None = None
    """None where the cause says it all."""
    level: int = OK
    subject: str = ""
    """The decision or target that it is about; empty for doubt about the inputs."""
    at_once: bool = False
    """Whether a stop counts without being confirmed by the life's other cycles."""
    by_person: bool = False
    """Whether it comes from a person's rule, which is about the values as they were read."""
    gives_way: bool = False
    """Whether it is left out for a cycle that a decision or target flags."""

    def where(self, cycles: np.ndarray) -> "Finding":
        """The finding for some of the cycles alone."""
        return replace(self, holds=self.holds & cycles)

    def texts(self, rows: np.ndarray) -> np.ndarray:
        """The words for each of some rows."""
        texts = np.empty(len(rows), dtype=object)
        texts[:] = self.words(rows) if self.words else self.cause
        return texts


Facts = ParamSpec("Facts")
Reason: TypeAlias = Callable[Facts, Iterator[Finding]]


class Reasons(Generic[Facts]):
    """Some reasons that look at the same facts, in the order in which they are told."""

    def __init__(self) -> None:
        self.levels: dict[Reason[Facts], int] = {}

    def giving(self, level: int) -> Callable[[Reason[Facts]], Reason[Facts]]:
        """Add a reason, whose cycles get at least this verdict."""

        def add(reason: Reason[Facts]) -> Reason[Facts]:
            self.levels[reason] = level
            return reason

        return add

    def findings(self, subject: str, *facts: Facts.args, **named: Facts.kwargs) -> list[Finding]:
        """What they find in any of the cycles. `subject` is the decision or target that it is about."""
        return [
            replace(finding, level=level, subject=subject)
            for reason, level in self.levels.items()
            for finding in reason(*facts, **named)
            if np.count_nonzero(finding.holds)
        ]


def briefs(values: np.ndarray, digits: int = 4) -> list[str]:
    """`brief` of each value, several times faster: for numbers of ordinary size it is the plain format."""
    if len(values) < _MANY:
        return [brief(value, digits) for value in values.tolist()]
    one_format_for_all = " ".join([f"%.{digits}g"] * len(values))
    texts = (one_format_for_all % tuple(values.tolist())).split()
    sizes = np.abs(values)
    ordinary = (sizes > 1e-300) & (sizes < 10.0**digits - 1) & (digits <= 15)
    for row in np.flatnonzero(~ordinary).tolist():
        texts[row] = brief(values[row], digits)
    return texts


def briefs_apart(values: np.ndarray, digits: np.ndarray) -> np.ndarray:
    """As `briefs`, with a number of digits for each value."""
    texts = np.empty(len(values), dtype=object)
    for each in set(digits.tolist()):
        texts[digits == each] = briefs(values[digits == each], int(each))
    return texts


def levels(findings: Sequence[Finding], n_cycles: int) -> np.ndarray:
    """Each cycle's verdict: the highest level among the findings that hold for it. A stop beats an error."""
    level = np.zeros(n_cycles, np.int8)
    for finding in reversed(gravest_first(findings)):
        level[finding.holds] = finding.level
    return level


def sentences(findings: Sequence[Finding], level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's reason, and the cause that it begins with.

    The reason has the findings of the cycle's own level, one for each subject. Doubt about the inputs is told
    beside a stop too.
    """
    reasons, causes = _OPENINGS[level], np.full(len(level), "", dtype=object)
    told, named = np.zeros(len(level), np.int16), dict[str, np.ndarray]()
    for finding in gravest_first(findings):
        wanted = level == finding.level
        if not finding.subject:
            wanted |= level == STOP
        elif finding.subject in named:
            wanted &= ~named[finding.subject]
        (rows,) = (finding.holds & wanted & (told < MOST_REASONS)).nonzero()
        if len(rows):
            before = told[rows]
            causes[rows[before == 0]] = finding.cause
            reasons[rows] += _JOINTS[before] + finding.texts(rows)
            told[rows] = before + 1
            named.setdefault(finding.subject, np.zeros(len(level), bool))[rows] = True
    return reasons, causes


def gravest_first(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that hold for some cycle. Of one level, doubt about the inputs comes first."""
    holding = (finding for finding in findings if np.count_nonzero(finding.holds))
    return sorted(holding, key=lambda finding: (finding.level != STOP, -finding.level, finding.subject != ""))
