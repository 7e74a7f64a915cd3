"""An open study with the work in hand: rule drafts, and attributes that are being tried."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout

from features.recordings.extraction import load_signals
from features.signals.channel import Signals
from knowledge.base.errors import InputError
from knowledge.base.files import Record, read_record, safe_name, store
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.learning.problem import Problem
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.book import RuleBook
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE
from knowledge.study import Study
from knowledge.study.clones import edits_redone
from knowledge.study.draft import Draft
from knowledge.study.sources import StoredTable, additions
from knowledge.workflows.learn import CurrentState, current_state
from knowledge.workflows.select import choices, trials


@dataclass(frozen=True)
class StudyState:
    """The study as it was on disk at one moment."""

    work: CurrentState
    adopted: Snapshot
    """Today's study with the attributes that `learn` would use."""
    is_learned: bool
    released: int | None
    stamp: object


def stamp(study: Study) -> object:
    """A quick look at the folder, which differs after a new version, a release or an edit by hand."""
    files = sorted([*study.folder.glob(settings_file.SETTINGS_FILE), *study.folder.glob("rules/*.rules")])
    return study.history.numbers(), study.released(), [(path, path.stat().st_mtime_ns) for path in files]


def read(study: Study, progress: Progress = quiet) -> StudyState:
    """Read the study's settings, data and latest version."""
    progress("Reading the study", 0, 0)
    study.latest()  # It records edits by hand, which changes the stamp.
    before = stamp(study)
    work = current_state(study, progress)
    return StudyState(work, choices.as_learn_takes_it(work), work.is_learned, study.released(), before)


class _KeptDraft(Record):
    base: int
    book: RuleBook
    digest: str = ""
    """Of the base, whose number moves when two clones are brought together."""


