"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from knowledge.base.errors import InputError
from tui.cli import (
    creating,
    diagnosing,
    editing,
    learning,
    scoring,
    selecting,
    shared,
    starting,
    versions,
    window,
)
from tui.cli.output import warn

BAD_INPUT = 2

COMMANDS: dict[str, dict[str, Any]] = {
    "The work, in its order": {
        "init": creating.init,
        "learn": learning.learn,
        "tui": starting.tui,
        "diagnose": diagnosing.diagnose,
        "release": versions.release,
        "watch": diagnosing.watch,
        "score": scoring.score,
        "add": scoring.add,
    },
    "To try it first": {"demo": starting.demo},
    "How good a version is": {
        "evaluate": learning.evaluate,
        "check": editing.check,
        "compare": scoring.compare,
    },
    "On the line": {"clear": diagnosing.clear, "measure": scoring.measure, "window": window.window},
    "Rules and inputs, without the app": {
        "edit": editing.edit,
        "bands": editing.bands,
        "select": selecting.select,
        "reducts": selecting.reducts,
        "conflicts": selecting.conflicts,
    },
    "Versions": {
        "history": versions.history,
        "diff": versions.diff,
        "restore": versions.restore,
        "merge": versions.merge,
    },
    "Other programs": {
        "export": editing.export,
        "import": editing.import_rules,
        "features": learning.features,
    },
}


class _GroupedCommands(TyperGroup):
    """Help that lists the commands under the headings of `COMMANDS`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{n:9}", self.commands[n].get_short_help_str(200)) for n in names])


class _GroupedOptions(TyperCommand):
    """Help that lists each option under the heading that its `rich_help_panel` gives, the plain ones first."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


app = typer.Typer(
    cls=_GroupedCommands,
    help="Learn readable rules from logged grinding cycles, and give each new cycle one explained verdict.",
    epilog="Each command has help of its own, with an example: drsa-expert init --help",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _group in COMMANDS.values():
    for _name, _command in _group.items():
        app.command(_name, cls=_GroupedOptions)(shared.with_reading_options(_command))


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"drsa-expert {metadata.version('drsa-expert')}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. An error that the user can put right ends with status 2."""
    if arguments is None:  # A process of its own, and not a caller's.
        gc.set_threshold(200_000)  # Loading the libraries makes many objects and no garbage.
        atexit.register(gc.freeze)  # Nor is there any use in collecting at exit.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8 whatever the locale; a terminal shows what it can.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        app(arguments, prog_name="drsa-expert")
    except InputError as error:
        warn(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(BAD_INPUT)
