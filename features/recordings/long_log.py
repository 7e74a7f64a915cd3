"""One long log, perhaps spread over several files, cut into cycles by its key.

Parts may interleave, so a change of key doesn't show that a cycle is over. A first pass finds where each ends,
and a second gathers its rows.
"""

import sys
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.errors import InputError
from features.recordings.clocks import Clock, longest_usual_step
from features.recordings.files import path_columns, stamp_column
from features.recordings.formats.reading import locate, stream_recording
from features.recordings.formats.stretch import Stretch
from features.recordings.formats.tags import BAD
from features.recordings.recipe import Recipe
from features.recordings.samples import Cycle, Gatherer, channel_column, is_sparse, row_clock, take_samples
from features.tables import ReadOptions, Table
from features.tables.cells import as_text, is_number

FILE = "file"  # in a cycle key, the name of the log's file
_MOST_OVERLAPPING = 32  # cycles that may begin while another is unfinished
_FEW_OVERLAPPING = 8  # as many as plausibly take turns in long visits
_SHORTEST_CYCLE = 16  # rows; a shorter visit is not taken for a whole cycle
_WHOLE = 0.75  # the share of the usual length from which a visit could be a whole cycle
_KEPT_VISITS = 100

_Keyed = dict[str, tuple[np.ndarray, dict[str, str]]]
"""By cycle id: its rows in a stretch, and the columns that its key and its file's name and folders give."""


def filled(stretch: Stretch, columns: Iterable[str], last: dict[str, str], skip_bad: bool = False) -> Stretch:
    """With the last value in each empty cell of some columns; with `skip_bad`, in each bad one too.

    `last` has the values with which the stretch before ended, and is brought up to date.
    """
    for column in columns:
        text = stretch.column(column).cast(pa.string())
        if skip_bad:
            text = pc.if_else(pc.equal(text, BAD), None, text)
        text = pc.fill_null_forward(pa.concat_arrays([pa.array([last.get(column)], pa.string()), text]))[1:]
        last[column] = text[-1].as_py()
        stretch = stretch.with_column(column, text)
    return stretch


def rows_by_id(
    table: Table, keys: list[np.ndarray], last_id: str = "", name: str = ""
) -> tuple[dict[str, np.ndarray], str]:
    """The rows of each cycle, given the cells of the key's columns; and the id of the last row.

    A broken row's key can't be trusted, so it goes to the cycle of the row above, whose id is `last_id`
    for the first. Between cycles it is a cycle of its own, called after the file's `name`.
    """
    changes = np.any([np.append(True, cells[1:] != cells[:-1]) for cells in keys], axis=0)
    changes[[*table.errors, *(row + 1 for row in table.errors if row + 1 < len(table))]] = True
    starts = np.flatnonzero(changes)
    codes, run_codes = {"": 0}, []
    for start, *key in zip(starts.tolist(), *(cells[starts] for cells in keys), strict=True):
        if start in table.errors:
            last_id = last_id or f"{name}, row {table.lines[start]}"
        else:
            last_id = "/".join(key) if all(key) else ""
        run_codes.append(codes.setdefault(last_id, len(codes)))
    row_codes = np.repeat(run_codes, np.diff(starts, append=len(table)))
    groups = np.split(np.argsort(row_codes, kind="stable"), np.cumsum(np.bincount(row_codes))[:-1])
    return {cycle: rows for cycle, rows in zip(codes, groups, strict=True) if cycle}, last_id


@dataclass
class _Extent:
    """Where a key's rows are, counted through all files. A visit is a run of consecutive rows."""

    first: int
    last: int = -2
    visits: list[int] = field(default_factory=list)
    """The lengths of the first visits."""
    files: set[Path] = field(default_factory=set)
    """The files in which a visit begins."""
    pause: int = 0
    """The most rows between two of its visits."""

    def add(self, rows: np.ndarray, path: Path) -> None:
        """Take note of further rows."""
        steps = np.diff(rows, prepend=self.last)
        self.pause = max(self.pause, int(steps[0 if self.visits else 1 :].max(initial=1)) - 1)
        continued, *lengths = np.diff(np.flatnonzero(steps > 1), prepend=0, append=len(rows)).tolist()
        if continued:
            self.visits[-1] += continued
        if lengths:
            self.files.add(path)
        self.visits += lengths[: _KEPT_VISITS - len(self.visits)]
        self.last = int(rows[-1])


