"""From a cycle's arrival to its published verdict, and how many cycles one watch takes.

The cycles are simulated: six machines, with lives, usual values and a predicted size. The servers are those of
`make test-line`, on loopback, and share the cores with the watch. Name some of mqtt, sql and opcua to run only those.
"""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from knowledge.workflows.watch import try_connections
from tests.knowledge.batch.connections import peers
from tests.knowledge.batch.connections.peers import Watch, wait_for
from tests.knowledge.lives.wheels import OUTCOMES, make_study, wheels

RATE, TIMED, BURST = 30, 900, 10_000
NEVER = 2.0
"""Seconds after which a cycle counts as unanswered, as one that a PLC ran unread stays."""


def machines(lives, seed):
    own = [wheels(lives, 10 * seed + number).assign(machine=f"M{number}") for number in range(6)]
    return pd.concat(own).sort_index(kind="stable").reset_index(drop=True)


def measure(name, watch, records, send, is_published, stamped_delay=None):
    """`send` takes some cycles, and `is_published` says whether the sink has a cycle's verdict.

    Asking a PLC every millisecond would take a core from the watch, so there its time stamps give the delay.
    """
    process, delays = psutil.Process(watch.process.pid), []
    for record in records[:TIMED]:
        send([record])
        start = time.perf_counter()
        while not is_published(record) and time.perf_counter() < start + NEVER:
            time.sleep(1 / RATE if stamped_delay else 0.001)
        waited = time.perf_counter() - start
        delays.append(stamped_delay() if stamped_delay and waited < NEVER else waited)
        time.sleep(max(0, 1 / RATE - waited))
    median, worst = 1e3 * np.percentile(delays[RATE:], [50, 99])
    print(
        f"{name}, {RATE} cycles a second: median {median:.0f} ms, 99th percentile {worst:.0f} ms (bar 50), "
        f"{sum(delay >= NEVER for delay in delays)} unanswered",
        flush=True,
    )
    for first in range(TIMED, len(records) - BURST + 1, BURST):
        start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        send(records[first : first + BURST])
        wait_for(lambda last=records[first + BURST - 1]: is_published(last))
        rates = BURST / (time.perf_counter() - start), BURST / (sum(process.cpu_times()[:2]) - cpu)
        print(
            f"  up to cycle {first + BURST:,}: {rates[0]:,.0f} a second (bar 500), {rates[1]:,.0f} a CPU second, "
            f"{process.memory_info().rss / 1e6:.0f} MB",
            flush=True,
        )


def mqtt(study, records, log):
    with peers.Mosquitto() as broker:
        sender, heard = broker.client(), broker.client("verdicts").heard

        def send(cycles):
            for cycle in cycles:
                sender.publish("cycles", json.dumps(cycle), 1)

        with Watch(study, log, broker.url("cycles"), "--publish", broker.url("verdicts")) as watch:
            measure("MQTT", watch, records, send, lambda cycle: heard and heard[-1]["cycle"] == cycle["part"])


def sql(study, records, log):
    os.environ["DRSA_SQL_PASSWORD"] = peers.Postgres.password
    with peers.Postgres() as database:
        columns = "part TEXT, machine TEXT, minute INT, wheel TEXT, fn FLOAT, vib FLOAT"
        database.ask(f"CREATE TABLE cycles (n SERIAL PRIMARY KEY, {columns})")
        database.ask(
            "CREATE TABLE verdicts (digest TEXT PRIMARY KEY, cycle TEXT UNIQUE, verdict TEXT, reason TEXT)"
        )
        insert = "INSERT INTO cycles VALUES (DEFAULT, :part, :machine, :minute, :wheel, :Fn, :vib)"
        with Watch(study, log, f"{database.url}#cycles", "--publish", database.url) as watch:
            measure(
                "PostgreSQL",
                watch,
                records,
                lambda cycles: database.ask(insert, cycles),
                lambda cycle: database.ask("SELECT 1 FROM verdicts WHERE cycle = :part", cycle),
            )


def written(plc, name):
    return plc.client.get_node(f"ns=1;s={name}").read_data_value().SourceTimestamp


def opcua(study, records, log):
    peers.VARIABLES |= {"machine": "String", "wheel": "String", "minute": "UInt32"}
    columns = ("Fn", "vib", "machine", "wheel", "minute")
    numbered = [
        {name: each[name] for name in columns} | {"counter": n} for n, each in enumerate(records[:TIMED], 1)
    ]
    with peers.NodePlc() as plc:
        named = {name: f"ns=1;s={name}" for name in ("counter", "verdict", "answered", "heartbeat")}
        study.set(("line", "opcua"), named | {"keys": str(plc.folder / "ours")})
        study.set(("line", "opcua", "nodes"), {name: f"ns=1;s={name}" for name in columns})
        (refusal,) = try_connections(study, plc.url, None, None)[1]
        study.set(("line", "opcua"), {"trust": re.search("[0-9a-f]{64}", refusal.message)[0]})
        with Watch(study, log, plc.url, "--publish", plc.url) as watch:
            plc.wait_for_heartbeat()
            measure(
                "OPC UA",
                watch,
                numbered,
                lambda cycles: plc.write(**cycles[0]),
                lambda cycle: plc.read("answered") == cycle["counter"],
                lambda: (written(plc, "answered") - written(plc, "counter")).total_seconds(),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        line = make_study(Path(scratch), machines(4, seed=0), per=("machine",))
        cycles = machines(125, seed=1).drop(columns=OUTCOMES).to_dict("records")
        for protocol in (mqtt, sql, opcua):
            if protocol.__name__ in sys.argv or not sys.argv[1:]:
                protocol(line, cycles, Path(scratch, f"{protocol.__name__}.jsonl"))
