"""Naming the parts of a batch that the lab should measure: the flagged ones, and some passed ones at random."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.tables import ReadOptions, TablePath
from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import Verdict
from knowledge.batch.offline import diagnose_files
from knowledge.batch.runner import Remark
from knowledge.batch.writers import TABLE_FORMATS, require_format, write_frames
from knowledge.learning.snapshot import Snapshot
from knowledge.study import Study

WHY = "why measured"
AT_RANDOM = "passed; picked at random, so that escapes can be seen"
_PASSED_SHARE = 0.25
"""Of the list. No measurement but that of a passed part can show an escape."""
_FEWEST_PASSED = 20


def parts_to_measure(
    version: Snapshot,
    paths: Iterable[TablePath],
    budget: int | None = None,
    sheet: Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
    remark: Remark = lambda _: None,
) -> pd.DataFrame:
    """The parts in the order of the batch: `cycle`, its time and machine, `verdict` and `why measured`.

    If the flagged ones exceed the `budget`, they are sampled too. The same batch gives the same list.
    """
    chunks = diagnose_files(
        version.model, paths, settings=sheet, options=options, progress=progress, remark=remark
    )
    rows = pd.concat([chunk.rows for chunk in chunks], ignore_index=True)
    rows = rows[rows["verdict"] != Verdict.ERROR]
    if rows.empty:
        raise InputError("none of these cycles can be read. `drsa-expert diagnose` says why.")
    # A fixed seed would pick the same places in every batch, which may be those of one spindle.
    seed = int(digest(pd.util.hash_pandas_object(rows).to_numpy().tobytes()), 16)
    rows = rows.sample(frac=1, random_state=np.random.default_rng(seed))
    is_passed = rows["verdict"] == Verdict.OK
    passed, flagged = rows[is_passed].assign(cause=AT_RANDOM), rows[~is_passed]
    if budget is None:
        budget = max(math.ceil(len(flagged) / (1 - _PASSED_SHARE)), len(flagged) + _FEWEST_PASSED)
    flagged = flagged.head(budget - min(math.ceil(_PASSED_SHARE * budget), len(passed)))
    parts = pd.concat([flagged, passed.head(budget - len(flagged))]).sort_index(ignore_index=True)
    context = [name for name in version.settings.data.bookkeeping if name in parts]
    return parts[[CYCLE, *context, "verdict", "cause"]].rename(columns={"cause": WHY})


def require_new_list(study: Study, output: Path) -> None:
    """Refuse a name that is taken: the lab may have filled in the list that has it."""
    require_format(output, TABLE_FORMATS[:3])
    study.require_free(output)
    if output.exists():
        raise InputError(f"{output} exists, and may hold measurements. Choose another name, or remove it.")


def write_list(version: Snapshot, parts: pd.DataFrame, output: Path | TextIO) -> None:
    """The parts, with an empty column for each outcome. Filled in, it is a file for `score` and `add`."""
    write_frames([parts.assign(**dict.fromkeys(version.settings.outcomes, ""))], output)
