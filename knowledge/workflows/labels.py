"""The labels of the learning cycles: those that contradict each other, and correcting one in study.toml."""

import math
from dataclasses import dataclass, replace

import numpy as np
import tomlkit

from drsa_expert.conflicts import Conflicts, find_conflicts
from drsa_expert.core.dominance import dominated, dominating
from drsa_expert.limits import CONFLICT_ROWS
from knowledge.base.errors import InputError
from knowledge.learning.problem import Problem
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Correction
from knowledge.study import Study


def conflicts_of(problem: Problem, limit: int = 50) -> Conflicts:
    """A decision's conflicts, of which up to `limit` are listed. Its rows are positions in `problem.ids`."""
    if len(problem.rows) > CONFLICT_ROWS:
        raise InputError(f"conflicts are listed for up to {CONFLICT_ROWS:,} cycles; look at a part of them")
    return find_conflicts(problem.table, limit)


def cones(problem: Problem, cycle: str) -> list[list[str]]:
    """The other labelled cycles that are at least as good on every attribute, and those at most as good."""
    rows = np.flatnonzero(problem.ids == cycle)
    if not len(rows):
        return [[], []]
    found = (problem.ids[cone(problem.table, int(rows[0]))] for cone in (dominating, dominated))
    return [ids[ids != cycle].tolist() for ids in found]


@dataclass(frozen=True)
class Label:
    """How a cycle's class stands: corrected, or without a correction as in the data, which is never changed."""

    decision: str
    cycle: str
    correction: Correction | None = None

    def as_in(self, settings: Settings) -> "Label":
        """The same cycle's label, as some settings have it."""
        own = (c for c in settings.corrections if (c.decision, c.cycle) == (self.decision, self.cycle))
        return replace(self, correction=next(own, None))

    @classmethod
    def corrected(cls, problem: Problem, cycle: str, label: str | None, note: str = "") -> "Label":
        """Another class, or with None none. Without ids, a few of the cycle's values tell if its row moves."""
        row, cases, settings = problem.cases.row(cycle), problem.cases, problem.settings
        numbers = [] if settings.id_column else [n for n in settings.inputs if n not in cases.facts.levels]
        values = {name: float(cases.column(name)[row]) for name in numbers[:3]}
        witness = {name: value for name, value in values.items() if not math.isnan(value)}
        correction = Correction(cycle=cycle, decision=problem.name, label=label, note=note, witness=witness)
        return cls(problem.name, cycle, correction)

    def write(self, study: Study) -> str:
        """Make it stand so in study.toml. Gives what to tell the user."""
        study.edit_settings(self._in_text)
        if self.correction is None:
            return f"Cycle {self.cycle} has the class in the data again."
        if self.correction.label is None:
            return f"Cycle {self.cycle} is left out."
        return f"Cycle {self.cycle} is now {self.correction.label}."

    def _in_text(self, text: str) -> str:
        document = settings_file.document(text)
        entries = document.setdefault("corrections", tomlkit.aot())
        for index in reversed(range(len(entries))):
            if (str(entries[index]["cycle"]), entries[index]["decision"]) == (self.cycle, self.decision):
                del entries[index]
        if self.correction:
            entries.append(self.correction.model_dump(exclude_defaults=True))
        if not entries:
            del document["corrections"]
        return tomlkit.dumps(document)
