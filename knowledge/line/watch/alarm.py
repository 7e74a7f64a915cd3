"""The user's command for a `stop`. A cycle's values reach it as arguments or environment, never as shell text."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from knowledge.base.errors import InputError
from knowledge.base.wording import printable
from knowledge.line.batch.sources import Remark

FIELDS = ("cycle", "verdict", "reason", "cause", "version", "file")
_FIELD = re.compile(r"\{(" + "|".join(FIELDS) + r")\}")
_WHOLE_ARGUMENT = re.compile(r"(--?[\w-]+=)?" + _FIELD.pattern)
_MOST_RUNNING = 16
_LONGEST_VALUE = 4_000
_GRACE = 5.0


class Alarm:
    def __init__(self, command: str, remark: Remark) -> None:
        self._words, self._remark = _split(command), remark
        self._running: list[tuple[str, subprocess.Popen[bytes]]] = []
        program = shutil.which(self._words[0]) if self._words else None
        if program is None:
            raise InputError(f"--on-stop: `{command}` names no program that can be run. Give its full path.")
        self._words[0] = program
        for word in filter(_FIELD.search, self._words):
            # Windows hands a batch file's arguments to its shell.
            if not _WHOLE_ARGUMENT.fullmatch(word) or program.lower().endswith((".bat", ".cmd")):
                raise InputError(
                    f"--on-stop: in `{word}` a shell could take a cycle's text for a command. Make the value "
                    "a program's argument of its own, or read it from the environment, as in DRSA_CYCLE."
                )

    def sound(self, record: Mapping[str, Any]) -> None:
        """Start the command, and don't wait for it: the next cycle must not."""
        values = {name: printable(str(record[name]))[:_LONGEST_VALUE] for name in FIELDS}
        words = [_FIELD.sub(lambda field: values[field[1]], word) for word in self._words]
        environment = os.environ | {f"DRSA_{name.upper()}": value for name, value in values.items()}
        self.check()
        if len(self._running) >= _MOST_RUNNING:
            self._end(self._running[0][1])
        try:
            # Its output joins the messages, as standard output holds JSON lines alone.
            process = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=2)
        except (OSError, UnicodeEncodeError) as error:
            self._remark(f"the stop command for {record['cycle']} did not start: {error}")
        else:
            self._running.append((record["cycle"], process))

    def check(self) -> None:
        """Tell of the commands that have failed."""
        for cycle, process in list(self._running):
            if (status := process.poll()) is not None:
                self._running.remove((cycle, process))
                if status:
                    self._remark(f"the stop command for {cycle} failed with status {status}")

    def close(self) -> None:
        """Give the commands a moment, to learn how they end. One that takes longer runs on."""
        with suppress(subprocess.TimeoutExpired):
            for _, process in self._running:
                process.wait(_GRACE)
        self.check()

    @staticmethod
    def _end(process: subprocess.Popen[bytes]) -> None:
        try:
            process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _split(command: str) -> list[str]:
    """Words as quotes group them. A backslash is an ordinary letter, as in a Windows path."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise InputError(f"--on-stop: a quote in `{command}` is not closed.") from None
