"""MQTT: a JSON object for each cycle in, and the log's lines and a status out."""

import json
import socket
import ssl
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from queue import Queue
from threading import Event
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.batch import connections
from knowledge.batch.connections import AT_ONCE, Address, Record, Rounds, Sink, Source, UnreachableError
from knowledge.batch.journal import Log
from knowledge.batch.runner import Cycles, Line, Reader
from knowledge.settings.sections import MqttSettings

MOST_BYTES = 1_000_000
_PATIENCE = 5
"""Seconds to wait for the broker. After one and a half times as long, it takes a silent watch for dead."""
_STATUS_SECONDS = 2.0


class Broker:
    """One connection to a broker, which is made again whenever it is lost. A `session` with a name is kept."""

    def __init__(self, address: Address, settings: MqttSettings, study: Path, session: str = "") -> None:
        self.address, self.is_new_session, self._answered = address, False, Event()
        self.fault: InputError | None = UnreachableError(f"{address} does not answer yet.")
        name = f"drsa{digest((session or uuid.uuid4().hex).encode())[:19]}"
        client = self.client = Client(CallbackAPIVersion.VERSION2, name, not session, manual_ack=True)
        if address.user:
            client.username_pw_set(address.user, address.password or None)
        if address.scheme == "mqtts":
            files = (settings.ca, settings.certificate, settings.key)
            ca, certificate, key = (str(study / file) if file else None for file in files)
            try:
                client.tls_set(ca, certificate, key)
            except OSError as error:
                advice = "Each must be there, in PEM form."
                raise InputError(f"a file under [line.mqtt] can't be used: {error}. {advice}") from None
        client.connect_timeout = _PATIENCE
        client.reconnect_delay_set(1, 2)
        client.max_inflight_messages_set(AT_ONCE)
        client.on_socket_open, client.on_connect = _send_at_once, self._on_connect
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect

    def open(self, topic: str = "") -> None:
        """Connect, subscribe to the topic if there is one, and wait for the outcome. `fault` has it."""
        self._topic, address = topic, self.address
        try:
            self.client.connect(address.host, address.port, keepalive=_PATIENCE)
        except ssl.SSLCertVerificationError as error:
            refusal = f"{address}: the broker's certificate is not trusted: {error.verify_message}."
            advice = "Name the file of its authority as `ca` under [line.mqtt], and the host as the certificate does."
            self._end(InputError(f"{refusal} {advice}"))
        except (OSError, UnicodeError) as error:
            advice = "Check the address and the port."
            self._end(UnreachableError(f"{address} does not answer: {error}. {advice}"))
        self.client.loop_start()
        self._answered.wait(_PATIENCE)

    def check(self, topic: str = "") -> None:
        """Open and close the connection, and raise what was wrong with it."""
        with closing(self):
            self.open(topic)
            if self.fault:
                raise self.fault

    def close(self) -> None:
        """Say goodbye, so that the broker sends no last will."""
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: Client, _: object, flags: Any, reason: Any, __: object) -> None:
        if reason.is_failure:
            advice = f"Check the user, and the password in {self.address.variable}."
            self._end(InputError(f"{self.address} refuses the login: {reason}. {advice}"))
            return
        if self._topic:  # each time, since a broker may have lost the session
            self.is_new_session |= not flags.session_present
            client.subscribe(self._topic, qos=1)
        # Some brokers confirm that only once the messages of a kept session are acknowledged.
        if not self._topic or flags.session_present:
            self._end(None)

    def _on_subscribe(self, _: Client, __: object, ___: int, reasons: list[Any], ____: object) -> None:
        refusal = InputError(f"{self.address}: this login may not read the topic.")
        self._end(refusal if reasons[0].is_failure else None)

    def _on_disconnect(self, *_: object) -> None:
        self._end(self.fault or UnreachableError(f"the connection to {self.address} is lost."))

    def _end(self, fault: InputError | None) -> None:
        self.fault = fault
        self._answered.set()


