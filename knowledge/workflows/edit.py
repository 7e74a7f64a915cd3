"""Editing a decision's rules: a draft, help with typing, the bands, and a preview of the effect."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, some
from knowledge.diagnosis.inputs import InputValues
from knowledge.diagnosis.model import Model
from knowledge.editing.bands import Band, Bands, Limit
from knowledge.editing.moving import RateForbidsError
from knowledge.editing.preview import Preview, TrialCycles, VerdictCounts
from knowledge.editing.sweep import page_bands
from knowledge.editing.typed_moves import parse_move
from knowledge.evaluation.differences import VerdictChange
from knowledge.language.completion import Completion, completions
from knowledge.language.printing import rule_text
from knowledge.line.batch.pipeline import diagnose_files
from knowledge.study.draft import Draft

__all__ = [
    "Band",
    "Bands",
    "Completion",
    "Draft",
    "Limit",
    "Preview",
    "RateForbidsError",
    "TrialCycles",
    "VerdictChange",
    "VerdictCounts",
    "completions",
    "cycles_in",
    "page_bands",
    "parse_move",
    "rule_text",
]


def cycles_in(
    draft: Draft, paths: Sequence[Path], settings: Path | None = None, progress: Progress = quiet
) -> TrialCycles:
    """The cycles of a user's tables or recordings, for `Draft.preview`. `settings` is a sheet for recordings."""
    by_inputs: dict[tuple[tuple[str, bool], ...], tuple[np.ndarray, InputValues]] = {}

    def read(model: Model) -> tuple[np.ndarray, InputValues]:
        inputs = tuple(zip(model.inputs.names, model.inputs.required.tolist(), strict=True))
        if inputs not in by_inputs:
            by_inputs[inputs] = _read_whole(model, paths, settings, progress)
        return by_inputs[inputs]

    ids, _ = read(Model(draft.base))
    title = f"the {count(len(ids), 'cycle')} of {some((path.name for path in paths), 3)}"
    return TrialCycles(draft.decision, title, ids, lambda model: read(model)[1])


def _read_whole(
    model: Model, paths: Sequence[Path], settings: Path | None, progress: Progress
) -> tuple[np.ndarray, InputValues]:
    """The ids and the values of all cycles in some files."""
    ids: list[str] = []
    values = []
    errors: dict[int, str] = {}
    notes: dict[tuple[int, str], str] = {}
    for chunk in diagnose_files(model, paths, settings=settings, progress=progress):
        errors |= {len(ids) + row: why for row, why in chunk.readings.errors.items()}
        notes |= {(len(ids) + row, name): why for (row, name), why in chunk.readings.notes.items()}
        values.append(chunk.readings.values)
        ids += chunk.rows["cycle"].tolist()
    if not ids:
        raise InputError(f"{paths[0]} holds no cycle")
    return np.array(ids, dtype=object), InputValues(np.concatenate(values), errors, notes)
