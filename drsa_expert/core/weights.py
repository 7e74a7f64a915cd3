"""From the fired rules of a weighted rule base to each class's chance, and to one class.

A fired rule gives its weight to every class that its conclusion allows. A better case fires more "at least"
rules and fewer "at most" rules, so of any two classes the better one gains on the worse. That keeps the
dominance principle for the likeliest class and for the chances, whatever the weights (>= 0) and intercepts.
"""

from collections.abc import Sequence

import numpy as np

from drsa_expert.core.rules import Rule, union

HOW_TO_SCORE: dict[bool, str] = {
    True: (
        "Each starting value counts for its class and all better ones; the worst class starts at 0.\n"
        "Each rule that fires adds its weight to every class that it allows.\n"
        "The class with the most points wins; a tie goes to the worse class.\n"
        "A class's chance is exp(its points) divided by the sum of exp(points) over all classes."
    ),
    False: (
        "Each class begins with its starting value.\n"
        "Each rule that fires adds its weight to every class that it allows.\n"
        "The class with the most points wins; a tie goes to the class listed first.\n"
        "A class's chance is exp(its points) divided by the sum of exp(points) over all classes."
    ),
}


def points(
    fired: np.ndarray,
    rules: Sequence[Rule],
    intercepts: Sequence[float] | np.ndarray,
    n_classes: int,
    ordered: bool,
) -> np.ndarray:
    """Each class's points, a row per case. `fired` has a row per case and a column per rule."""
    allowed = np.array([union(rule.relation, rule.rank, n_classes) for rule in rules]).reshape(-1, n_classes)
    weights = np.array([rule.weight or 0.0 for rule in rules])
    start = np.array([0.0, *intercepts]).cumsum() if ordered else np.asarray(intercepts)
    # Rounding makes a tie on paper a tie here, whatever the order of the additions.
    return (fired @ (allowed * weights[:, None]) + start).round(9)


def chances(
    fired: np.ndarray, rules: Sequence[Rule], intercepts: Sequence[float], n_classes: int, ordered: bool
) -> np.ndarray:
    """Each class's chance, a row per case."""
    total = points(fired, rules, intercepts, n_classes, ordered)
    odds = np.exp(total - total.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def choose(chances: np.ndarray, ordered: bool) -> np.ndarray:
    """The likeliest class of each case; a tie goes to the lower rank."""
    return chances.argmax(axis=1)
