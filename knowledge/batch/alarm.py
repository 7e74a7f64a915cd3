"""The user's command for a `stop`. A cycle's values reach it as arguments or environment, never as shell text."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.wording import printable
from knowledge.batch.runner import Line

FIELDS = ("cycle", "verdict", "reason", "cause", "version", "file")
MOST_RUNNING = 64
SECONDS_WHEN_CROWDED = 10.0
"""How long a command may run while others wait for its place."""

_FIELD = re.compile(r"\{(" + "|".join(FIELDS) + r")\}")
_WHOLE_ARGUMENT = re.compile(r"(--?[\w-]+=)?" + _FIELD.pattern)
_PASSWORD = re.compile(r"DRSA_\w+_PASSWORD")
"""A command does not get these, since what it prints goes into the log."""
_LONGEST_TEXT = 4_000
_SECONDS_AT_THE_END = 2.0
_OWN_PROCESS_GROUP = 0x200  # CREATE_NEW_PROCESS_GROUP, which `subprocess` has only on Windows

Values = dict[str, str]
"""The text of each of FIELDS for one cycle."""


class Outcome(NamedTuple):
    """How the command for a cycle ended: what went wrong if anything did, and the end of what it printed."""

    values: Values
    failure: str
    status: int | None = None
    output: str = ""


class _Run(NamedTuple):
    values: Values
    process: subprocess.Popen[bytes]
    output: IO[bytes]
    started: float


class Alarm:
    """Runs a command for each `stop`, and for the verdicts in `also_on`. It never waits for a command."""

    def __init__(self, command: str, also_on: Iterable[str] = ()) -> None:
        self.verdicts, self._words = {"stop", *also_on}, _safe_words(command)
        if not self.verdicts <= {"stop", "check", "error"}:
            raise InputError("--also-on takes `check`, `error`, or `check,error`.")
        self._waiting, self._running, self._outcomes = list[Values](), list[_Run](), list[Outcome]()

    @property
    def unfinished(self) -> int:
        """How many commands are running or waiting to."""
        return len(self._running) + len(self._waiting)

    def open(self, log: Path, folder: Path | None) -> None:
        """Take up the commands that a crash left waiting beside a log. `folder` has the files of the cycles."""
        self._queue_file, self._folder = log.with_name(f".{log.name}.commands"), folder
        with suppress(FileNotFoundError, ValueError):
            self._waiting = self._waiting or json.loads(self._queue_file.read_bytes())

    def sound(self, lines: Sequence[Line]) -> None:
        """Start the commands that some verdicts call for. While too many are running they queue, stops first."""
        waiting = self._waiting + [self._values(line) for line in lines if line["verdict"] in self.verdicts]
        waiting.sort(key=lambda values: values["verdict"] != "stop")
        while waiting and len(self._running) < MOST_RUNNING:
            self._start(waiting.pop(0))
        self._keep(waiting)

    def outcomes(self) -> list[Outcome]:
        """How the commands ended that have done so since the last call. Waiting ones take their places."""
        for run in list(self._running):
            if (status := run.process.poll()) is not None:
                self._end(run, f"failed with status {status}" if status else "")
        self.sound([])
        for run in self._running[: len(self._waiting)]:
            if time.monotonic() - run.started >= SECONDS_WHEN_CROWDED:
                run.process.kill()
                self._end(run, f"was ended after {SECONDS_WHEN_CROWDED:g} s, as other commands were waiting")
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def close(self) -> list[Outcome]:
        """The last outcomes, after a moment's wait. A command that takes longer runs on."""
        deadline, outcomes = time.monotonic() + _SECONDS_AT_THE_END, self.outcomes()
        while self.unfinished and time.monotonic() < deadline:
            time.sleep(0.01)
            outcomes += self.outcomes()
        outcomes += [Outcome(run.values, "was still running when the watch ended") for run in self._running]
        outcomes += [Outcome(values, "did not start before the watch ended") for values in self._waiting]
        self._keep([])
        return outcomes

    def _values(self, line: Line) -> Values:
        line = line | {"file": self._folder / line["file"]} if self._folder else line
        return {name: printable(str(line[name]))[:_LONGEST_TEXT] for name in FIELDS}

    def _keep(self, waiting: list[Values]) -> None:
        """The queue is on the disk before its cycles have their lines, so that a crash loses no command."""
        if waiting != self._waiting:
            write_whole(self._queue_file, json.dumps(waiting).encode())
        self._waiting = waiting

    def _start(self, values: Values) -> None:
        environment = {name: text for name, text in os.environ.items() if not _PASSWORD.fullmatch(name)}
        try:
            process = subprocess.Popen(
                [_FIELD.sub(lambda field: values[field[1]], word) for word in self._words],
                env=environment | {f"DRSA_{name.upper()}": value for name, value in values.items()},
                stdin=subprocess.DEVNULL,
                stdout=(output := _output_file()),
                stderr=output,
                # Ctrl+C ends the watch, and not the stopping of a machine.
                start_new_session=True,
                creationflags=_OWN_PROCESS_GROUP if sys.platform == "win32" else 0,
            )
            self._running.append(_Run(values, process, output, time.monotonic()))
        except (OSError, ValueError) as error:
            self._outcomes.append(Outcome(values, f"did not start: {error}"))

    def _end(self, run: _Run, failure: str) -> None:
        self._running.remove(run)
        with run.output as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_TEXT))
            output = file.read().decode(errors="replace").strip()
        self._outcomes.append(Outcome(run.values, failure, run.process.poll(), output))


def _output_file() -> IO[bytes]:
    """Where a command prints. A pipe that nobody reads would hold it up, and so must no lack of disk space."""
    with suppress(OSError):
        return TemporaryFile()
    return Path(os.devnull).open("r+b")


def _safe_words(command: str) -> list[str]:
    """A command's words, as quotes group them. One in which a shell might see a cycle's text is refused."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # A Windows path has backslashes.
    try:
        words = list(lexer)
    except ValueError:
        raise InputError(f"--on-stop: a quote in `{command}` is not closed.") from None
    if not words or not (program := shutil.which(words[0])):
        raise InputError(f"--on-stop: `{command}` names no program that can be run. Give its full path.")
    for word in filter(_FIELD.search, words):
        # Windows hands a batch file's arguments to its shell.
        if not _WHOLE_ARGUMENT.fullmatch(word) or program.lower().endswith((".bat", ".cmd")):
            raise InputError(
                f"--on-stop: in `{word}` a shell could take a cycle's text for a command. Make the value "
                "a program's argument of its own, or read it from the environment, as in DRSA_CYCLE."
            )
    return [program, *words[1:]]
