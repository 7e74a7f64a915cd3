"""The operating window: what to set, and what can be done at the machine about a flagged cycle."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from knowledge.analysis.window.chances import Grid
from knowledge.analysis.window.experience import Axis, positions
from knowledge.analysis.window.window import Window, operating_window
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.verdict import Verdict
from knowledge.base.wording import count, percent
from knowledge.batch.writers import TABLE_FORMATS, require_format, write_frames
from knowledge.data.labels import label_codes
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.result import Diagnosis
from knowledge.reports.html import html_report
from knowledge.reports.window import window_document
from knowledge.study import Study

_REPORT_FORMATS = (".html", ".htm")
_MOST_SENTENCES = 3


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


def machine_advice(snapshot: Snapshot, diagnosis: Diagnosis) -> list[str]:
    """For a `stop` or `check`: sentences that say what can be done at the machine, where the data supports any.

    The first call for a snapshot learns its window.
    """
    window = _usual_window(snapshot) if diagnosis.verdict in (Verdict.STOP, Verdict.CHECK) else None
    return remedies(window, diagnosis.values, diagnosis.age) if window else []


@lru_cache(maxsize=2)
def _usual_window(snapshot: Snapshot) -> Window | None:
    try:
        return operating_window(snapshot)
    except InputError:
        return None  # The diagnosis stands without advice, and `window` says what is missing.


def remedies(window: Window, values: Mapping[str, float | str | None], age: int | None) -> list[str]:
    """Changes that lead from a cycle's settings and age to a recommended point, the simplest first.

    There are none if the cycle ran at such a point already, since then its settings are not to blame.
    """
    here = {axis.name: _value(axis, values.get(axis.name)) for axis in window.settings}
    if np.isnan(list(here.values())).any():
        return []
    age = (age or _age_by_clock(window, values)) if window.experience.age else None
    at_present, sentences = Grid(window.model, window.fixed | here), []
    if lasting := int(at_present.recommended.sum()):
        if age is None or age <= at_present.ages[lasting - 1]:
            return []
        parts = count(int(at_present.ages[lasting - 1]), "part")
        sentences.append(
            f"dress now: these settings are good for {parts} after dressing, and this was part {age}"
        )
    single_changes = []
    for free in here.keys() - window.fixed.keys():
        others = {name: value for name, value in here.items() if name != free}
        if change := _nearest(window, Grid(window.model, window.fixed | others), here, age or 1):
            single_changes.append(change)
    sentences += [words for _, words in sorted(single_changes)]
    if not sentences and (change := _nearest(window, window.grid, here, age=1)):
        sentences.append(f"dress, and {change[1]}" if window.experience.age else change[1])
    return [f"{words[0].upper()}{words[1:]}." for words in sentences[:_MOST_SENTENCES]]


def _value(axis: Axis, given: float | str | None) -> float:
    if given is None:
        return np.nan
    return float(label_codes(np.array([given]), axis.labels)[0] if axis.labels else given)


def _age_by_clock(window: Window, values: Mapping[str, float | str | None]) -> int | None:
    """The age that a setting such as the volume removed points to."""
    for name, by_age in window.experience.clocks.items():
        if isinstance(value := values.get(name), float | int) and not np.isnan(value):
            return int((by_age - value).abs().idxmin())
    return None


def _nearest(window: Window, grid: Grid, here: dict[str, float], age: int) -> tuple[float, str] | None:
    """The distance to the grid's nearest point that is recommended at this age, and the way there in words."""
    level = int(np.searchsorted(grid.ages, age))
    if level == len(grid.ages) or not grid.recommended[..., level].any():
        return None
    indices = np.argwhere(grid.recommended[..., level])
    points, present = grid.values(indices), np.array([list(here.values())])
    distances = np.abs(positions(window.settings, points) - positions(window.settings, present)).sum(axis=1)
    nearest = int(distances.argmin())
    moves = zip(window.settings, present[0], points[nearest], strict=True)
    steps = " and ".join(_step(axis, old, new) for axis, old, new in moves if old != new)
    bound = percent(grid.high[tuple(indices[nearest])][level].max(), 1)
    words = f"{steps}: the chance of a bad part is then at most {bound}"
    return (distances[nearest], words) if steps else None


def _step(axis: Axis, old: float, new: float) -> str:
    if axis.labels:
        return f"set {axis.name} to {axis.text(new)}"
    return f"{'lower' if new < old else 'raise'} {axis.name} from {axis.text(old)} to {axis.with_unit(new)}"
