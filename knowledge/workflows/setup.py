"""Changing the roles, tolerances and formulas of a study. Only what changed is written, so comments stay."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit

from features.recordings import CYCLE, describe
from features.tables import Table, fold, table_path
from knowledge.analysis.evaluation.differences import setting_changes
from knowledge.base.errors import ConflictError, InputError
from knowledge.base.progress import Progress, quiet
from knowledge.data.attributes import sensors_by_name
from knowledge.learning.models import require_enough_data
from knowledge.learning.snapshot import Snapshot
from knowledge.learning.succession import carried_over
from knowledge.settings import file as settings_file
from knowledge.settings.file import set_values
from knowledge.settings.schema import Settings, validated
from knowledge.settings.sections import Column, Decision, LifeSettings, Target
from knowledge.study import Study
from knowledge.study.sources import read_learning_data, read_source
from knowledge.workflows import roles
from knowledge.workflows.create.plan import DecisionPlan, Plan, column_kind, decision_fields, stored_path
from knowledge.workflows.create.survey import counter_column, life_length
from knowledge.workflows.roles import ColumnRoles, Role, Use

_DECISION_KEYS = ("classes", "ordered", "limits", "worse", "stop", "check", "ok")
_LISTS_OF_INPUTS = ("attributes", "pinned", "forbidden")


@dataclass(frozen=True)
class SetupChange:
    """A new text for study.toml, with which the study can be read and learned."""

    before: str
    after: str
    lines: list[str]
    """What changes, in words."""

    def write(self, study: Study) -> None:
        """Replace study.toml, unless someone has changed it meanwhile. Rules and versions stay as they are."""

        def replaced(text: str) -> str:
            if text != self.before:
                raise ConflictError("someone has changed study.toml meanwhile. Open Setup again.")
            return self.after

        study.edit_settings(replaced)


class StudySetup(ColumnRoles):
    """The columns of a study, starting from the uses that study.toml gives them."""

    def __init__(self, study: Study, today: Snapshot) -> None:
        settings = today.settings
        super().__init__(_columns_table(study, today), of_recordings=settings.recordings is not None)
        self.study, self.settings, self._text = study, settings, today.settings_text
        named = [*settings.columns, *settings.outcomes, *settings.data.bookkeeping, settings.id_column]
        # The file may spell a name otherwise than study.toml does, and study.toml's spelling must be kept.
        spelling = {self.table.find(name) or name: name for name in named if name}
        columns = [spelling.get(name, name) for name in dict.fromkeys([*self.table.columns, *spelling])]
        recipe = settings.recordings
        computed = recipe.inputs().keys() - set(recipe.settings) if recipe else ()
        self.uses = {name: _use_in(settings, name, study.folder) for name in columns if name not in computed}
        self.original = dict(self.uses)

    def sensors(self) -> dict[str, str]:
        """The sensor of each signal column: as the user named it, or as the column's name suggests."""
        suggested = sensors_by_name(self.having("feature"))
        return {column: self.uses[column].sensor or sensor for column, sensor in suggested.items()}

    def name_sensor(self, columns: list[str], sensor: str) -> None:
        """Say which sensor some columns come from. Without a name, their own names tell again."""
        for column in columns:
            if self.uses[column].role != "feature":
                raise InputError(f"`{column}` is no signal, so it has no sensor")
        named = {column: replace(self.uses[column], sensor=sensor.strip()) for column in columns}
        self._change_to(self.uses | named)

    def name_formula(self, name: str, formula: str) -> None:
        """Add a quantity that is worked out from the inputs, or change it. An empty formula removes it."""
        name, formula = name.strip(), formula.strip()
        taken = {fold(other) for other, use in self.uses.items() if not (use.formula and other == name)}
        if not name or fold(name) in taken:
            raise InputError("give the formula a name that no column has")
        if not formula and name not in self.uses:
            raise InputError("type a formula, such as Ft / Fn")
        uses = self.uses | {name: Use("formula", formula=formula)}
        if not formula:
            del uses[name]
        self._rewritten(uses)  # A mistake in the formula is told at once.
        self._change_to(uses)

    def checked(self, progress: Progress = quiet) -> SetupChange:
        """The change, once the data has been read with it and the expert's own rules are seen to fit."""
        text, settings = self._rewritten(self.uses)
        saved = self.study.latest()
        data = read_learning_data(self.study.folder, settings, saved, progress)
        snapshot = Snapshot(data.settings, text, data.cases(once=True))
        require_enough_data(snapshot)
        lines = setting_changes(self.settings, data.settings)
        return SetupChange(self._text, text, lines + (_fate_of_rules(saved, snapshot) if saved else []))

    def _rewritten(self, uses: dict[str, Use]) -> tuple[str, Settings]:
        """The text of study.toml with the columns put to `uses`, and its settings."""
        document: Any = settings_file.document(self._text)
        for formula in self.original.keys() - uses:
            del document["columns"][formula]
        for column, after in uses.items():
            before = self.original.get(column, Use("ignored"))
            if after != before:
                self._write_entry(document, column, before, after)
                _write_target(document, column, after.target)
            if (after.decision, after.name) != (before.decision, before.name):
                self._write_decision(document, column, before, after)
            if after.role != before.role:
                self._write_bookkeeping(document, column, after.role)
        was = next((use.drawings for use in self.original.values() if use.drawings), None)
        if (now := self.drawings) != was:
            set_values(document, ("data",), {"tolerances": now and stored_path(now, self.study.folder)})
        _forget_lost_inputs(document)
        text = tomlkit.dumps(document)
        return text, settings_file.parse(text)

    def _write_entry(self, document: Any, column: str, before: Use, after: Use) -> None:
        """The column's line under [columns]. What it says of the unit and the values goes before the file."""
        entry, found = document.get("columns", {}).get(column, {}), self.table.find(column)
        values: dict[str, Any] = {"sensor": after.sensor or None} if after.sensor != before.sensor else {}
        is_measured = after.role == "measured" or after.decision or after.target
        if after.formula:
            values |= {"formula": after.formula, "role": None}
        elif after.role != before.role and (is_measured or after.role in roles.INPUT_ROLES):
            values["role"] = "measured" if is_measured else after.role
            values["unit"] = entry.get("unit") or (found and self.guesses[found].unit) or None
            if not is_measured and not {"type", "order", "categories"} & entry.keys():
                found = self.table.require(column)
                values |= column_kind(self.guesses[found], (), self.table.declared.get(found))
        elif after.role != before.role and column in document.get("columns", {}):
            values["role"] = "ignored"
        if values:
            set_values(document, ("columns", column), values)

    def _write_decision(self, document: Any, column: str, before: Use, after: Use) -> None:
        decisions, name = document.get("decisions", {}), after.name or column
        if after.decision is None:
            for name in [name for name, spec in decisions.items() if spec["column"] == column]:
                del decisions[name]
                _move_corrections(document, name, None)
            return
        if name != before.name and name in decisions:
            raise InputError(f"there is a decision `{name}` already; give this one another name")
        if name != before.name and before.decision:
            decisions[name] = decisions.pop(before.name)
            _move_corrections(document, before.name, name)
        fields = decision_fields(Plan(Path(), {column: after.decision}), self.table)[column]
        values = {"column": column}
        for key in _DECISION_KEYS:
            default = Decision.model_fields[key].default
            if key in decisions.get(name, ()) or fields.get(key, default) != default:
                values[key] = fields.get(key, default)
        set_values(document, ("decisions", name), values)

    def _write_bookkeeping(self, document: Any, column: str, role: Role) -> None:
        """Name the column under [data] and [recordings] where its new role belongs, and nowhere else."""
        data = document.setdefault("data", tomlkit.table())
        was_life = data.get("life") == column
        for key, belonging in roles.FOR_ONE_COLUMN.items():
            if role in belonging or data.get(key) == column:
                set_values(data, (), {key: column if role in belonging else None})
        _list_or_unlist(data, "per", column, role in roles.PER_ROLES)
        _list_or_unlist(data, "group", column, role in roles.GROUP_ROLES)
        if role in roles.GROUP_ROLES or not data.get("group"):
            set_values(data, (), {"group_runs": role == "runs" or None})
        if self.of_recordings:
            _list_or_unlist(document["recordings"], "settings", column, role == "setting")
        if "life" not in data:
            data.pop("counter", None)
        if role in roles.LIFE_ROLES and not was_life:
            outcomes = set(map(self.table.find, self.having("decision", "cut", "target")))
            candidates = [name for name in self.table.columns if name not in outcomes]
            counter = counter_column(self.table, column, data.get("machine"), candidates)
            set_values(data, (), {"counter": counter})
        if role in roles.LIFE_ROLES and "lives" not in document:
            length = life_length(self.table, column, data.get("machine"), data.get("counter"))
            fitting = LifeSettings.for_length(length, run_to_end=False)
            set_values(document, ("lives",), fitting.model_dump(exclude_defaults=True))
        if (role in roles.LIFE_ROLES or was_life) and "lives" in document:
            document["lives"]["run_to_end"] = role == "whole life"


