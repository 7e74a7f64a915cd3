"""From files to tasks, in the order in which their cycles came in."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from features.recordings import CYCLE, plan_jobs
from features.recordings.files import distinct_ids
from features.tables import ReadOptions, stream_table
from knowledge.base.errors import InputError
from knowledge.diagnosis.model import Model
from knowledge.line.batch.sources import Source
from knowledge.line.tasks import TableRows, Task, unreadable


def plan_tasks(
    model: Model, sources: Sequence[Source], sheet: Path | None, options: ReadOptions, chunk_rows: int
) -> Iterator[Task]:
    places = {source.path.parent.resolve() / source.path.name: at for at, source in enumerate(sources)}
    names = list(distinct_ids(dict.fromkeys(places, 1), suffix=True).values())
    tables = deque(at for at, source in enumerate(sources) if source.kind != "recording")

    def tables_before(place: int) -> Iterator[Task]:
        while tables and tables[0] < place:
            at = tables.popleft()
            try:
                if sources[at].kind == "misnamed":
                    raise InputError(f"{sources[at].path}: the name is not valid text. Rename the file.")
                prefix = f"{names[at]}:" if len(sources) > 1 else ""
                yield from _table_tasks(model, sources[at].path, prefix, options, chunk_rows)
            except InputError as error:
                if len(sources) == 1:
                    raise
                yield unreadable(model, names[at], str(error))

    recipe = model.settings.recordings
    if recordings := [source.path for source in sources if source.kind == "recording"]:
        assert recipe is not None
        for job in plan_jobs(recipe, recordings, sheet, options):
            yield from tables_before(places.get(job.files[0], 0))
            yield job
    yield from tables_before(len(sources))


def _table_tasks(model: Model, path: Path, prefix: str, options: ReadOptions, rows: int) -> Iterator[Task]:
    first, id_column = 1, None
    for table in stream_table(path, options, rows):
        if first == 1:
            model.inputs.read(table.rows(0, 1))  # a missing column fails the file, and not each chunk
            id_column = next(filter(None, map(table.find, (model.settings.id_column or CYCLE, CYCLE))), None)
        errors = {row: f"{table.place(row)}: {why}" for row, why in table.errors.items()}
        yield TableRows(replace(table, errors=errors), id_column, first, prefix)
        first += len(table)
