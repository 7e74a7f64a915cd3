"""A first reading of a new study's data, and what it suggests: the sheet, the decision, what is measured later."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tomlkit.items import Table as TomlTable

from features.recordings import CYCLE, Recipe, describe
from features.recordings.cycles import read_sheet
from features.recordings.drafting.draft import draft_recipe
from features.recordings.files import family
from features.recordings.recipe import BLANK
from features.signals.statistics import SHAPE
from features.tables import TABLE_SUFFIXES, Table, TablePath, fold, is_parquet_folder, read_table
from knowledge.base.errors import InputError
from knowledge.data.labels import distinct_labels
from knowledge.workflows.create.plan import DecisionPlan, Fields, Plan
from knowledge.workflows.create.survey import spaced

_SHEET_WORDS = re.compile(r"sheet|label|measur|result|profile|quality|inspect|meta", re.IGNORECASE)
_MOST_SHEETS = 8
_MOST_CLASSES = 10
_SAMPLES_IN_A_CYCLE = 16
# The usual names of classes, from worst to best.
_GRADES = (
    r"scrap|ausschuss|severe|heavy|broken",
    r"bad|fail(ed|ure)?|n\.?ok|not ok|ng|n\.?i\.?o\.?|reject(ed)?|defect(ive)?|faulty?|abnormal|anomal(y|ous)|worn"
    r"|burn(t|ed)|schlecht|불량|不良品?|不合格",
    r"medium|moderate|rework|nacharbeit|mittel",
    r"slight|light|minor|marginal|warning|leicht",
    r"good|ok(ay)?|pass(ed)?|i\.?o\.?|accept(ed)?|normal|none|unworn|sharp|healthy|gut|양품|良品|合格",
)
_YES, _NO = {"1", "true", "yes", "y", "ja"}, {"0", "false", "no", "n", "nein"}
_FAULT_NAME = re.compile(r"\b(burn|crack|fehler)$")
_DECISION_NAME = re.compile(r"\b(result|label|class|quality|grade|outcome|pass ?or ?fail|ergebnis|qualität)$")
_MEASURED_NAME = re.compile(
    r"((measured|final|part|surface) )?"
    r"(r[azq]|roughness|rauheit|dia|diameter|durchmesser|roundness|runout|waviness|deviation)( error| um| mm)?"
)
_PER_NAME = re.compile(
    r"(machine|maschine|mou?ld|cavity|article|artikel)( ?(id|no|nr|number|nummer|code|name))?|part number"
)


class DataPreview(NamedTuple):
    """A plan's data. Of recordings, the table has the ids and the sheet's columns, but no features yet."""

    plan: Plan
    table: Table
    recipe: Recipe | None = None
    recipe_text: TomlTable | None = None


def preview(plan: Plan, folder: Path) -> DataPreview:
    """Read a plan's data. Recordings that lack a column which it names get the sheet in or beside them."""
    data = plan.data
    if not data.exists():
        raise InputError(f"{data} does not exist. Check the path.")
    is_folder = isinstance(data, Path) and data.is_dir() and not is_parquet_folder(data)
    if not is_folder and plan.recordings is None:
        return DataPreview(plan, read_table(data, plan.options))
    try:
        return _recordings(plan, folder)
    except InputError:
        if found := _with_sheet(plan, folder):
            return found
        raise


def _recordings(plan: Plan, folder: Path) -> DataPreview:
    """The data as recordings. `InputError` if they lack a column that the plan names."""
    if not isinstance(data := plan.data, Path):
        raise InputError(f"{data}: a database must have a row for each cycle. Export recordings as files.")
    classes = {name: each.classes for name, each in plan.decisions.items() if not each.cut_from}
    said: Fields = {"settings": plan.having("setting"), "ignored": plan.having("ignored")}
    said |= {"units": plan.units, "classes": classes} | (plan.recordings or {})
    said["presets"] = list(dict.fromkeys([*(said.get("presets") or ["general"]), SHAPE]))
    drafted = draft_recipe(data, folder, options=plan.options, **said)
    recipe = Recipe.model_validate(drafted.unwrap())
    table = describe(recipe, folder, plan.options)
    time = None if recipe.why_unused(plan.time or "") == "time" else plan.time
    for name in filter(None, [*plan.outcomes, *plan.group, *plan.per, plan.life, time]):
        if not table.find(name) and not recipe.sheet and set(table.columns) <= {CYCLE, recipe.stamp}:
            raise InputError(
                f"{plan.data}: the recordings have no column `{name}`. Name the file that has it with "
                "--sheet FILE, and its columns with --sheet-columns A,B,… if it has no header."
            )
        if not table.find(name) and recipe.sheet_columns and not said.get("sheet_columns"):
            raise InputError(
                f"{table.source} has no header, so no column `{name}`. Name its {len(recipe.sheet_columns)} "
                "columns with --sheet-columns A,B,…"
            )
        table.require(name)
    return DataPreview(plan, table, recipe, drafted)


def propose(plan: Plan, folder: Path) -> tuple[Plan, Table]:
    """A plan for data of which the user has not said what to judge, and the columns to choose from."""
    if isinstance(plan.data, Path) and plan.data.is_file() and not plan.recordings:
        table = preview(plan, folder).table
        if not is_long_log(table):
            return proposal_for(plan, table), table
        plan = replace(plan, recordings={"cycle_key": [table.find("cycle")]})
    seen = _with_sheet(plan, folder) or preview(plan, folder)
    return proposal_for(seen.plan, seen.table), seen.table


