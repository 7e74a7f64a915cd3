"""Correcting the label of a learning cycle. It is noted in study.toml, and the data stays as it is."""

import math

import tomlkit

from knowledge.models.problem import Problem
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Correction
from knowledge.study import Study


def correct(study: Study, problem: Problem, cycle: str, label: str | None, note: str = "") -> Settings:
    """Give a cycle another class, or with None leave it out. It is noted in study.toml, not in the data."""
    row, cases = problem.cases.row(cycle), problem.cases
    witness = {}
    if not problem.settings.id_column:
        numbers = [name for name in problem.settings.inputs if name not in cases.facts.levels]
        values = {name: float(cases.column(name)[row]) for name in numbers[:3]}
        witness = {name: value for name, value in values.items() if not math.isnan(value)}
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
