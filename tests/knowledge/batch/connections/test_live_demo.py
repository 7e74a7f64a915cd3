import sys
from threading import Event

from knowledge.base.progress import quiet
from knowledge.batch.actions import Action
from knowledge.workflows.live_demo import Grinder, create_live_study


def test_the_simulated_wheel_wears_stops_the_grinder_and_is_dressed(tmp_path, a_small_predictor, monkeypatch):
    for name, seconds in {"FOR_A_PART": 0, "FOR_AN_ANSWER": 120, "TO_DRESS": 600}.items():
        monkeypatch.setattr(f"knowledge.workflows.live_demo._SECONDS_{name}", seconds)
    study, told, lines, stop = create_live_study(tmp_path / "demo", quiet), [], [], Event()
    with Grinder(told.append).watched(study) as watcher:
        for line in watcher.run(stop):
            lines.append(line)
            if line["verdict"] == "stop":
                watcher.inbox.put(Action(event="dressed"))
            if line.get("life") == "wheel-2":
                stop.set()
    first = [line["verdict"] for line in lines if line.get("life") == "wheel-1"]
    assert (first[0], first[-1], first.count("stop"), lines[-1]["verdict"]) == ("ok", "stop", 1, "ok")
    assert "The wheel is dressed, and the grinder goes on." in told


def test_without_the_extra_the_message_says_how_to_install_it(run, study, monkeypatch):
    monkeypatch.delitem(sys.modules, "knowledge.batch.mqtt", raising=False)
    monkeypatch.setitem(sys.modules, "paho.mqtt.client", None)
    assert "drsa-expert[line]" in run("watch", study.folder, "mqtt://127.0.0.1:1/cycles", status=2).err
