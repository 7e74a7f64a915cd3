"""Reading `study.toml`, and changing it with the user's comments kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from features.tables import decode
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, require_format
from knowledge.settings import schema
from knowledge.settings.line import LineSettings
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
    require_format(fields.pop("format", FORMAT), FORMAT, source)
    _line(fields.pop("line", {}), source)  # here too, lest a password be saved with a version
    return schema.validated(fields, source)


def line_settings(folder: Path) -> LineSettings:
    """What `[line]` says now. Without that section, a mistake elsewhere in the file does no harm."""
    text, path = read_text(folder), folder / SETTINGS_FILE
    return _line(document(text, path).unwrap().get("line", {}) if "[line" in text else {}, path)


def _line(fields: object, source: object) -> LineSettings:
    try:
        return LineSettings.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{source}, under [line]: {schema.explain(error)}") from None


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