def _fate_of_rules(saved: Snapshot, new: Snapshot) -> list[str]:
    """A line for each page of rules that ends. A rule of the expert's that no longer fits is an error."""
    by_column = {problem.decision.column: problem for problem in reversed(new.problems.values())}
    lines = []
    for name, book in saved.books.items():
        old = saved.problems[name]
        if heir := new.problems.get(name) or by_column.get(old.decision.column):
            carried_over(book, old.vocabulary, heir.vocabulary)
        else:
            lines.append(f"the rules of {name} stay in version {saved.number}")
    return lines


def _columns_table(study: Study, today: Snapshot) -> Table:
    """The study's first table, with the columns that it ignores too. If that is gone, its stored cycles."""
    settings = today.settings
    if not all(table_path(name, base=study.folder).exists() for name in settings.sources):
        worked_out = [*settings.life_features, *settings.formulas]
        stored = today.cases.with_ids(settings.id_column or CYCLE).drop(columns=worked_out, errors="ignore")
        return Table.from_frame(stored, "the stored cycles")
    if settings.recordings:
        return describe(settings.recordings, study.folder, settings.data.options)
    return read_source(study.folder, settings, settings.sources[0])


def _use_in(settings: Settings, column: str, folder: Path) -> Use:
    """Of a column that study.toml puts to several uses, the weightiest."""
    entry = settings.columns.get(column, Column(role="ignored"))
    target = settings.targets.get(column)
    drawings = folder / str(settings.data.tolerances) if target and target.drawn_by else None
    if target:
        target = Target(**target.model_dump(include={"low", "high", "by", "tolerances"}))
    for name, spec in settings.decisions.items():
        if spec.column == column:
            marks = dict(zip(spec.classes, spec.strict_verdicts, strict=True))
            cut_from = column if spec.limits else None
            plan = DecisionPlan(spec.classes, spec.ordered, cut_from, spec.limits, spec.worse, marks)
            return Use("cut" if spec.limits else "decision", plan, name, target, drawings=drawings)
    if target:
        return Use("target", target=target, drawings=drawings)
    if entry.formula:
        return Use("ignored" if entry.role == "ignored" else "formula", formula=entry.formula)
    return Use(_bookkeeping_roles(settings).get(column, entry.role), sensor=entry.sensor)


