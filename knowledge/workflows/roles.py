"""The role of each column, as a user gives it for a new study or changes it in one that exists."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from features.recordings import CYCLE
from features.tables import Table
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.undo import UndoHistory
from knowledge.data.labels import as_number, distinct_labels
from knowledge.settings.schema import checked
from knowledge.settings.sections import Target
from knowledge.workflows.create.plan import DecisionPlan, Plan, decision_fields
from knowledge.workflows.create.proposal import preview, proposal_for
from knowledge.workflows.create.survey import machine_column, survey

_Judged = Literal["decision", "cut", "target"]
_Bookkeeping = Literal["id", "time", "group", "runs", "life", "whole life", "machine", "part number"]
Role = Literal[_Judged, "feature", "setting", "formula", "measured", _Bookkeeping, "ignored"]
INPUT_ROLES: tuple[Role, ...] = ("feature", "setting")
GROUP_ROLES: tuple[Role, ...] = ("group", "runs")
LIFE_ROLES: tuple[Role, ...] = ("life", "whole life")
PER_ROLES: tuple[Role, ...] = ("machine", "part number")
FOR_ONE_COLUMN = {"id": ("id",), "time": ("time",), "machine": ("machine",), "life": LIFE_ROLES}
"""By key of [data]: the roles that only one column can have."""
_PREVIEW_ROWS = 100
_EXAMPLES = 30


@dataclass(frozen=True)
class Use:
    """What one column is for. A column that is cut into classes may be a target as well."""

    role: Role
    decision: DecisionPlan | None = None
    name: str = ""
    """Of the decision, where that is not the column's."""
    target: Target | None = None
    formula: str = ""
    sensor: str = ""
    """Where the user has named it."""
    drawings: Path | None = None
    """For a target: the table with each part number's tolerance."""


class ColumnRoles:
    """The columns of a table, each with the use that it has so far."""

    def __init__(self, table: Table, of_recordings: bool) -> None:
        self.table, self.of_recordings = table, of_recordings
        self.guesses = survey(table)
        head = table.head(_PREVIEW_ROWS)
        self.first_rows = {name: head.text(name) for name in head.columns}
        self.examples = {name: pd.unique(table.text(name))[:_EXAMPLES].tolist() for name in table.columns}
        self.uses: dict[str, Use] = {}
        self.original: dict[str, Use] = {}
        """The uses before the user changed any."""
        self._history = UndoHistory[dict[str, Use]]()

    @property
    def is_changed(self) -> bool:
        """Whether the user has changed anything."""
        return self.uses != self.original

    def classes(self, column: str) -> list[str]:
        """The labels of a column that is to be a decision."""
        if self.uses[column].role == "decision" and (plan := self.uses[column].decision):
            return list(plan.classes)
        if len(labels := distinct_labels(self.table.text(column))) > limits.CLASSES:
            raise InputError(f"`{column}` has too many values for classes. Cut it at limits, or predict it.")
        return labels

    def having(self, *roles: Role) -> list[str]:
        """The columns that have one of the roles."""
        return [column for column, use in self.uses.items() if use.role in roles]

    @property
    def drawings(self) -> Path | None:
        """The table of tolerances, if a target has one."""
        return next((use.drawings for use in self.uses.values() if use.drawings), None)

    def assign(self, columns: Iterable[str], use: Use) -> None:
        """Give some columns a use, as one step of undo."""
        uses = dict(self.uses)
        for column in columns:
            if self.of_recordings and (use.role in ("id", "feature") or column == CYCLE):
                raise InputError("the recordings themselves give the ids and the signal features")
            if uses[column].formula:
                raise InputError(f"`{column}` is a formula, and can have no other role")
            for roles in FOR_ONE_COLUMN.values():
                if use.role in roles:
                    uses |= {name: Use("ignored") for name, other in uses.items() if other.role in roles}
            uses[column] = _combined(self.uses[column], use)
        if drawings := use.drawings:  # A study has one such table.
            uses |= {name: replace(each, drawings=drawings) for name, each in uses.items() if each.drawings}
        self._change_to(uses)

    def undo(self, *, redo: bool = False) -> None:
        """Take the last change back, or with `redo` make it again."""
        self.uses = self._history.step(self.uses, redo=redo)

    def _change_to(self, uses: dict[str, Use]) -> None:
        self._history.record(self.uses)
        self.uses = uses


