"""A first recipe for some recordings, written as commented TOML."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

import tomlkit
from pydantic import BaseModel, ValidationError
from tomlkit.items import Table as TomlTable

from features.errors import InputError
from features.recordings.clocks import is_dated
from features.recordings.cycles import find_cycles, names_in_sheet, read_sheet
from features.recordings.drafting.columns import STEP_WORDS, FoundColumn
from features.recordings.drafting.survey import RecipeKeys, RecordingSurvey, Wishes
from features.recordings.files import ID_NAME, data_files, find_recordings, path_columns
from features.recordings.formats.reading import file_date
from features.recordings.long_log import FILE
from features.recordings.presets import PRESETS, identifier
from features.recordings.recipe import BLANK, Code, Layout, Recipe, require_known, split_pattern
from features.tables import ReadOptions, Table, fold
from features.tables.names import IdIndex, did_you_mean
from features.tables.opening import DEFAULTS
from features.tables.units import split_unit

_STAMP = "recorded_at"
_LONG = 512  # samples, well above what any feature of a preset needs
_SYNONYMS = {"vibration": "vib", "aerms": "ae_rms", "ae_raw": "ae", "spindle_power": "power"}
# The keys of a recipe that are written as tables of their own, each with its heading.
_SECTIONS = {
    "channels": "kind: signal, counter, setpoint, phase or time. Only a signal can be dead or saturated.\n"
    "rate in Hz. column: where it is in the file. samples: the length of a short cycle.",
    "phases": 'One of: curve = "power"; windows = {fine = [4, 6]}; channel = "step", codes = {fine = [2, 3]}.',
    "constants": "For formulas, and for a setting that a cycle doesn't bring.",
    "units": "Of settings and formulas.",
    "features": 'Your own, as in: chatter = {channel = "vib", statistic = "band_power", band = [600, 900]}',
    "formulas": 'Over features, settings and constants, as in: crest = "vib_max / vib_std"',
}


def draft_recipe(source: Path, root: Path, *, options: ReadOptions = DEFAULTS, **said: Any) -> TomlTable:
    """The `[recordings]` table for a folder or a file, in a study at `root`. What is unknown is "?".

    The further keywords are the fields of `Wishes`.
    """
    wishes = Wishes(**{key: value for key, value in said.items() if value})
    for preset in wishes.presets:
        require_known("--preset", "preset", preset, PRESETS)
    if wishes.layout:
        require_known("--layout", "layout", wishes.layout, get_args(Layout))
    keys = _Draft(source, root, wishes, options).keys
    table = commented_table({key: keys.get(key) or None for key in remarks_of(Recipe)}, remarks_of(Recipe))
    for key, heading in _SECTIONS.items():
        table[key] = commented_table(keys.get(key, {}), heading=heading)
    return table


class _Draft:
    """Gathers the `keys` of a recipe, step by step."""

    def __init__(self, source: Path, root: Path, wishes: Wishes, options: ReadOptions) -> None:
        self.source, self.root, self.wishes, self.options = source, root, wishes, options
        sheet_path = Path(wishes.sheet) if wishes.sheet else None
        if sheet_path and not sheet_path.exists() and (source / sheet_path).exists():
            sheet_path = source / sheet_path  # named by its place in the folder of recordings
        self.sheet = read_sheet(sheet_path, wishes.sheet_columns, options) if sheet_path else None
        files = data_files(source) if source.is_dir() else [source]
        files = [path for path in files if not sheet_path or path.resolve() != sheet_path.resolve()]
        if not files:
            raise InputError(f"{source} holds no recordings: delimited text, Parquet, Excel, TDMS or LVM.")
        self.survey = RecordingSurvey(files, self.sheet, wishes, options)
        self.keys = self.survey.keys | _channels(self.survey, wishes)
        recipe = self._add_paths()
        self._add_stamp(recipe)
        if sheet_path and self.sheet:
            self._add_sheet(recipe, sheet_path, self.sheet)
        self._add_settings(recipe)
        self._checked(self.keys)

    def _checked(self, keys: RecipeKeys) -> Recipe:
        try:
            return Recipe.model_validate({key: value for key, value in keys.items() if value})
        except ValidationError as error:
            fault = error.errors()[0]
            place, why = ".".join(map(str, fault["loc"][:3])), fault["msg"].removeprefix("Value error, ")
            why = f"{place}: {why}" if place else why
            raise InputError(f"No recipe can be written for {self.source}: {why}.") from None

    def _stored(self, path: Path) -> str:
        """Relative if it lies inside the study, so that the study can be moved either way."""
        path, root = path.resolve(), self.root.resolve()
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def _add_paths(self) -> Recipe:
        """Add the columns that folders and file names give. That is enough of a recipe to find the cycles."""
        files, pattern, folders = list(self.survey.heads), self.wishes.name_pattern, self._folder_columns()
        self.keys |= {"paths": [self._stored(self.source)], "folder_columns": folders}
        self.keys["name_pattern"] = pattern
        recipe, fields = self._checked(self.keys | {"presets": ["general"]}), split_pattern(pattern)[1]
        if fields and not any(fields[0] in path_columns(recipe, path) for path in files):
            raise InputError(f"The name pattern {pattern} fits no file, such as {files[0].name}.")
        known = [FILE, *folders, *fields, *(column.name for column in self.survey.columns)]
        for name in set(recipe.cycle_key) - {BLANK}:
            require_known("--cycle-key", "column", name, known)
        return recipe

    def _folder_columns(self) -> list[str]:
        """Folders that are named like the classes of a decision are that decision, unless the sheet has it."""
        nests = [path.relative_to(self.source).parent.parts[::-1] for path in self.survey.heads]
        levels = [set(map(fold, names)) for names in zip(*nests, strict=False)]  # the innermost first
        columns = [f"folder_{len(levels) - up}" if up else "folder" for up in range(len(levels))]
        for (up, names), (decision, classes) in product(enumerate(levels), self.wishes.classes.items()):
            if names <= set(map(fold, classes)) and not (self.sheet and self.sheet.find(decision)):
                columns[up] = decision
        if self.wishes.folder_column:
            columns[:1] = [self.wishes.folder_column]
        return columns[::-1]

    def _add_stamp(self, recipe: Recipe) -> None:
        """The cycles get a time stamp if the recordings have a date, or a clock that runs on."""
        is_free = _STAMP not in recipe.own_columns() and not (self.sheet and self.sheet.find(_STAMP))
        dates = (file_date(path, recipe, self.options) for path in list(self.survey.heads)[:3])
        if is_free and recipe.layout != "file-per-sensor":
            self.keys["stamp"] = _STAMP if self.survey.clock_runs_on or any(map(is_dated, dates)) else None

    def _add_sheet(self, recipe: Recipe, path: Path, sheet: Table) -> None:
        given = [self.wishes.sheet_id] if isinstance(self.wishes.sheet_id, str) else self.wishes.sheet_id
        ids = list(map(sheet.require, given)) or self._likely_ids(recipe, path, sheet)
        self.keys |= {"sheet": self._stored(path), "sheet_id": ids[0] if len(ids) == 1 else ids}
        self.keys["sheet_columns"] = [] if sheet.has_header else sheet.columns

    def _likely_ids(self, recipe: Recipe, path: Path, sheet: Table) -> list[str]:
        """The sheet's columns that name the most cycles; none for a join by row order; or a blank."""
        if BLANK in recipe.cycle_key:
            return [BLANK]
        if recipe.cycle_key and all(map(sheet.find, recipe.cycle_key)):
            return recipe.cycle_key
        files = find_recordings(recipe, [self.source], path, self.options)
        cycles = [cycle.emptied() for cycle in find_cycles(recipe, files, self.options)]

        def matches(column: str) -> int:
            index = IdIndex(sheet.text(column))
            found = (index.rows(*names_in_sheet(cycle, [column], recipe)) for cycle in cycles)
            return len({rows[0] for rows in found if len(rows) == 1})

        # Small whole numbers in a column of measurements would match numbered cycles by chance.
        distinct = {column for column in sheet.columns if len(set(sheet.text(column))) > 0.9 * len(sheet)}
        likely = [column for column in sheet.columns if column in distinct or ID_NAME.fullmatch(fold(column))]
        best = max(likely, key=matches, default=None)
        if best and matches(best) >= min(len(cycles), len(sheet)) / 2:
            return [best]
        return [] if recipe.layout == "file-per-sensor" else [BLANK]

    def _add_settings(self, recipe: Recipe) -> None:
        """Add the presets, and the settings and constants with those that the presets need."""
        sheet, wishes, own = self.sheet, self.wishes, recipe.own_columns()
        settings, constants = list(wishes.settings), dict[str, Any](wishes.constants)

        def given(name: str) -> bool:
            return name in own or name in recipe.cycle_key or bool(sheet and sheet.find(name))

        for name in settings:
            if not given(name) and name not in constants:
                hint = did_you_mean(name, [*own, *(sheet.columns if sheet else [])]) or "."
                advice = "" if sheet else " If a sheet has it, name that with --sheet FILE."
                raise InputError(f"--setting: no column {name!r}{hint}{advice}")
        for preset in (PRESETS[name] for name in wishes.presets):
            settings += [*preset.settings, *filter(given, preset.constants)]
            needed = [*preset.settings, *preset.constants]
            constants |= {name: BLANK for name in needed if not given(name) and name not in constants}
        units = dict(recipe.units)
        for name in settings:
            if sheet and (column := sheet.find(name)):
                units[name] = sheet.units.get(column) or split_unit(column)[1]
        units |= {name: unit for name, unit in wishes.units.items() if name in settings or name in constants}
        self.keys["units"] = {name: unit for name, unit in units.items() if unit}
        self.keys["settings"] = list(dict.fromkeys(settings))
        self.keys |= {"presets": wishes.presets, "constants": constants}


