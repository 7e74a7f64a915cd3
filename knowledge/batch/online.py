"""`watch`: the runner on a source that does not end, with a log, sinks, and people's actions."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event

from features.tables import ReadOptions, TablePath
from knowledge.base.errors import InputError
from knowledge.base.files import replacing
from knowledge.batch.actions import Inbox, local_time, read_measurements, require_feedback
from knowledge.batch.alarm import Alarm, Outcome
from knowledge.batch.arrivals import stamp_of
from knowledge.batch.connections import RETRY_SECONDS, Feeder, Sink, Source, UnreachableError
from knowledge.batch.folder import Folder
from knowledge.batch.journal import LockLostError, Log, open_log
from knowledge.batch.runner import Line, Reader, Remark, run_source
from knowledge.policy.model import Model
from knowledge.study import Study

LOG_NAME = "verdicts.jsonl"
_LAST_CYCLE_FIELDS = ("cycle", "verdict", "reason", "file", "time")
_SECONDS = {"study": 0.5, "beat": 0.5, "status": 2.0}
"""How often each of these is seen to."""


class Watcher:
    """Gives each new cycle of a folder, or of another source, one line in a log, and hands that to the sinks.

    `settings` is a sheet with the settings of recordings. `options` may change how the study reads files.
    `measurements` is a table of measured parts that grows. `joined` has the lives that had run before their first
    cycle here, each with the number of those cycles if it is known. Any thread may put an action in the `inbox`.

    >>> for line in Watcher(Study("line-4"), Path("incoming")).run():
    ...     print(line["cycle"], line["verdict"])
    """

    def __init__(
        self,
        study: Study,
        folder: Path | Source,
        *,
        log: Path | None = None,
        sinks: Sequence[Sink] = (),
        settings: Path | None = None,
        version: int | None = None,
        options: Callable[[ReadOptions], ReadOptions] = lambda own: own,
        alarm: Alarm | None = None,
        measurements: TablePath | None = None,
        joined: Mapping[str, int | None] = {},
        settle: float = 0.3,
        patience: float = 10.0,
        remark: Remark = lambda _: None,
    ) -> None:
        # An absolute path still leads to the right place when the working folder itself has been replaced.
        self.log = (log or (folder if isinstance(folder, Path) else Path()) / LOG_NAME).absolute()
        if isinstance(folder, Path):
            folder = Folder(folder, settings, [self.log, settings, measurements], settle, patience)
        elif settings:
            raise InputError("--settings is for recordings in a folder.")
        if self.log.suffix.lower() != ".jsonl":
            raise InputError(f"{self.log}: `watch` appends JSON lines, so the name must end in .jsonl.")
        if not self.log.exists():  # one that exists is taken only if it holds lines of `watch`
            study.require_free(self.log)
        self.study, self.source, self.sinks, self.alarm = study, folder, list(sinks), alarm
        self.version, self.options, self.remark, self.inbox = version, options, remark, Inbox(self.log)
        self.feeders: list[Feeder] = []
        self._measurements, self._joined, self._commands_failed = measurements, joined, 0
        self._troubles: dict[str, Sequence[str]] = {}
        self._next_times = dict.fromkeys(_SECONDS, 0.0)
        self._stamps: dict[str, object] = {}
        """Of the tolerances and the measurements, as they were last read."""
        self._use(study.model(version))
        if measurements:
            require_feedback(self.model.settings)

    def run(self, stop: Event | None = None, ready: Callable[[], None] = lambda: None) -> Iterator[Line]:
        """Each new line, once it is on the disk, until `stop` is set. `ready` is called once the log is open."""
        stop = stop or Event()
        with suppress(UnreachableError):
            self.source.check(self._reader)
        while not stop.is_set():
            with suppress(LockLostError), self._opened() as log:
                yield from self._watch(log, stop, ready)
                return
            loss = f"the folder of {self.log} is gone or was replaced"
            self.remark(f"{loss}. The log is opened anew once it is there.")
            # The first pause lets a folder be removed without the watch writing into it.
            while not stop.wait(RETRY_SECONDS) and not os.path.isdir(self.log.parent):  # noqa: PTH112 (never raises)
                pass

    @contextmanager
    def _opened(self) -> Iterator[Log]:
        """The log, with the sinks being fed from it. At the end they get a second for the last lines."""
        with open_log(self.log, self._reader, self.alarm) as log:
            for life, cycles in self._joined.items():
                log.follower.joined(life, cycles)
            if self.alarm:
                self.alarm.open(self.log, self.source.path if isinstance(self.source, Folder) else None)
            self.inbox.make()
            self.feeders, self._stamps["measurements"] = [Feeder(sink, log) for sink in self.sinks], None
            try:
                yield log
            finally:
                deadline = time.monotonic() + 1
                for feeder in self.feeders:
                    feeder.ending.set()
                for feeder in self.feeders:
                    feeder.join(deadline - time.monotonic())

    def _watch(self, log: Log, stop: Event, ready: Callable[[], None]) -> Iterator[Line]:
        with closing(self.source.rounds(log, stop)) as rounds:
            for number, due in enumerate(rounds):
                if not number:
                    ready()
                # Only between rounds, since cycles must be judged by the version that read them.
                if self._is_time_for("study"):
                    self._try(self._follow_study, log)
                self._try(self._read_measurements, log)
                yield from self._keep_up(log)
                for _ in run_source(due, log.reader, log):
                    yield from self._keep_up(log)
                    if stop.is_set():
                        break
        self._record_outcomes(self.alarm.close() if self.alarm else (), log)
        self._report(log, "ended")
        yield from log.unseen

    def _keep_up(self, log: Log) -> list[Line]:
        """What must go on whether or not cycles come: actions, commands and the status. Gives the new lines."""
        log.require_lock()
        self._try(self._take_actions, log)
        self._record_outcomes(self.alarm.outcomes() if self.alarm else (), log)
        if self._is_time_for("beat"):
            self._report(log, "watching")
        lines, log.unseen = log.unseen, []
        return lines

    def _take_actions(self, log: Log) -> None:
        for action in self.inbox.take():
            if not log.ledger.has_action(action.key):
                self.remark(f"{log.take(action).rstrip('.')}.")

    def _read_measurements(self, log: Log) -> None:
        """A file is read when it has changed, and need not be there yet. A database is read each second."""
        if path := self._measurements:
            stamp = stamp_of(path) if isinstance(path, Path) else int(time.monotonic())
            if stamp != self._stamps["measurements"]:
                log.take_measurements(read_measurements(path, log.reader))
                self._stamps["measurements"] = stamp

    def _record_outcomes(self, outcomes: Iterable[Outcome], log: Log) -> None:
        """Pass on what the commands printed, and log those that failed."""
        for values, failure, status, output in outcomes:
            command = f"the {values['verdict']} command for {values['cycle']}"
            if output:
                self.remark(f"{command} printed: {output}")
            if failure:
                facts = {"cycle": values["cycle"], "status": status, "output": output}
                self.remark(log.tell("command_failed", f"{command} {failure}", **facts))
                self._commands_failed += 1

    def _report(self, log: Log, state: str) -> None:
        """Give the sinks a new status, and now and then write it to the status file."""
        self._tell("source", self.source.troubles)
        self._tell("sinks", [feeder.trouble for feeder in self.feeders if feeder.trouble])
        (waiting, seconds), last = self.source.backlog(), log.last_cycle
        self._status = {
            "state": state,
            "version": self.model.version,
            "version_digest": self.model.digest,
            "last_cycle": {name: last.get(name, "") for name in _LAST_CYCLE_FIELDS} if last else None,
            "backlog": waiting,
            "backlog_seconds": round(seconds, 1),
            "commands_unfinished": self.alarm.unfinished if self.alarm else 0,
            "commands_failed": self._commands_failed,
            "notices": log.follower.notices(),
            "troubles": [trouble for troubles in self._troubles.values() for trouble in troubles],
            "time": local_time(),
            "pid": os.getpid(),
        }
        for feeder in self.feeders:
            feeder.status = self._status
        if state == "ended" or self._is_time_for("status"):
            self._try(self._write_status, log)

    def _write_status(self, log: Log) -> None:
        with replacing(log.path.with_suffix(".status.json")) as partial:
            partial.write_text(json.dumps(self._status, indent=1) + "\n")

    def _follow_study(self, log: Log) -> None:
        version, drawings = self.study.version_in_force(self.version), self.model.settings.data.tolerances
        stamp = stamp_of(self.study.folder / drawings) if drawings else None
        is_new = (version.number, version.digest) != (self.model.version, self.model.digest)
        if self._stamps.get("tolerances") and not stamp and not is_new:
            # The version's own copy may be older, and wider.
            raise InputError(f"{drawings} is gone. The tolerances that were last read from it stay in use.")
        if is_new or stamp != self._stamps.get("tolerances"):
            self._use(self.study.model(version.number))
            log.reader, log.follower.model, self._stamps["tolerances"] = self._reader, self.model, stamp
        if is_new:
            self.remark(f"version {self.model.version} is now in use.")

    def _use(self, model: Model) -> None:
        model.diagnose({})  # so that the first cycle does not wait for what is loaded on first use
        self.model = model
        self._reader = Reader(model, self.options(model.settings.data.options_for_new_files), self.remark)

    def _is_time_for(self, job: str) -> bool:
        if is_time := (now := time.monotonic()) >= self._next_times[job]:
            self._next_times[job] = now + _SECONDS[job]
        return is_time

    def _try(self, work: Callable[[Log], None], log: Log) -> None:
        """Do something whose failure, such as a half-typed rule, must not end the watch."""
        try:
            work(log)
            self._tell(work.__name__, [])
        except (InputError, OSError) as error:
            self._tell(work.__name__, [str(error)])

    def _tell(self, topic: str, troubles: Sequence[str]) -> None:
        """Remark on each trouble once, and keep it for the status for as long as it lasts."""
        for trouble in troubles:
            if trouble not in self._troubles.get(topic, []):
                self.remark(f"{trouble} (Still watching, with version {self.model.version}.)")
        self._troubles[topic] = troubles
