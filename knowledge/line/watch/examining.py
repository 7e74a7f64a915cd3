"""The cycles of one file that are not recorded yet, and whether each looks finished."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from features.recordings import Job
from features.recordings.cycles import Cycle
from features.recordings.sheet import Sheet
from features.tables import ReadOptions
from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.diagnosis.model import Model
from knowledge.line.batch.pipeline import CHUNK_ROWS
from knowledge.line.batch.planning import plan_tasks
from knowledge.line.batch.sources import Source
from knowledge.line.tasks import TableRows, Task, run_task, unreadable
from knowledge.line.watch.log import Log, Record
from knowledge.line.writers import records


@dataclass
class Found:
    record: Record
    digest: str
    """Of the cycle's place and its samples: the same after a copy, a touch, or a new version of the study."""
    lacking: bool
    """Whether the rest of the file, or of the sheet, might yet supply something."""
    last: bool = False
    replaces: str | None = None
    """The digest of what the file held for this cycle before, and holds no longer."""


@dataclass(frozen=True)
class Examiner:
    model: Model
    options: ReadOptions
    sheet: Path | None
    recorded: Log

    def examine(self, source: Source, name: str) -> list[Found]:
        found, last, recipe = list[Found](), None, self.model.settings.recordings
        file, present = name, set[str]()
        if recipe and recipe.layout == "file-per-sensor" and source.kind == "recording":
            name = name.rpartition("/")[0]  # the files of all sensors hold the same cycles
        for task in self._tasks(source):
            digests = [digest(ascii(facts).encode()) for facts in _facts(task, name)]
            last = digests[-1]
            present.update(digests)
            if all(each in self.recorded for each in digests):
                continue
            chunk = run_task(self.model, self.options, task)
            # Without a sheet, no waiting will bring a setting.
            cycles = task.cycles if isinstance(task, Job) and not self.sheet else ()
            never = {why for cycle in cycles for why in cycle.unset.values()}
            notes = chunk.readings.notes if isinstance(task, Job) else {}
            never |= set(self.model.inputs.doubts(chunk.readings).values())
            lacking = {*chunk.readings.errors, *(row for (row, _), why in notes.items() if why not in never)}
            found += [
                Found(record, digests[row], row in lacking)
                for row, record in enumerate(records(chunk.rows))
                if digests[row] not in self.recorded
            ]
        # In a table that grows, a row without its line break may be half written.
        growing = source.kind == "table" and file in self.recorded.stamps and not _ends_a_line(source.path)
        for each in found:
            each.last = each.digest == last
            each.lacking |= each.last and growing
            earlier = self.recorded.newest.get((file, each.record["cycle"]))
            each.replaces = None if earlier in present else earlier
        return found

    def require_ids(self) -> None:
        """Rows can't be matched by order with files that come one by one."""
        recipe = self.model.settings.recordings
        if self.sheet and recipe and not Sheet(self.sheet, recipe, self.options).index:
            raise InputError(f'{self.sheet} needs a column "cycle" with the name of each recording. Add one.')

    def _tasks(self, source: Source) -> Iterator[Task]:
        sheet, fault = self.sheet, ""
        try:
            self.require_ids()
        except InputError as error:
            sheet, fault = None, str(error)
        try:
            for task in plan_tasks(self.model, [source], sheet, self.options, CHUNK_ROWS):
                if fault and isinstance(task, Job):
                    self._withdraw_settings(task, fault)
                yield task
        except InputError as error:
            yield unreadable(self.model, source.path.name, str(error))

    def _withdraw_settings(self, job: Job, fault: str) -> None:
        """The signals can still call for a stop, but no constant may stand in for what the sheet would say."""
        assert self.model.settings.recordings is not None
        for cycle in job.cycles:
            for name in self.model.settings.recordings.settings:
                cycle.settings.pop(name, None)
                cycle.unset[name] = fault


def _ends_a_line(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".dat", ".log"):
        return True
    with suppress(OSError), path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    return True


def _facts(task: Task, name: str) -> list[object]:
    if isinstance(task, Job):
        return [(name, cycle.id, _content(cycle)) for cycle in task.cycles]
    if isinstance(task, TableRows):
        columns = [task.table.text(column) for column in task.table.columns]
        return [(name, *row) for row in zip(task.cycles(), *columns, strict=True)]
    return [(name, task.readings.errors)]


def _content(cycle: Cycle) -> str:
    if cycle.samples:
        return digest(b"".join(values.tobytes() for values in cycle.samples.columns.values()))
    if cycle.error is None:
        with suppress(OSError), cycle.files[0].open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
