"""A watched folder as a source: when a row of a growing table is due, and when a cycle of a whole file is."""

import re
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, compress, pairwise
from pathlib import Path
from threading import Event

import numpy as np

from features.recordings.cycles import Sheet, read_sheet
from features.tables.following import Position, is_text_table, read_new_rows, read_unfinished_rows
from features.tables.times import DAY, HOUR
from knowledge.base.errors import InputError
from knowledge.batch.arrivals import Arrival, Arrivals, is_open_for_writing, stamp_of, ticks
from knowledge.batch.connections import Source
from knowledge.batch.files import DataFile, as_dates, head_of, identify, in_time_order
from knowledge.batch.identity import Visit
from knowledge.batch.journal import Log
from knowledge.batch.tasks import (
    SHEET_WITHOUT_RECORDINGS,
    Cycles,
    Reader,
    Recordings,
    TableRows,
    Task,
    ids_and_times,
)
from knowledge.policy.lives.past import Places

_MOST_FOLLOWED = 256
"""Beyond these, the table that changed least recently is forgotten. Should it grow, it is read from its start."""
_POLLED_TABLES = 32
"""So many tables are looked at on every tick, since a network share tells of no change."""
_IDENTIFY_EVERY = 0.3
_BACKLOG_SLICE = 0.3
"""Seconds of work on other files, after which the tables that are being followed get their turn again."""
_TOGETHER_SECONDS = 60
_ROWS_AT_ONCE = 2_000
_BACKLOG_SECONDS = 2 * HOUR
_ARCHIVE = re.compile(r".*\.(zip|7z|rar|tar|tgz|tar\.gz|bz2|xz|zst)", re.I)
_HALF_WRITTEN = (
    "the row has no line break, so it may be half written. It is judged once it has one; "
    "if it is whole, have the logger end each row with a line break."
)


@dataclass
class _Followed:
    visit: Visit
    position: Position = field(default_factory=Position)
    failing_since: float | None = None


