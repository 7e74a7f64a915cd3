"""How rules hold up on cycles that came after them."""

from dataclasses import dataclass, replace

import numpy as np

from drsa_expert.core.rules import RuleStatistics
from knowledge.data.cases import Cases
from knowledge.rules.differences import values_for
from knowledge.rules.running import Running
from knowledge.settings.schema import Settings

_FEWEST_WRONG = 2
_FALL = 0.2


@dataclass(frozen=True)
class Standing:
    rule: str
    before: RuleStatistics
    now: RuleStatistics

    @property
    def falls(self) -> bool:
        """Whether the rule is clearly less often right than it was. One wrong cycle may be chance."""
        wrong = self.now.covered - self.now.support
        expected = self.before.confidence if self.before.covered else 0.5 + _FALL
        return wrong >= _FEWEST_WRONG and self.now.confidence < expected - _FALL


def standings(running: Running, settings: Settings, cases: Cases) -> list[Standing]:
    """Each active rule on those labelled `cases` that were not among its own; none if there are none."""
    problem = running.problem
    decision = settings.decisions.get(problem.name)
    if decision is None or decision.classes != problem.decision.classes:
        return []
    ranks, learned = cases.ranks(settings, problem.name), set(problem.ids)
    rows = np.flatnonzero((ranks >= 0) & np.array([cycle not in learned for cycle in cases.ids]))
    if not len(rows):
        return []
    table = replace(
        running.listed.table, values=values_for(running, cases)[rows], ranks=ranks[rows], groups=None
    )
    records = zip(running.book.entries, running.listed.statistics_on(table), strict=True)
    return [Standing(e.id, running.statistics[e.id], now) for e, now in records if not e.disabled]