def _bookkeeping_roles(settings: Settings) -> dict[str | None, Role]:
    """Of several that a column has, the last here counts."""
    data, found = settings.data, dict[str | None, Role]()
    if settings.recordings:
        found |= dict.fromkeys(settings.inputs.keys() & settings.recordings.settings, "setting")
    found |= dict.fromkeys(data.group, "runs" if data.group_runs else "group")
    found |= dict.fromkeys(data.per, "part number")
    found |= {data.machine: "machine", data.time: "time", settings.id_column: "id"}
    found[data.life] = "whole life" if settings.lives.run_to_end else "life"
    return found


def _move_corrections(document: Any, decision: str, new_name: str | None) -> None:
    """A decision's corrections follow it to its new name, or end with it."""
    entries = document.get("corrections", [])
    for index in reversed(range(len(entries))):
        if entries[index]["decision"] == decision and new_name:
            entries[index]["decision"] = new_name
        elif entries[index]["decision"] == decision:
            del entries[index]
    if not entries:
        document.pop("corrections", None)


def _write_target(document: Any, column: str, target: Target | None) -> None:
    if target is None:
        document.get("targets", {}).pop(column, None)
        return
    path = "targets", column
    set_values(document, path, {"low": target.low, "high": target.high, "by": target.by, "tolerances": None})
    for value, limits in target.tolerances.items():
        set_values(document, (*path, "tolerances", value), limits.model_dump())


def _list_or_unlist(table: Any, key: str, name: str, is_listed: bool) -> None:
    names = list(table.get(key, []))
    if is_listed != (name in names):
        table[key] = [*names, name] if is_listed else [other for other in names if other != name]


def _forget_lost_inputs(document: Any) -> None:
    """Take what is no input any more out of the lists of what to learn from, which would be refused."""
    fields = document.unwrap()
    for spec in [*fields.get("decisions", {}).values(), *fields.get("targets", {}).values()]:
        for key in (*_LISTS_OF_INPUTS, "preferences"):
            spec.pop(key, None)
    settings = validated(fields)
    for spec in [*document.get("decisions", {}).values(), *document.get("targets", {}).values()]:
        for key in filter(spec.get, _LISTS_OF_INPUTS):
            set_values(spec, (), {key: [name for name in spec[key] if name in settings.conditions] or None})
        # A direction may stay for a column that is still listed, and holds again if that becomes an input.
        for name in list(spec.get("preferences", {})):
            if name not in settings.conditions and name not in settings.columns:
                del spec["preferences"][name]
