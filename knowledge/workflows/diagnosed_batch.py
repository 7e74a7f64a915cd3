"""Looking into diagnosed cycles: one in full, or all held in memory and set against their measurements."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.tables import Table, is_parquet_folder
from features.tables.names import IdIndex, id_key
from knowledge.analysis.scoring.score import NothingMeasuredError, Score
from knowledge.analysis.scoring.verdict_files import holds_verdicts, read_any_table
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import GRAVEST_FIRST, STOP
from knowledge.base.wording import some
from knowledge.batch.offline import diagnose_files, require_replaceable, write_results
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.policy.result import Diagnosis, diagnosis_of
from knowledge.policy.run import run
from knowledge.reports.cycle import Background, cycle_document
from knowledge.reports.document import Document
from knowledge.reports.lives import LifeTrace, LifeTraces
from knowledge.reports.summary import Chunk, gravity
from knowledge.study import Study
from knowledge.workflows.window import machine_advice


@dataclass(frozen=True)
class CycleFiles:
    """A table or recordings, with the files that go with them."""

    cycles: Path
    sheet: Path | None = None
    """The settings of recordings."""
    measurements: Path | None = None
    """A table of ids and outcomes."""

    @property
    def paths(self) -> list[Path]:
        """All but the sheet, as `add` and `compare` take them."""
        return [path for path in (self.cycles, self.measurements) if path]

    @property
    def all(self) -> list[Path]:
        """Every file, none of which an output may replace."""
        return [*self.paths, self.sheet] if self.sheet else self.paths


def telling_first(diagnosis: Diagnosis) -> list[str]:
    """A cycle's inputs: those that its reason names, then those of the rules that fired, then the others."""
    fired = " ".join(rule.evidence for result in diagnosis.decisions.values() for rule in result.fired)

    def unnamed(name: str) -> tuple[bool, ...]:
        return tuple(f" {name} " not in f" {words}" for words in (diagnosis.reason, fired))

    return sorted(diagnosis.values, key=unnamed)


def explained(study: Study, model: Model, chunks: Iterable[Chunk], cycle: str) -> tuple[str, Document]:
    """The verdict of the one cycle with this id, and all that is known of it and of its life up to there."""
    traces, key, first_ids = LifeTraces(model), id_key(cycle), list[str]()
    alike: list[tuple[Diagnosis, LifeTrace | None]] = []
    for chunk in chunks:
        ids, start = chunk.rows[CYCLE].tolist(), 0
        first_ids += ids[: 3 - len(first_ids)]
        for row, name in enumerate(ids):
            # Two of one spelling are enough to show that it is ambiguous.
            if id_key(name) == key and sum(each.cycle == name for each, _ in alike) < 2:
                traces.add(chunk, slice(start, row + 1))
                diagnosis, start = model.explain(chunk.readings.row(row), name), row + 1
                alike.append((diagnosis, traces.of(diagnosis.life or "")))
        traces.add(chunk, slice(start, None))
    if not alike:
        raise InputError(f"there is no cycle `{cycle}`. The first ones are called {some(first_ids)}.")
    if len(found := IdIndex(each.cycle for each, _ in alike).rows(cycle)) != 1:
        raise InputError(f"several cycles are called `{cycle}`. Name a file that has only one of them.")
    (diagnosis, life), snapshot = alike[found[0]], study.snapshot(model.version)
    background = replace(
        Background.of(snapshot, diagnosis), at_the_machine=machine_advice(snapshot, diagnosis)
    )
    return diagnosis.verdict, cycle_document(snapshot, diagnosis, background, life)


