"""A watch as the whole job of a process, its connections, and what a user tells it about a life."""

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Full, Queue
from threading import Event, Thread
from typing import cast

from features.tables import table_path
from features.tables.names import id_key
from knowledge.analysis.evaluation.checks import Issue
from knowledge.base.errors import InputError
from knowledge.base.wording import some
from knowledge.batch.actions import Action, Inbox
from knowledge.batch.connections import Address, Sink, Source
from knowledge.batch.journal import state_in
from knowledge.batch.offline import SavedState
from knowledge.batch.online import LOG_NAME, Watcher
from knowledge.batch.runner import Line, Reader
from knowledge.data.labels import SEPARATOR
from knowledge.policy.lives.follower import MACHINE, ONE_LINE, PER
from knowledge.policy.lives.gauge import PART
from knowledge.settings.file import line_settings
from knowledge.study import Study

_SECONDS_TO_END = 3.5


class Echo(Sink):
    """Shows each new line, until its reader has gone."""

    name, catches_up = "the screen", "none"

    def __init__(self, show: Callable[[Line], None]) -> None:
        self._show = show

    def send(self, lines: Sequence[Line]) -> None:
        with suppress(OSError, SystemExit):  # Rich exits at a closed pipe
            for line in lines:
                self._show(line)


class Messages(Thread):
    """Shows messages on a thread of its own, so that a screen that is stuck holds up no verdict."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__(daemon=True)
        self._show, self._queue = show, Queue[str | None](1_000)
        self.start()

    def put(self, text: str | None) -> None:
        """Queue a message, or None for the end. While too many wait, it is dropped."""
        with suppress(Full):
            self._queue.put_nowait(text)

    def run(self) -> None:
        for text in iter(self._queue.get, None):
            with suppress(OSError, SystemExit):
                self._show(text)


def watch_until_signal(watcher: Watcher, messages: Messages, greeting: str) -> None:
    """Watch until Ctrl+C or SIGTERM. The `greeting` is shown once the log has been opened.

    If the work or its output is stuck, the process is ended here. That loses nothing: the log is the memory.
    """
    stop = Event()
    # A signal only asks for the end, so that it does not fall between a command and its line.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def ready() -> None:
        gc.freeze()  # or each full collection goes through all that the libraries hold, and delays a verdict
        messages.put(greeting)

    def work() -> None:
        for _ in watcher.run(stop, ready):
            pass

    # Python handles signals on the main thread, so that must never be stuck in reading a lost share.
    working = ThreadPoolExecutor(1).submit(work)
    while not (stop.is_set() or working.done()):
        wait([working], 0.1)
    wait([working], _SECONDS_TO_END)
    error = working.exception() if working.done() else None
    is_stuck = not working.done() or any(feeder.is_alive() for feeder in watcher.feeders)
    if is_stuck and error:
        messages.put(f"Error: {error}")
    messages.put(None)
    messages.join(0.5)
    if is_stuck or messages.is_alive():
        os._exit(2 if error else 0)  # an ordinary exit would wait to flush the blocked stream
    if error:
        raise error


@contextmanager
def needing_the_extra() -> Iterator[None]:
    """Turn a failed import into a message that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(f'This needs `{error.name}`. Install it: pip install "drsa-expert[line]"') from None


def connections_of(
    study: Study, source: str | None = None, publish: Sequence[str] | None = None, table: str | None = None
) -> tuple[Source | Path | None, list[Sink]]:
    """The source and the sinks that were given, or else those under [line] in study.toml."""
    line = line_settings(study.folder)

    def connection(url: str, base: Path, table: str | None, *, is_sink: bool) -> Source | Sink | Path:
        if (address := Address.parse(url)) and address.scheme == "opc.tcp":
            from knowledge.batch.opcua import OpcUaSink, OpcUaSource

            return (OpcUaSink if is_sink else OpcUaSource)(address, line.opcua, study.folder)
        if address:
            from knowledge.batch.mqtt import MqttSink, MqttSource

            return (MqttSink if is_sink else MqttSource)(address, line.mqtt, study.folder)
        if isinstance(place := table_path(url, table, base), Path):
            return place
        from knowledge.batch.sql import SqlSink, SqlSource

        return (SqlSink if is_sink else SqlSource)(place)

    with needing_the_extra():
        url, base = (source, Path()) if source else (line.source, study.folder)
        watched = connection(url, base, table or line.table, is_sink=False) if url else None
        # --table names the source's table if that is in a database, and else the sink's.
        if not table or (isinstance(watched, Source) and watched.has_tables):
            table = "verdicts"
        urls, base = (publish, Path()) if publish else (line.publish, study.folder)
        sinks = [connection(url, base, table, is_sink=True) for url in urls]
    if any(isinstance(each, Path) for each in sinks):
        forms = "mqtt://HOST:PORT/TOPIC, opc.tcp://HOST:PORT, or a database's URL such as sqlite:///plant.db"
        raise InputError(f"--publish takes {forms}.")
    return cast("Source | Path | None", watched), cast("list[Sink]", sinks)


def try_connections(
    study: Study, source: str | None, publish: Sequence[str] | None, table: str | None
) -> tuple[list[str], list[Issue]]:
    """The connections that work, and what is wrong with the others."""
    (watched, sinks), working = connections_of(study, source, publish, table), []
    faults = [f"{watched} is no folder."] if isinstance(watched, Path) and not watched.is_dir() else []
    for each in (watched, *sinks):
        try:
            if isinstance(each, Source):
                each.check(Reader(model := study.model(), model.settings.data.options_for_new_files))
                working.append(f"Reading {each.name}")
            elif isinstance(each, Sink):
                each.check()
                working.append(f"Publishing to {each.name}")
        except InputError as error:
            faults.append(str(error))
    return working, [Issue(fault, True) for fault in dict.fromkeys(faults)]


def hand_in(place: Path, action: Action) -> None:
    """Give an action to a watched folder, its log, or a state file. It counts from the next cycle on."""
    if not (path := place / LOG_NAME if place.is_dir() else place).is_file():
        raise InputError(f"{path} does not exist. Name the watched folder, its log, or the file of --state.")
    saved = None if path.suffix.lower() == ".jsonl" else SavedState.read(path)
    keys = reversed(saved.after if saved else state_in(path))
    names = [key.removeprefix(MACHINE) for key in keys if not key.startswith((PER, PART, ONE_LINE))]
    known = {id_key(part) for name in names for part in name.split(SEPARATOR)}
    if action.life and not known.issuperset(map(id_key, action.life.split(SEPARATOR))):
        latest = some(filter(None, names)) or "none"
        raise InputError(f"{path} has no life `{action.life}`. The latest are: {latest}.")
    if saved:
        saved.write(path, actions=[*saved.actions, (saved.cycles, action)])
    else:
        Inbox(path).put(action)
