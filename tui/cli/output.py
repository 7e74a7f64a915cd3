"""Writing to the terminal. Users' text is never taken as markup, and carries no control character."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from knowledge.base.progress import Progress
from knowledge.base.wording import printable, said_once
from knowledge.reports.document import Block, Document

VERDICT_STYLES = {"ok": "green", "check": "yellow", "stop": "bold red", "error": "magenta"}


def say(text: str = "", style: str = "") -> None:
    """A line on standard output."""
    Console(soft_wrap=True).print(Text(printable(text), style))


def warn(text: str) -> None:
    """A line on standard error."""
    Console(stderr=True, soft_wrap=True).print(Text(printable(text)))


def remark(remarks: Iterable[str], most: int = 10) -> None:
    """Notes on standard error, each kind of them once."""
    said = said_once(remarks)
    for each in said[:most]:
        warn(f"Note: {each}")
    if said[most:]:
        warn(f"Note: and {len(said) - most:,} more like these.")


def show(content: Document | Iterable[Block], *, details: bool = True, stderr: bool = False) -> None:
    """Draw a result. Its folded sections are left out unless `details`. In a pipe, no line is wrapped."""
    from tui.drawing import drawn

    console = Console(stderr=stderr, soft_wrap=True)
    lines = list(drawn(content, console.width if console.is_terminal else 10_000, unfolded=details))
    if lines:
        console.print(Text("\n").join(lines))


def deliver(text: str, output: Path | None) -> None:
    """A result to its file, whole or not at all; else to standard output."""
    if output is None:
        sys.stdout.write(printable(text.expandtabs()) if sys.stdout.isatty() else text)
    else:
        from knowledge.base.files import write_whole

        write_whole(output, text.encode())
        warn(f"Wrote {output}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that shows one bar on a terminal, and nothing in a pipe."""
    from rich import progress as bars

    console = Console(stderr=True)
    words = bars.TextColumn("{task.description}", markup=False)
    columns = words, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        task = display.add_task("", visible=False, total=None)

        def report(stage: str, done: int, total: int) -> None:
            display.update(task, description=printable(stage), completed=done, visible=True)
            display.tasks[0].total = total or None

        yield report
