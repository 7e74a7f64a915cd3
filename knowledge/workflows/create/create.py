"""Writing a new study, and telling what was made of the data. Everything is checked before anything is written."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Table as TomlTable

from features.recordings import CYCLE, Recipe
from features.recordings.drafting.draft import commented_table
from features.tables import Table
from knowledge.analysis.evaluation.weaknesses import restating_inputs, separating_inputs
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, store
from knowledge.base.verdict import VERDICTS
from knowledge.base.wording import count, percent, some
from knowledge.data.columns import as_cases, typed
from knowledge.data.merging import without_repeats
from knowledge.data.tolerances import with_drawings
from knowledge.learning.lives.endings import find_endings, lives_text
from knowledge.learning.models import require_enough_data
from knowledge.learning.prediction import measured_rows
from knowledge.learning.snapshot import Snapshot
from knowledge.settings import file as settings_file
from knowledge.settings.schema import validated
from knowledge.settings.sections import VerdictSettings
from knowledge.study import Study
from knowledge.workflows.create.plan import Fields, Plan, study_fields
from knowledge.workflows.create.proposal import preview, with_sheet

_REMARKS = {
    "files": "relative to this folder, or absolute",
    "id": "names each cycle",
    "group": "cycles that share these are held out together",
    "group_runs": "a group is a run of consecutive equal values",
    "per": "each cycle is set against the recent ones that share these",
    "machine": "the one of `per` that names the machine; lives and notices are kept apart by it",
    "counter": "counts the cycles since dressing; where it starts again, a new life begins",
    "tolerances": "a table of the limits for each part number",
    "classes": "worst to best, where they have an order",
    "ordered": "no class is worse than another",
    "limits": "between the classes; a value on a limit has the better class",
    "worse": "the side of a limit on which the worse class lies",
    "stop": "classes that stop the machine",
    "check": "classes that call for a look; better ones are ok",
    "ok": "ok, though worse than a marked class",
    "warning_only": "a stop class gives check",
    "low": "tolerance: a prediction below this stops the machine",
    "high": "tolerance: a prediction above this stops the machine",
    "time": "evaluation and calibration go forward in this",
    "life": "names the wheel life or tool; it is also the group",
    "run_to_end": "a learning life ended at its last row, and not at its first lasting stop",
    "ended_early": "learning lives that were taken out before their end, or are still running",
    "smoothing": "the cycles that a smoothed value looks back",
    "confirm": "a stop for wear needs k of the last n cycles; until then it is check",
    "calm": "after a sign of wear, so many cycles get check",
    "notice": "how many cycles ahead to say: dress within …",
    "escape_rate": "at most this share of the bad cycles gets ok; a higher one means fewer checks",
    "false_alarm_rate": "about this share of the good cycles is taken for unusual",
    "all_good": "the cycles of these files count as good until a label says otherwise",
    "chance": "never ok from this chance of a stop class, or of being out of tolerance",
    "range_margin": "how far outside the learned range a measured value may lie, in widths of it",
    "interval": "the level of the predicted intervals",
}
_COLUMNS = """role: "setting" and "feature" are inputs; "measured" is known only afterwards; or "ignored".
Text needs type = "text", or order = ["low", "medium", "high"]."""
_DECISION = (
    'attributes = ["…"]       learn from these inputs only; see also pinned and forbidden',
    'method = "plain"         always a page without weights; or "classic"',
    "max_rules = 12           a shorter page, at some cost in accuracy",
    "miss_costs = {bad = 3}   missing this class is three times as costly",
)
_PREFERENCES = '"gain": more is better. "cost": less is better. "nominal": categories. Unlisted: "unknown".'


@dataclass(frozen=True)
class CreatedStudy:
    """A new study, which has not learned yet, and the plan that it was made by."""

    study: Study
    snapshot: Snapshot
    plan: Plan
    left_out: dict[str, str]
    """The ignored columns, each with the reason."""
    suspects: dict[str, str]
    """The inputs that separate a decision's classes without one miss, each with that decision."""

    @property
    def lives(self) -> str:
        """How many lives there are, and how they ended."""
        return lives_text(find_endings(self.snapshot.settings, self.snapshot.cases))

    def summary(self) -> Iterator[str]:
        """What was made of the data, line by line, for the user to check."""
        settings, cases = self.snapshot.settings, self.snapshot.cases
        if not settings.outcomes and not settings.lives.run_to_end:
            yield "No decision or target: all cycles count as good, and the study learns what is normal."
            yield "If a column tells good from bad, give --decision COLUMN=WORST,…,BEST or --target COLUMN=LOW:HIGH."
        for name, decision in settings.decisions.items():
            marked = ", ".join(map("{} ({})".format, decision.classes, decision.verdicts))
            source = f", cut from {decision.column}" if decision.limits else ""
            classes = f"{', '.join(decision.classes)}; only informs" if decision.only_informs else marked
            yield f"Decision {name}{source}: {classes}; {len(self.snapshot.problems[name].rows):,} labelled"
        for name, target in settings.targets.items():
            drawn = f"by {' and '.join(target.drawn_by)}, from {count(len(target.drawings), 'row')}"
            tolerance = drawn if target.drawn_by else target.band or "not given"
            yield f"Target {name}: tolerance {tolerance}; {len(measured_rows(cases, name)):,} measured"
        if recipe := settings.recordings:
            yield from [f"Sheet: {recipe.sheet}"] if recipe.sheet else []
            yield from recipe.summary()
        for heading, names in self._columns_by_use().items():
            if names := list(filter(None, names)):
                yield f"{heading}: {some(names, 12 if heading == 'Features computed' else 60)}"
        time, lots = not self.plan.time and settings.data.time, not self.plan.group and settings.data.group
        if time:
            yield f"{time} was taken for the time, so the rules are tested on later cycles than they learn from."
        if lots:
            yield f"{lots[0]} was taken for a lot, so the rules are tested on other lots than they learn from."
        if time or lots:
            yield "If that is wrong, use --setting COLUMN to make it an input, or --ignore COLUMN."
        if cases.groups(settings) is None and cases.related(settings) is not None:
            yield "Neighbouring rows resemble each other, so they are held out together. --group says it better."
        deserved = self.snapshot.deserved[self.snapshot.deserved >= 0]
        if len(deserved) and settings.outcomes:
            shares = (f"{percent((deserved == code).mean())} {VERDICTS[code]}" for code in range(3))
            yield f"The data implies: {', '.join(shares)}"

    def _columns_by_use(self) -> dict[str, list]:
        settings, levels = self.snapshot.settings, self.snapshot.cases.facts.levels
        data, recipe, inputs = settings.data, settings.recordings, list(settings.inputs)
        measured = [name for name, column in settings.columns.items() if column.role == "measured"]
        brought = [f"channel {name}" for name in recipe.sampled] + recipe.settings if recipe else inputs
        left_out = (recipe.left_out if recipe else {}) | self.left_out
        return {
            "Id": [settings.id_column or "the row number"],
            "Group": [name if name in inputs else f"{name} (no input)" for name in data.group],
            "Judged apart for each": list(data.per),
            "Time": [data.time],
            "Machine": [data.machine],
            "Counts the cycles since dressing": [data.counter],
            "Life": [data.life and f"{data.life} ({self.lives})"],
            "Features computed": inputs if recipe else [],
            "Every new cycle must bring": brought,
            "Taken as text": [f"{name} ({some(values)})" for name, values in levels.items()],
            "Measured afterwards, so no input": [name for name in measured if name not in data.bookkeeping],
            "Left out": [f"{name} ({why})" for name, why in left_out.items()],
        }


