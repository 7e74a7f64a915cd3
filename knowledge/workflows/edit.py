"""Edits beyond a draft's own: trying one on a user's cycles, and choosing another escape rate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from knowledge.analysis.evaluation.differences import PreviewCycles
from knowledge.base.errors import ConflictError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, rate_text, some
from knowledge.batch.offline import diagnose_files
from knowledge.learning.models import with_predictors
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.policy.run import Assessment, run
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Decision, Target
from knowledge.study import Study
from knowledge.study.draft import Draft


def cycles_in(
    draft: Draft, paths: Sequence[Path], settings: Path | None = None, progress: Progress = quiet
) -> PreviewCycles:
    """The cycles of a user's tables or recordings, for `Draft.preview`. `settings` is a sheet for recordings."""
    by_inputs: dict[tuple[tuple[str, bool], ...], list[tuple[np.ndarray, InputValues]]] = {}

    def read(model: Model) -> list[tuple[np.ndarray, InputValues]]:
        """Files are slow to read, and most edits need no other inputs."""
        inputs = tuple(zip(model.inputs.names, model.inputs.required.tolist(), strict=True))
        if inputs not in by_inputs:
            chunks = diagnose_files(model, paths, settings=settings, progress=progress)
            by_inputs[inputs] = [(chunk.rows["cycle"].to_numpy(object), chunk.readings) for chunk in chunks]
        return by_inputs[inputs]

    def judge(model: Model) -> list[Assessment]:
        state = model.follow()
        return [run(model, readings, state, ids) for ids, readings in read(model)]

    ids = np.concatenate([ids for ids, _ in read(draft.base.model)])
    title = f"the {count(len(ids), 'cycle')} of {some((path.name for path in paths), 3)}"
    return PreviewCycles(draft.decision, title, ids, judge)


def own_rates(settings: Settings) -> dict[str, float]:
    """The decisions and targets that have a rate of their own."""
    parts: dict[str, Decision | Target] = {**settings.decisions, **settings.targets}
    return {name: part.escape_rate for name, part in parts.items() if part.escape_rate}


def promise_at(snapshot: Snapshot, rate: float) -> str:
    """The promise if all decisions and targets kept another rate."""
    return replace(snapshot, promises=snapshot.promises_at(rate)).promise


def set_escape_rate(study: Study, rate: float, progress: Progress = quiet) -> Snapshot:
    """Give every decision and target one rate, in study.toml and in a new version. The rules stay as they are."""
    saved = study.snapshot()
    text = _text_with_rate(saved.settings_text, rate)
    # The version's settings may hold options of its learning, which its text lacks.
    changes: dict[str, object] = {"verdict": settings_file.parse(text).verdict}
    for section in ("decisions", "targets"):
        parts = getattr(saved.settings, section).items()
        changes[section] = {name: part.model_copy(update={"escape_rate": None}) for name, part in parts}
    changed = replace(saved, settings=saved.settings.model_copy(update=changes), settings_text=text)
    changed = with_predictors(changed, saved.reusable_predictors, progress)
    study.settings()  # A study.toml that can't be read is refused before anything is written.
    with study.writing() as latest:
        if latest and latest.number != saved.number:
            raise ConflictError(f"version {latest.number} was saved meanwhile. Choose the rate again.")
        changed = study.commit(changed, "edit", f"Set the escape rate to {rate_text(rate)}")
    study.edit_settings(lambda today: _text_with_rate(today, rate))
    return changed


def _text_with_rate(text: str, rate: float) -> str:
    settings = settings_file.parse(text)
    for name in own_rates(settings):
        section = "decisions" if name in settings.decisions else "targets"
        text = settings_file.with_values(text, (section, name), {"escape_rate": None})
    return settings_file.with_values(text, ("verdict",), {"escape_rate": rate})
