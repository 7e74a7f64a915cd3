"""OPC UA, as a client of a PLC's server: cycles in by a counter, and a verdict's code out.

The counter is read again and again, and not subscribed to, since a subscription can die or stall without a sign.
"""

import asyncio
import hashlib
import logging
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from filelock import FileLock

from features.recordings import CYCLE
from features.tables import Table, fold
from knowledge.base.errors import InputError
from knowledge.base.files import write_whole
from knowledge.base.wording import some
from knowledge.batch import connections
from knowledge.batch.connections import RETRY_SECONDS, Address, Rounds, Sink, Source, UnreachableError
from knowledge.batch.identity import fingerprint
from knowledge.batch.journal import Log
from knowledge.batch.runner import Cycles, Line, Reader
from knowledge.settings.sections import OpcUaSettings

CODES = {"ok": 1, "check": 2, "stop": 3, "error": 4}
_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_POLL_SECONDS = 0.01
_FRESH_SECONDS = 0.1
"""A change of the counter that is seen within this time has only just happened."""
_DOUBT_SECONDS = 0.25
_HEARTBEAT_WRAP = 100

logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # each failure is raised too, and is told once


def own_certificate(folder: Path, name: str = "client") -> tuple[Path, Path, str]:
    """Our certificate, its key, and the application's URI. They are made on first use, for this account alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    certificate, key = folder / f"{name}.der", folder / f"{name}-key.pem"
    with FileLock(folder / ".lock"):
        if not certificate.exists():
            private, host, days = cert_gen.generate_private_key(), socket.gethostname(), 20 * 365
            names = [x509.UniformResourceIdentifier(f"urn:{host}:drsa-expert:{name}"), x509.DNSName(host)]
            uses = [x509.ExtendedKeyUsageOID.CLIENT_AUTH, x509.ExtendedKeyUsageOID.SERVER_AUTH]
            made = cert_gen.generate_self_signed_app_certificate(
                private, "drsa-expert", {}, names, uses, days
            )
            key.touch(0o600)
            key.write_bytes(cert_gen.dump_private_key_as_pem(private))
            write_whole(certificate, made.public_bytes(Encoding.DER))
    extensions = x509.load_der_x509_certificate(certificate.read_bytes()).extensions
    own_names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return certificate, key, own_names.get_values_for_type(x509.UniformResourceIdentifier)[0]


class Reading(NamedTuple):
    """The PLC's values, and its counter before and after them."""

    counter: int
    counter_after: int
    values: dict[str, object]
    has_newer_value: bool | None
    """Whether a value changed after the counter did, and so may be the next cycle's; None if the server won't say."""


