"""Writing a new study, and telling what was made of the data. Everything is checked before anything is written."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Table as TomlTable

from features.recordings.drafting.draft import commented_table, remarks_of
from knowledge.analysis.evaluation.checks import restating_inputs, separating_inputs
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, store
from knowledge.base.verdict import VERDICTS
from knowledge.base.wording import count, listed, percent, some
from knowledge.data.columns import as_cases, typed
from knowledge.data.merging import without_repeats
from knowledge.data.tolerances import with_drawings
from knowledge.learning.life_models import find_endings, lives_text
from knowledge.learning.models import require_enough_data
from knowledge.learning.prediction import measured_rows
from knowledge.learning.snapshot import Snapshot
from knowledge.settings import file as settings_file
from knowledge.settings.schema import validated
from knowledge.settings.sections import Data, Decision, LifeSettings, Section, Target, VerdictSettings
from knowledge.study import Study
from knowledge.workflows.create.plan import Fields, Plan, study_fields
from knowledge.workflows.create.proposal import preview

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
        guessed = [x for x in ("time", "group") if getattr(settings.data, x) and not getattr(self.plan, x)]
        if guessed:
            yield f"Guessed: the {listed(guessed)}. If wrong, give --setting COLUMN or --ignore COLUMN."
        if cases.groups(settings) is None and cases.related(settings) is not None:
            yield "Neighbouring rows are alike, so tests keep them together. For lots, give --group COLUMN."
        deserved = self.snapshot.deserved[self.snapshot.deserved >= 0]
        if len(deserved) and settings.outcomes:
            shares = (f"{percent((deserved == n).mean())} {VERDICTS[n]}" for n in range(3) if n in deserved)
            yield f"By their results, these cycles deserve: {', '.join(shares)}"

    def _columns_by_use(self) -> dict[str, list]:
        settings, levels = self.snapshot.settings, self.snapshot.cases.facts.levels
        data, recipe, inputs = settings.data, settings.recordings, list(settings.inputs)
        measured = [name for name, column in settings.columns.items() if column.role == "measured"]
        brought = [f"channel {name}" for name in recipe.sampled] + recipe.settings if recipe else inputs
        told = {*data.bookkeeping, *settings.decisions, *settings.targets}
        left_out = (recipe.left_out if recipe else {}) | self.left_out
        return {
            "Id": [settings.id_column or "the row number"],
            "Group": [name if name in inputs else f"{name} (no input)" for name in data.group],
            "Judged apart for each": list(data.per),
            "Time": [data.time],
            "Machine": [] if [data.machine] == list(data.per) else [data.machine],
            "Counts the cycles since dressing": [data.counter],
            "Life": [data.life and f"{data.life} ({self.lives})"],
            "Features computed": inputs if recipe else [],
            "Every new cycle must bring": brought,
            "Taken as text": [f"{name} ({some(values)})" for name, values in levels.items()],
            "Measured afterwards, so no input": [name for name in measured if name not in told],
            "Left out": [f"{name} ({why})" for name, why in left_out.items()],
        }


def create_study(folder: Path, plan: Plan, *, simulated: bool = False) -> CreatedStudy:
    """Write study.toml for a plan."""
    if folder.is_file() or (folder / settings_file.SETTINGS_FILE).exists() or (folder / "history").exists():
        raise InputError(f"{folder} already exists, and is left as it is. Choose another name for the study.")
    if plan.run_to_end and not plan.life:
        raise InputError("--run-to-end needs the column that names each life. Give it with --life COLUMN.")
    plan, table, recipe, drafted = preview(plan, folder)
    fields, reasons = study_fields(folder, plan, table, recipe)

    def drafted_study() -> Snapshot:
        if not validated(fields | {"recordings": recipe}, table.source).inputs:
            raise InputError(
                f"{table.source}: no column is left to learn from. Ids, groups, constants, outcomes and codes for "
                "them are no inputs; --setting COLUMN makes such a column one."
            )
        text = _study_text(fields | {"simulated": simulated}, drafted, reasons)
        settings = with_drawings(settings_file.parse(text), folder)
        frame = typed(table, settings, recipe.inputs() if recipe else ())
        cases = as_cases(without_repeats(frame, settings, table.source), settings, None)
        return Snapshot(settings, text, cases)

    snapshot, asked = drafted_study(), set(map(table.find, plan.roles))
    problems = {} if recipe else snapshot.problems
    codes = {code: name for name in problems for code in restating_inputs(problems[name])}
    codes = {code: decision for code, decision in codes.items() if code not in asked}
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
    problems = snapshot.problems
    suspects = {each: name for name in problems for each in separating_inputs(problems[name])}
    return CreatedStudy(Study(folder), snapshot, plan, reasons, suspects)


def settle_suspect(study: Study, name: str, is_input: bool) -> None:
    """Note the user's answer on an input that separates the classes: a good sensor, or the measurement itself."""
    study.set(("columns", name), {"confirmed": True} if is_input else {"role": "measured"})


def _study_text(fields: Fields, recordings: TomlTable | None, reasons: dict[str, str]) -> str:
    """`reasons` say why columns were left out."""
    document = tomlkit.document()
    document.add(tomlkit.comment("A drsa-expert study. After a change here, run `drsa-expert learn`."))
    document["format"] = FORMAT
    sections = {
        "simulated": fields["simulated"],
        "data": _section(Data, fields["data"]),
        "recordings": recordings,
        "columns": commented_table(fields["columns"], reasons, _COLUMNS),
        "decisions": {name: _decision(spec) for name, spec in fields["decisions"].items()},
        "targets": {name: _section(Target, spec) for name, spec in fields["targets"].items()},
        "lives": _section(LifeSettings, fields.get("lives", {})),
        "verdict": _section(VerdictSettings, VerdictSettings().model_dump()),
    }
    document.update({key: each for key, each in sections.items() if each or key in ("data", "columns")})
    return tomlkit.dumps(document)


def _section(kind: type[Section], fields: Fields) -> TomlTable:
    return commented_table(fields, remarks_of(kind))


def _decision(fields: Fields) -> TomlTable:
    usual = {"ordered": True, "ok": (), "warning_only": False, "preferences": fields["preferences"]}
    table = _section(Decision, {key: value for key, value in fields.items() if usual.get(key) != value})
    for line in _DECISION:
        table.add(tomlkit.comment(line))
    table["preferences"] = commented_table(fields["preferences"], heading=_PREFERENCES)
    return table
