"""Reading `study.toml`, changing it with the user's comments kept, and telling what has changed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from features.tables import decode
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, require_format
from knowledge.settings import schema
from knowledge.settings.schema import Settings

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
    return decode(path).replace("\r\n", "\n")


def parse(text: str, source: object = SETTINGS_FILE) -> Settings:
    """The settings in some text; `source` names it in an error."""
    fields = document(text, source).unwrap()
    require_format(fields.get("format", FORMAT), FORMAT, source)
    return schema.validated(fields, source)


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
    table: Any = whole
    for key in path:
        table = table.setdefault(key, tomlkit.table())
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = list(value) if isinstance(value, tuple) else value
    return tomlkit.dumps(whole)


def differences(old: Settings, new: Settings) -> list[str]:
    """A line for each setting that differs."""
    return list(_differences(old.model_dump(mode="json"), new.model_dump(mode="json"), ()))


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        key = ".".join(path)
        if old is None or new is None:
            yield f"{key}: {'set' if old is None else 'removed'}"
        else:
            change = f"{old} → {new}"
            yield f"{key}: {change if len(change) < 90 else 'changed'}"
