"""ruleLearn's tables: attributes in JSON, and cases in CSV or JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from features.errors import InputError
from features.tables.cells import as_text
from features.tables.decoding import decode
from features.tables.delimited import delimited_tables
from features.tables.names import check_distinct, shown, trim
from features.tables.options import ReadOptions, check_width
from features.tables.table import Declaration, Preference, Table, text_cells, with_declarations

_ANY_CASE = BeforeValidator(lambda word: str(word).lower())


class _Attribute(BaseModel, defer_build=True):
    """One entry of ruleLearn's list of attributes, under its own keys."""

    name: str
    active: bool = True
    type: Annotated[Literal["condition", "decision", "description"], _ANY_CASE] = "condition"
    preferenceType: Annotated[Preference, _ANY_CASE] = "none"
    valueType: str | list[str] = ""
    identifierType: str = ""
    domain: list[str] = []

    def declaration(self) -> Declaration:
        """The attribute in this program's terms."""
        levels = tuple(map(trim, self.domain))
        if self.active and self.identifierType:
            return Declaration("id", self.preferenceType, levels)
        role = "ignored" if not self.active or self.type == "description" else self.type
        return Declaration(role, self.preferenceType, levels)


def text_tables(path: Path, options: ReadOptions, max_columns: int) -> Iterator[Table]:
    """Delimited text or JSON, with ruleLearn's attributes if a file of them belongs to it. `path` may be either."""
    cases, attributes = _pair_up(path, options)
    declared = _read_attributes(attributes, options.code_page) if attributes else {}
    if declared:
        options = options.model_copy(update={"columns": tuple(declared)})
    is_json = cases.name.lower().endswith((".json", ".json.gz"))
    for part in [_json_cases(cases, options)] if is_json else delimited_tables(cases, options, max_columns):
        # A file with its own header doesn't belong to attributes that merely lie beside it.
        if declared and (options.metadata or cases != path or is_json or not part.has_header):
            found = {column: each for name, each in declared.items() if (column := part.find(name))}
            part = with_declarations(part, found)
        yield part


def _load(path: Path, code_page: str) -> list[dict[str, Any]]:
    try:
        # Numbers stay as typed, like the cells of any other file.
        items = json.loads(decode(path, code_page), parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {error}. Mend the JSON.") from None
    except RecursionError:
        items = None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path} is not a table. In JSON, a table is a list with an object for each case.")
    return items


def _holds_attributes(path: Path, code_page: str) -> bool:
    """Whether a file is ruleLearn's list of attributes, not cases or some other program's notes."""
    try:
        items = _load(path, code_page) if path.is_file() else []
    except InputError:
        return False
    kinds = {"valueType", "identifierType"}
    return bool(items) and all("name" in item and kinds & item.keys() for item in items)


def _read_attributes(path: Path, code_page: str) -> dict[str, Declaration]:
    """The declarations in a file of attributes, by name."""
    attributes = []
    for number, item in enumerate(_load(path, code_page), 1):
        try:
            attributes.append(_Attribute.model_validate(item))
        except ValidationError as error:
            key, why = error.errors()[0]["loc"][0], error.errors()[0]["msg"]
            raise InputError(f"{path}, attribute {number}, `{key}`: {why}. Correct it.") from None
        if isinstance(item.get("valueType"), list):
            raise InputError(f"{path}: {shown(item['name'])} holds pairs. Give a row for each case instead.")
    names = [trim(attribute.name) for attribute in attributes]
    check_distinct(names, str(path))
    return {name: attribute.declaration() for name, attribute in zip(names, attributes, strict=True)}


def _pair_up(path: Path, options: ReadOptions) -> tuple[Path, Path | None]:
    """The file of cases and the file of attributes, if there is one, given either."""
    if path.suffix.lower() == ".json" and _holds_attributes(path, options.code_page):
        return _cases_beside(path), path
    if options.metadata:
        return path, Path(options.metadata)
    for ending in (".meta.json", ".json"):
        beside = path.with_name(path.stem + ending)
        if beside != path and _holds_attributes(beside, options.code_page):
            return path, beside
    return path, None


def _cases_beside(attributes: Path) -> Path:
    stem = attributes.stem.removesuffix(".meta")
    for ending in (".csv", ".data.csv", ".json", ".data.json", ".txt"):
        path = attributes.with_name(stem + ending)
        if path != attributes and path.is_file():
            return path
    raise InputError(
        f"{attributes} holds ruleLearn's attributes, but {stem}.csv with the cases is not beside it. Give "
        f'the file of cases instead, with metadata = "{attributes.name}" under [data], or give both one name.'
    )


def _json_cases(path: Path, options: ReadOptions) -> Table:
    """A list of objects, one a case, counted from 1. A key that a case leaves out is a missing value."""
    cases = [{trim(key): value for key, value in case.items()} for case in _load(path, options.code_page)]
    names = list(dict.fromkeys([*options.columns, *(key for case in cases for key in case)]))
    check_width(str(path), len(names))
    try:
        columns = [text_cells(as_text(case.get(name)) for case in cases) for name in names]
    except UnicodeEncodeError:
        raise InputError(f"{path} holds half of a \\u pair, which is no letter. Mend the JSON.") from None
    return Table.from_columns(str(path), names, columns)
