"""Every reason for a verdict, as one function each.

A reason looks at a chunk of cycles and yields findings. Its docstring is its description for users: the
header of a rule file is made from these, and a test holds the manual's table to them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Generic, ParamSpec, TypeAlias

import numpy as np

from knowledge.policy.findings import Finding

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
