"""Exporting a study's rules or its table of cycles, and importing rules in place of the learned ones."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
import pandas as pd

from features.tables import Declaration, format_isf
from knowledge.base.files import write_whole
from knowledge.base.progress import Progress, quiet
from knowledge.batch.writers import write_frames
from knowledge.exchange.rules import RULE_FORMATS, Exported, declarations, export_rules
from knowledge.learning.applied_rules import AppliedRules, with_quantities
from knowledge.learning.snapshot import Snapshot
from knowledge.study import Study

if TYPE_CHECKING:
    from knowledge.study.draft import Draft


FORMATS = {**RULE_FORMATS, "card": ".html"}
"""Each format with the usual suffix of its files."""


def export(
    study: Study,
    snapshot: Snapshot,
    form: str | None = None,
    decision: str | None = None,
    output: Path | None = None,
) -> Exported:
    """A version's rules in one of the FORMATS; by default, in that of the output's suffix. Nothing is written."""
    suffix = output.suffix.lower() if output else ""
    suffix = ".html" if suffix == ".htm" else suffix
    form = form or next((name for name, usual in FORMATS.items() if suffix in (usual, f".{name}")), "text")
    if form != "card":
        return export_rules(snapshot, form, decision)
    from knowledge.reports.card import card_document, card_text
    from knowledge.reports.html import html_report

    card = card_document(snapshot.priced_policy, _release_text(study, snapshot.number), decision)
    name = study.folder.resolve().name
    return Exported(html_report(card, name).decode() if suffix == ".html" else card_text(card), [])


def _release_text(study: Study, number: int) -> str:
    own = [release for release in study.history.releases() if release.number == number]
    state = f"released by {own[-1].author} on {own[-1].time:%Y-%m-%d}" if own else "not released"
    other = "" if study.released() in (None, number) else f"; the line uses version {study.released()}"
    return f"version {number}, {state}{other}"


def import_draft(
    study: Study, path: Path, decision: str | None = None, progress: Progress = quiet
) -> "Draft":
    """A draft with the file's rules beside the expert's own. Nothing is saved until the draft is."""
    # An export starts faster without these.
    from knowledge.exchange.importing import read_rules
    from knowledge.learning.succession import with_new_rules
    from knowledge.study.draft import Draft
    from knowledge.workflows.learn import unlearned

    draft = Draft(study, decision, study.latest() or unlearned(study, progress))
    imported = read_rules(path, draft.problem)
    book = with_new_rules(draft.problem, draft.book, imported)
    draft.apply(replace(book, note=book.note or imported.note))
    return draft


def write_cases(study: Study, snapshot: Snapshot, output: Path | TextIO, decision: str | None = None) -> None:
    """Ids, inputs, measurements and corrected classes. An .isf file holds one decision's labelled cycles."""
    if isinstance(output, Path):
        study.require_free(output)
        if output.suffix.lower() == ".isf":
            write_whole(output, _isf(snapshot.rules[snapshot.settings.decision(decision)]).encode())
            return
    classes = {name: _labels(p.decision.classes, p.all_ranks) for name, p in snapshot.problems.items()}
    write_frames([snapshot.cases.with_ids(snapshot.settings.id_column or "cycle").assign(**classes)], output)


def _labels(names: tuple[str, ...], codes: np.ndarray) -> np.ndarray:
    """The name for each code, and no text for -1."""
    return np.array([*names, ""], dtype=object)[codes.astype(int)]


def _isf(applied: AppliedRules) -> str:
    """The attributes that the decision learns from, and all others that its rules test."""
    problem = applied.problem
    names = list(dict.fromkeys([*problem.attributes, *applied.base.table.position]))
    table = with_quantities(problem.whole_table, names).project(names)
    columns, declared = {}, declarations(table.attributes, problem)
    if name := problem.settings.id_column:
        columns[name], declared = problem.ids, {name: Declaration("id"), **declared}
    for each, values in zip(table.attributes, table.values.T, strict=True):
        columns[each.name] = _labels(each.levels, np.nan_to_num(values, nan=-1)) if each.levels else values
    columns[problem.name] = _labels(problem.decision.classes, problem.all_ranks[problem.rows])
    return format_isf(pd.DataFrame(columns), declared)