def _send_at_once(_: Client, __: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class _Message(NamedTuple):
    record: Record
    packet: int
    qos: int
    may_be_known: bool
    connection: object
    came: float


class MqttSource(Source):
    """A topic with a JSON object for each cycle. The broker keeps each message until the log has its line."""

    def __init__(self, address: Address, settings: MqttSettings, study: Path) -> None:
        if not address.path:
            raise InputError(f"{address} needs a topic, as in {address}/line4/cycles.")
        self.name, self._topic = str(address), address.path
        self._connect = partial(Broker, address, settings, study)

    def check(self, reader: Reader) -> None:
        self._connect().check(self._topic)

    def rounds(self, log: Log, stop: Event) -> Rounds:
        """The session is the log's own, so that a restart finds it."""
        broker = self._connect(f"{socket.gethostname()} {log.path} {self.name}")
        broker.client.on_message, self._queue = self._on_message, Queue[_Message](20 * AT_ONCE)
        broker.open(self._topic)
        try:
            while not stop.is_set():
                self.troubles = [str(broker.fault)] if broker.fault else []
                if broker.is_new_session and log.cycles:
                    loss = "so any cycles sent meanwhile are lost"
                    log.reader.remark(f"{self.name} has not kept this watch's session, {loss}.")
                broker.is_new_session = False
                yield self._round(log, broker.client, connections.drained(self._queue))
        finally:
            broker.client.on_message = None
            connections.drained(self._queue)  # frees the network's thread, if it waits for room
            broker.close()

    def backlog(self) -> tuple[int, float]:
        with self._queue.mutex:
            waiting = self._queue.queue
            return len(waiting), time.monotonic() - waiting[0].came if waiting else 0.0

    def _round(self, log: Log, client: Client, taken: list[_Message]) -> Iterator[Cycles]:
        for _, alike in groupby(taken, lambda each: isinstance(each.record, str) or list(each.record)):
            messages = list(alike)
            records = [each.record for each in messages]
            if isinstance(records[0], str) or "version_digest" not in records[0]:  # else a verdict of our own
                # These tell apart equal values without an id. At QoS 0 a message has no number, and comes once.
                keys = [str(each.packet or each.came) for each in messages]
                again = [row for row, each in enumerate(messages) if each.may_be_known]
                yield from connections.new_records(log, self.name, records, keys, again=again)
            for each in messages:
                if each.connection is client.socket():  # On a later one, its number may be another message's.
                    client.ack(each.packet, each.qos)

    def _on_message(self, client: Client, _: object, message: MQTTMessage) -> None:
        record, again = _record(message.payload), bool(message.dup or message.retain)
        self._queue.put(_Message(record, message.mid, message.qos, again, client.socket(), time.monotonic()))


def _record(payload: bytes | bytearray) -> Record:
    if len(payload) > MOST_BYTES:
        return f"the message has {len(payload):,} bytes, and the limit is {MOST_BYTES:,}. Send one cycle."
    with suppress(ValueError, RecursionError):
        record = json.loads(payload, parse_int=str)  # a long id keeps its digits
        json.dumps(record, ensure_ascii=False).encode()  # fails on half a character, which is no text
        if isinstance(record, dict) and record:
            return record
    start = payload[:40].decode(errors="replace")
    return f'the message `{start}` is no JSON object. Send one for each cycle, such as {{"Fn": 96.5}}.'


class MqttSink(Sink):
    """Each cycle's line to a topic, events to TOPIC/events, and the status, retained, to TOPIC/status."""

    def __init__(self, address: Address, settings: MqttSettings, study: Path) -> None:
        if not address.path or {"#", "+"} & set(address.path):
            raise InputError(f"--publish {address} needs a topic without # or +, such as line4/verdicts.")
        self.name, self._topic = str(address), address.path
        self._connect = partial(Broker, address, settings, study)
        self._broker: Broker | None = None
        self._next_status = 0.0

    def check(self) -> None:
        self._connect().check()

    def send(self, lines: Sequence[Line]) -> None:
        self._publish([(f"{self._topic}/events" if "event" in line else self._topic, line) for line in lines])

    def beat(self, status: Mapping[str, Any]) -> None:
        if status["state"] == "ended" or not self._broker or time.monotonic() >= self._next_status:
            self._publish([(f"{self._topic}/status", status)], retain=True)
            self._next_status = time.monotonic() + _STATUS_SECONDS

    def close(self) -> None:
        if self._broker:
            self._broker.close()
        self._broker = None

    def _publish(self, messages: Sequence[tuple[str, object]], retain: bool = False) -> None:
        """It returns once the broker has them all."""
        if self._broker is None:
            self._broker, will = self._connect(), json.dumps({"state": "lost", "version_digest": None})
            self._broker.client.will_set(f"{self._topic}/status", will, qos=1, retain=True)
            self._broker.open()
        broker, deadline = self._broker, time.monotonic() + _PATIENCE
        if not broker.fault:
            sent = [broker.client.publish(topic, json.dumps(line), 1, retain) for topic, line in messages]
            with suppress(RuntimeError):  # raised for a message that could not be sent
                for each in sent:
                    each.wait_for_publish(max(0.0, deadline - time.monotonic()))
                if all(each.is_published() for each in sent):
                    return
        fault = broker.fault or UnreachableError(f"{self.name} does not confirm what it is sent.")
        self.close()  # The log is the queue. A new connection has none of its own, and so keeps the order.
        raise fault
