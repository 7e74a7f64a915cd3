"""The files that bring new cycles and measurements, joined to each other and to the cycles that are known."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from features.recordings import CYCLE, Baseline
from features.recordings.files import distinct_ids, files_under, is_recording
from features.tables import TABLE_SUFFIXES, ReadOptions, Table, TablePath, fold, is_parquet_folder
from features.tables.times import read_times
from knowledge.analysis.scoring.measurements import CycleFinder, holds_cycles, read_measurements
from knowledge.analysis.scoring.verdict_files import cycles_in_log, holds_verdicts, read_any_table
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import count, some
from knowledge.data.columns import stated_units, typed_addition
from knowledge.data.merging import Merge, merge, plain_inputs
from knowledge.learning.snapshot import Snapshot
from knowledge.settings.schema import Settings
from knowledge.study.sources import Origin, StoredTable, extract
from knowledge.workflows.create.plan import stored_path


@dataclass(frozen=True)
class IncomingTable:
    """One table of cycles, or the features of some recordings."""

    table: Table
    kept: StoredTable
    names: list[str]
    """What `diagnose` calls each of them."""
    by_row: bool = False
    """Whether they came without the study's ids."""


@dataclass
class NewCycles:
    """Some files, sorted by what they hold. Their order doesn't matter."""

    sources: list[IncomingTable] = field(default_factory=list)
    measurements: list[Table] = field(default_factory=list)
    verdicts: Table | None = None
    remarks: list[str] = field(default_factory=list)


def read_new_cycles(
    folder: Path,
    settings: Settings,
    baseline: Baseline | None,
    paths: Sequence[TablePath],
    sheet: Path | None,
    options: ReadOptions,
    progress: Progress,
) -> NewCycles:
    """Read files for the study in `folder`. `sheet` has the settings and measurements of the recordings."""
    if not settings.recordings:
        if sheet:
            raise InputError(f"{folder} learns from tables, which have their settings in their own columns")
        paths = [table for path in paths for table in _tables_in(path)]
    recordings = [path for path in paths if isinstance(path, Path) and _is_recorded(path, settings, options)]
    new = NewCycles()
    if recordings:
        origin = Origin(
            source=", ".join(path.name for path in recordings),
            recordings=tuple(stored_path(path, folder) for path in recordings),
            sheet=stored_path(sheet, folder) if sheet else None,
        )
        kept = extract(folder, settings, origin, baseline, progress)
        new.sources.append(IncomingTable(kept.table(), kept, kept.table().text(CYCLE).tolist()))
        new.remarks += kept.origin.remarks
    elif sheet:
        paths = [*paths, sheet]
    tables: dict[Path, Table] = {}
    for path in (path for path in paths if path not in recordings):
        table = read_any_table(path, options)
        if is_log := holds_verdicts(table):
            if new.verdicts is not None:
                raise InputError(f"{new.verdicts.source} and {table.source} both hold verdicts. Give one.")
            new.verdicts = table
            if (logged := cycles_in_log(table, settings)) is None:
                continue
            table = logged
        if holds_cycles(table, settings):
            tables[(path.parent.resolve() if isinstance(path, Path) else Path()) / path.name] = table
        elif not is_log or any(map(table.find, settings.outcomes)):
            new.measurements.append(table)
    for path, file_name in distinct_ids(dict.fromkeys(tables, 1), suffix=True).items():
        table = tables[path]
        column, id_column = table.find(settings.id_column or CYCLE) or table.find(CYCLE), settings.id_column
        names = table.text(column).tolist() if column else [f"{file_name}:{row}" for row in table.row_numbers]
        by_row = not id_column or not table.find(id_column)
        if by_row and id_column and new.measurements:
            # The lab knows these cycles by what `diagnose` called them, so that becomes their id.
            new.remarks.append(
                f"{table.source} lacks `{id_column}`, so its cycles get ids like `{names[0]}`."
            )
            table = replace(table, cells=table.cells.add_column(0, id_column, [names]))
        kept = StoredTable.of(table, settings, Origin(source=path.name))
        new.sources.append(IncomingTable(table, kept, names, by_row))
    return new


def _tables_in(path: TablePath) -> Sequence[TablePath]:
    """A table, or those in a folder."""
    if not isinstance(path, Path) or not path.is_dir() or is_parquet_folder(path):
        return [path]
    files = dict(files_under(path, is_parquet_folder))
    tables = [file for file in files if file.is_dir() or file.suffix.lower() in TABLE_SUFFIXES]
    if not tables or any(files.values()):
        raise InputError(next(filter(None, files.values()), f"there is no table in {path}"))
    return tables


def _is_recorded(path: Path, settings: Settings, options: ReadOptions) -> bool:
    if path.is_dir():
        return not is_parquet_folder(path)
    recipe = settings.recordings
    return recipe is not None and path.is_file() and is_recording(recipe, path, options)


