"""People's actions and the sinks of a watch."""

import json
import os
import time
from pathlib import Path
from threading import Event

import pytest

from knowledge.batch.actions import Action, Inbox
from knowledge.batch.connections import Sink
from tests.knowledge.batch.line import logged

ROWS = "cycle,Fn,vib,coolant\na,100,0.2,oil\nb,178,0.2,oil\n"


class Listening(Sink):
    name = "a test"

    def __init__(self, catches_up="missed", is_down=False):
        self.catches_up, self.is_down = catches_up, is_down
        self.cycles, self.states, self.failed = [], [], Event()

    def send(self, lines):
        if self.is_down:
            self.failed.set()
            raise OSError("no link")
        self.cycles += [line["cycle"] for line in lines]

    def beat(self, status):
        self.states.append(status["state"])


def test_a_sink_that_is_down_holds_up_nothing_and_catches_up(follow, folder):
    down, remarks = Listening(is_down=True), []

    def script():
        (folder / "rows.csv").write_text(ROWS)
        yield 1
        assert logged(folder) == ["a ok", "b stop"] and down.failed.wait(60)
        while not remarks:
            time.sleep(0.01)
            yield 1

    follow(script(), sinks=[down], remark=remarks.append)
    assert "no link" in remarks[0]
    for expected in (["a", "b"], []):
        follow(sinks=[sink := Listening()])
        assert (sink.cycles, sink.states[-1]) == (expected, "ended")


@pytest.mark.parametrize(
    ("kind", "cycles"), [("all", "abc"), ("recent", "abc"), ("missed", "c"), ("none", "c")]
)
def test_a_new_sink_gets_the_earlier_lines_that_it_asks_for(follow, folder, kind, cycles):
    (folder / "rows.csv").write_text(ROWS)
    follow()
    (folder / "rows.csv").write_text(ROWS + "c,101,0.2,oil\n")
    follow(sinks=[sink := Listening(kind)])
    assert sink.cycles == list(cycles)


def test_an_action_is_logged_once_even_if_its_file_cannot_be_removed(follow, folder, monkeypatch):
    (folder / "rows.csv").write_text(ROWS)
    follow()
    inbox, unlink = Inbox(folder / "verdicts.jsonl"), Path.unlink

    def refusing(path, **keywords):
        if path.suffix == ".json":
            raise PermissionError
        unlink(path, **keywords)

    umask = os.umask(0o077)
    inbox.put(Action(event="measured", cycle="b", values={"burn": "none", "diameter": -0.01}, by="Anna"))
    inbox.put(Action(event="seen", cycle="z"))
    os.umask(umask)
    assert all(path.stat().st_mode & 0o004 for path in inbox.folder.iterdir())
    monkeypatch.setattr(Path, "unlink", refusing)
    follow(), follow()
    _, b, measured, refused = map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines())
    assert (measured["event"], measured["by"], measured["of"]) == ("measured", "Anna", b["digest"])
    assert (refused["event"], refused["reason"]) == ("refused", "seen is refused: the log has no cycle `z`")
