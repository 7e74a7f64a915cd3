"""The operating window: what to set, and what can be done at the machine about a flagged cycle."""

from functools import lru_cache
from pathlib import Path

from knowledge.analysis.window.remedies import remedies
from knowledge.analysis.window.window import Window, operating_window
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.verdict import Verdict
from knowledge.batch.writers import TABLE_FORMATS, require_format, write_frames
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.result import Diagnosis
from knowledge.reports.html import html_report
from knowledge.reports.window import window_document
from knowledge.study import Study

_REPORT_FORMATS = (".html", ".htm")


def require_window_file(study: Study, output: Path) -> None:
    """Refuse a file that belongs to the study, or that a window can't be written to."""
    study.require_free(output)
    require_format(output, (*_REPORT_FORMATS, *TABLE_FORMATS))


def write_window(study: Study, window: Window, output: Path) -> None:
    """Write the report or the grid, as the suffix of `output` says."""
    if output.suffix.lower() in _REPORT_FORMATS:
        write_whole(output, html_report(window_document(window), study.folder.resolve().name))
    else:
        write_frames([window.grid.frame()], output)


def machine_advice(snapshot: Snapshot, diagnosis: Diagnosis, age: int | None = None) -> list[str]:
    """For a `stop` or `check`: sentences that say what can be done at the machine, where the data supports any.

    `age` is the cycle's number within its life. The first call for a snapshot learns its window.
    """
    window = _usual_window(snapshot) if diagnosis.verdict in (Verdict.STOP, Verdict.CHECK) else None
    return remedies(window, diagnosis.values, age) if window else []


@lru_cache(maxsize=2)
def _usual_window(snapshot: Snapshot) -> Window | None:
    try:
        return operating_window(snapshot)
    except InputError:
        return None  # The diagnosis stands without advice, and `window` says what is missing.
