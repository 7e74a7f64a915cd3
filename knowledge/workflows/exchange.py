"""Exporting rules, and importing them in place of a decision's learned ones."""

from dataclasses import replace
from pathlib import Path

from knowledge.base.progress import Progress, quiet
from knowledge.exchange.importing import read_rules
from knowledge.exchange.rules import FORMATS, export_rules, format_of
from knowledge.models.succession import with_new_rules
from knowledge.study import Study
from knowledge.study.draft import Draft
from knowledge.workflows.learn import unlearned

__all__ = ["FORMATS", "export_rules", "format_of", "import_draft"]


def import_draft(study: Study, path: Path, decision: str | None = None, progress: Progress = quiet) -> Draft:
    """A draft with the file's rules beside the expert's own. Nothing is saved until the draft is."""
    draft = Draft(study, decision, study.latest() or unlearned(study, progress))
    imported = read_rules(path, draft.problem)
    book = with_new_rules(draft.problem, draft.book, imported)
    draft.apply(replace(book, note=book.note or imported.note))
    return draft
