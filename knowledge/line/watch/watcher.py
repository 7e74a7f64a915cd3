"""When a cycle in a watched folder gets its one line."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from threading import Event

from features.recordings.sheet import read_sheet
from features.tables import ReadOptions
from knowledge.base.errors import InputError
from knowledge.diagnosis.model import Model
from knowledge.line.batch.pipeline import SHEET_WITHOUT_RECORDINGS
from knowledge.line.batch.sources import Remark, identify
from knowledge.line.watch.alarm import Alarm
from knowledge.line.watch.arrivals import Arrival, Arrivals, is_open_for_writing, stamp_of, ticks
from knowledge.line.watch.examining import Examiner, Found
from knowledge.line.watch.log import Log, Record, open_log
from knowledge.study import Study

LOG_NAME = "verdicts.jsonl"
_VERSION_EVERY = 0.5


class Watcher:
    """A file is read once it has been still for `settle` seconds. A cycle that then looks unfinished, or
    lacks its row in the sheet, waits until its file has been still for `patience`."""

    def __init__(
        self,
        study: Study,
        folder: Path,
        *,
        log: Path | None = None,
        settings: Path | None = None,
        version: int | None = None,
        options: Callable[[ReadOptions], ReadOptions] = lambda own: own,
        alarm: Alarm | None = None,
        settle: float = 0.3,
        patience: float = 10.0,
        remark: Remark = lambda _: None,
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is no folder. Name the one that the logger writes to.")
        self.study, self.folder, self.log = study, folder.resolve(), log or folder / LOG_NAME
        self.sheet, self.version, self.options, self.alarm = settings, version, options, alarm
        self.settle, self.patience, self.remark = settle, max(settle, patience), remark
        if self.log.suffix.lower() != ".jsonl":
            raise InputError(f"{self.log}: `watch` appends JSON lines, so the name must end in .jsonl.")
        if not self.log.exists():  # one that exists is taken only if it holds lines of `watch`
            study.require_free(self.log)
        self.model = self._loaded(study.model(version))
        self._troubles: dict[str, str] = {}
        self._version_checked = time.monotonic()

    def run(self, stop: Event | None = None, ready: Callable[[], None] = lambda: None) -> Iterator[Record]:
        """Each new line, once it is on the disk, until `stop` is set."""
        stop = stop or Event()
        with open_log(self.log) as log:
            self._check_sheet(log)
            besides = {path.resolve() for path in (self.log, self.sheet) if path}
            arrivals = Arrivals(self.folder, log.stamps, besides)
            ready()
            for changed in ticks(self.folder, stop):
                self._trying("folder", arrivals.look, changed)
                self._keep_up()
                for path, arrival in list(arrivals.waiting.items()):
                    if not stop.is_set():
                        yield from self._attend(path, arrival, log)

    def _attend(self, path: Path, arrival: Arrival, log: Log) -> list[Record]:
        now = time.monotonic()
        # A logger that has paused twice within this recording may be pausing again.
        pause = min(arrival.pauses) if self._layout == "file-per-cycle" else 0
        still = now - arrival.since >= min(max(self.settle, 1.5 * pause), self.patience)
        # A long log may never be still. There a cycle is complete once the next has begun.
        if not still and self._layout != "long-log":
            return []
        held_open, deadline = is_open_for_writing(path), now - self.patience
        if held_open:
            arrival.pauses = (0, 0)  # Its closing will tell when it is done.
        overdue = sum(since <= deadline for since in (arrival.since, *arrival.held.values()))
        circumstances = (still, held_open, overdue, self.sheet and stamp_of(self.sheet))
        if arrival.tried == circumstances:
            return []
        arrival.tried = circumstances
        self._keep_up()
        examiner = self._examiner(log)
        source = identify(path, False, self.model.settings, examiner.options)
        if isinstance(source, str):
            if arrival.since <= deadline:
                self.remark(f"{path} is left out: {source}.")
                log.stamps[arrival.name] = arrival.stamp
            return []
        found = examiner.examine(source, arrival.name)
        still = still and stamp_of(path) == arrival.stamp
        since = {each.digest: arrival.held.get(each.digest, arrival.since) for each in found}
        due = [each for each in found if self._is_due(each, still, held_open, since[each.digest] <= deadline)]
        lines = self._record(due, arrival, still and len(due) == len(found), log)
        arrival.held = {digest: first for digest, first in since.items() if digest not in log}
        if arrival.held and held_open and arrival.since <= deadline:
            self.remark(f"{path} is unfinished, and waits for the program that has it open.")
        return lines

    def _is_due(self, found: Found, still: bool, held_open: bool, overdue: bool) -> bool:
        if found.last and (not still or held_open):
            return still and overdue and not found.lacking
        # Even a stop waits for what is lacking, as the lack itself may be what causes it.
        return overdue or not (found.lacking or (found.last and self._layout == "long-log"))

    @property
    def _layout(self) -> str | None:
        recipe = self.model.settings.recordings
        return recipe.layout if recipe else None

    def _record(self, due: list[Found], arrival: Arrival, whole: bool, log: Log) -> list[Record]:
        now = datetime.now().astimezone().isoformat(timespec="milliseconds")
        lines = [
            each.record
            | {"file": arrival.name, "time": now, "digest": each.digest, "stamp": None}
            | ({"replaces": each.replaces} if each.replaces else {})
            for each in due
        ]
        if lines:
            lines[-1]["stamp"] = arrival.stamp if whole else None
            # The command goes first: after a crash in between, a machine is stopped twice and not never.
            for line in lines:
                if self.alarm and line["verdict"] == "stop":
                    self.alarm.sound(line | {"file": str(self.folder / arrival.name)})
            log.append(lines)
        if whole:
            log.stamps[arrival.name] = arrival.stamp
        return lines

    def _keep_up(self) -> None:
        if self.alarm:
            self.alarm.check()
        if time.monotonic() - self._version_checked >= _VERSION_EVERY:
            self._trying("study", self._follow_study)
            self._version_checked = time.monotonic()

    def _follow_study(self) -> None:
        snapshot = self.study.in_force(self.version)
        if snapshot.number != self.model.version:
            self.model = self._loaded(Model(snapshot))
            self.remark(f"version {snapshot.number} is now in use.")

    def _trying(self, what: str, work: Callable[..., None], *arguments: object) -> None:
        """A half-typed rule or a lost share is told once, and does not end the watch."""
        try:
            work(*arguments)
        except (InputError, OSError) as error:
            if self._troubles.get(what) != str(error):
                self.remark(f"{error} (Still watching, with version {self.model.version}.)")
            self._troubles[what] = str(error)
        else:
            self._troubles.pop(what, None)

    def _examiner(self, log: Log) -> Examiner:
        options = self.options(self.model.settings.data.options_for_new_files)
        return Examiner(self.model, options, self.sheet, log)

    def _check_sheet(self, log: Log) -> None:
        """A sheet may yet come, or get its first row. One with the wrong columns is refused."""
        recipe, examiner = self.model.settings.recordings, self._examiner(log)
        if self.sheet is None:
            return
        if recipe is None:
            raise InputError(SHEET_WITHOUT_RECORDINGS)
        try:
            read_sheet(self.sheet, recipe.sheet_columns, examiner.options)
        except InputError as error:
            self.remark(f"{error} (It is read again for each recording.)")
        else:
            examiner.require_ids()

    @staticmethod
    def _loaded(model: Model) -> Model:
        """With its kernels in memory, so that the first cycle does not wait for them."""
        model.diagnose({})
        return model
