"""Learning a study: its rule bases and predictors, saved as one version."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from knowledge.analysis.evaluation.checks import weaknesses
from knowledge.base.errors import ConflictError, DamagedError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.learning.models import learn_models, require_enough_data, with_predictors
from knowledge.learning.prediction import require_trainable
from knowledge.learning.snapshot import Snapshot
from knowledge.learning.succession import carried_over
from knowledge.rules.book import RuleBook
from knowledge.rules.rulefile import parse_book, read_rule_text, rule_path
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE, Method
from knowledge.study import Study, transaction
from knowledge.study.sources import read_learning_data


@dataclass(frozen=True)
class CurrentState:
    """The study as the next `learn` would take it: today's study.toml and data."""

    snapshot: Snapshot
    """Unsaved, and without books or predictors."""
    saved: Snapshot | None
    remarks: list[str]
    is_damaged: bool = False
    """Whether only the rules of the latest version could be read. `saved` then has nothing else."""

    @property
    def is_learned(self) -> bool:
        """Whether the latest version was learned from these very settings and cycles."""
        saved, now = self.saved, self.snapshot
        if saved is None or saved.cases.fingerprint != now.cases.fingerprint:
            return False
        drawings = saved.settings.drawings.items()
        if any(not rows.items() <= now.settings.drawings.get(name, {}).items() for name, rows in drawings):
            return False
        return settings_file.parse(saved.settings_text) == settings_file.parse(now.settings_text)


def current_state(study: Study, progress: Progress = quiet) -> CurrentState:
    """Read study.toml and the data as they are now."""
    return _read_state(study, study.latest, progress)


def _read_state(study: Study, latest: Callable[[], Snapshot | None], progress: Progress) -> CurrentState:
    text = study.settings_text()
    settings, saved = settings_file.parse(text, study.folder / settings_file.SETTINGS_FILE), latest()
    data = read_learning_data(study.folder, settings, saved, progress)
    return CurrentState(Snapshot(data.settings, text, data.cases(once=True)), saved, data.remarks)


def learn(
    study: Study,
    *,
    method: Method | None = None,
    max_rules: int | None = None,
    consistency: float | None = None,
    afresh: bool = False,
    message: str = "",
    progress: Progress = quiet,
) -> tuple[Snapshot, list[str]]:
    """Learn and save a version; also gives remarks on the data. Options hold for this version alone.

    Learning starts from the present rules, unless it is `afresh`. The expert's own stay either way.
    """
    try:
        work = current_state(study, progress)
    except DamagedError as error:  # Learning needs only the rules of the latest version.
        work = _read_state(study, lambda: None, progress)
        remarks = [*work.remarks, f"{error} The new version does not need it."]
        work = CurrentState(work.snapshot, study.rules_alone(work.snapshot.cases), remarks, is_damaged=True)
    snapshot, options = work.snapshot, {"method": method, "max_rules": max_rules, "consistency": consistency}
    for name, decision in snapshot.settings.decisions.items():
        given = {key: value for key, value in options.items() if value is not None}
        if method == "plain" and not decision.ordered:
            del given["method"]  # Classes without an order have no plain page.
        if given:
            snapshot = replace(snapshot, settings=snapshot.settings.with_decision(name, **given))
    require_enough_data(snapshot)
    books = {name: _starting_book(study, snapshot, work.saved, name) for name in snapshot.pages}
    known = work.saved.reusable_predictors if work.saved else []
    learned = learn_models(snapshot, books, afresh=afresh, known=known, progress=progress)
    saved = _save(study, learned, work, message or "Learned")
    return saved, [*work.remarks, *_remarks(saved, work.saved)]


def train(study: Study, progress: Progress = quiet) -> Snapshot:
    """Train the predictors anew, and keep the rules unless the settings or the cycles have changed."""
    work = current_state(study, progress)
    if work.saved is None or not work.is_learned:
        return learn(study, progress=progress)[0]
    return _save(study, with_predictors(work.saved, (), progress), work, "Trained the predictor")


def unlearned(study: Study, progress: Progress = quiet) -> Snapshot:
    """An unsaved first version with no learned rules, for imported ones to go into."""
    snapshot = current_state(study, progress).snapshot
    require_trainable(snapshot.settings, snapshot.cases)
    books = {name: _starting_book(study, snapshot, None, name) for name in snapshot.pages}
    return with_predictors(snapshot.replaced(normal_book=books.pop(NORMAL_PAGE), books=books), (), progress)


def _starting_book(study: Study, snapshot: Snapshot, saved: Snapshot | None, decision: str) -> RuleBook:
    vocabulary, path = snapshot.pages[decision].problem.vocabulary, study.folder / rule_path(decision)
    if saved and (earlier := _earlier_name(snapshot.settings, saved.settings, decision)):
        return carried_over(saved.all_books[earlier], saved.pages[earlier].problem.vocabulary, vocabulary)
    if path.exists():  # The expert wrote rules before anything was learned.
        return RuleBook().retyped(parse_book(read_rule_text(path), vocabulary, str(path)))
    return RuleBook()


def _earlier_name(new: Settings, old: Settings, decision: str) -> str | None:
    """A decision keeps its rules when it is renamed."""
    if decision in (*old.decisions, NORMAL_PAGE):
        return decision
    column = new.decisions[decision].column
    return next((n for n, d in old.decisions.items() if n not in new.decisions and d.column == column), None)


def _remarks(learned: Snapshot, saved: Snapshot | None) -> Iterator[str]:
    settings, cases = learned.settings, learned.cases
    if saved and saved.digest == learned.digest:
        yield f"Nothing has changed since version {saved.number}, so this version judges just as that one does."
    yield from weaknesses(learned)
    for name, target in settings.targets.items():
        if not target.has_tolerance and not (saved and name in saved.settings.targets):
            yield f"`{name}` has no tolerance, so its prediction never stops a cycle. Give it `low` or `high`."
        lacking = cases.frame.loc[np.isnan(cases.middles(settings, name)), list(target.drawn_by)]
        if len(lacking):
            parts = some(" ".join(row) for row in lacking.drop_duplicates().to_numpy(str))
            yield f"{settings.data.tolerances} has no limits of {name} for {parts}, so those sizes are left out."
    if saved:
        continued = {_earlier_name(settings, saved.settings, name) for name in learned.books}
        for name in saved.books.keys() - continued:
            yield f"`{name}` is no longer a decision. Its rules are kept in version {saved.number}."


def _save(study: Study, learned: Snapshot, work: CurrentState, message: str) -> Snapshot:
    with transaction.locked(study.folder) if work.is_damaged else study.writing():
        latest = max(study.history.numbers(), default=None)
        if latest != (work.saved and work.saved.number):
            raise ConflictError(f"version {latest} was saved in the meantime, and is kept. Learn again.")
        if work.is_damaged:
            return study.replace_with(learned, "learn", message, keep_settings=True)
        return study.commit(learned, "learn", message)
