"""`demo --live`: a simulated grinder behind an OPC UA server, and a study whose watch answers it."""

import hashlib
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import pandas as pd
from asyncua import ua
from asyncua.sync import Server, ThreadLoop

from features import simulator
from knowledge.base.progress import Progress
from knowledge.batch.connections import Sink
from knowledge.batch.online import LOG_NAME, Watcher
from knowledge.batch.opcua import CODES, own_certificate
from knowledge.batch.runner import Line
from knowledge.study import Study
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from knowledge.workflows.demo import require_empty
from knowledge.workflows.learn import learn
from knowledge.workflows.watch import connections_of

_LEARNING_WHEELS = 24
_SECONDS_FOR_A_PART, _SECONDS_FOR_AN_ANSWER, _SECONDS_TO_DRESS = 1, 5, 20
_COLUMNS = {"wheel": "", "Fn": 0.0, "Ft": 0.0, "power": 0.0}
_HANDSHAKE = ("counter", "verdict", "answered", "heartbeat")


def create_live_study(folder: Path, progress: Progress) -> Study:
    """Simulate some wheels' lives as a PLC would log them, and learn from those."""
    require_empty(folder)
    rng, rows = np.random.default_rng(0), []
    for number in range(1, _LEARNING_WHEELS + 1):
        burnt = 0
        for state in simulator.wheel(rng):
            found = simulator.inspect(state, rng)
            outcomes = {"burn": found["burn"], "diameter": found["diameter_1"]}
            rows.append({"wheel": f"old-{number}"} | simulator.summary(state, rng) | outcomes)
            if (burnt := burnt + (found["burn"] == "severe")) == 3:
                break
    (folder / "simulated").mkdir(parents=True)
    pd.DataFrame(rows).to_csv(data := folder / "simulated" / "wheels.csv", index=False)
    decisions = {"burn": DecisionPlan(("severe", "slight", "none"))}
    units = {"Fn": "N", "Ft": "N", "power": "W", "diameter": "mm"}
    plan = Plan(data, decisions, {"diameter": (-0.025, 0.0)}, life="wheel", units=units)
    study = create_study(folder, plan, simulated=True).study
    for name, label in {"Fn": "normal force", "Ft": "tangential force"}.items():
        study.set(("columns", name), {"label": label})
    learn(study, message="Learned from simulated wheels", progress=progress)
    return study


class Grinder(Sink):
    """Grinds a part every second, and keeps the PLC's side of the handshake.

    At a stop it waits until its wheel is dressed: by an action in the log, which it hears as a sink, or by itself.
    """

    name, catches_up = "the simulated grinder", "none"

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._dressed, self._ending, self._nodes = tell, Event(), Event(), dict[str, Any]()

    def send(self, lines: Sequence[Line]) -> None:
        if any(line.get("event") == "dressed" for line in lines):
            self._dressed.set()

    @contextmanager
    def watched(self, study: Study, *sinks: Sink) -> Iterator[Watcher]:
        """Start the server and the grinding, and give a watch for them that has yet to be run."""
        with ThreadLoop() as loop, self._server(study, loop):
            source, answers = connections_of(study)
            assert source is not None
            (grinding := Thread(target=self._grind, daemon=True)).start()
            try:
                log, sinks = study.folder / LOG_NAME, (*answers, self, *sinks)
                yield Watcher(study, source, log=log, sinks=sinks, joined={"wheel-1": 0}, remark=self._tell)
            finally:
                self._ending.set()
                grinding.join()

    def _server(self, study: Study, loop: ThreadLoop) -> Server:
        """A server on loopback. Its address, nodes and certificate are written into the study."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            url, keys = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}", ".cache/keys"
        certificate, key, uri = own_certificate(study.folder / keys, "grinder")
        (server := Server(tloop=loop)).set_endpoint(url)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        loop.post(server.aio_obj.set_application_uri(uri))
        server.load_certificate(str(certificate))
        server.load_private_key(str(key))
        for name, value in (_COLUMNS | dict.fromkeys(_HANDSHAKE, 0)).items():
            self._nodes[name] = server.nodes.objects.add_variable(f"ns=1;s={name}", name, value)
            self._nodes[name].set_writable(name in _HANDSHAKE[1:])
        security = {"trust": hashlib.sha256(certificate.read_bytes()).hexdigest(), "keys": keys}
        study.set(("line",), {"source": url, "publish": (url,)})
        study.set(("line", "opcua"), {name: f"ns=1;s={name}" for name in _HANDSHAKE} | security)
        study.set(("line", "opcua", "nodes"), {name: f"ns=1;s={name}" for name in _COLUMNS})
        return server

    def _grind(self) -> None:
        rng, parts = np.random.default_rng(1), count(1)
        self._wait_for(self._nodes["heartbeat"].read_value, float("inf"))
        for number in count(1):
            for state in simulator.wheel(rng):
                if self._wait_for(self._dressed.is_set, _SECONDS_FOR_A_PART):
                    break
                values = {"wheel": f"wheel-{number}"} | simulator.summary(state, rng)
                if self._is_stopped(values, next(parts)):
                    self._tell(f"The grinder has stopped. Its wheel is dressed within {_SECONDS_TO_DRESS} s.")
                    self._wait_for(self._dressed.is_set, _SECONDS_TO_DRESS)
                    break
            if self._ending.is_set():
                return
            self._dressed.clear()
            self._tell("The wheel is dressed, and the grinder goes on.")

    def _is_stopped(self, values: dict[str, Any], counter: int) -> bool:
        """Write the values and then the counter, and wait for the answer."""
        for name, value in (values | {"counter": counter}).items():
            self._nodes[name].write_value(value)
        if self._wait_for(lambda: self._nodes["answered"].read_value() == counter, _SECONDS_FOR_AN_ANSWER):
            return self._nodes["verdict"].read_value() == CODES["stop"] and not self._ending.is_set()
        self._tell(f"Part {counter} got no answer, and is not released.")
        return False

    def _wait_for(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether the condition comes to hold in time, or else the demo ends."""
        while not (condition() or self._ending.is_set()):
            if (seconds := seconds - 0.02) < 0:
                return False
            self._ending.wait(0.02)
        return True
