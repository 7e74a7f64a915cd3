"""The flagged cycles that a page has room for, and the rules that fired on them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knowledge.diagnosis.decisions import DecisionModel
from knowledge.diagnosis.model import Model
from knowledge.line.summary import gravity

MOST_CYCLES = 100
_OF_EACH_CAUSE = 3
_RULES_OF_A_CYCLE = 6


@dataclass(frozen=True)
class Objection:
    """A decision that speaks against a cycle."""

    decision: str
    rules: list[str]
    more: int


@dataclass(frozen=True)
class FlaggedCycle:
    position: int
    name: str
    verdict: str
    reason: str
    objections: list[Objection]


@dataclass(frozen=True)
class CitedRule:
    decision: str
    id: str
    text: str
    confidence: float
    fired: int
    """On how many cycles of the batch."""


class Flagged:
    """The gravest cycles, and the first few of each cause, so that a common cause hides no rare one."""

    def __init__(self, model: Model) -> None:
        self.judges, self._seen = model.judges, 0
        self._kept: pd.DataFrame | None = None
        self._fired = {name: Counter[str]() for name in self.judges}

    def add(self, rows: pd.DataFrame) -> None:
        rows = rows.set_axis(range(self._seen + 1, self._seen + 1 + len(rows)))
        self._seen += len(rows)
        for name, fired in self._fired.items():
            for ids, cycles in rows[f"{name}_rules"].value_counts().items():
                fired.update(dict.fromkeys(ids.split(), cycles))
        kept = pd.concat([self._kept, rows[rows["verdict"] != "ok"]])
        if len(kept) > MOST_CYCLES:
            repeats = kept.groupby(["verdict", "cause"]).cumcount() >= _OF_EACH_CAUSE
            kept = kept.iloc[np.sort(np.lexsort((gravity(kept), repeats))[:MOST_CYCLES])]
        self._kept = kept

    def cycles(self) -> list[FlaggedCycle]:
        if self._kept is None:
            return []
        return [
            FlaggedCycle(
                position,
                row["cycle"],
                row["verdict"],
                row["reason"].removeprefix(f"{row['verdict']}: "),
                [objection for judge in self.judges.values() if (objection := _objection(judge, row))],
            )
            for position, row in self._kept.iloc[np.argsort(gravity(self._kept), kind="stable")].iterrows()
        ]

    def rules(self, cycles: list[FlaggedCycle]) -> list[CitedRule]:
        cited = {(o.decision, rule) for cycle in cycles for o in cycle.objections for rule in o.rules}
        return [
            CitedRule(name, rule, text, confidence, self._fired[name][rule])
            for name, judge in self.judges.items()
            for rule, text, confidence in zip(judge.ids, judge.texts, judge.confidence, strict=True)
            if (name, rule) in cited
        ]


def _objection(judge: DecisionModel, row: pd.Series) -> Objection | None:
    name, fired = judge.name, row[f"{judge.name}_rules"].split()
    marked = judge.verdict_levels[judge.labels == row[name]].any()
    if not fired or not (marked or row["cause"].startswith((f"{name} may be", f"{name}:"))):
        return None
    # Classic rules fire by the dozen. Those that speak for a worse class come first.
    accusing = {judge.ids[index]: place for place, index in enumerate(judge.witnesses)}
    fired.sort(key=lambda rule: accusing.get(rule, len(accusing)))
    return Objection(name, fired[:_RULES_OF_A_CYCLE], len(fired[_RULES_OF_A_CYCLE:]))
