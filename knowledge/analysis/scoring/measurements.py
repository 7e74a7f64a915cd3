"""Files of ids and outcomes, as a lab returns them, and which cycle each of their rows is about."""

import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath, PurePosixPath

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.recordings.files import number_in
from features.tables import Table
from features.tables.names import IdIndex, id_key
from features.tables.times import DAY, read_times
from knowledge.base.errors import InputError
from knowledge.base.wording import count, some
from knowledge.data.columns import blanks, typed
from knowledge.data.merging import logged_id, plain_inputs
from knowledge.settings.schema import Settings

NO_CYCLE, SEVERAL_CYCLES = -1, -2
_CLOCKS_DIFFER = 600
"""In seconds: by how much the clock of a gauge may be behind that of the machine."""
_ZONE = r"(?<=:\d\d)([.,]\d+)?\s*(Z|[A-Z]{3,4}|(UTC)?[+-]\d\d:?\d\d)$"


@dataclass(frozen=True, eq=False)
class Measurements:
    """What some files say about a list of cycles."""

    frame: pd.DataFrame
    """A row per cycle that they name, indexed by its place in the list. NaN is a value not measured."""
    without_cycle: list[str]
    """The ids, as typed, that fit no cycle of the list."""
    remarks: list[str]


class CycleFinder:
    """Finds cycles by the ids that a lab gives them, even where part numbers restart each day."""

    def __init__(
        self,
        cycles: Iterable[str],
        settings: Settings,
        context: pd.DataFrame | None = None,
        likeliest: Collection[int] = (),
    ) -> None:
        """`context` has a row for each cycle, with any of the study's time, life, group and machine.

        Of cycles that share an id and that nothing else tells apart, one of the `likeliest` is meant.
        """
        self.cycles, self._settings, self._likeliest = list(map(logged_id, cycles)), settings, set(likeliest)
        self._by_id = IdIndex(self.cycles)
        self._moments, self._keys = self._circumstances(context, len(self.cycles))

    def places(self, ids: Sequence[str], context: pd.DataFrame | None = None) -> np.ndarray:
        """For each id, its cycle's place in the list; else NO_CYCLE or SEVERAL_CYCLES."""
        candidates = [self._named(logged_id(each)) for each in ids]
        moments, keys = self._circumstances(context, len(ids))
        days, own_days = moments // DAY, self._moments // DAY
        shared = [rows for rows in candidates if len(rows) > 1]
        dated = pd.DataFrame({"id": ids, "day": days}).dropna().drop_duplicates()
        ids_restart = bool(shared) or dated["id"].duplicated().sum() > max(1, len(dated) / 5)
        # The diagnosed table itself, filled in, has each id just as often and in the same order.
        in_order = sorted({row for rows in shared for row in rows})
        is_same_table = len(shared) == len(in_order) > 2 and all(map(operator.contains, shared, in_order))
        places, following = np.full(len(ids), NO_CYCLE), iter(in_order)
        for at, rows in enumerate(candidates):
            next_in_order = [next(following)] if is_same_table and len(rows) > 1 else []
            # A part is not measured before it is made. NaN, an unknown day, rules nothing out.
            rows = [row for row in rows if not days[at] < own_days[row]]
            if ids_restart:
                latest = moments[at] + _CLOCKS_DIFFER if moments[at] % DAY else np.nan
                rows = [r for r in rows if not (days[at] > own_days[r] or self._moments[r] > latest)]
                for name in keys.keys() & self._keys.keys():
                    if key := keys[name][at]:
                        rows = [row for row in rows if self._keys[name][row] in (key, "")]
            if len(rows) > 1:
                same_minute = [row for row in rows if abs(moments[at] - self._moments[row]) < 60]
                for likelier in (same_minute, self._likeliest, next_in_order):
                    rows = [row for row in rows if row in likelier] or rows
            if rows:
                places[at] = SEVERAL_CYCLES if len(rows) > 1 else rows[0]
        return places

    def _named(self, typed_id: str) -> list[int]:
        rows = self._by_id.rows(typed_id)
        if rows or not (path := PurePosixPath(typed_id.replace("\\", "/"))).name:
            return rows
        if not self._settings.recordings:
            return self._by_id.rows(path.name) if ":" in path.name else self._by_row.rows(typed_id)
        rows = self._by_id.rows(str(path.parent / path.stem), path.name, path.stem)
        if rows or len(path.parts) > 1:
            return rows
        return self._by_file.rows(path.name, path.stem) or self._by_number.rows(typed_id)

    def _circumstances(self, context: pd.DataFrame | None, length: int) -> tuple[np.ndarray, dict[str, list]]:
        """Each row's moment by the local clock, and its other bookkeeping cells as keys."""
        data, cells = self._settings.data, pd.DataFrame() if context is None else context
        moments = np.full(length, np.nan)
        if data.time:
            clocks = [name for name in cells if str(name).lower() in ("time", "date", "day")]
            for name in [*clocks, *({data.time} & set(cells))]:
                texts = cells[name].astype(str).fillna("").str.replace(_ZONE, "", regex=True).to_numpy(object)
                read = read_times(texts)
                # A small number counts something, and is no date.
                moments = np.where(read > 10 * 365 * DAY, read, moments)
        keys = {
            name: ["" if pd.isna(cell) else id_key(str(cell)) for cell in cells[name]]
            for name in data.bookkeeping
            if name in cells and name != data.time
        }
        return moments, keys

    @cached_property
    def _by_file(self) -> IdIndex:
        """A recording may be named without its folder."""
        return IdIndex(cycle.rpartition("/")[2] for cycle in self.cycles)

    @cached_property
    def _by_number(self) -> IdIndex:
        """`7` is `experiment_07`, as in a sheet."""
        return IdIndex(map(number_in, self._by_file.ids))

    @cached_property
    def _by_row(self) -> IdIndex:
        """`12` is `monday.csv:12`, unless there are cycles of other files too."""
        parts = [cycle.rpartition(":") for cycle in self.cycles]
        one_file = len({file for file, _, _ in parts}) == 1
        return IdIndex(row for file, _, row in parts if one_file and file)


