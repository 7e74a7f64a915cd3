"""Writing changed roles into the text of study.toml. Only what changed is touched, so comments stay."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from tomlkit import TOMLDocument

from knowledge.base.errors import InputError
from knowledge.settings import file as settings_file
from knowledge.settings.schema import validated
from knowledge.settings.sections import LifeSettings
from knowledge.workflows.create.plan import Plan, column_kind, decision_fields
from knowledge.workflows.roles import GROUP_ROLES, INPUT_ROLES, LIFE_ROLES, ColumnRoles, Use

_UNUSED = Use("ignored")
_DECISION_DEFAULTS = {"ordered": True, "limits": (), "worse": "above", "ok": ()}
_DECISION_KEYS = ("column", "classes", "ordered", "limits", "worse", "stop", "check", "ok")
_LISTS_OF_INPUTS = ("attributes", "pinned", "forbidden")

Entries = Any
"""A table of a TOML document, whose keys can be read and set."""


def rewritten(text: str, roles: ColumnRoles, uses: Mapping[str, Use]) -> str:
    """The text with the columns that had the uses `roles.original` put to `uses`."""
    document = settings_file.document(text)
    for column in dict.fromkeys([*roles.original, *uses]):
        before, after = roles.original.get(column, _UNUSED), uses.get(column)
        if after is None:
            del _section(document, "columns")[column]
        elif after != before:
            _write_entry(document, roles, column, before, after)
            _write_decision(document, roles, column, before, after)
            _write_target(document, column, after)
            if after.role != before.role:
                _write_bookkeeping(document, roles, column, after)
    _forget_lost_inputs(document)
    return tomlkit.dumps(document)


def _section(document: TOMLDocument, name: str, *, of_tables: bool = False) -> Entries:
    if name not in document:
        document[name] = tomlkit.table(is_super_table=of_tables)
    return document[name]


def _set(table: Entries, values: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> None:
    """Set those keys that differ from what is written, or from their default. None removes a key."""
    for key, value in values.items():
        present = table.get(key, (defaults or {}).get(key))
        if value is None:
            table.pop(key, None)
        elif value != (tuple(present) if isinstance(present, list) else present):
            table[key] = list(value) if isinstance(value, tuple) else value


def _write_entry(document: TOMLDocument, roles: ColumnRoles, column: str, before: Use, after: Use) -> None:
    """The column's line under [columns]."""
    values: dict[str, Any] = {}
    if after.formula:
        values = {"formula": after.formula, "role": None}
    elif after.role != before.role and after.role in INPUT_ROLES:
        found = roles.table.require(column)
        guess = roles.guesses[found]
        values = {"role": after.role, "unit": guess.unit or None}
        values |= column_kind(guess, (), roles.table.declared.get(found))
    elif after.role != before.role:
        is_read = after.role == "measured" or after.decision or after.target
        values = {"role": "measured" if is_read else "ignored"}
    if after.sensor != before.sensor:
        values["sensor"] = after.sensor or None
    is_unlisted = column not in document.get("columns", {})
    if not values or (is_unlisted and values == {"role": "ignored"}):
        return
    columns = _section(document, "columns")
    entry = tomlkit.inline_table() if is_unlisted else columns[column]
    # What the user has written about the column's unit and values goes before what the file suggests.
    described = {"type", "order", "categories"}
    kept = ({"unit"} & set(entry)) | (described if described & set(entry) else set())
    _set(entry, {key: value for key, value in values.items() if key not in kept})
    if is_unlisted:
        columns[column] = entry


def _write_decision(document: TOMLDocument, roles: ColumnRoles, column: str, before: Use, after: Use) -> None:
    if (after.decision, after.name) == (before.decision, before.name):
        return
    decisions = _section(document, "decisions", of_tables=True)
    if after.decision is None:
        for name in [name for name, spec in decisions.items() if spec["column"] == column]:
            del decisions[name]
            _move_corrections(document, name, None)
        return
    name = after.name or column
    if name != before.name and name in decisions:
        raise InputError(f"there is a decision `{name}` already; give this one another name")
    plan = Plan(Path(), decisions={column: after.decision})
    fields = decision_fields(plan, roles.table)[column] | {"column": column}
    wanted = {key: fields.get(key, _DECISION_DEFAULTS.get(key)) for key in _DECISION_KEYS}
    spec = decisions[before.name] if before.decision else tomlkit.table()
    _set(spec, wanted, _DECISION_DEFAULTS)
    if name != before.name:
        if before.decision:
            del decisions[before.name]
            _move_corrections(document, before.name, name)
        decisions[name] = spec