class Folder(Source):
    """The tables and recordings under a folder. `sheet` has the settings of recordings.

    A text table is followed as it grows. Any other file is read whole, once it has been still for `settle` seconds.
    A cycle that looks unfinished, or lacks its row in the sheet, waits for up to `patience` seconds.
    """

    def __init__(
        self, path: Path, sheet: Path | None, besides: set[Path], settle: float, patience: float
    ) -> None:
        self.name, self.path, self.sheet, self._besides = str(path), path, sheet, besides
        self._settle, self._patience = settle, max(settle, patience)

    def check(self, reader: Reader) -> None:
        """Refuse a sheet that can never work. One that is missing or empty may yet come."""
        if self.sheet is None:
            return
        recipe = reader.model.settings.recordings
        if recipe is None:
            raise InputError(SHEET_WITHOUT_RECORDINGS)
        try:
            read_sheet(self.sheet, recipe.sheet_columns, reader.options)
        except InputError as error:
            reader.remark(f"{error} (It is read again for each recording.)")
        else:
            self._require_ids(reader)

    def ticks(self, log: Log, stop: Event) -> Generator[None, None, None]:
        """As for any source."""
        self._log, self._arrivals = log, Arrivals(self.path, log.ledger, self._besides)
        self._tables: dict[str, _Followed] = {}
        self._found_at_start: set[str] | None = None
        for changed in ticks(self.path, stop):
            self._arrivals.look(changed, [self.path / name for name in list(self._tables)[-_POLLED_TABLES:]])
            self.troubles = self._arrivals.faults
            yield

    def backlog(self) -> tuple[int, float]:
        """As for any source."""
        ledger, now = self._log.ledger, time.monotonic()
        ages = [
            now - each.since
            for each in self._arrivals.waiting.values()
            if ledger.stamp(each.name) != each.stamp
        ]
        return len(ages), max(ages, default=0.0)

    def due(self, reader: Reader) -> Iterator[Cycles]:
        """Give a turn to every followed table, and to as many other files as a short while allows."""
        self._reader, waiting = reader, self._arrivals.waiting
        may_begin = self._arrivals.is_complete and self._put_in_order()
        now = time.monotonic()
        for arrival in list(waiting.values()):
            is_in_time = may_begin and self._arrivals.is_complete and time.monotonic() - now < _BACKLOG_SLICE
            if not is_in_time and not self._has_given_rows(arrival):
                continue
            earlier_try = arrival.last_try
            yield from (self._rows if self._is_text_table(arrival, now) else self._whole_file)(arrival, now)
            if arrival.last_try not in (earlier_try, None):
                # To the back of the queue, or a large file that keeps changing would take every turn.
                waiting[arrival.path] = waiting.pop(arrival.path)

    def _put_in_order(self) -> bool:
        """Sort the tables that have turned up together. Gives False while it is too early for that."""
        waiting, reader, now = self._arrivals.waiting, self._reader, time.monotonic()
        if self._found_at_start is None:
            names = [each.name for each in waiting.values()] if self._log.is_first_start else []
            self._found_at_start = {name for name in names if not self._log.ledger.stamp(name)}
        new = [each for each in waiting.values() if not each.is_ordered]
        if len(new) > 1 and not reader.model.settings.recordings and not all(map(self._has_given_rows, new)):
            # A zipped log may hold the rows before those of a new table, and must be still first.
            is_early = now - min(each.noticed for each in new) < 2 * self._settle
            if is_early and not all(self._is_text_table(each, now) for each in new):
                return False
            groups = [new]
            if not self._log.is_first_start:
                # The order of arrival holds against the logger's clock, except among files copied in together.
                new.sort(key=lambda each: each.modified)
                gaps = np.flatnonzero(np.diff([each.modified for each in new]) > _TOGETHER_SECONDS) + 1
                groups = [new[start:stop] for start, stop in pairwise([0, *gaps.tolist(), len(new)])]
            paths = [
                path
                for group in groups
                for path in in_time_order(
                    [each.path for each in group], reader.model.settings, reader.options
                )
            ]
            for path in sorted(paths, key=lambda path: not self._goes_on(waiting[path])):
                waiting[path] = waiting.pop(path)
        for each in new:
            each.is_ordered = True
        return True

    def _goes_on(self, arrival: Arrival) -> bool:
        """Whether a table begins with a cycle that has its line, so that its new rows come before a new table's."""
        head = head_of(arrival.path, self._reader.options) if self._log.last_cycle else None
        marks = self._log.marks(TableRows(head, None), arrival.name) if head else []
        return any(self._log.ledger.occurrences(mark.content, mark.time) for mark in marks)

    def _has_given_rows(self, arrival: Arrival) -> bool:
        return arrival.name in self._tables and self._tables[arrival.name].position.last_line > 0

    def _is_text_table(self, arrival: Arrival, now: float) -> bool:
        """Whether a file can be followed row by row. It is opened again only when it has changed, and not often."""
        if arrival.identified_stamp != arrival.stamp and (
            arrival.is_text_table or now - arrival.identified_at >= _IDENTIFY_EVERY
        ):
            arrival.identified_stamp, arrival.identified_at = arrival.stamp, now
            try:
                arrival.is_text_table = is_text_table(arrival.path) and (
                    self._has_given_rows(arrival)
                    or self._identify(arrival.path) == DataFile(arrival.path, "table")
                )
            except InputError:
                arrival.is_text_table = False  # reading it whole will name the fault
        return arrival.is_text_table

    def _identify(self, path: Path) -> DataFile | str:
        if _ARCHIVE.fullmatch(path.name):
            return "it is an archive. If it holds new cycles, unpack it"
        try:
            return identify(path, False, self._reader.model.settings, self._reader.options)
        except OSError as error:
            return DataFile(path, "unreadable", f"{path} can't be read: {error.strerror}.")

    def _offer(self, cycles: Cycles, task: Task, arrival: Arrival, is_last: bool = True) -> Cycles:
        """Cycles on their way to the log, with those marked that are too old for a halt."""
        if arrival.name in (self._found_at_start or ()):
            last_time = ids_and_times(task, self._reader.model)[-1][1] if is_last else None
            _mark_backlog(cycles, arrival.modified, last_time)
        return cycles

    def _done(self, arrival: Arrival) -> None:
        self._log.ledger.set_stamp(arrival.name, arrival.stamp)
        (self._found_at_start or set()).discard(arrival.name)

    # Text tables: a row is due as soon as it has its line break.

    def _rows(self, arrival: Arrival, now: float) -> Iterator[Cycles]:
        table = self._tables.pop(arrival.name, None) or _Followed(self._log.ledger.visit(arrival.name))
        self._tables[arrival.name] = table
        if len(self._tables) > _MOST_FOLLOWED:
            del self._tables[next(iter(self._tables))]
        waiting_since = arrival.since if table.failing_since is None else table.failing_since
        is_overdue = now - waiting_since >= self._patience
        is_abandoned = is_overdue and not is_open_for_writing(arrival.path)
        circumstances = (is_overdue, is_abandoned, arrival.was_renamed, self._reader.model.version)
        if arrival.last_try == circumstances:
            return
        arrival.last_try = circumstances
        try:
            yield from self._new_rows(table, arrival, is_abandoned)
        except InputError as error:
            # A new file that holds only its title so far can look like a table without the study's columns.
            if is_overdue:
                yield from self._errors(
                    self._reader.unreadable(arrival.path.name, str(error)), table, arrival
                )
            elif table.failing_since is None:
                table.failing_since = now

    def _new_rows(self, table: _Followed, arrival: Arrival, is_abandoned: bool) -> Iterator[Cycles]:
        while True:
            new = read_new_rows(arrival.path, table.position, self._reader.options)
            if new.restarted:
                # Its last rows may have gone to another file, which must be found and read first.
                del self._tables[arrival.name]
                arrival.last_try, arrival.is_ordered = None, False
                self._arrivals.scan_now()
                return
            if new.table is not None:
                task = self._reader.rows_task(new.table, is_first=not table.position.last_line)
                yield from self._unknown_rows(
                    task, table, arrival, not new.more and not new.unfinished, new.more
                )
            table.position, table.failing_since = new.position, None
            if not new.more:
                break
        if not new.unfinished:
            self._done(arrival)
        elif arrival.was_renamed or is_abandoned:
            yield from self._last_rows(table, arrival)
        (self._found_at_start or set()).discard(arrival.name)

    def _last_rows(self, table: _Followed, arrival: Arrival) -> Iterator[Cycles]:
        """What follows the last line break. Only in a file that was renamed is that known to be whole."""
        rows = read_unfinished_rows(arrival.path, table.position, self._reader.options)
        if rows and arrival.was_renamed:
            yield from self._unknown_rows(
                self._reader.rows_task(rows, is_first=False), table, arrival, True, False
            )
            del self._tables[arrival.name]  # its position lies before rows that have their lines
        elif rows:
            rows = replace(rows, errors=dict.fromkeys(range(len(rows)), _HALF_WRITTEN))
            yield from self._errors(self._reader.rows_task(rows, is_first=False), table, arrival)
        self._done(arrival)

    def _unknown_rows(
        self, task: Task, table: _Followed, arrival: Arrival, is_done: bool, more: bool
    ) -> Iterator[Cycles]:
        cycles, (marks, rows) = self._reader.read(task), self._log.new_cycles(task, table.visit)
        known = sorted(set(range(len(cycles))) - set(rows))
        self._log.filled_in(cycles.take(known), [marks[row] for row in known])
        rows = _oldest_first(rows, len(cycles))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            stamp = arrival.stamp if is_done and start + _ROWS_AT_ONCE >= len(rows) else None
            due = self._log.described(
                task, cycles, marks, rows[start : start + _ROWS_AT_ONCE], table.visit, stamp=stamp
            )
            yield self._offer(due, task, arrival, not more)
        table.visit.is_past_known |= rows[-1:] == [len(cycles) - 1] and not more

    def _errors(self, task: Task, table: _Followed, arrival: Arrival) -> Iterator[Cycles]:
        """`error` lines for what can't be judged yet. The rows stay free to get their verdicts later."""
        marks = self._log.marks(task, arrival.name)
        marks = [mark._replace(content=f"unfinished {mark.content}") for mark in marks]
        if rows := [row for row, mark in enumerate(marks) if not self._log.ledger.has_content(mark.content)]:
            cycles = self._reader.read(task)
            # They take their place in a life only then.
            cycles = replace(cycles, readings=replace(cycles.readings, places=Places()))
            unmet = replace(table.visit, number=0)
            yield self._offer(
                self._log.described(task, cycles, marks, rows, unmet, stamp=arrival.stamp), task, arrival
            )
        self._done(arrival)

    # Recordings, long logs, workbooks, Parquet and zipped tables.

    def _whole_file(self, arrival: Arrival, now: float) -> Iterator[Cycles]:
        recipe = self._reader.model.settings.recordings
        layout, deadline = recipe.layout if recipe else None, now - self._patience
        # A logger that has paused twice within this recording may be pausing again.
        pause = min(arrival.pauses) if layout == "file-per-cycle" else 0
        is_still = now - arrival.since >= min(max(self._settle, 1.5 * pause), self._patience)
        # A long log may never be still. There a cycle is complete once the next has begun.
        if not is_still and layout != "long-log":
            return
        if is_open := is_open_for_writing(arrival.path):
            arrival.pauses = (0, 0)  # its closing will tell when it is done
        overdue = sum(since <= deadline for since in (arrival.since, *arrival.waiting_since.values()))
        circumstances = (is_still, is_open, overdue, self.sheet and stamp_of(self.sheet))
        if arrival.last_try == circumstances:
            return
        arrival.last_try = circumstances
        file = self._identify(arrival.path)
        if isinstance(file, DataFile):
            yield from self._cycles_in(
                file, arrival, _FileState(is_still, is_open, layout == "long-log", deadline)
            )
            if arrival.waiting_since and is_open and arrival.since <= deadline:
                self._reader.remark(
                    f"{arrival.path} is unfinished, and waits for the program that has it open."
                )
        elif arrival.since <= deadline:
            self._reader.remark(f"{arrival.path} is left out: {file}.")
            self._done(arrival)

    def _cycles_in(self, file: DataFile, arrival: Arrival, state: "_FileState") -> Iterator[Cycles]:
        """Go through a file's tasks. From the first cycle that is not due, all are held back."""
        visit, held = self._log.ledger.visit(arrival.name), dict[str, float]()
        for task, following in pairwise(chain(self._tasks(file), [None])):
            assert task is not None
            marks, rows = self._log.new_cycles(task, visit)
            rows = _oldest_first(rows, len(marks)) if isinstance(task, TableRows) else rows
            since = {row: arrival.waiting_since.get(marks[row].content, arrival.since) for row in rows}
            due: list[int] = []
            if rows and not held:
                cycles = self._reader.read(task)
                if stamp_of(arrival.path) != arrival.stamp:
                    state = replace(state, is_still=False)
                lacking = self._lacking(task, cycles)
                for row in rows:
                    may_go_on = following is None and row == len(cycles) - 1
                    may_go_on |= isinstance(task, Recordings) and task.job.cycles[row].may_go_on
                    if not state.is_due(since[row], may_go_on=may_go_on, is_lacking=row in lacking):
                        break
                    due.append(row)
            held |= {marks[row].content: since[row] for row in rows[len(due) :]}
            if due:
                stamp = arrival.stamp if following is None and state.is_still and not held else None
                yield self._offer(
                    self._log.described(task, cycles, marks, due, visit, stamp=stamp),
                    task,
                    arrival,
                    following is None,
                )
        arrival.waiting_since = held
        if state.is_still and not held:
            self._done(arrival)

    def _tasks(self, file: DataFile) -> Iterator[Task]:
        """A whole file's tasks. Where reading fails, one `error` cycle stands for the rest."""
        sheet, fault, recipe = self.sheet, "", self._reader.model.settings.recordings
        try:
            self._require_ids(self._reader)
        except InputError as error:
            sheet, fault = None, str(error)
        try:
            for task in self._reader.tasks([file], sheet):
                # The signals can still call for a stop, but no constant may stand in for what the sheet would say.
                for cycle in task.job.cycles if fault and isinstance(task, Recordings) else ():
                    for name in recipe.settings if recipe else ():
                        cycle.settings.pop(name, None)
                        cycle.unset[name] = fault
                yield task
        except InputError as error:
            yield self._reader.unreadable(file.path.name, str(error))

    def _require_ids(self, reader: Reader) -> None:
        """Rows can't be matched by order with files that come one by one."""
        recipe = reader.model.settings.recordings
        if self.sheet and recipe and not Sheet(self.sheet, recipe, reader.options).index:
            raise InputError(f'{self.sheet} needs a column "cycle" with the name of each recording. Add one.')

    def _lacking(self, task: Task, cycles: Cycles) -> set[int]:
        """The positions of the cycles to which the rest of the file, or of the sheet, may yet add something."""
        readings, inputs = cycles.readings, self._reader.model.inputs
        lacking = set(readings.errors)
        if not isinstance(task, Recordings):
            return lacking
        required, lasting = (
            set(compress(inputs.names, inputs.required)),
            set(inputs.doubts(readings).values()),
        )
        if not self.sheet:  # no waiting will bring a setting
            lasting |= {why for cycle in task.job.cycles for why in cycle.unset.values()}
        for (row, name), why in readings.notes.items():
            # A setting that no model uses is checked all the same, so its row in the sheet is worth the wait.
            is_awaited = name in required or (self.sheet is not None and why.startswith(str(self.sheet)))
            if is_awaited and why not in lasting:
                lacking.add(row)
        return lacking