def _channels(survey: RecordingSurvey, wishes: Wishes) -> RecipeKeys:
    """The keys `channels`, `phases` and `left_out`."""
    roles = [role for preset in wishes.presets for role in PRESETS[preset].channels]
    named = _named(_chosen(survey, wishes.channels), roles)
    named |= {role: FoundColumn(role, BLANK) for role in roles if role not in named}
    named |= {role: replace(named[role], kind="signal", codes=[]) for role in roles}
    spellings = {fold(str(each)): name for name, c in named.items() for each in (c.source, c.name, name)}
    for given in wishes.rates:
        if given and fold(given) not in spellings:
            require_known("--rate", "channel", given, named)
    left_out = survey.keys["left_out"]
    for given in wishes.ignored:
        if fold(given) in spellings:
            named.pop(spellings[fold(given)], None)
            left_out[given] = "as you asked"
    phases = _phases(named, "power-curve" in wishes.presets)
    unused = [name for name, column in named.items() if column.codes and name != phases.get("channel")]
    left_out |= {named.pop(name).name: "steps, but the phases come from elsewhere" for name in unused}
    if all(column.kind == "phase" or column.source == BLANK for column in named.values()):
        raise InputError(f"{min(survey.heads)} has no column of numbers to take as a signal.")
    rates = {spellings.get(fold(given), ""): value for given, value in wishes.rates.items()}
    units = {spellings.get(fold(given)): value for given, value in wishes.units.items()}
    specs = {}
    for name, column in named.items():
        rate: Any = rates.get(name, rates.get("", float(f"{column.rate:.6g}") if column.rate else BLANK))
        spec = {
            "kind": column.kind,
            "column": None if column.source == name else column.source,
            "rate": int(rate) if rate != BLANK and rate % 1 == 0 else rate,
            "unit": units.get(name, column.unit) or None,
            "samples": column.samples if column.samples and column.samples < _LONG else None,
        }
        specs[name] = {key: value for key, value in spec.items() if value is not None}
    return {"channels": specs, "phases": phases, "left_out": left_out}


