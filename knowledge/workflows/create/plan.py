"""What a user asks of a new study, and the settings that follow from it and from the data."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from drsa_expert.attributes import Preference
from features.recordings import CYCLE, Recipe
from features.tables import Declaration, ReadOptions, SqlTable, Table, TablePath, did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.base.wording import some
from knowledge.data.labels import as_number
from knowledge.settings.sections import Decision, LifeSettings
from knowledge.workflows.create.survey import (
    ColumnGuess,
    classes_found,
    counter_column,
    life_length,
    machine_column,
    survey,
    survey_column,
)

Fields = dict[str, Any]


@dataclass
class DecisionPlan:
    """What the user asks of one decision."""

    classes: tuple[str, ...] = ()
    """Worst to best. An unordered decision finds its own."""
    ordered: bool = True
    cut_from: str | None = None
    """The measured column that `limits` cut into the classes; else the decision is a column of labels."""
    limits: tuple[float, ...] = ()
    worse: Literal["above", "below"] = "above"
    marks: dict[str, Verdict] = field(default_factory=dict)
    warning_only: bool = False


@dataclass
class Plan:
    """What the user asks of a new study."""

    data: TablePath
    decisions: dict[str, DecisionPlan] = field(default_factory=dict)
    targets: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    id: str | None = None
    group: tuple[str, ...] = ()
    group_runs: bool = False
    roles: dict[str, Literal["setting", "feature", "measured", "ignored"]] = field(default_factory=dict)
    """Over what the survey guesses."""
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values of text columns, from low to high."""
    preferences: dict[str, Preference] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    options: ReadOptions = field(default_factory=ReadOptions)
    recordings: Fields | None = None
    """The keywords of `draft_recipe`. A folder is taken as recordings, unless it is a Parquet table."""
    time: str | None = None
    life: str | None = None
    """The column that names each wheel life or tool."""
    run_to_end: bool = False
    per: tuple[str, ...] = ()
    """What sets cycles apart: the machine, the part number, the mould."""
    tolerances: TablePath | None = None
    machine: str | None = None
    """The one of `per` that names the machine. It is guessed if not given; empty for none."""


def decision_fields(plan: Plan, table: Table) -> dict[str, Fields]:
    """Each decision's settings, by its name. A table of another tool brings its own decision."""
    plans = dict(plan.decisions)
    if not plans and not plan.targets:
        plans = {name: DecisionPlan() for name, each in table.declared.items() if each.role == "decision"}
    decisions = {}
    for name, wanted in plans.items():
        column = table.require(wanted.cut_from or name)
        classes, ordered = _classes(table, column, wanted)
        fields: Fields = {"column": column, "classes": classes, "ordered": ordered}
        declared = table.declared.get(column)
        if declared and declared.preference == "cost" and classes == declared.levels[::-1]:
            fields["declared_as_cost"] = True
        if wanted.cut_from:
            fields |= {"limits": wanted.limits, "worse": wanted.worse}
        # The name as typed heads the output, whatever the spelling in this one file.
        decisions[name] = (
            fields | _marks(name, classes, ordered, wanted) | {"warning_only": wanted.warning_only}
        )
    return decisions


def _classes(table: Table, column: str, wanted: DecisionPlan) -> tuple[tuple[str, ...], bool]:
    """A decision's classes, and whether they have an order."""
    if wanted.classes:
        return wanted.classes, wanted.ordered
    if wanted.cut_from:
        raise InputError(f"name the classes that `{column}` is cut into, worst to best, with --decision")
    found, declared = tuple(classes_found(table, column)), table.declared.get(column)
    if declared:
        classes = declared.levels or found
        ordered = wanted.ordered and declared.preference != "none"
        return classes[::-1] if declared.preference == "cost" else classes, ordered
    if wanted.ordered:
        raise InputError(
            f"{table.source}, column `{column}` has the classes {', '.join(found)}. Which is good is for you to "
            f'say: list them from worst to best, as in --decision "{column}=WORST,…,BEST", '
            "or use --unordered if none is worse than another."
        )
    return found, False