def _reused_keys(extents: dict[str, _Extent]) -> Iterator[str]:
    """The keys that name several cycles, as those of a counter that restarts do."""
    returning = {key: extent for key, extent in extents.items() if len(extent.visits) > 1}
    usual = median([max(extent.visits) for extent in extents.values()] or [0])
    firsts = sorted(extent.first for extent in extents.values())
    once_a_file = sum(len(each.files) == len(each.visits) for each in returning.values())
    parts_take_turns = 2 * once_a_file <= len(extents) <= 2 * len(returning)
    for key, extent in returning.items():
        overlapping = bisect(firsts, extent.last) - bisect(firsts, extent.first)
        each_visit_is_whole = min(extent.visits) >= max(_WHOLE * usual, _SHORTEST_CYCLE)
        takes_turns = parts_take_turns and overlapping <= _FEW_OVERLAPPING
        if overlapping > _MOST_OVERLAPPING or (each_visit_is_whole and not takes_turns):
            yield key


@dataclass
class _Unfinished:
    """A cycle whose rows are being gathered."""

    cycle: Cycle
    gatherer: Gatherer
    held: dict[str, str] = field(default_factory=dict)
    """The values with which its cycle columns stood when it began."""
    rows: list[np.ndarray] = field(default_factory=list)
    """Where its rows stand in the log, if those of others stand between them."""


