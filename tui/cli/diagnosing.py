"""Verdicts: `diagnose` for logged cycles, `watch` and `demo --live` for new ones, and `clear` to lift a stop."""

import signal
import sys
from contextlib import ExitStack, closing
from functools import partial
from getpass import getuser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from knowledge.base.errors import InputError
from knowledge.base.wording import count
from tui.cli import shared
from tui.cli.output import VERDICT_STYLES, progress_bar, remark, say, show, warn
from tui.cli.shared import Many, Text, output_option

VERDICT_STATUS = {"ok": 0, "check": 3, "error": 4, "stop": 5}
_SOURCES = "The logger's folder, mqtt://HOST/TOPIC, opc.tcp://HOST or a database's URL."
_LOG = "The log; verdicts.jsonl in the watched folder, or here."
_PUBLISH = "Send every verdict there too: to a broker, a PLC or a database."
_SERVE = "Serve the operator's page. With a host, it needs a token."
_ON_STOP = "Run on each stop, without a shell. {cycle} and {reason} are filled in."
_ALSO_ON = "Run that command on these too: check, error, or check,error."
_PATIENCE = "Seconds to wait for a file that looks unfinished, or for its settings."
_speed = partial(Option, rich_help_panel="For large batches")
_file = partial(Option, metavar="FILE")

Sheet = Annotated[Path | None, _file("--sheet", "--settings", help="The settings of the recordings.")]
Measurements = Annotated[Text, _file(help="Measured parts, by cycle. They correct later predictions.")]
Joined = Annotated[
    Many, Option(metavar="LIFE[=CYCLES]", help="This life had run before its first cycle here.")
]


def joined_lives(texts: list[str] | None) -> dict[str, int | None]:
    """From `LIFE` and `LIFE=CYCLES`: by life, how many cycles it had run before, if that is known."""
    joined: dict[str, int | None] = {}
    for text in texts or ():
        life, sign, cycles = text.rpartition("=")
        if sign and not cycles.strip().isdecimal():
            raise InputError(f"--joined {text}: write LIFE, or LIFE=CYCLES with the cycles it had run")
        joined[life if sign else text] = int(cycles) if sign else None
    return joined


def diagnose(
    folder: shared.StudyFolder,
    cycles: Annotated[
        list[str],
        Argument(metavar="CYCLES…", help="Tables or recordings: files, folders, globs or databases."),
    ],
    output: Annotated[
        Path | None, output_option(help=".csv, .parquet, .xlsx, .jsonl, or .html for a report.")
    ] = None,
    sheet: Sheet = None,
    explain: Annotated[Text, Option(metavar="CYCLE", help="Show this one cycle in full.")] = None,
    exit_status: Annotated[
        bool, Option("--exit-status", help="Exit with the worst verdict: 3 check, 4 error, 5 stop.")
    ] = False,
    state: Annotated[Path | None, _file(help="Keeps the lives under way from one run to the next.")] = None,
    measurements: Measurements = None,
    table: shared.TableName = None,
    joined: Joined = None,
    version: shared.VersionNumber = None,
    workers: Annotated[int | None, _speed(min=1, max=256, help="Cores to use; all by default.")] = None,
    chunk_rows: Annotated[int | None, _speed(min=1, help="Table rows in one piece of work.")] = None,
    scheduler: Annotated[Text, _speed(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    *,
    reading: shared.Reading,
) -> None:
    """Give each logged cycle a verdict: ok, check, stop or error.

    Without -o, a terminal gets a table and a pipe gets CSV.

    \b
    Example: drsa-expert diagnose line-4 night-shift/ -o shift.html
    """
    from features.tables import table_path
    from knowledge.batch import files, offline
    from knowledge.reports.summary import Summary

    if explain is not None and output:
        raise InputError("--explain shows one cycle on the screen. Leave out either it or -o.")
    study, paths = shared.open_study(folder), files.expand(cycles, table)
    model, measured = study.model(version), table_path(measurements) if measurements else None
    options = reading(model.settings.data.options_for_new_files)
    if state:
        study.require_free(state)
    journal = offline.BatchJournal(model.follow(), state, joined_lives(joined))
    if output:
        offline.require_replaceable(study, output, [*paths, sheet, state, measured])
        journal.features = offline.KeptFeatures(output, model, options)
    remark(study.remarks_on(model.version))
    stream, remarks, gravest = sys.stdout, list[str](), None  # The bar stands in for sys.stdout meanwhile.
    with ExitStack() as stack:
        stack.callback(remark, remarks)
        # SIGTERM unwinds as Ctrl+C does, so that temporary files are removed.
        earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, earlier)
        chunks = offline.diagnose_files(
            model,
            paths,
            settings=sheet,
            options=options,
            progress=stack.enter_context(progress_bar()),
            remark=remarks.append,
            workers=workers,
            chunk_rows=chunk_rows,
            scheduler=scheduler,
            besides=[output, state],
            measurements=measured,
            journal=journal,
        )
        stack.enter_context(closing(chunks))
        if explain is not None:
            from knowledge.workflows.diagnosed_batch import explained

            verdict, document = explained(study, model, chunks, explain)
        elif output or not stream.isatty():
            summary = offline.write_results(model, chunks, output or stream, study.folder.resolve().name)
        else:
            gravest = (summary := Summary(model)).gravest_table(chunks)
    if explain is not None:
        show(document)
        raise Exit(VERDICT_STATUS[verdict] if exit_status else 0)
    journal.finish()
    if gravest:
        show([gravest, " "])
    if journal.features and journal.features.recalled:
        warn(f"Resumed: {count(journal.features.recalled, 'cycle')} had been measured by an interrupted run.")
    show(summary.blocks(), stderr=True)  # so that a pipe holds the table alone
    if output:
        warn(f"Wrote {output}")
    raise Exit(VERDICT_STATUS[summary.worst] if exit_status else 0)


def watch(
    folder: shared.StudyFolder,
    source: Annotated[Text, Argument(metavar="[SOURCE]", help=_SOURCES)] = None,
    output: Annotated[Path | None, output_option(help=_LOG)] = None,
    table: shared.TableName = None,
    publish: Annotated[Many, Option(metavar="URL", help=_PUBLISH)] = None,
    serve: Annotated[Text, Option(metavar="[HOST:]PORT", help=_SERVE)] = None,
    sheet: Sheet = None,
    on_stop: Annotated[Text, Option(metavar="COMMAND", help=_ON_STOP)] = None,
    also_on: Annotated[Many, Option(metavar="VERDICTS", help=_ALSO_ON)] = None,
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
    from knowledge.workflows import watch as watching

    if also_on and on_stop is None:
        raise InputError("--also-on says when the command of --on-stop is run. Give that too.")
    verdicts = [verdict.strip() for each in also_on or () for verdict in each.split(",")]
    study, messages = shared.open_study(folder), watching.Messages(warn)
    watched, sinks = watching.connections_of(study, source, publish, table)
    if watched is None:
        raise InputError("name the folder or URL to watch, or set `source` under [line] in study.toml.")
    show_line = _say_line if sys.stdout.isatty() else lambda line: print(json_line(line), end="", flush=True)
    watcher = Watcher(
        study,
        watched,
        log=output,
        sinks=[watching.Echo(show_line), *sinks],
        settings=sheet,
        version=version,
        options=reading,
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
            with watching.needing_the_extra():
                from tui.panel.server import serving
            greeting += f"\nThe operator's page: {stack.enter_context(serving(watcher, serve))}"
        watching.watch_until_signal(watcher, messages, greeting)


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