def create_study(folder: Path, plan: Plan, *, simulated: bool = False) -> CreatedStudy:
    """Write study.toml for a plan."""
    if folder.is_file() or (folder / settings_file.SETTINGS_FILE).exists() or (folder / "history").exists():
        raise InputError(f"{folder} already exists, and is left as it is. Choose another name for the study.")
    if plan.run_to_end and not plan.life:
        raise InputError("--run-to-end needs the column that names each life. Give it with --life COLUMN.")
    table, recipe, drafted = preview(plan, folder)
    if recipe and not all(map(table.find, plan.outcomes)):
        if found := with_sheet(plan, folder):
            return create_study(folder, found[0], simulated=simulated)
        _advise_on_sheet(plan, table, recipe)
    fields, reasons = study_fields(folder, plan, table, recipe)

    def drafted_study() -> Snapshot:
        if not validated(fields | {"recordings": recipe}, table.source).inputs:
            raise InputError(
                f"{table.source}: no column is left to learn from. Ids, groups, constants, outcomes and codes for "
                "them are no inputs; --setting COLUMN makes such a column one."
            )
        text = _study_text(fields, drafted, reasons, simulated)
        settings = with_drawings(settings_file.parse(text), folder)
        frame = without_repeats(
            typed(table, settings, recipe.inputs() if recipe else ()), settings, table.source
        )
        return Snapshot(settings, text, as_cases(frame, settings, None))

    snapshot, asked = drafted_study(), set(map(table.find, plan.roles))
    problems = {} if recipe else snapshot.problems
    codes = {
        code: name for name in problems for code in restating_inputs(problems[name]) if code not in asked
    }
    for code, decision in codes.items():
        fields["columns"][code], reasons[code] = {"role": "ignored"}, f"it restates {decision}"
    snapshot = drafted_study() if codes else snapshot
    try:
        require_enough_data(snapshot)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
    store(folder / settings_file.SETTINGS_FILE, snapshot.settings_text.encode())
    if not (folder / ".gitignore").exists():
        store(folder / ".gitignore", b".cache/\n.drafts/\n.lock\n")
    suspects = {
        each: name for name, problem in snapshot.problems.items() for each in separating_inputs(problem)
    }
    return CreatedStudy(Study(folder), snapshot, plan, reasons, suspects)