def _chosen(survey: RecordingSurvey, channels: Sequence[str]) -> list[FoundColumn]:
    """The columns that the user named, as NAME or NAME=COLUMN, or new names for all of them in order."""
    if not channels or survey.keys.get("column_count"):
        return survey.channels
    numeric = [column for column in survey.channels if not column.is_text]
    known = {fold(str(each)): column for column in survey.channels for each in (column.name, column.source)}
    times = {fold(column.name) for column in survey.columns if column.kind == "time"}
    pairs = [(name, column or name) for name, _, column in (each.partition("=") for each in channels)]
    pairs = [(name, column) for name, column in pairs if fold(column) not in times]
    if len(pairs) == len(numeric) and not any(fold(column) in known for _, column in pairs):
        pairs = [(name, column.name) for (name, _), column in zip(pairs, numeric, strict=True)]
    for _, column in pairs:
        if fold(column) not in known:
            require_known("--channels", "column", column, [each.name for each in numeric])
    chosen = [replace(known[fold(column)], name=name) for name, column in pairs]
    sources = {column.source for column in chosen}
    return chosen + [column for column in survey.channels if column.is_text and column.source not in sources]


def _named(columns: list[FoundColumn], roles: list[str]) -> dict[str, FoundColumn]:
    """The columns by channel name, which is a preset's own where a column plainly is that channel."""
    measured = [column for column in columns if column.kind != "phase"]
    spelt = {fold(role): role for role in roles} | {"phase": "phase"}
    named: dict[str, FoundColumn] = {}
    for column in columns:
        name = identifier(column.name)
        name = spelt.get(_SYNONYMS.get(fold(name), fold(name)), name)
        if len(roles) == len(measured) == 1 and column is measured[0]:
            name = roles[0]
        named[f"{name}_{len(named) + 1}" if name in named else name] = column
    return named


