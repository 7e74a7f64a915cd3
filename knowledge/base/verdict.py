"""The four verdicts, by name and as levels for arrays."""

from enum import StrEnum


class Verdict(StrEnum):
    """What is to be done with a cycle. It compares equal to its name: `verdict == "stop"`."""

    OK = "ok"
    CHECK = "check"
    STOP = "stop"
    ERROR = "error"

    @property
    def level(self) -> int:
        """The verdict as a number. Of several reasons, the one with the highest level decides."""
        return VERDICTS.index(self)


VERDICTS = tuple(Verdict)
"""The verdicts by level."""
OK, CHECK, STOP, ERROR = (verdict.level for verdict in VERDICTS)

GRAVEST_FIRST = (Verdict.STOP, Verdict.ERROR, Verdict.CHECK, Verdict.OK)
"""The order in which to tell of them: an unreadable file must not hide a stop."""