class Plc:
    """A session with a PLC, for one thread. Each call connects if need be, and raises an `InputError` on failure."""

    def __init__(self, address: Address, settings: OpcUaSettings, study: Path, *written: str) -> None:
        self._address, self._settings, self._written = address, settings, written
        self._keys, self._types = study / Path(settings.keys).expanduser(), dict[str, ua.VariantType]()
        given = {name: getattr(settings, name) for name in ("counter", *written)}
        if lacking := some(f"`{name}`" for name, node in given.items() if not node):
            raise InputError(
                f"{address} needs {lacking} under [line.opcua] in study.toml, each naming a node."
            )
        self._named = {name: _node_id(node) for name, node in given.items()}
        self._columns = {name: _node_id(node) for name, node in settings.nodes.items()}
        self._client: Client | None = None
        self._loop = asyncio.Runner()

    def counter(self) -> int:
        """The counter alone."""
        return self._number(*self._read(self._named["counter"]))

    def reading(self) -> Reading:
        """The values, between two readings of the counter. One with a bad status is missing."""
        counter = self._named["counter"]
        before, *values, after = self._read(counter, *self._columns.values(), counter)
        *stamps, last = (each.SourceTimestamp or each.ServerTimestamp for each in (*values, after))
        is_newer = any(stamp and stamp > last for stamp in stamps) if last else None
        cells = {name: _cell(each) for name, each in zip(self._columns, values, strict=True)}
        return Reading(self._number(before), self._number(after), cells, is_newer)

    def write(self, name: str, number: int) -> None:
        """Write a number to one of the written nodes, in its type. It has no time stamps, which PLCs refuse."""
        with self._session() as client:
            node, kind = client.get_node(self._named[name]), self._types[name]
            value = ua.Variant(bool(number % 2) if kind == ua.VariantType.Boolean else number, kind)
            self._loop.run(node.write_attribute(ua.AttributeIds.Value, ua.DataValue(value)))

    def close(self) -> None:
        """End the session."""
        with suppress(Exception), closing(self._loop):
            if self._client:
                self._loop.run(self._client.disconnect())
        self._client, self._loop = None, asyncio.Runner()

    def _read(self, *nodes: ua.NodeId) -> list[ua.DataValue]:
        request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both)
        request.NodesToRead = [ua.ReadValueId(node, ua.AttributeIds.Value) for node in nodes]
        with self._session() as client:
            return self._loop.run(client.uaclient.read(request))

    @contextmanager
    def _session(self) -> Iterator[Client]:
        try:
            yield self._client or self._loop.run(self._connect())
        except Exception as error:  # noqa: BLE001 (the library raises many kinds, and each means: connect anew)
            self.close()
            raise error if isinstance(error, InputError) else self._explained(error) from None

    async def _connect(self) -> Client:
        address, client = self._address, Client(str(self._address), timeout=2)
        client.name = client.description = "drsa-expert"
        client.session_timeout = 10_000  # a PLC has few sessions, and a killed watch leaves its own behind
        if self._settings.security != "none":
            await self._secure(client)
        if address.user:
            client.set_user(address.user)
            client.set_password(address.password)
        await client.connect()
        self._client, nodes = client, [*self._named.items(), *self._columns.items()]
        rights = await client.uaclient.read_attributes([n for _, n in nodes], ua.AttributeIds.UserAccessLevel)
        for (name, node), right in zip(nodes, rights, strict=True):
            said = f"{address}: the node {node.to_string()}, for `{name}`,"
            if _status(right) != "Good":
                raise InputError(f"{said} is not there ({_status(right)}). Mend it under [line.opcua].")
            if name in self._written and name not in self._types:
                if not right.Value or not right.Value.Value & ua.AccessLevel.CurrentWrite.mask:
                    raise InputError(f"{said} may not be written by this login.")
                self._types[name] = await client.get_node(node).read_data_type_as_variant_type()
        return client

    async def _secure(self, client: Client) -> None:
        """Sign and encrypt, for the holder of the accepted certificate alone."""
        mode = ua.MessageSecurityMode.SignAndEncrypt
        endpoints = await client.connect_and_get_server_endpoints()
        offered = {each.SecurityPolicyUri: each for each in endpoints if each.SecurityMode == mode}
        if not (policy := next((each for each in _POLICIES if each.URI in offered), None)):
            raise InputError(
                f"{self._address} offers no encrypted connection. Turn one on in the PLC (Basic256Sha256, sign and "
                'encrypt), or ask for an open one with security = "none" under [line.opcua].'
            )
        chain = offered[policy.URI].ServerCertificate
        theirs = chain[: 4 + int.from_bytes(chain[2:4])]  # the first, by the length in its DER header
        if (shown := hashlib.sha256(theirs).hexdigest()) != fold(self._settings.trust).replace(":", ""):
            raise InputError(
                f"{self._address} shows a certificate that you have not accepted. If the PLC's own has this SHA-256 "
                f'fingerprint, write under [line.opcua]: trust = "{shown}"'
            )
        certificate, key, client.application_uri = own_certificate(self._keys)
        await client.set_security(policy, certificate, key, server_certificate=theirs, mode=mode)

    def _explained(self, error: Exception) -> InputError:
        is_status = isinstance(error, ua.UaStatusCodeError)
        why = type(error).__name__ if is_status else str(error) or "timed out"
        if "Identity" in why or "AccessDenied" in why:
            advice = f"Check the user in the URL, and the password in {self._address.variable}."
            return InputError(f"{self._address} refuses the login ({why}). {advice}")
        if "Certificate" in why or "Security" in why or "No matching endpoints" in why:
            advice = f"Have the PLC trust {self._keys / 'client.der'}, and check `security` in [line.opcua]."
            return InputError(f"{self._address} refuses our certificate or security ({why}). {advice}")
        return UnreachableError(f"{self._address} does not answer: {why}. Check the address and the port.")

    def _number(self, counter: ua.DataValue) -> int:
        if not isinstance(number := _cell(counter), int):
            raise UnreachableError(f"{self._address}: the counter has no whole number ({_status(counter)}).")
        return number


def _node_id(text: str) -> ua.NodeId:
    with suppress(ua.UaError):
        return ua.NodeId.from_string(text)
    raise InputError(f"`{text}` under [line.opcua] is no node. Write it as ns=3;s=name or ns=3;i=17.")


def _status(value: ua.DataValue) -> str:
    return value.StatusCode.name if value.StatusCode else "Good"


def _cell(value: ua.DataValue) -> object:
    if not _status(value).startswith("Good") or value.Value is None:
        return None
    # A single-precision 0.1 is the 0.1 that the PLC shows, not 0.10000000149.
    cell, is_single = value.Value.Value, value.Value.VariantType == ua.VariantType.Float
    return float(str(np.float32(cell))) if is_single and isinstance(cell, float) else cell