def is_long_log(table: Table) -> bool:
    """Whether a table has many rows for each cycle, which are then the samples of its recording."""
    cells = table.text("cycle") if table.find("cycle") else np.empty(0)
    return bool(1 < np.count_nonzero(cells[1:] != cells[:-1]) < len(cells) / _SAMPLES_IN_A_CYCLE)


def proposal_for(plan: Plan, table: Table) -> Plan:
    """With what a table suggests. A decision whose order only the user can know has no classes."""
    taken = {table.find(name) for name in (*plan.roles, *plan.group, *plan.per, plan.life or "") if name}
    labels = {name: distinct_labels(table.text(name)) for name in table.columns if name not in taken}
    labels = {name: found for name, found in labels.items() if len(found) > 1 and name not in table.declared}
    decisions: dict[str, DecisionPlan] = {}
    # Of two columns that say the same, the sheet's has the better name.
    for name, found in sorted(labels.items(), key=lambda each: each[0].startswith("folder")):
        classes = _worst_to_best(spaced(name), found) if len(found) <= _MOST_CLASSES else ()
        if classes and not any((table.text(name) == table.text(other)).all() for other in decisions):
            decisions[name] = DecisionPlan(classes)
    others = {name: spaced(name) for name in labels if name not in decisions}
    named = [name for name, words in others.items() if _DECISION_NAME.search(words)]
    unclear = [name for name in named if len(labels[name]) <= _MOST_CLASSES]
    measured = unclear + [name for name, words in others.items() if _MEASURED_NAME.fullmatch(words)]
    per = [name for name, words in others.items() if _PER_NAME.fullmatch(words)]
    return replace(
        plan,
        decisions=decisions or {name: DecisionPlan() for name in unclear},
        roles=dict.fromkeys(measured, "measured") | plan.roles,  # type: ignore[arg-type]
        per=plan.per or tuple(name for name in per if 20 * len(labels[name]) <= len(table)),
    )


def _worst_to_best(name: str, labels: list[str]) -> tuple[str, ...]:
    """A column's classes in order, if their names or its own say which are good."""
    if len(labels) == 2:
        no, yes = sorted(labels, key=lambda label: fold(label) in _YES)
        last = name.rpartition(" ")[2]
        if fold(no) in _NO and fold(yes) in _YES:
            if re.fullmatch(_GRADES[-1], name.removeprefix("is ").removeprefix("part ")):
                return no, yes
            is_fault = re.fullmatch("|".join(_GRADES[:2]), last) or _FAULT_NAME.search(name)
            return (yes, no) if is_fault and "pass" not in name else ()
    ranks = range(len(_GRADES))
    grades = {rank: label for label in labels for rank in ranks if re.fullmatch(_GRADES[rank], fold(label))}
    is_ordered = len(grades) == len(labels) and len(_GRADES) - 1 in grades
    return tuple(grades[grade] for grade in sorted(grades)) if is_ordered else ()


def _with_sheet(plan: Plan, folder: Path) -> DataPreview | None:
    """The recordings with a sheet that is found in or beside them."""
    given = plan.recordings or {}
    if isinstance(plan.data, Path) and "sheet" not in given and not is_parquet_folder(plan.data):
        for sheet in likely_sheets(plan.data)[:3]:
            with suppress(InputError):
                seen = _recordings(replace(plan, recordings=given | {"sheet": sheet}), folder)
                if seen.recipe and _is_their_sheet(sheet, plan, seen.recipe, seen.table):
                    return seen
    return None


def _is_their_sheet(path: Path, plan: Plan, recipe: Recipe, joined: Table) -> bool:
    """Whether a table belongs to the recordings. That both are numbered from 1 shows little: any table may be."""
    is_named = bool(_SHEET_WORDS.search(path.stem))
    if is_named or recipe.sheet_id in (None, BLANK):
        return is_named and recipe.sheet_id != BLANK
    sheet = read_sheet(path, recipe.sheet_columns, plan.options)
    if not any((sheet.numbers_and_faults(column)[0] == 1).any() for column in recipe.sheet_ids()):
        return True
    paired = int(np.count_nonzero(joined.lines))
    judges = bool(plan.outcomes or proposal_for(plan, joined).decisions)
    return paired == len(sheet) == len(joined) or (judges and 2 * paired >= len(sheet))


def free_name(folder: Path) -> Path:
    """The name itself, or with `-2` and so on: a folder that is there may hold someone's work."""
    names = (Path(f"{folder}-{number}") if number > 1 else folder for number in count(1))
    return next(name for name in names if not name.exists())


def free_folder(data: TablePath) -> Path:
    """A free name for a study of some data: in the current folder, unless that is one of the data's own."""
    data = data.resolve() if isinstance(data, Path) else data
    parent = data.parent if isinstance(data, Path) and Path.cwd().is_relative_to(data) else Path()
    return free_name(parent / f"{Path(data.name.removesuffix('.gz')).stem}-study")


def likely_sheets(recordings: Path) -> list[Path]:
    """The tables in or beside the recordings that may say what was measured, the likeliest first.

    Recordings are named alike but for their numbers, so a sheet is a file whose name stands alone.
    """
    found = []
    for folder in (recordings, recordings.resolve().parent):
        files = [path for path in sorted(folder.glob("[!.~]*")) if path.suffix.lower() in TABLE_SUFFIXES]
        tables = [path for path in files if path.is_file() and path != recordings.resolve()]
        shapes = Counter(map(family, tables))
        found += [path for path in tables if shapes[family(path)] == 1]
    return sorted(found, key=lambda path: not _SHEET_WORDS.search(path.stem))[:_MOST_SHEETS]
