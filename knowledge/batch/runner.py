"""The one runner: cycles from a source, through the journal, to their verdicts.

    source -> read (in parallel) -> Journal.follow (in order) -> judge (in parallel) -> Journal.record -> sinks

`diagnose` is this runner on files that end, and `watch` on a source that doesn't. A source gives tasks. Any thread or
machine can read a task into `Cycles`, and judge those into a `Chunk`.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from features.recordings import CYCLE, Job
from features.tables import ReadOptions, Table
from knowledge.base.wording import printable
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.follower import Follower
from knowledge.policy.model import Model
from knowledge.policy.result import diagnosis_rows
from knowledge.policy.run import run
from knowledge.reports.summary import Chunk

Line = dict[str, Any]
"""A line of the log of `watch`: a cycle's diagnosis, or an `event`."""
Remark = Callable[[str], None]
"""Told of what the user should know though the work goes on, such as a file that is left out."""


@dataclass(frozen=True)
class Cycles:
    """Consecutive cycles that have been read, and are not judged yet."""

    ids: np.ndarray
    readings: InputValues
    features: Table | None = None
    """What was computed from recordings."""
    facts: Sequence[Line] = ()
    """In a watch: what the source knows of each cycle, for its line."""
    visit: int = 0
    """In a watch: the number of the `Visit` in which they were read."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int]) -> "Cycles":
        """The cycles at some positions."""
        return Cycles(self.ids[list(rows)], self.readings.take(rows))


@dataclass(frozen=True)
class TableRows:
    """Consecutive rows of a table."""

    table: Table
    id_column: str | None
    prefix: str = ""
    """What stands before the number of a row that has no id."""
    keys: Sequence[str] = ()
    """From a source without files: what it knows each row by. It stands in for the row's number."""
    are_keys_unique: bool = False

    @property
    def ids(self) -> np.ndarray:
        """Each row's id, or else its number in the file."""
        numbers = self.table.row_numbers
        if self.id_column is None:
            return np.array([f"{self.prefix}{number}" for number in numbers.tolist()], dtype=object)
        ids = self.table.text(self.id_column)
        ids[ids == ""] = [f"{self.prefix}row {number}" for number in numbers[ids == ""]]
        return ids


Task = TableRows | Job | Cycles


@dataclass(frozen=True)
class Reader:
    """Reads and judges cycles for one version of a study. No task depends on another."""

    model: Model
    options: ReadOptions
    remark: Remark = lambda _: None

    def rows_task(self, table: Table, prefix: str = "", *, is_first: bool = False) -> TableRows:
        """The task for some rows of a file. With its first rows, the file's columns are checked."""
        wanted = self.model.settings.id_column
        id_column = table.find(wanted or CYCLE) or table.find(CYCLE)
        if is_first:
            self.model.inputs.read(table.rows(0, 1))  # a missing column fails the file, and not each chunk
            if id_column is None and wanted and not self.model.settings.recordings:
                lack = f"{table.source} lacks `{wanted}`, the study's id column"
                self.remark(f"{lack}, so its cycles are named by their row numbers.")
        errors = {row: f"{table.place(row)}: {why}" for row, why in table.errors.items()}
        return TableRows(replace(table, errors=errors), id_column, prefix)

    def unreadable(self, name: str, why: str) -> Cycles:
        """One cycle that stands for a whole file, and will be judged an `error`."""
        values = np.full((1, len(self.model.inputs.names)), np.nan)
        return Cycles(np.array([printable(name)], dtype=object), InputValues(values, {0: printable(why)}))

    def ids_and_times(self, task: Task) -> list[tuple[str, str]]:
        """Each cycle's id, and its time as it was logged or "", without reading a recording."""
        time = self.model.settings.data.time or ""
        if isinstance(task, Job):
            return [(each.id, each.carried.get(time) or each.own.get(time, "")) for each in task.cycles]
        if isinstance(task, TableRows) and time and task.table.find(time):
            return list(zip(task.ids, task.table.text(time), strict=True))
        return [(cycle, "") for cycle in task.ids]

    def read(self, task: Task) -> Cycles:
        """The values of the model's inputs for a task's cycles."""
        if isinstance(task, TableRows):
            return Cycles(task.ids, self.model.inputs.read(task.table))
        if isinstance(task, Job):
            table = self.model.extract(task, self.options)
            return Cycles(table.text(CYCLE), self.model.inputs.read(table), table)
        return task

    def judge(self, cycles: Cycles) -> Chunk:
        """A diagnosis for each cycle."""
        said = run(self.model, cycles.readings)
        instructions = said.instructions() if cycles.facts else {}
        return Chunk(diagnosis_rows(said, cycles.ids), cycles.readings, instructions)


class Journal:
    """What is remembered of the cycles so far. This one forgets it at the end; its subclasses keep files."""

    def __init__(self, follower: Follower) -> None:
        self.follower = follower

    def follow(self, task: Task, cycles: Cycles) -> Iterator[Cycles]:
        """The cycles with what went before them. Each comes here once and in order, so it must be cheap."""
        yield replace(cycles, readings=self.follower.follow(cycles.readings, cycles.ids))

    def record(self, cycles: Cycles, chunk: Chunk) -> None:
        """Keep the verdicts."""


Step = Callable[[Reader, Any], Any]
"""`Reader.read` or `Reader.judge`."""


class Pool(NamedTuple):
    """Workers that do steps on pieces of work. `start` gives a future."""

    start: Callable[[Step, Any], Any]
    ahead: int
    """How many pieces may be under way in each of the two steps. It bounds the memory."""

    def in_order(self, step: Step, pieces: Iterable[Any], waiting: Callable[[], None]) -> Iterator[Any]:
        """Each piece with its result. `waiting` is called now and then, and may raise."""
        started: deque[tuple[Any, Any]] = deque()

        def oldest() -> tuple[Any, Any]:
            piece, future = started.popleft()
            while True:
                waiting()
                with suppress(TimeoutError):
                    return piece, future.result(0.2)

        for piece in pieces:
            started.append((piece, self.start(step, piece)))
            if len(started) > self.ahead:
                yield oldest()
        while started:
            yield oldest()


@contextmanager
def thread_pool(reader: Reader, workers: int) -> Iterator[Pool]:
    """A pool of threads on this machine."""
    threads = ThreadPoolExecutor(workers)
    # The chunks already fill the cores, so threads within a matrix product would only wait for each other.
    with threadpool_limits(1, "blas"):
        try:
            yield Pool(lambda step, piece: threads.submit(step, reader, piece), ahead=workers + 1)
        finally:
            threads.shutdown(cancel_futures=True)


def run_source(
    source: Iterable[Task],
    reader: Reader,
    journal: Journal,
    pool: Pool | None = None,
    waiting: Callable[[], None] = lambda: None,
) -> Iterator[Chunk]:
    """The verdicts of a source's cycles, in order, each once the journal has it.

    Without a pool, the source is asked for more only then, which is its acknowledgement.
    """

    def done(step: Step, pieces: Iterable[Any]) -> Iterator[Any]:
        if pool:
            return pool.in_order(step, pieces, waiting)
        return ((piece, step(reader, piece)) for piece in pieces)

    followed = (piece for task, cycles in done(Reader.read, source) for piece in journal.follow(task, cycles))
    for cycles, chunk in done(Reader.judge, followed):
        journal.record(cycles, chunk)
        yield chunk