def _move_corrections(document: TOMLDocument, decision: str, new_name: str | None) -> None:
    """A decision's corrections follow it to its new name, or end with it."""
    entries: Entries = document.get("corrections", [])
    for index in reversed(range(len(entries))):
        if entries[index]["decision"] == decision:
            if new_name:
                entries[index]["decision"] = new_name
            else:
                del entries[index]
    if not entries:
        document.pop("corrections", None)


def _write_target(document: TOMLDocument, column: str, after: Use) -> None:
    if after.target is None:
        document.get("targets", {}).pop(column, None)
        return
    tolerances = tomlkit.inline_table()
    for value, tolerance in after.target.tolerances.items():
        limits = tomlkit.inline_table()
        limits.update(tolerance.model_dump(exclude_none=True))
        tolerances[value] = limits
    targets = _section(document, "targets", of_tables=True)
    spec = targets[column] if column in targets else tomlkit.table()
    _set(spec, after.target.model_dump(include={"low", "high", "by"}) | {"tolerances": tolerances or None})
    if column not in targets:
        targets[column] = spec


def _write_bookkeeping(document: TOMLDocument, roles: ColumnRoles, column: str, after: Use) -> None:
    """Name the column under [data] and [recordings] where its new role belongs, and nowhere else."""
    data = _section(document, "data")
    was_life = data.get("life") == column
    for key, belonging in (("id", ("id",)), ("time", ("time",)), ("life", LIFE_ROLES)):
        if after.role in belonging:
            data[key] = column
        elif data.get(key) == column:
            del data[key]
    _list_or_unlist(data, "group", column, after.role in GROUP_ROLES)
    if after.role in GROUP_ROLES or not data.get("group"):
        _set(data, {"group_runs": after.role == "runs"}, {"group_runs": False})
    if roles.of_recordings:
        _list_or_unlist(document["recordings"], "settings", column, after.role == "setting")
    if after.role in LIFE_ROLES:
        if "lives" not in document:
            lengths = np.unique(roles.table.text(roles.table.require(column)), return_counts=True)[1]
            fitting = LifeSettings.for_length(float(np.median(lengths)), run_to_end=False)
            _set(_section(document, "lives"), fitting.model_dump(exclude_defaults=True))
        _set(document["lives"], {"run_to_end": after.role == "whole life"})
    elif was_life and "lives" in document:
        _set(document["lives"], {"run_to_end": False})


def _list_or_unlist(table: Entries, key: str, name: str, is_listed: bool) -> None:
    names = list(table.get(key, []))
    if is_listed != (name in names):
        table[key] = [*names, name] if is_listed else [other for other in names if other != name]


def _forget_lost_inputs(document: TOMLDocument) -> None:
    """Take what is no input any more out of the lists of what to learn from, which would be refused."""
    fields = document.unwrap()
    for spec in [*fields.get("decisions", {}).values(), *fields.get("targets", {}).values()]:
        for key in (*_LISTS_OF_INPUTS, "preferences"):
            spec.pop(key, None)
    settings = validated(fields)
    for spec in [*document.get("decisions", {}).values(), *document.get("targets", {}).values()]:
        for key in _LISTS_OF_INPUTS:
            listed = list(spec.get(key, []))
            kept = [name for name in listed if name in settings.conditions]
            if kept != listed:
                _set(spec, {key: kept or None})
        # A direction may stay for a column that is still listed, and holds again if that becomes an input.
        for name in list(spec.get("preferences", {})):
            if name not in settings.conditions and name not in settings.columns:
                del spec["preferences"][name]
