"""Bringing new cycles or measurements into a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import pandas as pd

from features.recordings import CYCLE, is_recording
from features.tables import ReadOptions, Table, read_table
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.data.columns import typed_addition
from knowledge.data.merging import merge
from knowledge.evaluation.track_record import RuleRecord, rule_records
from knowledge.settings.schema import Settings
from knowledge.study import Study, transaction
from knowledge.study.sources import read_learning_data
from knowledge.study.stored_tables import Origin, StoredTable, extract, next_addition
from knowledge.workflows.create.create import stored_path


@dataclass(frozen=True)
class Added:
    new: int
    measured: int
    """Known cycles that got a first or a new measurement."""
    known: int
    remarks: list[str]
    rule_records: dict[str, list[RuleRecord]]
    """For each decision, how its rules do on the labelled cycles that they have not learned from."""


def add(
    study: Study,
    paths: Sequence[Path],
    sheet: Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
) -> Added:
    """Keep tables, or the features of recordings, in the study. The next `learn` takes them in."""
    folder, settings, saved = study.folder, study.settings(), study.latest()
    data = read_learning_data(folder, settings, saved, progress)
    options = options or settings.data.options_for_new_files
    recipe = settings.recordings
    recordings = [
        p for p in paths if p.is_dir() or (recipe and p.is_file() and is_recording(recipe, p, options))
    ]
    if (recordings or sheet) and not recipe:
        raise InputError(f"{folder} learns from tables, so give table files, without a folder or a sheet")
    pieces, remarks = [], []
    if recordings:
        origin = Origin(
            source=", ".join(path.name for path in recordings),
            recordings=tuple(stored_path(path, folder) for path in recordings),
            sheet=stored_path(sheet, folder) if sheet else None,
        )
        pieces.append(extract(folder, settings, origin, data.baseline, progress))
    elif sheet:
        paths = [*paths, sheet]
    for path in (path for path in paths if path not in recordings):
        table = _with_cycle_ids(read_table(path, options), settings, data.frame.index)
        remarks += _unlabelled(table, settings)
        pieces.append(StoredTable.of(table, settings, Origin(source=path.name)))
    merges = []
    for kept in pieces:
        merges.append(merge(data.frame, typed_addition(kept.table(), settings), settings, kept.origin.source))
        data.frame = merges[-1].frame
    cases = data.cases(settings)
    with transaction.locked(folder):
        for kept, merged in zip(pieces, merges, strict=True):
            if merged.new or merged.measured:
                origin = kept.origin.model_copy(update={"measured": merged.measured})
                StoredTable(kept.frame, origin).write(next_addition(folder))
    return Added(
        sum(merged.new for merged in merges),
        sum(len(merged.measured) for merged in merges),
        sum(merged.known for merged in merges),
        [*remarks, *(remark for kept in pieces for remark in kept.origin.remarks)],
        {name: rule_records(saved.rules[name], settings, cases) for name in saved.books} if saved else {},
    )


def _unlabelled(table: Table, settings: Settings) -> list[str]:
    lacking = [f"`{name}`" for name in settings.outcomes if not table.find(name)]
    if not lacking:
        return []
    known = (*settings.columns, *settings.outcomes, *settings.data.group, settings.id_column or CYCLE)
    read = set(map(table.find, known))
    unread = [f"`{name}`" for name in table.columns if name not in read]
    ending = f" Not read: {some(unread)}. To use one, rename it and add the file again." if unread else ""
    return [f"{table.source} has no column {some(lacking)}, so it adds no such values.{ending}"]


def _with_cycle_ids(table: Table, settings: Settings, known: pd.Index) -> Table:
    """A sheet of late measurements may name a recording by its file, as the first sheet did."""
    recipe = settings.recordings
    if recipe is None:
        return table
    columns = [CYCLE] if table.find(CYCLE) else recipe.sheet_ids()
    if not columns:
        raise InputError(f"{table.source} needs a column `{CYCLE}` that says which cycle each row is about")
    stems = pd.Series(known, index=[PurePosixPath(cycle).name for cycle in known])
    unique = stems[~stems.index.duplicated(keep=False)].to_dict()

    def cycle(typed: str) -> str:
        path = PurePosixPath(typed.replace("\\", "/") or "?")
        spellings = (typed, str(path.parent / path.stem), unique.get(typed), unique.get(path.stem))
        return next((spelling for spelling in spellings if spelling in known), typed)

    ids = [cycle("/".join(cells)) for cells in zip(*map(table.text, columns), strict=True)]
    cells = table.cells.drop_columns(table.find(CYCLE) or [])
    return replace(table, cells=cells.add_column(0, CYCLE, [ids]))