def settle_suspect(study: Study, name: str, is_input: bool) -> None:
    """Note the user's answer on an input that separates the classes: a good sensor, or the measurement itself."""
    study.set(("columns", name), {"confirmed": True} if is_input else {"role": "measured"})


def _advise_on_sheet(plan: Plan, table: Table, recipe: Recipe) -> None:
    """Refuse recordings that lack an outcome, if the cause is a missing sheet or one without a header."""
    if not recipe.sheet and set(table.columns) <= {CYCLE, recipe.stamp}:
        raise InputError(
            f"{plan.data}: recordings need their classes or measurements. Name the file that has them with "
            "--sheet FILE, and its columns with --sheet-columns A,B,… if it has no header."
        )
    if recipe.sheet_columns and not (plan.recordings or {}).get("sheet_columns"):
        lacking = next(name for name in plan.outcomes if not table.find(name))
        raise InputError(
            f"{table.source} has no header, so no column `{lacking}`. Name its {len(recipe.sheet_columns)} "
            "columns with --sheet-columns A,B,…"
        )


def _study_text(
    fields: Fields, recordings: TomlTable | None, reasons: dict[str, str], simulated: bool
) -> str:
    """`reasons` say why columns were left out."""
    document = tomlkit.document()
    document.add(tomlkit.comment("A drsa-expert study. After a change here, run `drsa-expert learn`."))
    document["format"] = FORMAT
    sections = {
        "simulated": simulated,
        "data": commented_table(fields["data"], _REMARKS),
        "recordings": recordings,
        "columns": commented_table(fields["columns"], reasons, _COLUMNS),
        "decisions": {name: _decision(spec) for name, spec in fields["decisions"].items()},
        "targets": {name: commented_table(spec, _REMARKS) for name, spec in fields["targets"].items()},
        "lives": commented_table(fields.get("lives", {}), _REMARKS),
        "verdict": commented_table(VerdictSettings().model_dump(), _REMARKS),
    }
    document.update({key: each for key, each in sections.items() if each or key in ("data", "columns")})
    return tomlkit.dumps(document)


def _decision(fields: Fields) -> TomlTable:
    usual = {"ordered": True, "ok": (), "warning_only": False, "preferences": fields["preferences"]}
    table = commented_table(
        {key: value for key, value in fields.items() if usual.get(key) != value}, _REMARKS
    )
    for line in _DECISION:
        table.add(tomlkit.comment(line))
    table["preferences"] = commented_table(fields["preferences"], heading=_PREFERENCES)
    return table
