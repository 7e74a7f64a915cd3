"""How far rules stand out from what a search finds in pure noise."""

import math

import numpy as np

from drsa_expert.compact.drafts import Draft
from drsa_expert.compact.page import Page

_EVIDENCE_PER_RULE = 2.0


def rules_supported(page: Page) -> int:
    """How long the page may be, going by the significance of each of its rules taken alone."""
    # About how many independent conditions there are to choose from: close thresholds act alike.
    choices = float((1 + np.log(np.maximum(page.grid.sizes - 1, 1)) ** 1.5).sum())
    evidence = sum(max(0.0, _evidence(page, draft, choices)) for draft in page.rules)
    return math.ceil(evidence / _EVIDENCE_PER_RULE)


def _evidence(page: Page, draft: Draft, choices: float) -> float:
    """The rule's G statistic, less about what the best rule of its length reaches on shuffled classes."""
    right = page.truth[draft.conclusion.split] == (draft.conclusion.sign > 0)
    observed = np.bincount(2 * draft.fires + right, page.counts, 4).reshape(2, 2)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    if observed[1, 1] <= expected[1, 1]:
        return 0.0
    seen = observed > 0
    statistic = 2 * observed[seen] @ np.log(observed[seen] / expected[seen])
    return statistic - 2 * math.log(page.fit.n_splits * choices ** len(draft.cuts))
