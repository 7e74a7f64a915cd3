"""`init`: a new study from a table or from recordings."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from knowledge.base.errors import InputError
from knowledge.base.wording import count, printable, some
from tui.cli.output import say
from tui.cli.shared import Many, Reading, TableName, Text, items, number, pair, pairs

if TYPE_CHECKING:
    from knowledge.workflows.create.plan import DecisionPlan, Plan


def _option(group: str, metavar: str | None, text: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=group)


_main = partial(_option, "What to learn from, and what to judge")
_cycles = partial(_option, "How the cycles belong together")
_classes = partial(_option, "Classes and their verdicts")
_columns = partial(_option, "Other columns")
_reading = partial(_option, "Where a file leaves it open")
_recorded = partial(_option, "Recordings only")


def init(
    folder: Annotated[str, Argument(metavar="STUDY", help="The new study's folder; or only the data.")],
    data: Annotated[
        Text, _main("FILE", "A table of cycles, a database's URL, or a folder of recordings.")
    ] = None,
    decision: Annotated[Many, _main("COLUMN=WORST,…,BEST", "A column of classes to learn rules for.")] = None,
    target: Annotated[Many, _main("COLUMN[=LOW:HIGH]", "A quantity to predict, with its tolerance.")] = None,
    tolerances: Annotated[Text, _main("FILE", "The targets' limits for each part number.")] = None,
    per: Annotated[Many, _cycles("COLUMN", "Sets cycles apart: the machine, the part number.")] = None,
    life: Annotated[
        Text, _cycles("COLUMN", "Names the wheel life or tool, to count its cycles left.")
    ] = None,
    run_to_end: Annotated[bool, _cycles(None, "Each life ended at its last row.", "--run-to-end")] = False,
    time: Annotated[Text, _cycles("COLUMN", "When each cycle ran. Found if not given.")] = None,
    group: Annotated[Many, _cycles("COLUMN", "A lot, which is held out whole. Found if not given.")] = None,
    group_runs: Annotated[bool, _cycles(None, "A group is a run of equal values.", "--group-runs")] = False,
    cycle_id: Annotated[Text, _cycles("COLUMN", "Names each cycle. Found if not given.", "--id")] = None,
    cut: Annotated[
        Many, _classes("NAME=COLUMN:above|below:LIMIT,…", "Cut a column, where worse is above or below.")
    ] = None,
    unordered: Annotated[Many, _classes("COLUMN", "A decision whose classes have no order.")] = None,
    ok: Annotated[Many, _classes("COLUMN=CLASS", "This class is ok.")] = None,
    check: Annotated[Many, _classes("COLUMN=CLASS", "This class calls for a look.")] = None,
    stop: Annotated[Many, _classes("COLUMN=CLASS", "This class stops the machine.")] = None,
    warning_only: Annotated[Many, _classes("COLUMN", "This decision never stops the machine.")] = None,
    ignore: Annotated[Many, _columns("COLUMN", "Leave this column or channel out.")] = None,
    measured: Annotated[Many, _columns("COLUMN", "Known only after the cycle, so no input.")] = None,
    setting: Annotated[Many, _columns("COLUMN", "A machine setting: an input, even if a group.")] = None,
    prefer: Annotated[
        Many, _columns("COLUMN=gain|cost|nominal", "More is better, less is, or neither.")
    ] = None,
    order: Annotated[Many, _columns("COLUMN=LOW,…,HIGH", "The order of a text column's values.")] = None,
    unit: Annotated[Many, _columns("NAME=UNIT", "The unit of a column or channel.")] = None,
    table: TableName = None,
    columns: Annotated[Text, _reading("A,B,…", "Names for a table without a header.")] = None,
    metadata: Annotated[Text, _reading("FILE", "ruleLearn's JSON attributes for the table.")] = None,
    rate: Annotated[Many, _recorded("[CHANNEL=]HZ", "The sample rate, unless the files have it.")] = None,
    sheet: Annotated[Path | None, _recorded("FILE", "Their settings and measurements.")] = None,
    sheet_id: Annotated[Many, _recorded("COLUMN", "The sheet's column that names the cycle.")] = None,
    sheet_columns: Annotated[Text, _recorded("A,B,…", "Names for a sheet without header.")] = None,
    preset: Annotated[Many, _recorded("NAME", "Features: general, plunge-grinding or power-curve.")] = None,
    channels: Annotated[Many, _recorded("A,B=COLUMN,…", "The names of the channels.")] = None,
    layout: Annotated[Text, _recorded("NAME", "file-per-cycle, long-log or file-per-sensor.")] = None,
    cycle_key: Annotated[Many, _recorded("COLUMN", "A long log's column that names the cycle.")] = None,
    folder_column: Annotated[Text, _recorded("NAME", "What the folder names are.")] = None,
    name_pattern: Annotated[Text, _recorded("PATTERN", "Columns in file names: {tool}_{speed}.")] = None,
    constant: Annotated[Many, _recorded("NAME=VALUE", "A setting that never changes.")] = None,
    *,
    reading: Reading,
) -> None:
    """Make a study from a table or from recordings.

    Given only the data, it proposes the rest, and in a terminal asks what it can't know.

    \b
    Example: drsa-expert init line-4 --data cycles.csv --decision burn=severe,slight,none --group wheel
    """
    from features.tables import table_path
    from knowledge.workflows.create.create import create_study, settle_suspect
    from knowledge.workflows.create.plan import Plan
    from knowledge.workflows.create.proposal import free_folder

    source = table_path(data or folder, table)
    if not data and (not source.exists() or Path(folder, "study.toml").exists()):
        raise InputError(f"Name the cycles to learn from: drsa-expert init {source} --data FILE")
    study = Path(folder) if data else free_folder(source)
    constants = pairs("--constant", constant, "NAME=VALUE")
    recordings: dict[str, Any] = {
        "sheet": sheet,
        "sheet_id": sheet_id,
        "sheet_columns": sheet_columns and items(sheet_columns),
        "rates": _rates(rate or []),
        "channels": [name for text in channels or () for name in items(text)],
        "presets": preset,
        "layout": layout,
        "cycle_key": cycle_key,
        "folder_column": folder_column,
        "name_pattern": name_pattern,
        "constants": {name: number("--constant", text) for name, text in constants.items()},
    }
    roles: dict[Any, Many] = {"setting": setting, "measured": measured, "ignored": ignore}
    preferences: dict[str, Any] = pairs("--prefer", prefer, "COLUMN=gain")
    plan = Plan(
        source,
        _decisions(decision, unordered, cut, {"ok": ok, "check": check, "stop": stop}, warning_only),
        _targets(target or []),
        cycle_id,
        tuple(group or ()),
        group_runs,
        {name: role for role, names in roles.items() for name in names or ()},
        {name: items(values) for name, values in pairs("--order", order, "COLUMN=LOW,…,HIGH").items()},
        preferences,
        pairs("--unit", unit, "NAME=UNIT"),
        reading(None, columns=columns and items(columns), metadata=metadata),
        {key: value for key, value in recordings.items() if value} or None,
        time=time,
        life=life,
        run_to_end=run_to_end,
        per=tuple(per or ()),
        tolerances=table_path(tolerances) if tolerances else None,
    )
    if not plan.outcomes and not run_to_end:
        plan = _proposed(plan, study)
    if _can_ask() and (plan.recordings or source.is_dir()):
        plan = _with_blanks_asked(plan, study)
    created = create_study(study, plan)
    say(f"Made the study {study} from {count(len(created.snapshot.cases), 'cycle')}.", "bold")
    for line in created.summary():
        say(f"  {line}")
    for name, separated in created.suspects.items():
        say(f"\n{name} separates the classes of {separated} without one miss.", "yellow")
        if _can_ask():
            question = "Is it known when a cycle is judged (y), or is it the measurement itself (n)?"
            settle_suspect(created.study, name, typer.confirm(question, default=None))
        else:
            advice = f"use --measured {name}; if not, give it confirmed = true in study.toml"
            say(f"It is kept. If it is the measurement itself, {advice}.")
    recipe = created.snapshot.settings.recordings
    if not recipe or not recipe.blanks():
        say(f"\nNext: drsa-expert learn {study}")
        return
    say("\n".join(["", *recipe.blanks()]))
    say(f"Next: fill those in, in {study / 'study.toml'}, then drsa-expert learn {study}")
    if recipe.unrated and recipe.clock and not recipe.clock_unit:
        say(f"Or delete {study}, and add --unit {recipe.clock}=s (or ms) to this command, for the rates.")


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _ask(question: str, default: str = "") -> str:
    return typer.prompt(printable(question), default, show_default=bool(default)).strip()


def _proposed(plan: "Plan", folder: Path) -> "Plan":
    """The plan that the data suggests, with the user's answers where there is someone to ask."""
    from knowledge.workflows.create.plan import DecisionPlan
    from knowledge.workflows.create.proposal import propose
    from knowledge.workflows.create.survey import classes_found

    plan, table = propose(plan, folder)
    # In a script, a decision whose order is unclear is refused, with its classes.
    if not _can_ask() or any(each.role == "decision" for each in table.declared.values()):
        return plan

    def columns(question: str, proposed: list[str]) -> list[str]:
        while True:
            answer = _ask(question, ",".join(f'"{n}"' if "," in n else n for n in proposed) or "-")
            try:
                return [] if answer == "-" else [table.require(name) for name in items(answer)]
            except InputError as error:
                say(str(error), "yellow")

    say(f"{count(len(table), 'cycle')}, with the columns {some(table.columns, 40)}.")
    say("Enter takes what is in brackets; - means none.", "dim")
    decisions = {}
    for name in columns("Which column says whether a part was good?", list(plan.decisions)):
        classes = plan.decisions[name].classes if name in plan.decisions else ()
        while not classes:
            found = some(classes_found(table, name), 30)
            classes = items(_ask(f"{name} has {found}. List them from worst to best, with commas"))
        decisions[name] = DecisionPlan(classes)
    proposed = [name for name in plan.having("measured") if name not in decisions]
    # Beside recordings, every column counts as measured afterwards anyway.
    question = "Which other columns are measured only after the cycle?"
    measured = proposed if plan.recordings else columns(question, proposed)
    typed = {name: _ask(f"To predict {name}, give its tolerance as LOW:HIGH", "-") for name in measured}
    targets = _targets([f"{name}={tolerance}" for name, tolerance in typed.items() if tolerance != "-"])
    roles: dict[str, Any] = {name: role for name, role in plan.roles.items() if role != "measured"}
    roles |= dict.fromkeys(measured, "measured")
    return replace(plan, decisions=decisions, targets=targets, roles=roles)


