"""Writing a choice of attributes to study.toml. The command and the app both come through `keep`."""

from knowledge.base.errors import ConflictError, InputError
from knowledge.base.progress import Progress, quiet
from knowledge.models.induction import require_learnable
from knowledge.models.problem import Problem
from knowledge.study import Study
from knowledge.workflows.learn import current_state
from knowledge.workflows.select.choices import CHOICES, as_in, choices_of
from knowledge.workflows.select.search import nested_figures
from knowledge.workflows.select.trials import Trial, logged_trials


def adopt(study: Study, number: int, progress: Progress = quiet) -> Trial:
    """Keep the attributes, preferences and method of a logged trial."""
    trial = next((trial for trial in logged_trials(study) if trial.number == number), None)
    if trial is None:
        raise InputError(f"{study.folder} has no trial {number}; `drsa-expert select --log` lists them")
    today = current_state(study, progress).snapshot
    base = today.problems[today.settings.decision(trial.decision)]
    keep(study, as_in(base, trial), base, progress)
    return trial


def keep(study: Study, problem: Problem, base: Problem, progress: Progress = quiet) -> None:
    """Write a problem's choices to study.toml, for the next `learn`. They were made starting from `base`.

    If a search found the attributes, its nested accuracy is written too, and worked out where it isn't known.
    """
    require_learnable(problem)
    nested = _nested_accuracy(study, problem, progress)
    settings = study.settings()
    written = settings.decisions[settings.decision(problem.name)]
    if written.model_dump(include=CHOICES) not in (choices_of(base), choices_of(problem)):
        raise ConflictError(
            f"someone has changed the choices for `{problem.name}` in study.toml, and they stay. "
            "Look at them, and make yours again."
        )
    wanted = choices_of(problem) | {"nested_accuracy": nested}
    study.set(("decisions", problem.name), {k: v for k, v in wanted.items() if v != getattr(written, k)})


def searched_trials(study: Study, problem: Problem) -> list[Trial]:
    """The logged trials in which a search came upon just these attributes."""
    return [
        trial
        for trial in logged_trials(study, problem.name)
        if trial.was_searched and set(trial.attributes) == set(problem.attributes)
    ]


def _nested_accuracy(study: Study, problem: Problem, progress: Progress) -> float | None:
    everything = problem.changed(attributes=None)
    if problem.attributes == everything.attributes:
        return None
    trials = searched_trials(study, problem)
    if not trials:
        return problem.decision.nested_accuracy  # A change by hand to a searched set is still flattered.
    known = [trial.nested_accuracy for trial in trials if trial.nested_accuracy is not None]
    return round(known[-1] if known else nested_figures(everything, progress).accuracy, 4)