class Workspace:
    """Its methods are quick. What is slow is done by `read`, in any thread, and handed to `take`."""

    def __init__(self, study: Study, state: StudyState) -> None:
        self.study, self.state = study, state
        self.page = self._foremost() or NORMAL_PAGE
        """The page of rules that is being looked at: a decision's, or that of what is normal."""
        self.drafts: dict[str, Draft] = {}
        self._locks: dict[str, FileLock] = {}
        """By page: the lock beside the file that keeps its draft. It keeps other apps off, and ends with a crash."""
        self.tried: dict[str, Problem] = {}
        """The decisions whose attributes, as on show, are not those of study.toml."""
        self.searched: set[str] = set()
        """Those of them whose attributes go back to a search, which flatters their figures."""

    @property
    def today(self) -> Snapshot:
        """study.toml and the data as they are now."""
        return self.state.work.snapshot

    @property
    def saved(self) -> Snapshot | None:
        """The latest version; None until the study has learned."""
        return self.state.work.saved

    @property
    def settings(self) -> Settings:
        """What study.toml says now."""
        return self.today.settings

    @property
    def decision(self) -> str:
        """The decision in view; empty in a study without any."""
        return self.page if self.page in self.settings.decisions else self._foremost()

    @property
    def problem(self) -> Problem:
        """The decision in view, with the attributes that are being tried."""
        return self.tried.get(self.decision) or self.adopted[self.decision]

    @property
    def adopted(self) -> dict[str, Problem]:
        """Each decision as study.toml has it."""
        return self.state.adopted.problems

    @property
    def draft(self) -> Draft | None:
        """The rules of the page in view; None until it has learned."""
        if self.page not in self.drafts and self.saved and self.page in self.saved.all_books:
            self.drafts[self.page] = Draft(self.study, self.page, self.saved)
        return self.drafts.get(self.page)

    @property
    def unsaved(self) -> list[str]:
        """The decisions with unsaved rule edits."""
        return [name for name, draft in self.drafts.items() if draft.dirty]

    @property
    def outdated_drafts(self) -> list[str]:
        """The decisions whose edits can't be saved, since a newer version has changed what they rest on."""
        saved = self.saved
        return [n for n in self.unsaved if saved and n in saved.all_books and not self.drafts[n].fits(saved)]

    def redo_drafts(self) -> list[str]:
        """Make the outdated edits again on the latest version. Gives a remark on each rule that both changed."""
        remarks = []
        for name in self.outdated_drafts:
            old, new = self.drafts[name], Draft(self.study, name, self.saved)
            book, clashes = edits_redone(name, old.base, old.base, old.book, new.base, "your edits")
            new.apply(book)
            self.drafts[name] = new
            self.keep(name)
            remarks += clashes
        return remarks

    @property
    def is_outdated(self) -> bool:
        """Whether the study has changed on disk since it was read."""
        try:
            return stamp(self.study) != self.state.stamp
        except (InputError, OSError):
            return True

    def take(self, state: StudyState) -> None:
        """Move on to a newer state. Edits stay; so does a trial, unless other choices were written meanwhile."""
        before, tried, searched = self.adopted, self.tried, self.searched
        self.state, self.tried, self.searched = state, {}, set()
        for name in [name for name, draft in self.drafts.items() if not self._still_of_use(draft)]:
            self.discard(name)
        for name, problem in self.adopted.items():
            if name in tried:
                carried = choices.carried_over(tried[name], before[name], problem)
                self.try_out(carried, searched=name in searched)
        is_new = not before and self.adopted
        if is_new or self.page not in (*self.settings.decisions, NORMAL_PAGE):
            self.page = self._foremost() or NORMAL_PAGE

    def _still_of_use(self, draft: Draft) -> bool:
        """Whether a draft rests on the latest version, or has edits that the latest lacks."""
        if self.saved is None or self.saved.number == draft.base.number:
            return True
        saved = self.saved.all_books.get(draft.decision)
        return draft.dirty and not (saved and draft.book.reads_like(saved))

    def _foremost(self) -> str:
        decisions = self.settings.decisions
        return min(decisions, key=lambda name: decisions[name].only_informs, default="")

    def try_out(self, problem: Problem, *, searched: bool = False) -> None:
        """Put other choices for a decision on show, without writing them."""
        self.tried.pop(problem.name, None)
        self.searched.discard(problem.name)
        if not choices.alike(problem, self.adopted[problem.name]):
            self.tried[problem.name] = problem
            if searched:
                self.searched.add(problem.name)

    def adopting(self, decisions: Iterable[str]) -> Callable[[Progress], None]:
        """The work of writing to study.toml what is now being tried for some decisions."""
        wanted = [(self.tried[name], self.adopted[name], name in self.searched) for name in decisions]

        def work(progress: Progress) -> None:
            for problem, base, searched in wanted:
                trials.adopt(self.study, problem, base, progress, searched=searched)

        return work

    def discard(self, decision: str) -> None:
        """Drop a decision's unsaved edits."""
        del self.drafts[decision]
        self.keep(decision)

    def keep(self, decision: str) -> None:
        """Put a decision's unsaved edits on disk, where `recover` finds them after a crash."""
        if decision in self.unsaved:
            if decision not in self._locks:
                name = f"{safe_name(decision)}.{token_hex(6)}.json"
                self._hold(decision, self.study.folder / ".drafts" / name)
            draft = self.drafts[decision]
            kept = _KeptDraft(base=draft.base.number, book=draft.book, digest=draft.base.digest)
            store(Path(self._locks[decision].lock_file).with_suffix(".json"), kept.encode())
        elif lock := self._locks.pop(decision, None):
            Path(lock.lock_file).with_suffix(".json").unlink(missing_ok=True)
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    def _hold(self, decision: str, path: Path) -> bool:
        """Make a file the one that keeps a decision's draft, unless another app holds it."""
        lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            self._locks[decision] = lock
        return lock.is_locked

    def recover(self) -> list[str]:
        """Take up each decision's newest draft that no running app holds. Gives a remark on any that is unreadable."""
        remarks = []
        paths = sorted(self.study.folder.glob(".drafts/*.json"), key=lambda path: -path.stat().st_mtime_ns)
        for name in self.saved.all_books if self.saved else ():
            own = (path for path in paths if safe_name(name) in (path.stem, Path(path.stem).stem))
            if path := next((each for each in own if self._hold(name, each)), None):
                try:
                    kept = read_record(path, _KeptDraft)
                    numbers = {each.digest: each.number for each in self.study.history.readable()[0]}
                    base = self.study.snapshot(numbers.get(kept.digest, kept.base))
                    self.drafts[name] = Draft(self.study, name, base)
                    self.drafts[name].apply(kept.book)
                except InputError as error:
                    self._locks.pop(name).release()
                    remarks.append(f"The unsaved edits to {name} can't be brought back: {error}")
        self.take(self.state)
        return remarks

    def close(self) -> None:
        """Leave the kept drafts to whoever opens the study next."""
        for lock in self._locks.values():
            lock.release()

    def require_saved(self) -> None:
        """A new version would leave a draft with nothing to be saved onto."""
        if self.unsaved:
            raise InputError(
                f"the rules of {some(self.unsaved)} have unsaved edits. Save or discard them first."
            )


def cycle_signals(study: Study, settings: Settings, cycle: str) -> Signals | None:
    """The recording of a learning cycle, with its phases; None for a study of a table."""
    if settings.recordings is None:
        return None
    added = (StoredTable.read(path).origin.recordings for path in additions(study.folder))
    places = [None, *([study.folder / name for name in names] for names in added if names)]
    errors = []
    for paths in places:
        try:
            return load_signals(settings.recordings, study.folder, cycle, settings.data.options, paths)
        except InputError as error:
            errors.append(error)
    raise errors[0]