def _oldest_first(new: list[int], count: int) -> list[int]:
    """New rows at both ends of a table mean that a circular log has wrapped, and those at its end came first."""
    if not new or (new[0], new[-1]) != (0, count - 1):
        return new
    last_known = max(set(range(count)) - set(new), default=-1)
    return sorted(new, key=lambda row: row < last_known)


def _mark_backlog(cycles: Cycles, written: float, last_time: str | None) -> None:
    """Mark those of the cycles found at a first start that are too old to halt a machine for.

    The logger's clock may be wrong, so a cycle's time is set against `last_time`, that of the row which was
    `written` last. Only a time of over a year ago is believed by itself. Without `last_time`, the cycles are far
    from the end of their file, and are old unless their own time says otherwise.
    """
    *times, last = as_dates([*(facts["logged_at"] for facts in cycles.facts), last_time or ""])
    now = time.time()
    for facts, own in zip(cycles.facts, times, strict=True):
        age = now - written + np.nan_to_num(last - own)
        if age > _BACKLOG_SECONDS or now - own > 365 * DAY or (last_time is None and not now - own < DAY):
            facts["backlog"] = True


@dataclass(frozen=True)
class _FileState:
    is_still: bool
    is_open: bool
    is_long_log: bool
    deadline: float
    """A cycle that has waited since before this time is overdue."""

    def is_due(self, since: float, *, may_go_on: bool, is_lacking: bool) -> bool:
        """Whether to judge a cycle now. Even a stop waits for what is lacking, which may be what causes it."""
        is_overdue = since <= self.deadline
        if may_go_on and (self.is_open or not self.is_still):
            return self.is_still and is_overdue and not is_lacking
        if may_go_on and self.is_long_log:
            return is_overdue
        return is_overdue or not is_lacking