def holds_cycles(table: Table, settings: Settings) -> bool:
    """Whether a table brings the cycles themselves. A lab's file may repeat a few of their settings."""
    inputs = plain_inputs(settings)
    present = [name for name in inputs if table.find(name)]
    if any(table.find(name) for name in settings.outcomes):
        if settings.recordings and set(present) <= set(settings.recordings.settings):
            return False
        return 2 * len(present) > len(inputs)
    return bool(present)


def read_measurements(tables: Sequence[Table], settings: Settings, finder: CycleFinder) -> Measurements:
    """The outcomes in some tables, read as learning reads them. Of two values for a cycle, the last counts."""
    frames, without_cycle, remarks = [], [], []
    for table in tables:
        frame = pd.concat([typed_outcomes(table, settings), _other_columns(table, settings)], axis=1)
        ids = _ids(table, settings, finder)
        places = finder.places(ids, frame)
        measured = frame[settings.outcomes].notna().any(axis=1).to_numpy()
        lost = np.flatnonzero((places == NO_CYCLE) & measured)
        without_cycle += [ids[row] or f"(no id in row {table.lines[row]})" for row in lost]
        if unclear := [ids[row] for row in np.flatnonzero((places == SEVERAL_CYCLES) & measured)]:
            time = settings.data.time
            remedy = f"Add a column `{time}` with the day each part was made, or give" if time else "Give"
            remarks.append(
                f"{table.source}: {count(len(unclear), 'measurement')} left out, because several cycles have the "
                f"id ({some(unclear, 5)}). {remedy} one day's cycles and measurements at a time."
            )
            if not (measured & (places >= 0)).any():
                raise InputError(remarks[-1])
        frames.append(frame.set_axis(places)[places >= 0])
    by_cycle = pd.concat(frames).groupby(level=0)
    distinct = by_cycle[settings.outcomes].nunique()
    again = [finder.cycles[place] for place in distinct.index[(distinct > 1).any(axis=1)]]
    if again:
        remarks.append(
            f"There are different measurements of {count(len(again), 'cycle')} ({some(again, 5)}). "
            "The last one counts."
        )
    return Measurements(by_cycle.last(), list(dict.fromkeys(without_cycle)), remarks)