class LongLog:
    """A log's files, given in order with their ids. Making it is the first pass, and `cycles` is the second."""

    def __init__(self, recipe: Recipe, files: dict[Path, str], options: ReadOptions) -> None:
        self._recipe, self._files, self._options = recipe, files, options
        self._last: dict[str, str] = {}
        """The latest value of each column that is written on change. It holds from one file into the next."""
        self._extents: dict[str, _Extent] = {}
        self._rows: dict[Path, range] = {}
        """The rows that each file had, counted through all files. It may grow before the second pass."""
        self._failures: dict[Path, str] = {}
        self._open: dict[str, _Unfinished] = {}
        self._row_count = 0
        for path in files:
            self._find_extents(path)
        self._reused = set(_reused_keys(self._extents))
        pauses = (extent.pause for key, extent in self._extents.items() if key not in self._reused)
        self._reach = 2 * max(pauses, default=0)
        """For how many rows a cycle may be silent and yet unfinished, in a log where parts interleave."""

    def _find_extents(self, path: Path) -> None:
        start, has_cycles = self._row_count, False
        try:
            for stretch, keyed in self._read(path):
                for key, (places, _) in keyed.items():
                    rows, has_cycles = self._row_count + places, True
                    self._extents.setdefault(key, _Extent(int(rows[0]))).add(rows, path)
                self._row_count += len(stretch)
            if not has_cycles:
                raise InputError(f"{path}: no row names a cycle in {', '.join(self._recipe.cycle_key)}.")
        except InputError as error:
            self._failures[path] = str(error)
        self._rows[path] = range(start, self._row_count)

    def _read(self, path: Path, most_rows: int = sys.maxsize) -> Iterator[tuple[Stretch, _Keyed]]:
        """The stretches of the next file, up to so many rows, each with its cycles."""
        known, last_id = {FILE: self._files[path]} | path_columns(self._recipe, path), ""
        for whole in stream_recording(path, self._recipe, self._options):
            if not most_rows:
                return
            stretch = whole.head(most_rows)
            most_rows -= len(stretch)
            # A tag that didn't change in all this file isn't in it.
            for tag in [tag for tag in self._last if stretch.tags and tag not in stretch.columns]:
                stretch = stretch.with_column(tag, pa.nulls(len(stretch), pa.string()))
                stretch.tags = [*stretch.tags, tag]
            keys = {key: self._key_cells(stretch, key, known) for key in self._recipe.cycle_key}
            rows, last_id = rows_by_id(stretch, list(keys.values()), last_id, known[FILE])
            own = {cycle: {key: cells[rows[cycle][0]] for key, cells in keys.items()} for cycle in rows}
            yield stretch, {cycle: (rows[cycle], known | own[cycle]) for cycle in rows}

    def _key_cells(self, stretch: Stretch, key: str, known: dict[str, str]) -> np.ndarray:
        if key in known and not stretch.find(key):
            return np.full(len(stretch), known[key], object)
        column = locate(stretch, self._recipe.column_places.get(key, key), self._recipe)
        if is_sparse(stretch, column, self._recipe.on_change):
            stretch = filled(stretch, [column], self._last, skip_bad=True)
        return stretch.text(column)

    def cycles(self) -> Iterator[Cycle]:
        """The cycles in the order in which they end. Each has all its rows, wherever in the log they stand."""
        self._last = {}
        for path, rows in self._rows.items():
            failure, offset = self._failures.get(path), rows.start
            try:
                for stretch, keyed in self._read(path, len(rows)):
                    yield from self._cut(stretch, keyed, path, offset)
                    offset += len(stretch)
                if offset < rows.stop:
                    raise InputError(f"{path} changed while it was read. Try again.")
            except InputError as error:
                failure = failure or str(error)
            if failure:
                yield from self._spoil(path, failure)
        yield from map(self._whole, self._ending_before(self._row_count))

    def _spoil(self, path: Path, why: str) -> Iterator[Cycle]:
        """Give an error to the cycles that may have lost rows in a file; if none was seen in it, to the file."""
        seen = [key for key, each in self._open.items() if path in each.cycle.files]
        end = self._rows[path].stop
        for key, each in self._open.items():
            if key in seen or self._extents[key].last >= end:
                each.cycle.error = each.cycle.error or why
        if not seen:
            yield from map(self._whole, self._ending_before(end))
            yield Cycle(self._files[path], (path,), str(path), error=why)

    def _cut(self, written: Stretch, keyed: _Keyed, path: Path, offset: int) -> Iterator[Cycle]:
        """Hand a stretch's rows to their cycles. One that ends with it waits for the row that follows."""
        held = filled(written, self._held_columns(written), self._last)
        for key, (rows, own) in keyed.items():
            if key not in self._extents or self._extents[key].last < offset + rows[-1]:
                raise InputError(f"{path} changed while it was read. Try again.")
            if key not in self._open:
                cycle = Cycle(key, (), written.place(int(rows[0])), own=own)
                self._open[key] = _Unfinished(cycle, Gatherer(f"{cycle.source}: cycle {key}"))
            unfinished = self._open[key]
            unfinished.cycle.files = tuple(dict.fromkeys([*unfinished.cycle.files, path]))
            try:
                self._add(unfinished, written.take(rows).unbroken(), held.take(rows))
            except InputError as error:
                unfinished.cycle.error = unfinished.cycle.error or str(error)
            if self._extents[key].pause:
                unfinished.rows.append(offset + rows)
        clock = None
        if self._recipe.on_change or self._recipe.tags:
            with suppress(InputError):  # the cycles with the bad cells have their errors by now
                clock = row_clock(written, self._recipe)
        for key in self._ending_before(offset + len(written) - 1):
            following = self._extents[key].last + 1 - offset
            yield self._whole(key, clock and clock.take(slice(following, following + 1)))

    def _ending_before(self, row: int) -> list[str]:
        keys = [key for key in self._open if self._extents[key].last < row]
        return sorted(keys, key=lambda key: self._extents[key].last)

    def _held_columns(self, stretch: Stretch) -> list[str]:
        """The columns in which a value from before a cycle still holds when it begins."""
        recipe, numbers = self._recipe, list[str]()
        words = list(filter(None, map(stretch.find, recipe.cycle_columns)))
        for name in filter(recipe.is_held, recipe.sampled):
            with suppress(InputError):  # taking the samples will say what is wrong
                column = channel_column(stretch, recipe, name)
                (words if recipe.kind(name) == "phase" else numbers).append(column)
        return numbers + [column for column in words if is_sparse(stretch, column, recipe.on_change)]

    def _add(self, unfinished: _Unfinished, written: Stretch, held: Stretch) -> None:
        recipe, cycle = self._recipe, unfinished.cycle
        for name in recipe.cycle_columns:
            if name in recipe.column_places or written.find(name):
                column = locate(written, recipe.column_places.get(name, name), recipe)
                cycle.own[name] = cycle.own.get(name) or _first_value(written, column)
                unfinished.held.setdefault(name, _first_value(held, column))
        samples = take_samples(held, recipe, recipe.sampled)
        samples.faults |= _out_of_step(held, recipe, list(samples.columns))
        if not cycle.error:
            unfinished.gatherer.add(samples)

    def _whole(self, key: str, following: Clock | None = None) -> Cycle:
        """Close a cycle. `following` has the time of the log's next row."""
        unfinished, extent = self._open.pop(key), self._extents[key]
        cycle, samples = unfinished.cycle, unfinished.gatherer.whole()
        cycle.samples, clock = samples, samples.clock
        cycle.own |= {name: value for name, value in unfinished.held.items() if not cycle.own.get(name)}
        cycle.own |= stamp_column(self._recipe, clock.start() if clock else None)
        # A cycle that fills its files was plainly logged by itself.
        margins = extent.first - self._rows[cycle.files[0]][0], self._rows[cycle.files[-1]][-1] - extent.last
        cycle.at_edge = any(margins) and min(margins) <= self._reach
        # The log's last row doesn't count: half written, its key would look like a new cycle's.
        cycle.may_go_on = self._row_count - 2 - extent.last <= self._reach
        if clock and following:
            # The last values hold until that row, unless the logger plainly rested in between.
            until = float(following.after(clock.times[-1])[0])
            if 0 < until - clock.times[-1] <= 2 * np.diff(clock.times).max(initial=0):
                samples.until = until
        elif clock and unfinished.rows and not self._recipe.on_change and not cycle.error:
            _close_pauses(clock, np.concatenate(unfinished.rows))
        if key in self._reused:
            cycle.error = (
                f"{cycle.source}: cycle {key} comes back later in the log, and seems to be another cycle "
                f'there. Add a column (or "{FILE}") to recordings.cycle_key, so that each has a key of its own.'
            )
        return cycle