def _decisions(
    ordered: Many, unordered: Many, cuts: Many, marks: dict[Any, Many], warning_only: Many
) -> dict[str, "DecisionPlan"]:
    from features.tables import fold
    from knowledge.workflows.create.plan import DecisionPlan

    plans: dict[str, DecisionPlan] = {}
    for texts, has_order in ((ordered, True), (unordered, False)):
        for text in texts or ():
            name, classes = pair("--decision", text, "COLUMN=WORST,…,BEST") if "=" in text else (text, "")
            if name in plans:
                raise InputError(f"the decision `{name}` is given twice; give it once")
            plans[name] = DecisionPlan(items(classes), has_order)

    def plan(option: str, name: str) -> DecisionPlan:
        for known, found in plans.items():
            if fold(known) == fold(name):
                return found
        raise InputError(f"{option} {name}: there is no such decision. Name it with --decision too.")

    form = "NAME=COLUMN:above:LIMIT,…"
    for name, text in pairs("--cut", cuts, form).items():
        parts: list[Any] = text.rsplit(":", 2)
        if len(parts) < 3 or parts[1] not in ("above", "below"):
            raise InputError(f"--cut {name}={text}: write it as {form}, or with `below` if less is worse")
        wanted = plan("--cut", name)
        wanted.cut_from, wanted.worse = parts[:2]
        wanted.limits = tuple(sorted(number("--cut", limit) for limit in items(parts[2])))
    for mark, texts in marks.items():
        for name, labels in (pair(f"--{mark}", text, "COLUMN=CLASS") for text in texts or ()):
            wanted = plan(f"--{mark}", name)
            for label in (labels,) if labels in wanted.classes else items(labels):
                if wanted.marks.setdefault(label, mark) != mark:
                    raise InputError(f"the class `{label}` is marked both {wanted.marks[label]} and {mark}")
    for name in warning_only or ():
        plan("--warning-only", name).warning_only = True
    return plans


