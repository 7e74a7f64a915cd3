"""A watched folder as a source: when a row of a growing table is due, and when a cycle of a whole file is."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress, pairwise
from pathlib import Path
from threading import Event

import numpy as np

from features.recordings import Job
from features.recordings.cycles import Sheet, read_sheet
from features.tables.following import Position, is_text_table, read_new_rows, read_unfinished_rows
from knowledge.base.errors import InputError
from knowledge.batch.arrivals import Arrival, Arrivals, is_open_for_writing, stamp_of, ticks
from knowledge.batch.connections import Rounds, Source, mark_backlog
from knowledge.batch.files import NO_USE_FOR_A_SHEET, DataFile, head_of, identify, in_time_order, tasks_of
from knowledge.batch.identity import Visit
from knowledge.batch.journal import Log
from knowledge.batch.runner import Cycles, Reader, TableRows, Task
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
    """The tables and recordings under a folder, apart from those in `besides`. `sheet` has the settings of recordings.

    A text table is followed as it grows. Any other file is read whole, once it has been still for `settle` seconds.
    A cycle that looks unfinished, or lacks its row in the sheet, waits for up to `patience` seconds.
    """

    def __init__(
        self, path: Path, sheet: Path | None, besides: Iterable[object], settle: float, patience: float
    ) -> None:
        if not path.is_dir():
            raise InputError(f"{path} is no folder. Name the one that the logger writes to.")
        self.name, self.path, self.sheet = str(path.resolve()), path.resolve(), sheet
        self._besides = {each.resolve() for each in besides if isinstance(each, Path)}
        self._settle, self._patience = settle, max(settle, patience)

    def check(self, reader: Reader) -> None:
        """Refuse a sheet that can never work. One that is missing or empty may yet come."""
        if self.sheet is None:
            return
        if not (recipe := reader.model.settings.recordings):
            raise InputError(NO_USE_FOR_A_SHEET)
        try:
            read_sheet(self.sheet, recipe.sheet_columns, reader.options)
        except InputError as error:
            reader.remark(f"{error} (It is read again for each recording.)")
        else:
            self._require_ids(reader)

    def rounds(self, log: Log, stop: Event) -> Rounds:
        self._log, self._arrivals = log, Arrivals(self.path, log.ledger, self._besides)
        self._tables, self._is_first_start = dict[str, _Followed](), log.is_first_start
        for changed in ticks(self.path, stop):
            self._arrivals.look(changed, [self.path / name for name in list(self._tables)[-_POLLED_TABLES:]])
            self.troubles = self._arrivals.faults
            yield self._round()

    def backlog(self) -> tuple[int, float]:
        waiting, now = self._arrivals.waiting.values(), time.monotonic()
        ages = [now - each.since for each in waiting if self._log.ledger.stamp(each.name) != each.stamp]
        return len(ages), max(ages, default=0.0)

    def _round(self) -> Iterator[Cycles]:
        """Give a turn to every followed table, and to as many other files as a short while allows."""
        self._reader, waiting = self._log.reader, self._arrivals.waiting
        may_begin, now = self._arrivals.is_complete and self._put_in_order(), time.monotonic()
        for arrival in list(waiting.values()):
            is_in_time = may_begin and self._arrivals.is_complete and time.monotonic() - now < _BACKLOG_SLICE
            if is_in_time or self._has_given_rows(arrival):
                earlier_try = arrival.last_try
                yield from (self._rows if self._is_text_table(arrival) else self._whole)(arrival, now)
                if arrival.last_try not in (earlier_try, None):
                    # To the back of the queue, or a large file that keeps changing would take every turn.
                    waiting[arrival.path] = waiting.pop(arrival.path)

    def _put_in_order(self) -> bool:
        """Sort the tables that have turned up together. Gives False while it is too early for that."""
        waiting, reader = self._arrivals.waiting, self._reader
        new = [each for each in waiting.values() if not each.is_ordered]
        for each in new if self._is_first_start else ():
            each.was_there_at_first_start = not self._log.ledger.stamp(each.name)
        self._is_first_start = False
        if len(new) > 1 and not reader.model.settings.recordings and not all(map(self._has_given_rows, new)):
            # A zipped log may hold the rows before those of a new table, and must be still first.
            is_early = time.monotonic() - min(each.noticed for each in new) < 2 * self._settle
            if is_early and not all(map(self._is_text_table, new)):
                return False
            gaps = np.zeros(0, int)
            if not self._log.is_first_start:
                # The order of arrival holds against the logger's clock, except among files copied in together.
                new.sort(key=lambda each: each.modified)
                gaps = np.flatnonzero(np.diff([each.modified for each in new]) > _TOGETHER_SECONDS) + 1
            groups = np.split(np.array([each.path for each in new]), gaps)
            paths = [path for group in groups for path in in_time_order(list(group), reader)]
            for path in sorted(paths, key=lambda path: not self._goes_on(waiting[path])):
                waiting[path] = waiting.pop(path)
        for each in new:
            each.is_ordered = True
        return True

    def _goes_on(self, arrival: Arrival) -> bool:
        """Whether a table begins with a cycle that has its line, so that its new rows come before a new table's."""
        head = head_of(arrival.path, self._reader.options) if self._log.cycles else None
        marks = self._log.marks(TableRows(head, None), arrival.name) if head else []
        return any(self._log.ledger.occurrences(mark.content, mark.time) for mark in marks)

    def _has_given_rows(self, arrival: Arrival) -> bool:
        return arrival.name in self._tables and self._tables[arrival.name].position.last_line > 0

    def _is_text_table(self, arrival: Arrival) -> bool:
        """Whether a file can be followed row by row. It is opened again only when it has changed, and not often."""
        is_time = arrival.is_text_table or time.monotonic() - arrival.identified >= _IDENTIFY_EVERY
        if is_time and arrival.since >= arrival.identified:
            arrival.identified, arrival.is_text_table = time.monotonic(), False
            with suppress(InputError):  # reading it whole will name the fault
                arrival.is_text_table = is_text_table(arrival.path) and (
                    self._has_given_rows(arrival) or self._identify(arrival.path) == DataFile(arrival.path)
                )
        return arrival.is_text_table

    def _identify(self, path: Path) -> DataFile | str:
        if _ARCHIVE.fullmatch(path.name):
            return "it is an archive. If it holds new cycles, unpack it"
        return identify(path, self._reader)

    def _aged(self, cycles: Cycles, task: Task, arrival: Arrival, is_last: bool = True) -> Cycles:
        """Some of a task's cycles, with those marked that are too old for a halt. The file may go on beyond them."""
        if arrival.was_there_at_first_start:
            last_time = self._reader.ids_and_times(task)[-1][1] if is_last else None
            mark_backlog(cycles, arrival.modified, last_time)
        return cycles

    def _done(self, arrival: Arrival) -> None:
        self._log.ledger.set_stamp(arrival.name, arrival.stamp)
        arrival.was_there_at_first_start = False

    # Text tables: a row is due as soon as it has its line break.

    def _rows(self, arrival: Arrival, now: float) -> Iterator[Cycles]:
        table = self._tables.pop(arrival.name, None) or _Followed(Visit(arrival.name))
        self._tables[arrival.name] = table
        if len(self._tables) > _MOST_FOLLOWED:
            del self._tables[next(iter(self._tables))]
        is_overdue = now - (table.failing_since or arrival.since) >= self._patience
        is_abandoned = is_overdue and not is_open_for_writing(arrival.path)
        version = self._reader.model.version
        try:
            if arrival.is_worth_a_try(is_overdue, is_abandoned, arrival.was_renamed, version):
                yield from self._new_rows(table, arrival, is_abandoned)
        except InputError as error:
            # A new file that holds only its title so far can look like a table without the study's columns.
            table.failing_since = table.failing_since or (arrival.since if is_overdue else now)
            if is_overdue:
                unreadable = self._reader.unreadable(arrival.path.name, str(error))
                yield from self._errors(unreadable, table, arrival)

    def _new_rows(self, table: _Followed, arrival: Arrival, is_abandoned: bool) -> Iterator[Cycles]:
        reader, has_more = self._reader, True
        while has_more:
            new = read_new_rows(arrival.path, table.position, reader.options)
            if new.restarted:
                # Its last rows may have gone to another file, which must be found and read first.
                del self._tables[arrival.name]
                arrival.last_try, arrival.is_ordered = None, False
                self._arrivals.scan_now()
                return
            if new.table is not None:
                task = reader.rows_task(new.table, is_first=not table.position.last_line)
                yield from self._unknown_rows(task, table.visit, arrival, new.more, new.unfinished)
            table.position, table.failing_since, has_more = new.position, None, new.more
        if new.unfinished and not (arrival.was_renamed or is_abandoned):
            arrival.was_there_at_first_start = False
            return
        # What follows the last line break is known to be whole only in a file that was renamed.
        rest = read_unfinished_rows(arrival.path, table.position, reader.options) if new.unfinished else None
        if rest and arrival.was_renamed:
            yield from self._unknown_rows(reader.rows_task(rest), table.visit, arrival, False, False)
            del self._tables[arrival.name]  # its position lies before rows that have their lines
        elif rest:
            rest = replace(rest, errors=dict.fromkeys(range(len(rest)), _HALF_WRITTEN))
            yield from self._errors(reader.rows_task(rest), table, arrival)
        self._done(arrival)

    def _unknown_rows(
        self, task: Task, visit: Visit, arrival: Arrival, has_more: bool, is_unfinished: bool
    ) -> Iterator[Cycles]:
        cycles, marks = self._reader.read(task), self._log.marks(task, arrival.name)
        rows = _oldest_first(self._log.ledger.unknown(marks, visit), len(cycles))
        self._log.filled_in(cycles, marks, sorted(set(range(len(cycles))) - set(rows)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            is_done = part[-1] == rows[-1] and not has_more and not is_unfinished
            due = self._log.described(cycles, marks, part, visit, stamp=arrival.stamp if is_done else None)
            yield self._aged(due, task, arrival, not has_more)
        visit.is_past_known |= rows[-1:] == [len(cycles) - 1] and not has_more

    def _errors(self, task: Task, table: _Followed, arrival: Arrival) -> Iterator[Cycles]:
        """`error` lines for what can't be judged yet. The rows stay free to get their verdicts later."""
        marks = self._log.marks(task, arrival.name)
        marks = [mark._replace(content=f"unfinished {mark.content}") for mark in marks]
        if rows := [row for row, mark in enumerate(marks) if not self._log.ledger.has(mark.content)]:
            cycles, unmet = self._reader.read(task), replace(table.visit, number=0)
            # They take their place in a life only then.
            cycles = replace(cycles, readings=replace(cycles.readings, places=Places()))
            cycles = self._log.described(cycles, marks, rows, unmet, stamp=arrival.stamp)
            yield self._aged(cycles, task, arrival)
        self._done(arrival)

    # Recordings, long logs, workbooks, Parquet and zipped tables.

    def _whole(self, arrival: Arrival, now: float) -> Iterator[Cycles]:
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
        if not arrival.is_worth_a_try(is_still, is_open, overdue, self.sheet and stamp_of(self.sheet)):
            return
        if isinstance(file := self._identify(arrival.path), DataFile):
            yield from self._cycles_in(file, arrival, is_still, is_open, deadline)
            if arrival.waiting_since and is_open and arrival.since <= deadline:
                self._reader.remark(f"{file.path} is unfinished, and waits for the program that has it open.")
        elif arrival.since <= deadline:
            self._reader.remark(f"{arrival.path} is left out: {file}.")
            self._done(arrival)

    def _cycles_in(
        self, file: DataFile, arrival: Arrival, is_still: bool, is_open: bool, deadline: float
    ) -> Iterator[Cycles]:
        """Go through a file's tasks. From the first cycle that is not due, all are held back."""
        visit, held, recipe = Visit(arrival.name), dict[str, float](), self._reader.model.settings.recordings

        def is_due(since: float, may_go_on: bool, is_lacking: bool) -> bool:
            """Even a stop waits until the `deadline` for what is lacking, which may be what causes it."""
            if may_go_on and (is_open or not is_still):
                return is_still and since <= deadline and not is_lacking
            is_end_unsure = may_go_on and recipe and recipe.layout == "long-log"
            return since <= deadline or not (is_lacking or is_end_unsure)

        for task, following in pairwise(chain(self._tasks(file), [None])):
            assert task is not None
            rows = self._log.ledger.unknown(marks := self._log.marks(task, arrival.name), visit)
            rows = _oldest_first(rows, len(marks)) if isinstance(task, TableRows) else rows
            since = {row: arrival.waiting_since.get(marks[row].content, arrival.since) for row in rows}
            due: list[int] = []
            if rows and not held:
                lacking = self._lacking(task, cycles := self._reader.read(task))
                is_still &= stamp_of(arrival.path) == arrival.stamp
                for row in rows:
                    may_go_on = following is None and row == len(cycles) - 1
                    may_go_on |= isinstance(task, Job) and task.cycles[row].may_go_on
                    if not is_due(since[row], may_go_on, row in lacking):
                        break
                    due.append(row)
            held |= {marks[row].content: since[row] for row in rows[len(due) :]}
            if due:
                stamp = arrival.stamp if following is None and is_still and not held else None
                cycles = self._log.described(cycles, marks, due, visit, stamp=stamp)
                yield self._aged(cycles, task, arrival, following is None)
        arrival.waiting_since = held
        if is_still and not held:
            self._done(arrival)

    def _tasks(self, file: DataFile) -> Iterator[Task]:
        """A whole file's tasks. Where reading fails, one `error` cycle stands for the rest."""
        fault, recipe = "", self._reader.model.settings.recordings
        try:
            self._require_ids(self._reader)
        except InputError as error:
            fault = str(error)
        try:
            for task in tasks_of([file], None if fault else self.sheet, self._reader):
                # The signals can still call for a stop, but no constant may stand in for what the sheet would say.
                for cycle in task.cycles if fault and isinstance(task, Job) else ():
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
        readings, inputs, lacking = cycles.readings, self._reader.model.inputs, set(cycles.readings.errors)
        if not isinstance(task, Job):
            return lacking
        required = set(compress(inputs.names, inputs.required))
        lasting = set(inputs.doubts(readings).values())
        if not self.sheet:  # no waiting will bring a setting
            lasting |= {why for cycle in task.cycles for why in cycle.unset.values()}
        for (row, name), why in readings.notes.items():
            # A setting that no model uses is checked all the same, so its row in the sheet is worth the wait.
            if why not in lasting and (name in required or (self.sheet and why.startswith(str(self.sheet)))):
                lacking.add(row)
        return lacking


def _oldest_first(new: list[int], count: int) -> list[int]:
    """New rows at both ends of a table mean that a circular log has wrapped, and those at its end came first."""
    if not new or (new[0], new[-1]) != (0, count - 1):
        return new
    last_known = max(set(range(count)) - set(new), default=-1)
    return sorted(new, key=lambda row: row < last_known)
