"""The line above the footer: the work under way, or else what should be done next."""

from time import monotonic

from rich.text import Text
from textual.widget import Widget

from tui.app.jobs import Jobs
from tui.app.looks import KEY, QUIET, bar, shortened, text

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_UNNOTICED = 0.25
"""Seconds. Showing shorter work would only flicker."""


class Status(Widget):
    """Shows the foremost job's progress, and `notice` while there is none."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.jobs, self.notice, self._line = jobs, Text(), Text()

    def on_mount(self) -> None:
        self.set_interval(0.1, self.look)

    def look(self) -> None:
        """Redraw, if there is something new to say."""
        if (line := self._progress() or self.notice) != self._line:
            self._line = line
            self.refresh()

    def render(self) -> Text:
        return shortened(self._line, self.size.width)

    def _progress(self) -> Text | None:
        job = self.jobs.foremost
        if job is None or monotonic() - job.began < _UNNOTICED:
            return None
        done, total = job.steps
        steps = text(bar(done / total, 14, "blue"), f" {100 * done // total:>3} %  ") if total else ""
        end = text(("cancelling…", QUIET)) if job.cancelled else text(("esc", KEY), (" cancels", QUIET))
        stage = shortened(text(job.stage), max(self.size.width - 38, 10))
        return text((_SPINNER[int(monotonic() * 10) % len(_SPINNER)], "blue"), " ", stage, "  ", steps, end)