def _phases(named: dict[str, FoundColumn], needs_sparkout: bool) -> RecipeKeys:
    """Where the phases come from: the likeliest column of steps that suits, or else perhaps the power curve."""
    suited = {}
    for name, column in named.items():
        codes: dict[str, list[Code]] = {}
        for code in column.codes:
            phase = identifier(fold(code)) if isinstance(code, str) else f"{fold(name)}{code}"
            codes.setdefault(phase.replace("spark_out", "sparkout").replace("-", "_minus"), []).append(code)
        if codes and (not needs_sparkout or {"fine", "sparkout"} <= set(codes)):
            suited[name] = {phase: each[0] if len(each) == 1 else each for phase, each in codes.items()}
    if not suited:
        return {"curve": "power"} if needs_sparkout and "power" in named else {}
    best = max(
        suited, key=lambda name: (name == "phase", bool(named[name].words & STEP_WORDS), named[name].is_text)
    )
    return {"channel": best, "codes": suited[best]}


def remarks_of(section: type[BaseModel]) -> dict[str, str]:
    """The remarks that the keys of a section of study.toml have."""
    return {key: field.description for key, field in section.model_fields.items() if field.description}


def commented_table(
    values: Mapping[str, Any], remarks: Mapping[str, str] = {}, heading: str = ""
) -> TomlTable:
    """A table of study.toml under some lines of comment, with a remark after each key that has one."""
    table = tomlkit.table()
    for line in heading.splitlines():
        table.add(tomlkit.comment(line))
    for key, value in values.items():
        if value is not None:
            table[key] = item = tomlkit.inline_table() if isinstance(value, dict) else tomlkit.item(value)
            if isinstance(value, dict):
                item.update(value)
            if remarks.get(key):
                item.comment(remarks[key])
    return table