def _out_of_step(stretch: Stretch, recipe: Recipe, channels: list[str]) -> dict[str, str]:
    """The waveforms whose samples aren't those of the key's, so that its rows would cut them wrongly."""
    keys = [column for column in filter(None, map(stretch.find, recipe.cycle_key)) if stretch.waveforms]
    faults = {}
    for name in channels if keys else ():
        own, key = stretch.waveforms[channel_column(stretch, recipe, name)], stretch.waveforms[keys[0]]
        other_rate = own.known_rate and key.known_rate and not np.isclose(own.known_rate, key.known_rate)
        if other_rate or len(own.values) != len(key.values):
            faults[name] = f"channel {name} is not sampled together with {keys[0]}, and can't be cut by it"
    return faults


def _first_value(rows: Table, column: str) -> str:
    text = rows.text(column)
    row = int(np.argmax((text != "") & (text != BAD)))
    # Only this file knows what its comma means.
    if "," in text[row] and is_number(text[row]):
        return as_text(float(rows.rows(row, row + 1).numbers_and_faults(column)[0][0]))
    return "" if text[row] == BAD else str(text[row])


def _close_pauses(clock: Clock, rows: np.ndarray) -> None:
    """Take out of a cycle's clock the time in which the logger was writing the rows between its `rows`.

    Where parts alternate row by row, each has a steady clock of its own, and a pause is a real gap.
    """
    skipped, steps = np.diff(rows) - 1, np.diff(clock.times)
    if len(rows) == len(clock.times) and 4 * np.count_nonzero(skipped) < len(rows):
        usual = np.nanmean(steps[skipped == 0])
        longest = 1.1 * usual * skipped + longest_usual_step(clock.times)
        explained = (skipped > 0) & (steps > 1.5 * usual) & (steps < longest)
        clock.times[1:] -= np.cumsum(np.where(explained, steps - usual, 0))
