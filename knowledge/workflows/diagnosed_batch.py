"""Diagnosed cycles held in memory, to go through with the worst first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import GRAVEST_FIRST
from knowledge.diagnosis.advice import Clearing, Neighbour, similar_cycles, what_would_clear
from knowledge.diagnosis.inputs import InputValues
from knowledge.diagnosis.model import Model
from knowledge.diagnosis.result import Diagnosis
from knowledge.line.batch.pipeline import diagnose_files
from knowledge.line.batch.results import require_replaceable, write_results
from knowledge.study import Study


@dataclass(frozen=True)
class Advice:
    """What would clear a cycle, and the learning cycles most like it."""

    clearing: Clearing | None
    similar: list[Neighbour]


def telling_first(diagnosis: Diagnosis) -> list[str]:
    """A cycle's inputs: those that its reason names, then those of the rules that fired, then the others."""
    fired = " ".join(rule.evidence for result in diagnosis.decisions.values() for rule in result.fired)

    def unnamed(name: str) -> tuple[bool, ...]:
        return tuple(f" {name} " not in f" {words}" for words in (diagnosis.reason, fired))

    return sorted(diagnosis.values, key=unnamed)


class DiagnosedBatch:
    """Cycles are known by their position in the files."""

    def __init__(
        self,
        study: Study,
        paths: Sequence[Path],
        settings: Path | None = None,
        version: int | None = None,
        progress: Progress = quiet,
    ) -> None:
        self.study, self.inputs = study, [*paths, *filter(None, [settings])]
        self.snapshot = study.in_force(version)
        self.model = Model(self.snapshot)
        self.remarks: list[str] = []
        self._chunks = list(
            diagnose_files(
                self.model, paths, settings=settings, progress=progress, remark=self.remarks.append
            )
        )
        self._starts = np.cumsum([0, *(len(chunk.rows) for chunk in self._chunks)])
        if not self._starts[-1]:
            raise InputError(f"{paths[0]} holds no cycle")
        rows = pd.concat([chunk.rows[["cycle", "verdict", "cause"]] for chunk in self._chunks])
        self.cycles, self.verdicts, self.causes = (rows[name].array for name in rows)
        by_verdict = {verdict: np.flatnonzero(self.verdicts == verdict) for verdict in GRAVEST_FIRST}
        self.counts = {verdict: len(found) for verdict, found in by_verdict.items() if len(found)}
        self.worst_first = np.concatenate(list(by_verdict.values()))

    def explain(self, position: int) -> Diagnosis:
        """One cycle's diagnosis in full."""
        index = int(self._starts.searchsorted(position, "right")) - 1
        readings, row = self._chunks[index].readings, position - int(self._starts[index])
        own = InputValues(
            readings.values[row : row + 1],
            {0: readings.errors[row]} if row in readings.errors else {},
            {
                (0, name): readings.notes[row, name]
                for name in self.model.inputs.names
                if (row, name) in readings.notes
            },
        )
        return self.model.explain(own, self.cycles[position])

    def what_if(self, logged: Diagnosis, changes: Mapping[str, object]) -> Diagnosis:
        """A cycle with some values changed. A value that can't be read is refused."""
        changed = self.model.diagnose({**logged.values, **changes}, logged.cycle, what_if=True)
        if changed.verdict == "error":
            raise InputError(changed.reason.removeprefix("error: "))
        return changed

    def advice(self, diagnosis: Diagnosis) -> Advice:
        """The advice for one cycle, which takes a moment to find."""
        if diagnosis.verdict == "error":
            return Advice(None, [])
        flagged = diagnosis.verdict != "ok" and diagnosis.decisions
        clearing = what_would_clear(self.model, self.snapshot, diagnosis) if flagged else None
        return Advice(clearing, similar_cycles(self.model, self.snapshot, diagnosis, 3))

    def require_free(self, output: Path) -> None:
        """Refuse an output that would replace an input or a part of the study."""
        require_replaceable(self.study, output, self.inputs)

    def save(self, output: Path) -> None:
        """The verdicts as logged, in the order of the files; no "what if" is among them."""
        self.require_free(output)
        write_results(self.model, iter(self._chunks), output, title=self.study.folder.resolve().name)
