"""Tables that declare their attributes: the .isf of jMAF, jRS and 4eMka, and ruleLearn's JSON with its cases."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ValidationError

from features.errors import InputError, NoRowsError
from features.tables.body import Body, TextRow, with_cut_marked
from features.tables.cells import as_text
from features.tables.delimited import delimited_tables
from features.tables.names import check_distinct, did_you_mean, fold, shown, trim
from features.tables.opening import ReadOptions, check_width, decode
from features.tables.table import Declaration, Preference, Role, Table, text_cells, with_declarations

_ATTRIBUTE = re.compile(r"([-+])(.+):\s*(?:\(([\w ]+)\)|\[([^\[\]]*)\])([\w\s,()]*)")
_PREFERENCES = ("gain", "cost", "none")
_SECTIONS = ("attributes", "preferences", "examples", "end")
_MAX_DECLARATION = 100_000
_ANY_CASE = BeforeValidator(lambda word: str(word).lower())
_Lines = dict[int, str]  # by their numbers


def parse_attributes(
    lines: Iterable[str], source: str = "attributes", first_line: int = 1
) -> dict[str, Declaration]:
    """Declarations from lines such as `+ price: (integer), cost`, `decision: class` and `price: cost`."""
    return _declarations(dict(enumerate(map(str.strip, lines), first_line)), {}, source)


def _declarations(attributes: _Lines, preferences: _Lines, source: str) -> dict[str, Declaration]:
    declared: dict[str, Declaration] = {}
    statements = {}  # lines that name the decision or give a preference
    for number, line in attributes.items():
        place = f"{source}, line {number}"
        if len(line) > _MAX_DECLARATION:
            raise InputError(f"{place} is longer than {_MAX_DECLARATION:,} characters. Shorten it.")
        if (match := _ATTRIBUTE.fullmatch(line)) and (name := match[2].strip()):
            if name in declared:
                raise InputError(f"{place}: {shown(name)} is declared twice. Give each its own name.")
            declared[name] = _declaration(match, place)
            check_width(source, len(declared))
        elif line:
            statements[number] = line
    for number, line in (statements | preferences).items():
        _apply(declared, line, f"{source}, line {number}", may_name_decision=number in statements)
    # Of several descriptions, only the first can name a case.
    later_ids = [name for name, each in declared.items() if each.role == "id"][1:]
    return declared | {name: replace(declared[name], role="ignored") for name in later_ids}


def _declaration(match: re.Match[str], place: str) -> Declaration:
    sign, _, _, values, rest = match.groups()
    words = re.findall(r"\w+", rest.lower())
    if "pair" in words:
        raise InputError(f"{place}: this table has pairwise comparisons. Give one with a row for each case.")
    levels = tuple(value.strip() for value in values.split(",")) if values is not None else ()
    if "" in levels or len(set(levels)) < len(levels):
        raise InputError(f"{place}: a value is empty or repeated. List each once, as in [low, high].")
    role: Role = "condition" if sign == "+" else "ignored"
    if "description" in words:
        role = "id"
    elif "decision" in words and sign == "+":
        role = "decision"
    preference = next((word for word in words if word in _PREFERENCES), "none")
    return Declaration(role, cast(Preference, preference), levels)


def _apply(declared: dict[str, Declaration], line: str, place: str, may_name_decision: bool) -> None:
    """A line that names the decision, or gives a preference."""
    key, _, value = (part.strip() for part in line.partition(":"))
    name, _, preference = (part.strip() for part in line.rpartition(":"))
    is_preference = name and preference.lower() in _PREFERENCES
    about_attribute = is_preference and key in declared and value not in declared  # one named "decision"
    if may_name_decision and key.lower() == "decision" and not about_attribute:
        name = _declared_name(declared, value, f"{place}: the decision")
        declared[name] = replace(declared[name], role="decision")
    elif is_preference:
        name = _declared_name(declared, name, f"{place}:")
        declared[name] = replace(declared[name], preference=cast(Preference, preference.lower()))
    else:
        raise InputError(
            f"{place}: {shown(line)} can't be read. Write an attribute as `+ name: (continuous)` or "
            "`+ name: [low, high]`, and a preference as `name: gain`, cost or none."
        )


def _declared_name(declared: dict[str, Declaration], name: str, lead: str) -> str:
    found = [name] if name in declared else [each for each in declared if fold(each) == fold(name)]
    if len(found) != 1:
        hint = did_you_mean(name, declared) or "."
        raise InputError(f"{lead} {shown(name)} is not among the attributes{hint} Declare it, or correct it.")
    return found[0]


def _sections(text: str, source: str) -> dict[str, _Lines]:
    """The lines below each title such as **ATTRIBUTES."""
    sections: dict[str, _Lines] = {}
    current: _Lines = {}  # whatever stands above the first section is a remark
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("**") and (title := line[2:].strip().lower()) in _SECTIONS:
            current = sections.setdefault(title, {})
        elif line:
            current[number] = line
    for title in ("attributes", "examples"):
        if title not in sections:
            raise InputError(f"{source} has no **{title.upper()} section. An .isf table needs one.")
    if late := sections.get("end"):
        raise InputError(f"{source}, line {min(late)} comes after **END. Move it up, or remove it.")
    return sections


def _values(line: str, count: int) -> list[str]:
    """Tabs, commas or blanks stand between values, and a comma may end the line."""
    if count == 1:
        return [line]
    values = line.split("\t")
    if len(values) != count or all(value.rstrip().endswith(",") for value in values[:-1]):
        values = line.removesuffix(",").split(",") if "," in line else line.split()
    return [value.strip() for value in values]


def parse_isf(text: str, source: str) -> Table:
    """The cases of an .isf file, with its declarations."""
    sections = _sections(text, source)
    declared = _declarations(sections["attributes"], sections.get("preferences", {}), source)
    if not declared:
        raise InputError(f"{source} declares no attributes. List them under **ATTRIBUTES.")
    if not sections["examples"]:
        raise NoRowsError(source)
    count = len(declared)
    rows = [TextRow(number, _values(line, count)) for number, line in sections["examples"].items()]
    table = Body(source, dict(enumerate(declared)), count, count, rows[0].line).table(rows)
    if "end" not in sections and not text.endswith("\n"):
        table = with_cut_marked(table, table.columns[-1])
    return with_declarations(table, declared)


def format_isf(frame: pd.DataFrame, declared: dict[str, Declaration]) -> str:
    """A frame as an .isf file. A column without a declaration is a condition without a preference."""
    table = Table.from_frame(frame, "the table")
    declared = {name: declared.get(name, Declaration()) for name in table.columns}
    columns = [[cell or "?" for cell in table.text(name)] for name in declared]
    for name, cells in zip(declared, columns, strict=True):
        _check_writable(name, declared[name].levels, cells)
    lines = ["**ATTRIBUTES", *(_attribute_line(table, name, each) for name, each in declared.items())]
    lines += [f"decision: {name}" for name, each in declared.items() if each.role == "decision"]
    lines += ["", "**PREFERENCES", *(f"{name}: {each.preference}" for name, each in declared.items())]
    lines += ["", "**EXAMPLES", *map("\t".join, zip(*columns, strict=True)), "", "**END", ""]
    text = "\n".join(lines)
    replace(table, errors=parse_isf(text, table.source).errors).unbroken()
    return text


def _attribute_line(table: Table, name: str, declaration: Declaration) -> str:
    if declaration.levels:
        kind = f"[{', '.join(declaration.levels)}]"
    else:
        kind = "(nominal)" if table.numbers_and_faults(name)[1] else "(continuous)"
    sign = "-" if declaration.role in ("id", "ignored") else "+"
    return f"{sign} {name}: {kind}" + (", description" if declaration.role == "id" else "")


def _check_writable(name: str, levels: tuple[str, ...], cells: list[str]) -> None:
    """The format has no quotes, so some text has no spelling in it."""
    unfit = [text for text in (*levels, *set(cells)) if re.search(r"[\t\n\r]|^\*\*|,$", text)]
    unfit += [level for level in levels if re.search(r"[,\[\]]|^\??$|^\s|\s$", level)]
    if not name or re.search(r"[\n\r]", name):
        unfit.insert(0, name)
    if unfit:
        raise InputError(
            f"An .isf file can't carry {shown(unfit[0])} (column {shown(name)}): it has no way to write an "
            "empty name, tabs, line breaks, a leading ** or a final comma, nor commas, square brackets or a "
            "lone ? in a list of values. Rename it, or write the table as CSV."
        )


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
