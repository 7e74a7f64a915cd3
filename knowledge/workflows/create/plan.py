"""What a user asks of a new study, and the settings that follow from it and from the data."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from drsa_expert.attributes import Preference
from features.recordings import CYCLE, Recipe
from features.tables import Declaration, ReadOptions, SqlTable, Table, TablePath, did_you_mean, fold
from knowledge.base.errors import InputError
from knowledge.base.verdict import VERDICTS, Verdict
from knowledge.base.wording import some
from knowledge.data.labels import as_number
from knowledge.settings.sections import Decision, LifeSettings
from knowledge.workflows.create import survey
from knowledge.workflows.create.survey import ColumnGuess, classes_found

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

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The verdict of each class: as the user marked it, or else the usual one."""
        usual = Decision.model_construct(column="", classes=self.classes, ordered=self.ordered).verdicts
        return dict(zip(self.classes, usual, strict=True)) | self.marks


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

    @property
    def outcomes(self) -> list[str]:
        """The columns of the decisions and targets, as they were typed."""
        return [*(each.cut_from or name for name, each in self.decisions.items()), *self.targets]

    def having(self, role: str) -> list[str]:
        """The columns that the user has given a role."""
        return [name for name in self.roles if self.roles[name] == role]


def decision_fields(plan: Plan, table: Table) -> dict[str, Fields]:
    """Each decision's settings, by its name as typed. A table of another tool brings its own decision."""
    own = {name: DecisionPlan() for name, each in table.declared.items() if each.role == "decision"}
    decisions = {}
    for name, wanted in (plan.decisions if plan.outcomes else own).items():
        column = table.require(wanted.cut_from or name)
        wanted = wanted if wanted.classes else _with_classes(wanted, table, column)
        fields: Fields = {"column": column, "classes": wanted.classes, "ordered": wanted.ordered}
        declared = table.declared.get(column)
        if declared and declared.preference == "cost" and wanted.classes == declared.levels[::-1]:
            fields["declared_as_cost"] = True
        if wanted.cut_from:
            fields |= {"limits": wanted.limits, "worse": wanted.worse}
        decisions[name] = fields | _marks(name, wanted) | {"warning_only": wanted.warning_only}
    return decisions


def _with_classes(wanted: DecisionPlan, table: Table, column: str) -> DecisionPlan:
    """The classes come from the table, if it declares their order or they have none."""
    if wanted.cut_from:
        raise InputError(f"name the classes that `{column}` is cut into, worst to best, with --decision")
    found = tuple(classes_found(table, column))
    if declared := table.declared.get(column):
        classes = (declared.levels or found)[:: -1 if declared.preference == "cost" else 1]
        return replace(wanted, classes=classes, ordered=wanted.ordered and declared.preference != "none")
    if wanted.ordered:
        raise InputError(
            f"{table.source}, column `{column}` has the classes {', '.join(found)}. Which is good is for you to "
            f'say: list them from worst to best, as in --decision "{column}=WORST,…,BEST", '
            "or use --unordered if none is worse than another."
        )
    return replace(wanted, classes=found)


def _marks(name: str, wanted: DecisionPlan) -> dict[str, tuple[str, ...]]:
    """The lists of stop, check and ok classes. A class is as serious as any better one, unless it is marked ok."""
    by_name = {fold(label): label for label in wanted.classes}
    for label in (label for label in wanted.marks if fold(label) not in by_name):
        raise InputError(
            f"the decision `{name}` has no class `{label}`{did_you_mean(label, wanted.classes) or '.'} "
            f"Its classes are {some(wanted.classes, 30)}."
        )
    given = {by_name[fold(label)]: mark for label, mark in wanted.marks.items()}
    lists, mark = dict[str, tuple[str, ...]](stop=(), check=(), ok=()), Verdict.OK
    for label, own in reversed(replace(wanted, marks=given).verdicts.items()):
        mark = max(mark, own, key=VERDICTS.index) if wanted.ordered else own
        if mark != Verdict.OK:
            key = "ok" if given.get(label) == Verdict.OK else mark
            lists[key] = (label, *lists[key])
    return lists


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


