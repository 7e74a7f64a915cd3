"""`watch`: verdicts as the logger writes. `demo --live`: the same for a simulated grinder. `clear`: lifting a stop."""

import sys
from contextlib import ExitStack
from functools import partial
from getpass import getuser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from knowledge.base.errors import InputError
from tui.cli import shared
from tui.cli.diagnosing import Joined, Measurements, Sheet, joined_lives
from tui.cli.output import VERDICT_STYLES, progress_bar, remark, say, warn

_SOURCES = "The logger's folder, mqtt://HOST/TOPIC, opc.tcp://HOST or a database's URL."
_LOG = "The log; verdicts.jsonl in the watched folder, or here."
_PUBLISH = "Send every verdict there too: to a broker, a PLC or a database."
_SERVE = "Serve the operator's page. With a host, it needs a token."
_ON_STOP = "Run on each stop, without a shell. {cycle} and {reason} are filled in."
_ALSO_ON = "Run that command on these too: check, error, or check,error."
_PATIENCE = "Seconds to wait for a file that looks unfinished, or for its settings."


def watch(
    folder: shared.StudyFolder,
    source: Annotated[str | None, Argument(metavar="[SOURCE]", help=_SOURCES)] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help=_LOG)] = None,
    table: shared.TableName = None,
    publish: Annotated[list[str] | None, Option(metavar="URL", help=_PUBLISH)] = None,
    serve: Annotated[str | None, Option(metavar="[HOST:]PORT", help=_SERVE)] = None,
    sheet: Sheet = None,
    on_stop: Annotated[str | None, Option(metavar="COMMAND", help=_ON_STOP)] = None,
    also_on: Annotated[list[str] | None, Option(metavar="VERDICTS", help=_ALSO_ON)] = None,
    measurements: Measurements = None,
    joined: Joined = None,
    settle: Annotated[float, Option(min=0, help="Seconds for which a recording must be still.")] = 0.3,
    patience: Annotated[float, Option(min=0, help=_PATIENCE)] = 10.0,
    version: shared.VersionNumber = None,
    *,
    reading: shared.Reading,
) -> None:
    """Diagnose each new cycle from a folder, a broker, a PLC or a database, until Ctrl+C.

    Each cycle gets one JSON line in the log, also across restarts. A status file beside the log is
    rewritten every two seconds.

    \b
    Example: drsa-expert watch line-4 incoming --on-stop "halt-line {cycle}"
    """
    from features.tables import table_path
    from knowledge.batch.alarm import Alarm
    from knowledge.batch.online import Watcher
    from knowledge.batch.writers import json_line
    from knowledge.reports.summary import version_in_use
    from knowledge.settings.schema import read_options
    from knowledge.workflows.watch import (
        Echo,
        Messages,
        connections_of,
        needing_the_extra,
        watch_until_signal,
    )

    if also_on and on_stop is None:
        raise InputError("--also-on says when the command of --on-stop is run. Give that too.")
    verdicts = [verdict.strip() for each in also_on or () for verdict in each.split(",")]
    study, messages = shared.open_study(folder), Messages(warn)
    watched, sinks = connections_of(study, source, publish, table)
    if watched is None:
        raise InputError("name the folder or URL to watch, or set `source` under [line] in study.toml.")
    echo = Echo(_say_line if sys.stdout.isatty() else lambda line: print(json_line(line), end="", flush=True))
    watcher = Watcher(
        study,
        watched,
        log=output,
        sinks=[echo, *sinks],
        settings=sheet,
        version=version,
        options=lambda own: read_options(own, **reading),
        alarm=None if on_stop is None else Alarm(on_stop, verdicts),
        measurements=table_path(measurements) if measurements else None,
        joined=joined_lives(joined),
        settle=settle,
        patience=patience,
        remark=lambda text: messages.put(f"Note: {text}"),
    )
    remark(study.remarks_on(watcher.model.version))
    in_use = version_in_use(watcher.model)
    greeting = f"Watching {watcher.source.name} with {in_use}. Verdicts go to {watcher.log}."
    with ExitStack() as stack:
        if serve:
            with needing_the_extra():
                from tui.panel.server import serving
            greeting += f"\nThe operator's page: {stack.enter_context(serving(watcher, serve))}"
        watch_until_signal(watcher, messages, greeting)


def live_demo(folder: Path) -> None:
    """Make the study, start the grinder, and watch it until Ctrl+C."""
    from knowledge.workflows.watch import Echo, Messages, needing_the_extra, watch_until_signal

    with needing_the_extra():
        from knowledge.workflows.live_demo import Grinder, create_live_study
        from tui.panel.server import serving
    with progress_bar() as progress:
        study = create_live_study(folder, progress)
    messages = Messages(partial(say, style="bold"))
    with Grinder(messages.put).watched(study, Echo(_say_line)) as watcher, serving(watcher, "0") as address:
        greeting = (
            f"Watching a simulated grinder at {watcher.source.name}, signed and encrypted. Ctrl+C ends it.\n"
            f"Its nodes are under [line] in {folder / 'study.toml'}.\n"
            f"Open the operator's page, where you can dress its wheel: {address}"
        )
        watch_until_signal(watcher, messages, greeting)


def _say_line(line: dict[str, Any]) -> None:
    if "event" not in line:  # an event has its message already
        say(f"{line['time'][11:19]}  {line['cycle']}  {line['reason']}", VERDICT_STYLES[line["verdict"]])


def clear(
    place: Annotated[Path, Argument(metavar="WHERE", help="The watched folder, its log, or a --state file.")],
    life: Annotated[str, Argument(metavar="[LIFE]", help="The wheel life, tool or machine.")] = "",
    dressed: Annotated[bool, Option("--dressed", help="The wheel is dressed: a new life begins.")] = False,
    usual: Annotated[bool, Option("--usual", help="The present values are the new usual.")] = False,
    by: Annotated[str, Option(metavar="NAME", help="Who says so; by default, your account.")] = "",
) -> None:
    """Lift a stop for wear, or a notice. Both hold until someone clears them.

    \b
    Example: drsa-expert clear incoming wheel-17
    """
    from knowledge.batch.actions import Action
    from knowledge.workflows.watch import hand_in

    if dressed and usual:
        raise InputError("--dressed and --usual are two actions. Run the command once for each.")
    action = Action(event="cleared", life=life, by=by or getuser())
    if dressed or usual:
        action.event = "dressed" if dressed else "new_usual"
    hand_in(place, action)
    cleared = f"{life or 'The line'} is cleared from its next cycle on. If the wear is real, it will be stopped again."
    say(f"From the next cycle on, it holds that {action.reason}." if dressed or usual else cleared)
