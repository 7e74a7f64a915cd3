"""Each rule's record on the cycles that it fired on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knowledge.language.printing import rule_text
from knowledge.scoring.sampling import Estimate
from knowledge.scoring.scorecard import Scorecard

_FLATTERY = 0.1
"""A rule's confidence is measured on the cycles that it was fitted to, so it may fall this much."""


@dataclass(frozen=True)
class RuleScore:
    """One rule of one version."""

    version: int
    decision: str
    rule: str
    text: str
    fired: int
    measured: int
    right: int
    estimated_confidence: Estimate
    learned_confidence: float
    falls: bool
    """Whether it is right less often than in learning, by more than luck explains."""


def rule_scores(card: Scorecard) -> list[RuleScore]:
    """The rules of the card's version that fired on its cycles, those that no longer hold first."""
    scores = []
    for name, problem in card.cycles.truth.problems.items():
        applied = card.version.rules.get(name)
        if applied is None or applied.problem.decision.classes != problem.decision.classes:
            continue
        measured = problem.all_ranks >= 0
        sampling = card.sampling_of(measured)
        pattern_of_cycle, patterns = pd.factorize(card.cycles.rows[f"{name}_rules"])
        ids_of_pattern = [set(pattern.split()) for pattern in patterns]
        for entry in applied.book.active:
            fired = np.array([entry.id in ids for ids in ids_of_pattern])[pattern_of_cycle]
            if not fired.any():
                continue
            right = measured & entry.rule.union(len(problem.decision.classes))[problem.all_ranks]
            now, before = sampling.share(right, fired), applied.statistics[entry.id].confidence
            scores.append(
                RuleScore(
                    version=card.version.number,
                    decision=name,
                    rule=entry.id,
                    text=rule_text(entry.rule, applied.problem.vocabulary),
                    fired=int(fired.sum()),
                    measured=int((fired & measured).sum()),
                    right=int((fired & right).sum()),
                    estimated_confidence=now,
                    learned_confidence=before,
                    falls=bool(now.high < before - _FLATTERY),
                )
            )
    return sorted(scores, key=lambda score: not score.falls)
