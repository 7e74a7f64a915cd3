"""Files in, chunks of diagnoses out."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joblib import cpu_count

from features.tables import ReadOptions
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.diagnosis.model import Model
from knowledge.line.batch.cluster import cluster_pool
from knowledge.line.batch.planning import plan_tasks
from knowledge.line.batch.pools import local_pool
from knowledge.line.batch.resume import Journal
from knowledge.line.batch.sources import Remark, Source, candidates, expand, identify
from knowledge.line.tasks import Chunk

CHUNK_ROWS = 10_000
SHEET_WITHOUT_RECORDINGS = "--settings is for recordings. A table has its settings in its own columns."


def diagnose_files(
    model: Model,
    paths: Iterable[str | Path],
    *,
    settings: str | Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
    remark: Remark = lambda _: None,
    workers: int | None = None,
    chunk_rows: int | None = None,
    scheduler: str | None = None,
    output: Path | None = None,
    journal: Journal | None = None,
) -> Generator[Chunk, None, None]:
    """A row for every cycle in some files, folders and globs, in order.

    `settings` is a sheet with the settings of recordings. `output` is never taken for an input.
    """
    given, sheet = expand(paths), None if settings is None else Path(settings)
    options = options or model.settings.data.options_for_new_files
    recipe, workers = model.settings.recordings, workers or cpu_count()
    sources = _sources(model, list(candidates(given, [sheet, output])), options, workers, progress, remark)
    recordings = sum(source.kind == "recording" for source in sources)
    if sheet and sources and not recordings:
        raise InputError(SHEET_WITHOUT_RECORDINGS)
    tasks = plan_tasks(model, sources, sheet, options, chunk_rows or CHUNK_ROWS)
    countable = recipe and recipe.layout == "file-per-cycle" and recordings == len(sources)
    done, total = 0, recordings if countable else 0

    def report() -> None:
        progress("Diagnosing cycles", done, total)

    with (
        cluster_pool(model, options, scheduler) if scheduler else local_pool(model, options, workers) as pool
    ):
        for task, chunk in pool.run(map(journal.recall, tasks) if journal else tasks, report):
            if journal:
                journal.keep(task, chunk)
            done += len(chunk.rows)
            yield chunk
    if not done:
        raise InputError(f"there are no cycles in {some(given, 3)}. Name tables, recordings or their folder.")
    report()


def _sources(
    model: Model,
    files: list[tuple[Path, bool]],
    options: ReadOptions,
    workers: int,
    progress: Progress,
    remark: Remark,
) -> list[Source]:
    sources, threads = [], ThreadPoolExecutor(workers)
    try:
        kinds = threads.map(lambda file: identify(file[0], file[1], model.settings, options), files)
        for done, ((path, _), found) in enumerate(zip(files, kinds, strict=True), 1):
            progress("Looking at files", done, len(files))
            if isinstance(found, Source):
                sources.append(found)
            else:
                remark(f"{path} is left out: {found}.")
    finally:
        threads.shutdown(cancel_futures=True)
    return sources