def _marks(name: str, classes: tuple[str, ...], ordered: bool, wanted: DecisionPlan) -> Fields:
    """The lists of stop, check and ok classes: the user's marks over the usual ones."""
    by_name = {fold(label): label for label in classes}
    for label in wanted.marks:
        if fold(label) not in by_name:
            raise InputError(
                f"the decision `{name}` has no class `{label}`{did_you_mean(label, classes) or '.'} "
                f"Its classes are {some(classes, 30)}."
            )
    given = {by_name[fold(label)]: mark for label, mark in wanted.marks.items()}
    usual = Decision.model_construct(column="", classes=classes, ordered=ordered).verdicts
    asked = {label: given.get(label, mark) for label, mark in zip(classes, usual, strict=True)}
    lists: Fields = {key: tuple(c for c in classes if asked[c] == key) for key in ("stop", "check")}
    ok = tuple(label for label in classes if given.get(label) == "ok")
    marks = Decision.model_construct(column="", classes=classes, ordered=ordered, ok=ok, **lists).verdicts
    lists = {key: tuple(c for c, mark in zip(classes, marks, strict=True) if mark == key) for key in lists}
    # Only an ok class that is worse than a marked one has to be listed.
    last = max((rank for rank, mark in enumerate(marks) if mark != "ok"), default=0)
    return lists | {"ok": tuple(label for label in ok if ordered and classes.index(label) < last)}


def _column_fields(
    plan: Plan, table: Table, guesses: dict[str, ColumnGuess], outcomes: set[str], bookkeeping: set[str]
) -> dict[str, Fields]:
    """Each column's settings. An id or a group is no input unless it is asked to be."""
    roles = {table.require(name): role for name, role in plan.roles.items()}
    orders = {table.require(name): order for name, order in plan.orders.items()}
    units = {table.require(name): unit for name, unit in plan.units.items()}
    for name in outcomes & {name for name, role in roles.items() if role == "ignored"}:
        raise InputError(f"`{name}` is both ignored and a decision or target; choose one")
    columns = {}
    for name, guess in guesses.items():
        if name in bookkeeping and name not in outcomes and roles.get(name, "ignored") == "ignored":
            continue
        # Among good cycles alone, a position that never moved is worth watching.
        is_input = guess.role == "feature" or (not outcomes and guess.why == "constant" and not guess.is_text)
        usual = "measured" if name in outcomes else "feature" if is_input else "ignored"
        fields: Fields = {"role": roles.get(name, usual), "unit": units.get(name, guess.unit)}
        if fields["role"] in ("setting", "feature"):
            fields |= column_kind(guess, orders.get(name, ()), table.declared.get(name))
        columns[name] = {key: value for key, value in fields.items() if value}
    return columns


def column_kind(guess: ColumnGuess, order: tuple[str, ...], declared: Declaration | None) -> Fields:
    """The settings that say whether an input is a number, text or ordered levels."""
    if order:
        return {"order": order}
    if declared and declared.levels:
        numbers = [as_number(level) for level in declared.levels]
        if declared.preference == "none":
            return {"categories": declared.levels}
        rising = numbers == sorted(number for number in numbers if number is not None)
        return {} if rising else {"order": declared.levels}
    if guess.fault:
        raise InputError(guess.fault)
    return {"type": "text"} if guess.is_text else {}


def _declared_preferences(table: Table) -> dict[str, str]:
    """The preferences that a file of another tool states for its attributes."""
    return {
        name: each.preference
        for name, each in table.declared.items()
        if each.role == "condition" and each.preference != "none"
    }


def with_found_columns(
    plan: Plan, table: Table, recipe: Recipe | None
) -> tuple[Plan, dict[str, ColumnGuess], tuple[str, ...]]:
    """The plan with the id, time and group that the user left out; the guesses; and the time and group found."""
    if (
        recipe
        and recipe.stamp
        and plan.time
        and not table.find(plan.time)
        and recipe.why_unused(plan.time) == "time"
    ):
        plan = replace(plan, time=recipe.stamp)
    outcomes = [*(each.cut_from or name for name, each in plan.decisions.items()), *plan.targets]
    described = [*plan.roles, *plan.orders, *plan.preferences]
    named = [*outcomes, *described, *plan.group, *plan.per, plan.time, plan.life]
    inputs = recipe.settings if recipe else []
    guesses = survey(table, {table.find(name) for name in (*named, *inputs) if name})
    by_role = {guess.role: name for name, guess in guesses.items()}
    stamp = recipe.stamp if recipe and recipe.stamp not in plan.roles else None
    time = None if plan.time else by_role.get("time", stamp)
    group = None if plan.group or plan.life else by_role.get("group")
    cycle = plan.id or by_role.get("id")
    if time and not cycle and not recipe and survey_column(table, time).role == "id":
        cycle = time  # the lab may know a cycle by nothing else
    plan = replace(plan, id=cycle, time=plan.time or time, group=(group,) if group else plan.group)
    return plan, guesses, tuple(name for name in (time, group) if name)


