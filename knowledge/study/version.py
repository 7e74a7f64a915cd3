"""A saved version: all that a verdict depends on, and who saved it, when and why."""

import getpass
import json
import os
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from knowledge.base.files import Record, digest
from knowledge.rules.book import RuleBook
from knowledge.settings.schema import Settings

Kind = Literal["learn", "edit", "hand edit", "import", "restore", "merge"]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]+$")]

_PLACE_IN_HISTORY = {"number", "parent", "parents"}
_CIRCUMSTANCES = _PLACE_IN_HISTORY | {"time", "author", "kind", "message", "settings_text", "rule_files"}


def current_author() -> str:
    """The name to record for whoever saves or releases."""
    try:
        return os.environ.get("DRSA_EXPERT_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def now() -> datetime:
    """The local time, to the second."""
    return datetime.now().astimezone().replace(microsecond=0)


class Version(Record):
    """The record of one saved version. Its cycles and its policy are in files that it names."""

    number: int
    parent: int | None
    parents: tuple[str, ...] = ()
    """The names of the versions that it was saved on top of: several, where it joins two clones' work."""
    digest: str = Field(default="", exclude=True)
    """Of all that a verdict depends on. It is worked out when the record is read."""
    time: datetime = Field(default_factory=now)
    author: str = Field(default_factory=current_author)
    kind: Kind
    message: str
    settings: Settings
    """As used: study.toml with the options of the `learn` command over it."""
    settings_text: str
    data: Digest
    """The fingerprint of the learning cycles, and the name of their file."""
    books: dict[str, RuleBook]
    rule_files: dict[str, Digest]
    """The digest of each decision's rule file as it was written, by which a hand edit is noticed."""
    policy: Digest | None = None
    """The name of the policy's file. A version of an earlier format gets its policy when it is loaded."""
    held_out: dict[str, Digest] = Field(default_factory=dict)
    """By decision: the name of the file with the held-out risks that its promise rests on."""


class Release(Record):
    """Who put which version on the line, when and why."""

    number: int
    digest: str = ""
    """That of the version; empty in format 1."""
    message: str = ""
    approver: str = ""
    replaces: tuple[str, ...] = ()
    """The names of the records that could be in force when it was made."""
    time: datetime = Field(default_factory=now)
    author: str = Field(default_factory=current_author)


def content_digest(fields: dict[str, Any]) -> str:
    """The digest of a version, from its record as stored. Who saved it, and where its data lay, are no part."""
    content = {key: value for key, value in fields.items() if key not in _CIRCUMSTANCES}
    settings = content["settings"] = dict(content["settings"])
    for section, places in (("data", ("files", "metadata")), ("recordings", ("paths", "sheet"))):
        settings[section] = {k: v for k, v in (settings[section] or {}).items() if k not in places}
    return checksum(content)


def checksum(fields: dict[str, Any]) -> str:
    """A digest of some JSON, whatever its line endings and layout."""
    return digest(json.dumps(fields, sort_keys=True).encode())[:12]
