"""From a table as it was read to the columns that a study uses, each checked and of its declared type."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from drsa_expert.attributes import UNSEEN
from features.lives.usual import RUN_IN
from features.recordings import Baseline
from features.tables import Table, did_you_mean
from features.tables.units import is_unit, split_unit
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.wording import some
from knowledge.data.attributes import quantity_values
from knowledge.data.cases import Cases, CasesFacts, originals
from knowledge.data.labels import distinct_labels, label_codes
from knowledge.data.lives import life_feature_values
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Column


def number_columns(settings: Settings) -> set[str]:
    """The columns that are read as numbers."""
    return {
        *(name for name, column in settings.inputs.items() if not column.is_text),
        *(decision.column for decision in settings.decisions.values() if decision.limits),
        *settings.targets,
    }


def typed_addition(table: Table, settings: Settings) -> pd.DataFrame:
    """An addition may lack its time, group and outcomes, or bring only measurements of known cycles."""
    if settings.id_column and not any(table.find(name) for name in settings.inputs):
        return typed(table, settings, {*settings.inputs, *settings.data.bookkeeping, *settings.outcomes})
    may_lack = {*settings.outcomes, *settings.data.group, settings.data.time or ""}
    return typed(table, settings, may_lack - {*settings.inputs, *settings.data.per, settings.data.life or ""})


def typed(table: Table, settings: Settings, may_lack: Iterable[str] = ()) -> pd.DataFrame:
    """The study's columns of a table's readable rows, indexed by cycle id where the study has ids."""
    numbers = number_columns(settings)
    required = [*settings.inputs, *settings.data.bookkeeping, *settings.outcomes]
    measured = [name for name, column in settings.columns.items() if column.role == "measured"]
    optional = (set(measured) - set(required)) | set(may_lack)
    columns = {}
    for name in dict.fromkeys([*required, *measured]):
        if name in optional and not table.find(name):
            cells = np.full(len(table), np.nan if name in numbers else "")
        else:
            found = matching_column(table, name, settings)
            cells = table.numbers(found) if name in numbers else _text(table, found, name, settings)
        columns[name] = cells if name in numbers else pd.array(cells, dtype="str")
    frame = pd.DataFrame(columns)
    if settings.id_column:
        frame.index = pd.Index(table.text(settings.id_column), dtype=str)
        if len(lacking := np.flatnonzero(frame.index == "")):
            place = table.place(int(lacking[0]), table.require(settings.id_column))
            raise InputError(f"{place}: the cycle has no id. Give it one.")
    return frame.iloc[np.delete(np.arange(len(table)), list(table.errors))] if table.errors else frame


def matching_column(table: Table, name: str, settings: Settings) -> str:
    """The table's name for a column of the study. A number in another unit would mean something else."""
    found, in_name = table.require(name), split_unit(name)[1]
    if found != name and (found in settings.columns or found in settings.inputs):
        raise InputError(f"{table.source} has no column `{name}`; its `{found}` is another of the study's")
    table.require_unit(found, settings.unit(name) or (in_name if is_unit(in_name) else ""), name)
    return found


def stated_units(table: Table, names: Iterable[str]) -> dict[str, str]:
    """For each of the names that a table has a column for, the unit that it states, or ""."""
    return {name: table.stated_unit(column, name) for name in names if (column := table.find(name))}


def with_stated_units(settings: Settings, tables: Iterable[Table]) -> Settings:
    """Where study.toml gives a measured size no unit, it has that of the first of the tables that holds it."""
    columns, numbers, unread = dict(settings.columns), number_columns(settings), iter(tables)
    lacking = {name for name in settings.outcomes if name in numbers and not settings.unit(name)}
    while lacking and (table := next(unread, None)) is not None:
        for name, unit in stated_units(table, sorted(lacking)).items():
            lacking.remove(name)
            if unit:
                columns[name] = columns.get(name, Column(role="measured")).model_copy(update={"unit": unit})
    return settings.model_copy(update={"columns": columns})


def bracketed_unit(name: str) -> str:
    """The `N` of `Fn [N]`."""
    return name[name.rindex("[") + 1 : -1].strip() if name.endswith("]") and "[" in name else ""


def blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Which cells of a typed frame are missing, with the rows counted from 0."""
    return (frame.isna() | (frame == "")).reset_index(drop=True)


def as_cases(
    frame: pd.DataFrame, settings: Settings, baseline: Baseline | None, *, once: bool = False
) -> Cases:
    """A typed frame as learning cycles, with the life features and named quantities worked out.

    With `once`, rows without an id that are copies of an earlier one are left out.
    """
    names = frame.index if settings.id_column else range(1, len(frame) + 1)
    levels = {name: _levels(frame, name, settings) for name, each in settings.inputs.items() if each.is_text}
    frame = frame.reset_index(drop=True)
    ids = np.array([str(cycle) for cycle in names], dtype=object)
    cases = Cases(ids, frame, CasesFacts(levels=levels, baseline=baseline))
    if once and not settings.id_column:
        inputs, corrected = list(settings.inputs), [each.cycle for each in settings.corrections]
        is_original = originals(frame[inputs], frame.drop(columns=inputs)) == np.arange(len(frame))
        cases = cases.take(np.flatnonzero(is_original | np.isin(ids, corrected)))
        ids, frame = cases.ids, cases.frame
    _check_bookkeeping(cases, settings)
    for name in settings.drawings:  # Without its drawing, a part's size says nothing.
        frame[name] = frame[name].where(~np.isnan(cases.middles(settings, name)))
    if settings.life_features and len(cases):
        frame = pd.concat([frame, pd.DataFrame(life_feature_values(cases, settings))], axis=1)
    for name, formula in settings.formulas.items():
        frame[name] = quantity_values(formula, lambda part: frame[part].to_numpy())
    for each in settings.corrections:  # It must land on the cycle that it was made for.
        rows = frame[ids == each.cycle]
        if rows.empty or any((rows[name] != each.witness[name]).any() for name in each.witness.keys() & rows):
            raise InputError(
                f"study.toml corrects cycle `{each.cycle}`, but the data no longer has that cycle "
                "there. Change or remove its [[corrections]] entry."
            )
    return Cases(ids, frame, cases.facts)


def _levels(frame: pd.DataFrame, name: str, settings: Settings) -> tuple[str, ...]:
    """The values of a text input, in the order of their codes."""
    listed = [value for each in settings.targets.values() if each.by == name for value in each.tolerances]
    found = np.array([*frame[name].tolist(), *settings.inputs[name].categories, *listed], dtype=object)
    levels = settings.inputs[name].order or tuple(distinct_labels(found))
    if not 0 < len(levels) <= limits.CATEGORIES:
        raise InputError(
            f"the text column `{name}` has {len(levels):,} different values, and may have 1 to "
            f'{limits.CATEGORIES}. Give it role = "ignored" in study.toml.'
        )
    return levels


def _check_bookkeeping(cases: Cases, settings: Settings) -> None:
    """A cycle without a time or a group follows the row above, but its life is not guessed."""
    life, per = settings.data.life, list(settings.data.per)
    if life and len(lacking := cases.ids[blanks(cases.frame[[life]])[life]]):
        raise InputError(
            f"column `{life}` is the life, and is empty for cycle `{lacking[0]}`. Fill it in on every row "
            "(a merged cell has its value in its first row only)."
        )
    cases.times(settings)  # A time that can't be read is refused now.
    found = len(cases.frame[per].drop_duplicates()) if per else 0
    if found > limits.COMBINATIONS or found == len(cases) > RUN_IN:
        raise InputError(
            f"`per` names {some(per)}, with {found:,} different values in {len(cases):,} cycles: that is an id. "
            f"Name the machine, the part number or the mould, with up to {limits.COMBINATIONS:,} combinations."
        )


def _text(table: Table, column: str, name: str, settings: Settings) -> np.ndarray:
    """The table's `column` as the study's text column `name`, with declared labels in their declared spelling."""
    classes = [label for each in settings.decisions.values() if each.column == name for label in each.classes]
    labels = list(dict.fromkeys(classes or settings.inputs.get(name, Column()).order))
    texts = table.text(column)
    if not labels:
        return texts
    codes = label_codes(texts, labels)
    if (codes == UNSEEN).any():
        row = int(np.argmax(codes == UNSEEN))
        raise InputError(
            f"{table.place(row, column)}: `{texts[row]}` is not one of {some(labels, 12)}"
            f"{did_you_mean(texts[row], labels) or '.'} Correct the cell, or add it to the list."
        )
    return np.array([*labels, ""], dtype=object)[np.nan_to_num(codes, nan=-1).astype(int)]
