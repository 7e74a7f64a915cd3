"""`diagnose`: the runner on files that end, with what it keeps from one run to the next."""

import json
import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from joblib import cpu_count
from pydantic import ValidationError

from features.recordings import CYCLE, Job
from features.tables import ReadOptions, Table, TablePath
from features.tables.names import id_key
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, Record, digest, require_format, write_whole
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, some
from knowledge.batch import files, writers
from knowledge.batch.actions import Action, matched, read_measurements, require_feedback, with_measurements
from knowledge.batch.runner import Cycles, Journal, Reader, Remark, TableRows, Task, run_source, thread_pool
from knowledge.policy.lives.follower import Follower
from knowledge.policy.model import Model
from knowledge.reports.summary import Chunk, Summary
from knowledge.study import Study, migrations

_FORMATS = (*writers.TABLE_FORMATS, ".html", ".htm")


def diagnose_files(
    model: Model,
    paths: Iterable[str | TablePath],
    *,
    settings: str | Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
    remark: Remark = lambda _: None,
    workers: int | None = None,
    chunk_rows: int | None = None,
    scheduler: str | None = None,
    besides: Iterable[TablePath | None] = (),
    measurements: TablePath | None = None,
    follower: Follower | None = None,
    journal: "BatchJournal | None" = None,
) -> Generator[Chunk, None, None]:
    """A row for every cycle in some files, folders and globs, in order.

    `settings` is a sheet with the settings of recordings, and `measurements` a table of measured parts. The files
    in `besides` are never taken for inputs. `follower` has the lives that are under way, and a `journal` has files
    too; with neither, all lives begin here.

    >>> for chunk in diagnose_files(Study("line-4").model(), ["monday.csv"]):
    ...     print(chunk.rows[["cycle", "verdict"]])
    """
    sheet, given = Path(settings) if settings else None, files.expand(paths)
    workers = workers or cpu_count()
    reader = Reader(model, options or model.settings.data.options_for_new_files, remark)
    found = files.find_data_files(given, [sheet, measurements, *besides], reader, workers, progress)
    recordings = [Path(str(file.path)) for file in found if file.is_recording]
    if sheet and found and not recordings:
        raise InputError(files.NO_USE_FOR_A_SHEET)
    journal = journal or BatchJournal(follower or model.follow())
    if measurements:
        silent = Reader(model, reader.options)
        journal.measure(measurements, files.tasks_of(found, sheet, silent), reader)
    recipe = model.settings.recordings
    is_countable = recipe and recipe.layout == "file-per-cycle" and len(recordings) == len(found)
    done, total = 0, len(found) if is_countable else 0

    def report() -> None:
        progress("Diagnosing cycles", done, total)

    if scheduler:
        from knowledge.batch.cluster import cluster_pool
    tasks = files.tasks_of(found, sheet, reader, chunk_rows or files.CHUNK_ROWS)
    tasks = map(journal.features.recall, tasks) if journal.features else tasks
    with cluster_pool(reader, scheduler, recordings) if scheduler else thread_pool(reader, workers) as pool:
        for chunk in run_source(tasks, reader, journal, pool, report):
            done += len(chunk.rows)
            yield chunk
    if not done:
        raise InputError(f"there are no cycles in {some(given, 3)}. Name tables, recordings or their folder.")
    report()


def write_results(model: Model, chunks: Iterable[Chunk], output: Path | TextIO, title: str = "") -> Summary:
    """Write diagnoses, and count them.

    A file appears whole or not at all. A stream gets CSV. `title` names the study in a report.
    """
    summary = Summary(model)
    if isinstance(output, Path) and writers.require_format(output, _FORMATS) not in writers.TABLE_FORMATS:
        from knowledge.reports.batch import write_report

        write_report(model, chunks, summary, output, title)
    else:
        writers.write_frames((chunk.rows for chunk in summary.counting(chunks)), output)
    return summary