@dataclass
class Intake:
    """The cycles as they are once some files have been taken in. Nothing is saved."""

    settings: Settings
    frame: pd.DataFrame
    replace_labels: bool = True
    """Whether a measurement replaces a different one that its cycle has."""
    pieces: list[tuple[StoredTable, Merge]] = field(default_factory=list)
    """What a study must store to get there again, in order."""
    arrivals: list[tuple[str, int]] = field(default_factory=list)
    """For each cycle that a file brings or measures: its name there, and its row in `frame`."""
    remarks: list[str] = field(default_factory=list)

    def take(self, kept: StoredTable, names: list[str]) -> None:
        """Merge one table. `names` are used where the study has no ids."""
        source = kept.origin.source
        incoming = typed_addition(kept.table(), self.settings)
        if self.settings.id_column:
            distinct = ~incoming.reset_index(names="").duplicated().to_numpy()
            incoming, kept = incoming[distinct], StoredTable(kept.frame[distinct], kept.origin)
        merged = merge(self.frame, incoming, self.settings, source)
        if merged.changes and not self.replace_labels:
            agreeing = sorted(set(range(len(incoming))) - {change.row for change in merged.changes})
            merged = merge(self.frame, incoming, self.settings, source, agreeing)
        self.frame = merged.frame
        self.pieces.append((kept, merged))
        names = self.frame.index[merged.places].tolist() if self.settings.id_column else names
        self.arrivals += zip(names, merged.places.tolist(), strict=True)

    def measurements(self, table: Table, finder: CycleFinder) -> pd.DataFrame:
        """A lab's values, by the place of their cycle in `finder`. Those without a cycle get a remark."""
        found = read_measurements([table], self.settings, finder)
        lost = found.without_cycle
        if lost and found.frame.empty:
            raise InputError(
                f"{table.source}: there is no cycle `{lost[0]}`, nor one for any other row. "
                "Give the table or the recordings that were diagnosed too, or correct the ids."
            )
        self.remarks += found.remarks
        if lost:
            left_out = count(len(lost), "measurement")
            self.remarks.append(f"{table.source}: {left_out} left out, for lack of a cycle: {some(lost)}.")
        return found.frame

    def table(self, rows: list[int]) -> Table:
        """Some rows of `frame`, for a version to read."""
        return Table.from_frame(self.frame.iloc[rows], "the new cycles")

    def diagnosed(self, version: Snapshot, rows: list[int], names: list[str]) -> pd.DataFrame:
        """A version's diagnosis of some rows of `frame`, each after the known earlier cycles of its life.

        The measurements correct nothing, since the version is to be judged by them.
        """
        model, data, followed = version.model, version.settings.data, np.array(rows)
        if data.life and data.life in self.frame:
            lives = self.frame[data.life].astype(str).map(fold)
            followed = np.flatnonzero(lives.isin(lives.iloc[rows]))
        if data.time and data.time in self.frame:
            times = read_times(self.frame[data.time].to_numpy())
            followed = followed[np.argsort(times[followed], kind="stable")]
        readings = model.inputs.read(self.table(followed.tolist()))
        readings = replace(readings, places=readings.places and replace(readings.places, measured={}))
        readings = model.follow(from_the_start=True).follow(readings, followed)
        place = {row: at for at, row in enumerate(followed.tolist())}
        return model.diagnose_rows(readings.take([place[row] for row in rows]), names)


def take_in(
    known: pd.DataFrame, new: NewCycles, settings: Settings, *, replace_labels: bool = True
) -> Intake:
    """Join new cycles to the `known` ones, a typed frame, and give each its measurements."""
    intake = Intake(settings, known, replace_labels, remarks=list(new.remarks))
    if settings.id_column and not any(source.by_row for source in new.sources):
        for source in new.sources:
            intake.take(source.kept, source.names)
        brought = [row for _, row in intake.arrivals]
        for table in new.measurements:
            finder = CycleFinder(intake.frame.index, settings, intake.frame, brought)
            found, units = intake.measurements(table, finder), stated_units(table, settings.outcomes)
            frame = found.drop(columns=plain_inputs(settings), errors="ignore").dropna(axis=1, how="all")
            frame[settings.id_column] = intake.frame.index[frame.index]  # as the study spells them
            origin = Origin(source=PurePath(table.source).name, marks=table.marks, units=units)
            intake.take(StoredTable(frame, origin), [])
        return intake
    # Without ids, a cycle is known by its values, so the measurements go into the rows that have those.
    sources = new.sources
    for table in new.measurements:
        if not sources:
            raise InputError(
                f"{table.source} has only ids and outcomes, and this study's cycles have no ids. "
                "Give the table that was diagnosed too."
            )
        finder = CycleFinder((name for source in sources for name in source.names), settings)
        units = stated_units(table, settings.outcomes)
        sources = _filled_in(sources, intake.measurements(table, finder), units)
    for source in sources:
        intake.take(source.kept, source.names)
    return intake


def known_to(version: Snapshot) -> pd.DataFrame:
    """A version's cycles, as `take_in` needs them."""
    frame = version.cases.frame.drop(columns=[*version.settings.life_features, *version.settings.formulas])
    return frame.set_axis(pd.Index(version.cases.ids, dtype=str)) if version.settings.id_column else frame


def diagnosed(version: Snapshot, table: Table, names: list[str]) -> pd.DataFrame:
    """A version's diagnosis of each row of a table."""
    model = version.model
    return model.diagnose_rows(model.inputs.read(table), names)


def _filled_in(sources: list[IncomingTable], measured: pd.DataFrame, units: dict) -> list[IncomingTable]:
    """The sources with the measured values, which are indexed by place among all their rows."""
    filled, start = [], 0
    for source in sources:
        frame = source.kept.frame.copy()
        own = measured.reindex(range(start, start + len(frame))).set_axis(frame.index)
        start += len(frame)
        for name, values in own.dropna(axis=1, how="all").items():
            column = source.table.find(name) or name
            frame[column] = values.fillna(frame[column]) if column in frame else values
        origin = source.kept.origin.model_copy(update={"units": units | source.kept.origin.units})
        filled.append(replace(source, kept=StoredTable(frame, origin)))
    return filled