def study_fields(
    folder: Path, plan: Plan, table: Table, recipe: Recipe | None, guesses: dict[str, ColumnGuess]
) -> Fields:
    """The sections of study.toml, but for the recipe."""
    decisions = decision_fields(plan, table)
    for spec in decisions.values():
        if "limits" not in spec:
            classes_found(table, spec["column"])
    targets = {table.require(name): {"low": low, "high": high} for name, (low, high) in plan.targets.items()}
    outcomes = {*(spec["column"] for spec in decisions.values()), *targets}
    group = tuple(table.require(name) for name in plan.group)
    time = plan.time and table.require(plan.time)
    life = plan.life and table.require(plan.life)
    data: Fields = {"group": group or None, "group_runs": plan.group_runs or None, "time": time, "life": life}
    per = tuple(table.require(name) for name in plan.per)
    data |= {"per": per or None, "tolerances": plan.tolerances and stored_path(plan.tolerances, folder)}
    data["machine"] = machine = machine_column(table, per) if plan.machine is None else plan.machine or None
    counters = [name for name in (time, *guesses) if name and name not in outcomes]
    data["counter"] = counter = life and counter_column(table, life, machine, counters)
    data["all_good"] = not (decisions or targets or plan.run_to_end) or None
    data |= plan.options.model_dump(exclude_defaults=True)
    if plan.options.metadata:
        data["metadata"] = stored_path(Path(plan.options.metadata), folder)
    if recipe:
        columns = _sheet_columns(plan, table, recipe, guesses)
    else:
        cycle = plan.id and table.require(plan.id)
        data = {"files": (stored_path(plan.data, folder),), "id": cycle} | data
        bookkeeping = {*group, *per, cycle or "", time or "", life or ""}
        columns = _column_fields(plan, table, guesses, outcomes, bookkeeping)
        for name in [name for name in per if name in columns and "order" not in columns[name]]:
            columns[name]["type"] = "text"
    known = {**(recipe.inputs() if recipe else {}), **columns}
    wished = {name if name in known else table.require(name): way for name, way in plan.preferences.items()}
    preferences = (recipe.preferences() if recipe else _declared_preferences(table)) | wished
    for spec in decisions.values():
        usable = {name: way for name, way in preferences.items() if spec["ordered"] or way == "nominal"}
        spec["preferences"] = {name: way for name, way in usable.items() if name != spec["column"]}
    data = {key: value for key, value in data.items() if value is not None}
    fields = {"data": data, "columns": columns, "decisions": decisions, "targets": targets}
    if life:
        lives = LifeSettings.for_length(life_length(table, life, machine, counter), plan.run_to_end)
        fields["lives"] = lives.model_dump(exclude={"chosen", "replaced"})
    return fields


def _sheet_columns(
    plan: Plan, table: Table, recipe: Recipe, guesses: dict[str, ColumnGuess]
) -> dict[str, Fields]:
    """What is beside recordings counts as measured afterwards, unless the recipe has it as a setting."""
    inputs, columns = recipe.inputs(), dict[str, Fields]()
    ignored = [name for name, role in plan.roles.items() if role == "ignored"]
    for name in ignored:
        if name in inputs or table.find(name):
            columns[name if name in inputs else table.require(name)] = {"role": "ignored"}
        elif not recipe.why_unused(name):
            hint = did_you_mean(name, [*recipe.channels, *inputs, *table.columns])
            raise InputError(f"{table.source}: no column, channel or feature `{name}` to ignore{hint}")
    for name, guess in guesses.items():
        if name != CYCLE and name not in columns:
            fields: Fields = {"role": "setting" if name in inputs else "measured"}
            fields |= {"unit": plan.units.get(name, guess.unit), "order": plan.orders.get(name)}
            fields |= {"type": "text" if name in inputs and guess.is_text else None}
            columns[name] = {key: value for key, value in fields.items() if value}
    return columns


def stored_path(path: TablePath, folder: Path) -> str:
    """Relative where the data lies in or beside the study, so that the two can move together."""
    if isinstance(path, SqlTable):
        return str(path.in_file(stored_path(path.file, folder)) if path.file else path)
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent) else path).as_posix()
