"""The operator's page over HTTP, without a browser."""

import json
import shutil
import socket
from urllib.parse import urlsplit

import pandas as pd
import pytest

from knowledge.base.errors import InputError
from tests.knowledge.batch.line import GOOD
from tests.tui.panel.shopfloor import eventually
from tui.panel import board
from tui.panel.server import TOKEN_VARIABLE


def measure(floor, line, confirmed=False, **values):
    action = {
        "event": "measured",
        "of": line["digest"],
        "values": values,
        "confirmed": confirmed,
        "by": "Ana",
    }
    return floor.ask(action=action)


def test_a_wheel_wears_stops_the_machine_and_is_dressed(floor, life):
    with floor.watching():
        assert "WAITING" in floor.shown()
        floor.grind(life[:10])
        assert all(
            words in floor.shown() for words in ("verdict ok", "Carry on", "size, predicted", "to dressing")
        )
        last = floor.grind(life[10:])[-1]
        assert all(
            words in floor.shown() for words in ("verdict stop", "etch the last three", "then press Seen")
        )
        dressed = {"event": "dressed", "of": last["digest"], "by": "Ana", "key": "pressed twice"}
        assert floor.ask(action=dressed)[0] == floor.ask(action=dressed)[0] == 204
        eventually(lambda: "The wheel is dressed" in floor.shown())
        fresh = floor.grind(life[:1].assign(part="next", minute=500))[0]
        assert fresh["age"] == 1 and fresh["verdict"] != "stop" and "Set aside p1-41" in floor.shown()
    assert [(line["by"], line["life"]) for line in floor.lines("dressed")] == [("Ana", "M1|w1-0")]


def test_what_to_do_follows_from_where_the_wheel_stands_in_its_life(floor, life):
    with floor.watching():
        lines = floor.grind(life)
        due = next(line for line in lines if line["verdict"] == "ok" and "dress within" in line["reason"])
        (machine,) = floor.watcher.sinks[0].machines.values()
        assert machine.cycles[due["digest"]].instructions == ["Carry on, and get ready to dress the wheel."]
        assert machine.cycles[lines[0]["digest"]].instructions == ["Carry on."]
        (joined,) = floor.grind(life[20:21].assign(machine="M2", wheel="old"))
        assert "--joined" in joined["reason"] and "--joined" not in floor.shown("?machine=M2")
        assert "After the next dressing, press Wheel dressed" in floor.shown("?machine=M2")


def test_what_is_measured_at_the_page_reaches_the_gauge_score_and_add(floor, life, run, tmp_path):
    with floor.watching():
        lines = floor.grind(life[:8])
        assert (
            measure(floor, lines[-1], size=f"{lines[-1]['size'] + 0.3:.3f}".replace(".", ","), burn="none")[0]
            == 204
        )
        assert measure(floor, lines[2], burn="severe")[0] == 204
        eventually(lambda: "Set aside p1-2" in floor.shown())
        corrected = floor.grind(life[8:9])[0]["size"]
    alone = floor.study.model().follow(from_the_start=True)
    assert (
        corrected
        > [
            alone.diagnose(row).targets["size"].value
            for row in life.drop(columns="size")[:9].to_dict("records")
        ][-1]
        + 0.01
    )
    log = floor.folder / "verdicts.jsonl"
    score = json.loads(run("score", floor.study.folder, log, "--json", status=None).out)
    assert [each["cycle"] for each in score["escaped"]] == ["p1-2"] and len(score["without_measurement"]) == 7
    copy = shutil.copytree(floor.study.folder.parent, tmp_path / "copy") / "study"
    run("add", copy, log)
    added = pd.read_parquet(next(copy.glob("added/*"))).query("burn != ''")
    assert added[["burn", "Fn"]].to_numpy().tolist() == [["severe", life.Fn[2]], ["none", life.Fn[7]]]


def test_a_value_that_is_no_number_or_is_wild_is_queried_and_not_stored(floor, life):
    with floor.watching():
        (line,) = floor.grind(life[:1])
        for typed in ("1.2.3", "nan", "inf", "1_0", "", "12000"):
            assert measure(floor, line, confirmed=True, size=typed)[0] == 422
        assert measure(floor, line, burn="toasted")[0] == measure(floor, line, Fn="1")[0] == 422
        assert measure(floor, {"digest": "unknown"}, size="0")[0] == 422
        status, text = measure(floor, line, size="13")
        assert status == 409 and "Measure the part again" in text
        assert measure(floor, line, confirmed=True, size="13")[0] == 204
        eventually(lambda: "verdict reject" in floor.shown())
    assert [line["values"] for line in floor.lines("measured")] == [{"size": 13.0}]


