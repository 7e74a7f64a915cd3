"""Looking into single learning cycles, and correcting their labels."""

from dataclasses import dataclass

import numpy as np
import tomlkit

from drsa_expert.conflicts import find_conflicts
from drsa_expert.core.dominance import dominated, dominating
from drsa_expert.limits import CONFLICT_ROWS
from features.recordings import Signals, load_signals
from knowledge.data.kept import Kept, additions
from knowledge.errors import InputError
from knowledge.problem import Problem
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Correction
from knowledge.study import Study


@dataclass(frozen=True)
class Inconsistencies:
    count: int
    pairs: list[tuple[str, str]]
    """A cycle that is no worse on any attribute yet has the worse class, and the other. The worst first."""
    remeasure: list[str]
    """The fewest cycles whose removal ends all conflicts."""
    exact: bool


def inconsistencies(problem: Problem, limit: int = 50) -> Inconsistencies:
    if len(problem.rows) > CONFLICT_ROWS:
        raise InputError(
            f"conflicts are listed for up to {CONFLICT_ROWS:,} cycles; look at a part of the data"
        )
    found, ids = find_conflicts(problem.table, limit), problem.ids
    pairs = [(ids[above], ids[below]) for above, below in found.pairs]
    return Inconsistencies(found.count, pairs, ids[found.remeasure].tolist(), found.exact)


def cones(problem: Problem, cycle: str) -> tuple[list[str], list[str]]:
    """The other labelled cycles that are at least as good on every attribute, and those at most as good."""
    rows = np.flatnonzero(problem.ids == cycle)
    if not len(rows):
        return [], []
    above, below = (
        problem.ids[cone(problem.table, int(rows[0]))].tolist() for cone in (dominating, dominated)
    )
    return [other for other in above if other != cycle], [other for other in below if other != cycle]


def signals(study: Study, settings: Settings, cycle: str) -> Signals | None:
    """The recording of a learning cycle, with its phases; None for a study of a table."""
    if settings.recordings is None:
        return None
    added = (Kept.read(path).origin.recordings for path in additions(study.folder))
    places = [None, *([study.folder / name for name in names] for names in added if names)]
    errors = []
    for paths in places:
        try:
            return load_signals(settings.recordings, study.folder, cycle, settings.data.options, paths)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def correct(study: Study, problem: Problem, cycle: str, label: str | None, note: str = "") -> Settings:
    """Give a cycle another class, or with None leave it out. It is noted in study.toml, not in the data."""
    row, cases = problem.cases.row(cycle), problem.cases
    witness = {}
    if not problem.settings.id_column:
        numbers = [name for name in problem.settings.inputs if name not in cases.facts.levels]
        values = {name: float(cases.column(name)[row]) for name in numbers[:3]}
        witness = {name: value for name, value in values.items() if value == value}
    correction = Correction(cycle=cycle, decision=problem.name, label=label, note=note, witness=witness)
    return _rewrite(study, problem.name, cycle, correction)


def uncorrect(study: Study, decision: str, cycle: str) -> Settings:
    """Go back to the class in the data."""
    return _rewrite(study, decision, cycle, None)


def _rewrite(study: Study, decision: str, cycle: str, correction: Correction | None) -> Settings:
    def change(text: str) -> str:
        document = settings_file.document(text)
        entries = document.setdefault("corrections", tomlkit.aot())
        for index in reversed(range(len(entries))):
            if (str(entries[index]["cycle"]), entries[index]["decision"]) == (cycle, decision):
                del entries[index]
        if correction:
            entries.append(correction.model_dump(exclude_defaults=True))
        return tomlkit.dumps(document)

    return study.edit_settings(change)