def _combined(before: Use, new: Use) -> Use:
    """Cutting a column and predicting it go together, and a decision keeps its name."""
    if new.role == "cut":
        return replace(new, target=before.target, drawings=before.drawings)
    if new.role == "target" and before.role == "cut":
        return replace(before, target=new.target, drawings=new.drawings)
    if new.role == before.role == "decision":
        return replace(before, decision=new.decision)
    return replace(new, sensor=before.sensor)


class StudyOutline(ColumnRoles):
    """The columns of a new study's data, starting from what each seems to be, until they make a `Plan`."""

    def __init__(self, base: Plan) -> None:
        base, table, recipe, _ = preview(base, Path())
        super().__init__(table, of_recordings=recipe is not None)
        self.base = base
        self.summary, self.blanks = (recipe.summary(), recipe.blanks()) if recipe else ([], [])
        """How the recordings are understood, and what they leave open."""
        self.uses = {name: Use(guess.role) for name, guess in self.guesses.items()}
        if recipe:
            self.uses |= {name: Use("measured") for name in self.having("feature", "id", "ignored")}
            self.uses |= {name: Use("setting") for name in recipe.settings} | {CYCLE: Use("id")}
            if recipe.stamp and not self.having("time"):
                self.uses[recipe.stamp] = Use("time")
        proposed = proposal_for(base, table)
        machine, decisions = machine_column(table, proposed.per), proposed.decisions
        self.uses |= {name: Use("measured") for name in proposed.roles}
        self.uses |= {name: Use("machine" if name == machine else "part number") for name in proposed.per}
        self.uses |= {name: Use("decision", each) for name, each in decisions.items() if each.classes}
        self.unordered = [name for name, each in decisions.items() if not each.classes]
        """The columns that look like a decision, and whose classes only the user can put in order."""
        for name, declared in decision_fields(base, table).items():
            self.uses[name] = Use("decision", DecisionPlan(declared["classes"], declared["ordered"]))
        self.original = dict(self.uses)

    def plan(self) -> Plan:
        """The plan for `create_study`."""
        uses = self.uses.items()
        changed = {column: use.role for column, use in uses if use != self.original[column]}
        roles = {name: role for name, role in changed.items() if role in ("setting", "feature", "ignored")}
        return replace(
            self.base,
            decisions={use.name or column: use.decision for column, use in uses if use.decision},
            targets={column: (use.target.low, use.target.high) for column, use in uses if use.target},
            id=next(iter(self.having("id")), None),
            group=tuple(self.having(*GROUP_ROLES)),
            group_runs=bool(self.having("runs")),
            time=next(iter(self.having("time")), None),
            life=next(iter(self.having(*LIFE_ROLES)), None),
            run_to_end=bool(self.having("whole life")),
            per=tuple(self.having(*PER_ROLES)),
            machine=next(iter(self.having("machine")), ""),
            tolerances=self.drawings,
            roles=roles | dict.fromkeys(self.having("measured"), "measured"),
        )


def typed_number(text: str) -> float:
    """A finite number as a user typed it."""
    number = as_number(text.strip().replace("−", "-"))
    if number is None or not math.isfinite(number):
        raise InputError(f"`{text}` is not a number")
    return number


def target_use(low: str, high: str) -> Use:
    """A target with a typed tolerance, either side of which may be empty."""
    least, most = (typed_number(text) if text.strip() else None for text in (low, high))
    return Use("target", target=checked(Target, {"low": least, "high": most}))


def cut_use(column: str, name: str, classes: str, cuts: str, worse: Literal["above", "below"]) -> Use:
    """A decision cut from a column, with its classes parted by commas and its limits by spaces."""
    labels = tuple(filter(None, map(str.strip, classes.split(","))))
    numbers = tuple(sorted({typed_number(text.rstrip(",;")) for text in cuts.split()}))
    if not name.strip() or name.strip() == column:
        raise InputError("give the decision a name of its own")
    if len(labels) < 2 or len(numbers) != len(labels) - 1 or len(set(labels)) < len(labels):
        raise InputError("name two different classes or more, and one limit between each two of them")
    return Use("cut", DecisionPlan(labels, cut_from=column, limits=numbers, worse=worse), name.strip())
