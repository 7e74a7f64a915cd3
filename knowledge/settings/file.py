"""Reading `study.toml`, and changing it with the user's comments kept."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from features.tables import decode
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, require_format
from knowledge.settings.schema import Settings, checked
from knowledge.settings.sections import LineSettings

SETTINGS_FILE = "study.toml"


def read_text(folder: Path) -> str:
    """The text of a study's study.toml."""
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a study: it has no {SETTINGS_FILE}. Make one with `drsa-expert init`."
        )
    if path.stat().st_size > limits.SETTINGS_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.SETTINGS_BYTES:,} bytes")
    return decode(path)


def parse(text: str, source: object = SETTINGS_FILE) -> Settings:
    """The settings in some text; `source` names it in an error."""
    fields = dict(_fields(text, source))
    require_format(fields.pop("format", FORMAT), FORMAT, source)
    checked(LineSettings, fields.pop("line", {}), f"{source}, under [line]")  # lest a version keep a password
    return checked(Settings, fields, source)


def line_settings(folder: Path) -> LineSettings:
    """What `[line]` says now. Without that section, a mistake elsewhere in the file does no harm."""
    text, path = read_text(folder), folder / SETTINGS_FILE
    fields = _fields(text, path) if "[line" in text else {}
    return checked(LineSettings, fields.get("line", {}), f"{path}, under [line]")


@lru_cache(8)  # One command reads the same text many times, and tomlkit is slow.
def _fields(text: str, source: object) -> Mapping[str, Any]:
    return document(text, source).unwrap()


def document(text: str, source: object = SETTINGS_FILE) -> tomlkit.TOMLDocument:
    """The text as a document that keeps its comments when it is changed."""
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise InputError(
            f"{source}: {error}. Mend that line: text stands in quotes, numbers have a decimal point, "
            "and a path is written with / between its folders."
        ) from None


def with_values(text: str, path: tuple[str, ...], values: Mapping[str, Any]) -> str:
    """The text with keys of one table set; None removes a key."""
    whole = document(text)
    set_values(whole, path, values)
    return tomlkit.dumps(whole)


def set_values(table: Any, path: tuple[str, ...], values: Mapping[str, Any]) -> None:
    """Set those keys of a table in a document that differ from what is written. None removes a key."""
    for depth, name in enumerate(path):
        if name not in table:
            is_inline = path[:depth] == ("columns",) or (path[0] == "targets" and depth > 1)
            table[name] = tomlkit.inline_table() if is_inline else tomlkit.table()
        table = table[name]
    for key, value in values.items():
        value = list(value) if isinstance(value, tuple) else value
        if value is None:
            table.pop(key, None)
        elif value != table.get(key):
            table[key] = value
