"""A saved version: all that a verdict depends on, and who saved it, when and why."""

import getpass
import os
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from knowledge.base.files import Record
from knowledge.language.book import RuleBook
from knowledge.models.applied_rules import LearningFigures
from knowledge.models.promises import Promise
from knowledge.settings.schema import Settings

Kind = Literal["learn", "edit", "hand edit", "import", "restore"]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]+$")]


class Version(Record):
    number: int
    parent: int | None
    time: datetime
    author: str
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
    predictors: tuple[Digest, ...]
    figures: dict[str, LearningFigures]
    promises: dict[str, Promise] = Field(default_factory=dict)
    held_out: dict[str, Digest] = Field(default_factory=dict)
    """By decision: the name of the file with the held-out risks that its promise rests on."""


class Release(Record):
    number: int
    time: datetime
    author: str


def current_author() -> str:
    try:
        return os.environ.get("DRSA_EXPERT_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
