"""A new study in the app: the answers about its recordings and the role of each column, until it is a `Plan`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from features.recordings import CYCLE
from features.recordings.recipe import Layout
from knowledge.workflows.create.plan import DecisionPlan, Fields, Plan, decision_fields
from knowledge.workflows.create.proposal import free_folder, preview, proposal_for
from knowledge.workflows.create.survey import machine_column
from knowledge.workflows.roles import GROUP_ROLES, LIFE_ROLES, PER_ROLES, ColumnRoles, Use, typed_number


class StudyOutline(ColumnRoles):
    """The columns of a new study's data, starting from what each seems to be."""

    def __init__(self, base: Plan) -> None:
        table, recipe, _ = preview(base, Path())
        super().__init__(table, of_recordings=recipe is not None)
        self.base = base
        self.summary = recipe.summary() if recipe else []
        """How the recordings are understood."""
        self.blanks = recipe.blanks() if recipe else []
        """What the recordings leave open."""
        if recipe:
            inputs = recipe.inputs()
            self.uses = {name: Use("setting" if name in inputs else "measured") for name in self.guesses}
            for name, guess in self.guesses.items():
                if guess.role in ("time", "group") and name not in inputs:
                    self.uses[name] = Use(guess.role)
            if recipe.stamp and not self.having("time"):
                self.uses[recipe.stamp] = Use("time")
            self.uses[CYCLE] = Use("id")
        else:
            self.uses = {name: Use(guess.role) for name, guess in self.guesses.items()}
        proposed = proposal_for(base, table)
        machine = machine_column(table, proposed.per)
        self.uses |= {name: Use("measured") for name in proposed.roles}
        self.uses |= {name: Use("machine" if name == machine else "part number") for name in proposed.per}
        self.uses |= {
            name: Use("decision", each) for name, each in proposed.decisions.items() if each.classes
        }
        if any(each.role == "decision" for each in table.declared.values()):
            for name, fields in decision_fields(base, table).items():
                self.uses[name] = Use("decision", DecisionPlan(fields["classes"], fields["ordered"]))
        self.original = dict(self.uses)

    @property
    def folder(self) -> Path:
        """A free name for the study."""
        return free_folder(self.base.data)

    def plan(self) -> Plan:
        """The plan for `create_study`."""
        uses = self.uses.items()
        decisions = {use.name or column: use.decision for column, use in uses if use.decision}
        targets = {column: (use.target.low, use.target.high) for column, use in uses if use.target}
        run_to_end = bool(self.having("whole life"))
        return replace(
            self.base,
            decisions=decisions,
            targets=targets,
            id=next(iter(self.having("id")), None),
            group=tuple(self.having(*GROUP_ROLES)),
            group_runs=bool(self.having("runs")),
            time=next(iter(self.having("time")), None),
            life=next(iter(self.having(*LIFE_ROLES)), None),
            run_to_end=run_to_end,
            per=tuple(self.having(*PER_ROLES)),
            machine=next(iter(self.having("machine")), ""),
            tolerances=self.drawings,
            roles={
                column: use.role
                for column, use in uses
                if use.role == "measured"
                or (use != self.original[column] and use.role in ("setting", "feature", "ignored"))
            },
        )


AS_FOUND = "as found"
LAYOUTS = (AS_FOUND, *get_args(Layout))


@dataclass(frozen=True)
class RecordingAnswers:
    """What a user has said about some recordings, as it was typed."""

    sheet: Path | None = None
    rates: str = ""
    """`1000`, or `Fn=1000 vib=20000`."""
    layout: str = AS_FOUND
    preset: str = "general"
    cycle_key: str = ""
    """The columns of a long log that name a cycle, parted by commas."""
    sheet_id: str = ""
    constants: str = ""
    """`ds=400 b=20`."""

    def options(self) -> Fields:
        """The keywords of `draft_recipe`."""
        return {
            "sheet": self.sheet,
            "rates": _named_numbers(self.rates),
            "layout": None if self.layout == AS_FOUND else self.layout,
            "presets": [self.preset],
            "cycle_key": _names(self.cycle_key),
            "sheet_id": _names(self.sheet_id),
            "constants": _named_numbers(self.constants),
        }


def _names(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",") if name.strip()]


def _named_numbers(typed: str) -> dict[str, float]:
    pairs = (text.rstrip(",;").rpartition("=") for text in typed.split())
    return {name: typed_number(number) for name, _, number in pairs}
