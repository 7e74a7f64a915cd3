"""What a new study would be, from its data alone: the decision, the sheet, and what is measured afterwards."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from features.recordings.files import family
from features.recordings.specs import BLANK
from features.tables import TABLE_SUFFIXES, Table, TablePath, fold
from knowledge.base.errors import InputError
from knowledge.data.labels import distinct_labels
from knowledge.workflows.create.create import preview
from knowledge.workflows.create.plan import DecisionPlan, Plan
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


@dataclass(frozen=True)
class Proposal:
    """A plan for data of which the user has not said what to judge."""

    plan: Plan
    table: Table
    """The columns to choose from."""
    unclear: list[str]
    """The columns that look like a decision, and whose classes only the user can put in order."""


def propose(plan: Plan, folder: Path) -> Proposal:
    """Fill in what the data suggests. If nothing looks like a decision, the plan has none."""
    return proposal_for(*_with_recordings(plan, folder))


def proposal_for(plan: Plan, table: Table) -> Proposal:
    """As `propose`, for data that is read already."""
    taken = {table.find(name) for name in (*plan.roles, *plan.group, *plan.per, plan.life or "") if name}
    labels = {name: distinct_labels(table.text(name)) for name in table.columns if name not in taken}
    labels = {name: found for name, found in labels.items() if len(found) > 1 and name not in table.declared}
    decisions: dict[str, DecisionPlan] = {}
    for name, found in labels.items():
        classes = _worst_to_best(spaced(name), found) if len(found) <= _MOST_CLASSES else ()
        if classes and not any((table.text(name) == table.text(other)).all() for other in decisions):
            decisions[name] = DecisionPlan(classes)
    others = {name: spaced(name) for name in labels if name not in decisions}
    named = [name for name, words in others.items() if _DECISION_NAME.search(words)]
    unclear = [name for name in named if len(labels[name]) <= _MOST_CLASSES]
    measured = unclear + [name for name, words in others.items() if _MEASURED_NAME.fullmatch(words)]
    per = [name for name, words in others.items() if _PER_NAME.fullmatch(words)]
    plan = replace(
        plan,
        decisions=decisions,
        roles=dict.fromkeys(measured, "measured") | plan.roles,  # type: ignore[arg-type]
        per=plan.per or tuple(name for name in per if 20 * len(labels[name]) <= len(table)),
    )
    return Proposal(plan, table, [] if decisions else unclear)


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
    grades = {
        grade: label
        for label in labels
        for grade, names in enumerate(_GRADES)
        if re.fullmatch(names, fold(label))
    }
    is_ordered = len(grades) == len(labels) and len(_GRADES) - 1 in grades
    return tuple(grades[grade] for grade in sorted(grades)) if is_ordered else ()


def _with_recordings(plan: Plan, folder: Path) -> tuple[Plan, Table]:
    """The plan with the key of a long log and the sheet that names its cycles; and the columns to choose from."""
    data, given = plan.data, plan.recordings or {}
    if not isinstance(data, Path) or given.get("sheet"):
        return plan, preview(plan, folder)[0]
    if not data.is_dir() and not given:
        table = preview(plan, folder)[0]
        key = table.find("cycle")
        cells = table.text(key) if key else np.empty(0)
        if not key or not 1 < np.count_nonzero(cells[1:] != cells[:-1]) < len(cells) / _SAMPLES_IN_A_CYCLE:
            return plan, table
        plan = replace(plan, recordings={"cycle_key": [key]})
    for sheet in likely_sheets(data)[:3]:
        tried = replace(plan, recordings=(plan.recordings or {}) | {"sheet": sheet})
        with suppress(InputError):
            table, recipe, _ = preview(tried, folder)
            if recipe and recipe.sheet_id != BLANK and (recipe.sheet_id or _SHEET_WORDS.search(sheet.stem)):
                return tried, table
    return plan, preview(plan, folder)[0]


def free_folder(data: TablePath) -> Path:
    """A free name for a study of some data: in the current folder, unless that is one of the data's own."""
    parent = Path()
    if isinstance(data, Path):
        data = data.resolve()
        parent = data.parent if Path.cwd().is_relative_to(data) else parent
    stem = Path(data.name.removesuffix(".gz")).stem
    folder, numbers = parent / f"{stem}-study", count(2)
    while folder.exists():
        folder = parent / f"{stem}-study-{next(numbers)}"
    return folder


def likely_sheets(recordings: Path) -> list[Path]:
    """The tables in or beside the recordings that may say what was measured, the likeliest first.

    Recordings are named alike but for their numbers, so a sheet is a file whose name stands alone.
    """
    found = []
    for folder in (recordings, recordings.resolve().parent):
        tables = [
            path
            for path in sorted(folder.glob("[!.~]*"))
            if path.suffix.lower() in TABLE_SUFFIXES and path.is_file() and path != recordings.resolve()
        ]
        shapes = Counter(map(family, tables))
        found += [path for path in tables if shapes[family(path)] == 1]
    return sorted(found, key=lambda path: not _SHEET_WORDS.search(path.stem))[:_MOST_SHEETS]