class OpcUaSource(Source):
    """A cycle for each change of the PLC's counter. One whose values were not read in time is told as missed."""

    def __init__(self, address: Address, settings: OpcUaSettings, study: Path) -> None:
        if not settings.nodes:
            lines = 'lines such as Fn = "ns=3;s=Fn"'
            raise InputError(f"{address} needs [line.opcua.nodes] in study.toml, with {lines}.")
        self.name, self._plc = str(address), Plc(address, settings, study)
        self._had_newer_value, self._looked = False, 0.0

    def check(self, reader: Reader) -> None:
        with closing(self._plc):
            values = self._plc.reading().values
        reader.model.inputs.read(Table.from_frame(pd.DataFrame([values]), "[line.opcua.nodes]"))

    def rounds(self, log: Log, stop: Event) -> Rounds:
        """The PLC is read on a thread of its own, so that judging makes it miss nothing."""
        ending, queue = Event(), Queue[Reading | range]()
        last = log.cursor if isinstance(log.cursor, int) else None if log.is_first_start else 0
        (poller := Thread(target=self._poll, args=(last, queue, ending), daemon=True)).start()
        try:
            while not stop.is_set():
                taken = connections.drained(queue)
                # Cycles before the first reading ever are not told as missed, so the watch is not ready until then.
                if self._looked or self.troubles:
                    yield self._round(log, taken)
        finally:
            ending.set()
            poller.join(1)

    def _round(self, log: Log, taken: list[Reading | range]) -> Iterator[Cycles]:
        id_column = log.reader.model.settings.id_column or CYCLE
        for each in taken:
            if isinstance(each, range):
                which = f"cycle {each[0]} was" if len(each) == 1 else f"cycles {each[0]} to {each[-1]} were"
                reason = f"{which} missed: the PLC had gone on before the values were read."
                log.reader.remark(log.tell("missed", reason, first=each[0], count=len(each), cursor=each[-1]))
            else:
                has_id = fold(id_column) in map(fold, each.values)
                record = each.values if has_id else {id_column: each.counter} | each.values
                facts = {"counter": each.counter, "cursor": each.counter, "reading": fingerprint(each.values)}
                keys = [str(log.cycles)]  # The counter says that it is new.
                yield from connections.new_records(log, self.name, [record], keys, is_unique=True, **facts)

    def _poll(self, last: int | None, queue: Queue[Reading | range], ending: Event) -> None:
        while not ending.wait(RETRY_SECONDS if self.troubles else _POLL_SECONDS):
            try:
                counter, self.troubles = self._plc.counter(), []
                reading = self._plc.reading() if counter != last else None
                is_fresh, self._looked = time.monotonic() - self._looked < _FRESH_SECONDS, time.monotonic()
                if reading and last != reading.counter == reading.counter_after:
                    counter, is_whole = reading.counter, self._is_one_cycle(reading, is_fresh)
                    # A lower counter has begun anew from 1, and 0 is no cycle.
                    first, last = counter if last is None else last + 1 if counter > last else 1, counter
                    if missed := range(max(first, 1), counter if is_whole else counter + 1):
                        queue.put(missed)
                    if is_whole and counter:
                        queue.put(reading)
            except InputError as error:
                self.troubles = [str(error)]
        self._plc.close()

    def _is_one_cycle(self, reading: Reading, is_fresh: bool) -> bool:
        """Whether none of the values is already the next cycle's. If one were, that cycle's counter would follow."""
        is_usual, self._had_newer_value = self._had_newer_value, False
        if reading.has_newer_value and not is_fresh:
            return False
        if reading.has_newer_value or (reading.has_newer_value is None and not is_fresh):
            # Some servers stamp values as they sample them, and then there is no time to doubt each cycle.
            deadline = time.monotonic() + (_POLL_SECONDS if is_usual else _DOUBT_SECONDS)
            while self._looked < deadline:
                time.sleep(_POLL_SECONDS)
                counter, self._looked = self._plc.counter(), time.monotonic()
                if counter != reading.counter:
                    return False
            self._had_newer_value = bool(reading.has_newer_value)
        return True


class OpcUaSink(Sink):
    """Writes the verdict's code and then the cycle's counter, but only while the PLC is still at that cycle."""

    catches_up = "recent"

    def __init__(self, address: Address, settings: OpcUaSettings, study: Path) -> None:
        self.name, self._plc = str(address), Plc(address, settings, study, "verdict", "answered", "heartbeat")
        self._unanswered, self._beats = Line(), 0
        self._is_late = True
        """Since the start or a failure, the PLC may have restarted and counted up to the same number."""

    def check(self) -> None:
        with closing(self._plc):
            self._plc.counter()

    def send(self, lines: Sequence[Line]) -> None:
        """Only the latest cycle can be the present one."""
        self._unanswered = next((line for line in reversed(lines) if "event" not in line), self._unanswered)
        with suppress(InputError):  # `beat` tries again, and tells of it
            self._answer()

    def beat(self, status: Mapping[str, Any]) -> None:
        self._answer()
        if status["state"] == "watching":
            self._is_late, self._beats = True, (self._beats + 1) % _HEARTBEAT_WRAP
            self._plc.write("heartbeat", self._beats)
            self._is_late = False

    def close(self) -> None:
        self._plc.close()

    def _answer(self) -> None:
        if line := self._unanswered:
            is_late, self._is_late = self._is_late, True
            is_same_part = not is_late or line.get("reading") == fingerprint(self._plc.reading().values)
            counter = self._plc.counter()
            is_present = str(line.get("counter", line["cycle"])).lstrip("0") == str(counter)
            if is_present and is_same_part and not line.get("backlog"):
                self._plc.write("verdict", CODES[line["verdict"]])
                self._plc.write("answered", counter)
            self._unanswered, self._is_late = {}, False