def require_replaceable(study: Study, output: Path, inputs: Iterable[TablePath | None]) -> None:
    """Refuse an output that is an input. In a folder of inputs, only an earlier diagnosis may be replaced."""
    is_report = writers.require_format(output, _FORMATS) not in writers.TABLE_FORMATS
    kept = [file for path in inputs if path and (file := path if isinstance(path, Path) else path.file)]
    if output.is_file() and (is_report or files.is_diagnosis(output, ReadOptions())):
        kept = [path for path in kept if not path.is_dir()]
    study.require_free(output, kept)


class SavedState(Record):
    """The file of --state: what the last run remembered at its start and at its end."""

    before: dict[str, Any]
    after: dict[str, Any]
    first_cycle: dict[str, float | str]
    """The id, life and values of that run's first cycle, by which the same files are known again."""
    cycles: int = 0
    actions: Sequence[tuple[int, Action]] = ()
    """What people did since that run's start, each after so many of its cycles. Those at its end still wait."""

    @classmethod
    def read(cls, path: Path | None) -> "SavedState":
        """The content of a state file; nothing yet if there is none."""
        if path and not path.parent.is_dir():
            raise InputError(f"the folder {path.parent} does not exist; make it, or choose another place")
        if not path or not path.exists():
            return cls(before={}, after={}, first_cycle={})
        with suppress(ValidationError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            fields = json.loads(path.read_bytes())
            require_format(fields["format"], FORMAT, path)
            return cls.model_validate(migrations.state_file(fields))
        raise InputError(f"{path} is no state file of `diagnose`, and stays. Name another file.")

    def write(self, path: Path, **changes: object) -> None:
        """Write the file with some changes, whole or not at all."""
        write_whole(path, self.model_copy(update=changes).model_dump_json().encode())


class BatchJournal(Journal):
    """The journal of one `diagnose`.

    It goes on from the `state` file. A run that begins with the same cycle as the last one replaces that run, and
    repeats its actions at their places. `features` keeps what was computed from recordings until the run has ended.
    """

    def __init__(
        self, follower: Follower, state: Path | None = None, joined: Mapping[str, int | None] = {}
    ) -> None:
        super().__init__(follower)
        data = follower.model.settings.data
        if state and not (data.life or data.time or data.per):
            raise InputError("--state keeps lives, usual values and gauge feedback, and this study has none.")
        self.features: KeptFeatures | None = None
        self._path, self._saved = state, SavedState.read(state)
        self._joined, self._cycles = joined, 0
        self._measured: dict[int, list[Action]] = defaultdict(list)
        """By the position of their cycle in the run."""

    def measure(self, path: TablePath, tasks: Iterable[Task], reader: Reader) -> None:
        """Give each row of a file of measured parts to its cycle. All ids are read first, since they may repeat."""
        require_feedback(reader.model.settings)
        measurements = list(read_measurements(path, reader))
        wanted = {id_key(each.cycle) for each in measurements}
        everyone = (cycle for task in tasks for cycle in reader.ids_and_times(task))
        cycles = {at: cycle for at, cycle in enumerate(everyone) if id_key(cycle[0]) in wanted}
        positions, unused = list(cycles), {each.key: each.cycle for each in measurements}
        for each, place in matched(measurements, list(cycles.values()), reader.model.settings):
            self._measured[positions[place]].append(each)
            del unused[each.key]
        if unused:
            reader.remark(
                f"{path}: {count(len(unused), 'measurement')} ({some(unused.values(), 3)}) left out, matching none of "
                "these cycles, or several. Where ids repeat, give both files the study's time column."
            )

    def follow(self, task: Task, cycles: Cycles) -> Iterator[Cycles]:
        """As for any journal, with the measurements filled in and the actions taken."""
        if self.features:
            self.features.keep(task, cycles)
        if not self._cycles and len(cycles):
            self._begin(cycles)
        start, self._cycles = self._cycles, self._cycles + len(cycles)
        if self._measured:
            own = [(each, row) for row in range(len(cycles)) for each in self._measured.pop(start + row, ())]
            cycles = with_measurements(cycles, own)
        for at, action in self._saved.actions:
            if start <= at < self._cycles:
                if at > start:
                    yield from super().follow(task, cycles.take(range(at - start)))
                    cycles, start = cycles.take(range(at - start, len(cycles))), at
                with suppress(InputError):  # its life is not among these cycles
                    action.apply(self.follower)
        yield from super().follow(task, cycles)

    def finish(self) -> None:
        """The run has ended well: save the state, and drop the features."""
        if self._path:
            actions = [(min(at, self._cycles), action) for at, action in self._saved.actions]
            self._saved.write(self._path, after=self.follower.state(), cycles=self._cycles, actions=actions)
        if self.features:
            self.features.path.unlink(missing_ok=True)

    def _begin(self, cycles: Cycles) -> None:
        """The first cycle decides which state to start from."""
        if self._path:
            first, saved = self._described(cycles), self._saved
            shared = first.keys() & saved.first_cycle.keys()
            if not shared or any(first[key] != saved.first_cycle[key] for key in shared):
                since = [(0, action) for at, action in saved.actions if at >= saved.cycles]
                self._saved = SavedState(before=saved.after, after={}, first_cycle=first, actions=since)
            self.follower = self.follower.model.follow(self._saved.before)
        for life, before in self._joined.items():
            self.follower.joined(life, before)

    def _described(self, cycles: Cycles) -> dict[str, float | str]:
        values = zip(self.follower.model.inputs.names, cycles.readings.values[0].tolist(), strict=True)
        described: dict[str, float | str] = {f"input {key}": x for key, x in values if not math.isnan(x)}
        data, places = self.follower.model.settings.data, cycles.readings.places
        for key, column in (("life", data.life), ("time", data.time)):
            if column in places.cells:
                described[key] = places.cells[column][0]
        return described | {"cycle": cycles.ids[0]}


class KeptFeatures:
    """A hidden file beside an output, with a JSON line for each finished job. Verdicts are always made afresh."""

    def __init__(self, output: Path, model: Model, options: ReadOptions) -> None:
        self.path, self.recalled = output.with_name(f".{digest(ascii(output.name).encode())[:12]}.resume"), 0
        inputs = model.inputs
        basis = (model.settings.recordings, model.baseline, inputs.read_names, inputs.places.columns, options)
        self._basis = digest(ascii((FORMAT, version("drsa-expert"), basis)).encode())
        self._offsets: dict[str, int] = {}
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a job that a kill cut short is done again
                    self._offsets[json.loads(line)["key"]] = file.tell() - len(line)

    def recall(self, task: Task) -> Task:
        """The task, or its features from an earlier run if neither its files nor the recipe have changed."""
        offset = self._offsets.get(self._basis + task.key) if isinstance(task, Job) else None
        if offset is None:
            return task
        with self.path.open("rb") as file:
            file.seek(offset)
            kept = json.loads(file.readline())
        notes = {(row, name): why for (row, name), why in kept["notes"]}
        table = Table.from_frame(pd.DataFrame(kept["cells"]), kept["source"], kept["units"], notes=notes)
        self.recalled += len(table)
        return TableRows(table, CYCLE)

    def keep(self, task: Task, cycles: Cycles) -> None:
        """Store a job's features, unless a recording could not be read: it may be locked only for the moment."""
        if isinstance(task, Job) and (table := cycles.features) and not table.errors:
            kept = {"key": self._basis + task.key, "source": table.source, "units": table.units}
            kept |= {"cells": table.cells.to_pydict(), "notes": list(table.notes.items())}
            with self.path.open("ab") as file:
                file.write(b"\n" + json.dumps(kept).encode())
