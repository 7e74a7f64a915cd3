"""Pieces of work that any thread or machine can do, and the chunk of diagnoses that each gives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.recordings import CYCLE, Job
from features.tables import ReadOptions, Table
from knowledge.base.wording import printable
from knowledge.diagnosis.inputs import InputValues
from knowledge.diagnosis.model import Model

_TRIM = "^[!-~]([ -~]*[!-~])?$"


@dataclass(frozen=True)
class Chunk:
    """Consecutive cycles: their diagnoses, and the values that were judged."""

    rows: pd.DataFrame
    readings: InputValues


@dataclass(frozen=True)
class TableRows:
    table: Table
    id_column: str | None
    first: int
    """The number in its file of the first row."""
    prefix: str

    def cycles(self) -> np.ndarray:
        if self.id_column is None:
            numbers = range(self.first, self.first + len(self.table))
            return np.array([f"{self.prefix}{number}" for number in numbers], dtype=object)
        cells = self.table.cells.column(self.id_column)
        # Ids are all different, so trimming each is slow, and most need none.
        if (
            cells.type == pa.string()
            and pc.all(pc.match_substring_regex(cells, _TRIM), skip_nulls=False).as_py()
        ):
            return cells.to_numpy()
        ids = self.table.text(self.id_column)
        for row in np.flatnonzero(ids == "").tolist():
            ids[row] = f"{self.prefix}row {self.first + row}"
        return ids


@dataclass(frozen=True)
class KnownCycles:
    """Cycles whose values are known already."""

    cycles: list[str]
    readings: InputValues


Task = TableRows | Job | KnownCycles


def unreadable(model: Model, name: str, why: str) -> KnownCycles:
    """One `error` row that stands for a whole file."""
    values = np.full((1, len(model.inputs.names)), np.nan)
    return KnownCycles([printable(name)], InputValues(values, {0: printable(why)}))


def run_task(model: Model, options: ReadOptions, task: Task) -> Chunk:
    cycles: list[str] | np.ndarray
    if isinstance(task, KnownCycles):
        readings, cycles = task.readings, task.cycles
    elif isinstance(task, TableRows):
        readings, cycles = model.inputs.read(task.table), task.cycles()
    else:
        table = model.extract(task, options)
        readings, cycles = model.inputs.read(table), table.text(CYCLE)
    return Chunk(model.diagnose_rows(readings, cycles), readings)
