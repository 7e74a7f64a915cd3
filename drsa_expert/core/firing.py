"""Which rules fire on which cases."""

from collections.abc import Sequence

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.table import DecisionTable

_CELLS = 1 << 17
"""Condition-case pairs tested at once: few enough to stay in the processor's cache."""
_LEAST_ROWS = 64


def interval(condition: Condition, attribute: Attribute) -> tuple[float, float]:
    """The lowest and the highest value of a table that meet the condition."""
    code = attribute.code(condition.value)
    least = 0.0 if attribute.levels else -np.inf  # keeps UNSEEN out
    return {
        ">=": (code, np.inf),
        ">": (np.nextafter(code, np.inf), np.inf),
        "<=": (least, code),
        "<": (least, np.nextafter(code, -np.inf)),
        "=": (code, code),
    }[condition.operator]


class Firing:
    """Rules made ready to be tested on rows of a table's attributes. A shared condition is tested once."""

    def __init__(self, table: DecisionTable, rules: Sequence[Rule]) -> None:
        conditions = dict.fromkeys(condition for rule in rules for condition in rule.conditions)
        number = {condition: place for place, condition in enumerate(conditions)}
        self._columns = np.array([table.position[condition.attribute] for condition in conditions], np.intp)
        ends = [interval(c, table.attributes[table.position[c.attribute]]) for c in conditions]
        self._lows, self._highs = np.array(ends).reshape(-1, 2).T[:, :, None]
        # Row k has the k-th condition of each rule. Shorter rules are filled up with one that always holds.
        longest = max((len(rule.conditions) for rule in rules), default=0)
        self._slots = np.full((max(longest, 1), len(rules)), len(conditions))
        for place, rule in enumerate(rules):
            self._slots[: len(rule.conditions), place] = [number[c] for c in rule.conditions]

    def __call__(self, values: np.ndarray, missing_fires: bool) -> np.ndarray:
        """Cases × rules: whether all of the rule's conditions hold."""
        fired = np.empty((len(values), self._slots.shape[1]), bool)
        step = max(_CELLS // (len(self._columns) + 1), _LEAST_ROWS)
        for start in range(0, len(values), step):
            tested = values[start : start + step].T[self._columns]
            holds = np.ones((len(tested) + 1, tested.shape[1]), bool)
            if missing_fires:
                holds[:-1] = ~((tested < self._lows) | (tested > self._highs))
            else:
                holds[:-1] = (tested >= self._lows) & (tested <= self._highs)
            fired[start : start + step] = holds[self._slots].all(axis=0).T
        return fired