def _targets(texts: list[str]) -> dict[str, tuple[float | None, float | None]]:
    targets = {}
    for text in texts:
        name, tolerance = pair("--target", text, "COLUMN=LOW:HIGH") if "=" in text else (text, ":")
        if tolerance.count(":") != 1:
            raise InputError(f"--target {text}: write the tolerance as LOW:HIGH; either side may be empty")
        if name in targets:
            raise InputError("a --target is given twice; give each once")
        low, high = (number("--target", limit) if limit.strip() else None for limit in tolerance.split(":"))
        targets[name] = low, high
    return targets


def _with_blanks_asked(plan: "Plan", folder: Path) -> "Plan":
    """Ask for what recordings leave open. Each answer may settle the later questions."""
    from knowledge.workflows.create.proposal import preview

    plan, _, recipe, _ = preview(plan, folder)
    if recipe and recipe.unrated and isinstance(recipe.clock, str) and not recipe.clock_unit:
        unit = _ask(f"The unit of the column {recipe.clock}: s, ms or the like", "-")
        if unit != "-":
            plan = replace(plan, units=plan.units | {recipe.clock: unit})
            recipe = preview(plan, folder).recipe
    if not recipe:
        return plan
    given = plan.recordings or {}
    question = f"The sample rate of {some(recipe.unrated, 4)} in Hz; if they differ, as in A=1000 B=50"
    rates = _rates(_ask(question).split()) if recipe.unrated else {}
    typed = {name: _ask(f"The value of {name}") for name, value in recipe.constants.items() if value == "?"}
    constants = {name: number(name, value) for name, value in typed.items() if value}
    answers = {"rates": given.get("rates", {}) | rates, "constants": given.get("constants", {}) | constants}
    return replace(plan, recordings=given | answers)


def _rates(texts: list[str]) -> dict[str, float]:
    """By channel, where "" stands for all that are not named."""
    typed = (pair("--rate", text, "CHANNEL=HZ") if "=" in text else ("", text) for text in texts)
    return {name: number("--rate", value) for name, value in typed}
