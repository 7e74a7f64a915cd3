"""What several commands have in common: their usual arguments, options such as NAME=VALUE, and opening a study."""

import csv
import math
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from knowledge.base.errors import InputError
from tui.cli.output import say, warn

if TYPE_CHECKING:
    from knowledge.study import Study

Many = list[str] | None
Text = str | None
StudyFolder = Annotated[Path, Argument(metavar="STUDY", help="The study's folder.")]
DecisionName = Annotated[
    Text, Option("--decision", metavar="NAME", help="The decision, where the study has several.")
]
VersionNumber = Annotated[int | None, Option("--version", metavar="N", help="Use this saved version.")]
Message = Annotated[str, Option("--message", "-m", help="Why, for the history.", show_default=False)]
output_option = partial(Option, "--output", "-o", metavar="FILE")
_reading = partial(Option, rich_help_panel="Where a file leaves it open")
_READING_OPTIONS = {
    "code_page": Annotated[
        Text, _reading(metavar="NAME", help="Of text that is not Unicode; cp1252 by default.")
    ],
    "decimal": Annotated[Literal[".", ","] | None, _reading(help="The decimal mark.")],
    "worksheet": Annotated[Text, _reading(metavar="NAME", help="The sheet of a workbook.")],
    "header_row": Annotated[
        int | None, _reading(min=0, metavar="N", help="The row with the column names; 0 for none.")
    ],
}
Reading = Callable[..., Any]
"""A command with a parameter `reading` has the four options above. It is `read_options` with those filled in."""
TableName = Annotated[Text, _reading(metavar="NAME", help="The table or view, in a database.")]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with the options for reading in place of its parameter `reading`."""
    own = dict(signature(command).parameters)
    if not own.pop("reading", None):
        return command

    @wraps(command)
    def run(**options: Any) -> None:
        from knowledge.settings.schema import read_options

        reading = partial(read_options, **{name: options.pop(name) for name in _READING_OPTIONS})
        command(**options, reading=reading)

    added = (
        Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in _READING_OPTIONS.items()
    )
    run.__dict__["__signature__"] = Signature([*own.values(), *added])
    return run


def open_study(folder: Path) -> "Study":
    """The study in a folder."""
    from knowledge.study import Study

    return Study(folder)


def announce_compiling() -> None:
    """For commands that learn. It loads Numba, which the others start faster without."""
    from knowledge.base.compiling import on_first_compile

    on_first_compile(lambda: warn("Compiling what is used for the first time. This takes a moment."))


@contextmanager
def errors_as_notes() -> Iterator[None]:
    """For what is said beside a command's work, and must not make that look failed."""
    try:
        yield
    except InputError as error:
        warn(f"Note: {error}")


@errors_as_notes()
def note_release(study: "Study") -> None:
    """After a save: the new version does not reach a line that uses a released one."""
    if released := study.released():
        say(f"The line still uses version {released}, until you run: drsa-expert release {study.folder}")


def program() -> str:
    """How to call this program again: by its path, if its virtual environment is not active."""
    script = Path(sys.argv[0])
    return str(script) if script.stem == "drsa-expert" and not shutil.which("drsa-expert") else "drsa-expert"


def pair(option: str, text: str, form: str) -> tuple[str, str]:
    """Split at the last `=` that is not part of `<=` or `>=`, so that a name may hold one."""
    cuts = [i for i, letter in enumerate(text) if letter == "=" and text[i - 1 : i] not in ("<", ">")]
    if not cuts or not text[: cuts[-1]].strip():
        raise InputError(f"{option} {text}: write it as {option} {form}")
    return text[: cuts[-1]].strip(), text[cuts[-1] + 1 :].strip()


def pairs(option: str, texts: Iterable[str] | None, form: str) -> dict[str, str]:
    """A repeated NAME=VALUE option, by name."""
    return dict(pair(option, text, form) for text in texts or ())


def items(text: str) -> tuple[str, ...]:
    """A comma-separated list. An item with a comma in it stands in double quotes."""
    (cells,) = csv.reader([" ".join(text.splitlines())], skipinitialspace=True)
    return tuple(cell.strip() for cell in cells)


def number(option: str, text: str) -> float:
    """A finite number that was given for an option."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{option}: `{text}` is not a number. Write it with a decimal point, as in 0.8.")
    return value
