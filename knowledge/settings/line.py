"""`[line]` in `study.toml`: what a watch is connected to. It is no part of a version, and holds no password."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from knowledge.settings.sections import Section

_PASSWORD = re.compile(r"://[^/@]*:.*@|(password|passwd|pwd)(=|%3D)", re.IGNORECASE)


class MqttSettings(Section):
    """`[line.mqtt]`: files for `mqtts`, relative to the study."""

    ca: str | None = None
    """The authority that signed the broker's certificate, if the system does not know it."""
    certificate: str | None = None
    key: str | None = None
    """Our own certificate and its key, for a broker that asks for one."""


class OpcUaSettings(Section):
    """`[line.opcua]`: the PLC's nodes, each written as `ns=3;s=name` or `ns=3;i=17`."""

    counter: str | None = None
    """The PLC counts it up when a cycle's values are complete."""
    nodes: dict[str, str] = Field(default_factory=dict)
    """By the study's column."""
    verdict: str | None = None
    answered: str | None = None
    heartbeat: str | None = None
    security: Literal["encrypt", "none"] = "encrypt"
    trust: str = ""
    """The SHA-256 fingerprint of the server's certificate."""
    keys: str = "~/.drsa-expert"
    """The folder of our own certificate and key. It is outside the study, which may be shared."""


class LineSettings(Section):
    """`[line]`. What is given to `watch` goes before it."""

    source: str | None = None
    table: str | None = None
    publish: tuple[str, ...] = ()
    mqtt: MqttSettings = MqttSettings()
    opcua: OpcUaSettings = OpcUaSettings()

    @model_validator(mode="after")
    def _refuse_passwords(self) -> Self:
        if any(map(_PASSWORD.search, (self.source or "", *self.publish))):
            raise ValueError(
                "a URL here must hold no password. Put it in the environment, as DRSA_MQTT_PASSWORD, "
                "DRSA_OPCUA_PASSWORD or DRSA_SQL_PASSWORD"
            )
        return self