def test_each_machine_has_a_tile_and_an_address_and_text_stays_text(floor, life):
    with floor.watching():
        floor.grind(life[:2])
        floor.grind(life[:1].assign(machine="<i>3/..", part="<script>alert(1)</script>"))
        assert floor.shown().count('class="tile"') == 2 and "?machine=%3Ci%3E3%2F.." in floor.shown()
        assert "p1-1" in floor.shown("?machine=m1") and "WAITING" in floor.shown("?machine=M2")
        new = floor.shown("?machine=%3Ci%3E3%2F..")
        assert (
            "verdict check" in new
            and "&lt;script&gt;alert" in new
            and "<script" not in new
            and "<i>" not in new
        )
        floor.grind(life[2:3].assign(machine=""))
        assert "verdict ok" not in floor.shown("?machine=M1")


def test_on_day_one_a_curve_that_left_its_band_is_drawn_and_a_limit_has_its_instruction(recorded_floor):
    with recorded_floor.watching() as floor:
        floor.record("dip", GOOD, dip=40)
        assert all(words in floor.shown() for words in ("verdict check", "force left its band", "at 1.0"))
        floor.record("hard", 160)
        assert all(words in floor.shown() for words in ("verdict stop", "grinding force", "Call the setter"))


def test_it_asks_for_each_check_and_now_and_then_for_a_passed_part():
    machine, asked = board.Machine("M1"), set()
    for number in range(300):
        line = {"digest": f"{number * 25 + 1:x}", "verdict": "check" if number == 7 else "ok"}
        machine.add(board.ShownCycle(line, "", [], ""))
        asked |= {(each.line["digest"], each.tone) for each in machine.to_measure}
    assert sorted(tone for _, tone in asked) == ["check", *["ok"] * 9]


def test_nothing_is_green_without_a_live_watch_a_source_and_a_fresh_cycle(floor, life, monkeypatch):
    with floor.watching():
        floor.grind(life[:3])
        for owner, name, value in (
            (board, "_SILENT_SECONDS", 0),
            (board, "_IDLE_SECONDS", 0),
            (
                type(floor.watcher.source),
                "troubles",
                property(lambda _: ["the share is gone"], lambda *_: None),
            ),
        ):
            assert "verdict ok" in floor.shown()
            with monkeypatch.context() as patch:
                patch.setattr(owner, name, value)
                assert "verdict grey" in floor.shown()
                assert ("NO SIGNAL" in floor.shown()) == (name == "_SILENT_SECONDS")
        missed = {"cycle": None, "event": "missed", "reason": "cycle 2 was missed", "time": ""}
        floor.watcher.sinks[0].send([missed])
        assert "verdict grey" in floor.shown() and "This is an earlier part" in floor.shown()


def test_another_site_can_neither_read_nor_act(floor, life):
    with floor.watching():
        seen = {"event": "seen", "of": floor.grind(life[:1])[0]["digest"]}
        assert urlsplit(floor.address).hostname == "127.0.0.1"
        for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}):
            assert floor.ask(**headers)[0] == floor.ask(action=seen, **headers)[0] == 403
        assert floor.ask(action=seen, **{"Content-Type": "text/plain"})[0] == 415
        assert floor.ask(action=seen | {"event": "cleared"})[0] == 400
        assert floor.ask(action=seen | {"by": "Ana"}, Origin=floor.address.rstrip("/"))[0] == 204
        eventually(lambda: floor.lines("seen"))
    assert [line["by"] for line in floor.lines("seen")] == ["Ana"]


def test_with_a_host_it_needs_a_token_that_outlasts_a_restart(floor, monkeypatch):
    with floor.watching("127.0.0.1:0"):
        assert floor.ask()[0] == 200
        floor.address, token = floor.address.split("?")
        assert [floor.ask(query)[0] for query in ("", "?token=", "?token=%C3%A4", "?shown=")] == [403] * 4
    with floor.watching("127.0.0.1:0"):
        assert floor.address.endswith(token)
    monkeypatch.setenv(TOKEN_VARIABLE, "our-own")
    with floor.watching("127.0.0.1:0"):
        assert "our-own" not in floor.address
        floor.address = floor.address.partition("?")[0]
        assert [floor.ask(query)[0] for query in (f"?{token}", "?token=our-own")] == [403, 200]


def test_a_browser_that_does_not_read_holds_up_nothing_and_a_taken_port_is_named(floor, life):
    with floor.watching():
        port = urlsplit(floor.address).port
        with socket.create_connection(("127.0.0.1", port)) as slow:
            slow.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 300)
            floor.grind(life[:3])
            assert "p1-2" in floor.shown()
        for place, words in ((str(port), "can't listen there"), ("localhost", "PORT or HOST:PORT")):
            with pytest.raises(InputError, match=words), floor.watching(place):
                pass
