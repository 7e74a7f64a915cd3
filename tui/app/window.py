"""The operating window: what to set the machine to."""

from collections.abc import Iterator
from pathlib import Path

from textual.app import App

from knowledge.base.progress import Progress
from knowledge.workflows.types import Snapshot, Study
from knowledge.workflows.window import (
    Choice,
    Map,
    Window,
    operating_window,
    require_window_format,
    write_window,
)
from knowledge.workflows.window import text as words
from tui.app.exporting import write_file
from tui.app.jobs import Jobs
from tui.app.looks import QUIET, Part
from tui.app.parts.document import Report, table_lines
from tui.app.parts.paths import PathDialog

_MOST_RUNS = 40


def show_window(app: App, jobs: Jobs, study: Study, snapshot: Snapshot) -> None:
    """Find a version's window in a job, and show it."""

    def find(progress: Progress) -> "_WindowText":
        return _WindowText(operating_window(snapshot, progress=progress))

    def require_free(path: Path) -> None:
        study.require_free(path)
        require_window_format(path)

    def show(found: _WindowText) -> None:
        def write(path: Path, _: Progress) -> None:
            write_window(found.window, path, study.folder.resolve().name)

        where = PathDialog(
            "Export the window", "An .html page, or the grid as a table.", "window.html", require_free
        )
        source = ", from simulated data" if found.window.simulated else ""
        report = Report(f"What to set: version {snapshot.number}{source}", found.rows)
        report.ask(app, lambda _: write_file(app, jobs, where, write))

    jobs.start(show_window, "Finding the operating window", find, show)


class _WindowText:
    """A window works out each part when it is first asked for, so all are asked for here, in the job."""

    def __init__(self, window: Window) -> None:
        self.window, self.map, self.notes = window, window.map, words.notes(window)
        self.best, self.trials, self.runs = (
            words.best_line(window),
            words.trials_table(window),
            words.runs_table(window),
        )

    def rows(self, width: int) -> Iterator[Part]:
        window, trials, runs = self.window, self.trials, self.runs
        yield words.headline(window), "bold green" if window.ranges else "bold yellow"
        if window.ranges:
            yield from table_lines(["setting", "range"], words.range_lines(window), (), width)
        yield self.best
        if not window.ranges:
            yield from ("", ("What to try next", "bold"), words.trials_line(window))
        if trials.rows:
            yield from table_lines(trials.headings, trials.rows, trials.numeric, width)
        if self.map:
            yield from self._map(self.map, width)
        yield from ("", ("The settings that were run, least scrap first", "bold"))
        yield from table_lines(runs.headings, runs.rows[:_MOST_RUNS], runs.numeric, width)
        if len(runs.rows) > _MOST_RUNS:
            yield f"  And {len(runs.rows) - _MOST_RUNS:,} more, which the exported page has.", QUIET
        yield ""
        yield from ((note, QUIET) for note in self.notes)
        yield (
            "Under [window], study.toml can fix a setting, maximise one, or name those that merely vary.",
            QUIET,
        )

    def _map(self, plane: Map, width: int) -> Iterator[Part]:
        def cell(choice: Choice) -> Part:
            figure = words.map_cell(choice)
            if choice.recommended:
                return f"{figure}*", "bold green"
            return f"{figure} " if figure else ("· ", QUIET)

        settings, down = self.window.settings, plane.down
        across = settings[plane.across]
        headings = ["", *(f"{across.text(choice.values[plane.across])} " for choice in plane.rows[0])]
        rows = [
            [("" if down is None else settings[down].text(row[0].values[down]), QUIET), *map(cell, row)]
            for row in plane.rows
        ]
        yield from ("", (words.map_title(self.window, plane), "bold"))
        yield from table_lines(headings, rows, range(len(headings)), width)
        downward = "" if down is None else f"; down: {settings[down].heading}"
        yield f"  Across: {across.heading}{downward}.  * recommended  · not tested", QUIET