def context_columns(settings: Settings) -> list[str]:
    """The columns beside the outcomes that say when a cycle ran and in which group, where a file has them."""
    return [name for name in settings.data.bookkeeping if name not in settings.outcomes]


def typed_outcomes(table: Table, settings: Settings) -> pd.DataFrame:
    """The typed outcomes, measured columns and context. A broken input must not cost a measurement."""
    if not settings.outcomes:
        raise InputError(
            "this version has no decision or target to set measurements against. Name one in study.toml or in the "
            'app\'s Setup, as in [decisions.burn] with column = "burn" and classes = ["bad", "good"], and learn.'
        )
    if not any(table.find(name) for name in settings.outcomes):
        raise InputError(
            f"{table.source} has no column {some(f'`{name}`' for name in settings.outcomes)}, so it holds no "
            f"measurement of this study. Its columns are {some(table.columns)}."
        )
    measured = [name for name, column in settings.columns.items() if column.role == "measured"]
    wanted = list(dict.fromkeys([*settings.outcomes, *measured, *context_columns(settings)]))
    cells = table.cells.select(list(dict.fromkeys(filter(None, map(table.find, wanted)))))
    # Typing would ask for an id in each row. The real ones are matched apart, and may be missing.
    settings = settings.model_copy(update={"data": settings.data.model_copy(update={"id": None})})
    if settings.recordings:
        cells = cells.add_column(0, CYCLE, [np.arange(len(table))])
    frame = typed(replace(table, cells=cells), settings, [*settings.inputs, *settings.columns, *wanted])
    frame = frame[wanted].reset_index(drop=True)
    return frame.mask(blanks(frame))


def _other_columns(table: Table, settings: Settings) -> pd.DataFrame:
    """The columns that the study doesn't use today, as text."""
    unused = [name for name in unused_columns(table, settings) if name not in settings.columns]
    frame = pd.DataFrame({name: table.text(name) for name in unused}, range(len(table)), dtype=str)
    return frame.mask(frame == "")


def unused_columns(table: Table, settings: Settings) -> list[str]:
    """The columns of a table that mean nothing to the study."""
    known = [*settings.columns, *settings.inputs, *settings.outcomes, *settings.data.bookkeeping]
    used = {table.find(name) for name in (*known, settings.id_column or CYCLE)}
    return [column for column in table.columns if column not in used]


def _ids(table: Table, settings: Settings, finder: CycleFinder) -> list[str]:
    """Each row's id as typed. A table of whole cycles that has none names them as `diagnose` does."""
    for name in (settings.id_column or CYCLE, CYCLE):
        if table.find(name):
            return table.text(name).tolist()
    if settings.recordings and (columns := settings.recordings.sheet_ids()):
        return ["/".join(cells) for cells in zip(*map(table.text, columns), strict=True)]
    if not settings.id_column and holds_cycles(table, settings):
        prefix = f"{PurePath(table.source).name}:" if ":" in finder.cycles[0] else ""
        return [f"{prefix}{number}" for number in table.row_numbers]
    others = unused_columns(table, settings)
    if len(others) == 1 and not holds_cycles(table, settings):
        return table.text(others[0]).tolist()
    raise InputError(
        f"{table.source} needs a column `{settings.id_column or CYCLE}` that says which cycle each row is "
        f"about. Its columns are {some(table.columns)}."
    )