class DiagnosedBatch:
    """Cycles are known by their position in the files. `snapshot` may be a saved version or a draft's."""

    def __init__(
        self, study: Study, snapshot: Snapshot, files: CycleFiles, progress: Progress = quiet
    ) -> None:
        self.study, self.snapshot, self.files, self.model = study, snapshot, files, snapshot.model
        self.remarks, self._traces, self._chunks = list[str](), LifeTraces(self.model), list[Chunk]()
        paths, sheet, remark = [files.cycles], files.sheet, self.remarks.append
        for chunk in diagnose_files(self.model, paths, settings=sheet, progress=progress, remark=remark):
            self._chunks.append(chunk)
            self._traces.add(chunk)
        self._starts = np.cumsum([0, *(len(chunk.rows) for chunk in self._chunks)])
        rows = self._rows = pd.concat(chunk.rows for chunk in self._chunks)
        self.cycles, self.verdicts, self.causes = (rows[name].array for name in (CYCLE, "verdict", "cause"))
        self.counts = {each: n for each in GRAVEST_FIRST if (n := int((self.verdicts == each).sum()))}
        self._set_against_measurements()

    def with_measurements(self, path: Path) -> "DiagnosedBatch":
        """The same verdicts, set against a lab's file."""
        batch = copy(self)
        batch.files = replace(self.files, measurements=path)
        batch._set_against_measurements()
        return batch

    def _set_against_measurements(self) -> None:
        self.score = self._score()
        """How the verdicts did; None if no cycle is measured."""
        self.deserved = np.full(len(self.cycles), -1)
        """The level of the verdict that each cycle's measurements call for; -1 where it has none."""
        self.score_remarks = self.score.remarks if self.score else []
        if self.score:
            self.deserved[self.score.cycles.rows.index] = self.score.cycles.deserved
        has_escaped = (self.deserved == STOP) & (self.verdicts == "ok")
        self.worst_first = np.lexsort((gravity(self._rows), ~has_escaped))
        """Bad cycles that got ok, and then the others by their verdict."""

    def _score(self) -> Score | None:
        """A lab's file that doesn't fit is refused. Outcomes that merely stand among the cycles need not fit."""
        files, options = self.files, self.snapshot.settings.data.options_for_new_files
        tables = self._own_outcomes()
        if files.measurements:
            tables.append(read_any_table(files.measurements, options))
            if holds_verdicts(tables[-1]):
                raise InputError(f"{files.measurements} holds verdicts, which are no measurements")
        if not tables:
            return None
        verdicts = Table.from_frame(self._rows, files.cycles.name)
        try:
            return Score.of(verdicts, tables, {self.snapshot.number: self.snapshot})
        except InputError as error:
            if files.measurements:
                raise
            if not isinstance(error, NothingMeasuredError):
                self.remarks.append(f"The verdicts are not scored: {error}")
            return None

    def _own_outcomes(self) -> list[Table]:
        """The table or the sheet that was diagnosed, if it has a column of labels or measurements."""
        settings, path = self.snapshot.settings, self.files.sheet or self.files.cycles
        if path.is_dir() and not is_parquet_folder(path):
            return []
        try:
            table = read_any_table(path, settings.data.options_for_new_files)
        except InputError:
            return []  # It is a recording.
        if holds_verdicts(table) or not any(map(table.find, settings.outcomes)):
            return []
        has_ids = table.find(settings.id_column or CYCLE) or table.find(CYCLE)
        if not has_ids and not self.files.sheet and len(table) == len(self.cycles):
            table = replace(table, cells=table.cells.add_column(0, CYCLE, [list(self.cycles)]))
        return [table]

    def findings(self, position: int) -> dict[str, str | float]:
        """What was measured on one cycle, by column."""
        if self.score is None or self.deserved[position] < 0:
            return {}
        return self.score.cycles.findings(self.score.cycles.rows.index.get_loc(position))

    def _readings(self, position: int) -> InputValues:
        index = int(self._starts.searchsorted(position, "right")) - 1
        return self._chunks[index].readings.row(position - int(self._starts[index]))

    def explain(self, position: int) -> Diagnosis:
        """One cycle's diagnosis in full."""
        return self.model.explain(self._readings(position), self.cycles[position])

    def what_if(self, position: int, values: Mapping[str, object]) -> Diagnosis:
        """A cycle with other values, at the same place in its life. A value that can't be read is refused."""
        past = self._readings(position).past
        readings = replace(self.model.inputs.read_one(values), past=past and replace(past, predictions=None))
        assessment = run(self.model, readings, what_if=True)
        changed = diagnosis_of(assessment, self.cycles[position], self.model.version, self.model.digest)
        if changed.verdict == "error":
            raise InputError(changed.reason.removeprefix("error: "))
        return changed

    def life_of(self, diagnosis: Diagnosis) -> LifeTrace | None:
        """The life that a cycle belongs to, as far as these files have it."""
        return self._traces.of(diagnosis.life) if diagnosis.life else None

    def require_saved(self) -> None:
        """Refuse to write out what no saved version stands for."""
        if not self.snapshot.number:
            raise InputError("these verdicts are those of unsaved rules. Save the rules first.")

    def require_free(self, output: Path) -> None:
        """Refuse an output that would replace an input or a part of the study."""
        require_replaceable(self.study, output, self.files.all)

    def save(self, output: Path) -> None:
        """The verdicts as logged, in the order of the files; no "what if" is among them."""
        self.require_saved()
        self.require_free(output)
        write_results(self.model, self._chunks, output, title=self.study.folder.resolve().name)
