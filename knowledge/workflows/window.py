"""The operating window: what to set, and what can be done at the machine about a flagged cycle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from knowledge.analysis.window.remedies import remedies
from knowledge.analysis.window.window import Window, operating_window
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.progress import Progress, quiet
from knowledge.base.verdict import Verdict
from knowledge.batch.writers import TABLE_FORMATS, require_format, write_frames
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.result import Diagnosis
from knowledge.reports.html import html_report
from knowledge.reports.window import window_document
from knowledge.workflows.roles import typed_number

_REPORT_FORMATS = (".html", ".htm")
VARIES, MORE = "varies", "more"


def require_window_format(output: Path) -> None:
    """Refuse a file that a window can't be written to."""
    require_format(output, (*_REPORT_FORMATS, *TABLE_FORMATS))


def write_window(window: Window, output: Path, title: str = "") -> None:
    """Write the report or the grid, as the suffix of `output` says. `title` is the study's name."""
    if output.suffix.lower() in _REPORT_FORMATS:
        write_whole(output, html_report(window_document(window), title))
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


@dataclass(frozen=True)
class TypedWishes:
    """They add to `[window]` in the version's study.toml."""

    settings: Mapping[str, str] = field(default_factory=dict)
    """By setting: VARIES, MORE, a value to hold it at, or nothing."""
    limit: str = ""
    """In per cent."""
    formula: str = ""
    """To maximise."""

    def window(self, snapshot: Snapshot, progress: Progress = quiet) -> Window:
        """The version's window under these wishes."""
        typed = {name: wish.strip() for name, wish in self.settings.items() if wish.strip()}
        varying = [name for name, wish in typed.items() if wish.casefold() == VARIES]
        raised = [name for name, wish in typed.items() if wish.casefold() == MORE]
        limit = typed_number(self.limit.strip().removesuffix("%")) / 100 if self.limit.strip() else None
        if limit is not None and not 0 < limit < 1:
            raise InputError("the limit lies between 0 and 100 %")
        return operating_window(
            snapshot,
            varies=varying,
            fixed={name: wish for name, wish in typed.items() if name not in (*varying, *raised)},
            maximise=[*raised, *filter(None, [self.formula.strip()])],
            limit=limit,
            progress=progress,
        )
