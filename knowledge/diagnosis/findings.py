"""A finding is one reason for a verdict. Findings become each cycle's verdict and its sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from knowledge.base.verdict import ERROR, OK, STOP, VERDICTS
from knowledge.base.wording import brief

_MOST_REASONS = 3

Words = Callable[[np.ndarray], Sequence[str] | np.ndarray | str]
"""The words for some rows. They are made only for the rows whose sentence has room for them."""


@dataclass(frozen=True)
class Finding:
    level: int
    cause: str
    """The same for all cycles, so that a summary can count it."""
    holds: np.ndarray
    words: Words
    subject: str = ""
    """One sentence names a decision or target once."""
    about_data: bool = False
    """Doubt about the inputs is told beside a stop too."""


def briefs(values: np.ndarray, digits: int = 4) -> list[str]:
    """`brief` of each value, several times faster: for numbers of ordinary size it is the plain format."""
    texts = (f"%.{digits}g " * len(values) % tuple(values.tolist())).split()
    sizes = np.abs(values)
    ordinary = (sizes > 1e-300) & (sizes < 10.0**digits - 1) & (digits <= 15)
    for row in np.flatnonzero(~ordinary).tolist():
        texts[row] = brief(values[row], digits)
    return texts


def levels(findings: Sequence[Finding], n_cycles: int) -> np.ndarray:
    level = np.zeros(n_cycles, np.int8)
    for finding in findings:
        level[finding.holds & (level < finding.level)] = finding.level
    return level


def sentences(findings: Sequence[Finding], level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's reason, and the cause that it begins with. Findings of level OK close the sentence."""
    reasons = np.array([f"{verdict}: " for verdict in VERDICTS], dtype=object)[level]
    causes = np.full(len(level), "", dtype=object)
    told, named = np.zeros(len(level), np.int16), dict[str, np.ndarray]()
    holding = (finding for finding in findings if finding.holds.any())
    for finding in sorted(holding, key=lambda f: (-f.level, not f.about_data)):
        if finding.level == OK:
            wanted = level != ERROR
        else:
            relevant = (level == finding.level) | ((level == STOP) & finding.about_data)
            wanted = relevant & (told < _MOST_REASONS)
        if finding.subject:
            wanted = wanted & ~named.setdefault(finding.subject, np.zeros(len(level), bool))
        rows = np.flatnonzero(finding.holds & wanted)
        if len(rows):
            first = told[rows] == 0
            causes[rows[first]] = finding.cause
            reasons[rows[~first]] += "; "
            reasons[rows] += np.asarray(finding.words(rows), dtype=object)
            told[rows] += 1
            if finding.subject:
                named[finding.subject][rows] = True
    return reasons, causes
