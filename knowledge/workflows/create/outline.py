"""A new study in the making: the role of each column of a file, until it is a `Plan`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from features.recordings import CYCLE
from knowledge.base.errors import InputError
from knowledge.base.verdict import Verdict
from knowledge.data.labels import as_number
from knowledge.settings.sections import Decision, Target
from knowledge.workflows.create.create import preview
from knowledge.workflows.create.plan import DecisionPlan, Fields, Plan, decision_fields
from knowledge.workflows.create.survey import classes_found, survey

Role = Literal[
    "decision", "cut", "target", "feature", "setting", "measured", "id", "group", "runs", "ignored"
]
PREVIEW_ROWS = 100


@dataclass(frozen=True)
class Use:
    """What one column is for. A column that is cut into classes may be a target as well."""

    role: Role
    decision: DecisionPlan | None = None
    name: str = ""
    """Of a decision that is cut from the column."""
    target: Target | None = None


class StudyOutline:
    """The columns of a file, each with the use that the user has given it so far."""

    def __init__(self, base: Plan) -> None:
        self.base = base
        self.table, recipe, _ = preview(self.base, Path())
        self.of_recordings = recipe is not None
        self.guesses = survey(self.table)
        head = self.table.rows(0, min(PREVIEW_ROWS, len(self.table)))
        self.head = {name: head.text(name) for name in head.columns}
        self.examples = {name: pd.unique(self.table.text(name))[:30].tolist() for name in self.guesses}
        self.uses = {name: Use(guess.role) for name, guess in self.guesses.items()}
        if recipe:
            self.uses = {n: Use("setting" if n in recipe.inputs() else "measured") for n in self.guesses}
            self.uses[CYCLE] = Use("id")
        if any(each.role == "decision" for each in self.table.declared.values()):
            for name, fields in decision_fields(self.base, self.table).items():
                self.uses[name] = Use("decision", DecisionPlan(fields["classes"], fields["ordered"]))
        self._guessed = dict(self.uses)

    @property
    def folder(self) -> Path:
        """A place for the study beside its data, so that the two can move together."""
        data = self.base.data.resolve()
        return data.with_name(f"{data.stem}-study")

    @property
    def is_changed(self) -> bool:
        """Whether any column has another use than was guessed."""
        return self.uses != self._guessed

    def classes(self, column: str) -> list[str]:
        """The labels of a column that is to be a decision."""
        try:
            return classes_found(self.table, column)
        except InputError:
            raise InputError(
                f"`{column}` has too many different values to be classes. Cut it at limits, or predict it."
            ) from None

    def assign(self, column: str, use: Use) -> None:
        """Give a column a use."""
        if self.of_recordings and (use.role in ("id", "feature") or column == CYCLE):
            raise InputError("the recordings themselves give the ids and the signal features")
        if use.role == "id":
            self.uses |= {name: Use("ignored") for name, other in self.uses.items() if other.role == "id"}
        before = self.uses[column]
        if use.role == "cut":
            use = replace(use, target=before.target)
        elif use.role == "target" and before.role == "cut":
            use = replace(before, target=use.target)
        self.uses[column] = use

    def plan(self) -> Plan:
        """The plan for `create_study`."""
        uses = self.uses.items()
        decisions = {use.name or column: use.decision for column, use in uses if use.decision}
        targets = {column: (use.target.low, use.target.high) for column, use in uses if use.target}
        if not decisions and not targets:
            raise InputError("choose a column to judge or to predict first: press Enter on it")
        return replace(
            self.base,
            decisions=decisions,
            targets=targets,
            id=next((column for column, use in uses if use.role == "id"), None),
            group=tuple(column for column, use in uses if use.role in ("group", "runs")),
            group_runs=any(use.role == "runs" for _, use in uses),
            roles={
                column: use.role
                for column, use in uses
                if use != self._guessed[column] and use.role in ("setting", "feature", "measured", "ignored")
            },
        )


def usual_marks(classes: tuple[str, ...], ordered: bool = True) -> dict[str, Verdict]:
    """The verdict that each class has unless the user says otherwise."""
    marks = Decision.model_construct(column="", classes=classes, ordered=ordered).verdicts
    return dict(zip(classes, marks, strict=True))


def typed_number(text: str) -> float:
    """A finite number as a user typed it."""
    number = as_number(text.replace("−", "-"))
    if number is None or not math.isfinite(number):
        raise InputError(f"`{text}` is not a number")
    return number


def target_use(low: str, high: str) -> Use:
    """A target with a typed tolerance, either side of which may be empty."""
    least, most = (typed_number(text) if text.strip() else None for text in (low, high))
    if least is not None and most is not None and least >= most:
        raise InputError("the low limit must be below the high limit")
    return Use("target", target=Target(low=least, high=most))


def cut_use(column: str, name: str, classes: str, limits: str, worse: Literal["above", "below"]) -> Use:
    """A decision cut from a column, with its classes parted by commas and its limits by spaces."""
    labels = tuple(filter(None, map(str.strip, classes.split(","))))
    numbers = tuple(sorted({typed_number(text.rstrip(",;")) for text in limits.split()}))
    if not name.strip() or name.strip() == column:
        raise InputError("give the decision a name of its own")
    if len(labels) < 2 or len(numbers) != len(labels) - 1:
        raise InputError("name two classes or more, and one limit between each two of them")
    return Use("cut", DecisionPlan(labels, cut_from=column, limits=numbers, worse=worse), name.strip())


def recording_options(sheet: Path, rates: str, preset: str) -> Fields:
    """The keywords of `draft_recipe`, with rates typed as `1000` or as `Fn=1000 vib=20000`."""
    pairs = (text.rstrip(",;").rpartition("=") for text in rates.split())
    return {
        "sheet": sheet,
        "rates": {name: typed_number(rate) for name, _, rate in pairs},
        "presets": [preset],
    }