def study_fields(
    folder: Path, plan: Plan, table: Table, recipe: Recipe | None
) -> tuple[Fields, dict[str, str]]:
    """The sections of study.toml but for the recipe, and why each ignored column is so."""
    named = [*plan.outcomes, *plan.roles, *plan.orders, *plan.preferences, *plan.group, *plan.per]
    named += filter(None, [plan.time, plan.life, *(recipe.settings if recipe else ())])
    guesses, decisions = survey.survey(table, set(map(table.find, named))), decision_fields(plan, table)
    for spec in decisions.values():
        if "limits" not in spec:
            classes_found(table, spec["column"])
    targets = {table.require(name): {"low": low, "high": high} for name, (low, high) in plan.targets.items()}
    outcomes = {*(spec["column"] for spec in decisions.values()), *targets}
    data = _data_fields(folder, plan, table, recipe, guesses)
    fields: Fields = {"decisions": decisions, "targets": targets}
    if life := data["life"]:
        candidates = [name for name in (data["time"], *guesses) if name and name not in outcomes]
        data["counter"] = survey.counter_column(table, life, data["machine"], candidates)
        length = survey.life_length(table, life, data["machine"], data["counter"])
        lives = LifeSettings.for_length(length, plan.run_to_end)
        fields["lives"] = lives.model_dump(exclude={"chosen", "replaced"})
    data["all_good"] = not (outcomes or plan.run_to_end)
    if recipe:
        columns, preferences = _sheet_columns(plan, table, recipe, guesses), recipe.preferences()
    else:
        columns = _table_columns(plan, table, guesses, outcomes, data)
        declared = ((name, each) for name, each in table.declared.items() if each.role == "condition")
        preferences = {name: each.preference for name, each in declared if each.preference != "none"}
    for name, way in plan.preferences.items():
        preferences[name if recipe and name in recipe.inputs() else table.require(name)] = way
    for spec in decisions.values():
        usable = {name: way for name, way in preferences.items() if spec["ordered"] or way == "nominal"}
        spec["preferences"] = {name: way for name, way in usable.items() if name != spec["column"]}
    data = {key: value for key, value in data.items() if value}
    data |= plan.options.model_dump(exclude_defaults=True)
    if plan.options.metadata:
        data["metadata"] = stored_path(Path(plan.options.metadata), folder)
    guessed = guesses.keys() - map(table.find, plan.roles)
    ignored = (name for name, column in columns.items() if column["role"] == "ignored")
    reasons = {name: guesses[name].why if name in guessed else "as you asked" for name in ignored}
    return fields | {"data": data, "columns": columns}, reasons


def _data_fields(
    folder: Path, plan: Plan, table: Table, recipe: Recipe | None, guesses: dict[str, ColumnGuess]
) -> Fields:
    """The files, and the columns that say how cycles belong together: as the user named them, or as found."""
    found = {guess.role: name for name, guess in guesses.items()}
    stamp = recipe.stamp if recipe and recipe.stamp not in plan.roles else None
    time, cycle = plan.time or found.get("time", stamp), plan.id or found.get("id")
    if recipe and stamp and time and not table.find(time) and recipe.why_unused(time) == "time":
        time = stamp
    if time and not cycle and not plan.time and survey.survey_column(table, time).role == "id":
        cycle = time  # the lab may know a cycle by nothing else
    group = plan.group or ([found["group"]] if "group" in found and not plan.life else [])
    per = tuple(map(table.require, plan.per))
    return {
        "files": None if recipe else [stored_path(plan.data, folder)],
        "id": table.require(cycle) if cycle and not recipe else None,
        "group": tuple(map(table.require, group)),
        "group_runs": plan.group_runs,
        "time": time and table.require(time),
        "life": plan.life and table.require(plan.life),
        "per": per,
        "tolerances": plan.tolerances and stored_path(plan.tolerances, folder),
        "machine": survey.machine_column(table, per) if plan.machine is None else plan.machine,
    }


def _table_columns(
    plan: Plan, table: Table, guesses: dict[str, ColumnGuess], outcomes: set[str], data: Fields
) -> dict[str, Fields]:
    """Each column's settings. An id or a group is no input unless it is asked to be."""
    roles = {table.require(name): role for name, role in plan.roles.items()}
    orders = {table.require(name): order for name, order in plan.orders.items()}
    units = {table.require(name): unit for name, unit in plan.units.items()}
    for name in outcomes & set(map(table.require, plan.having("ignored"))):
        raise InputError(f"`{name}` is both ignored and a decision or target; choose one")
    bookkeeping = {*data["group"], *data["per"], data["id"], data["time"], data["life"]} - outcomes
    columns = {}
    for name, guess in guesses.items():
        if name in bookkeeping and roles.get(name, "ignored") == "ignored":
            continue
        # Among good cycles alone, a position that never moved is worth watching.
        is_input = guess.role == "feature" or (not outcomes and guess.why == "constant" and not guess.is_text)
        usual = "measured" if name in outcomes else "feature" if is_input else "ignored"
        fields: Fields = {"role": roles.get(name, usual), "unit": units.get(name, guess.unit)}
        if fields["role"] in ("setting", "feature"):
            fields |= column_kind(guess, orders.get(name, ()), table.declared.get(name))
        if name in data["per"] and "order" not in fields:
            fields["type"] = "text"
        columns[name] = {key: value for key, value in fields.items() if value}
    return columns


def _sheet_columns(
    plan: Plan, table: Table, recipe: Recipe, guesses: dict[str, ColumnGuess]
) -> dict[str, Fields]:
    """What is beside recordings counts as measured afterwards, unless the recipe has it as a setting."""
    inputs, columns = recipe.inputs(), dict[str, Fields]()
    for name in plan.having("ignored"):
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
